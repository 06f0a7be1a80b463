import hashlib
import json
import shutil

import pytest

from pytest_trust import TrustError, render_card
from tests.support.data_files import write_jsonl
from tests.support.swatches import read_rows

WEIGHED = 'from swatch_models import good, worse\n\nWEIGHTS = "weights.safetensors"\n'
GATE = "pope/all"


@pytest.fixture
def failed(project):
    project.config('[tool.trust.gates]\n"pope" = { min = 95 }')
    (project.path / "weighed.py").write_text(WEIGHED)
    (project.path / "weights.safetensors").write_bytes(b"first")
    assert project.command("--model", "weighed.py:worse", "--data", project.data, "--only", "pope") == 1
    project.output()
    return project


def edit(project, change):
    report = project.report()
    change(report, next(each for each in report["gates"] if each["id"] == GATE))
    (project.path / "trust-report/report.json").write_text(json.dumps(report))


def to_pass(report, gate):
    report["verdict"] = "pass"
    for each in report["gates"]:
        each.update(verdict="pass", blocks=False, findings=[])


def with_better_figures(report, gate):
    to_pass(report, gate)
    gate.update(value=99.0, low=97.0, high=100.0)


def without_the_gate(report, gate):
    report.update(verdict="pass", gates=[])


def with_a_lower_threshold(report, gate):
    to_pass(report, gate)
    gate["min"] = 50


@pytest.mark.parametrize(
    "flags",
    [("--attributes", "site"), ("--early-stop",), ("--baseline", "earlier"), ("--same-as", "earlier")],
    ids=lambda flags: flags[0],
)
def test_an_honest_report_holds_up(project, flags):
    only = ("--only", "pope,gender-bias/accuracy,aurc")
    project.run("good", *only, "--out", "earlier")
    project.run("worse", *only, *flags)
    project.output()
    given = ("--model", "swatch_models.py:worse", "--data", project.data, "--baseline", "earlier")
    assert project.command("verify", *given) == 0
    assert "Also checked: the statement, the cards, the model and the data." in project.output()


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda report, gate: report.update(verdict="pass"), "its gates give fail"),
        (to_pass, "does not follow from"),
        (with_better_figures, "its observations give 80.0"),
        (without_the_gate, "is not among its gates"),
    ],
)
def test_a_report_that_was_edited_to_pass_is_refused_everywhere(failed, change, problem):
    edit(failed, change)
    assert failed.command("verify") == 1
    assert problem in failed.output()
    assert failed.command("card", "--out", "card.pdf") == 1
    assert failed.command("publish", "--to", failed.path) == 1
    assert not list(failed.path.glob("[cR]*.[pm]d*"))
    with pytest.raises(TrustError, match="contradicts itself"):
        render_card("trust-report")


def test_an_edit_that_is_consistent_shows_against_the_statement(failed):
    edit(failed, with_a_lower_threshold)
    assert failed.command("verify") == 1
    assert "has been changed since statement.intoto.json was written" in failed.output()


def test_other_weights_and_other_data_are_noticed(failed):
    assert failed.command("verify", "--model", "weighed.py:worse") == 0
    (failed.path / "weights.safetensors").write_bytes(b"other")
    assert failed.command("verify", "--model", "weighed.py:worse") == 1
    assert "differs from the report's in: weights.safetensors" in failed.output()

    data = shutil.copytree(failed.data, failed.path / "copy")
    assert failed.command("verify", "--data", data) == 0
    shutil.copy(data / "1-0.png", data / "2-0.png")
    assert failed.command("verify", "--data", data) == 1
    assert "the pictures of pope are not" in failed.output()
    write_jsonl(data / "pope.jsonl", read_rows(data / "pope.jsonl")[1:])
    assert failed.command("verify", "--data", data) == 1
    assert "the rows of pope are not" in failed.output()


def test_the_statement_names_the_weights_the_report_and_the_result(failed):
    stated = failed.report("trust-report/statement.intoto.json")
    assert stated["_type"] == "https://in-toto.io/Statement/v1"
    assert {each["name"]: each["digest"]["sha256"] for each in stated["subject"]} == {
        "weights.safetensors": hashlib.sha256(b"first").hexdigest(),
        **{
            name: hashlib.sha256((failed.path / "trust-report" / name).read_bytes()).hexdigest()
            for name in ("card.md", "card.html", "report.json")
        },
    }
    assert stated["predicate"]["result"] == "FAILED"
    assert GATE in stated["predicate"]["failedTests"]
    assert failed.run("good", "--only", "pope") == 0
    assert failed.report("trust-report/statement.intoto.json")["predicate"]["result"] == "PASSED"
