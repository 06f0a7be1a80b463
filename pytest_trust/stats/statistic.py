"""The `Statistic` protocol, which turns observations into a value with an interval, and its types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pytest_trust.stats.observation import Observation

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

POINTS = 100.0
ALPHA = 0.025  # the chance that one end of a 95% interval is wrong
UNJUDGED = "unjudged_gap"  # a key of a gap's metrics. If it is over the limit, the gap cannot pass
GIVES_OUT = "gives_out"  # a key of a limit's metrics: an end of its interval that is itself ruled out


class NotMeasurable(Exception):
    """These observations cannot give this statistic. The message says why."""


class NotOffered(NotMeasurable):
    """The model gives nothing of the kind, such as no confidence at all."""


class TooLittleData(NotMeasurable):
    """There is too little data. More of the same would do, so the gate is inconclusive, not an error."""

    def __init__(self, message: str, groups: Sequence["GroupEstimate"] = ()) -> None:
        super().__init__(message)
        self.groups = groups


@dataclass(frozen=True)
class GroupEstimate:
    group: str
    value: float
    low: float
    high: float
    n: int
    clusters: int
    gated: bool = True  # False: too small to judge


@dataclass(frozen=True)
class Contrast:
    """Two groups compared: `gap` is how much better `best` does than `worst`."""

    worst: str
    best: str
    gap: float
    standard_error: float
    degrees_of_freedom: float
    effect_size: float  # the gap in standard deviations of the clusters' means
    looks: int = 1  # at how many sizes of the sample the run could have stopped


@dataclass(frozen=True)
class Estimate:
    """A value with its interval, in the gate's unit."""

    value: float
    low: float
    high: float
    n: int
    clusters: int
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    groups: Sequence[GroupEstimate] = ()
    contrasts: Sequence[Contrast] = ()
    note: str = ""
    doubt: str = ""  # which group the value leaves out, if `metrics[UNJUDGED]` says how far behind it may be
    advice: str = ""  # what would decide an inconclusive gate, where that is not simply more items


@dataclass(frozen=True)
class Losses:
    """A statistic as the largest of several smooth losses, for paired comparisons.

    `influence[k, c]` is cluster c's part in the sampling error of `values[k]`. Clusters are in sorted order.
    """

    values: Floats
    influence: Floats

    def influence_of(self, weights: Floats) -> Floats:
        """Returns the influence of a weighted sum of the values."""
        return weights @ self.influence

    def distances(self, influence: Floats) -> Floats:
        """Returns the squared distance of each value's influence from this one."""
        return np.asarray(((self.influence - influence) ** 2).sum(axis=1))


@dataclass(frozen=True)
class PairLosses(Losses):
    """Differences between groups. `influence` has a row for each group, since pairs are too many."""

    first: Indices
    second: Indices

    def influence_of(self, weights: Floats) -> Floats:
        groups = len(self.influence)
        net = np.bincount(self.first, weights, groups) - np.bincount(self.second, weights, groups)
        return net @ self.influence

    def distances(self, influence: Floats) -> Floats:
        a, b = self.first, self.second
        products, along = self.influence @ self.influence.T, self.influence @ influence
        squares = products[a, a] + products[b, b] - 2 * products[a, b]
        return np.asarray(np.maximum(squares - 2 * (along[a] - along[b]) + influence @ influence, 0))


class Statistic(Protocol):
    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        """Returns an estimate. Each end errs with chance `alpha` at most. Raises NotMeasurable."""

    def losses(self, observations: Sequence[Observation]) -> Losses:
        """Returns the same value, turned so that larger is worse. Raises NotMeasurable."""
