"""The search for a small group, a crossing of groups or a value of another column that fares worse."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from pytest_trust.data.contents import SUBJECT_COLUMN
from pytest_trust.data.people.labels import plain_label
from pytest_trust.data.people.photographs import Person
from pytest_trust.keys import ItemKey
from pytest_trust.stats import intervals
from pytest_trust.stats.groups import CROSSED, rows_by_group
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.means import Mean
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.searches import RandomSlices
from pytest_trust.stats.statistic import ALPHA, Indices, NotMeasurable
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import Probe
from pytest_trust.tasks.tripwires import (
    FEWEST_IN_A_SLICE,
    FINDINGS_SHOWN,
    Evidence,
    Finding,
    Searched,
)

MOST_CROSSINGS = 120  # of attributes. With more, crossings of three are left out
MOST_VALUES = 200  # a column with more is an id or free text
_CONFIRMED = 20  # of the least likely slices, so many get an interval
_NAMES_A_PERSON = re.compile(
    r"(?:.*_)?(?:subject|person|patient|user|customer|client|participant|employee|student|member|account)"
    r"(?:_?(?:id|uuid|no|number|name|code))?|(?:.*_)?(?:e_?mail|phone|ssn)|(?:(?:first|last|full|sur)_?)?name"
)


@dataclass(frozen=True)
class _Slice:
    attributes: tuple[str, ...]
    labels: str
    rows: Indices


def hidden_groups(prefix: str, mean: Mean, unit: str, evidence: Evidence) -> Searched:
    """Among the run's attributes: groups too small for a gate, and crossings of up to three."""
    data, observations = evidence.series.data, evidence.observe()
    gated = [each for each in compared_attributes(data) if not evidence.is_excused(f"{prefix}/{each}")]
    singles = list(dict.fromkeys(name for each in gated for name in each.split("*")))
    crossings = [each for size in (1, 2, 3) for each in combinations(singles, size)]
    note = (
        "crossings of three were not searched: there are too many" if len(crossings) > MOST_CROSSINGS else ""
    )
    crossings = [each for each in crossings if len(each) < 3 or not note]
    crossings = [each for each in crossings if not evidence.is_excused(f"{prefix}/{'*'.join(each)}")]
    slices = [
        _Slice(names, labels, rows)
        for names in crossings
        for labels, rows in rows_by_group(observations, "*".join(names)).items()
    ]
    judged = {frozenset(each.split("*")) for each in gated}
    return replace(_search(evidence, observations, slices, judged, mean, unit), note=note)


def weak_slices(mean: Mean, unit: str, evidence: Evidence) -> Searched:
    """Among the data's other columns, which no observation holds."""
    data, observations = evidence.series.data, evidence.observe()
    named = {name for each in compared_attributes(data) for name in each.split("*")} | {SUBJECT_COLUMN}
    items = {observed_name(probe): probe.item for probe in evidence.probes}
    rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, each in enumerate(observations):
        for column, labels in items[each.item].columns.items() if each.item in items else ():
            for label in labels:
                rows[column][label].append(row)
    slices = [
        _Slice((column,), label, np.array(members))
        for column in sorted(rows.keys() - named)
        if len(rows[column]) <= MOST_VALUES
        for label, members in rows[column].items()
    ]
    return _search(evidence, observations, slices, set(), mean, unit)


def compared_attributes(data: Context) -> list[str]:
    """Those of the run that the task's data has."""
    tables = [data.contents(table) for table in data.tables]
    return [
        each
        for each in tables[0].attributes
        if all(any(name in table.columns for table in tables) for name in each.split("*"))
    ]


def shown_label(column: str, label: str) -> str:
    """A slice is searched whatever its column, but a value that names a person is not written down."""
    return "(a value that is not shown)" if _NAMES_A_PERSON.fullmatch(column) else label


def observed_name(probe: Probe) -> str:
    key = ItemKey.parse(probe.item.id) if isinstance(probe.item, Person) else probe.item.key
    return key.within(probe.part) if probe.part else key


def _search(
    evidence: Evidence,
    observations: Sequence[Observation],
    slices: list[_Slice],
    judged: set[frozenset[str]],
    mean: Mean,
    unit: str,
) -> Searched:
    """Takes out the least likely slice and looks again, so that one weakness is named once."""
    sample, sign = Sample.of(observations), -1 if mean.higher_is_better else 1
    losses, least = sample.scored(sign * sample.scores), evidence.series.data.min_subjects
    slices = [
        each
        for each in slices
        if len(each.rows) >= FEWEST_IN_A_SLICE and losses.part(each.rows).clusters >= FEWEST_IN_A_SLICE
    ]
    if not slices:
        raise NotMeasurable(f"no slice has {FEWEST_IN_A_SLICE} clusters")
    level, left = math.log(evidence.alpha / len(slices)), np.ones(len(sample), dtype=bool)
    findings: list[Finding] = []
    suspicious = False
    while len(findings) < FINDINGS_SHOWN and left.any():
        ranked = _least_likely_first(losses, slices, left)
        suspicious |= bool(ranked) and ranked[0][0] < evidence.hint(level)
        for _, each in (entry for entry in ranked[:_CONFIRMED] if entry[0] <= level):
            inside = np.isin(np.arange(len(left)), each.rows)
            if not (left & ~inside).any():
                continue
            own, rest = (mean.measure(sample.part(np.flatnonzero(left & side))) for side in (inside, ~inside))
            worse, better = (rest, own) if mean.higher_is_better else (own, rest)
            low, high = (mean.scale * end for end in intervals.difference_bounds(worse, better, ALPHA))
            # A group that is large enough has a gate of its own, with the user's limit.
            has_a_gate = frozenset(each.attributes) in judged and sample.part(each.rows).clusters >= least
            if low > evidence.margin and not has_a_gate:
                sentence = _worded(
                    evidence, each, mean.scale * own.value, own.clusters, mean.scale * rest.value, unit
                )
                findings.append(Finding(sentence, mean.scale * abs(own.value - rest.value), low, high))
            if low > evidence.margin or has_a_gate:
                left &= ~inside
                break
        else:
            break
    size = min(least, losses.clusters // 2)
    harm = f"a slice of {size} {_noun(evidence)} that is about {{}} {unit} worse"
    return Searched(
        findings,
        harm,
        _reach(losses.part(np.flatnonzero(left)), size, level, evidence.margin, mean),
        suspicious,
    )


def _least_likely_first(
    losses: Sample, slices: Sequence[_Slice], left: NDArray[np.bool_]
) -> list[tuple[float, _Slice]]:
    chance, ranked = RandomSlices(losses.part(np.flatnonzero(left))), []
    for each in slices:
        means = losses.part(each.rows[left[each.rows]]).cluster_means
        if len(means) >= FEWEST_IN_A_SLICE:
            ranked.append((chance.log_p(float(means.mean()), len(means)), each))
    return sorted(ranked, key=lambda entry: (entry[0], len(entry[1].attributes)))


def _worded(evidence: Evidence, found: _Slice, own: float, clusters: int, rest: float, unit: str) -> str:
    annotated = evidence.series.data.task.annotated
    labels = [plain_label(each) if annotated else each for each in found.labels.split(CROSSED)]
    who = " and ".join(
        f"{name.replace('_', ' ')} {shown_label(name, label)}"
        for name, label in zip(found.attributes, labels, strict=False)
    )
    suffix = "" if unit == "points" else f" {unit}"
    return (
        f"With {who} ({clusters} {_noun(evidence)}), "
        f"{evidence.series.scorer.name} is {own:.1f}{suffix}, and for the others {rest:.1f}"
    )


def _noun(evidence: Evidence) -> str:
    return "subjects" if evidence.series.data.task.output else "clusters"


def _reach(losses: Sample, size: int, level: float, margin: float, mean: Mean) -> int | None:
    if not len(losses) or size < FEWEST_IN_A_SLICE:
        return None
    chance = RandomSlices(losses)
    gaps = range(math.floor(margin + 2 * mean.scale * chance.spread / math.sqrt(size)) + 1, 101)
    return next((gap for gap in gaps if chance.log_p(chance.mean + gap / mean.scale, size) <= level), None)
