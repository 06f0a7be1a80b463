"""Problems in a file, gathered so that the user sees them all at once."""

from collections.abc import Sequence
from pathlib import Path

from pytest_trust.errors import DataError

SHOWN = 20


class DataProblems(DataError):
    """Several problems. The message shows the first few; `lines` has them all."""

    def __init__(self, lines: Sequence[str]) -> None:
        super().__init__(lines)
        self.lines = list(lines)

    def __str__(self) -> str:
        if len(self.lines) == 1:
            return self.lines[0]
        shown = [f"{len(self.lines):,} problems:", *self.lines[:SHOWN]]
        if len(self.lines) > SHOWN:
            shown.append(f"and {len(self.lines) - SHOWN:,} more")
        return "\n  ".join(shown)


class Problems:
    def __init__(self, file: Path | str) -> None:
        self.file = file
        self._found: list[tuple[int, str]] = []

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(self, row: int, cause: object) -> None:
        self._found.append((row, f"{self.file}, row {row}: {cause}"))

    def add_error(self, error: DataError) -> None:
        """An error that already names its file."""
        self._found += [(0, line) for line in lines_of(error)]

    @property
    def lines(self) -> list[str]:
        return [line for _, line in sorted(self._found, key=lambda found: found[0])]

    def raise_any(self) -> None:
        if self._found:
            raise DataProblems(self.lines)


def lines_of(error: DataError) -> list[str]:
    return error.lines if isinstance(error, DataProblems) else [str(error)]


def quoted(text: str) -> str:
    """A cell's text for a message: short, and with no control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
