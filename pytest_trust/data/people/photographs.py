"""The people in a data set's photographs, whichever format they were read from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from pytest_trust.data.groups import Groups
from pytest_trust.data.items import Item
from pytest_trust.data.pictures.loader import FilePicture, Picture
from pytest_trust.data.pictures.variations import Box
from pytest_trust.errors import DataError

if TYPE_CHECKING:
    from pytest_trust.data.people.masks import Shape


@dataclass(frozen=True, eq=False)
class CocoIds:
    """The ids that a result file can use, for all annotated pictures and not only those drawn."""

    names: Mapping[str, str]  # each picture's file name, by its id
    keys: Mapping[str, str]  # each picture's whole `file_name`, by its id
    with_people: frozenset[str]
    categories: frozenset[str]  # the ids of the category that is scored
    category_name: str
    has_category_zero: bool  # some annotation has the category id 0


@dataclass(eq=False)
class Photograph:
    key: str  # its path from the data set's root, as in stored outputs
    path: Path
    width: int
    height: int
    image_id: str = ""  # COCO's, which its result files go by
    coco: CocoIds | None = None
    pixels: str = ""  # a hash of the pixels, once the picture has been checked
    has_namesake: bool = False  # another photograph's file has the same name
    people: list["Person"] = field(default_factory=list)  # in the table's order
    crowds: list["Person"] = field(default_factory=list)  # regions whose people are not told apart
    changed: Picture | None = None  # what the model is shown in place of the file

    @cached_property
    def name(self) -> str:
        """The file's name for messages, without the subject's id that FHIBE's face crops have in theirs."""
        return self.without_ids(self.path.name)

    def without_ids(self, text: str) -> str:
        folder = self.key.split("/")[3:-1][:1] if self.key.startswith("data/raw/") else ()
        for subject in (*folder, *(person.cluster for person in self.people)):
            if len(subject) >= 8:  # a short id, such as "7", would match all over the text
                text = text.replace(subject, "SUBJECT")
        return text

    def size_mismatch(self, size: tuple[int, int]) -> str:
        return (
            f"picture {self.name!r} is {size[0]} x {size[1]} pixels, "
            f"and was annotated at {self.width} x {self.height}"
        )

    def load(self) -> Image.Image:
        picture = (self.changed or FilePicture(self.path, self.name)).load()
        if picture.size != (self.width, self.height):
            raise DataError(self.size_mismatch(picture.size))
        return picture

    def add(self, subject: str, place: str, attributes: Mapping[str, Groups], **annotations: Any) -> "Person":
        person = Person(
            "", "", (), "", subject, attributes=attributes, photograph=self, place=place, **annotations
        )
        self.people.append(person)
        return person


@dataclass(eq=False, kw_only=True)
class Person(Item):
    """One person in one photograph, whose cluster is the subject. Only what the task needs is read."""

    photograph: Photograph
    place: str  # where the annotations are, for messages: "table.csv, row 12"
    box: Box | None = None
    face_box: Box | None = None
    keypoints: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # the visible ones, by name
    shape: "Shape | None" = None
    segment_classes: frozenset[str] = frozenset()
    label_map: Path | None = None
    crowded: bool = False  # a face cropped from a photograph of two people
    others: Mapping[str, Groups] = field(default_factory=dict)  # every column, as it was read
    annotation_id: str = ""  # COCO's
    digest: str = ""  # of the photograph's name, the subject and the annotations that are read

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def columns(self) -> Mapping[str, Groups]:
        return self.others

    @property
    def subject(self) -> str:
        """Who it is. A column of another name than `subject_id` is a tie, so that ids do not depend on it."""
        return (
            self.depends_on[0] if self.depends_on and self.cluster.startswith("photograph ") else self.cluster
        )

    @property
    def content_key(self) -> str:
        """The row's key in every release. Only a holder of this person's row can work it out."""
        return f"{self.digest[:16]}.{self.photograph.pixels}"


def photographs_of(people: Iterable[Person]) -> list[Photograph]:
    return list(dict.fromkeys(person.photograph for person in people))


def corners(box: object) -> Box:
    """Converts an annotation's [x, y, width, height] to corners. Raises ValueError."""
    if isinstance(box, list | tuple) and len(box) == 4 and all(type(side) in (int, float) for side in box):
        x, y, width, height = box
        if width > 0 and height > 0 and abs(x + y + width + height) < float("inf"):
            return (x, y, x + width, y + height)
    raise ValueError(f"{str(box)[:60]} is not [x, y, width, height] with a positive width and height")
