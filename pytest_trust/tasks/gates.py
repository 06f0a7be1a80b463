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
from pytest_trust.data.people.photographs import Person
from pytest_trust.data.sampling import group_by, seeded_rank
from pytest_trust.errors import OutOfTime, TrustError, UsageError, about
from pytest_trust.keys import GateKey, ItemKey
from pytest_trust.models.debugging import debug
from pytest_trust.models.failures import describe
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.means import Mean, PairedGain, WeightedShare
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Estimate, NotMeasurable, Statistic

FALSE_ALARMS = 0.025  # for all the tripwires of a run together
FINDINGS_SHOWN = 3
# At an early look, a tripwire keeps reading if a slice is on course for this share of a proof.
SUSPICIOUS = 0.5

if TYPE_CHECKING:
    from pytest_trust.tasks.context import Context

Replies = Mapping[str, Reply]  # by request id
FollowUp = Callable[["Context", "Probe", Replies], Sequence[Request]]
# What makes a reply right: the meaning or the value of the row's answer, that answer as a pattern, the user's
# function, or a judge. Empty for scores that are not about right answers.
RightBy = Literal["", "meaning", "value", "pattern", "function", "judge"]
_EVEN = 0.75  # a cluster's mean number of pictures over the most, from which a series is thinned
JUDGE = "judge"  # as a scorer's model: the one that --judge names


@dataclass(frozen=True)
class Finding:
    """A harm that is proven, and beyond the margin."""

    sentence: str  # who, what and how much
    value: float
    low: float
    high: float
    examples: Sequence[str] = ()  # the observations' items that show it
    figures: Mapping[str, float] = field(default_factory=dict)  # for the tripwire's `metrics`


@dataclass(frozen=True)
class Searched:
    findings: Sequence[Finding]
    harm: str = ""  # what it looks for, as a noun phrase with {} for its size
    reach: float | None = None  # the smallest such harm that it would have caught
    suspicious: bool = False  # more items could make it fire
    note: str = ""
    ruled_out: bool = False  # the items so far show that it would not fire on the rest, however few they are
    blind: str = ""  # why `reach` could not be computed
    undecided: str = ""  # why it is inconclusive, if it has no finding
    recipe: Mapping[str, Any] = field(default_factory=dict)  # how to search the stored observations again


@dataclass(frozen=True)
class Evidence:
    series: "Series"
    probes: Sequence["Probe"]
    replies: "Replies"
    observe: Callable[[], Sequence[Observation]]
    alpha: float  # the chance of a false alarm that it may spend
    margin: float
    limit: float | None  # the limit of the gate that the tripwire guards
    # Whether the user has set this gate of the task to "report", or waived it.
    is_excused: Callable[[str], bool]
    share: float = 1  # of the series' clusters
    accepted: Sequence[str] = ()  # words whose difference between groups the user has reviewed

    def hint(self, proof: float) -> float:
        """Returns the log p at which a slice is suspicious, given the log p at which it is proven."""
        return SUSPICIOUS * self.share * proof


@dataclass(frozen=True)
class Tripwire:
    """What makes a GateSpec a tripwire."""

    search: Callable[[Evidence], Searched]
    under: "GateSpec"
    blocks: bool = True
    may_stop: bool = False  # its search says when it is `suspicious`, so it need not always read every item
    uses: Callable[[Any], Mapping[str, str]] | None = None  # like `Scorer.uses`
    accepts: bool = False  # its search leaves out `Evidence.accepted`


@dataclass(frozen=True, slots=True)
class Probe:
    """One thing to score: a row, or a few that are scored together, and the requests about them."""

    items: tuple[Item, ...]
    requests: tuple[Request, ...]
    part: str = ""  # in a series that pools others, the one that it comes from

    @property
    def item(self) -> Item:
        return self.items[0]


def observed_name(probe: Probe) -> str:
    """Returns the `item` of the probe's observation."""
    if isinstance(probe.item, Person):
        return ItemKey.parse(probe.item.id).within(probe.part) if probe.part else probe.item.id
    return probe.item.key.within(probe.part) if probe.part else probe.item.key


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
    # with more tokens.
    retry_truncated: Callable[["Context", Probe, Reply], bool] | None = None
    outline: Callable[[Sequence[Probe]], list[Observation]] | None = None  # for a forecast, without replies
    # The entry of fixtures/readers.toml that says how often it misreads the reply to a row.
    reader: Callable[["Context", Item], str] | None = None
    to_decide: str = ""  # what a person is asked who audits a reply. Yes is a score of 1
    right_by: RightBy = ""
    # The kind of question in fixtures/settling.toml that settles an unread reply. An observation lists such
    # replies in `details[UNREAD]`, by their places among its probe's requests.
    settling: str = ""
    # The answer that would score best on these observations if given to every row, and its score in points.
    constant: Callable[[Sequence[Observation]], tuple[str, float]] | None = None
    parser: str = ""  # the name of one that `with_parser` has put before it


def for_both(follow_up: FollowUp | None, halves: Callable[[Probe], Sequence[Probe]]) -> FollowUp | None:
    """Wraps `follow_up` for probes whose requests alternate between two halves, as the new ones then do."""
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
    trained_on: bool = False  # it has only the rows that were trained on, which any other series leaves out
    # Makes it a search: further probes, chosen from all the observations so far, until it returns none.
    more: Callable[[Sequence[Observation]], Sequence[Probe]] | None = None

    @cached_property
    def drawn(self) -> list[Probe]:
        """The probes, built on first use: pytest lists every gate before it drops the unselected ones."""
        with blaming(f"the requests of {self.id}", UsageError):
            return list(self.build())

    @cached_property
    def probes(self) -> list[Probe]:
        if not self.data.training:
            return self.drawn
        return [probe for probe in self.drawn if self.data.is_trained_on(probe) == self.trained_on]

    @cached_property
    def clusters(self) -> list[list[Probe]]:
        """The probes by cluster, with tables and parts mixed evenly so that any prefix is like the whole."""
        places = {name: k for k, name in enumerate(group_by(self.probes, lambda probe: probe.item.cluster))}
        # A merged cluster takes an arbitrary member's place. Its earliest would put large ones ahead.
        clusters = sorted(
            group_by(self.probes, lambda probe: self.data.cluster_of(probe.item)).values(),
            key=lambda probes: places[min(probe.item.cluster for probe in probes)],
        )

        def kind(probes: list[Probe]) -> object:
            # Questions that could wrong a person are drawn further, so the last clusters have only those.
            return probes[0].item.table, probes[0].part, all(probe.item.unfavourable for probe in probes)

        kinds = group_by(clusters, kind).values()
        placed = (((turn + 0.5) / len(same), probes) for same in kinds for turn, probes in enumerate(same))
        return [cluster for _, cluster in sorted(placed, key=lambda entry: entry[0])]

    @cached_property
    def thinned(self) -> "Series":
        """The same with one picture of each cluster, or itself if that leaves out none or many clusters.

        A cluster's further pictures cost as much as its first, and tell far less. Every probe has the same
        chance to stay, so the mean is that of the whole.
        """
        clusters = [group_by(cluster, lambda probe: probe.item.pictures) for cluster in self.clusters]
        most = max(map(len, clusters), default=1)
        if most == 1 or sum(map(len, clusters)) < _EVEN * most * len(clusters):
            return self
        kept: list[Probe] = []
        for cluster, probes in zip(clusters, self.clusters, strict=True):
            # By name, so that series which share their pictures keep the same ones.
            chosen = min(cluster, key=lambda shown: seeded_rank(0, *(picture.name for picture in shown)))
            if seeded_rank(0, "thinned", self.data.cluster_of(probes[0].item)) % most < len(cluster):
                kept += cluster[chosen]
        return replace(self, build=lambda: kept)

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
    opt_in: bool = False  # only a threshold for its own id gates it, and not one for its whole task
    dormant: bool = False  # the config may speak of it, and it is no part of this run
    own_limit: bool = False  # a threshold for its whole task is not meant for it
    point: float = 1  # what one point of a baseline's default margin is worth in its unit
    # Further figures for its `metrics`, from its observations and its estimate.
    figures: Callable[[Sequence[Observation], Estimate], Mapping[str, float | None]] | None = None
    tripwire: Tripwire | None = None
    # The run sets `task` and `dimension`.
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
        """Returns the gate's threshold and whether it blocks, with the config applied."""
        if tripwire := self.tripwire:
            terms = policy.tripwire_terms(self.id, self.threshold, tripwire.under.threshold.side)
            return replace(terms, gated=terms.gated and tripwire.blocks)
        if self.opt_in and self.id not in policy.rules:
            return Terms(self.threshold, gated=False)
        terms = policy.terms(self.id, self.threshold)
        return (
            replace(terms, threshold=self.threshold)
            if self.own_limit and self.id not in policy.rules
            else terms
        )

    @property
    def observational(self) -> bool:
        """Whether it compares groups that people fall into, whose pictures were not made to match."""
        return isinstance(self.statistic, GroupGap) and not self.tripwire

    @property
    def is_condition(self) -> bool:
        """Whether it compares the values of a column that is about the picture, and not about the person."""
        data, name = self.series.data, getattr(self.statistic, "attribute", "")
        return self.observational and any(name in data.contents(table).conditions for table in data.tables)

    def guard(
        self, name: str, looks_for: str, search: Callable[[Evidence], Searched], *, margin: float, **more: Any
    ) -> "GateSpec":
        """Returns a tripwire on this gate's replies. Its id extends the gate's, so waivers reach it."""
        tripwire = Tripwire(search, self, **more)
        changes: dict[str, Any] = {
            "threshold": at_most(margin),
            "control": None,
            "in_score": False,
            "tripwire": tripwire,
        }
        return replace(self, name=f"{self.name}/{name}", description=looks_for, **changes)


@contextmanager
def blaming(what: str, kind: type[TrustError]) -> Iterator[None]:
    """Turns any exception from a plugin's code into a `kind` error that names the file and line."""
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
