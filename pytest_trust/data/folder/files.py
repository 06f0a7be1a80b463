"""The files of a data folder that a run must account for."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from pytest_trust.errors import DataError
from pytest_trust.textfiles import read_text

IGNORE_FILE = ".trustignore"
SET_ASIDE = f"To leave it out, write its name or a pattern in {IGNORE_FILE} in the data folder."
# What operating systems, editors and publishers leave beside data.
_NO_DATA = (
    *(".*", "~$*", "__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini", "icon\r"),
    *("*:zone.identifier", "readme", "readme.*", "licen[cs]e", "licen[cs]e.txt", "licen[cs]e.md"),
)


class Files:
    """Names are relative to the root, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root, listing = root, root / IGNORE_FILE
        lines = read_text(listing).splitlines() if listing.is_file() else ()
        patterns = (line.strip().replace("\\", "/").removeprefix("./").strip("/") for line in lines)
        self._patterns = [each for each in patterns if each and not each.startswith("#")]

    def is_set_aside(self, name: str) -> bool:
        """A pattern matches a path or its last part, and a folder takes all that it holds with it."""
        path = PurePosixPath(name)
        return any(
            spelling == pattern or fnmatchcase(spelling, pattern)
            for pattern in self._patterns
            for each in (path, *path.parents[:-1])
            for spelling in (each.as_posix(), each.name)
        )

    def listing(self, folder: str = "") -> tuple[list[str], list[str]]:
        """The folders and the files that lie directly in it."""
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
        """The files at any depth. Links are followed, unless they lead round in a circle."""
        if (place := (self.root / folder).resolve()) not in above and place != self.root.resolve():
            folders, files = self.listing(folder)
            yield from files
            for each in folders:
                yield from self.under(each, above | {place})


def _is_no_data(name: str, is_folder: bool) -> bool:
    if is_folder and name[0].isalpha():  # "license" can be a class
        return False
    return any(fnmatchcase(name.lower(), pattern) for pattern in _NO_DATA)
