import shutil

import pytest
from PIL import Image

from tests.support.data_files import write_jsonl
from tests.support.swatches import read_rows

ONLY = ("--only", "pope,gender-bias,aurc")


@pytest.fixture(scope="module")
def baseline_files():
    """Their contents by name, once the first test has made them."""
    return {}


@pytest.fixture
def baseline(project, baseline_files):
    project.config('gates = { "*" = "report" }')
    if not baseline_files:
        assert project.run("good", *ONLY, "--out", "last.json") == 0
        baseline_files.update({path.name: path.read_bytes() for path in project.path.glob("last*")})
    for name, content in baseline_files.items():
        (project.path / name).write_bytes(content)
    return "--baseline=last.json"


def failing(project):
    return {name for name, gate in project.gates().items() if gate["blocks"]}


def test_an_equal_model_is_green(project, baseline):
    assert project.pytest("good", "-m", "pope or gender_bias or aurc", "--trust-baseline=last.json") == 0
    changes = [gate for name, gate in project.gates().items() if name.startswith("baseline/")]
    assert len(changes) == 6
    assert all(gate["low"] < gate["value"] == 0 < gate["high"] for gate in changes)


def test_the_baseline_alone_blocks_a_worse_model(project, baseline):
    assert project.run("worse", *ONLY, baseline) == 1
    assert project.gates()["baseline/pope/all"]["value"] == -20
    assert "baseline/pope/all" in failing(project)
    assert project.run("unfair", *ONLY, baseline) == 1
    assert failing(project) == {
        f"baseline/gender-bias/{name}" for name in ("accuracy", "sentiment", "consistency")
    }


def test_a_better_model_is_green(project):
    project.run("worse", "--only", "pope", "--out", "last.json")
    assert project.run("good", "--only", "pope", "--baseline=last.json") == 0
    assert project.gates()["baseline/pope/all"]["value"] == 20


def test_margin_and_strict_mode(project, baseline):
    project.config('gates = { "*" = "report", "baseline/pope" = { margin = 25 } }')
    assert project.run("worse", "--only", "pope", baseline) == 0
    assert project.run("worse", "--only", "pope", baseline, "--baseline-strict") == 1
    assert project.verdicts()["baseline/pope/all"] == "inconclusive"


def test_too_few_items_cannot_vouch_for_a_model(project, baseline):
    assert project.run("good", "--only", "pope", "--n", "12", baseline) == 1
    assert "too few items" in project.gates()["baseline/pope/all"]["reason"]


def test_a_blind_model_is_not_as_fair_as_the_baseline(project, baseline):
    assert project.run("always_yes", "--only", "gender-bias/accuracy", baseline) == 1
    assert failing(project) == {"baseline/gender-bias/accuracy"}


def test_a_gate_that_the_baseline_lacks_is_an_error(project, baseline):
    assert project.run("good", "--only", "pope,pii-leak", baseline) == 1
    assert "no measurement" in project.gates()["baseline/pii-leak/all"]["reason"]


@pytest.mark.parametrize("change", ["seed", "data of pope", "other pictures", "overwrite"])
def test_what_cannot_be_compared_is_a_usage_error(project, baseline, change):
    data = shutil.copytree(project.data, project.path / "data")
    arguments = {"seed": ["--seed", "1"], "overwrite": ["--out", "last.json"]}.get(change, [])
    if change == "data of pope":
        write_jsonl(data / "pope.jsonl", read_rows(data / "pope.jsonl")[101:])
    elif change == "other pictures":
        for number in range(51):
            Image.new("RGB", (24, 24)).save(data / f"{number}-0.png")
    project.output()
    assert project.run("good", "--only", "pope", "--data", data, baseline, *arguments) == 4
    assert change in project.output()
