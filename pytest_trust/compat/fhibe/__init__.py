"""The interface of Sony's FHIBE API. `pytest_trust.vision` gives out its public names."""
