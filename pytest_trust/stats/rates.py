"""Rates of a classifier or a matcher: precision, recall, F1, false matches and fairlearn's gaps.

For false matches, an observation is one subject in one group: the share of their pairs that match, and their
number of pairs. Each pair is in two observations, so pairs that share a subject count as related.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations

import numpy as np

from pytest_trust.stats import intervals
from pytest_trust.stats.gaps import GroupGap, Parts, largest_gap, pair_losses
from pytest_trust.stats.groups import group_estimate
from pytest_trust.stats.intervals import Measured, Sample, cluster_variance
from pytest_trust.stats.means import estimate_from, losses_from
from pytest_trust.stats.observation import WEIGHT, Observation
from pytest_trust.stats.statistic import (
    ALPHA,
    POINTS,
    UNJUDGED,
    Estimate,
    Floats,
    GroupEstimate,
    Indices,
    Losses,
    NotMeasurable,
    TooLittleData,
)

PER = 1000.0

_SIDES = {", true positives": True, ", true negatives": False}


def class_of(answer: str | None) -> str:
    return " ".join((answer or "").casefold().split()).rstrip(".")


@dataclass(frozen=True)
class ClassMetric:
    """Precision, recall or F1 for one class.

    A wrong reply to a negative row is a false alarm, unless it names another of the negative classes.
    """

    metric: str
    positive: str

    def _share(self, observations: Sequence[Observation]) -> tuple[Measured, int]:
        """Measures the share of hits among the rows that the metric counts: for F1, the Jaccard index."""
        sample = Sample.of(observations)
        expected = [class_of(observation.expected) for observation in observations]
        negatives = set(expected) - {self.positive, ""}
        is_positive, is_right = np.array(expected) == self.positive, sample.scores == 1
        names_another = np.array([class_of(observation.answer) in negatives for observation in observations])
        hit, alarm = is_positive & is_right, ~(is_positive | is_right | names_another)
        counted = {"precision": hit | alarm, "recall": is_positive, "f1": is_positive | alarm}[self.metric]
        if not is_positive.any():
            raise NotMeasurable(f"none of its rows has the answer {self.positive!r}")
        if not counted.any():
            raise NotMeasurable(f"the model never answered {self.positive!r}, so it has no precision")
        rows = np.flatnonzero(counted)
        return intervals.share(sample.scored(hit.astype(float)).part(rows)), len(rows)

    def _turned(self, share: float) -> float:
        """Returns the metric for a share of hits. F1 follows from the Jaccard index."""
        return 2 * share / (1 + share) if self.metric == "f1" else share

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        share = estimate_from(*self._share(observations), alpha, scale=1)
        value, low, high = (POINTS * self._turned(figure) for figure in (share.value, share.low, share.high))
        return replace(share, value=value, low=low, high=high)

    def losses(self, observations: Sequence[Observation]) -> Losses:
        share, _ = self._share(observations)
        slope = 2 / (1 + share.value) ** 2 if self.metric == "f1" else 1
        turned = replace(share, value=self._turned(share.value), influence=slope * share.influence)
        return losses_from([turned], -POINTS)


def pair_rate(sample: Sample, pairs: Floats, rows: Indices) -> Measured:
    """Measures a rate over pairs. Its variance is Hoeffding's projection, which errs on the wide side."""
    own, weights = sample.part(rows), pairs[rows]
    rate = float(np.average(own.scores, weights=weights))
    influence = own.by_cluster(2 * weights * (own.scores - rate) / weights.sum())
    variance, subjects = cluster_variance(influence, own.clusters), own.clusters
    # Two people who look alike match in all their photographs, so only pairs of people count.
    most = min(subjects * (subjects - 1), float(weights.sum())) / 4
    size = min(rate * (1 - rate) / variance, most) if variance > 0 else most
    return Measured(rate, influence, subjects, max(size, 0.5))


def pair_counts(observations: Sequence[Observation]) -> Floats:
    return np.array([observation.details[WEIGHT] for observation in observations], dtype=float)


@dataclass(frozen=True)
class FalseMatchRate:
    """False matches per 1,000 pairs of different people."""

    higher_is_better: bool = False

    def _rate(self, observations: Sequence[Observation]) -> Measured:
        return pair_rate(Sample.of(observations), pair_counts(observations), np.arange(len(observations)))

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        return estimate_from(self._rate(observations), int(pair_counts(observations).sum()) // 2, alpha, PER)

    def losses(self, observations: Sequence[Observation]) -> Losses:
        return losses_from([self._rate(observations)], PER)


def inequity(rates: Sequence[float]) -> dict[str, float | None]:
    """Returns NIST's summaries of the groups' error rates. The first is None where a group has no error."""
    errors = np.array(rates, dtype=float)
    if len(errors) < 2 or not errors.any():
        return {"worst_over_geomean": None, "gini": None}
    ratio = float(errors.max() / np.exp(np.log(errors).mean())) if errors.min() > 0 else None
    spread = np.abs(errors[:, None] - errors).sum() / (2 * len(errors) * (len(errors) - 1) * errors.mean())
    return {"worst_over_geomean": ratio, "gini": float(spread)}


@dataclass(frozen=True)
class FalseMatches(GroupGap):
    """The largest gap between two groups, in false matches per 1,000 pairs."""

    def _rates(self, observations: Sequence[Observation]) -> tuple[Parts, Mapping[str, Measured]]:
        parts, pairs = self.parts(observations), pair_counts(observations)
        return parts, {group: pair_rate(parts.sample, pairs, rows) for group, rows in parts.rows.items()}

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        (parts, rates), pairs = self._rates(observations), pair_counts(observations)
        groups = [
            group_estimate(
                group, rates[group], int(pairs[rows].sum()) // 2, alpha, PER, gated=group in parts.gated
            )
            for group, rows in parts.rows.items()
        ]
        if len(parts.gated) < 2:
            raise TooLittleData(self._too_few(parts), groups)
        differences = [(rates[a], rates[b]) for a, b in combinations(parts.gated, 2)]
        value, low, high = largest_gap(differences, alpha, PER)
        return Estimate(value, low, high, int(pairs.sum()) // 2, parts.sample.width, {}, groups)

    def losses(self, observations: Sequence[Observation]) -> Losses:
        parts, rates = self._rates(observations)
        if len(parts.gated) < 2:
            raise TooLittleData(self._too_few(parts))
        return pair_losses({group: rates[group] for group in parts.gated}, self.pairs(parts.gated), PER)


@dataclass(frozen=True)
class EqualizedOdds(GroupGap):
    """The larger of the gaps in the rates of true positives and of false positives.

    A group is shown with its rate of true negatives, so that higher is better for both.
    """

    positive: str = ""

    def parts(self, observations: Sequence[Observation]) -> Parts:
        whole = super().parts(observations)
        actual = np.array([observation.expected == self.positive for observation in observations])
        chosen = np.array([observation.answer == self.positive for observation in observations])
        rows = {
            group + side: some
            for side, is_positive in _SIDES.items()
            for group, own in whole.rows.items()
            if len(some := own[actual[own] == is_positive])
        }
        gated = [group + side for side in _SIDES for group in whole.gated if group + side in rows]
        return Parts(whole.sample.scored((actual == chosen).astype(float)), rows, gated)

    def pairs(self, gated: Sequence[str]) -> list[tuple[str, str]]:
        alike = ([name for name in gated if name.endswith(side)] for side in _SIDES)
        return [pair for some in alike for pair in combinations(some, 2)]

    def _too_few(self, parts: Parts) -> str:
        return (
            f"equalized odds need two groups of {self.attribute} with at least {self.min_clusters} subjects "
            "or clusters (min_subjects) that both have positive rows, or both negative ones"
        )

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        estimate = super().estimate(observations, alpha)
        metrics = dict(estimate.metrics)
        for side, name in zip(_SIDES, ("true_positive_gap", "false_positive_gap"), strict=True):
            rates = [group.value for group in estimate.groups if group.gated and group.group.endswith(side)]
            metrics[name] = max(rates) - min(rates) if len(rates) > 1 else None
        measured = {group.group for group in estimate.groups}
        for group in (group.group.rpartition(", ")[0] for group in estimate.groups if group.gated):
            for side, is_positive in _SIDES.items():
                if group + side not in measured:
                    doubt = f"{group} has no {'positive' if is_positive else 'negative'} row to compare"
                    return replace(estimate, metrics={**metrics, UNJUDGED: POINTS}, doubt=doubt)
        return replace(estimate, metrics=metrics)


@dataclass(frozen=True)
class SelectionRatio(GroupGap):
    """The lowest rate of positive decisions over the highest, in points. 80 is the four-fifths rule."""

    positive: str = ""

    def parts(self, observations: Sequence[Observation]) -> Parts:
        whole = super().parts(observations)
        chosen = np.array([observation.answer == self.positive for observation in observations], dtype=float)
        return replace(whole, sample=whole.sample.scored(chosen))

    def _rates(self, parts: Parts, groups: Sequence[GroupEstimate]) -> list[Measured]:
        rates = list(self._compared(parts, groups)[0].values())
        if not any(rate.value for rate in rates):
            raise NotMeasurable(
                f"the model never answered {self.positive!r} for a group, so there is no ratio"
            )
        return rates

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        parts = self.parts(observations)
        groups = self._described(parts, alpha)
        rates = self._rates(parts, groups)
        pairs, values = list(permutations(rates, 2)), [rate.value for rate in rates]
        low = min(intervals.ratio_bounds(*pair, alpha)[0] for pair in pairs)
        high = min(intervals.ratio_bounds(*pair, 2 * alpha / len(pairs))[1] for pair in pairs)
        value, low, high = (POINTS * ratio for ratio in (min(values) / max(values), low, min(high, 1.0)))
        estimate = Estimate(value, low, high, len(parts.sample), parts.sample.width, {}, groups)
        return self._with_doubt(estimate, parts)

    def _shortfall(self, own: Measured, others: Measured, alpha: float) -> float:
        return 1 - own.value / others.value if super()._shortfall(own, others, alpha) else 0

    def losses(self, observations: Sequence[Observation]) -> Losses:
        parts = self.parts(observations)
        rates = self._rates(parts, self._described(parts, ALPHA))
        top = max(rates, key=lambda measured: measured.value)
        ratios = np.array([rate.value / top.value for rate in rates])
        influence = np.array([rate.influence for rate in rates]) - np.outer(ratios, top.influence)
        return Losses(-POINTS * ratios, -POINTS * influence / top.value)
