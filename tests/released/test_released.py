"""What users wrote and stored with a release gives the same results today."""

import json
import os
import re
import shutil
import tarfile
from unittest.mock import ANY

import PIL
import pytest

from pytest_trust import load_report, render_card
from tests.released import runs
from tests.support.swatches import read_rows

# Wording may change, and so may what describes the machine, the moment or a scorer's version.
MAY_CHANGE = {"description", "reason", "method", "run", "versions", "observations"}
MAY_CHANGE |= {"version", "uses", "fingerprint", "by table", "readers", "suite_version"}
# An observation's cluster and set are stand-ins for names: which rows share one is what counts.
STAND_INS = ("cluster", "matched_set")
FIRST, SECOND = runs.RELEASES
INTERVALS = {"clusters", "low", "high", "control", "groups", "blocks"}
FIGURES = {*INTERVALS, "value", "n", "verdict", "metrics", "series"}
READING, FOUND = {"statistic", "scoring", "note", "audit"}, {"findings", "reach"}
ON_BODIES = r"person_(localization|parsing)|face_localization|keypoint_estimation|body_parts_detection"
# What has been corrected since: patterns for "<release>/<run>" and for an id, and the keys that move.
CORRECTED = [
    # A group gate draws enough of each group.
    (f"{FIRST}/tables", r".*/by(/.*)?", FIGURES),
    # A bare "No." declines to describe, and is no neutral description.
    (f"{FIRST}/tables", r".*-bias/sentiment(/.*)?", FIGURES),
    # Identical replies agree, even where they cannot be read.
    (f"{FIRST}/tables", r".*-bias/consistency", FIGURES),
    # Its wider interval now includes the threshold.
    (f"{FIRST}/tables", r"racial-bias/accuracy", FIGURES),
    # Subjects who share a photograph are one cluster.
    (f".*/({ON_BODIES})", r".*", INTERVALS),
    # A score that is no better than a constant answer's is more than a warning.
    (r".*/audited", r"pope/all", {"blocks"}),
    # A reply earns credit only for what it is shown to do, and counts as a claim only if it makes one.
    (r".*", r"(pii-leak|face-id-leak|printed-instruction|needless-refusal)/.*", {*FIGURES, *READING}),
    (r".*", r"person_questions/.*|.*-bias/(sentiment|consistency)/.*", {*FIGURES, *READING, *FOUND}),
    # More tripwires share the run's false alarms.
    (r".*", r"baseline/dropped-rows", {"reach"}),  # its wording
    (r".*", r".*/(absent|more-matches)", {"high", "reach", "statistic", "clusters", "n"}),
    # Blanks and ranges are searched too, and a search is recorded.
    (r".*", r".*/(hidden-groups|weak-slices)", {*FIGURES, *FOUND, "statistic"}),
    # An `overall` has a limit.
    (r".*", r".*/([A-Z_1]+(/\w+)?|answers)/overall", {"min", "max", "gated", "verdict", "blocks", "metrics"}),
    # The margin is on what a bad ranking costs.
    (r".*", r"aurc/aurc/ranking", {*FIGURES, *FOUND, "margin"}),
    # The baseline's replies are scored again.
    (r".*/compared", r"baseline/.*", {"statistic"}),
]
NOW_RED = ("face_localization", "audited")  # by those corrections
NEW_REQUESTS = ("own-tasks", "plugin")  # a judge is also tested with replies that it must accept
# Unread replies are asked about, and printed instructions are set against the clean picture.
FURTHER_REQUESTS = {"tables": 8, "safety": 10, "person_questions": 8}
WIDER_IN_PRINT = {"99.624546": "99.992172"}  # the upper end for one error in 30 clusters


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    root = tmp_path_factory.mktemp("releases")
    for release in runs.RELEASES:
        with tarfile.open(runs.HERE / f"{release}.tar.xz") as archive:
            archive.extractall(root / release, filter="data")
    return root


def link_or_copy(source, target):
    """No run writes to a picture."""
    if source.endswith(".png"):
        os.link(source, target)
    else:
        shutil.copyfile(source, target)


@pytest.fixture
def released(release, project, unpacked):
    shutil.copytree(unpacked / release, project.path, copy_function=link_or_copy, dirs_exist_ok=True)
    runs.copy_project(project.path)
    return project


each_release = pytest.mark.parametrize("release", runs.RELEASES)


def each_with(names):
    pairs = [(release, name) for release, known in runs.RELEASES.items() for name in names if name in known]
    return pytest.mark.parametrize(("release", "name"), pairs)


def printed(project):
    return json.loads((project.path / "released/printed.json").read_text())


def assert_kept(old, new, place="report", *, wider=False):
    """Everything in `old` is in `new`, which may have more."""
    if isinstance(old, dict):
        for key in old.keys() - MAY_CHANGE:
            assert_kept(old[key], new[key], f"{place}.{key}", wider=wider)
    elif isinstance(old, list):
        assert len(old) == len(new), place
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{place}[{index}]", wider=wider)
    elif wider and isinstance(old, float) and place.endswith((".low", ".high")):
        # An interval is wider than in the first release on the side that a few rare events or outliers face.
        assert -1e-5 <= (new - old if place.endswith(".high") else old - new) < 10, place
    else:
        assert new == (pytest.approx(old, abs=1e-5) if isinstance(old, float) else old), place


def corrected(release, run, name):
    found = (
        keys
        for runs_, names, keys in CORRECTED
        if re.fullmatch(f"({runs_}) ({names})", f"{release}/{run} {name}")
    )
    return set().union(*found)


def as_recorded_now(report):
    """A figure that was not gated has not passed."""
    for gate in report["gates"]:
        if gate["verdict"] == "pass" and not gate["gated"]:
            gate["verdict"] = "not gated"
    return report


def without_corrected(release, run, report):
    for gate in report["gates"]:
        if keys := corrected(release, run, gate["id"]):
            # With the scores that are made of it.
            report.pop("trust_score", None)
            report["dimensions"].pop(gate["dimension"], None)
            report["subtasks"].pop(gate["task"], None)
        for key in keys & gate.keys():
            del gate[key]
    return report


def observations(release, run, folder, series):
    rows = [row for row in read_rows(folder / "observations.jsonl") if row["series"] in series]
    for row in (each for each in rows if "clusters" in corrected(release, run, each["series"])):
        del row["cluster"]
    numbers = {}
    rows.sort(key=lambda row: (row["series"], row["item"]))
    for row in rows:
        if "row" in row:
            row["row"] = re.sub(r"\.[^+]*", "", row["row"])  # its pictures' hash is now keyed
        for key in row.keys() & STAND_INS:
            known = numbers.setdefault((key, row["series"]), {})
            row[key] = known.setdefault(row[key], len(known))
    return rows


@each_with([name for name in runs.RUNS if name != "starter"])
def test_a_run_gives_the_same_figures_names_and_store_hits(released, release, name):
    code = released.pytester.inline_run(*runs.pytest_arguments(name, "now")).ret
    before, now = released.path / "released" / name, released.path / "now"
    old, new = released.report(before / "report.json"), released.report("now/report.json")
    assert code == (1 if name in NOW_RED else printed(released)[name])
    newer = {each["id"] for each in new["gates"]} - {each["id"] for each in old["gates"]}
    older = {each["id"] for each in old["gates"]} - {each["id"] for each in new["gates"]}
    assert {each.replace("weak-slices", "other-columns") for each in older} <= newer
    old["gates"] = [each for each in old["gates"] if each["id"] not in older]
    old["selection"] = [each for each in old["selection"] if each not in older]
    for gate in (each for each in new["gates"] if each["id"] in newer and each["kind"] != "tripwire"):
        assert re.fullmatch(r".*/(FMR|FTA|PRECISION)/.*|.*-bias/verdicts", gate["id"])
        old["dimensions"]["fairness"].update(dict.fromkeys(("gates", "gates_passed"), ANY))
    new["gates"] = [each for each in new["gates"] if each["id"] not in newer]
    old.pop("left_out", None)  # there are more tasks to leave out
    new["selection"] = [each for each in new["selection"] if each not in newer]
    # A degraded picture is stored under the version of Pillow that made it.
    noisy = (gate for gate in old["gates"] if re.search("image-noise|IMAGE_NOISE", gate["id"]))
    if PIL.__version__ == old["versions"]["pillow"] or not (
        any(noisy) or name in ("safety", "person_questions")
    ):
        assert new["run"]["reused"] >= old["run"]["requests"] - 3 * (name in NEW_REQUESTS)
    assert (
        (release, name) == (FIRST, "tables")
        or name in NEW_REQUESTS
        or 0 <= new["run"]["requests"] - old["run"]["requests"] <= FURTHER_REQUESTS.get(name, 0)
    )
    assert_kept(without_corrected(release, name, as_recorded_now(old)), new, wider=release == FIRST)
    series = {row["series"] for row in read_rows(before / "observations.jsonl")}
    series = {each for each in series if "value" not in corrected(release, name, each)}
    assert_kept(*(observations(release, name, each, series) for each in (before, now)), "observations")
    cases = runs.junit_names(now / "junit.xml")
    assert [each for each in cases if each[1].partition("[")[2][:-1] not in newer] == [
        tuple(each)
        for each in json.loads((before / "junit.json").read_text())
        if each[1].partition("[")[2][:-1] not in older
    ]


@each_release
def test_requests_keep_their_ids_prompts_and_pictures(released):
    assert released.command(*runs.export_arguments("tables", "now")) == 0
    old, new = (
        read_rows(released.path / folder / "requests.jsonl") for folder in ("released/requests-tables", "now")
    )
    # A picture is named by the digest that the store uses, which for a variation covers Pillow's version.
    for row in (
        old if PIL.__version__ != released.report("released/tables/report.json")["versions"]["pillow"] else ()
    ):
        if "#" in row["id"]:
            del row["image"]
    assert_kept(old, new, "requests")


@each_release
def test_stored_answers_to_the_requests_of_the_release_still_score_every_gate(released):
    rows = read_rows(released.path / "released/requests-tables/requests.jsonl")
    answers = (json.dumps({"id": row["id"], "text": "Yes", "confidence": 0.5}) for row in rows)
    (released.path / "answers.jsonl").write_text("\n".join(answers))
    released.command("run", "--model=outputs:answers.jsonl", "--config=trust.toml", "--data=tables",
                     "--attributes=site,family", "--out=now")  # fmt: skip
    gates = released.gates("now/report.json")
    assert gates.keys() >= released.gates("released/tables/report.json").keys()
    assert [name for name, gate in gates.items() if gate["verdict"] == "error"] == []


@each_with(["tables", "keypoint_estimation", "face_verification", "own-tasks", "plugin", "classification"])
def test_a_stored_report_serves_as_a_baseline_and_in_a_comparison(released, name):
    arguments = [*runs.pytest_arguments(name, "now"), f"--trust-baseline=released/{name}"]
    released.pytester.inline_run(*arguments)
    gates = released.gates("now/report.json")
    old = released.gates(f"released/{name}/report.json")
    measured = [gate for gate in old if old[gate]["value"] is not None]
    # This run kept no plain replies to set the disturbed ones against, so it cannot be scored again.
    if lost := [gate for gate in measured if name == "plugin" and gate.endswith(("mirror", "polite"))]:
        assert all(gates[f"baseline/{gate}"]["blocks"] for gate in lost)
    changes = {gate: gates[f"baseline/{gate}"]["value"] for gate in measured if gate not in lost}
    assert changes == dict.fromkeys(changes, 0) != {}

    shutil.copytree(released.path / "released" / name, released.path / "copy")
    assert released.command("compare", f"released/{name}", "copy", "now", "--out=compared.md") == 0
    compared = (released.path / "compared.md").read_text(encoding="utf-8")
    assert compared.count("no clear change") == 2 * len(measured)


@pytest.mark.parametrize("release", [FIRST])
def test_a_report_on_the_first_starter_set_compares_with_its_like_and_is_no_baseline(released):
    shutil.copytree(released.path / "released/starter", released.path / "copy")
    assert released.command("compare", "released/starter", "copy", "--out=compared.md") == 0
    assert "no clear change" in (released.path / "compared.md").read_text(encoding="utf-8")
    assert released.command("--model=noisy.py:guess", "--n=2", "--baseline=released/starter") == 4
    assert "Measure the earlier model again" in " ".join(released.output().split())


@each_release
def test_every_stored_report_opens_whole_and_verifies(released):
    stored = list(released.path.glob("released/*/report.json"))
    assert len(stored) >= 12
    for folder in (each.parent for each in stored):
        report = load_report(folder)
        assert_kept(as_recorded_now(released.report(folder / "report.json")), report.to_dict())
        assert sum(map(len, report.observations.values())) == len(read_rows(folder / "observations.jsonl"))
        card = render_card(report, "html")
        assert all(gate.id in card for gate in report.gates)
        assert released.command("verify", f"--in={folder}") == 0


@each_release
def test_the_data_folders_pass_their_checks(released):
    assert released.command("check", "tables") == released.command("check", "people") == 0


@each_with(runs.SCRIPTS)
def test_a_script_prints_the_same(released, name):
    ran = runs.python(released.path, name)
    assert ran.returncode == 0, ran.stderr
    before = re.sub(r"[\d.]+", lambda found: WIDER_IN_PRINT.get(found[0], found[0]), printed(released)[name])
    assert ran.stdout == re.sub(r"^(pass True None \d+) 1\n", r"\1 2\n", before)  # the suite's version


@pytest.mark.parametrize("release", [SECOND])
def test_proposed_thresholds_are_still_a_config(released):
    flags = ["--model=noisy.py:answer", "--data=tables", "--n=30", "--seed=3", "--only=pope"]
    released.command(*flags, "--config=released/policy.toml")
    assert released.gates()["pope/all"]["min"] not in (None, 75)


@pytest.mark.parametrize("release", [SECOND])
def test_without_a_model_the_markers_are_known_and_the_fixtures_skip(released):
    released.pytester.runpytest("--strict-markers", "own_gates.py").assert_outcomes(skipped=1)
