"""Errors that reach the user as a message, with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class TrustError(Exception):
    """Something could not be done, and the message says why. Exit code 1."""


class UsageError(TrustError):
    """An option, a config key or an input file is wrong. Exit code 4."""


class DataError(UsageError):
    """A data file is wrong. The message names the file, the row and the cause."""


class ModelError(TrustError):
    """The model cannot answer at all: it does not load, or its endpoint is dead."""


class OutOfTime(Exception):
    """The budget is spent, and some requests have no answer. The run goes on to its report."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """Returns the error for a misspelt name, which suggests the nearest known one."""
    names = sorted(known)
    nearest = get_close_matches(name, names, n=1, cutoff=0.5)
    if nearest:
        return UsageError(f"unknown {kind} {name!r}. Did you mean {nearest[0]!r}?")
    return UsageError(f"unknown {kind} {name!r}. Choose from: {', '.join(names) or 'none here'}.")


@contextmanager
def about(where: object) -> Iterator[None]:
    """Puts a file or a key before the message of a usage error."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None
