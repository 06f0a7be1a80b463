"""Which verdicts end the asking for a gate, and what ends it for all: the budget, or a failure under -x."""

import math
from collections.abc import Collection, Iterator, Sequence

from pytest_trust.report.model import Gate
from pytest_trust.run.answers import Answers
from pytest_trust.run.gating.results import Result
from pytest_trust.run.planning.cases import Case
from pytest_trust.run.settings import Settings
from pytest_trust.run.stopping.schedule import Schedule
from pytest_trust.run.stopping.tracks import Stops
from pytest_trust.tasks.gates import GateSpec


def stops_of(spec: GateSpec, settings: Settings, selected: Sequence[Case], audited: Collection[str]) -> Stops:
    """Comparisons and audits need every item, and a part of the subjects leaves small groups ungated."""
    terms = spec.terms(settings.policy)
    if terms.threshold.limit is None or spec.id in audited or spec.observational:
        return Stops(passing=False, failing=False)
    compared = any(case.key.comparison and spec in case.specs for case in selected)
    early = settings.stops_early and not compared
    blocks = terms.can_block and any(case.spec is spec and not case.key.comparison for case in selected)
    return Stops(passing=early, failing=early or (settings.stops_at_a_failure and blocks))


class Steps:
    def __init__(self, answers: Answers, budget: float | None) -> None:
        self._answers = answers
        self._time_left = budget or math.inf
        self.halted_by = ""  # with -x, the gate that ended the asking

    def halt_at(self, gate: Gate) -> None:
        if gate.blocks and not gate.unfinished:
            self.halted_by = self.halted_by or gate.id

    def take(self, schedule: Schedule, compared: Collection[str]) -> Iterator[list[Result]]:
        """What each step settles, and last what is left. Comparisons wait for the gates in `compared`."""
        answers, meter = self._answers, self._answers.meter
        answers.in_steps = True
        while not self.halted_by:
            before = meter.seconds
            with meter.limited(self._time_left):
                results = schedule.step()
            self._time_left -= meter.seconds - before
            if results is None:
                break
            yield results
        left = schedule.abandon(
            "the run stopped at its first failure," if self.halted_by else "the budget ended"
        )
        if not self.halted_by and any(each.gate.blocks or each.gate.id in compared for each in left):
            answers.is_unfinished = True
        yield left
