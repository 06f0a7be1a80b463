"""Converts reports, gates and observations to and from JSON's types."""

import math
from collections.abc import Mapping
from dataclasses import MISSING, fields
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import SchemaValidator, core_schema

from pytest_trust.config.values import plain_errors
from pytest_trust.errors import UsageError
from pytest_trust.report.model import Gate, Report, with_entries
from pytest_trust.report.older import upgrade, upgrade_gate
from pytest_trust.stats.observation import Observation

_OBSERVATION_DEFAULTS = {
    field.name: field.default if field.default_factory is MISSING else field.default_factory()
    for field in fields(Observation)
}
_NUMBER = core_schema.union_schema(
    [core_schema.int_schema(strict=True), core_schema.float_schema(strict=True, allow_inf_nan=False)],
    custom_error_type="float_type",
)


def observation_to_dict(observation: Observation) -> dict[str, Any]:
    """Converts an observation to a dict, leaving out the fields that have their defaults."""
    return {
        name: value
        for name, default in _OBSERVATION_DEFAULTS.items()
        if (value := getattr(observation, name)) != default
    }


def observation_from_dict(record: Mapping[str, Any]) -> Observation:
    """Reads an observation unvalidated: a plugin may store any type, and the report has the file's hash."""
    known = {name: value for name, value in record.items() if name in _OBSERVATION_DEFAULTS}
    if "groups" in known:
        known["groups"] = {attribute: tuple(groups) for attribute, groups in known["groups"].items()}
    return Observation(**known)


def gate_from_dict(record: Mapping[str, Any]) -> Gate:
    with plain_errors():
        gate: Gate = _validator(Gate).validate_python(upgrade_gate(record))
    return gate


def report_from_dict(record: Mapping[str, Any]) -> Report:
    """Reads a report, without observations. Unknown keys are ignored, and other faults raise UsageError."""
    with plain_errors():
        report: Report = _validator(Report).validate_python(upgrade(record))
    if "name" not in report.model:
        raise UsageError("model.name: is missing")
    return with_entries(report, report.gates)


def finite(value: Any) -> Any:
    """Returns the value with null in place of NaN and infinity, which JSON does not have."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: finite(entry) for key, entry in value.items()}
    return [finite(entry) for entry in value] if isinstance(value, list) else value


@cache
def _validator(kind: type) -> SchemaValidator:
    return SchemaValidator(_without_coercion(TypeAdapter(kind).core_schema))


def _without_coercion(schema: Any) -> Any:
    """Makes a schema refuse "9" as a number, and keep 75 an int: 75.0 would change the report's digest.

    pydantic's strict mode does only the first, and builds no dataclass from a dict.
    """
    if isinstance(schema, list):
        return [_without_coercion(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") == "float":
        return _NUMBER
    if schema.get("type") in ("bool", "int"):
        return {**schema, "strict": True}
    schema = {key: _without_coercion(part) for key, part in schema.items()}
    if schema.get("json_schema", {}).get("type") == "list":  # a Sequence, which a run makes as a tuple
        return core_schema.no_info_after_validator_function(tuple, schema)
    return schema
