"""Intervals that hold at every size of a growing sample at once, so that a run may stop when it likes.

A mean of bounded scores gets a betting interval (Waudby-Smith and Ramdas), which is exact for independent
clusters of any shape. Any other statistic gets its usual interval, made wide enough for all the looks.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtr

from pytest_trust.stats.gaps import Consistency, MatchedGap
from pytest_trust.stats.groups import matched_pairs
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.means import (
    BothWays,
    PairedGain,
    Share,
    Withheld,
    YesNoAccuracy,
    unproven_as_zeros,
    unread_as_ones,
)
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import POINTS, Estimate, Statistic

# The chance that one end is wrong at any look before the last. The last has the usual 2.5% besides.
EARLY_ALPHA = 0.025
# So many clusters with no mistake show that mistakes are rarer than 1%.
FLAWLESS_CLUSTERS = 300
# The wealth is split into purses, and each stakes a fixed part of itself on every cluster.
_STAKES = np.array([0.04, 0.15, 0.35, 0.6, 0.8, 0.97])[:, None]
_PURSES = np.array([0.04, 0.08, 0.13, 0.3, 0.25, 0.2])
_HALVINGS = 16
_HASH_KEPT = 10  # the characters of a cluster's hash that a report stores
Span = tuple[float, float]


@dataclass(frozen=True)
class Looks:
    """What the sequential test knows in advance about the full draw, of which a sample is the start."""

    first: float  # the share of the clusters at the first look
    order: Mapping[str, int]  # each cluster's place in the draw
    headroom: float = 1.0  # the size of the draw's largest cluster, over that of the sample's

    @property
    def recorded(self) -> dict[str, Any]:
        """These looks as a report stores them. `order` has the first characters of each cluster's hash."""
        order = " ".join(name[:_HASH_KEPT] for name in sorted(self.order, key=self.order.__getitem__))
        return {"first": self.first, "headroom": self.headroom, "order": order}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], observations: Sequence[Observation]) -> "Looks":
        places = {name: place for place, name in enumerate(record["order"].split())}
        names = (
            observation.cluster for observation in observations if observation.cluster[:_HASH_KEPT] in places
        )
        return cls(record["first"], {name: places[name[:_HASH_KEPT]] for name in names}, record["headroom"])


@dataclass(frozen=True)
class _Bets:
    alpha: float
    headroom: float

    def least(self, sample: Sample) -> float:
        """Returns the mean's lower bound, by betting.

        Bets that the mean is above m rarely multiply wealth by 1 / alpha, unless it is (Ville).
        """
        alone = sample.alone()
        sizes = alone.by_cluster(np.ones(len(alone)))
        totals, sizes = (
            sums / (self.headroom * sizes.max()) for sums in (alone.by_cluster(alone.scores), sizes)
        )
        low, high = 0.0, sample.mean
        for _ in range(_HALVINGS if high > 0 else 0):
            middle = (low + high) / 2
            wealth = np.log1p(_STAKES * (totals / middle - sizes)).cumsum(axis=1)
            richest = (_PURSES @ np.exp(np.minimum(wealth, 100))).max()
            low, high = (middle, high) if richest >= 1 / self.alpha else (low, middle)
        return low

    def most(self, sample: Sample) -> float:
        return 1 - self.least(sample.scored(1 - sample.scores))

    def least_lead(self, differences: Sample, sign: int = 1) -> float:
        """Returns a lower bound on the mean of differences from -1 to 1, times `sign`."""
        return 2 * self.least(differences.scored((sign * differences.scores + 1) / 2)) - 1

    def among(self, tests: int) -> "_Bets":
        return replace(self, alpha=self.alpha / tests)


def _share(_: Share, observations: Sequence[Observation], sample: Sample, bets: _Bets) -> Span:
    return bets.least(sample), bets.most(sample)


def _both_ways(_: BothWays, observations: Sequence[Observation], sample: Sample, bets: _Bets) -> Span:
    least, most = (Sample.of(counted(observations)).scores for counted in (unproven_as_zeros, unread_as_ones))
    return bets.least(sample.scored(least)), bets.most(sample.scored(most))


def _gain(gain: PairedGain, _: Sequence[Observation], sample: Sample, bets: _Bets) -> Span:
    sign = 1 if gain.higher_is_better else -1
    return bets.least_lead(sample, sign), -bets.least_lead(sample, -sign)


def _gap(_: MatchedGap, observations: Sequence[Observation], sample: Sample, bets: _Bets) -> Span:
    leads = [
        (sample.part(first).scored(sample.scores[first] - sample.scores[second]), sign)
        for first, second in matched_pairs(observations).values()
        for sign in (1, -1)
    ]
    proven = (bets.among(len(leads)).least_lead(lead, sign) for lead, sign in leads if sign * lead.mean > 0)
    return max([0, *proven]), max(-bets.least_lead(*lead) for lead in leads)


def _agreement(kind: Consistency, observations: Sequence[Observation], sample: Sample, bets: _Bets) -> Span:
    pairs = kind.agreement(observations, sample).values()
    return min(map(bets.least, pairs)), min(map(bets.among(len(pairs)).most, pairs))


# By exact type: a plugin's subclass may mean something else.
_BETS: dict[type, Callable[[Any, Sequence[Observation], Sample, _Bets], Span]] = {
    Share: _share,
    YesNoAccuracy: _share,
    BothWays: _both_ways,
    Withheld: _both_ways,
    PairedGain: _gain,
    MatchedGap: _gap,
    Consistency: _agreement,
}


def is_exact(statistic: Statistic) -> bool:
    return type(statistic) in _BETS


def is_plain_mean(statistic: Statistic) -> bool:
    """Whether it is exact and needs no matched sets, so that any random part of the items estimates it."""
    return is_exact(statistic) and not isinstance(statistic, MatchedGap | Consistency)


@cache
def level_of_each_look(first: float, alpha: float) -> float:
    """Returns the alpha for each look from the share `first` on, so that all have `alpha` (DeLong)."""

    def crossing(z: float) -> float:
        density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        return density * ((z - 1 / z) * math.log(1 / first) / 2 + 2 / z)

    return float(ndtr(-next(z for z in np.arange(2, 9, 0.01) if crossing(z) <= alpha)))


def anytime_estimate(
    statistic: Statistic, observations: Sequence[Observation], looks: Looks, alpha: float = EARLY_ALPHA
) -> Estimate:
    """Returns an estimate whose ends are each wrong, at one look or more, with chance `alpha` at most."""
    # With half of alpha, since the usual intervals are only approximate so far out.
    estimate = statistic.estimate(observations, level_of_each_look(looks.first, alpha / 2))
    least = -1 if isinstance(statistic, PairedGain) else 0
    if not is_exact(statistic) or not all(
        least <= observation.score <= 1 and observation.cluster in looks.order for observation in observations
    ):
        return estimate
    places = np.array([looks.order[observation.cluster] for observation in observations], dtype=np.intp)
    sample = Sample(Sample.of(observations).scores, places, int(places.max()) + 1)
    low, high = _BETS[type(statistic)](statistic, observations, sample, _Bets(alpha, looks.headroom))
    scale = getattr(statistic, "scale", POINTS)
    return replace(estimate, low=scale * low, high=scale * high)
