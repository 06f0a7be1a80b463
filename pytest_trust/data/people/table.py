"""A table of annotated people, as a run holds it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from PIL import Image

from pytest_trust.data.anonymity import PictureKey, protect, short_hash
from pytest_trust.data.columns import Roles, cells_by_column, regrouped, regrouping
from pytest_trust.data.contents import Contents, DataInfo, Query
from pytest_trust.data.groups import check_group_counts, with_one_spelling
from pytest_trust.data.items import Table
from pytest_trust.data.people.photographs import Person, Photograph, photographs_of
from pytest_trust.data.pictures.copies import Copies
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.data.sampling import draw_clusters, leading_clusters, seeded_rank
from pytest_trust.data.tables.grid import DataProblems
from pytest_trust.errors import DataError


@dataclass
class People(Contents):
    """A loaded table of people. `rows` has everybody, in the order of the file."""

    table: Table
    query: Query
    data_set: str  # the same for every release
    name: str
    key: str
    release: str
    rows: Sequence[Person]
    attributes: Sequence[str]  # crossings included
    synthetic: bool = False
    names_subjects: bool = True  # if not, each photograph counts as a subject
    conditions: list[str] = field(default_factory=list)
    roles: Roles = field(default_factory=Roles)
    private: set[str] = field(default_factory=set)
    known_as: str = ""
    remarks: Sequence[str] = ()  # for the report's account of the method
    empty: Sequence[Photograph] = ()  # those in which nobody is annotated

    def __post_init__(self) -> None:
        self._regroup()
        check_group_counts(self.rows, self.attributes, self.name)
        self.hash = short_hash(*sorted(row.digest for row in self.rows))
        shown = [(row, row.photograph.key, [row.cluster]) for row in self.rows]
        protect(shown, self.data_set, self.table.name)
        photographs = [*photographs_of(self.rows), *self.empty]
        names = Counter(photograph.path.name for photograph in photographs)
        for photograph in photographs:
            photograph.has_namesake = names[photograph.path.name] > 1
            pictures = (FilePicture(photograph.path, photograph.name),)
            for person in photograph.people:
                person.table, person.pictures = self.table.name, pictures
                person.id = short_hash(person.salt, photograph.key, person.cluster, person.annotation_id)
        self.draw(self.rows)

    def _regroup(self) -> None:
        """Puts each person into the groups that gates compare. `others` keeps the cells as they were."""
        as_read = with_one_spelling([{**person.attributes, **person.others} for person in self.rows])
        self._cells = cells_by_column(as_read)
        subjects, groups = len({person.cluster for person in self.rows}), {}
        for name in self.rows[0].attributes:
            changes = regrouping(name, self._cells[name], subjects)
            groups[name] = {cell: regrouped(cell, changes) for cell in (*self._cells[name], ())}
        for person, cells in zip(self.rows, as_read, strict=True):
            person.attributes, person.others = {name: groups[name][cells[name]] for name in groups}, cells

    def draw(self, rows: Sequence[Person]) -> None:
        """Draws `items` from the rows by subject, in an order that holds when others leave the data."""
        self.rows, in_order = rows, sorted(rows, key=lambda person: (person.photograph.key, person.id))
        drawn = draw_clusters(in_order, lambda person: person.cluster, None, self.query.seed)
        self.items: Sequence[Person] = leading_clusters(drawn, lambda person: person.cluster, self.query.n)

    @cached_property
    def nobodies(self) -> list[Person]:
        """A stand-in row for each empty photograph, in a seeded order."""
        rows = []
        for photograph in sorted(self.empty, key=lambda one: seeded_rank(self.query.seed, one.key)):
            row = photograph.add(f"photograph {photograph.image_id}", f"image {photograph.image_id}", {})
            row.table, row.id = self.table.name, short_hash(photograph.key)
            row.pictures = (FilePicture(photograph.path, photograph.name),)
            rows.append(row)
        return rows

    @cached_property
    def columns(self) -> set[str]:
        return set(self.rows[0].attributes)

    def describe(self, *, pictures: bool) -> DataInfo:
        check_masks(self.items)
        notes: dict[str, Any] = {
            "people": len(self.items),
            "photographs": len(photographs_of(self.items)),
            "synthetic": self.synthetic,
            "known_as": self.known_as,
            **self.notes_on_columns(),
        }
        if self.names_subjects:
            notes["subjects"] = len({person.subject for person in self.items})
        pictures_hash = check_pictures(self.items) if pictures else None
        drawn = photographs_of(self.items) if pictures else []
        self.picture_key = key = PictureKey(photograph.pixels for photograph in drawn)
        for photograph in drawn:
            photograph.pixels = key.of(photograph.pixels)
        self.keys = {person.content_key.partition(".")[0]: person.content_key for person in self.rows}
        return DataInfo(
            self.name,
            self.hash,
            pictures_hash,
            self.query.vision.release or self.release,
            notes,
            len(self.rows),
            key.locks,
        )


def _digest_or_fault(photograph: Photograph) -> str | DataError:
    picture = photograph.people[0].pictures[0]
    try:
        digest = picture.digest()
    except DataError as error:
        return error
    with Image.open(photograph.path) as image:  # the header only, which knows nothing of turning upright
        if sorted(image.size) != sorted((photograph.width, photograph.height)):
            return DataError(photograph.size_mismatch(image.size))
    return digest


def check_pictures(people: Sequence[Person]) -> str:
    """Returns a hash of all the pictures. Raises one DataError for all that are missing or of wrong size."""
    photographs = photographs_of(people)
    with ThreadPoolExecutor(8) as pool:
        digests = list(pool.map(_digest_or_fault, photographs))
    faults = [
        f"{photograph.people[0].place}: {digest}"
        for photograph, digest in zip(photographs, digests, strict=True)
        if isinstance(digest, DataError)
    ]
    if faults:
        raise DataProblems(faults)
    for photograph, digest in zip(photographs, digests, strict=True):
        photograph.pixels = str(digest)[:16]
    return short_hash(*sorted(map(str, digests)))


def other_subjects(people: People, copies: Copies) -> Iterator[str]:
    """Yields a problem for each photograph whose copy is annotated with none of the same people."""
    first: dict[object, Photograph] = {}
    for photograph in photographs_of(people.rows if people.names_subjects else ()):
        other = first.setdefault(copies.of(photograph.people[0].pictures[0]), photograph)
        if {person.subject for person in photograph.people}.isdisjoint(
            person.subject for person in other.people
        ):
            yield (
                f"{photograph.people[0].place}: picture {photograph.name!r} is a copy of {other.name!r}, "
                f"which has another subject in {other.people[0].place}"
            )


def check_masks(people: Sequence[Person]) -> None:
    faults = [
        f"{person.place}: its mask {person.label_map.name} is missing"
        for person in people
        if person.label_map and not person.label_map.is_file()
    ]
    if faults:
        raise DataProblems(faults)
