"""A group gap with other columns held equal, beside the raw one. It has no say in the verdict."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_trust.report.content import wording
from pytest_trust.report.model import Gate
from pytest_trust.run.gating.verdicts import rounded
from pytest_trust.stats.adjusted import NoOverlap, adjusted_gap
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.selection import EqualizedOdds
from pytest_trust.stats.statistic import Statistic

FIGURES = ("adjusted_gap", "adjusted_low", "adjusted_high")


def with_adjusted_gap(
    gate: Gate, statistic: Statistic, observations: Sequence[Observation], columns: Sequence[str]
) -> Gate:
    held = [each for each in columns if each not in gate.attribute.split("*")]
    if not held or not isinstance(statistic, GroupGap) or type(statistic) not in (GroupGap, EqualizedOdds):
        return gate
    names = wording.listed([each.replace("_", " ") for each in held])
    figures: Sequence[float | None] = (None, None, None)
    if lacking := [name for name in held if not any(each.groups.get(name) for each in observations)]:
        said = f"No adjusted gap: its rows have no {lacking[0]}."
    else:
        try:
            figures = [rounded(each) for each in adjusted_gap(statistic, observations, held)]
            shown = wording.with_interval(figures[0], figures[1], figures[2], gate.unit)
            said = f"With {names} held equal, the largest gap is {shown}."
        except NoOverlap as apart:
            groups = " and ".join(wording.group_name(gate, each) for each in apart.groups)
            said = f"No adjusted gap: {groups} do not overlap enough in {names}."
    return replace(
        gate, metrics={**gate.metrics, **dict(zip(FIGURES, figures, strict=True))}, adjustment=said
    )
