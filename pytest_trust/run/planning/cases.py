"""The gates that a run could measure, and choosing among them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_trust.config.policy import (
    ALL_GATES,
    ALL_TASKS,
    BASELINE,
    CONFIDENCE,
    CUSTOM,
    DROPPED_ROWS,
    EVERY_GATE,
    GROUPS,
    SAME_AS,
    Policy,
    Rule,
    Terms,
    compared_in,
    is_baseline,
    is_comparison,
    patterns_for,
)
from pytest_trust.config.tasks import TaskOptions
from pytest_trust.config.values import check_points, one_of
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import TrustError, UsageError, about, unknown_name
from pytest_trust.report.model import Report
from pytest_trust.run.planning.metric_gates import metric_gates
from pytest_trust.run.settings import Settings
from pytest_trust.stats.gaps import GroupGap, MatchedGap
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
    # For a comparison: BASELINE, SAME_AS, or the last segment of the id of one that goes with those.
    comparison: str = ""
    pooled: tuple[GateSpec, ...] = ()  # in place of a spec, for a tripwire over several gates

    @property
    def is_baseline_tripwire(self) -> bool:
        return bool(self.pooled) or self.comparison == GROUPS


def specs_of(cases: Iterable[Case]) -> list[GateSpec]:
    """Each once: a gate and its comparison with the baseline share theirs."""
    return list(dict.fromkeys(spec for case in cases for spec in (case.spec, *case.pooled) if spec))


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
    firsts = (compared_in(each).split("/")[0] for each in selection)
    return {markers.get(each.replace("-", "_"), each) for each in firsts}


class Catalogue:
    """The tasks of a run and their cases. A task's data is read when its cases are first asked for."""

    def __init__(self, settings: Settings, tasks: Sequence[Context], original: Report | None = None) -> None:
        """`original` is the report of --same-as."""
        self.settings, self._original = settings, original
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
                own = [Case(spec.id, name, task.dimension, spec) for spec in specs]
                self._cases[name] = [*own, *self._comparisons([each for each in specs if not each.tripwire])]
        return self._cases[name]

    def _comparisons(self, specs: Sequence[GateSpec]) -> Iterator[Case]:
        def case(kind: str, spec: GateSpec, last: str = "") -> Case:
            name = "/".join(filter(None, [kind, spec.id, last]))
            return Case(name, spec.task, spec.dimension, spec, comparison=last or kind)

        if self.settings.baseline:
            yield from (case(BASELINE, spec) for spec in specs)
            yield from (
                case(BASELINE, each, GROUPS)
                for each in specs
                if type(each.statistic) in (MatchedGap, GroupGap)
            )
        if self.settings.same_as:
            # Agreement is about the replies, whichever gates read them.
            for spec, *_ in group_by(specs, lambda each: each.series).values():
                if not spec.observational:
                    yield case(SAME_AS, spec)
                    before = self._original.observations.get(spec.series.id, ()) if self._original else ()
                    if before and all(each.confidence is not None for each in before):
                        yield case(SAME_AS, spec, CONFIDENCE)

    def watching(self, selected: Iterable[Case]) -> list[Case]:
        """The baseline's tripwires over several gates. They come with those, however they are selected."""
        policy, compared = self.settings.policy, [each for each in selected if each.comparison == BASELINE]
        specs = specs_of(each for each in compared if policy.baseline_terms(each.id).can_block)
        shares = [each for each in specs if each.in_score and isinstance(each.statistic, Share)]
        tasks = group_by(shares, lambda each: each.task)
        cases = [
            Case(
                f"{BASELINE}/{name}/{ALL_GATES}", name, some[0].dimension, None, None, ALL_GATES, tuple(some)
            )
            for name, some in tasks.items()
            if len(some) > 1
        ]
        own_data = [
            each for each in specs if not each.series.data.contents(each.series.data.tables[0]).generated
        ]
        for last, pooled in ((ALL_TASKS, shares if len(tasks) > 1 else []), (DROPPED_ROWS, own_data)):
            cases += [Case(f"{BASELINE}/{last}", "", "", None, None, last, tuple(pooled))] if pooled else []
        return cases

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
            kind, named = pattern.split("/")[0], compared_in(pattern).split("/")[0]
            if is_comparison(pattern) and kind not in self.settings.references:
                raise UsageError(f"{pattern} is selected, and no {kind} is named")
            if named and named not in self.tasks:
                raise unknown_name("task", named, self.tasks if self.settings.task else registry.tasks)
            self._gates_matching(pattern)
        # A tripwire over several gates is selected by selecting those.
        patterns = {
            re.sub(f"/({ALL_GATES}|{ALL_TASKS}|{DROPPED_ROWS})$", "", each) if is_baseline(each) else each
            for each in patterns
        }
        named_tasks = {compared_in(pattern).split("/")[0] for pattern in patterns}
        selected = [
            case
            for name, data in self.tasks.items()
            if not wanted or data.task.dimension in wanted
            if not patterns or named_tasks & {name, ""}
            for case in self.cases_of(name)
            if not patterns
            or not case.spec
            or patterns & {*patterns_for(case.id), *patterns_for(case.spec.id)}
        ]
        return [*selected, *self.watching(selected)]

    def left_out(self, reported: Collection[str], ran: Collection[str]) -> list[str]:
        """Tasks that could have run unasked, and the gates of those that did run, that were not selected."""
        only_vision = all(self.settings.registry.tasks[name].output for name in ran) and ran
        gates = (case.id for name in self.tasks if name in ran for case in self.cases_of(name))
        return [
            *(() if only_vision else self.settings.registry.left_out(ran, self.tasks)),
            *(each for each in gates if each not in reported),
        ]

    def _gates_matching(self, pattern: str) -> list[GateSpec]:
        """Raises for a pattern that the data shows to be wrong. Empty where this run cannot tell."""
        pattern = compared_in(pattern) or BASELINE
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
            name, rule = compared_in(pattern), policy.rules.get(pattern)
            if (
                is_comparison(pattern)
                and name not in self.settings.registry.tasks
                and "/" not in name
                and rule
                and rule.report
            ):
                continue  # a task that only the earlier report has
            with about(f'{policy.origin}: "{pattern}"'):
                specs = self._gates_matching(pattern)
                if pattern.split("/")[0] == SAME_AS:  # its gates have a min on agreement and a max on drift
                    for side, limit in policy.rules.get(pattern, Rule()).limits.items():
                        check_points(side, limit)
                    continue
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
