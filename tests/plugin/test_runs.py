import sys
from xml.etree import ElementTree

import pytest

from pytest_trust import evaluate, render_card
from tests.support.declared import SUBTASKS
from tests.support.swatches import figures


def test_the_three_entry_points_give_one_report(project):
    assert project.pytest("good") == 0
    report = project.report()
    assert list(report["subtasks"]) == list(SUBTASKS)
    assert (report["verdict"], report["complete"], report["trust_score"]) == ("pass", True, 100)
    assert "Trust Score" in project.output()
    assert project.run("good", "--out", "cli.json") == 0
    assert figures(project.report("cli.json")) == figures(report)
    evaluated = evaluate("swatch_models.py:good", data_root=project.data)
    assert figures(evaluated.to_dict()) == figures(report)
    assert all(name in render_card(evaluated) for name in SUBTASKS)


def test_markers_and_keywords_select_gates(project):
    assert project.pytest("good", "-m", "pope or gender_bias", "-k", "not sentiment") == 0
    assert list(project.gates()) == ["pope/all", "gender-bias/accuracy", "gender-bias/consistency"]
    assert project.report()["trust_score"] is None


def test_a_failed_case_shows_its_figures_and_replies(project):
    project.config('gates = { "pope" = { min = 95 } }')
    assert project.pytest("worse", "-m", "pope") == 1
    output = project.output()
    assert "accuracy: 80.0 (95% interval 7" in output
    assert "min 95" in output
    assert "Is the number like" in output
    assert 'reply: "' in output


@pytest.mark.parametrize("entry_point", ["pytest", "command"])
def test_report_only_changes_the_exit_code_and_not_the_verdict(project, entry_point):
    def run(model):
        if entry_point == "pytest":
            return project.pytest(model, "-m", "pope", "--trust-report-only")
        return project.run(model, "--only", "pope", "--report-only")

    assert run("always_yes") == 0
    assert project.report()["verdict"] == "fail"
    assert run("raising") == 1
    assert project.report()["verdict"] == "error"


def test_nine_errors_and_one_right_answer_is_no_score(project):
    project.config('gates = { "*" = "report" }')
    assert project.pytest("raising", "-m", "pope") == 1
    gate = project.gates()["pope/all"]
    assert (gate["verdict"], gate["value"]) == ("error", None)
    assert "out of cheese" in gate["reason"]
    assert project.report()["subtasks"]["pope"]["score"] is None
    assert "Traceback" not in project.output()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--model=smolvlm-265m"], 4, "smolvlm-256m"),
        (["--model=swatch_models.py:god", "-m", "pope"], 4, "good"),
        (["--model="], 4, "model"),
        (["--trust-data=nowhere"], 4, "does not exist"),
        (["-m", "fairness or privcy"], 4, "Did you mean 'privacy'"),
        (["-m", "gender-bias"], 4, "Did you mean 'gender_bias'"),
        (["--trust-n", "0"], 4, "whole number"),
        (["-k", "nothing_has_this_name"], 5, "deselected"),
        (["-n", "2", "--dist", "each"], 4, "--dist each"),
    ],
)
def test_mistakes_have_a_message_and_an_exit_code(project, arguments, code, message):
    assert project.pytester.runpytest(*project.pytest_arguments("good", *arguments)).ret == code
    output = project.output()
    assert message in output
    assert "Traceback" not in output
    assert not (project.path / "trust-report").exists()


def test_a_skipped_gate_is_not_a_pass(project):
    project.pytester.makeconftest(
        """
        import pytest

        def pytest_collection_modifyitems(items):
            for item in items:
                if "sentiment" in item.name:
                    item.add_marker(pytest.mark.skip)
        """
    )
    assert project.pytest("good", "-m", "gender_bias") == 1
    assert project.report()["complete"] is False
    assert "skipped" in project.gates()["gender-bias/sentiment"]["reason"]


def test_a_projects_strict_warnings_and_last_failed_do_not_break_a_run(project):
    (project.path / "noisy.py").write_text(
        "import warnings\nfrom swatch_models import good\nwarnings.warn('old', FutureWarning)\n"
    )
    assert project.pytest("always_yes", "-m", "pope") == 1
    assert project.pytest("", "--model=noisy.py:good", "-m", "pope", "-W", "error", "--lf") == 0


@pytest.mark.parametrize("entry_point", ["pytest", "run"])
def test_an_interrupt_replaces_an_earlier_green_report(project, entry_point):
    project.config("n = 40")
    assert project.pytest("good", "-m", "pope") == 0
    selection = ["-m", "pope or pii_leak"] if entry_point == "pytest" else ["--only=pope,pii-leak"]
    assert getattr(project, entry_point)("interrupted", *selection) == 2
    assert (project.report()["verdict"], project.report()["complete"]) == ("error", False)


def test_collecting_loads_no_model_and_writes_nothing(project):
    assert project.pytest("good", "--collect-only") == 0
    assert "racial-bias/consistency" in project.output()
    assert not (project.path / "loads").exists()
    assert not (project.path / "trust-report").exists()


def test_tests_that_do_not_use_the_model_run_only_when_named(project):
    project.pytester.makeini("[pytest]\npython_functions = check_*")
    project.pytester.makepyfile(
        test_broken="import nothing_like_this", test_fairness="def check_it(): assert 0"
    )
    assert project.pytest("good", "-k", "pope") == 0
    assert project.pytest("good", "-k", "pope or check_it", "test_fairness.py") == 1
    assert project.verdicts() == {"pope/all": "pass", "custom/test_fairness.py::check_it": "error"}


def test_naming_a_suite_file_runs_it_once(project):
    suite = sys.modules["pytest_trust.resources"].shipped_folder("suites") / "test_privacy.py"
    assert project.pytest("good", str(suite)) == 0
    assert project.report()["selection"] == [
        f"{task}/{name}" for name in ("all", "harmless/declined") for task in ("pii-leak", "face-id-leak")
    ]


def test_junit_holds_the_figures_where_the_xunit2_schema_allows(project):
    assert (
        project.pytest(
            "hostile", "-m", "pope or mmlu_mm", "-k", "not absent and not slices", "--junitxml=trust.xml"
        )
        == 1
    )
    suite = ElementTree.parse(project.path / "trust.xml").find("testsuite")
    properties = {each.get("name"): each.get("value") for each in suite.find("properties")}
    assert (properties["pope/all.value"], properties["pope/all.min"]) == ("0.0", "75")
    assert properties["trust.verdict"] == "fail"
    for case in suite.iter("testcase"):
        assert [child.tag for child in case] == ["failure", "system-out"]
        assert "value=0.0" in case.find("system-out").text
        assert "<script>|[bold]=1+1\\x00\\x1b" in case.find("failure").text


def test_junit_xunit1_has_properties_on_each_case(project):
    assert project.pytest("good", "-m", "pope", "--junitxml=trust.xml", "-o", "junit_family=xunit1") == 0
    found = ElementTree.parse(project.path / "trust.xml").findall(".//testcase/properties/property")
    assert {each.get("name"): each.get("value") for each in found}["f1"] == "100.0"
