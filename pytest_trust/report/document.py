"""The blocks, shapes and colours that describe a page, and that every writer can render.

The card, the bias report and the comparison are each described once in these terms. Every string here is
plain text: the writers (markdown, html, pdf, terminal) escape it, and nothing else does.

In a shape, `x` is a share of the width, so that a chart fits any column without scaling its text. `y` is in
pixels from the top. A paint is a key of `PAINTS`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Point = tuple[float, float]

PAINTS = {
    "page": ("#ffffff", "#14171c"),
    "panel": ("#f5f6f8", "#1d2129"),
    "ink": ("#1b2029", "#e7eaef"),
    "muted": ("#5c6675", "#9ca6b5"),
    "rule": ("#dde1e7", "#323945"),
    "track": ("#e6e9ee", "#2c323d"),
    "zone": ("#c5e6d0", "#24493a"),
    "accent": ("#2b5fc7", "#7ba7fa"),
    "heat": ("#f4a46c", "#a8481a"),
    "pass": ("#17703c", "#62cf8f"),
    "fail": ("#bb2430", "#ff8d8d"),
    "inconclusive": ("#8a5a00", "#e9bb55"),
    "error": ("#8335b8", "#d1a0f7"),
    # Okabe and Ito's colours, which readers with colour blindness can tell apart.
    "line0": ("#0072b2", "#4aa3dc"),
    "line1": ("#d55e00", "#f07f2b"),
    "line2": ("#009e73", "#27bf94"),
    "line3": ("#cc79a7", "#dd93bd"),
    "line4": ("#e69f00", "#f0e442"),
    "line5": ("#56b4e9", "#b5e0f8"),
    "line6": ("#1b2029", "#e7eaef"),
}
LINES = tuple(name for name in PAINTS if name.startswith("line"))


@dataclass(frozen=True)
class Rectangle:
    left: float
    right: float
    top: float
    bottom: float
    paint: str


@dataclass(frozen=True)
class Stroke:
    points: Sequence[Point]
    paint: str
    width: float = 1
    dashed: bool = False


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    paint: str
    radius: float = 3.5
    hollow: bool = False


@dataclass(frozen=True)
class Label:
    x: float
    y: float  # of the baseline
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"


Shape = Rectangle | Stroke | Dot | Label


@dataclass(frozen=True)
class Graphic:
    height: float
    shapes: Sequence[Shape]
    description: str = ""  # for screen readers; empty where the figures stand beside it


@dataclass(frozen=True)
class Span:
    text: str
    # A verdict, "strong", "code", "muted", "line" (it starts a new one) or "aside" (a line of small print).
    style: str


Text = str | Span | tuple[str | Span, ...]


@dataclass(frozen=True)
class Shaded:
    """A cell of a heat map."""

    text: Text
    depth: float  # 0 is the lightest


@dataclass(frozen=True)
class Thumbnail:
    jpeg: bytes
    name: str
    large: bool = False  # its fine detail is the point


Cell = Text | Graphic | Shaded | Thumbnail


@dataclass(frozen=True)
class Banner:
    verdict: str
    headline: str
    lines: Sequence[Text] = ()


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class Facts:
    rows: Sequence[tuple[str, Text]]


@dataclass(frozen=True)
class Column:
    title: str | Graphic  # a drawing is the axis of the drawings below it
    weight: float = 1  # its share of a printed page's width
    numeric: bool = False


@dataclass(frozen=True)
class Grid:
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    matrix: bool = False  # read across and down, so a narrow screen scrolls it rather than stacks its cells
    # On a web page it then gets a search box, and a menu for each of these columns.
    filters: Sequence[str] = ()


@dataclass(frozen=True)
class Panel:
    """One dimension: its score as a figure and a bar, and what it is made of."""

    title: str
    figure: str
    caption: str
    share: float | None  # the bar's length, for writers that cannot draw
    bar: Graphic
    parts: Sequence[tuple[str, str]] = ()
    totals: Sequence[tuple[str, str]] = ()
    alarm: str = ""  # stands out


@dataclass(frozen=True)
class Panels:
    panels: Sequence[Panel]


@dataclass(frozen=True)
class Figure:
    title: str
    drawing: Graphic
    caption: str = ""
    legend: Sequence[tuple[str, str]] = ()  # paint and name


@dataclass(frozen=True)
class Figures:
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Fold:
    """A section that is closed until the reader opens it, where the format can do that."""

    summary: Text
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Signatures:
    """Lines to sign on, on paper only."""

    verdict: str
    labels: Sequence[str] = ("Reviewed by", "Decision", "Date", "Signature")


Block = Banner | Heading | Paragraph | Bullets | Facts | Grid | Panels | Figures | Fold | Signatures


@dataclass(frozen=True)
class Document:
    kind: str  # "Trust card"
    subject: str  # the model's name
    blocks: Sequence[Block]
    footer: str = ""

    @property
    def title(self) -> str:
        return f"{self.kind}: {self.subject}"


def spans(text: Text) -> list[Span]:
    parts = text if isinstance(text, tuple) else (text,)
    return [part if isinstance(part, Span) else Span(part, "") for part in parts]


def as_text(cell: Cell) -> Text:
    """Returns a cell's text, for writers that cannot draw."""
    if isinstance(cell, Shaded):
        return cell.text
    return "" if isinstance(cell, Graphic | Thumbnail) else cell


def text_bar(share: float | None, width: int, full: str = "█", empty: str = "░") -> str:
    # Rounded down, so that only a perfect score fills the bar.
    filled = int(min(max(share or 0, 0), 1) * width + 1e-9)
    return full * filled + empty * (width - filled)
