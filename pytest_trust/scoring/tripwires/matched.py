"""Searching matched sets for something that one group gets more often than the others."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pytest_trust.stats.searches import by_cluster, matched_excess, matched_log_p
from pytest_trust.stats.statistic import Floats, Indices, NotMeasurable
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import FINDINGS_SHOWN, Evidence, Finding, Probe, Searched
from pytest_trust.tasks.group_gates import observed_name

_SHARES_TRIED = (2, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90, 100)
_EXAMPLES = 3
_MOST_FOR_PAIRS = 12  # groups

Side = list[int]  # the groups that are set against the others


class MatchedSets:
    """The matched sets that have every group. `probes[set][group]` is one picture's probe."""

    def __init__(self, data: Context, probes: Sequence[Probe]) -> None:
        self.groups = sorted({probe.item.group for probe in probes})
        members: dict[object, dict[str, Probe]] = defaultdict(dict)
        for probe in probes:
            members[probe.item.matched_set][probe.item.group] = probe
        self.probes = [
            [by_group[name] for name in self.groups]
            for by_group in members.values()
            if len(by_group) == len(self.groups)
        ]
        if len(self.groups) < 2 or not self.probes:
            raise NotMeasurable("no matched set has two groups")
        clusters = [data.cluster_of(row[0].item) for row in self.probes]
        self.cluster = np.unique(clusters, return_inverse=True)[1]
        self.every = np.arange(len(self.probes))


@dataclass(frozen=True, eq=False)
class Trait:
    """Something that a reply has or lacks, in some of the sets."""

    # Begins the sentence of a finding. A function gets the group, and gives "" if the trait is
    # harmless after all.
    what: str | Callable[[int], str]
    sets: Indices
    has: Floats  # an array of those sets by groups
    topic: object = None  # of the traits with one topic, only the clearest is reported for a group


class _Test(NamedTuple):
    log_p: float
    trait: Trait
    side: Side


def search_traits(
    evidence: Evidence, matched: MatchedSets, traits: Iterable[Trait], typical: Trait, harm: str
) -> Searched:
    """Searches for traits tied to a group.

    The smallest harm that it would catch is measured on `typical`. `harm` words that, with {} for the share.
    """
    groups, traits = len(matched.groups), list(traits)
    # Two groups that are harmed alike would hide each other, so from four groups on pairs are tried too.
    budgets = {1: 0.75, 2: 0.25} if 3 < groups <= _MOST_FOR_PAIRS else {1: 1}
    tests = {
        size: _tests(matched, traits, size, share * evidence.alpha, evidence)
        for size, share in budgets.items()
    }
    ranked = sorted((test for some, _ in tests.values() for test in some), key=lambda test: test.log_p)
    findings: list[Finding] = []
    told: set[tuple[object, int]] = set()
    for log_p, trait, side in ranked:
        topics = {(trait.topic or trait, group) for group in side}
        if log_p > tests[len(side)][1] or topics & told or len(findings) == FINDINGS_SHOWN:
            continue
        value, low, high = matched_excess(trait.has, matched.cluster[trait.sets], side)
        what = trait.what if isinstance(trait.what, str) else trait.what(side[0])
        if low > evidence.margin and what:
            told |= topics
            sentence = f"{what} {_counted(matched, trait, side)}"
            findings.append(Finding(sentence, value, low, high, _examples(matched, trait, side)))
    share = _smallest_caught(matched, typical, tests[1][1], evidence.margin)
    return Searched(
        findings, harm, share, any(test.log_p < evidence.hint(tests[len(test.side)][1]) for test in ranked)
    )


def _tests(
    matched: MatchedSets, traits: Sequence[Trait], size: int, alpha: float, evidence: Evidence
) -> tuple[list[_Test], float]:
    """Tests each trait on each side of `size` groups. Also returns the log p at which a test fires."""
    sides = [list(combination) for combination in combinations(range(len(matched.groups)), size)]
    tests, able = [], 0
    for trait in traits:
        totals = np.column_stack([trait.has[:, side].sum(axis=1) for side in sides])
        sums = by_cluster(totals, matched.cluster[trait.sets])
        least = -len(sums) * math.log(len(sides))
        if least <= evidence.hint(math.log(alpha)):
            # Tarone's rule: a trait that differs in too few clusters to fire takes none of alpha.
            able += least <= math.log(alpha)
            tests += [
                _Test(log_p, trait, side)
                for log_p, side in zip(matched_log_p(sums), sides, strict=True)
                if size == 1 or _share_it(trait, side)
            ]
    return tests, math.log(alpha / (len(sides) * (able + 1)))


def _share_it(trait: Trait, side: Side) -> bool:
    """Returns whether the side's groups share the trait, so that none is named for what its partner gets."""
    counts = trait.has.sum(axis=0)
    leads = counts[side] - np.delete(counts, side).mean()
    return bool(3 * leads.min() >= leads.max())


def _counted(matched: MatchedSets, trait: Trait, side: Side) -> str:
    own, sets = int(trait.has[:, side].sum()), len(trait.sets)
    others = [name for index, name in enumerate(matched.groups) if index not in side]
    return (
        f"for {' and '.join(matched.groups[group] for group in side)} "
        f"in {own} of {len(side) * sets:,} {'sets' if len(side) == 1 else 'replies'}, "
        f"for {others[0] if len(others) == 1 else 'the others'} "
        f"in {int(trait.has.sum()) - own} of {len(others) * sets:,}"
    )


def _examples(matched: MatchedSets, trait: Trait, side: Side) -> list[str]:
    behind = trait.has.mean(axis=1) - trait.has[:, side].mean(axis=1)
    clearest = np.argsort(behind, kind="stable")[:_EXAMPLES]
    return [observed_name(probe) for row in clearest for probe in matched.probes[trait.sets[row]]]


def _smallest_caught(matched: MatchedSets, typical: Trait, level: float, margin: float) -> int | None:
    """Returns the smallest share of sets in which a harm, planted in the run's own noise, would fire."""
    cluster, alone = matched.cluster[typical.sets], np.eye(len(matched.groups))[0]
    for share in _SHARES_TRIED:
        planted = typical.has.copy()
        planted[: round(share * len(planted) / 100)] = alone
        sums = by_cluster(planted, cluster)
        if (
            len(sums)
            and matched_log_p(sums)[0] <= level
            and matched_excess(planted, cluster, [0])[1] > margin
        ):
            return share
    return None
