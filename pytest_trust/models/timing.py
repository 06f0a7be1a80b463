"""Measures a model's time and tokens, and enforces the budget and the timeout."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

from pytest_trust.errors import ModelError, OutOfTime
from pytest_trust.models.debugging import is_in_a_debugger
from pytest_trust.models.protocol import Reply, Request

T = TypeVar("T")
LOADING_SECONDS = 3600  # a download can take long, and is no hang
_LOOK_SECONDS = 0.2
_END = object()

Answering = Iterator[tuple[Request, Reply]]
_IN_HAND = 0.05  # seconds within which the rest of a finished batch arrives


class Watchdog(threading.Thread):
    def __init__(self, name: str, seconds: float) -> None:
        super().__init__(name="trust-model", daemon=True)
        self.has_given_up = False
        self._model, self._seconds = name, seconds
        self._since = time.monotonic()
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self.start()

    def run(self) -> None:
        for job, outcome in iter(self._jobs.get, None):
            try:
                outcome.set_result(job())
            except BaseException as error:  # raised again in the thread that waits
                outcome.set_exception(error)

    def close(self) -> None:
        self._jobs.put(None)

    def watch(self, begin: Callable[[], Iterator[T]]) -> Iterator[T]:
        steps = self._call(lambda: iter(begin()))
        while (step := self._call(lambda: next(steps, _END))) is not _END:
            yield step

    def _call(self, job: Callable[[], Any]) -> Any:
        outcome: Future[Any] = Future()
        self._since = time.monotonic()
        self._jobs.put((job, outcome))
        while wait([outcome], _LOOK_SECONDS).not_done:
            if is_in_a_debugger(self):
                self._since = time.monotonic()
            allowed = max(self._seconds, LOADING_SECONDS) if loading.is_going else self._seconds
            if time.monotonic() - self._since > allowed:
                self.has_given_up = True
                raise ModelError(
                    f"{self._model} timed out: it {'did not load' if loading.is_going else 'gave no reply'} "
                    f"in {allowed:g} seconds. If it is only slow, raise --timeout (pytest: --trust-timeout)."
                )
        return outcome.result()


class _Loading:
    """`with loading():` marks time that counts neither towards a reply's timeout nor as inference."""

    seconds = 0.0  # in this process so far
    _depth = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        began = time.monotonic()
        self._depth += 1
        try:
            yield
        finally:
            if isinstance(thread := threading.current_thread(), Watchdog):
                thread._since = time.monotonic()
            self._depth -= 1
            self.seconds += 0 if self._depth else time.monotonic() - began

    @property
    def is_going(self) -> bool:
        return self._depth > 0


loading = _Loading()


def _clock() -> float:
    return time.monotonic() - loading.seconds


class Meter:
    """Counts tokens and the time spent waiting for models, apart from downloading and loading them."""

    def __init__(self) -> None:
        self.seconds, self.prompt_tokens, self.reply_tokens = 0.0, 0, 0
        self.warm_up = 0.0  # the part of `seconds` before each model's first reply
        self._limit = math.inf
        self._warm: set[object] = set()

    @contextmanager
    def limited(self, seconds: float) -> Iterator[None]:
        """Within this block, asking a model raises OutOfTime after `seconds` more of inference."""
        self._limit = self.seconds + seconds
        try:
            yield
        finally:
            self._limit = math.inf

    def watch(self, model: object, begin: Callable[[], Answering], requests: int) -> Answering:
        self._require_time()
        last = _clock()
        for count, (request, reply) in enumerate(begin(), 1):
            last, before = _clock(), last
            self.seconds += last - before
            if model not in self._warm:
                self._warm.add(model)
                self.warm_up += last - before
                # A first batch that takes the whole budget is kept, or no run would get any further.
                self._limit = max(self._limit, self.seconds + _IN_HAND)
            self.prompt_tokens += getattr(reply, "prompt_tokens", 0)  # a plugin may give anything
            self.reply_tokens += getattr(reply, "reply_tokens", 0)
            yield request, reply
            if count < requests:
                self._require_time()

    def _require_time(self) -> None:
        if self.seconds >= self._limit:
            raise OutOfTime
