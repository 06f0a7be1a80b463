"""Against the numbers that Sony's API gave for a synthetic set."""

import json
import shutil

import pytest

from pytest_trust.vision import evaluate_task
from tests.support.vision import gates, measure, read_table

SCORED = [
    "person_localization",
    "person_parsing",
    "face_localization",
    "keypoint_estimation",
    "body_parts_detection",
    "face_parsing",
    "face_encoding",
]


@pytest.fixture(scope="module")
def reference(samples):
    return samples / "fhibe_like"


def expectations(reference, task):
    return json.loads((reference / "expected" / task / "expected.json").read_text())


def outputs(reference, task):
    return next((reference / "outputs" / task).glob("*/synthetic"))


@pytest.mark.parametrize("task", SCORED)
def test_row_scores_and_group_means_match(reference, task, tmp_path, monkeypatch):
    expected = expectations(reference, task)
    folder = tmp_path / task / expected["dataset"] / "synthetic"
    shutil.copytree(outputs(reference, task), folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pytest_trust.report.formats.run_renderings", lambda report: [])
    attributes = ["pronoun", "age", "ancestry", "apparent_skin_color", "head_pose"]
    name = "fhibe" if expected["dataset"] == "fhibe_downsampled" else expected["dataset"]
    options = {"reuse_model_outputs": True, "results_rootdir": tmp_path}
    evaluate_task(
        reference / "dataset", name, None, "synthetic", task, list(expected["metrics"]), attributes, **options
    )

    head_poses = [row["head_pose"] for row in read_table(reference / "dataset", expected["dataset"])]
    for metric, wanted in expected["metrics"].items():
        results = json.loads((folder / f"intersectional_results_{metric}.json").read_text())
        tolerance = 1e-4 if metric == "PSNR" else 1e-8
        for crossing, groups in wanted["groups"].items():
            found = results[str(crossing.split(" x "))]
            assert list(found) == list(dict.fromkeys(str(group["group"]) for group in groups))
            for group in groups:
                summary = found[str(group["group"])]
                summary = summary[group["part"]] if "part" in group else summary
                assert summary["Class_Size"] == group["n"]
                mean = float("nan") if group["mean"] is None else group["mean"]
                assert summary[metric] == pytest.approx(mean, abs=tolerance, nan_ok=True)
        # Every row has one head pose, so its groups list every row's score once, in the table's order.
        for pose in set(head_poses):
            rows = [row[metric] for row, own in zip(expected["rows"], head_poses, strict=True) if own == pose]
            summary = results["['head_pose']"][str([pose])]
            if task != "body_parts_detection":
                assert summary["scores"] == pytest.approx(rows, abs=tolerance)
                continue
            assert len(summary) == 5
            for part, scores in summary.items():
                assert scores["scores"] == pytest.approx(
                    [row[part] for row in rows if part in row], abs=tolerance
                )


@pytest.mark.parametrize(
    ("task", "series", "detail"),
    [
        ("person_localization", "AR_IOU", "iou"),
        ("person_parsing", "AR_MASK", "iou"),
        ("face_localization", "AR_IOU", "iou"),
        ("keypoint_estimation", "AR_OKS", "oks"),
        ("keypoint_estimation", "PCK", None),
        ("body_parts_detection", "AR_DET/hand", None),
        ("body_parts_detection", "ACC_DET/hand", None),
        ("face_parsing", "F1", None),
        ("face_verification", "VAL", None),
        ("face_encoding", "PSNR", None),
        ("face_super_resolution", "PSNR", None),
    ],
)
def test_the_planted_group_comes_out_worst(reference, task, series, detail):
    planted = json.loads((reference / "planted.json").read_text())["worse_for"][task]
    choice = {"metrics": [series.split("/")[0]], "attributes": [planted["attribute"]], "min_subjects": 8}
    choice["vision"] = {"threshold": 0} if detail else {}  # Sony's figures count every detection
    report = measure(task, reference / "dataset", f"outputs:{outputs(reference, task)}", **choice)
    gate = gates(report)[f"{series}/{planted['attribute']}"]

    assert (
        min((group for group in gate.groups if group.gated), key=lambda g: g.value).group == planted["group"]
    )
    assert gate.control.holds
    assert gate.verdict != "pass" or gate.unit == "dB"
    if detail:
        found = sorted(each.details[detail] for each in report.observations[gate.series])
        assert found == pytest.approx(
            sorted(row[detail] for row in expectations(reference, task)["rows"]), abs=1e-8
        )
