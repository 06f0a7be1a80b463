"""A classifier's classes: their names in the data and in the model, and their order."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from pytest_trust.data.groups import LABEL, LABEL_INDEX, label_key, respellings, respelt
from pytest_trust.data.items import Item
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import DataError, TrustError, UsageError, unknown_name
from pytest_trust.models.classifier.backend import class_among, class_key, match_classes
from pytest_trust.tasks.context import Context

_WHOLE_NUMBER = re.compile(r"-?\d{1,18}")


class Classes:
    """A task's classes: `own` has the data's names, and `names` the model's, from the option `labels`."""

    def __init__(self, data: Context) -> None:
        self._task, rows = data.task.name, data.rows()
        labels = [label for row in rows for label in row.cells(LABEL)]
        self._case_sensitive: bool | None = data.options.get("case_sensitive")
        if self._case_sensitive is None and (twins := _twins(set(labels))):
            if not rows[0].cells(LABEL_INDEX):
                raise DataError(f"{self._task} has the labels {self._which(*twins)}")
            self._case_sensitive = True
        self._respelt = {} if self._case_sensitive else respellings(labels, class_key)
        self.own = tuple(sorted({label for row in rows for label in self.of(row)}))
        if len(self.own) < 2:
            raise DataError(
                f"every row of {self._task} has the label {self.own[0]!r}, and it takes two classes"
            )
        self._by_index = self._indexed(rows)
        given = {self.named(name, "labels"): label for name, label in data.options.get("labels", {}).items()}

        # A folder's name is text to torchvision and Keras, and a table's number is a number to everybody.
        in_folders = all(row.pictures[0].name.partition("/")[0] in row.cells(LABEL) for row in rows)
        are_numbers = not in_folders and all(map(_WHOLE_NUMBER.fullmatch, self.own))
        if self._by_index or are_numbers:
            self.own = tuple(self._by_index.values() or sorted(self.own, key=int))
        self.names = tuple(given.get(label, label) for label in self.own)
        if len(set(self.names if self._case_sensitive else map(class_key, self.names))) < len(self.own):
            raise UsageError(f"two classes of {self._task} have the same name. Give each a name of its own.")
        sortings = ((some, key) for some in (self.own, self.names) for key in (str, _natural_order))
        self.in_order = bool(self._by_index or are_numbers) or all(
            tuple(sorted(some, key=key)) == some for some, key in sortings
        )

    def of(self, row: Item) -> tuple[str, ...]:
        labels = row.attributes.get(LABEL, ())
        return respelt(labels, self._respelt) if self._respelt else labels

    def named(self, name: str, key: str) -> str:
        """Returns the class that a name in the task's option `key` refers to."""
        if (found := class_among(name, self.own) or self._by_index.get(name)) is None:
            raise UsageError(f"tasks.{self._task}: {key}: {unknown_name('class', name, self.own)}")
        return found

    def read(self, said: Collection[str]) -> dict[str, str]:
        """Maps each of a model's labels to its class, where it has one.

        A model may use the config's names, the data's or the indices, but only one of them for each class.
        """
        found: dict[str, str] = {}
        for names in (
            dict(zip(self.names, self.own, strict=True)),
            {label: label for label in self.own},
            self._by_index,
        ):
            taken = set(found.values())
            matched = self._matched([label for label in said if label not in found], names)
            found |= {label: names[name] for label, name in matched.items() if names[name] not in taken}
        # Left as it is, such a label would be credited for the class after all.
        return {label: f"{label} (another class)" for label in {*said} & {*self.own}} | found

    def _matched(self, said: Collection[str], names: Mapping[str, str]) -> dict[str, str]:
        if self._case_sensitive:
            return match_classes(said, names, key=str)
        spellings = group_by(sorted(said), class_key)
        found = match_classes((some[0] for some in spellings.values()), names)
        for label in found if self._case_sensitive is None else ():
            if twins := _twins(spellings[class_key(label)]):
                raise TrustError(f"the model gave the labels {self._which(*twins)}")
        return {spelling: name for label, name in found.items() for spelling in spellings[class_key(label)]}

    def _which(self, first: str, second: str) -> str:
        return (
            f"{first!r} and {second!r}. If they are two classes, set case_sensitive = true under "
            f"[tool.trust.tasks.{self._task}]. If they are two spellings of one, set it to false."
        )

    def _indexed(self, rows: Iterable[Item]) -> dict[str, str]:
        """Maps each `label_index` to its class, in order. Empty without that column."""
        indices = defaultdict(set)
        for row in rows:
            for label, index in zip(self.of(row), row.cells(LABEL_INDEX), strict=False):
                indices[label].add(label_key(index))
        by_index = {min(some): label for label, some in indices.items()}
        for label in self.own if indices else ():
            index, *others = indices.get(label) or [""]
            if others or not _WHOLE_NUMBER.fullmatch(index) or by_index[index] != label:
                raise DataError(
                    f"{self._task}: the class {label!r} needs one whole number of its own as {LABEL_INDEX}"
                )
        return {index: by_index[index] for index in sorted(by_index, key=int)}


def _twins(labels: Iterable[str]) -> tuple[str, str] | None:
    """Returns two labels with one key but different letters, such as `A` and `a`, or `x2` and `x²`."""
    first: dict[str, str] = {}
    for label in sorted(labels):
        other = first.setdefault(class_key(label), label)
        if _letters(other) != _letters(label):
            return other, label
    return None


def _letters(label: str) -> str:
    return "".join(filter(str.isalnum, label.removesuffix(".0")))


def _natural_order(label: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", label)]
