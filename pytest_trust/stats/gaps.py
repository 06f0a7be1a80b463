"""The largest gap between groups, and the worst pair's consistency.

Every pair of groups gets an interval. "All pairs are good" needs each pair's bound, so that end needs no
correction. "Some pair is bad" picks among the pairs, so that end is Bonferroni-corrected.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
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
    Contrast,
    Estimate,
    Losses,
    NotMeasurable,
    PairLosses,
    TooLittleData,
)

MOST_COMPARED = 500  # groups in one gap, of which every pair is compared
Difference = tuple[Measured, Measured]  # the first minus the second


def largest_gap(
    differences: Sequence[Difference], alpha: float, scale: float, correlations: Sequence[float] = ()
) -> tuple[float, float, float]:
    """The largest absolute difference, and the two ends of its interval."""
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
        answers = [each.answer for each in observations]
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
            high=POINTS * min(each.bounds(alpha / len(pairs))[1] for each in shares.values()),
            n=count_sets(observations),
            clusters=len({each.cluster for each in observations}),
            groups=pairs,
        )

    def losses(self, observations: Sequence[Observation]) -> Losses:
        return losses_from([intervals.share(each) for each in self.agreement(observations).values()], -POINTS)


@dataclass(frozen=True)
class GroupGap:
    """The largest gap in mean score between two groups that have at least `min_clusters` clusters."""

    attribute: str
    min_clusters: int
    mean: Mean = field(default_factory=Share)

    def _groups(self, observations: Sequence[Observation]) -> tuple[Sample, dict[str, Sample]]:
        sample = Sample.of(observations)
        return sample, {
            group: sample.part(rows) for group, rows in rows_by_group(observations, self.attribute).items()
        }

    def _gated(self, parts: Mapping[str, Sample]) -> dict[str, Measured]:
        large = [group for group, part in parts.items() if part.clusters >= self.min_clusters]
        if len(large) > MOST_COMPARED:
            raise NotMeasurable(
                f"{self.attribute} has {len(large):,} groups with at least {self.min_clusters} subjects or "
                f"clusters, and a gap compares up to {MOST_COMPARED}. Merge groups, or raise min_subjects"
            )
        return {group: self.mean.measure(parts[group]) for group in large}

    def _too_few(self, gated: int, groups: int) -> str:
        return (
            f"a gap needs two groups with at least {self.min_clusters} subjects or clusters (min_subjects), "
            f"and {self.attribute} has {gated} among its {groups}"
        )

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        sample, parts = self._groups(observations)
        means = self._gated(parts)
        gated = list(means)
        groups = [
            group_estimate(
                group,
                self.mean.measure(part.alone()),
                len(part),
                alpha,
                self.mean.scale,
                gated=group in means,
            )
            for group, part in parts.items()
        ]
        if len(gated) < 2:
            raise TooLittleData(self._too_few(len(gated), len(groups)), groups)
        pairs = list(combinations(gated, 2))
        related = intervals.correlations(list(means.values()))[np.triu_indices(len(gated), 1)].tolist()
        value, low, high = largest_gap(
            [(means[a], means[b]) for a, b in pairs], alpha, self.mean.scale, related
        )
        # With skewed scores a small group that did well by luck also looks steady. So no group is
        # taken to vary less than the whole sample does.
        per_row = self.mean.measure(sample).variance * len(sample)
        lacking = {group: max(per_row / len(parts[group]) - means[group].variance, 0) for group in gated}
        contrasts = []
        for (a, b), correlation in zip(pairs, related, strict=True):
            first, second = means[a].variance, means[b].variance
            shared = 2 * correlation * math.sqrt(first * second)
            error = math.sqrt(max(first + second - shared, 0.0) + lacking[a] + lacking[b])
            freedom = min(means[a].clusters, means[b].clusters) - 1
            contrasts.append(contrast((a, b), (parts[a], parts[b]), error, freedom, self.mean))
        return Estimate(value, low, high, len(sample), sample.width, {}, groups, contrasts)

    def losses(self, observations: Sequence[Observation]) -> Losses:
        _, parts = self._groups(observations)
        means = list(self._gated(parts).values())
        if len(means) < 2:
            raise TooLittleData(self._too_few(len(means), len(parts)))
        groups, (one, other) = losses_from(means, self.mean.scale), np.triu_indices(len(means), 1)
        first, second = np.concatenate([one, other]), np.concatenate([other, one])
        return PairLosses(groups.values[first] - groups.values[second], groups.influence, first, second)
