"""A cell is one answer unless it is written as a list."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pytest_trust.data.folder.reading import read_table
from pytest_trust.data.items import Table
from pytest_trust.errors import DataError
from tests.support.invoices import observations, write_table


def scored(project, rows, keys="", family=lambda k: "all"):
    """The score of each (cell, reply). The cells are saved as a sheet."""
    write_table(
        project,
        "own",
        lambda k: {"question": "What is it?", "answer": rows[k][0], "family": family(k)},
        len(rows),
    )
    replies = (json.dumps({"id": f"own/r{k}", "text": reply}) for k, (_, reply) in enumerate(rows))
    (project.path / "replies.jsonl").write_text("\n".join(replies))
    project.config(f"[tool.trust.tasks.own]\nmin = 50\n{keys}")
    project.command("--model=outputs:replies.jsonl", "--data=data", "--only=own", "--n=all")
    series = {f"own/{family(k)}" for k in range(len(rows))}
    found = {each.item: each.score for name in series for each in observations(project, name)}
    return [found[f"own/r{k}"] for k in range(len(rows))]


@pytest.mark.parametrize("keys", ["", 'scorer = "exact"', 'scorer = "contains"'])
def test_only_a_list_is_split(project, keys):
    lists = ['["red", "blue"]', "red | blue", "red|blue", "red;blue"]
    wholes = ["red\nblue", "red; blue", "red | blue\ngreen | pink", "| red | blue |", "red;x=1"]
    rows = [(cell, "red") for cell in lists + wholes] + [(cell, cell) for cell in wholes + lists[1:]]
    assert scored(project, rows, keys) == [1] * len(lists) + [0] * len(wholes) + [1] * 8


def test_numbers_are_split_at_any_separator(project):
    assert scored(project, [("4; 5", "5"), ("4\n5", "4"), ("4; 5", "6")], 'scorer = "number"') == [1, 1, 0]


def test_ten_different_answers_are_votes_only_among_rows_of_votes(project):
    different = "|".join(map(str, range(10)))
    rows = [(different, "3"), (different, "3"), *[("|".join("3333344444"), "3")] * 2]
    assert scored(project, rows, family=lambda k: "voted" if k else "listed") == [1, 0.3, 1, 1]


def test_the_first_line_of_a_real_receipt_earns_nothing(project, samples):
    with gzip.open(samples / "sroie" / "truth.jsonl.gz", "rt") as lines:
        receipts = [[each["text"] for each in json.loads(line)["lines"]] for line in lines][:20]
    rows = [("\n".join(each), "\n".join(each[:length])) for each in receipts for length in (None, 1)]
    assert scored(project, rows, 'scorer = "anls"') == [1, 0] * len(receipts)


def table_of(folder, cells, **settings):
    rows = [f"{k}.png,Q?,{cell}" for k, cell in enumerate(cells)]
    (folder / "own.csv").write_text("\n".join(["image,question,answer", *rows]))
    return read_table(folder, Table("own", **settings))


FIELDS = [(shop, floor) for shop in ("Acme", "Elm", "Oak") for floor in ("up", "down")]
SYNONYMS = [(f"sofa {k}", f"couch {k}") for k in range(6)]


@pytest.mark.parametrize(
    ("rows", "mark", "transcribed"), [(FIELDS, "|", False), (FIELDS, ";", False), (SYNONYMS, " | ", True)]
)
def test_a_column_that_may_hold_fields_is_refused(tmp_path, rows, mark, transcribed):
    with pytest.raises(DataError, match="row 2: 'answer' has 2 parts in 6 rows"):
        table_of(tmp_path, map(mark.join, rows), transcribed=transcribed)
    quoted = [f'"[""{mark.join(row)}""]"' for row in rows]
    assert table_of(tmp_path, quoted, transcribed=transcribed)[0].answers == (mark.join(rows[0]),)


@pytest.mark.parametrize(
    ("rows", "mark", "transcribed"),
    [
        (SYNONYMS, " | ", False),
        (SYNONYMS, "|", True),
        ([("car", each) for each, _ in SYNONYMS], " | ", False),
        ([(str(k), str(k + step)) for k in range(3) for step in (1, 2)], "|", False),
    ],
)
def test_a_column_of_alternatives_opens(tmp_path, rows, mark, transcribed):
    assert [
        each.answers for each in table_of(tmp_path, map(mark.join, rows), transcribed=transcribed)
    ] == rows


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("in_a_list", [False, True])
def test_a_narrow_float_is_read_as_it_was_typed(tmp_path, kind, in_a_list):
    numbers = pa.array(np.array([1.1, 20.3], kind))
    answers = pa.ListArray.from_arrays([0, 1, 2], numbers) if in_a_list else numbers
    columns = {"image": ["a.png", "b.png"], "question": ["Q?"] * 2, "answer": answers}
    pq.write_table(pa.table(columns), tmp_path / "own.parquet")
    assert [each.answers for each in read_table(tmp_path, Table("own"))] == [("1.1",), ("20.3",)]
