"""The seeded draw among rows."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
Key = TypeVar("Key")


def seeded_rank(seed: int, *names: str) -> int:
    """A stand-in for a random number that depends on nothing but its arguments."""
    text = "\0".join([str(seed), *names])
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), "big")


def group_by(rows: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    """In the order in which the keys first appear."""
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def leading_clusters(
    rows: Iterable[T],
    cluster_of: Callable[[T], str],
    n: int | None,
    size: Callable[[list[T]], int] = len,
) -> list[T]:
    """The first whole clusters that together reach `n`."""
    drawn: list[T] = []
    total = 0
    for members in group_by(rows, cluster_of).values():
        if n is not None and total >= n:
            break
        drawn += members
        total += size(members)
    return drawn


def draw_clusters(rows: Iterable[T], cluster_of: Callable[[T], str], n: int | None, seed: int) -> list[T]:
    """Whole clusters in a seeded order until there are `n` rows. A smaller draw starts a larger one."""
    clusters = group_by(rows, cluster_of)
    order = sorted(clusters, key=lambda name: seeded_rank(seed, name))
    return leading_clusters((row for name in order for row in clusters[name]), cluster_of, n)
