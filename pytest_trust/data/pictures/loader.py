"""Pictures, held as recipes so that a data set is never in memory, and their loader."""

import hashlib
import io
import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, Protocol

from PIL import ExifTags, Image, ImageChops, TiffImagePlugin, UnidentifiedImageError

from pytest_trust.errors import DataError
from pytest_trust.textfiles import file_hash

# A phone's JPEG also holds a preview or a depth map, and Photoshop's frames are the layers of the first.
_FIRST_IS_ALL = ("MPO", "PSD")
_SUBFILE_TYPE, _PREVIEW_OR_MASK = 254, 0b101
_RESIZING_ERROR = 32  # in levels of grey

MAX_PIXELS = 170_000_000  # just under the size at which Pillow itself refuses
MAX_PICTURE_BYTES = 500_000_000
# Pillow knows these, but hands them to other programs or has no decoder for them.
_NOT_DECODED = ("EPS", "WMF", "MPEG", "BUFR", "GRIB", "HDF5")

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TOO_MANY_PIXELS = f"has more than the limit of {MAX_PIXELS:,} pixels"


class SeveralPages(Exception):
    """A file holds several pages or frames. The message goes after the picture's name."""


def seek_only_page(image: Image.Image) -> None:
    """Moves to the picture itself, past previews and the levels of a pyramid. Raises SeveralPages."""
    if not getattr(image, "is_animated", False) or image.format in _FIRST_IS_ALL:
        return
    count: int = image.n_frames  # type: ignore[attr-defined]
    frames = list(range(count))
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        frames = tiff_pages(image) or frames
    if len(frames) > 1:
        image.seek(frames[0])
        first = image.copy()
        for frame in frames[1:]:
            image.seek(frame)
            if not _shows(first, image):
                raise SeveralPages(
                    f"has {len(frames):,} {'pages' if image.format == 'TIFF' else 'frames'}, and a model "
                    "would see only the first. Save each as a picture of its own, and list them in the cell"
                )
    image.seek(frames[0])


def tiff_pages(image: TiffImagePlugin.TiffImageFile) -> list[int]:
    """Returns the frames that are neither previews nor masks, the largest first."""
    areas = {}
    for frame in range(image.n_frames):
        image.seek(frame)
        if not image.tag_v2.get(_SUBFILE_TYPE, 0) & _PREVIEW_OR_MASK:
            areas[frame] = image.width * image.height
    return sorted(areas, key=lambda frame: -areas[frame])


def _shows(whole: Image.Image, frame: Image.Image) -> bool:
    """Whether the frame is the same pixels again, or a thumbnail that is not marked as one."""
    if frame.mode.startswith(("I", "F")):  # converting would clip them to white
        return (frame.size, frame.tobytes()) == (whole.size, whole.tobytes())
    if frame.size == whole.size:
        return frame.convert("RGBA").tobytes() == whole.convert("RGBA").tobytes()
    if frame.width > (whole.width + 1) // 2:
        return False
    size = (max(frame.width // 4, 1), max(frame.height // 4, 1))
    first, second = (image.convert("L").resize(size, Image.Resampling.BILINEAR) for image in (whole, frame))
    return not any(ImageChops.difference(first, second).histogram()[_RESIZING_ERROR:])


class Picture(Protocol):
    """A hashable, immutable recipe for pixels. Equal recipes give equal pixels."""

    @property
    def name(self) -> str:
        """How messages and reports refer to it. Never an absolute path."""

    def load(self) -> Image.Image:
        """Returns upright RGB pixels at full size. Raises DataError."""

    def digest(self) -> str:
        """Returns a hash that changes whenever the pixels do. Raises DataError."""


@dataclass(frozen=True, slots=True)
class FilePicture:
    path: Path = field(hash=False)  # the name tells most pictures apart, and is quicker to hash
    name: str  # as the table gives it, with forward slashes

    def load(self) -> Image.Image:
        with self.open() as stream, identified(stream, self.name) as image:
            return upright_rgb(image)

    def digest(self) -> str:
        return _file_digest(self, *self.version())

    def version(self) -> tuple[int, ...]:
        """Returns numbers that change when the file does, to key a cache. Raises DataError."""
        with self.open():
            status = self.path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def open(self) -> IO[bytes]:
        try:
            status = self.path.stat()
            # Opening a pipe or a device could block for ever.
            if not stat.S_ISREG(status.st_mode):
                raise DataError(f"picture {self.name!r} is not a file")
            if status.st_size > MAX_PICTURE_BYTES:
                raise DataError(f"picture {self.name!r} is over the limit of {MAX_PICTURE_BYTES:,} bytes")
            return self.path.open("rb")
        except (FileNotFoundError, NotADirectoryError):
            raise DataError(f"picture {self.name!r} is missing") from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise DataError(f"picture {self.name!r} cannot be read: {cause}") from None


@dataclass(frozen=True, slots=True)
class EncodedPicture:
    """A picture file's bytes, from a cell of a table that is being converted."""

    data: bytes = field(repr=False)
    name: str

    def load(self) -> Image.Image:
        with identified(self.open(), self.name) as image:
            return upright_rgb(image)

    def digest(self) -> str:
        with identified(self.open(), self.name):
            return hashlib.sha256(self.data).hexdigest()

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.data)


def file_suffix(picture: FilePicture | EncodedPicture) -> str:
    """Returns the suffix of the picture's real format, whatever its name says."""
    with picture.open() as stream, identified(stream, picture.name) as image:
        kind = str(image.format).lower()
    return {"jpeg": ".jpg", "mpo": ".jpg", "jpeg2000": ".jp2"}.get(kind, f".{kind}")


def is_absent(picture: Picture) -> bool:
    return isinstance(picture, FilePicture) and not os.path.lexists(picture.path)


def longer_side(picture: FilePicture) -> int:
    with picture.open() as stream, identified(stream, picture.name) as image:
        return max(image.size)


def upright_rgb(image: Image.Image) -> Image.Image:
    """Returns what a viewer would show on a white page, as a new image with no metadata."""
    image.load()
    turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    flat = _rgb(image)
    if turn is not None:
        flat = flat.transpose(turn)
    # Left in, the orientation would be applied twice and the camera's position sent to an endpoint.
    flat.info = {}
    return flat


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        return _through_profile(image)
    if image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(page, image.convert("RGBA")).convert("RGB")
    return image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scales 16-bit and 32-bit grey to 8 bits. Pillow's own conversion clips it to white."""
    import numpy as np

    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    if image.mode.startswith("I;16"):
        white = 65535.0
    else:
        # 32-bit files do not state their range.
        top = float(values.max())
        white = next((limit for limit in (1.0, 255.0, 65535.0) if top <= limit), top)
    grey = np.rint(values.clip(0) * (255 / white)).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _through_profile(image: Image.Image) -> Image.Image:
    from PIL import ImageCms

    inks = io.BytesIO(image.info["icc_profile"])
    try:
        shown = ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB")
    except ImageCms.PyCMSError:
        shown = None  # viewers, too, ignore a profile that they cannot use
    return shown or image.convert("RGB")


@contextmanager
def identified(stream: IO[bytes], name: str) -> Iterator[Image.Image]:
    """Opens the picture, reading only its header. Any failure to decode it becomes a DataError."""
    try:
        image = Image.open(stream, formats=_formats_for(name))
        seek_only_page(image)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image
    except UnidentifiedImageError:
        raise DataError(f"picture {name!r} {_what_it_is(stream)}") from None
    except SeveralPages as error:
        raise DataError(f"picture {name!r} {error}") from None
    except Image.DecompressionBombError:
        raise DataError(f"picture {name!r} {_TOO_MANY_PIXELS}") from None
    except Exception as error:  # Pillow's decoders raise nearly every built-in type on damaged files
        raise DataError(f"picture {name!r} is damaged: {error}") from None


def is_named_as_picture(name: str) -> bool:
    return _format_named(name) is not None


def _format_named(name: str) -> str | None:
    kind = Image.registered_extensions().get(posixpath.splitext(name)[1].lower())
    return kind if kind in Image.OPEN and kind not in _NOT_DECODED else None


def _formats_for(name: str) -> list[str]:
    """Returns the formats to try. One with no signature (TGA) takes almost any bytes, so needs its suffix."""
    named = _format_named(name)
    return [
        kind
        for kind, (_, signature) in Image.OPEN.items()
        if kind == named or (signature and kind not in _NOT_DECODED)
    ]


def _what_it_is(stream: IO[bytes]) -> str:
    stream.seek(0)
    head = stream.read(32)
    if not head:
        return "is an empty file"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer: run `git lfs pull`"
    if head[4:12] in (b"ftypheic", b"ftypheix", b"ftypmif1"):
        return "is HEIC, which is not read: export it as JPEG"
    if head.startswith(b"%PDF"):
        return "is a PDF. Its pages are read if its name ends in .pdf, for a task that asks questions"
    return "is not a picture that Pillow can open"


@lru_cache(maxsize=65_536)
def _file_digest(picture: FilePicture, *version: int) -> str:
    with picture.open() as stream, identified(stream, picture.name):
        return file_hash(picture.path)
