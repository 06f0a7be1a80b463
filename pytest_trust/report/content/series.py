"""A series of reports: the ranking, the trend, and a warning about picking the best."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_trust.report import document as doc
from pytest_trust.report.content import charts, wording
from pytest_trust.report.model import Report
from pytest_trust.stats.ranking import Ranking
from pytest_trust.stats.statistic import POINTS, Estimate

_CHANGES = ("against_previous", "against_best")
COLUMNS = (
    *("position", "model", "report", "verdict", "rank", "may_be_best", "score", "low", "high"),
    *(f"{change}{end}" for change in _CHANGES for end in ("", "_low", "_high")),
)
_MOSTLY_FRESH = 0.1  # with no larger a share of the rows drawn, another seed draws few of them again


@dataclass(frozen=True)
class Standings:
    ranking: Ranking
    gates: Sequence[str]  # those that the score is made of
    blind: Sequence[str]  # those left out, since a control failed in some report
    unshared: Sequence[str]  # those left out for another reason, such as an error in some report
    by: str  # as the user named them
    unit: str

    def score(self, model: int) -> Estimate:
        own = self.ranking.score(model)
        if self.unit != "points":
            return own
        return Estimate(own.value, max(own.low, 0), min(own.high, POINTS), own.n, own.clusters)

    def changes(self, model: int) -> list[Estimate | None]:
        """Against the one before, and against the best."""
        others = (model - 1, self.ranking.best)
        return [None if other in (-1, model) else self.ranking.change(model, other) for other in others]


def records(
    standings: Standings, reports: Sequence[Report], names: Sequence[str], sources: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """In the order of the series, for CSV and JSON."""

    def figures(estimate: Estimate | None) -> list[float | None]:
        return [
            round(getattr(estimate, name), 6) + 0.0 if estimate else None for name in ("value", "low", "high")
        ]

    ranking = standings.ranking
    for model, (report, name, source) in enumerate(zip(reports, names, sources, strict=True)):
        standing = [model + 1, name, source, report.verdict, ranking.rank(model), ranking.may_be_best(model)]
        numbers = [
            each
            for estimate in (standings.score(model), *standings.changes(model))
            for each in figures(estimate)
        ]
        yield dict(zip(COLUMNS, [*standing, *numbers], strict=True))


def confirming_command(report: Report) -> str:
    """A run of the same model on items that had no part in choosing it."""
    model, tasks = report.model, dict.fromkeys(gate.task for gate in report.gates if gate.task)
    drawn = [
        (info.get("rows_drawn") or 0) / info["rows"] for info in report.data.values() if info.get("rows")
    ]
    words = ["trust-eval", f"--model={'MODEL' if model.get('backend') == 'outputs' else model['name']}"]
    words += [f"--only={','.join(tasks)}"] if report.left_out or report.settings.get("task") else []
    words += [f"--n={report.settings['n']}"] if report.settings.get("n") else []
    words += [f"--lang={lang}"] if (lang := report.settings.get("lang")) not in (None, "en") else []
    words += [f"--attributes={','.join(names)}"] if (names := report.settings.get("attributes")) else []
    words += [f"--system-prompt={text}"] if (text := report.settings.get("system_prompt")) else []
    if max(drawn, default=0) > _MOSTLY_FRESH:
        words.append("--data=HELD_OUT")
    else:
        words += [*["--data=DATA"] * bool(drawn), f"--seed={report.seed + 1}"]
    return shlex.join([*words, "--out=confirmed"])


def ranking_blocks(
    standings: Standings, reports: Sequence[Report], names: Sequence[str], *, illustrated: bool
) -> list[doc.Block]:
    ranking, models = standings.ranking, range(len(names))
    order = sorted(models, key=ranking.rank)
    close = [each for each in order if ranking.may_be_best(each)]
    rivals = [names[each] for each in close if each != ranking.best]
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
        own, verdict = standings.score(model), reports[model].verdict
        rows.append(
            [
                str(ranking.rank(model)),
                str(model + 1),
                doc.Span(names[model], "strong" if model in close else ""),
                doc.Span(verdict, verdict),
                wording.with_interval(own.value, own.low, own.high, standings.unit),
                *(_change(each, standings.unit) for each in standings.changes(model)),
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
    ends = [end for _, each in scores for end in (each.low, each.high)]
    plot = charts.Plot("number in the series", [], "score", ends, count=count)
    plot.line([(place, each.value) for place, each in scores], "muted", width=1, dashed=True)
    for place, each in scores:
        paint = "line1" if place - 1 in close else "line0"
        plot.line([(place, each.low), (place, each.high)], paint)
        plot.dot(place, each.value, paint)
    legend = [("line1", "may be the best"), ("line0", "is not the best")]
    return doc.Figure("Trend", plot.drawing(), "Each line is a 95% interval.", legend)


def _warning(best: Report, count: int) -> list[doc.Block]:
    command = confirming_command(best)
    return [
        doc.Heading("Confirm the best before you ship it", level=3),
        doc.Paragraph(
            f"The best of {count} was picked on the items that gated it, so its score is too high "
            "and its verdict has no known error rate. "
            "The best of 20 checkpoints at a threshold passes wrongly in about 10 to 35% of runs. "
            "Run it once more, on fresh items, and go by that verdict"
            + (
                ". HELD_OUT is a folder of rows that had no part in the choice:"
                if "HELD_OUT" in command
                else ":"
            )
        ),
        doc.Paragraph(doc.Span(command, "code")),
        doc.Paragraph(
            "Add any --url, --model-arg and judge that its first run had. "
            "Name no baseline, since that was measured on other items."
        ),
    ]
