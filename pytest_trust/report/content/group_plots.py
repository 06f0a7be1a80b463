"""Plots one gate's groups, each with its interval and its size."""

from collections.abc import Sequence

from pytest_trust.report import document as doc
from pytest_trust.report.content import charts, sections, wording
from pytest_trust.report.model import Gate, Report
from pytest_trust.stats.statistic import GroupEstimate

_MOST_GROUPS = 40
_TOO_SMALL = doc.Span("too small to judge", "aside")


def grouped_gates(report: Report) -> list[Gate]:
    return [gate for gate in report.gates if gate.groups and not gate.key.comparison]


def group_plot(report: Report, gate: Gate) -> list[doc.Block]:
    groups = _shown(gate)
    scale = _scale(gate, [group for group in groups if not _is_withheld(group)])
    columns = [
        doc.Column("Pair of groups" if wording.is_consistency(gate) else "Group", 3),
        doc.Column(charts.axis(scale), 4.6),
        doc.Column("Value", 1, numeric=True),
        doc.Column("95% interval", 1.8, numeric=True),
        doc.Column(f"{sections.cluster_noun(report).capitalize()}s", 1.4, numeric=True),
        doc.Column("n", 1.2, numeric=True),
    ]
    rows = [_row(gate, group, scale) for group in groups]
    return [doc.Heading(gate.id, level=3), doc.Paragraph(_lead(gate, len(groups))), doc.Grid(columns, rows)]


def _is_withheld(group: GroupEstimate) -> bool:
    return not group.gated and group.clusters < wording.FEWEST_SHOWN


def _scale(gate: Gate, groups: Sequence[GroupEstimate]) -> charts.Scale:
    # A small group's wide interval would squeeze all the others, so it may run off the scale.
    bounding = [group for group in groups if group.gated] or groups
    ends = [end for group in bounding for end in (group.low, group.high)] or [0]
    # The scale is at least as long as the threshold, so that a small gap looks small.
    reach = max(max(ends) - (gate.max or 0), min(0, *ends))
    return charts.scale_over([*ends, reach, *(group.value for group in groups)])


def _row(gate: Gate, group: GroupEstimate, scale: charts.Scale) -> list[doc.Cell]:
    name: doc.Text = (wording.group_name(gate, group.group), *([] if group.gated else [_TOO_SMALL]))
    sizes = [f"{group.clusters:,}", f"{group.n:,}"]
    if _is_withheld(group):
        return [name, charts.BLANK, "-", "-", *sizes]
    digits = wording.usual_digits(gate.unit)
    strip = charts.estimate_strip(
        scale, group.value, group.low, group.high, "accent" if group.gated else "muted"
    )
    return [
        name,
        strip,
        wording.number(group.value, digits),
        wording.interval(group.low, group.high, digits),
        *sizes,
    ]


def _shown(gate: Gate) -> Sequence[GroupEstimate]:
    """Returns the groups to plot. Of very many: the best and the worst gated ones, then the largest."""
    judged = sorted((group for group in gate.groups if group.gated), key=lambda group: group.value)
    by_size = sorted(gate.groups, key=lambda group: -group.clusters)
    kept = list(dict.fromkeys([*judged[:5], *judged[-5:], *by_size]))[:_MOST_GROUPS]
    return sorted(kept, key=lambda group: wording.group_order(group.group))


def _lead(gate: Gate, shown: int) -> doc.Text:
    if gate.value is None:
        words = f": {wording.sentence(gate.reason)}"
    else:
        words = f": {wording.gate_value(gate)} ({wording.gate_interval(gate)})"
        words += f", threshold {wording.threshold(gate)}."
        words += f" Measured: {gate.description}." if gate.description else ""
    words += " Its control does not hold, so it cannot pass." if wording.lacks_control(gate) else ""
    if gate.statistic.get("name") not in ("SelectionRatio", "SignedGap"):
        words += f" For a group, {'higher' if gate.higher_is_better else 'lower'} is better."
    if shown < len(gate.groups):
        words += (
            f" Shown: {shown} of {len(gate.groups)} groups, the extremes and the largest. The CSV has all."
        )
    return (sections.standing(gate), words)
