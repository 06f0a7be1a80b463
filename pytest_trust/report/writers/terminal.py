"""Writes a document for a terminal, or as plain text."""

import io
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import zip_longest

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from pytest_trust.report import document as doc
from pytest_trust.report.content.card import brief_card
from pytest_trust.report.logs import harmless
from pytest_trust.report.messages import encodable, printable
from pytest_trust.report.model import Report

_STYLES = {
    "pass": "green",
    "fail": "bold red",
    "inconclusive": "yellow",
    "error": "bold magenta",
    "strong": "bold",
    "muted": "dim",
    "aside": "dim",
}
_NARROWEST, _PLAIN_WIDTH, _WIDEST = 40, 110, 130
_NARROWEST_PANEL, _WIDEST_IN_A_MATRIX = 14, 24
_GUTTER = 2
_ASCII_RULE = box.Box(str(box.SIMPLE_HEAD).replace("─", "-"), ascii=True)


def terminal_card(report: Report, *, width: int, colour: bool, told: Collection[str] = ()) -> str:
    """Renders the card, in characters that standard output can encode. The verdict comes last."""
    card = brief_card(report, told)
    banner, *blocks = card.blocks
    card = doc.Document(card.kind, card.subject, [*blocks, banner])
    return to_text(card, width=width, colour=colour, fit=encodable)


def show(document: doc.Document) -> None:
    """Prints the document, in colour if standard output takes it."""
    console = Console()
    colour = console.is_terminal and not console.no_color and not console.is_dumb_terminal
    width = console.width if console.is_terminal else _PLAIN_WIDTH
    print(to_text(document, width=width, colour=colour, fit=encodable), end="")


def to_text(
    document: doc.Document,
    *,
    width: int = _PLAIN_WIDTH,
    colour: bool = False,
    fit: Callable[[str], str] = str,
) -> str:
    """Renders a document as text. `fit` rewrites text into the characters that its destination can take."""
    width = min(max(width, _NARROWEST), _WIDEST)
    output = io.StringIO()
    console = Console(
        file=output,
        width=width,
        height=25,  # with both given, rich does not ask the real terminal
        force_terminal=colour,
        force_jupyter=False,
        color_system="standard" if colour else None,
        legacy_windows=False,
    )
    writer = _Writer(width, fit)
    console.print(writer.inline(doc.Span(document.title, "strong")))
    after_heading = False
    for block in [*document.blocks, *([doc.Paragraph(document.footer)] if document.footer else [])]:
        if not after_heading:
            console.line()
        console.print(Group(*writer.block(block)))
        after_heading = isinstance(block, doc.Heading)
    # Wrapping can bring any part of a reply to the start of a line.
    return harmless("".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines()))


def _column_widths(
    columns: Sequence[doc.Column], titles: Sequence[Text], rows: Sequence[Sequence[Text]], room: int
) -> list[int]:
    """Fits the columns into `room`. Phrases wrap first, and a name or a figure breaks only if it must."""
    widths, floors = [], []
    for column, title, *cells in zip(columns, titles, *rows, strict=True):
        words = [cell_len(word) for text in (title, *cells) for word in text.plain.split()]
        figures = [min(cell.cell_len, _WIDEST_IN_A_MATRIX) for cell in cells] if column.numeric else []
        widths.append(min(max(text.cell_len or 1 for text in (title, *cells)), room))
        floors.append(max([1, *words, *figures]))
    for _ in range(sum(widths) + _GUTTER * (len(widths) - 1) - room):
        widest = max(range(len(widths)), key=lambda index: (widths[index] > floors[index], widths[index]))
        widths[widest] -= 1
    return widths


class _Writer:
    """Turns blocks into rich's objects. Untrusted text enters only as `Text`, free of markup and emoji."""

    def __init__(self, width: int, fit: Callable[[str], str]) -> None:
        self.width = width
        self.fit = fit
        self.can_draw = fit("█░─") == "█░─"

    def inline(self, text: doc.Text) -> Text:
        line = Text(overflow="fold")
        for span in doc.spans(text):
            words = printable(f" {span.text}" if span.style == "aside" else span.text)
            line.append(self.fit(words), _STYLES.get(span.style))
        return line

    def block(self, block: doc.Block) -> Iterator[RenderableType]:
        match block:
            case doc.Banner():
                yield self.inline(doc.Span(f"{block.verdict.upper()}: {block.headline}", block.verdict))
                yield from map(self.inline, block.lines)
            case doc.Heading():
                yield self.inline(doc.Span(block.text, "strong"))
            case doc.Paragraph():
                yield self.inline(block.text)
            case doc.Bullets():
                yield self.grid([("-", item) for item in block.items], gutter=1)
            case doc.Facts():
                yield self.grid([(doc.Span(label, "muted"), text) for label, text in block.rows], _GUTTER)
            case doc.Grid():
                for index, band in enumerate(self.bands(block)):
                    yield from [Text()] if index else []
                    yield self.table(band)
            case doc.Panels():
                abreast = max(1, (self.width + _GUTTER) // (_NARROWEST_PANEL + _GUTTER))
                for start in range(0, len(block.panels), abreast):
                    yield from [Text()] if start else []
                    yield self.panels(block.panels[start : start + abreast], min(abreast, len(block.panels)))
            case doc.Fold():
                yield self.inline(block.summary)
                for inner in block.blocks:
                    yield from self.block(inner)

    def grid(self, rows: Sequence[tuple[doc.Text, doc.Text]], gutter: int) -> Table:
        grid = Table.grid(padding=(0, gutter))
        grid.add_column(overflow="fold")
        grid.add_column(overflow="fold")
        for row in rows:
            grid.add_row(*map(self.inline, row))
        return grid

    def bands(self, block: doc.Grid) -> Iterator[doc.Grid]:
        """Cuts a matrix that is too wide into several, each with its first column."""
        needs = [
            min(
                max(self.inline(doc.as_text(cell)).cell_len for cell in (column.title, *cells)),
                _WIDEST_IN_A_MATRIX,
            )
            for column, *cells in (zip(block.columns, *block.rows, strict=True) if block.matrix else ())
        ]
        bands = [[0]] if needs else [list(range(len(block.columns)))]
        for index in range(1, len(needs)):
            if len(bands[-1]) > 1 and sum(needs[i] + _GUTTER for i in bands[-1]) + needs[index] > self.width:
                bands.append([0])
            bands[-1].append(index)
        for band in bands:
            yield doc.Grid([block.columns[i] for i in band], [[row[i] for i in band] for row in block.rows])

    def table(self, block: doc.Grid) -> Table:
        titles = [self.inline(doc.as_text(column.title)) for column in block.columns]
        rows = [[self.inline(doc.as_text(cell)) for cell in row] for row in block.rows]
        widths = _column_widths(block.columns, titles, rows, self.width)
        rule = box.SIMPLE_HEAD if self.can_draw else _ASCII_RULE
        table = Table(box=rule, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
        for column, title, width in zip(block.columns, titles, widths, strict=True):
            table.add_column(
                title, justify="right" if column.numeric else "left", overflow="fold", width=width
            )
        for row in rows:
            table.add_row(*row)
        return table

    def panels(self, panels: Sequence[doc.Panel], abreast: int) -> Table:
        width = min((self.width + _GUTTER) // abreast - _GUTTER, 32)
        parts = [pair for panel in panels for pair in panel.parts]
        stacked = any(len(label) + len(value) >= width for label, value in parts)

        def pair(label: str, value: str, *, stack: bool = False, style: str = "") -> Text:
            if stack:
                return Text("\n").join([self.inline(label), self.inline(f"  {value}")])
            return self.inline(doc.Span(f"{label} {value.rjust(width - len(label) - 1)}", style))

        marks = ("█", "░") if self.can_draw else ("#", ".")
        grid = Table.grid(padding=(0, _GUTTER))
        for _ in panels:
            grid.add_column(width=width, overflow="fold")
        grid.add_row(*(self.inline(doc.Span(panel.title, "strong")) for panel in panels))
        if any(panel.alarm for panel in panels):
            grid.add_row(*(self.inline(doc.Span(panel.alarm, "fail")) for panel in panels))
        grid.add_row(*(Text(doc.text_bar(panel.share, width, *marks), "blue") for panel in panels))
        grid.add_row(*(self.inline(doc.Span(panel.figure, "strong")) for panel in panels))
        grid.add_row(*(self.inline(doc.Span(panel.caption, "muted")) for panel in panels))
        for row in zip_longest(*(panel.parts for panel in panels)):
            grid.add_row(*(pair(*entry, stack=stacked) if entry else "" for entry in row))
        for row in zip_longest(*(panel.totals for panel in panels)):
            grid.add_row(*(pair(*entry, style="muted") if entry else "" for entry in row))
        return grid
