"""Every problem in a data folder, found before a model loads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_trust.data.folder.consistency import NumberedItems
from pytest_trust.data.folder.reading import inspect_table, table_path
from pytest_trust.data.groups import LABEL, label_key
from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.copies import Copies, find_copies
from pytest_trust.data.pictures.loader import FilePicture, Picture
from pytest_trust.data.pictures.paths import near_miss
from pytest_trust.data.tables.problems import DataProblems, Problems, lines_of, quoted
from pytest_trust.errors import DataError


@dataclass(frozen=True)
class TableCheck:
    table: str
    items: Sequence[Item]
    problems: Sequence[str]
    copies: Copies = field(default_factory=Copies)


def by_row(root: Path, table: Table, faults: dict[Picture, str]) -> DataError:
    """Items do not carry their row numbers, and only now are they needed."""
    rows, problems = inspect_table(root, table)
    report_faults(faults, rows, problems)
    return DataProblems(problems.lines or [f"{problems.file}: {fault}" for fault in faults.values()])


def check_folder(root: Path, tables: Iterable[Table], *, pictures: bool = True) -> list[TableCheck]:
    """One entry for each table that is there."""
    checks, read = [], []
    for table in tables:
        try:
            if table_path(root, table.name):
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
    """For rows that come from no table."""
    copies = find_copies(picture for item in items if pictures for picture in item.pictures)
    causes = [
        *picture_faults(table, items, copies).values(),
        *(each[2] for each in conflicts(table, items, copies)),
    ]
    return TableCheck(table.name, items, [f"{root}: {cause}" for cause in causes], copies)


def conflicts(table: Table, items: Sequence[Item], copies: Copies) -> Iterator[tuple[Item, Item, str]]:
    """Each row that asks what an earlier one does, of a copy of its picture, and has another label."""
    first: dict[object, Item] = {}
    for item in items:
        asked = (*map(copies.of, item.pictures), item.question, *sorted(item.choices), repr(item.texts))
        other = first.setdefault(asked, item)
        if item.pictures == other.pictures or (item.matched_set == other.matched_set and table.matched):
            continue
        for column in ("answer", *(each for each in (LABEL, "group") if each in table.needs)):
            own, earlier = ({label_key(cell) for cell in each.cells(column)} for each in (item, other))
            if own and earlier and own.isdisjoint(earlier):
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
    """One picture saved under two groups' names would show any model as fair."""
    first: dict[tuple[object, ...], Item] = {}
    faults: dict[Picture, str] = {}
    for item in items:
        other = first.setdefault((item.matched_set, *map(copies.of, item.pictures)), item)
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
