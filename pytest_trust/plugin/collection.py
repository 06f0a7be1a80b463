"""Collecting a model run: a test for each gate of the suite, and the project's custom tests of the model."""

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from _pytest.runner import pytest_make_collect_report as collect_report

from pytest_trust.config.options import FIXTURES
from pytest_trust.data.sampling import group_by
from pytest_trust.keys import CUSTOM
from pytest_trust.plugin.fixtures import RUNNER, GateParameter, TrustModel, case_of, check_gate, fixtures_in
from pytest_trust.plugin.selection import Selection, file_id, function_name
from pytest_trust.plugin.startup import SUITE
from pytest_trust.resources import shipped_folder
from pytest_trust.run.gating.check import Check
from pytest_trust.run.search import Search
from pytest_trust.tasks.declarations import Task


def _test_for(cases: Sequence[Check], declared: Callable[..., Any]) -> Callable[..., None]:
    def test(gate: GateParameter, trust_model: TrustModel) -> None:
        __tracebackhide__ = True
        check_gate(gate.case, trust_model)

    def marks(case: Check) -> list[pytest.MarkDecorator]:
        return [getattr(pytest.mark, name.replace("-", "_")) for name in ("trust", case.dimension, case.task)]

    test.__doc__ = declared.__doc__
    parameters = [pytest.param(GateParameter(case), id=case.id, marks=marks(case)) for case in cases]
    return pytest.mark.parametrize("gate", parameters)(test)


class SuiteFile(pytest.Module):
    """A module of tests made from the registry, each named after the function that lists its gates."""

    tasks: Sequence[Task]

    def _getobj(self) -> ModuleType:
        runner, module = self.config.stash[RUNNER], ModuleType(f"trust_{self.path.stem}")
        if runner.fixture:  # wherever its conftest is, and with the fixtures that it uses
            vars(module).update(fixtures_in(runner.fixture.module))
        for name, tasks in group_by(self.tasks, function_name).items():
            cases = [case for task in tasks for case in runner.run.catalogue.checks_of(task.name)]
            setattr(module, name, _test_for(cases, tasks[0].gates))
        return module

    def istestfunction(self, obj: object, name: str) -> bool:
        """Recognises the suite's tests, whatever the project's python_functions says."""
        return name.startswith("test_") and hasattr(obj, "pytestmark")


class Suite(pytest.Collector):
    def collect(self) -> Iterable[pytest.Collector]:
        run = self.config.stash[RUNNER].run
        tasks = (data.task for data in run.catalogue.tasks.values())
        for origin, declared in group_by(tasks, run.settings.registry.origin).items():
            node_id = file_id(origin)
            file = SuiteFile.from_parent(self, path=origin.path, name=Path(node_id).name, nodeid=node_id)
            file.tasks = declared
            yield file


def entry_for(node: str) -> str:
    """Returns a test's id on the card, without its parameters, which may hold a prompt or a person's name."""
    return f"{CUSTOM}/{node.partition('[')[0]}"


def _uses_the_model(item: pytest.Item | pytest.Collector) -> bool:
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).values()
    functions = [getattr(item, "function", None), *(overrides[-1].func for overrides in definitions)]
    codes = filter(None, (getattr(function, "__code__", None) for function in functions))
    looked_up = [name for code in codes if "getfixturevalue" in code.co_names for name in code.co_consts]
    return any(name in FIXTURES for name in (*getattr(item, "fixturenames", ()), *looked_up))


class Collection:
    """Adds the suite. Each custom test of the model either runs, or is named on the card as left out."""

    def __init__(self, config: pytest.Config, selection: Selection) -> None:
        self._runner, self._root = config.stash[RUNNER], config.rootpath
        settings = self._runner.run.settings
        modules = (plugin for plugin in config.pluginmanager.get_plugins() if isinstance(plugin, ModuleType))
        plugins = {module.__name__: getattr(module, "__file__", None) for module in modules}
        self._search = Search(self._root, config.getini, plugins, settings.data)
        self._has_suite = bool(selection.node_ids) or not selection.is_narrowed
        self._has_paths = selection.paths is not None
        self._takes_all = not self._has_paths and "task" not in settings.flagged
        self._in_the_project = self._search.in_the_project()
        self._files = self._in_the_project if self._takes_all else []
        if selection.paths is None:
            outside = [path for path in self._search.testpaths if not path.is_relative_to(self._root)]
            config.args = [str(path) for path in (self._root, *outside) if self._has_a_wanted_file(path)]
        else:
            config.args = selection.paths
            files = (config.invocation_params.dir / path.partition("::")[0] for path in config.args)
            self._files = self._search.under(Path(os.path.normpath(file)) for file in files)
            is_searched = {*self._files} <= {*self._in_the_project}
            has_ids = bool(selection.node_ids) or any("::" in path for path in config.args)
            self._runner.may_miss_tests = has_ids or not is_searched
        self._read: set[Path] = set()
        # The node ids of the model's tests in the files, in order. An argument or --lf picks among them.
        self._node_ids: dict[str, None] = {}
        self._collected: dict[pytest.Item, bool] = {}  # whether each is still wanted; the suite's tests too

    def _has_a_wanted_file(self, path: Path) -> bool:
        return any(file.is_relative_to(path) for file in self._files)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self._has_paths:
            return None
        if not self._has_a_wanted_file(collection_path):
            return True
        # testpaths can lead through a folder that pytest would not enter by itself.
        return False if any(collection_path in path.parents for path in self._search.testpaths) else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Module | None:
        """Collects a file that testpaths names, even if its name is not that of a test file."""
        is_passed_over = not (self._search.is_a_test_file(file_path) or parent.session.isinitpath(file_path))
        wanted = self._takes_all and file_path in self._files and is_passed_over
        return pytest.Module.from_parent(parent, path=file_path) if wanted else None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session) and report.passed and self._has_suite:
            folder = shipped_folder("suites").resolve()
            report.result.append(Suite.from_parent(collector, name=SUITE, nodeid=SUITE, path=folder))
        # --lf skips a file by leaving it empty.
        is_passed_over = report.passed and not report.result and collector.config.getoption("lf", False)
        if not (is_passed_over or isinstance(collector, SuiteFile)):
            self._read.add(collector.path)
        if collector.path in self._files and not isinstance(collector, SuiteFile):
            self._node_ids.pop(collector.nodeid, None)  # a class is known by its tests from here on
            for node in report.result:
                if isinstance(node, pytest.Class) or _uses_the_model(node):
                    self._node_ids[node.nodeid] = None
        if report.skipped and (
            isinstance(collector, Suite | SuiteFile) or self._has_a_wanted_file(collector.path)
        ):
            assert isinstance(report.longrepr, tuple)
            report.outcome = "failed"
            report.longrepr = (
                f"{report.longrepr[2]}\nIt holds gates, and a skipped gate is no pass. "
                "To leave it out, name it with --ignore."
            )
        return report

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_collect_suite_file(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        """Collects a suite file ahead of --lf, which skips a file whose path is in no failed test's id."""
        return collect_report(collector) if isinstance(collector, SuiteFile) else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[pytest.Item] | None:
        """Keeps a function that lists gates from becoming a test when a plugin's file is collected too."""
        if isinstance(collector, SuiteFile) or not name.startswith("test"):
            return None
        registry = self._runner.run.settings.registry
        tasks = (task for task in registry.tasks.values() if function_name(task) == name)
        return [] if any(registry.origin(task).path == collector.path.resolve() for task in tasks) else None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if case_of(item) or _uses_the_model(item):
            self._collected[item] = True

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._collected.update({item: False for item in items if item in self._collected or case_of(item)})

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        if not self._has_paths and (others := [item for item in items if item not in self._collected]):
            config.hook.pytest_deselected(items=others)
            items[:] = [item for item in items if item in self._collected]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Notes which tests must report, even those that a conftest drops without deselecting them."""
        runner, running = self._runner, set(session.items)
        left_out = []
        for item in dict.fromkeys([*session.items, *self._collected]):
            case = case_of(item)
            if item not in running and not self._collected[item]:
                if case is None:
                    left_out.append(entry_for(item.nodeid))
                elif case.specs and not case.spec:  # a pooled tripwire: the run itself names the other gates
                    left_out.append(case.id)
            elif case:
                runner.expected[item.nodeid] = (case.id, case.task, case.dimension)
            elif "trust_gate" in getattr(item, "fixturenames", ()):
                runner.expected[item.nodeid] = (f"{CUSTOM}/{item.name}", "", "")
            elif _uses_the_model(item):
                runner.asserting.append(item.nodeid)
        reached = {node.nodeid for item in (*session.items, *self._collected) for node in item.listchain()}
        left_out += (entry_for(node_id) for node_id in self._node_ids if node_id not in reached)
        unread = (path for path in self._in_the_project if path not in self._read)
        left_out += (entry_for(Path(os.path.relpath(path, self._root)).as_posix()) for path in unread)
        runner.left_out = list(dict.fromkeys(left_out))
