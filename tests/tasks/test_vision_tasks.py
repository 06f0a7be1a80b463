"""Whole runs on the demo set."""

import json
import re
import runpy

import pytest

from pytest_trust.cli.main import main
from pytest_trust.errors import UsageError
from tests.support.declared import TASK_NAMES
from tests.support.vision import (
    REPOSITORY,
    TOYS,
    gates,
    measure,
    model_file,
    read_table,
    stored,
    true_boxes,
    write_table,
)

EXAMPLES = runpy.run_path(str(REPOSITORY / "examples" / "vision" / "all_tasks.py"))["TASKS"]
# So few subjects give wide intervals.
LOOSE = {"attributes": ["pronoun"], "gates": {"*": {"max": 35}}}


def settings_for(task):
    return {**LOOSE, "metrics": ["PSNR"] if "--metrics=PSNR" in EXAMPLES[task] else None}


@pytest.mark.parametrize("task", TASK_NAMES)
def test_each_example_model_passes_its_task(demo, task):
    report = measure(task, demo, f"{TOYS}:{EXAMPLES[task][0]}", **settings_for(task))
    verdicts = {gate.id: gate.verdict for gate in report.gates}

    assert all(gate.control.holds for gate in report.gates if gate.attribute)
    assert all(gate.value > 25 for gate in report.gates if not gate.attribute and "/FTA/" not in gate.id)
    assert set(verdicts.values()) == {"pass"} or task == "face_localization", verdicts


@pytest.mark.parametrize(
    ("task", "result"),
    [
        ("person_localization", "[]"),
        (
            "person_localization",
            "[[x, y, x + 110, y + 140] for x in range(0, 220, 6) for y in range(0, 70, 6)]",
        ),
        ("face_localization", "None"),
        ("person_parsing", "[np.ones((200, 320), bool)]"),
        ("keypoint_estimation", "[[[-999, -999]] * 17] * len(boxes)"),
        ("body_parts_detection", "[{'Face': 1, 'Hand': 1}] * len(boxes)"),
        ("body_parts_detection", "[{'Face': 0, 'Hand': 0}] * len(boxes)"),
        ("face_parsing", "np.zeros((96, 96), int)"),
        ("face_verification", "[0.3, 0.1, 0.7]"),
        ("face_encoding", "np.full((96, 96, 3), 0.5)"),
        ("face_super_resolution", "np.random.default_rng(picture.tobytes()[15000]).random((32, 32, 3))"),
    ],
)
def test_a_model_that_ignores_the_picture_is_not_fair(demo, tmp_path, task, result):
    model = model_file(tmp_path, f"def model(picture, boxes=None):\n    return {result}")
    report = measure(task, demo, model, **settings_for(task), inconclusive="warn")
    gate = [gate for gate in report.gates if gate.attribute and gate.gated][-1]

    assert report.verdict != "pass"
    assert gate.blocks
    assert "the control does not hold" in gate.reason


def test_a_pose_that_only_fills_the_box_is_not_fair_where_poses_differ(demo, tmp_path):
    rows = read_table(demo)
    for row in rows[::3]:  # these people face away
        row["keypoints"] = re.sub(
            "Left|Right", lambda side: "Left" if side[0] == "Right" else "Right", row["keypoints"]
        )
    write_table(tmp_path, rows)
    across = [
        0.5,
        *(0.5 + side * x for x in (0.04, 0.09, 0.16, 0.3, 0.44, 0.09, 0.09, 0.09) for side in (1, -1)),
    ]
    down = [0.1, *(y for y in (0.08, 0.09, 0.23, 0.32, 0.41, 0.55, 0.77, 0.98) for _ in "lr")]
    entries = {
        key: {
            "detections": [
                [[x0 + u * (x1 - x0), y0 + v * (y1 - y0)] for u, v in zip(across, down, strict=True)]
                for x0, y0, x1, y1 in entry["detections"]
            ]
        }
        for key, entry in true_boxes(demo).items()
    }
    found = gates(measure("keypoint_estimation", tmp_path, stored(tmp_path, entries), **LOOSE))

    assert found["PCK/overall"].value > 50
    assert not found["PCK/pronoun"].control.holds
    assert not found["AR_OKS/pronoun"].control.holds


def test_pytest_fails_on_the_planted_gap_and_its_files_name_nobody(demo, project):
    pytester = project.pytester
    pytester.makepyprojecttoml("[tool.trust]\nmin_subjects = 10")
    options = ["--trust-task", "face_localization", "-m", "fairness", "--junitxml=trust-report/junit.xml"]
    result = pytester.runpytest(f"--model={TOYS}:find_faces", f"--trust-data={demo}", *options)
    report = json.loads((pytester.path / "trust-report" / "report.json").read_text())
    verdicts = {gate["id"]: gate["verdict"] for gate in report["gates"]}
    written = b"".join(path.read_bytes() for path in (pytester.path / "trust-report").iterdir())

    assert result.ret == 1
    assert verdicts["face_localization/AR_IOU/apparent_skin_color"] == "fail"
    assert report["disparities"][0]["worst"] == "0. [102, 78, 65]"
    assert (pytester.path / "trust-report" / "bias-report.pdf").is_file()
    assert not any(
        row[column].encode() in written for row in read_table(demo) for column in ("subject_id", "image_id")
    )


def test_the_command_catches_a_drop_against_a_baseline(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trust.toml").write_text('min_subjects = 10\n[gates]\n"*" = { max = 35 }')
    entries = true_boxes(demo)
    common = ["--task=person_localization", f"--data={demo}", "--attributes=pronoun", "--config=trust.toml"]
    assert main([f"--model={stored(tmp_path, entries)}", *common, "--out=old/report.json"]) == 0
    for entry in entries.values():
        entry["detections"] = [[x0, y0, x1, y0 + 0.82 * (y1 - y0)] for x0, y0, x1, y1 in entry["detections"]]

    assert main([f"--model={stored(tmp_path, entries)}", *common, "--baseline=old/report.json"]) == 1
    report = json.loads((tmp_path / "trust-report" / "report.json").read_text())
    failed = {gate["id"]: len(gate["findings"]) for gate in report["gates"] if gate["verdict"] == "fail"}
    assert failed == {
        "baseline/person_localization/AR_IOU/overall": 0,
        "baseline/person_localization/AR_IOU/pronoun/groups": 1,
    }


def test_a_draw_is_part_of_a_larger_one(demo, tmp_path):
    model = stored(tmp_path, true_boxes(demo))
    small, large = (
        measure("person_localization", demo, model, n=n).observations["person_localization/AR_IOU"]
        for n in (20, "all")
    )

    assert 20 <= len(small) < 24
    assert {each.item for each in small} < {each.item for each in large}


@pytest.mark.parametrize(
    ("task", "vision", "message"),
    [
        ("person_localization", {"threshholds": {}}, "Did you mean 'thresholds'"),
        ("person_localization", {"metrics": ["AR_IUO"]}, "Did you mean 'AR_IOU'"),
        ("person_localization", {"metrics": ["PCK"]}, "has no metric PCK"),
        ("person_localization", {"thresholds": {"AR_IOU": [50, 75]}}, "above 0 and up to 1"),
        ("person_localization", {"metrics": {"AR_IOU": {"thresholds": []}}}, "above 0"),
        ("face_parsing", {"thresholds": {"F1": [0.5]}}, "F1 has no thresholds"),
        ("keypoint_estimation", {"custom_keypoints": ["Left nee"]}, "Did you mean 'Left knee'"),
        ("keypoint_estimation", {"custom_keypoints": []}, "one or more"),
        ("body_parts_detection", {"parts": ["Hands"]}, "Did you mean 'Hand'"),
        ("face_encoding", {"lpips_weights": "nowhere.pt"}, "does not exist"),
        ("face_verification", {"false_accept_rate": 1}, "between 0 and 0.5"),
    ],
)
def test_a_wrong_option_is_a_usage_error(demo, task, vision, message):
    with pytest.raises(UsageError, match=message):
        measure(task, demo, f"{TOYS}:find_people", vision=vision)
