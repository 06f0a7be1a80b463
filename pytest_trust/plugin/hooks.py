"""The pytest11 entry point. It loads in every pytest run, and does nothing more until a model is named."""

import argparse
from collections.abc import Generator
from contextlib import suppress

import pytest

from pytest_trust.config.options import FLAGS
from pytest_trust.errors import TrustError
from pytest_trust.plugin import newhooks
from pytest_trust.plugin.markers import built_in_markers, register_markers
from pytest_trust.resources import share_the_cores

FIXTURES = ("trust_model", "trust_gate")
_NO_MODEL = "no model is named: run pytest with --model"


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(newhooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trust", "trust gates for a model (--model is short for --trust-model)")
    for flag in FLAGS:
        group.addoption(f"--trust-{flag.name}", **flag.keywords)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None, None, None]:
    if any(arg.partition("=")[0] in ("--model", "--trust-model") for arg in args):
        share_the_cores()  # a conftest may import torch
    yield
    # Many conftests have a --model of their own, and a second one would stop pytest from starting.
    if any(arg == "--model" or arg.startswith("--model=") for arg in args):
        groups = [parser._anonymous, *parser._groups]
        if not any("--model" in option.names() for group in groups for option in group.options):
            with suppress(argparse.ArgumentError, ValueError):
                parser.getgroup("trust").addoption("--model", dest="trust_model", help=argparse.SUPPRESS)


def pytest_configure(config: pytest.Config) -> None:
    register_markers(config, built_in_markers())
    given = {flag.key: config.getoption(f"trust_{flag.key}") for flag in FLAGS}
    if config.option.help or config.option.markers:
        return
    if given["model"] is None:
        stray = [f"--trust-{flag.name}" for flag in FLAGS if _typed(config, f"--trust-{flag.name}")]
        if stray and _typed(config, "--model"):
            # The run would pass without a single gate.
            raise pytest.UsageError(
                f"{stray[0]} needs --trust-model: here --model belongs to a conftest or a plugin"
            )
        return
    from pytest_trust.plugin.activate import activate
    from pytest_trust.report.messages import printable

    try:
        activate(config, given)
    except TrustError as error:
        raise pytest.UsageError(printable(error, keep_lines=True)) from None


def _typed(config: pytest.Config, flag: str) -> bool:
    return any(str(arg).partition("=")[0] == flag for arg in config.invocation_params.args)


def _skipping_without_a_model(item: pytest.Item) -> Generator[None, None, None]:
    """The fixtures exist only in a model run, so that other projects gain none."""
    __tracebackhide__ = True
    known = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    lacking = {*FIXTURES} & {*getattr(item, "fixturenames", ())} - {*known}
    if lacking and not item.config.getoption("trust_model"):  # before its other fixtures are set up
        item.add_marker(pytest.mark.skip(reason=_NO_MODEL))
    try:
        return (yield)
    except pytest.FixtureLookupError as error:
        if error.argname not in FIXTURES:
            raise
        raise pytest.skip.Exception(_NO_MODEL, _use_item_location=True) from None


pytest_runtest_setup = pytest_runtest_call = pytest.hookimpl(wrapper=True)(_skipping_without_a_model)
