import json

import pytest

from pytest_trust.data.people.layouts import check_people
from pytest_trust.errors import DataError
from tests.support.vision import gates, measure, stored


def annotation(number, **changes):
    return {
        "id": number,
        "image_id": number // 2,
        "category_id": 1,
        "bbox": [10, 10, 40, 60],
        "area": 2400,
        "segmentation": [[10, 10, 50, 10, 50, 70, 10, 70]],
        "keypoints": [20, 20, 2] * 17,
        **changes,
    }


def write_set(root, table=None, extra=()):
    content = {
        "images": [
            {"id": i, "file_name": f"{'ab'[i % 2]}/{i // 2}.jpg", "width": 100, "height": 80}
            for i in range(4)
        ],
        "annotations": [*map(annotation, range(8)), *extra],
        "categories": [{"id": 1, "name": "person"}, {"id": 2, "name": "dog"}],
    }
    (root / "annotations").mkdir(exist_ok=True)
    (root / "annotations" / "people.json").write_text(json.dumps(content))
    if table:
        (root / "attributes.csv").write_text(table)
    return root


def results(root, field, skip=()):
    found = [{key: annotation(2 * i)[key] for key in ("image_id", "category_id", field)} for i in range(4)]
    for result in found:
        if field == "segmentation":
            result[field] = {"size": [80, 100], "counts": [810, *[60, 20] * 39, 60, 4010]}
        result["category_id"] += result["image_id"] in skip
    return stored(root, found)


@pytest.mark.parametrize(
    ("task", "field", "metric"),
    [
        ("person_localization", "bbox", "AR_IOU"),
        ("person_parsing", "segmentation", "AR_MASK"),
        ("keypoint_estimation", "keypoints", "AR_OKS"),
    ],
)
def test_annotations_a_table_and_a_result_file_make_a_run(tmp_path, task, field, metric):
    table = "Annotation ID;Subject ID;Skin Tone;Age\n" + "".join(
        f"{number};s{number % 6};{'dark|tan' if number < 2 else 'light'};{20 + 10 * number}\n"
        for number in range(8)
    )
    write_set(tmp_path, table, [annotation(2, id=50, iscrowd=1), annotation(2, id=51, category_id=2)])
    found = gates(measure(task, tmp_path, results(tmp_path, field, skip=[0]), metrics=metric))

    assert list(found) == [f"{metric}/overall", f"{metric}/skin_tone", f"{metric}/age"]
    assert (found[f"{metric}/overall"].value, found[f"{metric}/overall"].clusters) == (75, 3)
    assert {group.group: group.value for group in found[f"{metric}/skin_tone"].groups} == {
        "dark": 0,
        "tan": 0,
        "light": 100,
    }
    assert found[f"{metric}/age"].groups[-1].group == "[60, +]"


def test_without_a_table_people_go_by_size_and_photographs_are_the_sample(tmp_path):
    entries = {
        f"/old/{'ab'[i % 2]}/{i // 2}.jpg": {"detections": [[10, 10, 50, 70]] * (i % 2)} for i in range(4)
    }
    found = gates(measure("person_localization", write_set(tmp_path), stored(tmp_path, entries)))

    assert [(group.group, group.value, group.clusters) for group in found["AR_IOU/size"].groups] == [
        ("1. medium", 50, 4)
    ]


@pytest.mark.parametrize(
    ("table", "extra", "message"),
    [
        ("image_id,sex\n0,f\n9,m\n", [], "attributes.csv, row 3: the annotations have no image_id '9'"),
        ("file_name,sex\na/0.jpg,f\na/0.jpg,m\n", [], "row 3: an earlier row has the same file_name"),
        ("person,sex\n0,f\n", [], "one of the columns annotation_id"),
        (None, [annotation(3)], "several annotations have the id 3"),
        (None, [annotation(99)], "people.json, annotation 99: '49' is missing or unknown"),
        (None, [annotation(3, id=9, bbox=[1, 2, 0, 4])], "annotation 9: .* positive width"),
    ],
)
def test_faults_are_named(tmp_path, table, extra, message):
    with pytest.raises(DataError, match=message):
        measure("person_localization", write_set(tmp_path, table, extra), results(tmp_path, "bbox"))


def test_the_face_tasks_need_fhibes_layout(tmp_path):
    with pytest.raises(DataError, match="needs data in FHIBE's layout"):
        measure("face_parsing", write_set(tmp_path), stored(tmp_path, {}))


def test_real_annotations_as_predictions_score_in_full(samples, tmp_path):
    content = json.loads((samples / "coco" / "annotations" / "person_keypoints.json").read_text())
    model = stored(tmp_path, content["annotations"])

    assert {tuple(each.problems) for each in check_people(samples / "coco")} == {()}
    for task in ("person_localization", "keypoint_estimation"):
        overall, by_size, *_ = measure(task, samples / "coco", model).gates
        assert overall.value == 100
        assert by_size.is_condition and not by_size.gated
