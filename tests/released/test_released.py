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


def observations(folder):
    rows, numbers = read_rows(folder / "observations.jsonl"), {}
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
    wires = released.tripwires("now/report.json")
    new["gates"] = [each for each in new["gates"] if each["id"] not in wires]
    new["selection"] = [each for each in new["selection"] if each not in wires]
    assert_kept(old, new)
    assert_kept(observations(before), observations(now), "observations")
    cases = runs.junit_names(now / "junit.xml")
    assert [each for each in cases if each[1].partition("[")[2][:-1] not in wires] == [
        tuple(each) for each in json.loads((before / "junit.json").read_text())
    ]
    assert new["run"]["requests"] == old["run"]["requests"]
    if name != "starter":
        # A degraded picture is stored under the version of Pillow that made it.
        degraded = sum(gate["n"] for gate in old["gates"] if gate["task"] == "image-noise")
        assert new["run"]["asked"] <= (0 if PIL.__version__ == old["versions"]["pillow"] else degraded)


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
        assert all(gate.id in render_card(report, "html") for gate in report.gates)


def test_the_data_folders_pass_their_checks(released):
    assert released.command("check", "tables") == released.command("check", "people") == 0


@pytest.mark.parametrize("script", runs.SCRIPTS)
def test_a_script_prints_the_same(released, script):
    ran = runs.python(released.path, script)
    assert ran.returncode == 0, ran.stderr
    # A loop over a report's gates also meets the tripwires, and prints two lines for each.
    assert re.sub(r"pope/all/absent .*\n.*\n|pope/by/.*\n.*\n", "", ran.stdout) == printed(released)[script]


def test_without_a_model_the_markers_are_known_and_the_fixtures_skip(released):
    released.pytester.runpytest("--strict-markers", "own_gates.py").assert_outcomes(skipped=1)
