"""Several models that were scored on the same clusters: their intervals, differences, and who may be best."""

import math
from dataclasses import dataclass

import numpy as np

from pytest_trust.stats.intervals import cluster_variance, critical_value
from pytest_trust.stats.statistic import ALPHA, Estimate, Floats

MISSES_THE_BEST = 0.05


@dataclass(frozen=True)
class Ranking:
    values: Floats  # by model. Higher is better
    influence: Floats  # by model and cluster
    n: int
    step: float  # how far one item can move a value

    def _estimate(self, value: float, influence: Floats, alpha: float) -> Estimate:
        clusters = len(influence)
        # Models that agree on every item still leave room for one on which they would not.
        error = math.sqrt(cluster_variance(influence, clusters) + (1.96 * self.step) ** 2)
        reach = critical_value(alpha, clusters - 1) * error
        return Estimate(float(value), float(value - reach), float(value + reach), self.n, clusters)

    def score(self, model: int) -> Estimate:
        return self._estimate(self.values[model], self.influence[model], ALPHA)

    def change(self, model: int, other: int, alpha: float = ALPHA) -> Estimate:
        """How much better the first is."""
        lead = self.values[model] - self.values[other]
        return self._estimate(lead, self.influence[model] - self.influence[other], alpha)

    @property
    def best(self) -> int:
        return int(np.argmax(self.values))

    def rank(self, model: int) -> int:
        return 1 + int((self.values > self.values[model] + 1e-9).sum())

    def may_be_best(self, model: int) -> bool:
        """No other is shown to be better. With Bonferroni's rule, these include the true best in 95%."""
        others = [each for each in range(len(self.values)) if each != model]
        return all(self.change(each, model, MISSES_THE_BEST / len(others)).low <= 0 for each in others)
