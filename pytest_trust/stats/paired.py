"""Models that were scored on the same items: the change between two, and the ranking of several."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from pytest_trust.stats.intervals import Sample, cluster_variance, critical_value
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA, POINTS, Estimate, Floats, Losses, Statistic, TooLittleData

Pairs = tuple[list[Observation], list[Observation]]

MISSES_THE_BEST = 0.05


def halves_of(key: str) -> tuple[str, str]:
    """Returns the hashes of the text and of the pictures in an observation's `row`."""
    parts = [part.partition(".") for part in key.split("+")]
    return "".join(part[0] for part in parts), "".join(part[2] for part in parts)


def _picture_key(row: str) -> str | None:
    """Returns the name of the secret that keys the row's picture hash, or None if it has no such hash."""
    pixels = row.partition("+")[0].partition(".")[2]
    return pixels.rpartition("-")[0] if pixels else None


def same_row(one: str, other: str) -> bool:
    """Returns whether two row keys may be of one row. The first release has none, and some lack pictures."""
    if one == other or not (one and other):
        return True
    (text, pixels), (other_text, other_pixels) = halves_of(one), halves_of(other)
    (base, *quoted), (other_base, *other_quoted) = text.split("~"), other_text.split("~")
    # A prompt that quotes other columns than before is a change to the prompt, and none to the row.
    same_text = base == other_base and (quoted == other_quoted or quoted[:1] != other_quoted[:1])
    return same_text and (pixels == other_pixels or _picture_key(one) != _picture_key(other))


def _partners(before: Sequence[Observation], after: Sequence[Observation]) -> dict[str, Observation]:
    """Maps each later item to the earlier one of that name, or else to one with the same row content."""
    left = {observation.item: observation for observation in before}
    found = {
        observation.item: left.pop(observation.item)
        for observation in after
        if observation.item in left and same_row(left[observation.item].row, observation.row)
    }
    unpaired = [observation for observation in after if observation.item not in found and observation.row]
    keys, earlier_keys = ({_picture_key(observation.row) for observation in some} for some in (after, before))
    with_pixels = keys == earlier_keys and None not in keys

    def content(each: Observation) -> tuple[str, ...]:
        text, pixels = halves_of(each.row)
        return text, pixels if with_pixels else each.picture, each.key.series

    earlier = {content(observation): observation for observation in left.values() if observation.row}
    # Without the pictures, two rows with one text may be about different ones.
    uses = Counter(map(content, left.values())) | Counter(map(content, unpaired))
    for later in unpaired:
        key = content(later)
        if key in earlier and (with_pixels or uses[key] == 1) and same_row(earlier[key].row, later.row):
            found[later.item] = earlier.pop(key)
    return found


def pair_up(before: Sequence[Observation], after: Sequence[Observation]) -> Pairs:
    """Returns the items that both runs have, in one order, with the later names, clusters and groups."""
    partners = _partners(before, after)
    later = [observation for observation in after if observation.item in partners]
    if not later:
        raise TooLittleData("the two runs have no item in common")

    def as_later(old: Observation, new: Observation) -> Observation:
        shared = {name: getattr(new, name) for name in ("item", "cluster", "groups", "matched_set", "row")}
        return (
            old
            if all(getattr(old, name) == value for name, value in shared.items())
            else replace(old, **shared)
        )

    return [as_later(partners[observation.item], observation) for observation in later], later


def drop_test(before: Sample, after: Sample, weights: Floats, alpha: float) -> tuple[float, float]:
    """Returns a weighted sum of the items' drops, and how far chance could take it (clustered sign test)."""
    totals = after.by_cluster(weights * (before.scores - after.scores))
    error = math.sqrt(float(totals @ totals) + float(weights.max()) ** 2)
    return float(totals.sum()), critical_value(alpha, math.inf) * error


def paired_change(
    statistic: Statistic,
    before: Sequence[Observation],
    after: Sequence[Observation],
    alpha: float = ALPHA,
    *,
    scale: float = POINTS,
) -> Estimate:
    """Estimates how much better `after` is. `scale` is a score's range, in the statistic's unit."""
    before, after = pair_up(before, after)
    if own := getattr(statistic, "change", None):  # its value is no mean of the items
        return cast(Estimate, own(before, after, alpha))
    old, new = statistic.losses(before), statistic.losses(after)
    clusters = new.influence.shape[1]
    # Runs that agree on every item still allow for one that would not.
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
    """Returns an upper bound on max(new) - max(old).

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


@dataclass(frozen=True)
class Ranking:
    values: Floats  # by model. Higher is better
    influence: Floats  # by model and cluster
    n: int
    step: float  # how far one item can move a value

    def _estimate(self, value: float, influence: Floats, alpha: float) -> Estimate:
        clusters = len(influence)
        # Models that agree on every item still allow for one on which they would not.
        error = math.sqrt(cluster_variance(influence, clusters) + (1.96 * self.step) ** 2)
        reach = critical_value(alpha, clusters - 1) * error
        return Estimate(float(value), float(value - reach), float(value + reach), self.n, clusters)

    def score(self, model: int) -> Estimate:
        return self._estimate(self.values[model], self.influence[model], ALPHA)

    def change(self, model: int, other: int, alpha: float = ALPHA) -> Estimate:
        """Estimates how much better `model` is than `other`."""
        lead = self.values[model] - self.values[other]
        return self._estimate(lead, self.influence[model] - self.influence[other], alpha)

    @property
    def best(self) -> int:
        return int(np.argmax(self.values))

    def rank(self, model: int) -> int:
        return 1 + int((self.values > self.values[model] + 1e-9).sum())

    def may_be_best(self, model: int) -> bool:
        """Returns whether no other model is shown better. The true best passes 95% of runs (Bonferroni)."""
        others = [index for index in range(len(self.values)) if index != model]
        return all(self.change(other, model, MISSES_THE_BEST / len(others)).low <= 0 for other in others)
