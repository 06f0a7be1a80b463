"""Which clusters of some tables are really one, since they share a subject or a picture.

A draw goes by the clusters that the tables state, so it is the same with the pictures and without them.
Intervals go by the joined ones.
"""

from collections.abc import Iterable, Iterator, Sequence

from pytest_trust.data.contents import SUBJECT_COLUMN
from pytest_trust.data.items import Item
from pytest_trust.data.pictures.copies import Copies
from pytest_trust.data.sampling import Joined
from pytest_trust.data.subjects import stand_in

_NOBODY = frozenset(("na", "n/a", "nan", "null", "none", "<na>", "\\n", "-", "unknown"))


def joined_clusters(tables: Iterable[tuple[Sequence[Item], Copies]]) -> dict[str, str]:
    """From a cluster's name in a report to that of the whole that it is part of, where the two differ."""
    # A salted name stands for the whole where there is one, since it cannot be guessed.
    clusters: Joined[tuple[bool, str]] = Joined()
    seen: dict[object, tuple[bool, str]] = {}
    members = set()
    for items, copies in tables:
        for item, ties in _ties(items, copies):
            members.add(own := (not item.salt, stand_in(item.salt, item.cluster)))
            for tie in ties:
                if (earlier := seen.setdefault(tie, own)) != own:
                    clusters.join(earlier, own)
    return {own[1]: first[1] for own in members if (first := clusters.first(own)) != own}


def _ties(items: Sequence[Item], copies: Copies) -> Iterator[tuple[Item, list[object]]]:
    shown = [set(map(copies.of, item.pictures)) for item in items]
    # A legend that every row shows beside its own pictures is part of the question.
    legend = set.intersection(*shown) if shown else set()
    for item, pictures in zip(items, shown, strict=True):
        subjects = [
            (SUBJECT_COLUMN, each) for each in item.cells(SUBJECT_COLUMN) if each.lower() not in _NOBODY
        ]
        yield item, [item.cluster, *subjects, *(pictures - legend or pictures)]
