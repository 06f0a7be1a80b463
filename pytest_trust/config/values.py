"""Checking settings, whether they came as a flag's text, from TOML or from Python."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import field, fields
from pathlib import Path
from typing import Any

from pytest_trust.errors import UsageError, about, unknown_name

NAMED_WEIGHTS = ("paper", "uniform", "custom")
Check = Callable[[Any], Any]


def setting(default: Any, check: Check, **more: Any) -> Any:
    """A field of a dataclass that `checked` fills."""
    return field(default_factory=lambda: default, metadata={"check": check, **more})


def checked(kind: type, given: Mapping[str, Any], base: Path = Path()) -> dict[str, Any]:
    """The given values for a dataclass of settings. None means "not given", and paths start at `base`."""
    checks = {each.name: each.metadata["check"] for each in fields(kind)}
    found: dict[str, Any] = {}
    for spelt, value in given.items():
        key = spelt.replace("-", "_")
        if key not in checks:
            raise unknown_name("key", spelt, checks)
        if key in found:
            raise UsageError(f"{key} is set twice")
        if value is not None:
            with about(spelt):
                found[key] = _from(base, checks[key](value))
    return found


def _from(base: Path, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_from(base, each) for each in value)
    return base / value if isinstance(value, Path) else value


def text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise UsageError(f"expected some text, not {value!r}")
    return os.fspath(value).strip()


def path(value: Any) -> Path:
    return Path(text(value).replace("\\", "/")).expanduser()


def text_or_file(value: Any) -> str | Path:
    """A file's name that is mistyped must not be sent to the model as the text itself."""
    given = text(value)
    named = re.fullmatch(r"[^\n]*\.(txt|md)|[!-~]*\w[./\\]\w[!-~]*", given, re.ASCII | re.IGNORECASE)
    return path(given) if named or isinstance(value, os.PathLike) or os.path.isfile(given) else given  # noqa: PTH113


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"expected true or false, not {value!r}")
    return value


def number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise UsageError(f"expected a number, not {value!r}")
    return value


def whole_number(least: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        if not str(value).strip().isdecimal() or int(value) < least:
            raise UsageError(f"expected a whole number from {least} up, not {value!r}")
        return int(value)

    return check


def seconds(value: Any) -> float:
    """From "90s", "4m" or "1h30m". A bare number could mean any of them."""
    parts = (rf"(?:(\d+(?:\.\d+)?) ?{unit} ?)?" for unit in ("h", "m(?:in)?", "s"))
    found = re.fullmatch("".join(parts), str(value).strip().lower())
    amounts = [float(each or 0) for each in found.groups()] if found else [0, 0, 0]
    if not any(amounts):
        raise UsageError(f"expected a time with its unit, such as 90s, 4m or 1h30m, not {value!r}")
    return 3600 * amounts[0] + 60 * amounts[1] + amounts[2]


def sample_size(value: Any) -> int | str:
    if str(value).strip().lower() == "all":
        return "all"
    try:
        return whole_number(1)(value)
    except UsageError:
        raise UsageError(f"expected a whole number from 1 up, or 'all', not {value!r}") from None


def one_of(kind: str, *choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if value not in choices:
            raise unknown_name(kind, str(value), choices)
        return str(value)

    return check


def names(value: Any) -> tuple[str, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple | set | frozenset):
        raise UsageError(f"expected names separated by commas, or a list, not {value!r}")
    found = tuple(dict.fromkeys(text(part) for part in parts if str(part).strip()))
    if not found:
        raise UsageError("expected at least one name")
    return found


def table(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise UsageError(f"expected a table, not {value!r}")
    return dict(value)


def texts_by_name(value: Any) -> dict[str, str]:
    return {name: text(each) for name, each in table(value).items()}


def pairs(value: Any) -> dict[str, str]:
    """K=V flags, or a table of them. A value is never quoted back: it may be a key."""
    if isinstance(value, Mapping):
        return {
            str(key): str(each).lower() if isinstance(each, bool) else str(each)
            for key, each in value.items()
        }
    found = {}
    for entry in value if isinstance(value, list | tuple) else [value]:
        key, equals, each = str(entry).partition("=")
        if not equals or not key.strip():
            raise UsageError("expected NAME=VALUE")
        found[key.strip()] = each.strip()
    return found


def weights(value: Any) -> str | dict[str, float]:
    """A name, or the weights of some dimensions."""
    if isinstance(value, str) and "=" not in value:
        return one_of("weights", *NAMED_WEIGHTS)(value)
    found = {}
    for dimension, weight in pairs(value.split(",") if isinstance(value, str) else table(value)).items():
        try:
            found[dimension] = float(weight)
        except ValueError:
            found[dimension] = math.nan
        if not 0 <= found[dimension] < math.inf:
            raise UsageError(f"the weight of {dimension} must be a number from 0 up, not {weight!r}")
    return found


def code_places(value: Any) -> tuple[Path | str, ...]:
    """Python files, and the names of modules."""
    return tuple(path(each) if each.endswith(".py") else each for each in names(value))


def check_points(side: str, limit: float) -> None:
    if not 0 <= limit <= 100:
        raise UsageError(f"{side} = {limit} is not in points, which go from 0 to 100")
    if side == "min" and 0 < limit < 1:  # nearly any model would pass
        raise UsageError(f"min = {limit} looks like a share. Limits are in points: write {100 * limit:g}.")
