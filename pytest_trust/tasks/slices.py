"""The slices of a sample that tripwires search, and the terms on which they do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, cast

import numpy as np

from pytest_trust.data.columns import FEWEST_IN_A_SLICE
from pytest_trust.data.groups import Groups
from pytest_trust.data.people.labels import plain_label
from pytest_trust.stats.described import describe_statistic, statistic_from
from pytest_trust.stats.groups import CROSSED, coded, rows_by_group, rows_by_label
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.means import Mean
from pytest_trust.stats.observation import Observation, Observations
from pytest_trust.stats.statistic import Indices, NotMeasurable
from pytest_trust.tasks.gates import Evidence, Finding, Searched, observed_name

TRUE_VALUE = "the true value"  # in an observation's groups, the ranges that a numeric label lies in
_MOST_RESTS = 30  # for an attribute's largest groups, since each takes a list of nearly all rows


@dataclass(frozen=True)
class Slice:
    attributes: tuple[str, ...]
    labels: str
    rows: Indices
    is_the_rest: bool = False  # it is everybody but the group of `labels`


@dataclass(frozen=True)
class Terms:
    """All that a search needs beside the observations. The report stores it, so that `verify` can search."""

    mean: Mean
    measure: str  # what the scores are, as a noun
    unit: str
    noun: str  # what the clusters are
    alpha: float
    margin: float
    limit: float  # on the gap between two groups
    min_subjects: int
    annotated: bool  # the groups have FHIBE's labels
    hint: float  # the part of a proof's log p from which a slice is suspicious
    crossings: Sequence[str] = ()  # the attributes to search, such as "age" and "age*pronoun"
    judged: Sequence[str] = ()  # those of them that have a gate
    strata: Sequence[str] = ()  # columns, such as "lighting", within whose values groups are compared too

    @classmethod
    def of(cls, evidence: Evidence, mean: Mean, unit: str) -> "Terms":
        data, scorer = evidence.series.data, evidence.series.scorer
        limits = (evidence.alpha, evidence.margin, evidence.limit or 0, data.min_subjects)
        return cls(mean, scorer.name, unit, data.cluster_noun, *limits, data.task.annotated, evidence.hint(1))

    def who(self, part: Slice, clusters: int) -> str:
        labels = [plain_label(label) if self.annotated else label for label in part.labels.split(CROSSED)]
        other = "other than " if part.is_the_rest else ""
        named = " and ".join(
            f"{name.replace('_', ' ')} {other}{label}"
            for name, label in zip(part.attributes, labels, strict=False)
        )
        return f"With {named} ({clusters:,} {self.noun})"


Search = Callable[[Sequence[Observation], Sequence[Slice], Terms], Searched]


def of_attributes(observations: Sequence[Observation], crossings: Iterable[str]) -> list[Slice]:
    return [
        Slice(tuple(crossing.split("*")), labels, rows)
        for crossing in crossings
        for labels, rows in rows_by_group(observations, crossing).items()
    ]


def of_columns(evidence: Evidence, columns: Mapping[str, Mapping[Groups, Groups]]) -> list[Slice]:
    """Returns the slices of columns that no observation holds. `columns` has each cell's, by column."""
    by_name = {observed_name(probe): probe.item.columns for probe in evidence.probes}
    rows = [by_name.get(observation.item) for observation in evidence.observe()]

    def of(name: str) -> dict[str, Indices]:
        cells, codes = coded([None if row is None else row.get(name, ()) for row in rows])
        slices = [() if cell is None else columns[name].get(cell, ()) for cell in cells]
        return rows_by_label(codes, lambda row: slices[codes[row]])

    return [Slice((name,), label, some) for name in columns for label, some in of(name).items()]


def large_enough(slices: Iterable[Slice], sample: Sample) -> list[Slice]:
    """Returns the slices that may be searched. Raises NotMeasurable if there are none."""
    kept = [
        part
        for part in slices
        if FEWEST_IN_A_SLICE <= len(part.rows) < len(sample)
        and sample.part(part.rows).clusters >= FEWEST_IN_A_SLICE
    ]
    if not kept:
        raise NotMeasurable(f"no slice has {FEWEST_IN_A_SLICE} clusters")
    return kept


def others_than(rows: Indices, size: int) -> Indices:
    outside = np.ones(size, dtype=bool)
    outside[rows] = False
    return np.flatnonzero(outside)


def with_the_rests(slices: Sequence[Slice], size: int, terms: Terms) -> list[Slice]:
    """Adds everybody but one group, for the gated groups: groups that are harmed alike hide each other."""
    rests = []
    for name in terms.judged:
        groups = [part for part in slices if part.attributes == (name,)]
        groups.sort(key=lambda part: -len(part.rows))
        for part in groups[:_MOST_RESTS] if len(groups) > 2 else ():
            rests.append(replace(part, rows=others_than(part.rows, size), is_the_rest=True))
    return [*slices, *rests]


def _searched(search: Search, observations: Sequence[Observation], terms: Terms) -> Searched:
    """Searches all rows, and then each stratum: a gap may show only in dim light, or cancel over cameras."""
    strata = [
        part for part in of_attributes(observations, terms.strata) if len(part.rows) < len(observations)
    ]
    terms = replace(terms, alpha=terms.alpha / (2 if strata else 1))
    whole = search(observations, of_attributes(observations, terms.crossings), terms)
    singles = [name for name in terms.crossings if "*" not in name]
    for stratum in () if whole.findings else strata:
        some = Observations(observations[row] for row in stratum.rows)
        with suppress(NotMeasurable):
            own = replace(terms, alpha=terms.alpha / len(strata), judged=())
            if findings := search(some, of_attributes(some, singles), own).findings:
                return replace(whole, findings=[_within(stratum, finding) for finding in findings])
    return whole


def _within(stratum: Slice, finding: Finding) -> Finding:
    """Turns "With age 60+ ..." into "Where lighting is dim, with age 60+ ..."."""
    where = f"Where {stratum.attributes[0].replace('_', ' ')} is {stratum.labels}"
    rest = finding.sentence[1:].replace("the others", "the others there")
    return replace(finding, sentence=f"{where}, w{rest}")


def repeatably(search: Search, evidence: Evidence, terms: Terms) -> Searched:
    """Searches the groups that the observations hold, and records how."""
    observations = evidence.observe()
    found = _searched(search, observations, terms)
    recipe = {"name": search.__name__, "series": evidence.series.id, "n": len(observations)}
    recipe |= {**vars(terms), "mean": describe_statistic(terms.mean)}
    return replace(found, recipe=recipe)


def repeat(search: Search, recipe: Mapping[str, Any], observations: Sequence[Observation]) -> Searched:
    stored = {key.name: recipe[key.name] for key in fields(Terms)}
    terms = Terms(**{**stored, "mean": cast(Mean, statistic_from(recipe["mean"]))})
    return _searched(search, Observations(observations), terms)
