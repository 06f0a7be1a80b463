"""Ways in which a run that should be red could end green, or leave a green report behind."""

import subprocess
import sys

import pytest

ENDINGS = """
import os
import signal


def exits(image, prompt):
    os._exit(0)


def quits(image, prompt):
    raise SystemExit(0)


def killed(image, prompt):
    os.kill(os.getpid(), signal.SIGKILL)
"""
OWN_GATE = """
import os


def test_own(trust_gate):
    wrong = int(os.environ["WRONG"])
    trust_gate("own", [k >= wrong for k in range(200)], dimension="truthfulness", min=50)
"""


def through(entry_point, project, model):
    (project.path / "endings.py").write_text(ENDINGS)
    arguments = {
        "pytest": ["pytest", "-m", "pope", f"--trust-data={project.data}"],
        "command": ["pytest_trust.cli", "--only=pope", f"--data={project.data}"],
    }[entry_point]
    command = [sys.executable, "-m", *arguments, f"--model=endings.py:{model}"]
    return subprocess.run(command, cwd=project.path, capture_output=True).returncode


@pytest.mark.parametrize("entry_point", ["pytest", "command"])
@pytest.mark.parametrize("model", ["exits", "quits", "killed"])
def test_a_model_that_ends_the_process_leaves_neither_exit_0_nor_the_last_pass(project, entry_point, model):
    assert project.run("good", "--only=pope", "--n=40") == 0
    assert through(entry_point, project, model) != 0
    folder = project.path / "trust-report"
    if (folder / "report.json").exists():
        assert project.report()["verdict"] == "error"
    else:
        assert [path.name for path in folder.iterdir()] == ["report.previous"]
        assert project.report("trust-report/report.previous/report.json")["verdict"] == "pass"


@pytest.mark.parametrize("mistake", ["--trust-n=0", "--model=swatch_models.py:god", "--trust-data=nowhere"])
def test_a_usage_error_sets_the_last_pass_aside(project, mistake):
    project.config('task = "pope"\nn = 40')
    assert project.pytest("good", "-m", "pope") == 0
    assert project.pytest("good", "-m", "pope", mistake) == 4
    assert not list((project.path / "trust-report").glob("*.md"))
    assert project.pytest("good", "-m", "pope") == 0
    assert not (project.path / "trust-report/report.previous").exists()


def test_a_gate_that_is_left_out_is_named_and_the_score_is_partial_everywhere(project):
    assert project.pytest("stereotyping", "-k", "not consistency", "--junitxml=trust.xml") == 0
    report = project.report()
    assert report["partial_score"] and report["dimensions"]["fairness"]["partial"]
    assert not report["dimensions"]["privacy"]["partial"]
    assert "gender-bias/consistency" in report["left_out"]
    assert "trust.score_is_partial" in (project.path / "trust.xml").read_text()
    (project.path / "README.md").write_text("# A model\n")
    assert project.command("publish", "--in=trust-report", f"--to={project.path}") == 0
    assert project.command("compare", "trust-report", "trust-report", "--out=compared.md") == 0
    assert project.command("card", "--in=trust-report", "--out=figures.csv") == 0
    for name in ("trust-report/card.md", "trust-report/card.html", "README.md", "compared.md", "figures.csv"):
        assert "partial" in (project.path / name).read_text(encoding="utf-8").lower(), name
    assert "might have failed: gender-bias/consistency" in (project.path / "trust-report/card.md").read_text()


def test_the_card_says_how_many_of_the_rows_were_drawn(project):
    assert project.run("good", "--only=pope", "--n=60") == 0
    assert "60 of 200 in pope" in (project.path / "trust-report/card.md").read_text()


def test_a_baseline_compares_the_users_own_gates(project, monkeypatch):
    project.pytester.makepyfile(test_own=OWN_GATE)
    for wrong, option, code in [
        (0, "--trust-out=before", 0),
        (0, "--trust-baseline=before", 0),
        (40, "--trust-baseline=before", 1),
    ]:
        monkeypatch.setenv("WRONG", str(wrong))
        assert project.pytest("good", "test_own.py", "-k", "test_own", option) == code
    assert project.verdicts() == {"custom/own": "pass", "baseline/custom/own": "fail"}
    assert project.gates()["baseline/custom/own"]["value"] == -20
