"""Tells FHIBE's layout from COCO's, and checks either."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from pytest_trust.config.vision import VisionOptions
from pytest_trust.data.people import coco, fhibe
from pytest_trust.data.people.photographs import (
    Annotation,
    People,
    Person,
    Photograph,
    photographs_of,
    short_hash,
)
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.data.tables.problems import DataProblems, lines_of
from pytest_trust.errors import DataError
from pytest_trust.models.predicting import size_mismatch

_FOR_FHIBE_ONLY = (
    "body_parts_detection",
    "face_parsing",
    "face_verification",
    "face_encoding",
    "face_super_resolution",
)


def find_root(root: Path) -> Path:
    """Also finds a download that was unpacked into a folder of its own."""
    if not root.is_dir():
        raise DataError(f"the data folder {root} does not exist.")
    if fhibe.tables_in(root) or coco.annotation_files(root):
        return root
    inside = sorted(folder for folder in root.iterdir() if folder.is_dir() and fhibe.tables_in(folder))
    if len(inside) > 1:
        raise DataError(f"{root} holds several releases. Name one: {', '.join(each.name for each in inside)}")
    return inside[0] if inside else root


def read_people(
    root: Path,
    task: str,
    table: str,
    wanted: Sequence[Annotation],
    attributes: Sequence[str],
    options: VisionOptions,
) -> People:
    root = find_root(root)
    if fhibe.tables_in(root):
        return fhibe.read_people(root, table, wanted, attributes)
    if not (options.annotations or coco.annotation_files(root)):
        raise DataError(
            f"{root} is neither a download of FHIBE (with data/processed/{table}/{table}.csv) nor "
            "COCO-format data (with annotations/*.json). "
            "For a trial: trust-eval prepare --from fhibe-demo --out DIR"
        )
    if task in _FOR_FHIBE_ONLY:
        raise DataError(f"{task} needs data in FHIBE's layout, and {root} is in COCO's")
    return coco.read_people(root, wanted, attributes, options)


def _digest(photograph: Photograph) -> str | DataError:
    picture = FilePicture(photograph.path, photograph.name)
    try:
        digest = picture.digest()
    except DataError as error:
        return error
    with Image.open(photograph.path) as image:  # the header only, which knows nothing of turning upright
        if sorted(image.size) != sorted((photograph.width, photograph.height)):
            return DataError(size_mismatch(photograph, image.size))
    return digest


def check_pictures(people: Sequence[Person]) -> str:
    """A hash of all the pictures. Raises one DataError for all that are missing or of another size."""
    photographs = photographs_of(people)
    with ThreadPoolExecutor(8) as pool:
        digests = list(pool.map(_digest, photographs))
    faults = [
        f"{photograph.people[0].place}: {digest}"
        for photograph, digest in zip(photographs, digests, strict=True)
        if isinstance(digest, DataError)
    ]
    if faults:
        raise DataProblems(faults)
    return short_hash(*sorted(map(str, digests)))


def check_masks(people: Sequence[Person]) -> None:
    faults = [
        f"{person.place}: its mask {person.label_map.name} is missing"
        for person in people
        if person.label_map and not person.label_map.is_file()
    ]
    if faults:
        raise DataProblems(faults)


def check_data(root: Path, *, pictures: bool = True) -> list[str] | None:
    """Every problem found, or None where the folder holds no data for the vision tasks."""
    root = find_root(root)
    tables = fhibe.tables_in(root)
    files = [] if tables else coco.annotation_files(root)
    if not tables and not files:
        return None
    wanted: dict[str, list[Annotation]] = {
        fhibe.BODY_TABLE: ["box", "face_box", "keypoints", "shape"],
        fhibe.FACE_TABLE: ["keypoints", "label_map", "crowded"],
    }
    problems: list[str] = []
    sources: list[str | Path] = [*tables, *files]
    for source in sources:
        try:
            if isinstance(source, Path):
                people = coco.read_people(root, ["keypoints", "shape"], (), VisionOptions(annotations=source))
            else:
                attributes = fhibe.known_attributes(fhibe.table_path(root, source))
                people = fhibe.read_people(root, source, wanted[source], attributes)
            check_masks(people.rows)
            if pictures:
                check_pictures(people.rows)
        except DataError as error:
            problems += lines_of(error)
    return list(dict.fromkeys(problems))
