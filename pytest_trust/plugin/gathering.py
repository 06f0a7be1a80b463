"""Gathering the gates from pytest's reports into the report, the card and the exit code."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

import pytest

from pytest_trust.config.policy import CUSTOM
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import TrustError
from pytest_trust.models.protocol import ModelInfo
from pytest_trust.plugin import junit
from pytest_trust.plugin.collection import NODE_ID
from pytest_trust.plugin.hooks import EXIT_CODE
from pytest_trust.plugin.own_tests import entry_for
from pytest_trust.plugin.runner import MESSAGE, Runner
from pytest_trust.report.content.wording import counted
from pytest_trust.report.messages import printable
from pytest_trust.report.model import TEST, Gate, Report
from pytest_trust.report.writers.terminal import terminal_card
from pytest_trust.run.assemble import fails_the_run, is_green, unmet_rules
from pytest_trust.run.ending import exit_with
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.results import Result, failed
from pytest_trust.run.output import closing_lines, publish_files

ENDED_NORMALLY = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
_SELECTING = ("markexpr", "keyword", "ignore", "ignore_glob", "lf")


def failed_as_marked(report: pytest.TestReport) -> bool:
    """With the mark the user sets a test aside. A call of `pytest.xfail()` may come from anywhere."""
    return hasattr(report, "wasxfail") and "xfail" in report.keywords


class Gatherer:
    """Lives in the one process that writes files. Workers' messages fill in what its own runner lacks."""

    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        self._config, self._run, self._runner = config, runner.run, runner
        self._mishaps: dict[str, str] = {}  # by node id: why a test may not have reported its gate
        self._failures: dict[str, pytest.TestReport | pytest.CollectReport] = {}  # by node id, the first
        self._passed: dict[str, bool] = {}  # by node id. False: it failed, as its xfail mark expects
        self._crashed: set[str] = set()
        self._seen: set[str] = set()  # the tests that have an outcome
        self._counts: dict[object, dict[str, float]] = {}  # by worker
        self._model: ModelInfo | None = None
        self._resumable = self._all_recorded = self._told_junit = False
        self._report: Report | None = None
        self._written: list[Path] = []
        self._problem = ""

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._failures.setdefault(report.nodeid, report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failures.setdefault(report.nodeid, report)
        elif report.when == "call" and (report.passed or failed_as_marked(report)):
            self._passed[report.nodeid] = report.passed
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

    def _results(self) -> list[Result]:
        """One for each gate that was selected, whether or not it reported."""
        results = []
        for node in dict.fromkeys([*self._runner.owed, *self._runner.results]):
            if node in self._crashed and node in self._runner.owed:
                results.append(failed(*self._runner.owed[node], "its worker crashed", reported=False))
            elif node in self._runner.results:
                results += self._runner.results[node]
            else:
                why = f"the gate did not report: {self._why_missing(node)}"
                results.append(self._missing(node, failed(*self._runner.owed[node], why, reported=False)))
        results += self._of_tests()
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

    def _why_missing(self, node: str) -> str:
        if node in self._seen:
            return self._mishaps.get(node, "its test added no gate")
        return "its worker crashed" if self._crashed else "its test did not run"

    def _missing(self, node: str, result: Result) -> Result:
        """A test of the user's that -x kept from running is undecided, as the suite's gates then are."""
        if result.gate.task or node in self._seen or not (self._run.settings.exitfirst and self._failures):
            return result
        return Result(verdicts.unfinished(result.gate, "the run stopped at the first failure"))

    def _fails_by_its_gate(self, node: str) -> bool:
        runner = self._runner
        if node not in runner.results:
            return node.partition("@trust-")[0] in runner.owed
        return any(fails_the_run(each.gate, self._run.settings.report_only) for each in runner.results[node])

    def _of_tests(self) -> list[Result]:
        """One for each test function that only asserts, or that failed for another reason than its gate."""
        asserting = [node for node in self._runner.asserting if node not in self._runner.results]
        nodes = dict.fromkeys([*asserting, *filterfalse(self._fails_by_its_gate, self._failures)])
        return [self._of_test(name, cases) for name, cases in group_by(nodes, entry_for).items()]

    def _of_test(self, name: str, nodes: Sequence[str]) -> Result:
        """No message of a failure is copied: it may quote a reply, and the card is published."""
        for node in nodes:
            if failure := self._failures.get(node):
                if failure.when != "call" or (
                    node not in self._runner.asserting and node not in self._runner.owed
                ):
                    what = "could not be collected" if failure.when == "collect" else "failed"
                    return failed(name, "", "", f"it {what}. pytest's output says why")
            elif node not in self._passed:
                return self._missing(node, failed(name, "", "", self._why_missing(node), reported=False))
        broken = sum(node in self._failures for node in nodes)
        passed = sum(self._passed.get(node, False) and node not in self._failures for node in nodes)
        value, gated = verdicts.rounded(100 * passed / len(nodes)), bool(broken) or passed == len(nodes)
        gate = Gate(name, "pass", value=value, min=100, n=len(nodes), gated=gated, in_score=False, kind=TEST)
        gate = replace(gate, description="the cases of this test that pass")
        why = f"{len(nodes) - passed:,} of {counted(len(nodes), 'case')} failed. pytest's output says why"
        return Result(gate if passed == len(nodes) else verdicts.concluded(gate, "fail", why))

    def _unexplained(self, results: Sequence[Result], exit_code: int) -> list[Result]:
        """What else keeps the run from being green."""
        gates, option = [each.gate for each in results], self._config.option
        if not gates or any(fails_the_run(each, self._run.settings.report_only) for each in gates):
            return []
        if exit_code != pytest.ExitCode.OK:
            return [failed(f"{CUSTOM}/pytest", "", "", f"pytest ended with the exit code {exit_code:d}")]
        selects = (
            self._config.args_source is pytest.Config.ArgsSource.ARGS or "task" in self._run.settings.flagged
        )
        if selects or self._runner.left_out or any(getattr(option, each, None) for each in _SELECTING):
            return []
        why = "the config sets its threshold, and no test adds this gate"
        return [failed(name, "", "", why) for name in unmet_rules(self._run.settings.policy, gates)]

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
                    self._save(session.exitstatus)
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
        if session.exitstatus and not (self._failures or self._told_junit):
            why = self._runner.usage_error or self._problem or "the run measured nothing"
            junit.add_error(self._config, NODE_ID, why)
        self._config.stash[EXIT_CODE] = session.exitstatus
        exit_with(session.exitstatus)

    def _save(self, exit_code: int) -> None:
        results = self._results()
        results += self._unexplained(results, exit_code)
        if not results:
            return
        keys = dict.fromkeys(key for each in self._counts.values() for key in each)
        counts = {key: sum(each.get(key, 0) for each in self._counts.values()) for key in keys}
        report = self._run.report(results, counts if self._counts else None, self._model)
        self._report = replace(report, left_out=[*report.left_out, *self._runner.left_out])
        self._tell_junit(report)
        junit.describe_suite(self._config, self._report)
        self._written = publish_files(self._report, self._run.settings)

    def _tell_junit(self, report: Report) -> None:
        """Of each gate that fails the run while its test was skipped, expected to fail or never run."""
        runner = self._runner
        nodes = {entry_for(node): node for node in (*runner.asserting, *self._failures)}
        nodes |= {owed[0]: node for node, owed in runner.owed.items()}
        nodes |= {each.gate.id: node for node, results in runner.results.items() for each in results}
        for gate in report.gates:
            node = nodes.get(gate.id, f"{NODE_ID}::{gate.id}")
            is_told = node in self._failures or node in self._crashed or (gate.unfinished and self._failures)
            if fails_the_run(gate, self._run.settings.report_only) and not is_told:
                junit.add_error(self._config, node, printable(f"{gate.id}: {gate.reason}"))
                self._told_junit = True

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
