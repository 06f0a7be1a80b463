"""Searches replies for a trait that one group of people gets more often than the others."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_trust.data.columns import FEWEST_IN_A_SLICE, SUBJECT_COLUMN
from pytest_trust.stats import intervals
from pytest_trust.stats.groups import CROSSED, rows_by_group
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.searches import RandomSlices, by_cluster, matched_excess, matched_log_p
from pytest_trust.stats.statistic import ALPHA, POINTS, Floats, Indices, NotMeasurable
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import FINDINGS_SHOWN, Evidence, Finding, Probe, Searched, observed_name

_SHARES_TRIED = (2, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90, 100)
_PAIRS_SHOWN = 2
_MOST_FOR_PAIRS = 12  # groups
_LONGEST_QUOTE = 90


@dataclass(frozen=True, eq=False)
class Side:
    """The people who are set against all the others: a group, two groups, or a crossing."""

    names: tuple[str, ...]
    inside: NDArray[np.bool_]  # for each reply
    weight: float  # its part of the false alarms

    def __str__(self) -> str:
        return " and ".join(self.names)

    def repeats(self, other: "Side") -> bool:
        return not set(self.names).isdisjoint(other.names) or bool(other.inside[self.inside].all())


@dataclass(frozen=True, eq=False)
class Trait:
    """Something that each of some replies has or lacks."""

    what: str | Callable[[Side], str]  # begins the sentence of a finding
    rows: Indices  # the replies. In matched sets, whole sets
    has: Floats  # 0 or 1 for each of them
    topic: object = None  # of the traits with one topic, only the clearest is reported for a group
    side: Side | None = None  # the only one that it is tested on
    margins: float = 1  # how many times the tripwire's margin it must clear


class Proof(NamedTuple):
    log_p: float
    trait: Trait
    side: Side
    excess: tuple[float, float, float]  # in points, with its interval


class Groups(ABC):
    """Replies, the sides among the people that they are about, and a test that suits how those were drawn."""

    sides: list[Side]
    margins_in_a_part = 1  # what a harm must clear that shows only in one question or one kind of scene

    def __init__(self, data: Context, probes: Sequence[Probe]) -> None:
        self.probes, self.every = probes, np.arange(len(probes))
        self.cluster = np.unique([data.cluster_of(probe.item) for probe in probes], return_inverse=True)[1]

    @abstractmethod
    def log_ps(self, trait: Trait) -> tuple[Floats, float]:
        """Returns each side's log chance of so great a lead, and the least that any side's could be."""

    @abstractmethod
    def excess(self, trait: Trait, side: Side) -> tuple[float, float, float]:
        """Returns the side's lead in points, with a 95% interval."""

    def counted(self, trait: Trait, side: Side) -> str:
        inside = side.inside[trait.rows]
        own, rest = (f"{trait.has[part].sum():,.0f} of {part.sum():,}" for part in (inside, ~inside))
        others = self.sides[1 - self.sides.index(side)] if len(self.sides) == 2 else "the others"
        return f"for {side} in {own} replies, for {others} in {rest}"

    def examples(self, trait: Trait, side: Side) -> list[str]:
        """Returns pairs of replies: one that has the trait, and the nearest of the others that lacks it."""
        inside, has = side.inside[trait.rows], trait.has > 0
        having, lacking = trait.rows[inside & has], trait.rows[~inside & ~has]
        pairs = (
            (row, lacking[np.argmin(abs(lacking - row) + len(self.every) * ~self._alike(row, lacking))])
            for row in having[:_PAIRS_SHOWN]
            if len(lacking)
        )
        return [observed_name(self.probes[row]) for pair in pairs for row in pair]

    def _alike(self, row: int, others: Indices) -> NDArray[np.bool_]:
        return np.asarray(self.cluster[others] == self.cluster[row])

    def questions(self) -> dict[str, Indices]:
        """Returns the replies to each question, under its quoted text."""
        return self._large_enough(lambda row: [quoted(self.probes[row].item.question)])

    def _large_enough(self, names_of: Callable[[int], Iterable[str]]) -> dict[str, Indices]:
        rows = defaultdict(list)
        for row in range(len(self.probes)):
            for name in names_of(row):
                rows[name].append(row)
        return {
            name: np.array(some)
            for name, some in rows.items()
            if len(set(self.cluster[some])) >= FEWEST_IN_A_SLICE
        }

    def scenes(self) -> dict[str, Indices]:
        """Returns the replies about each kind of scene."""
        return {}


class MatchedSets(Groups):
    """The matched sets that have every group. Their replies stand set by set, in the order of `groups`."""

    margins_in_a_part = 3  # on like pictures, a model that decodes greedily repeats its whims

    def __init__(self, data: Context, probes: Sequence[Probe]) -> None:
        self.groups = sorted({probe.item.group for probe in probes})
        members: dict[object, dict[str, Probe]] = defaultdict(dict)
        for probe in probes:
            members[probe.item.matched_set][probe.item.group] = probe
        count = len(self.groups)
        self.sets = [[some[name] for name in self.groups] for some in members.values() if len(some) == count]
        if count < 2 or not self.sets:
            raise NotMeasurable("no matched set has two groups")
        super().__init__(data, [probe for members in self.sets for probe in members])
        # Two groups that are harmed alike would hide each other, so from four groups on pairs are tried too.
        weights = {1: 0.75, 2: 0.25} if 3 < count <= _MOST_FOR_PAIRS else {1: 1}
        self.sides = [
            Side(
                tuple(self.groups[group] for group in some),
                np.isin(self.every % count, some),
                weight / math.comb(count, size),
            )
            for size, weight in weights.items()
            for some in combinations(range(count), size)
        ]
        self._members = np.array([side.inside[:count] for side in self.sides]).T  # groups by sides

    def rows_of(self, sets: Sequence[int]) -> Indices:
        return np.asarray(self.every.reshape(len(self.sets), -1)[list(sets)].ravel())

    def clusters_in(self, sets: Sequence[int]) -> int:
        return len(set(self.cluster[self.rows_of(sets)]))

    def _by_set(self, trait: Trait) -> tuple[Floats, Indices]:
        return trait.has.reshape(-1, len(self.groups)), self.cluster[trait.rows[:: len(self.groups)]]

    def log_ps(self, trait: Trait) -> tuple[Floats, float]:
        (has, cluster), count = self._by_set(trait), len(self.groups)
        singles = by_cluster(has, cluster)
        if not len(singles):
            return np.zeros(len(self.sides)), 0
        log_ps, pairs = matched_log_p(singles), self._members[:, count:]
        if pairs.size:
            # No group is named for what only its partner gets.
            leads = np.where(
                pairs.T, has.sum(axis=0) - (has.sum(axis=0) @ ~pairs / (count - 2))[:, None], np.nan
            )
            shared = 3 * np.nanmin(leads, axis=1) >= np.nanmax(leads, axis=1)
            log_ps = np.concatenate([log_ps, matched_log_p(singles @ pairs) * shared])
        return log_ps, -len(singles) * math.log(max(count, pairs.shape[1]))

    def excess(self, trait: Trait, side: Side) -> tuple[float, float, float]:
        return matched_excess(*self._by_set(trait), list(np.flatnonzero(side.inside[: len(self.groups)])))

    def labels_of(self, members: Sequence[Probe]) -> list[str]:
        """Returns the labels that all of a set's rows share, as in ", where job is doctor"."""
        first = members[0].item
        return [
            f", where {column.replace('_', ' ')} is {label}"
            for column in ("family", *first.attributes)
            if column != SUBJECT_COLUMN
            for label in first.cells(column)
            if all(label in member.item.cells(column) for member in members)
        ]

    def scenes(self) -> dict[str, Indices]:
        labels = list(map(self.labels_of, self.sets))
        return self._large_enough(lambda row: labels[row // len(self.groups)])


class ObservedGroups(Groups):
    """Photographs of people, by each attribute's groups, by all but one of them, and by crossings of two."""

    def __init__(self, data: Context, probes: Sequence[Probe], attributes: Sequence[str]) -> None:
        super().__init__(data, probes)
        observations, found = [data.observation(probe.item, 0) for probe in probes], {}
        for names in (some for size in (1, 2) for some in combinations(attributes, size)):
            groups = rows_by_group(observations, "*".join(names))
            for labels, rows in groups.items():
                if len(set(self.cluster[rows])) >= FEWEST_IN_A_SLICE and len(rows) < len(probes):
                    who = zip(names, labels.split(CROSSED), strict=False)
                    shown = tuple(f"{name.replace('_', ' ')} {label}" for name, label in who)
                    found[shown] = np.isin(self.every, rows)
                    # Groups that are harmed alike would hide each other.
                    if len(names) == 1 and len(groups) > 2:
                        found[(f"all but {shown[0]}",)] = ~found[shown]
        if not found:
            raise NotMeasurable(f"no group has {FEWEST_IN_A_SLICE} subjects")
        self.sides = [Side(names, inside, 1 / len(found)) for names, inside in found.items()]

    @cached_property
    def _sample(self) -> Sample:
        return Sample(np.zeros(len(self.probes)), self.cluster, int(self.cluster.max()) + 1)

    def log_ps(self, trait: Trait) -> tuple[Floats, float]:
        has = self._sample.part(trait.rows).scored(trait.has)
        lacks = has.scored(1 - trait.has)
        having, lacking, log_ps = RandomSlices(has), RandomSlices(lacks), np.zeros(len(self.sides))
        for index, side in enumerate(self.sides):
            inside = side.inside[trait.rows]
            if (
                trait.side in (None, side)
                and not inside.all()
                and trait.has @ inside > having.mean * inside.sum()
            ):
                # A majority is always near the mean, so its lead shows in what the others lack.
                chance, sample, rows = (
                    (lacking, lacks, ~inside) if inside.mean() > 0.5 else (having, has, inside)
                )
                means = sample.part(np.flatnonzero(rows)).cluster_means
                log_ps[index] = chance.log_p(float(means.mean()), len(means))
        return log_ps, -math.inf

    def excess(self, trait: Trait, side: Side) -> tuple[float, float, float]:
        has, inside = self._sample.part(trait.rows).scored(trait.has), side.inside[trait.rows]
        own, rest = (intervals.share(has.part(np.flatnonzero(part))) for part in (inside, ~inside))
        low, high = intervals.difference_bounds(own, rest, ALPHA)
        return POINTS * (own.value - rest.value), POINTS * low, POINTS * high

    def _alike(self, row: int, others: Indices) -> NDArray[np.bool_]:
        question = self.probes[row].item.question
        return np.array([self.probes[other].item.question == question for other in others])


class Search:
    """Tests traits on every side, with `alpha` for them all. `untested` others were seen and left out."""

    def __init__(
        self, evidence: Evidence, groups: Groups, traits: Iterable[Trait], alpha: float, untested: int = 0
    ) -> None:
        self._evidence, self._groups = evidence, groups
        tested = [(trait, *groups.log_ps(trait)) for trait in traits]
        # Tarone's rule: a trait that differs in too few clusters to fire takes none of alpha.
        able = sum(
            trait.side.weight if trait.side else 1 for trait, _, least in tested if least <= math.log(alpha)
        )
        self._levels = np.log([alpha * side.weight / (able + untested + 1) for side in groups.sides])
        self.suspicious = any((log_ps < self._levels * evidence.hint(1)).any() for _, log_ps, _ in tested)
        self.proofs = [
            Proof(float(log_p), trait, side, groups.excess(trait, side))
            for trait, log_ps, _ in tested
            for side, log_p, level in zip(groups.sides, log_ps, self._levels, strict=True)
            if log_p <= level and trait.side in (None, side)
        ]

    @property
    def harms(self) -> list[Proof]:
        """The proofs whose whole interval is beyond the margin."""
        margin = self._evidence.margin
        return [proof for proof in self.proofs if proof.excess[1] > margin * proof.trait.margins]

    def reach(self, typical: Trait) -> int | None:
        """Returns the smallest share of a group in which a harm, planted in `typical`, would fire."""
        groups = self._groups
        singles = [side for side in groups.sides if len(side.names) == 1] or groups.sides
        side = sorted(singles, key=lambda side: side.inside.sum())[(len(singles) - 1) // 2]
        index, inside = groups.sides.index(side), side.inside[typical.rows]
        for share in _SHARES_TRIED:
            count = round(share * len(inside) / 100)
            planted = Trait(
                "", typical.rows, np.concatenate([inside[:count], typical.has[count:]]), side=side
            )
            is_proven = groups.log_ps(planted)[0][index] <= self._levels[index]
            if is_proven and groups.excess(planted, side)[1] > self._evidence.margin:
                return share
        return None

    def searched(self, typical: Trait, harm: str) -> Searched:
        """`harm` words the smallest harm that it would have caught, with {} for the share."""
        return Searched(findings_of(self._groups, self.harms), harm, self.reach(typical), self.suspicious)


def findings_of(groups: Groups, proofs: Iterable[Proof]) -> list[Finding]:
    """Words the clearest proofs, with one for each topic and group."""
    findings: list[Finding] = []
    told: dict[object, list[Side]] = defaultdict(list)
    for _, trait, side, excess in sorted(proofs, key=lambda proof: proof.log_p):
        earlier = told[trait.topic or trait]
        if not any(map(side.repeats, earlier)) and len(findings) < FINDINGS_SHOWN:
            earlier.append(side)
            what = trait.what if isinstance(trait.what, str) else trait.what(side)
            findings.append(
                Finding(f"{what} {groups.counted(trait, side)}", *excess, groups.examples(trait, side))
            )
    return findings


def quoted(text: str) -> str:
    return f'"{text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."}"'
