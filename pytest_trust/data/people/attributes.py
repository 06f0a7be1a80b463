"""Parses FHIBE's cells (literals, polygons and groups), and chooses the attributes to compare."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pytest_trust.data.contents import Query
from pytest_trust.data.groups import Groups, as_label, columns_in, label_key
from pytest_trust.data.people.countries import country_name, region_of
from pytest_trust.data.people.labels import label_order, without_index
from pytest_trust.data.tables.cells import CellError
from pytest_trust.errors import UsageError, unknown_name
from pytest_trust.textfiles import parse_json, parse_literal

if TYPE_CHECKING:
    from pytest_trust.stats.statistic import Floats

_OPENING, _VERTEX = b"'polygon': [", b"{'x': , 'y': }, "

DEFAULT_ATTRIBUTES = ("pronoun", "age", "apparent_skin_color", "ancestry")
# In the order of the keys in Sony's result files.
FHIBE_ATTRIBUTES = (
    *("pronoun", "age", "ancestry", "scene", "camera_position", "camera_distance"),
    *("natural_skin_color", "apparent_skin_color", "apparent_skin_color_hue_lum"),
    *("hairstyle", "natural_hair_type", "apparent_hair_type", "head_pose", "action_body_pose"),
    *("nationality", "lighting", "weather", "natural_hair_color", "apparent_hair_color"),
    *("facial_hairstyle", "natural_facial_haircolor", "apparent_facial_haircolor"),
    *("natural_left_eye_color", "apparent_left_eye_color"),
    *("natural_right_eye_color", "apparent_right_eye_color", "facial_marks"),
    *("action_subject_object_interaction", "action_subject_subject_interaction"),
    *("user_hour_captured", "location_country"),
)
# Those that are about the picture, and not about the person.
FHIBE_CONDITIONS = (
    *("scene", "camera_position", "camera_distance", "head_pose", "action_body_pose", "lighting", "weather"),
    *("action_subject_object_interaction", "action_subject_subject_interaction", "user_hour_captured"),
)
# A region contains its parts, so the two levels are compared apart. Attribute -> its column.
DERIVED = {"ancestry_subregion": "ancestry", "nationality_region": "nationality"}

_ANCESTRY_REGIONS = ("africa", "americas", "asia", "europe", "oceania")
_AGE_BINS = ((18, "[0, 18)"), (30, "[18, 30)"), (40, "[30, 40)"), (50, "[40, 50)"), (60, "[50, 60)"))


def read_literal(text: str) -> Any:
    """Parses a Python literal. Raises ValueError for anything else."""
    # JSON's parser is some twenty times faster, and means the same where no string needs an escape.
    if '"' not in text and "\\" not in text:
        try:
            return parse_json(text.replace("'", '"'))
        except ValueError:
            pass  # True, None and tuples are literals too
    return parse_literal(text.strip())


def read_segments(text: str) -> tuple[list[str], "Floats", list[int]]:
    """Returns a `segments` cell's classes, the x and y of all vertices, and each polygon's vertex count."""
    return _usual_segments(text.encode()) or any_segments(text)


def any_segments(text: str) -> tuple[list[str], "Floats", list[int]]:
    import numpy as np

    segments = read_literal(text)
    vertices = [(point["x"], point["y"]) for segment in segments for point in segment["polygon"]]
    classes = [segment["class_name"] for segment in segments]
    lengths = [len(segment["polygon"]) for segment in segments]
    return classes, np.array(vertices, dtype=float).reshape(-1, 2), lengths


def _usual_segments(text: bytes) -> tuple[list[str], "Floats", list[int]] | None:
    """Parses polygons, the bulk of a table, without making dicts. None unless written as Python would."""
    head, *rest = text.split(_OPENING)
    parts = [piece.partition(b"]") for piece in rest]
    vertices = b", ".join(polygon for polygon, _, _ in parts)
    lengths = [polygon.count(b"{") for polygon, _, _ in parts]
    if vertices.translate(None, b"0123456789.-") + b", " != _VERTEX * sum(lengths):
        return None
    try:
        numbers = _numbers(vertices.translate(None, b"{}'xy: "))
        segments = read_literal(_OPENING.join([head, *(end + after for _, end, after in parts)]).decode())
    except ValueError:
        return None
    if len(segments) != len(lengths):
        return None
    return [segment["class_name"] for segment in segments], numbers.reshape(-1, 2), lengths


def _numbers(listed: bytes) -> "Floats":
    """Parses numbers with Arrow, far faster than Python. Arrow's simpler conversions import pandas."""
    import numpy as np
    import pyarrow
    from pyarrow import compute

    buffers = [None, pyarrow.py_buffer(np.array([0, len(listed)], np.int32)), pyarrow.py_buffer(listed)]
    text = pyarrow.Array.from_buffers(pyarrow.binary(), 1, buffers)
    return np.asarray(np.from_dlpack(compute.split_pattern(text, ",").values.cast(pyarrow.float64())), float)


def age_bin(text: str) -> str:
    try:
        years = float(label_key(text))
    except ValueError:
        years = math.nan
    if not 0 <= years <= 130:
        raise ValueError(f"{text!r} is not an age in years")
    return next((label for end, label in _AGE_BINS if years < end), "[60, +]")


def choices_in(cell: str) -> list[str]:
    """Returns the labels in a single-choice or multiple-choice cell. An empty cell has none."""
    cell = cell.strip()
    chosen = read_literal(cell) if cell.startswith(("['", '["', "[]")) else [cell]
    if not isinstance(chosen, list) or not all(isinstance(label, str) for label in chosen):
        raise ValueError(f"it is not a list of labels: {cell[:40]!r}")
    return [label.strip() for label in chosen if label.strip()]


def _is_region(label: str) -> bool:
    return without_index(label_key(label)) in _ANCESTRY_REGIONS


_GROUPINGS: dict[str, Callable[[list[str]], Iterable[str]]] = {
    "age": lambda labels: map(age_bin, labels),
    "ancestry": lambda labels: filter(_is_region, labels),
    "ancestry_subregion": lambda labels: (label for label in labels if not _is_region(label)),
    "nationality_region": lambda labels: (region_of(without_index(label_key(label))) for label in labels),
    "location_country": lambda labels: map(country_name, labels),
}


@lru_cache(maxsize=8192)
def fhibe_groups(attribute: str, cell: str) -> Groups:
    """Returns the groups that a FHIBE cell names for the attribute. Raises ValueError."""
    try:
        labels = list(filter(None, map(as_label, choices_in(cell))))
    except CellError as error:
        raise ValueError(f"it {error}") from None
    return tuple(sorted(set(_GROUPINGS.get(attribute, list)(labels)), key=label_order))


def chosen_attributes(
    query: Query, known: Sequence[str], usual: Sequence[str], conditions: Sequence[str] = ()
) -> tuple[list[str], list[str], list[str]]:
    """Returns the attributes, such as "age" or "pronoun*age", the conditions, and the columns needed."""
    asked = [
        attribute
        for attribute in query.attributes
        if not query.among_others or set(attribute.split("*")) <= set(known)
    ]
    chosen = list(dict.fromkeys(asked or usual))
    for crossing in chosen:
        crossed = crossing.split("*")
        for name in crossed:
            if name not in known:
                raise unknown_name("attribute", name, known)
        if len(set(crossed)) < len(crossed):
            raise UsageError(f"{crossing!r} crosses an attribute with itself")
    for name in query.adjust_for:
        if name not in known and not query.among_others:
            raise unknown_name("column to adjust for", name, known)
    conditions = [name for name in dict.fromkeys((*query.conditions, *conditions)) if name in known]
    needed = columns_in([*chosen, *conditions, *(column for column in query.adjust_for if column in known)])
    return [name for name in chosen if name not in conditions], conditions, needed
