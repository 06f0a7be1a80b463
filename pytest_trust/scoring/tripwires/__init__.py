"""Searches of the replies for harms that a gate's average hides."""
