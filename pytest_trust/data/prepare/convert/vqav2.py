"""VQAv2, and OK-VQA in the same layouts: short questions with ten answers each."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pytest_trust.data.items import Item
from pytest_trust.data.prepare.convert.job import Job, PictureFinder, attributes_of, cluster_of, each_row
from pytest_trust.data.tables.cells import CellError, as_id, as_text, needed, needed_text, written_list
from pytest_trust.data.tables.grid import DataProblems
from pytest_trust.data.tables.reader import Row
from pytest_trust.data.tables.records import read_json
from pytest_trust.errors import DataError


def read(job: Job) -> Iterator[Item]:
    files = job.files("validation")
    if not files or files[0].suffix.lower() == ".json":
        return filter(job.keeps, _from_official_files(job))
    read_row = partial(_item, PictureFinder(job))
    return filter(job.keeps, each_row(files, ("question_id", "question", "image", "answers"), read_row))


def _official_file(job: Job, kind: str) -> tuple[Path, Any]:
    found = [
        path
        for path in sorted(job.folder.glob("*.json"))
        if kind in path.name.lower() and (job.split or "") in path.name
    ]
    if len(found) != 1:
        advice = " Choose with --split, such as --split val2014." if found else ""
        raise DataError(f"{job.folder}: has {len(found)} files like {kind}.json, and needs one.{advice}")
    document = read_json(found[0])
    entries = document.get(kind) if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise DataError(f"{found[0]}: has no list of {kind!r}")
    return found[0], document


def _from_official_files(job: Job) -> Iterator[Item]:
    path, questions = _official_file(job, "questions")
    annotations = {
        as_text(entry.get("question_id")): {
            "answers": _answers(entry.get("answers")),
            "answer_type": entry.get("answer_type"),
        }
        for entry in _official_file(job, "annotations")[1]["annotations"]
    }
    part = as_text(questions.get("data_subtype"))
    finder = PictureFinder(job, part)
    lines = []
    for question in questions["questions"]:
        name = as_text(question.get("question_id"))
        image = f"COCO_{part}_{as_text(question.get('image_id')):0>12}.jpg"
        try:
            yield from _item(finder, Row(0, {**question, **annotations.get(name, {}), "image": image}))
        except CellError as error:
            lines.append(f"{path}, question {name!r}: {error}")
    if lines:
        raise DataProblems(lines)


def _answers(cell: Any) -> list[str]:
    """Returns a cell's answers with repeats, since VQA's accuracy counts how many people gave an answer."""
    given = (entry.get("answer") if isinstance(entry, dict) else entry for entry in written_list(cell) or ())
    return [text for text in map(as_text, given) if text]


def _item(finder: PictureFinder, row: Row) -> Iterator[Item]:
    picture = needed(row.cells, "image", lambda cell: finder.in_cell(cell, "vqav2"))
    yield Item(
        table="factual-vqa",
        id=needed(row.cells, "question_id", as_id),
        pictures=(picture,),
        question=needed_text(row.cells, "question"),
        cluster=cluster_of(picture),
        family="vqav2",
        answers=tuple(needed(row.cells, "answers", _answers)),
        attributes=attributes_of(row, "answer_type"),
    )
