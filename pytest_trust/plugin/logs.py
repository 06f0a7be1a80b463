"""Keeps keys and workflow commands out of pytest's own output, where a test or a traceback shows a reply."""

from collections.abc import Generator
from typing import TextIO, cast

import pytest

from pytest_trust.report.logs import HarmlessStream, harmless


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config.pluginmanager.has_plugin("terminalreporter"):
        writer = session.config.get_terminal_writer()
        writer._file = cast(TextIO, HarmlessStream(writer._file))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """For JUnit and other plugins, which read the report."""
    report = yield
    if report.failed and (text := harmless(report.longreprtext)) != report.longreprtext:
        report.longrepr = text
    report.sections = [(title, harmless(content)) for title, content in report.sections]
    return report
