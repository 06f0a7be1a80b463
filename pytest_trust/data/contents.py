"""A table as a run holds it, what the report records about it, and the clusters that tables share.

A draw uses the clusters that the tables state, so it is the same with the pictures and without them.
Intervals use merged clusters: those that share a subject, a picture or a copy of one count as one, and so do
those of the starter set that share a drawn thing or a wording.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Any

from pytest_trust.config.schema import VisionOptions
from pytest_trust.data.anonymity import PictureKey, protect, stand_in
from pytest_trust.data.columns import (
    FEWEST_IN_A_SLICE,
    SUBJECT_COLUMN,
    Roles,
    cells_by_column,
    is_nobody,
    is_private,
    recordings,
    regrouping,
    roles_of,
    slices_of,
    subject_column,
)
from pytest_trust.data.groups import LABEL_INDEX, Groups, columns_in
from pytest_trust.data.items import Item, Table
from pytest_trust.data.language import Language
from pytest_trust.data.pictures.copies import Copies, find_copies
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import Joined, draw_clusters
from pytest_trust.data.tables.grid import DataProblems
from pytest_trust.errors import DataError

STARTER = "starter"  # the name of that data set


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
    conditions: Sequence[str] = ()  # columns about the picture, whose gaps are shown and do not block
    is_named: bool = False  # the user asked for the task, so it may take data that is not surely meant for it
    # The task's gates that the user selects or sets a limit on. EVERY_GATE if only the task is named.
    named_gates: Collection[str] = ()
    is_exported: bool = False  # its requests are answered elsewhere, so none can depend on a reply
    one_table: bool = False  # the user named one table's file, and not the folder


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


_common_hash = lru_cache(maxsize=4096)(_hash)  # a classifier's rows differ only in their pictures


class Contents:
    """A loaded table. `items` is in the order of the draw, with each cluster's rows together."""

    generated = False
    # Each row's key by its id, as `Observation.row` holds it. `describe` fills them in.
    keys: Mapping[str, str] = MappingProxyType({})
    picture_key: PictureKey | None = None
    roles = Roles()

    def __init__(self, table: Table, query: Query, data_set: str, rows: Iterable[Item]) -> None:
        self.table, self.query, self.data_set = table, query, data_set
        self.key = table.name  # in the report
        rows = list(rows)
        self._cells = {} if self.generated else cells_by_column(row.attributes for row in rows)
        self.private = self._mark_subjects(rows)
        self.items: Sequence[Item] = self._prepared(rows)
        self.conditions = [name for name in query.conditions if name in self._cells]
        self.attributes = self._with_gates(query.attributes)

    def _mark_subjects(self, rows: Sequence[Item]) -> set[str]:
        """Ties the rows of one person or recording. Returns the columns whose values no report shows."""
        named = {*columns_in(self.query.attributes), *self.query.conditions, *self.table.needs}
        free = {
            name: cells for name, cells in self._cells.items() if name == SUBJECT_COLUMN or name not in named
        }
        subject, views = subject_column(free, of_people=self.table.observational), recordings(free)
        if views or subject not in ("", SUBJECT_COLUMN):
            for row in rows:
                if cell := row.cells(subject):
                    row.attributes = {**row.attributes, SUBJECT_COLUMN: cell}
                row.depends_on += tuple(
                    f"{name} {label}" for name in views for label in row.cells(name) if not is_nobody(label)
                )
        return {SUBJECT_COLUMN, *views, *(name for name, cells in free.items() if is_private(name, cells))}

    def _with_gates(self, named: Sequence[str]) -> Sequence[str]:
        """Returns the attributes whose gates can block, and decides what becomes of the other columns."""
        if self.table.observational and not named:
            others = (LABEL_INDEX, *self.table.needs, *self.query.adjust_for, *self.conditions)
            columns = {name: cells for name, cells in self._cells.items() if name not in others}
            self.private |= set(filter(self._has_a_value_for_each_subject, columns))
            self.roles = roles_of(columns, len(self.items), self.private)
        return [name for name in named or self.roles.compared if name not in self.conditions]

    def _has_a_value_for_each_subject(self, column: str) -> bool:
        """Whether the column's values would be people's names, whatever they look like."""
        if len(self._cells[column]) < FEWEST_IN_A_SLICE or not self.names_subjects:
            return False
        owners: dict[Groups, Groups] = {}
        for item in self.items:
            cell, subject = item.attributes.get(column), item.attributes.get(SUBJECT_COLUMN, ())
            if cell and owners.setdefault(cell, subject) != subject:
                return False
        return not regrouping(column, self._cells[column], 0)  # a measurement is banded, and names nobody

    @cached_property
    def names_subjects(self) -> bool:
        return any(SUBJECT_COLUMN in item.attributes for item in self.items)

    @cached_property
    def subjects(self) -> int:
        """How many people there are, or else clusters."""
        return len({item.attributes.get(SUBJECT_COLUMN) or item.cluster for item in self.items})

    def _prepared(self, rows: list[Item]) -> Sequence[Item]:
        if self.table.about_people or any(SUBJECT_COLUMN in row.attributes for row in rows):
            shown = [
                (row, "\n".join(picture.name for picture in row.pictures), row.cells(SUBJECT_COLUMN))
                for row in rows
            ]
            protect(shown, self.data_set, self.table.name)
        return draw_clusters(
            sorted(rows, key=lambda row: row.id), lambda row: row.cluster, None, self.query.seed
        )

    @cached_property
    def columns(self) -> set[str]:
        columns = {name for item in self.items for name, labels in item.attributes.items() if labels}
        return columns | {"family"} | ({"group"} if any(item.group for item in self.items) else set())

    @cached_property
    def slices(self) -> dict[str, Mapping[Groups, Groups]]:
        """By column, each cell's slices that no gate compares: other columns' values, and finer bands."""
        gated = {*columns_in(self.attributes), *self.conditions}
        found = {
            name: slices_of(name, cells, has_a_gate=name in gated)
            for name, cells in self._cells.items()
            if name not in self.private and name != LABEL_INDEX
        }
        return {name: slices for name, slices in found.items() if slices}

    def notes_on_columns(self) -> dict[str, Any]:
        named = {*columns_in(self.attributes), *self.conditions, *self.table.needs, LABEL_INDEX}
        others = [name for name in self._cells if name not in named]
        unused = {
            name: self.roles.unused.get(name, "it was not named as an attribute")
            for name in others
            if name not in self.roles.searched
        }
        return {"searched": list(self.roles.searched), "not_compared": unused}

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
            notes |= {"subjects": self.subjects} if any(item.subjects for item in rows) else {}
            notes |= self.notes_on_columns()
        notes |= {"known_as": self.known_as} if self.known_as else {}
        return DataInfo(
            self.source_name, self._hash_of(rows), pictures_hash, notes=notes, rows=len(rows), locks=key.locks
        )

    def _text_key(self, item: Item) -> str:
        """Hashes the row's text. Secrets could be guessed from it, so they are hashed with the picture."""
        needed = tuple(map(item.attributes.get, self.table.needs))
        content = (item.question, tuple(sorted(item.choices)), tuple(item.answers), item.group, item.family)
        text = _common_hash((content, len(item.secrets), needed, *item.chat))
        if item.texts:
            text += f"~{_hash(sorted(item.texts))[:4]}~{_hash(sorted(item.texts.items()))}"
        return text

    @property
    def source_name(self) -> str:
        return self.data_set

    @property
    def known_as(self) -> str:
        """The data set that it is known to come from. A folder's name proves nothing."""
        return ""

    def _hash_of(self, items: Iterable[Item]) -> str:
        # Other attributes are left out: a new column to group by does not make the questions other data.
        def content(item: Item) -> list[object]:
            asked: list[object] = [
                item.id,
                [picture.name for picture in item.pictures],
                item.question,
                item.choices,
                item.answers,
            ]
            needed = [item.attributes[name] for name in self.table.needs if name in item.attributes]
            asked += [item.family, item.cluster, item.group, item.match, len(item.secrets)]
            return [*asked, *needed, *item.chat]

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
        subjects = [(SUBJECT_COLUMN, cell) for cell in item.cells(SUBJECT_COLUMN) if not is_nobody(cell)]
        yield item, [item.cluster, *item.depends_on, *subjects, *(pictures - legend or pictures)]
