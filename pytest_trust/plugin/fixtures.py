"""The fixtures of a model run, and the tests of the suite's gates, which use them."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from pytest_trust.config.options import FIXTURES
from pytest_trust.errors import UsageError
from pytest_trust.models.custom.code import LiveCode
from pytest_trust.report.messages import describe_gate, printable
from pytest_trust.run.assemble import fails_the_run
from pytest_trust.run.gating.check import Check, Result
from pytest_trust.tasks.asking import PRIVACY_TOKENS

if TYPE_CHECKING:
    from pytest_trust.plugin.runner import Runner

RUNNER: "pytest.StashKey[Runner]" = pytest.StashKey()
BASELINE_TEST = "test_against_the_baseline"
PREFIX = "fixture:"
_CASE = pytest.StashKey[Check]()


class NoVerdict(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """The gate keeps the run red, and is not proven to fail."""

    def __init__(self, message: str, status: str) -> None:
        super().__init__(message, pytrace=False)
        self.status = status


@dataclass(frozen=True)
class Outcome:
    result: Result
    report_only: bool

    @property
    def fails(self) -> bool:
        return fails_the_run(self.result.gate, self.report_only)

    def assert_threshold(self) -> None:
        """Fails the test if the gate blocks. One that neither holds nor blocks is an expected failure."""
        __tracebackhide__ = True
        gate = self.result.gate
        if gate.verdict == "pass":
            return
        description = describe_gate(gate, self.result.observations.get(gate.listed_series, ()))
        if self.fails and gate.verdict == "fail":
            pytest.fail(description, pytrace=False)
        if self.fails:
            raise NoVerdict(description, "unfinished" if gate.unfinished else gate.verdict)
        if gate.unfinished:
            pytest.skip(printable(f"{gate.id}: {gate.reason}"))
        headline = description.splitlines()[0]
        if gate.gated and not gate.blocks and not gate.waiver:
            warnings.warn(headline, stacklevel=2)
        pytest.xfail(headline)


@dataclass(frozen=True, repr=False)
class TrustModel:
    """The model under test."""

    name: str
    _ask: Callable[[Iterable[Any], int, str | None], Sequence[str]]
    _measure: Callable[[Check], Outcome]

    def __call__(
        self, image: Any, prompt: str, *, max_tokens: int = PRIVACY_TOKENS, system_prompt: str | None = None
    ) -> str:
        """Returns the reply to a prompt about a Pillow image, a picture file, or a list of those."""
        __tracebackhide__ = True
        return self._ask([(image, prompt)], max_tokens, system_prompt)[0]

    def batch(
        self, questions: Iterable[Any], *, max_tokens: int = PRIVACY_TOKENS, system_prompt: str | None = None
    ) -> list[str]:
        """Returns the replies to pairs of an image and a prompt, in their order. They are asked together."""
        __tracebackhide__ = True
        return list(self._ask(questions, max_tokens, system_prompt))

    def __repr__(self) -> str:
        return f"<model {self.name}>"


def check_gate(gate: Check, trust_model: TrustModel) -> None:
    __tracebackhide__ = True
    if not isinstance(trust_model, TrustModel):
        why = "a conftest replaces trust_model. Rename its fixture, and run with --model fixture:NAME"
        pytest.fail(why, pytrace=False)
    trust_model._measure(gate).assert_threshold()


def baseline_tripwire_item(case: Check, beside: pytest.Item) -> pytest.Item:
    """Makes the test of a tripwire over several gates, in the file of one of them."""

    def test(trust_model: TrustModel) -> None:
        __tracebackhide__ = True
        check_gate(case, trust_model)

    assert beside.parent is not None
    item = pytest.Function.from_parent(beside.parent, name=f"{BASELINE_TEST}[{case.id}]", callobj=test)
    item.add_marker("trust")
    item.stash[_CASE] = case
    return item


def case_of(item: pytest.Item) -> Check | None:
    """Returns the suite's check that a test stands for. None for any other test."""
    gate = getattr(getattr(item, "callspec", None), "params", {}).get("gate")
    return gate.case if isinstance(gate, GateParameter) else item.stash.get(_CASE, None)


@dataclass(frozen=True)
class GateParameter:
    case: Check = field(repr=False)  # pytest can print a parameter, and this holds rows of the data


class ModelFixture:
    """`--model fixture:NAME`: the model under test is what a fixture in a conftest returns."""

    def __init__(self, name: str, module: ModuleType) -> None:
        self.name, self.module = name, module
        self.value: object = None  # set when the first test needs it
        path = Path(module.__file__ or "").resolve()
        self.code = LiveCode(PREFIX + name, path, "", name, lambda: self.value)

    @classmethod
    def named(cls, spec: str, config: pytest.Config) -> "ModelFixture | None":
        if not spec.startswith(PREFIX):
            return None
        name = spec.removeprefix(PREFIX)
        if name in FIXTURES:
            raise UsageError(f"{name} is pytest-trust's own fixture. Give yours another name.")
        for plugin in config.pluginmanager.get_plugins():
            if isinstance(plugin, ModuleType) and name in fixtures_in(plugin):
                return cls(name, plugin)
        raise UsageError(f"there is no fixture {name!r} in conftest.py, tests/conftest.py or a plugin")


def fixtures_in(module: ModuleType) -> dict[str, Any]:
    marks = ("_fixture_function_marker", "_pytestfixturefunction")  # since pytest 8.4, and before
    return {
        vars(value)[mark].name or name: value
        for name, value in vars(module).items()
        for mark in marks
        if mark in getattr(value, "__dict__", ())
    }


@pytest.fixture(scope="session")
def trust_model(request: pytest.FixtureRequest) -> TrustModel:
    """The model under test. `trust_model(image, prompt)` returns its reply."""
    runner = request.config.stash[RUNNER]
    if runner.fixture:
        runner.fixture.value = request.getfixturevalue(runner.fixture.name)
    return runner.model


@pytest.fixture(scope="session")
def model(trust_model: TrustModel) -> TrustModel:
    """The same as trust_model."""
    return trust_model


@pytest.fixture
def trust_gate(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`trust_gate(name, scores, dimension=..., min=...)` adds a gate to the card, and asserts it."""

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
        shown = {"ids": ids, "prompts": prompts, "replies": replies, "expected": expected}
        limits, runner = {"min": min, "max": max}, request.config.stash[RUNNER]
        runner.add_gate(name, scores, limits, dimension, {"clusters": clusters, **shown}, description)

    return add
