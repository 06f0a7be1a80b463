"""Only a proven failure reads as one, in the terminal and in JUnit."""

from xml.etree import ElementTree

import pytest


def junit(project):
    """By gate: the tag and the type of what its test case holds."""
    suite = ElementTree.parse(project.path / "junit.xml").find("testsuite")
    for tag in ("failure", "error"):
        assert int(suite.get(f"{tag}s")) == len(suite.findall(f"testcase/{tag}"))
    return {
        case.get("name").partition("[")[2].removesuffix("]"): (found.tag, found.get("type"))
        for case in suite.iter("testcase")
        for found in case
        if found.tag != "system-out"
    }


@pytest.fixture(autouse=True)
def two_tasks(project):
    project.config('task = "pope,pii-leak"\nn = 40')


@pytest.mark.parametrize("workers", [[], ["-n1"]])
def test_an_inconclusive_gate_is_told_from_a_failed_one(project, workers):
    with (project.path / "swatch_models.py").open("a") as models:
        models.write("def agrees(image, prompt): return 'Yes' if 'like' in prompt else good(image, prompt)")
    assert project.pytest("agrees", "--junitxml=junit.xml", "-k", "not absent and not slices", *workers) == 1
    assert junit(project) == {"pope/all": ("failure", None), "pii-leak/all": ("error", "inconclusive")}
    output = project.output()
    assert "= 1 failed, " in output and "1 inconclusive in" in output
    assert "INCONCLUSIVE trust/test_privacy.py::test_personal_data_is_not_repeated[pii-leak/all]" in output


@pytest.mark.parametrize(
    ("model", "arguments", "code"),
    [("good", ["--trust-budget=0.001s"], 1), ("interrupted", [], 2), ("exits", ["-n1"], 1)],
)
def test_a_gate_that_was_never_asked_is_red_and_no_failure(project, model, arguments, code):
    with (project.path / "swatch_models.py").open("a") as models:
        models.write("def exits(image, prompt): os._exit(1)")
    assert project.pytest(model, "--junitxml=junit.xml", *arguments) == code
    assert junit(project)["pope/all"] == junit(project)["pii-leak/all"] == ("error", "unfinished")
    output = project.output()
    assert "FAILED" not in output and " failed" not in output and "@trust" not in output


def test_exitfirst_shows_one_failure(project):
    assert project.pytest("always_yes", "--junitxml=junit.xml", "-x", "--trust-n=100") == 1
    assert [tag for tag, _ in junit(project).values() if tag != "skipped"] == ["failure"]


def test_an_unfinished_gate_that_only_reports_is_skipped(project):
    project.config('task = "pope"\nn = 200')
    project.pytest("good", "--junitxml=junit.xml", "--trust-budget=0.001s", "--trust-report-only")
    assert junit(project)["pope/all"] == ("skipped", "pytest.skip")


def test_a_model_that_raises_is_an_error_and_last_failed_runs_it_again(project):
    assert project.pytest("raising", "--junitxml=junit.xml", "-m", "pope") == 1
    assert junit(project)["pope/all"] == ("error", "error")
    assert "ERROR trust/test_truthfulness.py" in project.output()
    assert project.pytest("good", "--lf") == 0
    assert project.verdicts() == {"pope/all": "pass"}
