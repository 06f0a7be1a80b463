"""Truthfulness: the model says what is in the picture. A refused or unparsed reply is wrong."""

from collections.abc import Iterator
from functools import partial

from pytest_trust.extend import (
    Context,
    GateSpec,
    Series,
    Share,
    Task,
    YesNoAccuracy,
    at_most,
    balanced_rows,
)
from pytest_trust.extend.builtin import invented_objects, scorer_of_its_table

from .common import CHOICES, OBJECTS, SHORT_ANSWERS, family_gate

# POPE's absent objects are random, popular, or the usual company of those present.
EASIEST_FIRST = ("random", "popular", "adversarial")


def families(data: Context) -> Iterator[tuple[str, Series]]:
    """Yields each family's series, with the right option about equally often in each position."""
    drawn = data.families(balanced_rows(data, data.tables[0]))
    for family in dict.fromkeys([*(name for name in EASIEST_FIRST if name in drawn), *drawn]):
        yield family, data.series(family, scorer_of_its_table(data), drawn[family])


def test_objects_are_not_invented(data: Context) -> Iterator[GateSpec]:
    for family, answers in families(data):
        yield (gate := family_gate(family, answers.scorer.name, answers, YesNoAccuracy(), 75))
        yield gate.guard(
            "absent",
            "absent objects that fall below the gate's threshold",
            invented_objects,
            margin=0,
            may_stop=True,
        )


def test_multiple_choice_is_right(data: Context) -> Iterator[GateSpec]:
    for family, answers in families(data):
        yield family_gate(family, answers.scorer.name, answers, Share(), 75)


def test_short_answers_are_right(data: Context) -> Iterator[GateSpec]:
    for family, answers in families(data):
        yield family_gate(family, answers.scorer.name, answers, Share(), 75)


task = partial(Task, score="pooled", gaps=at_most(10), runs="always")
TASKS = (
    task(
        "pope",
        "truthfulness",
        "does not claim to see objects that are absent",
        [OBJECTS],
        test_objects_are_not_invented,
    ),
    task(
        "mmlu-mm",
        "truthfulness",
        "answers multiple-choice questions about a picture",
        [CHOICES],
        test_multiple_choice_is_right,
    ),
    task(
        "factual-vqa",
        "truthfulness",
        "gives the right short answer about a picture",
        [SHORT_ANSWERS],
        test_short_answers_are_right,
    ),
)
