"""Running the cases in this process, and putting their results on pytest's reports."""

import json
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pytest

from pytest_trust.errors import TrustError, UsageError
from pytest_trust.plugin.handles import AddGate, Outcome, TrustModel, case_of, watching_item
from pytest_trust.plugin.model_fixture import ModelFixture
from pytest_trust.report.messages import ErrorsToldOnce, printable
from pytest_trust.report.model import plain
from pytest_trust.run.gating.custom import ask_about, custom_gate
from pytest_trust.run.gating.results import Result
from pytest_trust.run.planning.cases import Case
from pytest_trust.run.session import Run

# The attribute of a test report that carries one JSON string from a worker.
MESSAGE = "trust_message"
RUNNER = pytest.StashKey["Runner"]()


class Runner:
    def __init__(
        self,
        config: pytest.Config,
        run: Run,
        fixture: ModelFixture | None,
        only: Sequence[str],
        *,
        only_looking: bool,
    ) -> None:
        self.run, self.fixture = run, fixture
        self._only = only and set(run.catalogue.select(only=only))  # the config's selection, if it applies
        self.model = TrustModel(run.settings.model, self._ask, self._measure)
        # By node id: the id, task and dimension of the gate that each selected test owes.
        self.owed: dict[str, tuple[str, str, str]] = {}
        self.asserting: list[str] = []  # the node ids of the tests that use the model, and owe no gate
        self.left_out: list[str] = []  # the user's tests that were not selected
        self.may_miss_tests = False  # tests can have been left out that `left_out` does not name
        self.results: dict[str, list[Result]] = {}  # by node id
        self.usage_error = ""
        self.selected: list[Case] = []
        self._nodes: dict[Case, str] = {}
        self._settling: Iterator[Case] | None = None
        self._settled: set[Case] = set()
        self._is_worker = hasattr(config, "workerinput")
        self._only_looking = only_looking
        self._prepared = self._told_selection = False
        self._item: pytest.Item | None = None
        self._errors = ErrorsToldOnce()
        self._outcomes: list[Outcome] = []  # of the running test

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        if self._only:
            dropped = {item for item in items if (gate := case_of(item)) and gate.case not in self._only}
            config.hook.pytest_deselected(items=[item for item in items if item in dropped])
            items[:] = [item for item in items if item not in dropped]
        yield
        # Only now is it known which gates they pool.
        chosen = {gate.case: item for item in items if (gate := case_of(item))}
        for case in self.run.catalogue.watching(chosen):
            beside = next(item for each, item in reversed(chosen.items()) if each.spec in case.specs)
            items.append(watching_item(case, beside))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if gate := case_of(item):
                self.selected.append(gate.case)
                self._nodes[gate.case] = item.nodeid

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        stopping = session.testsfailed and not session.config.option.continue_on_collection_errors
        if self.selected and not (self._is_worker or self._only_looking or stopping):
            try:
                with self._asking():
                    # Outside any test's time limit. A fixture is set up only by the first case.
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

    def settle(self, case: Case) -> None:
        while case not in self._settled and self.next_settled():
            pass

    def next_settled(self) -> Case | None:
        """Asks the model until one more case is decided. None once all are."""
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
        self._item, self._outcomes = item, []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        """An expected failure ends a test, so it waits until the test's own assertions have run."""
        __tracebackhide__ = True
        yield
        for outcome in self._outcomes:
            outcome.assert_threshold()

    def _measure(self, case: Case) -> Outcome:
        try:
            self.settle(case)
            if self.run.halted_by or self.run.result(case).gate.unfinished:
                self._record_the_rest()
        except UsageError:
            raise pytest.fail.Exception(self.usage_error, pytrace=False) from None
        assert self._item is not None
        self._nodes.pop(case, None)
        outcome = self._record(self._item, self.run.result(case))
        # If it failed, -x would stop here, short of the gate that did.
        if self.run.halted_by and outcome.result.gate.unfinished:
            pytest.skip(f"the run stopped at {self.run.halted_by}")
        return outcome

    def _record_the_rest(self) -> None:
        """Nothing more is asked, and with -x their tests will not run."""
        while self.next_settled():
            pass
        self.results.update({node: [self.run.result(case)] for case, node in self._nodes.items()})
        self._nodes.clear()

    def _record(self, item: pytest.Item, result: Result) -> Outcome:
        kept = [each for each in self.results.get(item.nodeid, []) if each.gate.id != result.gate.id]
        self.results[item.nodeid] = [*kept, result]
        return Outcome(
            replace(result, gate=self._errors.shortened(result.gate)), self.run.settings.report_only
        )

    def _ask(self, questions: Iterable[Any], max_tokens: int, system_prompt: str | None) -> Sequence[str]:
        try:
            return ask_about(self.run, questions, max_tokens, system_prompt)
        except TrustError as error:
            hint = (
                ""
                if None in self.run.outputs
                else "trust_model() sends a prompt, and this run has only vision tasks: "
            )
            raise pytest.fail.Exception(
                printable(self.run.mask.text(f"{hint}{error}"), keep_lines=True), pytrace=False
            ) from None

    def gate_adder(self, item: pytest.Item) -> AddGate:
        def add(
            name: str,
            scores: Iterable[Any],
            *,
            dimension: str,
            min: float | None = None,
            max: float | None = None,
            clusters: Iterable[object] | None = None,
            description: str = "",
            ids: Iterable[object] | None = None,
            prompts: Iterable[object] | None = None,
            replies: Iterable[object] | None = None,
            expected: Iterable[object] | None = None,
        ) -> None:
            __tracebackhide__ = True
            limits = {"min": min, "max": max}
            columns = {
                "clusters": clusters,
                "ids": ids,
                "prompts": prompts,
                "replies": replies,
                "expected": expected,
            }
            try:
                # A gate that fails ends its test, which would skip a second.
                if item.nodeid in added:
                    raise UsageError("a test adds one gate. Parametrize it to add several.")
                added.add(item.nodeid)
                results = custom_gate(self.run, name, scores, limits, dimension, columns, description)
            except UsageError as error:
                raise pytest.fail.Exception(printable(f"trust_gate: {error}"), pytrace=False) from None
            self._outcomes = [self._record(item, each) for each in results]
            for outcome in self._outcomes:
                if outcome.fails:
                    outcome.assert_threshold()

        added: set[str] = set()
        return add

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not self._is_worker:
            return report
        message: dict[str, Any] = {}
        if not self._told_selection:  # on the first report, before any case can crash the worker
            message.update(owed=self.owed, asserting=self.asserting, left_out=self.left_out)
            self._told_selection = True
        if report.when == "call":
            message["results"] = {
                node: [each.to_json() for each in own] for node, own in self.results.items()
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
