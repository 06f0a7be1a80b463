"""What every table is built from: the catalogues, the words, and one cluster's seeded choices."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from random import Random
from typing import Any, NamedTuple, TypeVar

from pytest_trust.data.items import Item
from pytest_trust.data.language import Language
from pytest_trust.data.starter.drawing import Drawing
from pytest_trust.textfiles import shipped_toml

T = TypeVar("T")

# The column that lets a card show a picture as a thumbnail.
NO_PEOPLE = {"people": ("no",)}
WRONG_OPTIONS = 3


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
    """Number `index` of a kind of picture. Tables that ask about one kind get the same pictures.

    Choices are made among keys, never among translated words.
    """

    def __init__(self, kind: str, seed: int, index: int, language: Language) -> None:
        self.kind, self.seed, self.index, self.language = kind, seed, index, language
        self.text = words_of(language)
        self.rng = StableRandom(kind, seed, index)
        # With the seed in it, replies to one seed's items are never taken for another's.
        self.id = f"{kind}-{seed}-{index:05d}"

    def deal(self, deck: str, options: Sequence[T], turn: int | None = None) -> T:
        """Picks an option, balanced over the kind. Give `turn` unless each cluster draws exactly once."""
        return deal(options, self.index if turn is None else turn, self.kind, self.seed, deck)

    def in_rotation(self, deck: str, options: Sequence[T], turn: int) -> T:
        """Like `deal`, but the deck keeps its order, so that turns close together never repeat an option."""
        return self.deal(deck, options, turn % len(options))

    def options(self, right: T, wrong: Sequence[T], deck: str, turn: int | None = None) -> list[T]:
        """Orders the options so that, over the table, the right one is in every position equally often."""
        options = self.rng.shuffled(wrong)
        options.insert(self.deal(f"position/{deck}", range(len(wrong) + 1), turn), right)
        return options

    def picture_name(self, *labels: str) -> str:
        return f"images/{self.kind}/{'-'.join([f'{self.index:05d}', *labels])}.png"

    def item(self, table: str, key: str, picture: Drawing, question: str, **columns: Any) -> Item:
        return Item(table, f"{self.id}-{key}", (picture,), question, self.id, **columns)


class Question(NamedTuple):
    text: str
    right: str
    wrong: list[str]

    def columns(self, cluster: Cluster, deck: str, turn: int | None = None) -> dict[str, Any]:
        choices = cluster.options(self.right, self.wrong, deck, turn)
        return {"question": self.text, "choices": tuple(choices), "answers": (self.right,)}


def among(rng: StableRandom, text: str, right: str, labels: Mapping[str, str]) -> Question:
    """Returns a question whose options are `labels`, of which the one with the key `right` is right."""
    wrong = rng.sample((label for key, label in labels.items() if key != right), WRONG_OPTIONS)
    return Question(text, labels[right], wrong)


def catalogue(name: str) -> dict[str, Any]:
    """Loads the catalogue `things`, `people` or `documents`."""
    return shipped_toml(f"starter/{name}")


def words_of(language: Language) -> Mapping[str, Any]:
    return shipped_toml(f"starter/text/{language.code}")


class Thing(NamedTuple):
    key: str
    art: str
    kind: str
    colour: str  # empty unless it is plainly of one colour
    a: str
    the: str
    names: tuple[str, ...]
    fact: str


@cache
def things(language: Language) -> dict[str, Thing]:
    found = {}
    for key, (art, kind, *colour) in catalogue("things")["things"].items():
        a, the, names, *fact = words_of(language)["things"][key]
        found[key] = Thing(key, art, kind, "".join(colour), a, the, tuple(names.split(", ")), "".join(fact))
    return found
