"""`--model fixture:NAME`: the model under test is what a fixture in a conftest returns."""

from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from pytest_trust.config.options import FIXTURES
from pytest_trust.errors import UsageError
from pytest_trust.models.own.code import LiveCode

PREFIX = "fixture:"


class ModelFixture:
    def __init__(self, name: str, home: ModuleType) -> None:
        self.name, self.home = name, home
        self.value: object = None  # set when the first test needs it
        self.code = LiveCode(PREFIX + name, Path(home.__file__ or "").resolve(), "", name, lambda: self.value)

    @classmethod
    def named(cls, spec: str, config: pytest.Config) -> "ModelFixture | None":
        if not spec.startswith(PREFIX):
            return None
        name = spec.removeprefix(PREFIX)
        if name in FIXTURES:
            raise UsageError(f"{name} is pytest-trust's own fixture. Give yours another name.")
        for plugin in config.pluginmanager.get_plugins():
            if isinstance(plugin, ModuleType) and name in fixtures_in(plugin):
                return cls(name, plugin)
        raise UsageError(f"there is no fixture {name!r} in conftest.py, tests/conftest.py or a plugin")


def fixtures_in(module: ModuleType) -> dict[str, Any]:
    marks = ("_fixture_function_marker", "_pytestfixturefunction")  # since pytest 8.4, and before
    return {
        vars(each)[mark].name or name: each
        for name, each in vars(module).items()
        for mark in marks
        if mark in getattr(each, "__dict__", ())
    }
