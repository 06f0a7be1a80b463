"""Reads COCO-format annotations, and a table of attributes for their people."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_trust.data.contents import Query
from pytest_trust.data.items import Annotation, Table
from pytest_trust.data.people.attribute_table import AttributeTable, find_table
from pytest_trust.data.people.attributes import chosen_attributes
from pytest_trust.data.people.labels import SIGMAS, keypoint_name
from pytest_trust.data.people.photographs import Person, Photograph, corners
from pytest_trust.data.people.table import People
from pytest_trust.data.subjects import short_hash
from pytest_trust.data.tables.records import read_json
from pytest_trust.errors import DataError, unknown_name

DATA_SET = "coco"  # for all: nothing tells a newer release from another set, and erasing too much is safer
SIZE = "size"  # an attribute that needs no table
_HASHED = ("bbox", "segmentation", "area", "keypoints", "face_box")


def annotation_files(root: Path) -> list[Path]:
    files = sorted([*root.glob("annotations/*.json"), *root.glob("*.json")])
    return [file for file in files if not file.name.startswith("caption") and _is_coco(file)]


def _is_coco(file: Path) -> bool:
    """By how it starts: an annotation file can take a minute to parse."""
    with file.open("rb") as stream:
        start = stream.read(8192)
    return any(key in start for key in (b'"images"', b'"annotations"', b'"categories"', b'"licenses"'))


def _annotation_file(root: Path, keypoints: bool) -> Path:
    files = annotation_files(root)
    fitting = [file for file in files if ("keypoints" in file.name) == keypoints] or files
    if len(fitting) != 1:
        names = ", ".join(file.name for file in fitting) or "none"
        raise DataError(f"{root}: say which file to use under `annotations` in [tool.trust.vision]: {names}")
    return fitting[0]


def _image_folder(root: Path, file: Path, name: str) -> Path:
    split = file.stem.rpartition("_")[2]  # instances_val2017.json goes with val2017/
    folders = (root / "images", root / split, root / "images" / split, root)
    return next((folder for folder in folders if (folder / name).is_file()), folders[0])


def _size(area: float) -> str:
    """COCO's own three sizes."""
    return "0. small" if area < 32**2 else "1. medium" if area < 96**2 else "2. large"


def _annotate(
    person: Person, record: Mapping[str, Any], wanted: Collection[Annotation], names: list[str]
) -> None:
    from pytest_trust.data.people.masks import coco_shape

    photograph = person.photograph
    if "keypoints" in wanted:
        values = record.get("keypoints") or [0] * 3 * len(names)
        if len(values) != 3 * len(names):
            raise ValueError(f"it has {len(values)} numbers under keypoints, and {len(names)} names")
        points = zip(names, values[0::3], values[1::3], values[2::3], strict=True)
        person.keypoints = {name: (float(x), float(y)) for name, x, y, flag in points if flag > 0}
    if "shape" in wanted and (outline := record.get("segmentation")):
        person.shape = coco_shape(outline, record.get("area"), photograph.height, photograph.width)
    elif "shape" in wanted and "keypoints" in wanted:  # OKS needs only an area, for which the box can stand
        x0, y0, x1, y1 = corners(record["bbox"])
        outline = [[x0, y0, x1, y0, x1, y1, x0, y1]]
        person.shape = coco_shape(outline, record.get("area"), photograph.height, photograph.width)


def _category(content: Mapping[str, Any], file: Path, names: Sequence[str]) -> Mapping[str, Any]:
    """The first of these names that the file has."""
    categories = {str(category["name"]).casefold(): category for category in content["categories"]}
    for name in names:
        if name.casefold() in categories:
            return categories[name.casefold()]
    problem = unknown_name("category", names[0], categories)
    raise DataError(f"{file}: {problem} Name it under `category` in [tool.trust.vision].")


def _photographs(content: Mapping[str, Any], folder: Path) -> dict[str, Photograph]:
    photographs = {}
    for image in content["images"]:
        key = image["file_name"].replace("\\", "/")
        size = int(image["width"]), int(image["height"])
        photographs[str(image["id"])] = Photograph(key, folder / key, *size, image_id=str(image["id"]))
    return photographs


def read_coco(root: Path, query: Query, wanted_table: Table) -> People:
    options, wanted = query.vision, wanted_table.annotations or ()
    file = options.annotations or _annotation_file(root, "keypoints" in wanted)
    content = read_json(file)
    faces = set(wanted) == {"face_box"}
    usual = ["face", "person"] if faces else ["person"] if wanted else ["person", "face"]
    try:
        category = _category(content, file, [options.category] if options.category else usual)
        first = content["images"][0]["file_name"]
        photographs = _photographs(content, options.images or _image_folder(root, file, first))
        everyone = [record for record in content["annotations"] if record["category_id"] == category["id"]]
        ids = Counter(str(record["id"]) for record in everyone)
        table_path = options.attribute_table or find_table(root)
        table = AttributeTable(table_path, content["annotations"], photographs)
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        raise DataError(
            f"{file}: it is not in COCO's format of images, annotations and categories: {error!r}"
        ) from None
    if repeated := [each for each, count in ids.items() if count > 1]:
        raise DataError(f"{file}: several annotations have the id {repeated[0]}")
    attributes, names = chosen_attributes(query, [*table.columns, SIZE], table.columns or [SIZE])
    joints = [keypoint_name(name) for name in category.get("keypoints") or SIGMAS]
    people, digests = [], []
    for record in (record for record in everyone if not record.get("iscrowd")):
        try:
            photograph = photographs[str(record["image_id"])]
            subject, groups = table.describe(record, photograph)
            groups.setdefault(SIZE, (_size(record.get("area") or record["bbox"][2] * record["bbox"][3]),))
            place = f"{file.name}, annotation {record['id']}"
            person = photograph.add(subject, place, {name: groups[name] for name in names})
            person.others = {name: cell for name, cell in groups.items() if name not in names}
            person.annotation_id, person.box = str(record["id"]), corners(record["bbox"])
            if faces and category["name"].casefold() != "person":
                person.face_box = person.box
            elif any(record.get("face_box", ())[2:]):  # COCO-WholeBody's
                person.face_box = corners(record["face_box"])
            _annotate(person, record, wanted, joints)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise DataError(f"{file}, annotation {record['id']}: {cause}") from None
        people.append(person)
        digests.append(short_hash(photograph.key, subject, json.dumps([record.get(key) for key in _HASHED])))
    if not people:
        raise DataError(f"{file}: it has no annotation of the category {category['name']!r}")
    for photograph in photographs.values():
        photograph.category_id = str(category["id"])
    return People(
        wanted_table,
        query,
        data_set=DATA_SET,
        name=root.resolve().name,
        key=file.stem,
        release=str(content["info"].get("version", "")) if isinstance(content.get("info"), dict) else "",
        rows=people,
        attributes=attributes,
        hash=short_hash(*sorted(digests)),
        names_subjects=table.names_subjects,
    )
