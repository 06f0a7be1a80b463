"""Which series is asked next, and when the asking ends. The order decides only how soon a verdict comes.

A budget first glances at every gate, to give it a score. Then the verdict that needs the least work is next.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, chain
from operator import itemgetter
from statistics import fmean

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import OutOfTime
from pytest_trust.models.protocol import Request
from pytest_trust.report.model import Gate
from pytest_trust.run.answers import Answers, work_of
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import Check, Result
from pytest_trust.run.gating.evaluator import Evaluator
from pytest_trust.run.planning.plan import clusters_in, requests_of
from pytest_trust.run.settings import Settings
from pytest_trust.run.stopping.sequential import (
    SequentialControl,
    SequentialGate,
    SequentialTest,
    SequentialTripwire,
    Stops,
)
from pytest_trust.tasks.gates import Control, GateSpec, Probe, Series

# So that batches fill up, a step takes on further series up to this much work, or this share of all so far.
_STEP_WORK, _STEP_SHARE = 200, 0.1
_PRICED_CLUSTERS = 8
_GLANCE, _SHORT = 2, 128  # items, of which a matched set has enough; tokens


class Schedule:
    def __init__(
        self,
        stops: Mapping[GateSpec, Stops],
        evaluator: Evaluator,
        fetch: Callable[[Mapping[Series, float]], None],
        alarm_share: float,
        settings: Settings,
    ) -> None:
        self._fetch, self._evaluator, self._is_first = fetch, evaluator, settings.budget is not None
        self._to_fail = settings.stops_at_a_failure  # nothing but a failure is promising then
        # The run may end at any time, so the most promising series go first.
        self._by_priority = settings.budget is not None or self._to_fail
        controls: dict[Control, SequentialControl] = {}
        for control, specs in group_by(stops, lambda spec: spec.control).items():
            if control:
                gates = [stops[spec] for spec in specs]
                both = Stops(all(stop.passing for stop in gates), all(stop.failing for stop in gates))
                controls[control] = SequentialControl(control, evaluator, both)
        self._open: list[SequentialGate | SequentialTripwire] = [
            SequentialTripwire(spec, alarm_share, evaluator, stop)
            if spec.tripwire
            else SequentialGate(spec, controls[spec.control] if spec.control else None, evaluator, stop)
            for spec, stop in stops.items()
        ]
        self._reached: dict[Series, float] = {}
        self._starved: set[Series] = set()  # the budget is spent, and the store lacks their next step
        self._asked: set[object] = set()
        self._seen: set[Picture] = set()
        self._work = 0.0

    def step(self) -> list[Result] | None:
        """Asks a little more, and returns what that has settled. None once nothing more can be asked."""
        if self._is_first:
            self._is_first = False
            self._glance()
        waiting = group_by(self._wanting(), lambda test: test.series)
        if not waiting:
            return None
        shares = {series: min(test.shares[0] for test in tests) for series, tests in waiting.items()}
        shares = {series: shares[series] for series in self._chosen(waiting, shares)}
        try:
            self._fetch(shares)
        except OutOfTime:  # the store may still have all that some of them need
            shares = {series: share for series, share in shares.items() if self._is_stored(series, share)}
        for series, share in shares.items():
            self._look(series, share, waiting[series])
        settled = [test for test in self._open if test.is_settled]
        self._open = [test for test in self._open if test not in settled]
        return [test.result() for test in settled]

    def abandon(self, why: str) -> list[Result]:
        """Returns the results of the gates that are not settled, with what they showed so far."""
        self._score_what_is_known()
        tests, self._open = self._open, []
        results = []
        for test in tests:
            result = test.result()
            asked = f"after {test.clusters:,} of its {len(test.series.clusters):,} clusters"
            when = (
                (asked if test.shares else "before its control was decided")
                if test.share
                else f"after a first {result.gate.n:,} of its items"
                if result.gate.value is not None
                else "before its turn"
            )
            if test.shares or result.gate.verdict not in ("fail", "error"):
                result = replace(result, gate=verdicts.unfinished(result.gate, f"{why} {when}"))
            results.append(result)
        return results

    @property
    def _gates(self) -> list[SequentialGate]:
        return [test for test in self._open if isinstance(test, SequentialGate)]

    def _glance(self) -> None:
        """Asks a few items of each gate of a score, and then of the others whose replies are short."""
        first = {gate: _first_items(gate.series) for gate in self._gates if not gate.series.more}
        others = [
            gate
            for gate, probes in first.items()
            if gate.can_block and not gate.spec.in_score
            if all(request.max_tokens <= _SHORT for request in requests_of(probes))
        ]
        for some in ([gate for gate in first if gate.spec.in_score], others):
            probes = {gate.series: first[gate] for gate in some}
            with suppress(OutOfTime):
                self._evaluator.fetch(probes)
                self._note(list(requests_of(chain(*probes.values()))))
                for gate in some:
                    gate.glance(probes[gate.series])

    def _score_what_is_known(self) -> None:
        """Gives each gate that has had no look a score from the replies that other gates asked for."""
        has_reply = self._evaluator.answers.has_reply
        for gate in (gate for gate in self._gates if not (gate.share or gate.series.more)):
            known = [
                probe
                for unit in _units(gate.spec.series)
                if all(map(has_reply, requests_of(unit)))
                for probe in unit
            ]
            with suppress(OutOfTime), self._evaluator.answers.meter.limited(0):
                self._evaluator.fetch({gate.spec.series: known})
                gate.glance(known)

    def _note(self, requests: Sequence[Request]) -> None:
        self._work += self._cost(requests)
        self._asked.update(request.content for request in requests)
        self._seen.update(picture for request in requests for picture in request.all_pictures)

    def _wanting(self) -> list[SequentialTest]:
        controls = (gate.control for gate in self._gates)
        tests = [*self._open, *dict.fromkeys(control for control in controls if control)]
        return [test for test in tests if test.shares and test.series not in self._starved]

    def _is_stored(self, series: Series, share: float) -> bool:
        try:
            self._fetch({series: share})
        except OutOfTime:
            self._starved.add(series)
        return series not in self._starved

    def _look(self, series: Series, share: float, tests: Sequence[SequentialTest]) -> None:
        self._note(self._added(series, share))
        self._reached[series] = share
        try:
            for test in sorted(tests, key=lambda test: isinstance(test, SequentialTripwire)):
                if test.shares[0] == share:
                    test.look(share, alone=not self._has_gates_beyond(series, share))
                    test.shares = [later for later in test.shares if later > share]
        except OutOfTime:  # in a scorer's second round
            self._starved.add(series)

    def _has_gates_beyond(self, series: Series, share: float) -> bool:
        """Whether a gate has read more of the series' clusters than `share`, or is still to."""
        asking = [test.series for test in self._wanting() if not isinstance(test, SequentialTripwire)]
        further = [other for other, reached in self._reached.items() if reached > share]
        return any(other.id == series.id for other in (*asking, *further))

    def _added(self, series: Series, share: float) -> list[Request]:
        clusters = series.clusters[
            clusters_in(series, self._reached.get(series, 0)) : clusters_in(series, share)
        ]
        return [request for cluster in clusters for request in requests_of(cluster)]

    def _cost(self, requests: Sequence[Request], written: float = 0) -> float:
        new = [request for request in requests if request.content not in self._asked]
        return work_of(new, self._seen, written)

    def _written(self, series: Series) -> float:
        """Returns about how many tokens the series' first replies have, or 0 before there are any."""
        replies, first = self._evaluator.answers.replies, chain(*series.clusters[:_PRICED_CLUSTERS])
        known = [replies[request.id].text for request in requests_of(first) if request.id in replies]
        return 1 + fmean(map(len, known)) / 4 if known else 0

    def _chosen(
        self, waiting: Mapping[Series, list[SequentialTest]], shares: Mapping[Series, float]
    ) -> list[Series]:
        if not self._by_priority:  # all advance together, so that a picture's questions are asked together
            least = min(shares.values())
            return [series for series, share in shares.items() if share == least]
        costs = {series: self._cost(self._added(series, share)) for series, share in shares.items()}
        if free := [series for series, cost in costs.items() if not cost]:
            return free
        prices = {series: min(map(self._price, tests)) for series, tests in waiting.items()}
        first, *others = sorted(prices, key=prices.__getitem__)
        spare = max(_STEP_WORK, _STEP_SHARE * self._work) - costs[first]
        others = [series for series in others if prices[series] <= (False, 2 * prices[first][1])]
        totals = accumulate(costs[series] for series in others)
        return [first, *(series for series, total in zip(others, totals, strict=True) if total <= spare)]

    def _price(self, test: SequentialTest) -> tuple[bool, float]:
        """Returns whether nothing waits for the test, and the work that its figures so far say it needs."""
        series, reached = test.series, clusters_in(test.series, self._reached.get(test.series, 0))
        # At least as much again, or a gate that always seems nearly decided would take all the time.
        need = max(test.need(to_fail=self._to_fail), clusters_in(series, test.shares[0]), 2 * reached)
        ahead = series.clusters[reached : max(math.ceil(need), reached + 1)]
        some = ahead[:: math.ceil(len(ahead) / _PRICED_CLUSTERS)]
        cost = self._cost(list(requests_of(chain(*some))), self._written(series)) / len(some)
        is_awaited = test.can_block
        if isinstance(test, SequentialControl):
            is_awaited = any(gate.control is test and not gate.shares for gate in self._gates)
        elif isinstance(test, SequentialTripwire) and not test.suspicious:  # it is clear only after its gates
            is_awaited &= not any(gate.shares and gate.series.id == series.id for gate in self._gates)
        return not is_awaited, cost * (need - reached)


def _units(series: Series) -> list[list[Probe]]:
    """Returns the series' smallest parts that can be scored: each cluster's first, and then the others."""
    ranked = (
        (place, unit)
        for cluster in series.clusters
        for place, unit in enumerate(
            group_by(
                cluster, lambda probe: probe.item.matched_set if probe.item.group else id(probe)
            ).values()
        )
    )
    return [unit for _, unit in sorted(ranked, key=itemgetter(0))]


def _first_items(series: Series) -> list[Probe]:
    units = _units(series)
    return list(chain(*units[: 1 if units and units[0][1:] else _GLANCE]))


def stops_of(
    spec: GateSpec, settings: Settings, selected: Sequence[Check], audited: Collection[str]
) -> Stops:
    """Returns a gate's early stops. Comparisons and audits need all items, as do small groups to be gated."""
    terms = spec.terms(settings.policy)
    if terms.threshold.limit is None or spec.id in audited or spec.observational:
        return Stops(passing=False, failing=False)
    compared = any(check.key.comparison and spec in check.specs for check in selected)
    early = settings.stops_early and not compared
    blocks = terms.can_block and any(check.spec is spec and not check.key.comparison for check in selected)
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
        """Yields each step's results, then the unsettled ones. Comparisons need the gates in `compared`."""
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
        if not self.halted_by and any(result.gate.blocks or result.gate.id in compared for result in left):
            answers.is_unfinished = True
        yield left
