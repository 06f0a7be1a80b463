"""The markers that select gates."""

import re
from collections.abc import Iterable

import pytest

from pytest_trust.errors import unknown_name
from pytest_trust.resources import shipped_folder


def built_in_markers() -> list[str]:
    lines = (shipped_folder("suites") / "markers.txt").read_text(encoding="utf-8").splitlines()
    return [name for line in lines if not line.startswith("#") for name in line.split()]


def register_markers(config: pytest.Config, names: Iterable[str]) -> None:
    for name in names:
        config.addinivalue_line(
            "markers", f"{name}: gates of pytest-trust, which `trust-eval list` describes"
        )


def wanted_markers(config: pytest.Config) -> list[str]:
    """The names in -m, without those after "not": a misspelt one there only selects more."""
    wanted = re.sub(r"\bnot\s+[\w.:+-]+|(?<=\w)\([^)]*=[^)]*\)", " ", config.option.markexpr or "")
    return [name for name in re.findall(r"[^\s()]+", wanted) if name not in ("and", "or", "not")]


def check_expression(config: pytest.Config) -> None:
    """`-m "fairness or privcy"` would run fairness alone, and could pass."""
    known = {re.split(r"[:(]", line)[0].strip() for line in config.getini("markers")}
    for name in wanted_markers(config):
        if name not in known:
            raise unknown_name("marker", name, known)
