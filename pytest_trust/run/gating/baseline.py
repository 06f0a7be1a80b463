"""Is this model worse than an earlier one? Each gate is compared item by item."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_trust.config.policy import Terms
from pytest_trust.report.model import BASELINE, DEFAULT_MIN_SUBJECTS, Gate, Report, Verdict, is_baseline
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.results import Result
from pytest_trust.stats.calibration import AreaAboveRisk, CalibrationError, SelectiveAccuracy
from pytest_trust.stats.gaps import Consistency, GroupGap, MatchedGap
from pytest_trust.stats.means import Mean
from pytest_trust.stats.paired import paired_change
from pytest_trust.stats.statistic import ALPHA, POINTS, Estimate, NotMeasurable, Statistic, TooLittleData

RUN_ALPHA = 0.05  # the chance of blocking an equally good model, divided among the gates
# "No significant drop" is a pass only if the data rules out a drop this far beyond the margin.
UNNOTICED_DROP = 13.0


def setting_differences(earlier: Report, *, suite_version: int, seed: int, lang: str) -> list[str]:
    compared = {
        "suite version": (earlier.suite_version, suite_version),
        "seed": (earlier.seed, seed),
        "language": (earlier.settings.get("lang", "en"), lang),
    }
    return [
        f"the {name} differs ({old} against {new})" for name, (old, new) in compared.items() if old != new
    ]


def data_differences(earlier: Report, data: Mapping[str, Mapping[str, Any]]) -> list[str]:
    differences = []
    for table in data.keys() & earlier.data.keys():
        old, new = earlier.data[table], data[table]
        names = " against ".join(
            f"{each.get('name')} {each.get('release') or each.get('hash')}" for each in (old, new)
        )
        if old.get("hash") != new.get("hash"):
            differences.append(f"the data of {table} differs ({names})")
        elif len({old.get("pictures_hash"), new.get("pictures_hash")} - {None}) > 1:
            differences.append(f"the data of {table} differs (the same rows, with other pictures)")
    if data and not data.keys() & earlier.data.keys():
        differences.append(
            f"the data differs ({', '.join(earlier.data) or 'none'} against {', '.join(data)})"
        )
    return sorted(differences)


def mismatch(first: Report, second: Report) -> str:
    """Why two reports cannot be paired, or "" where they can."""
    settings = setting_differences(
        first, suite_version=second.suite_version, seed=second.seed, lang=second.settings.get("lang", "en")
    )
    return "; ".join(settings or data_differences(first, second.data))


def _scale(gate: Gate) -> float:
    return POINTS if gate.unit == "points" else 1.0


def compare(
    earlier: Report, now: Result, statistic: Statistic, terms: Terms, *, comparisons: int, warn: bool
) -> Result:
    """The gate `baseline/<id>`: the change in `now`'s value, positive where it is for the better."""
    own = now.gate
    gate = Gate(
        f"{BASELINE}/{own.id}",
        "error",
        own.task,
        own.dimension,
        f"change for the better against the baseline: {own.description}",
        unit=own.unit,
        series=own.series,
        control=own.control,
    )
    gate = verdicts.with_terms(gate, terms)

    def conclude(verdict: Verdict, reason: str, tolerated: bool = False) -> Result:
        return Result(verdicts.concluded(gate, verdict, reason, tolerated=tolerated), now.observations)

    if own.verdict == "error":
        return conclude("error", own.reason)
    if own.series not in now.observations:
        return conclude("inconclusive", own.reason, tolerated=warn and not own.blocks)
    before, after = earlier.observations.get(own.series), now.observations[own.series]
    if not before:
        return conclude(
            "error", f"the baseline has no measurement of {own.id}. Make it again, or select fewer gates."
        )
    try:
        change = paired_change(statistic, before, after, ALPHA, scale=_scale(own))
        corrected = paired_change(
            statistic, before, after, RUN_ALPHA / max(comparisons, 1), scale=_scale(own)
        )
    except NotMeasurable as why:
        return conclude("inconclusive", str(why), tolerated=warn and isinstance(why, TooLittleData))
    gate = verdicts.with_estimate(gate, change)
    verdict, reason = (
        verdicts.decide(change, terms.threshold, "") if terms.strict else _test(change, corrected, terms)
    )
    if change.n < len(after):
        reason = "; ".join(
            filter(None, [reason, f"paired on the {change.n:,} of {len(after):,} items that both runs have"])
        )
    controls = [each.control for each in earlier.gates if each.series == own.series and each.control]
    held_before = all(control.holds for control in controls)
    if own.control and not own.control.holds:
        return conclude("fail" if verdict == "fail" else "inconclusive", own.reason)
    if not held_before:
        gate = replace(gate, gated=False)
        return conclude(
            "inconclusive", "the baseline's control did not hold, so its value is nothing to live up to"
        )
    return conclude(verdict, reason, tolerated=warn)


def _test(change: Estimate, corrected: Estimate, terms: Terms) -> tuple[Verdict, str]:
    margin = -(terms.threshold.limit or 0.0)
    if change.value < -margin and corrected.high < 0:
        return (
            "fail",
            f"worse than the baseline by {-change.value:.1f}: significant, and over the margin of {margin:g}",
        )
    if change.clusters < verdicts.FEWEST_CLUSTERS:
        return "inconclusive", verdicts.too_few_clusters(change)
    unnoticed = margin + UNNOTICED_DROP
    if change.low < -unnoticed:
        _, more = verdicts.decide(change, replace(terms.threshold, limit=-unnoticed), "")
        return "inconclusive", f"too few items to rule out a drop of {unnoticed:g}: {more}"
    return "pass", f"no drop that is both significant and over the margin of {margin:g}"


def _statistic_of(gate: Gate, report: Report) -> Statistic:
    """The statistic behind a stored gate, as far as a paired change depends on it."""
    name = gate.id.rsplit("/", 1)[-1]
    mean = Mean(_scale(gate), gate.higher_is_better)
    if gate.observational:
        return GroupGap(gate.attribute, int(report.settings.get("min_subjects", DEFAULT_MIN_SUBJECTS)), mean)
    if gate.attribute:
        return Consistency() if name == "consistency" else MatchedGap()
    if gate.task == "selective-pred":
        return SelectiveAccuracy(int(name) / 100)
    if gate.task == "aurc":
        return AreaAboveRisk() if name == "aurc" else CalibrationError()
    return mean


def paired_differences(first: Report, second: Report) -> dict[str, Estimate]:
    """How much better `second` is, for each gate that both have measured on the same items."""
    measured = {gate.id for gate in first.gates if gate.value is not None}
    differences = {}
    for gate in [] if mismatch(first, second) else second.gates:
        if gate.id in measured and gate.value is not None and gate.task and not is_baseline(gate.id):
            before, after = first.observations.get(gate.series, ()), second.observations.get(gate.series, ())
            try:
                differences[gate.id] = paired_change(
                    _statistic_of(gate, second), before, after, scale=_scale(gate)
                )
            except NotMeasurable:
                continue
    return differences
