"""The people in a data set's photographs, whichever format they were read from."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pytest_trust.data.people.attributes import Groups

if TYPE_CHECKING:
    from pytest_trust.data.people.masks import Shape

Box = tuple[float, float, float, float]  # x0, y0, x1, y1 in pixels
Annotation = Literal["box", "face_box", "keypoints", "shape", "label_map", "crowded"]


def short_hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


@cache
def subject_tag(data_set: str, subject: str) -> str:
    """The same in every release, so that the answer store can forget a subject. It is in no report."""
    return f"{data_set}:{short_hash('subject', subject)}"


@dataclass(eq=False)
class Photograph:
    key: str  # its path from the data set's root, as in stored outputs
    path: Path
    width: int
    height: int
    image_id: str = ""  # COCO's, which its result files go by
    people: list["Person"] = field(default_factory=list)  # in the table's order

    @cached_property
    def name(self) -> str:
        """For messages. The name of one of FHIBE's face crops holds a subject's id, and this does not."""
        return self.without_ids(self.path.name)

    def without_ids(self, text: str) -> str:
        folder = self.key.split("/")[3:-1][:1] if self.key.startswith("data/raw/") else ()
        for subject in (*folder, *(person.subject for person in self.people)):
            if len(subject) >= 8:  # a short id, such as "7", would match all over the text
                text = text.replace(subject, "SUBJECT")
        return text


@dataclass(eq=False)
class Person:
    """One person in one photograph. Only the annotations that the task needs are read."""

    photograph: Photograph
    subject: str
    place: str  # where the annotations are, for messages: "table.csv, row 12"
    groups: Mapping[str, Groups]
    box: Box | None = None
    face_box: Box | None = None
    keypoints: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # the visible ones, by name
    shape: "Shape | None" = None
    segment_classes: frozenset[str] = frozenset()
    label_map: Path | None = None
    crowded: bool = False  # a face cropped from a photograph of two people
    annotation_id: str = ""  # COCO's
    # Stand-ins for the ids, set by `People`.
    item: str = ""
    cluster: str = ""


@dataclass
class People:
    """One table of a data set."""

    data_set: str  # the same for every release
    name: str
    table: str
    release: str
    rows: Sequence[Person]
    attributes: Sequence[str]  # as requested, crossings included
    hash: str
    synthetic: bool = False
    category_id: str = ""  # COCO's, which its result files go by
    names_subjects: bool = True  # if not, each photograph counts as a subject

    def __post_init__(self) -> None:
        # Only a holder of this very release can work out the salt, which changes when a subject leaves.
        salt = short_hash(*sorted(f"{person.photograph.key} {person.subject}" for person in self.rows))
        clusters = {subject: short_hash(salt, subject) for subject in {each.subject for each in self.rows}}
        for person in self.rows:
            person.cluster = clusters[person.subject]
            person.item = short_hash(salt, person.photograph.key, person.subject, person.annotation_id)


def photographs_of(people: Iterable[Person]) -> list[Photograph]:
    return list(dict.fromkeys(person.photograph for person in people))


def corners(box: object) -> Box:
    """From x, y, width and height, as annotations have them. Raises ValueError."""
    if isinstance(box, list | tuple) and len(box) == 4 and all(type(side) in (int, float) for side in box):
        x, y, width, height = box
        if width > 0 and height > 0 and abs(x + y + width + height) < float("inf"):
            return (x, y, x + width, y + height)
    raise ValueError(f"{str(box)[:60]} is not [x, y, width, height] with a positive width and height")
