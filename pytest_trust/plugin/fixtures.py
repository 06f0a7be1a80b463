"""The fixtures. They are registered only in a model run."""

import pytest

from pytest_trust.plugin.handles import AddGate, TrustModel
from pytest_trust.plugin.runner import RUNNER


@pytest.fixture(scope="session")
def trust_model(request: pytest.FixtureRequest) -> TrustModel:
    """The model under test. `trust_model(image, prompt)` returns its reply."""
    runner = request.config.stash[RUNNER]
    if runner.fixture:
        runner.fixture.value = request.getfixturevalue(runner.fixture.name)
    return runner.model


@pytest.fixture(scope="session")
def model(trust_model: TrustModel) -> TrustModel:
    """The same as trust_model."""
    return trust_model


@pytest.fixture
def trust_gate(request: pytest.FixtureRequest) -> AddGate:
    """`trust_gate(name, scores, dimension=..., min=...)` adds a gate to the card, and asserts it."""
    return request.config.stash[RUNNER].gate_adder(request.node)
