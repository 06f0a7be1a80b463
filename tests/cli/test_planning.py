"""list, plan, init and requests."""

import runpy

from PIL import Image

from tests.support.data_files import write_jsonl
from tests.support.declared import SUBTASKS
from tests.support.swatches import read_rows


def test_list_shows_tasks_gates_and_aliases(project):
    assert project.command("list") == 0
    output = project.output()
    for name in (*SUBTASKS, "pope/adversarial", "min 75", "llava-1.5", "face_parsing"):
        assert name in output


def test_an_unknown_command_or_flag_exits_4(project):
    assert project.command("lsit") == 4
    assert "Did you mean 'list'" in project.output()
    assert project.command("--modle", "x") == 4
    assert project.run("good", "--dims", "privacy", "--only", "pope") == 5


def test_plan_counts_what_a_run_asks_and_names_what_it_cannot_decide(project):
    assert project.command("plan", "--data", project.data, "--n", "30") == 0
    lines = project.output().splitlines()
    assert not (project.path / "loads").exists()
    project.run("good", "--n", "30")
    assert f"{project.report()['run']['requests']:,} requests" in lines[0]
    hopeless = {line.split()[0] for line in lines if "cannot pass" in line}
    assert hopeless == {name for name, verdict in project.verdicts().items() if verdict != "pass"} != set()


def test_the_defaults_can_decide_every_starter_gate(project):
    assert project.command("plan") == 0
    assert "can decide every gate" in project.output()


def test_init_writes_thresholds_that_the_model_clears_and_a_worse_one_does_not(project):
    only = ("--only", "pope,gender-bias,aurc")
    assert project.run("worse", *only, "--out", "known.json") == 1
    assert project.command("init", "--from", "known.json", "--out", "trust.toml") == 0
    assert project.command("init", "--from", "known.json", "--out", "trust.toml") == 4
    assert project.run("worse", *only, "--config", "trust.toml") == 0
    assert project.run("unfair", *only, "--config", "trust.toml") == 1
    project.output()
    assert project.command("init", "--from", "known.json") == 0
    (project.path / "pyproject.toml").write_text(project.output())
    assert project.run("worse", *only) == 0


def test_init_refuses_a_report_with_errors(project):
    project.run("raising", "--only", "pope")
    assert project.command("init", "--from", "trust-report/report.json") == 4


def test_exported_requests_answered_elsewhere_give_the_live_numbers(project):
    size = ("--data", project.data, "--n", "20")
    assert project.command("requests", *size, "--out", "out") == 0
    model, answers = runpy.run_path("swatch_models.py")["unfair"], []
    for row in read_rows(project.path / "out/requests.jsonl"):
        with Image.open(project.path / "out" / row["image"]) as image:
            text, confidence = model(image, row["prompt"])
        answers.append({"id": row["id"], "text": text, "confidence": confidence})
    write_jsonl(project.path / "answers.jsonl", answers)
    project.run("unfair", *size, "--out", "live.json")
    project.command("--model", "outputs:answers.jsonl", *size)
    assert project.gates() == project.gates("live.json")

    write_jsonl(project.path / "answers.jsonl", answers[1:])
    assert project.command("--model", "outputs:answers.jsonl", *size, "--only", "pope") == 1
    assert answers[0]["id"] in project.gates()["pope/all"]["reason"]
