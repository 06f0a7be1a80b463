"""The bookkeeping that the sub-tasks' gates have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Statistic
from pytest_trust.tasks.catalog import SUBTASKS
from pytest_trust.tasks.context import Context, LazyProbes
from pytest_trust.tasks.gates import Control, GateSpec, Probe, Replies, Series, Threshold

Observe = Callable[[Context, Sequence[Probe], Replies], list[Observation]]


def at_least(limit: float) -> Threshold:
    return Threshold("min", limit)


def at_most(limit: float) -> Threshold:
    return Threshold("max", limit)


@dataclass(frozen=True)
class GateMaker:
    context: Context
    task: str
    control: Control | None = None

    def series(self, name: str, probes: Callable[[], list[Probe]], observe: Observe) -> Series:
        return Series(f"{self.task}/{name}", LazyProbes(probes), partial(observe, self.context))

    def gate(
        self, name: str, description: str, series: Series, statistic: Statistic, threshold: Threshold
    ) -> GateSpec:
        dimension = SUBTASKS[self.task].dimension
        return GateSpec(
            f"{self.task}/{name}",
            self.task,
            dimension,
            description,
            series,
            statistic,
            threshold,
            self.control,
        )
