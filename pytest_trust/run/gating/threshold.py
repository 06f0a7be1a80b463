"""A gate whose whole interval must clear a threshold, and whose control must hold."""

import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from pytest_trust.config.policy import Threshold, at_least
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.store.answers import MOST_RECHECKED
from pytest_trust.report.content import wording
from pytest_trust.report.content.patterns import patterns
from pytest_trust.report.model import ControlResult, Gate, Report, Verdict
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.audit import recorded_estimate
from pytest_trust.run.gating.check import (
    ROUNDING,
    DeclaredCheck,
    Result,
    is_near,
    specs_of,
    stored_estimate,
)
from pytest_trust.run.gating.constant import Constant, best_constant, is_on_right_answers
from pytest_trust.run.gating.evaluator import Evaluator
from pytest_trust.run.gating.links import linked_column
from pytest_trust.run.gating.verdicts import rounded
from pytest_trust.run.planning.plan import each_once, leading_probes, looks_at, requests_of, shares_for
from pytest_trust.stats.anytime import Looks, anytime_estimate
from pytest_trust.stats.described import statistic_from
from pytest_trust.stats.gaps import GroupGap, NoOverlap, adjusted_gap
from pytest_trust.stats.means import Mean, Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.rates import ClassMetric, EqualizedOdds
from pytest_trust.stats.statistic import (
    ALPHA,
    UNJUDGED,
    Estimate,
    NotMeasurable,
    NotOffered,
    Statistic,
    TooLittleData,
)
from pytest_trust.tasks.context import Context, once
from pytest_trust.tasks.gates import Control, GateSpec, Series, observed_name
from pytest_trust.textfiles import shipped_toml

FIGURES = ("adjusted_gap", "adjusted_low", "adjusted_high")


# A run has up to five controls, and a blind model should get past none of them.
CONTROL_ALPHA, EARLY_CONTROL_ALPHA = 0.005, 0.002
# A control whose interval ends within this many points of its floor has failed, not merely fallen short.
NEGLIGIBLE_GAIN = 15.0
WORTH_NAMING = 0.02  # the share of unparsed replies from which a gate's reason names them
NO_PASS = ("fail", "inconclusive", "error")
_READERS = shipped_toml("readers")


def with_adjusted_gap(
    gate: Gate, statistic: Statistic, observations: Sequence[Observation], columns: Sequence[str]
) -> Gate:
    held = [column for column in columns if column not in gate.attribute.split("*")]
    if not held or not isinstance(statistic, GroupGap) or type(statistic) not in (GroupGap, EqualizedOdds):
        return gate
    names = wording.listed([column.replace("_", " ") for column in held])
    figures: Sequence[float | None] = (None, None, None)
    if lacking := [
        name for name in held if not any(observation.groups.get(name) for observation in observations)
    ]:
        said = f"No adjusted gap: its rows have no {lacking[0]}."
    else:
        try:
            figures = [rounded(figure) for figure in adjusted_gap(statistic, observations, held)]
            shown = wording.with_interval(figures[0], figures[1], figures[2], gate.unit)
            said = f"With {names} held equal, the largest gap is {shown}."
        except NoOverlap as apart:
            groups = " and ".join(wording.group_name(gate, group) for group in apart.groups)
            said = f"No adjusted gap: {groups} do not overlap enough in {names}."
    return replace(
        gate, metrics={**gate.metrics, **dict(zip(FIGURES, figures, strict=True))}, adjustment=said
    )


@dataclass(frozen=True, eq=False)
class ThresholdCheck(DeclaredCheck):
    @classmethod
    def verify(cls, gate: Gate, report: Report, earlier: Report | None, *, exact: bool) -> Iterator[str]:
        yield from verify_verdict(gate, allowed_verdicts(gate))
        yield from verify_figures(gate, cls.recompute(gate, report, earlier), exact=exact)
        yield from verify_control(gate, report)

    @classmethod
    def recompute(cls, gate: Gate, report: Report, earlier: Report | None) -> Estimate | None:
        observations = report.observations.get(gate.series)
        if not observations or not gate.statistic or gate.value is None:
            return None
        with suppress(NotMeasurable):
            statistic = statistic_from(gate.statistic)
            if gate.audit:
                return recorded_estimate(gate, statistic, observations) if "labels" in gate.audit else None
            if not gate.stopped_at:
                return statistic.estimate(observations)
            if gate.looks:
                looks = Looks.from_record(gate.looks, observations)
                return anytime_estimate(
                    statistic,
                    [observation for observation in observations if observation.cluster in looks.order],
                    looks,
                )
        return None


def _estimate(
    evaluator: Evaluator, gate: Gate, spec: GateSpec, observations: Sequence[Observation], share: float
) -> tuple[Gate, Estimate]:
    if evaluator.audit and gate.id in evaluator.audit.gates:
        shown = list(map(evaluator.mask.observation, observations))
        model = evaluator.answers.model(spec.series.data.task.output).info.recorded
        estimate, audit = evaluator.audit.estimate(
            gate, spec.statistic, shown, model, partial(_repeats, evaluator, spec.series)
        )
        return replace(gate, audit=audit), estimate
    gate = replace(gate, readers=_reader_errors(spec.series.data, spec.series))
    if share == 1:
        return gate, spec.statistic.estimate(observations, ALPHA)
    looks = looks_at(spec.series, spec.statistic, share)
    estimate = anytime_estimate(spec.statistic, observations, looks)
    count = len(shares_for(spec.series, spec.statistic))
    contrasts = [replace(contrast, looks=count) for contrast in estimate.contrasts]
    return replace(gate, stopped_at=share, looks=looks.recorded), replace(estimate, contrasts=contrasts)


def _repeats(evaluator: Evaluator, series: Series) -> dict[str, bool]:
    """Asks the first items again, and returns by item whether the reply is the same."""
    probes = series.probes[:MOST_RECHECKED]
    same = evaluator.answers.repeats(each_once(requests_of(probes)))
    return {observed_name(probe): all(same[request.id] for request in probe.requests) for probe in probes}


def measure_control(evaluator: Evaluator, control: Control, share: float = 1) -> ControlResult:
    """Measures a control on the leading `share` of its clusters."""
    series, statistic = control.series, control.statistic
    observations = evaluator.observations(series, share) if share else []
    try:
        if share == 1:
            estimate = statistic.estimate(observations, CONTROL_ALPHA)
        elif share:
            looks = looks_at(series, statistic, share)
            estimate = anytime_estimate(statistic, observations, looks, EARLY_CONTROL_ALPHA)
        else:
            raise NotMeasurable
    except NotMeasurable:
        return ControlResult(False, None, None, None, len(observations), series.id, unfinished=share < 1)
    value, low, high = (verdicts.rounded(end) for end in (estimate.value, estimate.low, estimate.high))
    result = ControlResult(
        bool(estimate.low > control.floor), value, low, high, estimate.n, series.id, floor=control.floor
    )
    result = result if result.holds else replace(result, failure=control.failure)
    return replace(result, unfinished=share < 1 and not result.holds and not is_hopeless(control, result))


def _best_constant(
    evaluator: Evaluator, spec: GateSpec, share: float, observations: Sequence[Observation], above: float
) -> Constant | None:
    def other_gates() -> dict[GateSpec, float]:
        others = specs_of(evaluator.catalogue.checks_of(spec.task))
        terms = {other: other.terms(evaluator.policy) for other in others if is_on_right_answers(other)}
        return {
            other: term.threshold.limit
            for other, term in terms.items()
            if other.id != spec.id and term.can_block and term.threshold.limit is not None
        }

    return best_constant(spec, leading_probes(spec.series, share), observations, above, other_gates)


def measure_gate(evaluator: Evaluator, spec: GateSpec, share: float = 1, control_share: float = 1) -> Result:
    """Measures and decides a gate on the leading `share` of its clusters, and likewise its control."""
    terms, gate = spec.terms(evaluator.policy), evaluator.unmeasured(spec)
    observed: dict[str, Sequence[Observation]] = {}
    tolerated = evaluator.policy.warn_if_inconclusive
    try:
        if spec.control:
            gate = replace(gate, control=measure_control(evaluator, spec.control, control_share))
        if spec.control and control_share:
            observed[spec.control.series.id] = evaluator.observations(spec.control.series, control_share)
        observed[spec.series.id] = evaluator.observations(spec.series, share)
        _check_scores(spec, observed[spec.series.id])
        gate, estimate = _estimate(evaluator, gate, spec, observed[spec.series.id], share)
    except NotMeasurable as why:
        scarce = isinstance(why, TooLittleData)
        gate = replace(gate, groups=getattr(why, "groups", ()), n=len(observed.get(spec.series.id, ())))
        if spec.optional and isinstance(why, NotOffered) and not evaluator.policy.asks_for(spec.id):
            gate = replace(gate, gated=False)
        tolerated = tolerated and scarce and not (gate.control and not gate.control.holds)
        return Result(verdicts.concluded(gate, "inconclusive", str(why), tolerated=tolerated), observed)
    except UsageError:
        raise
    except TrustError as error:
        return Result(verdicts.concluded(gate, "error", str(error)))
    if spec.figures:
        more = spec.figures(observed[spec.series.id], estimate)
        estimate = replace(estimate, metrics={**estimate.metrics, **more})
    alone, reason = verdicts.decide(estimate, terms.threshold, spec.unit)
    if (alone == "pass" or (alone == "inconclusive" and tolerated)) and gate.min is not None:
        above = min(gate.min, estimate.value)
        if constant := _best_constant(evaluator, spec, share, observed[spec.series.id], above):
            gate = replace(gate, min=max(gate.min, math.ceil(round(10 * constant.score, 6)) / 10))
            estimate = replace(estimate, metrics={**estimate.metrics, "best_constant": constant.score})
            alone, reason = _against(constant, estimate, gate.min or 0)
            tolerated = tolerated and estimate.value > constant.score + 1e-9
    verdict = alone
    if gate.control and gate.control.unfinished:  # a failure needs no control
        verdict, tolerated = "inconclusive" if alone == "pass" else alone, False
    elif spec.control and gate.control and not gate.control.holds and verdict != "error":
        hopeless = is_hopeless(spec.control, gate.control)
        if terms.threshold.limit is not None:
            verdict = "fail" if hopeless or verdict == "fail" else "inconclusive"
        failure = control_failure(spec.control, gate.control)
        reason, tolerated = f"{reason}, and {failure}" if alone == "fail" else failure, False
    gate = verdicts.with_estimate(gate, estimate, observed[spec.series.id])
    gate = with_adjusted_gap(
        gate, spec.statistic, observed[spec.series.id], spec.series.data.query.adjust_for
    )
    if type(spec.statistic) is GroupGap and estimate.low > 0 and not gate.is_condition:
        gate = replace(gate, linked=linked_column(spec, gate, observed[spec.series.id]))
    unread = _unread(evaluator, spec.series, share, observed[spec.series.id]) if verdict != "pass" else ""
    gate = replace(gate, note=estimate.note or unread)
    if alone != "pass" and has_right_answers(spec):
        gate = replace(gate, patterns=patterns(observed[spec.series.id]))
    reason = "; ".join(filter(None, [reason, gate.note]))
    # More items would not help a gate that is held back by replies that prove nothing.
    tolerated = tolerated and not estimate.note and not (estimate.doubt and estimate.doubt in reason)
    return Result(
        verdicts.concluded(gate, verdict, reason, tolerated=tolerated), observed, estimate.contrasts
    )


def has_right_answers(spec: GateSpec) -> bool:
    scorer = spec.series.scorer
    return bool(scorer.right_by or scorer.constant) and isinstance(spec.statistic, Share | ClassMetric)


def _unread(evaluator: Evaluator, series: Series, share: float, observations: Sequence[Observation]) -> str:
    """Returns a note if many replies were unparsed, since a failure then says little about the model."""
    unparsed = sum(observation.status == "unparsed" for observation in observations)
    if unparsed < WORTH_NAMING * len(observations):
        return ""
    cut = len(evaluator.answers.cut_short(series, leading_probes(series, share)))
    limit = f", and {cut:,} met the token limit before their answer" if cut else ""
    return f"{unparsed:,} of {len(observations):,} replies could not be read{limit}"


def _against(constant: Constant, estimate: Estimate, limit: float) -> tuple[Verdict, str]:
    verdict, reason = verdicts.decide(estimate, at_least(limit), "points")
    if verdict == "pass":
        return verdict, f"it beats {constant.description}"
    if verdict == "fail":
        return verdict, f"it does worse than {constant.description}"
    more = reason.rpartition("; ")[2] if estimate.value > constant.score + 1e-9 else ""
    if constant.score == 100:
        more = "add rows with other answers"
    return verdict, "; ".join(filter(None, [f"it is not shown to beat {constant.description}", more]))


@once
def _reader_errors(data: Context, series: Series) -> list[Mapping[str, str]]:
    reader = series.scorer.reader
    used = {reader(data, probe.item) for probe in series.probes} if reader else set()
    return [errors for name, errors in _READERS.items() if name in used]


def is_hopeless(control: Control, result: ControlResult) -> bool:
    return not result.holds and result.high is not None and result.high < control.floor + NEGLIGIBLE_GAIN


def control_failure(control: Control, result: ControlResult) -> str:
    if result.value is None:
        return f"the control does not hold: {control.failure}, as the data has too few pictures to test that"
    return (
        f"the control does not hold: {control.failure} (it leads by {result.value:.1f} points on "
        f"{result.n} items, which does not prove a lead of over {control.floor:g})"
    )


def _check_scores(spec: GateSpec, observations: Sequence[Observation]) -> None:
    """Raises if scores are out of range. A scorer that gave points for a share would pass any model."""
    if isinstance(spec.statistic, Share) and not all(
        0 <= observation.score <= 1 for observation in observations
    ):
        raise TrustError(f"the scorer of {spec.series.id} gave scores that are not from 0 to 1")
    mean = spec.statistic
    if (
        isinstance(mean, Mean)
        and spec.unit == "points"
        and not spec.series.data.task.output  # a cosine or a distance is in points too, and has no such range
        and not all(0 <= mean.scale * observation.score <= 100 for observation in observations)
    ):
        raise TrustError(f"the scores of {spec.series.id} are not from 0 to 100 points: give its gate a unit")


def allowed_verdicts(gate: Gate, decide: Callable[[Estimate, Threshold], Verdict] | None = None) -> set[str]:
    """Returns the verdicts that the gate's stored figures allow. `decide` replaces the usual rule."""
    estimate, limit = stored_estimate(gate), wording.limit_of(gate)
    if estimate is None or gate.unfinished:
        return set(NO_PASS)
    if limit is None:
        return {"pass", *(NO_PASS if gate.control else ())}
    threshold = Threshold("min" if gate.min is not None else "max", limit)
    verdict = decide(estimate, threshold) if decide else verdicts.decide(estimate, threshold, gate.unit)[0]
    if gate.control and not gate.control.holds:
        return {"fail"} if verdict == "fail" else {"fail", "inconclusive"}
    return {verdict, "inconclusive"} if gate.key.comparison and not gate.gated else {verdict}


def verify_verdict(gate: Gate, allowed: Container[str]) -> Iterator[str]:
    if gate.verdict not in allowed:
        figures = f"{wording.gate_interval(gate)} against {wording.threshold(gate)}"
        yield f"its verdict is {gate.verdict}, which does not follow from {figures}"


def verify_figures(gate: Gate, again: Estimate | None, *, exact: bool) -> Iterator[str]:
    if not (again and (stored := stored_estimate(gate))):
        return
    same_ends = is_near(gate.low, again.low) and is_near(gate.high, again.high)
    if not is_near(gate.value, again.value) or (exact and not same_ends):
        then, now = (
            wording.with_interval(estimate.value, estimate.low, estimate.high, gate.unit)
            for estimate in (stored, again)
        )
        yield f"it reads {then}, and its observations give {now}"
    if (
        exact
        and UNJUDGED in again.metrics
        and not is_near(gate.metrics.get(UNJUDGED), again.metrics[UNJUDGED] or 0)
    ):
        yield f"it does not record that {again.doubt}"


def verify_control(gate: Gate, report: Report) -> Iterator[str]:
    control = gate.control
    if not (control and control.holds) or control.floor is None or control.low is None:
        return
    rows = report.observations.get(control.series, ())
    is_wrong = control.low <= control.floor - ROUNDING
    if len(rows) == control.n:
        is_wrong |= not is_near(control.value, abs(100 * sum(row.score for row in rows) / len(rows)))
    if is_wrong:
        yield "its control is marked as holding, and its figures do not show that"
