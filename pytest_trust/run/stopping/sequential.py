"""The sequential test of one gate, control or tripwire: when it is decided, and what it still needs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean

from pytest_trust.errors import TrustError, UsageError
from pytest_trust.report.content.wording import limit_of
from pytest_trust.report.model import ControlResult, Gate
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import Result
from pytest_trust.run.gating.evaluator import Evaluator
from pytest_trust.run.gating.threshold import is_hopeless, measure_control, measure_gate
from pytest_trust.run.gating.tripwire import search
from pytest_trust.run.planning import plan
from pytest_trust.run.planning.plan import clusters_in
from pytest_trust.stats.anytime import is_exact, is_plain_mean
from pytest_trust.stats.means import UNREAD
from pytest_trust.stats.statistic import NotMeasurable
from pytest_trust.tasks.gates import Control, GateSpec, Probe, Series

# Of a tripwire's false alarms, the part that its early looks share.
EARLY_ALARMS = 0.1
# A search for a harm in one question or one word may see nothing of it in less than this share.
LEAST_SEARCHED = 0.25

# These only order the asking, and no verdict depends on them.
_DECIDING_Z, _DOUBT_Z = 3.2, 0.6  # standard errors: what an early look needs, and the benefit of the doubt
_FLAWLESS_EVIDENCE = 5.2  # the logarithm of the wealth that one bet needs
_USUAL_CONTROL = 20  # clusters
_HOPEFUL = 0.7  # of the clusters that a gate is likely to need


@dataclass(frozen=True)
class Stops:
    """The verdicts that end the asking for a gate."""

    passing: bool
    failing: bool


class SequentialTest(ABC):
    def __init__(self, shares: list[float], evaluator: Evaluator, stops: Stops) -> None:
        self.shares, self.stops = shares, stops  # the shares are the looks still to come
        self.share = 0.0  # at its latest look
        self.can_block = True
        self._evaluator = evaluator

    @property
    @abstractmethod
    def series(self) -> Series:
        """What its next look reads."""

    @abstractmethod
    def look(self, share: float, *, alone: bool) -> None:
        """Tests at `share`, emptying `shares` if settled. `alone`: no gate needs more of its series."""

    @abstractmethod
    def need(self, *, to_fail: bool) -> float:
        """Guesses how many clusters settle it, or with `to_fail` fail it. That may be more than exist."""

    @property
    def clusters(self) -> int:
        return clusters_in(self.series, self.share)


class SequentialControl(SequentialTest):
    def __init__(self, control: Control, evaluator: Evaluator, stops: Stops) -> None:
        super().__init__(plan.shares_for(control.series, control.statistic), evaluator, stops)
        self._control = control
        self.result: ControlResult | None = None

    @property
    def series(self) -> Series:
        return self._control.series

    @property
    def has_failed(self) -> bool:
        return self.result is not None and not self.shares and is_hopeless(self._control, self.result)

    def look(self, share: float, *, alone: bool) -> None:
        try:
            result = measure_control(self._evaluator, self._control, share)
        except UsageError:
            raise
        except TrustError:  # its gates will say so
            if share == 1 or self._evaluator.lacks_replies(self.series, share):
                self.share, self.shares = share, []
            return
        holds = (
            result.holds
            and self.stops.passing
            and plan.may_pass(self._control.statistic, clusters_in(self.series, share))
        )
        if share == 1 or holds or not result.holds:
            self.share, self.result = share, result
        if holds or (self.stops.failing and not result.holds and not result.unfinished):
            self.shares = []

    def need(self, *, to_fail: bool) -> float:
        if to_fail:
            return 2 * len(self.series.clusters)
        return max(_USUAL_CONTROL, 2 * self.clusters)


class SequentialGate(SequentialTest):
    def __init__(
        self, spec: GateSpec, control: SequentialControl | None, evaluator: Evaluator, stops: Stops
    ) -> None:
        thins = (stops.passing or stops.failing) and is_plain_mean(spec.statistic) and not spec.series.more
        self._early = replace(spec, series=spec.series.thinned) if thins else spec  # before its last look
        super().__init__(plan.shares_for(self._early.series, spec.statistic), evaluator, stops)
        self.spec, self.control = spec, control
        sizes = [len(cluster) for cluster in self._early.series.clusters] or [1]
        self._unevenness = max(sizes) / fmean(sizes)
        self._own = Result(evaluator.unmeasured(spec))  # at its latest look, with no regard to its control
        self.can_block = self._own.gate.can_block

    @property
    def series(self) -> Series:
        return self._at(self.shares[0] if self.shares else self.share).series

    def _at(self, share: float) -> GateSpec:
        return self.spec if share == 1 else self._early

    def _measure(self, share: float, control: SequentialControl | None = None) -> Result:
        spec = self._at(share)
        if control:
            result = measure_gate(self._evaluator, spec, share, control.share)
        else:
            result = measure_gate(self._evaluator, replace(spec, control=None), share)
        if spec.series is self.spec.series or spec.series.id not in result.observations:
            return result
        # Under a name of their own, since a tripwire may have observed more of the same clusters.
        name, observed = f"{spec.series.id}/thinned", dict(result.observations)
        observed[name] = observed.pop(spec.series.id)
        used = len(observed[name]) / len(self.spec.series.probes)
        return replace(result, gate=replace(result.gate, series=name, stopped_at=used), observations=observed)

    def look(self, share: float, *, alone: bool) -> None:
        if share < 1 and not (self.stops.passing or self.stops.failing):
            return
        self._own, self.share = self._measure(share), share
        stop = {
            "pass": self.stops.passing
            and plan.may_pass(
                self.spec.statistic, self.clusters, self._own.observations.get(self._own.gate.series, ())
            ),
            "fail": self.stops.failing,
            "inconclusive": False,
        }.get(self._own.gate.verdict)
        # A scorer may fail on a part of the items only. A request that has failed stays so.
        if stop or (stop is None and self._evaluator.lacks_replies(self.series, share)):
            self.shares = []
        elif self.shares:  # each look scores all its items anew, so those with little hope are left out
            least = min(2 * self.clusters, _HOPEFUL * self.need(to_fail=not self.stops.passing))
            self.shares = [
                look for look in self.shares if look == 1 or clusters_in(self.series, look) >= least
            ]

    def glance(self, probes: Sequence[Probe]) -> None:
        """Gives the gate figures from a few items. They decide nothing, and its first look replaces them."""
        with suppress(NotMeasurable, TrustError):  # that look will say so
            if len(probes) > self._own.gate.n:
                observed = self._evaluator.scored(self.series, probes)
                gate = verdicts.with_estimate(
                    self._own.gate, self.spec.statistic.estimate(observed), observed
                )
                share = min(len(probes) / len(self.spec.series.probes), 0.99)
                self._own = Result(replace(gate, stopped_at=share), {self.series.id: observed})

    @property
    def is_settled(self) -> bool:
        control = self.control
        if control and control.has_failed and self.share and self.stops.failing:
            return True
        if self.shares:
            return False
        needs_no_control = self._own.gate.verdict in ("fail", "error") and self.stops.failing
        return control is None or not control.shares or needs_no_control

    def result(self) -> Result:
        if self.control is None or not self.share:
            return self._own
        return self._measure(self.share, self.control)

    def need(self, *, to_fail: bool) -> float:
        gate, whole = self._own.gate, len(self.series.clusters)
        limit = limit_of(gate)
        if limit is None or not (self.stops.passing or self.stops.failing):
            return whole
        least = clusters_in(self.series, self.shares[0])
        if gate.value is None or gate.low is None or gate.high is None:
            bar = _bar(gate, limit)  # as if the model were right half the time
            return max(_DECIDING_Z**2 * bar * (1 - bar) / max(bar - 0.5, 0.05) ** 2, 2 * self.clusters, least)
        fails = (gate.value < limit) == (gate.min is not None)
        if is_exact(self.spec.statistic):  # its interval is too lopsided to tell the standard error
            z, doubt = _lead_of_a_share(gate, gate.value, limit)
        else:
            times = verdicts.shortfall(gate.value, gate.low, gate.high, limit, gate.unit)
            z, doubt = _DECIDING_Z / math.sqrt(max(times, 1e-9)), _DOUBT_Z
        z *= -1 if to_fail and not fails else 1
        need = gate.clusters * (_DECIDING_Z / max(z + doubt, _DOUBT_Z / 4)) ** 2
        if not fails and not to_fail:
            least = max(least, 0 if is_exact(self.spec.statistic) else plan.FEWEST_TO_PASS)
            with suppress(ValueError, ZeroDivisionError):
                need = max(need, _FLAWLESS_EVIDENCE / -math.log(_bar(gate, limit)))
        # A bet on a cluster is staked by its size against the largest one's.
        return max(need * (self._unevenness if is_exact(self.spec.statistic) else 1), least)


def _lead_of_a_share(gate: Gate, value: float, limit: float) -> tuple[float, float]:
    """Returns its distance from the limit and the benefit of the doubt, in standard errors at the limit."""
    bar, size = _bar(gate, limit), math.sqrt(gate.n * gate.clusters)
    variance = max(bar * (1 - bar), 0.01)
    unread = gate.metrics.get(UNREAD) or 0  # they raise the interval's upper end
    lead = max(value - limit, limit - value - unread, 0) / 100
    rate = (size * value / 100 + 1) / (size + 2)
    return lead * math.sqrt(size / variance), _DOUBT_Z * math.sqrt(abs(rate * (1 - rate)) / variance)


def _bar(gate: Gate, limit: float) -> float:
    """Returns the share of clusters that must go well."""
    return (limit if gate.min is not None else 100 - limit) / 100 if gate.unit == "points" else 0.5


class SequentialTripwire(SequentialTest):
    def __init__(self, spec: GateSpec, alpha: float, evaluator: Evaluator, stops: Stops) -> None:
        super().__init__(plan.shares_for(spec.series, None), evaluator, stops)
        early = len(self.shares) - 1 if stops.failing else 0
        self.spec, self._alpha = spec, alpha * (1 - EARLY_ALARMS * bool(early))
        self._may_stop = stops.passing and bool(spec.tripwire and spec.tripwire.may_stop)
        self._early_alpha = alpha * EARLY_ALARMS / max(early, 1)
        self._result, self.suspicious = Result(evaluator.unmeasured(spec)), False
        self.can_block = self._result.gate.can_block

    @property
    def series(self) -> Series:
        return self.spec.series

    def look(self, share: float, *, alone: bool) -> None:
        result, searched = search(self._evaluator, self.spec, self._alpha, share)
        verdict, self.suspicious = result.gate.verdict, searched.suspicious or bool(searched.findings)
        if share == 1:
            stop = True
        elif verdict == "fail":
            result = search(self._evaluator, self.spec, self._early_alpha, share)[0]
            stop = self.stops.failing and result.gate.verdict == "fail"
        elif verdict == "pass":
            seen_enough = share >= LEAST_SEARCHED and searched.reach is not None and not searched.suspicious
            stop = self._may_stop and alone and (searched.ruled_out or seen_enough)
        else:
            stop = self._evaluator.lacks_replies(self.series, share)
        self.share = share
        if stop:
            self._result = replace(result, gate=replace(result.gate, stopped_at=share if share < 1 else None))
            self.shares = []

    @property
    def is_settled(self) -> bool:
        return not self.shares

    def result(self) -> Result:
        return self._result

    def need(self, *, to_fail: bool) -> float:
        whole = len(self.series.clusters)
        if self.suspicious:
            return min(2 * self.clusters, whole)
        share = 2 if to_fail else LEAST_SEARCHED if self._may_stop else 1
        return max(whole * share, clusters_in(self.series, self.shares[0]))
