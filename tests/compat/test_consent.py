import json
from pathlib import PurePosixPath

import pytest

from pytest_trust import evaluate
from pytest_trust.cli.main import main
from pytest_trust.data.anonymity import consent_tags, subject_tag, thinned_releases, withdrawn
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
    # Of the crops, also the other person's from the shared photograph.
    assert f"{4 if dataset == FACE_TABLE else 3} saved results" in capsys.readouterr().out
    assert not traces()
    assert not list(tmp_path.glob("results/**/intersectional_*"))
    if task == "person_localization":
        assert len(json.loads(next(tmp_path.glob("results/**/model_outputs.json")).read_text())) == 107


def test_prune_erases_the_results_of_a_photograph_that_is_named_like_an_enlargement(demo, newer, tmp_path):
    root, left = newer
    earlier, rows = copy_of(demo, tmp_path / "earlier"), read_table(demo)
    row = next(row for row in rows if row["subject_id"] == left and row["is_primary"] == "True")
    path = PurePosixPath(row["filepath"])
    picture = next(earlier.rglob(path.name))
    picture.rename(picture.with_name(f"super_{path.name}"))
    row["filepath"] = str(path.with_name(f"super_{path.name}"))
    write_table(earlier, rows)
    evaluate_task(earlier, "fhibe", toys()["find_people"], "toy", "person_localization", None, ["age"])
    outputs = next(tmp_path.glob("results/**/model_outputs.json"))

    assert f"super_{path.name}" in outputs.read_text()
    assert main(["cache", "prune", f"--data={root}"]) == 0
    assert left not in outputs.read_text()


def test_prune_with_a_folder_that_is_no_data_set_erases_nothing(tmp_path, capsys):
    assert main(["cache", "prune", f"--data={tmp_path}"]) == 4
    assert "neither a download of FHIBE" in capsys.readouterr().err


def asked(root, task="person_localization", model="find_people", **more):
    return measure(task, root, f"{TOYS}:{model}", model_args={"revision": "1"}, **more).run["asked"]


def test_prune_leaves_another_set_of_the_same_layout_alone_and_a_dry_run_erases_nothing(demo, newer, capsys):
    assert main(["prepare", "--from=fhibe-demo", "--n=6", "--seed=9", "--out=other"]) == 0
    assert asked(demo) and asked(newer[0].parent / "other")
    assert main(["cache", "prune", f"--data={newer[0]}", "--dry-run"]) == 0
    output = capsys.readouterr().out
    assert "Would erase 3 stored answers" in output and "3  stored answers of " in output
    assert asked(demo) == 0
    assert main(["cache", "prune", f"--data={newer[0]}"]) == main(["cache", "prune", "--data=other"]) == 0
    assert (asked(newer[0].parent / "other"), asked(demo)) == (0, 3)


def test_two_sets_with_the_same_short_ids_are_told_apart():
    def tags(prefix, subjects):
        return consent_tags([(f"{prefix}{each}.jpg", [str(each)]) for each in subjects], "coco", "people")

    stored = tags("street", range(40)) | tags("studio", range(40))
    present = {tag for some in tags("street", range(1, 40)).values() for tag in some}
    assert withdrawn(stored, present) == ["street0.jpg"]


def test_a_releases_tag_keeps_no_trace_of_those_who_left():
    stays, leaves = "a" * 36, "b" * 36
    stored = consent_tags([("1.png", [stays]), ("2.png", [leaves])], "fhibe", "body")
    present = consent_tags([("1.png", [stays])], "fhibe", "body")["1.png"]
    assert (
        thinned_releases(stored, present) == {stored["1.png"][-1]: present[-1]} != {present[-1]: present[-1]}
    )


def test_what_the_first_release_stored_is_erased_if_it_shares_a_subject():
    stored = {subject: [subject_tag("fhibe", subject)] for subject in "ab"}
    assert withdrawn(stored, {subject_tag("fhibe", "a")}) == ["b"]
    assert withdrawn(stored, {subject_tag("fhibe", "z")}) == []


@pytest.mark.parametrize("whole_photograph", [False, True])
def test_the_other_persons_crop_goes_when_the_primary_subject_leaves(demo, newer, tmp_path, whole_photograph):
    shared = next(row["filepath"] for row in read_table(demo) if row["is_primary"] == "False")
    left = shared.split("/")[3]
    for table in (BODY_TABLE, FACE_TABLE):
        rows = [row for row in read_table(demo, table) if row["subject_id"] != left]
        write_table(
            newer[0], [row for row in rows if not (whole_photograph and left in row["filepath"])], table
        )
    evaluate_task(demo, FACE_TABLE, toys()["embed_face"], "toy", "face_verification", None, ["age"])
    outputs = next(tmp_path.glob("results/**/model_outputs.json"))
    assert left in outputs.read_text()
    assert main(["cache", "prune", f"--data={newer[0]}"]) == 0
    assert left not in outputs.read_text()
    assert len(json.loads(outputs.read_text())) == sum(
        left not in row["filepath"] for row in read_table(demo, FACE_TABLE)
    )


@pytest.mark.parametrize(
    ("task", "model"), [("person_localization", "find_people"), ("face_verification", "embed_face")]
)
def test_a_baseline_serves_a_newer_release_and_nothing_of_who_left_is_kept(
    demo, newer, tmp_path, task, model
):
    root, left = newer
    old = evaluate(f"{TOYS}:{model}", data_root=demo, task=task, out="old")
    new = evaluate(f"{TOYS}:{model}", data_root=root, task=task, out="new", baseline="old")
    (moved,) = (each["moved"] for each in new.data.values())
    assert (moved["changed"], moved["added"]) == (0, 0)
    assert 0 < moved["withdrawn"] <= 3
    overall = next(each for each in new.gates if each.id.startswith("baseline/") and "overall" in each.id)
    assert (overall.verdict, overall.n) == ("pass", len(new.observations[overall.series]))
    assert not any(each.is_tripwire for each in new.gates if each.id.startswith("baseline/"))

    def keys(report):
        return {key for each in report.observations[overall.series] for key in each.row.split("+")}

    written = "".join(path.read_text(encoding="utf-8") for path in (tmp_path / "new").iterdir())
    gone = keys(old) - keys(new)
    assert gone
    assert not any(each in written for key in gone for each in (left, key.partition(".")[0]))
