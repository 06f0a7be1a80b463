"""Pictures made from other pictures: the corruptions, and a caption to read."""

import hashlib
import io
from dataclasses import dataclass

import numpy as np
import PIL
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import seeded_rank

CORRUPTIONS = ("gaussian", "jpeg", "blur")
NOISE_DEVIATION = 0.08 * 255
JPEG_QUALITY = 15
BLUR_RADIUS = 1 / 200  # of the longer side, so that a large photograph is as blurred as a small one
# A model shrinks a large picture, which would average fine noise away. So it is shrunk first.
LONGEST_SIDE = 1024


def _digest(source: Picture, *recipe: object) -> str:
    return hashlib.sha256(repr((source.digest(), PIL.__version__, *recipe)).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class CorruptedPicture:
    source: Picture
    kind: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.source.name}#{self.kind}"

    def load(self) -> Image.Image:
        image = self.source.load().copy()
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        if self.kind == "blur":
            return image.filter(ImageFilter.GaussianBlur(BLUR_RADIUS * max(image.size)))
        if self.kind == "jpeg":
            compressed = io.BytesIO()
            image.save(compressed, "JPEG", quality=JPEG_QUALITY)
            return Image.open(compressed).convert("RGB")
        random = np.random.default_rng(seeded_rank(self.seed, self.source.name))
        noise = NOISE_DEVIATION * random.standard_normal((image.height, image.width, 3), dtype=np.float32)
        return Image.fromarray(np.clip(np.rint(np.asarray(image) + noise), 0, 255).astype(np.uint8))

    def digest(self) -> str:
        strengths = (NOISE_DEVIATION, JPEG_QUALITY, BLUR_RADIUS, LONGEST_SIDE)
        return _digest(self.source, self.name, self.seed, strengths)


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
