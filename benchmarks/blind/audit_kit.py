"""What the author of a blind check of the audits gets: a test set, with a simulated model's outputs on it.

A case is a function of a numpy Generator that returns one of these. Its docstring says what the model does.
Cells are written to a CSV file as they are, and None as an empty cell.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Row = Mapping[str, Any]
Box = tuple[float, float, float, float]  # x0, y0, x1, y1, in a photograph of 1000 x 1000 pixels


@dataclass
class Classifier:
    """Each row is one photograph, with `label` and any other columns. Several tags are a list."""

    rows: Sequence[Row]
    said: Sequence[str | list[str]]
    conditions: Sequence[str] = ()  # columns that the team declares to be about the picture, not the person


@dataclass
class Regressor:
    """Likewise, with a number as `label`."""

    rows: Sequence[Row]
    said: Sequence[float]
    conditions: Sequence[str] = ()


@dataclass
class Detector:
    """Each row is one person, with `photograph` (a whole number), `box` and any other columns."""

    rows: Sequence[Row]
    found: Mapping[int, Sequence[tuple[Box, float]]]  # by photograph, each with its score
    threshold: float | None = None  # the score at which it is deployed, if the team states one
    conditions: Sequence[str] = ()


@dataclass
class Matcher:
    """Each row is one face, with `subject_id`, `pronoun`, `age` in years, `apparent_skin_color` and
    `ancestry`, which is Africa, Americas, Asia, Europe or Oceania."""

    rows: Sequence[Row]
    embeddings: Sequence[Sequence[float] | None]  # None where it found no face
    threshold: float | None = None  # the cosine at which it is deployed, if the team states one
    conditions: Sequence[str] = field(default=(), init=False)


Case = Callable[[np.random.Generator], Classifier | Regressor | Detector | Matcher]
