"""A progress line with the time left."""

import time
from collections import deque
from typing import TextIO

from pytest_trust.report.content.wording import duration

TERMINAL_SECONDS, LOG_SECONDS, STEP_LOG_SECONDS = 0.5, 15.0, 60.0
RATE_SECONDS, RATE_SAMPLES = 90.0, 8  # a slow model answers a whole batch at once, so both must be covered


class Progress:
    """Redraws one line on a terminal, and writes a line now and then to a log."""

    def __init__(
        self, stream: TextIO | None, total: int, work: float, *, a_step: bool = False, purpose: str = ""
    ) -> None:
        self._a_step, self._lead = a_step, f"{purpose}: " if purpose else ""
        self._stream, self._total, self._work = stream, total, work
        self._redraws = bool(stream and stream.isatty())
        self._done, self._work_done = 0, 0.0
        self._started = self._shown = time.monotonic()
        # Only recent samples count: loading the model and reusing stored answers say nothing of the pace.
        self._samples: deque[tuple[float, float]] = deque()
        self._wrote = False

    def advance(self, work: float) -> None:
        self._done += 1
        self._work_done += work
        now = time.monotonic()
        if self._samples and now - self._samples[-1][0] < TERMINAL_SECONDS:
            return
        self._samples.append((now, self._work_done))
        while len(self._samples) > RATE_SAMPLES and now - self._samples[0][0] > RATE_SECONDS:
            self._samples.popleft()
        in_a_log = STEP_LOG_SECONDS if self._a_step else LOG_SECONDS
        if now - self._shown >= (TERMINAL_SECONDS if self._redraws else in_a_log):
            self._shown = now
            self._show(self._time_left())

    def _time_left(self) -> str:
        then, work_then = self._samples[1 if len(self._samples) > 2 else 0]
        now, work_now = self._samples[-1]
        if now == then:
            return "estimating the time left"
        return f"about {duration((self._work - work_now) * (now - then) / (work_now - work_then))} left"

    def _show(self, state: str, end: str = "") -> None:
        if self._stream:
            total = f"this step's {self._total:,}" if self._a_step else f"{self._total:,}"
            share = self._done / self._total
            line = f"trust: {self._lead}{self._done:,} of {total} requests ({share:.0%}), {state}"
            self._stream.write(f"\r{line:<79}{end}" if self._redraws else f"{line}\n")
            self._stream.flush()
            self._wrote = True

    def close(self) -> None:
        if self._wrote and self._a_step and self._redraws:
            print(f"\r{'':79}\r", end="", file=self._stream, flush=True)
        elif self._wrote and not self._a_step:
            self._show(f"{duration(time.monotonic() - self._started)} in all", end="\n")
