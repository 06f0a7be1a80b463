"""The largest gap between groups, raw or adjusted, and the worst pair's consistency.

Every pair of groups gets an interval. "All pairs are good" needs each pair's bound, so that end needs no
correction. "Some pair is bad" picks among the pairs, so that end is Bonferroni-corrected.

A gap adjusted for some columns compares two groups in each combination of their values, and averages that
with Mantel and Haenszel's weights. Combinations that only one of the two groups has weigh nothing.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, zip_longest

import numpy as np

from pytest_trust.stats import intervals
from pytest_trust.stats.groups import MATCHED, count_sets, group_estimate, matched_pairs, rows_by_group
from pytest_trust.stats.intervals import Measured, Sample
from pytest_trust.stats.means import Mean, Share, losses_from
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import (
    ALPHA,
    POINTS,
    UNJUDGED,
    Contrast,
    Estimate,
    Floats,
    GroupEstimate,
    Indices,
    Losses,
    NotMeasurable,
    PairLosses,
    TooLittleData,
)

MOST_COMPARED = 500  # groups in one gap, of which every pair is compared
# The chance that luck makes some small group of a gap look worse. Smaller groups than this are not shown.
SMALL_GROUP_ALPHA, FEWEST_SHOWN = 0.01, 5
Difference = tuple[Measured, Measured]  # the first minus the second

# Two groups must share this part of their conditions, and each have so many subjects in those.
LEAST_OVERLAP, FEWEST_SHARING = 0.05, 10
_MOST_LEVELS = 12  # a column with more numbers than this is a measurement, and is cut into bands


def largest_gap(
    differences: Sequence[Difference], alpha: float, scale: float, correlations: Sequence[float] = ()
) -> tuple[float, float, float]:
    """Returns the largest absolute difference, and the two ends of its interval."""
    value = low = high = 0.0
    for (first, second), related in zip_longest(differences, correlations):
        value = max(value, abs(first.value - second.value))
        below, above = intervals.difference_bounds(first, second, alpha, related)
        high = max(high, above, -below)
        below, above = intervals.difference_bounds(first, second, alpha / len(differences), related)
        low = max(low, below, -above)
    if differences[0][0].effective_size is not None:
        high = min(high, 1.0)
    return scale * value, scale * low, scale * high


def gap_losses(differences: Iterable[Difference], scale: float) -> Losses:
    pairs = list(differences)
    values = scale * np.array([first.value - second.value for first, second in pairs])
    influence = scale * np.array([first.influence - second.influence for first, second in pairs])
    return Losses(np.concatenate([values, -values]), np.concatenate([influence, -influence]))


def contrast(
    names: tuple[str, str], samples: tuple[Sample, Sample], error: float, freedom: float, mean: Mean
) -> Contrast:
    lead = samples[0].mean - samples[1].mean
    best, worst = names if (lead >= 0) == mean.higher_is_better else names[::-1]
    means = [sample.cluster_means for sample in samples]
    squares = samples[0].cluster_squares + samples[1].cluster_squares
    spread = math.sqrt(squares / max(len(means[0]) + len(means[1]) - 2, 1))
    if spread < 1e-12:  # each group is constant: the spread of both together is all there is
        spread = float(np.concatenate(means).std())
    effect = abs(lead) / spread if spread > 1e-12 else 0.0
    return Contrast(worst, best, mean.scale * abs(lead), mean.scale * error, freedom, effect)


@dataclass(frozen=True)
class MatchedGap:
    """The largest gap in mean score between two groups, within matched sets."""

    def _differences(self, observations: Sequence[Observation]) -> dict[tuple[str, str], Difference]:
        sample = Sample.of(observations)
        differences = {}
        for names, (first, second) in matched_pairs(observations).items():
            lead, rows = sample.scores[first] - sample.scores[second], sample.part(first)
            # Only the sets on which two groups differ say anything about their gap.
            ahead, behind = rows.scored(np.maximum(lead, 0)), rows.scored(np.maximum(-lead, 0))
            differences[names] = (intervals.share(ahead), intervals.share(behind))
        return differences

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        sample = Sample.of(observations)
        value, low, high = largest_gap(list(self._differences(observations).values()), alpha, POINTS)
        groups = [
            group_estimate(group, intervals.share(sample.part(rows)), len(rows), alpha, POINTS)
            for group, rows in rows_by_group(observations, MATCHED).items()
        ]
        contrasts = []
        for names, (first, second) in matched_pairs(observations).items():
            one, other = sample.part(first), sample.part(second)
            error = intervals.sign_test_error(one.scored(one.scores - other.scores))
            contrasts.append(contrast(names, (one, other), error, one.clusters - 1, Share()))
        return Estimate(value, low, high, count_sets(observations), sample.width, {}, groups, contrasts)

    def losses(self, observations: Sequence[Observation]) -> Losses:
        return gap_losses(self._differences(observations).values(), POINTS)


@dataclass(frozen=True)
class Consistency:
    """The share of matched sets in which two groups get the same answer, for the worst pair."""

    def agreement(
        self, observations: Sequence[Observation], sample: Sample | None = None
    ) -> dict[str, Sample]:
        sample = sample or Sample.of(observations)
        # An unparsed reply has no answer, and agrees with nothing.
        answers = [observation.answer for observation in observations]
        agreement = {}
        for names, (first, second) in matched_pairs(observations).items():
            same = [
                answers[a] is not None and answers[a] == answers[b]
                for a, b in zip(first, second, strict=True)
            ]
            agreement[" / ".join(names)] = sample.part(first).scored(np.array(same, dtype=float))
        return agreement

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        agreement = self.agreement(observations)
        shares = {pair: intervals.share(sample) for pair, sample in agreement.items()}
        pairs = [group_estimate(pair, shares[pair], len(agreement[pair]), alpha, POINTS) for pair in shares]
        return Estimate(
            value=min(pair.value for pair in pairs),
            low=min(pair.low for pair in pairs),
            high=POINTS * min(measured.bounds(alpha / len(pairs))[1] for measured in shares.values()),
            n=count_sets(observations),
            clusters=len({observation.cluster for observation in observations}),
            groups=pairs,
        )

    def losses(self, observations: Sequence[Observation]) -> Losses:
        return losses_from(
            [intervals.share(sample) for sample in self.agreement(observations).values()], -POINTS
        )


@dataclass(frozen=True)
class Parts:
    """A sample with the rows of each group."""

    sample: Sample
    rows: Mapping[str, Indices]
    gated: Sequence[str]  # those that are large enough to judge

    def of(self, group: str) -> Sample:
        return self.sample.part(self.rows[group])


@dataclass(frozen=True)
class GroupGap:
    """The largest gap in mean score between two groups that have at least `min_clusters` clusters."""

    attribute: str
    min_clusters: int
    mean: Mean = field(default_factory=Share)

    def parts(self, observations: Sequence[Observation]) -> Parts:
        sample, rows = Sample.of(observations), rows_by_group(observations, self.attribute)
        return Parts(sample, rows, self._large(sample, rows))

    def _large(self, sample: Sample, rows: Mapping[str, Indices]) -> list[str]:
        large = [group for group, own in rows.items() if sample.part(own).clusters >= self.min_clusters]
        if len(large) > MOST_COMPARED:
            raise NotMeasurable(
                f"{self.attribute} has {len(large):,} groups with at least {self.min_clusters} subjects or "
                f"clusters, and a gap compares up to {MOST_COMPARED}. Merge groups, or raise min_subjects"
            )
        return large

    def pairs(self, gated: Sequence[str]) -> list[tuple[str, str]]:
        return list(combinations(gated, 2))

    def _compared(
        self, parts: Parts, groups: Sequence[GroupEstimate] = ()
    ) -> tuple[dict[str, Measured], list[tuple[str, str]]]:
        if not (pairs := self.pairs(parts.gated)):
            raise TooLittleData(self._too_few(parts), groups)
        return {group: self.mean.measure(parts.of(group)) for group in parts.gated}, pairs

    def _too_few(self, parts: Parts) -> str:
        return (
            f"a gap needs two groups with at least {self.min_clusters} subjects or clusters (min_subjects), "
            f"and {self.attribute} has {len(parts.gated)} among its {len(parts.rows)}"
        )

    def _described(self, parts: Parts, alpha: float) -> list[GroupEstimate]:
        gated, scale = set(parts.gated), self.mean.scale
        return [
            group_estimate(
                group,
                self.mean.measure(parts.of(group).alone()),
                len(rows),
                alpha,
                scale,
                gated=group in gated,
            )
            for group, rows in parts.rows.items()
        ]

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        parts = self.parts(observations)
        sample, groups = parts.sample, self._described(parts, alpha)
        means, pairs = self._compared(parts, groups)
        related = intervals.correlations(list(means.values()))[_places(means, pairs)].tolist()
        value, low, high = largest_gap(
            [(means[a], means[b]) for a, b in pairs], alpha, self.mean.scale, related
        )
        # With skewed scores a small group that did well by luck also looks steady. So no group is
        # taken to vary less than the whole sample does.
        per_row = self.mean.measure(sample).variance * len(sample)
        samples = {group: parts.of(group) for group in means}
        lacking = {group: max(per_row / len(samples[group]) - means[group].variance, 0) for group in means}
        contrasts = []
        for (a, b), correlation in zip(pairs, related, strict=True):
            first, second = means[a].variance, means[b].variance
            shared = 2 * correlation * math.sqrt(first * second)
            error = math.sqrt(max(first + second - shared, 0.0) + lacking[a] + lacking[b])
            freedom = min(means[a].clusters, means[b].clusters) - 1
            contrasts.append(contrast((a, b), (samples[a], samples[b]), error, freedom, self.mean))
        estimate = Estimate(value, low, high, len(sample), sample.width, {}, groups, contrasts)
        return self._with_doubt(estimate, parts)

    def _with_doubt(self, estimate: Estimate, parts: Parts) -> Estimate:
        """Adds the small group that is furthest behind the large ones, if one is behind beyond chance."""
        small = [group for group in estimate.groups if not group.gated and group.clusters >= FEWEST_SHOWN]
        behind = []
        for group in small:
            peers = [parts.rows[name] for name in parts.gated if self.pairs([name, group.group])]
            if not peers:
                continue
            rest = np.setdiff1d(np.concatenate(peers), parts.rows[group.group])
            if not len(rest):
                continue
            own, others = self.mean.measure(parts.of(group.group)), self.mean.measure(parts.sample.part(rest))
            if gap := self._shortfall(own, others, SMALL_GROUP_ALPHA / len(small)):
                behind.append((self.mean.scale * gap, group.group, group.clusters))
        if not behind:
            return estimate
        gap, name, size = max(behind)
        doubt = (
            f"{name} is {gap:.3g} behind the others, and with {size} of the {self.min_clusters} subjects "
            "or clusters that a group needs, it is too small to judge"
        )
        return replace(estimate, metrics={UNJUDGED: gap}, doubt=doubt)

    def _shortfall(self, own: Measured, others: Measured, alpha: float) -> float:
        """Returns how far a group is behind the others, or 0 if that may be chance."""
        better, worse = (others, own) if self.mean.higher_is_better else (own, others)
        return better.value - worse.value if intervals.difference_bounds(better, worse, alpha)[0] > 0 else 0

    def losses(self, observations: Sequence[Observation]) -> Losses:
        return pair_losses(*self._compared(self.parts(observations)), self.mean.scale)


@dataclass(frozen=True)
class SignedGap(GroupGap):
    """The largest gap in a signed error. No side of it is the worse one, so it names no significant pairs."""

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        return replace(super().estimate(observations, alpha), contrasts=())

    def _shortfall(self, own: Measured, others: Measured, alpha: float) -> float:
        low, high = intervals.difference_bounds(own, others, alpha / 2)
        return 0 if low <= 0 <= high else abs(own.value - others.value)


def _places(means: Mapping[str, Measured], pairs: Sequence[tuple[str, str]]) -> tuple[Indices, Indices]:
    place = {group: index for index, group in enumerate(means)}
    one, other = np.array([[place[a], place[b]] for a, b in pairs], dtype=np.intp).T
    return one, other


def pair_losses(means: Mapping[str, Measured], pairs: Sequence[tuple[str, str]], scale: float) -> Losses:
    groups, (one, other) = losses_from(list(means.values()), scale), _places(means, pairs)
    first, second = np.concatenate([one, other]), np.concatenate([other, one])
    return PairLosses(groups.values[first] - groups.values[second], groups.influence, first, second)


class NoOverlap(NotMeasurable):
    def __init__(self, groups: tuple[str, str]) -> None:
        super().__init__("two groups do not overlap")
        self.groups = groups


def _levels(observations: Sequence[Observation], column: str) -> Indices:
    """Returns each row's level in a column. An empty cell is a level, as is each set of several values."""
    cells = ["|".join(sorted(observation.groups.get(column, ()))) for observation in observations]
    names, levels = np.unique(cells, return_inverse=True)
    with suppress(ValueError):
        numbers = np.array([float(name.replace(",", ".") or "-inf") for name in names])[levels]
        if len(names) > _MOST_LEVELS and np.isfinite(numbers).any():
            bands = max(round(2 * len(cells) ** (1 / 3)), 2)
            edges = np.quantile(numbers[np.isfinite(numbers)], np.linspace(0, 1, bands + 1)[:-1])
            return np.searchsorted(edges, numbers, side="right")
    return levels


def adjusted_difference(gap: GroupGap, parts: Parts, strata: Indices, names: tuple[str, str]) -> Difference:
    """Measures two groups in the strata that they share. Raises NoOverlap."""
    scores, width = parts.sample.scores, int(strata.max()) + 1
    first, second = (parts.rows[name] for name in names)
    counts = [np.bincount(strata[rows], minlength=width).astype(float) for rows in (first, second)]
    both = np.maximum(counts[0] + counts[1], 1)
    weights = counts[0] * counts[1] / both
    sharing = min(parts.sample.part(rows[weights[strata[rows]] > 0]).clusters for rows in (first, second))
    if (
        sharing < FEWEST_SHARING
        or np.minimum(*(count / count.sum() for count in counts)).sum() < LEAST_OVERLAP
    ):
        raise NoOverlap(names)
    # About the mean of both groups, since a group may have a single row in a stratum.
    centres = sum(np.bincount(strata[rows], scores[rows], width) for rows in (first, second)) / both
    residuals = (scores - centres[strata]) * np.sqrt(both / np.maximum(both - 1, 1))[strata]

    def measured(rows: Indices, count: Floats) -> Measured:
        rows = rows[weights[strata[rows]] > 0]
        own, share = parts.sample.part(rows), weights[strata[rows]] / count[strata[rows]] / weights.sum()
        value, errors = float(share @ own.scores), residuals[rows]
        influence = share * (errors - share @ errors)
        if isinstance(gap.mean, Share):
            return intervals.weighted_share(value, influence, share * len(rows), own)
        return Measured(value, own.by_cluster(influence), own.clusters, None, gap.mean.measure(own).step)

    return measured(first, counts[0]), measured(second, counts[1])


def adjusted_gap(
    gap: GroupGap, observations: Sequence[Observation], columns: Sequence[str]
) -> tuple[float, float, float]:
    """Returns the largest gap adjusted for `columns`, and the ends of its interval. Raises NoOverlap."""
    levels = np.stack([_levels(observations, column) for column in columns], axis=1)
    strata, parts = np.unique(levels, axis=0, return_inverse=True)[1].ravel(), gap.parts(observations)
    differences = [adjusted_difference(gap, parts, strata, names) for names in gap.pairs(parts.gated)]
    return largest_gap(differences, ALPHA, gap.mean.scale)
