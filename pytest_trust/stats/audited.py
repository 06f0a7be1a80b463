"""A share, corrected by a person's labels for a random part of each stratum.

This is stratified prediction-powered inference: the parser's mean over all items, plus its mean error on
those that were labelled. Errors are rare, so each direction gets a share's interval, not a normal one.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_trust.stats import intervals
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.means import MISREAD, UNREAD
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA, POINTS, Estimate, Statistic


@dataclass(frozen=True)
class Stratum:
    size: int
    drawn: Sequence[int]  # places among the observations


def audited_estimate(
    statistic: Statistic,
    observations: Sequence[Observation],
    strata: Sequence[Stratum],
    labels: Mapping[int, float],
) -> Estimate:
    """Returns the corrected estimate. An unlabelled drawn item keeps its score, and widens both ends."""
    drawn = [place for stratum in strata for place in stratum.drawn]

    def with_unknown(score: float | None) -> Estimate:
        unknown = {} if score is None else dict.fromkeys(drawn, score)
        return _corrected(statistic, observations, strata, {**unknown, **labels})

    estimate = with_unknown(None)
    if len(labels) == len(drawn):
        return estimate
    return replace(estimate, low=with_unknown(0.0).low, high=with_unknown(1.0).high)


def _corrected(
    statistic: Statistic,
    observations: Sequence[Observation],
    strata: Sequence[Stratum],
    labels: Mapping[int, float],
) -> Estimate:
    known, sample = list(observations), Sample.of(observations)
    shift, below, above = 0.0, [], []
    for stratum in strata:
        if len(stratum.drawn) == stratum.size:
            for place in labels.keys() & stratum.drawn:
                observation = known[place]
                known[place] = replace(
                    observation,
                    score=labels[place],
                    answer=None if observation.answer in (MISREAD, UNREAD) else observation.answer,
                )
            continue
        part, weight = sample.part(np.array(stratum.drawn)), POINTS * stratum.size / len(observations)
        errors = (
            np.array([labels.get(place, observations[place].score) for place in stratum.drawn]) - part.scores
        )
        reaches = np.zeros(2)  # down and up. The two kinds of error exclude each other, so their reaches add
        for sign, possible in ((1, part.scores < 1), (-1, part.scores > 0)):
            if possible.any():
                error = intervals.share(part.scored(np.maximum(sign * errors, 0)))
                low, high = error.bounds(ALPHA)
                shift += sign * weight * error.value
                reaches += weight * np.array([error.value - low, high - error.value])[::sign]
        below.append(reaches[0])
        above.append(reaches[1])
    whole = statistic.estimate(known, ALPHA)
    value = whole.value + shift
    low = value - math.hypot(whole.value - whole.low, *below)
    high = value + math.hypot(whole.high - whole.value, *above)
    value, low, high = (min(max(figure, 0.0), POINTS) for figure in (value, low, high))
    return replace(whole, value=value, low=low, high=high)
