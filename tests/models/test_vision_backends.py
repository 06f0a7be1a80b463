import json
from dataclasses import replace

import pytest

from pytest_trust import evaluate
from pytest_trust.data.people.fhibe import FACE_TABLE
from pytest_trust.errors import DataError, UsageError
from tests.support.data_files import write_jsonl, write_pictures
from tests.support.vision import TOYS, gates, measure, model_file, read_table, stored, true_boxes

WRAPPER = """
from PIL import Image
from pytest_trust.vision import BaseModelWrapper

class Base(BaseModelWrapper):
    def data_preprocessor(self, img_filepaths, **kwargs):
        self.given = kwargs
        paths = kwargs.get("success_aligned_img_filepaths", img_filepaths)
        return ({"image_paths": paths[start : start + 7]} for start in range(0, len(paths), 7))

    def __call__(self, batch):
        return [self.one(Image.open(path), path) for path in batch["image_paths"]]

class model(Base):
"""
WRAPPERS = {
    "person_localization": """
    def one(self, picture, path):
        boxes = toys["find_people"](picture)
        return {"bboxes": boxes, "scores": [1] * len(boxes), "labels": [0] * len(boxes)}""",
    "keypoint_estimation": """
    def one(self, picture, path):
        return {"keypoints": toys["estimate_poses"](picture, self.given["img_filepath_gt_bboxes"][path])}""",
    "body_parts_detection": """
    def one(self, picture, path):
        boxes = [[x, y, x + w, y + h] for x, y, w, h in self.given["img_filepath_gt_bboxes"][path]]
        return toys["detect_parts"](picture, boxes)""",
    "face_parsing": """
    map_ears_to_skin = True
    def one(self, picture, path):
        labels = toys["parse_face"](picture)
        return {"detections": np.where(labels == 1, 8, labels)}""",
    "face_verification": """
    def align_faces(self, img_filepaths, aligned_img_filepaths, batch_size, num_workers, cuda):
        for source, target in zip(img_filepaths, aligned_img_filepaths):
            Image.open(source).save(target)
        return [True] * len(img_filepaths)
    def one(self, picture, path):
        return toys["embed_face"](picture)""",
    "face_encoding": """
    def one(self, picture, path):
        return {"encoding": ("latent", toys["encode_face"](picture))}
    def save_encoding(self, encoding, path):
        encoding[1].save(path)""",
}
FUNCTIONS = ["find_people", "estimate_poses", "detect_parts", "parse_face", "embed_face", "encode_face"]


def scored(report):
    """Without what only some models give: a picture to hash into `row`, and a detection's score."""
    return {
        series: [replace(each, row="", details={**each.details, "found_at": None}) for each in found]
        for series, found in report.observations.items()
    }


@pytest.mark.parametrize(("task", "function"), list(zip(WRAPPERS, FUNCTIONS, strict=True)))
def test_a_wrapper_gives_what_the_function_inside_it_gives(demo, tmp_path, task, function):
    settings = {
        "n": 20,
        "vision": {"false_accept_rate": 0.1},
        "metrics": ["PSNR"] if "encod" in task else None,
    }
    before = set(demo.rglob("*"))
    wrapped = measure(task, demo, model_file(tmp_path, WRAPPER + WRAPPERS[task]), **settings)

    assert wrapped.observations
    assert scored(wrapped) == scored(measure(task, demo, f"{TOYS}:{function}", **settings))
    assert set(demo.rglob("*")) == before


def test_a_face_that_cannot_be_aligned_matches_nothing(demo, tmp_path):
    source = WRAPPER + WRAPPERS["face_verification"].replace(
        "[True] * len(img_filepaths)", "[False] + [True] * 99"
    )
    report = measure("face_verification", demo, model_file(tmp_path, source))
    pairs = report.observations["face_verification/VAL"]

    assert [each.score for each in pairs if each.details["cosine"] is None] == [0]
    assert len(pairs) == 50


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("def __call__(self, batch): return super().__call__(batch)[1:]", "gave 18 results for 21 pictures"),
        ("def __call__(self, batch): return {'bboxes': []}", "must return a list"),
        (
            "def data_preprocessor(self, paths): return [{'image_paths': paths[::-1]}]",
            "shuffles the pictures",
        ),
    ],
)
def test_results_that_cannot_be_paired_with_pictures_are_an_error(demo, tmp_path, method, message):
    model = model_file(tmp_path, f"{WRAPPER}{WRAPPERS['person_localization']}\n    {method}")
    report = measure("person_localization", demo, model, model_args={"batch_size": "21"})

    assert {gate.verdict for gate in report.gates} == {"error"}
    assert message in report.gates[0].reason


def test_an_error_names_the_row_and_no_picture_or_subject(demo, tmp_path):
    row = read_table(demo, FACE_TABLE)[3]
    failing = f"\n        if {row['image_id']!r} in path: raise OSError(path)\n        labels ="
    source = WRAPPER + WRAPPERS["face_parsing"].replace("\n        labels =", failing)
    reason = measure("face_parsing", demo, model_file(tmp_path, source)).gates[0].reason

    assert reason.startswith("1 of 120 requests")
    assert "fhibe_face_crop_align.csv, row 5: OSError" in reason
    assert row["subject_id"] not in reason and row["image_id"].split("_")[0] not in reason


def test_an_interrupted_run_resumes(demo, tmp_path, monkeypatch):
    source = """
import os
calls = []
def model(picture):
    calls.append(1)
    if len(calls) > int(os.environ["ALLOWED"]):
        raise KeyboardInterrupt
    return toys["find_people"](picture)
"""
    model = model_file(tmp_path, source)
    monkeypatch.setenv("ALLOWED", "70")
    with pytest.raises(KeyboardInterrupt):
        measure("person_localization", demo, model)
    monkeypatch.setenv("ALLOWED", "1000")
    report = measure("person_localization", demo, model)

    assert (report.run["rechecked"], report.run["reused"], report.run["asked"]) == (32, 38, 72)
    assert gates(report)["AR_IOU/overall"].value > 99


def test_a_function_without_a_picture_makes_the_model_and_gets_the_arguments(demo, tmp_path):
    source = "def model(shift, device):\n    return lambda p: np.add(toys['find_people'](p), int(shift))"
    model = model_file(tmp_path, source)
    report = measure("person_localization", demo, model, n=10, device="cpu", model_args={"shift": "9"})

    assert 30 < gates(report)["AR_IOU/overall"].value < 80


@pytest.mark.parametrize("prefix", ["", "/mnt/old/fhibe.1_downsampled_public//", "D:\\sets\\fhibe\\"])
def test_stored_outputs_may_come_from_another_machine(demo, tmp_path, prefix):
    separator = "\\" if "\\" in prefix else "/"
    entries = {prefix + key.replace("/", separator): entry for key, entry in true_boxes(demo).items()}

    assert (
        gates(measure("person_localization", demo, stored(tmp_path, entries)))["AR_IOU/overall"].value == 100
    )


def test_a_missing_or_wrongly_scaled_entry_is_an_error_that_names_the_row(demo, tmp_path):
    entries = true_boxes(demo)
    missing, scaled = list(entries)[:2]
    del entries[missing]
    entries[scaled] = {"detections": [[0.1, 0.1, 0.5, 0.9]]}
    report = measure("person_localization", demo, stored(tmp_path, entries))

    assert {gate.verdict for gate in report.gates} == {"error"}
    assert "fhibe_downsampled.csv, row 2: model_outputs.json has no entry" in report.gates[0].reason
    assert "fhibe_downsampled.csv, row 3: the model's result is not usable" in report.gates[0].reason


@pytest.mark.parametrize(("entry", "code"), [({"detections": [[0.1, 0.1, 0.5, 0.9]]}, 1), (None, 4)])
def test_outputs_that_are_wrong_throughout_end_pytest_with_a_message(demo, project, entry, code):
    model = stored(project.path, dict.fromkeys(true_boxes(demo) if entry else ["other.png"], entry))
    result = project.pytester.runpytest(
        f"--model={model}", f"--trust-data={demo}", "--trust-task=person_localization"
    )

    assert result.ret == code
    assert ("scaled to 0-1" if entry else "none of its") in str(result.stdout) + str(result.stderr)


def test_outputs_for_other_data_or_with_two_answers_are_refused(demo, tmp_path):
    entries = true_boxes(demo)
    twice = {**entries, f"/elsewhere/{next(iter(entries))}": {"detections": []}}
    for content, message in [
        ({"x.png": {}}, "none of its 1 entries"),
        (twice, "2 different entries"),
        ([], "one JSON object"),
    ]:
        with pytest.raises(DataError, match=message):
            measure("person_localization", demo, stored(tmp_path, content))


def test_a_metric_that_lacks_its_weights_is_an_error_beside_the_others(demo):
    found = gates(
        measure("face_encoding", demo, f"{TOYS}:encode_face", n=10, metrics=["CURRICULAR_FACE", "PSNR"])
    )

    assert found["CURRICULAR_FACE/pronoun"].verdict == "error"
    assert "curricular_face_weights" in found["CURRICULAR_FACE/pronoun"].reason
    assert found["PSNR/overall"].value > 20


@pytest.mark.parametrize(
    ("task", "model", "message"),
    [
        ("face_parsing", "org/parser", "give file.py:name or outputs:PATH"),
        ("person_localization", "openai:chat", "not a chat model"),
        ("person_localization", "outputs:nowhere.json", "do not exist"),
    ],
)
def test_a_model_of_the_wrong_kind_is_a_usage_error(demo, task, model, message):
    with pytest.raises(UsageError, match=message):
        measure(task, demo, model)


@pytest.fixture(scope="module")
def tiny_detector(tmp_path_factory):
    import torch
    import transformers

    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], out_features=["stage2"]
    )
    widths = {
        "d_model": 32,
        "encoder_ffn_dim": 8,
        "decoder_ffn_dim": 8,
        "encoder_layers": 1,
        "decoder_layers": 1,
    }
    config = transformers.DetrConfig(
        backbone_config=backbone, num_queries=3, id2label={0: "cat", 1: "Person"}, **widths
    )
    model = transformers.DetrForObjectDetection(config)
    with torch.no_grad():  # always a person, in the middle half of the picture
        model.class_labels_classifier.bias[1] = 20
        for weights in model.bbox_predictor.layers[-1].parameters():
            weights.zero_()
    folder = tmp_path_factory.mktemp("detector")
    model.save_pretrained(folder)
    processor = {
        "image_processor_type": "DetrImageProcessor",
        "size": {"shortest_edge": 32, "longest_edge": 64},
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return str(folder)


def test_a_transformers_detector_gives_boxes_in_the_pictures_pixels(demo, tmp_path, tiny_detector):
    middle = {key: {"detections": [[80, 50, 240, 150]] * 3} for key in true_boxes(demo)}  # one for each query
    report = measure("person_localization", demo, tiny_detector, n=12)

    assert scored(report) == scored(measure("person_localization", demo, stored(tmp_path, middle), n=12))
    assert measure("person_localization", demo, tiny_detector, n=12).run["asked"] == 0
    assert "unknown class 'face'" in measure("face_localization", demo, tiny_detector, n=2).gates[0].reason


@pytest.mark.real_model
def test_detr_finds_the_people_in_photographs(samples):
    report = measure("person_localization", samples / "coco", "facebook/detr-resnet-50", n=2, seed=1)

    assert gates(report)["AR_IOU/overall"].value > 50


def test_a_classifier_that_cannot_be_given_labels_is_refused_also_when_its_other_answers_are_stored(tmp_path):
    names = [f"{k}.png" for k in range(8)]
    write_pictures(tmp_path, *names)
    rows = [
        {"image": name, "label": ("cat", "dog")[k % 2], "group": "ab"[k // 4]} for k, name in enumerate(names)
    ]
    write_jsonl(tmp_path / "classification.jsonl", rows)
    model = model_file(tmp_path, "def model(image): return 'cat'")

    def run(metrics):
        return evaluate(
            model, None, tmp_path, task="classification", metrics=metrics, model_args={"revision": "1"}
        )

    run(["ACCURACY"])
    with pytest.raises(UsageError, match="has no parameter `labels`"):
        run(["ACCURACY", "DEMEANING"])
