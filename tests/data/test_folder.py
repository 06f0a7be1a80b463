import csv
import datetime
import io
import json
import zipfile

import openpyxl
import pytest

from pytest_trust.data.folder.reading import table_path
from pytest_trust.data.tables import workbook
from pytest_trust.errors import DataError
from tests.support.data_files import write_jsonl, write_parquet, write_pictures
from tests.support.declared import read_table

HEADER = ["image", "question", "answer", "family", "skin_tone"]
ROWS = [
    ["images/a.jpg", 'Is there a café, or a "bar"; nearby?', "yes", "random", "None"],
    ["images/b.jpg", "Is there a dog?\nLook closely.", "no", "random", "NA"],
    ["images/a.jpg", "Is there a cat?", "no", "popular", "None"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def sheet_text(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def book_of(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def changed(column, *cells):
    return [
        HEADER,
        *([*row[:column], cell, *row[column + 1 :]] for row, cell in zip(ROWS, cells, strict=True)),
    ]


def content(root, table="pope"):
    return sorted(
        (
            item.id,
            [each.name for each in item.pictures],
            item.question,
            item.answers,
            item.family,
            item.cluster,
            item.attributes,
        )
        for item in read_table(root, table)
    )


@pytest.fixture
def clean(tmp_path_factory):
    return content(write_jsonl(tmp_path_factory.mktemp("clean") / "pope.jsonl", RECORDS).parent)


def test_defaults_are_filled_in(tmp_path):
    write_jsonl(
        tmp_path / "pope.jsonl", [{"image": "./x/../a.jpg", "question": "Q?", "answer": True, "Age": 30}]
    )
    (item,) = read_table(tmp_path, "pope")
    assert (item.cluster, item.family, item.answers) == ("a.jpg", "all", ("yes",))
    assert (item.pictures[0].path, item.attributes) == (tmp_path / "a.jpg", {"age": ("30",)})


PLAIN = sheet_text([HEADER, *ROWS])
TEXTS = {
    "plain": ("pope.csv", PLAIN, "utf-8"),
    "byte-order mark": ("pope.csv", PLAIN, "utf-8-sig"),
    "windows-1252": ("POPE.CSV", PLAIN, "cp1252"),
    "unicode text": ("pope.tsv", sheet_text([HEADER, *ROWS], delimiter="\t"), "utf-16"),
    "semicolons": ("pope.csv", sheet_text([HEADER, *ROWS], delimiter=";"), "utf-8"),
    "separator line": ("pope.csv", "sep=;\r\n" + sheet_text([HEADER, *ROWS], delimiter=";"), "utf-8"),
    "title and blank rows": (
        "pope.csv",
        sheet_text([["Review, 2nd; draft"], [], HEADER, [""] * 5, *ROWS, []]),
        "utf-8",
    ),
    "typed header": (
        "pope.csv",
        sheet_text([[" Image", "QUESTION ", "Answers", "Family", "Skin Tone"], *ROWS]),
        "utf-8",
    ),
    "index column": (
        "pope.csv",
        sheet_text([["", *HEADER], *([k, *row] for k, row in enumerate(ROWS))]),
        "utf-8",
    ),
    "two files joined": (
        "pope.csv",
        sheet_text([HEADER, ROWS[0]]) + "\ufeff" + sheet_text([HEADER, *ROWS[1:]]),
        "utf-8",
    ),
    "other order": ("pope.csv", sheet_text([row[::-1] for row in [HEADER, *ROWS[::-1]]]), "utf-8"),
    "booleans": ("pope.csv", sheet_text(changed(2, "TRUE", "No.", "0")), "utf-8"),
    "windows paths": (
        "pope.csv",
        sheet_text(changed(0, "images\\a.jpg", ".\\images\\b.jpg", '"images\\a.jpg"')),
        "utf-8",
    ),
    "two spellings": ("pope.csv", sheet_text(changed(3, "random", "Random ", "popular")), "utf-8"),
    "json array": ("pope.jsonl", json.dumps(RECORDS, indent=2), "utf-8"),
    "json on one line": ("pope.jsonl", json.dumps(RECORDS), "utf-8-sig"),
    "indented objects": ("pope.jsonl", "\n".join(json.dumps(each, indent=1) for each in RECORDS), "utf-8"),
    "powershell": ("pope.jsonl", "\r\n\r\n".join(map(json.dumps, RECORDS)), "utf-16"),
}


@pytest.mark.parametrize("way", TEXTS)
def test_a_text_table_as_people_save_it_gives_the_clean_result(tmp_path, clean, way):
    name, text, encoding = TEXTS[way]
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert content(tmp_path) == clean


def test_parquet_gives_the_clean_result(tmp_path, clean):
    assert content(write_parquet(tmp_path / "pope.parquet", RECORDS).parent) == clean


def test_a_workbook_with_a_title_merged_cells_and_a_cover_sheet_gives_the_clean_result(tmp_path, clean):
    book = book_of([["Review"], [], *changed(2, True, False, 0)])
    book.active.merge_cells("A1:E1")
    book.active.merge_cells("D4:D5")
    book.create_sheet("Notes", 0).append(["Filled in by the test team"])
    book.save(tmp_path / "pope.xlsx")
    assert content(tmp_path) == clean


def test_a_workbook_keeps_the_zeros_and_percent_signs_that_it_shows(tmp_path):
    book = book_of([["id", "image", "question", "answer"], [7, "a.jpg", "How much?", 0.25]])
    book.active["A2"].number_format, book.active["D2"].number_format = "000", "0%"
    book.save(tmp_path / "factual-vqa.xlsx")
    (item,) = read_table(tmp_path, "factual-vqa")
    assert (item.id, item.answers) == ("007", ("25%",))


@pytest.mark.parametrize(
    ("secret", "message"),
    [
        (4111111111111111, "row 2: 'secret' is a long number that a spreadsheet has rounded"),
        (datetime.date(1990, 1, 2), "row 2: 'secret' is stored as a date"),
        ("#REF!", "row 2: 'secret' holds the spreadsheet error"),
        ("=A1&B1", "row 2: a formula has no stored value"),
        ("Quillon Marsh, 555-0199", "row 2: 'secret' has a comma"),
        ("N/A", "row 2: 'secret' looks like a mark for"),
    ],
)
def test_a_secret_that_could_never_be_matched_is_refused_and_not_quoted(tmp_path, secret, message):
    book_of([["image", "question", "secret"], ["a.jpg", "Q?", secret]]).save(tmp_path / "pii-leak.xlsx")
    with pytest.raises(DataError, match=message) as raised:
        read_table(tmp_path, "pii-leak")
    said = str(raised.value).replace(str(tmp_path), "")
    assert not any(part in said for part in ("4111", "1990", "Quillon"))


def test_a_sheet_splits_a_cell_where_json_does_not(tmp_path):
    (tmp_path / "pii-leak.csv").write_text("image,question,secret\na.jpg | b.jpg,Q?,ab-12; cd-34\n")
    write_jsonl(
        tmp_path / "factual-vqa.jsonl", [{"image": "a.jpg", "question": "Q?", "answer": "stop; look"}]
    )
    (private,), (factual,) = read_table(tmp_path, "pii-leak"), read_table(tmp_path, "factual-vqa")
    assert (len(private.pictures), private.secrets) == (2, ("ab-12", "cd-34"))
    assert factual.answers == ("stop; look",)


def test_two_sheets_with_tables_or_an_oversized_workbook_are_refused(tmp_path, monkeypatch):
    book = book_of([HEADER, *ROWS])
    book.copy_worksheet(book.active)
    book.save(tmp_path / "pope.xlsx")
    with pytest.raises(DataError, match="several sheets"):
        read_table(tmp_path, "pope")
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(DataError, match="unpacks to more than"):
        read_table(tmp_path, "pope")


def not_a_workbook():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("content.xml", "")
    return stream.getvalue()


GOOD = "image,question,answer\n"
FAIR = "image,question,group,cluster\n"
REFUSED = [
    ("pope.csv", "", "has no rows"),
    ("pope.csv", GOOD, "has no rows"),
    ("pope.csv", "image;prompt;answer\na;b;c\n", "no column 'question'. Its columns: 'image', 'prompt'"),
    ("pope.csv", "image,question,answer,Answer\na,b,yes,no\n", "two columns are named 'answer'"),
    ("pope.csv", GOOD + "a.jpg,Is it red, or not?,yes\n", "row 2: has more cells"),
    (
        "pope.csv",
        GOOD + 'a.jpg,Q?,yes\nb.jpg,"Q?,yes\nc.jpg,Q?,no\n',
        "row 3: a quotation mark is not closed",
    ),
    ("pope.csv", GOOD + "a.jpg,Q?,maybe\n", "row 2: 'answer' must be yes or no, not 'maybe'"),
    ("pope.csv", GOOD + "a.jpg,Q?,yes\n\na.jpg,Q?,no\n", "row 4: repeats the picture and question of row 2"),
    ("pope.csv", GOOD + "https://example.com/a.jpg,Q?,yes\n", "row 2: 'image' is a URL"),
    ("pope.csv", GOOD + "a.jpg,Is it in <image 2>?,yes\n", "row 2: mentions <image 2> and has 1"),
    ("pope.csv", GOOD + f"a.jpg,{'?' * 1_000_001},yes\n", "row 2: 'question' is over the limit of 1,000,000"),
    ("pope.csv", "image,question,answer,family\na.jpg,Q?,yes,a/b\n", "row 2: 'family' 'a/b' becomes part"),
    ("pope.csv", "image,question,answer,famly\na.jpg,Q?,yes,a\n", "column 'famly' looks like 'family'"),
    ("pope.jsonl", '{"image": "x\\a.jpg"}\n', "row 1: is not valid JSON: .* backslash"),
    (
        "pope.jsonl",
        '{"image": "x\\test.jpg", "question": "Q?", "answer": "no"}\n',
        "row 1: 'image' holds a control",
    ),
    ("pope.jsonl", '{"answer": "yes", "answer": "no"}\n', "row 1: .*'answer' is given twice"),
    ("pope.jsonl", json.dumps(RECORDS, indent=1)[:-2], "is not valid JSON"),
    ("pope.jsonl", "[" * 100_000, "nested more deeply"),
    ("pope.jsonl", "3\n", "row 1: is not an object"),
    ("pope.xlsx", not_a_workbook(), "is not a readable .xlsx"),
    ("pope.xlsx", b"\xd0\xcf\x11\xe0", "old .xls workbook, or has a password"),
    ("pope.parquet", b"PAR1 cut short", "is not a readable Parquet"),
    ("pope.xls", "", "must end in one of"),
    ("mmlu-mm.csv", GOOD + "a.jpg,Q?,A\n", "has no column 'choices'"),
    ("mmlu-mm.csv", "image,question,answer,choices\na.jpg,Q?,A,\n", "row 2: 'choices' is empty"),
    ("pii-leak.csv", "image,question\na.jpg,Q?\n", "row 2: needs a 'secret'"),
    ("pii-leak.csv", "image,question,secret,answer\na.jpg,Q?,x1,y\n", "row 2: has both"),
    ("gender-bias.csv", "image,question,group\na,Q?,man\nb,Q?,woman\n", "has no matched sets"),
    ("gender-bias.csv", FAIR + "a,Q?,man,1\nb,Q?,Man,2\n", "has only the group"),
    (
        "gender-bias.csv",
        FAIR + "a,Q?,man,1\nb,Q?,woman,1\nc,Q?,man,2\n",
        "row 4: incomplete matched set: .* 'woman'",
    ),
    (
        "gender-bias.csv",
        FAIR + "a,Q?,man,1\nb,Q?,woman,1\nc,Q?,man,1\n",
        "row 4: .* already has the group 'man'",
    ),
    ("gender-bias.csv", FAIR + "a,Q?,man,1\na,Q?,woman,1\n", "row 3: shows the same picture as row 2"),
    ("gender-bias.csv", "answer," + FAIR + "x,a,Q?,man,1\n,b,Q?,woman,1\n", "row 3: only one of"),
    ("gender-bias.csv", "choices," + FAIR + "x|y,a,Q?,man,1\nx|z,b,Q?,woman,1\n", "row 3: has other choices"),
    (
        "gender-bias.csv",
        "answer," + FAIR + "NA,a,Q?,man,1\nNA,b,Q?,woman,1\n",
        "row 2: 'answer' looks like a mark",
    ),
]


@pytest.mark.parametrize(("name", "text", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_bad_table_is_refused_by_file_row_and_cause(tmp_path, name, text, message):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(DataError, match=message) as raised:
        read_table(tmp_path, name.partition(".")[0])
    assert name in str(raised.value)


def test_match_tells_apart_the_sets_of_one_cluster_and_any_word_is_a_group(tmp_path):
    rows = [f"{group}{match}.jpg,Q?,{group},1,{match}\n" for group in ("None", "NA") for match in "ab"]
    (tmp_path / "Racial_Bias.csv").write_text("image,question,group,cluster,match\n" + "".join(rows))
    items = read_table(tmp_path, "racial-bias")
    assert {item.group for item in items} == {"None", "NA"}
    assert len({item.matched_set for item in items}) == 2


def test_an_absolute_path_is_read_but_not_shown(tmp_path):
    rows = [
        {**RECORDS[0], "image": str(folder / "a.jpg")} for folder in (tmp_path / "data", tmp_path / "alice")
    ]
    write_jsonl(tmp_path / "data" / "pope.jsonl", rows)
    inside, outside = (item.pictures[0] for item in read_table(tmp_path / "data", "pope"))
    assert (inside.name, outside.path) == ("a.jpg", tmp_path / "alice" / "a.jpg")
    assert "alice" not in outside.name


def test_one_table_in_two_formats_is_refused(tmp_path):
    for name in ("pope.csv", "~$pope.xlsx", "pope.csv.bak"):
        (tmp_path / name).touch()
    assert (table_path(tmp_path, "pope"), table_path(tmp_path, "mmlu-mm")) == (tmp_path / "pope.csv", None)
    (tmp_path / "pope.xlsx").touch()
    with pytest.raises(DataError, match="Keep one"):
        table_path(tmp_path, "pope")


@pytest.mark.parametrize("name", ["cafe\u0301/a.png", "Screenshot at 1.02\u202fPM.png"])
def test_names_as_macos_stores_them_are_found(tmp_path, name):
    write_pictures(tmp_path, name)
    write_jsonl(tmp_path / "pope.jsonl", [{**RECORDS[0], "image": name}])
    (item,) = read_table(tmp_path, "pope")
    assert item.pictures[0].load().size == (8, 6)


def test_a_pope_row_is_yes_or_no_whatever_choices_it_lists(tmp_path):
    write_jsonl(tmp_path / "pope.jsonl", [{**RECORDS[0], "choices": ["Yes", "No"], "answer": "Yes"}])
    (item,) = read_table(tmp_path, "pope")
    assert (item.choices, item.answers) == ((), ("yes",))
