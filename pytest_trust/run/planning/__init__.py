"""Before any inference: the checks, their data and their requests."""
