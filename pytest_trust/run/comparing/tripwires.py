"""Tripwires against a baseline: a drop spread thinly, a drop in one group, and hard rows removed."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from pytest_trust.config.policy import MARGIN, Policy, Terms
from pytest_trust.data.columns import FEWEST_IN_A_SLICE
from pytest_trust.keys import ALL_GATES, ALL_TASKS, BASELINE, DROPPED_ROWS, GROUPS
from pytest_trust.report.content import wording
from pytest_trust.report.content.flips import BROKE, MENDED, worst_first
from pytest_trust.report.model import TRIPWIRE, Gate, Report
from pytest_trust.run.comparing.baseline import scale_of
from pytest_trust.run.comparing.flips import Columns, columns_of, flips_of
from pytest_trust.run.comparing.moved import own_gates
from pytest_trust.run.comparing.reference import NotCompared, Paired, Reference
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import Check, Comparison, Result, failed, held_to
from pytest_trust.run.gating.tripwire import TripwireCheck
from pytest_trust.stats.described import statistic_from
from pytest_trust.stats.groups import rows_by_group
from pytest_trust.stats.intervals import Sample, critical_value
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.paired import drop_test
from pytest_trust.stats.searches import RandomSlices
from pytest_trust.stats.statistic import ALPHA, POINTS, Floats, NotMeasurable
from pytest_trust.tasks.gates import FINDINGS_SHOWN, Finding, GateSpec, Searched

if TYPE_CHECKING:
    from pytest_trust.run.planning.catalogue import Catalogue
    from pytest_trust.run.session import Run

POOLED_MARGIN = 1.0  # where the user has set none for the gates
_EASED = "the removal of hard rows from your data, if that had raised a score by over {}"
_LOOKS_FOR = {
    ALL_GATES: "a drop that is spread over the task's gates",
    ALL_TASKS: "a drop that is spread over the tasks",
    GROUPS: "a group that has fallen, or fallen behind",
    DROPPED_ROWS: "hard rows that have left the data since the baseline",
}


@dataclass(frozen=True)
class _Member:
    spec: GateSpec
    gate: Gate
    paired: Paired

    def scores(self) -> tuple[Sample, Sample]:
        """Returns the scores before and after, oriented so that higher is better."""
        sign = 1 if self.gate.higher_is_better else -1
        before, after = (Sample.of(side) for side in (self.paired.before, self.paired.after))
        return before.scored(sign * before.scores), after.scored(sign * after.scores)


@dataclass(frozen=True, eq=False)
class BaselineTripwire(Comparison):
    """A tripwire against the baseline. Its key's aspect names the harm. Most pool several gates."""

    @property
    def is_tripwire(self) -> bool:
        return True

    def terms(self, policy: Policy) -> Terms:
        if self.key.aspect == GROUPS:
            return policy.baseline_terms(self.id, MARGIN, self.specs[0].point)
        return policy.baseline_terms(self.id, POOLED_MARGIN)

    def compare(self, run: "Run", measured: Sequence[Result]) -> Result:
        return _watch(self, run.references[BASELINE], measured, run.catalogue, run.alarm_share)

    def describe(self, policy: Policy) -> str:
        return held_to(self, self.terms(policy), _LOOKS_FOR[self.key.aspect])

    @classmethod
    def verify(cls, gate: Gate, report: Report, earlier: Report | None, *, exact: bool) -> Iterator[str]:
        return TripwireCheck.verify(gate, report, earlier, exact=exact)


def _watch(
    check: BaselineTripwire,
    earlier: Reference,
    results: Sequence[Result],
    catalogue: "Catalogue",
    alpha: float,
) -> Result:
    """Runs the tripwire on `results`, those of the check's gates. `alpha` is its false-alarm rate."""
    policy, specs = catalogue.settings.policy, check.specs
    members, obstacle = [], ""
    for spec, result in zip(specs, results, strict=True):
        try:
            paired = earlier.paired(result, spec)
            members += [_Member(spec, result.gate, paired)] if paired.held_before else []
        except NotCompared as why:  # the gate's own comparison reports that, and blocks if it must
            obstacle = str(why)
    terms = check.terms(policy)
    margin = -(terms.threshold.limit or 0)
    if check.key.aspect in (ALL_GATES, ALL_TASKS) and members and policy.own_margin(check.id) is None:
        margin = _pooled_margin(members, policy)
    gate = replace(_blank(check, terms, margin), n=sum(len(member.paired.after) for member in members))
    if check.key.aspect == DROPPED_ROWS:
        return Result(verdicts.searched(gate, _dropped_rows(earlier, specs, catalogue, margin, alpha)))
    if not members:
        obstacle = obstacle or "the baseline's control did not hold"
        return Result(verdicts.searched(gate, Searched([]), f"it had nothing to search: {obstacle}"))
    gate = replace(
        gate, clusters=len({observation.cluster for member in members for observation in member.paired.after})
    )
    if check.key.aspect == GROUPS:
        return Result(verdicts.searched(gate, _groups(members[0], margin, alpha)))
    before, after, columns = _pooled(members)
    searched = _pooled_drop(before, after, f"task {check.task}" if check.task else "run", margin, alpha)
    if not searched.findings:
        return Result(verdicts.searched(gate, searched))
    flips, listed = flips_of(
        replace(members[0].gate, higher_is_better=True), before, after, check.id, columns
    )
    return Result(
        replace(verdicts.searched(gate, searched), flips=flips),
        {check.id: sorted(listed, key=worst_first)[:FINDINGS_SHOWN]},
    )


def _blank(check: Check, terms: Terms, margin: float) -> Gate:
    return replace(
        failed(check.id, check.task, check.dimension, "").gate,
        description=_LOOKS_FOR[check.key.aspect],
        kind=TRIPWIRE,
        margin=margin + 0.0,
        gated=terms.gated,
        waiver=terms.waiver,
    )


def watch_own_rows(earlier: Report, gate: Gate, ids: Collection[str], policy: Policy, alpha: float) -> Result:
    """Searches a custom gate that has lost some ids for dropped hard rows. `gate` is the baseline's."""
    check = BaselineTripwire(gate.key.compared(BASELINE, DROPPED_ROWS), gate.dimension)
    terms = check.terms(policy)
    margin = -(terms.threshold.limit or 0)
    eased = _eased(earlier, gate, lambda _, observation: observation.item not in ids, margin, alpha)
    return Result(verdicts.searched(_blank(check, terms, margin), Searched(list(eased), _EASED, margin)))


def _pooled_margin(members: Sequence[_Member], policy: Policy) -> float:
    """Averages the gates' margins, so that a drop allowed for a gate is allowed in the pool too."""
    limits = [
        policy.baseline_terms(f"{BASELINE}/{member.spec.id}", POOLED_MARGIN).threshold.limit or 0
        for member in members
    ]
    return round(-float(np.average(limits, weights=[len(member.paired.after) for member in members])), 2)


def _pooled(members: Sequence[_Member]) -> tuple[list[Observation], list[Observation], Columns]:
    def turned(pick: Callable[[Paired], Sequence[Observation]]) -> list[Observation]:
        return [
            replace(
                observation,
                score=observation.score if member.gate.higher_is_better else 1 - observation.score,
                groups={**observation.groups, "gate": (member.spec.id,)},
            )
            for member in members
            for observation in pick(member.paired)
        ]

    columns = {item: cells for member in members for item, cells in columns_of(member.spec).items()}
    return turned(lambda paired: paired.before), turned(lambda paired: paired.after), columns


def _finding(sentence: str, drop: float, reach: float, alpha: float) -> Finding:
    usual = reach * critical_value(ALPHA, math.inf) / critical_value(alpha, math.inf)
    return Finding(sentence, drop, drop - usual, drop + usual)


def _caught(reach: float, rows: int, margin: float, scale: float, alpha: float) -> float:
    """Estimates the smallest drop that would have fired. The items that break add to the noise."""
    quantile = critical_value(alpha, math.inf)
    noise = quantile**2 * scale / rows / 2
    return math.ceil(10 * max(margin, noise + math.hypot(noise, reach))) / 10


def _pooled_drop(
    before: Sequence[Observation], after: Sequence[Observation], name: str, margin: float, alpha: float
) -> Searched:
    old, new = Sample.of(before), Sample.of(after)
    drop, reach = drop_test(old, new, np.full(len(new), POINTS / len(new)), alpha)
    if drop <= max(reach, margin):
        caught = _caught(reach, len(new), margin, POINTS, alpha)
        return Searched([], "a drop of about {} points", caught if caught <= POINTS else None)
    broke, mended = int((new.scores < old.scores).sum()), int((new.scores > old.scores).sum())
    sentence = (
        f"Over the whole {name}, the score fell from {POINTS * old.mean:.1f} to {POINTS * new.mean:.1f}: "
        f"of {len(new):,} items, {broke:,} {BROKE} and {mended:,} were {MENDED}"
    )
    return Searched([_finding(sentence, drop, reach, alpha)])


def _groups(member: _Member, margin: float, alpha: float) -> Searched:
    """Tests each group's change, and its change relative to the others, which cancels a shared one."""
    gate, (old, new), scale = member.gate, member.scores(), scale_of(member.gate)
    groups = {
        name: rows
        for name, rows in rows_by_group(member.paired.after, gate.attribute).items()
        if new.part(rows).clusters >= FEWEST_IN_A_SLICE
    }
    # A tone that changes alike for everybody is no harm.
    graded = gate.scoring.get("graded", True)
    level, findings, caught = alpha / max(len(groups) * (1 + graded), 1), [], []
    for name, rows in groups.items():
        inside = np.isin(np.arange(len(new)), rows)
        group = scale * inside / len(rows)
        others = scale * ~inside / max(len(new) - len(rows), 1)
        tests = [drop_test(old, new, group, level)] if graded else []
        # Falling behind is no harm while the group is still level with the rest.
        is_behind = len(rows) < len(new) and (others - group) @ new.scores > margin
        tests += [drop_test(old, new, group - others, level)] if is_behind or not graded else []
        caught.append(_caught(min(reach for _, reach in tests), len(rows), margin, scale, level))
        proven = [test for test in tests if test[0] > max(test[1], margin)]
        if proven and (graded or is_behind):
            findings.append(_finding(_fell(gate, name, old, new, group, others), *proven[0], level))
    harm = f"a drop of about {{}} {gate.unit} for any group"
    findings.sort(key=lambda finding: -finding.value)
    shown = 1 if len(findings) == len(groups) else FINDINGS_SHOWN  # where all fell, one sentence says so
    return Searched(findings[:shown], harm, min(max(caught), POINTS) if caught else None)


def _fell(gate: Gate, group: str, old: Sample, new: Sample, own: Floats, others: Floats) -> str:
    def moved(weights: Floats) -> str:
        sign, digits = 1 if gate.higher_is_better else -1, wording.usual_digits(gate.unit)
        first, last = (wording.number(sign * float(weights @ sample.scores), digits) for sample in (old, new))
        return (
            f"stayed at {last}"
            if first == last
            else f"{'fell' if float(last) < float(first) else 'rose'} from {first} to {last}"
        )

    rest = f", and the others {moved(others)}" if others.any() else ""
    return (
        f"In {gate.scoring.get('scorer', 'its score')}, {wording.group_name(gate, group)} {moved(own)}{rest}"
    )


def _dropped_rows(
    earlier: Reference, specs: Sequence[GateSpec], catalogue: "Catalogue", margin: float, alpha: float
) -> Searched:
    """Tests, from the baseline's scores alone, whether it would look better without the removed rows."""
    selected, policy = {spec.id for spec in specs}, catalogue.settings.policy
    listed = {
        name: {check.id for check in catalogue.checks_of(name)} for name in {spec.task for spec in specs}
    }
    gates = [
        gate
        for gate in own_gates(earlier.report)
        if gate.id in selected
        or (
            gate.id not in listed.get(gate.task, {gate.id})
            and policy.baseline_terms(f"{BASELINE}/{gate.id}").can_block
        )
    ]
    findings = [
        finding
        for gate in gates
        for finding in _eased(earlier.report, gate, earlier.moves.is_gone, margin, alpha / len(gates))
    ]
    findings.sort(key=lambda finding: -finding.value)
    return Searched(findings[:FINDINGS_SHOWN], _EASED, margin)


def _eased(
    earlier: Report, gate: Gate, is_gone: Callable[[Gate, Observation], bool], margin: float, alpha: float
) -> Iterator[Finding]:
    observations = earlier.observations.get(gate.series, ())
    gone = np.array([is_gone(gate, observation) for observation in observations], dtype=bool)
    if not gone.any():
        return
    if gone.all():
        yield Finding(
            f"All rows of {gate.id} have been changed or withdrawn since the baseline", POINTS, POINTS, POINTS
        )
        return
    sample = Sample.of(observations)
    losses = sample.scored(sample.scores * (-1 if gate.higher_is_better else 1))
    means = losses.part(np.flatnonzero(gone)).cluster_means
    if RandomSlices(losses).log_p(float(means.mean()), len(means)) > math.log(alpha):
        return
    with suppress(NotMeasurable):
        statistic, kept = (
            statistic_from(gate.statistic),
            [observation for observation, left in zip(observations, gone, strict=True) if not left],
        )
        gain = float(statistic.losses(observations).values.max() - statistic.losses(kept).values.max())
        if gain > margin:
            # With so few, the figure would come close to giving the score of somebody who has left.
            gain, shown = (
                (margin, f"over {margin:g}") if len(means) < FEWEST_IN_A_SLICE else (gain, f"{gain:.1f}")
            )
            sentence = (
                f"The {gone.sum():,} rows of {gate.id} that have been changed or withdrawn were "
                f"harder than the rest: without them the baseline is {shown} {gate.unit} better"
            )
            yield Finding(sentence, gain, gain, gain)
