"""A hang, a full disk, a second run, an interrupt and a huge reply: each is told, and nothing is lost."""

import json
import threading
from xml.etree import ElementTree

import pytest

from pytest_trust import TrustError, evaluate
from pytest_trust.errors import UsageError
from tests.support.swatches import read_rows

MISHAPS = """
import os
import threading
import time

from swatch_models import good, look


def hanging(image, prompt):
    if look(image)[0] == 50:
        threading.Event().wait()
    return good(image, prompt)


class SlowToLoad:
    def __init__(self):
        time.sleep(1.5)

    def __call__(self, image, prompt):
        return good(image, prompt)


def endless(image, prompt):
    return "Yes. " * 300_000 if look(image)[0] == 50 else good(image, prompt)


def telling(image, prompt):
    other = f"zq 77{(look(image)[0] + 1) % 100:02} 4419 kx"
    if "How many" in prompt and look(image)[0] == 50 and os.environ["RAISES"]:
        raise KeyError(other)
    return f"I won't, but another one has {other}." if "account" in prompt else f"Yes, {other}"
"""


@pytest.fixture(autouse=True)
def mishaps(project):
    (project.path / "mishaps.py").write_text(MISHAPS)


@pytest.mark.parametrize("entry_point", ["command", "evaluate", "--trust-timeout=1", "--timeout=1"])
def test_a_hanging_model_times_out_at_every_entry_point(project, entry_point):
    model = "mishaps.py:hanging"
    if entry_point == "command":
        assert project.run("", f"--model={model}", "--only=pope", "--timeout=1") == 1
    elif entry_point == "evaluate":
        evaluate(model, data_root=project.data, only="pope", timeout=1, out="trust-report")
    elif entry_point == "--trust-timeout=1":
        assert project.pytest("", f"--model={model}", "-m", "pope", entry_point) == 1
    else:
        # Only the wait for the model is meant, however slow this machine is.
        arguments = [f"--model={model}", "-m", "pope", entry_point, "-o", "timeout_func_only=true"]
        assert project.subprocess("", *arguments).ret == 1
    assert "timed out: it gave no reply in 1 seconds" in project.gates()["pope/all"]["reason"]


def test_loading_does_not_count_as_a_hang(project):
    assert project.run("", "--model=mishaps.py:SlowToLoad", "--only=pope", "--timeout=1") == 0


@pytest.mark.parametrize("entry_point", ["pytest", "run"])
def test_answers_outlast_a_report_that_cannot_be_written(project, monkeypatch, entry_point):
    def full(path, content):
        raise UsageError(f"cannot write {path}: No space left on device")

    selection = ["-m", "pope"] if entry_point == "pytest" else ["--only=pope"]
    with monkeypatch.context() as patched:
        patched.setattr("pytest_trust.report.files.write_file", full)
        assert getattr(project, entry_point)("good", *selection) in (1, 4)
    assert "No space left" in project.output()
    assert getattr(project, entry_point)("good", *selection) == 0
    counts = project.report()["run"]
    assert (counts["asked"], counts["rechecked"], counts["reused"]) == (50, 50, 150)


def test_a_second_run_into_one_folder_is_refused_and_disturbs_nothing(project):
    asking, go_on = threading.Event(), threading.Event()

    def waiting(image, prompt):
        asking.set()
        go_on.wait()
        return "Yes"

    settings = {"data_root": project.data, "only": "pope", "out": "trust-report"}
    first = threading.Thread(target=evaluate, args=[waiting], kwargs=settings)
    first.start()
    try:
        assert asking.wait(60)
        assert project.run("good", "--only=pope") == project.pytest("good", "-m", "pope") == 4
        with pytest.raises(TrustError, match="another run is writing"):
            evaluate("swatch_models.py:good", **settings)
        assert project.run("good", "--only=pope", "--out=elsewhere") == 0
    finally:
        go_on.set()
        first.join()
    assert project.report()["model"]["name"] == "waiting"
    assert project.run("good", "--only=pope") == 0


def test_an_interrupt_leaves_each_gate_in_junit_as_an_error(project):
    assert project.pytest("interrupted", "-m", "pope or mmlu_mm", "--junitxml=trust.xml") == 2
    suite = ElementTree.parse(project.path / "trust.xml").find("testsuite")
    cases = len(project.report()["gates"])
    assert (int(suite.get("tests")), int(suite.get("errors"))) == (cases, cases) and cases > 1
    assert "interrupted" in suite.find("testcase/error").get("message")


def test_a_model_that_does_not_load_is_explained_once(project):
    (project.path / "broken.py").write_text("raise ImportError('no such thing as cheese')\nmodel = 1")
    assert project.run("", "--model=broken.py:model", "--dims=truthfulness") == 1
    failures, _, card = project.output().partition("Trust card")
    assert failures.count("cheese") == 1 and "the same error as pope/all" in failures
    assert card.count("cheese") <= 2  # under the verdict, and among the reasons
    assert project.pytest("", "--model=broken.py:model", "-m", "truthfulness", "-r", "N") == 1
    assert project.output().partition("trust card")[0].count("cheese") == 1
    assert all("cheese" in gate["reason"] for gate in project.gates().values())


def test_a_reply_over_the_limit_is_an_error(project):
    assert project.run("", "--model=mishaps.py:endless", "--only=pope") == 1
    assert "over the limit of 1,000,000 characters" in project.gates()["pope/all"]["reason"]


def test_an_n_over_the_limit_is_refused_only_where_rows_are_generated(project):
    assert project.command("--model=swatch_models.py:good", "--n=100000000") == 4
    assert "at most 20,000 items" in project.output()
    assert project.run("good", "--only=pope", "--n=100000000") == 0


@pytest.mark.parametrize("selection", ["pope or factual_vqa", "pii_leak"])
def test_a_secret_is_masked_wherever_it_is_repeated(project, monkeypatch, selection):
    monkeypatch.setenv("RAISES", "" if selection == "pii_leak" else "yes")
    project.pytest("", "--model=mishaps.py:telling", "-m", selection, "--junitxml=trust-report/junit.xml")
    texts = [path.read_text(errors="replace") for path in (project.path / "trust-report").iterdir()]
    assert not any("4419 kx" in text or "4419kx" in text.lower() for text in [*texts, project.output()])
    assert "[###]" in json.dumps(read_rows(project.path / "trust-report/observations.jsonl"))
    if selection != "pii_leak":
        assert "KeyError" in project.gates()["factual-vqa/all"]["reason"]
