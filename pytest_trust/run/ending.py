"""A run is green only by reaching its end, whatever a model, a plugin or a conftest does to the process."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_trust.errors import TrustError

CUT_SHORT = 3
_leave = os._exit
# By process, since one that the model forked may end as it likes.
_in_place_of_0: dict[int, int] = {}


def _exit(status: int) -> None:
    if status % 256 == 0 and (status := _in_place_of_0.get(os.getpid(), 0)):
        os.write(2, b"pytest-trust: os._exit(0) was called, and the run has not passed\n")
    _leave(status)


def exit_with(status: int) -> None:
    """From now on, `os._exit(0)` gives this status."""
    _in_place_of_0[os.getpid()] = status
    os._exit = _exit if status else _leave  # type: ignore[assignment]


@contextmanager
def to_the_end() -> Iterator[None]:
    """In here, `os._exit(0)`, `sys.exit()`, `pytest.skip()` and `pytest.exit(returncode=0)` are failures."""
    before = _in_place_of_0.get(os.getpid(), 0)
    exit_with(CUT_SHORT)
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        if isinstance(error, Exception) and getattr(error, "returncode", None) != 0:
            raise
        raise TrustError(f"the run was ended before its verdict, by {error!r:.200}") from error
    finally:
        exit_with(before)


def keep_exit_code(code: int) -> None:
    """Code that hangs at shutdown is often cured with an exit handler that calls `os._exit(0)`."""
    atexit.unregister(exit_with)
    atexit.register(exit_with, code)  # the last one registered runs first
