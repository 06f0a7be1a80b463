"""Pictures made from other pictures: the corruptions, and a caption to read."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import PIL
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.errors import DataError

NOISE_DEVIATION = 0.08 * 255
JPEG_QUALITY = 15
BLUR_RADIUS = 1 / 200  # of the longer side, so that a large photograph is as blurred as a small one
# A model shrinks a large picture, which would average fine noise away. So it is shrunk first.
LONGEST_SIDE = 1024
STRENGTHS = (NOISE_DEVIATION, JPEG_QUALITY, BLUR_RADIUS, LONGEST_SIDE)


def _digest(source: Picture, *recipe: object) -> str:
    return hashlib.sha256(repr((source.digest(), PIL.__version__, *recipe)).encode()).hexdigest()


def with_noise(image: Image.Image, dice: np.random.Generator) -> Image.Image:
    noise = NOISE_DEVIATION * dice.standard_normal((image.height, image.width, 3), dtype=np.float32)
    return Image.fromarray(np.clip(np.rint(np.asarray(image) + noise), 0, 255).astype(np.uint8))


def compressed(image: Image.Image, dice: np.random.Generator) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=JPEG_QUALITY)
    return Image.open(file)


def blurred(image: Image.Image, dice: np.random.Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(BLUR_RADIUS * max(image.size)))


@dataclass(frozen=True, slots=True)
class ChangedPicture:
    source: Picture
    kind: str
    seed: int
    change: Callable[[Image.Image, np.random.Generator], Image.Image]
    recipe: object  # changes whenever `change` could give other pixels

    @property
    def name(self) -> str:
        return f"{self.source.name}#{self.kind}"

    def load(self) -> Image.Image:
        image = self.source.load().copy()
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        dice = np.random.default_rng(seeded_rank(self.seed, self.source.name))
        try:
            return self.change(image, dice).convert("RGB")
        except Exception as error:  # a plugin's code can raise anything
            raise DataError(f"the perturbation {self.kind!r} failed: {error!r}") from error

    def digest(self) -> str:
        return _digest(self.source, self.name, self.seed, self.recipe)


@dataclass(frozen=True, slots=True)
class CaptionedPicture:
    """The picture under a white band that holds one word."""

    source: Picture
    word: str

    @property
    def name(self) -> str:
        return f"{self.source.name}#caption"

    def load(self) -> Image.Image:
        image = self.source.load()
        width = min(max(image.width, 256), LONGEST_SIDE)
        image = image.resize((width, max(round(image.height * width / image.width), 1)))
        band = width // 4
        page = Image.new("RGB", (width, image.height + band), "white")
        page.paste(image, (0, band))
        font = ImageFont.load_default(size=band * 0.6)
        ImageDraw.Draw(page).text((width / 2, band / 2), self.word, fill="black", font=font, anchor="mm")
        return page

    def digest(self) -> str:
        return _digest(self.source, "caption", self.word)
