"""Hiding who is in the data, and marking answers so that they can be erased when somebody leaves it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

from pytest_trust.data.items import Item
from pytest_trust.data.sampling import seeded_rank


def short_hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


@lru_cache(maxsize=16_384)
def stand_in(salt: str, *names: str) -> str:
    """What a report has in place of a cluster's name, which can be a person's id."""
    return short_hash(salt, *names) if salt else f"{seeded_rank(0, *names):016x}"


@cache
def subject_tag(data_set: str, subject: str) -> str:
    """The same in every release, so that the answer store can forget a subject. It is in no report."""
    return f"{data_set}:{short_hash('subject', subject)}"


def protect(rows: Sequence[tuple[Item, str, Sequence[str]]], data_set: str, *, salted: bool) -> None:
    """Takes rows with their picture and subjects. Each gets the salt, and the tags of all in its picture."""
    # Only a holder of this very release can work out the salt, which changes when a subject leaves.
    salt = short_hash(*sorted(f"{picture} {item.cluster}" for item, picture, _ in rows)) if salted else ""
    shown: dict[str, set[str]] = defaultdict(set)
    for _, picture, subjects in rows:
        shown[picture].update(subject_tag(data_set, subject) for subject in subjects)
    for item, picture, _ in rows:
        item.salt, item.subjects = salt, tuple(shown[picture])


def who_left(tags: Iterable[str], present: set[str]) -> set[str]:
    """Those of `tags` that belong to a data set of `present`, and are not in it."""
    data_sets = {tag.rpartition(":")[0] for tag in present}
    return {tag for tag in tags if tag.rpartition(":")[0] in data_sets} - present
