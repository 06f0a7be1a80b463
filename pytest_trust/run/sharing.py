"""Several processes answer one plan's requests, a few pictures at a time.

The lead alone stores, scores and judges, so the figures are those of a run in one process. A helper has
made the same plan, and so needs only the id of a request with the same pictures.
"""

import json
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import fields, replace
from functools import cached_property
from itertools import groupby
from queue import Empty, SimpleQueue
from typing import Any

from pytest_trust.data.subjects import short_hash
from pytest_trust.errors import DataError, TrustError
from pytest_trust.models.failures import describe
from pytest_trust.models.protocol import Incomplete, Model, Reply, Request
from pytest_trust.run.planning.cases import Case, specs_of
from pytest_trust.run.planning.plan import needed_requests
from pytest_trust.run.session import Run
from pytest_trust.tasks.gates import blaming

_MOST_PICTURES = 64  # in one portion, so that a slow host holds little back
_PATIENCE = 60.0  # seconds of silence after which the lead answers what helpers still owe
_SENT = ("id", "prompt", "options", "max_tokens", "subjects", "system_prompt")
Portion = dict[int, Request]  # by their places in the job


def _shown(request: Request) -> object:
    return request.pictures, request.wanted and (request.wanted.output, request.wanted.depends_on)


def _digest(requests: Sequence[Request]) -> str:
    """Of all that a helper takes from its own copy of the data."""
    with suppress(DataError):
        pictures = (picture.digest() for each in requests for picture in each.pictures)
        return short_hash(*pictures, *(each.wanted.depends_on for each in requests if each.wanted))
    return ""


class Lead:
    """`send` gets a helper's name and a message. `receive` is called in another thread."""

    def __init__(self, run: Run, cases: Sequence[Case], send: Callable[..., None], workers: int) -> None:
        self._run, self._cases, self._send, self._workers = run, cases, send, workers
        self._patience = min(_PATIENCE, (run.settings.timeout or math.inf) / 2)
        self._lock = threading.RLock()
        self._is_remote: dict[str, bool] = {}  # by helper
        self._job, self._fingerprint, self._least = 0, "", 1
        self._waiting: deque[Portion] = deque()  # one for each picture
        self._owed: dict[str, Portion] = {}
        self._arrived: SimpleQueue[tuple[Request, Reply] | None] = SimpleQueue()  # None: there is work again

    @cached_property
    def _planned(self) -> dict[object, str]:
        return {_shown(each): each.id for each in needed_requests(specs_of(self._cases))}

    def answer(self, model: Model, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        shared = [each for each in requests if _shown(each) in self._planned]
        own = [each for each in requests if _shown(each) not in self._planned]  # a test's own pictures
        with self._lock:
            self._fingerprint, self._arrived = model.fingerprint, SimpleQueue()
            self._wait(dict(enumerate(shared)))
            self._least = math.ceil(len(self._waiting) / self._workers / 16)
        try:
            while own or (own := self._own_portion()) or self._is_pending():
                for answer in model.answer(own) if own else ():
                    yield answer
                    yield from self._arrivals(wait=False)
                yield from self._arrivals(wait=not own)
                own = []
        finally:
            with self._lock:
                self._recall()
                self._waiting.clear()

    def receive(self, kind: str, *content: Any) -> None:
        helper = content[-1]
        with self._lock:
            if kind == "joined":
                self._is_remote[helper] = content[0]
            elif kind == "left":
                self._is_remote.pop(helper, None)
                self._wait(self._owed.pop(helper, {}))
                self._arrived.put(None)
                self._run.tell(content[0] and f"The worker {helper} takes no more part: {content[0]}")
            elif content[0] == self._job and (request := self._owed.get(helper, {}).pop(content[1], None)):
                self._arrived.put((request, _reply_from(content[2])))
            self._hand_out()

    def _wait(self, portion: Portion) -> None:
        self._waiting += (dict(same) for _, same in groupby(portion.items(), lambda each: each[1].pictures))

    def _take(self) -> Portion:
        """Ever smaller portions, so that all finish together."""
        size = min(
            max(len(self._waiting) // (2 * self._workers), self._least), _MOST_PICTURES, len(self._waiting)
        )
        return {place: request for _ in range(size) for place, request in self._waiting.popleft().items()}

    def _own_portion(self) -> list[Request]:
        with self._lock:
            portion = self._take()
            self._hand_out()
        return list(portion.values())

    def _hand_out(self) -> None:
        for helper, is_remote in self._is_remote.items():
            if self._waiting and not self._owed.get(helper):
                self._owed[helper] = portion = self._take()
                rows = [
                    [place, self._planned[_shown(each)], *(getattr(each, name) for name in _SENT)]
                    for place, each in portion.items()
                ]
                digest = _digest(list(portion.values())) if is_remote else None
                self._send(helper, "work", self._job, json.dumps([self._fingerprint, digest, rows]))

    def _is_pending(self) -> bool:
        with self._lock:
            return bool(self._waiting) or any(self._owed.values()) or not self._arrived.empty()

    def _arrivals(self, *, wait: bool) -> Iterator[tuple[Request, Reply]]:
        try:
            while wait or not self._arrived.empty():
                wait, answer = False, self._arrived.get(timeout=self._patience)
                yield from [answer] if answer else []
        except Empty:
            with self._lock:
                for helper in [name for name, portion in self._owed.items() if portion]:
                    self.receive("left", f"it gave no reply in {self._patience:g} seconds.", helper)

    def _recall(self) -> None:
        self._job += 1
        for helper in (name for name, portion in self._owed.items() if portion):
            self._send(helper, "recall", self._job)
        self._owed.clear()


def _reply_from(text: str) -> Reply:
    sent, is_incomplete = json.loads(text)
    return Reply(**sent | ({"output": Incomplete(sent["output"])} if is_incomplete else {}))


def _as_text(reply: Reply) -> str:
    return json.dumps(
        [
            {each.name: getattr(reply, each.name) for each in fields(reply)},
            isinstance(reply.output, Incomplete),
        ]
    )


class Helper:
    """`send` gets a message for the lead. `receive` is called in another thread."""

    def __init__(self, run: Run, cases: Sequence[Case], send: Callable[..., None]) -> None:
        self._run, self._cases, self._send = run, cases, send
        self._inbox: SimpleQueue[tuple[Any, ...]] = SimpleQueue()
        self._job: float = 0  # the latest: any earlier one is no longer wanted

    @cached_property
    def _planned(self) -> dict[str, Request]:
        return {each.id: each for each in needed_requests(specs_of(self._cases))}

    def receive(self, kind: str, *content: Any) -> None:
        if kind != "place":
            self._job = math.inf if kind == "over" else content[0]
        self._inbox.put((kind, *content))

    def serve(self, devices: Sequence[str]) -> None:
        """Until the run is over. `devices` are those of this host's copies of local weights."""
        while (message := self._inbox.get())[0] != "over":
            try:
                with blaming("the back end", TrustError):
                    if message[0] == "place" and len(devices) > 1:
                        self._run.move_to(devices[message[1]])
                    elif message[0] == "work":
                        self._work(message[1], *json.loads(message[2]))
            except TrustError as error:  # if the model itself is at fault, the lead will meet the same error
                self._send("left", self._run.mask.text(describe(error)))

    def _work(self, job: int, fingerprint: str, digest: str | None, rows: list[list[Any]]) -> None:
        if not all(like in self._planned for _, like, *_ in rows):
            raise TrustError("its data differs from the first worker's.")
        places = {
            replace(
                self._planned[like],
                **{
                    name: tuple(each) if isinstance(each, list) else each
                    for name, each in zip(_SENT, sent, strict=True)
                },  # type: ignore[arg-type]
            ): place
            for place, like, *sent in rows
        }
        requests = list(places)
        store = self._run.answers.store(requests[0].wanted.output if requests[0].wanted else None)
        if store.model.fingerprint != fingerprint:
            raise TrustError(
                "its model differs from the first worker's: in a file, a file's date, the precision "
                "or a library."
            )
        if digest is not None and digest != _digest(requests):
            raise TrustError("its pictures differ from the first worker's.")
        with closing(store.unstored(requests)) as answers:
            while self._job == job and (answer := next(answers, None)):
                request, reply = answer
                self._send("reply", job, places[request], _as_text(reply))
