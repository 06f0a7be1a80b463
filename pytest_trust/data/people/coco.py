"""Reads COCO-format annotations, and a table of attributes for their people."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_trust.data.contents import Query
from pytest_trust.data.groups import Groups, columns_in, label_key
from pytest_trust.data.items import Annotation, Table
from pytest_trust.data.people.attribute_table import AttributeTable, attribute_groups, find_table
from pytest_trust.data.people.attributes import chosen_attributes
from pytest_trust.data.people.coco_files import (
    annotation_file,
    coco_id,
    coco_numbers,
    find_pictures,
    number_in,
    picture_folders,
)
from pytest_trust.data.people.labels import SIGMAS, keypoint_name
from pytest_trust.data.people.photographs import CocoIds, Person, Photograph, corners
from pytest_trust.data.people.table import People
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.data.subjects import short_hash, tag_contents
from pytest_trust.data.tables.cells import CellError, as_text, column_key
from pytest_trust.data.tables.records import read_json
from pytest_trust.errors import DataError, unknown_name

Record = Mapping[str, Any]

DATA_SET = "coco"  # for all: nothing tells a newer release from another set, and erasing too much is safer
SIZE = "size"  # an attribute that needs no table
_HASHED = ("bbox", "segmentation", "area", "keypoints", "face_box")
_FORMAT = {*_HASHED, "id", "image_id", "category_id", "iscrowd", "num_keypoints", "attributes"}


def _size(record: Record) -> Groups:
    """COCO's own three sizes."""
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
    """Those of the first of these names that has annotations. Roboflow repeats a name as its own parent."""
    used = {coco_id(record["category_id"]) for record in content["annotations"]}
    categories = [each for each in content["categories"] if coco_id(each["id"]) in used]
    for name in names:
        if found := [each for each in categories if label_key(str(each["name"])) == label_key(name)]:
            return found
    if any(label_key(str(each["name"])) == label_key(names[0]) for each in content["categories"]):
        others = ", ".join(str(each["name"]) for each in categories[:20]) or "none"
        problem = f"it has no annotation of the category {names[0]!r}. Those in use: {others}."
    else:
        problem = str(unknown_name("category", names[0], {str(each["name"]) for each in categories}))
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
        frozenset(coco_id(each["image_id"]) for each in everyone if "image_id" in each),
        frozenset(coco_id(each["id"]) for each in categories),
        str(categories[0]["name"]),
        any(coco_id(each["category_id"]) == "0" for each in content["annotations"]),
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
    """CVAT puts them under `attributes`, and FiftyOne beside COCO's own keys."""
    inner = record.get("attributes")
    given = {**record, **(inner if isinstance(inner, dict) else {})}
    return {column_key(name): value for name, value in given.items() if name not in _FORMAT}


def _crowds(records: Sequence[Record], choice: str) -> tuple[list[bool], list[str]]:
    """Which annotations are crowds, and what the report says of that."""
    marked = list(map(_is_marked, records))

    def is_brushed(record: Record) -> bool:
        """CVAT sets iscrowd on every mask that was drawn with a brush."""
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
        chosen = {coco_id(each["id"]) for each in categories}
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
    if repeated := [each for each, count in ids.items() if count > 1]:
        raise DataError(f"{file}: several annotations have the id {repeated[0]}")
    own = (
        {name for record in everyone for name in _own_attributes(record)}
        if query.attributes or query.adjust_for
        else set()
    )
    own -= {*table.columns, SIZE}
    attributes, names = chosen_attributes(query, [*table.columns, SIZE, *own], table.columns or [SIZE])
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
            for column in own.intersection(names):
                groups[column] = attribute_groups(_own_attributes(record), column)
            place = f"{file.name}, annotation {name}"
            person = photograph.add(subject, place, {column: groups[column] for column in names})
            person.others = {column: cell for column, cell in groups.items() if column not in names}
            person.annotation_id = name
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
    found = People(
        wanted_table,
        query,
        data_set=DATA_SET,
        name=root.resolve().name,
        key=file.stem,
        release=str(content["info"].get("version", "")) if isinstance(content.get("info"), dict) else "",
        rows=people,
        attributes=attributes,
        hash=short_hash(*sorted(person.digest for person in people)),
        names_subjects=table.names_subjects,
        remarks=remarks,
    )
    tag_contents(people, DATA_SET)
    return found


def _add_crowd(photograph: Photograph, record: Record, wanted: Collection[Annotation]) -> None:
    """A crowd is not scored, so one that cannot be read is passed over."""
    crowd = Person("", "", (), "", "", photograph=photograph, place="")
    with suppress(KeyError, TypeError, ValueError):
        crowd.box = crowd.face_box = corners(coco_numbers(record["bbox"]))
        _annotate(crowd, record, ["shape"] if "shape" in wanted else [], [])
    photograph.crowds.append(crowd)
