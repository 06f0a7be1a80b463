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


def wanted_names(expression: str | None) -> list[str]:
    """The names in -m or -k, without those that are negated: a misspelt one there only selects more."""
    wanted, groups, negated = [], [False], False
    for token in re.findall(r"[()]|[^\s()]+", re.sub(r"(?<=\w)\([^)]*=[^)]*\)", " ", expression or "")):
        if token == "(":
            groups.append(groups[-1] != negated)
        elif token == ")":
            groups = groups[:-1] or [False]
        elif token not in ("and", "or", "not") and groups[-1] == negated:
            wanted.append(token)
        negated = token == "not" and not negated
    return wanted


def check_expression(config: pytest.Config) -> None:
    """`-m "fairness or privcy"` would run fairness alone, and could pass."""
    known = {re.split(r"[:(]", line)[0].strip() for line in config.getini("markers")}
    for name in wanted_names(config.option.markexpr):
        if name not in known:
            raise unknown_name("marker", name, known)
