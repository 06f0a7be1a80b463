"""Custom models: the user's code as the model."""
