"""Pictures with labels that come in no table: a folder for each class, and annotated people."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_trust.data.contents import Contents, DataInfo, Query
from pytest_trust.data.items import Item, Table
from pytest_trust.data.people.labels import plain_label
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.data.subjects import short_hash
from pytest_trust.errors import DataError

LABEL = "label"
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif")


def _pictures_in(folder: Path) -> Iterator[Path]:
    """Without hidden files, such as those that macOS leaves in an archive."""
    for path in folder.rglob("*"):
        hidden = any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder.parent).parts)
        if path.suffix.lower() in _SUFFIXES and not hidden:
            yield path


def _class_folders(root: Path) -> list[Path]:
    return sorted(each for each in root.iterdir() if each.is_dir() and any(_pictures_in(each)))


def has_classes(query: Query, table: Table) -> bool:
    is_meant = query.is_named and table.observational and table.needs == (LABEL,)
    return bool(is_meant and query.root and len(_class_folders(query.root)) > 1)


def read_classes(query: Query, table: Table) -> Contents:
    assert query.root is not None
    root, rows = query.root.resolve(), []
    folders = _class_folders(root)
    if {each.name.lower() for each in folders} <= {"train", "val", "valid", "validation", "test"}:
        raise DataError(
            f"{query.root} holds several splits. Name one, such as {query.root / folders[-1].name}."
        )
    for folder in folders:
        for path in _pictures_in(folder):
            name = path.relative_to(root).as_posix()
            picture, label = FilePicture(path, name), {LABEL: (folder.name,)}
            rows.append(Item(table.name, short_hash(name), (picture,), "", name, attributes=label))
    return Contents(table, query, root.name, rows)


class PeopleAlone(Contents):
    """The photographs of FHIBE, or of a set in COCO's format, that show one person."""

    def __init__(self, query: Query, table: Table) -> None:
        from pytest_trust.data.people.fhibe import BODY_TABLE
        from pytest_trust.data.people.layouts import read_people

        self._people = people = read_people(replace(query, n=None), Table(BODY_TABLE, annotations=()))
        rows = [
            Item(
                table.name,
                name := short_hash(each.digest),
                (FilePicture(each.photograph.path, f"{name[:6]}-{each.photograph.name}"),),
                "",
                each.cluster,
                attributes={
                    column: tuple(map(plain_label, labels))
                    for column, labels in {**each.others, **each.attributes}.items()
                },
                salt=each.salt,
                subjects=each.subjects,
            )
            for each in people.items
            if len(each.photograph.people) == 1 and not each.photograph.crowds
        ]
        if not rows:
            raise DataError(f"{query.root}: no photograph shows exactly one person")
        super().__init__(table, replace(query, attributes=people.attributes), people.name, rows)

    def _prepared(self, rows: list[Item]) -> Sequence[Item]:
        """They are drawn and protected already, with the tags that `cache prune` knows."""
        return rows

    def describe(self, *, pictures: bool) -> DataInfo:
        people, info = self._people, super().describe(pictures=pictures)
        notes = {
            **info.notes,
            "synthetic": people.synthetic,
            "in_company": len(people.items) - len(self.items),
        }
        return replace(info, release=people.release, notes=notes)


def has_people(query: Query, table: Table) -> bool:
    if not (query.is_named and query.root and table.observational and not table.needs):
        return False
    from pytest_trust.data.people.layouts import layout_of

    return bool(layout_of(query.root, query.vision))
