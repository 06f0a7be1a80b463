"""Giving up on a model that hangs. A thread cannot be stopped, so the model runs in one that can be left."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

from pytest_trust.errors import ModelError
from pytest_trust.models.debugging import is_in_a_debugger

T = TypeVar("T")
LOADING_SECONDS = 3600  # a download can take long, and is no hang
_LOOK_SECONDS = 0.2
_END = object()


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
