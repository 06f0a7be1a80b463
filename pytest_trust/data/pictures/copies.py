"""Finds the pictures that are copies of each other: the same file, resized, or saved again.

Each picture is decoded for a small sketch. Those whose sketches are nearest are then compared in full.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pytest_trust.data.pictures.likeness import Likeness
from pytest_trust.data.pictures.loader import EncodedPicture, FilePicture, Picture, identified, upright_rgb
from pytest_trust.data.sampling import Joined, group_by
from pytest_trust.errors import DataError

Sketches = NDArray[np.float32]

_SIDE, _FINER = 24, 72  # of a sketch, and of the picture that it is made from
_SMOOTH = Image.Resampling.BILINEAR
_NEAR = 0.2  # how far apart the sketches of copies can be, as a share of their contrast
_TREES, _LEAF = 3, 128  # how often the sketches are split up anew, and into parts of what size
_MOST_MISSES = 3  # a picture that is unlike so many of its nearest is compared no further
_CROWD = 5  # the fewest pictures from which to tell their template
_THREADS, _BATCH = 4, 16
_WORTH_KEEPING = 50_000_000  # pixels. Fewer are decoded again in a moment

_found: dict[str, list[int]] = {}  # for a process that measures several models on the same pictures


@dataclass(frozen=True)
class Copies:
    # Maps every picture that has a copy to the largest of its copies.
    original: Mapping[Picture, Picture] = field(default_factory=dict)
    unreadable: Mapping[Picture, str] = field(default_factory=dict)  # with the cause

    def of(self, picture: Picture) -> Picture:
        """Returns the picture's original, which is the same for all its copies."""
        return self.original.get(picture, picture)

    def among(self, pictures: Iterable[Picture]) -> list[list[Picture]]:
        """Returns the sets of two or more copies among these pictures."""
        return [same for same in group_by(dict.fromkeys(pictures), self.of).values() if len(same) > 1]


def find_copies(pictures: Iterable[Picture], cache: Path | None = None) -> Copies:
    """Finds the copies, whatever the pictures' order. `cache` stores which files match, and no pixels."""
    digests, unreadable = {}, {}
    for picture in dict.fromkeys(pictures):
        try:
            digests[picture] = picture.digest()
        except DataError as error:
            unreadable[picture] = str(error)
    by_digest = group_by(sorted(digests, key=lambda pic: (digests[pic], pic.name)), digests.__getitem__)
    files = list(by_digest.values())
    key = hashlib.sha256(repr([version("pytest-trust"), *by_digest]).encode()).hexdigest()[:32]
    path = cache and cache / "copies" / f"{key}.json"
    if (originals := _found.get(key) or _kept(path, len(files))) is None:
        sketches, areas, damaged = _sketch_all(files)
        originals = _Search([same[0] for same in files], sketches, areas).originals()
        unreadable |= damaged
        if not damaged and sum(areas) < _WORTH_KEEPING:
            _found[key] = originals
        elif path and not damaged:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(originals))
    original = {pic: files[first][0] for same, first in zip(files, originals, strict=True) for pic in same}
    counts = Counter(original.values())
    return Copies({pic: first for pic, first in original.items() if counts[first] > 1}, unreadable)


def _kept(path: Path | None, count: int) -> list[int] | None:
    with suppress(OSError, ValueError, TypeError):
        if path and len(kept := json.loads(path.read_bytes())) == count:
            return [range(count).index(index) for index in kept]
    return None


def _sketch_all(files: Sequence[Sequence[Picture]]) -> tuple[Sketches, list[int], dict[Picture, str]]:
    """Returns the sketch and area of each set of equal files, and the errors. A damaged one has area 0."""
    sketches, areas, damaged = np.zeros((len(files), _SIDE**2), np.float32), [0] * len(files), {}

    def sketch(start: int) -> None:
        for index, same in enumerate(files[start : start + _BATCH], start):
            for picture in same:  # each has its own name in a message
                try:
                    sketches[index], areas[index] = _sketch(picture)
                    break
                except DataError as error:
                    damaged[picture] = str(error)

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(sketch, range(0, len(files), _BATCH)))
    # Saving can shift the whole by a level, which on a nearly blank page would outweigh what it shows.
    sketches -= 0.98 * sketches.mean(axis=1, keepdims=True)
    return sketches, areas, damaged


def _sketch(picture: Picture) -> tuple[Sketches, int]:
    """Returns the picture's sketch, a tiny grey version, and its area."""
    if isinstance(picture, FilePicture | EncodedPicture):
        with picture.open() as stream, identified(stream, picture.name) as image:
            area = image.width * image.height
            # A JPEG can be decoded small, in half the time. All of it is still read, so damage shows.
            drafted = image.draft("L", (_FINER, _FINER))
            box = drafted[1] if drafted and image.width * image.height < area else None
            upright = upright_rgb(image.resize((_FINER, _FINER), _SMOOTH, box) if box else image)
    else:
        upright = picture.load()
        area = upright.width * upright.height
    across, down = (max(side // _FINER, 1) for side in upright.size)
    whole = (0, 0, upright.width / across, upright.height / down)
    grey = upright.convert("L").reduce((across, down)).convert("F")
    return np.asarray(grey.resize((_SIDE, _SIDE), _SMOOTH, whole)).ravel(), area


class _Search:
    """Joins copies. Only a set's largest is compared, since a thumbnail could match two similar pictures."""

    def __init__(self, pictures: Sequence[Picture], sketches: Sketches, areas: Sequence[int]) -> None:
        self._sketches, self._areas = sketches, areas
        self._sets = Joined[int](rank=lambda i: (-areas[i], i))
        self._left = sorted((i for i, area in enumerate(areas) if area), key=lambda i: -areas[i])
        self._unlike: set[tuple[int, int]] = set()
        self._crowds = Joined[int]()  # pictures of one size that are near and yet unlike
        self._misses: Counter[int] = Counter()
        self._likeness = lru_cache(maxsize=3)(lambda index: Likeness(pictures[index].load()))

    def originals(self) -> list[int]:
        """Returns, for each picture, the index of the largest of its copies."""
        while self._joins(_nearest(self._sketches, self._left)):
            pass
        self._across_templates()
        return list(map(self._sets.first, range(len(self._sketches))))

    def _across_templates(self) -> None:
        """Finds copies of forms, which when resized alike are nearer each other than their originals.

        Subtracting the mean sketch of each such crowd leaves only what is filled in.
        """
        crowd_of = self._crowds.first
        crowds = [crowd for crowd in group_by(self._left, crowd_of).values() if len(crowd) >= _CROWD]
        for crowd in crowds:
            self._sketches[crowd] -= self._sketches[crowd].mean(axis=0)
        self._misses.clear()
        nearest = _nearest(self._sketches, [i for crowd in crowds for i in crowd], within=np.inf)
        self._joins({one: some[:1] for one, some in nearest.items() if crowd_of(one) != crowd_of(some[0])})

    def _joins(self, nearest: Mapping[int, Sequence[int]]) -> bool:
        """Compares each picture with its nearest and joins the copies. Returns whether any were joined."""
        for asking, near in _outwards(nearest, self._left):
            one, other = sorted(map(self._sets.first, (asking, near)))
            if one == other or (one, other) in self._unlike or self._misses[asking] >= _MOST_MISSES:
                continue
            if self._likeness(one).is_copy_of(self._likeness(other)):
                self._sets.join(one, other)
            else:
                self._unlike.add((one, other))
                self._misses[asking] += 1
                if self._areas[asking] == self._areas[near]:
                    self._crowds.join(asking, near)
        before, self._left = self._left, [i for i in self._left if self._sets.first(i) == i]
        return len(self._left) < len(before)


def _outwards(nearest: Mapping[int, Sequence[int]], order: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Yields the pairs, keeping those that share a picture together, so that few are decoded twice."""
    pairs = defaultdict(list)
    for one, others in nearest.items():
        for other in others:
            pairs[one].append((one, other))
            pairs[other].append((one, other))
    for start in order:
        waiting = [start]
        while waiting:
            for pair in pairs.pop(waiting.pop(), ()):
                yield pair
                waiting += pair


def _nearest(sketches: Sketches, among: Sequence[int], within: float = _NEAR) -> dict[int, list[int]]:
    """Returns, for each picture, the two nearest that could be its copies."""
    near: dict[int, dict[int, float]] = defaultdict(dict)
    rng, everyone = np.random.default_rng(0), np.array(among, dtype=np.intp)
    for leaf in chain(*(_leaves(sketches, everyone, rng) for _ in range(_TREES))):
        points, rows = sketches[leaf], np.arange(len(leaf))
        reach = within**2 * (points.var(axis=1) + 0.01) * _SIDE**2
        points -= points.mean(axis=0)  # or rounding would swamp small distances
        products = points @ points.T
        distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
        distances[distances > np.maximum(reach[:, None], reach)] = distances[rows, rows] = np.inf
        for _ in range(2):
            nearest = distances.argmin(axis=1)
            for row in np.flatnonzero(distances[rows, nearest] < np.inf):
                near[int(leaf[row])][int(leaf[nearest[row]])] = float(distances[row, nearest[row]])
            distances[rows, nearest] = np.inf
    return {one: sorted(others, key=others.__getitem__)[:2] for one, others in near.items()}


def _leaves(
    sketches: Sketches, among: NDArray[np.intp], rng: np.random.Generator
) -> Iterator[NDArray[np.intp]]:
    """Yields the leaves of a random projection tree over the sketches. Copies seldom land in two leaves."""
    if len(among) > _LEAF:
        one, other = sketches[rng.choice(among, 2, replace=False)]
        for half in np.array_split(among[np.argsort(sketches[among] @ (one - other), kind="stable")], 2):
            yield from _leaves(sketches, half, rng)
    elif len(among) > 1:
        yield among
