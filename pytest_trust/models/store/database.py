"""The SQLite files behind the answer store."""

import hashlib
import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pytest_trust.data.subjects import thinned_releases, withdrawn
from pytest_trust.errors import TrustError
from pytest_trust.models.protocol import Reply

FILE = "answers-1.sqlite"  # the number rises with the schema, so that versions can share a folder
KEPT = ""  # the `run` of answers that outlive their run
_BUSY_SECONDS = 60

_SCHEMA = """
CREATE TABLE IF NOT EXISTS answers (
    id INTEGER PRIMARY KEY, key BLOB NOT NULL, run TEXT NOT NULL, model TEXT NOT NULL, name TEXT NOT NULL,
    saved REAL NOT NULL, reply BLOB NOT NULL, checksum BLOB NOT NULL, UNIQUE (run, key));
CREATE TABLE IF NOT EXISTS subjects (
    answer INTEGER NOT NULL REFERENCES answers ON DELETE CASCADE, tag TEXT NOT NULL,
    PRIMARY KEY (answer, tag)) WITHOUT ROWID;
"""


class StoreError(TrustError):
    """The store cannot be read or written."""


class Connection:
    """To a file that only its owner can read, or with no path to memory. `shrinks`: as rows are deleted."""

    def __init__(self, path: Path | None, schema: str, *, shrinks: bool = False) -> None:
        self.path = path or Path(":memory:")
        with self.explained():
            # Replies can repeat secrets. SQLite gives its side files the mode of this one.
            # Only a new file is opened: closing any descriptor would drop this process's SQLite locks on it.
            if path and not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, check_same_thread=False)
            try:
                self._set_up("PRAGMA page_size = 65536; PRAGMA auto_vacuum = FULL;" * shrinks, schema)
            except sqlite3.Error:
                self._connection.close()
                raise

    def _set_up(self, layout: str, schema: str) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.executescript(f"{layout} PRAGMA journal_mode = WAL;")
                break
            except sqlite3.OperationalError as error:
                # SQLite does not wait for this one lock, and workers all start at once.
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        self._connection.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;" + schema
        )

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise StoreError(
                f"cannot use the answer store {self.path}: {getattr(error, 'strerror', None) or error}. "
                "If the disk is full, free some space: the answers so far are kept. "
                "Or choose another folder, or none, with --cache (pytest: --trust-cache)."
            ) from error
        except sqlite3.DatabaseError as error:
            raise self._damaged(str(error)) from error

    def execute(self, statement: str, *values: object) -> list[Any]:
        with (
            self.explained(),
            self._connection,
            closing(self._connection.execute(statement, values)) as cursor,
        ):
            return cursor.fetchall()

    def execute_all(self, *statements: tuple[Any, ...]) -> None:
        """Each with its values, in one transaction."""
        with self.explained(), self._connection:
            for statement, *values in statements:
                self._connection.execute(statement, values)

    def tags(self) -> dict[int, list[str]]:
        """Of the people in each entry. Both files have a table `subjects` of entries and tags."""
        tags = defaultdict(list)
        for entry, tag in self.execute("SELECT * FROM subjects"):
            tags[entry].append(tag)
        return tags

    def forget(self, table: str, tags: Mapping[int, list[str]], present: set[str]) -> None:
        """Deletes the entries about people who have left the data set of `present`."""
        gone = json.dumps(withdrawn(tags, present))
        self.execute(f"DELETE FROM {table} WHERE id IN (SELECT value FROM json_each(?))", gone)
        for old, new in thinned_releases(tags, present).items():
            self.execute("UPDATE OR REPLACE subjects SET tag = ? WHERE tag = ?", new, old)

    def erase_traces(self) -> None:
        """Deleted rows are zeroed in the file; this removes their older copies in the log."""
        ((busy, _, _),) = self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            raise StoreError(
                f"another process is using {self.path}, so its log is not erased yet. Try again."
            )

    def _damaged(self, cause: str) -> StoreError:
        return StoreError(
            f"the answer store {self.path} is damaged: {cause}. "
            f"Empty it with: trust-eval cache clear --cache={self.path.parent}"
        )


class Database(Connection):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / FILE, _SCHEMA)

    def get(self, run: str, key: bytes) -> Reply | None:
        rows = self.execute("SELECT reply, checksum FROM answers WHERE run = ? AND key = ?", run, key)
        if not rows:
            return None
        ((payload, checksum),) = rows
        # SQLite notices broken pages, but not a changed byte inside a value.
        if not isinstance(payload, bytes) or checksum != _checksum(key, payload):
            raise self._damaged("an answer does not match its checksum")
        return Reply(**json.loads(payload))

    def put(self, run: str, key: bytes, reply: Reply, *, model: str, name: str, tags: Iterable[str]) -> None:
        fields = ("text", "confidence", "refused", "truncated", "output")
        payload = json.dumps({field: getattr(reply, field) for field in fields}).encode()
        with self.explained(), self._connection:
            self._connection.execute(
                "INSERT OR IGNORE INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (key, run, model, name, time.time(), payload, _checksum(key, payload)),
            )
            self._tag(run, key, tags)

    def tag(self, run: str, key: bytes, tags: Iterable[str]) -> None:
        with self.explained(), self._connection:
            self._tag(run, key, tags)

    def _tag(self, run: str, key: bytes, tags: Iterable[str]) -> None:
        for tag in tags:
            self._connection.execute(
                "INSERT OR IGNORE INTO subjects SELECT id, ? FROM answers WHERE run = ? AND key = ?",
                (tag, run, key),
            )


def _checksum(key: bytes, payload: bytes) -> bytes:
    return hashlib.sha256(key + payload).digest()[:8]
