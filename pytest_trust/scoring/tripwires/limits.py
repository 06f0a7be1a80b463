"""Searches a dial's replies for a group that gives out while another still holds."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from pytest_trust.stats import intervals
from pytest_trust.stats.curve import LOSS
from pytest_trust.stats.intervals import Measured, Sample
from pytest_trust.stats.limits import Limit
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA, POINTS, Floats, NotMeasurable
from pytest_trust.tasks.gates import FINDINGS_SHOWN, Finding, Searched
from pytest_trust.tasks.slices import Slice, Terms

_FEWEST = 8  # clusters of a group at a setting
_LOOKS = 2  # for the search having chosen how many to ask


def _measured(losses: Floats) -> Measured:
    return intervals.mean(Sample(losses, np.arange(len(losses)), len(losses)))


def sooner(observations: Sequence[Observation], slices: Sequence[Slice], terms: Terms) -> Searched:
    """Finds a group that provably loses more than the rest, at a setting where one of them still holds.

    A loss is against the group's own easy level, so it is the dial's doing.
    """
    limit = cast(Limit, terms.mean)
    curves = limit.curves(observations)
    level = terms.alpha / (len(curves) * len(limit.settings) * _LOOKS)
    findings, reaches = [], []
    for group in slices:
        curve, others = curves[group.labels], [curves[name] for name in curves if name != group.labels]
        proven = []
        for step in (step for step in curve.steps[1:] if others and curve.counts[step] >= _FEWEST):
            rest = np.concatenate([other.losses[step] for other in others])
            if len(rest) < _FEWEST or min(other.fitted[step] for other in others) > LOSS:
                continue
            own, theirs = _measured(curve.losses[step]), _measured(rest)
            gap, least = own.value - theirs.value, intervals.difference_bounds(own, theirs, level, 0)[0]
            reaches.append((group.labels, POINTS * (gap - least)))
            low, high = intervals.difference_bounds(own, theirs, ALPHA, 0)
            if least > 0 and own.value > LOSS and POINTS * low > terms.margin:
                sentence = (
                    f"{terms.who(group, own.clusters)}, it gives out sooner: at {limit.shown(step)} it has "
                    f"lost {POINTS * own.value:.0f} points, and with the others {POINTS * theirs.value:.0f}"
                )
                proven.append(Finding(sentence, POINTS * gap, POINTS * low, POINTS * high))
        findings += proven[:1]
    if not reaches:
        raise NotMeasurable(f"no setting has {_FEWEST} {terms.noun} of each of two groups")
    best = dict(sorted(reaches, key=lambda entry: -entry[1]))
    # A group that does lose is noisier than one that does not.
    reach = round(max(1.5 * float(np.median(list(best.values()))), terms.margin))
    findings.sort(key=lambda finding: -finding.value)
    harm = "a typical group that loses about {} points more than the others, where they still hold"
    return Searched(findings[:FINDINGS_SHOWN], harm, reach if reach <= POINTS else None)
