"""Validation with pydantic, whose errors become usage errors in plain words."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import PlainValidator, TypeAdapter, ValidationError, ValidationInfo, WrapValidator
from pydantic_core import ErrorDetails

from pytest_trust.config.credentials import scrub_message
from pytest_trust.errors import UsageError, unknown_name

# By the first word of pydantic's error type.
_EXPECTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "string": "some text",
    "sequence": "a list",
    "is": "a list",
    "dict": "a table",
    "dataclass": "a table",
}
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def validate(kind: Any, value: Any, base: Path = Path()) -> Any:
    """Returns the value as the type `kind`, with relative paths starting at `base`. Raises UsageError."""
    with plain_errors():
        return _adapter(kind).validate_python(value, context=base)


def validate_keys(kind: type, table: Any, base: Path = Path()) -> dict[str, Any]:
    """Validates a table against a dataclass, and returns only the keys that it sets. None sets nothing."""
    known, given = [field.name for field in fields(kind)], {}
    for spelling, value in validate(dict[str, Any], table).items():
        key = spelling.replace("-", "_")
        if key not in known:
            raise unknown_name("key", spelling, known)
        if key in given:
            raise UsageError(f"{key} is set twice")
        if value is not None:
            given[key] = value
    valid = validate(kind, given, base)
    return {key: getattr(valid, key) for key in given}


def expected(what: str, value: Any) -> str:
    """Lists and tables are not quoted, since they may hold a key."""
    if isinstance(value, Mapping | list | tuple) and value:
        return f"expected {what}, not this {'table' if isinstance(value, Mapping) else 'list'}"
    return f"expected {what}, not {scrub_message(repr(value))[:80]}"


def expecting(what: str, hint: str = "") -> WrapValidator:
    """An annotation that gives every error of its type one message."""

    def run(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(expected(what, value) + (f". {hint}" if hint else "")) from None

    return WrapValidator(run)


def parsed_by(parse: Callable[[Any], Any]) -> PlainValidator:
    """An annotation that leaves the value to a function, which raises UsageError."""

    def run(value: Any, info: ValidationInfo) -> Any:
        try:
            return _under(info.context, parse(value))
        except UsageError as error:
            raise ValueError(error) from None  # to which pydantic adds the place

    return PlainValidator(run)


def _under(base: Any, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_under(base, part) for part in value)
    return base / value if isinstance(value, Path) else value


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raises pydantic's first error as a UsageError that names the place and the cause."""
    try:
        yield
    except ValidationError as errors:
        error = errors.errors()[0]
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
        place = "".join(steps).removeprefix(".").removesuffix(".[key]")
        raise UsageError(f"{place}: {_cause(error)}" if place else _cause(error)) from None


def _cause(error: ErrorDetails) -> str:
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    if error["type"] == "missing":
        return "is missing"
    if error["type"] == "literal_error":
        return expected(error["ctx"]["expected"], error["input"])
    return expected(_EXPECTED.get(error["type"].partition("_")[0], "another value"), error["input"])
