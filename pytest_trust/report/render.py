"""Renders a report, wherever it comes from, as text or into a file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_trust.errors import UsageError, unknown_name
from pytest_trust.report import formats
from pytest_trust.report.content.bias import bias_report, has_bias_report
from pytest_trust.report.files import checked_report, load_report, write_file
from pytest_trust.report.model import Report


def render_card(report: Report | Mapping[str, Any] | str | Path, format: str = "md") -> str:
    """The trust card as "md", "txt", "html", "csv" or "json".

    `report` is what `evaluate` returned, the content of a report.json, or the path of one or of its folder.
    """
    if format == "pdf":
        raise UsageError("a PDF is not text. Write one with: trust-eval card --in REPORT --out card.pdf")
    if format not in formats.TEXT_FORMATS:
        raise unknown_name("format", format, formats.TEXT_FORMATS)
    if isinstance(report, str | os.PathLike):
        report = load_report(report)
    elif not isinstance(report, Report):
        report = checked_report(report, "the argument of render_card")
    return str(formats.card(report, format))


def render(report: Report, path: Path, thumbnails: Mapping[str, bytes] | None = None) -> None:
    """Writes the card in the format that the path's suffix names."""
    write_file(path, formats.card(report, formats.format_of(path, formats.CARD_FORMATS), thumbnails))


def render_bias_report(report: Report, path: Path) -> None:
    format = formats.format_of(path, formats.ILLUSTRATED_FORMATS)
    if not has_bias_report(report):
        raise UsageError("there is no bias report for this run: no fairness gate ran")
    write_file(path, formats.write(bias_report(report), format))
