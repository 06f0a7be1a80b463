"""What the card, the bias report and a comparison say, as documents."""
