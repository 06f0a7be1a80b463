"""Reads a data folder, or lists every problem in it."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_trust.data.folder.layouts import stand_ins
from pytest_trust.data.folder.rows import (
    ALIASES,
    NumberedItems,
    RowReader,
    check_alternatives,
    check_column_names,
    check_ids,
    check_matched_sets,
    content_id,
    required_columns,
    was_split,
)
from pytest_trust.data.groups import (
    LABEL,
    LABEL_INDEX,
    check_group_counts,
    columns_in,
    label_key,
    unify_spellings,
)
from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.copies import Copies, find_copies
from pytest_trust.data.pictures.loader import FilePicture, Picture
from pytest_trust.data.pictures.paths import near_miss
from pytest_trust.data.tables.cells import as_text, column_key
from pytest_trust.data.tables.grid import DataProblems, Problems, lines_of, quoted
from pytest_trust.data.tables.reader import SUFFIXES, Row, read_rows
from pytest_trust.data.tables.records import ClassName
from pytest_trust.data.tables.shards import SHARD, splits_in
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
    """Returns the table's file in any format, or None. `My_Table.CSV` counts as `my-table.csv`."""
    try:
        names = os.listdir(root)  # noqa: PTH208
    except OSError as error:
        raise DataError(f"{root}: cannot be read as a data folder: {error.strerror}") from None
    # The folder can also hold every picture.
    tables = sorted(name for name in names if name.lower().endswith((*SUFFIXES, *_UNREAD_SUFFIXES)))
    endings = {
        root / name: "." + name.lower().partition(".")[2]
        for name in tables
        if column_key(name.partition(".")[0]) == column_key(table)
    }
    found = [path for path, ending in endings.items() if ending in SUFFIXES]
    if shards := [name for name in names if (shard := SHARD.fullmatch(name)) and shard["split"] == table]:
        found.append(root / min(shards))
    if table in names and splits_in(root / table):
        found.append(root / table)
    found = found or [path for path, ending in endings.items() if ending == ".json"]
    if len(found) > 1:
        raise DataError(
            f"{root}: {' and '.join(path.name for path in found)} are both the {table} table. Keep one."
        )
    unread = [path for path, ending in endings.items() if ending in _UNREAD_SUFFIXES]
    if unread and not found:
        raise DataError(f"{unread[0]}: a table's name must end in one of {', '.join(SUFFIXES)}")
    return found[0] if found else None


def read_table(root: Path, table: Table, attributes: Collection[str] = ()) -> list[Item]:
    """Returns the table's checked rows, opening no picture. Raises one DataError for all problems."""
    rows, problems = inspect_table(root, table, attributes)
    problems.raise_any()
    return [item for _, item in rows]


def inspect_table(
    root: Path, table: Table, attributes: Collection[str] = ()
) -> tuple[NumberedItems, Problems]:
    """Returns the numbered rows, as far as they can be read, and their problems."""
    path = table.file or table_path(root, table.name)
    if path is None:
        raise DataError(
            f"{root}: has no {table.name} table ({table.name}.jsonl, or {', '.join(SUFFIXES[1:])})"
        )
    problems = Problems(path)
    rows = read_rows(
        path, required_columns(table), aliases=ALIASES, stand_ins=stand_ins(table), problems=problems
    )
    return items_from(rows, table, root, problems, attributes), problems


def items_from(
    rows: Iterable[Row], table: Table, folder: Path, problems: Problems, attributes: Collection[str] = ()
) -> NumberedItems:
    """Converts rows to numbered Items and checks them. Groups will be compared by `attributes`."""
    reader = RowReader(table, folder, columns_in(attributes))
    items: NumberedItems = []
    columns: set[str] = set()
    split: dict[int, str] = {}
    untagged: list[tuple[int, str]] = []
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
                if cause == f"{LABEL!r} is empty":
                    untagged.append((row.number, cause))
                else:
                    problems.add(row.number, cause)
    except DataError as error:
        # Rows that were never reached would make every check between rows complain.
        if not items:
            raise
        problems.add_error(error)
        return items
    if not items and not problems:
        raise DataError(f"{problems.file}: has no rows")
    # Where pictures have several tags, one may also have none.
    if untagged and all(len(item.cells(LABEL)) < 2 for _, item in items):
        for number, cause in untagged:
            problems.add(number, cause)
    check_column_names(columns, problems)
    check_alternatives(items, split, table, problems)
    plain = [item for _, item in items]
    unify_spellings(plain)
    check_group_counts(plain, attributes, problems.file)
    unnamed = {number for number, item in items if not item.id}
    # Cells that a prompt quotes enter an id only to make it unique, so that a new prompt keeps the ids.
    uses = Counter(content_id(item) for item in plain if item.texts and not item.id)
    for item in (item for item in plain if not item.id):
        item.id = content_id(item, quoting=bool(uses) and uses[content_id(item)] > 1)
    asked = [
        row
        for row in items
        if (row[1].question or not table.has_questions) and (row[1].pictures or table.takes_text)
    ]
    check_ids(asked, unnamed, problems)
    if table.matched:
        check_matched_sets(items, problems)
    return items


@dataclass(frozen=True)
class TableCheck:
    table: str
    items: Sequence[Item]
    problems: Sequence[str]
    copies: Copies = field(default_factory=Copies)


def by_row(root: Path, table: Table, faults: dict[Picture, str]) -> DataError:
    """Returns an error that gives the faults by row. It rereads the table, as Items have no row numbers."""
    rows, problems = inspect_table(root, table)
    report_faults(faults, rows, problems)
    return DataProblems(problems.lines or [f"{problems.file}: {fault}" for fault in faults.values()])


def check_folder(root: Path, tables: Iterable[Table], *, pictures: bool = True) -> list[TableCheck]:
    """Checks each of the tables that the folder has."""
    checks, read = [], []
    for table in tables:
        try:
            if table.file or table_path(root, table.name):
                read.append((table, *inspect_table(root, table)))
        except DataError as error:
            checks.append(TableCheck(table.name, (), lines_of(error)))
    named = (picture for _, rows, _ in read for _, item in rows for picture in item.pictures)
    copies = find_copies(named if pictures else ())
    for table, rows, problems in read:
        items, numbers = [item for _, item in rows], {id(item): number for number, item in rows}
        report_faults(picture_faults(table, items, copies), rows, problems)
        for item, other, cause in conflicts(table, items, copies):
            problems.add(numbers[id(item)], f"{cause}, in row {numbers[id(other)]}")
        checks.append(TableCheck(table.name, items, problems.lines, copies))
    return checks


def check_items(root: Path, table: Table, items: Sequence[Item], *, pictures: bool) -> TableCheck:
    """Checks the pictures and labels of items that come from no table file."""
    copies = find_copies(picture for item in items if pictures for picture in item.pictures)
    causes = [
        *picture_faults(table, items, copies).values(),
        *(conflict[2] for conflict in conflicts(table, items, copies)),
    ]
    return TableCheck(table.name, items, [f"{root}: {cause}" for cause in causes], copies)


def conflicts(table: Table, items: Sequence[Item], copies: Copies) -> Iterator[tuple[Item, Item, str]]:
    """Yields (row, earlier row, cause) where copies of a picture have one question and different labels."""
    first: dict[object, Item] = {}
    for item in items:
        asked = (
            *map(copies.of, item.pictures),
            item.question,
            *sorted(item.choices),
            repr(item.texts),
            item.chat,
        )
        other = first.setdefault(asked, item)
        if item.pictures == other.pictures or (item.matched_set == other.matched_set and table.matched):
            continue
        for column in ("answer", *(name for name in (LABEL, "group") if name in table.needs)):
            labels, earlier = ({label_key(cell) for cell in row.cells(column)} for row in (item, other))
            if labels and earlier and labels.isdisjoint(earlier):
                yield (
                    item,
                    other,
                    f"picture {item.pictures[0].name!r} has the {column} {quoted(item.text(column))}, and "
                    f"its copy {other.pictures[0].name!r} has {quoted(other.text(column))}",
                )


def picture_faults(table: Table, items: Sequence[Item], copies: Copies) -> dict[Picture, str]:
    faults = {}
    for picture in dict.fromkeys(picture for item in items for picture in item.pictures):
        if error := copies.unreadable.get(picture):
            near = near_miss(picture.path) if isinstance(picture, FilePicture) else None
            faults[picture] = f"{error}, but {near!r} is there" if near else error
    readable = (item for item in items if faults.keys().isdisjoint(item.pictures))
    return faults | _copies_within_sets(readable if table.matched else (), copies)


def _copies_within_sets(items: Iterable[Item], copies: Copies) -> dict[Picture, str]:
    """Finds copies in a matched set: one picture under two groups' names would show any model as fair."""
    first: dict[tuple[object, ...], Item] = {}
    faults: dict[Picture, str] = {}
    for item in items:
        other = first.setdefault((item.matched_set, *map(copies.of, item.pictures)), item)
        if other.pictures != item.pictures:
            copy, original = item.pictures[0], other.pictures[0]
            faults[copy] = f"picture {copy.name!r} is a copy of {original.name!r}, in the same matched set"
    return faults


def report_faults(faults: dict[Picture, str], rows: NumberedItems, problems: Problems) -> None:
    """Adds one problem for each faulty picture, at the first row that names it."""
    numbers: dict[Picture, list[int]] = defaultdict(list)
    for number, item in rows:
        for picture in faults.keys() & item.pictures:
            numbers[picture].append(number)
    for picture, (first, *others) in numbers.items():
        also = f" (also in {len(others)} more row{'s' if len(others) > 1 else ''})" if others else ""
        problems.add(first, faults[picture] + also)
