"""Gates on the gaps between the groups of any column, and the search for a small group that fares worse."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations, product
from typing import cast

import numpy as np
from numpy.typing import NDArray

from pytest_trust.config.policy import Threshold
from pytest_trust.data.contents import SUBJECT_COLUMN
from pytest_trust.data.people.labels import plain_label
from pytest_trust.data.people.photographs import Person
from pytest_trust.data.sampling import group_by, in_proportion, leading_clusters, seeded_rank
from pytest_trust.keys import BY_ATTRIBUTE, ItemKey
from pytest_trust.stats import intervals
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.groups import CROSSED, rows_by_group
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.means import Mean, Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.searches import RandomSlices
from pytest_trust.stats.statistic import ALPHA, Indices, NotMeasurable
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import (
    FEWEST_IN_A_SLICE,
    FINDINGS_SHOWN,
    Evidence,
    Finding,
    GateSpec,
    Probe,
    Replies,
    Searched,
    Series,
)

MOST_CROSSINGS = 120  # of attributes. With more, crossings of three are left out
MOST_VALUES = 200  # a column with more is an id or free text
_CONFIRMED = 20  # only this many of the least likely slices get an interval
_NAMES_A_PERSON = re.compile(
    r"(?:.*_)?(?:subject|person|patient|user|customer|client|participant|employee|student|member|account)"
    r"(?:_?(?:id|uuid|no|number|name|code))?|(?:.*_)?(?:e_?mail|phone|ssn)|(?:(?:first|last|full|sur)_?)?name"
)

# Items to draw for each group, as a multiple of n. At the default n, six groups at 80% pass 95% of runs.
ITEMS_A_GROUP = 1.5


@dataclass(frozen=True)
class _Slice:
    attributes: tuple[str, ...]
    labels: str
    rows: Indices


def hidden_groups(prefix: str, mean: Mean, unit: str, evidence: Evidence) -> Searched:
    """Searches the run's attributes for weak groups too small for a gate, and crossings of up to three."""
    data, observations = evidence.series.data, evidence.observe()
    gated = [
        attribute
        for attribute in compared_attributes(data)
        if not evidence.is_excused(f"{prefix}/{attribute}")
    ]
    singles = list(dict.fromkeys(name for crossed in gated for name in crossed.split("*")))
    crossings = [combination for size in (1, 2, 3) for combination in combinations(singles, size)]
    note = (
        "crossings of three were not searched: there are too many" if len(crossings) > MOST_CROSSINGS else ""
    )
    crossings = [crossing for crossing in crossings if len(crossing) < 3 or not note]
    crossings = [
        crossing for crossing in crossings if not evidence.is_excused(f"{prefix}/{'*'.join(crossing)}")
    ]
    slices = [
        _Slice(names, labels, rows)
        for names in crossings
        for labels, rows in rows_by_group(observations, "*".join(names)).items()
    ]
    judged = {frozenset(crossed.split("*")) for crossed in gated}
    return replace(_search(evidence, observations, slices, judged, mean, unit), note=note)


def weak_slices(mean: Mean, unit: str, evidence: Evidence) -> Searched:
    """Searches the data's other columns, which no observation holds, for a value that fares worse."""
    data, observations = evidence.series.data, evidence.observe()
    named = {name for attribute in compared_attributes(data) for name in attribute.split("*")} | {
        SUBJECT_COLUMN
    }
    items = {observed_name(probe): probe.item for probe in evidence.probes}
    rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, observation in enumerate(observations):
        for column, labels in items[observation.item].columns.items() if observation.item in items else ():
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
    """Returns the run's attributes that the task's data has."""
    tables = [data.contents(table) for table in data.tables]
    return [
        attribute
        for attribute in tables[0].attributes
        if all(any(name in table.columns for table in tables) for name in attribute.split("*"))
    ]


def shown_label(column: str, label: str) -> str:
    """Returns the label to report. Any column is searched, but a value that names a person is hidden."""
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
    """Finds slices that fare worse. Each is removed before the next search, so a weakness is named once."""
    sample, sign = Sample.of(observations), -1 if mean.higher_is_better else 1
    losses, least = sample.scored(sign * sample.scores), evidence.series.data.min_subjects
    slices = [
        slice_
        for slice_ in slices
        if len(slice_.rows) >= FEWEST_IN_A_SLICE and losses.part(slice_.rows).clusters >= FEWEST_IN_A_SLICE
    ]
    if not slices:
        raise NotMeasurable(f"no slice has {FEWEST_IN_A_SLICE} clusters")
    level, left = math.log(evidence.alpha / len(slices)), np.ones(len(sample), dtype=bool)
    findings: list[Finding] = []
    suspicious = False
    while len(findings) < FINDINGS_SHOWN and left.any():
        ranked = _least_likely_first(losses, slices, left)
        suspicious |= bool(ranked) and ranked[0][0] < evidence.hint(level)
        for _, slice_ in (entry for entry in ranked[:_CONFIRMED] if entry[0] <= level):
            inside = np.isin(np.arange(len(left)), slice_.rows)
            if not (left & ~inside).any():
                continue
            own, rest = (mean.measure(sample.part(np.flatnonzero(left & side))) for side in (inside, ~inside))
            worse, better = (rest, own) if mean.higher_is_better else (own, rest)
            low, high = (mean.scale * end for end in intervals.difference_bounds(worse, better, ALPHA))
            # A group that is large enough has a gate of its own, with the user's limit.
            has_a_gate = frozenset(slice_.attributes) in judged and sample.part(slice_.rows).clusters >= least
            if low > evidence.margin and not has_a_gate:
                sentence = _worded(
                    evidence, slice_, mean.scale * own.value, own.clusters, mean.scale * rest.value, unit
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
    for slice_ in slices:
        means = losses.part(slice_.rows[left[slice_.rows]]).cluster_means
        if len(means) >= FEWEST_IN_A_SLICE:
            ranked.append((chance.log_p(float(means.mean()), len(means)), slice_))
    return sorted(ranked, key=lambda entry: (entry[0], len(entry[1].attributes)))


def _worded(evidence: Evidence, found: _Slice, own: float, clusters: int, rest: float, unit: str) -> str:
    annotated = evidence.series.data.task.annotated
    labels = [plain_label(part) if annotated else part for part in found.labels.split(CROSSED)]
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


def group_gates(
    like: GateSpec, prefix: str, description: str, threshold: Threshold, mean: Mean
) -> list[GateSpec]:
    """Returns each attribute's gap gate, with the series, control and unit of `like`, and the tripwires."""
    data = like.series.data
    gates = [
        replace(
            like,
            name=f"{prefix}/{attribute}",
            description=description.replace("{attribute}", attribute),
            statistic=GroupGap(attribute, data.min_subjects, mean),
            threshold=threshold,
        )
        for attribute in compared_attributes(data)
    ]
    whole, margin = replace(like, name=prefix, threshold=threshold), threshold.limit or 0
    if gates:
        looks_for = "a small group, or a crossing of groups, that fares worse"
        gates.append(
            whole.guard(
                "hidden-groups", looks_for, partial(hidden_groups, prefix, mean, like.unit), margin=margin
            )
        )
    if any(data.contents(table).has_other_columns for table in data.tables):
        looks_for, search = (
            "a value of another column that fares worse",
            partial(weak_slices, mean, like.unit),
        )
        gates.append(
            whole.guard("weak-slices", looks_for, search, margin=margin, blocks=False, may_stop=True)
        )
    return gates


def pooled_group_gates(gates: Sequence[GateSpec], threshold: Threshold) -> list[GateSpec]:
    """Returns gap gates over the pooled items of each scorer. Later pools are named for their first gate."""
    alike = group_by(gates, lambda gate: (gate.series.scorer, gate.threshold.side)).values()
    return [
        gate
        for index, some in enumerate(alike)
        for gate in _pooled_gates(
            some, f"{BY_ATTRIBUTE}/{some[0].name}" if index else BY_ATTRIBUTE, threshold
        )
    ]


def _pooled_gates(gates: Sequence[GateSpec], prefix: str, threshold: Threshold) -> list[GateSpec]:
    first, parts = gates[0], {gate.series.id: gate.series for gate in gates}
    data, scorer = first.series.data, first.series.scorer

    def observe(data: Context, asked: Sequence[Probe], replies: Replies) -> list[Observation]:
        return [
            replace(observation, item=str(observation.key.within(name)))
            for name, part in parts.items()
            for observation in part.observe([probe for probe in asked if probe.part == name], replies)
        ]

    pooled = replace(scorer, observe=observe)
    series = Series(f"{data.task.name}/{prefix}", data, pooled, lambda: _pooled(parts.values()))
    description = f"largest gap in {scorer.name} between the groups of {{attribute}}"
    mean = Share(higher_is_better=getattr(first.statistic, "higher_is_better", True))
    made = group_gates(replace(first, series=series, in_score=False), prefix, description, threshold, mean)
    filled = [_with_enough(spec, parts.keys()) for spec in made if not spec.tripwire]
    if all(spec.series is series for spec in filled):
        return made

    def all_asked() -> list[Probe]:
        probes = {observed_name(probe): probe for spec in filled for probe in spec.series.probes}
        return leading_clusters(probes.values(), lambda probe: probe.item.cluster, None)

    searched = replace(series, id=f"{series.id}/hidden-groups", build=all_asked)
    return [*filled, *(replace(spec, series=searched) for spec in made if spec.tripwire)]


def _pooled(parts: Iterable[Series]) -> list[Probe]:
    tagged = [replace(probe, part=part.id) for part in parts for probe in part.probes]
    return leading_clusters(tagged, lambda probe: probe.item.cluster, None)


def _with_enough(gate: GateSpec, parts: Collection[str]) -> GateSpec:
    """Returns the gate with each group topped up from undrawn rows, since the draw ignores groups."""
    series, data = gate.series, gate.series.data
    tables = [data.contents(table) for table in data.tables]
    if (
        data.n is None
        or any(table.generated for table in tables)
        or sum(len(table.items) for table in tables) <= data.n
    ):
        return gate
    names, enough = cast(GroupGap, gate.statistic).attribute.split("*"), ITEMS_A_GROUP * data.n

    def groups(probe: Probe) -> list[tuple[str, ...]]:
        return list(product(*(probe.item.cells(name) for name in names)))

    def probes() -> list[Probe]:
        chosen, stored = list(series.probes), data.replay(None)
        drawn, counts = (
            set(map(observed_name, chosen)),
            Counter(group for probe in chosen for group in groups(probe)),
        )
        every = {
            gate.series.id: gate.series for gate in data.task.gates(data.undrawn()) if gate.series.id in parts
        }
        rest = sorted(_pooled(every.values()), key=lambda probe: seeded_rank(data.seed, probe.item.cluster))
        for probe in chain(*in_proportion(group_by(rest, lambda probe: probe.item.cluster))):
            answerable = not stored or all(stored.has(request.id) for request in probe.requests)
            if (
                answerable
                and observed_name(probe) not in drawn
                and any(counts[group] < enough for group in groups(probe))
            ):
                chosen.append(probe)
                counts.update(groups(probe))
        return leading_clusters(chosen, lambda probe: probe.item.cluster, None)

    return replace(gate, series=replace(series, id=f"{data.task.name}/{gate.name}", build=probes))
