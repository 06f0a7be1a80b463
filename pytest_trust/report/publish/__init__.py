"""Putting a card into a README or a CI job's page."""
