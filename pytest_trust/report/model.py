"""The report: what a run found. Every rendering is made from it and its observations."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

from pytest_trust.config.policy import Waiver, can_block
from pytest_trust.keys import GateKey
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import GroupEstimate

FORMAT = 1
FIRST_VERSION = "1.1"  # of a task and its scorer, in reports that record none

STEP, CHECKPOINTS_TRIED = "step", "checkpoints_tried"  # keys of `run`, for a model that is being trained
FLAGS = "flags"  # a key of `run`: the names of those that were given. Their values may be secret
NOT_GATED = "not gated"
TRIPWIRE = "tripwire"
TEST = "test"  # a test that only asserts. Its value is the share of its cases that passed, with no interval
NOT_IN_THE_FILE = ("observations", "clear_tripwires")

Verdict = Literal["pass", "fail", "inconclusive", "error"]


@dataclass(frozen=True)
class ControlResult:
    holds: bool
    value: float | None
    low: float | None
    high: float | None
    n: int
    series: str = ""
    unfinished: bool = False  # it was not asked far enough to tell
    floor: float | None = None  # what its interval must start above
    failure: str = ""  # what it means if it does not hold


@dataclass(frozen=True)
class Gate:
    """One item family's value against its threshold."""

    id: str
    verdict: Verdict
    task: str = ""  # "" for a custom gate
    dimension: str = ""
    description: str = ""
    value: float | None = None
    low: float | None = None
    high: float | None = None
    min: float | None = None
    max: float | None = None  # with neither limit the value is only shown, and the verdict is "pass"
    unit: str = "points"
    n: int = 0
    clusters: int = 0
    reason: str = ""
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    groups: Sequence[GroupEstimate] = ()
    attribute: str = ""  # what `groups` are groups of: "group" for matched sets, "pronoun*age" if crossed
    series: str = ""  # the key of its observations
    higher_is_better: bool = True  # of the observations' scores, and of the groups' values
    gated: bool = True  # False: set to "report", or no limit
    blocks: bool = False  # it makes the run red, unless the run is report-only
    observational: bool = False
    control: ControlResult | None = None
    waiver: Waiver | None = None
    stopped_at: float | None = None  # the share of its sample that it used, if it stopped early
    unfinished: bool = False  # the budget, or -x, ended the run before it was decided
    in_score: bool = True  # it is part of its task's score
    annotated: bool = False  # its rows are annotated people, whose groups have FHIBE's labels
    statistic: Mapping[str, Any] = field(default_factory=dict)  # its name and settings
    # What scored it: scorer, version, settings, uses, graded, and one fingerprint of them all.
    scoring: Mapping[str, Any] = field(default_factory=dict)
    kind: str = "gate"  # or "test"; or "tripwire", which has the three below, and the value 0 unless it fired
    margin: float | None = None
    findings: Sequence[str] = ()  # who, what and how much
    reach: str = ""  # the smallest harm that it would have caught; empty if none
    note: str = ""  # on the replies: why they decide little, or which words set a group apart
    # Without an audit: how often each parser that it relies on is wrong, as `brief` and as `text`.
    readers: Sequence[Mapping[str, str]] = ()
    # With one: how many replies were labelled, changed and unknown, the value before, and the sheet's hash.
    audit: Mapping[str, Any] = field(default_factory=dict)
    # Of a comparison: how many items were paired, broke, were mended or otherwise changed; the slices where
    # the broken ones gather; and the series of observations that lists them.
    flips: Mapping[str, Any] = field(default_factory=dict)
    adjustment: str = ""  # its gap with the columns of adjust_for held equal, or why there is none
    # If it stopped early: the share at its first look, its headroom, and the order of its clusters.
    looks: Mapping[str, Any] = field(default_factory=dict)
    accepted: Mapping[str, str] = field(
        default_factory=dict
    )  # words that its search left out, with the reason
    is_condition: bool = False  # its attribute is about the picture, and not about the person
    linked: str = ""  # whether another column goes along with its gap
    patterns: Sequence[str] = ()  # if it does not hold: what its wrong replies have in common
    test: str = ""  # the user's test that added it, as the card names tests

    @property
    def key(self) -> GateKey:
        return GateKey.parse(self.id)

    @property
    def listed_series(self) -> str:
        """The observations to show beside it. A comparison shows only what changed."""
        return str(self.flips.get("series", "")) if self.key.comparison else self.series

    @property
    def can_block(self) -> bool:
        return can_block(self.gated, self.waiver)

    @property
    def recorded_verdict(self) -> str:
        """The verdict as files give it. A figure that was not gated has not passed."""
        return NOT_GATED if self.verdict == "pass" and not self.gated else self.verdict

    @property
    def is_tripwire(self) -> bool:
        return self.kind == TRIPWIRE

    @property
    def scoring_version(self) -> str:
        return str(self.scoring.get("version", FIRST_VERSION))

    @property
    def is_clear(self) -> bool:
        return self.is_tripwire and self.verdict == "pass"

    @property
    def is_measured(self) -> bool:
        return bool(self.reach or self.findings) if self.is_tripwire else self.value is not None


@dataclass(frozen=True)
class TaskScore:
    dimension: str
    score: float | None
    low: float | None
    high: float | None
    n: int
    data: str  # "starter", or the data set's name
    reason: str = ""  # why there is no score
    partial: bool = False  # some of the gates that make the score were left out


@dataclass(frozen=True)
class DimensionScore:
    score: float | None
    low: float | None
    high: float | None
    gates_passed: int
    gates: int
    item_pass_rate: float | None
    partial: bool = False  # some of its tasks or gates were left out


@dataclass(frozen=True)
class Disparity:
    """A pair of groups that differs significantly, after one correction over the whole report."""

    gate: str
    worst: str
    best: str
    gap: float
    low: float
    high: float
    effect_size: float
    p: float


@dataclass(frozen=True)
class SectionPart:
    """A paragraph, or else a table whose first row is its header."""

    text: str = ""
    rows: Sequence[Sequence[str]] = ()


@dataclass(frozen=True)
class Report:
    """A run's results. Attributes and `report["key"]` follow report.json, whose `gates` is `entries` here."""

    verdict: Verdict
    complete: bool
    trust_score: float | None
    model: Mapping[str, Any]  # name, revision, backend, settings
    dimensions: Mapping[str, DimensionScore]  # those selected
    subtasks: Mapping[str, TaskScore]
    gates: Sequence[Gate]  # with the tripwires that did not stay clear, so that all must hold
    disparities: Sequence[Disparity] = ()
    weights: Mapping[str, float] = field(default_factory=dict)  # they add up to 1
    selection: Sequence[str] = ()  # the ids of the gates asked for
    # Default tasks that did not run, then the unselected gates of those that did.
    left_out: Sequence[str] = ()
    partial_score: bool = False  # the Trust Score is from a part of the gates
    seed: int = 0
    # n, lang, weights (their name), inconclusive, min_subjects, report_only, early_stop, task, attributes
    settings: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by table: see DataInfo
    baseline: Mapping[str, Any] | None = None  # the earlier report's model
    same_as: Mapping[str, Any] | None = None  # likewise, of the report that it must agree with
    versions: Mapping[str, str] = field(default_factory=dict)
    # What differs between two runs with equal results: started, seconds, requests, asked, reused, flags.
    run: Mapping[str, Any] = field(default_factory=dict)
    sections: Mapping[str, Sequence[SectionPart]] = field(default_factory=dict)  # of plugins, by heading
    suite_version: int = 1
    format: int = FORMAT
    # By series. Stored beside the report, and empty where that file is missing.
    observations: Mapping[str, Sequence[Observation]] = field(default_factory=dict, repr=False)
    # Apart from `gates`, since they have no figures for a program that loops over those.
    clear_tripwires: Sequence[Gate] = ()

    @property
    def entries(self) -> Sequence[Gate]:
        """Every gate and every tripwire."""
        return (*self.gates, *self.clear_tripwires)

    def to_dict(self) -> dict[str, Any]:
        """Returns the content of report.json."""
        names = ["format", "suite_version", *(f.name for f in fields(self) if f.name not in NOT_IN_THE_FILE)]
        gates = [{**plain(gate), "verdict": gate.recorded_verdict} for gate in self.entries]
        return {name: gates if name == "gates" else plain(getattr(self, name)) for name in names}

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]


def with_entries(report: Report, entries: Sequence[Gate]) -> Report:
    return replace(
        report,
        gates=tuple(entry for entry in entries if not entry.is_clear),
        clear_tripwires=tuple(entry for entry in entries if entry.is_clear),
    )


def plain(value: Any) -> Any:
    """Converts a value to JSON's types."""
    if hasattr(value, "__dataclass_fields__"):
        return plain(asdict(value))
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    return value
