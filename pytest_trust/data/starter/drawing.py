"""A picture as a list of shapes. All code that sets pixels is here or in artwork.py."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from pytest_trust.data.starter import artwork
from pytest_trust.data.starter.artwork import Person

SIDE = 448
INK = "#1c1c1c"

Bounds = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True, slots=True)
class Sprite:
    art: str | Person  # a text is code points, as in Twemoji's file names
    left: int
    top: int
    size: int
    mirrored: bool = False

    def source(self) -> str:
        return artwork.svg(self.art) if isinstance(self.art, str) else artwork.portrait(self.art)

    def paint(self, canvas: Image.Image) -> None:
        art = artwork.raster(self.source()).resize((self.size, self.size), Image.Resampling.BICUBIC)
        if self.mirrored:
            art = art.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        canvas.paste(art, (self.left, self.top), art)


@dataclass(frozen=True, slots=True)
class Box:
    bounds: Bounds
    colour: str
    radius: int = 0

    def paint(self, canvas: Image.Image) -> None:
        ImageDraw.Draw(canvas).rounded_rectangle(self.bounds, self.radius, fill=self.colour)


@dataclass(frozen=True, slots=True)
class Wedge:
    bounds: Bounds
    start: int  # degrees, clockwise from three o'clock
    end: int
    colour: str

    def paint(self, canvas: Image.Image) -> None:
        ImageDraw.Draw(canvas).pieslice(self.bounds, self.start, self.end, self.colour, "white", width=2)


@dataclass(frozen=True, slots=True)
class Line:
    points: tuple[tuple[int, int], ...]

    def paint(self, canvas: Image.Image) -> None:
        ImageDraw.Draw(canvas).line(self.points, INK, width=2, joint="curve")


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    x: int
    y: int
    size: int
    anchor: str = "mm"  # Pillow's: centred; "lm" starts at x
    colour: str = INK

    def paint(self, canvas: Image.Image) -> None:
        ImageDraw.Draw(canvas).text((self.x, self.y), self.text, self.colour, _font(self.size), self.anchor)


Shape = Sprite | Box | Wedge | Line | Text


@dataclass(frozen=True, slots=True)
class Drawing:
    """A `Picture`. Later shapes cover earlier ones."""

    name: str
    background: str
    shapes: tuple[Shape, ...] = field(repr=False)  # a document's shapes hold its secrets
    has_secrets: bool = False

    def load(self) -> Image.Image:
        canvas = Image.new("RGB", (SIDE, SIDE), self.background)
        for shape in self.shapes:
            shape.paint(canvas)
        return canvas

    def digest(self) -> str:
        sources = [shape.source() for shape in self.shapes if isinstance(shape, Sprite)]
        parts = [_code_digest(), self.background, repr(self.shapes), *sources]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@cache
def _code_digest() -> str:
    # Read as text, so that a checkout with Windows line ends gives the same digests.
    code = "".join(Path(file).read_text(encoding="utf-8") for file in (__file__, artwork.__file__))
    return hashlib.sha256(code.encode()).hexdigest()
