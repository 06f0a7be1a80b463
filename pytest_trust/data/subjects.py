"""Hiding who is in the data, and marking answers so that they can be erased when somebody leaves it."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache
from typing import TypeVar

from pytest_trust.data.items import Item
from pytest_trust.data.sampling import seeded_rank

Shown = tuple[str, Sequence[str]]  # a row's picture and its subjects
Key = TypeVar("Key")
_RELEASE, _MARKS = "release:", 16
_UNIQUE_ID = 16  # characters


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


def consent_tags(rows: Sequence[Shown], data_set: str, table: str) -> dict[str, tuple[str, ...]]:
    """For each picture that shows a subject: the tags of all in it, its own, and the release's."""
    people: dict[str, set[str]] = defaultdict(set)
    for picture, subjects in rows:
        people[_photograph(picture, subjects)].update(subjects)
    tags, marks = {}, set()
    for picture, subjects in rows:
        if shown := sorted(people[_photograph(picture, subjects)]):
            own = f"{data_set}/{table}:{short_hash(picture.rpartition('/')[2], *shown)}"
            tags[picture] = (*(subject_tag(data_set, each) for each in shown), own)
            # Two data sets can both have a subject "7". They will hardly also share that one's picture.
            marks.add(_mark(subject_tag(data_set, shown[0]) if len(shown[0]) >= _UNIQUE_ID else own))
    release = _RELEASE + " ".join(sorted(marks)[:_MARKS])
    return {picture: (*some, release) for picture, some in tags.items()}


def _photograph(picture: str, subjects: Sequence[str]) -> str:
    """The crops of one photograph have names that differ only in the subject."""
    for subject in subjects:
        picture = picture.replace(f"_{subject}.", ".") if len(subject) >= _UNIQUE_ID else picture
    return picture


def _mark(tag: str) -> str:
    return tag.rpartition(":")[2][:10]


def protect(
    rows: Sequence[tuple[Item, str, Sequence[str]]], data_set: str, table: str, *, salted: bool
) -> None:
    """Takes rows with their picture and subjects. Each gets the salt, and its picture's tags."""
    # Only a holder of this very release can work out the salt, which changes when a subject leaves.
    salt = short_hash(*sorted(f"{picture} {item.cluster}" for item, picture, _ in rows)) if salted else ""
    tags = consent_tags([row[1:] for row in rows], data_set, table)
    for item, picture, _ in rows:
        item.salt, item.subjects = salt, tags.get(picture, ())


def thinned_releases(stored: Mapping[Key, Collection[str]], present: Collection[str]) -> dict[str, str]:
    """The tags of this data set's releases, each with the tag that keeps no trace of those who left."""
    marks, thinned = set(map(_mark, present)), {}
    for tag in {tag for tags in stored.values() for tag in tags if tag.startswith(_RELEASE)}:
        if kept := [each for each in tag.removeprefix(_RELEASE).split() if each in marks]:
            thinned[tag] = _RELEASE + " ".join(kept)
    return thinned


def withdrawn(stored: Mapping[Key, Collection[str]], present: Collection[str]) -> list[Key]:
    """Those that are from a release of the data set of `present`, and show who or what it no longer has.

    A release's tag is a small sample of its subjects. If any of them is present, it is the same data set.
    """
    ours, kinds = thinned_releases(stored, present), {tag.rpartition(":")[0] for tag in present}

    def releases(tags: Collection[str]) -> list[str]:
        return [tag for tag in tags if tag.startswith(_RELEASE)]

    # What version 0.1 stored names no release, so it is all taken for one data set.
    unnamed_are_ours = any(tag in present for tags in stored.values() if not releases(tags) for tag in tags)
    return [
        key
        for key, tags in stored.items()
        if (any(tag in ours for tag in tags) if releases(tags) else unnamed_are_ours)
        and any(
            tag not in present and tag.rpartition(":")[0] in kinds and not tag.startswith(_RELEASE)
            for tag in tags
        )
    ]
