"""Reads a table in any format. CSV and TSV are parsed here."""

import csv
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from pytest_trust.data.tables.grid import HEADER_SEARCH_ROWS, Columns, Line, Problems, Row, rows_under_header
from pytest_trust.data.tables.records import arrow_records, json_records, rows_of_records
from pytest_trust.data.tables.shards import SHARD, files_of
from pytest_trust.data.tables.workbook import read_workbook
from pytest_trust.errors import DataError
from pytest_trust.textfiles import first_bytes, open_text

SEPARATORS = ",;\t|"
MAX_FIELD = 100_000_000  # room for a picture in base64

__all__ = ["SUFFIXES", "Row", "read_rows"]

SUFFIXES = (".jsonl", ".csv", ".tsv", ".xlsx", ".parquet")
MAX_CELL_CHARACTERS = 1_000_000


def read_delimited(path: Path, columns: Columns, problems: Problems) -> Iterator[Row]:
    # The limit belongs to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    with open_text(path) as stream:
        separator = _separator(list(islice(stream, HEADER_SEARCH_ROWS)), columns)
        stream.seek(0)
        yield from rows_under_header(_lines(stream, separator, path), columns, problems)


def _separator(head: list[str], columns: Columns) -> str:
    """Returns the separator under which the header has the required columns, or else lacks the fewest.

    Dialect sniffers go by frequency, and so mistake titles, or lists such as `red | blue` in cells.
    """

    def fit(separator: str) -> tuple[int, int]:
        lines = list(enumerate(csv.reader(head, delimiter=separator, skipinitialspace=True)))
        position = columns.header_position(lines)
        if position is None:
            return -min((len(columns.missing(cells)) for _, cells in lines), default=0), 0
        width = len(lines[position][1])
        return 1, sum(len(cells) == width for _, cells in lines) if width > 1 else 0

    # Only the header's line counts, and a cell that is a whole picture would slow the search.
    head = [line[:100_000].replace("\0", "") for line in head]
    return max(SEPARATORS, key=fit)


def _lines(stream: Iterable[str], separator: str, path: Path) -> Iterator[Line]:
    # Ctrl-Z ends files that DOS tools have joined.
    texts = (line.lstrip("\ufeff").rstrip("\x1a") for line in stream)
    number = 0
    try:
        for number, cells in enumerate(
            csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True), 1
        ):
            yield number, cells
    except csv.Error as error:
        raise DataError(
            f"{path}, row {number + 1}: a quotation mark is not closed, or text follows it ({error}). "
            'Put the whole cell in quotes, and write "" for a quotation mark inside it.'
        ) from None


def read_rows(
    path: Path,
    required: Sequence[str] = (),
    *,
    aliases: Mapping[str, str] | None = None,
    stand_ins: Mapping[str, Sequence[str]] | None = None,
    sheet: str | None = None,
    problems: Problems | None = None,
    max_cell: int = MAX_CELL_CHARACTERS,
    formulas_as_text: bool = False,
) -> Generator[Row, None, None]:
    """Yields each row that is not blank, with its cells under `column_key` names and as stored.

    The header is the first row with all of `required`. A file that cannot be read raises DataError.
    Unreadable rows go to `problems`; without it they raise DataError after the last good row.
    `formulas_as_text` is for a workbook whose writer took text that begins with = for a formula.
    """
    faults = Problems(path) if problems is None else problems
    for row in _rows(
        path, Columns(required, aliases or {}, stand_ins or {}), faults, sheet, formulas_as_text
    ):
        for key, cell in row.cells.items():
            if isinstance(cell, str) and len(cell) > max_cell and "data:image/" not in cell:
                faults.add(row.number, f"{key!r} is over the limit of {max_cell:,} characters for a cell")
                break
        else:
            yield row
    if problems is None:
        faults.raise_any()


def _rows(
    path: Path, columns: Columns, problems: Problems, sheet: str | None, formulas_as_text: bool
) -> Iterator[Row]:
    if path.is_dir() or SHARD.fullmatch(path.name):
        records = (record for file in files_of(path) for _, record in arrow_records(file, problems))
        return rows_of_records(enumerate(records, 1), columns, problems)
    # By content: files get renamed, and many a ".json" file is JSON Lines.
    head = first_bytes(path)
    if head.startswith(b"PK\x03\x04"):
        return read_workbook(path, columns, problems, sheet, formulas_as_text)
    if head.startswith(b"PAR1"):
        return rows_of_records(arrow_records(path, problems), columns, problems)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path}: is an old .xls workbook, or has a password. Save it as a plain .xlsx.")
    if head.startswith(b"\x1f\x8b"):
        raise DataError(f"{path}: is compressed with gzip. Unpack it first.")
    with open_text(path) as stream:
        start = stream.read(4096).lstrip("\ufeff \t\n")
    if start.startswith("{") or path.suffix.lower() in (".jsonl", ".json", ".ndjson"):
        return rows_of_records(json_records(path, problems), columns, problems)
    return read_delimited(path, columns, problems)
