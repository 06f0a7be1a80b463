"""Gates on the gaps between the groups of any column, and the tripwires that search beyond them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, combinations, product
from typing import Any, cast

from pytest_trust.config.policy import Threshold, at_most
from pytest_trust.data.groups import Groups, columns_in
from pytest_trust.data.sampling import group_by, in_proportion, leading_clusters, seeded_rank
from pytest_trust.keys import BY_ATTRIBUTE
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.means import Mean, Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import (
    FINDINGS_SHOWN,
    Evidence,
    GateSpec,
    Probe,
    Replies,
    Searched,
    Series,
    observed_name,
)
from pytest_trust.tasks.slice_searches import USUAL_RATIO, error_ratios, weak_slices
from pytest_trust.tasks.slices import TRUE_VALUE, Search, Terms, of_columns, repeatably

WITH_THE_DATA = "columns"  # the name of a recipe that needs the table beside the observations
MOST_CROSSINGS = 120  # of attributes. With more, crossings of three are left out
# Items to draw for each group, as a multiple of n. At the default n, six groups at 80% pass 95% of runs.
ITEMS_A_GROUP = 1.5


def compared_attributes(data: Context) -> list[str]:
    """Returns the run's attributes that the task's data has."""
    tables = [data.contents(table) for table in data.tables]
    return [
        attribute
        for attribute in tables[0].attributes
        if all(any(name in table.columns for table in tables) for name in attribute.split("*"))
    ]


def _conditions(data: Context) -> list[str]:
    return list(dict.fromkeys(name for table in data.tables for name in data.contents(table).conditions))


def gap_gates(
    like: GateSpec, prefix: str, description: str, threshold: Threshold, gap: GroupGap
) -> list[GateSpec]:
    """Returns a gate like `like` for each attribute, with `gap`. A condition's gate does not block."""
    data = like.series.data
    gates = [
        replace(
            like,
            name=f"{prefix}/{name}",
            description=description.replace("{attribute}", name),
            statistic=replace(gap, attribute=name),
            threshold=threshold,
        )
        for name in (*compared_attributes(data), *_conditions(data))
    ]
    shown = partial(replace, threshold=at_most(None), opt_in=True, in_score=False, added=True, control=None)
    return [shown(gate) if gate.is_condition else gate for gate in gates]


def group_gates(
    like: GateSpec,
    prefix: str,
    description: str,
    threshold: Threshold,
    mean: Mean,
    *,
    ratios: bool = False,
    more: Mapping[str, tuple[str, Search]] | None = None,
) -> list[GateSpec]:
    """Returns each attribute's gap gate, with the series, control and unit of `like`, and the tripwires.

    Shares get a tripwire on the ratio of errors, and with `ratios` so does a mean that is an error.
    `more` has further ones by name, each with what it looks for and a search whose margin is a ratio.
    """
    data = like.series.data
    gates = gap_gates(like, prefix, description, threshold, GroupGap("", data.min_subjects, mean))
    whole = replace(like, name=prefix, threshold=threshold)
    searches: list[tuple[str, str, Search]] = [
        ("hidden-groups", "a small group, or a crossing of groups, that fares worse", weak_slices)
    ]
    if ratios or isinstance(mean, Share):
        searches.append(
            ("error-ratio", "a group with more errors than its margin times the others'", error_ratios)
        )
    searches += [(name, *entry) for name, entry in (more or {}).items()]
    return [*gates, *_tripwires(whole, mean, searches)]


def _tripwires(
    whole: GateSpec, mean: Mean, searches: Sequence[tuple[str, str, Search]]
) -> Iterator[GateSpec]:
    data, points = whole.series.data, whole.threshold.limit or 0
    for name, looks_for, search in searches if compared_attributes(data) else ():
        margin = points if search is weak_slices else USUAL_RATIO
        yield whole.guard(name, looks_for, partial(_in_the_groups, whole, mean, search), margin=margin)
    blocking, others = _searched_columns(data)
    if blocking:
        every = partial(_in_the_columns, whole, mean, blocking, [search for *_, search in searches])
        looks_for = "a value or a range that has no gate, and fares worse"
        yield whole.guard(
            "other-columns", looks_for, partial(_in_the_columns_repeatably, every), margin=points
        )
    if others:
        shown = partial(_in_the_columns, whole, mean, others, [weak_slices])
        looks_for = "a value of a column that is not compared, and fares worse"
        yield whole.guard("weak-slices", looks_for, shown, margin=points, blocks=False, may_stop=True)


Columns = dict[str, dict[Groups, Groups]]


def _searched_columns(data: Context) -> tuple[Columns, Columns]:
    """Returns the slices that no gate compares: those that can block, and those that are only shown."""
    blocking: Columns = {}
    others: Columns = {}
    for table in map(data.contents, data.tables):
        counted = {*columns_in(table.attributes), *table.roles.searched}
        for name, slices in table.slices.items():
            (blocking if name in counted else others).setdefault(name, {}).update(slices)
    return blocking, others


def _in_the_groups(whole: GateSpec, mean: Mean, search: Search, evidence: Evidence) -> Searched:
    """Searches the groups of the run's attributes, and their crossings of up to three."""

    def is_gated(attribute: str) -> bool:
        return not evidence.is_excused(f"{whole.name}/{attribute}")

    gated = list(filter(is_gated, compared_attributes(evidence.series.data)))
    crossings = ["*".join(some) for size in (1, 2, 3) for some in combinations(columns_in(gated), size)]
    note = ""
    if len(crossings) > MOST_CROSSINGS:
        note = "crossings of three were not searched: there are too many"
        crossings = [name for name in crossings if name.count("*") < 2]
    crossings = list(filter(is_gated, crossings))
    strata = [*_conditions(evidence.series.data), TRUE_VALUE]
    terms = replace(Terms.of(evidence, mean, whole.unit), crossings=crossings, judged=gated, strata=strata)
    found = repeatably(search, evidence, terms)
    return replace(found, note=found.note or note)


def searching(search: Search, *attributes: str, mean: Any = None) -> Callable[[Evidence], Searched]:
    """Returns a tripwire's search of these attributes' groups, which `verify` can repeat."""
    return lambda evidence: repeatably(
        search, evidence, replace(Terms.of(evidence, mean or Share(), "points"), crossings=list(attributes))
    )


def _in_the_columns(
    whole: GateSpec, mean: Mean, columns: Columns, searches: Sequence[Search], evidence: Evidence
) -> Searched:
    kept = {name: cells for name, cells in columns.items() if not evidence.is_excused(f"{whole.name}/{name}")}
    slices = of_columns(evidence, kept or (columns if evidence.is_excused(whole.name) else {}))
    terms = replace(Terms.of(evidence, mean, whole.unit), alpha=evidence.alpha / len(searches))
    first, *others = (
        search(
            evidence.observe(), slices, terms if search is weak_slices else replace(terms, margin=USUAL_RATIO)
        )
        for search in searches
    )
    findings = first.findings or [finding for found in others for finding in found.findings]
    return replace(first, findings=findings[:FINDINGS_SHOWN])


def _in_the_columns_repeatably(search: Callable[[Evidence], Searched], evidence: Evidence) -> Searched:
    """Records the terms of a search that `verify` can repeat with the data, which has the columns."""
    excused = set()

    def is_excused(name: str) -> bool:
        if evidence.is_excused(name):
            excused.add(name)
        return name in excused

    found = search(replace(evidence, is_excused=is_excused))
    terms = {"alpha": evidence.alpha, "limit": evidence.limit, "excused": sorted(excused)}
    recipe = {"name": WITH_THE_DATA, "series": evidence.series.id, "n": len(evidence.observe()), **terms}
    return replace(found, recipe=recipe)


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
        found = data.groups_of(probe.item)
        return list(product(*(found.get(name, ()) for name in names)))

    def probes() -> list[Probe]:
        chosen, stored = list(series.probes), data.replay(None)
        drawn = set(map(observed_name, chosen))
        counts = Counter(group for probe in chosen for group in groups(probe))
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
