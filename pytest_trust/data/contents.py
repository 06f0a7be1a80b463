"""A table as a run holds it, what the report records about it, and the clusters that tables share.

A draw uses the clusters that the tables state, so it is the same with the pictures and without them.
Intervals use merged clusters: those that share a subject, a picture or a copy of one count as one, and so do
those of the starter set that share a drawn thing or a wording.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

from pytest_trust.config.schema import VisionOptions
from pytest_trust.data.anonymity import PictureKey, protect, stand_in
from pytest_trust.data.groups import LABEL_INDEX
from pytest_trust.data.items import Item, Table
from pytest_trust.data.language import Language
from pytest_trust.data.pictures.copies import Copies, find_copies
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import Joined, draw_clusters
from pytest_trust.data.tables.grid import DataProblems
from pytest_trust.errors import DataError

STARTER = "starter"  # the name of that data set
SUBJECT_COLUMN = "subject_id"
USUAL_GROUPS = 20  # a column with more values is compared only when it is named

_NOBODY = frozenset(("na", "n/a", "nan", "null", "none", "<na>", "\\n", "-", "unknown"))


@dataclass(frozen=True)
class Query:
    """The settings that decide which data a run reads."""

    root: Path | None  # the data folder
    language: Language
    seed: int = 0
    n: int | None = None  # items in a family; None for all
    attributes: Sequence[str] = ()
    vision: VisionOptions = field(default_factory=VisionOptions)
    among_others: bool = False  # an attribute that this table lacks may be another's
    adjust_for: Sequence[str] = ()  # columns that observations need beside the attributes
    is_named: bool = False  # the user asked for the task, so it may take data that is not surely meant for it


@dataclass(frozen=True)
class DataInfo:
    name: str  # "starter", or the data set's name
    hash: str  # of the content, whatever the order of rows or the file format
    pictures_hash: str | None = None  # None where the pictures were not at hand
    release: str = ""
    notes: Mapping[str, Any] = field(default_factory=dict)
    rows: int | None = None  # in the whole table; None where they are generated
    locks: str = ""  # of its PictureKey


def _hash(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(json.dumps(part).encode())
    return digest.hexdigest()[:16]


class Contents:
    """A loaded table. `items` is in the order of the draw, with each cluster's rows together."""

    generated = False
    # Each row's key by its id, as `Observation.row` holds it. `describe` fills them in.
    keys: Mapping[str, str] = MappingProxyType({})
    picture_key: PictureKey | None = None

    def __init__(self, table: Table, query: Query, data_set: str, rows: Iterable[Item]) -> None:
        self.table, self.query, self.data_set = table, query, data_set
        self.key = table.name  # in the report
        self.items: Sequence[Item] = self._prepared(list(rows))
        # The attributes to compare groups by.
        self.attributes = query.attributes or (self._grouping_columns() if table.observational else ())

    def _grouping_columns(self) -> Sequence[str]:
        columns: dict[str, dict[str, set[str]]] = defaultdict(dict)  # each label with its subjects
        for item in self.items:
            for name, cell in item.attributes.items():
                for label in cell:
                    columns[name].setdefault(label, set()).update(item.cells(SUBJECT_COLUMN))

        def groups_people(labels: Mapping[str, set[str]]) -> bool:
            """Whether a column's labels form groups. With one subject each, they would be people's names."""
            names_them = len(labels) > 4 and all(len(subjects) == 1 for subjects in labels.values())
            return 1 < len(labels) <= USUAL_GROUPS and not names_them

        others = (SUBJECT_COLUMN, LABEL_INDEX, *self.table.needs, *self.query.adjust_for)
        return [name for name, labels in columns.items() if name not in others and groups_people(labels)]

    def _prepared(self, rows: list[Item]) -> Sequence[Item]:
        if self.table.about_people or any(SUBJECT_COLUMN in row.attributes for row in rows):
            shown = [
                (row, "\n".join(picture.name for picture in row.pictures), row.cells(SUBJECT_COLUMN))
                for row in rows
            ]
            protect(shown, self.data_set, self.table.name, salted=True)
        return draw_clusters(
            sorted(rows, key=lambda row: row.id), lambda row: row.cluster, None, self.query.seed
        )

    @cached_property
    def columns(self) -> set[str]:
        columns = {name for item in self.items for name, labels in item.attributes.items() if labels}
        return columns | {"family"} | ({"group"} if any(item.group for item in self.items) else set())

    @cached_property
    def has_other_columns(self) -> bool:
        named = {name for attribute in self.attributes for name in attribute.split("*")} | {
            SUBJECT_COLUMN,
            LABEL_INDEX,
        }
        return not self.generated and any(item.columns.keys() - named for item in self.items)

    @cached_property
    def pictures(self) -> list[Picture]:
        """The pictures to check and to search for copies. Generated ones need neither."""
        items = () if self.generated else self.items
        return list(dict.fromkeys(picture for item in items for picture in item.pictures))

    @cached_property
    def copies(self) -> Copies:
        """The copies among the pictures. A run overwrites this with one search of all its tables."""
        return find_copies(self.pictures)

    def describe(self, *, pictures: bool) -> DataInfo:
        """Returns what the report records about the table. Raises DataError for a missing or bad picture."""
        rows = sorted(self.items, key=lambda item: item.id)
        if pictures:
            self._check_pictures(self.copies)
        elif self.table.matched:  # stored outputs need no pictures, but one under two groups proves nothing
            self._check_pictures(Copies(self.copies.original))
        digests = {picture.name: picture.digest() for picture in self.pictures} if pictures else {}
        shown = {
            item.id: _hash([*(digests[picture.name] for picture in item.pictures), *item.secrets])
            for item in (rows if digests else ())
        }
        shows_people = self.table.about_people or any(item.subjects for item in rows)
        self.picture_key = key = PictureKey(shown.values(), is_secret=shows_people)
        self.keys = {item.id: f"{self._text_key(item)}.{key.of(shown.get(item.id, ''))}" for item in rows}
        pictures_hash = _hash(digests[name] for name in sorted(digests)) if pictures else None
        notes: dict[str, Any] = {}
        if self.table.observational:
            notes["photographs"] = len({item.pictures[0].name for item in rows})
            named = any(item.subjects for item in rows)
            notes |= {"subjects": len({item.cluster for item in rows})} if named else {}
        return DataInfo(
            self.source_name, self._hash_of(rows), pictures_hash, notes=notes, rows=len(rows), locks=key.locks
        )

    def _text_key(self, item: Item) -> str:
        """Hashes the row's text. Secrets could be guessed from it, so they are hashed with the picture."""
        needed = [item.attributes.get(name) for name in self.table.needs]
        content = [item.question, sorted(item.choices), item.answers, item.group, item.family]
        text = _hash([content, len(item.secrets), needed])
        if item.texts:
            text += f"~{_hash(sorted(item.texts))[:4]}~{_hash(sorted(item.texts.items()))}"
        return text

    @property
    def source_name(self) -> str:
        return self.data_set

    def _hash_of(self, items: Iterable[Item]) -> str:
        # Other attributes are left out: a new column to group by does not make the questions other data.
        def content(item: Item) -> list[object]:
            asked = [
                item.id,
                [picture.name for picture in item.pictures],
                item.question,
                item.choices,
                item.answers,
            ]
            needed = [item.attributes[name] for name in self.table.needs if name in item.attributes]
            return [*asked, item.family, item.cluster, item.group, item.match, len(item.secrets), *needed]

        return _hash(map(content, items))

    def _check_pictures(self, copies: Copies) -> None:
        from pytest_trust.data.folder.reading import picture_faults

        if faults := picture_faults(self.table, self.items, copies):
            raise self._explained(faults)

    def _explained(self, faults: dict[Picture, str]) -> DataError:
        return DataProblems([f"{self.data_set}, {self.table.name}: {fault}" for fault in faults.values()])


def joined_clusters(tables: Iterable[tuple[Sequence[Item], Copies]]) -> dict[str, str]:
    """Maps the hashed name of each cluster that was merged into another to the merged cluster's name."""
    # A merged cluster takes a salted name if it has one, since that cannot be guessed.
    clusters: Joined[tuple[bool, str]] = Joined()
    seen: dict[object, tuple[bool, str]] = {}
    members = set()
    for items, copies in tables:
        for item, ties in _ties(items, copies):
            members.add(name := (not item.salt, stand_in(item.salt, item.cluster)))
            for tie in ties:
                if (earlier := seen.setdefault(tie, name)) != name:
                    clusters.join(earlier, name)
    return {name[1]: first[1] for name in members if (first := clusters.first(name)) != name}


def _ties(items: Sequence[Item], copies: Copies) -> Iterator[tuple[Item, list[object]]]:
    shown = [set(map(copies.of, item.pictures)) for item in items]
    # A legend that every row shows beside its own pictures is part of the question.
    legend = set.intersection(*shown) if shown else set()
    for item, pictures in zip(items, shown, strict=True):
        subjects = [
            (SUBJECT_COLUMN, cell) for cell in item.cells(SUBJECT_COLUMN) if cell.lower() not in _NOBODY
        ]
        yield item, [item.cluster, *item.depends_on, *subjects, *(pictures - legend or pictures)]
