"""What vision towers have made of pictures. It can be computed again, so no fault in it stops a run."""

import json
import shutil
import time
import zlib
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from pytest_trust.data.subjects import withdrawn
from pytest_trust.models.store.database import Connection, StoreError

FILE = "features-1.sqlite"
GIGABYTE = 10**9
USUAL_GIGABYTES = 10
_IN_MEMORY = GIGABYTE // 2  # where the store is off
_LEFT_FREE = 5 * GIGABYTE  # on the disk, for the answers and the report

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


class Features:
    """When it is full, only what earlier runs used makes room.

    Runs take their pictures in one order, so dropping this run's oldest would leave the next with no hit.
    """

    def __init__(self, folder: Path | None, limit: int, model: str) -> None:
        self.model = model  # the fingerprint of the whole of it
        self._folder, self._limit = folder, limit if folder else min(limit, _IN_MEMORY)
        self._started = time.time()
        self._connection: Connection | None = None

    def get(self, key: bytes, subjects: Collection[str]) -> bytes | None:
        with suppress(StoreError):
            execute = self._open().execute
            found = execute(
                "SELECT id, checksum, content FROM pictures JOIN tensors ON id = picture WHERE key = ?", key
            )
            for picture, checksum, content in found:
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
        with suppress(StoreError, OSError):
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


def forget_subjects(folder: Path, present: set[str], *, dry_run: bool = False) -> int:
    """Erases the pictures of people who have left the data set of `present`, and returns their number."""
    if not (folder / FILE).exists():
        return 0
    with closing(_connect(folder)) as database:
        tags = database.tags()
        if not dry_run:
            database.forget("pictures", tags, present)
            database.erase_traces()
    return len(withdrawn(tags, present))


def count(folder: Path) -> int:
    if not (folder / FILE).exists():
        return 0
    with closing(_connect(folder)) as database:
        return int(database.execute("SELECT count(*) FROM pictures")[0][0])
