"""Intervals for means of clustered data, and for differences between two of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtr, stdtr, stdtrit

from pytest_trust.stats.observation import Observation, shared
from pytest_trust.stats.statistic import Floats, Indices, TooLittleData

# A sample with few errors says little about how errors cluster. The design effect is therefore taken
# as if half a cluster more had gone wholly the other way, which matters only in such samples.
PRIOR_CLUSTERS = 0.5
FEW_EVENTS = 10
CHANCE_SKEW = 3 * math.sqrt(6)  # three standard errors of a skewness, times the root of the sample's size


@dataclass(frozen=True)
class Sample:
    """Scores with their clusters' numbers. A part of a sample keeps the whole's numbering."""

    scores: Floats
    cluster: Indices
    width: int  # how many clusters the whole sample has

    @staticmethod
    @shared
    def of(observations: Sequence[Observation]) -> "Sample":
        if not observations:
            raise TooLittleData("there are no items")
        names = [observation.cluster for observation in observations]
        number = {name: index for index, name in enumerate(sorted(set(names)))}
        scores = np.array([observation.score for observation in observations], dtype=float)
        scores.flags.writeable = False
        return Sample(scores, np.array([number[name] for name in names], dtype=np.intp), len(number))

    def __len__(self) -> int:
        return len(self.scores)

    def part(self, rows: Indices) -> "Sample":
        return Sample(self.scores[rows], self.cluster[rows], self.width)

    def alone(self) -> "Sample":
        """Returns the sample with its clusters renumbered, so that work on it scales with its own size."""
        names, numbers = np.unique(self.cluster, return_inverse=True)
        return Sample(self.scores, numbers, len(names))

    def scored(self, scores: Floats) -> "Sample":
        return Sample(scores, self.cluster, self.width)

    def by_cluster(self, values: Floats) -> Floats:
        return np.bincount(self.cluster, values, self.width).astype(float)

    @cached_property
    def clusters(self) -> int:
        if 8 * len(self) > self.width:
            return int(np.count_nonzero(np.bincount(self.cluster)))
        return int(np.count_nonzero(np.diff(np.sort(self.cluster), prepend=-1)))  # faster than np.unique

    @cached_property
    def mean(self) -> float:
        return float(self.scores.mean())

    @cached_property
    def cluster_means(self) -> Floats:
        alone = self.alone()
        return alone.by_cluster(self.scores) / alone.by_cluster(np.ones(len(self)))

    @cached_property
    def cluster_squares(self) -> float:
        """The sum of the squared distances of the clusters' means from their average."""
        return float(self.cluster_means.var()) * self.clusters


@dataclass(frozen=True)
class Measured:
    """A value, with the quantities that its interval is computed from."""

    value: float
    influence: Floats  # each cluster's part in the sampling error
    clusters: int
    effective_size: float | None  # None: the value is not a share
    step: float = 1.0  # for any other value, a usual distance between two scores
    # A cache, since a group is compared with every other.
    _bounds: dict[float, tuple[float, float]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def variance(self) -> float:
        return cluster_variance(self.influence, self.clusters)

    def bounds(self, alpha: float) -> tuple[float, float]:
        if alpha not in self._bounds:
            self._bounds[alpha] = self._interval(alpha)
        return self._bounds[alpha]

    def _interval(self, alpha: float) -> tuple[float, float]:
        quantile = critical_value(alpha, self.clusters - 1)
        if self.effective_size is not None:
            return share_bounds(self.value, self.effective_size, quantile)
        # Equal scores still allow for one cluster that is a step away.
        error = math.sqrt(self.variance + (self.step / self.clusters) ** 2)
        # Where a few clusters lie far out, the sample may have fewer of them than it should (Johnson's term).
        skew = float((self.influence**3).sum()) / error**3
        lean = error * skew * (2 * quantile**2 + 1) / 6 if abs(skew) > CHANCE_SKEW / self.clusters else 0.0
        return self.value - quantile * error + min(lean, 0), self.value + quantile * error + max(lean, 0)


def critical_value(alpha: float, degrees_of_freedom: float) -> float:
    """Returns the value that Student's t exceeds with chance `alpha`."""
    return float(-stdtrit(max(degrees_of_freedom, 1.0), alpha))


def two_sided_p(t: float, degrees_of_freedom: float) -> float:
    return float(2 * stdtr(max(degrees_of_freedom, 1.0), -abs(t)))


def wilson(share: float, size: float, quantile: float) -> tuple[float, float]:
    pull = quantile**2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return min(max(centre - reach, 0.0), share), max(min(centre + reach, 1.0), share)


def share_bounds(share: float, size: float, quantile: float) -> tuple[float, float]:
    """Returns Wilson's interval, but exact on the side of a few rare events, where it is too narrow."""
    low, high = wilson(share, size, quantile)
    hits, misses, chance = size * share, size * (1 - share), ndtr(-quantile)
    if 0 < hits < min(FEW_EVENTS, misses):
        low = min(low, float(betaincinv(hits, misses + 1, chance)))
    if 0 < misses < min(FEW_EVENTS, hits):
        high = max(high, 1 - float(betaincinv(misses, hits + 1, chance)))
    return low, high


def cluster_variance(influence: Floats, clusters: int) -> float:
    return float(influence @ influence) * clusters / max(clusters - 1, 1)


def weighted_share(value: float, influence: Floats, weights: Floats, sample: Sample) -> Measured:
    """Measures a value in 0-1 to which the items contribute with `weights`, and err by `influence`."""
    value = min(max(value, 0.0), 1.0)
    squares = float(weights @ weights)
    size = float(weights.sum()) ** 2 / squares
    binomial = size * value * (1 - value)

    def effective(variance: float, cluster_size: float) -> float:
        prior = PRIOR_CLUSTERS * cluster_size
        return size * (binomial + prior) / (size**2 * variance + prior * cluster_size)

    by_cluster, cluster_weights = sample.by_cluster(influence), sample.by_cluster(weights)
    cluster_size = float(cluster_weights @ cluster_weights) / squares
    clustered = effective(cluster_variance(by_cluster, sample.clusters), cluster_size)
    # Clusters never count for more than independent items would.
    independent = effective(float(influence @ influence), 1.0)
    return Measured(value, by_cluster, sample.clusters, min(clustered, independent))


def share(sample: Sample) -> Measured:
    """Measures the mean of scores in 0-1, for Wilson's interval on the effective sample size."""
    value = float(sample.scores.mean())
    return weighted_share(value, (sample.scores - value) / len(sample), np.ones(len(sample)), sample)


def mean(sample: Sample, step: float = 1.0) -> Measured:
    """Measures the mean of unbounded scores, for Student's interval with a clustered error."""
    value = float(sample.scores.mean())
    influence = sample.by_cluster(sample.scores - value) / len(sample)
    return Measured(value, influence, sample.clusters, None, step)


def correlations(measured: Sequence[Measured]) -> Floats:
    """Returns the matrix of correlations between the values' sampling errors."""
    influence = np.array([one.influence for one in measured])
    products = influence @ influence.T
    scale = np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    return np.divide(products, scale, out=np.zeros_like(products), where=scale > 1e-18)


def difference_bounds(
    first: Measured, second: Measured, alpha: float, correlation: float | None = None
) -> tuple[float, float]:
    """Returns Newcombe's MOVER interval for `first - second`."""
    if correlation is None:
        correlation = float(correlations([first, second])[0, 1])
    (first_low, first_high), (second_low, second_high) = first.bounds(alpha), second.bounds(alpha)
    # Short of 1, so that groups that always agree still get an interval with a width.
    related = min(correlation, 0.99)

    def reach(one: float, other: float) -> float:
        return math.sqrt(one**2 + other**2 - 2 * related * one * other)

    difference = first.value - second.value
    return (
        difference - reach(first.value - first_low, second_high - second.value),
        difference + reach(first_high - first.value, second.value - second_low),
    )


def ratio_bounds(first: Measured, second: Measured, alpha: float) -> tuple[float, float]:
    """Returns the interval for `first / second`, both shares, by MOVER on the logarithms (Donner and Zou)."""
    (first_low, first_high), (second_low, second_high) = first.bounds(alpha), second.bounds(alpha)
    if not (first.value and second.value):
        return first_low / second_high, first_high / second_low if second_low else math.inf
    related, ratio = min(float(correlations([first, second])[0, 1]), 0.99), first.value / second.value

    def reach(one: float, other: float) -> float:
        one = abs(math.log(max(one, 1e-300) / first.value))
        other = abs(math.log(max(other, 1e-300) / second.value))
        return math.exp(min(math.sqrt(one**2 + other**2 - 2 * related * one * other), 600))

    return ratio / reach(first_low, second_high), ratio * reach(first_high, second_low)


def sign_test_error(differences: Sample) -> float:
    """Returns the standard error of a mean of paired differences, if each sign were a coin toss."""
    totals = differences.by_cluster(differences.scores)
    return math.sqrt(float(totals @ totals) + 1) / len(differences)
