"""The lists in fixtures/starter that are the same in every language."""

from typing import Any

from pytest_trust.textfiles import shipped_toml


def catalogue(name: str) -> dict[str, Any]:
    """`things`, `people` or `documents`."""
    return shipped_toml(f"starter/{name}")


def art_of(thing: str) -> str:
    return catalogue("things")["art"][thing]
