"""Finds the pictures that are copies of each other: the same file, resized, or saved again.

Each picture is decoded for a small sketch. Those whose sketches are nearest are then compared in full.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pytest_trust.data.pictures.likeness import Likeness
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import Joined, group_by
from pytest_trust.errors import DataError

Sketches = NDArray[np.float32]

_SIDE = 24  # of a sketch
_NEAR = 0.2  # how far apart the sketches of copies can be, as a share of their contrast
_TREES, _LEAF = 3, 128
_MOST_MISSES = 3  # a picture that is unlike so many of its nearest is compared no further
_THREADS, _BATCH = 4, 16
_WORTH_KEEPING = 50_000_000  # pixels. Fewer are decoded again in a moment


@dataclass(frozen=True)
class Copies:
    # Every picture that has a copy, with the largest of its kind.
    original: Mapping[Picture, Picture] = field(default_factory=dict)
    unreadable: Mapping[Picture, str] = field(default_factory=dict)  # with the cause

    def of(self, picture: Picture) -> Picture:
        """Equal for a picture and its copies."""
        return self.original.get(picture, picture)

    def among(self, pictures: Iterable[Picture]) -> list[list[Picture]]:
        """The sets of two or more."""
        return [same for same in group_by(dict.fromkeys(pictures), self.of).values() if len(same) > 1]


def find_copies(pictures: Iterable[Picture], cache: Path | None = None) -> Copies:
    """The result does not depend on their order. `cache` keeps which files go together, and no pixel."""
    digests, unreadable = {}, {}
    for picture in dict.fromkeys(pictures):
        try:
            digests[picture] = picture.digest()
        except DataError as error:
            unreadable[picture] = str(error)
    by_digest = group_by(sorted(digests, key=lambda each: (digests[each], each.name)), digests.__getitem__)
    files, key = (
        list(by_digest.values()),
        hashlib.sha256(repr([version("pytest-trust"), *by_digest]).encode()),
    )
    path = cache and cache / "copies" / f"{key.hexdigest()[:32]}.json"
    if (originals := _kept(path, len(files))) is None:
        sketches, areas, damaged = _sketch_all(files)
        originals, unreadable = _originals([same[0] for same in files], sketches, areas), unreadable | damaged
        if path and not damaged and sum(areas) >= _WORTH_KEEPING:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(originals))
    original = {each: files[first][0] for same, first in zip(files, originals, strict=True) for each in same}
    counts = Counter(original.values())
    return Copies({each: first for each, first in original.items() if counts[first] > 1}, unreadable)


def _kept(path: Path | None, count: int) -> list[int] | None:
    with suppress(OSError, ValueError, TypeError):
        if path and len(kept := json.loads(path.read_bytes())) == count:
            return [range(count).index(each) for each in kept]
    return None


def _sketch_all(files: Sequence[Sequence[Picture]]) -> tuple[Sketches, list[int], dict[Picture, str]]:
    """Takes sets of equal files. One that cannot be decoded has an area of 0."""
    sketches, areas, damaged = np.zeros((len(files), _SIDE**2), np.float32), [0] * len(files), {}

    def sketch(start: int) -> None:
        for index, same in enumerate(files[start : start + _BATCH], start):
            for picture in same:  # each has its own name in a message
                try:
                    grey = picture.load().convert("L")
                except DataError as error:
                    damaged[picture] = str(error)
                    continue
                steps = (max(grey.width // (3 * _SIDE), 1), max(grey.height // (3 * _SIDE), 1))
                box = (0, 0, grey.width / steps[0], grey.height / steps[1])
                small = grey.reduce(steps).convert("F").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, box)
                sketches[index], areas[index] = np.asarray(small).ravel(), grey.width * grey.height
                break

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(sketch, range(0, len(files), _BATCH)))
    return sketches, areas, damaged


def _originals(pictures: Sequence[Picture], sketches: Sketches, areas: Sequence[int]) -> list[int]:
    """For each picture, the largest of its copies.

    Only the largest of a set is compared, or a thumbnail could join two pictures that differ in a detail.
    """
    sets: Joined[int] = Joined(rank=lambda each: (-areas[each], each))
    unlike: set[frozenset[int]] = set()
    misses: Counter[int] = Counter()
    likeness = lru_cache(maxsize=8)(lambda index: Likeness(pictures[index].load()))
    left = [index for index, area in enumerate(areas) if area]
    while True:
        for candidate in _candidates(sketches, np.array(left, dtype=np.intp)):
            one, other = map(sets.first, candidate)
            pair = frozenset((one, other))
            if one == other or pair in unlike or misses[candidate[0]] >= _MOST_MISSES:
                continue
            if likeness(one).is_copy_of(likeness(other)):
                sets.join(one, other)
            else:
                unlike.add(pair)
                misses.update(pair)
        before, left = left, [each for each in left if sets.first(each) == each]
        if len(left) == len(before):
            return [sets.first(each) for each in range(len(pictures))]


def _candidates(sketches: Sketches, among: NDArray[np.intp]) -> list[tuple[int, int]]:
    """Each picture with the two nearest that could be its copies. Pairs that are linked come together."""
    near: dict[int, dict[int, float]] = {}
    dice = np.random.default_rng(0)
    for leaf in (
        each for _ in range(_TREES if len(among) > _LEAF else 1) for each in _leaves(sketches, among, dice)
    ):
        own = sketches[leaf]
        contrast = own.var(axis=1) * own.shape[1]
        own -= own.mean(axis=0)  # or rounding would swamp small distances
        products = own @ own.T
        distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
        distances[distances > _NEAR**2 * np.maximum(contrast[:, None], contrast) + own.shape[1]] = np.inf
        np.fill_diagonal(distances, np.inf)
        for _ in range(2):
            nearest = distances.argmin(axis=1)
            least = distances[np.arange(len(leaf)), nearest]
            for row in np.flatnonzero(least < np.inf).tolist():
                near.setdefault(int(leaf[row]), {})[int(leaf[nearest[row]])] = float(least[row])
            distances[np.arange(len(leaf)), nearest] = np.inf
    pairs = [
        (turn, one, other)
        for one, others in near.items()
        for turn, other in enumerate(sorted(others, key=others.__getitem__)[:2])
    ]
    linked: Joined[int] = Joined()
    for _, one, other in pairs:
        linked.join(one, other)
    pairs.sort(key=lambda pair: (linked.first(pair[1]), pair[0], near[pair[1]][pair[2]], pair))
    return [pair[1:] for pair in pairs]


def _leaves(
    sketches: Sketches, among: NDArray[np.intp], dice: np.random.Generator
) -> Iterator[NDArray[np.intp]]:
    """Halves them again and again, along the line between two of them. Copies seldom land on two sides."""
    if len(among) > _LEAF:
        one, other = sketches[dice.choice(among, 2, replace=False)]
        for half in np.array_split(among[np.argsort(sketches[among] @ (one - other), kind="stable")], 2):
            yield from _leaves(sketches, half, dice)
    elif len(among) > 1:
        yield among
