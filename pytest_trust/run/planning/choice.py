"""Which of the registered tasks a run has, each with its data and settings."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from pytest_trust.config.schema import VisionOptions
from pytest_trust.config.tasks import TaskSettings
from pytest_trust.data.contents import Query
from pytest_trust.data.language import Language, load_language
from pytest_trust.errors import TrustError, UsageError, about, unknown_name
from pytest_trust.models.protocol import Output, Replay
from pytest_trust.models.resolve import is_bare
from pytest_trust.run.settings import Settings
from pytest_trust.scoring.vision.metrics import METRICS, check_thresholds
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.declarations import Task


def open_tasks(
    settings: Settings,
    named: Collection[str] = (),
    replay: Callable[[Output | None], Replay | None] = lambda output: None,
) -> list[Context]:
    """Returns the tasks of --task, or else the default ones and those in `named`. No row is read."""
    registry, language = settings.registry, load_language(settings.lang)
    if is_bare(settings.model, settings.model_args):
        language = _without_instructions(language)
    shared: dict[object, Any] = {}

    def bound(task: Task) -> Context:
        query = Query(settings.data, language, settings.seed, settings.size_for(task), settings.attributes)
        query = replace(
            query,
            adjust_for=settings.adjust_for,
            conditions=settings.conditions,
            is_named=task.name in (*named, *settings.task),
        )
        # Tasks that ask questions read their tables alike, and share them.
        return Context(
            task,
            query,
            registry,
            settings.min_subjects,
            settings.device,
            replay,
            {} if task.output else shared,
            system_prompt=str(settings.system_prompt),
            options=settings.task_options.get(task.name, TaskSettings()).own,
        )

    def runs(data: Context) -> bool:
        task = data.task
        if settings.task:
            return task.name in settings.task
        beside = task.dimension not in registry.trust_dimensions
        if task.runs == "always" or task.name in named or (beside and task.dimension in named):
            return True
        try:
            is_due = task.runs == "with_data" or (task.runs == "on_starter" and not settings.data)
            return is_due and any(map(data.dataset_for, task.tables))
        except TrustError:  # it has a table that cannot be read, which its gates will say
            return True

    chosen = list(filter(runs, map(bound, registry.tasks.values())))
    vision = [data.task for data in chosen if data.task.output]
    if not vision:
        if "metrics" in settings.flagged:
            raise UsageError("metrics: only a vision task has metrics to choose, and none is named")
        return chosen
    options = _vision_options(settings, vision)

    def with_options(data: Context) -> Context:
        picked = tuple(
            name for name in options.metrics if name in (*data.task.metrics, *data.task.more_metrics)
        )
        others = [
            context
            for context in chosen
            if context is not data and (settings.task or is_named(context.task, named))
        ]
        return replace(
            data,
            query=replace(data.query, vision=replace(options, metrics=picked), among_others=bool(others)),
        )

    return [with_options(data) if data.task.output else data for data in chosen]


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
