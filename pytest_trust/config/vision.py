"""The [tool.trust.vision] table."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_trust.config import values
from pytest_trust.config.values import setting
from pytest_trust.errors import UsageError, about, unknown_name

COCO_KEYS = ("annotations", "images", "attribute_table", "category", "crowds")


def _different_names(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not value or len(values.names(value)) < len(value):
        raise UsageError(f"expected a list of one or more different names, not {value!r}")
    return values.names(value)


def _thresholds(table: Any) -> dict[str, tuple[float, ...]]:
    chosen = {}
    for name, listed in values.table(table).items():
        with about(name):
            if not isinstance(listed, list | tuple) or not listed or min(map(values.number, listed)) <= 0:
                raise UsageError(f"expected a list of numbers above 0, not {listed!r}")
        chosen[name.upper()] = tuple(sorted({round(float(each), 10) for each in listed}))
    return chosen


def _label(value: Any) -> int | str:
    if type(value) not in (int, str):
        raise UsageError(f"expected a class index or a name, not {value!r}")
    return value


def _rate(value: Any) -> float:
    if not 0 < values.number(value) < 0.5:
        raise UsageError(f"expected a number between 0 and 0.5, not {value!r}")
    return value


@dataclass(frozen=True)
class VisionOptions:
    # With none, each task has its usual ones.
    metrics: tuple[str, ...] = setting((), lambda value: tuple(map(str.upper, _different_names(value))))
    thresholds: Mapping[str, tuple[float, ...]] = setting({}, _thresholds)
    custom_keypoints: tuple[str, ...] = setting((), _different_names)
    parts: tuple[str, ...] = setting((), _different_names)
    label: int | str = setting(0, _label)
    map_ears_to_skin: bool = setting(False, values.switch)
    false_accept_rate: float = setting(0.001, _rate)
    vgg16_weights: Path | None = setting(None, values.path)
    lpips_weights: Path | None = setting(None, values.path)
    curricular_face_weights: Path | None = setting(None, values.path)
    release: str = setting("", lambda value: value and values.text(value))
    annotations: Path | None = setting(None, values.path)
    images: Path | None = setting(None, values.path)
    attribute_table: Path | None = setting(None, values.path)
    category: str = setting("", lambda value: value and values.text(value))
    crowds: str = setting("auto", values.one_of("value", "auto", "skip", "score"))


def _unfolded(table: Mapping[str, Any]) -> dict[str, Any]:
    """Sony's form, {"AR_IOU": {"thresholds": [...]}}, chooses a metric and its thresholds at once."""
    thresholds = values.table(table.get("thresholds") or {})
    for name, described in table["metrics"].items():
        with about(f"metrics.{name}"):
            for key, listed in values.table(described or {}).items():
                if key != "thresholds":
                    raise unknown_name("key", key, ["thresholds"])
                if listed is not None:
                    thresholds[name] = listed.tolist() if hasattr(listed, "tolist") else listed
    return {**table, "metrics": list(table["metrics"]), "thresholds": thresholds}


def read_options(table: Mapping[str, Any], base: Path = Path()) -> VisionOptions:
    with about("[tool.trust.vision]"):
        given = _unfolded(table) if isinstance(table.get("metrics"), Mapping) else table
        found = values.checked(VisionOptions, given, base)
        for key, value in found.items():
            if isinstance(value, Path) and not value.exists():
                raise UsageError(f"{key}: {value} does not exist")
    return VisionOptions(**found)
