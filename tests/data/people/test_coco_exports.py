"""COCO's format as annotation tools export it and as detectors write their results."""

import json

import pytest
from PIL import Image

from pytest_trust.errors import DataError, UsageError
from tests.support.vision import gates, measure, model_file

PICTURES = range(4)
FINDER = "def model(image):\n    return [image.convert('L').getbbox()]"


def box(index):
    return [4 + 8 * index, 5, 20, 30]


def brushed(index):
    start = 48 * box(index)[0] + 5
    return {"size": [48, 64], "counts": [start, *[30, 18] * 19, 30, 48 * 64 - start - 19 * 48 - 30]}


def polygon(index):
    x, y, width, height = box(index)
    return [[x, y, x + width, y, x + width, y + height, x, y + height]]


def export(root, file="annotations/instances.json", folder="images", name="p{}.png", change=None, **each):
    """Four pictures with one person each. `each` gives a key of every annotation, by its number."""
    content = {
        "images": [{"id": i + 1, "file_name": name.format(i), "width": 64, "height": 48} for i in PICTURES],
        "categories": [{"id": 1, "name": "person"}, {"id": 2, "name": "dog"}],
        "annotations": [
            {"id": i, "image_id": i + 1, "category_id": 1, "bbox": box(i), "area": 600}
            | {key: value(i) for key, value in each.items()}
            for i in PICTURES
        ],
    }
    if change:
        change(content)
    for path in (root / folder, (root / file).parent):
        path.mkdir(parents=True, exist_ok=True)
    (root / file).write_text(json.dumps(content))
    for i in PICTURES:
        image, (x, y, width, height) = Image.new("RGB", (64, 48)), box(i)
        image.paste("white", (x, y, x + width, y + height))
        image.save(root / folder / f"p{i}.png")
    return root


def results(root, content=None, extra=(), **each):
    found = [
        {"image_id": i + 1, "category_id": 1, "bbox": box(i), "score": 0.9}
        | {key: value(i) for key, value in each.items()}
        for i in PICTURES
    ]
    (root / "results.txt").write_text(json.dumps([*found, *extra] if content is None else content))
    return f"outputs:{root / 'results.txt'}"


def overall(root, model, task="person_localization", **settings):
    gate = measure(task, root, model, **settings).gates[0]
    return gate.value, gate.n


def roboflow(content):
    content["categories"] = [
        {"id": 1, "name": "person", "supercategory": "Person"},
        {"id": 0, "name": "Person"},
    ]


def label_studio(content):
    content["images"].append({"id": 9, "file_name": "images/skipped.png", "width": None, "height": None})
    content["images"][0].update(width=None, height=None)


@pytest.mark.parametrize(
    "how",
    [
        {"file": "annotations/instances_default.json", "folder": "images/default"},
        {"file": "annotations/instances_my_test.json", "folder": "images/my_test"},
        {"file": "result.json", "name": "images\\p{}.png", "change": label_studio},
        {"file": "result.json", "name": "..\\..\\label-studio\\media\\upload\\4\\p{}.png"},
        {"file": "result.json", "name": "/data/local-files/?d=photos%5Cp{}.png"},
        {"file": "result.json", "name": "s3://bucket/photos/p{}.png?signature=1"},
        {"file": "labels.json", "folder": "data"},
        {"file": "labels.json", "folder": "data", "name": "C:\\Users\\me\\fiftyone\\p{}.png"},
        {"file": "valid/_annotations.coco.json", "folder": "valid", "change": roboflow},
        {"bbox": lambda i: list(map(str, box(i))), "area": lambda i: "600", "iscrowd": lambda i: "0"},
        {"image_id": lambda i: i + 1.0, "category_id": lambda i: "1", "id": float},
    ],
    ids=lambda each: ",".join(each),
)
def test_each_tools_export_is_read(tmp_path, how):
    assert overall(export(tmp_path, **how), model_file(tmp_path, FINDER)) == (100, 4)


def test_a_name_that_two_pictures_end_in_finds_neither(tmp_path):
    def twins(content):
        content["images"][0]["file_name"], content["images"][1]["file_name"] = "a/p0.png", "b/p0.png"

    with pytest.raises(DataError, match="is missing"):
        overall(export(tmp_path, change=twins), model_file(tmp_path, FINDER))


def test_several_splits_are_named(tmp_path):
    for split in ("test", "valid"):
        export(tmp_path, f"{split}/_annotations.coco.json", split)
    with pytest.raises(DataError, match=r"several splits\. Name one: .*test, .*valid"):
        overall(tmp_path, results(tmp_path))


@pytest.mark.parametrize(
    "how",
    [
        {"image_id": lambda i: str(i + 1), "category_id": lambda i: "1"},
        {"image_id": lambda i: i + 1.0, "category_id": lambda i: 1.0},
        {"image_id": lambda i: f"{i + 1:012}"},
        {"image_id": lambda i: f"p{i}"},
        {"image_id": lambda i: f"D:\\val\\p{i}.png"},
        {"image_id": lambda i: 4 - i, "file_name": lambda i: f"/val/p{i}.png"},
        {"category_id": lambda i: 0, "category_name": lambda i: "Person"},
        {"category_id": lambda i: "person"},
        {"bbox": lambda i: list(map(str, box(i)))},
        {"extra": [{"image_id": 99, "category_id": 1, "bbox": box(0)}, {"image_id": 1, "category_id": 7}]},
    ],
    ids=lambda each: ",".join(each),
)
def test_each_detectors_results_are_read(tmp_path, how):
    assert overall(export(tmp_path), results(tmp_path, **how), metrics="AR_IOU,PRECISION") == (100, 4)


def test_numbered_files_are_not_taken_for_ids(tmp_path):
    """The frames count from 0 and the ids from 1."""
    assert overall(export(tmp_path, name="{:06}.png"), results(tmp_path, image_id=lambda i: i)) == (100, 4)


def test_a_whole_coco_file_of_results_goes_by_its_own_names(tmp_path):
    content = {
        "images": [{"id": 4 - i, "file_name": f"p{i}.png"} for i in PICTURES],
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "person"}],
        "annotations": [{"image_id": 4 - i, "category_id": 2 - (i == 0), "bbox": box(i)} for i in PICTURES],
    }
    assert overall(export(tmp_path), results(tmp_path, content)) == (75, 4)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"content": []}, "it has no results"),
        ({"image_id": lambda i: f"other{i}"}, "none of the 4 pictures .* needs an image_id such as '1'"),
        ({"image_id": lambda i: i + 4}, "only 1 of the 4 pictures"),
        ({"category_id": lambda i: 0}, r"none of its results has category_id 1.* '0' \(4\).*label=ID"),
        ({"category_id": lambda i: int(i == 0)}, "may number their classes differently.*label=ID"),
        ({"bbox": lambda i: None}, "result 1: it needs COCO's bbox"),
        ({"content": {f"p{i}.png": {"boxes": [[1, 1, 9, 9]], "labels": [1]} for i in PICTURES}}, "have '1'"),
    ],
)
def test_results_that_match_nothing_are_no_measured_zero(tmp_path, how, message):
    with pytest.raises(DataError, match=message):
        overall(export(tmp_path), results(tmp_path, **how))


def test_a_picture_without_results_is_one_where_nobody_was_found(tmp_path):
    only = [{"image_id": 1, "category_id": 1, "bbox": box(0)}]
    assert overall(export(tmp_path), results(tmp_path, only)) == (25, 4)


def test_label_names_the_detectors_own_id(tmp_path):
    model = results(tmp_path, category_id=lambda i: int(i == 0))
    assert overall(export(tmp_path), model, model_args={"label": 0}) == (75, 4)


def test_threshold_drops_unsure_detections(tmp_path):
    unsure = [{"image_id": i + 1, "category_id": 1, "bbox": [50, 0, 9, 9], "score": 0.01} for i in PICTURES]
    model, sure = results(export(tmp_path), extra=unsure), {"threshold": 0.5}
    assert overall(tmp_path, model, metrics="PRECISION") == (100, 4)
    assert overall(tmp_path, model, metrics="PRECISION", vision={"threshold": 0}) == (50, 4)
    report = measure("person_localization", tmp_path, model, metrics="PRECISION", model_args=sure)
    assert (report.gates[0].value, report.model["settings"]) == (100, sure)

    by_path = {f"p{i}.png": {"detections": [[4, 5, 24, 35]], "scores": [0.4]} for i in PICTURES}
    assert overall(tmp_path, results(tmp_path, by_path), model_args=sure) == (0, 4)
    with pytest.raises(UsageError, match="threshold would change nothing: not every detection"):
        overall(tmp_path, results(tmp_path, score=lambda i: 0.9 if i else None), model_args=sure)


CVAT = {
    "segmentation": lambda i: brushed(i) if i else polygon(i),
    "iscrowd": lambda i: int(i > 0),
    "attributes": lambda i: {"occluded": False, "Skin Tone": ["dark", "Dark.", "light", "light"][i]},
}


@pytest.mark.parametrize(
    ("how", "crowds", "people", "remark"),
    [
        (CVAT, None, 4, "3 annotations that are marked iscrowd are scored"),
        (CVAT, "skip", 1, "3 of 4 annotations are crowds"),
        ({**CVAT, "attributes": lambda i: None}, None, 1, "3 of 4 annotations are crowds"),
        ({**CVAT, "attributes": lambda i: None}, "score", 4, "3 annotations that are marked"),
        ({"segmentation": brushed, "iscrowd": lambda i: 1}, None, 4, "4 annotations that are marked"),
        ({**CVAT, "segmentation": lambda i: {**brushed(i), "size": [48.0, "64"]}}, None, 4, "3 annotations"),
    ],
)
def test_the_report_says_what_became_of_crowds(tmp_path, how, crowds, people, remark):
    model = results(export(tmp_path, **how), segmentation=polygon)
    report = measure("person_parsing", tmp_path, model, vision={"crowds": crowds})
    (data,) = report.to_dict()["data"].values()
    assert data["notes"]["people"] == people
    assert remark in " ".join(data["notes"]["method"])
    assert people == 1 or report.gates[0].value == 100


@pytest.mark.parametrize("task", ["person_localization", "person_parsing"])
def test_a_detection_in_a_crowd_is_no_false_alarm(tmp_path, task):
    def found(x):
        outline = [[x, 40, x + 6, 40, x + 6, 46, x, 46]]
        return {"image_id": 1, "category_id": 1, "bbox": [x, 40, 6, 6], "segmentation": outline}

    crowd = {**found(0), "id": 9, "iscrowd": 1, "bbox": [0, 38, 30, 10]}
    crowd["segmentation"] = [[0, 38, 30, 38, 30, 48, 0, 48]]
    export(tmp_path, segmentation=polygon, change=lambda content: content["annotations"].append(crowd))
    model = results(tmp_path, extra=[found(2), found(12), found(50)], segmentation=polygon)
    assert overall(tmp_path, model, task, metrics="PRECISION") == (87.5, 4)


@pytest.mark.parametrize("how", [CVAT, {"skin_tone": lambda i: ["dark", "dark", "light", "light"][i]}])
def test_an_annotations_own_attributes_can_be_compared(tmp_path, how):
    report = measure(
        "person_localization", export(tmp_path, **how), results(tmp_path), attributes="skin_tone"
    )
    assert [group.n for group in gates(report)["AR_IOU/skin_tone"].groups] == [2, 2]


def test_the_table_can_name_a_picture_without_its_storage_path(tmp_path):
    export(tmp_path, "result.json", name="..\\upload\\4\\p{}.png")
    (tmp_path / "attributes.csv").write_text("file_name,site\np0.png,a\np1.png,a\np2.png,b\n")
    report = measure("person_localization", tmp_path, results(tmp_path))
    assert [(group.group, group.n) for group in gates(report)["AR_IOU/site"].groups] == [
        ("(blank)", 1),
        ("a", 2),
        ("b", 1),
    ]
