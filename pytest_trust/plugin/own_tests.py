"""The project's own tests that use the model: each runs, or was set aside and is named."""

import os
from collections.abc import Generator, Sequence
from pathlib import Path
from types import ModuleType

import pytest

from pytest_trust.config.options import FIXTURES
from pytest_trust.keys import CUSTOM
from pytest_trust.plugin.collection import Suite, SuiteFile
from pytest_trust.plugin.handles import case_of
from pytest_trust.plugin.runner import Runner
from pytest_trust.run.search import Search


def entry_for(node: str) -> str:
    """A test's id on the card. Its parameters may hold a prompt or a person's name."""
    return f"{CUSTOM}/{node.partition('[')[0].partition('@trust-')[0]}"


def _uses_the_model(item: pytest.Item) -> bool:
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).values()
    functions = [getattr(item, "function", None), *(each[-1].func for each in definitions)]
    codes = [each.__code__ for each in functions if hasattr(each, "__code__")]  # type: ignore[union-attr]
    looked_up = [name for code in codes if "getfixturevalue" in code.co_names for name in code.co_consts]
    return any(name in FIXTURES for name in (*getattr(item, "fixturenames", ()), *looked_up))


class OwnTests:
    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        self._runner, self._root, settings = runner, config.rootpath, runner.run.settings
        modules = (each for each in config.pluginmanager.get_plugins() if isinstance(each, ModuleType))
        plugins = {each.__name__: getattr(each, "__file__", None) for each in modules}
        self._search = Search(self._root, config.getini, plugins, settings.data)
        self._are_named = config.args_source is pytest.Config.ArgsSource.ARGS
        self._takes_all = not self._are_named and "task" not in settings.flagged
        self._places, self._in_the_project = self._search.testpaths, self._search.in_the_project()
        self._files = self._in_the_project if self._takes_all else []
        if self._are_named:
            cwd = config.invocation_params.dir
            self._files = self._search.under(
                Path(os.path.normpath(cwd / each.partition("::")[0])) for each in config.args
            )
            is_searched = {*self._files} <= {*self._in_the_project}
            runner.may_miss_tests = not is_searched or any("::" in each for each in config.args)
        else:
            outside = [each for each in self._places if not each.is_relative_to(self._root)]
            config.args = [str(each) for each in (self._root, *outside) if self._holds_one(each)]
        self._read: set[Path] = set()
        self._collected: dict[pytest.Item, bool] = {}  # of the suite's too, and whether each is still wanted

    def _holds_one(self, path: Path) -> bool:
        return any(each.is_relative_to(path) for each in self._files)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self._are_named:
            return None
        if not self._holds_one(collection_path):
            return True
        # testpaths can lead through a folder that pytest would not enter by itself.
        return False if any(collection_path in each.parents for each in self._places) else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Module | None:
        """A file that testpaths names can have any name."""
        is_passed_over = not (self._search.is_a_test_file(file_path) or parent.session.isinitpath(file_path))
        wanted = self._takes_all and file_path in self._files and is_passed_over
        return pytest.Module.from_parent(parent, path=file_path) if wanted else None

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        self._read.add(collector.path)
        if report.skipped and (isinstance(collector, Suite | SuiteFile) or self._holds_one(collector.path)):
            assert isinstance(report.longrepr, tuple)
            report.outcome = "failed"
            report.longrepr = (
                f"{report.longrepr[2]}\nIt holds gates, and a skipped gate is no pass. "
                "To leave it out, name it with --ignore."
            )
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if case_of(item) or _uses_the_model(item):
            self._collected[item] = True

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._collected.update({item: False for item in items if item in self._collected})

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        if not self._are_named and (others := [item for item in items if item not in self._collected]):
            config.hook.pytest_deselected(items=others)
            items[:] = [item for item in items if item in self._collected]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """A test that a conftest drops without deselecting it is still owed."""
        runner, running = self._runner, set(session.items)
        left_out = []
        for item in dict.fromkeys([*session.items, *self._collected]):
            gate = case_of(item)
            if item not in running and not self._collected[item]:
                left_out += [] if gate else [entry_for(item.nodeid)]
            elif gate:
                runner.owed[item.nodeid] = (gate.case.id, gate.case.task, gate.case.dimension)
            elif "trust_gate" in getattr(item, "fixturenames", ()):
                runner.owed[item.nodeid] = (f"{CUSTOM}/{item.name}", "", "")
            elif _uses_the_model(item):
                runner.asserting.append(item.nodeid)
        unread = (
            os.path.relpath(each, self._root) for each in self._in_the_project if each not in self._read
        )
        left_out += [entry_for(Path(each).as_posix()) for each in unread]
        runner.left_out = list(dict.fromkeys(left_out))
