"""The change in any statistic between two runs, paired item by item."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_trust.stats.intervals import critical_value
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA, POINTS, Estimate, Floats, Losses, Statistic, TooLittleData


def pair_up(
    before: Sequence[Observation], after: Sequence[Observation]
) -> tuple[list[Observation], list[Observation]]:
    """The items that both runs have, in one order and with the later run's clusters and groups."""
    earlier = {each.item: each for each in before}
    later = [each for each in after if each.item in earlier]
    if not later:
        raise TooLittleData("the two runs have no item in common")
    return [replace(earlier[each.item], cluster=each.cluster, groups=each.groups) for each in later], later


def paired_change(
    statistic: Statistic,
    before: Sequence[Observation],
    after: Sequence[Observation],
    alpha: float = ALPHA,
    *,
    scale: float = POINTS,
) -> Estimate:
    """How much better `after` is. `scale` is how far one item's score can move, in the statistic's unit."""
    before, after = pair_up(before, after)
    old, new = statistic.losses(before), statistic.losses(after)
    clusters = new.influence.shape[1]
    # Runs that agree on every item still leave room for one that would not.
    floor = (1.96 * scale / len(after)) ** 2
    value = float(old.values.max() - new.values.max())
    possible = max(POINTS, abs(value)) if scale == POINTS else np.inf
    return Estimate(
        value=value,
        low=-min(_largest_rise(old, new, alpha, clusters, floor), possible),
        high=min(_largest_rise(new, old, alpha, clusters, floor), possible),
        n=len(after),
        clusters=clusters,
    )


def _largest_rise(old: Losses, new: Losses, alpha: float, clusters: int, floor: float) -> float:
    """An upper bound on max(new) - max(old).

    Any of the old losses, and their mean, is at most their maximum, so each gives a bound. The best is
    taken, with `alpha` divided among them; the mean gets half, since it is the tightest for a fair model.
    """

    def bound(value: float, influence: Floats, chance: float) -> float:
        variances = new.distances(influence) * clusters / max(clusters - 1, 1)
        reach = critical_value(chance, clusters - 1) * np.sqrt(variances + floor)
        return float((new.values - value + reach).max())

    count = len(old.values)
    if count == 1:
        return bound(old.values[0], old.influence[0], alpha)
    largest = int(old.values.argmax())
    return min(
        bound(float(old.values.mean()), old.influence_of(np.full(count, 1 / count)), alpha / 2),
        bound(old.values[largest], old.influence_of(np.eye(1, count, largest)[0]), alpha / 2 / count),
    )
