"""What the readers of all formats share: rows, headers and the list of a file's problems."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pytest_trust.data.pictures.loader import is_named_as_picture
from pytest_trust.data.tables.cells import as_text, column_key
from pytest_trust.errors import DataError

SHOWN = 20

HEADER_SEARCH_ROWS = 30
Line = tuple[int, Sequence[Any]]  # a row's number, as a spreadsheet shows it, and its cells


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

    def add_for_file(self, cause: str) -> None:
        self._found.append((0, f"{self.file}: {cause}"))

    def add_error(self, error: DataError) -> None:
        """Adds an error whose message already names its file."""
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
    """Quotes a cell's text for a message: short, and with no control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    cells: dict[str, Any]  # by `column_key`
    # From a format that has lists of its own (JSON, Parquet), so that a string is never several values.
    typed: bool = False


@dataclass(frozen=True)
class Columns:
    """The columns that a table must have, and other names that columns go by."""

    required: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    stand_ins: Mapping[str, Sequence[str]] = field(default_factory=dict)  # any of which does a column's work

    def keys(self, names: Iterable[object]) -> list[str]:
        keys = [column_key(name) for name in names]
        for alias, name in self.aliases.items():
            # Beside the column that it stands for, or an earlier alias, an alias is just another column.
            if alias in keys and name not in keys:
                keys[keys.index(alias)] = name
        return keys

    def missing(self, names: Iterable[object]) -> list[str]:
        keys = self.keys(names)
        return [name for name in self.required if {name, *self.stand_ins.get(name, ())}.isdisjoint(keys)]

    def header_position(self, lines: Sequence[Line]) -> int | None:
        """Returns the index of the header among a sheet's first lines. Titles and notes may precede it."""
        widths = [sum(1 for cell in cells if as_text(cell)) for _, cells in lines]
        for position, (_, cells) in enumerate(lines):
            if not self.missing(cells) and (self.required or widths[position] > max(widths) / 2):
                return position
        return None

    def not_found(self, file: object, lines: Sequence[Line]) -> DataError:
        filled = [cells for _, cells in lines if any(map(as_text, cells))]
        if not filled:
            return DataError(f"{file}: has no rows")
        best = min(filled, key=lambda cells: len(self.missing(cells)))
        message = f"{file}: has no column {' or '.join(map(repr, self.missing(best)))}."
        # A row with no known name in it may be data, and data may be secret.
        if len(self.missing(best)) < len(self.required):
            return DataError(f"{message} Its columns: {', '.join(quoted(as_text(name)) for name in best)}.")
        return DataError(f"{message} A header row must name the columns.")


def looks_like_data(cells: Sequence[Any]) -> bool:
    """Tells a row of data, which names an image file, from a title or a note."""
    texts = [text for cell in cells if (text := as_text(cell))]
    return len(texts) > 1 and any(map(is_named_as_picture, texts))


def repeated(keys: Sequence[str]) -> str | None:
    return next((key for key, count in Counter(keys).items() if key and count > 1), None)


def rows_under_header(lines: Iterator[Line], columns: Columns, problems: Problems) -> Iterator[Row]:
    first = list(islice(lines, HEADER_SEARCH_ROWS))
    position = columns.header_position(first)
    if position is None:
        raise columns.not_found(problems.file, first)
    header_number, names = first[position]
    header = [as_text(name) for name in names]
    keys = columns.keys(names)
    if twice := repeated(keys):
        raise DataError(f"{problems.file}, row {header_number}: two columns are named {quoted(twice)}")
    width = max(index for index, key in enumerate(keys) if key) + 1
    for number, cells in first[:position]:
        if looks_like_data(cells) and len(cells) >= width:
            problems.add(number, f"stands above the header, which is row {header_number}")
    # A first column with no name is the row numbers that pandas and R write.
    unnamed = [index for index in range(1, width) if not keys[index]]
    for number, cells in chain(first[position + 1 :], lines):
        if not any(map(as_text, cells)):
            continue
        if as_text(cells[0]) == header[0] and [as_text(cell) for cell in cells] == header:
            continue  # files joined end to end
        if any(map(as_text, cells[width:])):
            problems.add(number, "has more cells than the header has names. Is a separator not in quotes?")
            continue
        for index in [column for column in unnamed if column < len(cells) and as_text(cells[column])]:
            problems.add(number, f"column {index + 1} has a value and no name in the header")
            unnamed.remove(index)
        padded = chain(cells, [None] * (width - len(cells)))
        yield Row(number, {key: cell for key, cell in zip(keys, padded, strict=False) if key})
