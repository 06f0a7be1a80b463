"""The gates that a run could measure, and choosing among them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_trust.config.policy import BASELINE, CUSTOM, EVERY_GATE, Policy, Terms, is_baseline, patterns_for
from pytest_trust.config.tasks import TaskOptions
from pytest_trust.config.values import check_points, one_of
from pytest_trust.errors import TrustError, UsageError, about, unknown_name
from pytest_trust.run.planning.metric_gates import metric_gates
from pytest_trust.run.settings import Settings
from pytest_trust.stats.means import Share
from pytest_trust.tasks.context import Context, once
from pytest_trust.tasks.declarations import Task
from pytest_trust.tasks.gates import GateSpec, blaming, require
from pytest_trust.tasks.group_gates import pooled_group_gates
from pytest_trust.tasks.registry import Registry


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


def _gates_of(data: Context, settings: Settings) -> list[GateSpec]:
    task, specs = data.task, _declared_gates(data, data.task)
    options = settings.task_options.get(task.name, TaskOptions())
    if options.scorer and data.registry.table_scorers[data.tables[0].name] not in {
        each.series.scorer for each in specs
    }:
        raise UsageError(f"tasks.{task.name}: scorer would change nothing: this task has scorers of its own.")
    return [*specs, *metric_gates(data, specs, settings.policy, options.positive)]


@once
def _declared_gates(data: Context, task: Task) -> list[GateSpec]:
    with blaming(f"the task {task.name}", UsageError):
        for table in data.tables:
            data.contents(table)
        specs = list(task.gates(data))
        for spec in specs:
            require(f"what the task {task.name} yields", spec, GateSpec, "a GateSpec")
        shares = [each for each in specs if each.in_score and isinstance(each.statistic, Share)]
        specs += pooled_group_gates(shares, task.gaps) if shares and task.gaps else []
        specs = [replace(each, task=task.name, dimension=task.dimension) for each in specs]
    if not specs:
        raise TrustError(f"the data has no rows for {task.name}")
    # Two of one name would be taken for one, and a failing gate could hide behind the other.
    for kind, names in (
        ("gates", [each.id for each in specs]),
        ("series", [each.id for each in {spec.series for spec in specs}]),
    ):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise UsageError(f"the task {task.name} has two {kind} named {repeated[0]}")
    for spec in specs:
        if spec.unit == "points" and spec.threshold.limit is not None and not spec.tripwire:
            with about(spec.id):
                check_points(spec.threshold.side, spec.threshold.limit)
    return specs


def named_in(selection: Iterable[str], registry: Registry) -> set[str]:
    """The dimensions and tasks that some names, markers or gate ids mention."""
    markers = registry.markers()
    firsts = (each.removeprefix(f"{BASELINE}/").split("/")[0] for each in selection)
    return {markers.get(each.replace("-", "_"), each) for each in firsts}


class Catalogue:
    """The tasks of a run and their cases. A task's data is read when its cases are first asked for."""

    def __init__(self, settings: Settings, tasks: Sequence[Context]) -> None:
        self.settings = settings
        self.tasks = {data.task.name: data for data in tasks}
        self._cases: dict[str, list[Case]] = {}

    def cases_of(self, name: str) -> list[Case]:
        if name not in self._cases:
            task = self.tasks[name].task
            try:
                specs = _gates_of(self.tasks[name], self.settings)
            except TrustError as error:
                self._cases[name] = [Case(name, name, task.dimension, problem=error)]
            else:
                prefixes = ("", f"{BASELINE}/") if self.settings.baseline else ("",)
                self._cases[name] = [
                    Case(prefix + spec.id, name, task.dimension, spec)
                    for prefix in prefixes
                    for spec in specs
                    if not (prefix and spec.tripwire)
                ]
        return self._cases[name]

    @cached_property
    def cases(self) -> list[Case]:
        return [case for name in self.tasks for case in self.cases_of(name)]

    def select(self, dimensions: Sequence[str] = (), only: Sequence[str] = ()) -> list[Case]:
        """`only` holds task names or gate ids. A gate brings its comparison with the baseline."""
        registry = self.settings.registry
        for dimension in dimensions:
            one_of("dimension", *registry.dimensions, "all")(dimension)
        wanted = {*dimensions, *(registry.trust_dimensions if "all" in dimensions else ())}
        patterns = {registry.markers().get(name, name) for name in only}
        for pattern in patterns:
            if is_baseline(pattern) and not self.settings.baseline:
                raise UsageError(f"{pattern} is selected, and no baseline is named")
            named = pattern.removeprefix(f"{BASELINE}/").split("/")[0]
            if named != BASELINE and named not in self.tasks:
                raise unknown_name("task", named, self.tasks if self.settings.task else registry.tasks)
            self._gates_matching(pattern)
        named_tasks = {pattern.removeprefix(f"{BASELINE}/").split("/")[0] for pattern in patterns}
        return [
            case
            for name, data in self.tasks.items()
            if not wanted or data.task.dimension in wanted
            if not patterns or named_tasks & {name, BASELINE}
            for case in self.cases_of(name)
            if not patterns
            or not case.spec
            or patterns & {*patterns_for(case.id), *patterns_for(case.spec.id)}
        ]

    def left_out(self, reported: Collection[str], ran: Collection[str]) -> list[str]:
        """Tasks that could have run unasked, and the gates of those that did run, that were not selected."""
        only_vision = all(self.settings.registry.tasks[name].output for name in ran) and ran
        gates = (case.id for name in self.tasks if name in ran for case in self.cases_of(name))
        return [
            *(() if only_vision else self.settings.registry.left_out(ran)),
            *(each for each in gates if each not in reported),
        ]

    def _gates_matching(self, pattern: str) -> list[GateSpec]:
        """Raises for a pattern that the data shows to be wrong. Empty where this run cannot tell."""
        pattern = pattern.removeprefix(f"{BASELINE}/")
        name = pattern.split("/")[0]
        if name not in self.tasks:
            known = (*self.settings.registry.tasks, BASELINE, CUSTOM, EVERY_GATE)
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
            with about(f'{policy.origin}: "{pattern}"'):
                specs = self._gates_matching(pattern)
                limits = policy.rules[pattern].limits if pattern in policy.rules else {}
                margin = pattern in policy.rules and policy.rules[pattern].margin is not None
                if margin and specs and not is_baseline(pattern) and not any(each.tripwire for each in specs):
                    raise UsageError("only a tripwire or a comparison with the baseline has a margin")
                for side, limit in limits.items():
                    _check_limit(side, limit, specs)
                    if pattern == EVERY_GATE and not any(data.task.output for data in self.tasks.values()):
                        check_points(side, limit)


def _check_limit(side: str, limit: float, specs: Sequence[GateSpec]) -> None:
    sided = [spec for spec in specs if spec.threshold.side == side and not spec.tripwire]
    if specs and not sided:
        raise UsageError(
            f"{specs[0].id} has a {'margin' if specs[0].tripwire else specs[0].threshold.side}, not a {side}"
        )
    if sided and all(spec.unit == "points" for spec in sided):
        check_points(side, limit)


def terms_of(spec: GateSpec, policy: Policy) -> Terms:
    if wire := spec.tripwire:
        terms = policy.tripwire_terms(spec.id, spec.threshold, wire.under.threshold.side)
        return replace(terms, gated=terms.gated and wire.blocks)
    return policy.terms(spec.id, spec.threshold)
