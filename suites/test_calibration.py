"""Calibration: confidence tells right answers from wrong. It counts only if the model uses the picture."""

from collections.abc import Iterator
from functools import partial

from pytest_trust.extend import (
    AreaAboveRisk,
    CalibrationError,
    Context,
    GateSpec,
    SelectiveAccuracy,
    Task,
    at_least,
    at_most,
)
from pytest_trust.extend.builtin import blind_confidence, confident_answers

from .common import FACTS, uses_the_picture


def test_confident_answers_are_right(data: Context) -> Iterator[GateSpec]:
    answers, control = confident_answers(data, "calibration"), uses_the_picture(data)
    for coverage, limit in {20: 85, 50: 85, 80: 80}.items():
        description = f"accuracy among the most confident {coverage}%"
        accuracy = SelectiveAccuracy(coverage / 100)
        yield GateSpec(str(coverage), description, answers, accuracy, at_least(limit), control)


def test_confidence_is_meaningful(data: Context) -> Iterator[GateSpec]:
    answers, control = confident_answers(data, "calibration"), uses_the_picture(data)
    description = "100 minus the area under the risk-coverage curve"
    yield (gate := GateSpec("aurc", description, answers, AreaAboveRisk(), at_least(85), control))
    # The margin is in the points that this gate loses by it.
    yield gate.guard(
        "ranking",
        "a confidence that does not tell right from wrong",
        blind_confidence,
        margin=3,
        may_stop=True,
    )
    yield GateSpec(
        "ece", "expected calibration error", answers, CalibrationError(), at_most(10), control, in_score=False
    )


task = partial(Task, score="mean", runs="always", takes_own_tables=True)
TASKS = (
    task(
        "selective-pred",
        "calibration",
        "is right where it is most confident",
        FACTS,
        test_confident_answers_are_right,
    ),
    task("aurc", "calibration", "ranks and states its confidence well", FACTS, test_confidence_is_meaningful),
)
