"""CSV and TSV."""

import csv
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from pytest_trust.data.tables.grid import HEADER_SEARCH_ROWS, Columns, Line, Row, rows_under_header
from pytest_trust.data.tables.problems import Problems
from pytest_trust.errors import DataError
from pytest_trust.textfiles import open_text

SEPARATORS = ",;\t|"
MAX_FIELD = 100_000_000  # room for a picture in base64


def read_delimited(path: Path, columns: Columns, problems: Problems) -> Iterator[Row]:
    # The limit belongs to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    with open_text(path) as stream:
        separator = _separator(list(islice(stream, HEADER_SEARCH_ROWS)), columns)
        stream.seek(0)
        yield from rows_under_header(_lines(stream, separator, path), columns, problems)


def _separator(head: list[str], columns: Columns) -> str:
    """The separator under which the header has the required columns, or else lacks the fewest.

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
