"""Reads an unpacked FHIBE download."""

import csv
import hashlib
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from pytest_trust.data.anonymity import consent_tags
from pytest_trust.data.columns import Roles
from pytest_trust.data.contents import Query
from pytest_trust.data.groups import Groups
from pytest_trust.data.items import Annotation, Table
from pytest_trust.data.people.attributes import (
    DEFAULT_ATTRIBUTES,
    DERIVED,
    FHIBE_ATTRIBUTES,
    FHIBE_CONDITIONS,
    choices_in,
    chosen_attributes,
    fhibe_groups,
    read_literal,
    read_segments,
)
from pytest_trust.data.people.labels import without_index
from pytest_trust.data.people.photographs import Person, Photograph, corners
from pytest_trust.data.people.table import People
from pytest_trust.errors import DataError

BODY_TABLE, FACE_TABLE = "fhibe_downsampled", "fhibe_face_crop_align"
DEMO_MARKER = "SYNTHETIC.txt"

_IDENTITY = ("filepath", "subject_id", "image_height", "image_width")
_COLUMNS: dict[Annotation, str] = {
    "box": "person_bbox",
    "face_box": "face_bbox",
    "keypoints": "keypoints",
    "shape": "segments",
    "label_map": "CelebA",
    "crowded": "multiple_subjects",
}


def table_path(root: Path, table: str) -> Path:
    return root / "data" / "processed" / table / f"{table}.csv"


def tables_in(root: Path) -> list[str]:
    return [table for table in (BODY_TABLE, FACE_TABLE) if table_path(root, table).is_file()]


def data_set_name(root: Path) -> str:
    return "fhibe-demo" if (root / DEMO_MARKER).is_file() else "fhibe"


def release_of(root: Path) -> str:
    """Returns the release, which only the folder's name gives: fhibe.<release>_downsampled_public."""
    named = re.fullmatch(r"fhibe\.(.+?)(_(downsampled|fullres))?(_public)?", root.resolve().name)
    return named[1] if named else "unknown"


def header(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return next(csv.reader([file.readline(100_000)]), [])


def known_attributes(path: Path) -> list[str]:
    columns = header(path)
    return [name for name in (*FHIBE_ATTRIBUTES, *DERIVED) if DERIVED.get(name, name) in columns]


def read_cells(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yields the rows, numbered as in a spreadsheet. A table has hundreds of megabytes, so it is streamed."""
    import pyarrow
    from pyarrow import csv as arrow

    present = header(path)
    if missing := [column for column in columns if column not in present]:
        raise DataError(f"{path}: it has no column {', '.join(map(repr, missing))}")
    ragged: list[Any] = []

    def note(row: Any) -> str:
        ragged.append(row)
        return "error"

    number = 1
    try:
        with arrow.open_csv(
            path,
            arrow.ReadOptions(use_threads=False, block_size=1 << 21),
            arrow.ParseOptions(newlines_in_values=True, invalid_row_handler=note),
            arrow.ConvertOptions(
                include_columns=columns, column_types=dict.fromkeys(columns, pyarrow.string())
            ),
        ) as batches:
            for batch in batches:
                for cells in batch.to_pylist():
                    number += 1
                    yield number, cells
    except pyarrow.ArrowInvalid as error:
        if not ragged:
            raise DataError(f"{path}: it cannot be read as CSV: {error}") from None
        row = ragged[0]  # Arrow's own message would quote the row, subject's id and all
        raise DataError(
            f"{path}, row {row.number}: it has {row.actual_columns} cells, and the header "
            f"{row.expected_columns}. Is the download complete?"
        ) from None


def _keypoints(person: Person, cell: str) -> None:
    points = {without_index(name): point for name, point in read_literal(cell or "{}").items()}
    person.keypoints = {name: (float(x), float(y)) for name, (x, y, flag) in points.items() if flag > 0}
    if not math.isfinite(sum(map(sum, person.keypoints.values()))):
        raise ValueError("a visible keypoint has no position")


def _shape(person: Person, cell: str) -> None:
    from pytest_trust.data.people.masks import FilledPolygons

    classes, vertices, lengths = read_segments(cell or "[]")
    person.segment_classes = frozenset(map(without_index, classes))
    if not len(vertices):
        return
    if not (np.abs(vertices) < 1e6).all():
        raise ValueError("a polygon has a vertex that is no position in the picture")
    whole = vertices.astype(np.int32)  # towards zero, as FHIBE's API has it
    person.shape = FilledPolygons(whole, lengths, person.photograph.height, person.photograph.width)


def _annotate(person: Person, annotation: Annotation, cell: str, root: Path) -> None:
    """Sets one annotation of the person from its cell. An empty cell leaves the annotation out."""
    if annotation in ("box", "face_box"):
        setattr(person, annotation, corners(read_literal(cell)) if cell else None)
    elif annotation == "keypoints":
        _keypoints(person, cell)
    elif annotation == "shape":
        _shape(person, cell)
    elif annotation == "label_map":
        person.label_map = next((root / choice for choice in choices_in(cell) if "combined" in choice), None)
    else:
        person.crowded = cell.lower() == "true" or (cell.lower() not in ("", "false") and float(cell) != 0)


def _side(cell: str) -> int:
    if not 1 <= float(cell) < 1e5:
        raise ValueError(f"{cell!r} is not a number of pixels")
    return int(float(cell))


def _filled(cell: str) -> str:
    if not cell:
        raise ValueError("it is empty")
    return cell


@lru_cache(maxsize=8192)
def _groups_if_readable(attribute: str, cell: str) -> Groups:
    """Returns the cell's groups, or () if it is bad: a column that is not compared must not stop the run."""
    try:
        return fhibe_groups(attribute, cell.strip())
    except ValueError:
        return ()


def read_fhibe(root: Path, query: Query, table: Table) -> People:
    path, annotations = table_path(root, table.name), table.annotations or ()
    if not path.is_file():
        raise DataError(f"{root}: this task needs {path.relative_to(root).as_posix()}, which is not there")
    known = known_attributes(path)
    attributes, conditions, names = chosen_attributes(query, known, DEFAULT_ATTRIBUTES)
    others = [name for name in known if name not in names]
    hashed = [*_IDENTITY, *(_COLUMNS[annotation] for annotation in sorted(annotations))]
    columns = list(dict.fromkeys([*hashed, *(DERIVED.get(name, name) for name in known)]))
    photographs: dict[str, Photograph] = {}
    people = []

    def read(column: str, parse: Callable[[str], Any]) -> Any:
        try:
            return parse(cells[column].strip())
        except ValueError as error:
            raise DataError(f"{path}, row {number}, column {column}: {error}") from None
        except (TypeError, KeyError, AttributeError) as error:
            raise DataError(
                f"{path}, row {number}, column {column}: it is not laid out as FHIBE's are ({error!r})"
            ) from None

    for number, cells in read_cells(path, columns):
        key = read("filepath", _filled).replace("\\", "/")
        if key not in photographs:
            size = read("image_width", _side), read("image_height", _side)
            photographs[key] = Photograph(key, root / key, *size)
        photograph, subject = photographs[key], read("subject_id", _filled)
        if any(other.cluster == subject for other in photograph.people):
            raise DataError(f"{path}, row {number}: an earlier row has the same photograph and subject")
        groups = {name: read(DERIVED.get(name, name), partial(fhibe_groups, name)) for name in names}
        person = photograph.add(subject, f"{path.name}, row {number}", groups)
        person.others = {name: _groups_if_readable(name, cells[DERIVED.get(name, name)]) for name in others}
        for annotation in annotations:
            read(_COLUMNS[annotation], partial(_annotate, person, annotation, root=root))
        people.append(person)
        person.digest = hashlib.sha256("\0".join(cells[column] for column in hashed).encode()).hexdigest()
    if not people:
        raise DataError(f"{path}: it has no rows")
    data_set = data_set_name(root)
    synthetic = data_set == "fhibe-demo"
    searched = [name for name in others if name not in FHIBE_CONDITIONS and not query.attributes]
    return People(
        table,
        query,
        data_set=data_set,
        name=data_set if synthetic else root.resolve().name,
        key=table.name,
        release="demo" if synthetic else release_of(root),
        rows=people,
        attributes=attributes,
        synthetic=synthetic,
        conditions=conditions,
        roles=Roles(attributes, searched, dict.fromkeys(FHIBE_CONDITIONS, "it is about the picture")),
        known_as=data_set if synthetic or release_of(root) != "unknown" else "fhibe-layout",
    )


def tags_in(root: Path) -> set[str]:
    """Returns the consent tags of both tables, reading only two columns."""
    tags: set[str] = set()
    for table in tables_in(root):
        rows = [
            (cells["filepath"].strip().replace("\\", "/"), [cells["subject_id"].strip()])
            for _, cells in read_cells(table_path(root, table), ["filepath", "subject_id"])
        ]
        tags.update(*consent_tags(rows, data_set_name(root), table).values())
    return tags
