"""The [tool.trust.vision] table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_trust.errors import UsageError, unknown_name
from pytest_trust.scoring.vision.metrics import METRICS


@dataclass(frozen=True)
class VisionOptions:
    metrics: tuple[str, ...] = ()  # none: the task's own
    thresholds: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    custom_keypoints: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    label: int | str = 0
    map_ears_to_skin: bool = False
    false_accept_rate: float = 0.001
    vgg16_weights: Path | None = None
    lpips_weights: Path | None = None
    curricular_face_weights: Path | None = None
    release: str = ""
    annotations: Path | None = None
    images: Path | None = None
    attribute_table: Path | None = None
    category: str = ""


def _expect(holds: bool, key: str, wanted: str, value: Any) -> Any:
    if not holds:
        raise UsageError(f"vision.{key} must be {wanted}, not {value!r}")
    return value


def _names(key: str, value: Any) -> tuple[str, ...]:
    listed = isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)
    _expect(listed and 0 < len(value) == len(set(value)), key, "a list of one or more different names", value)
    return tuple(value)


def _metric(name: str) -> str:
    if name.upper() not in METRICS:
        raise unknown_name("metric", name.upper(), METRICS)
    return name.upper()


def _thresholds(key: str, table: Any) -> dict[str, tuple[float, ...]]:
    _expect(isinstance(table, Mapping), key, "a table such as { AR_IOU = [0.5, 0.75] }", table)
    chosen = {}
    for name, values in table.items():
        metric = _metric(name)
        if not METRICS[metric].thresholds:
            raise UsageError(f"vision.{key}: {metric} has no thresholds")
        most = 10 if metric == "PCK" else 1  # in face diagonals
        valid = isinstance(values, list | tuple) and all(
            isinstance(each, int | float) and not isinstance(each, bool) and 0 < each <= most
            for each in values
        )
        _expect(valid and len(values) > 0, f"{key}.{name}", f"numbers above 0 and up to {most}", values)
        chosen[metric] = tuple(sorted({round(float(each), 10) for each in values}))
    return chosen


def _of_type(wanted: str, *types: type) -> Callable[[str, Any], Any]:
    return lambda key, value: _expect(type(value) in types, key, wanted, value)


def _rate(key: str, value: Any) -> float:
    return _expect(isinstance(value, float) and 0 < value < 0.5, key, "a number between 0 and 0.5", value)


def _path(key: str, value: Any) -> Path:
    return Path(_expect(isinstance(value, str | Path), key, "a path", value)).expanduser()


_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "metrics": lambda key, value: tuple(dict.fromkeys(map(_metric, _names(key, value)))),
    "thresholds": _thresholds,
    "custom_keypoints": _names,
    "parts": _names,
    "label": _of_type("a class index or a name", int, str),
    "map_ears_to_skin": _of_type("true or false", bool),
    "false_accept_rate": _rate,
    "vgg16_weights": _path,
    "lpips_weights": _path,
    "curricular_face_weights": _path,
    "release": _of_type("text", str),
    "annotations": _path,
    "images": _path,
    "attribute_table": _path,
    "category": _of_type("text", str),
}


def _unfold_metrics(table: dict[str, Any]) -> None:
    """Sony's form, {"AR_IOU": {"thresholds": [...]}}, chooses a metric and its thresholds at once."""
    chosen = table["metrics"]
    thresholds = _thresholds("thresholds", table.get("thresholds", {}))
    for name, settings in chosen.items():
        _expect(isinstance(settings or {}, Mapping), f"metrics.{name}", "{ thresholds = [...] }", settings)
        for key, values in (settings or {}).items():
            if key != "thresholds":
                raise unknown_name(f"key of vision.metrics.{name}", key, ["thresholds"])
            if values is not None:
                thresholds[name.upper()] = values.tolist() if hasattr(values, "tolist") else values
    table.update(metrics=list(chosen), thresholds=thresholds)


def read_options(given: Mapping[str, Any]) -> VisionOptions:
    """Relative paths start at `given["base"]`, the folder of the config file."""
    table = {key: value for key, value in given.items() if value is not None}
    base = Path(table.pop("base", "."))
    if isinstance(table.get("metrics"), Mapping):
        _unfold_metrics(table)
    values = {}
    for key, value in table.items():
        if key not in _PARSERS:
            raise unknown_name("key of [tool.trust.vision]", key, _PARSERS)
        values[key] = _PARSERS[key](key, value)
        if isinstance(values[key], Path):
            values[key] = base / values[key]
            if not values[key].exists():
                raise UsageError(f"vision.{key}: {values[key]} does not exist")
    return VisionOptions(**values)
