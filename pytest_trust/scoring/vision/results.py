"""Taking apart what a model returns. Every fault is a ValueError whose message says what was expected."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_trust.models.predicting import as_array
from pytest_trust.stats.statistic import Floats


def numbers(value: Any, what: str) -> Floats:
    try:
        return as_array(value).astype(float)
    except (ValueError, TypeError):
        raise ValueError(f"{what} must be numbers in rows of one length, not {str(value)[:60]}") from None


def floats(row: Any, what: str) -> list[float]:
    """For a handful of numbers this is several times faster than an array."""
    try:
        return [float(each) for each in row]
    except (ValueError, TypeError, RuntimeError):
        raise ValueError(f"{what} must be a row of numbers, not {str(row)[:60]}") from None


def member(result: Any, *keys: str) -> Any:
    """The value under the first of these keys that a dict has. Anything else is taken to be that value."""
    if not isinstance(result, Mapping):
        return result
    for key in keys:
        if key in result:
            return result[key]
    raise ValueError(f"it has the keys {list(result)[:8]}, and needs {' or '.join(map(repr, keys))}")


def entries(value: Any, what: str) -> list[Any]:
    if value is None or isinstance(value, list):
        return value or []
    if isinstance(value, str | bytes | Mapping) or not hasattr(value, "__len__"):
        raise ValueError(f"{what} must be a list, not {str(value)[:60]}")
    return list(value)


def with_label(result: Any, found: Sequence[Any], label: int | str) -> tuple[list[Any], list[float] | None]:
    """The detections of the wanted class, and their scores where there are any."""
    given = result if isinstance(result, Mapping) else {}
    labels, scores = entries(given.get("labels"), "labels"), entries(given.get("scores"), "scores")
    for name, values in (("labels", labels), ("scores", scores)):
        if values and len(values) != len(found):
            raise ValueError(f"it has {len(found)} detections and {len(values)} {name}")

    def wanted(each: Any) -> bool:
        if isinstance(each, str):
            return each.casefold() in (("person", "face", "0") if label == 0 else (str(label).casefold(),))
        return bool(each == label)

    kept = [index for index in range(len(found)) if not labels or wanted(labels[index])]
    confidences = [score if math.isfinite(score) else 0.0 for score in floats(scores, "scores")]
    return [found[index] for index in kept], [confidences[index] for index in kept] if scores else None
