"""What the nine tasks have in common: a scorer checks predictions and turns them into observations."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from pytest_trust.config.vision import VisionOptions
from pytest_trust.data.people.fhibe import BODY_TABLE
from pytest_trust.data.people.photographs import Annotation, Box, Person, Photograph
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import DataError, UsageError
from pytest_trust.scoring.vision.metrics import METRICS, Metric
from pytest_trust.stats.means import PairedGain
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Floats, Statistic, TooLittleData

CONTROL_FLOOR = 5.0  # points
CONTROL_SUBJECTS = 100


class Case(NamedTuple):
    person: Person
    prediction: Any  # for the person's photograph, as `Scorer.read` gave it


Observe = Callable[[Sequence[Case]], list[Observation]]


@dataclass(frozen=True, eq=False)
class Check:
    """A control. A model that ignores the picture treats all groups alike, and must not pass for that."""

    key: str
    people: Sequence[Person]
    observe: Observe
    statistic: Statistic
    failure: str
    floor: float = CONTROL_FLOOR


@dataclass(frozen=True)
class Measure:
    metric: Metric
    people: Sequence[Person]
    observe: Observe
    check: Check
    part: str = ""

    @property
    def key(self) -> str:
        return f"{self.metric.name}/{slug(self.part)}" if self.part else self.metric.name


class Scorer(ABC):
    table = BODY_TABLE
    annotations: tuple[Annotation, ...]
    metric_names: tuple[str, ...]
    optional_metric_names: tuple[str, ...] = ()  # measured only when asked for
    gives_boxes = False  # the model is told where the people are

    def __init__(self, task: str, options: VisionOptions) -> None:
        offered = (*self.metric_names, *self.optional_metric_names)
        for name in options.metrics:
            if name not in offered:
                raise UsageError(f"{task} has no metric {name}. Choose from: {', '.join(offered)}.")
        self.task, self.options = task, options
        self.metrics = {
            name: replace(METRICS[name], thresholds=options.thresholds.get(name, METRICS[name].thresholds))
            for name in options.metrics or self.metric_names
        }
        self.remarks: list[str] = []  # for the report's account of the method

    def context(self, photograph: Photograph) -> dict[str, Any]:
        """All besides the pixels that `read`'s result depends on. It is part of the answer store's key."""
        return {"boxes": true_boxes(photograph)} if self.gives_boxes else {}

    @abstractmethod
    def read(self, result: Any, photograph: Photograph) -> Any:
        """A model's result or a stored entry, checked and in JSON's types. Raises ValueError."""

    @abstractmethod
    def measures(self, people: Sequence[Person]) -> list[Measure]: ...

    def unscored(self, people: Sequence[Person]) -> list[Observation]:
        """The observations that these people will give, with no model and any score."""
        return [observed(person, 0) for person in people]

    def those_with(self, people: Sequence[Person], what: str, has: Callable[[Person], Any]) -> list[Person]:
        """The people who can be scored. The report says how many cannot."""
        kept = [person for person in people if has(person)]
        if not kept:
            raise DataError(f"{self.task} needs {what}, and nobody in the data has that")
        if len(kept) < len(people):
            self.remarks.append(
                f"{len(people) - len(kept)} of {len(people)} rows lack {what}, and are left out."
            )
        return kept


def slug(name: str) -> str:
    return name.lower().replace(" ", "_")


def true_boxes(photograph: Photograph) -> list[Box]:
    for person in photograph.people:
        if person.box is None:
            raise DataError(f"{person.place}: the person's box is missing, and the model is to be given it")
    return [person.box for person in photograph.people if person.box]


def observed(person: Person, score: float, **details: Any) -> Observation:
    return Observation(person.item, person.cluster, score, person.groups, details=details)


def unlabelled(person: Person, score: float) -> Observation:
    """For a control, which compares no groups."""
    return Observation(person.item, person.cluster, float(score))


@lru_cache(maxsize=1024)
def curve(thresholds: tuple[float, ...], scores: tuple[float, ...]) -> Mapping[str, float]:
    """The score at each threshold. Equal rows share one dict."""
    return {f"{threshold:g}": score for threshold, score in zip(thresholds, scores, strict=True)}


def share_reached(value: float, thresholds: tuple[float, ...]) -> float:
    return bisect_right(thresholds, value) / len(thresholds)


def recall(person: Person, name: str, value: float, thresholds: tuple[float, ...]) -> Observation:
    count = bisect_right(thresholds, value)
    details = {name: value, "curve": curve(thresholds, (1,) * count + (0,) * (len(thresholds) - count))}
    return Observation(person.item, person.cluster, count / len(thresholds), person.groups, details=details)


def leading_subjects(people: Sequence[Person]) -> list[Person]:
    """Enough for a control."""
    subjects = list(group_by(people, lambda person: person.cluster).values())
    return [person for rows in subjects[:CONTROL_SUBJECTS] for person in rows]


def _from_afar(cases: Sequence[Case], index: int) -> Iterator[Case]:
    return (cases[(index + len(cases) // 2 + step) % len(cases)] for step in range(len(cases)))


def strangers(cases: Sequence[Case]) -> list[tuple[Case, Case]]:
    """Each case with one of another subject in another photograph, of the same size if there is one."""
    pairs: list[tuple[Case, Case]] = []
    for alike in group_by(
        cases, lambda case: f"{case.person.photograph.width} {case.person.photograph.height}"
    ).values():
        for index, case in enumerate(alike):
            for other in chain(_from_afar(alike, index), _from_afar(cases, len(pairs))):
                one, two = case.person, other.person
                if one.cluster != two.cluster and one.photograph is not two.photograph:
                    pairs.append((case, other))
                    break
    if not pairs:
        raise TooLittleData("the control needs photographs of at least two subjects")
    return pairs


def swap_check(
    people: Sequence[Person], score: Callable[[Person, Case], float], found: str, key: str = "control"
) -> Check:
    """`score` rates a case's prediction as if it were for this person, from 0 to 1."""

    def observe(cases: Sequence[Case]) -> list[Observation]:
        pairs = strangers(cases)
        return [
            unlabelled(own.person, score(own.person, own) - score(own.person, other)) for own, other in pairs
        ]

    failure = (
        f"the model's {found} do not fit their own photograph clearly better than someone else's, "
        "and a model that finds nobody is not fair"
    )
    return Check(key, leading_subjects(people), observe, PairedGain(), failure)


def stretch(source: Photograph, target: Photograph) -> tuple[float, float]:
    """What takes x and y from one photograph's frame to another's."""
    return target.width / source.width, target.height / source.height


def best_pairs(scores: Floats) -> list[tuple[int, int]]:
    """Pairs of a row and a column, each used once, with the highest total."""
    if not scores.size:
        return []
    best = scores.argmax(axis=1).tolist()
    if len(set(best)) == len(best):
        return list(enumerate(best))
    from scipy.optimize import linear_sum_assignment

    return list(zip(*linear_sum_assignment(scores, maximize=True), strict=True))
