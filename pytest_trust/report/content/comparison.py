"""Several reports: what flipped, their ranking and trend, and their figures side by side."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_trust.report import document as doc
from pytest_trust.report.content import charts, flips, sections, wording
from pytest_trust.report.content.card import dimensions_of
from pytest_trust.report.content.command import command, to_be_typed
from pytest_trust.report.model import DimensionScore, Gate, Report, TaskScore
from pytest_trust.stats.limits import STEPS
from pytest_trust.stats.paired import Ranking
from pytest_trust.stats.statistic import POINTS, Estimate

_CHANGES = ("against_previous", "against_best")
COLUMNS = (
    *("position", "model", "report", "verdict", "rank", "may_be_best", "score", "low", "high"),
    *(f"{change}{end}" for change in _CHANGES for end in ("", "_low", "_high")),
)
_MOSTLY_FRESH = 0.1  # if at most this share of the rows was drawn, another seed draws few of them again

_ABREAST, _NARROW_COLUMNS = 4, 10  # reports
_MARKS = {"pass": "", "fail": "x ", "inconclusive": "? ", "error": "? "}


@dataclass(frozen=True)
class Standings:
    ranking: Ranking
    gates: Sequence[str]  # those that the score is made of
    blind: Sequence[str]  # those left out, since a control failed in some report
    unshared: Sequence[str]  # those left out for another reason, such as an error in some report
    by: str  # as the user named them
    unit: str

    def score(self, model: int) -> Estimate:
        score = self.ranking.score(model)
        if self.unit != "points":
            return score
        return Estimate(score.value, max(score.low, 0), min(score.high, POINTS), score.n, score.clusters)

    def changes(self, model: int) -> list[Estimate | None]:
        """Returns a model's change against the one before it, and against the best."""
        others = (model - 1, self.ranking.best)
        return [None if other in (-1, model) else self.ranking.change(model, other) for other in others]


def records(
    standings: Standings, reports: Sequence[Report], names: Sequence[str], sources: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """Yields a record for each report, in the order of the series, for CSV and JSON."""

    def figures(estimate: Estimate | None) -> list[float | None]:
        return [
            round(getattr(estimate, name), 6) + 0.0 if estimate else None for name in ("value", "low", "high")
        ]

    ranking = standings.ranking
    for model, (report, name, source) in enumerate(zip(reports, names, sources, strict=True)):
        standing = [model + 1, name, source, report.verdict, ranking.rank(model), ranking.may_be_best(model)]
        numbers = [
            figure
            for estimate in (standings.score(model), *standings.changes(model))
            for figure in figures(estimate)
        ]
        yield dict(zip(COLUMNS, [*standing, *numbers], strict=True))


def ranking_blocks(
    standings: Standings, reports: Sequence[Report], names: Sequence[str], *, illustrated: bool
) -> list[doc.Block]:
    ranking, models = standings.ranking, range(len(names))
    order = sorted(models, key=ranking.rank)
    close = [model for model in order if ranking.may_be_best(model)]
    rivals = [names[model] for model in close if model != ranking.best]
    best = (doc.Span(names[ranking.best], "strong"), " has the highest score. ")
    rivalry = (
        f"These cannot be told from it: {wording.listed(rivals, limit=20)}."
        if rivals
        else "Each of the others is shown not to be the best."
    )
    what = standings.gates[0] if len(standings.gates) == 1 else f"the mean of {len(standings.gates)} gates"
    method = (
        f"The score is {what}, on the {ranking.n:,} items that all reports share. "
        "Dimensions weigh the same, as do the tasks within one and the gates within a task. "
        "A gap counts as 100 minus its size. Each 95% interval stands alone."
    )
    if standings.blind:
        method += (
            f" Left out, since a control failed in some report: {wording.listed(standings.blind, limit=4)}."
        )
    if standings.unshared:
        method += (
            " Left out, since not all reports measured them alike, or their unit is another: "
            f"{wording.listed(standings.unshared, limit=8)}."
        )
    columns = [
        doc.Column("Rank", 0.7, numeric=True),
        doc.Column("No.", 0.6, numeric=True),
        doc.Column("Model", 3.6),
        doc.Column("Verdict", 1.5),
    ]
    columns += [
        doc.Column(title, 2.6, numeric=True)
        for title in ("Score", "Against the one before", "Against the best")
    ]
    rows: list[list[doc.Cell]] = []
    for model in order:
        score, verdict = standings.score(model), reports[model].verdict
        rows.append(
            [
                str(ranking.rank(model)),
                str(model + 1),
                doc.Span(names[model], "strong" if model in close else ""),
                doc.Span(verdict, verdict),
                wording.with_interval(score.value, score.low, score.high, standings.unit),
                *(_change(change, standings.unit) for change in standings.changes(model)),
            ]
        )
    blocks: list[doc.Block] = [doc.Heading("Ranking"), doc.Paragraph((*best, rivalry))]
    blocks += [doc.Figures([_trend(standings, close, len(names))])] if illustrated else []
    return [
        *blocks,
        doc.Grid(columns, rows),
        doc.Paragraph(doc.Span(method, "muted")),
        *_warning(reports[ranking.best], len(names)),
    ]


def _change(change: Estimate | None, unit: str) -> doc.Text:
    if change is None:
        return ""
    style = "pass" if change.low > 0 else "fail" if change.high < 0 else "muted"
    return doc.Span(wording.with_interval(change.value, change.low, change.high, unit, signed=True), style)


def _trend(standings: Standings, close: Sequence[int], count: int) -> doc.Figure:
    scores = list(enumerate(map(standings.score, range(count)), start=1))
    ends = [end for _, score in scores for end in (score.low, score.high)]
    plot = charts.Plot("number in the series", [], "score", ends, count=count)
    plot.line([(place, score.value) for place, score in scores], "muted", width=1, dashed=True)
    for place, estimate in scores:
        paint = "line1" if place - 1 in close else "line0"
        plot.line([(place, estimate.low), (place, estimate.high)], paint)
        plot.dot(place, estimate.value, paint)
    legend = [("line1", "may be the best"), ("line0", "is not the best")]
    return doc.Figure("Trend", plot.drawing(), "Each line is a 95% interval.", legend)


def confirming_command(best: Report) -> str:
    """Returns the command that runs the same model on items that had no part in choosing it."""
    drawn = [(info.get("rows_drawn") or 0) / info["rows"] for info in best.data.values() if info.get("rows")]
    fresh = {"data": "HELD_OUT"} if max(drawn, default=0) > _MOSTLY_FRESH else {"seed": best.seed + 1}
    tasks = dict.fromkeys(gate.task for gate in best.gates if gate.task)
    only = ",".join(tasks) if best.left_out or best.settings.get("task") else ""
    return command(best, only=only, task="", baseline="", same_as="", **fresh, out="confirmed")


def _warning(best: Report, count: int) -> list[doc.Block]:
    line = confirming_command(best)
    return [
        doc.Heading("Confirm the best before you ship it", level=3),
        doc.Paragraph(
            f"The best of {count} was picked on the items that gated it, so its score is too high "
            "and its verdict has no known error rate. "
            "The best of 20 checkpoints at a threshold passes wrongly in about 10 to 35% of runs. "
            "Run it once more, on fresh items and with no baseline, and go by that verdict"
            + (
                ". HELD_OUT is a folder of rows that had no part in the choice:"
                if "HELD_OUT" in line
                else ":"
            )
        ),
        doc.Paragraph(to_be_typed(line)),
    ]


@dataclass(frozen=True)
class Entry:
    source: str  # where the report was read from
    report: Report
    # By gate, how much better than the first report this one is on the items that both have.
    differences: Mapping[str, Estimate] = field(default_factory=dict)
    obstacle: str = ""  # why its items cannot be paired with the first report's
    flipped: Sequence[Gate] = ()  # its gates, with their `flips` against the first report
    listed: flips.Listed = field(default_factory=dict)
    data_moved: bool = False


def comparison(entries: Sequence[Entry], standings: Standings | str = "", *, format: str) -> doc.Document:
    """Returns the document that compares reports. `standings` is their ranking, or why there is none."""
    reports, names = [entry.report for entry in entries], names_of(entries)
    illustrated, blocks = format in ("html", "pdf"), _warnings(entries, names)
    if isinstance(standings, Standings):
        blocks += ranking_blocks(standings, reports, names, illustrated=illustrated)
    elif standings:
        blocks.append(doc.Paragraph(f"No ranking: {wording.sentence(standings)}"))
    if len(entries) > _ABREAST:
        return doc.Document("Comparison", f"{len(entries)} reports", [*blocks, *_of_many(reports)])
    for entry, name in zip(entries[1:], names[1:], strict=True):
        blocks.append(doc.Heading(f"{name} against {names[0]}"))
        if entry.flipped:
            blocks.append(
                doc.Paragraph(flips.counts(*(gate.flips for gate in flips.counted_once(entry.flipped))))
            )
            blocks += flips.summary(entry.flipped)
            # Markdown may be published, and so quotes no reply.
            blocks += (
                []
                if format == "md"
                else flips.items(entry.flipped, entry.listed, searchable=format == "html")
            )
        blocks += _changes(reports[0], entry, illustrated)
    blocks += [
        doc.Heading("Scores"),
        _scores(reports, names),
        doc.Heading("Gates"),
        _gates(reports, names),
        doc.Heading("Record"),
    ]
    for entry, name in zip(entries, names, strict=True):
        blocks += [doc.Heading(name, level=3), sections.record(entry.report, full=False)]
        blocks.append(doc.Paragraph(doc.Span(sections.footer(entry.report), "muted")))
    return doc.Document("Comparison", wording.listed(names), blocks)


def _of_many(reports: Sequence[Report]) -> list[doc.Block]:
    """Returns the tables for many reports, in which each is a narrow column under its number."""

    def cell(gate: Gate | None) -> doc.Text:
        if gate is None:
            return ""
        figure = "fired" if gate.findings else wording.number(gate.value, wording.usual_digits(gate.unit))
        return doc.Span(
            _MARKS[gate.verdict] + ("clear" if gate.is_clear else figure),
            "" if gate.verdict == "pass" else gate.verdict,
        )

    by_id = list(map(_entries_by_id, reports))
    ids = dict.fromkeys(name for gates in by_id for name, gate in gates.items() if not gate.is_clear)
    lead = (
        "Each column is a report, by its number in the series. An x marks a gate that fails, "
        "and a ? one that is inconclusive or an error. "
        "For intervals, and for the items that flipped, compare two of the reports."
    )
    blocks: list[doc.Block] = [doc.Heading("Gates"), doc.Paragraph(lead)]
    for start in range(0, len(reports), _NARROW_COLUMNS):
        band = by_id[start : start + _NARROW_COLUMNS]
        columns = [
            doc.Column("Gate", 5),
            *(doc.Column(str(start + k + 1), numeric=True) for k in range(len(band))),
        ]
        rows = [[doc.Span(name, "code"), *(cell(gates.get(name)) for gates in band)] for name in ids]
        blocks.append(doc.Grid(columns, rows, matrix=True))
    titles = {"No.": 0.5, "Model": 5, "Data": 2, "Report": 4}
    record = [
        [
            str(place),
            sections.model_line(report.model),
            "; ".join(sections.data_lines(report)),
            sections.footer(report),
        ]
        for place, report in enumerate(reports, start=1)
    ]
    return [*blocks, doc.Heading("Record"), doc.Grid([doc.Column(*pair) for pair in titles.items()], record)]


def names_of(entries: Sequence[Entry]) -> list[str]:
    """Returns the models' names, with a revision or a source added where names repeat."""
    models = [str(entry.report.model["name"]) for entry in entries]
    if len(set(models)) == len(models):
        return models
    revisions = [str(entry.report.model.get("revision") or "")[:12] for entry in entries]
    telling = all(revisions) and len(set(zip(models, revisions, strict=True))) == len(models)
    details = revisions if telling else [entry.source for entry in entries]
    return [f"{model} ({detail})" for model, detail in zip(models, details, strict=True)]


def _warnings(entries: Sequence[Entry], names: Sequence[str]) -> list[doc.Block]:
    items: list[doc.Text] = []
    if any(sections.uses_starter(entry.report) for entry in entries):
        items.append(f"Measured wholly or partly on {sections.STARTER}: no evidence about real people.")
    first = entries[0].report
    for entry, name in zip(entries, names, strict=True):
        if not entry.report.complete:
            items.append(f"The run of {name} is incomplete.")
        if entry.obstacle:
            items.append(f"{name} cannot be paired with {names[0]}: {wording.sentence(entry.obstacle)}")
        if entry.data_moved:
            items.append(
                f"The data of {name} differs from that of {names[0]}. Only unchanged rows are paired."
            )
        if entry.report.weights != first.weights:
            items.append(f"{name} has other weights than {names[0]}, so their Trust Scores do not compare.")
    return [doc.Bullets(items)] if items else []


def _side_by_side(label: str, names: Sequence[str], rows: Sequence[Sequence[doc.Cell]]) -> doc.Grid:
    return doc.Grid(
        [doc.Column(label), *(doc.Column(name, numeric=True) for name in names)], rows, matrix=True
    )


def _scores(reports: Sequence[Report], names: Sequence[str]) -> doc.Grid:
    def row(label: doc.Text, cell: Callable[[Report], doc.Cell]) -> list[doc.Cell]:
        return [label, *map(cell, reports)]

    def scored(label: doc.Text, parts: Sequence[DimensionScore | TaskScore | None]) -> list[list[doc.Cell]]:
        cells = [
            wording.marked(wording.with_interval(part.score, part.low, part.high), part.partial)
            if part
            else "not run"
            for part in parts
        ]
        return [[label, *cells]] if any(parts) else []

    rows = [
        row(doc.Span("Verdict", "strong"), lambda report: doc.Span(report.verdict, report.verdict)),
        row("Gates", lambda report: sections.headline(report, report.entries)),
    ]
    if any(report.trust_score is not None for report in reports):
        rows.append(
            row(
                doc.Span("Trust Score", "strong"),
                lambda report: wording.marked(wording.number(report.trust_score), report.partial_score),
            )
        )
    subtasks = {name: task.dimension for report in reports for name, task in report.subtasks.items()}
    for dimension in dimensions_of(*reports):
        rows += scored(
            doc.Span(dimension.capitalize(), "strong"),
            [report.dimensions.get(dimension) for report in reports],
        )
        for name in (name for name, owner in subtasks.items() if owner == dimension):
            rows += scored(name, [report.subtasks.get(name) for report in reports])
    return _side_by_side("Score (95% interval)", names, rows)


def _entries_by_id(report: Report) -> dict[str, Gate]:
    return {gate.id: gate for gate in report.entries if not gate.key.comparison}


def _gates(reports: Sequence[Report], names: Sequence[str]) -> doc.Grid:
    """Tabulates the gates side by side, without comparisons, each of which is against another model."""
    by_id = list(map(_entries_by_id, reports))
    rows: list[list[doc.Cell]] = []
    for name in dict.fromkeys(name for gates in by_id for name in gates):
        thresholds = {wording.threshold(gates[name]) for gates in by_id if name in gates}
        shared = thresholds.pop() if len(thresholds) == 1 else ""
        label = (doc.Span(name, "code"), doc.Span(f" ({shared or 'thresholds differ'})", "muted"))
        rows.append([label, *(_gate(gates.get(name), with_threshold=not shared) for gates in by_id)])
    return _side_by_side("Value (95% interval)", names, rows)


def _gate(gate: Gate | None, *, with_threshold: bool) -> doc.Text:
    if gate is None:
        return "not run"
    figures = (
        ""
        if gate.value is None or gate.is_clear
        else f" {wording.gate_value(gate)} ({wording.gate_interval(gate)})"
    )
    return (sections.standing(gate), figures + (f", {wording.threshold(gate)}" if with_threshold else ""))


def _changes(first: Report, entry: Entry, illustrated: bool) -> list[doc.Block]:
    if not entry.differences:
        cause = entry.obstacle or "the runs have no measured gate in common"
        return [doc.Paragraph(f"No paired differences: {wording.sentence(cause)}")]
    earlier, later = ({gate.id: gate for gate in report.gates} for report in (first, entry.report))
    in_points = [estimate for name, estimate in entry.differences.items() if later[name].unit == "points"]
    scale = charts.scale_over([0, *(end for point in in_points for end in (point.low, point.high))])
    rows: list[list[doc.Cell]] = []
    for name, change in entry.differences.items():
        gate, reading = later[name], _reading(change)
        unit = STEPS if wording.dial_of(gate) else gate.unit
        digits = wording.usual_digits(unit)
        strip = charts.change_strip(scale, change, reading.style) if gate.unit == "points" else charts.BLANK
        rows.append(
            [
                doc.Span(name, "code"),
                reading,
                *([strip] if illustrated else []),
                wording.number(change.value, digits, signed=True) + wording.unit_suffix(unit),
                wording.interval(change.low, change.high, digits, signed=True),
                f"{change.n:,}",
            ]
        )
    columns = [
        doc.Column("Gate", 3.6),
        doc.Column("Reading", 1.8),
        *([doc.Column(charts.axis(scale), 3.6)] if illustrated else []),
        doc.Column("Change", 1.1, numeric=True),
        doc.Column("95% interval", 1.9, numeric=True),
        doc.Column("n", 0.9, numeric=True),
    ]
    lead = (
        "Paired on the items that both runs have. A positive change is an improvement, also where the gate is"
        " a gap or an error. Each interval stands alone, so one in twenty misses zero by chance."
    )
    shared = [
        name
        for name in later
        if name in earlier and not (later[name].key.comparison or later[name].is_tripwire)
    ]
    if unpaired := [name for name in shared if name not in entry.differences]:
        lead += f" Could not be paired: {wording.listed(unpaired)}."
    if reread := [
        name for name in entry.differences if earlier[name].scoring_version != later[name].scoring_version
    ]:
        lead += f" The runs have different versions of a reader, which can move {wording.listed(reread)}."
    if blind := [
        name for name in entry.differences if any(map(wording.lacks_control, (earlier[name], later[name])))
    ]:
        lead += f" A control failed in one of the runs, so a change means little for {wording.listed(blind)}."
    return [doc.Paragraph(lead), doc.Grid(columns, rows)]


def _reading(change: Estimate) -> doc.Span:
    if change.low > 0:
        return doc.Span("better", "pass")
    return doc.Span("worse", "fail") if change.high < 0 else doc.Span("no clear change", "muted")
