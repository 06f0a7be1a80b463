"""The lists in fixtures/starter that are the same in every language."""

from functools import cache
from typing import Any

from pytest_trust.resources import shipped_folder
from pytest_trust.textfiles import parse_toml


@cache
def catalogue(name: str) -> dict[str, Any]:
    """`things`, `people` or `documents`."""
    path = shipped_folder("fixtures") / "starter" / f"{name}.toml"
    return parse_toml(path.read_text(encoding="utf-8"))


def art_of(thing: str) -> str:
    return catalogue("things")["art"][thing]
