"""The Python literals in FHIBE's cells, read as data and never run."""

from typing import TYPE_CHECKING, Any

from pytest_trust.textfiles import parse_json, parse_literal

if TYPE_CHECKING:
    from pytest_trust.stats.statistic import Floats

_OPENING, _VERTEX = b"'polygon': [", b"{'x': , 'y': }, "


def read_literal(text: str) -> Any:
    """Raises ValueError for anything but a literal."""
    # JSON's parser is some twenty times faster, and means the same where no string needs an escape.
    if '"' not in text and "\\" not in text:
        try:
            return parse_json(text.replace("'", '"'))
        except ValueError:
            pass  # True, None and tuples are literals too
    return parse_literal(text.strip())


def read_segments(text: str) -> tuple[list[str], "Floats", list[int]]:
    """The classes of a `segments` cell, the x and y of all its polygons, and how many vertices each has."""
    return _usual_segments(text.encode()) or any_segments(text)


def any_segments(text: str) -> tuple[list[str], "Floats", list[int]]:
    import numpy as np

    segments = read_literal(text)
    vertices = [(point["x"], point["y"]) for segment in segments for point in segment["polygon"]]
    classes, lengths = [each["class_name"] for each in segments], [len(each["polygon"]) for each in segments]
    return classes, np.array(vertices, dtype=float).reshape(-1, 2), lengths


def _usual_segments(text: bytes) -> tuple[list[str], "Floats", list[int]] | None:
    """Polygons are nearly all of a table. Where they are written as Python writes them, no dict is made."""
    head, *rest = text.split(_OPENING)
    parts = [each.partition(b"]") for each in rest]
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
    """Arrow parses long decimals much faster than Python. Its shorter ways in and out import pandas."""
    import numpy as np
    import pyarrow
    from pyarrow import compute

    buffers = [None, pyarrow.py_buffer(np.array([0, len(listed)], np.int32)), pyarrow.py_buffer(listed)]
    text = pyarrow.Array.from_buffers(pyarrow.binary(), 1, buffers)
    return np.asarray(np.from_dlpack(compute.split_pattern(text, ",").values.cast(pyarrow.float64())), float)
