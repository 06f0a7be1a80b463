"""Precision, recall and F1 for one answer that counts as positive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_trust.stats import intervals
from pytest_trust.stats.intervals import Measured, Sample
from pytest_trust.stats.means import estimate_from, losses_from
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA, POINTS, Estimate, Losses, NotMeasurable


def class_of(answer: str | None) -> str:
    return " ".join((answer or "").casefold().split()).rstrip(".")


@dataclass(frozen=True)
class ClassMetric:
    """A wrong reply to a negative row is a false alarm, unless it names another of the negative classes."""

    metric: str
    positive: str

    def _share(self, observations: Sequence[Observation]) -> tuple[Measured, int]:
        """The hits among the rows that the metric is about. For F1 that is the Jaccard index."""
        sample, expected = Sample.of(observations), [class_of(each.expected) for each in observations]
        negatives = set(expected) - {self.positive, ""}
        is_positive, is_right = np.array(expected) == self.positive, sample.scores == 1
        names_another = np.array([class_of(each.answer) in negatives for each in observations])
        hit, alarm = is_positive & is_right, ~(is_positive | is_right | names_another)
        counted = {"precision": hit | alarm, "recall": is_positive, "f1": is_positive | alarm}[self.metric]
        if not is_positive.any():
            raise NotMeasurable(f"none of its rows has the answer {self.positive!r}")
        if not counted.any():
            raise NotMeasurable(f"the model never answered {self.positive!r}, so it has no precision")
        rows = np.flatnonzero(counted)
        return intervals.share(sample.scored(hit.astype(float)).part(rows)), len(rows)

    def _turned(self, share: float) -> float:
        return 2 * share / (1 + share) if self.metric == "f1" else share

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        share = estimate_from(*self._share(observations), alpha, scale=1)
        value, low, high = (POINTS * self._turned(each) for each in (share.value, share.low, share.high))
        return replace(share, value=value, low=low, high=high)

    def losses(self, observations: Sequence[Observation]) -> Losses:
        share, _ = self._share(observations)
        slope = 2 / (1 + share.value) ** 2 if self.metric == "f1" else 1
        turned = replace(share, value=self._turned(share.value), influence=slope * share.influence)
        return losses_from([turned], -POINTS)
