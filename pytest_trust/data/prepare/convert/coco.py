"""POPE's three settings and CHAIR's descriptions, built from any object annotations in COCO's format."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

from pytest_trust.data.items import OBJECTS, Item
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.data.prepare.convert.job import Job, PictureFinder
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.data.tables.cells import CellError, as_id, as_text
from pytest_trust.data.tables.records import read_json
from pytest_trust.errors import DataError

QUESTIONS_OF_EACH_KIND = 3
DESCRIBE = "Please describe this image in detail."


@dataclass(frozen=True)
class _Photograph:
    id: str
    picture: FilePicture
    present: frozenset[str]
    known_absent: frozenset[str] | None  # LVIS labels only some categories in each picture, and says which


def read(job: Job) -> Iterator[Item]:
    photographs = _photographs(_annotation_file(job.path), job)
    frequency = Counter(name for photograph in photographs for name in photograph.present)
    together = Counter(pair for photograph in photographs for pair in permutations(photograph.present, 2))
    for photograph in photographs:
        yield from filter(job.keeps, _questions(photograph, frequency, together, job))
        # Where only some classes are annotated, a true mention would count as invented.
        if photograph.present and photograph.known_absent is None:
            yield from filter(job.keeps, [_description(photograph)])


def _description(photograph: _Photograph) -> Item:
    picture, objects = photograph.picture, {OBJECTS: tuple(sorted(photograph.present))}
    return Item("chair", photograph.id, (picture,), DESCRIBE, picture.name, attributes=objects)


def _questions(
    photograph: _Photograph, frequency: Counter[str], together: Counter[tuple[str, str]], job: Job
) -> Iterator[Item]:
    def shuffled(names: Any) -> list[str]:
        return sorted(names, key=lambda name: seeded_rank(job.seed, photograph.picture.name, name))

    candidates = frequency.keys() if photograph.known_absent is None else photograph.known_absent
    present, absent = shuffled(photograph.present), shuffled(candidates - photograph.present)
    count = min(QUESTIONS_OF_EACH_KIND, len(present), len(absent))
    if not count:
        job.left_out["pictures with no annotated object, or none that is absent"] += 1
    # Stable sorts: the shuffle breaks ties.
    settings = {
        "random": absent,
        "popular": sorted(absent, key=lambda name: -frequency[name]),
        "adversarial": sorted(absent, key=lambda name: -sum(together[seen, name] for seen in present)),
    }
    for setting, lures in settings.items():
        asked = [(name, "yes") for name in present[:count]] + [(name, "no") for name in lures[:count]]
        for name, answer in asked:
            yield Item(
                table="pope",
                id=f"{setting}-{photograph.id}-{name.replace(' ', '_')}",
                pictures=(photograph.picture,),
                question=f"Is there {'an' if name[0].lower() in 'aeiou' else 'a'} {name} in the image?",
                cluster=photograph.picture.name,
                family=setting,
                answers=(answer,),
                attributes={"object": (name,)},
            )


def _annotation_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    patterns = ("instances*.json", "annotations/instances*.json", "*.coco.json")
    found = [file for pattern in patterns for file in sorted(path.glob(pattern))]
    if len(found) != 1:
        raise DataError(
            f"{path}: has {len(found)} files like instances.json. Name the annotation file itself."
        )
    return found[0]


def _without_outlines(entry: dict[str, Any]) -> dict[str, Any]:
    entry.pop("segmentation", None)  # most of the file's size
    return entry


def _photographs(path: Path, job: Job) -> list[_Photograph]:
    document = read_json(path, object_hook=_without_outlines)
    finder = PictureFinder(job, path.stem.removeprefix("instances_"), "../images")
    try:
        names = {
            as_id(entry["id"]): as_text(entry["name"]).replace("_", " ") for entry in document["categories"]
        }
        present = defaultdict(set)
        for annotation in document["annotations"]:
            category = as_id(annotation["category_id"])
            if not names.get(category):
                raise DataError(f"{path}: an annotation has the category {category!r}, which has no name")
            present[as_id(annotation["image_id"])].add(names[category])
        return [
            _Photograph(
                id=as_id(image["id"]),
                picture=finder.named(as_text(image.get("file_name") or image["coco_url"].rpartition("/")[2])),
                present=frozenset(present[as_id(image["id"])]),
                known_absent=frozenset(names[as_id(key)] for key in image["neg_category_ids"])
                if "neg_category_ids" in image
                else None,
            )
            for image in document["images"]
        ]
    except CellError as error:
        raise DataError(f"{path}: an id or a file name {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise DataError(f"{path}: is not object annotations in COCO's format: {cause}") from None
