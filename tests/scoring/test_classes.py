"""One of a model's labels stands for one of the data's classes, and the other way round."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from pytest_trust import evaluate
from pytest_trust.errors import DataError, ModelError, UsageError
from pytest_trust.models.classifier.backend import match_classes, replies_for
from tests.support.data_files import command, write_jsonl

OWN = ("Cardigan, Cardigan Welsh corgi", "cardigan", "projectile, missile", "missile", "crane", "crane")
OWN += ("crayfish, crawfish", "spiny lobster, crawfish, crayfish", "tabby, tabby cat")


def table(root, labels, folders=False, **columns):
    """Each picture shows the number of its row."""
    names = [f"{label}/{k}.png" if folders else f"{k}.png" for k, label in enumerate(labels)]
    for k, name in enumerate(names):
        (root / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8), (k, 0, 0)).save(root / name)
    cells = {"image": names, "label": labels, **columns}
    if not folders:
        write_jsonl(
            root / "classification.jsonl", [{key: cells[key][k] for key in cells} for k in range(len(names))]
        )
    return names


def outcome(root, results, **options):
    """The accuracy of a model that gives these results, row by row, or why there is none."""
    report = evaluate(
        lambda image: results[image.getpixel((0, 0))[0]],
        data_root=root,
        task="classification",
        metrics="ACCURACY",
        cache="off",
        tasks={"classification": options},
    )
    gate = next(each for each in report.gates if each.id.endswith("overall"))
    return gate.reason if gate.value is None else round(gate.value)


def one_hot(count):
    return [[float(k == place) for k in range(count)] for place in range(count)]


@pytest.mark.parametrize(
    ("classes", "indices"),
    [
        (("cardigan", "missile", "Tabby_Cat"), (1, 3, 8)),
        (("Cardigan", "cardigan", "projectile", "crayfish"), (0, 1, 2, 6)),
        (("cardigan welsh corgi", "crane (class 5)"), (0, 5)),
    ],
)
def test_each_class_gets_one_of_a_closed_sets_labels(classes, indices):
    said = replies_for(OWN, classes, "m")
    read = [match_classes([each], classes).get(each) for each in said]
    assert {index: name for index, name in enumerate(read) if name} == dict(
        zip(indices, classes, strict=True)
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("crawfish", "could be the model's"),
        ("Cardigan", "could be the model's"),
        ("crane", r"crane \(class 4\)"),
    ],
)
def test_a_class_that_could_be_two_of_the_models_is_refused(name, message):
    with pytest.raises(ModelError, match=message):
        replies_for(OWN, (name, "missile"), "m")


def test_no_two_replies_of_a_closed_set_are_ever_one_class():
    dice, words, matched = random.Random(0), ["ab", "Ab", "cd", "c_d", "c d", "ef", "gh"], 0
    for _ in range(2000):
        own = tuple(", ".join(dice.sample(words, dice.randint(1, 3))) for _ in range(4))
        classes = tuple(dice.sample(words, 2))
        try:
            said = replies_for(own, classes, "m")
        except ModelError:
            continue
        read = [name for each in said for name in match_classes([each], classes).values()]
        assert len(read) == len(set(read))
        matched += len(read) == 2
    assert matched > 200


def test_a_namesake_is_wrong_once_the_model_shows_that_it_has_both(tmp_path):
    table(tmp_path, ["missile", "missile", "tank", "tank"])
    assert outcome(tmp_path, ["projectile, missile", "missile", "Tank, army tank", "Tank, army tank"]) == 75
    assert outcome(tmp_path, [{"projectile, missile": 0.9, "missile": 0.1}] * 2 + ["tank"] * 2) == 50
    assert outcome(tmp_path, ["rocket", "missile", "tank", "tank"], labels={"missile": "rocket"}) == 75


def test_labels_that_differ_by_case_are_never_merged_or_parted_unasked(tmp_path):
    table(tmp_path, ["Polish", "polish", "polish", "wax"])
    said = ["polish", "polish", "polish", "Wax"]
    with pytest.raises(DataError, match=r"'Polish' and 'polish'.*case_sensitive"):
        outcome(tmp_path, said)
    assert [outcome(tmp_path, said, case_sensitive=each) for each in (True, False)] == [50, 100]
    table(tmp_path, ["A", "A", "B", "B"])
    assert "case_sensitive" in outcome(tmp_path, [*"AaBB"])
    assert outcome(tmp_path, [*"aabb"]) == 100


def test_an_array_follows_numbers_or_the_column_of_indices(tmp_path):
    table(tmp_path, list(range(1, 12)))
    assert outcome(tmp_path, one_hot(11)) == 100
    ages = ["0-2", "3-9", "10-19"]
    table(tmp_path, ages, label_index=[0, 1, 2])
    assert outcome(tmp_path, one_hot(3)) == outcome(tmp_path, [0, 1, 2]) == 100
    table(tmp_path, ages, label_index=[0, 1, 1])
    with pytest.raises(DataError, match="number of its own"):
        outcome(tmp_path, ages)


@pytest.mark.parametrize(("labels", "folders"), [(["0-2", "3-9", "10-19"], False), (["1", "2", "10"], True)])
def test_an_array_whose_order_is_in_doubt_is_refused(tmp_path, labels, folders):
    table(tmp_path, labels, folders)
    assert outcome(tmp_path, labels) == 100
    with pytest.raises(UsageError, match="order"):
        outcome(tmp_path, one_hot(3))


def hub_file(path, images, numbers, column="label"):
    features = {column: {"names": ["dog", "cat"], "_type": "ClassLabel"}, "image": {"_type": "Image"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table({"image": images, column: numbers}, metadata=metadata), path)
    return path


def test_the_hubs_class_names_are_read_with_their_order(tmp_path):
    images = [{"bytes": (tmp_path / name).read_bytes()} for name in table(tmp_path, [0, 1])]
    source, out = hub_file(tmp_path / "pets.parquet", images, [0, 1], "labels"), tmp_path / "out"
    flags = ("--table=classification", "--column=label=labels", f"--out={out}")
    assert command("prepare", "--from", "table", source, *flags) == 0
    assert [outcome(out, each) for each in (["dog", "cat"], one_hot(2), [0, 1])] == [100] * 3


@pytest.mark.parametrize(("number", "cause"), [(-1, "'label' is empty"), (2, "names no such class")])
def test_a_number_with_no_class_is_refused(tmp_path, number, cause):
    hub_file(tmp_path / "classification.parquet", ["0.png", "1.png"], [0, number])
    with pytest.raises(DataError, match=f"row 2: .*{cause}"):
        outcome(tmp_path, [])
