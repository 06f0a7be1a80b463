"""Rates of false matches, among pairs of different people of one group.

An observation is one subject in one group: the share of their pairs that match, and in its details how many
pairs they have. Each pair is in two observations, so pairs that share a subject count as related.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pytest_trust.stats.gaps import GroupGap, Parts, largest_gap, pair_losses
from pytest_trust.stats.groups import group_estimate
from pytest_trust.stats.intervals import Measured, Sample, cluster_variance
from pytest_trust.stats.observation import WEIGHT, Observation
from pytest_trust.stats.statistic import ALPHA, Estimate, Floats, Indices, Losses, TooLittleData

PER = 1000.0


def pair_rate(sample: Sample, pairs: Floats, rows: Indices) -> Measured:
    """With Hoeffding's projection for its variance, which errs on the wide side."""
    own, weights = sample.part(rows), pairs[rows]
    rate = float(np.average(own.scores, weights=weights))
    influence = own.by_cluster(2 * weights * (own.scores - rate) / weights.sum())
    variance, subjects = cluster_variance(influence, own.clusters), own.clusters
    # Two people who look alike match in all their photographs, so only pairs of people count.
    most = min(subjects * (subjects - 1), float(weights.sum())) / 4
    size = min(rate * (1 - rate) / variance, most) if variance > 0 else most
    return Measured(rate, influence, subjects, max(size, 0.5))


def pair_counts(observations: Sequence[Observation]) -> Floats:
    return np.array([each.details[WEIGHT] for each in observations], dtype=float)


@dataclass(frozen=True)
class FalseMatches(GroupGap):
    """The largest gap between two groups, in false matches per 1,000 pairs."""

    def _rates(self, observations: Sequence[Observation]) -> tuple[Parts, Mapping[str, Measured]]:
        parts, pairs = self.parts(observations), pair_counts(observations)
        return parts, {group: pair_rate(parts.sample, pairs, rows) for group, rows in parts.rows.items()}

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        (parts, rates), pairs = self._rates(observations), pair_counts(observations)
        groups = [
            group_estimate(
                group, rates[group], int(pairs[rows].sum()) // 2, alpha, PER, gated=group in parts.gated
            )
            for group, rows in parts.rows.items()
        ]
        if len(parts.gated) < 2:
            raise TooLittleData(self._too_few(parts), groups)
        differences = [(rates[a], rates[b]) for a, b in combinations(parts.gated, 2)]
        value, low, high = largest_gap(differences, alpha, PER)
        return Estimate(value, low, high, int(pairs.sum()) // 2, parts.sample.width, {}, groups)

    def losses(self, observations: Sequence[Observation]) -> Losses:
        parts, rates = self._rates(observations)
        if len(parts.gated) < 2:
            raise TooLittleData(self._too_few(parts))
        return pair_losses({group: rates[group] for group in parts.gated}, self.pairs(parts.gated), PER)
