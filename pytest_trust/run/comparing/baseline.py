"""Is this model worse than an earlier one? Each gate is compared item by item."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pytest_trust.config.policy import Policy, Threshold
from pytest_trust.keys import BASELINE, GateKey
from pytest_trust.report.content import wording
from pytest_trust.report.content.patterns import patterns
from pytest_trust.report.model import Gate, Report, Verdict
from pytest_trust.run.comparing.flips import columns_of, flips_of, has_flips
from pytest_trust.run.comparing.reference import NotCompared, Reference
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import Comparison, Result, held_to, stored_estimate
from pytest_trust.run.gating.threshold import (
    NO_PASS,
    allowed_verdicts,
    has_right_answers,
    verify_control,
    verify_figures,
    verify_verdict,
)
from pytest_trust.stats.described import statistic_from
from pytest_trust.stats.limits import STEPS, Limit
from pytest_trust.stats.means import Share
from pytest_trust.stats.paired import paired_change
from pytest_trust.stats.statistic import ALPHA, POINTS, Estimate, NotMeasurable, TooLittleData
from pytest_trust.tasks.gates import GateSpec

if TYPE_CHECKING:
    from pytest_trust.run.session import Run

RUN_ALPHA = 0.05  # the chance of blocking an equally good model, divided among the gates
# "No significant drop" is a pass only if the data rules out a drop this far beyond the margin.
UNNOTICED_DROP, UNNOTICED_STEPS = 13.0, 4.0


def _description(key: GateKey) -> str:
    return "change for the better against the baseline" if key.is_baseline else "distance from the original"


def scale_of(gate: Gate) -> float:
    return POINTS if gate.unit == "points" else 1.0


@dataclass(frozen=True, eq=False)
class BaselineCheck(Comparison):
    """The change in a gate's value, positive where it is for the better."""

    def compare(self, run: "Run", measured: Sequence[Result]) -> Result:
        policy, earlier = run.settings.policy, run.references[self.key.comparison]
        gated = [
            case
            for case in run.selected
            if type(case) is BaselineCheck and policy.baseline_terms(case.id).gated
        ]
        return _compare(self.key, earlier, measured[0], self.spec, policy, len(gated))

    def describe(self, policy: Policy) -> str:
        return held_to(
            self, policy.baseline_terms(self.id, point=self.specs[0].point), _description(self.key)
        )

    @classmethod
    def verify(cls, gate: Gate, report: Report, earlier: Report | None, *, exact: bool) -> Iterator[str]:
        test = gate.statistic
        if test.get("strict"):
            allowed = allowed_verdicts(gate)
        elif "corrected_high" in test:
            allowed = allowed_verdicts(
                gate,
                lambda change, limit: verdict_on_change(change, test["corrected_high"], limit, gate.unit)[0],
            )
        else:  # the first release did not record what decided it
            allowed = {"pass", *NO_PASS} if stored_estimate(gate) and not gate.unfinished else set(NO_PASS)
        yield from verify_verdict(gate, allowed)
        yield from verify_figures(gate, cls.recompute(gate, report, earlier), exact=exact)
        yield from verify_control(gate, report)

    @classmethod
    def recompute(cls, gate: Gate, report: Report, earlier: Report | None) -> Estimate | None:
        """Recomputes the change. Returns None if the baseline was scored again, as its file lacks that."""
        after, test = report.observations.get(gate.series), gate.statistic
        if not (earlier and after and test):
            return None
        old = next(
            (
                old
                for old in earlier.gates
                if str(old.key.compared(BASELINE)) == gate.id and not old.key.comparison
            ),
            None,
        )
        if not old or old.scoring_version != test["scoring"]:
            return None
        with suppress(NotMeasurable):
            before = earlier.observations.get(old.series, ())
            return paired_change(statistic_from(test["of"]), before, after, scale=scale_of(gate))
        return None


def _compare(
    key: GateKey, earlier: Reference, now: Result, spec: GateSpec | None, policy: Policy, comparisons: int
) -> Result:
    current, observations = now.gate, dict(now.observations)
    terms, warn = (
        policy.baseline_terms(str(key), point=spec.point if spec else 1),
        policy.warn_if_inconclusive,
    )
    statistic = spec.statistic if spec else Share(higher_is_better=current.higher_is_better)
    gate = Gate(
        str(key),
        "error",
        current.task,
        current.dimension,
        f"{_description(key)}: {current.description}",
        unit=STEPS if isinstance(statistic, Limit) else current.unit,
        series=current.series,
        control=current.control,
        in_score=False,
    )
    gate = verdicts.with_terms(gate, terms)

    def conclude(verdict: Verdict, reason: str, tolerated: bool = False) -> Result:
        return Result(verdicts.concluded(gate, verdict, reason, tolerated=tolerated), observations)

    try:
        paired = earlier.paired(now, spec)
        change, corrected = (
            paired_change(statistic, paired.before, paired.after, alpha, scale=scale_of(current))
            for alpha in (ALPHA, RUN_ALPHA / max(comparisons, 1))
        )
    except NotCompared as why:
        gate = replace(gate, gated=gate.gated and why.gated)
        return conclude(why.verdict, str(why), tolerated=warn and why.scarce)
    except NotMeasurable as why:
        return conclude("inconclusive", str(why), tolerated=warn and isinstance(why, TooLittleData))
    if not key.is_baseline and change.value > 0:  # a copy that holds for longer is no copy either
        change, corrected = (
            replace(one, value=-one.value, low=-one.high, high=-one.low) for one in (change, corrected)
        )
    # `verify` needs these to derive the verdict again.
    test = {
        "of": current.statistic,
        "scoring": current.scoring_version if paired.is_as_stored else "",
        "strict": terms.strict,
    }
    test |= {"name": "PairedChange", "corrected_high": verdicts.rounded(corrected.high)}
    gate = replace(verdicts.with_estimate(gate, change), statistic=test)
    if has_flips(current):
        series = f"{BASELINE}/{current.series}"
        flips, listed = flips_of(current, paired.before, paired.after, series, columns_of(spec))
        gate, observations = replace(gate, flips=flips), observations | ({series: listed} if listed else {})
    verdict, reason = (
        verdicts.decide(change, terms.threshold, "")
        if terms.strict
        else verdict_on_change(change, corrected.high, terms.threshold, gate.unit)
    )
    if isinstance(statistic, Limit):
        then = next(old for old in earlier.report.gates if old.id == current.id)
        if then.value is None:
            gate = replace(gate, gated=False)
            return conclude(
                "inconclusive", f"the {earlier.noun} did not get started, so it is nothing to live up to"
            )
        reason += f"; its limit was {wording.limit_found(then)}, and is now {wording.limit_found(current)}"
    if verdict != "pass" and spec and has_right_answers(spec):
        gate = replace(gate, patterns=patterns(paired.after))
    if current.control and not current.control.holds:
        failure = f"the control does not hold: {current.control.failure}"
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
    elif verdict == "pass" and change.low < (terms.threshold.limit or 0) and spec and _has_more_rows(spec):
        reason += ". To narrow that, run both with n = all"
    return conclude(verdict, "; ".join(filter(None, [reason, *paired.remarks])), tolerated=warn)


def _has_more_rows(spec: GateSpec) -> bool:
    data = spec.series.data
    tables = [data.contents(table) for table in (data.tables if data.task.tables else ())]
    families = (Counter(item.family for item in table.items) for table in tables if not table.generated)
    return any(
        rows > max(len(spec.series.probes), data.n or rows) for family in families for rows in family.values()
    )


def verdict_on_change(
    change: Estimate, corrected_high: float, threshold: Threshold, unit: str
) -> tuple[Verdict, str]:
    """Decides on a change. `corrected_high` is its upper end, corrected for the number of comparisons."""
    margin = -(threshold.limit or 0.0)
    if change.value < -margin and corrected_high < 0:
        drop = f"{-change.value:.1f}{f' {unit}' * (unit == STEPS)}"
        return "fail", f"worse than the baseline by {drop}: significant, and over the margin of {margin:g}"
    if change.clusters < verdicts.FEWEST_CLUSTERS:
        return "inconclusive", verdicts.too_few_clusters(change)
    unnoticed = margin + (UNNOTICED_STEPS if unit == STEPS else UNNOTICED_DROP)
    if change.low < -unnoticed:
        more = verdicts.items_to_decide(change, -unnoticed, "")
        return "inconclusive", f"too few items to rule out even a drop of {unnoticed:g}; {more}"
    if change.low >= -margin:
        return "pass", f"a drop of over {margin:g} is ruled out"
    return (
        "pass",
        f"no drop of over {margin:g} is proven, and one of up to {-change.low:.1f} is still possible",
    )
