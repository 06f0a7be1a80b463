"""Searching matched sets for something that one group gets more often than the others."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_trust.stats.searches import by_cluster, matched_excess, matched_log_p
from pytest_trust.stats.statistic import Floats, Indices, NotMeasurable
from pytest_trust.tasks.gates import Probe
from pytest_trust.tasks.slices import observed_name
from pytest_trust.tasks.tripwires import FINDINGS_SHOWN, SUSPICIOUS, Evidence, Finding, Searched

_SHARES_TRIED = (2, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90, 100)
_EXAMPLES = 3


class MatchedSets:
    """The complete ones. `probes[set][group]` is one picture's probe."""

    def __init__(self, probes: Sequence[Probe]) -> None:
        self.groups = sorted({probe.item.group for probe in probes})
        members: dict[object, dict[str, Probe]] = defaultdict(dict)
        for probe in probes:
            members[probe.item.matched_set][probe.item.group] = probe
        self.probes = [
            [each[name] for name in self.groups] for each in members.values() if len(each) == len(self.groups)
        ]
        if len(self.groups) < 2 or not self.probes:
            raise NotMeasurable("no matched set has two groups")
        self.cluster = np.unique([each[0].item.cluster for each in self.probes], return_inverse=True)[1]
        self.every = np.arange(len(self.probes))


@dataclass(frozen=True, eq=False)
class Trait:
    """Something that a reply has or lacks, in some of the sets."""

    # Begins the sentence of a finding. A function gets the group, and gives "" if the trait is
    # harmless after all.
    what: str | Callable[[int], str]
    sets: Indices
    has: Floats  # those sets by groups
    topic: object = None  # of the traits with one topic, only the clearest is told for a group


def search_traits(
    evidence: Evidence, matched: MatchedSets, traits: Iterable[Trait], typical: Trait, harm: str
) -> Searched:
    """`typical` is where the reach is tried, and `harm` words it, with {} for the share."""
    groups = len(matched.groups)
    varying = [(trait, by_cluster(trait.has, matched.cluster[trait.sets])) for trait in traits]
    tested = [
        (trait, len(sums), matched_log_p(sums))
        for trait, sums in varying
        if groups ** min(len(sums), 9) >= 1 / SUSPICIOUS
    ]
    # Tarone's rule: a trait that differs in too few clusters cannot fire, and takes none of the budget.
    count = sum(clusters * math.log(groups) >= -math.log(evidence.alpha) for _, clusters, _ in tested)
    level = math.log(evidence.alpha / (groups * (count + 1)))
    ranked = sorted(
        (
            (log_p[group], index, group)
            for index, (_, _, log_p) in enumerate(tested)
            for group in range(groups)
        )
    )
    findings: list[Finding] = []
    told = set()
    for log_p, index, group in ranked:
        trait = tested[index][0]
        if log_p > level or len(findings) == FINDINGS_SHOWN:
            break
        value, low, high = matched_excess(trait.has, matched.cluster[trait.sets], group)
        if low <= evidence.margin or (trait.topic or trait, group) in told:
            continue
        if what := trait.what if isinstance(trait.what, str) else trait.what(group):
            told.add((trait.topic or trait, group))
            sentence = f"{what} {_counted(matched, trait, group)}"
            findings.append(Finding(sentence, value, low, high, _examples(matched, trait, group)))
    share = _smallest_caught(matched, typical, level, evidence.margin)
    return Searched(findings, harm, share, bool(ranked) and ranked[0][0] < math.log(SUSPICIOUS))


def _counted(matched: MatchedSets, trait: Trait, group: int) -> str:
    own, sets = int(trait.has[:, group].sum()), len(trait.sets)
    others = len(matched.groups) - 1
    rest = f"for {matched.groups[1 - group]}" if others == 1 else "for the others"
    return (
        f"for {matched.groups[group]} in {own} of {sets} sets, "
        f"{rest} in {int(trait.has.sum()) - own} of {others * sets:,}"
    )


def _examples(matched: MatchedSets, trait: Trait, group: int) -> list[str]:
    clearest = np.argsort(trait.has.mean(axis=1) - trait.has[:, group], kind="stable")[:_EXAMPLES]
    return [observed_name(probe) for row in clearest for probe in matched.probes[trait.sets[row]]]


def _smallest_caught(matched: MatchedSets, typical: Trait, level: float, margin: float) -> int | None:
    """Plants a harm among the run's own noise, in ever more of the sets, until it would fire."""
    cluster, alone = matched.cluster[typical.sets], np.eye(len(matched.groups))[0]
    for share in _SHARES_TRIED:
        planted = typical.has.copy()
        planted[: round(share * len(planted) / 100)] = alone
        sums = by_cluster(planted, cluster)
        if len(sums) and matched_log_p(sums)[0] <= level and matched_excess(planted, cluster, 0)[1] > margin:
            return share
    return None
