"""Lets a debugger stop in custom code, whose exceptions a run otherwise turns into errors of its gates."""

import sys
import traceback
from bdb import BdbQuit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread

_CALLERS = {"pytest_trust", "_pytest", "pluggy", "contextlib", "asyncio", "importlib"}
_post_mortems: list[Callable[[BaseException], None]] = []
_debugged: set[object] = set()  # the code of the functions that have had their post-mortem


@contextmanager
def post_mortems(debugger: Callable[[BaseException], None]) -> Iterator[None]:
    _post_mortems.append(debugger)
    try:
        yield
    finally:
        _post_mortems.pop()
        _debugged.clear()


def debug(error: BaseException) -> None:
    """Opens any debugger on an error caught from custom code, once for each function that raises."""
    # The second is how pytest's debugger quits. As one request's error, it would only lead to the next.
    if isinstance(error, BdbQuit) or vars(error).get("msg") == "Quitting debugger":
        raise KeyboardInterrupt from None
    if _post_mortems and (function := _function_that_raised(error)) not in _debugged:
        _debugged.add(function)
        _post_mortems[-1](error)


def _function_that_raised(error: BaseException) -> object:
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _CALLERS:
            return frame.f_code
    return None


def is_in_a_debugger(thread: Thread) -> bool:
    innermost = sys._current_frames().get(thread.ident or 0)
    frames = traceback.walk_stack(innermost) if innermost else ()
    return any(frame.f_globals.get("__name__") in ("bdb", "pdb") for frame, _ in frames)
