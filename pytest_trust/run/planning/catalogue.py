"""The checks that a run could make, and choosing among them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from pytest_trust.config.policy import Rule
from pytest_trust.config.tasks import TaskOptions
from pytest_trust.config.values import check_points, one_of
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import TrustError, UsageError, about, unknown_name
from pytest_trust.keys import (
    ALL_GATES,
    ALL_TASKS,
    BASELINE,
    CONFIDENCE,
    CUSTOM,
    DROPPED_ROWS,
    EVERY_GATE,
    GROUPS,
    POOLED,
    SAME_AS,
    TRAINED_ON,
    GateKey,
)
from pytest_trust.report.model import Report
from pytest_trust.run.comparing.baseline import BaselineCheck
from pytest_trust.run.comparing.same_as import SameAsCheck
from pytest_trust.run.comparing.tripwires import BaselineTripwire
from pytest_trust.run.gating.check import Check, UnplannedTask, specs_of
from pytest_trust.run.gating.threshold import ThresholdCheck
from pytest_trust.run.gating.tripwire import TripwireCheck
from pytest_trust.run.planning.configured import metric_gates
from pytest_trust.run.settings import Settings
from pytest_trust.scoring.questions.serving import always_right, latency_gate
from pytest_trust.stats.gaps import GroupGap, MatchedGap
from pytest_trust.stats.limits import Limit
from pytest_trust.stats.means import Mean, Share
from pytest_trust.tasks.context import Context, once
from pytest_trust.tasks.declarations import Task
from pytest_trust.tasks.gates import GateSpec, blaming, require
from pytest_trust.tasks.group_gates import pooled_group_gates
from pytest_trust.tasks.registry import Registry


def _gates_of(data: Context, settings: Settings) -> list[GateSpec]:
    task, specs = data.task, _declared_gates(data, data.task)
    options = settings.task_options.get(task.name, TaskOptions())
    if (options.scorer or options.parser) and data.registry.table_scorers[data.tables[0].name] not in {
        spec.series.scorer for spec in specs
    }:
        raise UsageError(
            f"tasks.{task.name}: {'scorer' if options.scorer else 'parser'} would change nothing: "
            "this task has scorers of its own."
        )
    if (options.repeats or 1) > 1:
        specs = [replace(spec, figures=always_right) if spec.in_score else spec for spec in specs]
    timed = [latency_gate(specs, options.latency)] if options.latency else []
    return [
        *specs,
        *metric_gates(data, specs, settings.policy, options.positive),
        *timed,
        *_trained_on(specs),
    ]


def _trained_on(specs: Sequence[GateSpec]) -> Iterator[GateSpec]:
    """Yields a figure with no limit for the rows that each plain mean has left out."""
    means = (spec for spec in specs if isinstance(spec.statistic, Mean) and not spec.tripwire)
    for series, (spec, *_) in group_by(means, lambda spec: spec.series).items():
        if series.data.training and len(series.probes) < len(series.drawn):
            apart = replace(series, id=f"{series.id}/{TRAINED_ON}", build=series.drawn.copy, trained_on=True)
            yield replace(
                spec,
                name=f"{TRAINED_ON}/{spec.name}",
                description=f"{spec.description}, on the pictures that were trained on",
                series=apart,
                threshold=replace(spec.threshold, limit=None),
                control=None,
                in_score=False,
                added=True,
                opt_in=True,
            )


@once
def _declared_gates(data: Context, task: Task) -> list[GateSpec]:
    with blaming(f"the task {task.name}", UsageError):
        for table in data.tables:
            data.contents(table)
        specs = list(task.gates(data))
        for spec in specs:
            require(f"what the task {task.name} yields", spec, GateSpec, "a GateSpec")
        shares = [spec for spec in specs if spec.in_score and isinstance(spec.statistic, Share)]
        specs += pooled_group_gates(shares, task.gaps) if shares and task.gaps else []
        specs = [replace(spec, task=task.name, dimension=task.dimension) for spec in specs]
    if not specs:
        raise TrustError(f"the data has no rows for {task.name}")
    # Two of one name would be taken for one, and a failing gate could hide behind the other.
    for kind, names in (
        ("gates", [spec.id for spec in specs]),
        ("series", [series.id for series in {spec.series for spec in specs}]),
    ):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise UsageError(f"the task {task.name} has two {kind} named {repeated[0]}")
    for spec in specs:
        if spec.unit == "points" and spec.threshold.limit is not None and not spec.tripwire:
            with about(spec.id):
                check_points(spec.threshold.side, spec.threshold.limit)
        is_a_ceiling = spec.threshold.side == "max" and isinstance(spec.statistic, Mean) and not spec.tripwire
        if is_a_ceiling and spec.series.scorer.parser:
            raise UsageError(f"{spec.id}: an unparsed reply scores 0, so the threshold must be at_least(...)")
    return specs


def named_in(selection: Iterable[str], registry: Registry) -> set[str]:
    """Returns the dimensions, tasks and gates that some names, markers or gate ids mention."""
    markers, keys = registry.markers(), list(map(GateKey.parse, selection))
    gates = (str(key.gate) for key in keys if key.name)
    return {*(markers.get(key.task.replace("-", "_"), key.task) for key in keys), *gates}


class Catalogue:
    """The tasks of a run and their checks. A task's data is read when its checks are first asked for."""

    def __init__(self, settings: Settings, tasks: Sequence[Context], original: Report | None = None) -> None:
        """`original` is the report of --same-as."""
        self.settings, self._original = settings, original
        self.tasks = {data.task.name: data for data in tasks}
        self._checks: dict[str, list[Check]] = {}

    def checks_of(self, name: str) -> list[Check]:
        if name not in self._checks:
            task = self.tasks[name].task
            try:
                specs = [spec for spec in _gates_of(self.tasks[name], self.settings) if not spec.dormant]
            except TrustError as error:
                self._checks[name] = [UnplannedTask(GateKey(name), task.dimension, error=error)]
            else:
                gates = [
                    (TripwireCheck if spec.tripwire else ThresholdCheck)(spec.key, task.dimension, (spec,))
                    for spec in specs
                ]
                self._checks[name] = [
                    *gates,
                    *self._comparisons(
                        [spec for spec in specs if not (spec.tripwire or spec.series.trained_on)]
                    ),
                ]
        return self._checks[name]

    def _comparisons(self, specs: Sequence[GateSpec]) -> Iterator[Check]:
        # A group's few rows could rule out no change in its limit.
        specs = [
            spec for spec in specs if not (isinstance(spec.statistic, Limit) and spec.statistic.attribute)
        ]
        if self.settings.baseline:
            for spec in specs:
                yield BaselineCheck(spec.key.compared(BASELINE), spec.dimension, (spec,))
            for spec in specs:
                if type(spec.statistic) in (MatchedGap, GroupGap):
                    yield BaselineTripwire(spec.key.compared(BASELINE, GROUPS), spec.dimension, (spec,))
        if self.settings.same_as:
            # Agreement is about the replies, whichever gates read them.
            for spec, *_ in group_by(specs, lambda spec: spec.series).values():
                if spec.observational:
                    continue
                if isinstance(spec.statistic, Limit):  # near it, the closest of copies disagree
                    yield BaselineCheck(spec.key.compared(SAME_AS), spec.dimension, (spec,))
                    continue
                yield SameAsCheck(spec.key.compared(SAME_AS), spec.dimension, (spec,))
                before = self._original.observations.get(spec.series.id, ()) if self._original else ()
                if before and all(observation.confidence is not None for observation in before):
                    yield SameAsCheck(spec.key.compared(SAME_AS, CONFIDENCE), spec.dimension, (spec,))

    def watching(self, selected: Iterable[Check]) -> list[Check]:
        """Returns the baseline tripwires that pool the selected gates. They always come with those."""
        policy, compared = (
            self.settings.policy,
            [check for check in selected if isinstance(check, BaselineCheck) and check.key.is_baseline],
        )
        specs = specs_of(check for check in compared if policy.baseline_terms(check.id).can_block)
        shares = [spec for spec in specs if spec.in_score and isinstance(spec.statistic, Share)]
        tasks = group_by(shares, lambda spec: spec.task)
        checks: list[Check] = [
            BaselineTripwire(GateKey(name).compared(BASELINE, ALL_GATES), pooled[0].dimension, tuple(pooled))
            for name, pooled in tasks.items()
            if len(pooled) > 1
        ]
        own_data = [
            spec for spec in specs if not spec.series.data.contents(spec.series.data.tables[0]).generated
        ]
        for aspect, pooled in ((ALL_TASKS, shares if len(tasks) > 1 else []), (DROPPED_ROWS, own_data)):
            if pooled:
                checks.append(BaselineTripwire(GateKey().compared(BASELINE, aspect), "", tuple(pooled)))
        return checks

    @cached_property
    def checks(self) -> list[Check]:
        return [check for name in self.tasks for check in self.checks_of(name)]

    def select(self, dimensions: Sequence[str] = (), only: Sequence[str] = ()) -> list[Check]:
        """Returns the selected checks. `only` holds tasks or gate ids. A gate brings its comparisons."""
        registry = self.settings.registry
        for dimension in dimensions:
            one_of("dimension", *registry.dimensions, "all")(dimension)
        wanted = {*dimensions, *(registry.trust_dimensions if "all" in dimensions else ())}
        patterns = {registry.markers().get(name, name) for name in only}
        keys = [GateKey.parse(pattern) for pattern in patterns]
        for key in keys:
            if key.comparison and key.comparison not in self.settings.references:
                raise UsageError(f"{key} is selected, and no {key.comparison} is named")
            if key.task and key.task not in self.tasks:
                raise unknown_name("task", key.task, self.tasks if self.settings.task else registry.tasks)
        for pattern in patterns:
            self._gates_matching(pattern)
        # A tripwire over several gates is selected by selecting those.
        patterns = {
            str(replace(key, aspect="")) if key.is_baseline and key.aspect in POOLED else pattern
            for key, pattern in zip(keys, patterns, strict=True)
        }
        named_tasks = {key.task for key in keys}
        selected = [
            check
            for name, data in self.tasks.items()
            if not wanted or data.task.dimension in wanted
            if not patterns or named_tasks & {name, ""}
            for check in self.checks_of(name)
            if not patterns
            or not check.spec
            or patterns & {*check.key.patterns(), *check.spec.key.patterns()}
        ]
        return [*selected, *self.watching(selected)]

    def declared(self, names: Collection[str]) -> list[Task]:
        """Returns these tasks as the run has them, and any whose table they borrow."""
        own = {**self.settings.registry.tasks, **{name: data.task for name, data in self.tasks.items()}}
        lenders = {
            data.lender.task.name for name, data in self.tasks.items() if name in names and data.lender
        }
        return [task for name, task in own.items() if name in names or name in lenders]

    def left_out(self, reported: Collection[str], ran: Collection[str]) -> list[str]:
        """Returns the default tasks that did not run, and the unselected gates of those that did."""
        only_vision = all(task.output for task in self.declared(ran)) and ran
        gates = (check.id for name in self.tasks if name in ran for check in self.checks_of(name))
        return [
            *(() if only_vision else self.settings.registry.left_out(ran, self.tasks)),
            *(gate for gate in gates if gate not in reported),
        ]

    def _gates_matching(self, pattern: str) -> list[GateSpec]:
        """Returns the gates that match, or [] if this run cannot tell. Raises if the pattern is wrong."""
        key = GateKey.parse(pattern)
        if key.comparison:
            pattern = str(key.gate) or BASELINE
        name = key.task or pattern
        if name not in self.tasks:
            known = (*self.settings.registry.tasks, BASELINE, CUSTOM, EVERY_GATE)
            if name not in known or (name == EVERY_GATE and pattern != name):
                raise unknown_name("task", name, known)
            return []
        specs = [check.spec for check in self.checks_of(name) if check.spec]
        with suppress(TrustError):
            specs += [
                spec for spec in _declared_gates(self.tasks[name], self.tasks[name].task) if spec.dormant
            ]
        matching = [spec for spec in specs if pattern in spec.key.patterns()]
        if specs and not matching:
            raise unknown_name("gate", pattern, {spec.id for spec in specs})
        return matching

    def check_policy(self) -> None:
        """Raises for a rule that applies to nothing, since a typo would leave a gate at its default."""
        policy = self.settings.policy
        for pattern in (*policy.rules, *policy.waivers):
            key, rule = GateKey.parse(pattern), policy.rules.get(pattern)
            if key.compares_attributes and not (self.settings.attributes or self.settings.conditions):
                continue
            is_unknown_task = not key.name and key.task not in self.settings.registry.tasks
            if key.comparison and is_unknown_task and rule and rule.report:
                continue  # a task that only the earlier report has
            with about(f'{policy.origin}: "{pattern}"'):
                specs = self._gates_matching(pattern)
                if key.comparison == SAME_AS:  # its gates have a min on agreement and a max on drift
                    for side, limit in policy.rules.get(pattern, Rule()).limits.items():
                        check_points(side, limit)
                    continue
                limits = policy.rules[pattern].limits if pattern in policy.rules else {}
                margin = pattern in policy.rules and policy.rules[pattern].margin is not None
                if margin and specs and not key.is_baseline and not any(spec.tripwire for spec in specs):
                    raise UsageError("only a tripwire or a comparison with the baseline has a margin")
                if (
                    rule
                    and rule.accept
                    and specs
                    and not any(spec.tripwire and spec.tripwire.accepts for spec in specs)
                ):
                    raise UsageError("only a tripwire that searches the wording of replies can accept words")
                for side, limit in limits.items():
                    _check_limit(pattern, side, limit, specs)
                    if pattern == EVERY_GATE and not any(data.task.output for data in self.tasks.values()):
                        check_points(side, limit)


def _check_limit(pattern: str, side: str, limit: float, specs: Sequence[GateSpec]) -> None:
    sided = [spec for spec in specs if spec.threshold.side == side and not spec.tripwire]
    if specs and not sided:
        raise UsageError(
            f"{specs[0].id} has a {'margin' if specs[0].tripwire else specs[0].threshold.side}, not a {side}"
        )
    if sided and all(isinstance(spec.statistic, Limit) and spec.id != pattern for spec in sided):
        raise UsageError(f"each dial has a unit of its own. Set the {side} for one, such as {sided[0].id}")
    for spec in sided:
        dial = spec.statistic if spec.id == pattern else None
        if isinstance(dial, Limit) and not min(dial.settings) <= limit <= max(dial.settings):
            raise UsageError(f"its dial goes from {dial.shown(0)} to {dial.shown(len(dial.settings))}")
    if sided and all(spec.unit == "points" for spec in sided):
        check_points(side, limit)
