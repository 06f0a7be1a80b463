"""Finds and reads COCO-format annotations, and the table of their people's attributes."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pytest_trust.data.anonymity import short_hash, tag_contents
from pytest_trust.data.columns import (
    SUBJECT_COLUMN,
    Cells,
    cells_by_column,
    is_nobody,
    is_private,
    recordings,
    roles_of,
    subject_column,
)
from pytest_trust.data.contents import Query
from pytest_trust.data.groups import Groups, as_groups, columns_in, label_key
from pytest_trust.data.items import Annotation, Table
from pytest_trust.data.people.attributes import age_bin, chosen_attributes
from pytest_trust.data.people.labels import SIGMAS, keypoint_name
from pytest_trust.data.people.photographs import CocoIds, Person, Photograph, corners
from pytest_trust.data.people.table import People
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.data.pictures.paths import path_parts
from pytest_trust.data.tables.cells import CellError, as_id, as_text, column_key, read_cell
from pytest_trust.data.tables.grid import Problems
from pytest_trust.data.tables.reader import SUFFIXES, read_rows
from pytest_trust.data.tables.records import read_json
from pytest_trust.errors import DataError, unknown_name

_WHOLE_NUMBER = re.compile(r"(\d+)\.0*")
# Label Studio names a picture by its own address for it: /data/local-files/?d=photos%5Ca.jpg
_LOCAL_STORAGE, _QUERY = re.compile(r".*\?d="), re.compile(r"\?.*")
# A table of chats has the key "images" too, but it is an array, or its images are paths.
_TABLE_OF_ROWS = re.compile(rb'\A[^{]*\[|"images"\s*:\s*\[?\s*"')

_KEYS = ("annotation_id", "image_id", "file_name")  # the first that the table has joins it

Record = Mapping[str, Any]

DATA_SET = "coco"  # for every COCO set: releases cannot be told from other sets, and erasing more is safer
SIZE = "size"  # an attribute that needs no table
_HASHED = ("bbox", "segmentation", "area", "keypoints", "face_box")
_FORMAT = {*_HASHED, "id", "image_id", "category_id", "iscrowd", "num_keypoints", "attributes"}


def annotation_files(root: Path) -> list[Path]:
    files = sorted([*root.glob("annotations/*.json"), *root.glob("*.json")])
    return [file for file in files if not file.name.startswith(("caption", "._")) and _is_coco(file)]


def _is_coco(file: Path) -> bool:
    """Whether the file starts like COCO annotations. Parsing all of it can take a minute."""
    with file.open("rb") as stream:
        start = stream.read(8192).replace(b"\0", b"")  # UTF-16 too
    if _TABLE_OF_ROWS.search(start):
        return False
    return any(key in start for key in (b'"images"', b'"annotations"', b'"categories"', b'"licenses"'))


def annotation_file(root: Path, keypoints: bool) -> Path:
    files = annotation_files(root)
    fitting = [file for file in files if ("keypoints" in file.name) == keypoints] or files
    if len(fitting) != 1:
        names = ", ".join(file.name for file in fitting) or "none"
        raise DataError(f"{root}: say which file to use under `annotations` in [tool.trust.vision]: {names}")
    return fitting[0]


def picture_folders(root: Path, file: Path) -> list[Path]:
    """Returns likely picture folders: COCO's val2017/, CVAT's images/default/, FiftyOne's data/."""
    words = file.stem.split("_")
    splits = ["_".join(words[start:]) for start in reversed(range(len(words)))]
    named = [folder / split for split in splits for folder in (root, root / "images")]
    beside = [file.parent / name for name in ("", "images", "data")]
    return [root / "images", *named, root, root / "data", *beside]


def find_pictures(names: Sequence[str], folders: Sequence[Path]) -> dict[str, Path]:
    """Maps names to files. A path from another machine, or a URL, matches by its longest ending."""
    there = [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
    files_in, first = cache(_files_in), os.path.split(names[0])
    there.sort(key=lambda folder: first[1] not in files_in(folder, first[0]))
    parts = {name: _parts_of(name) for name in names}
    # An ending that two pictures share could be either.
    uses = Counter(path[start:] for path in set(parts.values()) for start in range(len(path)))

    def find(name: str) -> Path:
        endings = (parts[name][start:] for start in range(len(parts[name])))
        for ending in (name, *("/".join(tail) for tail in endings if uses[tail] == 1)):
            inside, last = os.path.split(ending)
            for folder in there:
                if last in files_in(folder, inside):
                    return folder / ending
        return (there or folders)[0] / (name if parts[name] == tuple(path_parts(name)) else parts[name][-1])

    return {name: find(name) for name in parts}


def _parts_of(name: str) -> tuple[str, ...]:
    if "://" in name or "?d=" in name:
        name = unquote(_QUERY.sub("", _LOCAL_STORAGE.sub("", name)))
    return tuple(path_parts(name)) or ("",)


def _files_in(folder: Path, inside: str) -> frozenset[str]:
    try:
        return frozenset(path.name for path in (folder / inside).iterdir())
    except (OSError, ValueError):
        return frozenset()


def coco_id(value: Any) -> str:
    """Normalises an id, so that `7`, `7.0` and `"7"` are equal."""
    text = as_text(value)
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def number_in(value: Any) -> float | None:
    """Returns the value as a finite float, or None for whatever tools write in place of a number."""
    try:
        return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def coco_numbers(values: Any) -> Any:
    """Converts a list's strings to floats, as some tools quote numbers. Raises ValueError."""
    if type(values) is not list:
        return values
    return [float(value) if isinstance(value, str) else value for value in values]


def find_table(root: Path) -> Path | None:
    found = [path for suffix in SUFFIXES if (path := root / f"attributes{suffix}").is_file()]
    if len(found) > 1:
        raise DataError(f"{root}: keep one of {', '.join(path.name for path in found)}")
    return found[0] if found else None


def attribute_groups(cells: Mapping[str, Any], column: str) -> Groups:
    """Returns a cell's groups. Ages in years go into FHIBE's bins; "adult" or "20-29" stay as they are."""
    groups = read_cell(cells, column, as_groups)
    if column != "age":
        return groups
    return tuple(
        age_bin(group) if label_key(group).replace(".", "", 1).isdecimal() else group for group in groups
    )


class AttributeTable:
    def __init__(
        self,
        path: Path | None,
        annotations: Sequence[Mapping[str, Any]],
        photographs: Mapping[str, Photograph],
        compared: Collection[str] = (),
    ) -> None:
        """Reads the table. A bad cell is an error in the `compared` columns, or in any if none is named."""
        rows = list(read_rows(path)) if path else []
        header = list(dict.fromkeys(column for row in rows for column in row.cells if column))
        self.columns = [column for column in header if column not in (*_KEYS, SUBJECT_COLUMN)]
        self.names_subjects = SUBJECT_COLUMN in header
        self._key = next((key for key in _KEYS if key in header), "")
        self._rows: dict[str, tuple[str, dict[str, Groups]]] = {}
        if path is None:
            return
        if not self._key:
            raise DataError(f"{path}: it needs rows, and one of the columns {', '.join(_KEYS)}")
        known = self._keys_by_name(annotations, photographs)
        problems = Problems(path)
        for row in rows:
            groups: dict[str, Groups] = dict.fromkeys(self.columns, ())
            for column in self.columns:
                try:
                    groups[column] = attribute_groups(row.cells, column)
                except (CellError, ValueError) as error:
                    if column in compared or not compared:
                        problems.add(row.number, error)
            try:
                name = as_id(row.cells.get(self._key)).replace("\\", "/")
                if name not in known:
                    problems.add(row.number, f"the annotations have no {self._key} {name!r}")
                elif known[name] in self._rows:
                    problems.add(row.number, f"an earlier row has the same {self._key}")
                else:
                    self._rows[known[name]] = as_id(row.cells.get(SUBJECT_COLUMN)), groups
            except CellError as error:
                problems.add(row.number, f"an id {error}")
        problems.raise_any()

    @property
    def cells(self) -> dict[str, Cells]:
        return cells_by_column(groups for _, groups in self._rows.values())

    def _keys_by_name(
        self, annotations: Sequence[Mapping[str, Any]], photographs: Mapping[str, Photograph]
    ) -> dict[str, str]:
        """Maps the names that a row may use to keys. A picture's bare file name counts if it is unique."""
        if self._key == "image_id":
            return {name: name for name in photographs}
        if self._key == "annotation_id":
            return {name: name for name in (coco_id(annotation["id"]) for annotation in annotations)}
        names = {photograph.key: photograph.path.name for photograph in photographs.values()}
        uses = Counter(names.values())
        return {name: key for key, name in names.items() if uses[name] == 1} | {key: key for key in names}

    def describe(self, annotation_id: str, photograph: Photograph) -> tuple[str, dict[str, Groups]]:
        """Returns an annotation's subject (its photograph, if the table names none) and groups."""
        keys = {"annotation_id": annotation_id, "image_id": photograph.image_id, "file_name": photograph.key}
        subject, groups = self._rows.get(keys.get(self._key, ""), ("", dict.fromkeys(self.columns, ())))
        return subject or f"photograph {photograph.image_id}", dict(groups)


def _size(record: Record) -> Groups:
    """Returns the annotation's size by COCO's three classes, or () if it has no area."""
    box = coco_numbers(record.get("bbox"))
    if not (area := number_in(record.get("area")) or (box and box[2] * box[3])):
        return ()
    return ("0. small" if area < 32**2 else "1. medium" if area < 96**2 else "2. large",)


def _annotate(person: Person, record: Record, wanted: Collection[Annotation], names: list[str]) -> None:
    from pytest_trust.data.people.masks import coco_shape

    photograph, outline, area = person.photograph, record.get("segmentation"), number_in(record.get("area"))
    if "keypoints" in wanted:
        values = coco_numbers(record.get("keypoints")) or [0] * 3 * len(names)
        if len(values) != 3 * len(names):
            raise ValueError(f"it has {len(values)} numbers under keypoints, and {len(names)} names")
        points = zip(names, values[0::3], values[1::3], values[2::3], strict=True)
        person.keypoints = {name: (float(x), float(y)) for name, x, y, flag in points if flag > 0}
    if "shape" in wanted and outline and any(outline):
        person.shape = coco_shape(outline, area, photograph.height, photograph.width)
    elif "shape" in wanted and "keypoints" in wanted and person.box:
        x0, y0, x1, y1 = person.box  # OKS needs only an area, for which the box can stand
        outline = [[x0, y0, x1, y0, x1, y1, x0, y1]]
        person.shape = coco_shape(outline, area, photograph.height, photograph.width)


def _categories(content: Record, file: Path, names: Sequence[str]) -> list[Record]:
    """Returns the categories of the first name with annotations. Roboflow repeats a name as its parent."""
    used = {coco_id(record["category_id"]) for record in content["annotations"]}
    categories = [entry for entry in content["categories"] if coco_id(entry["id"]) in used]
    for name in names:
        if found := [entry for entry in categories if label_key(str(entry["name"])) == label_key(name)]:
            return found
    if any(label_key(str(entry["name"])) == label_key(names[0]) for entry in content["categories"]):
        others = ", ".join(str(category["name"]) for category in categories[:20]) or "none"
        problem = f"it has no annotation of the category {names[0]!r}. Those in use: {others}."
    else:
        problem = str(unknown_name("category", names[0], {str(category["name"]) for category in categories}))
    raise DataError(f"{file}: {problem} Name it under `category` in [tool.trust.vision].")


def _photographs(
    content: Record, folders: Sequence[Path], categories: Sequence[Record], everyone: Sequence[Record]
) -> dict[str, Photograph]:
    names = {coco_id(image["id"]): image["file_name"].replace("\\", "/") for image in content["images"]}
    if len(names) < len(content["images"]):
        raise ValueError("several images have one id")
    paths = find_pictures(list(names.values()), folders)
    known = CocoIds(
        {name: paths[key].name for name, key in names.items()},
        names,
        frozenset(coco_id(record["image_id"]) for record in everyone if "image_id" in record),
        frozenset(coco_id(category["id"]) for category in categories),
        str(categories[0]["name"]),
        any(coco_id(record["category_id"]) == "0" for record in content["annotations"]),
    )
    photographs = {}
    for (image_id, key), image in zip(names.items(), content["images"], strict=True):
        # Label Studio gives no size for a picture that it could not open.
        width, height = (int(number_in(image.get(side)) or 0) for side in ("width", "height"))
        photographs[image_id] = Photograph(key, paths[key], width, height, image_id, known)
    return photographs


def _is_marked(record: Record) -> bool:
    return as_text(record.get("iscrowd")).lower() not in ("", "0", "0.0", "false")


def _own_attributes(record: Record) -> dict[str, Any]:
    """Returns an annotation's custom attributes: CVAT's under `attributes`, FiftyOne's beside COCO's keys."""
    inner = record.get("attributes")
    given = {**record, **(inner if isinstance(inner, dict) else {})}
    return {column_key(name): value for name, value in given.items() if name not in _FORMAT}


def _crowds(records: Sequence[Record], choice: str) -> tuple[list[bool], list[str]]:
    """Returns whether each annotation is a crowd, and remarks about that for the report."""
    marked = list(map(_is_marked, records))

    def is_brushed(record: Record) -> bool:
        """Whether the mask seems drawn with a brush, for which CVAT always sets iscrowd."""
        by_cvat = isinstance(record.get("attributes"), dict) and "occluded" in record["attributes"]
        return isinstance(record.get("segmentation"), dict) and (by_cvat or all_marked)

    all_marked = all(marked)
    crowds = [
        mark and (not is_brushed(record) if choice == "auto" else choice == "skip")
        for record, mark in zip(records, marked, strict=True)
    ]
    remarks = []
    if any(crowds):
        remarks.append(f"{sum(crowds)} of {len(records)} annotations are crowds (iscrowd), and are left out.")
    if scored := sum(marked) - sum(crowds):
        cause = ", since CVAT marks every brush mask so" if choice == "auto" else ""
        remarks.append(f"{scored} annotations that are marked iscrowd are scored as one person each{cause}.")
    return crowds, remarks


def _photograph_of(record: Record, photographs: Mapping[str, Photograph]) -> Photograph:
    photograph = photographs[coco_id(record["image_id"])]
    if not (photograph.width > 0 and photograph.height > 0):
        try:
            photograph.width, photograph.height = FilePicture(photograph.path, photograph.name).load().size
        except DataError as error:
            raise ValueError(f"its image has no width and height, and {error}") from None
    return photograph


def read_coco(root: Path, query: Query, wanted_table: Table) -> People:
    options, wanted = query.vision, wanted_table.annotations or ()
    file = options.annotations or annotation_file(root, "keypoints" in wanted)
    content = read_json(file)
    faces = set(wanted) == {"face_box"}
    usual = ["face", "person"] if faces else ["person"] if wanted else ["person", "face"]
    try:
        categories = _categories(content, file, [options.category] if options.category else usual)
        folders = [options.images] if options.images else picture_folders(root, file)
        chosen = {coco_id(category["id"]) for category in categories}
        everyone = [record for record in content["annotations"] if coco_id(record["category_id"]) in chosen]
        photographs = _photographs(content, folders, categories, everyone)
        ids = Counter(coco_id(record["id"]) for record in everyone)
        table_path = options.attribute_table or find_table(root)
        table = AttributeTable(table_path, content["annotations"], photographs, columns_in(query.attributes))
    except (KeyError, IndexError, TypeError, AttributeError, ValueError, OverflowError) as error:
        cause = f"an entry has no {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(
            f"{file}: it is not in COCO's format of images, annotations and categories: {cause}"
        ) from None
    if repeated := [key for key, count in ids.items() if count > 1]:
        raise DataError(f"{file}: several annotations have the id {repeated[0]}")
    custom = (
        {name for record in everyone for name in _own_attributes(record)}
        if query.attributes or query.adjust_for or query.conditions
        else set()
    )
    custom -= {*table.columns, SIZE}
    named = {*columns_in(query.attributes), *query.conditions}
    free = {name: cells for name, cells in table.cells.items() if name not in named}
    alias = "" if table.names_subjects else subject_column(free, of_people=True)
    ties = [*filter(None, [alias]), *recordings(free)]
    private = {*ties, *(name for name, cells in free.items() if is_private(name, cells))}
    roles = roles_of({} if query.attributes else free, len(everyone), private)
    # Small people are harder to find, but they are no wronged group, so the gap by size is only shown.
    usual_conditions = [] if query.attributes or roles.compared else [SIZE]
    attributes, conditions, names = chosen_attributes(
        query, [*table.columns, SIZE, *custom], roles.compared, usual_conditions
    )
    joints = [keypoint_name(str(name)) for name in categories[0].get("keypoints") or SIGMAS]
    crowds, remarks = _crowds(everyone, options.crowds)
    people = []
    for record, is_crowd in zip(everyone, crowds, strict=True):
        name = coco_id(record["id"])
        try:
            if is_crowd:
                if coco_id(record.get("image_id")) in photographs:
                    _add_crowd(_photograph_of(record, photographs), record, wanted)
                continue
            photograph = _photograph_of(record, photographs)
            subject, groups = table.describe(name, photograph)
            groups.setdefault(SIZE, _size(record))
            for column in custom.intersection(names):
                groups[column] = attribute_groups(_own_attributes(record), column)
            place = f"{file.name}, annotation {name}"
            person = photograph.add(subject, place, {column: groups[column] for column in names})
            person.others = {column: cell for column, cell in groups.items() if column not in names}
            person.annotation_id = name
            person.depends_on = tuple(
                f"{column} {label}" for column in ties for label in groups[column] if not is_nobody(label)
            )
            person.box = corners(coco_numbers(record["bbox"])) if record.get("bbox") else None
            if faces and label_key(str(categories[0]["name"])) != "person":
                person.face_box = person.box
            elif any((face := coco_numbers(record.get("face_box")) or [])[2:]):  # COCO-WholeBody's
                person.face_box = corners(face)
            _annotate(person, record, wanted, joints)
        except (KeyError, IndexError, TypeError, ValueError, CellError) as error:
            cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
            raise DataError(f"{file}, annotation {name}: {cause}") from None
        people.append(person)
        person.digest = short_hash(photograph.key, subject, json.dumps([record.get(key) for key in _HASHED]))
    if not people:
        raise DataError(
            f"{file}: every annotation of the category {categories[0]['name']!r} is marked as a crowd "
            '(iscrowd). If each is one person, set crowds = "score" in [tool.trust.vision].'
        )
    annotated = {one.key for one in photographs.values() if one.people or one.crowds}
    empty = {
        one.key: one for one in photographs.values() if one.key not in annotated and one.width and one.height
    }
    found = People(
        wanted_table,
        query,
        data_set=DATA_SET,
        name=root.resolve().name,
        key=file.stem,
        release=str(content["info"].get("version", "")) if isinstance(content.get("info"), dict) else "",
        rows=people,
        attributes=attributes,
        names_subjects=table.names_subjects or bool(alias),
        conditions=conditions,
        roles=roles,
        private=private,
        remarks=remarks,
        empty=list(empty.values()),
    )
    tag_contents(people, DATA_SET)
    return found


def _add_crowd(photograph: Photograph, record: Record, wanted: Collection[Annotation]) -> None:
    """Adds a crowd to the photograph. Crowds are not scored, so an unreadable one is skipped."""
    crowd = Person("", "", (), "", "", photograph=photograph, place="")
    with suppress(KeyError, TypeError, ValueError):
        crowd.box = crowd.face_box = corners(coco_numbers(record["bbox"]))
        _annotate(crowd, record, ["shape"] if "shape" in wanted else [], [])
    photograph.crowds.append(crowd)
