"""The declarations of gates and tripwires: probes, scorers, statistics and thresholds."""

import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pytest_trust.config.policy import Policy, Terms, Threshold, at_most
from pytest_trust.data.items import Item
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import OutOfTime, TrustError, UsageError, about
from pytest_trust.keys import GateKey
from pytest_trust.models.debugging import debug
from pytest_trust.models.failures import describe
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.means import Mean, PairedGain, WeightedShare
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import NotMeasurable, Statistic

FALSE_ALARMS = 0.025  # for all the tripwires of a run together
FINDINGS_SHOWN = 3
# At an early look, a slice that is on course to this part of a proof makes its tripwire read on.
SUSPICIOUS = 0.5
# A smaller slice is never searched: its score would come close to giving one person's.
FEWEST_IN_A_SLICE = 5

if TYPE_CHECKING:
    from pytest_trust.tasks.context import Context

Replies = Mapping[str, Reply]  # by request id
FollowUp = Callable[["Context", "Probe", Replies], Sequence[Request]]
# What makes a reply right: the meaning or the value of the row's answer, that answer as a pattern, the user's
# function, or a judge. Empty for scores that are not about right answers.
RightBy = Literal["", "meaning", "value", "pattern", "function", "judge"]
JUDGE = "judge"  # as a scorer's model: the one that --judge names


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


@dataclass(frozen=True, slots=True)
class Probe:
    """One thing to score: a row, or a few that are scored together, and the requests about them."""

    items: tuple[Item, ...]
    requests: tuple[Request, ...]
    part: str = ""  # in a series that pools others, the one that it comes from

    @property
    def item(self) -> Item:
        return self.items[0]


@dataclass(frozen=True, eq=False)
class Scorer:
    name: str  # what its scores are, as a noun
    # Gets only probes whose replies all arrived. Raises TrustError where scoring is impossible.
    observe: Callable[["Context", Sequence[Probe], Replies], list[Observation]]
    _: KW_ONLY
    version: int = 1  # rises when it reads replies differently: older baselines are then not compared
    settings: Mapping[str, Any] = field(default_factory=dict)  # a baseline with others is an error
    uses: Callable[["Context"], Mapping[str, str]] | None = None  # its models and word lists, with versions
    graded: bool = True  # False: a score is neither right nor wrong
    # A further round: more requests, made from a probe's replies. They are appended to its `requests`.
    follow_up: FollowUp | None = None
    rounds: int = 1  # how often `follow_up` is called
    model: str = ""  # answers those rounds, named as for --model; if empty, the model under test does
    # Whether a reply that met its token limit has yet to show its answer. It is then asked again
    # with more room.
    retry_truncated: Callable[["Context", Probe, Reply], bool] | None = None
    outline: Callable[[Sequence[Probe]], list[Observation]] | None = None  # for a forecast, without replies
    # The entry of fixtures/readers.toml that says how often it misreads the reply to a row.
    reader: Callable[["Context", Item], str] | None = None
    to_decide: str = ""  # what a person is asked who audits a reply. Yes is a score of 1
    right_by: RightBy = ""
    parser: str = ""  # the name of one that `with_parser` has put before it


def for_both(follow_up: FollowUp | None, halves: Callable[[Probe], Sequence[Probe]]) -> FollowUp | None:
    """For probes whose requests belong to two halves in turn. So do those of the second round."""
    if follow_up is None:
        return None

    def both(data: "Context", probe: Probe, replies: Replies) -> list[Request]:
        first, second = (follow_up(data, half, replies) for half in halves(probe))
        if len(first) != len(second):
            raise TrustError("it must make as many requests about a changed row as about the row itself")
        return [request for pair in zip(first, second, strict=True) for request in pair]

    return both


@dataclass(frozen=True, eq=False)
class Series:
    """Probes that are scored in one way. Several gates can read one series."""

    id: str
    data: "Context"
    scorer: Scorer
    # In the seeded order of the draw, whole clusters together, so that any leading part is a fair sample.
    build: Callable[[], Iterable[Probe]]

    @cached_property
    def probes(self) -> list[Probe]:
        """Built on first use: pytest lists every gate before it drops those that were not selected."""
        with blaming(f"the requests of {self.id}", UsageError):
            return list(self.build())

    @cached_property
    def clusters(self) -> list[list[Probe]]:
        """With the tables and the parts mixed evenly, so that any leading share has the whole's make-up."""
        places = {name: k for k, name in enumerate(group_by(self.probes, lambda probe: probe.item.cluster))}
        # Joined clusters take the place of one of them. That of the first would put the large ones ahead.
        clusters = sorted(
            group_by(self.probes, lambda probe: self.data.cluster_of(probe.item)).values(),
            key=lambda probes: places[min(probe.item.cluster for probe in probes)],
        )
        kinds = group_by(clusters, lambda each: (each[0].item.table, each[0].part)).values()
        placed = (((turn + 0.5) / len(same), each) for same in kinds for turn, each in enumerate(same))
        return [cluster for _, cluster in sorted(placed, key=lambda entry: entry[0])]

    def is_cut_short(self, probe: Probe, reply: Reply) -> bool:
        """Whether the reply met its token limit before its answer."""
        retry_truncated = self.scorer.retry_truncated
        return reply.truncated and retry_truncated is not None and retry_truncated(self.data, probe, reply)

    def observe(self, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
        with blaming(f"the scorer of {self.id}", TrustError):
            return self.data.clustered(self.scorer.observe(self.data, probes, replies))


@dataclass(frozen=True)
class Control:
    """Evidence that the model uses the picture: the series' mean must be shown to exceed `floor`."""

    series: Series
    statistic: Statistic
    failure: str  # what it means when it is not, as a clause
    floor: float = 0.0


@dataclass(frozen=True, eq=False)
class GateSpec:
    name: str  # its id is the task's name, a slash and this
    description: str  # what the value is, as a short noun phrase
    series: Series
    statistic: Statistic
    threshold: Threshold  # for a tripwire, its margin
    control: Control | None = None
    _: KW_ONLY
    unit: str = "points"
    in_score: bool = True  # it is part of its task's score
    added: bool = False  # it is newer than its task, so a baseline may be older than it is
    optional: bool = False  # for a model that gives nothing of the kind, it is shown as not gated
    tripwire: Tripwire | None = None
    # Both are set by the run.
    task: str = ""
    dimension: str = ""

    def __post_init__(self) -> None:
        with about(f"the gate {self.name!r}"):
            require("its series", self.series, Series, "what data.series() returns")
            require("its threshold", self.threshold, Threshold, "at_least(...) or at_most(...)")
            require("its control", self.control, Control | None, "swap_control(series) or a Control")
            if isinstance(self.statistic, type) or not hasattr(self.statistic, "estimate"):
                raise UsageError("its statistic must be one such as Share(), with the brackets")
        if not isinstance(self.statistic, Mean | WeightedShare) or self.tripwire:
            return
        # The threshold says which way is better: for the baseline, the score and the gate's own control too.
        higher, control = self.threshold.side == "min", self.control
        object.__setattr__(self, "statistic", replace(self.statistic, higher_is_better=higher))
        if (
            control
            and control.series.id == f"control/{self.series.id}"
            and isinstance(control.statistic, PairedGain)
        ):
            gain = replace(control.statistic, higher_is_better=higher)
            object.__setattr__(self, "control", replace(control, statistic=gain))

    @property
    def id(self) -> str:
        return str(self.key)

    @property
    def key(self) -> GateKey:
        return GateKey(self.task, self.name)

    def terms(self, policy: Policy) -> Terms:
        """Its threshold and whether it blocks, after the config."""
        if wire := self.tripwire:
            terms = policy.tripwire_terms(self.id, self.threshold, wire.under.threshold.side)
            return replace(terms, gated=terms.gated and wire.blocks)
        return policy.terms(self.id, self.threshold)

    @property
    def observational(self) -> bool:
        """Its groups are those that people fall into, and their pictures were not made to match."""
        return isinstance(self.statistic, GroupGap) and not self.tripwire

    def guard(
        self, name: str, looks_for: str, search: Callable[[Evidence], Searched], *, margin: float, **more: Any
    ) -> "GateSpec":
        """A tripwire on this gate's replies. Its id lies under the gate's, so waivers reach it."""
        wire = Tripwire(search, self, **more)
        changes: dict[str, Any] = {
            "threshold": at_most(margin),
            "control": None,
            "in_score": False,
            "tripwire": wire,
        }
        return replace(self, name=f"{self.name}/{name}", description=looks_for, **changes)


@contextmanager
def blaming(what: str, kind: type[TrustError]) -> Iterator[None]:
    """A plugin's code can raise anything. That becomes an error which says where it was raised."""
    try:
        yield
    except (TrustError, NotMeasurable, OutOfTime, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # also sys.exit() and pytest.skip()
        debug(error)
        frames = traceback.extract_tb(error.__traceback__)
        outside = [
            frame
            for frame in frames
            if not {"pytest_trust", "_pytest", "pluggy", "contextlib.py"} & {*Path(frame.filename).parts}
        ]
        place = (outside or frames[-1:])[0]
        raise kind(
            f"{what} failed: {describe(error)} ({Path(place.filename).name}, line {place.lineno})"
        ) from error


def require(what: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise UsageError(
            f"{what} must be {wanted}, not {getattr(value, '__name__', None) or type(value).__name__}"
        )
