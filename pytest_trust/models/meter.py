"""The time and the tokens that models take, and the budget that ends the asking."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pytest_trust.errors import OutOfTime
from pytest_trust.models.protocol import Reply, Request

Answering = Iterator[tuple[Request, Reply]]


class Meter:
    """A model's clock starts with its first reply, so that downloading and loading it do not count."""

    def __init__(self) -> None:
        self.seconds, self.prompt_tokens, self.reply_tokens = 0.0, 0, 0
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
        last = time.monotonic()
        for count, (request, reply) in enumerate(begin(), 1):
            now = time.monotonic()
            self.seconds += now - last if model in self._warm else 0
            last = now
            self._warm.add(model)
            self.prompt_tokens += getattr(reply, "prompt_tokens", 0)  # a plugin may give anything
            self.reply_tokens += getattr(reply, "reply_tokens", 0)
            yield request, reply
            if count < requests:
                self._require_time()

    def _require_time(self) -> None:
        if self.seconds >= self._limit:
            raise OutOfTime
