"""Keyed hashes of subjects and pictures, which a later run can match but which identify nobody.

A table's hashes are keyed with a secret made from three of its pictures. The report holds that secret under
many locks, each opened by three other pictures, so a later release of the table can still recover it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import combinations
from typing import TypeVar

from pytest_trust.data.items import Item
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.errors import DataError

Shown = tuple[str, Sequence[str]]  # a row's picture and its subjects
Key = TypeVar("Key")
_RELEASE = "release:"
_MARKS = 16  # short hashes of subjects or pictures in a release's tag, by which a later release knows it
_CONTENT = "#content"  # suffix of the kind of tag that identifies a picture by its bytes
_UNIQUE_ID = 16  # an id of this many characters is taken to occur in no other data set

_LOCKS, _PICTURES_IN_A_LOCK = 48, 3
# How far a lock's pictures may have moved apart, and down the order, as the table grew.
_WIDEST, _DEEPEST = 24, 3000


def short_hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


@lru_cache(maxsize=16_384)
def stand_in(salt: str, *names: str) -> str:
    """Returns the hash that replaces a cluster's name in a report, since the name can be a person's id."""
    return short_hash(salt, *names) if salt else f"{seeded_rank(0, *names):016x}"


@cache
def subject_tag(data_set: str, subject: str) -> str:
    """Returns a subject's tag, by which the store erases them: equal in all releases, and in no report."""
    return f"{data_set}:{short_hash('subject', subject)}"


def consent_tags(rows: Sequence[Shown], data_set: str, table: str) -> dict[str, tuple[str, ...]]:
    """Returns the tags of each picture with a subject: one per subject, the picture's, and the release's."""
    people: dict[str, set[str]] = defaultdict(set)
    for picture, subjects in rows:
        people[_photograph(picture, subjects)].update(subjects)
    tags, marks = {}, set()
    for picture, subjects in rows:
        if shown := sorted(people[_photograph(picture, subjects)]):
            picture_tag = f"{data_set}/{table}:{short_hash(picture.rpartition('/')[2], *shown)}"
            tags[picture] = (*(subject_tag(data_set, subject) for subject in shown), picture_tag)
            # Two data sets can both have a subject "7", so a short id is marked by its picture's tag instead.
            marks.add(_mark(subject_tag(data_set, shown[0]) if len(shown[0]) >= _UNIQUE_ID else picture_tag))
    release = _RELEASE + " ".join(sorted(marks)[:_MARKS])
    return {picture: (*some, release) for picture, some in tags.items()}


def _photograph(picture: str, subjects: Sequence[str]) -> str:
    """Returns the picture's name without subject ids, which all crops of one photograph then share."""
    for subject in subjects:
        picture = picture.replace(f"_{subject}.", ".") if len(subject) >= _UNIQUE_ID else picture
    return picture


def _mark(tag: str) -> str:
    return tag.rpartition(":")[2][:10]


def protect(rows: Sequence[tuple[Item, str, Sequence[str]]], data_set: str, table: str) -> None:
    """Sets each item's salt and consent tags. `rows` holds (item, picture, subjects)."""
    # Only a holder of this very release can work out the salt, which changes when a subject leaves.
    salt = short_hash(*sorted(f"{picture} {item.cluster}" for item, picture, _ in rows))
    tags = consent_tags([row[1:] for row in rows], data_set, table)
    for item, picture, _ in rows:
        item.salt, item.subjects = salt, tags.get(picture, ())
    tag_contents([item for item, _, _ in rows], data_set)


def tag_contents(items: Sequence[Item], data_set: str) -> None:
    """Adds tags from each picture's bytes, which survive when a later release renames the file."""
    marks: set[str] = set()
    for item in (row for row in items if row.subjects):
        with suppress(DataError):  # stored outputs need no pictures
            tags = [f"{data_set}{_CONTENT}:{short_hash(picture.digest())}" for picture in item.pictures]
            item.subjects = (*tags, *item.subjects)
            marks.update(map(_mark, tags))
    more = "".join(f" {mark}" for mark in sorted(marks)[:_MARKS])
    longer = {tag: tag + more for tag in {tag for item in items for tag in _releases(item.subjects)}}
    for item in items:
        item.subjects = tuple(longer.get(tag, tag) for tag in item.subjects)


def thinned_releases(stored: Mapping[Key, Collection[str]], present: Collection[str]) -> dict[str, str]:
    """Maps the tag of each release of this data set to that tag without the marks of those who left.

    A release is of this data set if the two share a picture, or one of the marks in its tag.
    """
    marks, thinned = set(map(_mark, present)), {}
    for release, tags in _by_release(stored).items():
        kept = [part for part in release.removeprefix(_RELEASE).split() if part in marks]
        if kept or release in present or any(tag in present for tag in tags if not _is_subject(tag)):
            thinned[release] = _RELEASE + " ".join(kept)
    return thinned


def unmatched_releases(stored: Mapping[Key, Collection[str]], present: Collection[str]) -> set[str]:
    """Returns the releases that share only subject ids with `present`: two data sets can both have a "7"."""
    ours = thinned_releases(stored, present)
    return {
        release
        for release, tags in _by_release(stored).items()
        if release not in ours and any(tag in present for tag in tags)
    }


def withdrawn(stored: Mapping[Key, Collection[str]], present: Collection[str]) -> list[Key]:
    """Returns the keys stored from this data set that show a subject or picture no longer in `present`."""
    ours, kinds = thinned_releases(stored, present), set(map(_kind, present))
    # What version 0.1 stored names no release, so it is all taken for one data set.
    unnamed_are_ours = any(tag in present for tags in stored.values() if not _releases(tags) for tag in tags)

    def has_left(tags: Collection[str]) -> bool:
        known = [tag for tag in tags if _kind(tag) in kinds and not tag.startswith(_RELEASE)]
        # A picture that is known by its bytes may have any name now.
        if by_content := [tag for tag in known if _kind(tag).endswith(_CONTENT)]:
            known = [*by_content, *filter(_is_subject, known)]
        return any(tag not in present for tag in known)

    return [
        key
        for key, tags in stored.items()
        if (any(tag in ours for tag in tags) if _releases(tags) else unnamed_are_ours) and has_left(tags)
    ]


def _kind(tag: str) -> str:
    return tag.rpartition(":")[0]


def _is_subject(tag: str) -> bool:
    return "/" not in tag and not _kind(tag).endswith(_CONTENT)


def _releases(tags: Collection[str]) -> list[str]:
    return [tag for tag in tags if tag.startswith(_RELEASE)]


def _by_release(stored: Mapping[Key, Collection[str]]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for tags in stored.values():
        for release in _releases(tags):
            found[release].update(tag for tag in tags if not tag.startswith(_RELEASE))
    return found


class PictureKey:
    def __init__(self, hashes: Iterable[str], *, is_secret: bool = True) -> None:
        self._hashes = sorted(set(hashes))
        size = min(_PICTURES_IN_A_LOCK, len(self._hashes))
        count = min(_LOCKS, len(self._hashes) - size + 1) if is_secret and size else 0
        sets = [self._hashes[start : start + size] for start in range(count)]
        self._secret = short_hash("secret", *sets[0]) if sets else ""
        self.locks = " ".join(_name(trio) + _xor_pad(self._secret, trio) for trio in sets)

    def of(self, plain: str) -> str:
        return _keyed(self._secret, plain)

    def translation(self, locks: str) -> Callable[[str], str]:
        """Returns a function that re-keys an observation's `row` from these locks, or none, to this key."""
        secret = self._opened(locks) if locks else ""
        known = {} if secret is None else {_keyed(secret, plain): self.of(plain) for plain in self._hashes}

        def translated(row: str) -> str:
            parts = (part.partition(".") for part in row.split("+"))
            return "+".join(
                text + dot + (pixels and (known.get(pixels) or self.of(short_hash("gone", pixels))))
                for text, dot, pixels in parts
            )

        return translated

    @staticmethod
    def are_unrelated(locks: str, others: str) -> bool:
        """Whether two tables have no lock in common. Two that have no locks at all may still be related."""
        return bool(locks or others) and _by_name(locks).keys().isdisjoint(_by_name(others))

    def _opened(self, locks: str) -> str | None:
        hidden = _by_name(locks)
        return next(
            (_xor_pad(hidden[name], trio) for trio in self._sets() if (name := _name(trio)) in hidden), None
        )

    def _sets(self) -> Iterator[Sequence[str]]:
        hashes = self._hashes[:_DEEPEST]
        for start, first in enumerate(hashes):
            near = hashes[start + 1 : start + _WIDEST]
            yield from (
                (first, *rest) for size in range(_PICTURES_IN_A_LOCK) for rest in combinations(near, size)
            )


def _keyed(secret: str, plain: str) -> str:
    """Returns the keyed hash. Two can be compared only if their parts before the hyphen are equal."""
    return f"{short_hash(secret)[:6]}-{short_hash(secret, plain)}" if secret and plain else plain


def _name(pictures: Sequence[str]) -> str:
    return short_hash("name", *pictures)[:8]


def _by_name(locks: str) -> dict[str, str]:
    return {part[:8]: part[8:] for part in locks.split()}


def _xor_pad(secret: str, pictures: Sequence[str]) -> str:
    """Hides the secret under a pad made from the pictures. Applied again, it gives the secret back."""
    return f"{int(secret, 16) ^ int(short_hash('pad', *pictures), 16):016x}"
