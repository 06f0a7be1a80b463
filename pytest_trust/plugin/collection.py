"""Collecting the declared tasks: a file for each module that declares some, and a case for each gate."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from pytest_trust.data.sampling import group_by
from pytest_trust.plugin.handles import GateCase, TrustModel
from pytest_trust.plugin.model_fixture import fixtures_in
from pytest_trust.plugin.runner import RUNNER
from pytest_trust.resources import shipped_folder
from pytest_trust.run.planning.cases import Case
from pytest_trust.tasks.declarations import Task
from pytest_trust.tasks.registry import Origin

SUITE_FOLDER = shipped_folder("suites").resolve()
NODE_ID = "trust"


def _test_for(cases: Sequence[Case], declared: Callable[..., Any]) -> Callable[..., None]:
    def test(gate: GateCase, trust_model: TrustModel) -> None:
        __tracebackhide__ = True
        gate.measure(trust_model).assert_threshold()

    def marks(case: Case) -> list[pytest.MarkDecorator]:
        return [getattr(pytest.mark, name.replace("-", "_")) for name in ("trust", case.dimension, case.task)]

    test.__doc__ = declared.__doc__
    return pytest.mark.parametrize(
        "gate", [pytest.param(GateCase(case), id=case.id, marks=marks(case)) for case in cases]
    )(test)


class SuiteFile(pytest.Module):
    """Its tests are made from the registry, and each has the name of the function that lists its gates."""

    def _getobj(self) -> ModuleType:
        runner = self.config.stash[RUNNER]
        catalogue, module = runner.run.catalogue, ModuleType(f"trust_{self.path.stem}")
        if runner.fixture:  # wherever its conftest is, and with the fixtures that it uses
            vars(module).update(fixtures_in(runner.fixture.home))
        tasks = [
            task
            for origin, each in _files(self.config).items()
            if origin.path == self.path.resolve()
            for task in each
        ]
        for name, sharing in group_by(tasks, _test_name).items():
            cases = [case for task in sharing for case in catalogue.cases_of(task.name)]
            setattr(module, name, _test_for(cases, sharing[0].gates))
        return module

    def istestfunction(self, obj: object, name: str) -> bool:
        return name.startswith("test_") and hasattr(
            obj, "pytestmark"
        )  # whatever the user's python_functions says


def _test_name(task: Task) -> str:
    name = getattr(task.gates, "__name__", "")
    return name if name.startswith("test_") else f"test_{task.marker}"


class Suite(pytest.Collector):
    files: dict[Path, str]  # each with the name of its module

    def collect(self) -> Iterable[pytest.Collector]:
        for path, module in self.files.items():
            name = f"{module.replace('.', '_')}.py"
            yield SuiteFile.from_parent(self, path=path, name=name, nodeid=f"{NODE_ID}/{name}")


def _in_suite(path: Path) -> bool:
    return path.resolve().parent == SUITE_FOLDER


def _files(config: pytest.Config) -> dict[Origin, list[Task]]:
    files = defaultdict(list)
    for data in config.stash[RUNNER].run.catalogue.tasks.values():
        files[data.registry.origin(data.task)].append(data.task)
    return files


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if not isinstance(collector, pytest.Session) or not report.passed:
        return report
    config = collector.config
    named = []
    if config.args_source is pytest.Config.ArgsSource.ARGS:
        named = [(config.invocation_params.dir / arg.partition("::")[0]).resolve() for arg in config.args]
    # Suites named as paths are collected as any file is. With their folder come the plugins' tasks.
    if SUITE_FOLDER in named or not any(map(_in_suite, named)):
        suite = Suite.from_parent(collector, name=NODE_ID, nodeid=NODE_ID, path=SUITE_FOLDER)
        suite.files = {
            each.path: each.name for each in _files(config) if not (each.built_in and SUITE_FOLDER in named)
        }
        report.result.append(suite)
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    return SuiteFile.from_parent(parent, path=module_path) if _in_suite(module_path) else None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str) -> list[pytest.Item] | None:
    """A plugin's file may be collected as tests too. A function that lists gates is none."""
    tasks = (
        task
        for origin, each in _files(collector.config).items()
        if origin.path == collector.path.resolve()
        for task in each
    )
    listing = (
        not isinstance(collector, SuiteFile) and name.startswith("test") and name in map(_test_name, tasks)
    )
    return [] if listing else None
