"""What became of each test that a model run owes, as entries of the report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse

import pytest

from pytest_trust.data.sampling import group_by
from pytest_trust.keys import CUSTOM
from pytest_trust.plugin.collection import NODE_ID
from pytest_trust.plugin.own_tests import entry_for
from pytest_trust.plugin.runner import Runner
from pytest_trust.report.content.wording import counted
from pytest_trust.report.model import TEST, Gate, Report
from pytest_trust.run.assemble import fails_the_run, unmet_rules
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.results import Result, failed

_SELECTING = ("markexpr", "keyword", "lf")


def _failed_as_marked(report: pytest.TestReport | pytest.CollectReport) -> bool:
    """With the mark the user sets a test aside. A call of `pytest.xfail()` may come from anywhere."""
    return hasattr(report, "wasxfail") and "xfail" in report.keywords


def _added_by(node: str, result: Result) -> Result:
    is_own = result.gate.id.startswith(f"{CUSTOM}/")
    return replace(result, gate=replace(result.gate, test=entry_for(node))) if is_own else result


class Ledger:
    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        self._config, self._run, self._runner = config, runner.run, runner
        self._mishaps: dict[str, str] = {}  # by node id: why a test may not have reported its gate
        self.failures: dict[str, pytest.TestReport | pytest.CollectReport] = {}  # by node id, the first
        self._passed: dict[str, bool] = {}  # by node id. False: it failed, as its xfail mark expects
        self.crashed: set[str] = set()
        self._seen: set[str] = set()  # the tests that have an outcome
        self._interrupted = False

    def note(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if report.failed:
            self.failures.setdefault(report.nodeid, report)
        elif report.when == "call" and (report.passed or _failed_as_marked(report)):
            self._passed[report.nodeid] = report.passed
        if report.when == "call" or not report.passed:
            self._seen.add(report.nodeid)
        if report.when not in ("collect", "setup", "call", "teardown"):  # xdist's report of a crash
            self.crashed.add(report.nodeid.partition("@trust-")[0])
        elif not report.passed:
            self._mishaps.setdefault(
                report.nodeid, f"its test {'failed' if report.failed else 'was skipped'} first"
            )

    def results(self, exit_code: int, *, interrupted: bool) -> list[Result]:
        self._interrupted = interrupted
        results = self._results()
        gates = [each.gate for each in results]
        # After a mishap, a gate may be missing only because its test did not get that far.
        mishaps = [each for each in gates if each.verdict == "error" or (each.unfinished and not each.task)]
        if not (interrupted or mishaps):
            self._run.check_own_gates(gates, self._is_lost)
        return results + self._unexplained(results, exit_code)

    def _is_narrowed(self) -> bool:
        selects = any(getattr(self._config.option, each, None) for each in _SELECTING)
        return bool(selects or self._runner.left_out or "task" in self._run.settings.flagged)

    def _is_lost(self, gate: Gate) -> bool:
        """Of an earlier run's gate that this one lacks: all tests have run, or all cases of its own test."""
        runner, config = self._runner, self._config
        if not (self._is_narrowed() or runner.may_miss_tests):
            return True
        picks_cases = getattr(config.option, "lf", False) or any("[" in each for each in config.args)
        ran = {*map(entry_for, [*runner.results, *runner.asserting])} - {*runner.left_out}
        return gate.test in ran and not picks_cases

    def _results(self) -> list[Result]:
        """One for each gate that was selected, whether or not it reported."""
        results = []
        for node in dict.fromkeys([*self._runner.owed, *self._runner.results]):
            if node in self.crashed and node in self._runner.owed:
                results.append(failed(*self._runner.owed[node], "its worker crashed", reported=False))
            elif node in self._runner.results:
                results += (_added_by(node, each) for each in self._runner.results[node])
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
        if self.crashed:
            return "its worker crashed"
        return "the run was interrupted" if self._interrupted else "its test did not run"

    def _missing(self, node: str, result: Result) -> Result:
        """A test of the user's that -x kept from running is undecided, as the suite's gates then are."""
        if result.gate.task or node in self._seen or not (self._run.settings.exitfirst and self.failures):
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
        nodes = dict.fromkeys([*asserting, *filterfalse(self._fails_by_its_gate, self.failures)])
        return [self._of_test(name, cases) for name, cases in group_by(nodes, entry_for).items()]

    def _of_test(self, name: str, nodes: Sequence[str]) -> Result:
        """No message of a failure is copied: it may quote a reply, and the card is published."""
        for node in nodes:
            if failure := self.failures.get(node):
                if failure.when != "call" or (
                    node not in self._runner.asserting and node not in self._runner.owed
                ):
                    what = "could not be collected" if failure.when == "collect" else "failed"
                    return failed(name, "", "", f"it {what}. pytest's output says why")
            elif node not in self._passed:
                return self._missing(node, failed(name, "", "", self._why_missing(node), reported=False))
        broken = sum(node in self.failures for node in nodes)
        passed = sum(self._passed.get(node, False) and node not in self.failures for node in nodes)
        value, gated = verdicts.rounded(100 * passed / len(nodes)), bool(broken) or passed == len(nodes)
        gate = Gate(name, "pass", value=value, min=100, n=len(nodes), gated=gated, in_score=False, kind=TEST)
        gate = replace(gate, description="the cases of this test that pass")
        why = f"{len(nodes) - passed:,} of {counted(len(nodes), 'case')} failed. pytest's output says why"
        return Result(gate if passed == len(nodes) else verdicts.concluded(gate, "fail", why))

    def _unexplained(self, results: Sequence[Result], exit_code: int) -> list[Result]:
        """What else keeps the run from being green."""
        gates = [each.gate for each in results]
        if not gates or any(fails_the_run(each, self._run.settings.report_only) for each in gates):
            return []
        if exit_code != pytest.ExitCode.OK:
            return [failed(f"{CUSTOM}/pytest", "", "", f"pytest ended with the exit code {exit_code:d}")]
        if self._is_narrowed() or self._config.args_source is pytest.Config.ArgsSource.ARGS:
            return []
        why = "the config sets its threshold, and no test adds this gate"
        return [failed(name, "", "", why) for name in unmet_rules(self._run.settings.policy, gates)]

    def untold(self, report: Report) -> Iterator[tuple[str, Gate]]:
        """Each gate that fails the run while its test was skipped, expected to fail or never run."""
        runner = self._runner
        nodes = {entry_for(node): node for node in (*runner.asserting, *self.failures)}
        nodes |= {owed[0]: node for node, owed in runner.owed.items()}
        nodes |= {each.gate.id: node for node, results in runner.results.items() for each in results}
        for gate in report.gates:
            node = nodes.get(gate.id, f"{NODE_ID}::{gate.id}")
            is_told = node in self.failures or node in self.crashed or (gate.unfinished and self.failures)
            if fails_the_run(gate, self._run.settings.report_only) and not is_told:
                yield node, gate
