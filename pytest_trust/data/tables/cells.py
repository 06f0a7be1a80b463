"""What a cell means, whichever program saved it."""

import datetime
import json
import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, TypeVar

from pytest_trust.textfiles import TooDeep, parse_json, parse_literal

T = TypeVar("T")

SEPARATORS = "\n|;"  # between the values in one cell of a sheet

_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_ELEMENT = re.compile(rf"""\s*(?:(?:np\.str_\()?({_STRING})\)?|([-+]?\d[\d.]*|True|False))\s*,?""", re.DOTALL)
_QUOTED_LIST = re.compile(r"""\[\s*["'“‘„]""")
_STRAIGHT_QUOTES = str.maketrans("“”„‘’", '"""\'\'')
_INVISIBLE = str.maketrans({"\ufeff": None, "\u200b": None, "\xa0": " ", "\u202f": " "})
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+(1[1-9]|2\d)")  # as a spreadsheet shows 12 digits or more
_SPREADSHEET_ERROR = re.compile(
    r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|ERROR!|CALC!|FIELD!|BLOCKED!|GETTING_DATA"
    # A CSV file has them in the language of the program that saved it.
    r"|NV|N/[BD]|¡?(DIV/0|REF|VALOR|NUM)!|(WERT|BEZUG|ZAHL|VALEUR|NOMBRE|VALORE|RIF|WAARDE|VERW|DEEL/0)!"
    r"|¿?(NOM|NOME|NOMBRE|NAAM)\?)|Err:5\d\d"
)


class CellError(Exception):
    """A cell cannot be read. The message goes after the column's name, and never quotes the cell."""


class Money(float):
    """A workbook's number with the currency of its format. It is a plain number unless that is asked for."""

    currency: str

    def __new__(cls, value: float, currency: str) -> "Money":
        money = super().__new__(cls, value)
        money.currency = currency
        return money

    def written(self) -> str:
        return f"{as_text(self)} {self.currency}"


def read_cell(cells: Mapping[str, Any], column: str, read: Callable[[Any], T]) -> T:
    """Applies `read` to one cell of a row, and puts the column's name before any CellError."""
    try:
        return read(cells.get(column))
    except CellError as error:
        raise CellError(f"{column!r} {error}") from None


def needed(cells: Mapping[str, Any], column: str, read: Callable[[Any], T | None]) -> T:
    value = read_cell(cells, column, read)
    if not value:
        raise CellError(f"{column!r} is empty")
    return value


def needed_text(cells: Mapping[str, Any], column: str) -> str:
    return needed(cells, column, exact_text)


def column_key(name: object) -> str:
    """Normalises a column's name: `Skin Tone `, `skin-tone` and `SKIN_TONE` become `skin_tone`."""
    return re.sub(r"[\s/_-]+", "_", as_text(name).casefold()).strip("_")


def as_text(cell: Any) -> str:
    """Returns any cell as trimmed text. Empty is "", and `None` or `NA` written out are ordinary words."""
    if isinstance(cell, str):
        if not cell.isascii():
            # JSON can hold half of a surrogate pair, which no file or terminal can.
            whole = cell.encode("utf-8", "replace").decode()
            cell = unicodedata.normalize("NFC", whole.translate(_INVISIBLE))
        return cell.replace("\r\n", "\n").strip()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        return as_text(cell.decode("utf-8", "replace"))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


def exact_text(cell: Any) -> str:
    """Like `as_text`, for a cell that is scored or joined on. Refuses what a spreadsheet has spoilt."""
    if isinstance(cell, list | dict):
        raise CellError("must be a single value, not a list or an object")
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        raise CellError("is stored as a date or time, so its wording is lost: format the column as text")
    text = as_text(cell)
    if (isinstance(cell, float) and abs(cell) >= 1e15) or _ROUNDED_NUMBER.fullmatch(text):
        raise CellError("is a long number that a spreadsheet has rounded: format the column as text")
    refuse_spreadsheet_error(text)
    return text


def refuse_spreadsheet_error(text: str) -> None:
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise CellError(f"holds the spreadsheet error {text}")


def as_id(cell: Any) -> str:
    """Normalises an id, so that `7`, `"7"` and pandas' `7.0` are equal."""
    text = exact_text(cell)
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def written_list(cell: Any) -> list[Any] | None:
    """Returns the elements of a list, or of one printed by JSON, Python or NumPy. None for other cells."""
    if isinstance(cell, list):
        return cell
    if not isinstance(cell, str) or not cell.lstrip().startswith("["):
        return None
    text = as_text(cell)
    for spelling in (text, text.translate(_STRAIGHT_QUOTES)):
        elements = _elements(spelling)
        if elements is not None:
            return elements
    if _QUOTED_LIST.match(text):
        raise CellError('starts like a list and is not one: write it as ["first", "second"]')
    return None


def _elements(text: str) -> list[Any] | None:
    try:
        return list(parse_json(text, parse_float=Decimal))
    except TooDeep as error:
        raise CellError(f"cannot be read: {error}") from None
    except ValueError:
        if not text.endswith("]"):
            return None
    # One by one: NumPy prints no commas, and Python would join such strings into one.
    inside, position, elements = text[1:-1].strip(), 0, []
    while position < len(inside):
        found = _ELEMENT.match(inside, position)
        if not found:
            return None
        try:
            elements.append(parse_literal(found[1]) if found[1] else found[2])
        except ValueError:
            return None
        position = found.end()
    return elements


def elements_of(cell: Any, separators: str = "") -> list[str]:
    """Returns the values in a cell. Plain text is split at the first of `separators` that it holds."""
    elements = written_list(cell)
    if elements is None:
        text = exact_text(cell)
        separator = next((mark for mark in separators if mark in text), None)
        elements = text.split(separator) if separator else [text]
    return [as_text(value) if isinstance(value, str) else exact_text(value) for value in elements]


def as_list(cell: Any, separators: str = "") -> tuple[str, ...]:
    """Returns the values in a cell that are not empty."""
    return tuple(filter(None, elements_of(cell, separators)))
