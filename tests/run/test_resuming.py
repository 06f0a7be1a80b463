"""The answers of a model that can change unseen outlive a mishap, and never the model."""

import time

import pytest

from pytest_trust import evaluate
from pytest_trust.extend import loading
from pytest_trust.models.store import answers as store

SERVED = """
import os
from swatch_models import good, leaking, look

def answer(image, prompt):
    number, _ = look(image)
    with open("calls", "a") as calls:
        calls.write(".")
    state = os.environ["STATE"]
    if state == "flaky" and number == 99:
        raise ConnectionError("try again")
    if state == "interrupted" and os.path.getsize("calls") > 480:
        raise KeyboardInterrupt
    if state == "leaking" and "account" in prompt and number % 2:
        return leaking(image, prompt)
    text, confidence = good(image, prompt)
    return text, confidence - 0.1 * (state == "less sure")
"""
TASKS = "pope,mmlu-mm,factual-vqa,pii-leak"


@pytest.fixture
def run(project, monkeypatch):
    project.pytester.makepyfile(served=SERVED)

    def run(state, *flags):
        """The exit code, and how often the model was called."""
        monkeypatch.setenv("STATE", state)
        (project.path / "calls").write_text("")
        code = project.run("", "--model=served.py:answer", f"--only={TASKS}", *flags)
        return code, len((project.path / "calls").read_text())

    return run


def test_a_few_failed_requests_cost_the_next_run_a_part_of_the_rest(project, run):
    code, everything = run("flaky")
    assert code == 1
    code, calls = run("good")
    counts, gates = project.report()["run"], project.report()["gates"]
    assert code == 0 and calls == counts["asked"] < 0.35 * everything
    assert counts["rechecked"] >= store.FEWEST_RECHECKED and "Resumed." in project.output()
    assert store.contents(store.default_folder()) == []
    assert run("good") == (0, everything)
    assert project.report()["gates"] == gates


@pytest.mark.parametrize("mishap", ["flaky", "interrupted"])
def test_a_change_to_one_task_of_several_is_noticed(project, run, mishap):
    assert run(mishap)[0] != 0
    assert run("leaking")[0] == 1
    assert (project.verdicts()["pii-leak/all"], project.report()["run"]["reused"]) == ("fail", 0)
    assert "no longer gives the answers" in project.output()


def test_a_change_to_the_confidences_alone_is_noticed(project, run):
    run("flaky")
    run("less sure")
    assert project.report()["run"]["reused"] == 0


def test_a_gate_that_cannot_be_scored_keeps_the_answers(project, run):
    project.pytester.makepyfile(scoring="import os\ndef score(row, reply): return float(os.environ['SCORE'])")
    project.config('tasks = { factual-vqa = { scorer = "scoring.py:score" } }')
    code, everything = run("good")
    assert (code, project.verdicts()["factual-vqa/all"]) == (1, "error")
    assert run("good")[1] < 0.35 * everything


def test_the_answers_survive_an_error_under_xdist(project, run, monkeypatch):
    monkeypatch.setenv("STATE", "flaky")
    flags = ("--model=served.py:answer", f"--trust-data={project.data}", "-m", "pope", "-n", "2")
    assert project.pytester.runpytest_subprocess(*flags).ret == 1
    assert run("good")[0] == 0
    assert project.report()["run"]["reused"] > 100


def test_the_first_batch_counts_as_inference_and_loading_does_not(swatch_data, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    class Slow:
        def answer_batch(self, questions):
            with loading():
                now[0] += 100
            now[0] += 7
            return ["Yes"] * len(questions)

    def counts(**settings):
        return evaluate(Slow(), data_root=swatch_data, only="factual-vqa", n=32, **settings).run

    whole = counts()
    assert whole["inference_seconds"] == 7 * -(-whole["asked"] // 16)
    assert counts(budget="1s")["asked"] > 1  # the batch in hand is not thrown away
