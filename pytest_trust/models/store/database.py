"""The SQLite files behind the answer store."""

import hashlib
import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pytest_trust.data.anonymity import thinned_releases, withdrawn
from pytest_trust.errors import TrustError
from pytest_trust.models.protocol import Reply

FILE = "answers-1.sqlite"  # the number rises with the schema, so that versions can share a folder
KEPT = ""  # the `run` of answers that outlive their run
_BUSY_SECONDS = 60
_STORED = (
    "text",
    "confidence",
    "refused",
    "truncated",
    "output",
    "reasoned",
    "from_transcript",
    "token_probabilities",
)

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


class Damaged(StoreError):
    """SQLite cannot make sense of the file, or of a part of it."""


class Connection:
    """A connection to a file that only its owner can read, or to memory. `shrinks`: deletes free the disk."""

    def __init__(self, path: Path | None, schema: str, *, shrinks: bool = False) -> None:
        self.path = path or Path(":memory:")
        with self.explained():
            # Replies can repeat secrets. SQLite gives its side files the mode of this one.
            # Only a new file is opened: closing any descriptor would drop this process's SQLite locks on it.
            if path and not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, check_same_thread=False)
            self._connection.text_factory = partial(bytes.decode, errors="replace")
            try:
                self._set_up(schema, shrinks)
            except sqlite3.Error:
                self._connection.close()
                raise

    def _set_up(self, schema: str, shrinks: bool) -> None:
        layout = "PRAGMA page_size = 65536; PRAGMA auto_vacuum = FULL;" if shrinks else ""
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
            raise Damaged(
                f"the answer store {self.path} is damaged: {error}. "
                f"Empty it with: trust-eval cache clear --cache={self.path.parent}"
            ) from error

    def execute(self, statement: str, *values: object) -> list[Any]:
        return self.execute_all((statement, *values))

    def execute_all(self, *statements: tuple[Any, ...]) -> list[Any]:
        """Runs the statements, each with its values, in one transaction. Returns the last one's rows."""
        rows = []
        with self.explained(), self._connection:
            for statement, *values in statements:
                with closing(self._connection.execute(statement, values)) as cursor:
                    rows = cursor.fetchall()
        return rows

    def tags(self) -> dict[int, list[str]]:
        """Returns the tags of the people in each entry. Both files have a table `subjects` for them."""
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
        """Empties the write-ahead log, which holds copies of deleted rows. The file itself zeroes them."""
        ((busy, _, _),) = self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            raise StoreError(
                f"another process is using {self.path}, so its log is not erased yet. Try again."
            )


class Database(Connection):
    """The answers' file. A damaged answer counts as missing; a damaged file is rebuilt from what is left."""

    def __init__(self, folder: Path) -> None:
        try:
            super().__init__(folder / FILE, _SCHEMA)
        except Damaged:
            self._rebuild()

    def execute_all(self, *statements: tuple[Any, ...]) -> list[Any]:
        try:
            return super().execute_all(*statements)
        except Damaged:
            self._rebuild()
            return super().execute_all(*statements)

    def _rebuild(self) -> None:
        self.close()
        with self.explained():
            rows = list(_readable_answers(self.path))
            for path in self.path.parent.glob(f"{FILE}*"):
                path.unlink(missing_ok=True)
        super().__init__(self.path, _SCHEMA)
        super().execute_all(
            *(insertion for *row, tags in rows for insertion in _insertions(row, json.loads(tags)))
        )

    def get(self, run: str, key: bytes) -> Reply | None:
        rows = self.execute("SELECT reply, checksum FROM answers WHERE run = ? AND key = ?", run, key)
        for payload, checksum in rows:
            # SQLite notices broken pages, but not a changed byte inside a value.
            if isinstance(payload, bytes) and checksum == _checksum(key, payload):
                return Reply(**json.loads(payload))
            self.execute("DELETE FROM answers WHERE run = ? AND key = ?", run, key)
        return None

    def put(self, run: str, key: bytes, reply: Reply, *, model: str, name: str, tags: Iterable[str]) -> None:
        usual = Reply()
        changed = {
            attr: getattr(reply, attr) for attr in _STORED if getattr(reply, attr) != getattr(usual, attr)
        }
        payload = json.dumps(changed).encode()
        row = [key, run, model, name, time.time(), payload, _checksum(key, payload)]
        self.execute_all(*_insertions(row, tags))

    def tag(self, run: str, key: bytes, tags: Iterable[str]) -> None:
        self.execute_all(*_taggings(run, key, tags))


def _insertions(row: Sequence[Any], tags: Iterable[str]) -> list[tuple[Any, ...]]:
    key, run, *_ = row
    return [
        ("INSERT OR IGNORE INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *row),
        *_taggings(run, key, tags),
    ]


def _taggings(run: str, key: bytes, tags: Iterable[str]) -> list[tuple[Any, ...]]:
    statement = "INSERT OR IGNORE INTO subjects SELECT id, ? FROM answers WHERE run = ? AND key = ?"
    return [(statement, tag, run, key) for tag in tags]


def _readable_answers(path: Path) -> Iterator[list[Any]]:
    """Yields a damaged file's readable answers, with the tags by which a withdrawn subject's are erased."""
    statement = """
        SELECT id, key, run, model, name, saved, reply, checksum,
            (SELECT json_group_array(tag) FROM subjects WHERE answer = id)
        FROM answers WHERE id > ? ORDER BY id"""
    with closing(sqlite3.connect(path)) as connection:
        connection.text_factory = partial(bytes.decode, errors="replace")
        with suppress(sqlite3.DatabaseError):
            connection.execute("PRAGMA writable_schema = ON")  # or it would refuse a file that was cut short
        last, leap = 0, 1
        while leap < 2**32:
            try:
                for last, *row in connection.execute(statement, [last]):  # noqa: B007, B020
                    leap = 1
                    yield row
                return
            except sqlite3.DatabaseError:  # on to the rows behind the broken page
                last, leap = last + leap, 2 * leap


def _checksum(key: bytes, payload: bytes) -> bytes:
    return hashlib.sha256(key + payload).digest()[:8]
