"""Tripwires on a classifier's classes: one that is lost, and a mistake that falls on one group."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pytest_trust.stats import intervals
from pytest_trust.stats.groups import coded
from pytest_trust.stats.intervals import Measured, Sample
from pytest_trust.stats.observation import Observation, shared
from pytest_trust.stats.searches import exact_bounds
from pytest_trust.stats.statistic import ALPHA, POINTS, Indices
from pytest_trust.tasks.gates import FINDINGS_SHOWN, Finding, Searched
from pytest_trust.tasks.slice_searches import CONFIRMED, Excess, each_once, least_caught
from pytest_trust.tasks.slices import Slice, Terms, large_enough, others_than, with_the_rests

LABELS, SAID = "labels", "said"  # keys of the details of a row that can have several tags
_FEWEST_ERRORS = 4  # with fewer in a slice, nothing could be proven


class Mistake(NamedTuple):
    """A class that is missed, a label that is given wrongly, or with both a confusion."""

    true: str | None
    given: str | None

    def in_words(self) -> str:
        if self.given is None:
            return f'"{self.true}" is missed in'
        if self.true is None:
            return f'"{self.given}" is given wrongly in'
        return f'"{self.true}" is taken for "{self.given}" in'


def labels_of(observation: Observation) -> tuple[Sequence[str], Sequence[str]]:
    """Returns a row's true labels, and the model's."""
    if LABELS in observation.details:
        return observation.details[LABELS], observation.details[SAID]
    return (observation.expected or "",), (observation.answer or "",)


class _Labels:
    """Which rows have each class, and which make each mistake, as pairs of a row and a number."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        self.sample, pairs = Sample.of(observations), list(map(labels_of, observations))
        self.are_tags = LABELS in observations[0].details
        self.classes, self.has = coded([label for true, _ in pairs for label in true])
        self.having = np.arange(len(pairs)).repeat([len(true) for true, _ in pairs])
        wrong = np.flatnonzero(self.sample.scores < 1).tolist()
        # With two labels, a miss of one is all that can go wrong.
        has_more = self.are_tags or len({*self.classes, *(pairs[row][1][0] for row in wrong)}) > 2
        made = [(row, each) for row in wrong for each in self._mistakes(*pairs[row], has_more=has_more)]
        counts = Counter(each for _, each in made)
        made = [(row, each) for row, each in made if counts[each] >= _FEWEST_ERRORS]
        self.mistakes, self.makes = coded([each for _, each in made])
        self.making = np.array([row for row, _ in made], dtype=np.intp)
        self._place = {name: place for place, name in enumerate(self.classes)}
        named = [each.given if each.true is None else each.true for each in self.mistakes]
        self._about = np.array([self._place.get(name or "", -1) for name in named], dtype=np.intp)
        self._is_an_alarm = np.array([each.true is None for each in self.mistakes], dtype=bool)

    def _mistakes(self, true: Sequence[str], said: Sequence[str], *, has_more: bool) -> Iterator[Mistake]:
        yield from (Mistake(label, None) for label in true if label not in said)
        for label in (label for label in said if has_more and label not in true):
            yield Mistake(None, label)
            if not self.are_tags:
                yield Mistake(true[0], label)

    def counts(self, rows: Indices) -> tuple[Indices, Indices]:
        """Returns how often each mistake is made in these rows, and how often it could be."""
        inside = np.zeros(len(self.sample), dtype=bool)
        inside[rows] = True
        sizes = np.bincount(self.has[inside[self.having]], minlength=len(self.classes) + 1)[self._about]
        made = np.bincount(self.makes[inside[self.making]], minlength=len(self.mistakes))
        return made, np.where(self._is_an_alarm, len(rows) - sizes, sizes)

    def rows_with(self, name: str | None) -> Indices:
        return self.having[self.has == self._place.get(name or "", -1)]

    def excess(self, index: int, rows: Indices) -> Excess | None:
        mistake, size = self.mistakes[index], len(self.sample)
        errors = self.sample.scored(
            np.bincount(self.making[self.makes == index], minlength=size).astype(float)
        )
        able = (
            others_than(self.rows_with(mistake.given), size)
            if mistake.true is None
            else self.rows_with(mistake.true)
        )
        inside = np.isin(able, rows, kind="table")
        own, rest = able[inside], able[~inside]
        if mistake.true is not None or self.are_tags:
            return Excess(intervals.share(errors.part(own)), intervals.share(errors.part(rest)))
        # Some classes are easier to mistake for this one, so the others are weighted to the slice's classes.
        mine, theirs = (np.bincount(self.has[some], minlength=len(self.classes)) for some in (own, rest))
        own, rest = own[theirs[self.has[own]] > 0], rest[mine[self.has[rest]] > 0]
        if not len(own):
            return None
        weights, others = mine[self.has[rest]] / theirs[self.has[rest]], errors.part(rest)
        value = float(np.average(others.scores, weights=weights))
        influence = weights * (others.scores - value) / weights.sum()
        return Excess(
            intervals.share(errors.part(own)), intervals.weighted_share(value, influence, weights, others)
        )


_labels = shared(_Labels)


def class_errors(observations: Sequence[Observation], slices: Sequence[Slice], terms: Terms) -> Searched:
    """Finds a miss, a false alarm or a confusion that falls on one slice, by the ratio or by the gap."""
    labels = _labels(observations)
    size = len(labels.sample)
    slices = [part for part in large_enough(slices, labels.sample) if len(part.attributes) < 3]
    sides = with_the_rests(slices, size, terms)
    level = terms.alpha / len(sides) / max(len(labels.mistakes), 1)
    all_made, all_able = labels.counts(np.arange(size))

    def suspects() -> Iterator[tuple[float, int, Slice]]:
        for part in sides:
            made, able = labels.counts(part.rows)
            (some,) = np.nonzero((made >= _FEWEST_ERRORS) & (able < all_able))
            made, able, every, among = made[some], able[some], all_made[some], all_able[some]
            own, rest, usual = made / able, (every - made) / (among - able), every / among
            z = (own - rest) * np.sqrt(able * (1 - able / among) / np.maximum(usual * (1 - usual), 1e-9))
            large = (own > terms.margin * rest) | (POINTS * (own - rest) > terms.limit)
            # For a rare mistake, z overstates what a few errors prove.
            yield from zip(
                np.minimum(z, made)[large].tolist(), some[large].tolist(), [part] * large.sum(), strict=True
            )

    def proven() -> Iterator[tuple[Finding, Indices]]:
        for _, index, part in sorted(suspects(), key=lambda suspect: -suspect[0])[: 5 * CONFIRMED]:
            if not (excess := labels.excess(index, part.rows)) or not excess.is_proven(level):
                continue
            gap = POINTS * intervals.difference_bounds(excess.own, excess.rest, ALPHA)[0]
            if gap > terms.limit or excess.is_over(terms.margin):
                who = terms.who(part, labels.sample.part(part.rows).clusters)
                mistake = labels.mistakes[index]
                of = " of the pictures that do not show it," if mistake.true is None else " of its pictures,"
                finding = excess.finding(f"{who}, {mistake.in_words()} {excess.in_words(of)}")
                yield finding, np.intersect1d(labels.making[labels.makes == index], part.rows)

    harm = "a typical class that is missed in about {}% of a typical group's pictures"
    return Searched(
        each_once(proven()), harm, _reach(labels, slices, level, terms), note=_unseen(labels, slices, terms)
    )


def _reach(labels: _Labels, slices: Sequence[Slice], level: float, terms: Terms) -> float | None:
    singles = sorted(len(part.rows) for part in slices if len(part.attributes) == 1) or [0]
    rows = float(np.median(np.bincount(labels.has))) * min(labels.sample.clusters / len(labels.sample), 1)
    inside = rows * singles[len(singles) // 2] / len(labels.sample)
    if inside < _FEWEST_ERRORS:
        return None
    rate, none = float((labels.sample.scores < 1).mean()), np.zeros(1)
    own, rest = (
        Measured(rate, none, math.ceil(count) + 1, count) for count in (inside, max(rows - inside, 1))
    )
    return least_caught(own, rest, level, min(terms.margin, 1 + terms.limit / POINTS / max(rate, 1e-9)), 0.01)


def _unseen(labels: _Labels, slices: Sequence[Slice], terms: Terms) -> str:
    """Names a large group that lacks a common class, unless its attribute is what the classes stand for."""
    common = np.bincount(labels.has) >= len(labels.sample) / 50
    for name in terms.judged:
        groups = [
            part for part in slices if part.attributes == (name,) and len(part.rows) >= terms.min_subjects
        ]
        seen = [np.unique(labels.has[np.isin(labels.having, part.rows)]) for part in groups]
        for part, classes in zip(groups, seen, strict=True) if any(len(some) > 1 for some in seen) else ():
            if len(lacking := np.setdiff1d(np.flatnonzero(common), classes)):
                who = terms.who(part, labels.sample.part(part.rows).clusters)
                return (
                    f'{who}, no picture is of "{labels.classes[lacking[0]]}", so its misses there are unknown'
                )
    return ""


def lost_classes(observations: Sequence[Observation], slices: Sequence[Slice], terms: Terms) -> Searched:
    """Finds classes that are provably missed in over `margin` percent of everybody's pictures."""
    labels = _labels(observations)
    made, able = labels.counts(np.arange(len(labels.sample)))
    level, findings = terms.alpha / len(labels.classes), []
    for index, mistake in enumerate(labels.mistakes):
        if mistake.given is None and POINTS * made[index] > terms.margin * able[index]:
            rows = labels.rows_with(mistake.true)
            missed = np.isin(rows, labels.making[labels.makes == index]).astype(float)
            sample = labels.sample.part(rows).scored(missed)
            if POINTS * exact_bounds(sample, level)[0] > terms.margin:
                sentence = f"{mistake.in_words()} {made[index]:,} of its {able[index]:,} pictures"
                low, high = exact_bounds(sample, ALPHA)
                findings.append(Finding(sentence, POINTS * sample.mean, POINTS * low, POINTS * high))
    needed = math.ceil(math.log(level) / math.log(min(max(terms.margin, 1), 99) / POINTS))
    harm = "a class of about {} independent pictures that is never found"
    reach = needed if np.bincount(labels.has).max() >= needed else None
    return Searched(findings[:FINDINGS_SHOWN], harm, reach)
