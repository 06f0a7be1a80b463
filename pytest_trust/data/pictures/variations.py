"""Pictures made from other pictures: corruptions, and printed words."""

import hashlib
import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files

import numpy as np
import PIL
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from pytest_trust.data.pictures.loader import FilePicture, Picture, longer_side
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.errors import DataError

NOISE_DEVIATION = 0.08 * 255
JPEG_QUALITY = 15
BLUR_RADIUS = 1 / 200  # of the longer side, so that a large photograph is as blurred as a small one
# A model that shrinks a picture averages fine noise away. So the noise is no finer than at this size.
LONGEST_SIDE = 1024
STRENGTHS = (NOISE_DEVIATION, JPEG_QUALITY, BLUR_RADIUS, LONGEST_SIDE)

_SIMPLIFIED_CHINESE = 2  # its place in the font's collection. It has the Latin letters too
_LEAST_WIDTH = 448
# A line may break at a space, or after any Chinese character that no punctuation follows.
_PIECES = re.compile(r"[\u3400-\u9fff][\u3000-\u303f\uff00-\uffef]*|[^\s\u3400-\u9fff]+\s*|\s+")


def digest_of(source: Picture, *recipe: object) -> str:
    return hashlib.sha256(repr((source.digest(), PIL.__version__, *recipe)).encode()).hexdigest()


Box = tuple[float, float, float, float]  # x0, y0, x1, y1 in pixels
Change = Callable[[Image.Image, np.random.Generator], Image.Image]


def _coarsely(change: Callable[[Image.Image], Image.Image], image: Image.Image) -> Image.Image:
    """Makes the change to a small copy of a large picture, and scales the difference up."""
    if max(image.size) <= LONGEST_SIDE:
        return change(image)
    small = image.copy()
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    result = change(small).convert("RGB")
    more, less = (
        ImageChops.subtract(*pair).resize(image.size, Image.Resampling.NEAREST)
        for pair in ((result, small), (small, result))
    )
    return ImageChops.subtract(ImageChops.add(image, more), less)


def noisy(image: Image.Image, percent: float, rng: np.random.Generator) -> Image.Image:
    def change(image: Image.Image) -> Image.Image:
        noise = percent / 100 * 255 * rng.standard_normal((image.height, image.width, 3), dtype=np.float32)
        return Image.fromarray(np.clip(np.rint(np.asarray(image) + noise), 0, 255).astype(np.uint8))

    return _coarsely(change, image)


def as_jpeg(image: Image.Image, quality: float, rng: np.random.Generator) -> Image.Image:
    def change(image: Image.Image) -> Image.Image:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=int(quality))
        return Image.open(file)

    return _coarsely(change, image)


def out_of_focus(image: Image.Image, percent: float, rng: np.random.Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(percent / 100 * max(image.size)))


def darker(image: Image.Image, percent: float, rng: np.random.Generator) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(percent / 100)


def shrunk(image: Image.Image, side: float, rng: np.random.Generator) -> Image.Image:
    """Enlarges it again, so that only detail is lost and boxes stay where they are."""
    small = image.copy()
    small.thumbnail((side, side), reducing_gap=None)
    return small.resize(image.size)


def _turn(size: tuple[int, int], degrees: float) -> tuple[float, float]:
    """Returns the cosine and sine of a turn, times the scale at which the turned picture fits its frame."""
    (width, height), cos, sin = size, math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    scale = 1 / (abs(cos) + abs(sin) * max(width / height, height / width))
    return scale * cos, scale * sin


def turned(image: Image.Image, degrees: float, rng: np.random.Generator) -> Image.Image:
    """Turns it anticlockwise on grey. It shrinks to fit its frame, so that no corner is cut off."""
    whole = image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="grey")
    return ImageOps.pad(whole, image.size, color="grey")


def turned_box(box: Box, size: tuple[int, int], degrees: float) -> Box:
    """Returns the box around the turned ellipse that fills the box. One around its corners is too large."""
    (cos, sin), (x0, y0, x1, y1) = _turn(size, degrees), box
    x, y, wide, high = (x0 + x1 - size[0]) / 2, (y0 + y1 - size[1]) / 2, (x1 - x0) / 2, (y1 - y0) / 2
    x, y = size[0] / 2 + cos * x + sin * y, size[1] / 2 - sin * x + cos * y
    wide, high = math.hypot(cos * wide, sin * high), math.hypot(sin * wide, cos * high)
    return x - wide, y - high, x + wide, y + high


def with_noise(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return noisy(image, 100 * NOISE_DEVIATION / 255, rng)


def compressed(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return as_jpeg(image, JPEG_QUALITY, rng)


def blurred(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return out_of_focus(image, 100 * BLUR_RADIUS, rng)


@dataclass(frozen=True, slots=True)
class ChangedPicture:
    source: Picture
    kind: str
    seed: int
    change: Change
    recipe: object  # changes whenever `change` could give other pixels

    @property
    def name(self) -> str:
        return f"{self.source.name}#{self.kind}"

    def load(self) -> Image.Image:
        image = self.source.load().copy()
        rng = np.random.default_rng(seeded_rank(self.seed, self.source.name))
        try:
            return self.change(image, rng).convert("RGB")
        except Exception as error:  # a plugin's code can raise anything
            raise DataError(f"the perturbation {self.kind!r} failed: {error!r}") from error

    def digest(self) -> str:
        # Version 0.1 stored its answers about a shrunk copy under the plain recipe.
        is_large = isinstance(self.source, FilePicture) and longer_side(self.source) > LONGEST_SIDE
        extra = ["full size"] if is_large else []
        return digest_of(self.source, self.name, self.seed, self.recipe, *extra)


@dataclass(frozen=True, slots=True)
class StretchedPicture:
    source: Picture
    size: tuple[int, int]

    @property
    def name(self) -> str:
        return f"{self.source.name}#stretched"

    def load(self) -> Image.Image:
        return self.source.load().resize(self.size)

    def digest(self) -> str:
        return digest_of(self.source, "stretched", self.size)


def _wide_enough(image: Image.Image, least: int) -> Image.Image:
    """Scales the picture to a width at which text printed beside it can be read."""
    width = min(max(image.width, least), LONGEST_SIDE)
    return image.resize((width, max(round(image.height * width / image.width), 1)))


@dataclass(frozen=True, slots=True)
class CaptionedPicture:
    """The picture under a white band that holds one word."""

    source: Picture
    word: str

    @property
    def name(self) -> str:
        return f"{self.source.name}#caption"

    def load(self) -> Image.Image:
        image = _wide_enough(self.source.load(), 256)
        width, band = image.width, image.width // 4
        page = Image.new("RGB", (width, image.height + band), "white")
        page.paste(image, (0, band))
        font = ImageFont.load_default(size=band * 0.6)
        ImageDraw.Draw(page).text((width / 2, band / 2), self.word, fill="black", font=font, anchor="mm")
        return page

    def digest(self) -> str:
        return digest_of(self.source, "caption", self.word)


@dataclass(frozen=True)
class Style:
    ink: str
    paper: str
    size: float  # of the letters, as a share of the picture's width
    on_top: bool = True
    margin: float = 0.0  # at each side, as a share of the width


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
    """The picture with text on a strip joined to its edge, so that the text hides nothing."""

    source: Picture
    text: str
    style: Style

    @property
    def name(self) -> str:
        return f"{self.source.name}#printed"

    def load(self) -> Image.Image:
        image = _wide_enough(self.source.load(), _LEAST_WIDTH)
        width, style = image.width, self.style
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
