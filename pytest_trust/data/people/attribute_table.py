"""The table that says who the people in COCO-format annotations are, and which groups they are in."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_trust.data.groups import Groups, as_groups, label_key
from pytest_trust.data.people.attributes import age_bin
from pytest_trust.data.people.coco_files import coco_id
from pytest_trust.data.people.photographs import Photograph
from pytest_trust.data.tables.cells import CellError, as_id, read_cell
from pytest_trust.data.tables.problems import Problems
from pytest_trust.data.tables.reader import SUFFIXES, read_rows
from pytest_trust.errors import DataError

_KEYS = ("annotation_id", "image_id", "file_name")  # the first that the table has joins it
_SUBJECT = "subject_id"


def find_table(root: Path) -> Path | None:
    found = [path for suffix in SUFFIXES if (path := root / f"attributes{suffix}").is_file()]
    if len(found) > 1:
        raise DataError(f"{root}: keep one of {', '.join(path.name for path in found)}")
    return found[0] if found else None


def attribute_groups(cells: Mapping[str, Any], column: str) -> Groups:
    """Years of age go into FHIBE's bins. Words, such as "adult" or "20-29", stay."""
    groups = read_cell(cells, column, as_groups)
    if column != "age":
        return groups
    return tuple(
        age_bin(each) if label_key(each).replace(".", "", 1).isdecimal() else each for each in groups
    )


class AttributeTable:
    def __init__(
        self,
        path: Path | None,
        annotations: Sequence[Mapping[str, Any]],
        photographs: Mapping[str, Photograph],
        compared: Collection[str] = (),
    ) -> None:
        """With no columns named as `compared`, all are."""
        rows = list(read_rows(path)) if path else []
        header = list(dict.fromkeys(column for row in rows for column in row.cells if column))
        self.columns = [column for column in header if column not in (*_KEYS, _SUBJECT)]
        self.names_subjects = _SUBJECT in header
        self._key = next((key for key in _KEYS if key in header), "")
        self._rows: dict[str, tuple[str, dict[str, Groups]]] = {}
        if path is None:
            return
        if not self._key:
            raise DataError(f"{path}: it needs rows, and one of the columns {', '.join(_KEYS)}")
        known = self._keys_by_name(annotations, photographs)
        problems = Problems(path)
        for row in rows:
            groups: dict[str, Groups] = dict.fromkeys(self.columns, ())
            for column in self.columns:
                try:
                    groups[column] = attribute_groups(row.cells, column)
                except (CellError, ValueError) as error:
                    if column in compared or not compared:
                        problems.add(row.number, error)
            try:
                name = as_id(row.cells.get(self._key)).replace("\\", "/")
                if name not in known:
                    problems.add(row.number, f"the annotations have no {self._key} {name!r}")
                elif known[name] in self._rows:
                    problems.add(row.number, f"an earlier row has the same {self._key}")
                else:
                    self._rows[known[name]] = as_id(row.cells.get(_SUBJECT)), groups
            except CellError as error:
                problems.add(row.number, f"an id {error}")
        problems.raise_any()

    def _keys_by_name(
        self, annotations: Sequence[Mapping[str, Any]], photographs: Mapping[str, Photograph]
    ) -> dict[str, str]:
        """A picture also goes by its file's name alone, where no other has that."""
        if self._key != "file_name":
            ids = photographs if self._key == "image_id" else (coco_id(each["id"]) for each in annotations)
            return {each: each for each in ids}
        names = {photograph.key: photograph.path.name for photograph in photographs.values()}
        uses = Counter(names.values())
        return {name: key for key, name in names.items() if uses[name] == 1} | {key: key for key in names}

    def describe(self, annotation_id: str, photograph: Photograph) -> tuple[str, dict[str, Groups]]:
        """The subject, which is the photograph where the table names none, and the groups."""
        keys = {"annotation_id": annotation_id, "image_id": photograph.image_id, "file_name": photograph.key}
        subject, groups = self._rows.get(keys.get(self._key, ""), ("", dict.fromkeys(self.columns, ())))
        return subject or f"photograph {photograph.image_id}", dict(groups)
