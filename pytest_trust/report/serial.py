"""The report's parts to and from JSON's types.

Reading ignores unknown keys and asks only for those that every format-1 report has. It raises ValueError,
naming the place, for anything else that is wrong. pydantic would refuse the half surrogates that a model's
text can hold, and turn a limit of 75 into 75.0, which changes the report's digest.
"""

import math
import types
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pytest_trust.report.model import NOT_IN_THE_FILE, Gate, Report, with_entries
from pytest_trust.report.older import from_the_first_release, unsaid
from pytest_trust.stats.observation import Observation

_OBSERVATION_FIELDS = frozenset(each.name for each in fields(Observation))
_OBSERVATION_DEFAULTS = tuple(
    (each.name, each.default if each.default_factory is MISSING else each.default_factory())
    for each in fields(Observation)
)
_KIND_NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


def observation_to_dict(observation: Observation) -> dict[str, Any]:
    """Defaults are left out."""
    return {
        name: value
        for name, default in _OBSERVATION_DEFAULTS
        if (value := getattr(observation, name)) != default
    }


def observation_from_dict(record: Mapping[str, Any]) -> Observation:
    known = {name: value for name, value in record.items() if name in _OBSERVATION_FIELDS}
    if "groups" in known:
        known["groups"] = {attribute: tuple(groups) for attribute, groups in known["groups"].items()}
    return Observation(**known)


def gate_from_dict(record: Mapping[str, Any]) -> Gate:
    gate: Gate = _convert(Gate, record, "gate")
    return gate


def report_from_dict(record: Mapping[str, Any]) -> Report:
    """Without its observations."""
    content = {name: value for name, value in record.items() if name not in NOT_IN_THE_FILE}
    report: Report = _convert(Report, content, "")
    if "name" not in report.model:
        raise ValueError("model.name is missing")
    return with_entries(report, report.gates) if "left_out" in record else from_the_first_release(report)


def finite(value: Any) -> Any:
    """The value with null in place of NaN and infinity, which JSON does not have."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: finite(entry) for key, entry in value.items()}
    return [finite(entry) for entry in value] if isinstance(value, list) else value


def _convert(kind: Any, value: Any, place: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if origin in (Union, types.UnionType):  # only ever `X | None`
        return None if value is None else _convert(arguments[0], value, place)
    if origin is Literal:
        _expect(value in arguments, f"one of {', '.join(arguments)}", value, place)
        return value
    if origin is Sequence:
        _expect(isinstance(value, list | tuple), "a list", value, place)
        return tuple(_convert(arguments[0], entry, f"{place}[{index}]") for index, entry in enumerate(value))
    if origin is Mapping or is_dataclass(kind):
        _expect(isinstance(value, Mapping), "an object", value, place)
        if origin is Mapping:
            return {key: _convert(arguments[1], entry, f"{place}.{key}") for key, entry in value.items()}
        return _dataclass(kind, value, place)
    accepted = (int, float) if kind is float else kind
    _expect(isinstance(value, accepted) and finite(value) is not None, _KIND_NAMES[kind], value, place)
    return value


def _dataclass(kind: Any, record: Mapping[str, Any], place: str) -> Any:
    record = {**unsaid(kind, record, place), **record}
    values = {}
    for each in fields(kind):
        hint, where = _hints(kind)[each.name], f"{place}.{each.name}".lstrip(".")
        optional = type(None) in get_args(hint)
        has_default = each.default is not MISSING or each.default_factory is not MISSING
        if record.get(each.name) is not None:
            values[each.name] = _convert(hint, record[each.name], where)
        elif optional:
            values[each.name] = None
        elif not has_default:
            raise ValueError(f"{where} is missing")
    return kind(**values)


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


def _expect(holds: bool, wanted: str, value: Any, place: str) -> None:
    if not holds:
        raise ValueError(f"{place} should be {wanted}, not {ascii(value)[:60]}")
