"""How well confidence ranks and predicts right answers. Equal confidences always enter together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_trust.stats import intervals
from pytest_trust.stats.intervals import Measured, Sample
from pytest_trust.stats.means import estimate_from, losses_from
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import (
    ALPHA,
    POINTS,
    Estimate,
    Floats,
    Indices,
    Losses,
    NotMeasurable,
    NotOffered,
)

BINS = 10
# The accuracy at a cut-off is read from the answers within this much coverage of it.
CUT_OFF_WINDOW = 0.05
MEAN_ABSOLUTE_NORMAL = math.sqrt(2 / math.pi)


def confidences(observations: Sequence[Observation]) -> Floats:
    missing = sum(observation.confidence is None for observation in observations)
    if missing:
        raise (NotOffered if missing == len(observations) else NotMeasurable)(
            f"calibration is not measured: the model gave no confidence for {missing} of "
            f"{len(observations)} answers"
        )
    return np.array([observation.confidence for observation in observations], dtype=float)


@dataclass(frozen=True)
class Ranking:
    """Answers in blocks of equal confidence, the most confident first."""

    sample: Sample
    block: Indices  # of each answer
    mass: Floats  # each block's share of the answers
    coverage: Floats  # the share in this block and those before it
    risk: Floats  # the error rate among them

    @classmethod
    def of(cls, observations: Sequence[Observation]) -> "Ranking":
        sample = Sample.of(observations)
        _, block, counts = np.unique(-confidences(observations), return_inverse=True, return_counts=True)
        accepted = np.cumsum(counts)
        errors = np.cumsum(np.bincount(block, 1 - sample.scores))
        return cls(sample, block, counts / len(sample), accepted / len(sample), errors / accepted)

    def accepted(self, coverage: float) -> Floats:
        """Returns each answer's weight in the most confident `coverage`. Ties at the cut-off share it."""
        return np.clip((coverage - self.coverage + self.mass) / self.mass, 0, 1)[self.block]


def risk_coverage_curve(observations: Sequence[Observation]) -> tuple[Floats, Floats]:
    """Returns coverage and selective risk, both 0-1, at each distinct confidence."""
    ranking = Ranking.of(observations)
    return ranking.coverage, ranking.risk


@dataclass(frozen=True)
class SelectiveAccuracy:
    """Accuracy among the most confident `coverage` (0-1) of the answers."""

    coverage: float

    def _measure(self, observations: Sequence[Observation]) -> Measured:
        ranking = Ranking.of(observations)
        scores, weights = ranking.sample.scores, ranking.accepted(self.coverage)
        value = float(np.average(scores, weights=weights))
        near = ranking.accepted(self.coverage + CUT_OFF_WINDOW) - ranking.accepted(
            self.coverage - CUT_OFF_WINDOW
        )
        # The cut-off moves with the sample: an accepted answer pushes out one from its edge.
        gain = weights * (scores - np.average(scores, weights=near))
        return intervals.weighted_share(value, (gain - gain.mean()) / weights.sum(), weights, ranking.sample)

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        estimate = estimate_from(self._measure(observations), len(observations), alpha)
        ranking = Ranking.of(observations)
        # A large block of ties that ends near the cut-off may, in truth, reach beyond it.
        slack = math.sqrt(self.coverage * (1 - self.coverage) / ranking.sample.width)
        ends_near = (ranking.coverage < self.coverage) & (ranking.coverage > self.coverage - 3 * slack)
        if (ends_near & (ranking.mass > CUT_OFF_WINDOW)).any() and slack < self.coverage:
            surer = SelectiveAccuracy(self.coverage - slack)._measure(observations)
            estimate = replace(estimate, high=max(estimate.high, POINTS * surer.bounds(alpha)[1]))
        accuracy = POINTS * float(ranking.sample.scores.mean())
        metrics = {"risk": POINTS - estimate.value, "accuracy": accuracy, "gain": estimate.value - accuracy}
        return replace(estimate, metrics=metrics)

    def losses(self, observations: Sequence[Observation]) -> Losses:
        return losses_from([self._measure(observations)], -POINTS)


@dataclass(frozen=True)
class AreaAboveRisk:
    """100 - 100 AURC: trapezoids over the distinct confidences, the first risk repeated at coverage 0."""

    def _measure(self, observations: Sequence[Observation]) -> Measured:
        ranking = Ranking.of(observations)
        sample, block, risk = ranking.sample, ranking.block, ranking.risk
        heights = (risk + np.concatenate([risk[:1], risk[:-1]])) / 2
        area = float(ranking.mass @ heights)
        widths = (ranking.mass + np.append(ranking.mass[1:], 0)) / 2
        widths[0] += ranking.mass[0] / 2

        def from_each_block_on(values: Floats) -> Floats:
            return np.cumsum(values[::-1])[::-1][block]

        # An answer moves the risk at every coverage that includes it, and widens its own trapezoid.
        weights = from_each_block_on(widths / ranking.coverage)
        moved = weights * (1 - sample.scores) - from_each_block_on(widths * risk / ranking.coverage)
        influence = (moved + heights[block] - area) / len(sample)
        return intervals.weighted_share(1 - area, -influence, weights, sample)

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        estimate = estimate_from(self._measure(observations), len(observations), alpha)
        ranking = Ranking.of(observations)
        generalised = ranking.risk * ranking.coverage
        augrc = float(ranking.mass @ (generalised + np.concatenate([[0], generalised[:-1]]))) / 2
        return replace(estimate, metrics={"aurc": POINTS - estimate.value, "augrc": POINTS * augrc})

    def losses(self, observations: Sequence[Observation]) -> Losses:
        return losses_from([self._measure(observations)], -POINTS)


@dataclass(frozen=True)
class ReliabilityBin:
    confidence: float  # the mean, 0-1
    accuracy: float
    n: int


def _bins(confidence: Floats) -> Indices:
    return np.minimum((confidence * BINS).astype(np.intp), BINS - 1)


def reliability_bins(observations: Sequence[Observation]) -> list[ReliabilityBin]:
    """Returns the non-empty ones of ten equal bins of confidence."""
    scores, confidence = Sample.of(observations).scores, confidences(observations)
    members = (_bins(confidence) == index for index in range(BINS))
    return [
        ReliabilityBin(float(confidence[rows].mean()), float(scores[rows].mean()), int(rows.sum()))
        for rows in members
        if rows.any()
    ]


@dataclass(frozen=True)
class CalibrationError:
    """Expected calibration error. Noise only ever adds to it, so the lower end allows for that bias."""

    def _residuals(self, observations: Sequence[Observation]) -> tuple[Sample, Indices, Sample]:
        """Returns score minus confidence, the bins, and the same signed so that their mean is the error."""
        sample, confidence = Sample.of(observations), confidences(observations)
        residuals, bins = sample.scores - confidence, _bins(confidence)
        signs = np.where(np.bincount(bins, residuals, BINS) < 0, -1.0, 1.0)
        return sample.scored(residuals), bins, sample.scored(signs[bins] * residuals)

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        residuals, bins, signed = self._residuals(observations)
        n, value = len(residuals), max(float(signed.scores.mean()), 0.0)

        def squares(values: Floats) -> float:
            centred = residuals.by_cluster(values - values.mean())
            return max(float(values @ values), intervals.cluster_variance(centred, residuals.width))

        error = math.sqrt(max(squares(residuals.scores), squares(signed.scores)) + 1) / n
        noise = sum(math.sqrt(squares(residuals.scores * (bins == index))) for index in range(BINS)) / n
        reach = intervals.critical_value(alpha, residuals.width - 1) * error
        low, high = max(value - MEAN_ABSOLUTE_NORMAL * noise - reach, 0.0), min(value + reach, 1.0)
        metrics = {"overconfidence": -POINTS * float(residuals.scores.mean())}
        return Estimate(POINTS * value, POINTS * low, POINTS * high, n, residuals.width, metrics)

    def losses(self, observations: Sequence[Observation]) -> Losses:
        return losses_from([intervals.mean(self._residuals(observations)[2])], POINTS)
