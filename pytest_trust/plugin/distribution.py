"""Sharing the cases among pytest-xdist's workers, with xdist's own scheduler."""

from collections.abc import Sequence
from typing import Any

import pytest

from pytest_trust.data.sampling import group_by
from pytest_trust.errors import UsageError
from pytest_trust.plugin.handles import case_of
from pytest_trust.plugin.runner import Runner
from pytest_trust.run.planning.cases import Case, specs_of
from pytest_trust.run.planning.checks import missing_tables
from pytest_trust.run.session import Run

TOKEN, OWN_STORE = "trust_token", "trust_own_store"


def is_controller(config: pytest.Config) -> bool:
    return config.getoption("dist", "no") != "no" and bool(config.getoption("tx", None))


class Controller:
    def __init__(self, config: pytest.Config, run: Run) -> None:
        if config.option.dist == "each":
            raise UsageError("--dist each would measure every gate on every worker. Leave --dist out.")
        self._run, self._has_told = run, False
        # Under any other mode each worker would load the weights.
        config.option.dist = "loadgroup"
        # In the suite's order, later gates find the answers of earlier ones in the store.
        config.option.loadscopereorder = False
        # xdist would run a crashed case again and again. The run is red already, and the next one resumes.
        if config.option.maxworkerrestart is None:
            config.option.maxworkerrestart = 0

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[TOKEN] = self._run.token
        node.workerinput[OWN_STORE] = not node.gateway.spec.popen

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        """Workers have no terminal. A task that has no data is one case, with the task's own name."""
        if not self._has_told:
            catalogue, self._has_told = self._run.catalogue, True
            bare = [name for name in catalogue.tasks if any(f"[{name}]" in each for each in ids)]
            self._run.tell(missing_tables([case for name in bare for case in catalogue.cases_of(name)]))


def _pictures_used(case: Case) -> str:
    """Cases with one name here ask about the same pictures: their tasks share tables."""
    if case.problem:
        return case.task
    data = specs_of([case])[0].series.data
    sharing = (task for task in data.registry.tasks.values() if set(task.tables) & set(data.task.tables))
    return min(table.name for task in sharing for table in task.tables)


def share_out(cases: Sequence[Case], replicas: int | None) -> list[list[Case]]:
    """Groups that each run on one worker: one for each replica of local weights, else as many as can be."""
    if replicas is None:
        return list(group_by(cases, lambda case: case.spec.series.id if case.spec else case.id).values())
    groups: list[list[Case]] = [[] for _ in range(replicas)]
    for together in sorted(group_by(cases, _pictures_used).values(), key=len, reverse=True):
        min(groups, key=len).extend(together)
    return groups


class Worker:
    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        config.option.loadgroup = True
        self._input = config.workerinput  # type: ignore[attr-defined]
        self._runner = runner
        devices = runner.run.replica_devices()
        self._devices = devices and devices[: self._input["workercount"]]
        self._group_of: dict[str, int] = {}  # by node id

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        items = {gate.case: item for item in session.items if (gate := case_of(item))}
        if self._devices:  # the user's own tests share the first replica
            users = (item for item in session.items if "trust_model" in getattr(item, "fixturenames", ()))
            self._group_of = dict.fromkeys((item.nodeid for item in users), 0)
        for number, group in enumerate(share_out(list(items), len(self._devices) if self._devices else None)):
            for case in group:
                self._runner.companions[case.id] = group
                self._group_of[items[case].nodeid] = number
        for item in session.items:
            if item.nodeid in self._group_of:
                item.add_marker(pytest.mark.xdist_group(f"trust-{self._group_of[item.nodeid]}"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._devices and len(self._devices) > 1 and item.nodeid in self._group_of:
            self._runner.run.move_to(self._devices[self._group_of[item.nodeid]])

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        # The controller ends the run in a store that it shares, and cannot reach another host's.
        finished = self._input[OWN_STORE] and exitstatus != pytest.ExitCode.INTERRUPTED
        self._runner.run.answers.close(finished=finished)
