"""Comparing a run with an earlier one, and stored reports with each other."""
