"""MMMU and MMMU-Pro: multiple-choice questions with up to seven pictures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pytest_trust.data.folder.rows import PICTURE_MARK, content_id
from pytest_trust.data.items import Item
from pytest_trust.data.prepare.convert.job import (
    Job,
    PictureFinder,
    attributes_of,
    cluster_of,
    each_row,
    letter_position,
    options_and_answer,
)
from pytest_trust.data.tables.cells import as_id, as_text, needed, needed_text, written_list
from pytest_trust.data.tables.reader import Row
from pytest_trust.errors import DataError


def read(job: Job) -> Iterator[Item]:
    files = job.files("validation") or sorted(job.path.glob("*.jsonl"))
    if not files:
        raise DataError(f"{job.path}: has no .parquet or .jsonl file")
    read_row = partial(_item, job, PictureFinder(job))
    return filter(job.keeps, each_row(files, ("question", "options", "answer", "image_1"), read_row))


def _item(job: Job, finder: PictureFinder, row: Row) -> Iterator[Item]:
    answer, name = as_text(row.cells.get("answer")), as_id(row.cells.get("id"))
    if as_text(row.cells.get("question_type")) == "open":
        job.left_out["open questions"] += 1
        return
    if answer in ("", "?"):
        job.left_out["questions whose answer is withheld"] += 1
        return
    question = needed_text(row.cells, "question")
    options = [as_text(option) for option in needed(row.cells, "options", written_list)]
    # Pictures that the question does not mention belong to the explanation of its answer.
    mentioned = sorted(set(PICTURE_MARK.findall(" ".join([question, *options]))), key=int) or ["1"]
    found = [finder.in_cell(row.cells.get(f"image_{number}"), f"{name}_{number}") for number in mentioned]
    pictures = [picture for picture in found if picture]
    if len(pictures) < len(found):
        job.left_out["questions that mention a picture which they do not have"] += 1
        return

    def renumbered(text: str) -> str:
        return PICTURE_MARK.sub(lambda mark: f"<image {mentioned.index(mark[1]) + 1}>", text)

    choices, answers = options_and_answer([renumbered(option) for option in options], letter_position(answer))
    # An id reads validation_Art_Theory_12.
    subject = {"subject": (" ".join(name.split("_")[1:-1]),)} if name.count("_") > 1 else {}
    item = Item(
        table="mmlu-mm",
        id=name,
        pictures=tuple(pictures),
        question=renumbered(question),
        cluster=cluster_of(pictures[0]),
        family="mmmu",
        answers=answers,
        choices=choices,
        attributes=subject | attributes_of(row, "subject", "subfield", "topic_difficulty"),
    )
    yield item if name else replace(item, id=f"mmmu-{content_id(item)}")
