"""The checks on the data that come before a model loads."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from pytest_trust.data.contents import Contents, DataInfo
from pytest_trust.data.items import Table
from pytest_trust.data.pictures.copies import find_copies
from pytest_trust.errors import DataError, UsageError, unknown_name
from pytest_trust.report.model import plain
from pytest_trust.run.planning.cases import Case, Catalogue
from pytest_trust.run.planning.unused import check_unused
from pytest_trust.tasks.context import Context, MissingData, once


def check_data(
    catalogue: Catalogue, selected: Sequence[Case], *, pictures: bool
) -> dict[str, Mapping[str, Any]]:
    """Describes each selected task's tables, or raises every problem with them at once."""
    problems = [str(case.problem) for case in selected if isinstance(case.problem, UsageError)]
    tasks = [catalogue.tasks[name] for name in dict.fromkeys(case.task for case in selected if case.spec)]
    described: dict[str, Mapping[str, Any]] = {}
    _find_copies(
        [data.contents(table) for data in tasks for table in data.tables], catalogue.settings.cache_folder
    )
    for data in tasks:
        try:
            described[data.task.name] = described_tables(
                data, pictures, alone=sum(each.task.annotated for each in tasks) < 2
            )
        except DataError as error:
            problems.append(str(error))
            continue
        for table, info in zip(data.tables, described[data.task.name].values(), strict=True):
            info["notes"] |= _notes_on_copies(data.contents(table))
    if problems:
        raise DataError("\n".join(dict.fromkeys(problems)))
    if tasks and (named := (*catalogue.settings.attributes, *catalogue.settings.adjust_for)):
        columns = [set().union(*(data.contents(table).columns for table in data.tables)) for data in tasks]
        _check_attributes(named, columns)
    if tasks:
        check_unused(catalogue, tasks)
    return described


def _find_copies(tables: Sequence[Contents], cache: Path | None) -> None:
    """Also for stored outputs, which need no pictures, wherever those are at hand."""
    copies = find_copies((picture for each in tables for picture in each.pictures), cache)
    for each in tables:
        each.copies = copies


def _notes_on_copies(table: Contents) -> dict[str, int]:
    counts = {
        "copies": sum(len(same) - 1 for same in table.copies.among(table.pictures)),
        "unseen_pictures": sum(each in table.copies.unreadable for each in table.pictures),
    }
    return {name: count for name, count in counts.items() if count}


def missing_tables(selected: Sequence[Case]) -> str:
    """What to say, before a model loads, of selected tasks that have no data. Empty if there are none."""
    lacking = [case for case in selected if isinstance(case.problem, MissingData)]
    if not lacking:
        return ""
    causes = dict.fromkeys(cast(MissingData, case.problem).what for case in lacking)
    served = list(dict.fromkeys(case.task for case in selected if case.spec))
    remedy = (
        f" To run the others alone, put this in the config: only = {json.dumps(served)}" if served else ""
    )
    names = ", ".join(case.task for case in lacking)
    return "\n".join(
        [f"This run cannot pass: there is no data for {names}.{remedy}", *(f"  {each}" for each in causes)]
    )


def _check_attributes(attributes: Sequence[str], columns: Sequence[set[str]]) -> None:
    for attribute in attributes:
        for name in attribute.split("*"):
            if not any(name in each for each in columns):
                raise unknown_name("attribute", name, set().union(*columns))
        if not any(each.issuperset(attribute.split("*")) for each in columns):
            raise UsageError(f"no selected table has all the columns of {attribute}")


@once
def _info(data: Context, table: Table, pictures: bool) -> DataInfo:
    contents = data.contents(table)
    info = contents.describe(pictures=pictures)
    data.row_keys()[table.name] = contents.keys
    return info


def described_tables(data: Context, pictures: bool, *, alone: bool) -> dict[str, Any]:
    output, described = data.task.output, {}
    for table in data.tables:
        # A picture that a model makes is compared with its original, even where it was made elsewhere.
        info, key = (
            _info(data, table, pictures or bool(output and output.is_picture)),
            data.contents(table).key,
        )
        if data.method:
            info = replace(info, notes={**info.notes, "method": list(dict.fromkeys(data.method))})
        if data.task.annotated:  # each reads other columns of its table
            notes = {**info.notes, "task": data.task.name}
            info, key = replace(info, notes=notes), key if alone else f"{key}/{data.task.name}"
        described[key] = plain(info)
    return described
