"""trust-eval compare: several reports side by side."""

import argparse

from pytest_trust.cli.card import add_out_option
from pytest_trust.errors import UsageError
from pytest_trust.report import formats
from pytest_trust.report.content.comparison import Entry, comparison
from pytest_trust.report.files import load_report, write_file
from pytest_trust.report.model import Report
from pytest_trust.report.writers.terminal import show
from pytest_trust.run.gating.baseline import mismatch, paired_differences

_FORMATS = ("md", "html", "txt", "pdf")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reports",
        nargs="+",
        metavar="REPORT",
        help="a report's JSON file or folder; each is set against the first",
    )
    add_out_option(parser, ".md, .html, .txt or .pdf")


def run(arguments: argparse.Namespace) -> int:
    if len(arguments.reports) < 2:
        raise UsageError("compare needs at least two reports. For one, use: trust-eval card")
    outputs = {path: formats.format_of(path, _FORMATS) for path in arguments.out}
    first, *others = (Entry(source, load_report(source)) for source in arguments.reports)
    entries = [first, *(_paired(first.report, entry) for entry in others)]
    for path, format in outputs.items():
        document = comparison(entries, illustrated=format in formats.ILLUSTRATED_FORMATS)
        write_file(path, formats.write(document, format))
    if not outputs:
        show(comparison(entries, illustrated=False))
    return 0


def _paired(first: Report, entry: Entry) -> Entry:
    obstacle = mismatch(first, entry.report)
    if not obstacle and not (first.observations and entry.report.observations):
        obstacle = "pairing needs the observations of both runs, beside their reports"
    differences = {} if obstacle else paired_differences(first, entry.report)
    return Entry(entry.source, entry.report, differences, obstacle)
