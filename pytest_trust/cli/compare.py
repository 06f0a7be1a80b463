"""trust-eval compare: what changed between reports, and the ranking of a series."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from pytest_trust.cli.card import add_out_option
from pytest_trust.errors import UsageError
from pytest_trust.report import formats
from pytest_trust.report.content import flips, series
from pytest_trust.report.content.comparison import Entry, comparison, names_of
from pytest_trust.report.files import load_report, report_path, write_file
from pytest_trust.report.writers.spreadsheet import as_csv
from pytest_trust.report.writers.terminal import show
from pytest_trust.run.comparing.reports import against, standings

_PAGES, _TABLES = ("md", "html", "txt", "pdf"), ("csv", "json")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reports", nargs="+", metavar="REPORT", help="a report's JSON file or folder, the oldest first"
    )
    add_out_option(parser, ".md, .html, .txt or .pdf, or the ranking as .csv or .json,")
    parser.add_argument("--by", metavar="NAME", help="rank by this dimension, task or gate (default: all)")
    parser.add_argument(
        "--flips", type=Path, metavar="FILE.csv", help="write every item that flipped since the first report"
    )


def run(arguments: argparse.Namespace) -> int:
    if len(arguments.reports) < 2:
        raise UsageError("compare needs at least two reports. For one, use: trust-eval card")
    outputs = {path: formats.format_of(path, (*_PAGES, *_TABLES)) for path in arguments.out}
    if arguments.flips:
        formats.format_of(arguments.flips, ["csv"])
    for path in {report_path(each).resolve() for each in arguments.reports} & {
        each.resolve() for each in outputs
    }:
        raise UsageError(f"--out would overwrite the report {path}")
    first, *others = (Entry(source, load_report(source)) for source in arguments.reports)
    entries = [first, *(against(first.report, entry) for entry in others)]
    is_ranked = len(entries) > 2 or arguments.by or {*outputs.values()} & {*_TABLES}
    ranked = standings([each.report for each in entries], arguments.by) if is_ranked else ""
    files = {
        path: _table(entries, ranked, format)
        if format in _TABLES
        else formats.write(comparison(entries, ranked, format=format), format)
        for path, format in outputs.items()
    }
    for path, content in (files | ({arguments.flips: _flips(entries)} if arguments.flips else {})).items():
        write_file(path, content)
    if not outputs:
        show(comparison(entries, ranked, format="txt"))
    return 0


def _table(entries: Sequence[Entry], ranked: series.Standings | str, format: str) -> str:
    if isinstance(ranked, str):
        raise UsageError(f"these reports have no ranking to write: {ranked}")
    reports = [each.report for each in entries]
    rows = list(series.records(ranked, reports, names_of(entries), [each.source for each in entries]))
    if format == "csv":
        return as_csv(series.COLUMNS, rows)
    confirm = series.confirming_command(reports[ranked.ranking.best])
    about = {
        "gates": ranked.gates,
        "left_out": [*ranked.blind, *ranked.unshared],
        "items": ranked.ranking.n,
        "confirm_with": confirm,
    }
    return json.dumps({"format": 1, **about, "models": rows}, indent=2) + "\n"


def _flips(entries: Sequence[Entry]) -> str:
    for entry in (each for each in entries if each.obstacle):
        raise UsageError(f"{entry.source} cannot be paired with {entries[0].source}: {entry.obstacle}")
    rows = (
        {"model": name, **row}
        for entry, name in zip(entries, names_of(entries), strict=True)
        for row in flips.csv_rows(entry.flipped, entry.listed)
    )
    return as_csv(("model", *flips.COLUMNS), rows, keep_lines=True)
