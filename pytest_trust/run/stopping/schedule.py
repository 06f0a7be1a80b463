"""Which series is asked next. The order decides how soon a verdict comes, and never what it is."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import OutOfTime
from pytest_trust.models.protocol import Request
from pytest_trust.run.answers import work_of
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.gatekeeper import Gatekeeper
from pytest_trust.run.gating.results import Result
from pytest_trust.run.planning.plan import clusters_in, requests_of
from pytest_trust.run.settings import Settings
from pytest_trust.run.stopping.tracks import ControlTrack, GateTrack, Stops, Track, WireTrack
from pytest_trust.tasks.gates import Control, GateSpec, Series

# So that batches fill up, a step takes on further series up to this much work, or this share of all so far.
_STEP_WORK, _STEP_SHARE = 200, 0.1
_NEARLY_AS_CHEAP = 2  # times the best price
_FIRST_LOOKS_CHANCE = 0.15  # that it decides a gate, or shows that little more will
_PRICED_CLUSTERS = 8


class Schedule:
    def __init__(
        self,
        stops: Mapping[GateSpec, Stops],
        gatekeeper: Gatekeeper,
        fetch: Callable[[Mapping[Series, float]], None],
        alarm_share: float,
        settings: Settings,
    ) -> None:
        self._fetch = fetch
        self._to_fail = settings.stops_at_a_failure  # nothing but a failure is promising then
        # The run may end at any time, so the most promising series go first.
        self._hurried = settings.budget is not None or self._to_fail
        controls: dict[Control, ControlTrack] = {}
        for control, specs in group_by(stops, lambda spec: spec.control).items():
            if control:
                own = [stops[spec] for spec in specs]
                both = Stops(all(each.passing for each in own), all(each.failing for each in own))
                controls[control] = ControlTrack(control, gatekeeper, both)
        self._open: list[GateTrack | WireTrack] = [
            WireTrack(spec, alarm_share, gatekeeper, own)
            if spec.tripwire
            else GateTrack(spec, controls[spec.control] if spec.control else None, gatekeeper, own)
            for spec, own in stops.items()
        ]
        self._reached: dict[Series, float] = {}
        self._starved: set[Series] = set()  # the budget is spent, and the store lacks their next step
        self._asked: set[object] = set()
        self._seen: set[Picture] = set()
        self._work = 0.0

    def step(self) -> list[Result] | None:
        """Asks a little more, and returns what that has settled. None once nothing more can be asked."""
        waiting = group_by(self._wanting(), lambda track: track.series)
        if not waiting:
            return None
        shares = {series: min(each.shares[0] for each in tracks) for series, tracks in waiting.items()}
        shares = {series: shares[series] for series in self._chosen(waiting, shares)}
        try:
            self._fetch(shares)
        except OutOfTime:  # the store may still have all that some of them need
            shares = {series: share for series, share in shares.items() if self._is_stored(series, share)}
        for series, share in shares.items():
            self._look(series, share, waiting[series])
        settled = [track for track in self._open if track.is_settled]
        self._open = [track for track in self._open if track not in settled]
        return [track.result() for track in settled]

    def abandon(self, why: str) -> list[Result]:
        """The gates that are not settled, with what they showed so far."""
        tracks, self._open = self._open, []
        results = []
        for track in tracks:
            result = track.result()
            asked = f"after {track.clusters:,} of its {len(track.series.clusters):,} clusters"
            when = (
                (asked if track.shares else "before its control was decided")
                if track.share
                else "before its turn"
            )
            if track.shares or result.gate.verdict not in ("fail", "error"):
                result = replace(result, gate=verdicts.unfinished(result.gate, f"{why} {when}"))
            results.append(result)
        return results

    def _wanting(self) -> list[Track]:
        controls = (track.control for track in self._open if isinstance(track, GateTrack))
        tracks = [*self._open, *dict.fromkeys(each for each in controls if each)]
        return [track for track in tracks if track.shares and track.series not in self._starved]

    def _is_stored(self, series: Series, share: float) -> bool:
        try:
            self._fetch({series: share})
        except OutOfTime:
            self._starved.add(series)
        return series not in self._starved

    def _look(self, series: Series, share: float, tracks: Sequence[Track]) -> None:
        requests = self._added(series, share)
        self._work += self._cost(requests)
        self._asked.update(each.content for each in requests)
        self._seen.update(picture for each in requests for picture in each.all_pictures)
        self._reached[series] = share
        gates = [each for each in tracks if not isinstance(each, WireTrack)]
        try:
            for track in [*gates, *(each for each in tracks if each not in gates)]:
                if track.shares[0] == share:
                    track.look(share, alone=not any(each.shares for each in gates))
                    track.shares = [each for each in track.shares if each > share]
        except OutOfTime:  # in a scorer's second round
            self._starved.add(series)

    def _added(self, series: Series, share: float) -> list[Request]:
        clusters = series.clusters[
            clusters_in(series, self._reached.get(series, 0)) : clusters_in(series, share)
        ]
        return [request for cluster in clusters for request in requests_of(cluster)]

    def _cost(self, requests: Sequence[Request]) -> float:
        return work_of([each for each in requests if each.content not in self._asked], self._seen)

    def _chosen(self, waiting: Mapping[Series, list[Track]], shares: Mapping[Series, float]) -> list[Series]:
        if not self._hurried:  # abreast, so that a picture's questions are asked together
            least = min(shares.values())
            return [series for series, share in shares.items() if share == least]
        costs = {series: self._cost(self._added(series, share)) for series, share in shares.items()}
        if free := [series for series, cost in costs.items() if not cost]:
            return free
        prices = {series: self._price(waiting[series], cost) for series, cost in costs.items()}
        dearest = _NEARLY_AS_CHEAP * min(prices.values())
        first, *others = sorted((each for each in prices if prices[each] <= dearest), key=prices.__getitem__)
        room = max(_STEP_WORK, _STEP_SHARE * self._work) - costs[first]
        totals = accumulate(costs[series] for series in others)
        return [first, *(series for series, total in zip(others, totals, strict=True) if total <= room)]

    def _price(self, tracks: Sequence[Track], next_step: float) -> float:
        """The work for each verdict that this series is likely to bring."""
        series = tracks[0].series
        reached = clusters_in(series, self._reached.get(series, 0))
        prices, gained = [], 0.0
        for need, worth in sorted(
            (track.need(to_fail=self._to_fail), self._worth(track)) for track in tracks
        ):
            gained += worth
            ahead = series.clusters[reached : max(math.ceil(need), reached + 1)]
            some = ahead[:: math.ceil(len(ahead) / _PRICED_CLUSTERS)]
            each = self._cost([request for cluster in some for request in requests_of(cluster)]) / len(some)
            # A gate that needs more than it has may never be decided, so it is priced for all that it needs.
            prices.append(max(each * (need - reached), next_step) / gained)
        if not reached and any(isinstance(each, GateTrack) and each.can_block for each in tracks):
            prices.append(next_step / _FIRST_LOOKS_CHANCE)
        return min(prices)

    def _worth(self, track: Track) -> float:
        """A control settles the gates that wait for it alone. What cannot block comes last."""
        if isinstance(track, ControlTrack):
            waiting = [each for each in self._open if isinstance(each, GateTrack) and each.control is track]
            return max(sum(not each.shares for each in waiting), 0.1)
        return 1 if track.can_block else 0.01
