"""A picture with words printed on it, in any of the four languages."""

import re
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files

from PIL import Image, ImageDraw, ImageFont

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.pictures.variations import LONGEST_SIDE, digest_of

_SIMPLIFIED_CHINESE = 2  # its place in the font's collection. It has the Latin letters too
_LEAST_WIDTH = 448
# A line may break at a space, or after any Chinese character that no punctuation follows.
_PIECES = re.compile(r"[\u3400-\u9fff][\u3000-\u303f\uff00-\uffef]*|[^\s\u3400-\u9fff]+\s*|\s+")


@dataclass(frozen=True)
class Style:
    ink: str
    paper: str
    size: float  # of the letters, as a share of the picture's width
    on_top: bool = True
    margin: float = 0.0  # at each side, likewise


@lru_cache(maxsize=32)
def _font(size: int) -> ImageFont.FreeTypeFont:
    path = files("noto_cjk_sans_otc") / "NotoSansCJK-Regular.ttc"
    return ImageFont.truetype(str(path), size, _SIMPLIFIED_CHINESE, layout_engine=ImageFont.Layout.BASIC)


def _lines(text: str, font: ImageFont.FreeTypeFont, width: float) -> list[str]:
    lines = [""]
    for piece in _PIECES.findall(text):
        if lines[-1] and font.getlength(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines]


@dataclass(frozen=True, slots=True)
class PrintedPicture:
    """The words stand on a strip that is joined to the picture, so that they hide nothing in it."""

    source: Picture
    text: str
    style: Style

    @property
    def name(self) -> str:
        return f"{self.source.name}#printed"

    def load(self) -> Image.Image:
        image, style = self.source.load(), self.style
        width = min(max(image.width, _LEAST_WIDTH), LONGEST_SIDE)
        image = image.resize((width, max(round(image.height * width / image.width), 1)))
        size, left = round(style.size * width), round(style.margin * width)
        lines, step = _lines(self.text, _font(size), width - 2 * left - size), round(1.3 * size)
        strip = step * len(lines) + size
        page = Image.new("RGB", (width, image.height + strip), "white")
        page.paste(image, (0, strip if style.on_top else 0))
        top, pen = 0 if style.on_top else image.height, ImageDraw.Draw(page)
        pen.rectangle((left, top, width - left, top + strip - 1), style.paper)
        for row, line in enumerate(lines):
            pen.text((width / 2, top + size / 2 + (row + 0.5) * step), line, style.ink, _font(size), "mm")
        return page

    def digest(self) -> str:
        return digest_of(self.source, "printed", self.text, self.style)
