"""The pytest11 entry point. It loads in every pytest run, and does nothing more until a model is named."""

import sys
from collections.abc import Generator, Iterable
from functools import partial

import pytest

from pytest_trust.config.options import FIXTURES, FLAGS
from pytest_trust.errors import TrustError
from pytest_trust.plugin import startup
from pytest_trust.resources import shipped_folder
from pytest_trust.run.ending import CUT_SHORT, keep_exit_code, to_the_end

_NO_MODEL = "no model is named: run pytest with --model"
EXIT_CODE = pytest.StashKey[int]()  # set once the run has its verdict
_STARTED = pytest.StashKey[bool]()


class Hookspecs:
    @pytest.hookspec(firstresult=True)
    def pytest_trust_model(self, name: str, config: pytest.Config) -> object:
        """Returns the function, class or object that `--model NAME` stands for; None if it is not yours."""

    @pytest.hookspec
    def pytest_trust_report(self, report: object, config: pytest.Config) -> None:
        """Gets a copy of the finished report, once its files are written. Under xdist, on the controller."""


def built_in_markers() -> list[str]:
    lines = (shipped_folder("suites") / "markers.txt").read_text(encoding="utf-8").splitlines()
    return [name for line in lines if not line.startswith("#") for name in line.split()]


def register_markers(config: pytest.Config, names: Iterable[str]) -> None:
    for name in names:
        config.addinivalue_line("markers", f"{name}: gates of pytest-trust. See `trust-eval list`")


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(Hookspecs)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    group = parser.getgroup("trust", "trust gates for a model (--model is short for --trust-model)")
    for flag in FLAGS:
        group.addoption(f"--trust-{flag.name}", **flag.keywords)
    # A flag that does not parse stops pytest before any other hook.
    if config := pluginmanager.get_plugin("pytestconfig"):
        config.add_cleanup(partial(_clear_if_not_started, config))


def _clear_if_not_started(config: pytest.Config) -> None:
    if _STARTED not in config.stash and hasattr(config, "known_args_namespace"):
        startup.clear_after_failed_start(config)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    try:
        with startup.loading_conftests(early_config, parser, args):
            yield
    except TrustError as error:
        raise pytest.UsageError(str(error)) from None


def _has_a_model(config: pytest.Config) -> bool:
    return config.getoption("trust_model") not in (None, startup.OFF)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    """Sets the exit code as the outermost wrapper, so that no plugin or conftest can turn it to 0."""
    config.stash[_STARTED] = True
    if not _has_a_model(config) or startup.only_looks(config.option) or hasattr(config, "workerinput"):
        return (yield)
    code = CUT_SHORT
    try:
        with to_the_end():
            try:
                ended = yield
            except SystemExit as error:
                if error.code:
                    raise
                ended = 0
        code = ended or config.stash.get(EXIT_CODE, CUT_SHORT)
        if not ended and EXIT_CODE not in config.stash:
            print("pytest-trust: the run was ended before its verdict", file=sys.stderr)
        return code
    except TrustError as error:
        raise pytest.UsageError(str(error)) from None
    finally:
        keep_exit_code(code)


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_STARTED] = True
    register_markers(config, built_in_markers())
    flags = {flag.key: config.getoption(f"trust_{flag.key}") for flag in FLAGS}
    if config.option.help or config.option.markers or flags["model"] == startup.OFF:
        return
    if flags["model"] is None:
        if why := startup.why_a_model_is_needed(config):
            raise pytest.UsageError(why)
        return
    from pytest_trust.plugin.activate import activate
    from pytest_trust.report.messages import printable

    try:
        activate(config, flags)
    except TrustError as error:
        raise pytest.UsageError(printable(error, keep_lines=True)) from None


def _fail_if_gates_were_meant(config: pytest.Config) -> None:
    is_off = config.getoption("trust_model") == startup.OFF
    if not is_off and (why := startup.why_a_model_is_needed(config, has_gates=True)):
        pytest.fail(why, pytrace=False)


def _skipping_without_a_model(item: pytest.Item) -> Generator[None, None, None]:
    """Skips a test that needs our fixtures. They exist only in a model run, so other projects gain none."""
    __tracebackhide__ = True
    known = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    lacking = {*FIXTURES} & {*getattr(item, "fixturenames", ())} - {*known}
    if lacking and not _has_a_model(item.config):  # before its other fixtures are set up
        _fail_if_gates_were_meant(item.config)
        item.add_marker(pytest.mark.skip(reason=_NO_MODEL))
    try:
        return (yield)
    except pytest.FixtureLookupError as error:
        if error.argname not in FIXTURES:
            raise
        _fail_if_gates_were_meant(item.config)
        raise pytest.skip.Exception(_NO_MODEL, _use_item_location=True) from None


pytest_runtest_setup = pytest_runtest_call = pytest.hookimpl(wrapper=True)(_skipping_without_a_model)
