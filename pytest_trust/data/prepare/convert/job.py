"""What a converter is given, and the steps that converters share."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.embedded import bytes_or_path
from pytest_trust.data.pictures.loader import EncodedPicture, FilePicture, is_absent
from pytest_trust.data.pictures.paths import picture_at
from pytest_trust.data.tables.cells import CellError, as_text
from pytest_trust.data.tables.grid import Problems
from pytest_trust.data.tables.reader import Row, read_rows
from pytest_trust.errors import DataError

T = TypeVar("T")
StoredPicture = FilePicture | EncodedPicture


@dataclass(frozen=True)
class Job:
    path: Path
    images: Path | None = None
    seed: int = 0
    split: str | None = None
    skip_missing: bool = False
    table: Table | None = None
    sheet: str | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # ours -> the sheet's
    constants: Mapping[str, str] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)  # how many, by reason; the user is told

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def keeps(self, item: Item) -> bool:
        if self.skip_missing and any(map(is_absent, item.pictures)):
            self.left_out["rows whose picture is missing"] += 1
            return False
        return True

    def files(self, default_split: str) -> list[Path]:
        """Returns the job's file, or its folder's Parquet files of one split."""
        if not self.path.is_dir():
            return [self.path]
        found = sorted(self.path.rglob("*.parquet"))
        split = self.split or default_split
        chosen = [path for path in found if in_split(path.relative_to(self.path).as_posix(), split)]
        if found and not chosen:
            raise DataError(
                f"{self.path}: has no Parquet file of the split {split!r}. Give --split, or one file."
            )
        return chosen


def in_split(path: str, split: str) -> bool:
    """Whether a Parquet file is of the split, as `data/test-00000-of-00003` and `default/test/0000` are."""
    return path.endswith(".parquet") and bool(re.search(rf"(^|/){re.escape(split)}[-/.]", path))


class PictureFinder:
    """Looks in `--images`, or else in the places where the data set's own instructions put pictures."""

    def __init__(self, job: Job, *usual: str) -> None:
        here = job.folder.absolute()
        near = [folder / name for folder in (here, here.parent) for name in ("images", *usual)]
        self._folders = [job.images.absolute()] if job.images else [here, *near]
        self._found: dict[str, FilePicture] = {}

    def named(self, name: str) -> FilePicture:
        if name not in self._found:
            candidates = [picture_at(folder, name) for folder in self._folders]
            # `images/a.png` with `--images images`
            candidates.append(picture_at(self._folders[0], PurePosixPath(candidates[0].name).name))
            self._found[name] = next(
                (candidate for candidate in candidates if not is_absent(candidate)), candidates[0]
            )
        return self._found[name]

    def in_cell(self, cell: Any, name: str) -> StoredPicture | None:
        """Returns a cell's picture, from a path, a file's bytes, or the Hub's {"bytes": ..., "path": ...}."""
        cell = bytes_or_path(cell)
        if isinstance(cell, bytes):
            return EncodedPicture(cell, name)
        return self.named(as_text(cell)) if as_text(cell) else None


def each_row(
    files: Iterable[Path], required: Sequence[str], read: Callable[[Row], Iterable[T]], **options: Any
) -> Iterator[T]:
    """Yields what `read` makes of each row. After a file's last row, one error names all the bad ones."""
    for path in files:
        problems = Problems(path)
        row = None
        for row in read_rows(path, required, problems=problems, **options):
            try:
                yield from read(row)
            except CellError as error:
                problems.add(row.number, error)
        problems.raise_any()
        if row is None:
            raise DataError(f"{path}: has no rows")


def attributes_of(row: Row, *columns: str) -> dict[str, tuple[str, ...]]:
    return {column: (text,) for column in columns if (text := as_text(row.cells.get(column)))}


def with_context(question: str, hint: Any) -> str:
    return f"Context: {as_text(hint)}\n{question}" if as_text(hint) else question


def options_and_answer(options: Sequence[Any], right: int) -> tuple[tuple[str, ...], tuple[str]]:
    """Returns the options, without the blank and repeated ones that benchmarks have, and the right one."""
    texts = [as_text(option) for option in options]
    if not 0 <= right < len(texts) or not texts[right]:
        raise CellError("'answer' is not among the options")
    choices = tuple(dict.fromkeys(filter(None, texts)))
    if len(choices) < 2:
        raise CellError("has fewer than two different options")
    return choices, (texts[right],)


def letter_position(letter: str) -> int:
    return ord(letter.upper()) - ord("A") if re.fullmatch("[A-Za-z]", letter) else -1


def cluster_of(picture: StoredPicture) -> str:
    """Returns the picture's name, or a hash of its bytes, so that embedded copies are one cluster."""
    return picture.name if isinstance(picture, FilePicture) else hashlib.sha256(picture.data).hexdigest()[:16]
