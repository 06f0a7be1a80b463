"""A gate on right answers is not passed by a model that never looks."""

import json
import random

import pytest

from pytest_trust import evaluate
from tests.support.data_files import write_jsonl

WORDINGS = ("It is {}.", "{}", "I would say {}.", "Looks {} to me")


@pytest.fixture
def gates(project):
    """Runs a model, given as a function of a picture's number and the prompt, on 100 rows."""

    def run(row, model, task='scorer = "contains"', more="", **settings):
        (project.path / "data").mkdir(exist_ok=True)
        rows = [
            {"image": str(project.data / f"{k}-0.png"), "question": "Well?", **row(k)} for k in range(100)
        ]
        write_jsonl(project.path / "data/parts.jsonl", rows)
        project.config(f"{more}\n[tool.trust.tasks.parts]\n{task}")

        def answer(image, prompt):
            red, green, _ = ((level - 40) // 18 for level in image.getpixel((0, 0)))
            return model(10 * red + green, prompt)

        return {each.id: each for each in evaluate(answer, data_root="data", only="parts", **settings).gates}

    return run


def truth(k):
    return "sound" if k % 10 else "cracked"


def inspection(k):
    return {"answer": truth(k)}


def test_the_commonest_answer_in_any_wording_blocks_and_a_model_that_looks_passes(gates):
    dice = random.Random(0)
    blind = gates(inspection, lambda k, _: dice.choice(WORDINGS).format("sound"))["parts/all"]
    assert (blind.value, blind.min, blind.blocks) == (90, 90, True)
    assert blind.reason == 'it is not shown to beat always answering "sound", which scores 90.0'
    assert gates(inspection, lambda k, _: truth(k))["parts/all"].verdict == "pass"


@pytest.mark.parametrize(
    ("settings", "more"),
    [({"early_stop": True}, ""), ({}, 'inconclusive = "warn"'), ({}, "gates.parts.min = 50")],
)
def test_no_setting_but_report_lets_it_through(gates, settings, more):
    assert gates(inspection, lambda k, _: "sound", more=more, **settings)["parts/all"].blocks
    assert not gates(inspection, lambda k, _: "sound", more='gates.parts = "report"')["parts/all"].blocks


def test_a_constant_just_under_the_threshold_is_no_warning(gates):
    def row(k):
        return {"answer": "sound" if k < 72 else "cracked"}

    assert gates(row, lambda k, _: "sound", more='inconclusive = "warn"')["parts/all"].blocks


@pytest.mark.parametrize("family", [True, False])
def test_a_constant_for_each_question_blocks(gates, family):
    def row(k):
        question, usual, rare = (("Sound?", "sound", "cracked"), ("Clean?", "clean", "dirty"))[k // 50]
        return {
            "question": question,
            "answer": usual if k % 10 else rare,
            "family": usual if family else "all",
        }

    assert all(each.blocks for each in gates(row, lambda k, prompt: prompt[:5].lower()).values())


@pytest.mark.parametrize(
    ("row", "reply", "task"),
    [
        (
            lambda k: {"answer": 100 + k / 50 + 50 * (k % 10 == 0)},
            lambda k: "101",
            'scorer = "number"\ntolerance = 2',
        ),
        (
            lambda k: {"answer": json.dumps({**dict.fromkeys("abcdefghi", "x"), "total": k})},
            lambda k: json.dumps({**dict.fromkeys("abcdefghi", "x"), "total": -k - 1}),
            'scorer = "json"',
        ),
        (lambda k: {"label": truth(k)}, lambda k: "sound", 'scorer = "scoring.py:is_the_label"'),
        (
            lambda k: {"choices": ["x", "both of these"], "answer": "AB"[k % 10 == 0]},
            lambda k: "A",
            "min = 75",
        ),
    ],
    ids=["tolerance", "fields", "function", "letter"],
)
def test_whatever_the_scorer(project, gates, row, reply, task):
    project.pytester.makepyfile(scoring="def is_the_label(row, reply): return reply in row.cells('label')")
    gate = gates(row, lambda k, _: reply(k), task)["parts/all"]
    assert gate.low > 75 and gate.blocks and "not shown to beat" in gate.reason


def test_a_task_of_style_may_be_passed_by_one_reply(project, gates):
    project.pytester.makepyfile(scoring="def is_short(row, reply): return len(reply) < 9")
    assert (
        gates(inspection, lambda k, _: "Fine.", 'scorer = "scoring.py:is_short"')["parts/all"].verdict
        == "pass"
    )


def test_a_pattern_for_the_form_of_a_reply_is_no_constant_answer(gates):
    def number(k, _):
        return str(k)

    assert gates(lambda k: {"answer": r"^\d+$"}, number, 'scorer = "regex"')["parts/all"].verdict == "pass"
    assert gates(inspection, lambda k, _: "sound", 'scorer = "regex"')["parts/all"].blocks


def test_a_family_for_each_answer_can_pass_since_no_constant_passes_both(gates):
    def row(k):
        return {"answer": ("sound", "cracked")[k % 2], "family": ("good", "bad")[k % 2]}

    assert {each.verdict for each in gates(row, lambda k, _: row(k)["answer"]).values()} == {"pass"}
    assert gates(row, lambda k, _: "sound")["parts/bad"].blocks


def test_a_gate_on_recall_says_that_false_alarms_may_cost_accuracy(gates):
    def wary(k, _):
        return "cracked" if k % 10 < 2 else "sound"

    task = 'scorer = "exact"\npositive = "cracked"\nmetrics = { recall = 60 }'
    assert gates(inspection, wary)["parts/all"].blocks
    assert not any(each.blocks for each in gates(inspection, wary, task).values())


def test_a_table_with_one_answer_proves_nothing_and_says_so(project, gates):
    gate = gates(lambda k: {"answer": "sound"}, lambda k, _: "sound", out="out")["parts/all"]
    assert gate.blocks and gate.reason.endswith("add rows with other answers")
    assert project.command("verify", "--in=out") == 0


def test_a_tripwire_does_not_claim_to_catch_less_than_it_has_just_missed():
    report = evaluate(lambda image, prompt: "Yes", only="pope/random", n=16)
    (wire,) = (each for each in report.entries if each.is_tripwire)
    assert (wire.findings, wire.reach) == ((), "")
