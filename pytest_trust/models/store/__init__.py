"""The answer store."""
