"""Pictures with labels that come in no table: a folder for each class, and annotated people."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_trust.data.anonymity import short_hash
from pytest_trust.data.contents import Contents, DataInfo, Query
from pytest_trust.data.groups import LABEL
from pytest_trust.data.items import Item, Table
from pytest_trust.data.people.labels import plain_label
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import DataError


def has_classes(query: Query, table: Table) -> bool:
    if not (query.is_named and query.root and table.observational and table.needs == (LABEL,)):
        return False
    from pytest_trust.data.folder.classes import is_class_data

    return is_class_data(query.root)


def read_classes(query: Query, table: Table) -> Contents:
    from pytest_trust.data.folder import classes

    return classes.read_classes(query, table)


class PeopleAlone(Contents):
    """The photographs of FHIBE, or of a set in COCO's format, that show one person."""

    def __init__(self, query: Query, table: Table) -> None:
        from pytest_trust.data.people.fhibe import BODY_TABLE
        from pytest_trust.data.people.layouts import read_people

        self._people = people = read_people(replace(query, n=None), Table(BODY_TABLE, annotations=()))
        rows = [
            Item(
                table.name,
                name := short_hash(item.digest),
                (FilePicture(item.photograph.path, f"{name[:6]}-{item.photograph.name}"),),
                "",
                item.cluster,
                attributes={
                    column: tuple(map(plain_label, labels))
                    for column, labels in {**item.others, **item.attributes}.items()
                },
                salt=item.salt,
                subjects=item.subjects,
            )
            for item in people.items
            if len(item.photograph.people) == 1 and not item.photograph.crowds
        ]
        if not rows:
            raise DataError(f"{query.root}: no photograph shows exactly one person")
        named = replace(query, attributes=people.attributes, conditions=people.conditions)
        super().__init__(table, named, people.name, rows)
        self.roles, self.names_subjects = people.roles, people.names_subjects

    @property
    def known_as(self) -> str:
        return self._people.known_as

    def _prepared(self, rows: list[Item]) -> Sequence[Item]:
        """Keeps the rows as they are: already drawn, and tagged in the way that `cache prune` knows."""
        return rows

    def describe(self, *, pictures: bool) -> DataInfo:
        people, info = self._people, super().describe(pictures=pictures)
        notes = {
            **info.notes,
            "synthetic": people.synthetic,
            "in_company": len(people.items) - len(self.items),
        }
        return replace(info, release=people.query.vision.release or people.release, notes=notes)


def has_people(query: Query, table: Table) -> bool:
    if not (query.is_named and query.root and table.observational and not table.needs):
        return False
    from pytest_trust.data.people.layouts import layout_of

    return bool(layout_of(query.root, query.vision))
