"""Blind checks: simulated models whose writers had read only the README and the questions."""
