"""What the command line selects: by -m, by -k, by paths, and by the gates' node ids."""

import os
import re
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path

import pytest

from pytest_trust.data.sampling import group_by
from pytest_trust.errors import unknown_name
from pytest_trust.keys import GateKey
from pytest_trust.plugin.fixtures import BASELINE_TEST, RUNNER, baseline_tripwire_item, case_of
from pytest_trust.plugin.startup import SUITE, expanded
from pytest_trust.resources import shipped_folder
from pytest_trust.run.gating.check import Check
from pytest_trust.run.planning.catalogue import named_in
from pytest_trust.run.settings import Settings
from pytest_trust.tasks.declarations import Task
from pytest_trust.tasks.registry import Origin, Registry


def wanted_names(expression: str | None) -> list[str]:
    """Returns the names in -m or -k that are not negated. A misspelt negated one only selects more."""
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


def check_markers(config: pytest.Config) -> None:
    """Refuses unknown markers: `-m "fairness or privcy"` would run fairness alone, and could pass."""
    known = {re.split(r"[:(]", line)[0].strip() for line in config.getini("markers")}
    for name in wanted_names(config.option.markexpr):
        if name not in known:
            raise unknown_name("marker", name, known)


def file_id(origin: Origin) -> str:
    return f"{SUITE}/{origin.name.replace('.', '_')}.py"


def function_name(task: Task) -> str:
    name = getattr(task.gates, "__name__", "")
    return name if name.startswith("test_") else f"test_{task.marker}"


def _as_node_id(argument: str, config: pytest.Config, registry: Registry) -> tuple[str, bool]:
    """Returns the node id of the gates that an argument names, if any, and whether pytest collects it too.

    pytest prints ids from its root or from the current folder. An IDE gives the file that declares the task.
    """
    file, separator, rest = argument.partition("::")
    path = (config.invocation_params.dir / file).resolve()
    names = (Path(file), Path(os.path.relpath(path, config.rootpath.resolve())))
    if path == shipped_folder("suites").resolve() or (Path(SUITE) in names and not path.exists()):
        return SUITE + separator + rest, False
    by_origin = group_by(registry.tasks.values(), registry.origin)
    origin = next((place for place in by_origin if place.path == path or Path(file_id(place)) in names), None)
    if origin is None:
        return "", True
    node_id = file_id(origin) + separator + rest
    if not (path.suffix == ".py" and path.exists()) or (origin.built_in and origin.path == path):
        return node_id, False
    if not rest:  # the user's file can hold tests too
        return node_id, True
    is_gate = rest.partition("[")[0] in (BASELINE_TEST, *map(function_name, by_origin[origin]))
    return (node_id, False) if is_gate else ("", True)


def _of_tasks(names: Iterable[str], registry: Registry) -> set[str]:
    return {name for name in names if GateKey.parse(name).task in registry.tasks}


def _is_under(item: pytest.Item, node_ids: Iterable[str]) -> bool:
    return any(re.match(rf"{re.escape(node_id)}($|/|::|\[)", item.nodeid) for node_id in node_ids)


class Selection:
    """Selects the gates. Typed files and node ids run alone; folders and addopts' paths, beside the suite."""

    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        registry, options = settings.registry, config.option
        self._keywords = wanted_names(options.keyword)
        self._only = () if options.markexpr or options.keyword else settings.selection
        self.node_ids: list[str] = []  # with any, the suite has only these gates
        self._required: list[str] = []  # the node ids that must match a gate
        self.paths: list[str] | None = None  # what pytest collects, where there are arguments
        self.is_narrowed = False
        # -k matches parts of names, so only a task's whole name there asks for it.
        asked = named_in([*self._keywords, *wanted_names(options.markexpr)], registry)
        self.named = named_in([*wanted_names(options.markexpr), *self._only], registry)
        self.named |= _of_tasks(asked, registry)
        if config.args_source is pytest.Config.ArgsSource.ARGS:
            asks_for_gates = not asked.isdisjoint([*registry.tasks, *registry.dimensions, "trust"])
            has_flags = "task" in settings.flagged or "only" in settings.flagged
            self._read_arguments(config, registry, asks_for_gates or has_flags)
        gate_ids = (node_id.partition("[")[2].removesuffix("]") for node_id in self.node_ids)
        self.named |= _of_tasks(named_in(gate_ids, registry), registry)

    def _read_arguments(self, config: pytest.Config, registry: Registry, asks_for_gates: bool) -> None:
        command_line = expanded(config.invocation_params.args)
        typed = [argument for argument in config.args if argument in command_line]
        meanings = {argument: _as_node_id(argument, config, registry) for argument in config.args}
        self.is_narrowed = bool(typed) and all(
            meanings[argument][0]
            or "::" in argument
            or ((config.invocation_params.dir / argument).is_file() and not asks_for_gates)
            for argument in typed
        )
        self.paths = []
        for argument in typed if self.is_narrowed else config.args:
            node_id, is_path = meanings[argument]
            if is_path:
                self.paths.append(argument)
            elif node_id:
                self._required.append(node_id)
            if node_id and self.is_narrowed:
                self.node_ids.append(node_id)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        runner, collected = config.stash[RUNNER], _by_case(items)
        catalogue = runner.run.catalogue
        if self._only:
            chosen = set(catalogue.select(only=self._only))
            others = [item for case, item in collected.items() if case not in chosen]
            _deselect(config, items, [item for item in others if item.nodeid not in self.node_ids])
        yield
        # The baseline's tripwires pool the gates that -m and -k have left.
        left = _by_case(items)
        pooling = {case.id: case for case in catalogue.watching(collected) if case.id in self._keywords}
        pooling |= {case.id: case for case in catalogue.watching(left)}
        unwanted = wanted_names(f"not ({config.option.keyword})")
        dropped = []
        for case in pooling.values():
            pooled = [item for gate, item in (*collected.items(), *left.items()) if gate.spec in case.specs]
            items.append(baseline_tripwire_item(case, beside=pooled[-1]))
            if case.id in unwanted or items[-1].nodeid.startswith(tuple(config.option.deselect or ())):
                dropped.append(items[-1])
        for node_id in self._required:
            if not any(_is_under(item, [node_id]) for item in (*collected.values(), *items)):
                runner.usage_error = _not_found(node_id, collected)
                items.clear()
                raise pytest.UsageError(runner.usage_error)
        if self.node_ids:
            dropped += [item for item in _by_case(items).values() if not _is_under(item, self.node_ids)]
        _deselect(config, items, dropped)


def _by_case(items: Iterable[pytest.Item]) -> dict[Check, pytest.Item]:
    return {case: item for item in items if (case := case_of(item))}


def _deselect(config: pytest.Config, items: list[pytest.Item], dropped: Sequence[pytest.Item]) -> None:
    if dropped:
        config.hook.pytest_deselected(items=list(dict.fromkeys(dropped)))
        items[:] = [item for item in items if item not in dropped]


def _not_found(node_id: str, collected: dict[Check, pytest.Item]) -> str:
    for case, item in collected.items():
        if case.problem and node_id.startswith(item.nodeid.removesuffix("]")):
            return f"not found: {node_id}, because {case.problem}"
    return str(unknown_name("gate", node_id, [item.nodeid for item in collected.values()]))
