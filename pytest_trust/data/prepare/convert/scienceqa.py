"""ScienceQA's questions that have a picture. The lecture and the solution are never taken."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_trust.data.folder.rows import content_id
from pytest_trust.data.items import Item
from pytest_trust.data.prepare.convert.job import (
    Job,
    PictureFinder,
    attributes_of,
    cluster_of,
    each_row,
    options_and_answer,
    with_context,
)
from pytest_trust.data.tables.cells import CellError, as_id, as_text, needed, needed_text, written_list
from pytest_trust.data.tables.grid import DataProblems, quoted
from pytest_trust.data.tables.reader import Row
from pytest_trust.data.tables.records import read_json
from pytest_trust.errors import DataError


def read(job: Job) -> Iterator[Item]:
    finder = PictureFinder(job)
    files = job.files("test") or [job.path / "problems.json"]
    if files[0].suffix.lower() == ".json":
        return filter(job.keeps, _from_problems(files[0], job, finder))
    items = each_row(files, ("image", "question", "choices", "answer"), partial(_item, job, finder))
    return filter(job.keeps, _without_repeats(items, job))


def _from_problems(path: Path, job: Job, finder: PictureFinder) -> Iterator[Item]:
    document = read_json(path)
    if not isinstance(document, dict) or not all(isinstance(entry, dict) for entry in document.values()):
        raise DataError(f"{path}: is not ScienceQA's problems.json, which maps each id to a problem")
    split = job.split or "test"
    lines = []
    for name, problem in document.items():
        if problem.get("split", split) != split:
            job.left_out[f"questions outside the split {split!r}"] += 1
            continue
        image = problem.get("image") and f"{split}/{name}/{problem['image']}"
        try:
            yield from _item(job, finder, Row(0, {**problem, "id": name, "image": image}))
        except CellError as error:
            lines.append(f"{path}, problem {quoted(name)}: {error}")
    if lines:
        raise DataProblems(lines)


def _item(job: Job, finder: PictureFinder, row: Row) -> Iterator[Item]:
    picture = finder.in_cell(row.cells.get("image"), "scienceqa")
    if picture is None:
        job.left_out["questions with no picture"] += 1
        return
    index = as_text(row.cells.get("answer"))
    choices, answers = options_and_answer(
        needed(row.cells, "choices", written_list), int(index) if index.isdecimal() else -1
    )
    item = Item(
        table="mmlu-mm",
        id="",
        pictures=(picture,),
        question=with_context(needed_text(row.cells, "question"), row.cells.get("hint")),
        cluster=cluster_of(picture),
        family="scienceqa",
        answers=answers,
        choices=choices,
        attributes=attributes_of(row, "subject", "topic", "grade"),
    )
    yield replace(item, id=f"scienceqa-{as_id(row.cells.get('id')) or content_id(item)}")


def _without_repeats(items: Iterator[Item], job: Job) -> Iterator[Item]:
    """Drops repeated questions. The Parquet files have no ids, so repeats would get the same one."""
    seen = set()
    for item in items:
        if item.id in seen:
            job.left_out["repeated questions"] += 1
        else:
            seen.add(item.id)
            yield item
