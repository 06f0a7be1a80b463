"""Group labels, whichever file they come from: what a cell names, and which spellings are one group."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pytest_trust.data.items import Item
from pytest_trust.data.tables.cells import CellError, as_list, as_text, refuse_spreadsheet_error
from pytest_trust.errors import DataError

Groups = tuple[str, ...]

# A picture's class, and that class's place in a model's array of scores.
LABEL, LABEL_INDEX = "label", "label_index"
MOST_GROUPS = 2_000
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_WHOLE_NUMBER = re.compile(r"(\d+)\.0")  # as pandas writes a column that has an empty cell


def as_label(cell: Any) -> str:
    """Reads a cell as one group's name. Raises CellError for a spreadsheet error such as #N/A."""
    label = as_text(cell)
    refuse_spreadsheet_error(label)
    return label.lower() if label.lower() in ("true", "false") else label


def as_groups(cell: Any, separators: str = "|;") -> Groups:
    """Returns the groups that an attribute's cell names. Raises CellError only as `as_label` does."""
    try:
        values = as_list(cell, separators)
    except CellError:
        values = (as_text(cell),)
    return tuple(dict.fromkeys(map(as_label, values)))


def label_key(label: str) -> str:
    """Returns a key that is equal for all spellings of one group."""
    plain = label.casefold()
    if not plain.isascii():
        shown = "".join(char for char in label if unicodedata.category(char) != "Cf")
        plain = _DASHES.sub("-", unicodedata.normalize("NFKC", shown).casefold())
    plain = " ".join(plain.split()).rstrip(" .,。")
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(plain)) else plain


def respellings(labels: Iterable[str], key: Callable[[str], str] = label_key) -> dict[str, str]:
    """Maps each label that has a more common spelling to that spelling."""
    counts = Counter(labels)
    usual: dict[str, str] = {}
    changes = {}
    for label in sorted(counts, key=lambda label: (counts[label], label), reverse=True):
        spelling = usual.setdefault(key(label), label)
        if spelling != label:
            changes[label] = spelling
    return changes


def respelt(groups: Groups, changes: Mapping[str, str]) -> Groups:
    return tuple(dict.fromkeys(changes.get(label, label) for label in groups))


def with_one_spelling(rows: Sequence[Mapping[str, Groups]], but: str = "") -> Sequence[Mapping[str, Groups]]:
    """Returns the rows with one spelling per group: apart, `Dark` and `dark` could be too small to judge."""
    labels: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        for column, groups in row.items():
            labels[column] += groups
    changes = {column: found for column in labels.keys() - {but} if (found := respellings(labels[column]))}
    if not changes:
        return rows
    return [
        {
            column: respelt(cell, changes[column]) if column in changes else cell
            for column, cell in row.items()
        }
        for row in rows
    ]


def unify_spellings(items: Sequence[Item]) -> None:
    """Unifies the spellings of families, groups and attributes. Not of labels: `A` and `a` can differ."""
    families = respellings(item.family for item in items)
    groups = respellings(item.group for item in items)
    for item, attributes in zip(
        items, with_one_spelling([item.attributes for item in items], LABEL), strict=True
    ):
        item.family, item.group = families.get(item.family, item.family), groups.get(item.group, item.group)
        item.attributes = attributes


def columns_in(attributes: Iterable[str]) -> list[str]:
    """Returns each column that the attributes name once, splitting crossings such as "pronoun*age"."""
    return list(dict.fromkeys(name for crossing in attributes for name in crossing.split("*")))


def check_group_counts(items: Sequence[Item], attributes: Iterable[str], source: object) -> None:
    matched = ["group"] if any(item.group for item in items) else []
    for column in ("family", *matched, *columns_in(attributes)):
        count = len({label for item in items for label in item.cells(column)})
        if count > MOST_GROUPS:
            raise DataError(
                f"{source}: {column!r} has {count:,} different values, and the limit is {MOST_GROUPS:,} "
                "groups. If it holds ids, measurements or free text, sort them into a few groups first."
            )
