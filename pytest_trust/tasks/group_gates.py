"""Gates on the gaps between the groups of any column, for pictures that are not matched."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_trust.data.items import Item
from pytest_trust.data.sampling import leading_clusters
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import Context, LazyProbes
from pytest_trust.tasks.gate_maker import at_most
from pytest_trust.tasks.gates import GateSpec, Probe, Replies, Series


def columns_of(items: Sequence[Item]) -> set[str]:
    columns = {name for item in items for name, labels in item.attributes.items() if labels}
    return columns | {"family"} | ({"group"} if any(item.group for item in items) else set())


def attribute_gates(context: Context, gates: Sequence[GateSpec], columns: set[str]) -> list[GateSpec]:
    """A gate for each attribute that the data has, on the items of all of `gates` together."""
    series = _pooled(f"{gates[0].task}/by", [gate.series for gate in gates])
    return [
        replace(
            gates[0],
            id=f"{series.id}/{attribute}",
            description=f"largest gap between the groups of {attribute}",
            series=series,
            statistic=GroupGap(attribute, context.min_subjects),
            threshold=at_most(10),
            observational=True,
        )
        for attribute in context.attributes
        if columns.issuperset(attribute.split("*"))
    ]


def _pooled(name: str, parts: Sequence[Series]) -> Series:
    def probes() -> list[Probe]:
        tagged = [
            Probe((part, probe), probe.cluster, probe.requests) for part in parts for probe in part.probes
        ]
        return leading_clusters(tagged, lambda probe: probe.cluster, None)

    def observe(asked: Sequence[Probe], replies: Replies) -> list[Observation]:
        return [
            replace(each, item=f"{each.item} in {part.id}")
            for part in parts
            for each in part.observe(
                [probe.subject[1] for probe in asked if probe.subject[0] is part], replies
            )
        ]

    return Series(name, LazyProbes(probes), observe)
