"""A model run in pytest's terminal: the gates' statuses, progress lines, and the debugger."""

import io
import os
import sys
import traceback
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any, TextIO, cast

import pytest
from _pytest.debugging import post_mortem

from pytest_trust.models.debugging import debug, post_mortems
from pytest_trust.models.timing import loading
from pytest_trust.plugin.fixtures import NoVerdict, case_of
from pytest_trust.plugin.hooks import EXIT_CODE
from pytest_trust.report.logs import HarmlessStream, harmless

# The attribute of a failed test's report that says why it is no proven failure: a key of _LETTERS.
STATUS = "trust_status"
_LETTERS = {"inconclusive": "I", "unfinished": "U", "error": "E"}


class ProgressStream(io.StringIO):
    """Standard error, with each line on a line of its own and not after pytest's dots."""

    def __init__(self, config: pytest.Config) -> None:
        super().__init__()
        self._config = config

    def isatty(self) -> bool:
        return sys.stderr.isatty()

    def write(self, text: str, /) -> int:
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.ensure_newline()
            terminal.flush()
        return sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Keeps keys and workflow commands out of pytest's output, where a traceback can show a reply."""
    if session.config.pluginmanager.has_plugin("terminalreporter"):
        writer = session.config.get_terminal_writer()
        writer._file = cast(TextIO, HarmlessStream(writer._file))
    if pytests_debugger := session.config.pluginmanager.get_plugin("pdbinvoke"):
        session.config.pluginmanager.unregister(pytests_debugger)
        session.config.pluginmanager.register(PostMortem(session.config, pytests_debugger), "trust-pdb")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    call: pytest.CallInfo[None],
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and call.excinfo and isinstance(error := call.excinfo.value, NoVerdict):
        setattr(report, STATUS, error.status)
        report.longrepr = error.msg
    # For JUnit and other plugins, which read the report.
    if report.failed and (text := harmless(report.longreprtext)) != report.longreprtext:
        report.longrepr = text
    report.sections = [(title, harmless(content)) for title, content in report.sections]
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, str] | None:
    """Shows our statuses. The outcome stays "failed", so the exit code, -x and --lf see a failure."""
    status = getattr(report, STATUS, None)
    return (status, _LETTERS[status], status.upper()) if status and report.failed else None


@pytest.hookimpl(wrapper=True)
def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> Generator[None, None, None]:
    """Prints the details of undecided gates: pytest does so only for the statuses that it knows."""
    stats = terminalreporter.stats
    reports = [*stats.get("inconclusive", ()), *stats.get("unfinished", ())]
    if reports and config.option.tbstyle != "no":
        terminalreporter.section("NOT DECIDED")
        for report in reports:
            terminalreporter.section(report.head_line, "_", red=True, bold=True)
            terminalreporter._outrep_summary(report)
    yield
    if config.stash.get(EXIT_CODE, 0):
        stats.setdefault("failed", [])  # makes the last line red
        terminalreporter._set_main_color()
    if reports and terminalreporter.hasopt("f"):
        terminalreporter.section("not decided, so the run is red", cyan=True, bold=True)
        for report in reports:
            path, _, name = report.nodeid.partition("::")
            path = os.path.relpath(config.rootpath / path, config.invocation_params.dir)
            terminalreporter.line(f"{getattr(report, STATUS).upper()} {path}::{name}")


def pytest_leave_pdb(config: pytest.Config) -> None:
    """Keeps pytest's capture off after leaving a debugger between tests, where the model is mostly asked."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    if capture and "PYTEST_CURRENT_TEST" not in os.environ:
        capture.suspend_global_capture()


class PostMortem:
    """--pdb stops in the model or the scorer that raised. A gate's own test has nothing to inspect."""

    def __init__(self, config: pytest.Config, pytests_debugger: Any) -> None:
        self._config, self._pytests = config, pytests_debugger
        self._has_stopped = False
        self.pytest_internalerror = pytests_debugger.pytest_internalerror
        config.add_cleanup((held := ExitStack()).close)
        held.enter_context(post_mortems(self._stop))

    def _stop(self, error: BaseException) -> None:
        self._has_stopped = True
        writer = self._config.get_terminal_writer()
        if capture := self._config.pluginmanager.get_plugin("capturemanager"):
            capture.suspend_global_capture(in_=True)
            writer.write("".join(capture.read_global_capture()))
        writer.line()
        writer.write("".join(traceback.format_exception(error)), flush=True)
        try:
            with loading():  # not counted against a budget
                post_mortem(cast(Any, error.__traceback__))
        except pytest.exit.Exception:
            raise KeyboardInterrupt from None

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[None], report: Any) -> None:
        if isinstance(node, pytest.Item) and case_of(node):
            # Such as in the model's fixture, which would then fail for every gate.
            if call.excinfo and not call.excinfo.errisinstance(pytest.fail.Exception):
                debug(call.excinfo.value)
        elif not (self._has_stopped and getattr(report, STATUS, "") == "error"):
            self._pytests.pytest_exception_interact(node, call, report)
