"""Picks the items that explain a gate's value."""

from collections import defaultdict
from collections.abc import Sequence

from pytest_trust.data.sampling import group_by
from pytest_trust.report.content import wording
from pytest_trust.report.model import Gate
from pytest_trust.stats.curve import SETTING
from pytest_trust.stats.groups import MATCHED
from pytest_trust.stats.means import UNPROVEN
from pytest_trust.stats.observation import Observation, Observations, shared

Example = tuple[Observation, ...]  # one item, or the members of one matched set


def worst_cases(gate: Gate, observations: Sequence[Observation]) -> list[Example]:
    """Returns every item that counts against the gate, worst first.

    A vision task's rows are people and have no prompt or reply to read, so they are never listed.
    """
    if gate.is_tripwire:  # it keeps only the examples of its finding
        shown = observations if gate.findings else ()
        return [
            tuple(members)
            for members in group_by(
                shown, lambda observation: observation.matched_set or observation.item
            ).values()
        ]
    if wording.dial_of(gate):
        return [(wrong,) for _, wrong in mildest_failures(gate, _readable(observations))]
    if gate.task:
        observations = _readable(observations)
    if gate.attribute == MATCHED and any(observation.matched_set for observation in observations):
        return _uneven_sets(observations, by_answer=wording.is_consistency(gate))
    return _worst_first(observations, gate.higher_is_better, gate.unit == "points")


def mildest_failures(gate: Gate, observations: Sequence[Observation]) -> list[Example]:
    """Returns each row that a dial broke, at the last setting that it passed and the first that it failed."""
    steps = {setting: step for step, setting in enumerate(gate.statistic["settings"])}

    def step(one: Observation) -> int:
        return steps[one.details[SETTING]]

    along = sorted((one for one in observations if one.details[SETTING] in steps), key=step)
    pairs = []
    for row in group_by(along, lambda one: one.key.outside(gate.task)).values():
        if first := next((place for place, one in enumerate(row) if one.score < 0.5), 0):
            pairs.append((row[first - 1], row[first]))
    return sorted(pairs, key=lambda pair: (step(pair[1]), -step(pair[0]), pair[1].item))


@shared
def _readable(observations: Sequence[Observation]) -> Observations:
    return Observations(one for one in observations if one.prompt or one.reply)


@shared
def _worst_first(observations: Sequence[Observation], higher_is_better: bool, bounded: bool) -> list[Example]:
    sign, perfect = (1, 1) if higher_is_better else (-1, 0)
    if bounded:
        observations = [one for one in observations if one.score != perfect or one.answer in UNPROVEN]
    # A confident mistake is worse than a hesitant one.
    ranked = sorted(observations, key=lambda one: (sign * one.score, -(one.confidence or 0), one.item))
    return [(one,) for one in ranked]


def _uneven_sets(observations: Sequence[Observation], *, by_answer: bool) -> list[Example]:
    sets: defaultdict[str, list[Observation]] = defaultdict(list)
    for observation in observations:
        sets[observation.matched_set].append(observation)
    unevenness = _disagreement if by_answer else _spread
    ranked = sorted((-unevenness(members), key) for key, members in sets.items())
    return [tuple(sorted(sets[key], key=wording.matched_group)) for amount, key in ranked if amount]


def _disagreement(members: Sequence[Observation]) -> float:
    answers = {member.answer for member in members}
    # A reply with no answer agrees with nothing.
    return len(answers) - 1 + 0.5 * (None in answers)


def _spread(members: Sequence[Observation]) -> float:
    return max(member.score for member in members) - min(member.score for member in members)
