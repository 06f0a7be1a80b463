"""From replies and predictions to observations."""
