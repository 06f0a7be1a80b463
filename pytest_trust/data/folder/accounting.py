"""Finds the files and tables of a data folder that no task would read."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from pytest_trust.data.folder.manifest import read_manifest
from pytest_trust.data.folder.reading import OTHER_SUFFIXES, table_path
from pytest_trust.data.folder.rows import ALIASES
from pytest_trust.data.people.coco import annotation_files, find_table
from pytest_trust.data.pictures.loader import is_named_as_picture
from pytest_trust.data.tables.cells import as_text, column_key
from pytest_trust.data.tables.grid import Problems
from pytest_trust.data.tables.reader import SUFFIXES, read_rows
from pytest_trust.data.tables.shards import files_of
from pytest_trust.errors import DataError
from pytest_trust.textfiles import first_bytes, read_text

IGNORE_FILE = ".trustignore"
SET_ASIDE = f"To leave it out, write its name or a pattern in {IGNORE_FILE} in the data folder."
# What operating systems, editors and publishers leave beside data.
_NO_DATA = (
    *(".*", "~$*", "__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini", "icon\r"),
    *("*:zone.identifier", "readme", "readme.*", "licen[cs]e", "licen[cs]e.txt", "licen[cs]e.md"),
)

# These columns identify a run's files: stored replies, exported requests, audit sheets and observations.
_OF_A_RUN = ("response", "prediction", "reply", "filtered_resps", "max_tokens")
_OF_DATA = ("question", "answer", "label", "secret")
_ASKS = re.compile(rb'"(?:question|messages|conversations)"\s*:')


class Files:
    """Lists a data folder, honouring .trustignore. Names are relative to the root, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root, listing = root, root / IGNORE_FILE
        lines = read_text(listing).splitlines() if listing.is_file() else ()
        patterns = (line.strip().replace("\\", "/").removeprefix("./").strip("/") for line in lines)
        self._patterns = [pattern for pattern in patterns if pattern and not pattern.startswith("#")]

    def is_set_aside(self, name: str) -> bool:
        """Whether a .trustignore pattern matches the path or last part of the file, or of a parent folder."""
        path = PurePosixPath(name)
        return any(
            spelling == pattern or fnmatchcase(spelling, pattern)
            for pattern in self._patterns
            for entry in (path, *path.parents[:-1])
            for spelling in (entry.as_posix(), entry.name)
        )

    def listing(self, folder: str = "") -> tuple[list[str], list[str]]:
        """Returns the folders and the files directly in `folder`, without ignored ones."""
        folders: list[str] = []
        files: list[str] = []
        try:
            with os.scandir(self.root / folder) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    name, is_folder = f"{folder}/{entry.name}".lstrip("/"), entry.is_dir()
                    if not (_is_no_data(entry.name, is_folder) or self.is_set_aside(name)):
                        (folders if is_folder else files).append(name)
        except OSError as error:
            raise DataError(f"{self.root / folder}: cannot be read: {error.strerror}") from None
        return folders, files

    def under(self, folder: str, above: frozenset[Path] = frozenset()) -> Iterator[str]:
        """Yields the files at any depth. Links are followed, unless they form a cycle."""
        if (place := (self.root / folder).resolve()) not in above and place != self.root.resolve():
            folders, files = self.listing(folder)
            yield from files
            for child in folders:
                yield from self.under(child, above | {place})


def _is_no_data(name: str, is_folder: bool) -> bool:
    if is_folder and name[0].isalpha():  # "license" can be a class
        return False
    return any(fnmatchcase(name.lower(), pattern) for pattern in _NO_DATA)


def unread_tables(
    root: Path, tables: Collection[str], named: Iterable[Path | None] = (), *, whatever_the_name: bool
) -> list[str]:
    """Returns a problem for each table that no task reads. `tables` has all declared ones, selected or not.

    One that is named like a declared table was surely meant. Any other may serve another config.
    """
    if not root.is_dir():
        return []
    known = {column_key(name): name for name in tables}
    accounted = {source.origin for record in read_manifest(root).values() for source in record.sources}
    accounted |= {path.name for path in named if path and path.parent.resolve() == root.resolve()}
    if coco := annotation_files(root):
        accounted |= {path.name for path in (*coco, find_table(root)) if path}
    files = Files(root)
    folders, names = files.listing()
    nested = (f"{folder}/{table}{suffix}" for folder in folders for table in tables for suffix in SUFFIXES)
    unread = {
        name: Path(name).stem for name in nested if (root / name).is_file() and not files.is_set_aside(name)
    }
    for name in names:
        stem, ending = column_key(name.partition(".")[0]), name.lower()
        meant = _resembled(column_key(Path(name).stem), known)
        if name in accounted or not (meant or whatever_the_name):
            continue
        if stem in known and ending.partition(".")[2] in (suffix[1:] for suffix in SUFFIXES):
            continue  # it is the table
        if meant and (path := table_path(root, meant)) and root / name in files_of(path):
            continue
        if (meant and ending.endswith(OTHER_SUFFIXES)) or names_pictures(root / name, sure=bool(meant)):
            unread[name] = meant
    return [
        f"{root / name}: no task reads this table. {_remedy(root, meant)} {SET_ASIDE}"
        for name, meant in unread.items()
    ]


def names_pictures(path: Path, *, sure: bool = False) -> bool:
    """Whether the file's first row looks like data with pictures. With `sure`, an unreadable table counts."""
    if not path.name.lower().endswith((*SUFFIXES, ".json", *((".ndjson", ".txt") if sure else ()))):
        return False
    try:
        # Other JSON files hold annotations or a detector's results, which also name pictures.
        if not sure and path.suffix.lower() == ".json" and not _ASKS.search(first_bytes(path)):
            return False
        with closing(read_rows(path, aliases=ALIASES, problems=Problems(path))) as rows:
            cells = next((row.cells for row in rows), {})
    except DataError:
        return sure and path.suffix.lower() in SUFFIXES
    shown = "image" in cells or any(is_named_as_picture(as_text(cell)) for cell in cells.values())
    is_outputs = "text" in cells and cells.keys().isdisjoint(_OF_DATA)
    return shown and cells.keys().isdisjoint(_OF_A_RUN) and not is_outputs


def _resembled(stem: str, known: dict[str, str]) -> str:
    """Returns the table whose name the stem resembles, as `pope (1)`, `new_pope` or `mmlu` do, or ""."""
    words = "_" + column_key("".join(char if char.isalpha() else " " for char in stem)) + "_"
    alike = [key for key in known if f"_{key}_" in words or f"{key}_".startswith(words[1:] or "_")]
    as_long = [key for key in known if abs(len(key) - len(stem)) <= max(len(key) // 4, 1)]
    alike = alike or get_close_matches(stem, as_long, n=1, cutoff=0.75)
    return known[max(alike, key=len)] if alike else ""


def _remedy(root: Path, table: str) -> str:
    if not table:
        return "Name it after a task, or declare a task of its name in the config."
    if path := table_path(root, table):
        return f"If its rows belong to {table}, put them in {path.name}."
    return f"If it is meant for {table}, save it as {root / table}.csv or .jsonl."
