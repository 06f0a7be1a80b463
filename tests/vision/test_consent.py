import json

import pytest

from pytest_trust.cli.main import main
from pytest_trust.data.people.fhibe import BODY_TABLE, FACE_TABLE
from pytest_trust.vision import evaluate_task
from tests.support.vision import TOYS, copy_of, measure, read_table, toys, write_table


@pytest.fixture
def newer(demo, tmp_path, monkeypatch):
    """A release without one subject, who was also the second person in someone else's photograph."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pytest_trust.report.formats.run_renderings", lambda report: [])
    root = copy_of(demo, tmp_path)
    left = next(row["subject_id"] for row in read_table(demo) if row["is_primary"] == "False")
    for table in (BODY_TABLE, FACE_TABLE):
        write_table(root, [row for row in read_table(demo, table) if row["subject_id"] != left], table)
    return root, left


def test_a_newer_release_uses_nothing_of_those_who_left_and_prune_erases_it(demo, newer, capsys):
    def run(root):
        return measure("person_localization", root, f"{TOYS}:find_people", model_args={"revision": "1"})

    old, new = run(demo), run(newer[0])
    before, after = (report.observations["person_localization/AR_IOU"] for report in (old, new))

    assert len(after) == len(before) - 3
    assert not {each.cluster for each in before} & {each.cluster for each in after}
    assert main(["cache", "prune", f"--data={newer[0]}"]) == 0
    assert "Erased 3 stored answers" in capsys.readouterr().out
    assert run(demo).run["asked"] == 3


@pytest.mark.parametrize(
    ("task", "dataset", "model", "metrics"),
    [
        ("person_localization", "fhibe", "find_people", None),
        ("face_encoding", FACE_TABLE, "encode_face", ["PSNR"]),
    ],
)
def test_prune_reaches_the_result_folders_of_evaluate_task(
    demo, newer, tmp_path, capsys, task, dataset, model, metrics
):
    root, left = newer
    evaluate_task(demo, dataset, toys()[model], "toy", task, metrics, ["age"])

    def traces():
        files = [path for path in (tmp_path / "results").rglob("*") if path.is_file()]
        return [path for path in files if left in path.name or left.encode() in path.read_bytes()]

    assert traces()
    assert main(["cache", "prune", f"--data={root}"]) == 0
    assert "3 saved results" in capsys.readouterr().out
    assert not traces()
    assert not list(tmp_path.glob("results/**/intersectional_*"))
    if task == "person_localization":
        assert len(json.loads(next(tmp_path.glob("results/**/model_outputs.json")).read_text())) == 107


def test_prune_with_a_folder_that_is_no_data_set_erases_nothing(tmp_path, capsys):
    assert main(["cache", "prune", f"--data={tmp_path}"]) == 4
    assert "neither a download of FHIBE" in capsys.readouterr().err
