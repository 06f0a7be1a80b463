"""The pictures within one file: the pages of a PDF or a TIFF, and frames sampled from a video."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from PIL import Image, TiffImagePlugin

from pytest_trust.data.pictures.loader import MAX_PIXELS, FilePicture, Picture, tiff_pages, upright_rgb
from pytest_trust.errors import DataError
from pytest_trust.textfiles import file_hash

MOST_PAGES, FRAMES, LONGEST_VIDEO = 50, 8, 600  # the last in seconds
_DOTS_AN_INCH, _LONGEST_SIDE = 144, 2048
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
Kind = Literal["pdf", "tiff", "video"]
_KINDS: dict[str, Kind] = {".pdf": "pdf", ".tif": "tiff", ".tiff": "tiff"}
_KINDS |= dict.fromkeys(VIDEO_SUFFIXES, "video")
_PDFIUM = threading.Lock()  # it is not thread-safe


@dataclass(frozen=True, slots=True)
class Page:
    file: FilePicture
    kind: Kind
    index: int  # among all the file's pages or frames

    @property
    def name(self) -> str:
        return f"{self.file.name}#{'frame' if self.kind == 'video' else 'page'}={self.index + 1}"

    def load(self) -> Image.Image:
        with _reading(self.file):
            return {"pdf": _pdf_page, "tiff": _tiff_page, "video": _frame}[self.kind](self.file, self.index)

    def digest(self) -> str:
        whole = _whole_digest(self.file, *self.file.version())
        return hashlib.sha256(f"{whole} {self.index} {_DOTS_AN_INCH}".encode()).hexdigest()


@lru_cache(maxsize=4096)
def _whole_digest(file: FilePicture, *version: int) -> str:
    return file_hash(file.path)


def is_named_as_pages(name: str) -> bool:
    return name.lower().endswith(tuple(_KINDS))


def file_of(picture: Picture) -> Picture:
    return picture.file if isinstance(picture, Page) else picture


def pages_of(file: FilePicture) -> tuple[Picture, ...]:
    """Returns the pictures that a model is shown of a file. Raises DataError past a limit."""
    kind = _KINDS.get(file.path.suffix.lower())
    if not kind or not file.path.is_file():  # stored outputs need no files
        return (file,)
    if kind == "tiff":
        with suppress(DataError):
            file.digest()  # succeeds if it has one page, whatever previews it holds
            return (file,)
    with _reading(file):
        indices = {"pdf": _pdf_pages, "tiff": _tiff_pages, "video": _frames}[kind](file)
    if not 0 < len(indices) <= MOST_PAGES:
        raise DataError(f"{file.name!r} has {len(indices):,} pages, and the limit is {MOST_PAGES}. Split it")
    return tuple(Page(file, kind, index) for index in indices)


@contextmanager
def _reading(file: FilePicture) -> Iterator[None]:
    file.open().close()  # for its limit on the size
    try:
        yield
    except DataError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise DataError(f"{file.name!r} cannot be read: {error}") from None


@contextmanager
def _pdf(file: FilePicture) -> Iterator[Any]:
    import pypdfium2

    with _PDFIUM, closing(pypdfium2.PdfDocument(file.path)) as document:
        document.init_forms()  # or what was typed into a form would be missing
        yield document


def _pdf_pages(file: FilePicture) -> range:
    with _pdf(file) as document:
        return range(len(document))


def _pdf_page(file: FilePicture, index: int) -> Image.Image:
    with _pdf(file) as document:
        page = document[index]
        scale = min(_DOTS_AN_INCH / 72, _LONGEST_SIDE / max(page.get_size()))
        return page.render(scale=scale).to_pil().convert("RGB")


def _tiff_pages(file: FilePicture) -> list[int]:
    with TiffImagePlugin.TiffImageFile(file.path) as image:
        return sorted(tiff_pages(image))


def _tiff_page(file: FilePicture, index: int) -> Image.Image:
    with TiffImagePlugin.TiffImageFile(file.path) as image:
        image.seek(index)
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"page {index + 1} has more than the limit of {MAX_PIXELS:,} pixels")
        return upright_rgb(image)


@contextmanager
def _video(file: FilePicture) -> Iterator[Any]:
    import cv2

    with file.open() as stream:
        head = stream.read(12)
    # FFmpeg would also open a playlist under this name, and fetch what it lists.
    if not (head[4:8] in (b"ftyp", b"moov", b"wide") or head[:4] == b"\x1aE\xdf\xa3" or head[8:] == b"AVI "):
        raise ValueError("it is no MP4, QuickTime, Matroska, WebM or AVI video")
    video = cv2.VideoCapture(str(file.path.absolute()), cv2.CAP_FFMPEG)
    try:
        yield video
    finally:
        video.release()


def _frames(file: FilePicture) -> list[int]:
    """Returns the middle frame of each of some equal stretches."""
    import cv2

    with _video(file) as video:
        count, rate = int(video.get(cv2.CAP_PROP_FRAME_COUNT)), video.get(cv2.CAP_PROP_FPS)
    if count <= 0:
        raise ValueError("it has no frames that OpenCV can decode")
    if rate > 0 and count / rate > LONGEST_VIDEO:
        raise DataError(
            f"{file.name!r} lasts {count / rate:,.0f} s, and the limit is {LONGEST_VIDEO}. Cut it"
        )
    return sorted({(2 * part + 1) * count // (2 * FRAMES) for part in range(FRAMES)})


def _frame(file: FilePicture, index: int) -> Image.Image:
    import cv2

    with _video(file) as video:
        video.set(cv2.CAP_PROP_POS_FRAMES, index)
        is_read, pixels = video.read()
    if not is_read:
        raise ValueError(f"its frame {index + 1} cannot be decoded")
    return Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
