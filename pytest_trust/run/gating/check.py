"""What every kind of check does, and the result that it returns."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pytest_trust.config.policy import Policy, Terms
from pytest_trust.errors import TrustError
from pytest_trust.keys import CUSTOM, GateKey
from pytest_trust.report.model import Gate, Report, plain
from pytest_trust.report.serial import gate_from_dict, observation_from_dict, observation_to_dict
from pytest_trust.run.gating import verdicts
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Contrast, Estimate
from pytest_trust.tasks.gates import GateSpec

if TYPE_CHECKING:
    from pytest_trust.run.session import Run

ROUNDING = 1e-3


@dataclass(frozen=True)
class Result:
    gate: Gate
    observations: Mapping[str, Sequence[Observation]] = field(default_factory=dict)  # by series
    contrasts: Sequence[Contrast] = ()
    data: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by table
    reported: bool = True  # False: a placeholder for a check that never ran

    def to_json(self) -> str:
        return json.dumps(
            {
                "gate": plain(self.gate),
                "observations": {
                    series: list(map(observation_to_dict, observations))
                    for series, observations in self.observations.items()
                },
                "contrasts": plain(self.contrasts),
                "data": plain(self.data),
            }
        )

    @classmethod
    def from_json(cls, text: str) -> "Result":
        sent = json.loads(text)
        return cls(
            gate_from_dict(sent["gate"]),
            {series: list(map(observation_from_dict, rows)) for series, rows in sent["observations"].items()},
            [Contrast(**contrast) for contrast in sent["contrasts"]],
            sent["data"],
        )


def failed(gate_id: str, task: str, dimension: str, reason: str, *, reported: bool = True) -> Result:
    return Result(
        Gate(
            gate_id,
            "error",
            task,
            dimension,
            reason=reason,
            blocks=True,
            in_score=not GateKey.parse(gate_id).comparison,
        ),
        reported=reported,
    )


@dataclass(frozen=True, eq=False)
class Check(ABC):
    """One entry of the report, and under pytest one test.

    `specs` is its plan: the run measures each of them once, whichever checks need it. `evaluate` then gives
    the verdict, `describe` says what it is held to, and `verify` tests a stored entry of this kind.
    """

    key: GateKey
    dimension: str
    specs: tuple[GateSpec, ...] = ()

    @property
    def id(self) -> str:
        return str(self.key)

    @property
    def task(self) -> str:
        return "" if self.key.task == CUSTOM else self.key.task

    @property
    def spec(self) -> GateSpec | None:
        """The one gate that the check is about, if there is just one."""
        return self.specs[0] if self.specs and self.key.name else None

    @property
    def problem(self) -> TrustError | None:
        return None

    @property
    def is_tripwire(self) -> bool:
        """Whether the check is a tripwire. Tripwires share the run's rate of false alarms."""
        return False

    @abstractmethod
    def evaluate(self, run: "Run", measured: Sequence[Result]) -> Result:
        """Returns the verdict. `measured` has the result of each of `specs`."""

    @abstractmethod
    def describe(self, policy: Policy) -> str: ...

    @classmethod
    @abstractmethod
    def verify(cls, gate: Gate, report: Report, earlier: Report | None, *, exact: bool) -> Iterator[str]:
        """Yields each way in which the entry does not follow from its figures and observations.

        `earlier` is the report's baseline, if that is at hand. `exact`: this version made the report.
        """

    @classmethod
    def recompute(cls, gate: Gate, report: Report, earlier: Report | None) -> Estimate | None:
        """Recomputes the entry's figures from the stored observations, or returns None if it cannot."""
        return None


@dataclass(frozen=True, eq=False, kw_only=True)
class UnplannedTask(Check):
    """A placeholder for a task whose gates cannot be listed. It is an error only if it is selected."""

    error: TrustError

    @property
    def problem(self) -> TrustError:
        return self.error

    def evaluate(self, run: "Run", measured: Sequence[Result]) -> Result:
        return failed(self.id, self.task, self.dimension, str(self.error))

    def describe(self, policy: Policy) -> str:
        return str(self.error)

    @classmethod
    def verify(cls, gate: Gate, report: Report, earlier: Report | None, *, exact: bool) -> Iterator[str]:
        return iter(())  # it leaves an error, with no figures


@dataclass(frozen=True, eq=False)
class DeclaredCheck(Check):
    """A gate or tripwire that a task declares. Measuring its one spec gives the verdict."""

    def evaluate(self, run: "Run", measured: Sequence[Result]) -> Result:
        return measured[0]

    def describe(self, policy: Policy) -> str:
        return held_to(self, self.specs[0].terms(policy), self.specs[0].description)


@dataclass(frozen=True, eq=False)
class Comparison(Check):
    """A check against an earlier report. It needs every item of its gates."""

    def evaluate(self, run: "Run", measured: Sequence[Result]) -> Result:
        partial = [result.gate for result in measured if result.gate.unfinished or result.gate.stopped_at]
        if not partial:
            return self.compare(run, measured)
        result = self.compare(run, [Result(result.gate) for result in measured])  # as if nothing was asked
        if result.gate.verdict in ("fail", "error"):
            return result
        return Result(
            verdicts.unfinished(result.gate, f"the run ended before all of {partial[0].id} was asked")
        )

    @abstractmethod
    def compare(self, run: "Run", measured: Sequence[Result]) -> Result: ...


def specs_of(checks: Iterable[Check]) -> list[GateSpec]:
    """Returns the checks' specs without duplicates: a gate and its comparisons share one."""
    return list(dict.fromkeys(spec for check in checks for spec in check.specs))


def held_to(check: Check, terms: Terms, what: str) -> str:
    """Formats the line that `describe` returns."""
    side = "margin" if check.is_tripwire else terms.threshold.side
    limit = f"{side} {terms.threshold.limit:g}" if terms.gated else "report"
    return f"{check.id:<36} {limit:<9} {what}"


def is_near(stored: float | None, recomputed: float) -> bool:
    return stored is not None and math.isclose(stored, recomputed, abs_tol=ROUNDING)


def stored_estimate(gate: Gate) -> Estimate | None:
    if gate.value is None or gate.low is None or gate.high is None:
        return None
    clusters = gate.clusters or verdicts.FEWEST_CLUSTERS
    return Estimate(gate.value, gate.low, gate.high, gate.n, clusters, gate.metrics)
