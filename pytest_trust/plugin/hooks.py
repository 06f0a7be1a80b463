"""The pytest11 entry point. It loads in every pytest run, and does nothing more until a model is named."""

import argparse
from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING

import pytest

from pytest_trust.config.options import OPTIONS
from pytest_trust.errors import TrustError
from pytest_trust.plugin.markers import marker_help

if TYPE_CHECKING:
    from pytest_trust.plugin.fixtures import AddGate, TrustModel
    from pytest_trust.plugin.runner import Runner

RUNNER = pytest.StashKey["Runner"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trust", "trust gates for a model (--model is short for --trust-model)")
    for option in OPTIONS:
        group.addoption(f"--trust-{option.name}", **option.argparse_keywords("trust_"))


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None, None, None]:
    yield
    # Many conftests have a --model of their own, and a second one would stop pytest from starting.
    if any(arg == "--model" or arg.startswith("--model=") for arg in args):
        groups = [parser._anonymous, *parser._groups]
        if not any("--model" in option.names() for group in groups for option in group.options):
            with suppress(argparse.ArgumentError, ValueError):
                parser.getgroup("trust").addoption("--model", dest="trust_model", help=argparse.SUPPRESS)


def pytest_configure(config: pytest.Config) -> None:
    for name, meaning in marker_help().items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    given = {option.key: config.getoption(f"trust_{option.key}") for option in OPTIONS}
    if config.option.help or config.option.markers:
        return
    if given["model"] is None:
        stray = [f"--trust-{option.name}" for option in OPTIONS if _typed(config, f"--trust-{option.name}")]
        if stray and _typed(config, "--model"):
            # The run would pass without a single gate.
            raise pytest.UsageError(
                f"{stray[0]} needs --trust-model: here --model belongs to a conftest or a plugin"
            )
        return
    from pytest_trust.plugin.activate import activate
    from pytest_trust.report.messages import printable

    try:
        config.stash[RUNNER] = activate(config, given)
    except TrustError as error:
        raise pytest.UsageError(printable(error, keep_lines=True)) from None


def _typed(config: pytest.Config, flag: str) -> bool:
    return any(str(arg).partition("=")[0] == flag for arg in config.invocation_params.args)


def _runner(config: pytest.Config) -> "Runner":
    if RUNNER not in config.stash:
        pytest.skip("no model is named: run pytest with --model")
    return config.stash[RUNNER]


@pytest.fixture(scope="session")
def trust_model(pytestconfig: pytest.Config) -> "TrustModel":
    """The model under test. `trust_model(image, prompt)` returns its reply."""
    return _runner(pytestconfig).model


@pytest.fixture
def trust_gate(request: pytest.FixtureRequest) -> "AddGate":
    """`trust_gate(name, scores, dimension=..., min=...)` adds a gate to the card, and asserts it."""
    return _runner(request.config).gate_adder(request.node)
