import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust import evaluate
from pytest_trust.scoring.replies.objects import Objects, coco_classes
from tests.support.data_files import write_jsonl

COCO = Objects(coco_classes())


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
