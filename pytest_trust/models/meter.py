"""The time and the tokens that models take, and the budget that ends the asking."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pytest_trust.errors import OutOfTime
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.watchdog import loading

Answering = Iterator[tuple[Request, Reply]]
_IN_HAND = 0.05  # seconds within which the rest of a finished batch arrives


def _clock() -> float:
    return time.monotonic() - loading.seconds


class Meter:
    """It counts all the time that is spent waiting for models, but for downloading and loading them."""

    def __init__(self) -> None:
        self.seconds, self.prompt_tokens, self.reply_tokens = 0.0, 0, 0
        self.warm_up = 0.0  # the part of `seconds` before each model's first reply
        self._limit = math.inf
        self._warm: set[object] = set()

    @contextmanager
    def limited(self, seconds: float) -> Iterator[None]:
        """In here, asking a model raises OutOfTime after so much more inference."""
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
