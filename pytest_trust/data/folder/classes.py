"""A classifier's data with no table of ours: a folder for each class, or Hugging Face's metadata files."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pytest_trust.config.schema import VisionOptions
from pytest_trust.data.anonymity import short_hash
from pytest_trust.data.contents import Contents, Query
from pytest_trust.data.folder.accounting import SET_ASIDE, Files, names_pictures
from pytest_trust.data.folder.reading import TableCheck, check_items, items_from
from pytest_trust.data.folder.rows import ALIASES
from pytest_trust.data.groups import LABEL, check_group_counts, unify_spellings
from pytest_trust.data.items import Item, Table
from pytest_trust.data.language import load_language
from pytest_trust.data.people.layouts import layout_of
from pytest_trust.data.pictures.loader import FilePicture, file_suffix, is_named_as_picture
from pytest_trust.data.pictures.paths import picture_at
from pytest_trust.data.tables.cells import CellError, as_text
from pytest_trust.data.tables.grid import DataProblems, Problems, lines_of
from pytest_trust.data.tables.reader import SUFFIXES, Row, read_rows
from pytest_trust.errors import DataError

_SPLIT = r"(?:train|test)(?:ing)?|val(?:id(?:ation)?)?|dev|eval(?:uation)?|holdout|pred"
_IS_SPLIT, _NAMES_SPLIT = re.compile(_SPLIT), re.compile(rf"(?<![a-z])(?:{_SPLIT})(?:set|data)?(?![a-z])")


def is_class_data(root: Path) -> bool:
    files = Files(root)
    folders, loose = files.listing()
    with_pictures = [
        folder for folder in folders if any(not _fault(root, name) for name in files.under(folder))
    ]
    beside = (name for picture in with_pictures for name in files.listing(picture)[1])
    return len(with_pictures) > 1 or any(map(_is_metadata, loose)) or any(map(_is_metadata, beside))


def read_classes(query: Query, table: Table) -> Contents:
    """Reads a classifier's folder. A file that is not a row's picture, metadata or ignored is an error."""
    assert query.root is not None
    files = Files(query.root.resolve())
    root, (folders, loose) = files.root, files.listing()
    held = {folder: list(files.under(folder)) for folder in folders if not _holds_a_report(root / folder)}
    names = [*loose, *(name for some in held.values() for name in some)]
    metadata = [name for name in names if _is_metadata(name)]
    faults = {name: _fault(root, name) for name in names if not _is_metadata(name)}
    pictures = [name for name, fault in faults.items() if not fault]

    rows = [row for name in metadata for row in _described(files, name, table, query)]
    by_folder = not rows or any(not row.cells(LABEL) for row in rows)
    _refuse_splits(query.root, pictures, by_folder=by_folder)
    if not metadata:
        rows = [_undescribed(root, name, table) for name in pictures if "/" in name]
    used = {picture.path for row in rows for picture in row.pictures if isinstance(picture, FilePicture)}

    unused = f"is in no row of {' or '.join(metadata)}" if metadata else "is in no class's folder"
    causes = [f"picture {name!r} {unused}" for name in pictures if root / name not in used]
    # The root may also hold the user's code and config.
    causes += [fault for name, fault in faults.items() if fault and "/" in name]
    causes += [
        f"the table {name!r} is not read: labels and attributes go in metadata.csv or {table.name}.csv"
        for name in loose
        if faults.get(name) and names_pictures(root / name)
    ]
    causes += [f"the folder {name!r} is empty" for name, some in held.items() if by_folder and not some]
    if causes:
        raise DataProblems([f"{query.root}: {cause.removesuffix('.')}. {SET_ASIDE}" for cause in causes])
    rows = [row if row.cells(LABEL) else _with_its_folder(row, query.root) for row in rows]
    if len({row.id for row in rows}) < len(rows):
        raise DataError(f"{query.root}: {' and '.join(metadata)} list the same picture, or the same id")
    unify_spellings(rows)
    check_group_counts(rows, query.attributes, query.root)
    return Contents(table, query, root.name, rows)


def check_classes(root: Path, table: Table, *, pictures: bool) -> list[TableCheck]:
    """Checks a classifier's folder. Returns [] for a folder of another kind."""
    if not is_class_data(root) or layout_of(root, VisionOptions()):
        return []
    try:
        items = read_classes(Query(root, load_language("en")), table).items
    except DataError as error:
        return [TableCheck(table.name, (), lines_of(error))]
    return [check_items(root, table, items, pictures=pictures)]


def _is_metadata(name: str) -> bool:
    stem, suffix = posixpath.splitext(posixpath.basename(name).lower())
    return stem == "metadata" and suffix in SUFFIXES


def _holds_a_report(folder: Path) -> bool:
    """Whether the folder holds a report, as a run started in the data folder leaves behind."""
    return folder.name == "trust-report" or any(
        chain(*map(folder.glob, ("*.previous", "observations.jsonl")))
    )


def _fault(root: Path, name: str) -> str:
    """Returns why the file is not a picture, or "". A file named like a picture is not opened here."""
    try:
        if not is_named_as_picture(name):
            file_suffix(FilePicture(root / name, name))
    except DataError as error:
        return str(error).replace("picture", "the file", 1)
    return ""


def _undescribed(root: Path, name: str, table: Table) -> Item:
    return Item(table.name, short_hash(name), (FilePicture(root / name, name),), "", name)


def _with_its_folder(row: Item, root: Path) -> Item:
    folder, is_inside, _ = row.pictures[0].name.partition("/")
    if not is_inside:
        raise DataError(f"{root}: picture {folder!r} is in no class's folder, and has no {LABEL!r} column")
    return replace(row, attributes={**row.attributes, LABEL: (folder,)})


def _described(files: Files, name: str, table: Table, query: Query) -> list[Item]:
    """Returns the rows of a metadata file, whose paths are relative to its own folder."""
    problems, folder = Problems(files.root / name), posixpath.dirname(name)
    rows = list(read_rows(files.root / name, ("image",), aliases=ALIASES, problems=problems))

    def from_the_root() -> Iterator[Row]:
        for row in rows:
            try:
                path = posixpath.join(
                    folder, picture_at(files.root / folder, as_text(row.cells.get("image"))).name
                )
            except CellError as error:
                problems.add(row.number, f"'image' {error}")
                continue
            if not files.is_set_aside(path := posixpath.normpath(path)):
                # Use the id that the row has without metadata, so that adding attributes keeps a baseline.
                yield replace(
                    row, cells={**row.cells, "image": [path], "id": row.cells.get("id", short_hash(path))}
                )

    if not any(LABEL in row.cells for row in rows):
        table = replace(table, needs=())
    items = items_from(from_the_root(), table, files.root, problems, query.attributes)
    problems.raise_any()
    return [item for _, item in items]


def _refuse_splits(root: Path, pictures: Sequence[str], *, by_folder: bool) -> None:
    """Raises DataError if the top folders look like splits, by name or by having the same subfolders."""
    inside: dict[str, set[str]] = defaultdict(set)
    for top, *parts in (name.split("/") for name in pictures if "/" in name):
        inside[top].update(parts[:-1])
    parents = defaultdict(list)
    for top, folders in inside.items():
        for folder in folders if len(folders) > 1 and by_folder else ():
            parents[folder].append(top)
    named = [top for top in inside if _NAMES_SPLIT.search(top.lower())]
    if len(named) < len(inside):  # as in "bullet_train" and "test_tube"
        named = [top for top in named if _IS_SPLIT.fullmatch(top.lower())]
    splits = max([named, *parents.values()], key=len)
    if len(splits) > 1:
        meant = next((split for split in splits if "test" in split.lower()), splits[-1])
        raise DataError(
            f"{root} seems to hold several splits: {', '.join(splits[:5])}. Name one, such as "
            f"{root / meant}. If these are classes, list the pictures and labels in classification.csv."
        )
