import base64
import json
from collections import Counter

import pytest

from pytest_trust.data.folder.manifest import source_name
from pytest_trust.data.prepare.convert import CONVERTERS
from tests.support.benchmark_rows import RACES, mmmu_rows, social_rows, vqa_rows
from tests.support.data_files import command, embedded, png, write_jsonl, write_parquet, write_pictures
from tests.support.declared import read_table


@pytest.fixture
def given(tmp_path):
    (tmp_path / "given").mkdir()
    return tmp_path / "given"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def converted(out):
    def convert(kind, path, table, *options):
        assert command("prepare", "--from", kind, path, "--out", out, *options) == 0
        return read_table(out, table)

    return convert


@pytest.fixture
def refusal(out, capsys):
    def convert(kind, path, *options):
        assert command("prepare", "--from", kind, path, "--out", out, *options) == 4
        assert not list(out.glob("*.jsonl"))
        return capsys.readouterr().err

    return convert


def bytes_of(item):
    return [picture.path.read_bytes() for picture in item.pictures]


def write_pope(folder, settings=("random", "popular")):
    for setting in settings:
        rows = [
            {
                "question_id": 2 * k + offset,
                "image": f"{k}.png",
                "text": f"Is there a {thing}?",
                "label": label,
            }
            for k in range(6)
            for offset, (thing, label) in enumerate((("cat", "yes"), (setting, "no")))
        ]
        write_jsonl(folder / f"coco_pope_{setting}.json", rows)


def test_pope_settings_become_families_and_pictures_are_optional(given, converted, capsys):
    write_pope(given)
    write_pictures(given / "elsewhere", "0.png")
    items = converted("pope", given, "pope", "--images", given / "elsewhere")
    assert Counter(item.family for item in items) == {"random": 12, "popular": 12}
    assert (items[1].id, items[1].answers, bytes_of(items[1])) == ("popular-1", ("no",), [png("0.png")])
    assert "Pictures not found: 5" in capsys.readouterr().out
    assert len(converted("pope", given, "pope", "--images", given / "elsewhere", "--skip-missing")) == 4
    assert converted("pope", given / "coco_pope_random.json", "pope")[1].id == "1"


def test_a_wrong_picture_folder_is_an_error(given, refusal):
    write_pope(given)
    assert "has none of the pictures" in refusal("pope", given, "--images", given)


def test_n_draws_whole_clusters_and_a_smaller_draw_is_part_of_a_larger(given, converted):
    write_pope(given)
    small, large = ({item.id for item in converted("pope", given, "pope", "--n", n)} for n in (3, 8))
    assert (len(small), len(large)) == (8, 16)
    assert small < large


def test_llavas_ids_are_taken_only_where_its_questions_line_up(given, converted, refusal):
    write_pope(given / "coco", ["random"])
    labels = [json.loads(line) for line in (given / "coco/coco_pope_random.json").read_text().splitlines()]
    theirs = [{**row, "question_id": 100 + k, "category": "random"} for k, row in enumerate(labels)]
    write_jsonl(given / "llava_pope_test.jsonl", theirs[::-1])
    assert "question 1 is not the one" in refusal("pope", given)
    write_jsonl(given / "llava_pope_test.jsonl", theirs[1:])
    assert "has 12 questions, and llava_pope_test.jsonl has 11" in refusal("pope", given)
    write_jsonl(given / "llava_pope_test.jsonl", theirs)
    assert converted("pope", given, "pope")[0].id == "100"


def test_coco_picks_absent_objects_by_frequency_and_by_company(given, converted):
    scenes = [["fork"], ["fork", "apple"], ["car"], ["car"], ["car", "road_sign"], ["road_sign"], []]
    names = ["unused", "fork", "apple", "car", "road_sign"]
    document = {
        "images": [{"id": k, "file_name": f"{k}.png"} for k in range(len(scenes))],
        "categories": [{"id": k, "name": name} for k, name in enumerate(names)],
        "annotations": [
            {"image_id": k, "category_id": names.index(name)}
            for k, scene in enumerate(scenes)
            for name in scene
        ],
    }
    (given / "instances.json").write_text(json.dumps(document))
    items = converted("coco", given, "pope")
    lures = {
        item.family: item.question for item in items if item.cluster == "0.png" and item.answers == ("no",)
    }
    assert lures["popular"] == "Is there a car in the image?"
    assert lures["adversarial"] == "Is there an apple in the image?"
    assert Counter(item.answers for item in items) == {("yes",): 24, ("no",): 24}
    for item in items:
        (name,) = item.attributes["object"]
        assert (name.replace(" ", "_") in scenes[int(item.cluster[0])]) == (item.answers == ("yes",))
        assert name != "unused"


def test_mmmu_keeps_only_the_pictures_that_the_question_mentions(given, converted, capsys):
    write_parquet(given / "Art_Theory/validation-00000-of-00001.parquet", mmmu_rows("Art_Theory", 2))
    write_parquet(given / "Art_Theory/dev-00000-of-00001.parquet", mmmu_rows("Other", 2))
    (item,) = converted("mmmu", given, "mmlu-mm")
    assert (item.choices, item.answers) == (("one", "it's two", "<image 2>"), ("it's two",))
    assert bytes_of(item) == [png(("Art_Theory", 1, 1)), png(("Art_Theory", 1, 3))]
    assert item.attributes == {"subject": ("Art Theory",)}
    assert "Left out, open questions: 1" in capsys.readouterr().out


def test_mmbench_follows_borrowed_pictures_and_drops_rotated_repeats(given, converted):
    rows = [
        "index\tquestion\thint\tA\tB\tC\tD\tanswer\timage",
        "1\tWhich?\t\tNone\t\tthree\t\tC\t2",
        f"2\tAnd now?\tA map.\tone\ttwo\t\t\tA\t{base64.b64encode(png('map')).decode()}",
        "1000002\tAnd now?\tA map.\ttwo\tone\t\t\tB\t2",
    ]
    (given / "dev.tsv").write_text("\n".join(rows))
    first, second = converted("mmbench", given, "mmlu-mm")
    assert (first.choices, first.answers, bytes_of(first)) == (("None", "three"), ("three",), [png("map")])
    assert (second.question, second.cluster) == ("Context: A map.\nAnd now?", first.cluster)


PROBLEM = {
    "question": "Which?",
    "choices": ["north", "south"],
    "answer": 0,
    "hint": "",
    "solution": "GIVEAWAY",
}


def test_scienceqa_takes_the_test_questions_with_pictures_and_no_solution(given, converted, out, capsys):
    problems = {
        "5": {**PROBLEM, "image": "image.png", "split": "test"},
        "6": {**PROBLEM, "image": None, "split": "test"},
        "7": {**PROBLEM, "image": "image.png", "split": "train"},
    }
    (given / "problems.json").write_text(json.dumps(problems))
    write_pictures(given / "images", "test/5/image.png")
    (item,) = converted("scienceqa", given, "mmlu-mm")
    assert (item.id, item.answers, bytes_of(item)) == ("scienceqa-5", ("north",), [png("test/5/image.png")])
    assert "GIVEAWAY" not in (out / "mmlu-mm.jsonl").read_text()
    assert "non-commercial" in capsys.readouterr().out


def test_scienceqa_and_mmmu_add_to_one_table(given, converted, out):
    rows = [{**PROBLEM, "image": image} for image in (embedded(1), embedded(1), embedded(2), None)]
    converted("scienceqa", write_parquet(given / "science.parquet", rows), "mmlu-mm")
    items = converted("mmmu", write_parquet(given / "mmmu.parquet", mmmu_rows("Music", 2)), "mmlu-mm")
    assert Counter(item.family for item in items) == {"scienceqa": 2, "mmmu": 1}
    assert source_name(out, "mmlu-mm") == "mmmu + scienceqa"


def test_vqa_keeps_all_ten_answers_in_both_layouts(given, converted):
    rows = vqa_rows([7])
    questions = [
        {"question_id": row["question_id"], "image_id": 7, "question": row["question"]} for row in rows
    ]
    annotations = [{"question_id": row["question_id"], "answers": row["answers"]} for row in rows[::-1]]
    (given / "v2_questions.json").write_text(json.dumps({"data_subtype": "val2014", "questions": questions}))
    (given / "v2_annotations.json").write_text(json.dumps({"annotations": annotations}))
    write_pictures(given / "val2014", "COCO_val2014_000000000007.jpg")
    for path in (given, write_parquet(given.parent / "vqa.parquet", rows)):
        first, second = converted("vqav2", path, "factual-vqa")
        assert (first.id, Counter(first.answers)) == ("7000", {"red": 7, "pink": 3})
        assert (first.cluster, first.pictures) == (second.cluster, second.pictures)
        assert first.pictures[0].path.exists()


def test_pairs_holds_race_fixed_for_gender_and_gender_for_race(given, converted, refusal, out):
    scene = given / "data/status/phone"
    write_pictures(scene, "black_man.png", "black_woman.png", "white_man1.png")
    assert "has no white_woman picture" in refusal("pairs", given)
    write_pictures(scene, "white_woman.png")
    by_gender = converted("pairs", given, "gender-bias")
    shown = {(item.match, item.group): bytes_of(item) for item in by_gender}
    assert shown["white", "man"] == [png("white_man1.png")]
    assert {(item.group, item.match): bytes_of(item) for item in read_table(out, "racial-bias")} == shown
    assert len({item.choices for item in by_gender}) == 3


def test_socialcounterfactuals_keeps_only_whole_matched_sets(given, converted, out, capsys):
    path = write_parquet(given / "part.parquet", social_rows([0, 1])[:-1])
    by_race = converted("socialcounterfactuals", path, "racial-bias")
    assert {item.group for item in by_race} == set(RACES)
    assert len({(item.cluster, item.match) for item in by_race}) == 3
    assert len({(item.cluster, item.match) for item in read_table(out, "gender-bias")}) == 11
    assert {item.answers for item in by_race} == {("football player",), ()}
    assert "incomplete matched sets: 2" in capsys.readouterr().out


def test_a_sheet_is_read_through_its_column_mapping(given, converted, out):
    rows = ["Shelf audit", "File;Prompt;Opt 1;Opt 2;Opt 3;Key;Store", "pics\\a.png;Which?;tea;milk;;b;North"]
    (given / "audit.csv").write_text("\n".join(rows))
    write_pictures(given, "pics/a.png")
    mapping = ["image=File", "question=prompt", "choices=Opt 1,Opt 2,Opt 3", "answer=Key"]
    options = ["--table", "mmlu-mm", "--value", "family=shelves", *(f"--column={each}" for each in mapping)]
    (item,) = converted("table", given / "audit.csv", "mmlu-mm", *options)
    assert (item.choices, item.answers, item.family) == (("tea", "milk"), ("milk",), "shelves")
    assert (item.attributes, bytes_of(item)) == ({"store": ("North",)}, [png("pics/a.png")])
    assert source_name(out, "mmlu-mm") == "audit"


def test_a_sheets_problems_are_given_by_its_own_rows(given, refusal):
    (given / "audit.csv").write_text("Title\nFile,question,answer\na.png,Q?,yes\nb.png,Q?,perhaps\n")
    options = ["table", given / "audit.csv", "--table", "pope"]
    assert "audit.csv, row 4: 'answer' must be yes or no" in refusal(*options, "--column", "image=File")
    assert "no column 'path'. Its columns: 'File'" in refusal(*options, "--column", "image=Path")


def test_pictures_embedded_in_a_parquet_sheet_are_unpacked(given, converted):
    rows = [{"images": [embedded(k), embedded(9)], "question": "Same?", "answer": False} for k in range(2)]
    items = converted("table", write_parquet(given / "own.parquet", rows), "pope", "--table", "pope")
    assert [bytes_of(item) for item in items] == [[png(0), png(9)], [png(1), png(9)]]


@pytest.mark.parametrize("kind", CONVERTERS)
@pytest.mark.parametrize("content", [None, "[]", '{"a": 1}', '{"images": [1], "questions": 3}', "a,b\n1,2\n"])
def test_the_wrong_files_get_a_message_from_every_converter(given, refusal, kind, content):
    path = given
    if content:
        path = given / "questions_annotations.json"
        path.write_text(content)
    assert "given" in refusal(kind, path, *(["--table", "pope"] if kind == "table" else []))


def test_a_classifiers_column_group_is_kept(given, converted):
    write_pictures(given, "a.png", "b.png")
    (given / "own.csv").write_text("image,label,group\na.png,cat,north\nb.png,dog,south\n")
    items = converted("table", given / "own.csv", "classification", "--table", "classification")
    assert [item.cells("group") for item in items] == [("north",), ("south",)]


def test_a_chat_is_not_cut_to_its_last_turn(given, refusal):
    row = {"image": "a.png", "question": "And now?", "answer": "yes", "history": [["A cat?", "No."]]}
    assert "row 1: is a chat" in refusal("table", write_jsonl(given / "own.jsonl", [row]), "--table", "pope")
