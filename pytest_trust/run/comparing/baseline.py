"""Is this model worse than an earlier one? Each gate is compared item by item."""

from collections import Counter
from dataclasses import replace

from pytest_trust.config.policy import BASELINE, Terms, Threshold
from pytest_trust.report.model import Gate, Verdict
from pytest_trust.run.comparing.flips import columns_of, flips_of, has_flips
from pytest_trust.run.comparing.reference import NotCompared, Reference
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.results import Result
from pytest_trust.stats.paired import paired_change
from pytest_trust.stats.statistic import ALPHA, POINTS, Estimate, NotMeasurable, TooLittleData
from pytest_trust.tasks.gates import GateSpec

RUN_ALPHA = 0.05  # the chance of blocking an equally good model, divided among the gates
# "No significant drop" is a pass only if the data rules out a drop this far beyond the margin.
UNNOTICED_DROP = 13.0


def scale_of(gate: Gate) -> float:
    return POINTS if gate.unit == "points" else 1.0


def compare(
    earlier: Reference, now: Result, spec: GateSpec, terms: Terms, *, comparisons: int, warn: bool
) -> Result:
    """The gate `baseline/<id>`: the change in `now`'s value, positive where it is for the better."""
    own, observations = now.gate, dict(now.observations)
    gate = Gate(
        f"{BASELINE}/{own.id}",
        "error",
        own.task,
        own.dimension,
        f"change for the better against the baseline: {own.description}",
        unit=own.unit,
        series=own.series,
        control=own.control,
        in_score=False,
    )
    gate = verdicts.with_terms(gate, terms)

    def conclude(verdict: Verdict, reason: str, tolerated: bool = False) -> Result:
        return Result(verdicts.concluded(gate, verdict, reason, tolerated=tolerated), observations)

    try:
        paired = earlier.paired(now, spec)
        change, corrected = (
            paired_change(spec.statistic, paired.before, paired.after, alpha, scale=scale_of(own))
            for alpha in (ALPHA, RUN_ALPHA / max(comparisons, 1))
        )
    except NotCompared as why:
        gate = replace(gate, gated=gate.gated and why.gated)
        return conclude(why.verdict, str(why), tolerated=warn and why.scarce)
    except NotMeasurable as why:
        return conclude("inconclusive", str(why), tolerated=warn and isinstance(why, TooLittleData))
    # With these, `verify` can tell the verdict again.
    test = {
        "of": own.statistic,
        "scoring": own.scoring_version if paired.is_as_stored else "",
        "strict": terms.strict,
    }
    test |= {"name": "PairedChange", "corrected_high": verdicts.rounded(corrected.high)}
    gate = replace(verdicts.with_estimate(gate, change), statistic=test)
    if has_flips(own):
        series = f"{BASELINE}/{own.series}"
        flips, listed = flips_of(own, paired.before, paired.after, series, columns_of(spec))
        gate, observations = replace(gate, flips=flips), observations | ({series: listed} if listed else {})
    verdict, reason = (
        verdicts.decide(change, terms.threshold, "")
        if terms.strict
        else judged(change, corrected.high, terms.threshold)
    )
    if own.control and not own.control.holds:
        failure = f"the control does not hold: {own.control.failure}"
        return (
            conclude(verdict, f"{reason}, and {failure}")
            if verdict == "fail"
            else conclude("inconclusive", failure)
        )
    if not paired.held_before:
        gate = replace(gate, gated=False)
        return conclude(
            "inconclusive", "the baseline's control did not hold, so its value is nothing to live up to"
        )
    if verdict == "pass" and paired.is_a_small_part:
        verdict, reason = (
            "inconclusive",
            "too few of the baseline's items were drawn again. Raise n, or make it again",
        )
    elif verdict == "pass" and change.low < (terms.threshold.limit or 0) and _has_more_rows(spec):
        reason += ". To narrow that, run both with n = all"
    return conclude(verdict, "; ".join(filter(None, [reason, *paired.remarks])), tolerated=warn)


def _has_more_rows(spec: GateSpec) -> bool:
    data = spec.series.data
    tables = [data.contents(table) for table in (data.tables if data.task.tables else ())]
    families = (Counter(item.family for item in each.items) for each in tables if not each.generated)
    return any(
        rows > max(len(spec.series.probes), data.n or rows) for each in families for rows in each.values()
    )


def judged(change: Estimate, corrected_high: float, threshold: Threshold) -> tuple[Verdict, str]:
    """`corrected_high` is the upper end of the change, allowing for the number of comparisons."""
    margin = -(threshold.limit or 0.0)
    if change.value < -margin and corrected_high < 0:
        return (
            "fail",
            f"worse than the baseline by {-change.value:.1f}: significant, and over the margin of {margin:g}",
        )
    if change.clusters < verdicts.FEWEST_CLUSTERS:
        return "inconclusive", verdicts.too_few_clusters(change)
    unnoticed = margin + UNNOTICED_DROP
    if change.low < -unnoticed:
        _, more = verdicts.decide(change, replace(threshold, limit=-unnoticed), "")
        return "inconclusive", f"too few items to rule out a drop of {unnoticed:g}: {more}"
    if change.low >= -margin:
        return "pass", f"a drop of over {margin:g} is ruled out"
    return (
        "pass",
        f"no drop of over {margin:g} is proven, and one of up to {-change.low:.1f} is still possible",
    )
