"""Gathering the gates from pytest's reports into the report, the card and the exit code."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_trust.errors import TrustError
from pytest_trust.models.protocol import ModelInfo
from pytest_trust.plugin import junit
from pytest_trust.plugin.runner import MESSAGE, Runner
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Report
from pytest_trust.report.writers.terminal import terminal_card
from pytest_trust.run.assemble import is_green
from pytest_trust.run.gating.results import Result, failed
from pytest_trust.run.output import closing_lines, publish_files

ENDED_NORMALLY = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class Gatherer:
    """Lives in the one process that writes files. Workers' messages fill in what its own runner lacks."""

    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        self._config, self._run, self._runner = config, runner.run, runner
        self._mishaps: dict[str, str] = {}  # by node id: why a test may not have reported its gate
        self._crashed: set[str] = set()
        self._seen: set[str] = set()  # the tests that have an outcome
        self._counts: dict[object, dict[str, float]] = {}  # by worker
        self._model: ModelInfo | None = None
        self._resumable = self._all_recorded = False
        self._report: Report | None = None
        self._written: list[Path] = []
        self._problem = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._seen.add(report.nodeid)
        if report.when not in ("setup", "call", "teardown"):  # xdist's report of a crash
            self._crashed.add(report.nodeid.partition("@trust-")[0])
            self._resumable = True
        elif not report.passed:
            self._mishaps.setdefault(
                report.nodeid, f"its test {'failed' if report.failed else 'was skipped'} first"
            )
        if hasattr(report, MESSAGE):
            self._receive(report, json.loads(getattr(report, MESSAGE)))
            delattr(report, MESSAGE)  # pytest keeps every report to the end
        if report.when == "teardown":
            gates = [each.gate for each in self._runner.results.get(report.nodeid, ())]
            junit.describe_case(self._config, report, gates)

    def _receive(self, report: pytest.TestReport, message: dict[str, Any]) -> None:
        runner = self._runner
        runner.owed.update({node: tuple(owed) for node, owed in message.get("owed", {}).items()})
        runner.usage_error = runner.usage_error or message.get("usage_error", "")
        self._all_recorded |= message.get("all_recorded", False)
        self._resumable |= message.get("model_failed", False)
        if message.get("results"):
            for node, results in message["results"].items():
                runner.results[node] = [Result.from_json(each) for each in results]
            self._model = ModelInfo(**message["model"])
        if "counts" in message:
            self._counts[getattr(report, "worker_id", None)] = message["counts"]

    def _results(self) -> list[Result]:
        """One for each gate that was selected, whether or not it reported."""
        results = []
        for node in dict.fromkeys([*self._runner.owed, *self._runner.results]):
            if node in self._crashed and node in self._runner.owed:
                results.append(failed(*self._runner.owed[node], "its worker crashed", reported=False))
            elif node in self._runner.results:
                results += self._runner.results[node]
            else:
                usual = (
                    "its worker crashed"
                    if self._crashed and node not in self._seen
                    else "its test did not run, or added no gate"
                )
                why = self._mishaps.get(node, usual)
                results.append(
                    failed(*self._runner.owed[node], f"the gate did not report: {why}", reported=False)
                )
        # In the tasks' order, as the other doors have it, however the tests were shuffled.
        catalogue = self._run.catalogue
        tasks = [name for name in catalogue.tasks if any(each.gate.task == name for each in results)]
        ids = {each.gate.id for each in results}
        cases = [case for name in tasks for case in catalogue.cases_of(name) if case.id in ids]
        order = {case.id: index for index, case in enumerate([*cases, *catalogue.watching(cases)])}
        results.sort(key=lambda each: (order.get(each.gate.id, len(order)), each.gate.id))
        times = Counter(each.gate.id for each in results)
        return [
            replace(
                each,
                gate=replace(
                    each.gate, verdict="error", blocks=True, reason="two tests add a gate of this name"
                ),
            )
            if times[each.gate.id] > 1 and not each.gate.task
            else each
            for each in results
        ]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._runner.usage_error:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        # xdist ends -x as an interruption.
        at_a_failure = self._all_recorded and self._run.settings.exitfirst and session.testsfailed > 0
        ended, saved = session.exitstatus in ENDED_NORMALLY or at_a_failure, False
        try:
            try:
                if session.exitstatus != pytest.ExitCode.USAGE_ERROR:
                    self._save(interrupted=not ended)
                saved = True
            finally:
                self._run.answers.close(finished=ended and saved and not self._resumable)
        except TrustError as error:
            self._problem = printable(str(error), keep_lines=True)
        if session.exitstatus == pytest.ExitCode.OK:
            if self._problem or (self._report and not is_green(self._report)):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif self._report is None:
                session.exitstatus, self._problem = pytest.ExitCode.NO_TESTS_COLLECTED, "no gate was selected"

    def _save(self, *, interrupted: bool) -> None:
        results = self._results()
        if not results:
            return
        keys = dict.fromkeys(key for each in self._counts.values() for key in each)
        counts = {key: sum(each.get(key, 0) for each in self._counts.values()) for key in keys}
        self._report = self._run.report(results, counts if self._counts else None, self._model)
        for node in self._runner.owed if interrupted else ():
            if node not in self._seen:
                junit.add_error(self._config, node, "the run was interrupted before this gate was measured")
        junit.describe_suite(self._config, self._report)
        self._written = publish_files(self._report, self._run.settings)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._report:
            writer = terminalreporter._tw
            terminalreporter.section("trust card")
            terminalreporter.line(
                terminal_card(self._report, width=writer.fullwidth, colour=writer.hasmarkup)
            )
            for line in closing_lines(self._report, self._written) if self._written else ():
                terminalreporter.line(line)
        if self._problem:
            terminalreporter.line(f"pytest-trust: {self._problem}", red=True)
