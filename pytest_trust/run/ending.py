"""Keeps a run from exiting 0 before its verdict, whatever a model, a plugin or a conftest does."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_trust.errors import TrustError

CUT_SHORT = 3
_leave = os._exit
# By active run: its process id, and the code that replaces os._exit(0). A forked process is not affected.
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
    """Records the latest run's exit code, which `os._exit(0)` gives from now on."""
    if _runs:
        _hold(next(reversed(_runs)), code)


@contextmanager
def to_the_end() -> Iterator[None]:
    """Makes failures of `os._exit(0)`, `sys.exit()`, `pytest.skip()` and `pytest.exit(returncode=0)`."""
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
    """Keeps the exit code from exit handlers that call `os._exit(0)`, a common cure for a hang."""
    atexit.unregister(_hold)
    atexit.register(_hold, "ended", code)  # the last one registered runs first
