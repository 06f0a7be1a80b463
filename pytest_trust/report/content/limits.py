"""The card's data sheet: where the model gives out on each dial, with the curves and examples."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pytest_trust.data.language import load_language
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.starter.puzzles import number_of
from pytest_trust.report import document as doc
from pytest_trust.report.content import charts, wording
from pytest_trust.report.content.command import command, to_be_typed
from pytest_trust.report.content.worst import mildest_failures
from pytest_trust.report.model import Gate, Report
from pytest_trust.stats.curve import LOSS, SETTING, Curve
from pytest_trust.stats.limits import EASY_LEVEL, Limit
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import POINTS
from pytest_trust.tasks.registry import Registry

_LEAD = (
    "Each dial makes the same pictures harder. The model gives out where it has lost 10 points against the "
    "easiest setting."
)


def _limits(report: Report) -> list[tuple[Gate, Limit]]:
    limits = ((gate, wording.dial_of(gate)) for gate in report.gates)
    return [(gate, limit) for gate, limit in limits if limit and gate.verdict != "error"]


def sheet(report: Report) -> list[doc.Block]:
    rows: list[list[doc.Cell]] = []
    for gate, limit in _limits(report):
        name = doc.Span(gate.id, "code")
        if gate.value is None:
            rows.append([name, "", wording.capitalised(gate.reason)])
        elif not limit.attribute:
            said = [_reach(limit, gate.value, gate.low, gate.high), wording.capitalised(gate.note)]
            rows.append([name, wording.number(gate.metrics.get(EASY_LEVEL)), " ".join(filter(None, said))])
        else:
            for group in sorted(gate.groups, key=lambda group: wording.group_order(group.group)):
                label = doc.Span(f"{wording.group_name(gate, group.group)} ({group.clusters:,})", "line")
                easy = wording.number(gate.metrics.get(f"{EASY_LEVEL} {group.group}"))
                rows.append([(name, " ", label), easy, _reach(limit, group.value, group.low, group.high)])
            rows += [[name, "", wording.capitalised(gate.note)]] if gate.note else []
    columns = [doc.Column("Dial", 4), doc.Column("Easy score", 1.3, numeric=True), doc.Column("Limit", 8)]
    return [doc.Heading("Limits"), doc.Paragraph(_LEAD), doc.Grid(columns, rows)] if rows else []


def _reach(limit: Limit, value: float, low: float | None, high: float | None) -> str:
    holds, lost = (low, high) if limit.higher_is_better else (high, low)
    shown = []
    if holds is not None and holds != limit.settings[0]:
        shown.append(f"to hold {'up' if limit.higher_is_better else 'down'} to {limit.named(holds)}")
    if lost is not None and lost != limit.settings[-1]:
        shown.append(f"to have given out at {limit.named(lost)}")
    said = [
        f"It gives out at about {limit.named(value)}." * (value != limit.settings[-1]),
        f"It is shown {', and '.join(shown)}." * bool(shown),
        "It is not shown to hold beyond the easiest setting." * (holds == limit.settings[0]),
    ]
    return " ".join(filter(None, said))


def illustrated(report: Report, thumbnails: Mapping[str, bytes]) -> list[doc.Block]:
    """Returns the sheet, and for each dial its curve, its mildest failure and the command that repeats it."""
    blocks = sheet(report)
    for gate, limit in _limits(report):
        if gate.value is None or not (observations := report.observations.get(gate.series, ())):
            continue
        blocks += [doc.Heading(gate.id, level=3), doc.Figures([_figure(gate, limit, observations)])]
        if examples := _example(gate, report):
            blocks += _side_by_side(gate, limit, examples, thumbnails)
        only = f"{gate.task}/{gate.key.name.partition('/')[0]}"
        again = command(report, only=only, attributes=limit.attribute)
        blocks.append(doc.Paragraph(("To repeat it: ", *to_be_typed(again))))
    return blocks


def _figure(gate: Gate, limit: Limit, observations: Sequence[Observation]) -> doc.Figure:
    curves = {name: curve for name, curve in limit.curves(observations).items() if curve.has_started}
    # Where the colours run out, the groups that give out first are drawn.
    shown = sorted(
        sorted(curves, key=lambda name: curves[name].limit)[: len(doc.LINES)], key=wording.group_order
    )
    names = [f"{setting:g}" for setting in limit.settings]
    what = wording.turned_up(gate)
    plot = charts.Plot(
        what if limit.unit in what else f"{what} ({limit.unit})", [], "%", [0, 100], names=names
    )
    if not limit.attribute:
        curve = curves[""]
        plot.band(curve.holds + 1, curve.gives_out + 1)
        plot.line(
            [(step + 1, POINTS * (curve.easy_level - LOSS)) for step in curve.steps],
            "muted",
            width=1,
            dashed=True,
        )
    paints = dict(zip(shown, doc.LINES if limit.attribute else ["accent"], strict=False))
    for name, paint in paints.items():
        _draw(plot, curves[name], paint, with_dots=not limit.attribute)
    if limit.attribute:
        legend = [(paint, wording.group_name(gate, name)) for name, paint in paints.items()]
        return doc.Figure(f"Score by {limit.attribute}", plot.drawing(), "Harder to the right.", legend)
    caption = (
        "Harder to the right. The limit lies in the shaded part, where the score passes the dashed line. "
        "Larger dots hold more pictures."
    )
    return doc.Figure("Score", plot.drawing(), caption)


def _draw(plot: charts.Plot, curve: Curve, paint: str, *, with_dots: bool) -> None:
    asked = np.flatnonzero(curve.counts[: len(curve.steps)]).tolist()
    losses = curve.fitted if curve.recovers is None else curve.means
    plot.line([(step + 1, POINTS * (curve.easy_level - losses[step])) for step in asked], paint)
    for step in asked if with_dots else ():
        radius = 1.5 + 3.5 * math.sqrt(curve.counts[step] / curve.counts[0])
        plot.dot(step + 1, POINTS * (curve.easy_level - curve.means[step]), paint, radius)


def _example(gate: Gate, report: Report) -> Sequence[Observation]:
    """Returns one row at the last setting that it passed, and at the mildest that any row failed."""
    failures = (
        [] if "/" in gate.key.name else mildest_failures(gate, report.observations.get(gate.series, ()))
    )
    return failures[0] if failures and (failures[0][0].prompt or failures[0][0].picture) else ()


def _side_by_side(
    gate: Gate, limit: Limit, pair: Sequence[Observation], thumbnails: Mapping[str, bytes]
) -> list[doc.Block]:
    columns = [
        doc.Column(f"{state} at {limit.named(one.details[SETTING])}")
        for state, one in zip(("Right", "Wrong"), pair, strict=True)
    ]
    replies: list[doc.Cell] = [
        (
            *wording.lines(f'It said "{wording.shortened(one.reply)}"'),
            doc.Span(f"expected: {one.expected or ''}", "aside"),
        )
        for one in pair
    ]
    rows = [replies]
    if all(one.picture in thumbnails for one in pair):
        rows.insert(0, [doc.Thumbnail(thumbnails[one.picture], one.picture, large=True) for one in pair])
    asked = f': "{wording.shortened(pair[0].prompt.splitlines()[0])}"' if pair[0].prompt else "."
    lead = ("The mildest failure is ", doc.Span(pair[0].key.outside(gate.task), "code"), asked)
    return [doc.Paragraph(lead), doc.Grid(columns, rows, matrix=True)]


def example_pictures(
    report: Report, registry: Registry, cleared: Mapping[str, Picture]
) -> Iterator[tuple[str, Picture]]:
    """Yields the examples' pictures by name: puzzles, and those made from the pictures in `cleared`."""
    language = load_language(report.settings.get("lang") or "en")
    for gate, limit in _limits(report):
        dial = registry.dials.get(gate.key.name)
        for one in _example(gate, report) if dial and list(dial.settings) == list(limit.settings) else ():
            assert dial is not None
            setting = one.details[SETTING]
            if dial.puzzle:
                row = dial.drawn(number_of(one.key.stem), dial.settings.index(setting), report.seed, language)
                yield one.picture, row.pictures[0]
            elif source := cleared.get(one.picture.removesuffix(f"#{dial.name}-{setting:g}")):
                yield one.picture, dial.changed(source, setting, report.seed)
