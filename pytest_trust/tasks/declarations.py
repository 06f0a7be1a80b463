"""Dimensions, tasks, perturbations, parsers and sections of the card: what `suites/` and plugins declare."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from PIL import Image

from pytest_trust.config.policy import Threshold, at_most
from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.variations import ChangedPicture
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.errors import UsageError
from pytest_trust.models.custom.hashing import hash_with_libraries
from pytest_trust.models.protocol import Output, Reply
from pytest_trust.tasks.gates import GateSpec

if TYPE_CHECKING:
    from pytest_trust.tasks.context import Context

# Rises when the starter set changes: its reports of different versions do not compare.
SUITE_VERSION = 2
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
        assert self.picture is not None
        changed = (
            ChangedPicture(picture, self.name, data.seed, self.picture, self._recipe)
            for picture in item.pictures
        )
        return replace(item, pictures=tuple(changed))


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
