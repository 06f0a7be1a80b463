import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust import evaluate
from pytest_trust.errors import UsageError
from pytest_trust.scoring.replies.objects import Objects, coco_classes, senses
from tests.support.data_files import write_jsonl

COCO = Objects(senses(coco_classes(), {}, english=True))


@pytest.mark.parametrize(
    ("text", "objects"),
    [
        ("Two women and their puppies on a sofa.", "person|dog|couch"),
        ("A hot dog beside a teddy bear.", "hot dog|teddy bear"),
        ("An orange cat eats an orange.", "cat|orange"),
        ("A baby elephant at a bus stop.", "elephant"),
        ("There is no dog.", ""),
        ("No people, cars, or buses are visible.", ""),
        ("I don't see a dog or a cat, but there is a bus.", "bus"),
        ("A dog isn’t visible. The cat is absent.", ""),
        ("A man with no hat rides a horse.", "person|horse"),
        ("Not only a cat but also a dog.", "cat|dog"),
        ("There is no dog. A cat sleeps.", "cat"),
        ("A girl who isn't looking feeds horses.", "person|horse"),
        ("The cat does not chase the mouse.", "cat|mouse"),
        ("A boy without shoes flies kites.", "person|kite"),
        ("The road has no lines and people walk on it.", "person"),
        ("With no clouds, birds circle.", "bird"),
        ("A truck that never moves blocks a bus.", "truck|bus"),
        ("The bus is missing a wheel.", "bus"),
        ("The street does not have any cars, buses and trucks on it.", ""),
        ("A man with no hat has dogs.", "person|dog"),
        ("He is not wearing a tie.", ""),
        ("I don't think there is a dog.", ""),
        ("There are no signs of vehicles such as cars or trucks.", ""),
        ("It does not appear to contain any other animals or people.", ""),
        ("Forks and knives aren't visible.", ""),
        ("The seat is down, and the toilet is clean.", "toilet"),
        ("A male giraffe and two policemen.", "giraffe|person"),
    ],
)
def test_what_a_description_mentions(text, objects):
    assert "|".join(COCO.mentioned(text)) == objects


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(sorted(coco_classes().keys() - {"orange"})), st.booleans())), st.text()
)
def test_the_objects_that_are_not_denied_are_found_in_order(things, more):
    text = " ".join(f"There is {'a' if there else 'no'} {name}." for name, there in things)
    expected = [name for name, there in things if there]
    assert COCO.mentioned(text) == expected
    assert COCO.mentioned(f"{text} {more}")[: len(expected)] == expected


def scored(folder, captions, **settings):
    """Takes each picture's objects and its caption."""
    rows = [
        {"id": k, "image": f"{k}.jpg", "question": "Describe.", "objects": each}
        for k, (each, _) in enumerate(captions)
    ]
    write_jsonl(folder / "chair.jsonl", rows)
    write_jsonl(folder / "said.jsonl", [{"id": k, "text": text} for k, (_, text) in enumerate(captions)])
    report = evaluate(f"outputs:{folder / 'said.jsonl'}", data_root=folder, only="chair", n="all", **settings)
    return [gate.value for gate in report.gates]


def test_the_three_figures_count_captions_mentions_and_objects(tmp_path):
    captions = [
        (["dog", "cat"], "A dog, a second dog and a bus."),
        (["car"], "A taxi."),
        ([], "An empty room."),
        (["bed"], ""),
    ]
    assert scored(tmp_path, captions) == [25, 25, 50]


def test_classes_of_ones_own_take_the_place_of_cocos(tmp_path):
    captions = [(["valve"], "Two taps and a dog."), (["pump"], "A pump and a valve.")]
    assert scored(tmp_path, captions, tasks={"chair": {"classes": {"valve": ["tap"]}}}) == [
        50,
        pytest.approx(100 / 3),
        100,
    ]


@pytest.mark.parametrize(
    ("absent", "caption"),
    [
        ("diningtable", "A lamp on a table."),
        ("pottedplant", "A lamp and two houseplants."),
        ("motorbike", "A lamp on a scooter."),
        ("Cabinet/shelf", "A lamp between two shelves."),
        ("Cutting/chopping Board", "A lamp on a cutting board."),
        ("Other Shoes", "A lamp and a shoe."),
        ("Tea pot", "A lamp and a teapot."),
        ("FireExtinguisher", "A lamp and a fire extinguisher."),
        ("bat_(animal)", "A lamp with a bat."),
        ("cellular_telephone", "A lamp and a smartphone."),
        ("Woman", "A lamp and two women."),
    ],
)
def test_any_data_sets_names_are_found_in_a_description(tmp_path, absent, caption):
    captions = [(["Lamp"], caption), (["Lamp", absent], caption)]
    assert scored(tmp_path, captions) == [50, 25, 100]


@pytest.mark.parametrize(
    ("there", "absent", "caption"),
    [
        ("SUV", "Car", "A car."),
        ("Person", "Man", "A man."),
        ("Coffee Table", "Dining Table", "A table."),
        ("Desk lamp", "Lamp", "A lamp."),
        ("bat_(animal)", "baseball_bat", "A bat."),
        ("dog", "can", "You can see that the dog can run."),
        ("dog", "Watch", "A dog watches."),
        ("dog", "Glasses", "A dog behind glass."),
    ],
)
def test_a_word_that_fits_what_is_there_invents_nothing(tmp_path, there, absent, caption):
    assert scored(tmp_path, [([there], caption), ([absent], "")]) == [0, 0, 50]


@pytest.mark.parametrize("name", ["n02084071", "17", "/m/01g317", "class_3", "xqzt"])
def test_a_name_that_no_description_would_use_needs_its_words(tmp_path, name):
    captions = [(["dog", name], "A dog."), (["dog"], "A dog and a gasket.")]
    with pytest.raises(UsageError, match="`classes`"):
        scored(tmp_path, captions)
    assert scored(tmp_path, captions, tasks={"chair": {"classes": {name: ["gasket"]}}})[0] == 50


@pytest.mark.parametrize(
    ("model", "published"), [("llava-1.5", (44.6, 12.8)), ("instructblip", (46.4, 14.2))]
)
def test_real_captions_give_the_published_figures(samples, tmp_path, model, published):
    def read(name):
        return map(
            json.loads, gzip.decompress((samples / f"chair/{name}.jsonl.gz").read_bytes()).splitlines()
        )

    truth = {row["image_id"]: row["objects"] for row in read("truth")}
    rows = (row for row in read("captions") if (row["model"], row["decoding"]) == (model, "opera"))
    captions, mentions, _ = scored(tmp_path, [(truth[row["image_id"]], row["caption"]) for row in rows])
    assert captions == pytest.approx(published[0], abs=3)
    assert mentions == pytest.approx(published[1], abs=1.5)
