"""The interface of Sony's FHIBE API. `pytest_trust.vision` exports its public names."""
