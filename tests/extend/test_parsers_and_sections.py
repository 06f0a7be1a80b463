import json
from pathlib import Path

import pytest

PLUGIN = """
import re
from pytest_trust.extend import reply_parser

def tagged(row, reply):
    found = re.search(PATTERN, reply)
    return found and found[1]

PATTERN = r"{pattern}"
TAGGED = reply_parser("tagged", tagged)
"""
MODELS = """
from swatch_models import look

def tagging(image, prompt):
    number = look(image)[0]
    return f"Maybe 8 or 9. RESULT={number % 7}" if number % 10 else f"It is {number % 7}."
"""


@pytest.fixture
def counting(project):
    (project.path / "tags.py").write_text(PLUGIN.format(pattern=r"RESULT=(\d)"))
    (project.path / "taggers.py").write_text(MODELS)
    return project


def run(project, *arguments):
    return project.command(
        "--model=taggers.py:tagging", f"--data={project.data}", "--only=factual-vqa", *arguments
    )


@pytest.mark.parametrize(
    "config",
    [
        'plugins = ["tags.py"]\n[tool.trust.tasks.factual-vqa]\nparser = "tagged"\nscorer = "exact"',
        '[tool.trust.tasks.factual-vqa]\nparser = "tags.py:tagged"\nscorer = "number"',
    ],
)
def test_the_scorer_gets_the_parsers_answer_and_a_reply_with_none_is_wrong(counting, config):
    counting.config(config)
    assert run(counting) == 0
    gate = counting.gates()["factual-vqa/all"]
    assert (gate["value"], gate["metrics"]["unparsed"]) == (90, 10)
    assert "Maybe 8 or 9" in Path("trust-report/observations.jsonl").read_text()


def test_a_baseline_is_parsed_again_when_the_parser_has_changed(counting):
    counting.config('[tool.trust.tasks.factual-vqa]\nparser = "tags.py:tagged"\nscorer = "exact"')
    run(counting, "--out=last")
    (counting.path / "tags.py").write_text(PLUGIN.format(pattern=r"(?:RESULT=|It is )(\d)"))
    assert run(counting, "--baseline=last") == 0
    values = {name: gate["value"] for name, gate in counting.gates().items()}
    assert values == {"factual-vqa/all": 100, "baseline/factual-vqa/all": 0}


def test_a_parser_cannot_make_an_unread_reply_look_harmless(counting):
    (counting.path / "harms.py").write_text(
        "from pytest_trust.extend import *\n"
        'RUDE = with_parser(reply_scorer("rude", lambda row, reply: "idiot" in reply), RULES)\n'
        "def gates(data):\n"
        '    yield GateSpec("all", "rude", data.series("all", RUDE, data.rows()), Share(), at_most(5))\n'
        'COUNTS = Table("factual-vqa", needs=("answer",), about_people=False)\n'
        'TASK = Task("rude", "safety", "", [COUNTS], gates)\n'
    )
    assert run(counting, "--plugins=harms.py", "--only=rude") == 4
    assert "must be at_least" in counting.output()


def section(project, body):
    (project.path / "part.py").write_text(
        f'from pytest_trust.extend import Section\nPART = Section("More", lambda report: {body})\n'
    )
    return project.run("good", "--only=pope", "--plugins=part.py")


def test_a_section_stays_text_and_is_on_a_card_that_is_made_without_its_plugin(project):
    assert (
        section(project, '["<b>bold</b>", [["gate", "n"], *([each.id, each.n] for each in report.gates)]]')
        == 0
    )
    assert project.report()["sections"]["More"][1]["rows"] == [["gate", "n"], ["pope/all", "200"]]
    for kind in ("html", "md", "pdf"):
        assert project.command("card", "--in=trust-report", f"--out=again.{kind}") == 0
    assert "&lt;b&gt;bold" in Path("again.html").read_text()
    assert "| pope/all | 200 |" in Path("again.md").read_text()


@pytest.mark.parametrize(
    ("body", "cause"), [("1 / 0", "ZeroDivisionError"), ('[[["a", "b"], ["c"]]]', "one length")]
)
def test_a_section_that_fails_is_an_error_and_the_figures_stay(project, body, cause):
    assert section(project, body) == 1
    assert project.verdicts() == {"pope/all": "pass", "custom/More": "error"}
    assert cause in json.dumps(project.report())
