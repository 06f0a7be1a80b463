"""The cache of vision towers' encodings. They can be computed again, so no fault in it stops a run."""

import json
import shutil
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pytest_trust.data.anonymity import withdrawn
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.starter.drawing import Drawing
from pytest_trust.models.store.database import Connection, StoreError

FILE = "features-2.sqlite"
_UNASKED = "features-1.sqlite"  # earlier releases kept every picture there, without being asked to
GIGABYTE = 10**9
_USUAL_LIMIT = 10 * GIGABYTE
_IN_MEMORY = GIGABYTE // 2
_LEFT_FREE = 5 * GIGABYTE  # on the disk, for the answers and the report
# Damage shows as any of these: SQLite quotes the broken bytes, and a column can hold any type.
_FAULTS = (StoreError, OSError, ValueError, TypeError, MemoryError)

_SCHEMA = """
CREATE TABLE IF NOT EXISTS pictures (
    id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, used REAL NOT NULL, size INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS tensors (
    picture INTEGER PRIMARY KEY REFERENCES pictures ON DELETE CASCADE,
    checksum INTEGER NOT NULL, content BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS subjects (
    picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE, tag TEXT NOT NULL,
    PRIMARY KEY (picture, tag)) WITHOUT ROWID;
"""


def _connect(folder: Path | None) -> Connection:
    return Connection(folder and folder / FILE, _SCHEMA, shrinks=True)


def _erase(path: Path) -> None:
    for file in path.parent.glob(f"{path.name}*"):  # SQLite's log too
        file.unlink(missing_ok=True)


class Encodings:
    """Picks each picture's cache. An encoding reveals its picture, so by default only drawings go to disk."""

    def __init__(self, folder: Path | None, gigabytes: int | None, model: str) -> None:
        self.model = model  # the whole model's fingerprint
        self._keeps_all = gigabytes is not None
        limit = _USUAL_LIMIT if gigabytes is None else gigabytes * GIGABYTE
        self.in_memory = Features(None, limit)
        self._on_disk = Features(folder, limit) if folder else self.in_memory

    def of(self, picture: Picture) -> "Features":
        while hasattr(picture, "source"):  # it is made from another
            picture = picture.source
        is_drawn = isinstance(picture, Drawing) and not picture.has_secrets
        return self._on_disk if self._keeps_all or is_drawn else self.in_memory

    def close(self) -> None:
        self.in_memory.close()
        self._on_disk.close()


class Features:
    """A cache of encodings, in a file or in memory. A full file evicts only what earlier runs used.

    Runs take their pictures in one order, so dropping this run's oldest would leave the next with no hit.
    """

    def __init__(self, folder: Path | None, limit: int) -> None:
        self._folder, self._limit = folder, limit if folder else min(limit, _IN_MEMORY)
        self._started = time.time()
        self._connection: Connection | None = None

    def get(self, key: bytes, subjects: Collection[str]) -> bytes | None:
        with self._erased_at_a_fault():
            execute = self._open().execute
            rows = execute(
                "SELECT id, checksum, content FROM pictures JOIN tensors ON id = picture WHERE key = ?", key
            )
            for picture, checksum, content in rows:
                if isinstance(content, bytes) and checksum == zlib.crc32(content, zlib.crc32(key)):
                    execute("UPDATE pictures SET used = ? WHERE id = ?", time.time(), picture)
                    execute(
                        "INSERT OR IGNORE INTO subjects SELECT ?, value FROM json_each(?)",
                        picture,
                        json.dumps([*subjects]),
                    )
                    return content
                execute("DELETE FROM pictures WHERE id = ?", picture)
        return None

    def put(self, key: bytes, content: bytes, subjects: Collection[str]) -> None:
        with self._erased_at_a_fault():
            if not self._make_room(self._open(), len(content)):
                return
            # At once, so that no picture is ever there without the tags by which it is erased.
            self._open().execute_all(
                ("INSERT OR IGNORE INTO pictures VALUES (NULL, ?, ?, ?)", key, time.time(), len(content)),
                (
                    "INSERT OR IGNORE INTO tensors SELECT id, ?, ? FROM pictures WHERE key = ?",
                    zlib.crc32(content, zlib.crc32(key)),
                    content,
                    key,
                ),
                (
                    "INSERT OR IGNORE INTO subjects SELECT pictures.id, value FROM pictures, json_each(?) "
                    "WHERE pictures.key = ?",
                    json.dumps([*subjects]),
                    key,
                ),
            )

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextmanager
    def _erased_at_a_fault(self) -> Iterator[None]:
        """Erases the file at a fault. This run goes on in memory, and the next one starts a new file."""
        try:
            yield
        except _FAULTS:
            self.close()
            if self._folder:
                with suppress(OSError):
                    _erase(self._folder / FILE)
            self._folder, self._limit = None, min(self._limit, _IN_MEMORY)

    def _open(self) -> Connection:
        self._connection = self._connection or _connect(self._folder)
        return self._connection

    def _make_room(self, database: Connection, size: int) -> bool:
        ((used,),) = database.execute("SELECT total(size) FROM pictures")
        free = shutil.disk_usage(self._folder).free - _LEFT_FREE if self._folder else self._limit
        lacking = used + size - min(self._limit, used + max(free, 0))
        # In memory there is no next run to keep anything for.
        older = self._started if self._folder else time.time()
        for picture, its_size in (
            database.execute("SELECT id, size FROM pictures WHERE used < ? ORDER BY used", older)
            if lacking > 0
            else ()
        ):
            database.execute("DELETE FROM pictures WHERE id = ?", picture)
            if (lacking := lacking - its_size) <= 0:
                break
        return bool(lacking <= 0)


def erase_unasked(folder: Path) -> None:
    with suppress(OSError):
        _erase(folder / _UNASKED)


def forget_subjects(folder: Path, present: set[str], *, dry_run: bool = False) -> int:
    """Erases the pictures of people who have left the data set of `present`, and returns their number."""
    erased = _count(folder / _UNASKED)
    if not dry_run:
        _erase(folder / _UNASKED)
    if not (folder / FILE).exists():
        return erased
    try:
        with closing(_connect(folder)) as database:
            tags = database.tags()
            if not dry_run:
                database.forget("pictures", tags, present)
                database.erase_traces()
        return erased + len(withdrawn(tags, present))
    except _FAULTS:  # there is no telling whose pictures it holds
        if not dry_run:
            _erase(folder / FILE)
        return erased


def count(folder: Path) -> int:
    return _count(folder / FILE) + _count(folder / _UNASKED)


def _count(path: Path) -> int:
    if path.exists():
        with suppress(*_FAULTS), closing(Connection(path, "")) as database:
            return int(database.execute("SELECT count(*) FROM pictures")[0][0])
    return 0
