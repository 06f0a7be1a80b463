"""The answer store: a model behind it is asked only what it has not answered yet."""

import hashlib
import heapq
import json
import math
import os
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_cache_path

from pytest_trust.config.credentials import without_known_keys
from pytest_trust.data.anonymity import withdrawn
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.errors import DataError
from pytest_trust.models.chat import HasLayout, answers_of
from pytest_trust.models.failures import failed
from pytest_trust.models.protocol import LONGEST_REPLY, Incomplete, Model, Replay, Reply, Request
from pytest_trust.models.store.database import FILE, KEPT, Database, StoreError
from pytest_trust.models.timing import Answering, Meter, Watchdog

# An unpinned model can change unseen, so its unfinished run is resumed only for this long.
RESUME_SECONDS = 24 * 3600
# Before those answers are used, a sample of each gate's is asked again, and every reply must be the same.
RECHECKED_SHARE, MOST_RECHECKED = 0.25, 60  # 60 notice a change to one answer in twenty 95 times in 100
FEWEST_RECHECKED = 32  # over all gates
_SAME_CONFIDENCE = 0.02


def default_folder() -> Path:
    if named := os.environ.get("TRUST_CACHE_DIR"):
        return Path(named).expanduser()
    return user_cache_path("pytest-trust", appauthor=False, opinion=False)


class StoredModel:
    """A model behind the store. A pinned model's answers are kept; any other's go when their run finishes.

    Each process of a run holds a lock file. A run that has answers and no lock is unfinished, and a later run
    takes its answers over after a recheck. A run that is still going shares nothing.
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
        self.source: Callable[[Sequence[Request]], Answering] = partial(answers_of, model)
        self._watchdog = Watchdog(model.info.name, timeout) if timeout else None
        # Stored outputs are looked up by id, and their pictures need not exist.
        self._folder = folder if folder and not isinstance(model, Replay) else None
        self._this_run = hashlib.sha256(run_token.encode()).hexdigest()[:16]
        self._run = KEPT if model.pinned else self._this_run
        self._database: Database | None = None
        self._lock: BaseFileLock | None = None
        self._unfinished: dict[str, int] = {}  # by run: how many of its answers the model has repeated
        self._just_asked: set[bytes] = set()  # by a recheck, and not yet handed out
        self.asked = self.reused = 0
        self.rechecked = 0  # answers repeated for the runs that were taken over
        self.has_changed = False  # a recheck has failed

    def answer(self, requests: Sequence[Request], *, resume: bool = True) -> Iterator[tuple[Request, Reply]]:
        if not requests:
            return
        if self._folder is None:
            for answer in self.unstored(requests):
                self.asked += 1
                yield answer
            return
        database = self._open(self._folder)
        if resume:
            self.recheck([requests])
        digests: dict[Picture, str] = {}
        missing: dict[bytes, list[Request]] = {}
        for request in requests:
            try:
                digests |= {
                    picture: picture.digest() for picture in request.all_pictures if picture not in digests
                }
            except DataError as error:
                yield from failed([request], error)
                continue
            key = self._key(request, [digests[picture] for picture in request.all_pictures])
            if reply := database.get(self._run, key):
                database.tag(self._run, key, request.subjects)
                self.asked += key in self._just_asked
                self.reused += key not in self._just_asked
                self._just_asked.discard(key)
                yield request, reply
            else:
                missing.setdefault(key, []).append(request)
        for key, reply in self._ask(missing, database):
            self.asked += len(missing[key])
            yield from ((request, reply) for request in missing[key])

    def recheck(self, groups: Iterable[Iterable[Request]]) -> None:
        """Takes over the answers of each unfinished run, if the model repeats a sample from every group."""
        if self._folder is None or self.model.pinned:
            return
        database = self._open(self._folder)
        keyed = [self._keyed(group) for group in groups] if self._unfinished else []
        requests = {key: request for group in keyed for key, request in group.items()}
        for run in list(self._unfinished):
            earlier = {key: reply for key in requests if (reply := database.get(run, key))}
            sample = _sample(keyed, earlier.keys(), self._this_run)
            for key, reply in self._ask({key: [requests[key]] for key in earlier if key in sample}, database):
                self._just_asked.add(key)
                database.execute("DELETE FROM answers WHERE run = ? AND key = ?", run, key)
                if reply.error:  # it shows nothing, and is asked once more when it is needed
                    self._just_asked.discard(key)
                elif _agree(earlier[key], reply):
                    self._unfinished[run] += 1
                else:
                    self.has_changed = True
                    self._drop_unfinished(database, run)
                    break
            # A few failed requests must not cost all the other answers.
            if sample and self._unfinished.get(run, 0) >= 0.9 * max(len(sample), FEWEST_RECHECKED):
                self.rechecked += self._unfinished[run]
                self._move(database, run, self._run)
                self._drop_unfinished(database, run)

    def _keyed(self, requests: Iterable[Request]) -> dict[bytes, Request]:
        keyed = {}
        for request in requests:
            with suppress(DataError):  # asking about that picture will say so
                keyed[self._key(request, [picture.digest() for picture in request.all_pictures])] = request
        return keyed

    def _move(self, database: Database, old: str, new: str) -> None:
        statement = "UPDATE OR IGNORE answers SET run = ? WHERE run = ? AND model = ?"
        database.execute(statement, new, old, self.model.fingerprint)

    def _drop_unfinished(self, database: Database, run: str) -> None:
        database.execute("DELETE FROM answers WHERE run = ? AND model = ?", run, self.model.fingerprint)
        del self._unfinished[run]

    def leave_unfinished(self) -> None:
        """Sets an unpinned model's answers aside for the next run, whichever process finishes this one."""
        if self._database and not self.model.pinned:
            self._move(self._database, self._run, uuid.uuid4().hex[:16])

    def finish(self) -> None:
        """Drops the answers of the run's unpinned models, a scorer's too, once the whole run is over."""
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
        """Asks the model itself, bypassing the store."""
        begin: Callable[[], Answering] = partial(self.source, requests)
        begin = partial(self._watchdog.watch, begin) if self._watchdog else begin
        for request, reply in self._meter.watch(self, begin, len(requests)):
            if isinstance(reply, Reply) and len(reply.text) > LONGEST_REPLY:
                reply = Reply(error=f"the reply is over the limit of {LONGEST_REPLY:,} characters")
            yield request, reply

    def _ask(self, missing: dict[bytes, list[Request]], database: Database) -> Iterator[tuple[bytes, Reply]]:
        # Two files with the same bytes are asked about once.
        keys = {same[0]: key for key, same in missing.items()}
        for asked, reply in self.unstored(list(keys)) if keys else ():
            key = keys[asked]
            is_whole = not reply.error and not isinstance(reply.output, Incomplete)
            if is_whole and without_known_keys(reply.text) == reply.text:
                tags = {tag for request in missing[key] for tag in request.subjects}
                model, name = self.model.fingerprint, self.model.info.name
                database.put(self._run, key, reply, model=model, name=name, tags=tags)
            yield key, reply

    def _key(self, request: Request, digests: list[str]) -> bytes:
        content = [self.model.fingerprint, digests, *request.content[1:]]
        if isinstance(self.model, HasLayout) and (layout := self.model.layout(request)) != "in_place":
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
                self._find_unfinished_runs(database)
        return self._database

    def _find_unfinished_runs(self, database: Database) -> None:
        statement = "SELECT run, max(saved), max(model = ?) FROM answers WHERE run > ? GROUP BY run"
        for run, last_saved, is_of_this_model in database.execute(statement, self.model.fingerprint, KEPT):
            if run == self._run or _is_going(database.path.parent, run):
                continue
            if time.time() - last_saved > RESUME_SECONDS:
                database.execute("DELETE FROM answers WHERE run = ?", run)
            elif is_of_this_model and not self.model.pinned:
                self._unfinished[run] = 0


def _sample(groups: Iterable[Iterable[bytes]], stored: Collection[bytes], seed: str) -> set[bytes]:
    """Draws the keys to recheck from each group. Overlapping groups share keys, and each run draws anew."""
    rank = {key: seeded_rank(0, seed, key.hex()) for key in stored}
    sample = set(heapq.nsmallest(FEWEST_RECHECKED, stored, key=rank.__getitem__))
    for group in groups:
        keys = [key for key in group if key in rank]
        size = min(math.ceil(RECHECKED_SHARE * len(keys)), MOST_RECHECKED)
        sample.update(heapq.nsmallest(size, keys, key=rank.__getitem__))
    return sample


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
    """Lists each model's name, whether its answers are kept for good, and their number."""
    if not (folder / FILE).exists():
        return []
    with closing(Database(folder)) as database:
        rows = database.execute(
            "SELECT name, run = ?, count(*) FROM answers GROUP BY 1, 2 ORDER BY 1, 2", KEPT
        )
    return [(name, bool(kept), count) for name, kept, count in rows]


def store_files(folder: Path) -> list[Path]:
    """Lists the store's files. The folder is the user's choice and may hold anything else."""
    return sorted([*folder.glob("answers-*.sqlite*"), *folder.glob("features-*.sqlite*")])


def clear(folder: Path) -> None:
    """Removes the files without opening them, so that it also works on a damaged store."""
    try:
        for path in store_files(folder):
            path.unlink(missing_ok=True)
        _is_going(folder, "*")  # for its removal of the locks that dead processes left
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
