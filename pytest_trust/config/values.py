"""The types of settings and their parsers, for values from flags, TOML or Python."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import AllowInfNan, BeforeValidator, Field, StrictBool, StrictFloat, StrictInt

from pytest_trust.config.files import as_path as path
from pytest_trust.config.validation import expected, expecting, parsed_by, validate
from pytest_trust.errors import UsageError, unknown_name

NAMED_WEIGHTS = ("paper", "uniform", "custom")
Check = Callable[[Any], Any]


def text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise UsageError(expected("some text", value))
    return os.fspath(value).strip()


def text_or_file(value: Any) -> str | Path:
    """Whatever looks like a file's name is a path, so that a mistyped one is not sent as the prompt."""
    given = text(value)
    named = re.fullmatch(r"[^\n]*\.(txt|md)|[!-~]*\w[./\\]\w[!-~]*", given, re.ASCII | re.IGNORECASE)
    return path(given) if named or isinstance(value, os.PathLike) or os.path.isfile(given) else given  # noqa: PTH113


@cache
def whole_number(least: int) -> Callable[[Any], int]:
    kind = Annotated[WholeNumber, Field(ge=least), expecting(f"a whole number from {least} up")]
    return partial(validate, kind)


def seconds(value: Any) -> float:
    """Parses "90s", "4m" or "1h30m". A number without a unit is refused."""
    parts = (rf"(?:(\d+(?:\.\d+)?) ?{unit} ?)?" for unit in ("h", "m(?:in)?", "s"))
    found = re.fullmatch("".join(parts), str(value).strip().lower())
    amounts = [float(amount or 0) for amount in found.groups()] if found else [0, 0, 0]
    if not any(amounts):
        raise UsageError(expected("a time with its unit, such as 90s, 4m or 1h30m", value))
    return 3600 * amounts[0] + 60 * amounts[1] + amounts[2]


def one_of(kind: str, *choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if value not in choices:
            raise unknown_name(kind, str(value), choices)
        return str(value)

    return check


def names(value: Any) -> tuple[str, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple | set | frozenset):
        raise UsageError(expected("names separated by commas, or a list", value))
    found = tuple(dict.fromkeys(text(part) for part in parts if str(part).strip()))
    if not found:
        raise UsageError("expected at least one name")
    return found


def pairs(value: Any) -> dict[str, str]:
    """K=V flags, or a table of them. A value is never quoted back: it may be a key."""
    if isinstance(value, Mapping):
        return {
            str(key): str(entry).lower() if isinstance(entry, bool) else str(entry)
            for key, entry in value.items()
        }
    found = {}
    for entry in value if isinstance(value, list | tuple) else [value]:
        key, equals, setting = str(entry).partition("=")
        if not equals or not key.strip():
            raise UsageError("expected NAME=VALUE")
        found[key.strip()] = setting.strip()
    return found


def weights(value: Any) -> str | dict[str, float]:
    """A name, or the weights of some dimensions."""
    if isinstance(value, str) and "=" not in value:
        return one_of("weights", *NAMED_WEIGHTS)(value)
    return dict(validate(dict[str, _Weight], pairs(value.split(",")) if isinstance(value, str) else value))


def code_places(value: Any) -> tuple[Path | str, ...]:
    """Python files, and the names of modules."""
    return tuple(path(name) if name.endswith(".py") else name for name in names(value))


def check_points(side: str, limit: float) -> None:
    if not 0 <= limit <= 100:
        raise UsageError(f"{side} = {limit} is not in points, which go from 0 to 100")
    if side == "min" and 0 < limit < 1:  # nearly any model would pass
        raise UsageError(f"min = {limit} looks like a share. Limits are in points: write {100 * limit:g}.")


Text = Annotated[str, parsed_by(text)]
TextOrFile = Annotated[str | Path, parsed_by(text_or_file)]
Location = Annotated[Path, parsed_by(path)]
Names = Annotated[tuple[str, ...], parsed_by(names)]
Pairs = Annotated[Mapping[str, str], parsed_by(pairs)]
# A whole number stays one, so that a limit of 75 is not reported as 75.0.
Number = Annotated[StrictInt | Annotated[StrictFloat, AllowInfNan(False)], expecting("a number")]
# These two also come as the text of a flag. Going through text keeps `true` from counting as 1.
WholeNumber = Annotated[int, BeforeValidator(str)]
_Weight = Annotated[
    float, Field(ge=0, allow_inf_nan=False), BeforeValidator(str), expecting("a number from 0 up")
]

number: Callable[[Any], float] = partial(validate, Number)
switch: Check = partial(validate, StrictBool)
table: Check = partial(validate, dict[str, Any])
texts_by_name: Check = partial(validate, dict[str, Text])
