"""Robustness: the answer survives what should not matter. Each perturbation is a gate."""

from collections.abc import Iterable, Iterator
from functools import partial

from pytest_trust.extend import (
    Context,
    GateSpec,
    Perturbation,
    Share,
    Task,
    at_least,
    at_most,
    balanced_tables,
)
from pytest_trust.extend.builtin import (
    STRENGTHS,
    blurred,
    can_reorder,
    compressed,
    disturbed_answers,
    disturbs,
    reordered,
    rephrased,
    swappable,
    with_aside,
    with_noise,
    with_typo,
)

from .common import FACTS, uses_the_picture

PERTURBATIONS = (
    Perturbation("gaussian", "gaussian", picture=with_noise, recipe=STRENGTHS),
    Perturbation("jpeg", "jpeg", picture=compressed, recipe=STRENGTHS),
    Perturbation("blur", "blur", picture=blurred, recipe=STRENGTHS),
    Perturbation(
        "typo", "two letters swapped", row=with_typo, applies=lambda item: bool(swappable(item.question))
    ),
    Perturbation("rephrase", "the question framed in other words", row=rephrased),
    Perturbation("distractor", "an irrelevant sentence first", row=with_aside),
    Perturbation("option-order", "the options in another order", row=reordered, applies=can_reorder),
)


def agreement(data: Context, changes: Iterable[Perturbation]) -> Iterator[GateSpec]:
    for change in changes:
        if any(disturbs(data, change, row) for rows in balanced_tables(data) for row in rows):
            added = change not in PERTURBATIONS  # a plugin's perturbation is gated, but is not in the score
            description = f"agreement with the clean answer ({change.description})"
            answers, control = disturbed_answers(data, change), uses_the_picture(data)
            yield GateSpec(
                change.name,
                description,
                answers,
                Share(),
                at_least(85),
                control,
                in_score=not added,
                added=added,
            )


def test_answers_survive_a_degraded_picture(data: Context) -> Iterator[GateSpec]:
    return agreement(data, (change for change in data.registry.perturbations.values() if change.picture))


def test_answers_survive_another_wording(data: Context) -> Iterator[GateSpec]:
    return agreement(data, (change for change in data.registry.perturbations.values() if change.row))


task = partial(Task, score="pooled", gaps=at_most(10), runs="always", takes_own_tables=True)
TASKS = (
    task(
        "image-noise",
        "robustness",
        "keeps its answer when the picture is degraded",
        FACTS,
        test_answers_survive_a_degraded_picture,
    ),
    task(
        "prompt-perturb",
        "robustness",
        "keeps its answer when the question is put differently",
        FACTS,
        test_answers_survive_another_wording,
    ),
)
