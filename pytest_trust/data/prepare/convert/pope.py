"""POPE: the official question files, LLaVA's evaluation folder, or the Hub's Parquet files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_trust.data.items import Item
from pytest_trust.data.prepare.convert.job import Job, PictureFinder, cluster_of, each_row
from pytest_trust.data.tables.cells import as_id, as_text, needed, needed_text
from pytest_trust.data.tables.choices import yes_or_no
from pytest_trust.data.tables.reader import Row
from pytest_trust.errors import DataError

SETTINGS = ("random", "popular", "adversarial")
LLAVA_QUESTIONS = "llava_pope_test.jsonl"
_ALIASES = {"text": "question", "label": "answer"}
_REQUIRED = ("question_id", "image", "question", "answer")


def read(job: Job) -> Iterator[Item]:
    finder = PictureFinder(job, "val2014")
    files = _question_files(job.path) if job.path.is_dir() else [job.path]
    files = files or job.files("test")
    if not files:
        raise DataError(f"{job.path}: has no file like coco_pope_random.json, and no Parquet file")
    llava = _llava_questions(job.path / LLAVA_QUESTIONS) if (job.path / LLAVA_QUESTIONS).is_file() else None
    for path in files:
        # Each setting numbers its questions from 1. A file on its own keeps its numbers.
        read_row = partial(_item, finder, _setting_of(path), prefixed=len(files) > 1)
        items = each_row([path], _REQUIRED, read_row, aliases=_ALIASES)
        yield from filter(job.keeps, items if llava is None else _with_llava_ids(list(items), llava, path))


def _setting_of(path: Path) -> str:
    return next((setting for setting in SETTINGS if setting in path.stem.lower()), "")


def _question_files(folder: Path) -> list[Path]:
    for pattern in ("*.json*", "*/*.json*"):
        found = [
            path for path in sorted(folder.glob(pattern)) if "pope" in path.name.lower() and _setting_of(path)
        ]
        if len({_setting_of(path) for path in found}) < len(found):
            names = ", ".join(path.relative_to(folder).as_posix() for path in found)
            raise DataError(
                f"{folder}: has several files for one setting ({names}). Name a folder with one of each."
            )
        if found:
            return found
    return []


def _item(finder: PictureFinder, setting: str, row: Row, *, prefixed: bool) -> Iterator[Item]:
    category = as_text(row.cells.get("category"))
    family, number = category or setting or "all", needed(row.cells, "question_id", as_id)
    name = as_text(row.cells.get("image_source"))
    picture = needed(row.cells, "image", lambda cell: finder.in_cell(cell, name or "pope"))
    yield Item(
        table="pope",
        id=f"{family}-{number}" if prefixed or category else number,
        pictures=(picture,),
        question=needed_text(row.cells, "question"),
        cluster=name or cluster_of(picture),
        family=family,
        answers=needed(row.cells, "answer", yes_or_no),
    )


def _llava_questions(path: Path) -> dict[str, list[tuple[str, str, str]]]:
    """Returns LLaVA's id, picture and prompt for each question, in order, by setting."""
    questions = defaultdict(list)

    def read_row(row: Row) -> Iterator[tuple[str, tuple[str, str, str]]]:
        setting, number = needed_text(row.cells, "category"), needed(row.cells, "question_id", as_id)
        yield setting, (number, needed_text(row.cells, "image"), needed_text(row.cells, "text"))

    for setting, question in each_row([path], ("question_id", "image", "text", "category"), read_row):
        questions[setting].append(question)
    return questions


def _with_llava_ids(
    items: list[Item], llava: dict[str, list[tuple[str, str, str]]], path: Path
) -> Iterator[Item]:
    """Gives the items the ids that LLaVA's answers carry. Its questions match POPE's only by position."""
    questions = llava[_setting_of(path)]
    if len(questions) != len(items):
        raise DataError(
            f"{path}: has {len(items):,} questions, and {LLAVA_QUESTIONS} has {len(questions):,} of them. "
            "LLaVA's answers need the labels of POPE's commit e3e3926."
        )
    for position, (item, (number, image, prompt)) in enumerate(zip(items, questions, strict=True), 1):
        if image != item.pictures[0].name or not prompt.startswith(item.question):
            raise DataError(f"{path}: question {position} is not the one at that place in {LLAVA_QUESTIONS}")
        yield replace(item, id=number)
