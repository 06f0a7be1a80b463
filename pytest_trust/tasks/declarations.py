"""What `suites/` and plugins declare: dimensions, tasks, perturbations, dials, parsers and sections."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from PIL import Image

from pytest_trust.config.policy import Threshold, at_most
from pytest_trust.data.items import Item, Table
from pytest_trust.data.language import Language
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.pictures.variations import Box, ChangedPicture
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.data.starter.cluster import Cluster
from pytest_trust.errors import UsageError
from pytest_trust.models.custom.hashing import hash_with_libraries
from pytest_trust.models.protocol import Output, Reply
from pytest_trust.tasks.gates import GateSpec, Series

if TYPE_CHECKING:
    from pytest_trust.tasks.context import Context

# Rises when the starter set changes: its reports of different versions do not compare.
SUITE_VERSION = 2
MOST_SETTINGS = 100  # of a dial
_USUAL_GAP = at_most(10)


@dataclass(frozen=True)
class Dimension:
    name: str
    summary: str
    _: KW_ONLY
    in_trust_score: bool = False  # only the five built-in ones can be


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    dimension: str
    summary: str  # ends the sentence "The model ..."
    tables: Sequence[Table]  # it runs on those that the data has
    gates: Callable[["Context"], Iterable[GateSpec]]  # under pytest, its tests have this function's name
    _: KW_ONLY
    # Its score: the mean of its gates, the mean of all their items, or its worst gate.
    score: Literal["mean", "pooled", "worst"] = "mean"
    gaps: Threshold | None = _USUAL_GAP  # between the groups of --attributes, over its gates on a Share
    runs: Literal["always", "with_data", "on_starter", "named"] = "with_data"
    version: int = 1  # rises when its requests change: older baselines are then not compared
    output: Output | None = None  # what its model gives, if that is no reply to a prompt
    metrics: Sequence[str] = ()  # what --metrics chooses among, with `more_metrics`
    more_metrics: Sequence[str] = ()  # measured only when they are named
    takes_own_tables: bool = False  # it also runs on the tables of the config's tasks
    borrows: bool = False  # beside a vision task, it has that one's table and model in place of its own
    # Of a vision task: each row's score from one request, for a task that borrows its table.
    lends: Callable[["Context"], Series] | None = None
    # Its own keys under [tool.trust.tasks.NAME], each with a function that checks the value and returns it.
    options: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)

    @property
    def annotated(self) -> bool:
        """Whether its rows are annotated people."""
        return any(table.annotations is not None for table in self.tables)

    @property
    def marker(self) -> str:
        return self.name.replace("-", "_")


@dataclass(frozen=True, eq=False)
class Perturbation:
    """A change to the picture or to the row that should leave the answer as it was."""

    name: str
    description: str
    _: KW_ONLY
    picture: Callable[[Image.Image, np.random.Generator], Image.Image] | None = None
    # Gets a seeded whole number, to choose with.
    row: Callable[["Context", Item, int], Item] | None = None
    applies: Callable[[Item], bool] = lambda item: True
    # Answers about a changed picture are stored under this, or else under the code of `picture`.
    recipe: Hashable = None

    def __post_init__(self) -> None:
        if (self.picture is None) == (self.row is None):
            raise UsageError(f"the perturbation {self.name!r} needs either `picture` or `row`")

    @cached_property
    def _recipe(self) -> Hashable:
        return self.recipe or hash_with_libraries(self.picture)

    def apply(self, data: "Context", item: Item) -> Item:
        if self.row:
            return self.row(data, replace(item), seeded_rank(data.seed, "perturb", item.id))
        return replace(item, pictures=tuple(self.changed(picture, data.seed) for picture in item.pictures))

    def changed(self, picture: Picture, seed: int) -> Picture:
        assert self.picture is not None
        return ChangedPicture(picture, self.name, seed, self.picture, self._recipe)


@dataclass(frozen=True, eq=False)
class Dial:
    """A difficulty that can be turned up. The task `limits` finds the setting at which a model gives out."""

    name: str
    description: str  # what it sets, as a short noun phrase
    unit: str
    settings: Sequence[float]  # from the easiest, which is the picture as it is, to the hardest
    _: KW_ONLY
    picture: Callable[[Image.Image, float, np.random.Generator], Image.Image] | None = None
    # If `picture` moves things: where a box goes, in a picture of this size. A detector needs that.
    box: Callable[[Box, tuple[int, int], float], Box] | None = None
    puzzle: Callable[[Cluster, float], Item] | None = None  # in place of `picture`: it draws its own rows
    recipe: Hashable = None  # as a perturbation's

    def __post_init__(self) -> None:
        if (self.picture is None) == (self.puzzle is None):
            raise UsageError(f"the dial {self.name!r} needs `picture`")
        settings = tuple(map(float, self.settings))
        in_order = tuple(sorted(set(settings), reverse=settings[:1] > settings[-1:]))
        if not (3 <= len(settings) <= MOST_SETTINGS and settings == in_order and np.isfinite(settings).all()):
            raise UsageError(
                f"the dial {self.name!r} needs 3 to {MOST_SETTINGS} settings that all rise or all fall, "
                "with the easiest first"
            )
        object.__setattr__(self, "settings", settings)

    @cached_property
    def _changes(self) -> dict[float, Perturbation]:
        change, recipe = self.picture, self.recipe or hash_with_libraries(self.picture)
        assert change is not None

        def at(setting: float) -> Perturbation:
            name = f"{self.name}-{setting:g}"
            return Perturbation(
                name, "", picture=lambda image, rng: change(image, setting, rng), recipe=recipe
            )

        return {setting: at(setting) for setting in self.settings[1:]}

    def drawn(self, number: int, step: int, seed: int, language: Language) -> Item:
        assert self.puzzle is not None
        return self.puzzle(Cluster(self.name, seed, number, language), self.settings[step])

    def changed(self, picture: Picture, setting: float, seed: int) -> Picture:
        return self._changes[setting].changed(picture, seed) if setting != self.settings[0] else picture


@dataclass(frozen=True, slots=True)
class Parsed:
    """A parser's result. `value` is set only when `status` is "ok"."""

    status: Literal["ok", "refused", "unparsed"]
    value: str | None = None
    rule: str = field(default="", compare=False)  # set where the parse alone decides the score


@dataclass(frozen=True, eq=False)
class Parser:
    """Finds the answer in a reply."""

    name: str
    parse: Callable[["Context", Item, Reply], Parsed]
    # The versions of all that affects its results, by name. A baseline with other versions is parsed again.
    fingerprint: Callable[["Context"], Mapping[str, str]]


@dataclass(frozen=True, eq=False)
class Section:
    """A part of the card. It is stored in the report, so the card can be made again without its plugin."""

    name: str  # its heading
    # Gets the report. Each text is a paragraph, and each list of rows a table whose first row is its header.
    build: Callable[[Any], Iterable[str | Sequence[Sequence[object]]]]
