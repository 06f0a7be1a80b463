"""Before any inference: the cases, their data and their requests."""
