"""trust-eval card: renders a stored report."""

import argparse
from pathlib import Path

from pytest_trust.errors import UsageError
from pytest_trust.report import formats
from pytest_trust.report.content.card import brief_card
from pytest_trust.report.files import load_report, report_path
from pytest_trust.report.render import render, render_bias_report
from pytest_trust.report.writers.terminal import show
from pytest_trust.run.settings import registry_here
from pytest_trust.run.verifying import require_consistent


def configure(parser: argparse.ArgumentParser) -> None:
    add_report_option(parser)
    add_out_option(parser, ".md, .txt, .html, .csv, .json or .pdf")
    parser.add_argument(
        "--bias", action="store_true", help="write the bias report (.pdf or .html), not the card"
    )
    parser.add_argument(
        "--thumbnails",
        metavar="DATA",
        help="show failing items' pictures that have no people; DATA is the run's folder, or 'starter'",
    )


def add_report_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--in",
        dest="report",
        default="trust-report",
        metavar="REPORT",
        help="a report's JSON file, or the folder with report.json (default: %(default)s)",
    )


def add_out_option(parser: argparse.ArgumentParser, endings: str) -> None:
    parser.add_argument(
        "--out",
        action="append",
        type=Path,
        default=[],
        metavar="FILE",
        help=f"write {endings} instead of printing; can be repeated",
    )


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    report = load_report(arguments.report, need_observations=bool(arguments.thumbnails))
    require_consistent(report, arguments.report)
    thumbnails = None
    if arguments.thumbnails:
        from pytest_trust.report.content.thumbnails import make_thumbnails

        thumbnails = make_thumbnails(report, arguments.thumbnails, registry_here())
        print(f"Thumbnails: {len(thumbnails)}. Only pictures whose rows all have people = no are shown.")
    for path in arguments.out:
        if arguments.bias:
            render_bias_report(report, path)
        else:
            render(report, path, thumbnails)
    if not arguments.out:
        show(brief_card(report))
    return 0


def _check(arguments: argparse.Namespace) -> None:
    allowed = formats.ILLUSTRATED_FORMATS if arguments.bias else formats.CARD_FORMATS
    illustrated = {formats.format_of(path, allowed) for path in arguments.out} & {
        *formats.ILLUSTRATED_FORMATS
    }
    if arguments.bias and arguments.thumbnails:
        raise UsageError("the bias report never shows pictures: leave out --thumbnails")
    if (arguments.bias or arguments.thumbnails) and not illustrated:
        raise UsageError(
            f"--{'bias' if arguments.bias else 'thumbnails'} needs --out FILE.html or --out FILE.pdf"
        )
    if report_path(arguments.report).resolve() in [path.resolve() for path in arguments.out]:
        raise UsageError(f"--out would overwrite the report {report_path(arguments.report)}")
