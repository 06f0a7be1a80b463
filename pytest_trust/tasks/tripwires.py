"""A gate must prove the model good; a tripwire searches the same replies, and must prove it bad."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pytest_trust.stats.observation import Observation

if TYPE_CHECKING:
    from pytest_trust.tasks.gates import GateSpec, Probe, Replies, Series

FALSE_ALARMS = 0.025  # for all the tripwires of a run together
FINDINGS_SHOWN = 3
# At an early look, a slice that is on course to this part of a proof makes its tripwire read on.
SUSPICIOUS = 0.5
# A smaller slice is never searched: its score would come close to giving one person's.
FEWEST_IN_A_SLICE = 5


@dataclass(frozen=True)
class Finding:
    """A harm that is proven, and beyond the margin."""

    sentence: str  # who, what and how much
    value: float
    low: float
    high: float
    examples: Sequence[str] = ()  # the observations' items that show it


@dataclass(frozen=True)
class Searched:
    findings: Sequence[Finding]
    harm: str = ""  # what it looks for, as a noun phrase with {} for its size
    reach: float | None = None  # the smallest such harm that it would have caught
    suspicious: bool = False  # more items could make it fire
    note: str = ""
    ruled_out: bool = False  # the items so far show that it would not fire on the rest, however few they are
    blind: str = ""  # why it has no reach


@dataclass(frozen=True)
class Evidence:
    series: "Series"
    probes: Sequence["Probe"]
    replies: "Replies"
    observe: Callable[[], Sequence[Observation]]
    alpha: float  # the chance of a false alarm that it may spend
    margin: float
    limit: float | None  # that of the gate which it lies under
    # Whether the user has set this gate of the task to "report", or waived it.
    is_excused: Callable[[str], bool]
    share: float = 1  # of the series' clusters

    def hint(self, proof: float) -> float:
        """The log of the p from which a slice is suspicious, given that from which it is proven."""
        return SUSPICIOUS * self.share * proof


@dataclass(frozen=True)
class Tripwire:
    """What makes a GateSpec a tripwire."""

    search: Callable[[Evidence], Searched]
    under: "GateSpec"
    blocks: bool = True
    may_stop: bool = False  # its search says when it is `suspicious`, so it need not always read every item
    uses: Callable[[Any], Mapping[str, str]] | None = None  # as a scorer's
