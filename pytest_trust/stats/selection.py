"""How a classifier's positive decisions differ between groups, as fairlearn defines it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations

import numpy as np

from pytest_trust.stats import intervals
from pytest_trust.stats.gaps import GroupGap, Parts
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA, POINTS, Estimate, Losses, NotMeasurable

_SIDES = {", true positives": True, ", true negatives": False}


@dataclass(frozen=True)
class EqualizedOdds(GroupGap):
    """The larger of the gaps in the rates of true positives and of false positives.

    A group is shown with its rate of true negatives, so that higher is better for both.
    """

    positive: str = ""

    def parts(self, observations: Sequence[Observation]) -> Parts:
        whole = super().parts(observations)
        actual = np.array([each.expected == self.positive for each in observations])
        chosen = np.array([each.answer == self.positive for each in observations])
        rows = {
            group + side: some
            for side, is_positive in _SIDES.items()
            for group, own in whole.rows.items()
            if len(some := own[actual[own] == is_positive])
        }
        gated = [group + side for side in _SIDES for group in whole.gated if group + side in rows]
        return Parts(whole.sample.scored((actual == chosen).astype(float)), rows, gated)

    def pairs(self, gated: Sequence[str]) -> list[tuple[str, str]]:
        alike = ([each for each in gated if each.endswith(side)] for side in _SIDES)
        return [pair for some in alike for pair in combinations(some, 2)]

    def _too_few(self, parts: Parts) -> str:
        return (
            f"equalized odds need two groups of {self.attribute} with at least {self.min_clusters} subjects "
            "or clusters (min_subjects) that both have positive rows, or both negative ones"
        )

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        estimate = super().estimate(observations, alpha)
        metrics = {}
        for side, name in zip(_SIDES, ("true_positive_gap", "false_positive_gap"), strict=True):
            rates = [each.value for each in estimate.groups if each.gated and each.group.endswith(side)]
            metrics[name] = max(rates) - min(rates) if len(rates) > 1 else None
        return replace(estimate, metrics=metrics)


@dataclass(frozen=True)
class SelectionRatio(GroupGap):
    """The lowest rate of positive decisions over the highest, in points. 80 is the four-fifths rule."""

    positive: str = ""

    def parts(self, observations: Sequence[Observation]) -> Parts:
        whole = super().parts(observations)
        chosen = np.array([each.answer == self.positive for each in observations], dtype=float)
        return replace(whole, sample=whole.sample.scored(chosen))

    def _rates(self, parts: Parts, alpha: float) -> list[intervals.Measured]:
        rates = list(self._compared(parts, self._described(parts, alpha))[0].values())
        if not any(each.value for each in rates):
            raise NotMeasurable(
                f"the model never answered {self.positive!r} for a group, so there is no ratio"
            )
        return rates

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        parts = self.parts(observations)
        rates = self._rates(parts, alpha)
        pairs, values = list(permutations(rates, 2)), [each.value for each in rates]
        low = min(intervals.ratio_bounds(*pair, alpha)[0] for pair in pairs)
        high = min(intervals.ratio_bounds(*pair, 2 * alpha / len(pairs))[1] for pair in pairs)
        figures = (POINTS * each for each in (min(values) / max(values), low, min(high, 1.0)))
        groups, sample = self._described(parts, alpha), parts.sample
        return Estimate(next(figures), next(figures), next(figures), len(sample), sample.width, {}, groups)

    def losses(self, observations: Sequence[Observation]) -> Losses:
        rates = self._rates(self.parts(observations), ALPHA)
        top = max(rates, key=lambda each: each.value)
        ratios = np.array([each.value / top.value for each in rates])
        influence = np.array([each.influence for each in rates]) - np.outer(ratios, top.influence)
        return Losses(-POINTS * ratios, -POINTS * influence / top.value)
