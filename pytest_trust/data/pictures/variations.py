"""Pictures made from other pictures: the corruptions, and a caption to read."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

import numpy as np
import PIL
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from pytest_trust.data.pictures.loader import FilePicture, Picture, longer_side
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.errors import DataError

NOISE_DEVIATION = 0.08 * 255
JPEG_QUALITY = 15
BLUR_RADIUS = 1 / 200  # of the longer side, so that a large photograph is as blurred as a small one
# A model that shrinks a picture averages fine noise away. So the noise is no finer than at this size.
LONGEST_SIDE = 1024
STRENGTHS = (NOISE_DEVIATION, JPEG_QUALITY, BLUR_RADIUS, LONGEST_SIDE)


def digest_of(source: Picture, *recipe: object) -> str:
    return hashlib.sha256(repr((source.digest(), PIL.__version__, *recipe)).encode()).hexdigest()


Change = Callable[[Image.Image, np.random.Generator], Image.Image]


def _coarse(change: Change) -> Change:
    """On a large picture, the change is made to a small copy, and what it adds is enlarged and added."""

    @wraps(change)
    def changed(image: Image.Image, dice: np.random.Generator) -> Image.Image:
        if max(image.size) <= LONGEST_SIDE:
            return change(image, dice)
        small = image.copy()
        small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        result = change(small, dice).convert("RGB")
        more, less = (
            ImageChops.subtract(*pair).resize(image.size, Image.Resampling.NEAREST)
            for pair in ((result, small), (small, result))
        )
        return ImageChops.subtract(ImageChops.add(image, more), less)

    return changed


@_coarse
def with_noise(image: Image.Image, dice: np.random.Generator) -> Image.Image:
    noise = NOISE_DEVIATION * dice.standard_normal((image.height, image.width, 3), dtype=np.float32)
    return Image.fromarray(np.clip(np.rint(np.asarray(image) + noise), 0, 255).astype(np.uint8))


@_coarse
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
    change: Change
    recipe: object  # changes whenever `change` could give other pixels

    @property
    def name(self) -> str:
        return f"{self.source.name}#{self.kind}"

    def load(self) -> Image.Image:
        image = self.source.load().copy()
        dice = np.random.default_rng(seeded_rank(self.seed, self.source.name))
        try:
            return self.change(image, dice).convert("RGB")
        except Exception as error:  # a plugin's code can raise anything
            raise DataError(f"the perturbation {self.kind!r} failed: {error!r}") from error

    def digest(self) -> str:
        # Version 0.1 stored its answers about a shrunk copy under the plain recipe.
        is_large = isinstance(self.source, FilePicture) and longer_side(self.source) > LONGEST_SIDE
        return digest_of(self.source, self.name, self.seed, self.recipe, *["full size"] * is_large)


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
        return digest_of(self.source, "caption", self.word)
