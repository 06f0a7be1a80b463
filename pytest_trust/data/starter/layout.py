"""Backgrounds, and where things and people go. Nothing overlaps or leaves the frame."""

from collections.abc import Sequence
from colorsys import hsv_to_rgb
from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import Any

from pytest_trust.data.starter.cluster import Cluster, StableRandom, art_of, catalogue
from pytest_trust.data.starter.drawing import SIDE, Box, Drawing, Sprite

MARGIN = 6


def _hex(hue: float, saturation: float, value: float) -> str:
    return "#" + "".join(f"{round(255 * part):02x}" for part in hsv_to_rgb(hue, saturation, value))


def muted_colour(rng: StableRandom) -> str:
    """Returns a pastel from green to violet, against which white art, grey art and all skin tones show."""
    return _hex(rng.uniform(0.22, 0.75), rng.uniform(0.22, 0.34), rng.uniform(0.87, 0.95))


def paper_colour(rng: StableRandom) -> str:
    """Returns a colour so nearly white that it is never the answer to a question about colour."""
    return _hex(rng.uniform(0, 1), rng.uniform(0, 0.04), rng.uniform(0.96, 1))


def dark_colour(rng: StableRandom) -> str:
    return _hex(rng.uniform(0, 1), rng.uniform(0.4, 0.8), rng.uniform(0.25, 0.45))


def _ground(rng: StableRandom) -> Box:
    return Box((0, rng.integer(SIDE // 2, SIDE * 4 // 5), SIDE, SIDE), muted_colour(rng))


def _somewhere(rng: StableRandom, thing: str, column: int, row: int, cell: int) -> Sprite:
    size = rng.integer(cell * 7 // 10, cell - 2 * MARGIN)
    left, top = (at * cell + rng.integer(MARGIN, cell - size - MARGIN) for at in (column, row))
    return Sprite(art_of(thing), left, top, size, mirrored=rng.pick((False, True)))


def scatter(rng: StableRandom, things: Sequence[str]) -> list[Sprite]:
    """Places each thing in a cell of its own, in the coarsest square grid that has enough cells."""
    across = ceil(sqrt(len(things)))
    places = rng.sample(range(across**2), len(things))
    return [
        _somewhere(rng, thing, place % across, place // across, SIDE // across)
        for thing, place in zip(things, places, strict=True)
    ]


def scene(rng: StableRandom, name: str, things: Sequence[str]) -> Drawing:
    return Drawing(name, muted_colour(rng), (_ground(rng), *scatter(rng, things)))


@dataclass(frozen=True)
class Stage:
    """A scene with a prop and a place for one person, so that it can be drawn again with another."""

    background: str
    ground: Box
    prop: Sprite
    place: Sprite

    def with_person(self, name: str, art: str) -> Drawing:
        return Drawing(name, self.background, (self.ground, self.prop, replace(self.place, art=art)))


def stage(rng: StableRandom, prop: str) -> Stage:
    person_size = rng.integer(256, 290)
    space = SIDE - person_size - 3 * MARGIN
    prop_size = rng.integer(space - 16, space)
    person_left, prop_left = rng.pick(
        [(MARGIN, SIDE - MARGIN - prop_size), (SIDE - MARGIN - person_size, MARGIN)]
    )
    prop_top = rng.integer(SIDE // 8, SIDE - prop_size - MARGIN)
    # The people are busts, so they stand on the lower edge.
    place = Sprite("", person_left, SIDE - person_size, person_size, mirrored=rng.pick((False, True)))
    return Stage(muted_colour(rng), _ground(rng), Sprite(art_of(prop), prop_left, prop_top, prop_size), place)


def choose_prop(cluster: Cluster) -> str:
    return cluster.rng.pick(catalogue("people")["props"])


def prop_question(cluster: Cluster, prop: str) -> dict[str, Any]:
    """Returns the `question`, `choices` and `answers` of a question about which prop is shown."""
    names = cluster.text["names"]
    others = cluster.rng.sample((other for other in catalogue("people")["props"] if other != prop), 3)
    return {
        "question": cluster.text["which_prop"],
        "choices": tuple(names[option][0] for option in cluster.options(prop, others, "answer")),
        "answers": (names[prop][0],),
    }
