"""What users wrote and stored with a release gives the same results today."""

import json
import re
import shutil
import tarfile

import PIL
import pytest

from pytest_trust import load_report, render_card
from tests.released import runs
from tests.support.swatches import read_rows

# Wording may change, and so may what describes the machine or the moment.
MAY_CHANGE = {"description", "reason", "method", "run", "versions", "observations"}
# An observation's cluster and set are stand-ins for names: which rows share one is what counts.
STAND_INS = ("cluster", "matched_set")
# The results of the run "tables" that have been corrected since, as patterns for a gate's or a series' id.
CORRECTED = {
    r".*/by(/.*)?": "a group gate draws enough of each group",
    r".*-bias/sentiment(/.*)?": 'a bare "No." declines to describe, and is no neutral description',
    r".*-bias/consistency": "identical replies agree, even where they cannot be read",
    r"racial-bias/accuracy": "its wider interval now includes the threshold",
}
NEWER_GATES = r"face_verification/(FMR|FTA)/.*"
UNCORRECTED_KEYS = ("id", "task", "dimension", "min", "max", "unit", "attribute", "gated", "waiver")
WIDER_IN_PRINT = {"99.624546": "99.992172"}  # the upper end for one error in 30 clusters


@pytest.fixture(params=sorted(runs.HERE.glob("*.tar.xz")), ids=lambda path: path.name.partition(".")[0])
def released(request, project):
    with tarfile.open(request.param) as archive:
        archive.extractall(project.path, filter="data")
    runs.copy_project(project.path)
    return project


def printed(project):
    return json.loads((project.path / "released/printed.json").read_text())


def assert_kept(old, new, place="report"):
    """Everything in `old` is in `new`, which may have more."""
    if isinstance(old, dict):
        for key in old.keys() - MAY_CHANGE:
            assert_kept(old[key], new[key], f"{place}.{key}")
    elif isinstance(old, list):
        assert len(old) == len(new), place
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{place}[{index}]")
    elif isinstance(old, float) and place.endswith((".low", ".high")):
        # An interval is wider than it was on the side that a few rare events or outliers face.
        assert -1e-5 <= (new - old if place.endswith(".high") else old - new) < 10, place
    else:
        assert new == (pytest.approx(old, abs=1e-5) if isinstance(old, float) else old), place


def is_corrected(run, name):
    return run == "tables" and any(re.fullmatch(pattern, name) for pattern in CORRECTED)


def without_corrected(run, report):
    report["gates"] = [
        {key: gate[key] for key in UNCORRECTED_KEYS} if is_corrected(run, gate["id"]) else gate
        for gate in report["gates"]
    ]
    if run == "tables":  # the scores that are made of those gates
        del report["trust_score"], report["dimensions"]["fairness"]
        del report["subtasks"]["gender-bias"], report["subtasks"]["racial-bias"]
    return report


def observations(run, folder):
    rows = [row for row in read_rows(folder / "observations.jsonl") if not is_corrected(run, row["series"])]
    rows = [row for row in rows if not row["series"].startswith("baseline/")]  # the items that flipped
    rows = [row for row in rows if not re.fullmatch(NEWER_GATES, row["series"] + "/")]
    numbers = {}
    rows.sort(key=lambda row: (row["series"], row["item"]))
    for row in rows:
        for key in row.keys() & STAND_INS:
            known = numbers.setdefault((key, row["series"]), {})
            row[key] = known.setdefault(row[key], len(known))
    return rows


@pytest.mark.parametrize("name", runs.RUNS)
def test_a_run_gives_the_same_figures_names_and_store_hits(released, name):
    code = released.pytester.inline_run(*runs.pytest_arguments(name, "now")).ret
    before, now = released.path / "released" / name, released.path / "now"
    old, new = released.report(before / "report.json"), released.report("now/report.json")
    assert code == printed(released)[name]
    wires = {*released.tripwires("now/report.json")}
    if newer := {each["id"] for each in new["gates"] if re.fullmatch(NEWER_GATES, each["id"])}:
        wires |= newer
        del old["dimensions"]["fairness"]["gates"], old["dimensions"]["fairness"]["gates_passed"]
    new["gates"] = [each for each in new["gates"] if each["id"] not in wires]
    new["selection"] = [each for each in new["selection"] if each not in wires]
    # A degraded picture is stored under the version of Pillow that made it.
    degraded = sum(gate["n"] for gate in old["gates"] if gate["task"] == "image-noise")
    lost = 0 if PIL.__version__ == old["versions"]["pillow"] else degraded
    assert name == "starter" or new["run"]["reused"] >= old["run"]["requests"] - lost
    assert name == "tables" or new["run"]["requests"] == old["run"]["requests"]
    assert_kept(without_corrected(name, old), new)
    assert_kept(observations(name, before), observations(name, now), "observations")
    cases = runs.junit_names(now / "junit.xml")
    assert [each for each in cases if each[1].partition("[")[2][:-1] not in wires] == [
        tuple(each) for each in json.loads((before / "junit.json").read_text())
    ]


@pytest.mark.parametrize("name", runs.EXPORTS)
def test_requests_keep_their_ids_prompts_and_pictures(released, name):
    assert released.command(*runs.export_arguments(name, "now")) == 0
    old, new = (
        read_rows(released.path / folder / "requests.jsonl")
        for folder in (f"released/requests-{name}", "now")
    )
    # A picture is named by the digest that the store uses, which for a variation covers Pillow's version.
    for row in (
        old if PIL.__version__ != released.report("released/tables/report.json")["versions"]["pillow"] else ()
    ):
        if "#" in row["id"]:
            del row["image"]
    assert_kept(old, new, "requests")


def test_stored_answers_to_the_requests_of_the_release_still_score_every_gate(released):
    rows = read_rows(released.path / "released/requests-tables/requests.jsonl")
    answers = (json.dumps({"id": row["id"], "text": "Yes", "confidence": 0.5}) for row in rows)
    (released.path / "answers.jsonl").write_text("\n".join(answers))
    released.command("run", "--model=outputs:answers.jsonl", "--config=trust.toml", "--data=tables",
                     "--attributes=site,family", "--out=now")  # fmt: skip
    gates = released.gates("now/report.json")
    assert gates.keys() >= released.gates("released/tables/report.json").keys()
    assert [name for name, gate in gates.items() if gate["verdict"] == "error"] == []


@pytest.mark.parametrize("name", ["tables", "face_localization", "keypoint_estimation", "face_verification"])
def test_a_stored_report_serves_as_a_baseline_and_in_a_comparison(released, name):
    arguments = [*runs.pytest_arguments(name, "now"), f"--trust-baseline=released/{name}"]
    released.pytester.inline_run(*arguments)
    gates = released.gates("now/report.json")
    old = released.gates(f"released/{name}/report.json")
    measured = [gate for gate in old if old[gate]["value"] is not None]
    assert {gate: gates[f"baseline/{gate}"]["value"] for gate in measured} == dict.fromkeys(measured, 0)

    shutil.copytree(released.path / "released" / name, released.path / "copy")
    assert released.command("compare", f"released/{name}", "copy", "now", "--out=compared.md") == 0
    compared = (released.path / "compared.md").read_text(encoding="utf-8")
    assert compared.count("no clear change") == 2 * len(measured)


def test_every_stored_report_opens_whole(released):
    for name in runs.RUNS:
        folder = released.path / "released" / name
        report = load_report(folder)
        assert_kept(released.report(folder / "report.json"), report.to_dict())
        assert sum(map(len, report.observations.values())) == len(read_rows(folder / "observations.jsonl"))
        card = render_card(report, "html")
        assert all(gate.id in card for gate in report.gates)


def test_the_data_folders_pass_their_checks(released):
    assert released.command("check", "tables") == released.command("check", "people") == 0


@pytest.mark.parametrize("script", runs.SCRIPTS)
def test_a_script_prints_the_same(released, script):
    ran = runs.python(released.path, script)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout == re.sub(
        r"[\d.]+", lambda found: WIDER_IN_PRINT.get(found[0], found[0]), printed(released)[script]
    )


def test_without_a_model_the_markers_are_known_and_the_fixtures_skip(released):
    released.pytester.runpytest("--strict-markers", "own_gates.py").assert_outcomes(skipped=1)
