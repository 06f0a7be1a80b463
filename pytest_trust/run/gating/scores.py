"""The card's scores: tasks from their gates, dimensions from their tasks, and the Trust Score."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from pytest_trust.data.sampling import group_by
from pytest_trust.report.model import DimensionScore, Gate, TaskScore
from pytest_trust.run.gating.results import Result
from pytest_trust.run.gating.verdicts import rounded
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.registry import Registry

Span = tuple[float, float, float]  # a score and the ends of its interval


def _span(gate: Gate) -> Span:
    """Turned so that higher is better."""
    assert gate.value is not None and gate.low is not None and gate.high is not None
    if gate.max is not None:
        return 100 - gate.value, 100 - gate.high, 100 - gate.low
    return gate.value, gate.low, gate.high


def _mean(spans: Sequence[Span]) -> Span:
    """The mean of the ends is a wide interval, and holds however the parts are correlated."""
    value, low, high = (fmean(column) for column in zip(*spans, strict=True))
    return value, low, high


def _own_observations(results: Sequence[Result]) -> list[Observation]:
    by_series: dict[str, Sequence[Observation]] = {}
    for result in results:
        found = result.observations.get(result.gate.series, ())
        by_series[result.gate.series] = max(found, by_series.get(result.gate.series, ()), key=len)
    return [each for found in by_series.values() for each in found]


def _scored(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if result.gate.task and result.gate.in_score]


def _task_score(results: Sequence[Result], rule: str) -> TaskScore:
    gates = [result.gate for result in results]
    dimension = gates[0].dimension
    names = dict.fromkeys(str(info["name"]) for result in results for info in result.data.values())
    data, observations = ", ".join(names), _own_observations(results)
    for gate in gates:
        if gate.value is None or (gate.control and not gate.control.holds):
            return TaskScore(dimension, None, None, None, len(observations), data, gate.reason)
    in_points = [gate for gate in gates if gate.unit == "points"]
    if not in_points:
        return TaskScore(dimension, None, None, None, len(observations), data, "its gaps are not in points")
    if rule == "worst":
        value, low, high = (min(column) for column in zip(*map(_span, in_points), strict=True))
    elif rule == "mean":
        value, low, high = _mean(
            [_span(gate) for gate in [each for each in in_points if each.max is None] or in_points]
        )
    else:
        pooled = Share().estimate(observations)
        value, low, high = pooled.value, pooled.low, pooled.high
    return TaskScore(dimension, rounded(value), rounded(low), rounded(high), len(observations), data)


def task_scores(results: Sequence[Result], registry: Registry) -> dict[str, TaskScore]:
    return {
        task: _task_score(own, registry.tasks[task].score)
        for task, own in group_by(_scored(results), lambda each: each.gate.task).items()
    }


def _item_pass_rate(results: Sequence[Result]) -> float | None:
    """The mean score of the items that can be right or wrong. Sentiment is neither."""
    if any(result.gate.verdict == "error" for result in results):
        return None
    judged = [each for each in results if each.gate.unit == "points" and each.gate.scoring.get("graded")]
    scores = [
        each.score for each in _own_observations([each for each in judged if each.gate.higher_is_better])
    ]
    return rounded(100 * fmean(scores)) if scores else None


def dimension_scores(
    results: Sequence[Result], subtasks: Mapping[str, TaskScore], order: Iterable[str]
) -> dict[str, DimensionScore]:
    by_dimension = group_by(results, lambda each: each.gate.dimension)
    dimensions = {}
    for name in (name for name in order if name in by_dimension):
        parts = [each for each in subtasks.values() if each.dimension == name]
        spans = [
            (e.score, e.low, e.high)
            for e in parts
            if e.score is not None and e.low is not None and e.high is not None
        ]
        score, low, high = (
            map(rounded, _mean(spans)) if parts and len(spans) == len(parts) else (None, None, None)
        )
        gates = [each.gate for each in by_dimension[name]]
        judged = [gate for gate in gates if gate.verdict == "error" or (gate.min, gate.max) != (None, None)]
        passed = sum(gate.verdict == "pass" for gate in judged)
        dimensions[name] = DimensionScore(
            score, low, high, passed, len(judged), _item_pass_rate(_scored(by_dimension[name]))
        )
    return dimensions


def trust_score(dimensions: Mapping[str, DimensionScore], weights: Mapping[str, float]) -> float | None:
    scores = {
        name: each.score for name, each in dimensions.items() if each.score is not None and name in weights
    }
    if len(scores) < len(weights):
        return None
    return rounded(sum(weights[name] * score for name, score in scores.items()))
