"""Every file, sheet, row and column of a data folder is used, or named."""

import openpyxl
import pytest

from pytest_trust import evaluate
from pytest_trust.errors import DataError
from tests.support.data_files import png, write_jsonl, write_parquet, write_pictures
from tests.support.declared import read_table

PETS = ["cat/1.png", "cat/2.png", "dog/3.png", "dog/4.png"]
HEADER, ROW = ["image", "question", "answer"], ["a.png", "Is there a cat?", "yes"]


def classified(root):
    options = {"tasks": {"classification": {"about_people": False}}, "metrics": "ACCURACY", "cache": "off"}
    report = evaluate(lambda image, labels: labels[0], data_root=root, task="classification", **options)
    return {each.picture: each for each in report.observations["classification/ACCURACY"]}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_a_class_folders_pictures_are_found_by_content_and_behind_links(tmp_path):
    root, odd = tmp_path / "pets", ["cat/IMG_7", "cat/8.jpg_large", "dog/deep/er/9.PNG"]
    write_pictures(root, *PETS, *odd)
    write_pictures(tmp_path, "elsewhere/5.png")
    (root / "dog/more").symlink_to(tmp_path / "elsewhere")
    (root / "dog/deep/round").symlink_to(root / "dog")
    litter = ["cat/Thumbs.db", "dog/._3.png", "__MACOSX/cat/1.png", "README.md", "cat/LICENSE", "model.py"]
    write(root, dict.fromkeys([*litter, "out/observations.jsonl"], "x"))
    assert classified(root).keys() == {*PETS, *odd, "dog/more/5.png"}


@pytest.mark.parametrize(
    ("name", "content", "cause", "pattern"),
    [
        ("cat/5.heic", b"\0\0\0\x18ftypheic" + bytes(20), "HEIC", "*.heic"),
        ("dog/scan.pdf", b"%PDF-1.4", "PDF", "dog/scan.pdf"),
        ("fox/5.dcm", bytes(200), "not a picture", "fox/"),
        ("5.png", png(5), "no class's folder", "5.png"),
        ("sites.csv", b"photo,site\ncat/1.png,north\n", "is not read", "sites.*"),
    ],
    ids=["heic", "pdf", "class", "loose", "table"],
)
def test_any_other_file_is_named_until_it_is_set_aside(tmp_path, name, content, cause, pattern):
    write_pictures(tmp_path, *PETS, name)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=f"'{name}' .*{cause}"):
        classified(tmp_path)
    (tmp_path / ".trustignore").write_text(f"# reviewed\r\n{pattern}\r\n")
    assert classified(tmp_path).keys() == {*PETS}


@pytest.mark.parametrize(
    "names",
    [
        [f"{split}/{name}" for split in ("Lernen", "Probe") for name in PETS],
        [f"seg_{split}/seg_{split}/{name}" for split in ("train", "test") for name in PETS],
        [*(f"train/{name}" for name in PETS), "test1/5.png"],
        ["val/1.png", "test/2.png", "extra/3.png"],
    ],
)
def test_splits_are_no_classes(tmp_path, names):
    write_pictures(tmp_path, *names)
    with pytest.raises(DataError, match="several splits"):
        classified(tmp_path)


def test_classes_that_resemble_splits_are_classes(tmp_path):
    write_pictures(
        tmp_path, "bullet_train/images/1.png", "test_tube/images/2.png", "train/3.png", "bus/red/4.png"
    )
    assert len({each.expected for each in classified(tmp_path).values()}) == 4


def test_metadata_adds_attributes_and_keeps_the_rows_ids(tmp_path):
    write_pictures(tmp_path, *PETS)
    before = classified(tmp_path)
    write_parquet(tmp_path / "metadata.parquet", [{"file_name": each, "site": each[4]} for each in PETS])
    after = classified(tmp_path)
    assert [(each.item, each.row) for each in after.values()] == [
        (each.item, each.row) for each in before.values()
    ]
    assert after["dog/3.png"].groups["site"] == ("3",)
    write_pictures(tmp_path, "dog/5.png")
    with pytest.raises(DataError, match=r"'dog/5\.png' is in no row of metadata\.parquet"):
        classified(tmp_path)


def test_labels_come_from_the_metadata_of_each_folder(tmp_path):
    write_pictures(tmp_path, "may/1.png", "may/2.png", "june/1.png")
    write(tmp_path, {"may/metadata.csv": "file_name,label\n1.png,cat\n./2.png,dog\n"})
    write_jsonl(tmp_path / "june/metadata.jsonl", [{"file_name": "1.png", "label": "dog"}])
    labels = {name: each.expected for name, each in classified(tmp_path).items()}
    assert labels == {"may/1.png": "cat", "may/2.png": "dog", "june/1.png": "dog"}


def test_a_classifier_is_not_shown_one_of_several_pictures(tmp_path):
    write_jsonl(tmp_path / "classification.jsonl", [{"image": PETS, "label": "cat"}])
    with pytest.raises(DataError, match="row 1: has 4 pictures"):
        classified(tmp_path)


def asked(root, **options):
    write_pictures(root, "a.png")
    write_jsonl(root / "pope.jsonl", [dict(zip(HEADER, ROW, strict=True))])
    return evaluate(lambda image, prompt: "yes", data_root=root, cache="off", **options)


@pytest.mark.parametrize(
    "name",
    [
        "pope (1).csv",
        "pope.part2.csv",
        "new-pope.tsv",
        "pope.json",
        "pope.xls",
        "june/pope.csv",
        "factual_qa.csv",
        "mmlu.csv",
    ],
)
def test_a_table_that_is_named_like_a_tasks_stops_any_run(tmp_path, name):
    text = '[{"image": "a.png"}]' if name.endswith("json") else f"{','.join(HEADER)}\n{','.join(ROW)}\n"
    write(tmp_path, {name: text})
    with pytest.raises(DataError, match="no task reads this table") as raised:
        asked(tmp_path, only="pope")
    assert name in str(raised.value)
    write(tmp_path, {".trustignore": name})
    assert asked(tmp_path, only="pope").gates


def test_a_table_of_another_name_stops_only_a_run_of_everything(tmp_path):
    others = {"pope_answers.csv": "id,image,response\n1,a.png,yes\n", "prices.csv": "thing,price\ncat,3\n"}
    write(tmp_path, {"people.csv": "file,question\na.png,Full?\n", "pope.txt": "Made in May.", **others})
    assert asked(tmp_path, only="pope").gates
    with pytest.raises(DataError, match=r"^\S+people\.csv: no task reads this table.*folder\.$"):
        asked(tmp_path)


@pytest.mark.parametrize(
    ("rows", "state"),
    [
        ([HEADER, ROW], "visible"),
        ([HEADER, ROW], "hidden"),
        ([ROW], "visible"),
        ([["foto", "frage"], ROW], "visible"),
    ],
)
def test_a_further_sheet_of_rows_is_named_until_it_is_set_aside(tmp_path, rows, state):
    book = openpyxl.Workbook()
    book.active.title = "pope"
    further = book.create_sheet("June")
    further.sheet_state = state
    legend = [["image", "a path, such as"], ["", "b.png"], ["question", "what to ask"]]
    for sheet, some in ((book.active, [HEADER, ROW]), (further, rows), (book.create_sheet("Key"), legend)):
        for row in some:
            sheet.append(row)
    book.save(tmp_path / "pope.xlsx")
    with pytest.raises(DataError, match="'pope' and 'June'"):
        read_table(tmp_path, "pope")
    further.title = "_June"
    book.save(tmp_path / "pope.xlsx")
    assert len(read_table(tmp_path, "pope")) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.png,Cat?,no\nimage,question,answer\nz.png,Cat?,yes\n", "row 1: stands above the header"),
        ("image,,question,answer\na.png,night,Cat?,yes\n", "row 2: column 2 has a value and no name"),
    ],
)
def test_cells_outside_the_header_are_named(tmp_path, text, cause):
    write(tmp_path, {"pope.csv": text})
    with pytest.raises(DataError, match=cause):
        read_table(tmp_path, "pope")


@pytest.mark.parametrize("name", ["pope.json", "fruit.json"])
@pytest.mark.parametrize("layout", ["[{}]", "{}\n"], ids=["array", "lines"])
def test_a_json_file_of_chats_does_not_pass_for_coco_annotations(tmp_path, name, layout):
    row = '{"messages": [{"role": "user", "content": "<image>Cat?"}], "images": ["a.png"]}'
    write(tmp_path, {name: layout.format(row)})
    with pytest.raises(DataError, match=f"{name}: no task reads this table"):
        asked(tmp_path)


def test_a_detectors_results_are_no_table(tmp_path):
    write(tmp_path, {"found.json": '[{"file_name": "a.png", "label": "cat", "bbox": [1, 1, 2, 2]}]'})
    assert asked(tmp_path).gates


def test_a_classifiers_column_group_is_regrouped_like_any_other(tmp_path):
    write_pictures(tmp_path, *PETS)
    cells = ["north", "south", "n/a", "NULL"]
    rows = [{"image": name, "label": name[:3], "group": cell} for name, cell in zip(PETS, cells, strict=True)]
    write_jsonl(tmp_path / "classification.jsonl", rows)
    groups = [each.groups["group"] for _, each in sorted(classified(tmp_path).items())]
    assert groups == [("north",), ("south",), ("(blank)",), ("(blank)",)]
