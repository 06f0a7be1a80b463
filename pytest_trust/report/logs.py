"""Makes text safe for a CI log, where some lines would be taken for commands."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from pytest_trust.config.credentials import scrub

_UNSEEN = r"[^\w\x20-\x7e\r\n]*"  # GitHub's runner compares text in a way that can skip invisible characters
# Each match ends in the character to escape.
_COMMAND = re.compile(
    rf"(?<![^\r\n])[^\w\x21-\x7e\r\n]*:{_UNSEEN}:(?={_UNSEEN}[a-zA-Z])"  # GitHub, at a line's start
    rf"|#{_UNSEEN}#[a-zA-Z]*{_UNSEEN}\["  # GitHub, Azure and TeamCity, anywhere
    r"|section_(?:start|end):(?=\d)"  # GitLab
)


def harmless(text: str) -> str:
    """Removes credentials and escapes CI workflow commands, with an escape that JSON reads too."""
    return _COMMAND.sub(lambda match: f"{match[0][:-1]}\\u{ord(match[0][-1]):04x}", scrub(text))


class HarmlessStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(harmless(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def harmless_output() -> Iterator[None]:
    """Applies `harmless` to stdout and stderr, including what custom code prints, and tracebacks."""
    out, err = (stream and cast(TextIO, HarmlessStream(stream)) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        yield
