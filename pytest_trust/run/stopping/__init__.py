"""Asking in steps, and stopping as soon as enough is known."""
