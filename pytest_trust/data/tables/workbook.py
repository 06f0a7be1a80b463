"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from pytest_trust.data.tables.cells import Money, as_text
from pytest_trust.data.tables.grid import (
    HEADER_SEARCH_ROWS,
    Columns,
    Line,
    Problems,
    Row,
    looks_like_data,
    rows_under_header,
)
from pytest_trust.errors import DataError, unknown_name

MAX_UNPACKED_BYTES = 500_000_000
_CURRENCY = re.compile(r"[$€£¥₹₩]|\b(?:USD|EUR|GBP|JPY|CHF|CNY|INR)\b")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(
    rb'<c r="[A-Z]+(\d+)"(?![^>]*t="str")[^>]*><f[^>]*>(?:[^<]*</f>)?(?:<v ?/>|<v>(0?)</v>)?</c>'
)
# XlsxWriter calculates nothing, stores 0 for every formula, and asks the spreadsheet to calculate.
_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_UNCALCULATED = (
    "a formula has no stored value. Open the file in a spreadsheet and save it. "
    "If it is text that begins with =, write the table as CSV or JSON Lines."
)
SET_ASIDE = "_"  # begins the name of a sheet that is not to be read


def read_workbook(
    path: Path, columns: Columns, problems: Problems, sheet: str | None, formulas_as_text: bool
) -> Iterator[Row]:
    import openpyxl

    with ExitStack() as stack:
        try:
            archive = stack.enter_context(zipfile.ZipFile(path))
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise DataError(f"{path}: unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes")
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
                book = openpyxl.load_workbook(
                    stack.enter_context(path.open("rb")), read_only=True, data_only=not formulas_as_text
                )
            chosen = _choose(book.worksheets, path, columns, sheet)
            markup = archive.read(chosen._worksheet_path)
            zero_is_none = _NEVER_CALCULATED.search(archive.read("xl/workbook.xml"))
            formulas = () if formulas_as_text else _FORMULA.findall(markup)
            for row in dict.fromkeys(row for row, zero in formulas if zero_is_none or not zero):
                problems.add(int(row), _UNCALCULATED)
            merged = [found.decode() for found in _MERGED.findall(markup)]
            del markup
            yield from rows_under_header(_filled_down(_lines(chosen), merged), columns, problems)
        except DataError:
            raise
        except Exception as error:  # zipfile, the XML parser and openpyxl each raise their own types
            raise DataError(f"{path}: is not a readable .xlsx workbook ({error})") from None


def _choose(sheets: list[Any], path: Path, columns: Columns, name: str | None) -> Any:
    by_name = {sheet.title: sheet for sheet in sheets}
    if name is not None:
        if name not in by_name:
            raise DataError(f"{path}: {unknown_name('sheet', name, by_name)}")
        return by_name[name]
    candidates = [sheet for sheet in sheets if not sheet.title.startswith(SET_ASIDE)] or sheets
    heads = {sheet: list(islice(_lines(sheet), HEADER_SEARCH_ROWS)) for sheet in candidates}
    tables = [sheet for sheet, head in heads.items() if columns.header_position(head) is not None]
    named = [sheet for sheet in tables if sheet.title.casefold() == path.stem.casefold()]
    chosen = min(named or tables or heads, key=lambda sheet: sheet.sheet_state != "visible")
    for sheet, head in heads.items():
        # With no required column, any note passes for a header.
        is_table = sheet in tables and (columns.required or (not named and sheet.sheet_state == "visible"))
        rows = [looks_like_data(cells) for _, cells in head if any(map(as_text, cells))]
        if tables and sheet is not chosen and (is_table or 2 * sum(rows) >= max(len(rows), 1)):
            raise DataError(
                f"{path}: several sheets hold rows ({chosen.title!r} and {sheet.title!r}), and one is read. "
                f"Join them, or begin the name of the one to leave out with {SET_ASIDE}."
            )
    return chosen


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some writers state them wrongly, and rows would be cut off
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_shown(cell) for cell in cells]


def _shown(cell: Any) -> Any:
    """Returns the cell's value, or its text where the number's format is part of what was typed."""
    value = cell.value
    if cell.data_type == "f" and hasattr(value, "text"):  # an array formula
        return f"{{{value.text}}}"
    if isinstance(value, str):
        return value.replace("_x000D_", "")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    # A spreadsheet keeps 15 digits. As a float, a longer number is refused where it matters.
    return float(value) if abs(value) >= 1e15 else _formatter(cell.number_format)(value)


@cache
def _formatter(number_format: str) -> Callable[[float], object]:
    if number_format.endswith("%"):
        return lambda value: f"{value * 100:.12g}%"
    if re.fullmatch("00+", number_format):
        return lambda value: f"{value:0{len(number_format)}.0f}"
    if currency := _CURRENCY.search(re.sub(r"\[\$-\w+\]|\[\$", "", number_format)):
        return lambda value: Money(value, currency[0])
    return lambda value: value


def _filled_down(lines: Iterator[Line], merged: list[str]) -> Iterator[Line]:
    """Gives a cell that is merged down a column to each of its rows."""
    from openpyxl.utils import range_boundaries

    starts: dict[int, list[tuple[int, int]]] = {}
    for left, top, _, bottom in map(range_boundaries, merged):
        starts.setdefault(top, []).append((left - 1, bottom))
    carried: dict[int, tuple[int, Any]] = {}
    for number, found in lines:
        cells = list(found)
        for column, (bottom, value) in carried.items():
            if number <= bottom:
                cells += [None] * (column + 1 - len(cells))
                cells[column] = value
        for column, bottom in starts.get(number, ()):
            carried[column] = (bottom, cells[column] if column < len(cells) else None)
        yield number, cells
