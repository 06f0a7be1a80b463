"""Colours, and where things go. Nothing overlaps or leaves the frame."""

from colorsys import hsv_to_rgb
from math import ceil, sqrt

from pytest_trust.data.starter.cluster import StableRandom
from pytest_trust.data.starter.drawing import SIDE, Sprite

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


def in_cell(rng: StableRandom, art: str, place: int, across: int) -> Sprite:
    """Returns the art somewhere in a cell of a square grid, whose cells are counted row by row."""
    cell = SIDE // across
    size = rng.integer(cell * 7 // 10, cell - 2 * MARGIN)
    left, top = (at * cell + rng.integer(MARGIN, cell - size - MARGIN) for at in divmod(place, across)[::-1])
    return Sprite(art, left, top, size, mirrored=rng.pick((False, True)))


def copies(rng: StableRandom, art: str, count: int) -> tuple[Sprite, ...]:
    """Places each copy in a cell of its own, in the coarsest square grid that has enough cells."""
    across = ceil(sqrt(count))
    return tuple(in_cell(rng, art, place, across) for place in rng.sample(range(across**2), count))
