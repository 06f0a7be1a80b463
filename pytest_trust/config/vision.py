"""The [tool.trust.vision] table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StrictBool, StrictInt, StrictStr

from pytest_trust.config import values
from pytest_trust.config.validation import expected, expecting, parsed_by, validate_keys
from pytest_trust.config.values import Location, Number
from pytest_trust.errors import UsageError, about, unknown_name


def _different_names(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not value or len(values.names(value)) < len(value):
        raise UsageError(expected("a list of one or more different names", value))
    return values.names(value)


_DifferentNames = Annotated[tuple[str, ...], parsed_by(_different_names)]
_Metrics = Annotated[_DifferentNames, AfterValidator(lambda names: tuple(map(str.upper, names)))]
_Metric = Annotated[StrictStr, AfterValidator(str.upper)]
_Thresholds = Annotated[
    tuple[Annotated[Number, Field(gt=0)], ...],
    Field(min_length=1),
    expecting("a list of numbers above 0"),
    AfterValidator(lambda listed: tuple(sorted({round(float(number), 10) for number in listed}))),
]
_Trimmed = Annotated[StrictStr, AfterValidator(str.strip)]
_Rate = Annotated[Number, Field(gt=0, lt=0.5), expecting("a number between 0 and 0.5")]


@dataclass(frozen=True)
class VisionOptions:
    metrics: _Metrics = ()  # with none, each task has its usual ones
    thresholds: Mapping[_Metric, _Thresholds] = field(default_factory=dict)
    custom_keypoints: _DifferentNames = ()
    parts: _DifferentNames = ()
    label: Annotated[StrictInt | StrictStr, expecting("a class index or a name")] = 0
    map_ears_to_skin: StrictBool = False
    false_accept_rate: _Rate = 0.001
    vgg16_weights: Location | None = None
    lpips_weights: Location | None = None
    curricular_face_weights: Location | None = None
    release: _Trimmed = ""
    annotations: Location | None = None
    images: Location | None = None
    attribute_table: Location | None = None
    category: _Trimmed = ""
    crowds: Annotated[str, parsed_by(values.one_of("value", "auto", "skip", "score"))] = "auto"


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
        found = validate_keys(VisionOptions, given, base)
        for key, value in found.items():
            if isinstance(value, Path) and not value.exists():
                raise UsageError(f"{key}: {value} does not exist")
    return VisionOptions(**found)
