"""Results that were computed elsewhere."""
