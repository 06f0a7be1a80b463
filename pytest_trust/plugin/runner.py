"""Runs the checks in this process, and puts their results on pytest's reports."""

import json
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pytest

from pytest_trust.data.sampling import group_by
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.plugin.fixtures import ModelFixture, NoVerdict, Outcome, TrustModel, case_of
from pytest_trust.plugin.startup import only_looks
from pytest_trust.report.messages import ErrorsToldOnce, printable
from pytest_trust.report.model import plain
from pytest_trust.run.gating.check import Check, Result
from pytest_trust.run.gating.custom import ask_about, custom_gate
from pytest_trust.run.session import Run

# The attribute of a test report that carries one JSON string from a worker.
MESSAGE = "trust_message"


class Runner:
    def __init__(self, config: pytest.Config, run: Run, fixture: ModelFixture | None) -> None:
        self.run, self.fixture = run, fixture
        self.model = TrustModel(run.settings.model, self._ask, self._measure)
        # By node id: the id, task and dimension of the gate that each selected test must report.
        self.expected: dict[str, tuple[str, str, str]] = {}
        self.asserting: list[str] = []  # the node ids of the tests that use the model, and only assert
        self.left_out: list[str] = []  # the custom tests and pooled tripwires that were not selected
        self.may_miss_tests = False  # tests can have been left out that `left_out` does not name
        self.results: dict[str, list[Result]] = {}  # by node id
        self.usage_error = ""
        self.selected: list[Check] = []
        self._nodes: dict[Check, str] = {}
        self._settling: Iterator[Check] | None = None
        self._settled: set[Check] = set()
        self._is_worker = hasattr(config, "workerinput")
        self._only_looking = only_looks(config.option)
        self._prepared = self._told_selection = False
        self._node = ""  # the id of the running test
        self._errors = ErrorsToldOnce()
        self._outcomes: list[Outcome] = []  # of the running test

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if case := case_of(item):
                self.selected.append(case)
                self._nodes[case] = item.nodeid

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        stopping = session.testsfailed and not session.config.option.continue_on_collection_errors
        if self.selected and not (self._is_worker or self._only_looking or stopping):
            try:
                with self._asking():
                    # Outside any test's time limit. A fixture is set up only by the first test.
                    self.run.measure([] if self.fixture or self.run.settings.asks_in_steps else self.selected)
            except UsageError:
                raise pytest.UsageError(self.usage_error) from None
        return (yield)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            if self.usage_error:
                raise UsageError(self.usage_error)
            with warnings.catch_warnings():
                # The project's `filterwarnings = error` is not meant for a model's libraries.
                warnings.simplefilter("default")
                warnings.simplefilter("ignore", DeprecationWarning)
                if not self._prepared:
                    self.run.prepare(self.selected)
                    self._prepared = True
                yield
        except UsageError as error:
            self.usage_error = printable(str(error), keep_lines=True)
            raise

    def settle(self, case: Check) -> None:
        """Asks the model until this check is decided."""
        while case not in self._settled and self.next_settled():
            pass

    def next_settled(self) -> Check | None:
        """Asks the model until one more check is decided, and returns it. None once all are."""
        if not self.selected:
            return None
        with self._asking():
            self._settling = self._settling or self.run.settled(self.selected)
            if case := next(self._settling, None):
                self._settled.add(case)
                self.run.announce(case)
        return case

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._node, self._outcomes = item.nodeid, []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        """Asserts a test's gates after its own assertions have run, since an expected failure ends a test."""
        __tracebackhide__ = True
        yield
        for outcome in self._outcomes:
            outcome.assert_threshold()

    def _measure(self, case: Check) -> Outcome:
        try:
            self.settle(case)
            if self.run.halted_by or self.run.result(case).gate.unfinished:
                self._record_the_rest()
        except UsageError:
            raise NoVerdict(self.usage_error, "error") from None
        self._nodes.pop(case, None)
        outcome = self._record(self.run.result(case))
        # If it failed, -x would stop here, short of the gate that did.
        if self.run.halted_by and outcome.result.gate.unfinished:
            pytest.skip(f"the run stopped at {self.run.halted_by}")
        return outcome

    def _record_the_rest(self) -> None:
        """Records the remaining checks once the asking has ended: with -x, their tests will not run."""
        while self.next_settled():
            pass
        self.results.update({node: [self.run.result(case)] for case, node in self._nodes.items()})
        self._nodes.clear()

    def _record(self, result: Result) -> Outcome:
        kept = [earlier for earlier in self.results.get(self._node, []) if earlier.gate.id != result.gate.id]
        self.results[self._node] = [*kept, result]
        shown = replace(result, gate=self._errors.shortened(result.gate))
        return Outcome(shown, self.run.settings.report_only)

    def _ask(self, questions: Iterable[Any], max_tokens: int, system_prompt: str | None) -> Sequence[str]:
        try:
            return ask_about(self.run, questions, max_tokens, system_prompt)
        except TrustError as error:
            message = self.run.mask.text(str(error))
            if None not in self.run.outputs:
                message = f"trust_model() sends a prompt, and this run has only vision tasks: {message}"
            raise NoVerdict(printable(message, keep_lines=True), "error") from None

    def add_gate(self, *arguments: Any) -> None:
        """Adds a custom gate to the running test. Takes the arguments of `custom_gate` after the run."""
        __tracebackhide__ = True
        try:
            if self._outcomes:  # a gate that fails ends its test, which would skip a second
                raise UsageError("a test adds one gate. Parametrize it to add several.")
            results = custom_gate(self.run, *arguments)
        except UsageError as error:
            raise pytest.fail.Exception(printable(f"trust_gate: {error}"), pytrace=False) from None
        self._outcomes = [self._record(result) for result in results]
        for outcome in sorted(self._outcomes, key=lambda outcome: outcome.result.gate.verdict != "fail"):
            if outcome.fails:
                outcome.assert_threshold()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not self._is_worker:
            return report
        message: dict[str, Any] = {}
        if not self._told_selection:  # on the first report, before any check can crash the worker
            message.update(expected=self.expected, asserting=self.asserting, left_out=self.left_out)
            self._told_selection = True
        if report.when == "call":
            message["results"] = {
                node: [result.to_json() for result in results] for node, results in self.results.items()
            }
            self.results.clear()
            message["counts"] = self.run.answers.counts
            message["usage_error"] = self.usage_error
            message["all_recorded"] = bool(self.selected) and not self._nodes
            message["model_failed"] = bool(self.run.answers.failure)
            if message["results"]:
                message["model"] = plain(self.run.model_info)
        setattr(report, MESSAGE, json.dumps(message))
        return report


class AsDecided:
    """In a run that asks in steps, each test runs as soon as its gate is decided."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.testsfailed and not session.config.option.continue_on_collection_errors:
            return None
        for item, following in self._in_order(session):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
            if session.shouldstop:
                raise session.Interrupted(session.shouldstop)
        return True

    def _in_order(self, session: pytest.Session) -> Iterator[tuple[pytest.Item, pytest.Item | None]]:
        by_case = group_by(session.items, case_of)
        left = list(session.items)
        while True:
            try:
                case = self._runner.next_settled()
            except UsageError:
                raise pytest.UsageError(self._runner.usage_error) from None
            if case is None:
                break
            for item in by_case.pop(case, ()):
                left.remove(item)
                yield item, _farthest(item, left)
        yield from zip(left, [*left[1:], None], strict=False)


def _farthest(item: pytest.Item, others: Sequence[pytest.Item]) -> pytest.Item | None:
    """Returns the test that shares the fewest parents: a safe `nextitem` while the true one is unknown."""
    parents = set(item.listchain())
    return min(others, key=lambda other: len(parents.intersection(other.listchain())), default=None)
