"""The end of a model run: from pytest's reports to the report, JUnit, the hooks and the exit code."""

import json
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import pytest
from _pytest.junitxml import xml_key

from pytest_trust.data.sampling import group_by
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.keys import CUSTOM
from pytest_trust.models.protocol import ModelInfo
from pytest_trust.plugin.collection import entry_for
from pytest_trust.plugin.hooks import EXIT_CODE
from pytest_trust.plugin.runner import MESSAGE, Runner
from pytest_trust.plugin.selection import Selection
from pytest_trust.plugin.startup import SUITE
from pytest_trust.plugin.terminal import STATUS
from pytest_trust.report.content.wording import counted
from pytest_trust.report.messages import printable
from pytest_trust.report.model import TEST, Gate, Report
from pytest_trust.report.writers.terminal import terminal_card
from pytest_trust.run.assemble import fails_the_run, is_green, unmet_rules
from pytest_trust.run.ending import decided
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import Result, failed
from pytest_trust.run.output import ReportHook, call_report_hooks, closing_lines, publish_files, report_hooks
from pytest_trust.tasks.registry import REPORT_HOOK

_SELECTING = ("markexpr", "keyword", "lf")
_ENDED_NORMALLY = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
_NARROWED = f"Only what you named ran, as the card says. For the whole suite, add the argument `{SUITE}`."
_FIGURES = ("verdict", "value", "low", "high", "min", "max", "margin", "unit", "n", "clusters")


def _failed_as_marked(report: pytest.TestReport | pytest.CollectReport) -> bool:
    """Whether a test failed as its xfail mark expects. A call of `pytest.xfail()` may be any library's."""
    return hasattr(report, "wasxfail") and "xfail" in report.keywords


def _added_by(node: str, result: Result) -> Result:
    is_custom = result.gate.key.is_custom
    return replace(result, gate=replace(result.gate, test=entry_for(node))) if is_custom else result


class Ledger:
    """Tracks the outcome of each selected test, and turns those into entries of the report."""

    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        self._config, self._run, self._runner = config, runner.run, runner
        self._early_ends: dict[str, str] = {}  # by node id: why a test may not have reported its gate
        self.failures: dict[str, pytest.TestReport | pytest.CollectReport] = {}  # by node id, the first
        self._passed: dict[str, bool] = {}  # by node id. False: it failed, as its xfail mark expects
        self._skipped: set[str] = set()  # even if a subtest, or the rest of the test, passed
        self.crashed: set[str] = set()
        self._seen: set[str] = set()  # the tests that have an outcome
        self._interrupted = False

    def note(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if report.failed:
            self.failures.setdefault(report.nodeid, report)
        elif report.when == "call" and (report.passed or _failed_as_marked(report)):
            self._passed[report.nodeid] = report.passed
        elif report.when == "call" and report.skipped:
            self._skipped.add(report.nodeid)
        if report.when == "call" or not report.passed:
            self._seen.add(report.nodeid)
        if report.when not in ("collect", "setup", "call", "teardown"):  # xdist's report of a crash
            self.crashed.add(report.nodeid)
        elif not report.passed:
            why = "its test failed first" if report.failed else "its test was skipped first"
            self._early_ends.setdefault(report.nodeid, why)

    def results(self, exit_code: int, *, interrupted: bool) -> list[Result]:
        self._interrupted = interrupted
        results = self._results()
        gates = [result.gate for result in results]
        # After an error, a gate may be missing only because its test did not get that far.
        has_errors = any(gate.verdict == "error" or (gate.unfinished and not gate.task) for gate in gates)
        if not (interrupted or has_errors):
            self._run.check_own_gates(gates, self._is_lost)
        return results + self._unexplained(results, exit_code)

    def _is_narrowed(self) -> bool:
        selects = any(getattr(self._config.option, option, None) for option in _SELECTING)
        return bool(selects or self._runner.left_out or "task" in self._run.settings.flagged)

    def _is_lost(self, gate: Gate) -> bool:
        """Whether a gate that only the earlier run has is gone, rather than not selected."""
        runner = self._runner
        if not (self._is_narrowed() or runner.may_miss_tests):
            return True
        ran = {*map(entry_for, [*runner.results, *runner.asserting])} - {*runner.left_out}
        return gate.test in ran

    def _results(self) -> list[Result]:
        """Returns a result for each gate that was selected, whether or not it reported."""
        results = []
        for node in dict.fromkeys([*self._runner.expected, *self._runner.results]):
            if node in self.crashed and node in self._runner.expected:
                results.append(failed(*self._runner.expected[node], "its worker crashed", reported=False))
            elif node in self._runner.results:
                results += (_added_by(node, result) for result in self._runner.results[node])
            else:
                why = f"the gate did not report: {self._why_missing(node)}"
                results.append(self._missing(node, failed(*self._runner.expected[node], why, reported=False)))
        results += self._of_tests()
        # In the tasks' order, as the other entry points have it, however the tests were shuffled.
        catalogue = self._run.catalogue
        tasks = [name for name in catalogue.tasks if any(result.gate.task == name for result in results)]
        ids = {result.gate.id for result in results}
        cases = [case for name in tasks for case in catalogue.checks_of(name) if case.id in ids]
        order = {case.id: index for index, case in enumerate([*cases, *catalogue.watching(cases)])}
        results.sort(key=lambda result: (order.get(result.gate.id, len(order)), result.gate.id))
        times = Counter(result.gate.id for result in results)
        for index, result in enumerate(results):
            if times[result.gate.id] > 1 and not result.gate.task:
                why = "two tests add a gate of this name"
                gate = replace(result.gate, verdict="error", blocks=True, reason=why)
                results[index] = replace(result, gate=gate)
        return results

    def _why_missing(self, node: str) -> str:
        if node in self._seen:
            return self._early_ends.get(node, "its test added no gate")
        if self.crashed:
            return "its worker crashed"
        return "the run was interrupted" if self._interrupted else "its test did not run"

    def _missing(self, node: str, result: Result) -> Result:
        """Marks a custom test that -x kept from running as unfinished, as the suite's gates then are."""
        if result.gate.task or node in self._seen or not (self._run.settings.exitfirst and self.failures):
            return result
        return Result(verdicts.unfinished(result.gate, "the run stopped at the first failure"))

    def _fails_by_its_gate(self, node: str) -> bool:
        runner = self._runner
        if node not in runner.results:
            return node in runner.expected
        return any(
            fails_the_run(result.gate, self._run.settings.report_only) for result in runner.results[node]
        )

    def _of_tests(self) -> list[Result]:
        """Returns a result for each test function that only asserts, or that failed but not by its gate."""
        asserting = [node for node in self._runner.asserting if node not in self._runner.results]
        nodes = dict.fromkeys([*asserting, *filterfalse(self._fails_by_its_gate, self.failures)])
        return [self._of_test(name, cases) for name, cases in group_by(nodes, entry_for).items()]

    def _of_test(self, name: str, nodes: Sequence[str]) -> Result:
        """Returns one test function's result. It copies no failure message, which may quote a reply."""
        for node in nodes:
            if failure := self.failures.get(node):
                uses_the_model = node in self._runner.asserting or node in self._runner.expected
                if failure.when != "call" or not uses_the_model:
                    what = "could not be collected" if failure.when == "collect" else "failed"
                    return failed(name, "", "", f"it {what}. pytest's output says why")
            elif node not in self._passed or node in self._skipped:
                return self._missing(node, failed(name, "", "", self._why_missing(node), reported=False))
        broken = sum(node in self.failures for node in nodes)
        passed = sum(self._passed.get(node, False) and node not in self.failures for node in nodes)
        value, gated = verdicts.rounded(100 * passed / len(nodes)), bool(broken) or passed == len(nodes)
        gate = Gate(name, "pass", value=value, min=100, n=len(nodes), gated=gated, in_score=False, kind=TEST)
        gate = replace(gate, description="the cases of this test that pass")
        why = f"{len(nodes) - passed:,} of {counted(len(nodes), 'case')} failed. pytest's output says why"
        return Result(gate if passed == len(nodes) else verdicts.concluded(gate, "fail", why))

    def _unexplained(self, results: Sequence[Result], exit_code: int) -> list[Result]:
        """Returns errors for what else keeps the run red: pytest's exit code, or a threshold with no gate."""
        gates = [result.gate for result in results]
        if not gates or any(fails_the_run(gate, self._run.settings.report_only) for gate in gates):
            return []
        if exit_code != pytest.ExitCode.OK:
            return [failed(f"{CUSTOM}/pytest", "", "", f"pytest ended with the exit code {exit_code:d}")]
        if self._is_narrowed() or self._config.args_source is pytest.Config.ArgsSource.ARGS:
            return []
        why = "the config sets its threshold, and no test adds this gate"
        return [failed(name, "", "", why) for name in unmet_rules(self._run.settings.policy, gates)]

    def without_a_failed_test(self, report: Report) -> Iterator[tuple[str, Gate, str]]:
        """Yields the node id, gate and status of each gate that fails the run, though its test did not."""
        runner = self._runner
        nodes = {entry_for(node): node for node in (*runner.asserting, *self.failures)}
        nodes |= {gate[0]: node for node, gate in runner.expected.items()}
        nodes |= {result.gate.id: node for node, results in runner.results.items() for result in results}
        for gate in report.gates:
            node = nodes.get(gate.id, f"{SUITE}::{gate.id}")
            is_told = node in self.failures or node in self.crashed or (gate.unfinished and self.failures)
            if fails_the_run(gate, self._run.settings.report_only) and not is_told:
                never_ran = node not in self._seen and (node in runner.expected or node in runner.asserting)
                yield node, gate, "unfinished" if never_ran or gate.unfinished else gate.verdict


class Reporter:
    """Writes the report and sets the exit code. Under xdist, the workers' messages fill in its runner."""

    def __init__(self, config: pytest.Config, runner: Runner, selection: Selection) -> None:
        self._selection = selection
        self._config, self._run, self._runner = config, runner.run, runner
        self._ledger = Ledger(config, runner)
        self._counts: dict[object, dict[str, float]] = {}  # by worker
        self._model: ModelInfo | None = None
        self._resumable = self._all_recorded = False
        self._report: Report | None = None
        self._written: list[Path] = []
        self._problem = ""

    @property
    def _junit(self) -> "_JUnit | None":
        return _JUnit(self._config.stash[xml_key]) if xml_key in self._config.stash else None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._ledger.note(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        self._ledger.note(report)
        if hasattr(report, MESSAGE):
            self._receive(report, json.loads(getattr(report, MESSAGE)))
            delattr(report, MESSAGE)  # pytest keeps every report to the end
        if self._junit and report.when == "teardown":  # before pytest's own plugin closes the test case
            for result in self._runner.results.get(report.nodeid, ()):
                self._junit.describe_case(report, result.gate)
        yield
        if self._junit and hasattr(report, STATUS) and report.when != "teardown":
            self._junit.make_error(report, getattr(report, STATUS))

    def _receive(self, report: pytest.TestReport, message: dict[str, Any]) -> None:
        runner = self._runner
        runner.expected.update({node: tuple(gate) for node, gate in message.get("expected", {}).items()})
        runner.asserting = message.get("asserting", runner.asserting)
        runner.left_out = message.get("left_out", runner.left_out)
        runner.usage_error = runner.usage_error or message.get("usage_error", "")
        self._all_recorded |= message.get("all_recorded", False)
        self._resumable |= message.get("model_failed", False)
        if message.get("results"):
            for node, results in message["results"].items():
                runner.results[node] = list(map(Result.from_json, results))
            self._model = ModelInfo(**message["model"])
        if "counts" in message:
            self._counts[getattr(report, "worker_id", None)] = message["counts"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        code = pytest.ExitCode.USAGE_ERROR if self._runner.usage_error else session.exitstatus
        # xdist ends -x as an interruption.
        at_a_failure = self._all_recorded and self._run.settings.exitfirst and session.testsfailed > 0
        ended, saved = code in _ENDED_NORMALLY or at_a_failure, False
        try:
            try:
                if code != pytest.ExitCode.USAGE_ERROR:
                    self._save(self._ledger.results(code, interrupted=not ended))
                saved = True
            finally:
                is_resumable = self._resumable or self._ledger.crashed
                self._run.answers.close(finished=ended and saved and not is_resumable)
        except TrustError as error:
            self._problem = printable(str(error), keep_lines=True)
            if isinstance(error, UsageError):
                code = pytest.ExitCode.USAGE_ERROR
        if code == pytest.ExitCode.OK:
            if self._problem or (self._report and not is_green(self._report)):
                code = pytest.ExitCode.TESTS_FAILED
            elif self._report is None:
                code, self._problem = pytest.ExitCode.NO_TESTS_COLLECTED, "no gate was selected"
        if self._junit and (self._problem or (code and not self._junit.is_red)):
            why = self._runner.usage_error or self._problem or "the run measured nothing"
            self._junit.add_error(SUITE, why)
        session.exitstatus = self._config.stash[EXIT_CODE] = code
        decided(code)

    def _save(self, results: Sequence[Result]) -> None:
        if not results:
            return
        settings, workers = self._run.settings, self._counts.values()
        counts = {key: sum(worker.get(key, 0) for worker in workers) for keys in workers for key in keys}
        report = self._run.report(results, counts or None, self._model)
        left_out = [*report.left_out, *self._runner.left_out]
        if self._selection.is_narrowed:  # the run itself does not miss a task that runs only when named
            left_out += (task for task in settings.task if all(gate.task != task for gate in report.entries))
        self._report = report = replace(report, left_out=list(dict.fromkeys(left_out)))
        if self._junit:
            for node, gate, status in self._ledger.without_a_failed_test(report):
                self._junit.add_error(node, printable(f"{gate.id}: {gate.reason}"), status)
            self._junit.describe_suite(report)
        self._written = publish_files(report, settings)
        call_report_hooks(report, self._hooks())

    def _hooks(self) -> list[ReportHook]:
        """Returns a report hook for each plugin, so that one that fails is named and stops no other."""
        config, hooks, called = self._config, [], []
        implementations = config.hook.pytest_trust_report.get_hookimpls()
        for implementation in {id(impl.plugin): impl for impl in reversed(implementations)}.values():
            plugin = implementation.plugin
            others = [other.plugin for other in implementations if other.plugin is not plugin]
            caller = config.pluginmanager.subset_hook_caller(REPORT_HOOK, others)
            hooks.append((Path(implementation.plugin_name).name, partial(caller, config=config)))
            called += [implementation.function, Path(getattr(plugin, "__file__", None) or "").resolve()]
        return [*hooks, *report_hooks(self._run.settings, config, called)]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._report:
            writer = terminalreporter._tw
            terminalreporter.section("trust card")
            has_details = terminalreporter.config.option.tbstyle not in ("no", "line")
            report_only = self._run.settings.report_only
            told = [
                gate.id for gate in self._report.gates if has_details and fails_the_run(gate, report_only)
            ]
            card = terminal_card(self._report, width=writer.fullwidth, colour=writer.hasmarkup, told=told)
            terminalreporter.line(card)
            for line in closing_lines(self._report, self._written) if self._written else ():
                terminalreporter.line(line)
            if self._selection.is_narrowed and SUITE not in self._selection.node_ids:
                terminalreporter.line(_NARROWED, yellow=True)
        if self._problem:
            terminalreporter.line(f"pytest-trust: {self._problem}", red=True)


def _figures(gate: Gate) -> dict[str, str]:
    figures = {
        **{name: getattr(gate, name) for name in _FIGURES},
        "verdict": gate.recorded_verdict,
        **gate.metrics,
    }
    return {printable(name): printable(value) for name, value in figures.items() if value is not None}


class _JUnit:
    """Puts each gate's figures into the file of --junitxml, in the places that its schema allows."""

    def __init__(self, xml: Any) -> None:
        self._xml = xml

    @property
    def is_red(self) -> bool:
        return bool(self._xml.stats["failure"] or self._xml.stats["error"])

    def make_error(self, report: pytest.TestReport, status: str) -> None:
        """Turns a test's <failure>, which means proven wrong, into an <error> whose type is `status`."""
        for element in self._xml.node_reporter(report).nodes:
            if element.tag in ("failure", "error"):
                self._xml.stats[element.tag] -= 1
                self._xml.stats["error"] += 1
                element.tag = "error"
                element.attrib.update(type=status, message=printable(report.longreprtext, keep_lines=True))

    def add_error(self, node: str, message: str, status: str = "error") -> None:
        """Adds an error for what makes the run red without failing a test, or the file would look green."""
        location = (node.partition("::")[0], None, node)
        report = pytest.TestReport(node, location, {}, "failed", message, "setup")
        self._xml.pytest_runtest_logreport(report)
        self.make_error(report, status)
        self._xml.finalize(report)

    def describe_case(self, report: pytest.TestReport, gate: Gate) -> None:
        case, figures = self._xml.node_reporter(report), {"gate": printable(gate.id), **_figures(gate)}
        output = Element("system-out")
        output.text = "\n".join(f"{name}={value}" for name, value in figures.items())
        case.append(output)
        if self._xml.family != "xunit2":  # whose schema has no properties on a test case
            for name, value in figures.items():
                case.add_property(name, value)

    def describe_suite(self, report: Report) -> None:
        overall = {"verdict": report.verdict, "score": report.trust_score, "model": report.model["name"]}
        overall["score_is_partial"] = report.partial_score or None
        for name, value in overall.items():
            if value is not None:
                self._xml.add_global_property(f"trust.{name}", printable(value))
        for gate in report.entries:
            for name, figure in _figures(gate).items():
                self._xml.add_global_property(f"{printable(gate.id)}.{name}", figure)
