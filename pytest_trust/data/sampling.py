"""Where a run's items come from, and the seeded draw among them."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from pytest_trust.data.items import Item
from pytest_trust.data.language import Language

Row = TypeVar("Row")


def seeded_rank(seed: int, *names: str) -> int:
    """A stand-in for a random number that depends on nothing but its arguments."""
    text = "\0".join([str(seed), *names])
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), "big")


def group_by(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    """In the order in which the keys first appear."""
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def leading_clusters(
    rows: Iterable[Row],
    cluster_of: Callable[[Row], str],
    n: int | None,
    size: Callable[[list[Row]], int] = len,
) -> list[Row]:
    """The first whole clusters that together reach `n`."""
    drawn: list[Row] = []
    total = 0
    for members in group_by(rows, cluster_of).values():
        if n is not None and total >= n:
            break
        drawn += members
        total += size(members)
    return drawn


def draw_clusters(
    rows: Iterable[Row], cluster_of: Callable[[Row], str], n: int | None, seed: int
) -> list[Row]:
    """Whole clusters in a seeded order until there are `n` rows. A smaller draw starts a larger one."""
    clusters = group_by(rows, cluster_of)
    order = sorted(clusters, key=lambda name: seeded_rank(seed, name))
    return leading_clusters((row for name in order for row in clusters[name]), cluster_of, n)


class Source(Protocol):
    is_fixed: bool  # False where rows are generated as they are needed

    def has(self, table: str) -> bool: ...

    def items(self, table: str) -> Sequence[Item]:
        """The table's rows, whole clusters together, in the order of the draw."""

    def name(self, table: str) -> str: ...

    def hash(self, table: str) -> str: ...

    def check_pictures(self, table: str) -> str | None:
        """Raises DataError for a missing or broken picture. Returns their hash, unless generated."""


def _hash(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(json.dumps(part).encode())
    return digest.hexdigest()[:16]


def _content(item: Item) -> list[object]:
    # Attributes are left out: a new column to group by does not make the questions other data.
    pictures = [picture.name for picture in item.pictures]
    asked = [item.id, pictures, item.question, item.choices, item.answers]
    return [*asked, item.family, item.cluster, item.group, item.match, len(item.secrets)]


class StarterSource:
    """The generated set: as many rows as a run needs."""

    is_fixed = False

    def __init__(self, rows: int, seed: int, language: Language) -> None:
        self._rows, self._seed, self._language = rows, seed, language
        self._items: dict[str, list[Item]] = {}

    def _generate(self, table: str, rows: int) -> list[Item]:
        from pytest_trust.data.starter import generate

        return generate(table, rows, self._seed, self._language)

    def has(self, table: str) -> bool:
        return True

    def items(self, table: str) -> Sequence[Item]:
        if table not in self._items:
            self._items[table] = self._generate(table, self._rows)
        return self._items[table]

    def name(self, table: str) -> str:
        return "starter"

    def hash(self, table: str) -> str:
        # The set has no end, so its first rows stand for it at every n.
        return _hash(_content(item) for item in self._generate(table, 24))

    def check_pictures(self, table: str) -> str | None:
        return None


class FolderSource:
    """A data folder."""

    is_fixed = True

    def __init__(self, root: Path, seed: int) -> None:
        self.root, self._seed = root, seed
        self._items: dict[str, list[Item]] = {}

    def has(self, table: str) -> bool:
        from pytest_trust.data.folder.reading import table_path

        return table_path(self.root, table) is not None

    def items(self, table: str) -> Sequence[Item]:
        from pytest_trust.data.folder.reading import read_table

        if table not in self._items:
            rows = sorted(read_table(self.root, table), key=lambda item: item.id)
            self._items[table] = draw_clusters(rows, lambda item: item.cluster, None, self._seed)
        return self._items[table]

    def name(self, table: str) -> str:
        from pytest_trust.data.folder.manifest import source_name

        return source_name(self.root, table)

    def hash(self, table: str) -> str:
        return _hash(_content(item) for item in sorted(self.items(table), key=lambda item: item.id))

    def check_pictures(self, table: str) -> str | None:
        from pytest_trust.data.folder.faults import check_pictures

        items = self.items(table)
        check_pictures(self.root, table, items)
        pictures = {picture.name: picture for item in items for picture in item.pictures}
        return _hash(pictures[name].digest() for name in sorted(pictures))
