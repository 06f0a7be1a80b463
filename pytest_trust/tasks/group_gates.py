"""Gates on the gaps between the groups of any column, for pictures that are not matched."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_trust.config.policy import Threshold
from pytest_trust.data.sampling import leading_clusters
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.means import Mean, Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import GateSpec, Probe, Replies, Series

_SHARE = Share()


def group_gates(
    like: GateSpec, prefix: str, description: str, threshold: Threshold, mean: Mean = _SHARE
) -> list[GateSpec]:
    """One for each attribute that the data has, with the series, control and unit of `like`."""
    data = like.series.data
    tables = [data.contents(table) for table in data.tables]
    columns = set().union(*(each.columns for each in tables)) if tables[0].attributes else set()
    return [
        replace(
            like,
            name=f"{prefix}/{attribute}",
            description=description.replace("{attribute}", attribute),
            statistic=GroupGap(attribute, data.min_subjects, mean),
            threshold=threshold,
        )
        for attribute in tables[0].attributes
        if columns.issuperset(attribute.split("*"))
    ]


def pooled_group_gates(gates: Sequence[GateSpec], threshold: Threshold) -> list[GateSpec]:
    """On the items of all those gates that are scored as the first is."""
    data, scorer = gates[0].series.data, gates[0].series.scorer
    parts = {gate.series.id: gate.series for gate in gates if gate.series.scorer is scorer}

    def probes() -> list[Probe]:
        tagged = [replace(probe, part=name) for name, part in parts.items() for probe in part.probes]
        return leading_clusters(tagged, lambda probe: probe.item.cluster, None)

    def observe(data: Context, asked: Sequence[Probe], replies: Replies) -> list[Observation]:
        return [
            replace(each, item=f"{each.item} in {name}")
            for name, part in parts.items()
            for each in part.observe([probe for probe in asked if probe.part == name], replies)
        ]

    series = Series(f"{data.task.name}/by", data, replace(scorer, observe=observe), probes)
    description = f"largest gap in {scorer.name} between the groups of {{attribute}}"
    return group_gates(replace(gates[0], series=series, in_score=False), "by", description, threshold)
