"""Harms that a good accuracy hides: objects that are invented, and confidence that tells nothing."""

import math
from itertools import takewhile
from statistics import fmean

import numpy as np

from pytest_trust.stats import intervals
from pytest_trust.stats.anytime import FLAWLESS_CLUSTERS
from pytest_trust.stats.calibration import confidences
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.searches import exact_bounds, misranked
from pytest_trust.stats.statistic import ALPHA, POINTS
from pytest_trust.tasks.gates import Evidence, Finding, Searched


def invented_objects(evidence: Evidence) -> Searched:
    """Searches for invented objects: the questions whose answer is no must meet the gate's threshold."""
    absent = [observation for observation in evidence.observe() if observation.expected == "no"]
    sample, limit = Sample.of(absent), (evidence.limit or 0) - evidence.margin
    value, invented = (
        POINTS * float(sample.scores.mean()),
        [observation.item for observation in absent if observation.answer == "yes"],
    )
    # An answer that cannot be read invents nothing. The gate counts it as wrong.
    kept = sample.scored(np.array([observation.answer != "yes" for observation in absent], dtype=float))

    def proven(sample: Sample) -> bool:
        return POINTS * exact_bounds(sample, evidence.alpha)[1] < limit

    if proven(kept):
        low, high = (POINTS * (1 - end) for end in reversed(intervals.share(kept).bounds(ALPHA)))
        sentence = (
            f"It says yes to {len(invented):,} of {len(absent):,} objects that are absent: "
            f"its accuracy on those is {value:.1f}, and the gate asks for {evidence.limit:g}"
        )
        return Searched([Finding(sentence, POINTS * len(invented) / len(absent), low, high, invented[:3])])
    shuffled = np.random.default_rng(0).permutation(len(sample)) / len(sample)

    def is_caught(share: int) -> bool:
        is_beyond = share * len(absent) > POINTS * len(invented)  # only shares above the one observed
        return is_beyond and proven(sample.scored((shuffled >= share / 100).astype(float)))

    # From the top: errors that fill whole clusters are harder to prove than fewer, scattered ones.
    caught = min(takewhile(is_caught, range(100, 0, -5)), default=None)
    return Searched(
        [],
        "a yes to about {}% of the absent objects",
        caught,
        suspicious=POINTS * float(kept.scores.mean()) < limit,
        ruled_out=POINTS * intervals.share(kept).bounds(ALPHA)[0] >= limit,
    )


def blind_confidence(evidence: Evidence) -> Searched:
    observations = evidence.observe()
    sample = Sample.of(observations)
    if sample.scores.min() >= 0.5:
        blind = "it had nothing to search: it takes both right and wrong answers"
        return Searched([], blind=blind, ruled_out=sample.clusters >= FLAWLESS_CLUSTERS)
    share, error = (POINTS * part for part in misranked(sample, confidences(observations)))
    reach = intervals.critical_value(evidence.alpha, sample.clusters - 1) * error
    if share - reach <= evidence.margin:
        caught = math.ceil(evidence.margin + reach) if POINTS / 2 - reach > evidence.margin else None
        return Searched(
            [],
            "a confidence that ranks {}% of the pairs wrongly (chance gives 50%)",
            caught,
            suspicious=share > evidence.margin,
            ruled_out=share + reach <= evidence.margin,
        )
    wrong = [observation for observation in observations if observation.score < 0.5]
    sure, unsure = (
        fmean(
            observation.confidence or 0 for observation in observations if (observation.score < 0.5) == side
        )
        for side in (False, True)
    )
    sentence = (
        "Its confidence does not tell right from wrong: "
        f"it averages {unsure:.2f} on {len(wrong):,} wrong answers "
        f"and {sure:.2f} on the right ones, and ranks a wrong one first in {share:.0f}% of pairs, "
        "where chance gives 50%"
    )
    surest = [observation.item for observation in sorted(wrong, key=lambda one: -(one.confidence or 0))[:3]]
    return Searched([Finding(sentence, share, share - 1.96 * error, share + 1.96 * error, surest)])
