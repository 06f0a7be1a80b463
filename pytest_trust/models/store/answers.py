"""The answer store: a model behind it is asked only what it has not answered yet."""

import hashlib
import json
import os
import sys
import time
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.subjects import withdrawn
from pytest_trust.errors import DataError
from pytest_trust.models.failures import failed
from pytest_trust.models.meter import Answering, Meter
from pytest_trust.models.protocol import LONGEST_REPLY, Incomplete, Model, Replay, Reply, Request
from pytest_trust.models.store.database import FILE, KEPT, Database, StoreError
from pytest_trust.models.turns import Chat
from pytest_trust.models.watchdog import Watchdog

# An unpinned model can change unseen, so its interrupted run is resumed only for this long.
RESUME_SECONDS = 24 * 3600
PAUSED = "paused"  # the `run` of such a model's answers, after a budget has ended
# Before those are used again, a tenth of them is asked anew, within these limits, and must agree.
_FEWEST_RECHECKED, _MOST_RECHECKED, _SAME_CONFIDENCE = 32, 128, 0.02


def default_folder() -> Path:
    if named := os.environ.get("TRUST_CACHE_DIR"):
        return Path(named).expanduser()
    if sys.platform == "win32":
        base = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
    elif sys.platform == "darwin":
        base = Path.home() / "Library" / "Caches"
    else:
        base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return base / "pytest-trust"


class StoredModel:
    """A pinned model's answers are kept for good. Any other's belong to their run, and go when it finishes.

    Each process of a run holds a lock file. A run that has answers and no lock was interrupted, and the next
    run takes its answers over. A run that is still going shares nothing: its function may load other weights.
    """

    def __init__(
        self,
        model: Model,
        folder: Path | None,
        *,
        run_token: str,
        timeout: float | None = None,
        meter: Meter | None = None,
    ) -> None:
        self.model, self._meter = model, meter or Meter()
        # Others may share the model's work. Their answers are stored here too.
        self.source: Callable[[Sequence[Request]], Answering] = model.answer
        self._watchdog = Watchdog(model.info.name, timeout) if timeout else None
        # Stored outputs are looked up by id, and their pictures need not exist.
        self._folder = folder if folder and not isinstance(model, Replay) else None
        self._this_run = hashlib.sha256(run_token.encode()).hexdigest()[:16]
        self._run = KEPT if model.pinned else self._this_run
        self._database: Database | None = None
        self._lock: BaseFileLock | None = None
        self.asked = 0
        self.reused = 0

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        if not requests:
            return
        if self._folder is None:
            for answer in self.unstored(requests):
                self.asked += 1
                yield answer
            return
        database = self._open(self._folder)
        digests: dict[Picture, str] = {}
        missing: dict[bytes, list[Request]] = {}
        for request in requests:
            try:
                digests |= {each: each.digest() for each in request.pictures if each not in digests}
            except DataError as error:
                yield from failed([request], error)
                continue
            key = self._key(request, [digests[picture] for picture in request.pictures])
            if reply := database.get(self._run, key):
                database.tag(self._run, key, request.subjects)
                self.reused += 1
                yield request, reply
            else:
                missing.setdefault(key, []).append(request)
        if missing:
            yield from self._ask(missing, database)

    def pause(self) -> None:
        """An unpinned model's answers wait for the next run that has a budget."""
        if self._database and not self.model.pinned:
            self._move(self._database, self._run, PAUSED)

    def resume(self, requests: Sequence[Request]) -> tuple[int, bool]:
        """Takes the paused answers over if the model still gives them: how many it asked, and if so."""
        if self._folder is None or self.model.pinned:
            return 0, False
        database, own = self._open(self._folder), "FROM answers WHERE run = ? AND model = ?"
        if not database.execute(f"SELECT 1 {own} LIMIT 1", PAUSED, self.model.fingerprint):
            return 0, False
        earlier: dict[Request, Reply] = {}
        for request in requests:
            with suppress(DataError):  # asking about that picture will say so
                key = self._key(request, [each.digest() for each in request.pictures])
                earlier |= {request: reply} if (reply := database.get(PAUSED, key)) else {}
        size = min(max(len(earlier) // 10, _FEWEST_RECHECKED), _MOST_RECHECKED, len(earlier))
        found = list(earlier)
        sample = [found[turn * len(found) // size] for turn in range(size)]
        again = list(self.unstored(sample)) if sample else []
        if any(reply.error for _, reply in again) or not again:
            return 0, False
        if is_same := all(_agree(earlier[request], reply) for request, reply in again):
            self._move(database, PAUSED, self._run)
        database.execute(f"DELETE {own}", PAUSED, self.model.fingerprint)
        return size, is_same

    def _move(self, database: Database, old: str, new: str) -> None:
        statement = "UPDATE OR REPLACE answers SET run = ? WHERE run = ? AND model = ?"
        database.execute(statement, new, old, self.model.fingerprint)

    def finish(self) -> None:
        """The whole run is over: the answers of its unpinned models, a scorer's too, are dropped."""
        if self._folder and (self._folder / FILE).exists():
            with closing(Database(self._folder)) as database:
                database.execute("DELETE FROM answers WHERE run = ?", self._this_run)

    def close(self) -> None:
        if self._database:
            self._database.close()
        if self._lock:
            self._lock.release()
            Path(self._lock.lock_file).unlink(missing_ok=True)
        self._database = self._lock = None
        if self._watchdog:
            self._watchdog.close()
        if not (self._watchdog and self._watchdog.has_given_up):  # it is still at work
            self.model.close()

    def unstored(self, requests: Sequence[Request]) -> Generator[tuple[Request, Reply], None, None]:
        """From the model itself."""
        begin: Callable[[], Answering] = partial(self.source, requests)
        begin = partial(self._watchdog.watch, begin) if self._watchdog else begin
        for request, reply in self._meter.watch(self, begin, len(requests)):
            if isinstance(reply, Reply) and len(reply.text) > LONGEST_REPLY:
                reply = Reply(error=f"the reply is over the limit of {LONGEST_REPLY:,} characters")
            yield request, reply

    def _ask(
        self, missing: dict[bytes, list[Request]], database: Database
    ) -> Iterator[tuple[Request, Reply]]:
        # Two files with the same bytes are asked about once.
        keys = {same[0]: key for key, same in missing.items()}
        for asked, reply in self.unstored(list(keys)):
            same = missing[keys[asked]]
            if not reply.error and not isinstance(reply.output, Incomplete):
                tags = {tag for request in same for tag in request.subjects}
                database.put(
                    self._run,
                    keys[asked],
                    reply,
                    model=self.model.fingerprint,
                    name=self.model.info.name,
                    tags=tags,
                )
            self.asked += len(same)
            for request in same:
                yield request, reply

    def _key(self, request: Request, digests: list[str]) -> bytes:
        content = [self.model.fingerprint, digests, *request.content[1:]]
        if isinstance(self.model, Chat) and (layout := self.model.layout(request)) != "in_place":
            content.append(layout)
        return hashlib.sha256(json.dumps(content).encode()).digest()

    def _open(self, folder: Path) -> Database:
        if self._database is None:
            self._database = database = Database(folder)
            with database.explained():
                if not self.model.pinned:
                    path = folder / f"run-{self._run}-{uuid.uuid4().hex[:8]}.lock"
                    self._lock = FileLock(path, mode=0o600, thread_local=False)
                    self._lock.acquire()
                self._take_over_interrupted_runs(database)
        return self._database

    def _take_over_interrupted_runs(self, database: Database) -> None:
        database.execute(
            "DELETE FROM answers WHERE run = ? AND saved < ?", PAUSED, time.time() - RESUME_SECONDS
        )
        runs = database.execute("SELECT run, max(saved) FROM answers WHERE run > ? GROUP BY run", KEPT)
        for run, last_saved in runs:
            if run in (self._run, PAUSED) or _is_going(database.path.parent, run):
                continue
            if time.time() - last_saved > RESUME_SECONDS:
                database.execute("DELETE FROM answers WHERE run = ?", run)
            elif not self.model.pinned:
                self._move(database, run, self._run)


def _agree(old: Reply, new: Reply) -> bool:
    is_as_sure = abs((old.confidence or 0) - (new.confidence or 0)) <= _SAME_CONFIDENCE
    return is_as_sure and (old.text, old.output) == (new.text, json.loads(json.dumps(new.output)))


def forget_subjects(folder: Path, present: set[str], *, dry_run: bool = False) -> tuple[Counter[str], int]:
    """Erases the answers about people who have left the data set of `present`.

    Returns their number for each model, and the number of answers about people that stay.
    """
    if not (folder / FILE).exists():
        return Counter(), 0
    with closing(Database(folder)) as database:
        tags = database.tags()
        those = (
            "SELECT name, count(*) FROM answers WHERE id IN (SELECT value FROM json_each(?)) GROUP BY name"
        )
        counts = Counter(dict(database.execute(those, json.dumps(withdrawn(tags, present)))))
        if not dry_run:
            database.forget("answers", tags, present)
            if counts:
                database.execute("VACUUM")
            database.erase_traces()
    return counts, len(tags) - counts.total()


def contents(folder: Path) -> list[tuple[str, bool, int]]:
    """For each model: its name, whether the answers are kept for good, and their number."""
    if not (folder / FILE).exists():
        return []
    with closing(Database(folder)) as database:
        rows = database.execute(
            "SELECT name, run = ?, count(*) FROM answers GROUP BY 1, 2 ORDER BY 1, 2", KEPT
        )
    return [(name, bool(kept), count) for name, kept, count in rows]


def store_files(folder: Path) -> list[Path]:
    """Only these are ours: the folder is the user's choice and may hold anything."""
    return sorted([*folder.glob("answers-*.sqlite*"), *folder.glob("features-*.sqlite*")])


def clear(folder: Path) -> None:
    """Removes the files without opening them, so that it also works on a damaged store."""
    try:
        for path in store_files(folder):
            path.unlink(missing_ok=True)
        _is_going(folder, "*")
    except OSError as error:
        raise StoreError(f"cannot clear the answer store {folder}: {error.strerror}.") from error


def _is_going(folder: Path, run: str) -> bool:
    """Whether a process holds one of the run's locks. Removes those of dead processes."""
    going = False
    for path in folder.glob(f"run-{run}-*.lock"):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            going = True
        else:
            path.unlink(missing_ok=True)
    return going
