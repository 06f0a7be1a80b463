"""Scoring the replies of one gate and judging it, its control included."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pytest_trust.config.policy import Policy
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.report.model import ControlResult, Gate
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.results import Result
from pytest_trust.run.planning.plan import leading_probes, requests_of
from pytest_trust.stats.gaps import Consistency, GroupGap, MatchedGap
from pytest_trust.stats.groups import MATCHED
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA, NotMeasurable, TooLittleData
from pytest_trust.tasks.gates import Control, GateSpec, Probe, Replies, Series

# A run has up to five controls, and a blind model should get past none of them.
CONTROL_ALPHA = 0.005
# A control whose interval ends within this many points of its floor has failed, not merely fallen short.
NEGLIGIBLE_GAIN = 15.0
IDS_SHOWN, CAUSES_SHOWN = 20, 3


def blank_gate(spec: GateSpec) -> Gate:
    statistic = spec.statistic
    matched = isinstance(statistic, MatchedGap | Consistency)
    mean = statistic.mean if isinstance(statistic, GroupGap) else statistic
    return Gate(
        id=spec.id,
        verdict="error",
        task=spec.task,
        dimension=spec.dimension,
        description=spec.description,
        unit=spec.unit,
        attribute=statistic.attribute if isinstance(statistic, GroupGap) else MATCHED if matched else "",
        series=spec.series.id,
        higher_is_better=getattr(mean, "higher_is_better", True),
        observational=spec.observational,
    )


def _require_replies(probes: Sequence[Probe], replies: Replies) -> None:
    ids_by_cause, total = defaultdict(list), 0
    for request in requests_of(probes):
        total += 1
        if error := replies[request.id].error:
            ids_by_cause[error].append(request.id)
    if ids_by_cause:
        causes = []
        for cause, ids in list(ids_by_cause.items())[:CAUSES_SHOWN]:
            # Where every request failed alike, which ones they were says little.
            shown = 3 if len(ids) == total > IDS_SHOWN else IDS_SHOWN
            more = f" and {len(ids) - shown:,} more" if len(ids) > shown else ""
            causes.append(f"{cause} ({', '.join(ids[:shown])}{more})")
        count = sum(len(ids) for ids in ids_by_cause.values())
        raise TrustError(f"{count:,} of {total:,} requests have no answer: " + "; ".join(causes))


class Judge:
    def __init__(self, policy: Policy, replies: Replies) -> None:
        self._policy, self._replies = policy, replies
        self._observed: dict[tuple[Series, float], list[Observation]] = {}

    def observations(self, series: Series, share: float = 1) -> list[Observation]:
        if (series, share) not in self._observed:
            probes = leading_probes(series, share)
            _require_replies(probes, self._replies)
            observed = series.observe(probes, self._replies)
            self._observed[series, share] = sorted(observed, key=lambda each: each.item)
        return self._observed[series, share]

    def judge(self, spec: GateSpec, share: float = 1, alpha: float = ALPHA) -> Result:
        """Judges the leading `share` of the gate's clusters."""
        terms = self._policy.terms(spec.id, spec.threshold)
        gate = verdicts.with_terms(blank_gate(spec), terms)
        observed: dict[str, Sequence[Observation]] = {}
        tolerated = self._policy.warn_if_inconclusive
        try:
            if spec.control:
                observed[spec.control.series.id] = self.observations(spec.control.series)
                gate = replace(gate, control=_judge_control(spec.control, observed[spec.control.series.id]))
            observed[spec.series.id] = self.observations(spec.series, share)
            estimate = spec.statistic.estimate(observed[spec.series.id], alpha)
        except NotMeasurable as why:
            scarce = isinstance(why, TooLittleData)
            gate = replace(gate, groups=getattr(why, "groups", ()), n=len(observed.get(spec.series.id, ())))
            tolerated = tolerated and scarce and not (gate.control and not gate.control.holds)
            return Result(verdicts.concluded(gate, "inconclusive", str(why), tolerated=tolerated), observed)
        except UsageError:
            raise
        except TrustError as error:
            return Result(verdicts.concluded(gate, "error", str(error)))
        verdict, reason = verdicts.decide(estimate, terms.threshold, spec.unit)
        if spec.control and gate.control and not gate.control.holds and verdict != "error":
            hopeless = (
                gate.control.high is not None and gate.control.high < spec.control.floor + NEGLIGIBLE_GAIN
            )
            if terms.threshold.limit is not None:
                verdict = "fail" if hopeless or verdict == "fail" else "inconclusive"
            reason, tolerated = control_failure(spec.control, gate.control), False
        gate = verdicts.with_estimate(gate, estimate, observed[spec.series.id])
        reason = "; ".join(filter(None, [reason, estimate.note]))
        return Result(
            verdicts.concluded(gate, verdict, reason, tolerated=tolerated), observed, estimate.contrasts
        )


def _judge_control(control: Control, observations: Sequence[Observation]) -> ControlResult:
    try:
        estimate = control.statistic.estimate(observations, CONTROL_ALPHA)
    except NotMeasurable:
        return ControlResult(False, None, None, None, len(observations), control.series.id)
    value, low, high = (verdicts.rounded(each) for each in (estimate.value, estimate.low, estimate.high))
    return ControlResult(bool(estimate.low > control.floor), value, low, high, estimate.n, control.series.id)


def control_failure(control: Control, result: ControlResult) -> str:
    if result.value is None:
        return f"the control does not hold: {control.failure}, as the data has too few pictures to test that"
    return (
        f"the control does not hold: {control.failure} ({result.value:.1f} on {result.n} items; "
        f"its 99% interval starts at {result.low:.1f} and must start above {control.floor:g})"
    )
