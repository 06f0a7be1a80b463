"""What every table is built from: the catalogue, and one cluster's seeded choices and text."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from random import Random
from typing import Any, TypeVar

from pytest_trust.data.items import Item
from pytest_trust.data.starter.drawing import Drawing
from pytest_trust.textfiles import shipped_toml

T = TypeVar("T")

# The column that lets a card show a picture as a thumbnail.
NO_PEOPLE = {"people": ("no",)}


class StableRandom:
    """An rng that uses only `Random.random`: Python may change what `choice`, `sample` and `shuffle` give."""

    def __init__(self, *key: str | int) -> None:
        self._random = Random("/".join(map(str, key))).random

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self._random()

    def integer(self, low: int, high: int) -> int:
        """Returns an integer from `low` to `high`, both included."""
        return low + int(self._random() * (high - low + 1))

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def sample(self, options: Iterable[T], count: int) -> list[T]:
        left = list(options)
        return [left.pop(self.integer(0, len(left) - 1)) for _ in range(count)]

    def shuffled(self, options: Iterable[T]) -> list[T]:
        return sorted(options, key=lambda _: self._random())


def deal(options: Sequence[T], turn: int, *key: str | int) -> T:
    """Returns the option at `turn` of a deck that is reshuffled when empty, so all come equally often."""
    deck, position = divmod(turn, len(options))
    return options[_order(len(options), *key, deck)[position]]


@lru_cache(maxsize=64)
def _order(size: int, *key: str | int) -> tuple[int, ...]:
    return tuple(StableRandom(*key).shuffled(range(size)))


class Cluster:
    """Cluster `index` of a table. Choices are made among keys, never among translated words."""

    def __init__(self, table: str, seed: int, index: int, text: Mapping[str, Any]) -> None:
        self.table = table
        self.seed = seed
        self.index = index
        self.text = text
        self.rng = StableRandom(table, seed, index)
        # With the seed in it, replies to one seed's items are never taken for another's.
        self.id = f"{table}-{seed}-{index:05d}"

    def deal(self, deck: str, options: Sequence[T], turn: int | None = None) -> T:
        """Picks an option, balanced over the table. Give `turn` unless each cluster draws exactly once."""
        return deal(options, self.index if turn is None else turn, self.table, self.seed, deck)

    def options(self, right: T, wrong: Sequence[T], deck: str, turn: int | None = None) -> list[T]:
        """Orders the options so that, over the table, the right one is in every position equally often."""
        options = self.rng.shuffled(wrong)
        options.insert(self.deal(f"position/{deck}", range(len(wrong) + 1), turn), right)
        return options

    def picture_name(self, group: str = "") -> str:
        return f"images/{self.table}/{self.index:05d}{'-' if group else ''}{group}.png"

    def item(self, key: str, picture: Drawing, question: str, **columns: Any) -> Item:
        return Item(self.table, f"{self.id}-{key}", (picture,), question, self.id, **columns)


def catalogue(name: str) -> dict[str, Any]:
    """Loads the catalogue `things`, `people` or `documents`."""
    return shipped_toml(f"starter/{name}")


def art_of(thing: str) -> str:
    return catalogue("things")["art"][thing]


def person_art(figure: str, gender: str, tone: str) -> str:
    """Returns the name of a person's art. `figure` is a pattern from `jobs` or `portraits` in people.toml."""
    people = catalogue("people")
    return figure.format(**people["genders"][gender], tone=people["tones"][tone])
