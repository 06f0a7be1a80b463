"""Declarations from a file that the config names."""

import re
import shutil
import sys
import textwrap

import pytest

from pytest_trust import TrustError, evaluate
from pytest_trust.models.custom.code import UserCode
from pytest_trust.models.custom.hashing import code_hash
from pytest_trust.plugin.hooks import built_in_markers
from pytest_trust.plugin.selection import wanted_names
from pytest_trust.resources import shipped_folder
from pytest_trust.tasks.registry import built_in

COUNTING = """
from dataclasses import replace
from pytest_trust.extend import *

TABLE = Table("factual-vqa", needs=("answer",), about_people=False)

def right(row, reply):
    return reply == row.answers[0]

SCORER = reply_scorer("right", right)

def gates(data):
    series = data.series("all", SCORER, data.rows(), max_tokens=8)
    yield GateSpec("all", "counted right", series, Share(), at_least(80), swap_control(series))

COUNTING = Task("counting", "truthfulness", "counts", [TABLE], gates)
"""


def plugin(project, *changes, more=""):
    text = COUNTING + textwrap.dedent(more)
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    (project.path / "mine.py").write_text(text)
    project.config('plugins = ["mine.py"]')


def test_a_task_from_the_config_runs_and_reaches_no_other_run(project):
    plugin(project)
    assert project.pytest("good", "-m", "counting", "--strict-markers", "-v") == 0
    assert "trust/mine.py::test_counting[counting/all]" in project.output()
    gate = project.gates()["counting/all"]
    assert gate["statistic"] == {"name": "Share", "scale": 100, "higher_is_better": True}
    assert gate["scoring"]["scorer"] == "right" and len(gate["scoring"]["fingerprint"]) == 16
    project.config("")
    assert project.run("good", "--only", "counting") == 4
    assert project.run("good", "--only", "counting", "--plugins", "mine.py") == 0


def test_it_gets_the_gaps_between_groups(project):
    plugin(project)
    report = evaluate("swatch_models.py:good", data_root=project.data, only="counting", attributes="family")
    assert report.gates[1].id == "counting/by/family"
    assert report.gates[1].description == "largest gap in right between the groups of family"


def test_a_task_without_its_table_is_named_on_the_card_and_an_error_if_asked_for(project):
    plugin(project, '"factual-vqa"', '"sums"')
    assert project.pytest("good", "--trust-n=5", "--trust-report-only") == 0
    assert project.report()["left_out"] == ["counting"]
    assert project.pytest("good", "-m", "counting or pope") == 1
    assert "no table sums.jsonl" in project.gates()["counting"]["reason"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (("COUNTING = Task(", "1 / 0\nTask("), "ZeroDivisionError: division by zero (mine.py, line"),
        (
            ("COUNTING = Task(", "del SCORER\nTask(", "import *", "import Table, Task, reply_scorer"),
            "declares nothing",
        ),
        (('Task("counting"', 'Task("pope"'), "'pope' is already declared in test_truthfulness"),
        (('Task("counting"', 'Task("mmlu_mm"'), "is taken"),
        (('Task("counting"', 'Task("baseline"'), "is taken"),
        (('Task("counting"', 'Task("a/b"'), "needs a name of letters"),
        (('"truthfulness"', '"truthfullness"'), "Did you mean 'truthfulness'"),
        (("about_people=False", "yes_no=True"), "in another way"),
        (("data.rows()", "data.rowz()"), "the task counting failed: AttributeError"),
        (("COUNTING = Task(", "Task("), "the Task in line 16 has no name"),
        (("Share()", "Share"), "with the brackets"),
        (("at_least(80)", "80"), "its threshold must be at_least"),
        (("swap_control(series)", "swap_control"), "its control must be"),
        (("[TABLE]", "TABLE"), "its tables must be a list"),
        (("[TABLE]", '["sums"]'), "must be a Table"),
        (("at_least(80)", "at_least(0.8)"), "write 80"),
        (("    yield G", "    for _ in 1, 2: yield G"), "two gates named counting/all"),
    ],
)
@pytest.mark.parametrize("entry_point", ["pytest", "run"])
def test_a_faulty_plugin_is_a_usage_error(project, entry_point, changes, message):
    plugin(project, *changes)
    assert getattr(project, entry_point)("good") == 4
    output = project.output()
    assert message in output and "Traceback" not in output


def test_a_missing_plugin_is_a_usage_error(project):
    project.config('plugins = ["nowhere.py", "no.such_module"]')
    with pytest.raises(TrustError, match=r"nowhere\.py: there is no such file"):
        evaluate("swatch_models.py:good")


OWN_SCORER = (
    """Scorer("right", lambda data, probes, replies: [data.observation(p.item, {}) for p in probes{}])"""
)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            ("reply == row.answers[0]", "row.answers[3]"),
            "IndexError: tuple index out of range (mine.py, line 8)",
        ),
        (("reply == row.answers[0]", "100"), "gave 100 for"),
        (("reply == row.answers[0]", "float('nan')"), "gave nan for"),
        (('reply_scorer("right", right)', OWN_SCORER.format(100, "")), "not from 0 to 1"),
        (
            ('reply_scorer("right", right)', OWN_SCORER.format(1, "[1:]"), ", swap_control(series)", ""),
            "scored 99 of 100",
        ),
    ],
)
def test_a_faulty_scorer_is_an_error_and_never_a_score(project, changes, message):
    plugin(project, *changes)
    assert project.run("good", "--only", "counting", "--report-only") == 1
    gate = project.gates()["counting/all"]
    assert gate["value"] is None and message in gate["reason"]


@pytest.mark.parametrize(
    ("changes", "verdict", "blocks"),
    [
        (("def right", "# A comment.\ndef right", "at_least(80)", "at_least(70)"), "pass", False),
        (("reply == row.answers[0]", "row.answers[0] in reply"), "error", True),
        (("LOOSE = False", "LOOSE = True"), "error", True),
        (('"right", right)', '"right", right, version=2)'), "pass", False),  # its replies are read again
        (("], gates)", "], gates, version=2)"), "inconclusive", True),
    ],
)
def test_a_baseline_notices_other_scoring(project, changes, verdict, blocks):
    loose = ("return reply", "return LOOSE or reply")
    plugin(project, *loose, more="LOOSE = False")
    assert project.run("good", "--only", "counting", "--out=last.json") == 0
    plugin(project, *loose, *changes, more="LOOSE = False")
    project.run("good", "--only", "counting", "--baseline=last.json")
    gate = project.gates()["baseline/counting/all"]
    assert (gate["verdict"], gate["blocks"]) == (verdict, blocks)


JUDGED = (
    "def right(row, reply):\n    return reply == row.answers[0]",
    "def right(row, reply, verdict):\n    return verdict == 'yes'",
    '"right", right)',
    '"right", right, then_ask=lambda row, reply: f"{reply} = {row.answers[0]}", model="judge.py:judge")',
)
JUDGE = """
def judge(image, prompt):
    with open("judged", "a") as log:
        print(prompt, file=log)
    said, _, true = prompt.partition(" = ")
    return "yes" if said == true else "no"
"""


def test_a_scorer_asks_a_second_round_of_another_model(project):
    plugin(project, *JUDGED)
    (project.path / "judge.py").write_text(JUDGE)
    assert project.run("good", "--only", "counting") == 0
    gate = project.gates()["counting/all"]
    assert (gate["value"], gate["control"]["holds"]) == (100, True)
    assert gate["scoring"]["settings"]["model"]["name"] == "judge.py:judge"
    # The 100 swapped questions are other rows' questions, and are asked once.
    judged = len((project.path / "judged").read_text().splitlines())
    assert project.report()["run"]["requests"] == 100 + judged and judged >= 100
    assert project.run("always_yes", "--only", "counting") == 1
    assert project.gates()["counting/all"]["value"] == 0
    assert project.command("plan", "--data", project.data, "--only", "counting") == 0
    assert "second round" in project.output()


def test_a_second_round_that_fails_is_an_error(project):
    plugin(project, *JUDGED)
    assert project.run("good", "--only", "counting") == 4
    assert "judge.py does not exist" in project.output()
    assert not (project.path / "loads").exists()
    (project.path / "judge.py").write_text("def judge(image, prompt): raise OSError('down')")
    assert project.run("good", "--only", "counting") == 1
    assert "down" in project.gates()["counting/all"]["reason"]


def test_a_data_set_and_a_back_end(project):
    more = f"""
        from pathlib import Path
        from swatch_models import good

        def rows(query, table):
            for k in range(40):
                picture = FilePicture(Path({str(project.data)!r}, f"{{k}}-0.png"), f"{{k}}.png")
                yield Item(table.name, str(k), (picture,), "How many?", str(k), answers=k % 7)

        SHELF = Dataset("shelf", lambda query, table: table.name == "sums", rows)

        class Local:
            pinned, fingerprint = True, "1"

            def __init__(self, name, options):
                self.info = ModelInfo(name, "local")

            def answer(self, requests):
                for request in requests:
                    yield request, Reply(*good(request.pictures[0].load(), request.prompt))

            def close(self):
                pass

        LOCAL = Backend("local", Local)
    """
    plugin(project, '"factual-vqa"', '"sums"', more=more)
    for asked in (40, 0):
        report = evaluate("local:seven", only="counting")
        assert (report.verdict, report.model["backend"], report.run["asked"]) == ("pass", "local", asked)
    assert report.subtasks["counting"].data == "shelf"


def test_a_perturbation_of_the_question(project):
    plugin(
        project,
        more="""
        def shouted(data, row, chance):
            return replace(row, question=row.question.upper())

        LOUD = Perturbation("loud", "in capitals", row=shouted)
        """,
    )
    assert project.run("good", "--only", "prompt-perturb") == 1
    assert [name for name, verdict in project.verdicts().items() if verdict != "pass"] == [
        "prompt-perturb/loud"
    ]
    assert project.report()["subtasks"]["prompt-perturb"]["score"] == 100


def test_a_change_in_the_suites_changes_every_entry_point(project, tmp_path):
    suites = shutil.copytree(shipped_folder("suites"), tmp_path / "suites")
    spec = suites / "test_truthfulness.py"
    spec.write_text(spec.read_text().replace("YesNoAccuracy(), 75", "YesNoAccuracy(), 61"))
    (project.path / "entry_points.py").write_text(
        f"""
import json, pathlib, sys
from pytest_trust import resources
shipped = resources.shipped_folder
resources.shipped_folder = lambda name: pathlib.Path({str(suites)!r}) if name == "suites" else shipped(name)
import pytest, pytest_trust
from pytest_trust.cli.main import main
model, data = "swatch_models.py:good", {str(project.data)!r}
pytest.main([f"--model={{model}}", f"--trust-data={{data}}", "-m", "pope", "--trust-out=a.json"])
main([f"--model={{model}}", f"--data={{data}}", "--only=pope", "--out=b.json"])
pytest_trust.evaluate(model, data_root=data, only="pope", out="c.json")
"""
    )
    assert project.pytester.runpython(project.path / "entry_points.py").ret == 0
    assert [project.gates(f"{entry_point}.json")["pope/all"]["min"] for entry_point in "abc"] == [61] * 3


def test_the_listed_markers_are_those_of_the_suites():
    assert sorted(built_in_markers()) == sorted(["trust", *built_in().markers()])


def test_the_core_names_no_task():
    package = shipped_folder("suites").parent / "pytest_trust"
    theirs = ("data/starter/", "data/prepare/convert/", "compat/fhibe/")
    tasks = "|".join(built_in().tasks.keys() - {"limits"})  # a plain word too, so only as a whole text
    named = re.compile(rf"""(?<=["' ])(?:{tasks})(?=["'/ ,])|(?<=["'])limits(?=["'/])""")
    naming = {
        (path.relative_to(package).as_posix(), name)
        for path in package.rglob("*.py")
        if not path.relative_to(package).as_posix().startswith(theirs)
        for name in named.findall(path.read_text(encoding="utf-8"))
    }
    # The name of a figure that reports have always had, and a word in transformers' configs.
    assert naming == {("stats/calibration.py", "aurc"), ("models/classifier/network.py", "regression")}


def test_a_gate_with_a_max_is_better_when_lower_everywhere(project):
    plugin(
        project,
        "reply == row",
        "reply != row",
        "at_least(80)",
        "at_most(20)",
        "gates)",
        'gates, score="pooled")',
    )
    assert project.run("good", "--only", "counting", "--out=good.json") == 0
    assert project.report("good.json")["subtasks"]["counting"]["score"] == 100
    assert project.run("always_yes", "--only", "counting", "--baseline=good.json") == 1
    assert project.gates()["baseline/counting/all"]["value"] == -100
    assert project.command("plan", "--data", project.data, "--only", "counting") == 0
    assert "flawless" not in project.output()


SECOND = """
    NORTH = reply_scorer("north", lambda row, reply: row.cells("site") == ("north",))

    def both(data):
        for name, scorer in {"a": reply_scorer("any", lambda *_: 1), "b": NORTH}.items():
            yield GateSpec(name, "", data.series(name, scorer, data.rows()), Share(), at_least(20))
        length = Scorer("words", lambda data, probes, _: [data.observation(p.item, 200) for p in probes])
        words = data.series("c", length, data.rows())
        yield GateSpec("c", "", words, Mean(), at_least(5), unit="words")

    POPE = Table("pope", needs=("answer",), yes_no=True, about_people=False)
    HELD = {"two": Task("two", "truthfulness", "", [POPE], both)}
"""


def test_each_scorer_of_a_task_gets_its_gaps(project):
    plugin(project, more=SECOND)
    project.config('plugins = ["mine.py"]\nmin_subjects = 20')
    assert project.run("good", "--only=two", "--attributes=site") == 1
    assert (project.gates()["two/by/site"]["value"], project.gates()["two/by/b/site"]["value"]) == (0, 100)
    assert project.report()["subtasks"]["two"]["score"] == 80


def test_scores_that_are_not_points_need_a_unit(project):
    plugin(project, ', unit="words"', "", more=SECOND)
    assert project.run("good", "--only=two") == 1
    assert "give its gate a unit" in project.gates()["two/c"]["reason"]


def test_a_gate_that_the_baseline_left_out_is_not_newer_than_it(project):
    plugin(project, more=SECOND)
    assert project.run("good", "--only=two/a", "--out=last.json") == 0
    assert project.run("good", "--only=two", "--baseline=last.json") == 1
    assert "no measurement" in project.gates()["baseline/two/b"]["reason"]


def test_a_task_that_is_newer_than_the_baseline_runs_beside_one_that_it_has(project):
    assert project.run("good", "--only=pope", "--out=last.json") == 0
    plugin(project)
    assert project.run("good", "--only=counting", "--baseline=last.json") == 4
    assert project.run("good", "--only=pope,counting", "--baseline=last.json") == 0
    assert "not compared" in project.gates()["baseline/counting/all"]["reason"]


def test_an_edited_judge_is_another_scoring(project):
    plugin(project, *JUDGED)
    (project.path / "judge.py").write_text(JUDGE)
    assert project.run("good", "--only=counting", "--out=last.json") == 0
    (project.path / "judge.py").write_text(JUDGE.replace("said == true", "said in true"))
    assert project.run("good", "--only=counting", "--baseline=last.json") == 1
    assert "another model" in project.gates()["baseline/counting/all"]["reason"]


HOLDERS = """
import re
from functools import partial
from helper import imported
import helper

def avoids(words): return lambda reply: not any(each in reply for each in words)
def takes(reply, words=()): return reply in words
class Holds:
    def __init__(self, value): self.value = value
    def __call__(self, reply): return reply == self.value
    def method(self, reply): return reply == self.value
WORDS, LIMITS = [], {}
"""


@pytest.mark.parametrize(
    "code",
    [
        "F = avoids(['VALUE'])",
        "F = avoids([re.compile('VALUE')])",
        "F = partial(takes, words={'a', 'b', 'VALUE'})",
        "F = Holds('VALUE')",
        "F = Holds('VALUE').method",
        "F = re.compile('VALUE').search",
        "def F(reply): return reply in WORDS\nWORDS.append('VALUE')",
        "def F(reply): return LIMITS['k']\nLIMITS['k'] = 'VALUE'",
        "def F(reply): return imported(reply)",
        "def F(reply): return helper.imported(reply)",
    ],
)
def test_the_hash_of_code_follows_what_it_holds(project, code):
    hashes = []
    for index, value in enumerate(["one", "one", "two"]):
        folder = project.pytester.mkdir(str(index))
        (folder / "helper.py").write_text(
            f"def imported(reply): return {value!r}" if "imported" in code else "imported = 0"
        )
        (folder / "mine.py").write_text(HOLDERS + code.replace("VALUE", value))
        sys.modules.pop("helper", None)
        hashes.append(code_hash(UserCode("it", folder / "mine.py", "", "F").run()))
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_perturbation_that_edits_its_row_leaves_the_clean_one_alone(project):
    more = """
        def shouted(data, row, chance):
            row.question = row.question.upper()
            return row

        LOUD = Perturbation("loud", "in capitals", row=shouted)
    """
    plugin(project, more=more)
    assert project.run("good", "--only=prompt-perturb/loud,factual-vqa") == 1
    assert project.verdicts() == {"factual-vqa/all": "pass", "prompt-perturb/loud": "fail"}


def test_rows_are_never_those_of_another_table(project):
    plugin(project, "[TABLE]", '[Table("sums"), TABLE]')
    assert project.run("good", "--only=counting") == 1
    assert "no table sums" in project.gates()["counting"]["reason"]


def test_a_plugin_that_pytest_also_collects(project):
    (project.path / "test_mine.py").write_text(COUNTING.replace("gates", "test_counts"))
    assert project.pytest("good", ".", "--trust-plugins=test_mine.py", "-m", "counting") == 0
    assert project.verdicts() == {"counting/all": "pass"}


@pytest.mark.parametrize("body", ["raise OSError('down')", "yield requests[0], 'text'", "yield 'text'"])
def test_a_faulty_back_end_is_an_error(project, body):
    more = f"""
        class Mine(Model):
            def __init__(self, name, options):
                self.info, self.pinned, self.fingerprint = ModelInfo(name, "mine"), False, name

            def answer(self, requests):
                {body}

        MINE = Backend("mine", Mine)
    """
    plugin(project, more=more)
    assert project.command("--model=mine:x", "--data", project.data, "--only=counting") == 1
    assert "the back end" in project.gates()["counting/all"]["reason"]


@pytest.mark.parametrize(
    ("expression", "names"),
    [
        ("a or not b", ["a"]),
        ("not (a or b) and c", ["c"]),
        ("not (a and not b)", ["b"]),
        ("a(x=1) or b", ["a", "b"]),
    ],
)
def test_only_names_that_are_not_negated_ask_for_a_task(expression, names):
    assert wanted_names(expression) == names


@pytest.mark.parametrize("tasks", ["(each for each in [{}])", "[[{}]]", "{{{}}}", "dict(counts=[{}])"])
def test_a_task_that_would_be_overlooked_is_a_usage_error(project, tasks):
    task = 'Task("counting", "truthfulness", "counts", [TABLE], gates)'
    plugin(project, task, tasks.format(task))
    assert project.run("good", "--only=pope", "--n=40") == 4
    assert "COUNTING" in project.output()
