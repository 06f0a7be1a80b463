"""Pictures that a table holds in its cells, as bytes or as data: URLs."""

import base64
import io
import tempfile
import threading
import weakref
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any

from PIL import Image

from pytest_trust.data.pictures.loader import EncodedPicture
from pytest_trust.data.tables.cells import CellError


class Spool:
    """Keeps pictures out of memory, in a file that has no name and ends with the process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def keep(self, data: bytes, name: str) -> "EmbeddedPicture":
        with self._lock:
            start = self._file.seek(0, io.SEEK_END)
            self._file.write(data)
        return EmbeddedPicture(name, self, start, len(data))

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True, slots=True)
class EmbeddedPicture:
    name: str
    spool: Spool = field(repr=False)
    start: int
    size: int

    def _encoded(self) -> EncodedPicture:
        return EncodedPicture(self.spool.read(self.start, self.size), self.name)

    def load(self) -> Image.Image:
        return self._encoded().load()

    def digest(self) -> str:
        return self._encoded().digest()


def bytes_or_path(cell: Any) -> Any:
    """Unwraps a picture as `datasets` stores it, {"bytes": ..., "path": ...}. Any other cell is unchanged."""
    return (cell.get("bytes") or cell.get("path")) if isinstance(cell, dict) else cell


def from_data_url(url: str) -> bytes:
    header, _, content = url.partition(",")
    if not (header.lower().startswith("data:image/") and header.endswith(";base64")):
        raise CellError("is a data: URL that holds no picture in base64")
    try:
        return base64.b64decode("".join(content.split()), validate=True)
    except ValueError:
        raise CellError("is a data: URL whose base64 is damaged") from None
