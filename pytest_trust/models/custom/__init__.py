"""The user's own code as the model."""
