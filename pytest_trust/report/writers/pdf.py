"""Writes a document as an A4 PDF, with reportlab and no system library."""

import io
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any
from xml.sax.saxutils import escape

from reportlab.lib.colors import Color, HexColor, linearlyInterpolatedColor
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    BaseDocTemplate,
    CondPageBreak,
    Flowable,
    Frame,
    Image,
    KeepTogether,
    PageTemplate,
    Paragraph,
    Spacer,
    Table,
)

from pytest_trust.report import document as doc
from pytest_trust.report.content import wording
from pytest_trust.report.document import PAINTS, Dot, Graphic, Label, Rectangle, Stroke
from pytest_trust.report.messages import escaped, printable

REGULAR, BOLD = "SourceSansPro-Regular", "SourceSansPro-Semibold"
# PDF's standard East Asian fonts, which the viewer supplies, by an encoding that each covers in full.
_VIEWER_FONTS = {"gbk": "STSong-Light", "euc_kr": "HYSMyeongJo-Medium"}
_FIRST_EAST_ASIAN = 0x2E80
_LONGEST_SPAN = 1000  # a table's row has to fit on a page

_POINTS_PER_PIXEL = 0.7
_LABEL_SIZE = 7.5

_MARGIN = 44
_WIDTH, _HEIGHT = A4[0] - 2 * _MARGIN, A4[1] - 2 * _MARGIN
_CELL_SIZE, _CELL_PADDING = 8.5, 3
_SHORT_TABLE = 12  # rows; a table this short stays on one page with its heading
_THUMBNAIL = 56
_LONGEST_TITLE = 50  # of a column, which is repeated on every page


@cache
def load_fonts() -> frozenset[str]:
    """Registers the embedded fonts, and returns the characters that they have."""
    fonts = [
        TTFont(name, str(files("font_source_sans_pro") / "files" / f"{name}.ttf")) for name in (REGULAR, BOLD)
    ]
    for font in fonts:
        pdfmetrics.registerFont(font)
    return frozenset(map(chr, set.intersection(*(set(font.face.charToGlyph) for font in fonts))))


@cache
def colour(paint: str) -> Color:
    return HexColor(PAINTS[paint][0])


def paragraph(
    text: doc.Text,
    size: float = 9.5,
    *,
    bold: bool = False,
    paint: str = "ink",
    right: bool = False,
    before: float = 0,
    after: float = 0,
    bullet: str | None = None,
    shaded: bool = False,
) -> Paragraph:
    style = _style(size, bold, paint, right, before, after, bullet is not None)
    markup = "".join(_markup(span, size, "ink" if shaded else "muted") for span in doc.spans(text))
    return Paragraph(markup.replace("<br/><br/>", "<br/>").removesuffix("<br/>"), style, bulletText=bullet)


@cache
def _style(
    size: float, bold: bool, paint: str, right: bool, before: float, after: float, bulleted: bool
) -> ParagraphStyle:
    return ParagraphStyle(
        "text",
        fontName=BOLD if bold else REGULAR,
        fontSize=size,
        leading=size * 1.27,
        textColor=colour(paint),
        alignment=TA_RIGHT if right else TA_LEFT,
        spaceBefore=before,
        spaceAfter=after,
        leftIndent=10 if bulleted else 0,
        bulletFontName=REGULAR,
    )


def _markup(span: doc.Span, size: float, aside_paint: str) -> str:
    words = printable(wording.shortened(span.text, _LONGEST_SPAN))
    words = escape(words) if words.isascii() else "".join(map(_character, words))
    if span.style == "aside":
        return f'<br/><font size="{size - 1.3}" color="{PAINTS[aside_paint][0]}">{words}</font><br/>'
    if span.style == "line":
        return f"<br/>{words}"
    if span.style == "strong":
        return f'<font name="{BOLD}">{words}</font>'
    if span.style in PAINTS:
        font = REGULAR if span.style == "muted" else BOLD
        return f'<font name="{font}" color="{PAINTS[span.style][0]}">{words}</font>'
    return words


@cache
def _character(character: str) -> str:
    """Returns a character's markup. One that no font has is written as its escape, never as a blank."""
    if character in load_fonts():
        return escape(character)
    for encoding, font in _VIEWER_FONTS.items():
        if ord(character) >= _FIRST_EAST_ASIAN and character.encode(encoding, "ignore"):
            return f'<font name="{_registered(font)}">{character}</font>'
    return escaped(character)


@cache
def _registered(font: str) -> str:
    pdfmetrics.registerFont(UnicodeCIDFont(font))
    return font


class Chart(Flowable):
    def __init__(self, drawing: Graphic) -> None:
        super().__init__()
        self.drawing = drawing
        self.height = drawing.height * _POINTS_PER_PIXEL

    def wrap(self, width: float, height: float) -> tuple[float, float]:
        self.width = width
        return self.width, self.height

    def at(self, x: float, y: float) -> tuple[float, float]:
        return x * self.width, self.height - y * _POINTS_PER_PIXEL

    def draw(self) -> None:
        canvas = self.canv
        canvas.setLineJoin(1)
        for shape in self.drawing.shapes:
            match shape:
                case Rectangle():
                    left, bottom = self.at(shape.left, shape.bottom)
                    right, top = self.at(shape.right, shape.top)
                    canvas.setFillColor(colour(shape.paint))
                    canvas.rect(left, bottom, right - left, top - bottom, stroke=0, fill=1)
                case Stroke():
                    self.pen(shape.paint, shape.width, dashed=shape.dashed)
                    path = canvas.beginPath()
                    path.moveTo(*self.at(*shape.points[0]))
                    for point in shape.points[1:]:
                        path.lineTo(*self.at(*point))
                    canvas.drawPath(path)
                case Dot():
                    self.pen(shape.paint, 1)
                    canvas.setFillColor(colour("page" if shape.hollow else shape.paint))
                    canvas.circle(*self.at(shape.x, shape.y), shape.radius * _POINTS_PER_PIXEL, fill=1)
                case Label():
                    x, y = self.at(shape.x, shape.y)
                    shift = {"start": 0, "middle": 0.5, "end": 1}[shape.anchor]
                    canvas.setFont(REGULAR, _LABEL_SIZE)
                    canvas.setFillColor(colour("muted"))
                    canvas.drawString(
                        x - shift * stringWidth(shape.text, REGULAR, _LABEL_SIZE), y, shape.text
                    )

    def pen(self, paint: str, width: float, *, dashed: bool = False) -> None:
        self.canv.setStrokeColor(colour(paint))
        self.canv.setLineWidth(width * _POINTS_PER_PIXEL)
        self.canv.setDash([3, 3] if dashed else [])


def to_pdf(document: doc.Document) -> bytes:
    load_fonts()

    def footer(canvas: Canvas, template: BaseDocTemplate) -> None:
        words = f"{document.kind}: {wording.shortened(document.subject, 60)}. {document.footer}"
        line = paragraph(words, 7.5, paint="muted")
        line.drawOn(canvas, _MARGIN, 34 - line.wrap(_WIDTH - 40, _MARGIN)[1])
        canvas.setFont(REGULAR, 7.5)
        canvas.setFillColor(colour("muted"))
        canvas.drawRightString(_MARGIN + _WIDTH, 26.5, f"Page {template.page}")

    output = io.BytesIO()
    frame = Frame(_MARGIN, _MARGIN, _WIDTH, _HEIGHT, 0, 0, 0, 0)
    BaseDocTemplate(
        output,
        pagesize=A4,
        pageTemplates=[PageTemplate(frames=[frame], onPage=footer)],
        title=printable(document.title),
        author="pytest-trust",
        subject=document.kind,
        creator="pytest-trust",
        lang="en",
        invariant=True,  # no date or random id, so that `verify` can make the same file again
        initialFontName=REGULAR,
    ).build(
        [
            paragraph(document.kind.upper(), 9, bold=True, paint="muted"),
            paragraph(document.subject, 19, bold=True, after=9),
            *_flow(document.blocks),
        ]
    )
    return output.getvalue()


def _flow(blocks: Sequence[doc.Block]) -> Iterator[Flowable]:
    """Keeps a heading and its lead-in on the page where their table or figure starts."""
    lead: list[Flowable] = []
    for block in _unfolded(blocks):
        parts = list(_block(block))
        if isinstance(block, doc.Heading | doc.Fold) or (
            lead and isinstance(block, doc.Paragraph | doc.Facts)
        ):
            lead += parts
        elif isinstance(block, doc.Grid) and len(block.rows) > _SHORT_TABLE:
            yield from [CondPageBreak(_HEIGHT / 5), *lead, *parts]
            lead = []
        else:
            yield from [KeepTogether([*lead, *parts[:1]]), *parts[1:]] if lead else parts
            lead = []
    yield from lead


def _unfolded(blocks: Sequence[doc.Block]) -> Iterator[doc.Block]:
    for block in blocks:
        yield block
        yield from _unfolded(block.blocks) if isinstance(block, doc.Fold) else ()


def _block(block: doc.Block) -> Iterator[Flowable]:
    match block:
        case doc.Banner():
            yield _banner(block)
        case doc.Heading():
            yield paragraph(block.text, 13 if block.level == 2 else 10.5, bold=True, before=12, after=3)
        case doc.Paragraph():
            yield paragraph(block.text, before=2, after=3)
        case doc.Bullets():
            yield from (paragraph(item, after=2.5, bullet="•") for item in block.items)
        case doc.Facts():
            rows = [[paragraph(label, 9, paint="muted"), paragraph(text, 9)] for label, text in block.rows]
            yield _grid(rows, [1, 6], [("TOPPADDING", (0, 0), (-1, -1), 0)])
        case doc.Grid():
            yield _table(block)
        case doc.Panels():
            yield _panels(block.panels)
        case doc.Figures():
            for start in range(0, len(block.figures), 2):
                cells = [_figure(figure) for figure in block.figures[start : start + 2]]
                yield _grid(
                    [[*cells, ""][:2]], [1, 1], [("RIGHTPADDING", (0, 0), (-1, -1), 16)], splitInRow=0
                )
        case doc.Fold():
            yield paragraph(block.summary, 10, bold=True, before=9, after=2)
        case doc.Signatures():
            cells = [paragraph(label, 8, paint="muted") for label in block.labels]
            lines = [("LINEABOVE", (0, 2), (-1, 2), 0.5, colour("ink")), ("NOSPLIT", (0, 0), (-1, -1))]
            verdict = [
                [Spacer(1, 10), paragraph(doc.Span(block.verdict, "strong"), 9)],
                *[""] * (len(cells) - 1),
            ]
            rows = [verdict, [Spacer(1, 34)] * len(cells), cells]
            yield _grid(rows, [1] * len(cells), [*lines, ("SPAN", (0, 0), (-1, 0))])


def _grid(
    rows: Sequence[Sequence[Any]], weights: Sequence[float], style: Sequence[Any], **options: Any
) -> Table:
    everywhere = ((0, 0), (-1, -1))
    common = [
        ("FONT", *everywhere, REGULAR, _CELL_SIZE, _CELL_SIZE * 1.27),
        ("TEXTCOLOR", *everywhere, colour("ink")),
        ("VALIGN", *everywhere, "TOP"),
        *((f"{side}PADDING", *everywhere, _CELL_PADDING) for side in ("LEFT", "RIGHT")),
        *((f"{side}PADDING", *everywhere, 2) for side in ("TOP", "BOTTOM")),
        ("LEFTPADDING", (0, 0), (0, -1), 0),
    ]
    widths = [_WIDTH * weight / sum(weights) for weight in weights]
    return Table(rows, widths, style=[*common, *style], **{"splitInRow": 1, **options})


def _banner(banner: doc.Banner) -> Table:
    tone, cell = colour(banner.verdict), ((0, 0), (0, 0))
    content = [
        paragraph(banner.verdict.upper(), 17, bold=True, paint=banner.verdict),
        paragraph(banner.headline, 11.5, bold=True, after=2),
        *(paragraph(line, before=1) for line in banner.lines),
    ]
    style = [
        ("BACKGROUND", *cell, linearlyInterpolatedColor(colour("page"), tone, 0, 1, 0.08)),
        ("LINEBEFORE", *cell, 4, tone, "butt"),
        *((f"{side}PADDING", *cell, 12) for side in ("LEFT", "RIGHT")),
        *((f"{side}PADDING", *cell, 8) for side in ("TOP", "BOTTOM")),
    ]
    return _grid([[content]], [1], style, spaceAfter=6)


def _table(table: doc.Grid) -> Table:
    weights = [column.weight for column in table.columns]
    widths = [_WIDTH * weight / sum(weights) - 2 * _CELL_PADDING for weight in weights]
    style: list[Any] = [
        ("LINEBELOW", (0, 0), (-1, -1), 0.4, colour("rule")),
        ("VALIGN", (0, 0), (-1, 0), "BOTTOM"),
    ]
    style += [("ALIGN", (x, 0), (x, -1), "RIGHT") for x, column in enumerate(table.columns) if column.numeric]
    header = [
        Chart(column.title)
        if isinstance(column.title, Graphic)
        else paragraph(
            wording.shortened(column.title, _LONGEST_TITLE), 7.5, paint="muted", right=column.numeric
        )
        for column in table.columns
    ]
    rows = [header]
    for y, row in enumerate(table.rows, start=1):
        rows.append([_cell(*args) for args in zip(row, table.columns, widths, strict=True)])
        for x, cell in enumerate(row):
            if isinstance(cell, doc.Shaded):
                shade = linearlyInterpolatedColor(colour("panel"), colour("heat"), 0, 1, cell.depth)
                style.append(("BACKGROUND", (x, y), (x, y), shade))
    return _grid(rows, weights, style, repeatRows=1, spaceAfter=4)


def _cell(cell: doc.Cell, column: doc.Column, room: float) -> Any:
    if isinstance(cell, Graphic):
        return Chart(cell)
    if isinstance(cell, doc.Thumbnail):
        side = 3 * _THUMBNAIL if cell.large else _THUMBNAIL
        picture = Image(io.BytesIO(cell.jpeg), side, side, kind="proportional")
        return [picture, paragraph(cell.name, 7, paint="muted")]
    if isinstance(cell, doc.Span | tuple):
        cell = tuple(part for span in doc.spans(cell) for part in _broken_at_a_slash(span, room))
    plain = isinstance(cell, str) and cell.isascii() and cell.isprintable()
    if plain and stringWidth(cell, REGULAR, _CELL_SIZE) <= room:
        return cell  # drawn as it is, many times faster than a paragraph
    return paragraph(doc.as_text(cell), _CELL_SIZE, right=column.numeric, shaded=isinstance(cell, doc.Shaded))


def _broken_at_a_slash(span: doc.Span, room: float) -> list[doc.Span]:
    """Breaks a long gate id at its last slash. It has no spaces, and would otherwise break mid-word."""
    head, slash, tail = span.text.rpartition("/")
    if span.style != "code" or not slash or stringWidth(printable(span.text), REGULAR, _CELL_SIZE) <= room:
        return [span]
    return [doc.Span(head + slash, "code"), doc.Span(tail, "line")]


def _panels(panels: Sequence[doc.Panel]) -> Table:
    def pairs(rows: Sequence[tuple[str, str]], paint: str) -> Any:
        cells = [
            [paragraph(label, 8, paint=paint), paragraph(value, 8, paint=paint, right=True)]
            for label, value in rows
        ]
        tight = [(f"{side}PADDING", (0, 0), (-1, -1), 0) for side in ("LEFT", "RIGHT", "TOP", "BOTTOM")]
        return Table(cells, ["66%", "34%"], style=tight) if cells else ""

    heads = [
        [
            paragraph(panel.title, bold=True),
            paragraph(panel.figure, 17, bold=True),
            paragraph(panel.caption, 8, paint="muted", after=2),
            Chart(panel.bar),
            *([paragraph(panel.alarm, 8, bold=True, paint="fail")] if panel.alarm else []),
        ]
        for panel in panels
    ]
    rows = [heads, [pairs(p.parts, "ink") for p in panels], [pairs(p.totals, "muted") for p in panels]]
    style = [
        ("BACKGROUND", (0, 0), (-1, -1), colour("panel")),
        ("LINEBEFORE", (1, 0), (-1, -1), 4, colour("page")),
        *((f"{side}PADDING", (0, 0), (-1, -1), 8) for side in ("LEFT", "RIGHT")),
        ("TOPPADDING", (0, 0), (-1, 0), 6),
        ("BOTTOMPADDING", (0, -1), (-1, -1), 7),
    ]
    return _grid(rows, [1] * len(panels), [*style, ("NOSPLIT", (0, 0), (-1, -1))], splitInRow=0, spaceAfter=4)


def _figure(figure: doc.Figure) -> list[Flowable]:
    keys = [
        part for paint, name in figure.legend for part in (doc.Span("■\N{NO-BREAK SPACE}", paint), f"{name} ")
    ]
    return [
        paragraph(figure.title, 9, bold=True, after=3),
        Chart(figure.drawing),
        paragraph((*keys, figure.caption), 8, paint="muted", before=2, after=6),
    ]
