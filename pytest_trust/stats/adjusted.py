"""A gap between groups with other columns held equal.

Two groups are compared within each combination of those columns' values, and the differences are averaged
with Mantel and Haenszel's weights. Combinations that only one of the two has say nothing, and weigh nothing.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pytest_trust.stats import intervals
from pytest_trust.stats.gaps import Difference, GroupGap, Parts, largest_gap
from pytest_trust.stats.intervals import Measured
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA, Floats, Indices, NotMeasurable

# Two groups must share this part of their conditions, and each have so many subjects in those.
LEAST_OVERLAP, FEWEST_SHARING = 0.05, 10
_MOST_LEVELS = 12  # a column with more numbers than this is a measurement, and is cut into bands


class NoOverlap(NotMeasurable):
    def __init__(self, groups: tuple[str, str]) -> None:
        super().__init__("two groups do not overlap")
        self.groups = groups


def _levels(observations: Sequence[Observation], column: str) -> Indices:
    """An empty cell is a value of its own, as is each set of several."""
    cells = ["|".join(sorted(each.groups.get(column, ()))) for each in observations]
    names, levels = np.unique(cells, return_inverse=True)
    with suppress(ValueError):
        numbers = np.array([float(each.replace(",", ".") or "-inf") for each in names])[levels]
        if len(names) > _MOST_LEVELS and np.isfinite(numbers).any():
            bands = max(round(2 * len(cells) ** (1 / 3)), 2)
            edges = np.quantile(numbers[np.isfinite(numbers)], np.linspace(0, 1, bands + 1)[:-1])
            return np.searchsorted(edges, numbers, side="right")
    return levels


def _difference(gap: GroupGap, parts: Parts, strata: Indices, names: tuple[str, str]) -> Difference:
    scores, width = parts.sample.scores, int(strata.max()) + 1
    first, second = (parts.rows[name] for name in names)
    counts = [np.bincount(strata[rows], minlength=width).astype(float) for rows in (first, second)]
    both = np.maximum(counts[0] + counts[1], 1)
    weights = counts[0] * counts[1] / both
    sharing = min(parts.sample.part(rows[weights[strata[rows]] > 0]).clusters for rows in (first, second))
    if sharing < FEWEST_SHARING or np.minimum(*(each / each.sum() for each in counts)).sum() < LEAST_OVERLAP:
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
        return Measured(value, own.by_cluster(influence), own.clusters, None)

    return measured(first, counts[0]), measured(second, counts[1])


def adjusted_gap(
    gap: GroupGap, observations: Sequence[Observation], columns: Sequence[str], alpha: float = ALPHA
) -> tuple[float, float, float]:
    """The largest such gap, and the ends of its interval. Raises NoOverlap."""
    levels = np.stack([_levels(observations, column) for column in columns], axis=1)
    strata, parts = np.unique(levels, axis=0, return_inverse=True)[1].ravel(), gap.parts(observations)
    differences = [_difference(gap, parts, strata, names) for names in gap.pairs(parts.gated)]
    return largest_gap(differences, alpha, gap.mean.scale)
