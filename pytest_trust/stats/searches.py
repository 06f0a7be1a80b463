"""Tests for a search among many slices, and the correction for making many of them.

Each gives the logarithm of a Chernoff bound on a permutation test's p. It needs no normal approximation,
so it holds for five clusters and for skewed scores, and it errs on the side of not firing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, logsumexp, rel_entr

from pytest_trust.stats import intervals
from pytest_trust.stats.intervals import Measured, Sample, critical_value, two_sided_p
from pytest_trust.stats.statistic import ALPHA, POINTS, Contrast, Floats, Indices, TooLittleData

_TILTS = np.geomspace(0.02, 40, 36)


def by_cluster(values: Floats, cluster: Indices) -> Floats:
    """Sums a sets-by-groups array in each cluster, and centres it. Drops clusters where all groups agree."""
    sums = np.zeros((int(cluster.max(initial=0)) + 1, values.shape[1]))
    np.add.at(sums, cluster, values)
    sums -= sums.mean(axis=1, keepdims=True)
    return sums[np.abs(sums).max(axis=1) > 1e-9]


def matched_log_p(sums: Floats) -> Floats:
    """Returns each group's log chance of so high a total, if each cluster's labels were shuffled."""
    kinds, counts = np.unique(np.sort(sums, axis=1), axis=0, return_counts=True)
    moments = logsumexp(_TILTS[:, None, None] * kinds, axis=2, b=1 / sums.shape[1]) @ counts
    return np.minimum((moments[:, None] - _TILTS[:, None] * sums.sum(axis=0)).min(axis=0), 0)


def matched_excess(values: Floats, cluster: Indices, groups: list[int]) -> tuple[float, float, float]:
    """Returns how far these groups' values lie above the others', in points, with a 95% interval."""
    lead = values[:, groups].mean(axis=1) - np.delete(values, groups, axis=1).mean(axis=1)
    sample = Sample(lead, cluster, int(cluster.max()) + 1)
    ahead, behind = (intervals.share(sample.scored(np.maximum(sign * lead, 0))) for sign in (1, -1))
    low, high = intervals.difference_bounds(ahead, behind, ALPHA)
    return POINTS * float(lead.mean()), POINTS * low, POINTS * high


class RandomSlices:
    """Tests whether some clusters are worse than clusters picked at random would be.

    Each is taken to vary as much as a single row does, which covers any dependence between its rows.
    """

    def __init__(self, losses: Sample) -> None:
        weights = 1 / losses.by_cluster(np.ones(len(losses)))[losses.cluster] / losses.clusters
        self.mean = float(weights @ losses.scores)
        self.spread = math.sqrt(float(weights @ (losses.scores - self.mean) ** 2))
        self._tilts = _TILTS / max(float(np.ptp(losses.scores)), 1e-9)
        values, places = np.unique(losses.scores, return_inverse=True)  # most scores have few values
        tilted = self._tilts[:, None] * (values - self.mean)
        self._moments = logsumexp(tilted, axis=1, b=np.bincount(places, weights))

    def log_p(self, mean: float, clusters: int) -> float:
        """Returns the log p for that many clusters, whose own means average `mean`."""
        return min(clusters * float((self._moments - self._tilts * (mean - self.mean)).min()), 0.0)


def exact_bounds(sample: Sample, alpha: float) -> tuple[float, float]:
    """Returns Clopper and Pearson's interval for a share, on its effective sample size."""
    measured = intervals.share(sample)
    # Korn and Graubard's allowance for having few clusters.
    shrink = critical_value(alpha, math.inf) / critical_value(alpha, measured.clusters - 1)
    size = (measured.effective_size or 0) * shrink**2
    hits, misses = size * measured.value, size * (1 - measured.value)
    low = float(betaincinv(hits, misses + 1, alpha)) if hits > 1e-9 else 0.0
    return low, float(betaincinv(hits + 1, misses, 1 - alpha)) if misses > 1e-9 else 1.0


def is_higher(own: Measured, rest: Measured, level: float) -> bool:
    """Whether `own` is above `rest`, at a level as small as a search's."""
    if intervals.difference_bounds(own, rest, level)[0] <= 0:
        return False
    if own.effective_size is None or rest.effective_size is None:
        return True
    # So far out, Wilson's interval is too narrow for a rare event, and the likelihood ratio is not.
    shares, sizes = np.array([own.value, rest.value]), np.array([own.effective_size, rest.effective_size])
    pooled = np.average(shares, weights=sizes)
    deviance = 2 * sizes @ (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))
    return bool(deviance > critical_value(level, math.inf) ** 2)


def misranked(scores: Sample, confidence: Floats) -> tuple[float, float]:
    """Returns the share of pairs of a right and a wrong answer where the wrong is surer, and its error.

    A tie counts half, so a confidence that tells nothing gives one half. This is 1 - AUROC.
    """
    wrong = scores.scores < 0.5
    if wrong.all() or not wrong.any():
        raise TooLittleData("it takes both right and wrong answers")

    def below(values: Floats, among: Floats) -> Floats:
        ranked = np.sort(among)
        return (np.searchsorted(ranked, values, "left") + np.searchsorted(ranked, values, "right")) / (
            2 * len(among)
        )

    share = float(below(confidence[wrong], confidence[~wrong]).mean())
    influence = np.where(
        wrong,
        (below(confidence, confidence[~wrong]) - share) / wrong.sum(),
        (1 - below(confidence, confidence[wrong]) - share) / (~wrong).sum(),
    )
    # Tied confidences have no spread of their own, so a few mistakes must not look like many.
    floor = sum(1 / (12 * side.sum()) for side in (wrong, ~wrong))
    return share, math.sqrt(
        max(intervals.cluster_variance(scores.by_cluster(influence), scores.clusters), floor)
    )


@dataclass(frozen=True)
class Significant:
    index: int  # among the contrasts given
    low: float
    high: float
    p: float  # Bonferroni-adjusted


def significant_contrasts(contrasts: Sequence[Contrast]) -> list[Significant]:
    """Returns the significant contrasts, with joint intervals. Any false one has chance 2 ALPHA at most."""
    findings = []
    for index, contrast in enumerate(contrasts):
        if contrast.standard_error <= 1e-12:  # the same people under two names, or constant scores
            continue
        tests = len(contrasts) * contrast.looks
        p = tests * two_sided_p(contrast.gap / contrast.standard_error, contrast.degrees_of_freedom)
        if p < 2 * ALPHA:
            reach = critical_value(ALPHA / tests, contrast.degrees_of_freedom) * contrast.standard_error
            findings.append(Significant(index, contrast.gap - reach, contrast.gap + reach, p))
    return findings
