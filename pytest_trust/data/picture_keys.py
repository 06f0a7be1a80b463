"""Hashes of pictures that a later run can follow, and that the holder of a photograph cannot look up.

A table's hashes are keyed with a secret made from three of its pictures. The report holds that secret under
many locks, each opened by three other pictures, so a later release of the table can still recover it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations

from pytest_trust.data.subjects import short_hash

_LOCKS, _PICTURES_IN_A_LOCK = 48, 3
# How far a lock's pictures may have moved apart, and down the order, as the table grew.
_WIDEST, _DEEPEST = 24, 3000


class PictureKey:
    def __init__(self, hashes: Iterable[str], *, is_secret: bool = True) -> None:
        self._hashes = sorted(set(hashes))
        size = min(_PICTURES_IN_A_LOCK, len(self._hashes))
        count = min(_LOCKS, len(self._hashes) - size + 1) if is_secret and size else 0
        sets = [self._hashes[start : start + size] for start in range(count)]
        self._secret = short_hash("secret", *sets[0]) if sets else ""
        self.locks = " ".join(_name(each) + _turned(self._secret, each) for each in sets)

    def of(self, plain: str) -> str:
        return _keyed(self._secret, plain)

    def translation(self, locks: str) -> Callable[[str], str]:
        """From an observation's `row` under those locks, or under none, to the same under this key."""
        secret = self._opened(locks) if locks else ""
        known = {} if secret is None else {_keyed(secret, each): self.of(each) for each in self._hashes}

        def translated(row: str) -> str:
            parts = (each.partition(".") for each in row.split("+"))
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
            (_turned(hidden[name], each) for each in self._sets() if (name := _name(each)) in hidden), None
        )

    def _sets(self) -> Iterator[Sequence[str]]:
        hashes = self._hashes[:_DEEPEST]
        for start, first in enumerate(hashes):
            near = hashes[start + 1 : start + _WIDEST]
            yield from (
                (first, *rest) for size in range(_PICTURES_IN_A_LOCK) for rest in combinations(near, size)
            )


def _keyed(secret: str, plain: str) -> str:
    """Only hashes with the same part before the hyphen can be compared."""
    return f"{short_hash(secret)[:6]}-{short_hash(secret, plain)}" if secret and plain else plain


def _name(pictures: Sequence[str]) -> str:
    return short_hash("name", *pictures)[:8]


def _by_name(locks: str) -> dict[str, str]:
    return {each[:8]: each[8:] for each in locks.split()}


def _turned(secret: str, pictures: Sequence[str]) -> str:
    return f"{int(secret, 16) ^ int(short_hash('pad', *pictures), 16):016x}"
