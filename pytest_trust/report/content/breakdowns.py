"""What the bias report draws from the observations: intersections, and curves against threshold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np

from pytest_trust.report import document as doc
from pytest_trust.report.content import charts, wording
from pytest_trust.report.content.group_plots import grouped_gates
from pytest_trust.report.content.sections import min_subjects
from pytest_trust.report.model import Gate, Report
from pytest_trust.report.palette import LINES
from pytest_trust.stats.groups import rows_by_group
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.means import Mean, Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import POINTS, Floats, Indices

# A task can have dozens of metrics (one for each body part), and each would fill pages.
_MOST_METRICS = 3
_MOST_MAPS = 10
_MOST_ROWS, _MOST_COLUMNS = 20, 7
_UNJUDGED_STRENGTH = 0.45
_NOT_ON_MEANS = ("EqualizedOdds", "SelectionRatio", "FalseMatches")


@dataclass(frozen=True)
class Breakdown:
    """One series, and the gates that compare groups on it."""

    name: str
    gates: Sequence[Gate]
    observations: Sequence[Observation]
    rows: dict[str, dict[str, Indices]]  # by attribute, then by group


def metrics_to_break_down(report: Report) -> tuple[list[Breakdown], int]:
    """Those with the largest gaps, and how many there are in all."""
    by_series: defaultdict[str, list[Gate]] = defaultdict(list)
    for gate in grouped_gates(report):
        # The other kinds of gap are not gaps in the rows' mean score.
        if report.observations.get(gate.series) and gate.statistic.get("name") not in _NOT_ON_MEANS:
            by_series[gate.series].append(gate)
    eligible = [gates for gates in by_series.values() if not all(map(wording.is_on_matched_sets, gates))]
    eligible.sort(
        key=lambda gates: max((g.blocks, (g.value or 0) / (g.max or 1)) for g in gates), reverse=True
    )
    metrics = []
    for gates in eligible[:_MOST_METRICS]:
        observations = report.observations[gates[0].series]
        attributes = dict.fromkeys(name for gate in gates for name in gate.attribute.split("*"))
        rows = {name: groups for name in attributes if (groups := rows_by_group(observations, name))}
        name = str(gates[-1].key.without_attribute(gates[-1].attribute))
        metrics.append(Breakdown(name, gates, observations, rows))
    return metrics, len(eligible)


def heat_maps(report: Report, metric: Breakdown) -> list[doc.Block]:
    asked_for = [set(gate.attribute.split("*")) for gate in metric.gates]
    pairs = sorted(combinations(metric.rows, 2), key=lambda pair: set(pair) not in asked_for)
    sample = Sample.of(metric.observations)
    blocks = [block for pair in pairs[:_MOST_MAPS] for block in _heat_map(report, metric, sample, pair)]
    if len(pairs) > _MOST_MAPS:
        blocks.append(doc.Paragraph(f"Shown for {_MOST_MAPS} of the {len(pairs)} pairs of attributes."))
    return blocks


def _heat_map(report: Report, metric: Breakdown, sample: Sample, pair: Sequence[str]) -> list[doc.Block]:
    down, across = sorted(pair, key=lambda name: -len(metric.rows[name]))
    gate = metric.gates[-1]
    mean = Share() if gate.unit == "points" else Mean()
    labels, columns = _largest(metric.rows[down], _MOST_ROWS), _largest(metric.rows[across], _MOST_COLUMNS)
    parts = {}
    for label, column in product(labels, columns):
        rows = np.intersect1d(metric.rows[down][label], metric.rows[across][column], assume_unique=True)
        if len(rows):
            parts[label, column] = sample.part(rows)
    values = {name: mean.scale * float(part.scores.mean()) for name, part in parts.items()}
    floor = min_subjects(report)
    shown = {
        name: value
        for name, value in values.items()
        if parts[name].clusters >= min(floor, wording.FEWEST_SHOWN)
    }
    judged = {name: value for name, value in shown.items() if parts[name].clusters >= floor}
    sign = 1 if gate.higher_is_better else -1
    best = max((sign * value for value in (judged or shown).values()), default=0)
    shortfalls = {name: max(best - sign * value, 0) for name, value in shown.items()}
    # A gap well inside the threshold stays pale, so that noise does not look like a finding.
    darkest = max([2 * (gate.max or 0), *(shortfalls[name] for name in judged or shown)]) or 1

    def cell(name: tuple[str, str]) -> doc.Cell:
        if name not in parts:
            return ""
        size = doc.Span(f"{parts[name].clusters:,}", "aside")
        if name not in shown:
            return (doc.Span("(-)", "muted"), size)
        figure = wording.number(values[name], wording.usual_digits(gate.unit))
        depth = min(shortfalls[name] / darkest, 1)
        if name not in judged:
            return doc.Shaded((f"({figure})", size), depth * _UNJUDGED_STRENGTH)
        return doc.Shaded((doc.Span(figure, "strong"), size), depth)

    named = partial(wording.group_name, gate)
    table = doc.Grid(
        [doc.Column(down, 1.8), *(doc.Column(named(column), numeric=True) for column in columns)],
        [[named(label), *(cell((label, column)) for column in columns)] for label in labels],
        matrix=True,
    )
    whole = (len(labels), len(columns)) == (len(metric.rows[down]), len(metric.rows[across]))
    title = f"{metric.name} by {down} and {across}{'' if whole else ' (the largest groups)'}"
    return [doc.Heading(title, level=3), table]


def _largest(groups: dict[str, Indices], limit: int) -> list[str]:
    kept = sorted(groups, key=lambda name: -len(groups[name]))[:limit]
    return sorted(kept, key=wording.group_order)


def threshold_curves(metric: Breakdown) -> list[doc.Block]:
    """From `details["curve"]`: each row's score at each threshold."""
    curves = [each.details.get("curve") for each in metric.observations]
    if not curves[0] or len(curves[0]) < 2:
        return []
    names = sorted(curves[0], key=float)
    scores = POINTS * np.array([[curve[name] for name in names] for curve in curves if curve], dtype=float)
    thresholds = [float(name) for name in names]
    figures = [_curves("Everyone", thresholds, [("", scores.mean(axis=0))], "")]
    for gate in metric.gates:
        groups = metric.rows.get(gate.attribute, {})
        judged = {
            each.group: groups[each.group] for each in gate.groups if each.gated and each.group in groups
        }
        if len(judged) > 1:
            means = [
                (wording.group_name(gate, name), scores[judged[name]].mean(axis=0))
                for name in _largest(judged, len(LINES))
            ]
            caption = f"(the largest {len(means)} of {len(judged)})" if len(means) < len(judged) else ""
            figures.append(_curves(f"By {gate.attribute}", thresholds, means, caption))
    return [doc.Heading(metric.name, level=3), doc.Figures(figures)]


def _curves(title: str, thresholds: list[float], means: list[tuple[str, Floats]], caption: str) -> doc.Figure:
    plot = charts.Plot("threshold", thresholds, "score, points", [0, POINTS])
    legend = []
    for paint, (name, values) in zip(LINES, means, strict=False):
        plot.line(list(zip(thresholds, values.tolist(), strict=True)), paint)
        legend += [(paint, wording.shortened(name, 60))] if name else []
    return doc.Figure(title, plot.drawing(), caption, legend)
