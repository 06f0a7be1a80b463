"""Data folders: a table of questions for each task."""
