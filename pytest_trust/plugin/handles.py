"""What a test holds in its hands: the model, a gate to measure, and the outcome."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pytest

from pytest_trust.report.messages import describe_gate
from pytest_trust.run.assemble import fails_the_run
from pytest_trust.run.gating.results import Result
from pytest_trust.run.planning.cases import Case
from pytest_trust.tasks.asking import PRIVACY_TOKENS


class AddGate(Protocol):
    def __call__(
        self,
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
    ) -> None: ...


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
        if self.fails:
            pytest.fail(description, pytrace=False)
        headline = description.splitlines()[0]
        if gate.gated and not gate.blocks and not gate.waiver:
            warnings.warn(headline, stacklevel=2)
        pytest.xfail(headline)


@dataclass(frozen=True, repr=False)
class TrustModel:
    """The model under test."""

    name: str
    _ask: Callable[[Iterable[Any], int, str | None], Sequence[str]]
    _measure: Callable[[Case], Outcome]

    def __call__(
        self, image: Any, prompt: str, *, max_tokens: int = PRIVACY_TOKENS, system_prompt: str | None = None
    ) -> str:
        """The reply to a prompt about a Pillow image, a picture file, or a list of those."""
        __tracebackhide__ = True
        return self._ask([(image, prompt)], max_tokens, system_prompt)[0]

    def batch(
        self, questions: Iterable[Any], *, max_tokens: int = PRIVACY_TOKENS, system_prompt: str | None = None
    ) -> list[str]:
        """The replies to pairs of an image and a prompt, in their order. They are asked together."""
        __tracebackhide__ = True
        return list(self._ask(questions, max_tokens, system_prompt))

    def __repr__(self) -> str:
        return f"<model {self.name}>"


@dataclass(frozen=True, repr=False)
class GateCase:
    case: Case

    def measure(self, model: TrustModel) -> Outcome:
        if not isinstance(model, TrustModel):
            pytest.fail(
                "a conftest replaces trust_model. Rename its fixture, and run with --model fixture:NAME",
                False,
            )
        return model._measure(self.case)

    def __repr__(self) -> str:
        return f"<gate {self.case.id}>"


_WATCHED = pytest.StashKey[GateCase]()


def watching_item(case: Case, beside: pytest.Item) -> pytest.Item:
    """The test of a tripwire over several gates, in the file of one of those."""

    def test(trust_model: TrustModel) -> None:
        __tracebackhide__ = True
        GateCase(case).measure(trust_model).assert_threshold()

    assert beside.parent is not None
    item = pytest.Function.from_parent(
        beside.parent, name=f"test_against_the_baseline[{case.id}]", callobj=test
    )
    item.add_marker("trust")
    item.stash[_WATCHED] = GateCase(case)
    return item


def case_of(item: pytest.Item) -> GateCase | None:
    gate = item.stash.get(_WATCHED, None) or getattr(getattr(item, "callspec", None), "params", {}).get(
        "gate"
    )
    return gate if isinstance(gate, GateCase) else None
