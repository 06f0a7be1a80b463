"""The table that says who the people in COCO-format annotations are, and which groups they are in."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_trust.data.folder.consistency import respellings
from pytest_trust.data.people.attributes import Groups, age_bin
from pytest_trust.data.people.photographs import Photograph
from pytest_trust.data.tables.cells import CellError, as_groups, as_id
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


def _age_groups(groups: Groups) -> Groups:
    """Years go into FHIBE's bins. Words, such as "adult" or "20-29", stay."""
    return tuple(age_bin(group) if group.replace(".", "", 1).isdecimal() else group for group in groups)


class AttributeTable:
    def __init__(
        self,
        path: Path | None,
        annotations: Sequence[Mapping[str, Any]],
        photographs: Mapping[str, Photograph],
    ) -> None:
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
        known = {
            "annotation_id": {str(record["id"]) for record in annotations},
            "image_id": set(photographs),
            "file_name": {photograph.key for photograph in photographs.values()},
        }[self._key]
        problems = Problems(path)
        for row in rows:
            try:
                key = as_id(row.cells.get(self._key)).replace("\\", "/")
                groups = {column: as_groups(row.cells.get(column)) for column in self.columns}
                if "age" in groups:
                    groups["age"] = _age_groups(groups["age"])
                if key not in known:
                    problems.add(row.number, f"the annotations have no {self._key} {key!r}")
                elif key in self._rows:
                    problems.add(row.number, f"an earlier row has the same {self._key}")
                self._rows[key] = as_id(row.cells.get(_SUBJECT)), groups
            except CellError as error:
                problems.add(row.number, f"an id {error}")
            except ValueError as error:
                problems.add(row.number, error)
        problems.raise_any()
        # As two groups, `Dark` and `dark` could each be too small to judge.
        for column in self.columns:
            usual = respellings(label for _, groups in self._rows.values() for label in groups[column])
            for _, groups in self._rows.values() if usual else ():
                groups[column] = tuple(dict.fromkeys(usual.get(label, label) for label in groups[column]))

    def describe(self, record: Mapping[str, Any], photograph: Photograph) -> tuple[str, dict[str, Groups]]:
        """The subject, which is the photograph where the table names none, and the groups."""
        keys = {
            "annotation_id": str(record["id"]),
            "image_id": photograph.image_id,
            "file_name": photograph.key,
        }
        subject, groups = self._rows.get(keys.get(self._key, ""), ("", dict.fromkeys(self.columns, ())))
        return subject or f"photograph {photograph.image_id}", dict(groups)
