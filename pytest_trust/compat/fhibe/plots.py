"""The matplotlib figures of `BiasReport`'s plot methods."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pytest_trust.data.people.labels import label_order, plain_label
from pytest_trust.report.model import Gate, Report
from pytest_trust.stats.groups import CROSSED, rows_by_group
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import POINTS


def _figure(height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(8, height), layout="constrained")


def groups_figure(report: Report, *, medians: bool, significance: bool) -> Any:
    gates = [gate for gate in report.gates if gate.attribute]
    heights = [1.2 + 0.3 * len(gate.groups) for gate in gates]
    figure = _figure(sum(heights))
    for axes, gate in zip(
        figure.subplots(len(gates), squeeze=False, height_ratios=heights)[:, 0], gates, strict=True
    ):
        behind = {pair.worst for pair in report.disparities if significance and pair.gate == gate.id}
        _draw_groups(axes, gate, report.observations.get(gate.series, ()) if medians else (), behind)
    return figure


def _draw_groups(axes: Any, gate: Gate, observations: Sequence[Observation], behind: set[str]) -> None:
    groups = sorted(gate.groups, key=lambda each: [label_order(part) for part in each.group.split(CROSSED)])
    rows, names = rows_by_group(observations, gate.attribute), []
    for place, group in enumerate(groups):
        colour = "tab:red" if group.group in behind else "tab:blue" if group.gated else "tab:gray"
        axes.plot([group.low, group.high], [place, place], color=colour)
        axes.plot(group.value, place, "o", color=colour)
        if observations:
            median = np.median([observations[row].score for row in rows[group.group]])
            axes.plot(median * (POINTS if gate.unit == "points" else 1), place, "k|", markersize=12)
        names.append(f"{CROSSED.join(map(plain_label, group.group.split(CROSSED)))} ({group.clusters})")
    keys = ["mean and 95% interval (subjects)", "grey: too small to judge"]
    keys += ["black: median"] * bool(observations) + ["red: significantly behind"] * bool(behind)
    axes.set_yticks(range(len(groups)), names, parse_math=False)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_title(gate.id, parse_math=False)
    axes.set_xlabel(f"{gate.unit}\n{'; '.join(keys)}", fontsize="small")


def curve_figure(metric: str, observations: Sequence[Observation]) -> Any:
    thresholds = sorted(observations[0].details["curve"], key=float)
    means = np.mean([[each.details["curve"][name] for name in thresholds] for each in observations], axis=0)
    figure = _figure(4.5)
    axes = figure.subplots()
    axes.plot([float(name) for name in thresholds], POINTS * means, "o-")
    axes.set(title=f"{metric} against threshold", xlabel="threshold", ylabel="points", ylim=(0, POINTS + 2))
    return figure
