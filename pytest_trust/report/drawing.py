"""Shapes that both the HTML and the PDF writer can draw.

`x` is a share of the width, so that a chart fits any column without scaling its text. `y` is in pixels from
the top. A paint is a name from palette.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Point = tuple[float, float]


@dataclass(frozen=True)
class Rectangle:
    left: float
    right: float
    top: float
    bottom: float
    paint: str


@dataclass(frozen=True)
class Stroke:
    points: Sequence[Point]
    paint: str
    width: float = 1
    dashed: bool = False


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    paint: str
    radius: float = 3.5
    hollow: bool = False


@dataclass(frozen=True)
class Label:
    x: float
    y: float  # of the baseline
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"


Shape = Rectangle | Stroke | Dot | Label


@dataclass(frozen=True)
class Graphic:
    height: float
    shapes: Sequence[Shape]
    description: str = ""  # for screen readers; empty where the figures stand beside it
