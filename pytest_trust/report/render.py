"""Renders a report into a file."""

from collections.abc import Mapping
from pathlib import Path

from pytest_trust.errors import UsageError
from pytest_trust.report import formats
from pytest_trust.report.content.bias import bias_report, has_bias_report
from pytest_trust.report.files import write_file
from pytest_trust.report.model import Report


def render(report: Report, path: Path, thumbnails: Mapping[str, bytes] | None = None) -> None:
    """Writes the card in the format that the path's suffix names."""
    write_file(path, formats.card(report, formats.format_of(path, formats.CARD_FORMATS), thumbnails))


def render_bias_report(report: Report, path: Path) -> None:
    format = formats.format_of(path, formats.ILLUSTRATED_FORMATS)
    if not has_bias_report(report):
        raise UsageError("there is no bias report for this run: no fairness gate ran")
    write_file(path, formats.write(bias_report(report), format))
