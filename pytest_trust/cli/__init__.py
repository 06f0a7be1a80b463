"""The trust-eval command."""
