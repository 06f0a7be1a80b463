"""The hook that a conftest can implement."""

import pytest


@pytest.hookspec(firstresult=True)
def pytest_trust_model(name: str, config: pytest.Config) -> object:
    """The function, class or object that `--model NAME` stands for, or None for a name that is not yours."""
