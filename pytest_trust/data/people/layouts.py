"""Tells FHIBE's layout from COCO's, and checks either."""

from pathlib import Path

from pytest_trust.config.schema import VisionOptions
from pytest_trust.data.contents import Query
from pytest_trust.data.folder.reading import TableCheck
from pytest_trust.data.items import Annotation, Table
from pytest_trust.data.language import load_language
from pytest_trust.data.people import coco, fhibe
from pytest_trust.data.people.table import People, check_masks, check_pictures, other_subjects
from pytest_trust.data.pictures.copies import Copies
from pytest_trust.data.tables.grid import lines_of
from pytest_trust.errors import DataError


def find_root(root: Path, options: VisionOptions | None = None) -> Path:
    """Returns the data set's root, also where a download was unpacked into a subfolder."""
    if not root.is_dir():
        raise DataError(f"the data folder {root} does not exist.")
    if fhibe.tables_in(root) or coco.annotation_files(root):
        return root
    inside = sorted(folder for folder in root.iterdir() if folder.is_dir() and fhibe.tables_in(folder))
    if len(inside) > 1:
        raise DataError(f"{root} holds several releases. Name one: {', '.join(path.name for path in inside)}")
    if inside or (options and options.annotations):
        return inside[0] if inside else root
    # Roboflow exports a folder for each split.
    splits = sorted(file.parent for file in root.glob("*/_annotations.coco.json"))
    if len(splits) > 1:
        raise DataError(f"{root} holds several splits. Name one: {', '.join(map(str, splits))}")
    return splits[0] if splits else root


def layout_of(root: Path, options: VisionOptions) -> str:
    """Returns "fhibe", "coco", or "" for neither."""
    root = find_root(root, options)
    if fhibe.tables_in(root):
        return "fhibe"
    return "coco" if options.annotations or coco.annotation_files(root) else ""


def read_people(query: Query, table: Table) -> People:
    assert query.root is not None
    root = find_root(query.root, query.vision)
    if fhibe.tables_in(root):
        return fhibe.read_fhibe(root, query, table)
    if table.fhibe_only:
        raise DataError(f"this task needs data in FHIBE's layout, and {root} is in COCO's")
    return coco.read_coco(root, query, table)


def _coco_people(root: Path, file: Path, *annotations: Annotation) -> People:
    query = Query(root, load_language("en"), vision=VisionOptions(annotations=file))
    return coco.read_coco(root, query, Table(file.stem, annotations=annotations))


def subject_tags(root: Path) -> set[str]:
    """Returns the consent tags of everybody in this release."""
    root = find_root(root)
    if fhibe.tables_in(root):
        return fhibe.tags_in(root)
    rows = (row for file in coco.annotation_files(root) for row in _coco_people(root, file).rows)
    return {tag for row in rows for tag in row.subjects}


def check_people(root: Path, *, pictures: bool = True) -> list[TableCheck]:
    """Checks each table or annotation file. Returns [] if the folder has no data for the vision tasks."""
    root = find_root(root)
    tables = fhibe.tables_in(root)
    files = [] if tables else coco.annotation_files(root)
    wanted: dict[str, tuple[Annotation, ...]] = {
        fhibe.BODY_TABLE: ("box", "face_box", "keypoints", "shape"),
        fhibe.FACE_TABLE: ("keypoints", "label_map", "crowded"),
    }
    checks = []
    sources: list[str | Path] = [*tables, *files]
    for source in sources:
        try:
            if isinstance(source, Path):
                people = _coco_people(root, source, "keypoints", "shape")
            else:
                attributes = fhibe.known_attributes(fhibe.table_path(root, source))
                query = Query(root, load_language("en"), attributes=attributes)
                people = fhibe.read_fhibe(root, query, Table(source, annotations=wanted[source]))
            check_masks(people.rows)
            if pictures:
                check_pictures(people.rows)
            copies = people.copies if pictures else Copies()
            problems = [f"{people.key}: {cause}" for cause in copies.unreadable.values()]
            problems += other_subjects(people, copies)
            checks.append(TableCheck(people.key, people.rows, problems, copies))
        except DataError as error:
            checks.append(TableCheck(str(source), (), lines_of(error)))
    return checks
