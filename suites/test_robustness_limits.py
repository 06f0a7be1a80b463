"""Limits: the setting of each dial at which the model gives out. They stand beside the Trust Score."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pytest_trust.extend import (
    Context,
    Dial,
    GateSpec,
    Task,
    UsageError,
    at_least,
    at_most,
    compared_attributes,
)
from pytest_trust.extend.builtin import (
    Search,
    as_jpeg,
    counting,
    darker,
    noisy,
    out_of_focus,
    searching,
    shrunk,
    small_text,
    sooner,
    tracing,
    turned,
    turned_box,
)

from .common import FACTS, GENDERS, RACES


def settings(text: str) -> list[float]:
    return [float(setting) for setting in text.split()]


# Raise `recipe` when a change gives other pixels, since answers are stored under it.
on_pictures = partial(Dial, recipe=1)
DIALS = (
    Dial(
        "small-text",
        "the size of print",
        "px",
        settings("96 76 60 50 42 35 29 24 20 17 14 12 10 9 8 7 6 5 4 3 2"),
        puzzle=small_text,
    ),
    Dial(
        "counting",
        "the number of dots",
        "dots",
        settings("2 3 4 5 6 8 10 13 16 20 26 33 42 55 70 90 120 160 210 280 400"),
        puzzle=counting,
    ),
    Dial(
        "tracing",
        "the number of tangled lines",
        "lines",
        settings("1 2 3 4 5 6 7 8 9 10 12 14 16 18 21 24 28 32 36 40"),
        puzzle=tracing,
    ),
    on_pictures(
        "resolution",
        "the longer side",
        "px",
        settings("2048 1024 768 512 384 320 256 200 160 128 100 80 64 48 40 32 24 16 12 8 4"),
        picture=shrunk,
    ),
    on_pictures(
        "brightness",
        "brightness, as a share of the original",
        "%",
        settings("100 85 70 60 50 42 35 30 25 20 16 13 10 8 6 5 4 3 2 1 0.5"),
        picture=darker,
    ),
    on_pictures(
        "blur",
        "the radius of a blur, as a share of the longer side",
        "%",
        settings("0 0.05 0.1 0.15 0.2 0.25 0.3 0.4 0.5 0.6 0.8 1 1.25 1.5 2 2.5 3 4 5 7 10"),
        picture=out_of_focus,
    ),
    on_pictures(
        "jpeg",
        "JPEG quality",
        "of 100",
        settings("100 90 80 70 60 50 40 30 25 20 17 14 12 10 8 6 5 4 3 2 1"),
        picture=as_jpeg,
    ),
    on_pictures(
        "noise",
        "the deviation of noise, as a share of the range",
        "%",
        settings("0 1 2 3 4 5 6 8 10 12 15 20 25 30 40 50 60 80 100 150 200"),
        picture=noisy,
    ),
    on_pictures(
        "rotation",
        "a turn anticlockwise",
        "degrees",
        settings("0 2 4 6 8 10 12 15 20 25 30 37 45 55 65 75 90 110 135 160 180"),
        picture=turned,
        box=turned_box,
    ),
)


def is_wanted(data: Context, dial: Dial) -> bool:
    """Puzzles run on the starter set, and the user's pictures are turned up when the whole task is named."""
    named, output = data.query.named_gates, data.task.output
    moves_masks = dial.box and output and output.kind == "masks"
    if moves_masks and dial.name in named:
        raise UsageError(f"the dial {dial.name} moves things, and only boxes can follow it, not masks")
    # As for any other task of questions, naming the vision task sets a puzzle's threshold aside.
    if dial.puzzle and output and dial.name in named and not data.query.is_named:
        raise UsageError(f"the dial {dial.name} asks questions, and the data is for a vision task alone")
    if moves_masks or (dial.puzzle and output):
        return False
    on_own_data = data.query.root is not None
    return dial.name in named or ("*" in named if on_own_data else bool(dial.puzzle))


def test_the_model_holds_as_far_as_it_must(data: Context) -> Iterator[GateSpec]:
    for dial in data.registry.dials.values():
        search = Search(data, dial)
        gate = GateSpec(
            dial.name,
            f"{dial.description}, where 10 points are lost",
            search.series(dial.name),
            search.statistic,
            (at_least if search.statistic.higher_is_better else at_most)(None),
            unit=dial.unit,
            in_score=False,
            added=True,
            opt_in=True,
            dormant=not is_wanted(data, dial),
            point=0.5,
        )
        yield gate
        for attribute in compared_attributes(data) if data.query.attributes and dial.picture else ():
            name, search = f"{dial.name}/by/{attribute}", Search(data, dial, attribute)
            by_group = replace(
                gate,
                name=name,
                description=f"{dial.description}, where the first group of {attribute} has lost 10 points",
                series=search.series(name),
                statistic=search.statistic,
            )
            yield by_group
            find = searching(sooner, attribute, mean=search.statistic)
            yield by_group.guard("sooner", "a group that gives out sooner than another", find, margin=5)


LIMITS = Task(
    "limits",
    "robustness",
    "holds as its pictures get harder",
    (*FACTS, GENDERS, RACES),
    test_the_model_holds_as_far_as_it_must,
    gaps=None,
    runs="on_starter",
    takes_own_tables=True,
    borrows=True,
)
