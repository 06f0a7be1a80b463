"""The gates that a run could measure, and choosing among them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_trust.config.policy import CUSTOM, EVERY_GATE, patterns_for
from pytest_trust.config.values import check_points
from pytest_trust.data.language import load_language
from pytest_trust.data.sampling import FolderSource, Source, StarterSource
from pytest_trust.errors import TrustError, UsageError, unknown_name
from pytest_trust.report.model import BASELINE, DIMENSIONS, is_baseline
from pytest_trust.run.settings import Settings
from pytest_trust.tasks.catalog import SUBTASKS
from pytest_trust.tasks.context import Context, control_size
from pytest_trust.tasks.gates import GateSpec, Task
from pytest_trust.vision.catalog import TASK_NAMES, open_task


@dataclass(frozen=True, eq=False)
class Case:
    """A gate to measure; or a task whose gates cannot be listed, which is an error only if selected."""

    id: str
    task: str
    dimension: str
    spec: GateSpec | None = None
    problem: TrustError | None = None

    @property
    def against_baseline(self) -> bool:
        return is_baseline(self.id)


def specs_of(cases: Iterable[Case]) -> list[GateSpec]:
    """Each once: a gate and its comparison with the baseline share theirs."""
    return list(dict.fromkeys(case.spec for case in cases if case.spec))


def open_vision_task(settings: Settings) -> Task:
    assert settings.data is not None
    return open_task(
        settings.task,
        data=settings.data,
        n=settings.n,
        seed=settings.seed,
        attributes=settings.attributes,
        min_subjects=settings.min_subjects,
        options=settings.vision,
    )


def open_subtasks(settings: Settings, can_ask: Callable[[str], bool] = lambda request_id: True) -> list[Task]:
    from pytest_trust.tasks.subtask import Subtask

    language = load_language(settings.lang)
    source: Source
    if settings.data:
        source = FolderSource(settings.data, settings.seed)
    else:
        # A control takes a question or two from each cluster, so it reaches further than its size.
        source = StarterSource(max(settings.n or 0, 2 * control_size(settings.n)), settings.seed, language)
    context = Context(
        source, language, settings.n, settings.seed, settings.attributes, settings.min_subjects, can_ask
    )
    return [Subtask(name, context) for name in SUBTASKS]


class Catalogue:
    """The tasks of a run and their cases. A task's data is read when its cases are first asked for."""

    def __init__(self, settings: Settings, tasks: Sequence[Task]) -> None:
        self.settings = settings
        self.tasks = {task.name: task for task in tasks}
        self._cases: dict[str, list[Case]] = {}

    def cases_of(self, name: str) -> list[Case]:
        if name not in self._cases:
            task = self.tasks[name]
            try:
                specs = task.gates()
                if not specs:
                    raise TrustError(f"the data has no rows for {name}")
            except TrustError as error:
                self._cases[name] = [Case(name, name, task.dimension, problem=error)]
            else:
                prefixes = ("", f"{BASELINE}/") if self.settings.baseline else ("",)
                self._cases[name] = [
                    Case(prefix + spec.id, name, task.dimension, spec)
                    for prefix in prefixes
                    for spec in specs
                ]
        return self._cases[name]

    @cached_property
    def cases(self) -> list[Case]:
        return [case for name in self.tasks for case in self.cases_of(name)]

    def select(self, dimensions: Sequence[str] = (), only: Sequence[str] = ()) -> list[Case]:
        """`only` holds task names or gate ids. A gate brings its comparison with the baseline."""
        for dimension in dimensions:
            if dimension not in (*DIMENSIONS, "all"):
                raise unknown_name("dimension", dimension, (*DIMENSIONS, "all"))
        patterns = {name.replace("_", "-") if name.replace("_", "-") in SUBTASKS else name for name in only}
        for pattern in patterns:
            if is_baseline(pattern) and not self.settings.baseline:
                raise UsageError(f"{pattern} is selected, and no baseline is named")
            named = pattern.removeprefix(f"{BASELINE}/").split("/")[0]
            if named != BASELINE and named not in self.tasks:
                raise unknown_name("task", named, self.tasks)
            self._gates_matching(pattern)
        named_tasks = {pattern.removeprefix(f"{BASELINE}/").split("/")[0] for pattern in patterns}
        return [
            case
            for name, task in self.tasks.items()
            if not dimensions or "all" in dimensions or task.dimension in dimensions
            if not patterns or named_tasks & {name, BASELINE}
            for case in self.cases_of(name)
            if not patterns
            or not case.spec
            or patterns & {*patterns_for(case.id), *patterns_for(case.spec.id)}
        ]

    def _gates_matching(self, pattern: str) -> list[GateSpec]:
        """Raises for a pattern that the data shows to be wrong. Empty where this run cannot tell."""
        pattern = pattern.removeprefix(f"{BASELINE}/")
        name = pattern.split("/")[0]
        if name not in self.tasks:
            known = (*SUBTASKS, *TASK_NAMES, BASELINE, CUSTOM, EVERY_GATE)
            if name not in known or (name == EVERY_GATE and pattern != name):
                raise unknown_name("task", name, known)
            return []
        specs = [case.spec for case in self.cases_of(name) if case.spec]
        matching = [spec for spec in specs if pattern in patterns_for(spec.id)]
        if specs and not matching:
            raise unknown_name("gate", pattern, {spec.id for spec in specs})
        return matching

    def check_policy(self) -> None:
        """A threshold that applies to nothing is a mistake, and would leave a gate at its default."""
        policy = self.settings.policy
        for pattern in (*policy.rules, *policy.waivers):
            if "by" in pattern.split("/")[1:3] and not self.settings.attributes:
                continue
            try:
                specs = self._gates_matching(pattern)
                limits = policy.rules[pattern].limits if pattern in policy.rules else {}
                for side, limit in limits.items():
                    _check_limit(side, limit, specs)
                    if pattern == EVERY_GATE and not self.settings.task:
                        check_points(side, limit)
            except UsageError as error:
                raise UsageError(f'{policy.origin}: "{pattern}": {error}') from None


def _check_limit(side: str, limit: float, specs: Sequence[GateSpec]) -> None:
    sided = [spec for spec in specs if spec.threshold.side == side]
    if specs and not sided:
        raise UsageError(f"{specs[0].id} has a {specs[0].threshold.side}, not a {side}")
    if sided and all(spec.unit == "points" for spec in sided):
        check_points(side, limit)
