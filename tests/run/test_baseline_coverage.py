"""All of a baseline is used, or the run says what was not and is not green."""

import json
import random
from dataclasses import replace

import pytest
from PIL import Image

from pytest_trust import evaluate, load_report
from pytest_trust.data.anonymity import PictureKey
from pytest_trust.report.files import write_report
from tests.support.data_files import write_jsonl
from tests.support.swatches import read_rows

MODELS = """
import re

def number(image):
    low, high, _ = image.getpixel((0, 0))
    return low + 256 * high

def good(image, prompt, size="large"):
    return f"kind{number(image) % 5}"

def worse(image, prompt):
    return "junk" if number(image) % 14 == 0 else good(image, prompt)

def longer(image, prompt):
    return f"It is {good(image, prompt)}55."

def judge(image, prompt):
    named = re.findall(r"kind\\d", prompt)
    return "Yes" if len(named) > 1 and len(set(named)) == 1 else "No"
"""


def picture(path, k):
    image = Image.frombytes("RGB", (8, 8), random.Random(k).randbytes(192))
    image.putpixel((0, 0), (k % 256, k // 256, 0))
    image.save(path)


@pytest.fixture
def team(project):
    project.pytester.makepyfile(models=MODELS)
    (data := project.path / "data").mkdir()

    def table(numbers, name="parts", row=lambda k: {}):
        for k in numbers:
            picture(data / f"{k}.png", k)
        rows = [
            {"image": f"{k}.png", "question": "What?", "answer": f"kind{k % 5}", **row(k)} for k in numbers
        ]
        write_jsonl(data / f"{name}.jsonl", rows)

    def tasks(*names, more="", scorer="exact"):
        declared = "".join(f'\n[tool.trust.tasks.{name}]\nscorer = "{scorer}"' for name in names)
        project.config(f'data = "data"\nonly = {json.dumps(names)}\n{more}{declared}')

    project.table, project.tasks = table, tasks
    project.measure = lambda model, *flags: project.command(f"--model=models.py:{model}", *flags)
    tasks("parts")
    return project


def test_a_renamed_task_stops_the_run_until_it_is_set_aside(team):
    for name in ("parts", "tools", "pieces"):
        team.table(range(40), name)
    team.tasks("parts", "tools")
    assert team.measure("good", "--out=old") == 0
    team.tasks("pieces", "tools")
    assert team.measure("good", "--baseline=old") == 4
    assert "it has the task parts" in team.output()
    team.tasks("pieces", "tools", more='gates = { "baseline/parts" = "report" }')
    assert team.measure("good", "--baseline=old") == 0
    assert team.measure("good", "--baseline=old", "--only=pieces") == 4
    assert "none of the selected gates" in team.output()
    assert team.measure("good", "--same-as=old") == 4
    assert '"same-as/parts" = "report"' in team.output()
    team.tasks("pieces", "tools", more='gates = { "same-as/parts" = "report", "same-as" = { min = 80 } }')
    assert team.measure("good", "--same-as=old") == 0


@pytest.mark.parametrize("flags", [["--n=200"], []])
def test_the_baselines_rows_are_reached_in_a_table_that_has_grown(team, flags):
    team.table(range(200))
    team.measure("good", "--out=old", *flags)
    team.table(range(1600))
    assert team.measure("worse", "--baseline=old", *flags) == 1
    gates = team.gates()
    assert (gates["baseline/parts/all"]["n"], gates["baseline/parts/all"]["verdict"]) == (200, "fail")
    assert gates["parts/all"]["n"] > 1400  # the new rows are drawn as often as the old


def test_without_an_n_all_rows_of_a_larger_baseline_are_compared(team):
    team.table(range(700))
    team.measure("good", "--out=old", "--n=all")
    team.measure("good", "--baseline=old")
    assert team.gates()["baseline/parts/all"]["n"] == 700
    team.measure("good", "--baseline=old", "--n=100")
    assert team.gates()["baseline/parts/all"]["n"] == 100


def test_a_pass_in_doubt_gives_the_loss_that_is_possible_and_the_way_to_narrow_it(team):
    team.table(range(300))
    team.measure("good", "--out=old", "--n=60")
    assert team.measure("good", "--baseline=old", "--n=60") == 0
    gate = team.gates()["baseline/parts/all"]
    assert f"one of up to {-gate['low']:.1f} is still possible. To narrow that" in gate["reason"]
    assert "A loss is still possible." in team.output()


@pytest.mark.parametrize("name", ["inv#{}", "{}#swapped", "man in hat {}", "a in b/{}#1"])
def test_ids_are_the_users_own_text(team, name):
    team.table(range(60), row=lambda k: {"id": name.format(k)})
    team.measure("good", "--out=old")
    team.table(range(1, 60), row=lambda k: {"id": name.format(k)})
    assert team.measure("good", "--baseline=old") == 0
    info = team.report()["data"]["parts"]
    assert (info["moved"]["measured"], info["moved"]["withdrawn"], info["rows_drawn"]) == (60, 1, 59)


@pytest.mark.parametrize("scorer", ["exact", "judge"])
def test_replies_are_scored_again_when_what_scores_them_has_changed(team, scorer):
    team.table(range(100))
    team.tasks("parts", scorer=scorer, more='judge = "models.py:judge"' * (scorer == "judge"))
    team.measure("good", "--out=old")
    report = load_report("old")
    # As if other word lists had marked every reply wrong.
    gates = [
        replace(each, scoring={**each.scoring, "uses": {"word lists": "older"}}) for each in report.gates
    ]
    scores = {name: [replace(each, score=0.0) for each in some] for name, some in report.observations.items()}
    write_report(replace(report, gates=gates, observations=scores), team.path / "old/report.json")
    team.measure("worse", "--baseline=old")
    assert team.gates()["baseline/parts/all"]["value"] == -8


def test_a_reply_that_only_begins_with_the_code_is_a_drop(team):
    team.table(range(40))
    team.tasks("parts", scorer="regex")
    assert team.measure("good", "--out=old") == 0
    assert team.measure("longer", "--baseline=old") == 1
    assert team.gates()["baseline/parts/all"]["value"] == -100
    assert evaluate("models.py:longer").verdict == "fail"


def test_the_card_names_the_settings_that_differ_from_the_baselines(team):
    team.table(range(40))
    team.measure("good", "--out=old", "--model-arg=size=small")
    team.measure("good", "--baseline=old", "--model-arg=size=large")
    assert "size was small and is large" in " ".join(team.output().split())


def test_a_photograph_does_not_find_its_row_and_a_later_release_still_does(team):
    def hashes(folder):
        return {row["row"].partition(".")[2][-16:] for row in read_rows(f"{folder}/observations.jsonl")}

    team.table(range(60))
    team.measure("good", "--out=theirs")
    for few in ([5], [5, 6], [5, 6, 900]):  # under their own names, with the same question and answer
        team.table(few)
        team.measure("good", "--out=mine")
        assert not hashes("mine") & hashes("theirs")
    team.table(range(10, 200), row=lambda k: {"id": f"new-{k}"})
    picture(team.path / "data/20.png", 2000)
    team.measure("good", "--baseline=theirs")
    assert team.gates()["baseline/parts/all"]["n"] == 49


@pytest.mark.parametrize("seed", range(20))
def test_the_key_is_recovered_after_half_has_gone_and_the_rest_has_grown_tenfold(seed):
    dice = random.Random(seed)
    old, added = ([f"{dice.getrandbits(64):016x}" for _ in range(size)] for size in (100, 500))
    before, now = PictureKey(old), PictureKey(old[50:] + added)
    translated = now.translation(before.locks)
    assert [translated(f"t.{before.of(each)}") == f"t.{now.of(each)}" for each in old] == [False] * 50 + [
        True
    ] * 50
    outsider = PictureKey(old[:2] + added[:50])
    assert outsider.translation(before.locks)(f"t.{before.of(old[0])}") != f"t.{outsider.of(old[0])}"
