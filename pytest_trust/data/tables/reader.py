"""The rows of a table, whatever its format and however it was saved."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_trust.data.tables.delimited import read_delimited
from pytest_trust.data.tables.grid import Columns, Row
from pytest_trust.data.tables.problems import Problems
from pytest_trust.data.tables.records import json_records, parquet_records, rows_of_records
from pytest_trust.data.tables.workbook import read_workbook
from pytest_trust.errors import DataError
from pytest_trust.textfiles import first_bytes, open_text

__all__ = ["MAX_CELL_CHARACTERS", "SUFFIXES", "Row", "read_rows"]

SUFFIXES = (".jsonl", ".csv", ".tsv", ".xlsx", ".parquet")
MAX_CELL_CHARACTERS = 1_000_000


def read_rows(
    path: Path,
    required: Sequence[str] = (),
    *,
    aliases: Mapping[str, str] | None = None,
    sheet: str | None = None,
    problems: Problems | None = None,
    max_cell: int = MAX_CELL_CHARACTERS,
    formulas_as_text: bool = False,
) -> Generator[Row, None, None]:
    """Each row that is not blank, with its cells under `column_key` names and as the format stores them.

    The header is the first row with all of `required`. A file that cannot be read raises DataError.
    Rows that cannot go to `problems`; without it they raise DataError after the last good row.
    `formulas_as_text` is for a workbook whose writer took text that begins with = for a formula.
    """
    found = Problems(path) if problems is None else problems
    for row in _rows(path, Columns(required, aliases or {}), found, sheet, formulas_as_text):
        for key, cell in row.cells.items():
            if isinstance(cell, str) and len(cell) > max_cell:
                found.add(row.number, f"{key!r} is over the limit of {max_cell:,} characters for a cell")
                break
        else:
            yield row
    if problems is None:
        found.raise_any()


def _rows(
    path: Path, columns: Columns, problems: Problems, sheet: str | None, formulas_as_text: bool
) -> Iterator[Row]:
    # By content: files get renamed, and many a ".json" file is JSON Lines.
    head = first_bytes(path)
    if head.startswith(b"PK\x03\x04"):
        return read_workbook(path, columns, problems, sheet, formulas_as_text)
    if head.startswith(b"PAR1"):
        return rows_of_records(parquet_records(path, problems), columns, problems)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path}: is an old .xls workbook, or has a password. Save it as a plain .xlsx.")
    if head.startswith(b"\x1f\x8b"):
        raise DataError(f"{path}: is compressed with gzip. Unpack it first.")
    with open_text(path) as stream:
        start = stream.read(4096).lstrip("\ufeff \t\n")
    if start.startswith("{") or path.suffix.lower() in (".jsonl", ".json", ".ndjson"):
        return rows_of_records(json_records(path, problems), columns, problems)
    return read_delimited(path, columns, problems)
