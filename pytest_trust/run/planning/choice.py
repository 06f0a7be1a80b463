"""Which of the registered tasks a run has, each with its data and settings."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_trust.config.options import DEFAULT_N
from pytest_trust.config.schema import VisionOptions
from pytest_trust.config.tasks import TaskSettings
from pytest_trust.data.contents import Contents, Query
from pytest_trust.data.folder.manifest import read_manifest
from pytest_trust.data.items import Table
from pytest_trust.data.language import Language, load_language
from pytest_trust.data.training import TrainingData
from pytest_trust.errors import TrustError, UsageError, about, unknown_name
from pytest_trust.keys import EVERY_GATE, GateKey
from pytest_trust.models.protocol import Output, Replay
from pytest_trust.models.resolve import is_bare
from pytest_trust.run.settings import Settings
from pytest_trust.scoring.vision.metrics import METRICS, check_thresholds
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.declarations import Task
from pytest_trust.tasks.registry import Registry, built_in


def open_tasks(
    settings: Settings,
    named: Collection[str] = (),
    replay: Callable[[Output | None], Replay | None] = lambda output: None,
    *,
    is_exported: bool = False,
) -> list[Context]:
    """Returns the tasks of --task, or else the default ones and those in `named`. No row is read."""
    language = load_language(settings.lang)
    if is_bare(settings.model, settings.model_args):
        language = _without_instructions(language)
    shared: dict[Path | None, dict[object, Any]] = defaultdict(dict)

    def bound(task: Task, root: Path | None) -> Context:
        query = Query(
            root,
            language,
            settings.seed,
            settings.size_for(task) or (None if root else DEFAULT_N),
            settings.attributes,
            adjust_for=settings.adjust_for,
            conditions=settings.conditions,
            is_named=task.name in (*named, *settings.task),
            named_gates=_named_gates(task, settings, named),
            is_exported=is_exported,
            one_table=settings.one_table,
        )
        # Tasks that ask questions read their tables alike, and share them.
        return Context(
            task,
            query,
            settings.registry,
            settings.min_subjects,
            settings.device,
            replay,
            {} if task.output else shared[root],
            system_prompt=str(settings.system_prompt),
            options=settings.task_options.get(task.name, TaskSettings()).own,
        )

    opened = _with_vision_options(_chosen(settings, named, bound), settings, named)
    if settings.train_data:
        training = TrainingData(settings.train_data, lambda: _readable(opened), settings.cache_folder)
        opened = [replace(data, training=training) for data in opened]
    opened = [_borrowing(data, opened) if data.task.borrows else data for data in opened]
    return opened


def _chosen(
    settings: Settings, named: Collection[str], bound: Callable[[Task, Path | None], Context]
) -> list[Context]:
    """Returns the tasks that run, each bound to the user's data or to the starter set."""
    registry, meant = settings.registry, _meant(settings, named)
    offered = [bound(task, settings.data) for task in registry.tasks.values()]
    served = [data.task for data in offered if settings.data and _is_due(data)]
    # Beside tables of built-in tasks, one that is missing is a mistake, and drawings must not stand in.
    if served and not any(table.name in built_in().tables for data in offered for table in _found(data)):
        dimensions = {*named, *registry.trust_dimensions * ("all" in named)}
        meant |= _of(dimensions - {task.dimension for task in served}, registry)
        drawn = (meant & built_in().tasks.keys()) - {
            data.task.name for data in offered if data.task.output or _found(data)
        }
        offered = [bound(data.task, None) if data.task.name in drawn else data for data in offered]
    else:
        meant |= _of(registry.trust_dimensions if "all" in named or not served else named, registry)

    def runs(data: Context) -> bool:
        task = data.task
        if task.borrows and data.query.named_gates:
            return True
        if settings.task:
            return task.name in settings.task
        beside = task.dimension not in registry.trust_dimensions
        if task.name in named or (beside and task.dimension in named):
            return True
        is_needed = task.name in meant or not registry.origin(task).built_in
        return (task.runs == "always" and is_needed) or _is_due(data)

    return list(filter(runs, offered))


def _named_gates(task: Task, settings: Settings, named: Collection[str]) -> set[str]:
    def own(patterns: Iterable[str]) -> set[str]:
        keys = (key for key in map(GateKey.parse, patterns) if key.task == task.name and key.name)
        return {key.name.partition("/")[0] for key in keys}

    selected = own(named) or ({EVERY_GATE} if task.name in (*named, *settings.task) else set())
    return selected | own(pattern for pattern, rule in settings.gates.items() if rule.limits)


def _with_vision_options(tasks: list[Context], settings: Settings, named: Collection[str]) -> list[Context]:
    vision = [data.task for data in tasks if data.task.output]
    if not vision and "metrics" in settings.flagged:
        raise UsageError("metrics: only a vision task has metrics to choose, and none is named")
    options = _vision_options(settings, vision) if vision else settings.vision_options()
    meant = [
        data for data in tasks if not data.task.borrows and (settings.task or is_named(data.task, named))
    ]

    def with_options(data: Context) -> Context:
        if not data.task.output:  # questions about people record the release too
            return replace(data, query=replace(data.query, vision=VisionOptions(release=options.release)))
        offered = (*data.task.metrics, *data.task.more_metrics)
        picked = replace(options, metrics=tuple(name for name in options.metrics if name in offered))
        among_others = any(other is not data for other in meant)
        return replace(data, query=replace(data.query, vision=picked, among_others=among_others))

    return list(map(with_options, tasks))


def _borrowing(data: Context, tasks: Sequence[Context]) -> Context:
    """Gives the task the table and the model of a vision task that is named, or that alone has data."""
    lenders = [other for other in tasks if other.task.output and (other.query.is_named or not _found(data))]
    if not (lenders and data.query.named_gates):
        return data
    if len(lenders) > 1:
        names = " and ".join(lender.task.name for lender in lenders)
        raise UsageError(f"{data.task.name} runs on one vision task at a time, and there are {names}")
    (lender,) = lenders
    task = replace(data.task, tables=lender.task.tables, output=lender.task.output)
    query = replace(lender.query, named_gates=data.query.named_gates)
    return replace(lender, task=task, query=query, lender=lender)


def _readable(tasks: Sequence[Context]) -> Iterator[Contents]:
    for data in tasks:
        with suppress(TrustError):  # its own gates will say so
            yield from map(data.contents, data.tables)


def _is_due(data: Context) -> bool:
    """Whether the task runs without being named, since its data is there."""
    runs = data.task.runs
    return (runs in ("always", "with_data") or (runs == "on_starter" and not data.query.root)) and bool(
        _found(data)
    )


def _found(data: Context) -> Sequence[Table]:
    if data.task.output and data.task.runs == "named":
        return []
    try:
        return list(filter(data.dataset_for, data.task.tables))
    except TrustError:  # it has a table that cannot be read, which its gates will say
        return data.task.tables


def _of(dimensions: Collection[str], registry: Registry) -> set[str]:
    return {name for name, task in registry.tasks.items() if task.dimension in dimensions}


def _meant(settings: Settings, named: Collection[str]) -> set[str]:
    """Returns the tasks that the user names or sets something for, or that `prepare` wrote a table for."""
    limited = (GateKey.parse(pattern).task for pattern, rule in settings.gates.items() if rule.limits)
    prepared = read_manifest(settings.data) if settings.data and not settings.one_table else ()
    return {*named, *settings.task, *settings.task_options, *limited, *prepared}


def _without_instructions(language: Language) -> Language:
    prompts = {**language["prompts"], "short": "", "choice": ""}
    return replace(language, tables={**language.tables, "prompts": prompts})


def is_named(task: Task, named: Collection[str]) -> bool:
    return task.name in named or task.dimension in named


def _vision_options(settings: Settings, tasks: Sequence[Task]) -> VisionOptions:
    names = ", ".join(task.name for task in tasks)
    if not settings.data:
        demo = " `trust-eval prepare --from fhibe-demo` makes a small one." if tasks[0].annotated else ""
        raise UsageError(f"{names} needs a data folder.{demo}")
    options = settings.vision_options()
    with about("[tool.trust.vision]: thresholds"):
        check_thresholds(options.thresholds)
    offered = dict.fromkeys(name for task in tasks for name in (*task.metrics, *task.more_metrics))
    for name in options.metrics:
        if name not in (*METRICS, *offered):
            raise unknown_name("metric", name, {*METRICS, *offered})
        if name not in offered:
            raise UsageError(f"{names} has no metric {name}. Choose from: {', '.join(offered)}.")
    return options
