"""Every declaration of a run: from `suites/`, from installed plugins and from those in the config."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_trust.config import values
from pytest_trust.config.policy import Threshold
from pytest_trust.data.contents import Query
from pytest_trust.data.datasets import DATASETS, Dataset
from pytest_trust.data.items import Table
from pytest_trust.errors import ModelError, UsageError, about
from pytest_trust.keys import COMPARISONS, CUSTOM
from pytest_trust.models.custom.code import UserCode
from pytest_trust.models.custom.hashing import module_file
from pytest_trust.models.protocol import Backend
from pytest_trust.models.resolve import BACKENDS
from pytest_trust.resources import shipped_folder
from pytest_trust.tasks.asking import Asking
from pytest_trust.tasks.declarations import Dial, Dimension, Parser, Perturbation, Section, Task
from pytest_trust.tasks.gates import Scorer, blaming, require

ENTRY_POINT_GROUP = "pytest_trust"
REPORT_HOOK = "pytest_trust_report"
_SUITES = "pytest_trust_suites"  # a name of its own, since the user may have a `suites` too
_KINDS: dict[type, str] = {
    Dimension: "dimensions", Task: "tasks", Perturbation: "perturbations", Dial: "dials",
    Scorer: "scorers", Dataset: "datasets", Backend: "backends", Parser: "parsers", Section: "sections",
}  # fmt: skip
# Tasks and dimensions are markers, and the first segments of ids.
_RESERVED = (
    *(comparison.replace("-", "_") for comparison in COMPARISONS),
    CUSTOM,
    "control",
    "all",
    "trust",
    "and",
    "or",
    "not",
    "skip",
    "xfail",
)


@dataclass(frozen=True)
class Origin:
    name: str  # of the module
    path: Path
    built_in: bool = False


def _name_of(declared: Any) -> str:
    return declared.prefix if isinstance(declared, Backend) else declared.name


@dataclass
class Registry:
    dimensions: dict[str, Dimension] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)  # in the order of their dimensions
    perturbations: dict[str, Perturbation] = field(default_factory=dict)
    dials: dict[str, Dial] = field(default_factory=dict)
    scorers: dict[str, Scorer] = field(default_factory=dict)
    parsers: dict[str, Parser] = field(default_factory=dict)
    sections: dict[str, Section] = field(default_factory=dict)
    datasets: dict[str, Dataset] = field(default_factory=dict)  # a plugin's come first
    backends: dict[str, Backend] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)  # all but those of annotated people
    # What the config sets for a table: how its rows are asked, and how they are scored.
    asking: dict[str, Asking] = field(default_factory=dict)
    sizes: dict[str, int | None] = field(default_factory=dict)  # a table's own n
    table_scorers: dict[str, Scorer] = field(default_factory=dict)
    origins: dict[tuple[type, str], Origin] = field(default_factory=dict)  # by kind and name
    report_hooks: dict[Origin, Callable[..., object]] = field(default_factory=dict)

    def origin(self, declared: object) -> Origin:
        return self.origins[type(declared), _name_of(declared)]

    @property
    def trust_dimensions(self) -> list[str]:
        """The five that make the Trust Score. Any others stand beside them."""
        return [
            name
            for name, dimension in self.dimensions.items()
            if dimension.in_trust_score and self.origin(dimension).built_in
        ]

    def add(self, source: object, origin: Origin) -> None:
        """Registers a declaration, or those at the top of a module, alone or in a list or dictionary."""
        named = vars(source).values() if isinstance(source, ModuleType) else [source]
        held = (list(value.values()) if isinstance(value, dict) else value for value in named)
        listed = (
            entry for value in held for entry in (value if isinstance(value, list | tuple) else [value])
        )
        found = [entry for entry in listed if type(entry) in _KINDS]
        if not found and not origin.built_in and origin not in self.report_hooks:
            raise UsageError("it declares nothing. Give each declaration a name at the top of the module.")
        for declared in found:
            self._add(declared, origin)

    def _add(self, declared: Any, origin: Origin) -> None:
        name = _name_of(declared)
        kind, known = type(declared).__name__.lower(), getattr(self, _KINDS[type(declared)])
        if known.get(name) is declared:  # imported from the module that declares it
            return
        if not isinstance(declared, Scorer | Section) and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]+", name):
            raise UsageError(
                f"the {kind} {name!r} needs a name of letters, digits, - and _: two or more, a letter first"
            )
        if name in known:
            raise UsageError(f"the {kind} {name!r} is already declared in {self.origin(known[name]).name}")
        if isinstance(declared, Task):
            with about(f"the task {name!r}"):
                _check_fields(declared)
        if isinstance(declared, Task | Dimension):
            if name.replace("-", "_") in (*_RESERVED, *self.markers()):
                raise UsageError(f"the name of the {kind} {name!r} is taken")
            for table in declared.tables if isinstance(declared, Task) and not declared.annotated else ():
                if self.tables.setdefault(table.name, table) != table:
                    raise UsageError(
                        f"the task {name!r} declares the table {table.name!r} in another way than before"
                    )
        known[name], self.origins[type(declared), name] = declared, origin

    def change(self, task: Task, **changes: Any) -> None:
        self.tasks[task.name] = replace(task, **changes)

    def markers(self) -> dict[str, str]:
        """Maps each pytest marker to the name of the dimension or task that it selects."""
        return {name.replace("-", "_"): name for name in (*self.dimensions, *self.tasks)}

    def added(self) -> list[str]:
        """Returns a line of text for each declaration that a plugin added."""
        every = (
            (kind, name, self.origin(declared))
            for kind, known in _KINDS.items()
            for name, declared in getattr(self, known).items()
        )
        return [
            f"{kind.__name__.lower()} {name}, in {origin.name}"
            for kind, name, origin in every
            if not origin.built_in
        ]

    def dataset_for(self, query: Query, table: Table) -> Dataset | None:
        with blaming(f"looking for the table {table.name}", UsageError):
            return next((dataset for dataset in self.datasets.values() if dataset.has(query, table)), None)

    def left_out(self, ran: Collection[str], offered: Collection[str] = ()) -> list[str]:
        """Returns the tasks that should have run and did not. `offered` are those that the data serves."""
        return [
            name
            for name, task in self.tasks.items()
            if name not in ran and task.runs != "named"
            if task.runs == "always"
            or name in offered
            or (task.runs == "with_data" and not self.origin(task).built_in)
        ]

    def of_the_first_release(self) -> set[str]:
        """Returns the tasks of the first release. A baseline may be older than any other task."""
        return {
            name
            for name, task in self.tasks.items()
            if self.origin(task).built_in and (task.runs == "always" or task.annotated)
        }

    def settle(self) -> "Registry":
        """Checks what the tasks refer to, and sorts the declarations, once all have been added."""
        order = list(self.dimensions)
        for task in self.tasks.values():
            with about(f"{self.origin(task).name}: the task {task.name!r}"):
                values.one_of("dimension", *order)(task.dimension)
                values.one_of("score", "mean", "pooled", "worst")(task.score)
                values.one_of("value of runs", "always", "with_data", "on_starter", "named")(task.runs)
        self.tasks = dict(sorted(self.tasks.items(), key=lambda pair: order.index(pair[1].dimension)))
        self.datasets = dict(sorted(self.datasets.items(), key=lambda pair: self.origin(pair[1]).built_in))
        return self


@cache
def built_in() -> Registry:
    registry, folder = Registry(), shipped_folder("suites").resolve()
    sys.modules[_SUITES] = package = ModuleType(_SUITES)
    package.__path__ = [str(folder)]
    registry.add([*DATASETS, *BACKENDS], Origin("pytest_trust", Path(__file__), built_in=True))
    for path in sorted(folder.glob("*.py")):
        registry.add(import_module(f"{_SUITES}.{path.stem}"), Origin(path.stem, path, built_in=True))
    return registry.settle()


def load_registry(plugins: Iterable[Path | str] = ()) -> Registry:
    """Returns a new registry with the plugins loaded, so that one run's plugins never reach another."""
    registry = Registry(**{name: dict(known) for name, known in vars(built_in()).items()})
    installed = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name)
    places = [*((entry.module, entry.attr or "") for entry in installed), *((place, "") for place in plugins)]
    for place, attribute in dict.fromkeys(places):
        with about(f"the plugin {place}"):
            path = place if isinstance(place, Path) else module_file(place, [Path.cwd()], installed=True)
            if path is None or not path.is_file():
                raise UsageError("there is no such file or module")
            module = "" if isinstance(place, Path) else place
            try:
                loaded = UserCode("it", path.resolve(), module, attribute).run()
            except ModelError as error:
                raise UsageError(str(error)) from error
            origin = Origin(module or path.stem, path.resolve())
            if hook := getattr(sys.modules[module] if attribute else loaded, REPORT_HOOK, None):
                _check_hook(hook)
                registry.report_hooks[origin] = hook
            registry.add(loaded, origin)
            _check_all_are_assigned(path)
            if isinstance(loaded, ModuleType):
                _check_no_task_is_overlooked(loaded, registry)
    return registry.settle()


def _check_hook(hook: Callable[..., object]) -> None:
    require(REPORT_HOOK, hook, Callable, "a function")
    if inspect.iscoroutinefunction(hook) or inspect.isgeneratorfunction(hook):
        raise UsageError(f"{REPORT_HOOK} must be a plain function, without async or yield")
    for name, parameter in inspect.signature(hook).parameters.items():
        is_needed = parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
        if is_needed and name not in ("report", "config"):
            raise UsageError(f"{REPORT_HOOK} can take `report` and `config`, and not `{name}`")


def _check_fields(task: Task) -> None:
    require("its tables", task.tables, list | tuple, "a list")
    if not task.tables:
        raise UsageError("it needs a table")
    for table in task.tables:
        require("each of its tables", table, Table, "a Table(name)")
        require(f"the needs of {table.name}", table.needs, list | tuple, 'a tuple such as ("total",)')
    require("its gates", task.gates, Callable, "a function")
    require("its gaps", task.gaps, Threshold | None, "at_most(...) or None")


def _check_all_are_assigned(path: Path) -> None:
    """Raises UsageError for a declaration that is never assigned, which would silently not run."""
    kinds = {kind.__name__ for kind in _KINDS}
    for node in ast.walk(ast.parse(path.read_bytes())) if path.suffix == ".py" else ():
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            kind = ast.unparse(node.value.func).rpartition(".")[2]
            if kind in kinds:
                raise UsageError(f"the {kind} in line {node.lineno} has no name. Write NAME = {kind}(...).")


def _tasks_within(value: object, depth: int = 3) -> Iterator[Task]:
    if isinstance(value, Task):
        yield value
    elif depth and isinstance(value, dict | list | tuple | set | frozenset):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _tasks_within(entry, depth - 1)


def _check_no_task_is_overlooked(module: ModuleType, registry: Registry) -> None:
    """Raises UsageError for tasks that are held where `Registry.add` does not look, and so would not run."""
    for name, value in vars(module).items():
        if inspect.isgenerator(value) and inspect.getgeneratorstate(value) == inspect.GEN_CREATED:
            raise UsageError(f"{name} is a generator, so a task in it would not run. Make it a list.")
        for task in _tasks_within(value):
            if task.name not in registry.tasks:
                raise UsageError(
                    f"the task {task.name!r} would not run. Make {name} a Task, or one flat list of them."
                )
