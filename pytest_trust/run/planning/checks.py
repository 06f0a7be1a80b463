"""The checks on the data that come before a model loads."""

from collections.abc import Mapping, Sequence
from typing import Any

from pytest_trust.errors import DataError, UsageError, unknown_name
from pytest_trust.report.model import plain
from pytest_trust.run.planning.cases import Case, Catalogue


def check_data(
    catalogue: Catalogue, selected: Sequence[Case], *, pictures: bool
) -> dict[str, Mapping[str, Any]]:
    """Describes each selected task's tables, or raises every problem with them at once."""
    problems = [str(case.problem) for case in selected if isinstance(case.problem, UsageError)]
    tasks = [catalogue.tasks[name] for name in dict.fromkeys(case.task for case in selected if case.spec)]
    described = {}
    for task in tasks:
        try:
            described[task.name] = plain(task.check(pictures=pictures))
        except DataError as error:
            problems.append(str(error))
    if problems:
        raise DataError("\n".join(dict.fromkeys(problems)))
    # A vision task has checked its own attributes by now.
    if catalogue.settings.attributes and (
        columns := [task.columns() for task in tasks if hasattr(task, "columns")]
    ):
        _check_attributes(catalogue.settings.attributes, columns)
    return described


def _check_attributes(attributes: Sequence[str], columns: Sequence[set[str]]) -> None:
    for attribute in attributes:
        for name in attribute.split("*"):
            if not any(name in each for each in columns):
                raise unknown_name("attribute", name, set().union(*columns))
        if not any(each.issuperset(attribute.split("*")) for each in columns):
            raise UsageError(f"no selected table has all the columns of {attribute}")
