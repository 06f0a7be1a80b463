"""Finds the rows whose pictures a model was trained on, also resized or saved again."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_trust.data.contents import Contents
from pytest_trust.data.folder.rows import ALIASES, RowReader
from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.copies import find_copies
from pytest_trust.data.pictures.loader import FilePicture, Picture, file_suffix, is_named_as_picture
from pytest_trust.data.pictures.pages import is_named_as_pages, pages_of
from pytest_trust.data.tables.cells import CellError
from pytest_trust.data.tables.grid import DataProblems, Problems
from pytest_trust.data.tables.reader import read_rows
from pytest_trust.data.tables.shards import splits_in
from pytest_trust.errors import DataError

_PACKED = re.compile(r"(?i)(?!metadata\.).*\.(zip|tar|tgz|tar\.\w+|7z|rar|parquet|arrow|tfrecords?)")


@dataclass(frozen=True, eq=False)
class TrainingData:
    places: Sequence[Path]
    tables: Callable[[], Iterable[Contents]]  # all that the run may read, so that one search serves them
    cache: Path | None = None

    @cached_property
    def _seen(self) -> dict[Picture, Picture]:
        """The run's pictures that were trained on, each with the one that it is a copy of."""
        trained = [picture for place in self.places for picture in _pictures_at(place)]
        tested = [picture for table in self.tables() for picture in _own_pictures(table)]
        copies = find_copies([*tested, *trained], self.cache)
        if faults := [copies.unreadable[picture] for picture in trained if picture in copies.unreadable]:
            raise DataProblems([f"the training data: {fault}" for fault in dict.fromkeys(faults)])
        if unseen := next((picture for picture in tested if picture in copies.unreadable), None):
            raise DataError(f"{copies.unreadable[unseen]}, so it cannot be compared with the training data")
        sources = {copies.of(picture): picture for picture in trained}
        return {picture: sources[copies.of(picture)] for picture in tested if copies.of(picture) in sources}

    def copy_in(self, row: Item) -> tuple[Picture, Picture] | None:
        """Returns a picture of the row that was trained on, with its copy in the training data."""
        return next(((one, self._seen[one]) for one in row.pictures if one in self._seen), None)


def _own_pictures(table: Contents) -> list[Picture]:
    """Returns a table's pictures, but for a legend that every row shows beside its own."""
    rows = [set(row.pictures) for row in table.items]
    legend = set.intersection(*rows) if rows else set()
    left_out = set() if legend in rows else legend
    return list(dict.fromkeys(one for row in table.items for one in row.pictures if one not in left_out))


def _pictures_at(place: Path) -> list[Picture]:
    if not place.exists():
        raise DataError(f"the training data {place} does not exist")
    if splits := splits_in(place):
        pictures = list(_in_a_table(splits["train"][0] if "train" in splits else place))
    else:
        pictures = list(_in_a_folder(place) if place.is_dir() else _in_a_table(place))
    if not pictures:
        raise DataError(f"the training data {place} has no pictures. Name their folder, or their table")
    return pictures


def _in_a_folder(root: Path) -> Iterator[Picture]:
    def refuse(error: OSError) -> None:
        raise DataError(f"the training data {error.filename} cannot be read: {error.strerror}")

    visited = set()
    for folder, inner, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            inner.clear()
            continue
        visited.add(real)
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            file = FilePicture(path, f"{root.name}/{path.relative_to(root).as_posix()}")
            if _PACKED.fullmatch(path.name):
                raise DataError(
                    f"the training data {path} may hold pictures, and is not opened in a folder of them. "
                    "Unpack it, move it away, or name the tables and folders one by one"
                )
            if _holds_pictures(file):
                yield from pages_of(file)


def _holds_pictures(file: FilePicture) -> bool:
    """Goes by the name, or else by the content. HEIC counts, so that it is refused and not passed over."""
    name = file.name.lower()
    if is_named_as_picture(name) or is_named_as_pages(name) or name.endswith((".heic", ".heif")):
        return True
    try:
        file_suffix(file)
    except DataError:
        return False
    return True


def _in_a_table(path: Path) -> Iterator[Picture]:
    reader = RowReader(Table("training", takes_text=True, file=path), path.parent)
    problems = Problems(path)
    for row in read_rows(path, aliases=ALIASES, problems=problems):
        try:
            yield from reader.pictures(row)
        except CellError as error:
            problems.add(row.number, error)
    problems.raise_any()
