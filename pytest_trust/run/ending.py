"""A run is green only by reaching its end, whatever a model, a plugin or a conftest does to the process."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_trust.errors import TrustError

CUT_SHORT = 3
_leave = os._exit
# What os._exit(0) gives in each run that is under way, with its process: a forked one may end as it likes.
_runs: dict[object, tuple[int, int]] = {}


def _exit(status: int) -> None:
    if status % 256 == 0:
        status = max((code for process, code in _runs.values() if process == os.getpid()), default=0)
        if status:
            caller = sys._getframe(1).f_code
            place = f"{caller.co_name} ({Path(caller.co_filename).name})"
            os.write(
                2, os.fsencode(f"pytest-trust: {place} called os._exit(0), and the run has not passed\n")
            )
    _leave(status)


def _hold(run: object, code: int) -> None:
    _runs[run] = os.getpid(), code
    os._exit = _exit  # type: ignore[assignment]


def decided(code: int) -> None:
    """The latest run has its verdict."""
    if _runs:
        _hold(next(reversed(_runs)), code)


@contextmanager
def to_the_end() -> Iterator[None]:
    """In here, `os._exit(0)`, `sys.exit()`, `pytest.skip()` and `pytest.exit(returncode=0)` are failures."""
    _hold(run := object(), CUT_SHORT)
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        if isinstance(error, Exception) and getattr(error, "returncode", None) != 0:
            raise
        raise TrustError(f"the run was ended before its verdict, by {error!r:.200}") from error
    finally:
        del _runs[run]
        if not _runs:
            os._exit = _leave


def keep_exit_code(code: int) -> None:
    """Code that hangs at shutdown is often cured with an exit handler that calls `os._exit(0)`."""
    atexit.unregister(_hold)
    atexit.register(_hold, "ended", code)  # the last one registered runs first
