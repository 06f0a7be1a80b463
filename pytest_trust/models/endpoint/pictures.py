"""A request's pictures as data URLs: the exact pixels where the server takes them, else the nearest."""

import base64
import io
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from PIL import Image

from pytest_trust.data.pictures.loader import Picture

# Pictures that are still refused at this side are refused for another reason.
_SHORTEST_SIDE = 512


@dataclass(frozen=True)
class Encoded:
    urls: Mapping[Picture, str]
    side: int  # the longest, in pixels

    @property
    def size(self) -> int:
        return sum(map(len, self.urls.values()))


class Pictures:
    """The steps down are fixed, so what a server gets does not depend on which request it refused first."""

    def __init__(self, images: Mapping[Picture, Image.Image], image_format: str) -> None:
        self._images = images
        self._format = image_format
        self._encoded: dict[tuple[str, int, int], Encoded] = {}
        self._lock = threading.Lock()

    def below(self, size: float, side: float) -> Encoded:
        """The best version that is under both limits, or else the smallest."""
        steps = list(self._steps())
        with self._lock:
            for step in [step for step in steps if step[2] < side] or steps[-1:]:
                encoded = self._encoded[step] = self._encoded.get(step) or self._encode(*step)
                if encoded.size < size:
                    break
        return encoded

    def _steps(self) -> Iterator[tuple[str, int, int]]:
        """Format, JPEG quality and longest side."""
        side = max((max(image.size) for image in self._images.values()), default=0)
        if self._format != "jpeg":
            yield "png", 0, side
        if self._format != "png":
            yield "jpeg", 95, side
            yield "jpeg", 85, side
            while (side := side * 3 // 4) >= _SHORTEST_SIDE:
                yield "jpeg", 85, side

    def _encode(self, image_format: str, quality: int, side: int) -> Encoded:
        urls = {}
        for picture, image in self._images.items():
            if (scale := side / max(image.size)) < 1:
                width, height = (max(round(length * scale), 1) for length in image.size)
                image = image.resize((width, height), Image.Resampling.LANCZOS)
            file = io.BytesIO()
            image.save(file, image_format, compress_level=1, quality=quality, subsampling=0)
            urls[picture] = f"data:image/{image_format};base64,{base64.b64encode(file.getvalue()).decode()}"
        return Encoded(urls, side)
