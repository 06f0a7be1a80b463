"""Writes a document as one HTML file: no script, and nothing to fetch."""

import base64
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import jinja2

from pytest_trust.report import document as doc
from pytest_trust.report.messages import printable
from pytest_trust.report.palette import PAINTS


def to_html(document: doc.Document) -> str:
    return _template().render(document=document)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(paints=PAINTS, spans=doc.spans, pairwise=pairwise)
    environment.filters.update(
        kind=lambda value: type(value).__name__,
        percent=lambda share: f"{100 * share:.1f}%",
        pixels=lambda length: f"{round(length, 1):g}",
        base64=lambda content: base64.b64encode(content).decode(),
    )
    return environment.get_template("page.html")


def _visible(value: Any) -> Any:
    """Applied to every value on its way into the page, before it is escaped."""
    return value if hasattr(value, "__html__") else printable(value)
