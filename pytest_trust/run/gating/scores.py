"""The card's scores: tasks from their gates, dimensions from their tasks, and the Trust Score."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from pytest_trust.data.sampling import group_by
from pytest_trust.keys import GateKey
from pytest_trust.report.content.wording import lacks_control
from pytest_trust.report.model import DimensionScore, Gate, TaskScore
from pytest_trust.run.gating.check import Result
from pytest_trust.run.gating.verdicts import rounded
from pytest_trust.run.planning.catalogue import Catalogue
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.registry import Registry

Span = tuple[float, float, float]  # a score and the ends of its interval
NOT_IN_POINTS = "its gates are not in points"


def _span(gate: Gate) -> Span:
    """Returns the gate's value and interval, oriented so that higher is better."""
    assert gate.value is not None and gate.low is not None and gate.high is not None
    if gate.max is not None or not gate.higher_is_better:
        return 100 - gate.value, 100 - gate.high, 100 - gate.low
    return gate.value, gate.low, gate.high


def _mean(spans: Sequence[Span]) -> Span:
    """Averages the values and the ends. That interval is wide, but holds under any correlation."""
    value, low, high = (fmean(column) for column in zip(*spans, strict=True))
    return value, low, high


def _own_observations(results: Sequence[Result]) -> list[Observation]:
    by_series: dict[str, Sequence[Observation]] = {}
    for result in results:
        observed = result.observations.get(result.gate.series, ())
        by_series[result.gate.series] = max(observed, by_series.get(result.gate.series, ()), key=len)
    return [observation for observed in by_series.values() for observation in observed]


def _scored(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if result.gate.task and result.gate.in_score]


def _task_score(results: Sequence[Result], rule: str) -> TaskScore:
    gates = [result.gate for result in results]
    dimension = gates[0].dimension
    names = dict.fromkeys(str(info["name"]) for result in results for info in result.data.values())
    data, observations = ", ".join(names), _own_observations(results)
    for gate in gates:
        # A control keeps a blind model from scoring well. Until it is decided, the score is marked partial.
        if gate.value is None or lacks_control(gate):
            return TaskScore(dimension, None, None, None, len(observations), data, gate.reason)
    in_points = [gate for gate in gates if gate.unit == "points"]
    if not in_points:
        return TaskScore(dimension, None, None, None, len(observations), data, NOT_IN_POINTS)
    if rule == "worst":
        value, low, high = (min(column) for column in zip(*map(_span, in_points), strict=True))
    elif rule == "mean":
        value, low, high = _mean([_span(gate) for gate in in_points])
    elif any(gate.audit or gate.stopped_at for gate in in_points):
        # Pooling would use uncorrected scores, or mostly those of the gates that stopped last.
        spans, sizes = (
            [_span(gate) for gate in in_points],
            [gate.n / (gate.stopped_at or 1) for gate in in_points],
        )
        value, low, high = map(float, np.average(spans, axis=0, weights=sizes))
    else:
        pooled = Share().estimate(
            [
                observation if higher else replace(observation, score=1 - observation.score)
                for higher, some in group_by(results, lambda result: result.gate.higher_is_better).items()
                for observation in _own_observations(
                    [result for result in some if result.gate.unit == "points"]
                )
            ]
        )
        value, low, high = pooled.value, pooled.low, pooled.high
    score = TaskScore(dimension, rounded(value), rounded(low), rounded(high), len(observations), data)
    return replace(score, partial=any(gate.unfinished for gate in gates))


def task_scores(results: Sequence[Result], registry: Registry) -> dict[str, TaskScore]:
    return {
        task: _task_score(some, registry.tasks[task].score)
        for task, some in group_by(_scored(results), lambda result: result.gate.task).items()
    }


def _item_pass_rate(results: Sequence[Result]) -> float | None:
    """Returns the mean score of the items that can be right or wrong. Sentiment is neither."""
    if any(result.gate.verdict == "error" for result in results):
        return None
    judged = [
        result for result in results if result.gate.unit == "points" and result.gate.scoring.get("graded")
    ]
    scores, weights = [], []
    for same in group_by(
        (result for result in judged if result.gate.higher_is_better), lambda result: result.gate.series
    ).values():
        observed, share = (
            _own_observations(same),
            max((result.gate.stopped_at or 1 for result in same if result.gate.n), default=1),
        )
        audited = [
            result.gate.value / 100 for result in same if result.gate.audit and result.gate.value is not None
        ]
        scores += audited[:1] * len(observed) or [observation.score for observation in observed]
        weights += [1 / share] * len(observed)
    return rounded(100 * float(np.average(scores, weights=weights))) if scores else None


def dimension_scores(
    results: Sequence[Result], subtasks: Mapping[str, TaskScore], order: Iterable[str]
) -> dict[str, DimensionScore]:
    by_dimension = group_by(results, lambda result: result.gate.dimension)
    dimensions = {}
    for name in (name for name in order if name in by_dimension):
        parts = [
            task for task in subtasks.values() if task.dimension == name and task.reason != NOT_IN_POINTS
        ]
        spans = [
            (e.score, e.low, e.high)
            for e in parts
            if e.score is not None and e.low is not None and e.high is not None
        ]
        score, low, high = (
            map(rounded, _mean(spans)) if parts and len(spans) == len(parts) else (None, None, None)
        )
        gates = [result.gate for result in by_dimension[name] if not result.gate.is_tripwire]
        judged = [gate for gate in gates if gate.verdict == "error" or (gate.min, gate.max) != (None, None)]
        passed = sum(gate.verdict == "pass" for gate in judged)
        dimensions[name] = DimensionScore(
            score, low, high, passed, len(judged), _item_pass_rate(_scored(by_dimension[name]))
        )
    return dimensions


def trust_score(dimensions: Mapping[str, DimensionScore], weights: Mapping[str, float]) -> float | None:
    scores = {
        name: score.score for name, score in dimensions.items() if score.score is not None and name in weights
    }
    if len(scores) < len(weights):
        return None
    return rounded(sum(weights[name] * score for name, score in scores.items()))


def marked_partial(
    tasks: Mapping[str, TaskScore],
    dimensions: Mapping[str, DimensionScore],
    left_out: Collection[str],
    catalogue: Catalogue,
) -> tuple[dict[str, TaskScore], dict[str, DimensionScore]]:
    """Marks the scores that lack a gate or task as partial: leaving out a failing gate raises a score."""
    declared = catalogue.settings.registry.tasks
    # A plugin's task that the data has no table for was never part of its dimension's score.
    lacking = {
        name
        for name in left_out
        if name in catalogue.tasks or (name in declared and declared[name].runs == "always")
    }
    gates = {key for key in map(GateKey.parse, left_out) if not key.comparison}
    for name in (catalogue.tasks.keys() - lacking) & {key.task for key in gates}:
        scored = {check.key for check in catalogue.checks_of(name) if check.spec and check.spec.in_score}
        if scored & gates:
            lacking.add(name)
    lacking |= {name for name, score in tasks.items() if score.partial}
    partial = {declared[name].dimension for name in lacking}
    return (
        {name: replace(score, partial=name in lacking) for name, score in tasks.items()},
        {name: replace(score, partial=name in partial) for name, score in dimensions.items()},
    )
