"""Writes a document as GitHub-flavoured Markdown, with no HTML in it."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import get_args

from pytest_trust.report import document as doc
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Verdict

# Markup, and what GitHub turns into a link, a formula or an emoji. An underscore inside a word is inert.
_ACTIVE = re.compile(
    r"[\\`*\[\]|~$#@{]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:)|(?<=www)\.|^[-+=]", flags=re.IGNORECASE
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_SIGNED_NUMBER = re.compile(r"^\\([-+]\d)")
_SAFE_IN_CODE = re.compile(r"[\w./:*+=@-]+")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_STRONG = {"strong", *get_args(Verdict)} - {"pass"}
_BAR_WIDTH = 10


def to_markdown(document: doc.Document, *, level: int = 1) -> str:
    """Renders a document. `level` is the title's, for a card that becomes a section of another page."""
    parts = [f"{'#' * level} {escape(document.title)}", *_blocks(document.blocks, level - 1)]
    return "\n\n".join(filter(None, [*parts, escape(document.footer)])) + "\n"


def escape(text: str) -> str:
    text = _ACTIVE.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)
    return _SIGNED_NUMBER.sub(r"\1", _LIST_NUMBER.sub(r"\1\\\2", text))


def _blocks(blocks: Sequence[doc.Block], depth: int) -> list[str]:
    return [_block(block, depth) for block in blocks]


def _block(block: doc.Block, depth: int) -> str:
    match block:
        case doc.Banner():
            headline = doc.Span(f"{block.verdict.upper()}: {block.headline}", "strong")
            return "\n>\n".join(f"> {_inline(line)}" for line in (headline, *block.lines))
        case doc.Heading():
            return f"{'#' * (block.level + depth)} {escape(block.text)}"
        case doc.Paragraph():
            return _inline(block.text)
        case doc.Bullets():
            return "\n".join(f"- {_inline(item)}" for item in block.items)
        case doc.Facts():
            return "\n".join(f"- **{escape(label)}:** {_inline(text)}" for label, text in block.rows)
        case doc.Grid():
            return _table(block.columns, block.rows)
        case doc.Panels():
            return _panels(block.panels)
        case doc.Fold():
            return "\n\n".join([_inline(block.summary), *_blocks(block.blocks, depth)])
    return ""


def _inline(text: doc.Text) -> str:
    return "".join(_span(span) for span in doc.spans(text)).strip()


def _span(span: doc.Span) -> str:
    if span.style == "code" and _SAFE_IN_CODE.fullmatch(span.text):
        return f"`{span.text}`"
    if span.style in _STRONG and span.text.strip():
        return f"**{escape(span.text.strip())}**"
    words = span.text.lstrip(" ")
    gap = " " if span.style == "aside" or words != span.text else ""
    return gap + escape(words)


def _table(columns: Sequence[doc.Column], rows: Sequence[Sequence[doc.Cell]]) -> str:
    lines = [
        [_inline(doc.as_text(column.title)) for column in columns],
        ["---:" if column.numeric else "---" for column in columns],
        *([_inline(doc.as_text(cell)) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _panels(panels: Sequence[doc.Panel]) -> str:
    def across(pairs: list[Sequence[tuple[str, str]]]) -> list[Sequence[doc.Cell]]:
        lines = [[f"{label}: {value}" for label, value in pair] for pair in pairs]
        return list(zip_longest(*lines, fillvalue=""))

    rows: list[Sequence[doc.Cell]] = [
        *(
            [[doc.Span(panel.alarm, "fail") for panel in panels]]
            if any(panel.alarm for panel in panels)
            else []
        ),
        [doc.text_bar(panel.share, _BAR_WIDTH) for panel in panels],
        [(doc.Span(panel.figure, "strong"), f" ({panel.caption})") for panel in panels],
        *across([panel.parts for panel in panels]),
        *across([panel.totals for panel in panels]),
    ]
    return _table([doc.Column(panel.title) for panel in panels], rows)
