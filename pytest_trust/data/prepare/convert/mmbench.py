"""MMBench: a TSV file with each picture in base64."""

import base64
from collections.abc import Iterator
from functools import partial

from pytest_trust.data.items import Item
from pytest_trust.data.pictures.loader import EncodedPicture
from pytest_trust.data.prepare.convert.job import (
    Job,
    attributes_of,
    cluster_of,
    each_row,
    letter_position,
    options_and_answer,
    with_context,
)
from pytest_trust.data.tables.cells import CellError, as_id, as_text, needed, needed_text
from pytest_trust.data.tables.reader import MAX_FIELD, Row
from pytest_trust.errors import DataError

# From here on, indices are the same questions with their options rotated.
FIRST_ROTATED_INDEX = 1_000_000
_REQUIRED = ("index", "question", "a", "b", "answer", "image")


def read(job: Job) -> Iterator[Item]:
    files = sorted(job.path.glob("*.tsv")) if job.path.is_dir() else [job.path]
    if len(files) != 1:
        raise DataError(f"{job.path}: has {len(files)} .tsv files. Name the one to convert.")
    rows = partial(each_row, files, _REQUIRED, max_cell=MAX_FIELD)
    # In place of a picture, a row can give the index of the row that has it.
    borrowed = set(rows(_borrowed_index))
    shared: dict[str, str] = dict(rows(partial(_picture_if_in, borrowed))) if borrowed else {}
    return rows(partial(_item, job, shared))


def _is_rotated(row: Row) -> bool:
    index = needed(row.cells, "index", as_id)
    return index.isdecimal() and float(index) >= FIRST_ROTATED_INDEX


def _borrowed_index(row: Row) -> Iterator[str]:
    image = as_text(row.cells.get("image"))
    if image.isdecimal() and not _is_rotated(row):
        yield image


def _picture_if_in(indices: set[str], row: Row) -> Iterator[tuple[str, str]]:
    if (index := as_id(row.cells.get("index"))) in indices:
        yield index, as_text(row.cells.get("image"))


def _item(job: Job, shared: dict[str, str], row: Row) -> Iterator[Item]:
    if _is_rotated(row):
        job.left_out["repeats with rotated options"] += 1
        return
    image = needed_text(row.cells, "image")
    try:
        picture = EncodedPicture(base64.b64decode(shared.get(image, image).rpartition(",")[2]), "mmbench")
    except ValueError:
        raise CellError("'image' is not a picture in base64. A spreadsheet cuts long cells short") from None
    options = [row.cells.get(letter) for letter in "abcdefgh"]
    choices, answers = options_and_answer(options, letter_position(needed_text(row.cells, "answer")))
    yield Item(
        table="mmlu-mm",
        id=f"mmbench-{as_id(row.cells['index'])}",
        pictures=(picture,),
        question=with_context(needed_text(row.cells, "question"), row.cells.get("hint")),
        cluster=cluster_of(picture),
        family="mmbench",
        answers=answers,
        choices=choices,
        attributes=attributes_of(row, "category", "l2_category"),
    )
