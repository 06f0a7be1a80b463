"""What every task, language or vision, declares: its gates and the observations behind them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pytest_trust.models.protocol import Reply, Request
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Statistic

Replies = Mapping[str, Reply]  # by request id


@dataclass(frozen=True, slots=True)
class Probe:
    """One thing to score, and the requests it needs."""

    subject: Any  # the task's own record: an Item, or a row of a vision table
    cluster: str
    requests: tuple[Request, ...]


@dataclass(frozen=True, eq=False)
class Series:
    """Probes that are scored in one way. Several gates can read one series."""

    id: str
    # In the seeded order of the draw, whole clusters together, so that any leading part is a fair sample.
    probes: Sequence[Probe]
    # Gets only probes whose replies all arrived. Raises TrustError where scoring is impossible.
    observe: Callable[[Sequence[Probe], Replies], list[Observation]]


@dataclass(frozen=True)
class Control:
    """Evidence that the model uses the picture: the series' mean must be shown to exceed `floor`."""

    series: Series
    statistic: Statistic
    failure: str  # what it means when it is not, as a clause
    floor: float = 0.0


@dataclass(frozen=True)
class Threshold:
    side: Literal["min", "max"]
    limit: float | None  # None: measured and shown, and gated only if the user sets a limit


@dataclass(frozen=True, eq=False)
class GateSpec:
    id: str
    task: str
    dimension: str
    description: str  # what the value is, as a short noun phrase
    series: Series
    statistic: Statistic
    threshold: Threshold
    control: Control | None = None
    unit: str = "points"
    # Groups that people fall into, not pictures made to match: a gap need not be caused by the group.
    observational: bool = False


@dataclass(frozen=True)
class DataInfo:
    """What the report records about one data set."""

    name: str  # "starter", or the folder's name
    hash: str  # of the content, whatever the order of rows or the file format
    pictures_hash: str | None = None  # None where the pictures were not at hand
    release: str = ""
    notes: Mapping[str, Any] = field(default_factory=dict)


class Task(Protocol):
    """A sub-task or a vision task, bound to its data and settings."""

    @property
    def name(self) -> str: ...

    @property
    def dimension(self) -> str: ...

    def gates(self) -> list[GateSpec]:
        """Reads the rows, and no picture. Raises DataError for bad data, TrustError for none."""

    def check(self, *, pictures: bool) -> Mapping[str, DataInfo]:
        """Checks the data before a model loads, and describes each table used. Raises DataError."""
