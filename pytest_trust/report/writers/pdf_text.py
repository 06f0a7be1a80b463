"""Text for the PDF writer: fonts, styles, and reportlab's markup."""

from functools import cache
from importlib.resources import files
from xml.sax.saxutils import escape

from reportlab.lib.colors import Color, HexColor
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Paragraph

from pytest_trust.report import document as doc
from pytest_trust.report.content import wording
from pytest_trust.report.messages import escaped, printable
from pytest_trust.report.palette import PAINTS

REGULAR, BOLD = "SourceSansPro-Regular", "SourceSansPro-Semibold"
# PDF's standard East Asian fonts, which the viewer supplies, by an encoding that each covers in full.
_VIEWER_FONTS = {"gbk": "STSong-Light", "euc_kr": "HYSMyeongJo-Medium"}
_FIRST_EAST_ASIAN = 0x2E80
_LONGEST_SPAN = 1000  # a table's row has to fit on a page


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
    """A character that no font has is written as its escape, never as a blank."""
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
