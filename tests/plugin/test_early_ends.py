"""A run that stops early is not green, and leaves no earlier verdict in its place."""

import shutil
import subprocess
import sys
import tempfile

import pytest

from pytest_trust import TrustError, evaluate
from pytest_trust.report.files import write_report
from tests.support.reports import make_report

TASK = """
import os, sys, pytest
from pytest_trust.extend import *

def gates(data):
    {listing}
    def score(row, reply):
        {scoring}
        return 1
    series = data.series("all", reply_scorer("one", score), data.rows())
    yield GateSpec("all", "mine", series, Share(), at_least(5))

MINE = Task("mine", "truthfulness", "mine", [Table("mine")], gates)
"""
ENDINGS = ["pytest.importorskip('absent')", "pytest.xfail()", "pytest.exit('', returncode=0)", "sys.exit(0)"]
JUNIT = '<testsuites><testsuite><properties><property name="trust.verdict" value="pass"/>'


def with_a_task(project, listing="pass", scoring="pass"):
    project.data = shutil.copytree(project.data, project.path / "data")
    shutil.copy(project.data / "factual-vqa.jsonl", project.data / "mine.jsonl")
    (project.path / "mine.py").write_text(TASK.format(listing=listing, scoring=scoring))
    project.config('plugins = ["mine.py"]\ntask = "pope,mine"\nn = 40')


def leave_a_pass(project, folder="trust-report"):
    write_report(make_report(), project.path / folder / "report.json")
    for name in ("card.pdf", "statement.intoto.json.sigstore.json", "notes.txt"):
        (project.path / folder / name).write_text("kept")
    (project.path / "junit.xml").write_text(JUNIT)


def standing(project, folder="trust-report"):
    return sorted(path.name for path in (project.path / folder).iterdir() if path.is_file())


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_task_cannot_end_any_entry_point_green(project, ending):
    with_a_task(project, **{"listing" if "skip" in ending or "sys" in ending else "scoring": ending})
    assert project.pytest("good") in (1, 4)
    assert project.run("good") in (1, 4)
    try:
        assert evaluate("swatch_models.py:good", data_root=project.data).verdict == "error"
    except TrustError as error:
        assert "mine" in str(error)


@pytest.mark.parametrize(
    "conftest",
    [
        "sys.exit(0)",
        "def pytest_configure(): pytest.exit('', returncode=0)",
        "def pytest_sessionstart(): sys.exit(0)",
        "def pytest_collection_finish(): pytest.exit('', returncode=0)",
        "def pytest_runtestloop(): return True",
        "def pytest_sessionfinish(session): session.exitstatus = 0",
        "def pytest_unconfigure(): sys.exit(0)",
    ],
)
def test_a_conftest_cannot_make_a_bad_model_green(project, conftest):
    leave_a_pass(project)
    project.pytester.makeconftest(f"import sys, pytest\n{conftest}")
    assert project.pytest("always_yes", "-m", "pope", "--trust-n=40") != 0
    assert "report.json" not in standing(project) or project.report()["verdict"] != "pass"


@pytest.mark.parametrize(
    ("entry_point", "code"),
    [
        ("pytest", "import os; os._exit(0)"),
        ("pytest", "import atexit, os; atexit.register(lambda: os._exit(0))"),
        ("python", "import os; os._exit(0)"),
    ],
)
def test_os_exit_is_no_pass(project, entry_point, code):
    leave_a_pass(project)
    project.pytester.makepyfile(**{"conftest" if entry_point == "pytest" else "plugin": code})
    arguments = {
        "pytest": ["-m", "pytest", *project.pytest_arguments("always_yes", "-m", "pope", "--trust-n=40")],
        "python": [
            "-c",
            "import pytest_trust as t; t.evaluate('a/b', plugins='plugin.py', out='trust-report')",
        ],
    }
    assert subprocess.run([sys.executable, *arguments[entry_point]], capture_output=True).returncode in (1, 3)
    assert "report.json" not in standing(project) or project.report()["verdict"] == "fail"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--trust-model"],
        ["--model", "-m", "pope"],
        ["--trust-modle=a/b"],
        ["--model=a/b", "--trust-basline=old"],
        ["--trust-data=data"],
        ["--model=a/b", "broken"],
    ],
    ids=" ".join,
)
def test_pytest_that_does_not_start_leaves_no_pass(project, arguments):
    leave_a_pass(project)
    project.pytester.mkdir("broken").joinpath("conftest.py").write_text("import absent")
    assert project.pytester.runpytest("--junitxml=junit.xml", *arguments).ret == 4
    assert standing(project) == ["notes.txt"]
    assert not (project.path / "junit.xml").exists()


@pytest.mark.parametrize(
    "arguments", [["--model"], ["--data=data"], ["run", "--model=a/b", "--config=broken.toml"]]
)
def test_a_command_that_does_not_start_leaves_no_pass(project, arguments):
    leave_a_pass(project, "elsewhere")
    project.config('out = "elsewhere"')
    (project.path / "broken.toml").write_text('out = "elsewhere"\nn = ')
    assert project.command(*arguments) == 4
    assert standing(project, "elsewhere") == ["notes.txt"]


def test_looking_and_other_runs_leave_the_report_alone(project):
    leave_a_pass(project)
    before = standing(project)
    project.pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--model')")
    for arguments in (["--trust-model=a/b", "--help"], ["--no-such-flag"], ["--model=resnet"], []):
        project.pytester.runpytest(*arguments)
    assert project.command() == project.command("verfy", "--model=a/b") == 4
    assert standing(project) == before


def test_a_baseline_and_files_of_others_are_never_lost(project):
    leave_a_pass(project)
    assert project.run("good", "--baseline", "trust-report", "--nonsense") == 4
    assert "report.json" in standing(project)
    assert project.run("good", "--nonsense") == 4
    assert project.run("good", "--only=pope", "--baseline=trust-report/report.previous") == 4
    assert project.run("good", "--only=pope", "--n=40") == 0
    assert standing(project, "trust-report/report.previous") == [
        "card.pdf",
        "statement.intoto.json.sigstore.json",
    ]

    (project.path / "package.json").write_text('{"name": "site"}')
    assert project.run("good", "--only=pope", "--out=package.json") == 4
    assert project.report("package.json") == {"name": "site"}


def test_no_lock_file_is_left(project, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert project.run("good", "--only=pope", "--n=40") == 0
    assert project.run("good", "--n=0") == 4
    assert not list(tmp_path.glob("*.lock"))
