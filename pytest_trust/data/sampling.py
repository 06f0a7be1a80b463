"""Seeded draws of whole clusters of rows, and helpers that group rows."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sized
from functools import partial
from itertools import accumulate
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Key = TypeVar("Key")
LARGE = 4  # times the rows of the mean cluster
TELLING_SHARE = 0.25  # large clusters matter from this share of a draw's variance, which goes by size squared


def seeded_rank(seed: int, *names: str) -> int:
    """Returns a pseudo-random number that depends only on the arguments."""
    text = "\0".join([str(seed), *names])
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), "big")


def group_by(rows: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    """Groups the rows by key, in the order in which the keys first appear."""
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


class Joined(Generic[Key]):
    """Disjoint sets, each known by its member of the lowest rank. SciPy's cannot choose that member."""

    def __init__(self, rank: Callable[[Key], Any] = lambda key: key) -> None:
        self._rank = rank
        self._parent: dict[Key, Key] = {}

    def first(self, member: Key) -> Key:
        while (parent := self._parent.get(member, member)) != member:
            self._parent[member] = self._parent.get(parent, parent)  # a shorter way for next time
            member = parent
        return member

    def join(self, one: Key, other: Key) -> None:
        first, second = sorted((self.first(one), self.first(other)), key=self._rank)
        self._parent[second] = first


def large_clusters(clusters: Mapping[Key, Sized]) -> list[Key]:
    """Returns the clusters too large for a draw to take or miss whole, or [] if they add little error."""
    total = sum(map(len, clusters.values()))
    large = [name for name, rows in clusters.items() if len(rows) * len(clusters) > LARGE * total]
    squares = {name: len(rows) ** 2 for name, rows in clusters.items()}
    return large if sum(squares[name] for name in large) >= TELLING_SHARE * sum(squares.values()) else []


def in_proportion(
    clusters: Mapping[str, list[T]],
    batches: Callable[[list[list[T]]], list[list[T]]] = list,
    together: Callable[[T], object] = id,
) -> list[list[T]]:
    """Returns the rows in batches, so that any prefix holds each large cluster's share of the rows.

    `batches` makes them from the usual clusters. A large one is split, but for rows that go `together`.
    """
    large = dict.fromkeys(large_clusters(clusters))
    usual = batches([rows for name, rows in clusters.items() if name not in large])
    ends = list(accumulate(map(len, usual)))
    placed = [((end - len(batch) / 2) / ends[-1], batch) for end, batch in zip(ends, usual, strict=True)]
    for name in large:
        # The run's seed ordered the clusters, so the first one's name stands in for the seed.
        rng = random.Random(seeded_rank(0, next(iter(clusters)), name))
        parts, offset = list(group_by(clusters[name], together).values()), rng.random()
        parts.sort(key=lambda _: rng.random())
        placed += [((turn + offset) / len(parts), part) for turn, part in enumerate(parts)]
    return [batch for _, batch in sorted(placed, key=lambda entry: entry[0])]


def leading_rows(batches: Iterable[list[T]], n: int | None, size: Callable[[list[T]], int] = len) -> list[T]:
    """Returns the rows of the first whole batches that together reach `n`."""
    drawn: list[T] = []
    total = 0
    for batch in batches:
        if n is not None and total >= n:
            break
        drawn += batch
        total += size(batch)
    return drawn


def leading_clusters(
    rows: Iterable[T],
    cluster_of: Callable[[T], str],
    n: int | None,
    size: Callable[[list[T]], int] = len,
    together: Callable[[T], object] = id,
) -> list[T]:
    """Returns `n` rows or just over: the first whole clusters, and a like share of each large one."""
    clusters = group_by(rows, cluster_of)
    ordered = [row for members in clusters.values() for row in members]
    if n is None:
        return ordered
    drawn = set(map(id, leading_rows(in_proportion(clusters, together=together), n, size)))
    return [row for row in ordered if id(row) in drawn]


def draw_clusters(rows: Iterable[T], cluster_of: Callable[[T], str], n: int | None, seed: int) -> list[T]:
    """Draws whole clusters in a seeded order until there are `n` rows. A smaller draw is a prefix."""
    clusters = group_by(rows, cluster_of)
    return leading_rows((clusters[name] for name in sorted(clusters, key=partial(seeded_rank, seed))), n)
