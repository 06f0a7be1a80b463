"""A data folder: one file for each table, beside the pictures that it names."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from pytest_trust.data.folder.consistency import (
    NumberedItems,
    check_alternatives,
    check_column_names,
    check_ids,
    check_matched_sets,
)
from pytest_trust.data.folder.rows import ALIASES, RowReader, content_id, required_columns, was_split
from pytest_trust.data.groups import LABEL, LABEL_INDEX, check_group_counts, columns_in, unify_spellings
from pytest_trust.data.items import Item, Table
from pytest_trust.data.tables.cells import as_text, column_key
from pytest_trust.data.tables.problems import Problems
from pytest_trust.data.tables.reader import SUFFIXES, Row, read_rows
from pytest_trust.data.tables.records import ClassName
from pytest_trust.errors import DataError

# Tables that are never read. Passing over one in silence would leave its rows out.
OTHER_SUFFIXES = (
    ".xls",
    ".xlsm",
    ".ods",
    ".numbers",
    ".arrow",
    ".feather",
    ".csv.gz",
    ".tsv.gz",
    ".jsonl.gz",
)
_UNREAD_SUFFIXES = (*OTHER_SUFFIXES, ".json", ".ndjson", ".txt", ".csv.txt", ".jsonl.txt")


def table_path(root: Path, table: str) -> Path | None:
    """The table's file, in whichever format. `My_Table.CSV` counts as `my-table.csv`."""
    try:
        files = sorted(root.iterdir())
    except OSError as error:
        raise DataError(f"{root}: cannot be read as a data folder: {error.strerror}") from None
    endings = {
        path: "." + path.name.lower().partition(".")[2]
        for path in files
        if column_key(path.name.partition(".")[0]) == column_key(table)
    }
    found = [path for path, ending in endings.items() if ending in SUFFIXES]
    if len(found) > 1:
        raise DataError(
            f"{root}: {' and '.join(path.name for path in found)} are both the {table} table. Keep one."
        )
    unread = [path for path, ending in endings.items() if ending in _UNREAD_SUFFIXES]
    if unread and not found:
        raise DataError(f"{unread[0]}: a table's name must end in one of {', '.join(SUFFIXES)}")
    return found[0] if found else None


def read_table(root: Path, table: Table, attributes: Collection[str] = ()) -> list[Item]:
    """The table's checked rows. Opens no picture. Raises one DataError for all that is wrong."""
    rows, problems = inspect_table(root, table, attributes)
    problems.raise_any()
    return [item for _, item in rows]


def inspect_table(
    root: Path, table: Table, attributes: Collection[str] = ()
) -> tuple[NumberedItems, Problems]:
    """The rows as far as they can be read, each with its number, and their problems."""
    path = table_path(root, table.name)
    if path is None:
        raise DataError(
            f"{root}: has no {table.name} table ({table.name}.jsonl, or {', '.join(SUFFIXES[1:])})"
        )
    problems = Problems(path)
    rows = read_rows(path, required_columns(table), aliases=ALIASES, problems=problems)
    return items_from(rows, table, root, problems, attributes), problems


def items_from(
    rows: Iterable[Row], table: Table, folder: Path, problems: Problems, attributes: Collection[str] = ()
) -> NumberedItems:
    """`attributes` are those that groups will be compared by."""
    reader = RowReader(table, folder, columns_in(attributes))
    items: NumberedItems = []
    columns: set[str] = set()
    split: dict[int, str] = {}
    try:
        for row in rows:
            label = row.cells.get(LABEL)
            if isinstance(label, ClassName) and LABEL in table.needs:
                row.cells.setdefault(LABEL_INDEX, label.number)
            item, causes = reader.read(row)
            items.append((row.number, item))
            columns.update(row.cells)
            if was_split(row, item):
                split[row.number] = as_text(row.cells["answer"])
            for cause in causes:
                problems.add(row.number, cause)
    except DataError as error:
        # Rows that were never reached would make every check between rows complain.
        if not items:
            raise
        problems.add_error(error)
        return items
    if not items and not problems:
        raise DataError(f"{problems.file}: has no rows")
    check_column_names(columns, problems)
    check_alternatives(items, split, table, problems)
    plain = [item for _, item in items]
    unify_spellings(plain)
    check_group_counts(plain, attributes, problems.file)
    unnamed = {number for number, item in items if not item.id}
    # The cells that a prompt quotes count only where they must, so that a new prompt keeps the ids.
    uses = Counter(content_id(item) for item in plain if item.texts and not item.id)

    def named(item: Item) -> Item:
        return replace(item, id=content_id(item, quoting=bool(uses) and uses[content_id(item)] > 1))

    items = [(number, item if item.id else named(item)) for number, item in items]
    asked = [row for row in items if (row[1].question or not table.has_questions) and row[1].pictures]
    check_ids(asked, unnamed, problems)
    if table.matched:
        check_matched_sets(items, problems)
    return items
