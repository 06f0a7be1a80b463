"""Searches for a slice that fares worse than everybody else: by points, or by its ratio of errors."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_trust.data.columns import FEWEST_IN_A_SLICE
from pytest_trust.stats import intervals
from pytest_trust.stats.intervals import Measured, Sample
from pytest_trust.stats.means import Mean, Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.searches import RandomSlices, exact_bounds, is_higher
from pytest_trust.stats.statistic import ALPHA, POINTS, Indices
from pytest_trust.tasks.gates import FINDINGS_SHOWN, Finding, Searched
from pytest_trust.tasks.slices import Slice, Terms, large_enough, others_than, with_the_rests

USUAL_RATIO = 2.0
LEAST_EXCESS = 1.0  # points. Twice as many errors matter only if they are at least so many more
LARGE_ERROR = 5  # times both the median error and the limit on gaps
CONFIRMED = 20  # only this many of the least likely slices get an interval
SIDES, ENDS = ("group", "others"), ("", "_low", "_high")  # together, the names of a finding's figures


def weak_slices(observations: Sequence[Observation], slices: Sequence[Slice], terms: Terms) -> Searched:
    """Finds slices that fare worse. Each is removed before the next search, so a weakness is named once."""
    sample, mean = Sample.of(observations), terms.mean
    losses = sample.scored(-sample.scores if mean.higher_is_better else sample.scores)
    slices, judged = large_enough(slices, sample), {frozenset(name.split("*")) for name in terms.judged}
    level, left = math.log(terms.alpha / len(slices)), np.ones(len(sample), dtype=bool)
    findings: list[Finding] = []
    least_log_p = 0.0
    while len(findings) < FINDINGS_SHOWN and left.any():
        ranked = _least_likely_first(losses, slices, left)
        least_log_p = min([least_log_p, *(log_p for log_p, _ in ranked[:1])])
        for _, part in (entry for entry in ranked[:CONFIRMED] if entry[0] <= level):
            inside = np.isin(np.arange(len(left)), part.rows)
            if not (left & ~inside).any():
                continue
            own, rest = (mean.measure(sample.part(np.flatnonzero(left & side))) for side in (inside, ~inside))
            worse, better = (rest, own) if mean.higher_is_better else (own, rest)
            low, high = (mean.scale * end for end in intervals.difference_bounds(worse, better, ALPHA))
            # A group that is large enough has a gate of its own, with the user's limit.
            has_a_gate = (
                frozenset(part.attributes) in judged and sample.part(part.rows).clusters >= terms.min_subjects
            )
            if low > terms.margin and not has_a_gate:
                sentence = _scores(terms, part, own, mean.scale * own.value, mean.scale * rest.value)
                gap = mean.scale * abs(own.value - rest.value)
                findings.append(Finding(sentence, gap, low, high, figures=_sides(own, rest, mean.scale)))
            if low > terms.margin or has_a_gate:
                left &= ~inside
                break
        else:
            break
    size = min(terms.min_subjects, losses.clusters // 2)
    harm = f"a slice of {size} {terms.noun} that is about {{}} {terms.unit}".rstrip() + " worse"
    reach = _reach(losses.part(np.flatnonzero(left)), size, level, terms.margin, mean)
    return Searched(findings, harm, reach, suspicious=least_log_p < level * terms.hint)


def _sides(own: Measured, rest: Measured, scale: float) -> dict[str, float]:
    """Returns the slice's figure and the others', each with the ends of its interval."""
    return {
        side + end: scale * figure
        for side, measured in zip(SIDES, (own, rest), strict=True)
        for end, figure in zip(ENDS, (measured.value, *measured.bounds(ALPHA)), strict=True)
    }


def _least_likely_first(
    losses: Sample, slices: Sequence[Slice], left: NDArray[np.bool_]
) -> list[tuple[float, Slice]]:
    chance, ranked = RandomSlices(losses.part(np.flatnonzero(left))), []
    for part in slices:
        means = losses.part(part.rows[left[part.rows]]).cluster_means
        if len(means) >= FEWEST_IN_A_SLICE and (mean := float(means.mean())) > chance.mean:
            ranked.append((chance.log_p(mean, len(means)), part))
    return sorted(ranked, key=lambda entry: (entry[0], len(entry[1].attributes)))


def _scores(terms: Terms, part: Slice, measured: Measured, own: float, rest: float) -> str:
    digits, unit = (1, "") if terms.unit == "points" else (1 if terms.unit == "dB" else 3, f" {terms.unit}")
    return (
        f"{terms.who(part, measured.clusters)}, {terms.measure} is {own:.{digits}f}{unit.rstrip()}, "
        f"and for the others {rest:.{digits}f}"
    )


def _reach(losses: Sample, size: int, level: float, margin: float, mean: Mean) -> int | None:
    if not len(losses) or size < FEWEST_IN_A_SLICE:
        return None
    chance = RandomSlices(losses)
    least = math.floor(margin + 2 * mean.scale * chance.spread / math.sqrt(size)) + 1
    gaps = range(least, 101) if isinstance(mean, Share) else range(least, 10 * least + 101, least // 20 + 1)
    return next((gap for gap in gaps if chance.log_p(chance.mean + gap / mean.scale, size) <= level), None)


@dataclass(frozen=True)
class Excess:
    """A slice's rate of some error, and the others'."""

    own: Measured
    rest: Measured

    def is_proven(self, level: float) -> bool:
        return is_higher(self.own, self.rest, level)

    def is_over(self, ratio: float, scale: float = POINTS, least: float = LEAST_EXCESS) -> bool:
        matters = scale * (self.own.value - self.rest.value) >= least
        return matters and intervals.ratio_bounds(self.own, self.rest, ALPHA)[0] > ratio

    def finding(self, sentence: str, scale: float = POINTS) -> Finding:
        low, high = intervals.difference_bounds(self.own, self.rest, ALPHA)
        gap, figures = self.own.value - self.rest.value, _sides(self.own, self.rest, scale)
        return Finding(sentence, scale * gap, scale * low, scale * high, figures=figures)

    def in_words(self, of: str = "") -> str:
        """Returns, say, "6.4% against 0.5% for the others, 13 times as often". `of` follows the first."""
        own, rest = self.own.value, self.rest.value
        times = f", {times_as(own / rest)} times as often" if rest else ""
        return f"{percent(own)}{of} against {percent(rest)} for the others{times}"


def percent(share: float) -> str:
    return f"{POINTS * share:.{2 if 0 < share < 0.001 else 1}f}%"


def times_as(ratio: float) -> str:
    return f"{ratio:.1f}" if ratio < 9.95 else f"{ratio:,.0f}"


def each_once(proven: Iterable[tuple[Finding, Indices]]) -> list[Finding]:
    """Returns the first findings that are not about the errors of an earlier one, which come as rows."""
    findings: list[Finding] = []
    told = np.empty(0, dtype=np.intp)
    for finding, rows in proven:
        if np.isin(rows, told).mean() < 0.25:
            findings.append(finding)
            told = np.union1d(told, rows)
        if len(findings) == FINDINGS_SHOWN:
            break
    return findings


class _Kind(NamedTuple):
    subject: str  # of the sentence that gives its rates
    errors: Sample
    mean: Mean = Share()
    least: float = LEAST_EXCESS


def _kinds_of_error(errors: Sample, terms: Terms) -> Iterator[_Kind]:
    """Yields the errors, and then the severe ones alone, which many slight ones would hide."""
    if not isinstance(terms.mean, Share):
        yield _Kind("", errors, terms.mean, terms.limit / 4)
        large = float(f"{LARGE_ERROR * max(float(np.median(errors.scores)), terms.limit):.2g}")
        subject = f"errors of over {large:g} {terms.unit}".rstrip() + " are"
        yield _Kind(subject, errors.scored((errors.scores > large).astype(float)))
        return
    is_graded = not np.isin(errors.scores, (0, 1)).all()
    lost = f"the loss in {terms.measure}" if is_graded else "the error rate"
    yield _Kind(f"{lost if terms.mean.higher_is_better else terms.measure} is", errors)
    if is_graded:
        misses = errors.scored((errors.scores == 1).astype(float))
        yield _Kind(f"complete misses in {terms.measure} are", misses)


def mostly_missed(observations: Sequence[Observation], slices: Sequence[Slice], terms: Terms) -> Searched:
    """Finds that over `margin` percent of all rows score nothing, however well the others do."""
    sample = Sample.of(observations)
    misses = sample.scored((sample.scores == 0).astype(float))
    low, high = (POINTS * end for end in exact_bounds(misses, terms.alpha))
    found = Finding(f"It misses {percent(misses.mean)} of all people", POINTS * misses.mean, low, high)
    reach = min(math.ceil(terms.margin + POINTS * misses.mean - low), 100)
    return Searched([found] if low > terms.margin else [], "missing about {}% of all people", reach)


def false_alarms(observations: Sequence[Observation], slices: Sequence[Slice], terms: Terms) -> Searched:
    """Finds that somebody is detected in over `margin` percent of the photographs of nobody."""
    sample = Sample.of(observations)
    low, high = (POINTS * end for end in exact_bounds(sample, terms.alpha))
    share = f"{percent(sample.mean)} of {len(sample):,} photographs"
    sentence = f"It finds somebody in {share} where nobody is annotated"
    found = [Finding(sentence, POINTS * sample.mean, low, high)] if low > terms.margin else []
    rates = (
        rate
        for rate in range(101)
        if POINTS * exact_bounds(_with_rate(sample, rate), terms.alpha)[0] > terms.margin
    )
    return Searched(found, "finding somebody in about {}% of the photographs of nobody", next(rates, None))


def _with_rate(sample: Sample, rate: float) -> Sample:
    return sample.scored((POINTS * (np.arange(len(sample)) + 1) <= rate * len(sample)).astype(float))


def error_ratios(observations: Sequence[Observation], slices: Sequence[Slice], terms: Terms) -> Searched:
    """Finds slices that provably make over `margin` times the others' errors, by an amount that matters."""
    sample, is_share = Sample.of(observations), isinstance(terms.mean, Share)
    slices = with_the_rests(large_enough(slices, sample), len(sample), terms)
    errors = sample.scored(1 - sample.scores if terms.mean.higher_is_better else sample.scores)
    kinds = list(_kinds_of_error(errors, terms))
    level, least = terms.alpha / len(slices) / len(kinds), kinds[0].least

    def suspects() -> Iterator[tuple[float, _Kind, Slice]]:
        for kind in kinds:
            each = kind.errors
            total, spread = each.scores.sum(), each.scores.std()
            for part in slices if spread else ():
                count, inside = len(part.rows), each.scores[part.rows].sum()
                own, rest = inside / count, (total - inside) / (len(each) - count)
                if own > terms.margin * rest and kind.mean.scale * (own - rest) >= kind.least:
                    yield (own - rest) * math.sqrt(count * (1 - count / len(each))) / spread, kind, part

    def proven() -> Iterator[tuple[Finding, Indices]]:
        for _, kind, part in sorted(suspects(), key=lambda suspect: -suspect[0])[: 2 * CONFIRMED]:
            each, scale = kind.errors, kind.mean.scale
            sides = (part.rows, others_than(part.rows, len(each)))
            excess = Excess(*(kind.mean.measure(each.part(rows)) for rows in sides))
            if excess.is_proven(level) and excess.is_over(terms.margin, scale, kind.least):
                sentence = _ratio_in_words(terms, part, excess, kind)
                yield excess.finding(sentence, scale), part.rows[each.scores[part.rows] > 0]

    harm = "an error rate of about {}% in a typical group"
    singles = sorted((part for part in slices if len(part.attributes) == 1), key=lambda part: len(part.rows))
    typical = (singles or slices)[len(singles or slices) // 2].rows
    if not is_share:
        harm = f"an error of about {{}} {terms.unit}".rstrip() + " in a typical group"
        own = terms.mean.measure(errors.part(typical))
        reach = max(terms.margin * own.bounds(level)[1], errors.mean + least)
        return Searched(each_once(proven()), harm, float(f"{reach:.2g}"))
    own, rest = (intervals.share(errors.part(rows)) for rows in (typical, others_than(typical, len(errors))))
    return Searched(each_once(proven()), harm, least_caught(own, rest, level, terms.margin, least / POINTS))


def _ratio_in_words(terms: Terms, part: Slice, excess: Excess, kind: _Kind) -> str:
    own, rest, who = excess.own.value, excess.rest.value, terms.who(part, excess.own.clusters)
    if not isinstance(kind.mean, Share):
        times = f": {times_as(own / rest)} times as much" if rest else ""
        return _scores(terms, part, excess.own, own, rest) + times
    return f"{who}, {kind.subject} {excess.in_words()}"


def least_caught(
    own: Measured,
    rest: Measured,
    level: float,
    ratio: float,
    least: float = 0,
    scale: float = POINTS,
    alpha: float = ALPHA,
) -> float | None:
    """Returns the lowest rate at which a group of this size would be found to be over the ratio."""
    for rate in np.geomspace(max(ratio * rest.value, rest.value + least, 1e-5), 1, 50).tolist():
        raised = Excess(
            Measured(min(rate, 1), np.zeros_like(own.influence), own.clusters, own.effective_size), rest
        )
        if intervals.ratio_bounds(raised.own, rest, alpha)[0] > ratio and raised.is_proven(level):
            return float(f"{scale * raised.own.value:.2g}")
    return None
