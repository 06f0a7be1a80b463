"""Asking about a row, and scoring what comes back."""
