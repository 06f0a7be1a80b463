"""Settings and tables that were given for this run and could change nothing in it.

Only flags and the arguments of `evaluate` count. A config also serves other models and other tasks.
"""

from collections.abc import Collection, Sequence

from pytest_trust.data.folder.unread import unread_tables
from pytest_trust.data.tables.problems import DataProblems
from pytest_trust.errors import UsageError
from pytest_trust.run.planning.cases import Catalogue, specs_of
from pytest_trust.run.settings import Settings
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import JUDGE
from pytest_trust.tasks.registry import built_in


def meant_for_the_model(settings: Settings, named: Collection[str]) -> set[str]:
    """The settings that the model must refuse if it cannot use them."""
    meant = {f"--model-arg {name}" for name in settings.flagged_args}
    meant |= {f"--{key.replace('_', '-')}" for key in ("url", "system_prompt") if key in settings.flagged}
    tasks = settings.registry.tasks
    # Networks also score the pictures that a model makes, and a plugin's scorer may run anything.
    scores_with_it = (
        settings.judge
        or tasks.keys() != built_in().tasks.keys()
        or any(
            task.output and task.output.is_picture and (name in settings.task or name in named)
            for name, task in tasks.items()
        )
    )
    # Whatever takes no device already runs on the CPU here.
    if "device" in settings.flagged and settings.device != "cpu" and not scores_with_it:
        meant.add("--device")
    return meant


def _check_tables(catalogue: Catalogue, tasks: Sequence[Context]) -> None:
    root, registry = catalogue.settings.data, catalogue.settings.registry
    sources = [data.dataset_for(table) for data in tasks if not data.task.annotated for table in data.tables]
    # Any other data set accounts for its files itself.
    if root and sources and all(each and each.name == "folder" for each in sources):
        others = (data for data in catalogue.tasks.values() if data not in tasks)
        is_whole = all(data.task.output for data in tasks) or not any(map(_has_data, others))
        if problems := unread_tables(root, registry.tables, whatever_the_name=is_whole):
            raise DataProblems(problems)


def _has_data(data: Context) -> bool:
    try:
        return any(map(data.dataset_for, data.task.tables))
    except UsageError:  # a table that cannot be read
        return True


def check_unused(catalogue: Catalogue, tasks: Sequence[Context]) -> None:
    """`tasks` are those with a selected gate."""
    settings, names = catalogue.settings, ", ".join(data.task.name for data in tasks)

    def refuse(key: str, why: str) -> None:
        if key in settings.flagged:
            raise UsageError(f"{key} would change nothing: {why}.")

    _check_tables(catalogue, tasks)
    if all(data.task.output for data in tasks):
        if settings.lang != "en":
            refuse("lang", f"{names} asks no questions")
        refuse("system_prompt", f"{names} asks no questions")
        if not isinstance(settings.weights, str):
            refuse("weights", f"a run of {names} has no Trust Score")
    elif not any(data.task.output for data in tasks):
        refuse("metrics", "no vision task is selected")
    specs = specs_of(case for data in tasks for case in catalogue.cases_of(data.task.name))
    if not any(spec.series.scorer.model == JUDGE for spec in specs):
        for key in ("judge", "judge_url", "judge_args"):
            refuse(key, 'no selected task has scorer = "judge"')
    own_gates = any(data.task.name not in built_in().of_the_first_release() for data in tasks)
    if not own_gates and not any(isinstance(spec.statistic, GroupGap) for spec in specs):
        refuse("attributes", f"{names} does not compare the groups of a column")
    if not any(isinstance(spec.statistic, GroupGap) for spec in specs):
        refuse("adjust_for", "no gate compares the groups of a column. Name one with --attributes")
