"""Whether a gap between groups goes along with another column, such as the lighting."""

from collections.abc import Sequence
from typing import cast

from pytest_trust.data.columns import MOST_GROUPS_IN_A_GATE, regrouped
from pytest_trust.report.content import wording
from pytest_trust.report.model import Gate
from pytest_trust.stats.gaps import GroupGap, NoOverlap, adjusted_difference, largest_gap
from pytest_trust.stats.groups import coded
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import ALPHA
from pytest_trust.tasks.gates import GateSpec, observed_name


def linked_column(spec: GateSpec, gate: Gate, observations: Sequence[Observation]) -> str:
    """Holds each other column equal in turn, and names the one that takes half of the gap or more with it."""
    gap, data = cast(GroupGap, spec.statistic), spec.series.data
    ranked = sorted((group for group in gate.groups if group.gated), key=lambda group: group.value)
    pair, raw = (ranked[0].group, ranked[-1].group), ranked[-1].value - ranked[0].value
    by_name = {observed_name(probe): probe.item.columns for probe in spec.series.probes}
    others = (name for table in data.tables for name in data.contents(table).slices)
    parts, shrunk, tried = gap.parts(observations), [], 0
    for name in dict.fromkeys([*observations[0].groups, *others]):
        cells, strata = coded(
            [
                each.groups.get(name) or regrouped(by_name.get(each.item, {}).get(name, ()), {})
                for each in observations
            ]
        )
        if name in gap.attribute.split("*") or not 1 < len(cells) <= 2 * MOST_GROUPS_IN_A_GATE:
            continue
        try:
            value, _, high = largest_gap(
                [adjusted_difference(gap, parts, strata, pair)], ALPHA, gap.mean.scale
            )
        except NoOverlap:
            continue
        tried += 1
        shrunk += [(value, name)] if value <= raw / 2 and high < raw else []
    if not shrunk:
        return f"No other column, of {tried} that were tried, accounts for half of this gap." if tried else ""
    value, name = min(shrunk)
    before, after = (wording.number(figure, wording.usual_digits(gate.unit)) for figure in (raw, value))
    return (
        f"This gap goes along with {name.replace('_', ' ')}: among pictures that are alike in that, "
        f"it shrinks from {before} to {after} {gate.unit}".rstrip()
        + ". That does not prove a cause."
    )
