"""The best constant answer: what a model scores that never looks. A gate on right answers must beat it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from string import ascii_uppercase

from pytest_trust.data.items import Item
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import TrustError
from pytest_trust.models.protocol import Reply
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.rates import ClassMetric, class_of
from pytest_trust.stats.statistic import POINTS, NotMeasurable
from pytest_trust.tasks.gates import GateSpec, Probe, Series

# A gate with at most this many questions, each on at least this many rows, gets a constant per question.
_MOST_QUESTIONS, _FEWEST_ROWS = 10, 20
_ANSWERS_TRIED = 3
_ANY_QUESTION = ""


@dataclass(frozen=True)
class Constant:
    replies: Mapping[str, str]  # by question
    score: float
    is_the_models: bool = False  # it is the model's commonest reply, which a card may not quote

    @property
    def description(self) -> str:
        if len(self.replies) > 1:
            way = "giving each question its commonest " + ("reply" if self.is_the_models else "answer")
        elif self.is_the_models:
            way = "giving its commonest reply"
        else:
            way = f'answering "{next(iter(self.replies.values()))[:40]}"'
        return f"always {way}, which scores {self.score:.1f}"


def is_on_right_answers(spec: GateSpec) -> bool:
    is_a_rate = isinstance(spec.statistic, Share | ClassMetric)
    return (
        bool(spec.series.scorer.right_by) and is_a_rate and spec.threshold.side == "min" and not spec.tripwire
    )


def best_constant(
    spec: GateSpec,
    probes: Sequence[Probe],
    observations: Sequence[Observation],
    above: float,
    other_gates: Callable[[], Mapping[GateSpec, float]],
) -> Constant | None:
    """Returns the best constant that scores at least `above` and that no other gate's `min` would stop."""
    if spec.series.scorer.constant and type(spec.statistic) is Share:
        answer, score = spec.series.scorer.constant(observations)
        return Constant({_ANY_QUESTION: answer}, score) if score >= above - 1e-9 else None
    if not is_on_right_answers(spec) or not isinstance(spec.statistic, Share):
        return None
    high = (one for one in _constants(spec.series, probes, observations) if one.score >= above - 1e-9)
    for constant in sorted(high, key=lambda one: (-round(one.score, 6), one.is_the_models)):
        if not any(_fails(other, floor, constant) for other, floor in other_gates().items()):
            return constant
    return None


def _constants(
    series: Series, probes: Sequence[Probe], observations: Sequence[Observation]
) -> Iterator[Constant]:
    groups = group_by(probes, lambda probe: probe.item.question)
    if len(groups) > 1 and (len(groups) > _MOST_QUESTIONS or min(map(len, groups.values())) < _FEWEST_ROWS):
        groups = {_ANY_QUESTION: list(probes)}
    observed = {observation.item: observation for observation in observations}
    if all(probe.item.key in observed for probe in probes):
        usual = _of_the_model(series, groups, observed)
        # Where the user's rule is met by one reply on every row, it is about style and not about the picture.
        if usual.score == POINTS and series.scorer.right_by not in ("meaning", "value"):
            return
        yield usual
    if all(probe.item.answers for probe in probes) and series.scorer.right_by != "pattern":
        answers = {
            question: Counter(answer for probe in some for answer in _accepted(probe.item)).most_common()
            for question, some in groups.items()
        }
        for place in range(_ANSWERS_TRIED):
            replies = {question: top[min(place, len(top) - 1)][0] for question, top in answers.items()}
            yield Constant(
                replies, POINTS * fmean(answer.score for answer in _by_the_answers(probes, replies))
            )


def _of_the_model(
    series: Series, groups: Mapping[str, Sequence[Probe]], observed: Mapping[str, Observation]
) -> Constant:
    usual = {question: _commonest(series, some, observed) for question, some in groups.items()}
    replies = {question: reply for question, (reply, _) in usual.items()}
    earned = {name: score for _, scores in usual.values() for name, score in scores.items()}
    rest = _tried(
        series, [probe for some in groups.values() for probe in some if probe.item.key not in earned], replies
    )
    return Constant(
        replies,
        POINTS * fmean([*earned.values(), *(observation.score for observation in rest)]),
        is_the_models=True,
    )


def _commonest(
    series: Series, probes: Sequence[Probe], observed: Mapping[str, Observation]
) -> tuple[str, dict[str, float]]:
    """Returns the commonest reply and its scores. For a slow scorer, the reply is the answer it matched."""
    alike = max(
        group_by(
            (observed[probe.item.key] for probe in probes), lambda observation: observation.reply
        ).values(),
        key=len,
    )
    meant = next(
        (observation.expected for observation in alike if observation.score == 1 and not _is_quick(series)),
        None,
    )
    return meant or alike[0].reply, {observation.item: observation.score for observation in alike}


def _is_quick(series: Series) -> bool:
    """Whether the series is scored without a model."""
    return series.scorer.right_by != "meaning" and not series.scorer.follow_up


def _reply_to(probe: Probe, replies: Mapping[str, str]) -> str | None:
    return replies.get(probe.item.question, replies.get(_ANY_QUESTION))


def _accepted(item: Item) -> list[str]:
    """Returns the item's commonest answers. With several annotators, only those are sure of full credit."""
    counts = Counter(item.answers)
    answers = [answer for answer, count in counts.items() if count == max(counts.values())]
    letters = [ascii_uppercase[item.choices.index(answer)] for answer in answers if answer in item.choices]
    return list(dict.fromkeys(map(class_of, [*answers, *letters])))


def _by_the_answers(probes: Sequence[Probe], replies: Mapping[str, str]) -> list[Observation]:
    """Scores by the accepted answers. A question with no constant here may have one, so it scores 1."""
    observations = []
    for probe in probes:
        reply, expected = _reply_to(probe, replies), next(iter(probe.item.answers), None)
        said = class_of(expected if reply is None else reply)
        score = float(reply is None or said in _accepted(probe.item))
        observations.append(
            Observation(probe.item.key, probe.item.cluster, score, answer=said, expected=expected)
        )
    return observations


def _tried(series: Series, probes: Sequence[Probe], replies: Mapping[str, str]) -> list[Observation]:
    said = {
        probe.requests[0].id: Reply(text)
        for probe in probes
        if (text := _reply_to(probe, replies)) is not None
    }
    if said and _is_quick(series):
        asked, others = (
            [probe for probe in probes if (probe.requests[0].id in said) == side] for side in (True, False)
        )
        with suppress(TrustError):
            return [*series.observe(asked, said), *_by_the_answers(others, replies)]
    return _by_the_answers(probes, replies)


def _fails(spec: GateSpec, floor: float, constant: Constant) -> bool:
    series = spec.series
    if not _is_quick(series) and not all(probe.item.answers for probe in series.probes):
        return False
    try:
        return spec.statistic.estimate(_tried(series, series.probes, constant.replies)).value < floor
    except NotMeasurable:  # it would have no precision
        return True
