"""Encodes pictures as data URLs: losslessly, unless a setting shown on the card says otherwise."""

import base64
import io
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from PIL import Image

from pytest_trust.data.pictures.loader import EncodedPicture, FilePicture, Picture

_JPEG_START, _JPEG_END, _SCAN, _COMMENT = b"\xff\xd8", b"\xff\xd9", 0xDA, 0xFE


@dataclass(frozen=True)
class Encoded:
    urls: Mapping[Picture, str]

    @property
    def size(self) -> int:
        return sum(map(len, self.urls.values()))


class Pictures:
    def __init__(self, images: Mapping[Picture, Image.Image], image_format: str, max_side: int = 0) -> None:
        self._images = {picture: _within(image, max_side) for picture, image in images.items()}
        self._format = image_format
        self._usual = self._encoded(
            lambda _, image: _saved(image, "jpeg" if image_format == "jpeg" else "png")
        )
        self._compact: Encoded | None = None
        self._lock = threading.Lock()

    def below(self, size: float) -> Encoded:
        """Returns an encoding under `size` bytes, or else the smallest that has the same pixels."""
        if self._usual.size < size or self._format != "auto":
            return self._usual
        with self._lock:
            self._compact = self._compact or self._encoded(
                lambda picture, image: _own_jpeg(picture, image) or _saved(image, "png", compression=6)
            )
        return self._compact

    def _encoded(self, encode: Callable[[Picture, Image.Image], str]) -> Encoded:
        return Encoded({picture: encode(picture, image) for picture, image in self._images.items()})


def _within(image: Image.Image, side: int) -> Image.Image:
    if not 0 < (scale := side / max(image.size)) < 1:
        return image
    width, height = (max(round(length * scale), 1) for length in image.size)
    return image.resize((width, height), Image.Resampling.LANCZOS)


def _saved(image: Image.Image, image_format: str, compression: int = 1) -> str:
    file = io.BytesIO()
    image.save(file, image_format, compress_level=compression, quality=95, subsampling=0)
    return _url(file.getvalue(), image_format)


def _url(content: bytes, image_format: str) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def _own_jpeg(picture: Picture, image: Image.Image) -> str | None:
    """Returns the picture's file as a data URL without metadata, if it is a JPEG of these very pixels."""
    if not isinstance(picture, FilePicture | EncodedPicture):
        return None
    with suppress(OSError, ValueError, IndexError), picture.open() as stream:
        if stream.read(2) == _JPEG_START:
            content = _JPEG_START + _without_metadata(stream.read())
            shown = Image.open(io.BytesIO(content)).convert("RGB")
            if (shown.size, shown.tobytes()) == (image.size, image.tobytes()):
                return _url(content, "jpeg")
    return None


def _without_metadata(segments: bytes) -> bytes:
    """Drops a JPEG's comments, application segments and trailer, where a camera notes its place and owner."""
    kept, at = [], 0
    while (kind := segments[at + 1]) != _SCAN:
        end = at + 2 + int.from_bytes(segments[at + 2 : at + 4], "big")
        if not (0xE0 <= kind <= 0xEF or kind == _COMMENT):
            kept.append(segments[at:end])
        at = end
    return b"".join([*kept, segments[at : segments.index(_JPEG_END, at)], _JPEG_END])
