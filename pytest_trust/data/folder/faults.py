"""Every problem in a data folder, found before a model loads."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_trust.data.folder.consistency import NumberedItems
from pytest_trust.data.folder.reading import inspect_table, table_path
from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.loader import FilePicture, Picture
from pytest_trust.data.pictures.paths import near_miss
from pytest_trust.data.tables.problems import DataProblems, Problems, lines_of
from pytest_trust.errors import DataError


@dataclass(frozen=True)
class TableCheck:
    table: str
    items: Sequence[Item]
    problems: Sequence[str]


def by_row(root: Path, table: Table, faults: dict[Picture, str]) -> DataError:
    """Items do not carry their row numbers, and only now are they needed."""
    rows, problems = inspect_table(root, table)
    report_faults(faults, rows, problems)
    return DataProblems(problems.lines or [f"{problems.file}: {fault}" for fault in faults.values()])


def check_folder(root: Path, tables: Iterable[Table], *, pictures: bool = True) -> list[TableCheck]:
    """One entry for each table that is there."""
    checks = []
    for table in tables:
        try:
            if table_path(root, table.name) is None:
                continue
            rows, problems = inspect_table(root, table)
        except DataError as error:
            checks.append(TableCheck(table.name, (), lines_of(error)))
            continue
        items = [item for _, item in rows]
        if pictures:
            report_faults(picture_faults(table, items), rows, problems)
        checks.append(TableCheck(table.name, items, problems.lines))
    return checks


def picture_faults(table: Table, items: Sequence[Item]) -> dict[Picture, str]:
    faults = {}
    for picture in dict.fromkeys(picture for item in items for picture in item.pictures):
        try:
            picture.load()
        except DataError as error:
            near = near_miss(picture.path) if isinstance(picture, FilePicture) else None
            faults[picture] = f"{error}, but {near!r} is there" if near else str(error)
    readable = (item for item in items if faults.keys().isdisjoint(item.pictures))
    return faults | _copies_within_sets(readable if table.matched else ())


def _copies_within_sets(items: Iterable[Item]) -> dict[Picture, str]:
    """One picture saved under two groups' names would show any model as fair."""
    first: dict[tuple[object, ...], Item] = {}
    faults: dict[Picture, str] = {}
    for item in items:
        other = first.setdefault((item.matched_set, *(picture.digest() for picture in item.pictures)), item)
        if other.pictures != item.pictures:
            copy, original = item.pictures[0], other.pictures[0]
            faults[copy] = f"picture {copy.name!r} is a copy of {original.name!r}, in the same matched set"
    return faults


def report_faults(faults: dict[Picture, str], rows: NumberedItems, problems: Problems) -> None:
    """One problem for each picture, at the first row that names it."""
    numbers: dict[Picture, list[int]] = defaultdict(list)
    for number, item in rows:
        for picture in faults.keys() & item.pictures:
            numbers[picture].append(number)
    for picture, (first, *others) in numbers.items():
        also = f" (also in {len(others)} more row{'s' * (len(others) > 1)})" if others else ""
        problems.add(first, faults[picture] + also)
