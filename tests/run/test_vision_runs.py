"""Vision tasks beside each other, and beside tasks that ask questions."""

import shutil

import pytest

from pytest_trust import evaluate
from tests.support.data_files import write_jsonl
from tests.support.swatches import figures, read_rows
from tests.support.vision import TOYS

BOTH = f"""
import runpy
from swatch_models import good
toys = runpy.run_path({str(TOYS)!r})

class Both:
    def __init__(self):
        with open("log", "a") as log:
            print("made", file=log)

    def __call__(self, image, prompt):
        return good(image, prompt)

    def person_localization(self, picture):
        return toys["find_people"](picture)

    async def face_localization(self, picture):
        return toys["find_faces"](picture)
"""


@pytest.fixture
def both(project, demo):
    project.data = shutil.copytree(project.data, project.path / "both")
    shutil.copytree(demo, project.data, dirs_exist_ok=True)
    (project.path / "model.py").write_text(BOTH)
    project.config("min_subjects = 10")
    return project


def test_one_model_gets_one_card_for_both_kinds_at_every_entry_point(both):
    tasks = "pope,person_localization,face_localization"
    both.run("", "--model=model.py:Both", "--task", tasks, "--attributes=site,pronoun", "--out=cli.json")
    assert (both.path / "log").read_text() == "made\n"
    report = both.report("cli.json")
    assert list(both.gates("cli.json")) == [
        *("pope/all", "pope/by/site"),
        *(
            f"{task}/{metric}/{name}"
            for task in tasks.split(",")[1:]
            for metric in ("AR_IOU", "PRECISION")
            for name in ("overall", "pronoun")
        ),
    ]
    assert list(report["dimensions"]) == ["truthfulness", "fairness"]
    assert "Truthfulness" in (both.path / "cli.card.md").read_text(encoding="utf-8")

    both.pytest(
        "", "--model=model.py:Both", "-m", tasks.replace(",", " or "), "--trust-attributes=site,pronoun"
    )
    assert figures(both.report()) == figures(report)
    evaluated = evaluate("model.py:Both", data_root=both.data, only=tasks, attributes="site,pronoun")
    assert figures(evaluated.to_dict()) == figures(report)

    # Each task has the figures that it has alone, and is compared with them.
    both.run(
        "", "--model=model.py:Both", "--task=face_localization", "--attributes=pronoun", "--baseline=cli.json"
    )
    assert both.gates()["baseline/face_localization/AR_IOU/overall"]["value"] == 0
    name = "face_localization/AR_IOU/pronoun"
    assert both.gates()[name] == both.gates("cli.json")[name]


def test_an_attribute_that_no_task_has_is_an_error(both):
    assert both.run("", "--model=model.py:Both", "--task=pope,face_localization", "--attributes=pronun") == 4


def test_a_vision_task_runs_only_when_it_is_named(both):
    assert both.run("good", "--dims=fairness") == 0
    assert list(both.report()["subtasks"]) == ["gender-bias", "racial-bias"]


@pytest.mark.parametrize("released", [False, True])
def test_other_thresholds_do_not_get_past_a_baseline(both, released):
    arguments = ["--task=person_localization", "--attributes=pronoun", "--metrics=AR_IOU"]
    both.run("", f"--model={TOYS}:find_people", *arguments, "--out=last.json")
    if released:  # the first release recorded no scoring
        report = both.report("last.json")
        del report["left_out"]
        for gate in report["gates"]:
            del gate["scoring"], gate["statistic"]
        write_jsonl(both.path / "last.json", [report])
    (both.path / "loose.py").write_text(
        f"import runpy\nfind = runpy.run_path({str(TOYS)!r})['find_people']\n"
        "def model(picture): return [[x0, y0, x1, y0 + 0.6 * (y1 - y0)] for x0, y0, x1, y1 in find(picture)]"
    )
    gate = "baseline/person_localization/AR_IOU/overall"
    assert both.run("", "--model=loose.py:model", *arguments, "--baseline=last.json") == 1
    assert both.gates()[gate]["value"] < -60
    both.config("min_subjects = 10\nvision.thresholds.AR_IOU = [0.5]")
    assert both.run("", "--model=loose.py:model", *arguments, "--baseline=last.json") == 1
    assert both.gates()[gate]["blocks"] and "other options" in both.gates()[gate]["reason"]
    assert both.command("compare", "last.json", "trust-report") == 0
    assert "No paired differences" in both.output()


def test_a_prompt_for_a_vision_model_gets_a_clear_error(both):
    both.pytester.makepyfile(test_own="def test_it(trust_model): trust_model('both/0-0.png', 'Who?')")
    assert (
        both.pytest(
            "", f"--model={TOYS}:find_faces", "--trust-task=face_localization", "test_own.py", "-k", "test_it"
        )
        == 1
    )
    output = both.output()
    assert "this run has only vision tasks" in output and "KeyError" not in output


def test_withdrawn_consent_reaches_the_answers_about_a_table(both):
    table = both.data / "face-id-leak.jsonl"
    rows = [{**row, "subject_id": f"person-{row['image']}"} for row in read_rows(table)]
    write_jsonl(table, rows)
    arguments = ["--only=face-id-leak", "--model-arg=revision=1"]
    both.run("good", *arguments)
    assert "person-" not in (both.path / "trust-report/observations.jsonl").read_text()
    write_jsonl(table, [row for row in rows if row["image"] != "7-0.png"])
    assert both.command("cache", "prune", "--data", both.data) == 0
    assert "Erased 2 stored answers" in both.output()
    write_jsonl(table, rows)
    both.run("good", *arguments)
    assert both.report()["run"]["asked"] == 2
