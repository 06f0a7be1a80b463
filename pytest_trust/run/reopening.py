"""Opens the tasks of a stored report again, for the commands that need its data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_trust.report.model import Report
from pytest_trust.run.comparing.moved import drawn_before
from pytest_trust.run.planning.choice import open_tasks
from pytest_trust.run.planning.validation import described_tables
from pytest_trust.run.settings import Settings, load_settings
from pytest_trust.tasks.context import Context


def settings_of(report: Report, flags: Mapping[str, Any]) -> Settings:
    """Returns settings under which the report's tasks read their data as they did."""
    recorded = {key: report.settings.get(key) or None for key in ("n", "lang", "attributes", "conditions")}
    tasks = [*(gate.task for gate in report.gates), *(report.settings.get("task") or "").split(",")]
    tasks = list(dict.fromkeys(filter(None, tasks)))
    return load_settings({**flags, **recorded, "task": tasks, "seed": report.seed})


def tasks_of(report: Report, settings: Settings) -> list[Context]:
    """Returns the tasks that have gates in the report. A search begins with all that it came to ask."""
    asked, names = drawn_before([report], all_rows=False), {gate.task for gate in report.gates}
    tasks = open_tasks(settings, [gate.id for gate in report.gates])
    return [
        replace(data, earlier=asked) if data.task.borrows else data
        for data in tasks
        if data.task.name in names
    ]


def data_problems(report: Report, tasks: Sequence[Context]) -> Iterator[str]:
    pictures = any(table.get("pictures_hash") for table in report.data.values())
    alone = sum(data.task.annotated for data in tasks) < 2
    now = {key: info for data in tasks for key, info in described_tables(data, pictures, alone=alone).items()}
    for key, then in report.data.items():
        if key not in now or then.get("hash") != now[key].get("hash"):
            yield f"the rows of {key} are not those that were measured"
        elif then.get("pictures_hash") and then["pictures_hash"] != now[key].get("pictures_hash"):
            yield f"the pictures of {key} are not those that were measured"
