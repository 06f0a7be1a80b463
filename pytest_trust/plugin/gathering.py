"""Gathering the gates from pytest's reports into the report, the card and the exit code."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.protocol import ModelInfo
from pytest_trust.plugin import junit
from pytest_trust.plugin.collection import NODE_ID
from pytest_trust.plugin.hooks import EXIT_CODE
from pytest_trust.plugin.ledger import Ledger
from pytest_trust.plugin.runner import MESSAGE, Runner
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Report
from pytest_trust.report.writers.terminal import terminal_card
from pytest_trust.run.assemble import is_green
from pytest_trust.run.ending import decided
from pytest_trust.run.gating.results import Result
from pytest_trust.run.output import closing_lines, publish_files

ENDED_NORMALLY = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class Gatherer:
    """Lives in the one process that writes files. Workers' messages fill in what its own runner lacks."""

    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        self._config, self._run, self._runner = config, runner.run, runner
        self._ledger = Ledger(config, runner)
        self._counts: dict[object, dict[str, float]] = {}  # by worker
        self._model: ModelInfo | None = None
        self._resumable = self._all_recorded = self._told_junit = False
        self._report: Report | None = None
        self._written: list[Path] = []
        self._problem = ""

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._ledger.note(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ledger.note(report)
        if hasattr(report, MESSAGE):
            self._receive(report, json.loads(getattr(report, MESSAGE)))
            delattr(report, MESSAGE)  # pytest keeps every report to the end
        if report.when == "teardown":
            gates = [each.gate for each in self._runner.results.get(report.nodeid, ())]
            junit.describe_case(self._config, report, gates)

    def _receive(self, report: pytest.TestReport, message: dict[str, Any]) -> None:
        runner = self._runner
        runner.owed.update({node: tuple(owed) for node, owed in message.get("owed", {}).items()})
        runner.asserting = message.get("asserting", runner.asserting)
        runner.left_out = message.get("left_out", runner.left_out)
        runner.usage_error = runner.usage_error or message.get("usage_error", "")
        self._all_recorded |= message.get("all_recorded", False)
        self._resumable |= message.get("model_failed", False)
        if message.get("results"):
            for node, results in message["results"].items():
                runner.results[node] = [Result.from_json(each) for each in results]
            self._model = ModelInfo(**message["model"])
        if "counts" in message:
            self._counts[getattr(report, "worker_id", None)] = message["counts"]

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
                    self._save(self._ledger.results(session.exitstatus, interrupted=not ended))
                saved = True
            finally:
                self._run.answers.close(
                    finished=ended and saved and not (self._resumable or self._ledger.crashed)
                )
        except TrustError as error:
            self._problem = printable(str(error), keep_lines=True)
            if isinstance(error, UsageError):
                session.exitstatus = pytest.ExitCode.USAGE_ERROR
        if session.exitstatus == pytest.ExitCode.OK:
            if self._problem or (self._report and not is_green(self._report)):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif self._report is None:
                session.exitstatus, self._problem = pytest.ExitCode.NO_TESTS_COLLECTED, "no gate was selected"
        if session.exitstatus and not (self._ledger.failures or self._told_junit):
            why = self._runner.usage_error or self._problem or "the run measured nothing"
            junit.add_error(self._config, NODE_ID, why)
        self._config.stash[EXIT_CODE] = session.exitstatus
        decided(session.exitstatus)

    def _save(self, results: Sequence[Result]) -> None:
        if not results:
            return
        keys = dict.fromkeys(key for each in self._counts.values() for key in each)
        counts = {key: sum(each.get(key, 0) for each in self._counts.values()) for key in keys}
        report = self._run.report(results, counts if self._counts else None, self._model)
        self._report = replace(report, left_out=[*report.left_out, *self._runner.left_out])
        for node, gate in self._ledger.untold(report):
            junit.add_error(self._config, node, printable(f"{gate.id}: {gate.reason}"))
            self._told_junit = True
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
