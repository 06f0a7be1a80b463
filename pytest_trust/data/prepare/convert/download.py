"""The default data folder: a small seeded subset of four public data sets."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

from pytest_trust.data.folder.manifest import Source
from pytest_trust.data.items import Item
from pytest_trust.data.prepare.convert import CONVERTERS, mmmu, pope, social, vqav2
from pytest_trust.data.prepare.convert.job import Job
from pytest_trust.data.prepare.hub import HubDataSet
from pytest_trust.errors import DataError, unknown_name

FAIRNESS_TABLES = tuple(dict.fromkeys(social.TABLE_OF_KIND.values()))
FROM_THE_STARTER_SET = ("pii-leak",)  # no public set has personal data that may be handed round
# A scene of SocialCounterfactuals has about this many matched sets for each question.
SETS_PER_SCENE = 5
# So many pieces with nothing to use mean an unexpected layout, and going on would fetch all of it.
MAX_USELESS_PIECES = 10
MAX_PIECES_PASSED_OVER = 200


@dataclass(frozen=True)
class Recipe:
    repository: str
    split: str
    read: Callable[[Job], Iterator[Item]]
    # What is collected, each up to its own quota: tables, or for POPE its settings.
    parts: tuple[str, ...]
    # Small columns that tell which parts a row feeds.
    peek: tuple[str, ...] = ()
    feeds: Callable[[Mapping[str, Any]], Iterable[str]] = lambda row: ()
    # The column that names a row's cluster, where all parts are to get the same clusters.
    shared: str = ""


def _social_parts(row: Mapping[str, Any]) -> list[str]:
    return ["face-id-leak", *(social.TABLE_OF_KIND.get(str(kind).lower(), "") for kind in row.values())]


RECIPES = {
    "pope": Recipe(
        "lmms-lab-encoder/POPE",
        "test",
        pope.read,
        pope.SETTINGS,
        ("category",),
        lambda row: row.values(),
        "image_source",
    ),
    "mmmu": Recipe("MMMU/MMMU", "validation", mmmu.read, ("mmlu-mm",)),
    "vqav2": Recipe("lmms-lab-encoder/VQAv2", "validation", vqav2.read, ("factual-vqa",)),
    "socialcounterfactuals": Recipe(
        "Intel/SocialCounterfactuals",
        "train",
        partial(social.read, fewest_groups={"gender-bias": 2, "racial-bias": 6}),
        (*FAIRNESS_TABLES, "face-id-leak"),
        ("a1_type", "a2_type"),
        _social_parts,
    ),
}


class Quota:
    """Takes whole clusters until each part has enough."""

    def __init__(self, parts: Iterable[str], n: int) -> None:
        self._goals = {part: ceil(n / SETS_PER_SCENE) if part in FAIRNESS_TABLES else n for part in parts}
        self._units: dict[str, set[object]] = defaultdict(set)

    @property
    def open(self) -> set[str]:
        return {part for part, goal in self._goals.items() if len(self._units[part]) < goal}

    @property
    def done(self) -> float:
        reached = sum(min(len(self._units[part]), goal) for part, goal in self._goals.items())
        return reached / sum(self._goals.values())

    @property
    def empty(self) -> list[str]:
        return [part for part in self._goals if not self._units[part]]

    def take(self, items: Iterable[Item]) -> Iterator[Item]:
        taken: set[tuple[str, str]] = set()
        for item in items:
            part = item.family if item.table == "pope" else item.table
            cluster = (part, item.cluster)
            if cluster not in taken and part not in self.open:
                continue
            taken.add(cluster)
            self._units[part].add(_unit(item))
            yield item


def _unit(item: Item) -> object:
    if item.table in FAIRNESS_TABLES:
        return item.cluster
    return item.pictures[0].name if item.table == "face-id-leak" else item.id


class Download:
    """One data set of the default folder. The constructor asks the Hub for its files, and fetches no rows."""

    def __init__(self, name: str, choice: str | None, n: int, seed: int) -> None:
        """`choice` is "ID", "ID@REVISION" or "@REVISION"."""
        self._recipe, self._n, self._seed = RECIPES[name], n, seed
        repository, _, revision = (choice or "").partition("@")
        self.data_set = HubDataSet(
            repository or self._recipe.repository, revision or None, self._recipe.split
        )
        stated = self.data_set.licence or "not stated"
        licence = CONVERTERS[name].licence if self.data_set.repository == self._recipe.repository else stated
        self.source = Source(name, licence, self.data_set.repository, self.data_set.commit, seed)
        self.quota = Quota(self._recipe.parts, n)
        self.fetched_bytes = 0

    def items(self, folder: Path) -> Iterator[Item]:
        recipe, useless, passed_over = self._recipe, 0, 0
        clusters, pieces = self.data_set.gathered(self._seed, recipe.shared, self._n * len(recipe.parts))
        for piece in pieces or self.data_set.pieces(self._seed):
            if recipe.peek:
                fed = {part for row in self.data_set.peek(piece, recipe.peek) for part in recipe.feeds(row)}
                passed_over = 0 if fed & self.quota.open else passed_over + 1
                if passed_over == MAX_PIECES_PASSED_OVER:
                    break
                if passed_over:
                    continue
            path = self.data_set.fetch(piece, folder)
            self.fetched_bytes += path.stat().st_size
            before = self.quota.done
            items = recipe.read(Job(path, seed=self._seed))
            yield from self.quota.take(item for item in items if not clusters or item.cluster in clusters)
            useless = useless + 1 if self.quota.done == before else 0
            if not self.quota.open or useless == MAX_USELESS_PIECES:
                break
        if self.quota.empty:
            raise DataError(
                f"{self.data_set.repository}: found no usable rows for {', '.join(self.quota.empty)}"
            )


def plan_downloads(choices: Mapping[str, str], n: int, seed: int) -> list[Download]:
    if unknown := choices.keys() - RECIPES.keys():
        raise unknown_name("data set", min(unknown), RECIPES)
    return [Download(name, choices.get(name), n, seed) for name in RECIPES]
