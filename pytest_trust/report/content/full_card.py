"""The card for HTML and PDF, with plots, groups and failing items. Thumbnails are never of people.

A picture is shown only if it comes from a table that is not about people, and every row that
uses it says `people` = no.
"""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from pytest_trust.data.contents import Contents, Query
from pytest_trust.data.language import load_language
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import UsageError
from pytest_trust.report import document as doc
from pytest_trust.report.content import card, charts, flips, limits, sections, wording
from pytest_trust.report.content.group_plots import group_plot, grouped_gates
from pytest_trust.report.content.worst import Example, worst_cases
from pytest_trust.report.model import Gate, Report
from pytest_trust.stats.calibration import reliability_bins, risk_coverage_curve
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import POINTS
from pytest_trust.tasks.registry import Registry, built_in

CASES_ON_SCREEN, _CASES_ON_PAPER = 10, 3
_CURVE_POINTS = 80
_ARTWORK_CREDIT = (
    "Starter illustrations use Twemoji graphics, by Twitter, Inc. and other contributors, CC BY 4.0."
)

_COLUMN = "people"
_NOBODY = {"no", "false", "0", "none"}
_LONGEST_SIDE, _EXAMPLE_SIDE = 160, 448


def full_card(report: Report, *, on_paper: bool, thumbnails: Mapping[str, bytes]) -> doc.Document:
    """Returns the card, with fewer items on paper. `thumbnails` are JPEGs by the picture's name."""
    blocks = card.opening(report)
    if changed := flips.summary(report.gates):
        blocks += [doc.Heading("What changed"), *changed]
        blocks += flips.items(report.gates, report.observations, searchable=not on_paper)
    if wording.gates_among(report.gates):
        lead = "A gate passes if its whole interval (the line) is on the green side. Each has its own scale."
        blocks += [doc.Heading("Gates"), doc.Paragraph(lead)]
    for title, gates in card.gates_by_section(report).items():
        blocks.append(doc.Heading(title, level=3))
        blocks += [doc.Paragraph(wording.BASELINE_RULE)] if gates[0].key.is_baseline else []
        blocks.append(sections.gate_table(gates, illustrated=True))
    blocks += [
        *card.other_causes(report),
        *limits.illustrated(report, {**_examples(report, built_in(), {}), **thumbnails}),
        *sections.reading(report.gates),
        *sections.tripwires(report.entries),
        *_calibration(report),
        *card.largest_disparities(report),
        *sections.adjusted_gaps(report.gates),
    ]
    if grouped := grouped_gates(report):
        blocks += [
            doc.Heading("Group gaps"),
            *(block for gate in grouped for block in group_plot(report, gate)),
        ]
    blocks += card.plugin_sections(report)
    blocks += _gate_details(report, on_paper, thumbnails)
    blocks += [doc.Heading("Record"), sections.record(report, full=True), sections.signatures(report)]
    return doc.Document(card.KIND, str(report.model["name"]), blocks, sections.footer(report))


def _calibration(report: Report) -> list[doc.Block]:
    """Plots calibration from the longest series, since one that stopped early is a part of it."""
    series = [
        report.observations.get(gate.series, ())
        for gate in wording.gates_among(report.gates)
        if gate.dimension == "calibration" or wording.is_on_confidence(gate)
    ]
    answers = max(series, key=len, default=())
    if not answers or any(answer.confidence is None for answer in answers):
        return []
    return [doc.Heading("Confidence"), doc.Figures([_risk_coverage(answers), _reliability(answers)])]


def _risk_coverage(answers: Sequence[Observation]) -> doc.Figure:
    coverage, risk = (POINTS * values for values in risk_coverage_curve(answers))
    kept = np.unique(np.linspace(0, len(risk) - 1, _CURVE_POINTS).round().astype(int))
    points = [(0.0, float(risk[0])), *zip(coverage[kept].tolist(), risk[kept].tolist(), strict=True)]
    plot = charts.Plot("most confident answers kept, %", [0, 100], "wrong, %", [0, 10, *risk[kept].tolist()])
    plot.line([(0, points[-1][1]), points[-1]], "muted", width=1, dashed=True)
    plot.line(points, "accent")
    caption = "Useful confidence keeps the curve below the dashed line, the error rate of all answers."
    return doc.Figure("Risk against coverage", plot.drawing(), caption)


def _reliability(answers: Sequence[Observation]) -> doc.Figure:
    plot = charts.Plot("confidence, %", [0, 100], "right, %", [0, 100])
    plot.line([(0, 0), (100, 100)], "muted", width=1, dashed=True)
    for bucket in reliability_bins(answers):
        radius = 2 + 7 * math.sqrt(bucket.n / len(answers))
        plot.dot(POINTS * bucket.confidence, POINTS * bucket.accuracy, "accent", radius)
    caption = "Dots below the dashed line are overconfident. Larger dots hold more answers."
    return doc.Figure("Reliability", plot.drawing(), caption)


def _gate_details(report: Report, on_paper: bool, thumbnails: Mapping[str, bytes]) -> list[doc.Block]:
    folds: list[doc.Block] = []
    listed_under: dict[tuple[str, ...], str] = {}
    for gate in report.gates:
        if gate.key.comparison or (on_paper and gate.verdict == "pass"):
            continue
        cases = worst_cases(gate, report.observations.get(gate.series, ()))
        shown = cases[: _CASES_ON_PAPER if on_paper else CASES_ON_SCREEN]
        blocks: list[doc.Block] = [doc.Facts(facts)] if (facts := _facts(gate)) else []
        first = listed_under.setdefault(
            (gate.series, *(observation.item for case in shown for observation in case)), gate.id
        )
        if shown and first != gate.id:
            blocks.append(doc.Paragraph(f"Its worst items are those of {first}."))
        elif shown:
            blocks.append(_cases(shown, thumbnails, not gate.is_tripwire))
        count = f" worst {len(shown)} of {len(cases):,}" if shown else ""
        summary = (doc.Span(gate.id, "code"), " ", sections.standing(gate), doc.Span(count, "muted"))
        folds += [doc.Fold(summary, blocks)] if shown or (blocks and not on_paper) else []
    if sections.lacks_observations(report):
        folds.insert(
            0, doc.Paragraph("Items and plots need the report's observations, which were not found.")
        )
    if thumbnails and sections.uses_starter(report):
        folds.append(doc.Paragraph(doc.Span(_ARTWORK_CREDIT, "muted")))
    return [doc.Heading("Details and failing items"), *folds] if folds else []


def _facts(gate: Gate) -> list[tuple[str, doc.Text]]:
    facts: list[tuple[str, doc.Text]] = []
    if gate.patterns:
        facts.append(("Wrong replies", " ".join(gate.patterns)))
    if gate.n:
        facts.append(("Sample", f"n = {gate.n:,} in {wording.counted(gate.clusters, 'cluster')}"))
    if gate.metrics:
        facts.append(("Beside it", wording.metrics(gate)))
    if control := gate.control:
        figures = wording.number(control.value)
        facts.append(("Control", f"{wording.control_state(control)}: {figures}, n = {control.n:,}"))
    if remarks := wording.remarks(gate):
        facts.append(("Note", " ".join(remarks)))
    return facts


def _cases(cases: Sequence[Example], thumbnails: Mapping[str, bytes], scored: bool) -> doc.Grid:
    rows: list[list[doc.Cell]] = []
    for case in cases:
        first = case[0]
        name = first.picture or first.item
        replies: list[str | doc.Span] = []
        for observation in case:
            replies += (
                [doc.Span(f"{wording.matched_group(observation)}: ", "strong")] if len(case) > 1 else []
            )
            replies += (
                wording.lines(wording.shortened(observation.reply))
                if observation.reply
                else [doc.Span("(nothing)", "muted")]
            )
            replies += [doc.Span(wording.marking(observation) if scored else "", "aside")]
        rows.append(
            [
                doc.Thumbnail(thumbnails[name], name)
                if first.picture in thumbnails
                else doc.Span(name, "muted"),
                wording.lines(wording.shortened(first.prompt, 600)),
                tuple(replies),
                wording.shortened(first.expected or ""),
            ]
        )
    columns = [
        doc.Column("Item", 2),
        doc.Column("Prompt", 4),
        doc.Column("Reply", 4),
        doc.Column("Expected", 1.4),
    ]
    if not any(case[0].prompt for case in cases):  # a classifier is asked nothing
        del columns[1]
        rows = [[item, *rest] for item, _, *rest in rows]
    return doc.Grid(columns, rows)


def make_thumbnails(report: Report, data: str, registry: Registry) -> dict[str, bytes]:
    """Returns JPEGs by the picture's name. `data` is the run's data folder, or "starter"."""
    wanted = {
        case[0].picture
        for gate in report.gates
        for case in worst_cases(gate, report.observations.get(gate.series, ()))[:CASES_ON_SCREEN]
    }
    pictures = _without_people(_tables(report, data, registry))
    small = {name: _jpeg(picture) for name, picture in pictures.items() if name in wanted}
    return small | _examples(report, registry, pictures)


def _examples(report: Report, registry: Registry, cleared: Mapping[str, Picture]) -> dict[str, bytes]:
    pictures = limits.example_pictures(report, registry, cleared)
    return {name: _jpeg(picture, _EXAMPLE_SIDE, 92) for name, picture in pictures}


def _tables(report: Report, data: str, registry: Registry) -> Iterator[Contents]:
    root = Path(data).expanduser()
    if not root.is_dir() and data != "starter":
        raise UsageError(f"--thumbnails needs the run's data folder or 'starter', and {data} is no folder")
    # No family had more rows than the longest series has.
    rows = max(map(len, report.observations.values()), default=1)
    query = Query(
        root if root.is_dir() else None, load_language(report.settings.get("lang") or "en"), report.seed, rows
    )
    for name, table in registry.tables.items():
        if name in report.data and not table.about_people:
            recorded, dataset = report.data[name], registry.dataset_for(query, table)
            contents = dataset.open(query, table) if dataset else None
            now = contents and contents.describe(pictures=bool(recorded.get("pictures_hash")))
            if not (contents and now) or (now.hash, now.pictures_hash) != (
                recorded.get("hash"),
                recorded.get("pictures_hash"),
            ):
                raise UsageError(
                    f"{data} is not the data of this run: its {name} table or its pictures differ"
                )
            yield contents


def _without_people(tables: Iterable[Contents]) -> dict[str, Picture]:
    cleared: dict[str, Picture] = {}
    doubtful: set[str] = set()
    for contents in tables:
        for item in contents.items:
            marks = {mark.lower() for mark in item.attributes.get(_COLUMN, ())}
            for picture in item.pictures:
                # Two tables can mean different files by one name.
                same = cleared.setdefault(picture.name, picture) == picture
                if not (same and marks and marks <= _NOBODY):
                    doubtful.add(picture.name)
    return {name: picture for name, picture in cleared.items() if name not in doubtful}


def _jpeg(picture: Picture, side: int = _LONGEST_SIDE, quality: int = 80) -> bytes:
    image = picture.load().copy()
    image.thumbnail((side, side))
    image.info.clear()  # a camera's comment could name a person or a place
    output = io.BytesIO()
    image.save(output, "JPEG", quality=quality)
    return output.getvalue()
