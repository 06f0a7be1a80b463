"""Gates on the gaps between the groups of any column, for unmatched pictures, and their tripwires."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from typing import cast

from pytest_trust.config.policy import Threshold
from pytest_trust.data.sampling import group_by, in_proportion, leading_clusters, seeded_rank
from pytest_trust.keys import BY_ATTRIBUTE
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.means import Mean, Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import GateSpec, Probe, Replies, Series
from pytest_trust.tasks.slices import compared_attributes, hidden_groups, observed_name, weak_slices

# A group's items, as a multiple of n. At the default n, six groups that are all 80% right then pass in 95%.
ITEMS_A_GROUP = 1.5


def group_gates(
    like: GateSpec, prefix: str, description: str, threshold: Threshold, mean: Mean
) -> list[GateSpec]:
    """One for each attribute that the data has, with the series, control and unit of `like`."""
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
    """On the items of all gates that are scored alike. A further scorer's are named for its first gate."""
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
            replace(each, item=str(each.key.within(name)))
            for name, part in parts.items()
            for each in part.observe([probe for probe in asked if probe.part == name], replies)
        ]

    pooled = replace(scorer, observe=observe)
    series = Series(f"{data.task.name}/{prefix}", data, pooled, lambda: _pooled(parts.values()))
    description = f"largest gap in {scorer.name} between the groups of {{attribute}}"
    mean = Share(higher_is_better=getattr(first.statistic, "higher_is_better", True))
    made = group_gates(replace(first, series=series, in_score=False), prefix, description, threshold, mean)
    filled = [_with_enough(each, parts.keys()) for each in made if not each.tripwire]
    if all(each.series is series for each in filled):
        return made

    def all_asked() -> list[Probe]:
        probes = {observed_name(probe): probe for each in filled for probe in each.series.probes}
        return leading_clusters(probes.values(), lambda probe: probe.item.cluster, None)

    searched = replace(series, id=f"{series.id}/hidden-groups", build=all_asked)
    return [*filled, *(replace(each, series=searched) for each in made if each.tripwire)]


def _pooled(parts: Iterable[Series]) -> list[Probe]:
    tagged = [replace(probe, part=part.id) for part in parts for probe in part.probes]
    return leading_clusters(tagged, lambda probe: probe.item.cluster, None)


def _with_enough(gate: GateSpec, parts: Collection[str]) -> GateSpec:
    """The draw ignores the groups. Where it leaves rows over, each group is filled up from those."""
    series, data = gate.series, gate.series.data
    tables = [data.contents(table) for table in data.tables]
    if (
        data.n is None
        or any(each.generated for each in tables)
        or sum(len(each.items) for each in tables) <= data.n
    ):
        return gate
    names, enough = cast(GroupGap, gate.statistic).attribute.split("*"), ITEMS_A_GROUP * data.n

    def groups(probe: Probe) -> list[tuple[str, ...]]:
        return list(product(*(probe.item.cells(name) for name in names)))

    def probes() -> list[Probe]:
        chosen, stored = list(series.probes), data.replay(None)
        drawn, counts = (
            set(map(observed_name, chosen)),
            Counter(group for each in chosen for group in groups(each)),
        )
        every = {
            each.series.id: each.series for each in data.task.gates(data.undrawn()) if each.series.id in parts
        }
        rest = sorted(_pooled(every.values()), key=lambda each: seeded_rank(data.seed, each.item.cluster))
        for probe in chain(*in_proportion(group_by(rest, lambda each: each.item.cluster))):
            answerable = not stored or all(stored.has(request.id) for request in probe.requests)
            if (
                answerable
                and observed_name(probe) not in drawn
                and any(counts[each] < enough for each in groups(probe))
            ):
                chosen.append(probe)
                counts.update(groups(probe))
        return leading_clusters(chosen, lambda probe: probe.item.cluster, None)

    return replace(gate, series=replace(series, id=f"{data.task.name}/{gate.name}", build=probes))
