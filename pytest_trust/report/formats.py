"""Which document and which writer make each format. Those that are slow to load are imported on use."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_trust.errors import UsageError
from pytest_trust.report.content import flips
from pytest_trust.report.content.card import brief_card
from pytest_trust.report.document import Document
from pytest_trust.report.model import Report
from pytest_trust.report.serial import finite
from pytest_trust.report.writers.markdown import to_markdown
from pytest_trust.report.writers.spreadsheet import as_csv, to_csv

TEXT_FORMATS = ("md", "txt", "html", "csv", "json")
CARD_FORMATS = (*TEXT_FORMATS, "pdf")
ILLUSTRATED_FORMATS = ("html", "pdf")


def format_of(path: Path, allowed: Sequence[str]) -> str:
    suffix = path.suffix[1:].lower()
    if suffix not in allowed:
        raise UsageError(f"cannot tell what to write to {path}: its name must end in .{', .'.join(allowed)}")
    return suffix


def write(document: Document, format: str) -> str | bytes:
    if format == "pdf":
        from pytest_trust.report.writers.pdf import to_pdf

        return to_pdf(document)
    if format == "html":
        from pytest_trust.report.writers.html import to_html

        return to_html(document)
    if format == "txt":
        from pytest_trust.report.writers.terminal import to_text

        return to_text(document)
    return to_markdown(document)


def as_json(report: Report, **extra: Any) -> str:
    return json.dumps(finite({**report.to_dict(), **extra}), indent=2) + "\n"


def card(report: Report, format: str, thumbnails: Mapping[str, bytes] | None = None) -> str | bytes:
    """Renders the card: bytes for a PDF, and otherwise text."""
    if format == "json":
        return as_json(report)
    if format == "csv":
        return to_csv(report)
    if format in ILLUSTRATED_FORMATS:
        from pytest_trust.report.content.full_card import full_card

        return write(full_card(report, on_paper=format == "pdf", thumbnails=thumbnails or {}), format)
    return write(brief_card(report), format)


def run_renderings(report: Report) -> Iterator[tuple[str, str | bytes]]:
    """Yields the name and content of each of `folder.RENDERINGS` that this report has."""
    from pytest_trust.report.content.bias import bias_report, has_bias_report

    yield "card.md", card(report, "md")
    yield "card.html", card(report, "html")
    if any(gate.flips for gate in report.gates):
        yield (
            "flips.csv",
            as_csv(flips.COLUMNS, flips.csv_rows(report.gates, report.observations), keep_lines=True),
        )
    if has_bias_report(report):
        document = bias_report(report)
        yield "bias-report.pdf", write(document, "pdf")
        yield "bias-report.html", write(document, "html")
