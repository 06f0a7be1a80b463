"""Rows and cells, from any file format and however it was saved."""
