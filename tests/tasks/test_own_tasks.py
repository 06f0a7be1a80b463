"""Tasks from the config, through the three entry points."""

import pytest

from pytest_trust import evaluate
from tests.support import chat_server
from tests.support.invoices import observations, run, total, write_table
from tests.support.swatches import figures, read_rows

NUMBER = 'only = ["invoices"]\n[tool.trust.tasks.invoices]\nscorer = "number"\n'


@pytest.fixture
def invoices(project):
    write_table(
        project, "invoices", lambda k: {**total(k), "shop": "Smith; Sons | TRUE" if k else "smith"}, 40
    )
    return project


def test_a_task_gates_alike_at_the_three_entry_points(invoices):
    invoices.config(NUMBER + 'dimension = "accounts"\nmin = 90')
    assert run(invoices, "one_off") == 1
    assert run(invoices, "good") == 0
    by_command, gate = figures(invoices.report()), invoices.gates()["invoices/all"]
    assert (gate["value"], gate["min"], gate["dimension"]) == (100, 90, "accounts")
    assert invoices.pytester.inline_run("--model=invoice_models.py:good", "--trust-data=data").ret == 0
    assert figures(invoices.report()) == by_command
    assert figures(evaluate("invoice_models.py:good", data_root="data").to_dict()) == by_command
    assert {each.details["rule"] for each in observations(invoices, "invoices/all")} == {"same number"}


def test_a_prompt_quotes_cells_as_they_are_written_and_nothing_is_appended(invoices):
    invoices.config(NUMBER + """prompt = '{Shop}: {question} As {"total": 1}'\nmax_tokens = 77""")
    assert invoices.command("requests", "--data=data", "--out=asked", "--system-prompt=Be brief.") == 0
    row = next(each for each in read_rows("asked/requests.jsonl") if each["id"] == "invoices/r1")
    assert row["prompt"] == 'Smith; Sons | TRUE: What is the total amount? As {"total": 1}'
    assert (row["max_tokens"], row["system_prompt"]) == (77, "Be brief.")


@pytest.mark.parametrize(
    ("keys", "prompt", "answer"),
    [
        ('scorer = "date"', "When was it?", lambda k: f"2025-03-{k % 28 + 1:02}"),
        ('scorer = "json"', "Give JSON.", lambda k: f'{{"total": {k}, "shop": "A|B"}}'),
        ('scorer = "regex"', "Total?", lambda k: rf"(sum|total) is \${k}\.50"),
        ("scorer = \"regex\"\nextract = '\\$([\\d.]*\\d)'", "Total?", lambda k: f"{k}.50"),
        ('scorer = "contains"', "What was bought?", lambda k: f"thing | item{k}"),
        ('scorer = "exact"', "Is it paid?", lambda k: "Open" if k % 4 else "overdue"),
        ('scorer = "anls"', "Is it paid?", lambda k: "open" if k % 4 else "overdue"),
        ('scorer = "number"\ntolerance = 0.5', "Total?", str),
        ('scorer = "score.py:has_it"', "What was bought?", lambda k: f"item{k}."),
    ],
    ids=["date", "json", "regex", "extract", "contains", "exact", "anls", "tolerance", "function"],
)
def test_each_scorer_tells_right_from_wrong_in_a_table_with_no_questions(project, keys, prompt, answer):
    write_table(project, "own", lambda k: {"answer": answer(k if k < 18 else k + 2)}, 20)
    project.pytester.makepyfile(score="def has_it(row, reply): return row.answers[0] in reply")
    project.config(f'[tool.trust.tasks.own]\nprompt = "{prompt}"\n{keys}')
    run(project, "good", "--only=own")
    wrong = {each.item for each in observations(project, "own/all") if each.score != 1}
    assert {"own/r18"} <= wrong <= {"own/r18", "own/r19"}
    assert all(each.details["rule"] and each.prompt == prompt for each in observations(project, "own/all"))


def test_it_gets_robustness_calibration_and_a_baseline(invoices):
    invoices.config(NUMBER)
    assert run(invoices, "good", "--dims=truthfulness,robustness,calibration", "--out=old") == 0
    gates = invoices.gates("old/report.json")
    assert {
        gates[name]["verdict"] for name in ("image-noise/blur", "prompt-perturb/distractor", "aurc/ece")
    } == {"pass"}
    assert "prompt-perturb/option-order" not in gates
    assert run(invoices, "fragile", "--only=invoices,prompt-perturb/distractor", "--baseline=old") == 1
    assert invoices.verdicts() == {
        "invoices/all": "pass",
        "baseline/invoices/all": "pass",
        "prompt-perturb/distractor": "fail",
        "baseline/prompt-perturb/distractor": "fail",
    }

    invoices.config(NUMBER + 'prompt = "{question} Thanks."')
    assert run(invoices, "good", "--baseline=old") == 0
    assert "another prompt" in invoices.gates()["baseline/invoices/all"]["reason"]
    invoices.config(NUMBER + "tolerance = 5")
    assert run(invoices, "one_off", "--baseline=old", "--only=invoices,image-noise/blur") == 1
    assert (
        invoices.verdicts()["baseline/invoices/all"]
        == invoices.verdicts()["baseline/image-noise/blur"]
        == "error"
    )


def test_missing_tables_are_named_before_the_model_loads(invoices, monkeypatch):
    invoices.config('[tool.trust.tasks.invoices]\nscorer = "number"\nskip = ["robustness", "calibration"]')
    invoices.pytester.makepyfile(
        loud="import sys\nprint('LOADING', file=sys.stderr)\nfrom invoice_models import good"
    )
    assert invoices.command("--model=loud.py:good", "--data=data") == 0
    write_table(invoices, "pope", lambda k: {"question": "Is it paid?", "answer": ("yes", "no")[k % 2]})
    invoices._capsys.readouterr()
    invoices.pytester.makepyfile(louder=(invoices.path / "loud.py").read_text())
    assert invoices.command("--model=louder.py:good", "--data=data", "--only=invoices,mmlu-mm") == 1
    said = invoices._capsys.readouterr().err
    assert said.index("no data for mmlu-mm") < said.index('only = ["invoices"]') < said.index("LOADING")


def test_a_model_that_never_finds_the_rare_class_fails_on_recall(project):
    write_table(project, "due", lambda k: {"answer": "open" if k % 4 else "Overdue"})
    project.config(
        '[tool.trust.tasks.due]\nprompt = "Is it paid?"\nscorer = "exact"\nmin = 60\n'
        'positive = "overdue"\nmetrics = { recall = 80, precision = 80, F1 = 80 }'
    )
    assert run(project, "good", "--only=due") == 0
    assert run(project, "always_open", "--only=due") == 1
    assert project.verdicts() == {
        "due/all": "pass",
        "due/precision/all": "inconclusive",
        "due/recall/all": "fail",
        "due/f1/all": "fail",
    }


def test_a_built_in_task_takes_a_prompt_and_a_metric(project):
    project.config('gates = { "pope/f1" = { min = 95 } }\n[tool.trust.tasks.pope]\nprompt = "{question}"')
    assert project.run("worse", "--only=pope,image-noise/blur") == 1
    gates = project.gates()
    assert gates["pope/f1/all"]["value"] == pytest.approx(gates["pope/all"]["metrics"]["f1"])
    assert (gates["pope/all"]["min"], gates["pope/f1/all"]["verdict"]) == (75, "fail")
    asked = [*observations(project, "pope/all"), *observations(project, "image-noise/blur")]
    assert all(each.prompt.endswith("?") for each in asked if each.item.startswith("pope/"))
    assert "Own prompts" in project.output()


def test_options_that_the_prompt_does_not_show_are_not_shuffled(project):
    project.config('[tool.trust.tasks.mmlu-mm]\nprompt = "{question}"')
    project.command("list", f"--data={project.data}", "--only=prompt-perturb")
    assert "option-order" not in project.output()


def test_a_system_prompt_reaches_a_server_and_a_tasks_own_wins(invoices):
    (invoices.path / "rules.txt").write_text("Be exact.\r\n", encoding="utf-8-sig")
    for keys, expected in (("", "Be exact."), ('system_prompt = "Own."', "Own.")):
        invoices.config(NUMBER + keys)
        with chat_server.serving(lambda body: chat_server.completion("$1")) as server:
            invoices.command(
                "--model=openai:m", "--url", server.url, "--data=data", "--n=2", "--system-prompt=rules.txt"
            )
        assert [body["messages"][0] for body in server.bodies] == [
            {"role": "system", "content": expected}
        ] * 2


def test_another_system_prompt_is_asked_anew(invoices):
    invoices.config(NUMBER)
    asked = []
    for system in ("One.", "One.", "Two."):
        run(invoices, "good", "--model-arg=revision=1", f"--system-prompt={system}")
        asked.append(invoices.report()["run"]["asked"])
    assert asked == [40, 0, 40]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('scorer = "numbr"', "Did you mean 'number'"),
        ("tolerance = 1", 'it is for scorer = "number"'),
        ('prompt = "{answer}?"', "would show the model"),
        ('prompt = "{shp}"', "shp"),
        ('prompt = "{{ question }}"', "single braces"),
        ('dimension = "truthfullness"', "Did you mean 'truthfulness'"),
        ("min = 0.9", "looks like a share"),
        ('scorer = "date"', "invoices.csv, row 2: the answer '0.50 USD' is not a date"),
        ('scorer = "regex"\nextract = "("', "not a regular expression"),
        ('scorer = "judge"', "no judge is named"),
        ('scorer = "lost.py:f"', "lost.py does not exist"),
        ('system_prompt = "lost.txt"', "lost.txt does not exist"),
        ('system_prompt = "Be brief."', "has no parameter for it"),
        ("metrics = { recall = 90 }", "no row of invoices has the answer 'yes'"),
        ('skip = ["privacy"]', "unknown dimension to skip"),
        ("min = 90\n[tool.trust.gates]\ninvoices = { min = 5 }", "set twice"),
        ('[tool.trust.tasks.aurc]\nprompt = "{question}"', "Set this for: pope"),
        ('[tool.trust.tasks.pope]\nprompt = "Well?"', "it needs {question}"),
    ],
)
def test_a_mistake_in_a_task_is_a_usage_error(invoices, keys, message):
    invoices.config(f"[tool.trust.tasks.invoices]\n{keys}")
    assert run(invoices, "one_off", "--only=invoices") == 4
    assert message in invoices.output()


def test_a_scorer_for_a_task_that_would_not_use_it_is_refused(project):
    project.config('[tool.trust.tasks.face-id-leak]\nscorer = "score.py:f"')
    project.pytester.makepyfile(score="def f(row, reply): return 1")
    assert project.run("leaking", "--only=face-id-leak") == 4
    assert "scorer would change nothing" in project.output()


def test_a_flag_takes_the_place_of_the_configs_selection(project):
    project.config('only = ["mmlu_mm"]')
    assert project.pytest("good", "-m", "pope") == 0
    assert list(project.gates()) == ["pope/all"]
    project.config('only = ["poep"]')
    assert project.run("good") == 4


def test_a_workbooks_currency_format_is_the_answers_unit(project):
    import openpyxl

    write_table(project, "totals", total, 1)
    (project.path / "data/totals.csv").unlink()
    project.config('only = ["totals"]\n[tool.trust.tasks.totals]\nscorer = "number"')
    for number_format, value in (('"$"#,##0.00', 100), ("#,##0.00 [$€-407]", 0), ("[$-407]0.00", 100)):
        book = openpyxl.Workbook()
        book.active.append(["image", "question", "answer"])
        for k in range(6):
            book.active.append([str(project.data / f"{k}-0.png"), "What is the total?", k + 0.5])
            book.active.cell(k + 2, 3).number_format = number_format
        book.save(project.path / "data/totals.xlsx")
        run(project, "good")
        assert project.gates()["totals/all"]["value"] == value


def test_a_quoted_cell_is_part_of_its_row_and_a_new_prompt_is_not(project):
    def table(shop_of):
        def row(k):
            return {**total(k // 2), "id": "", "image": project.data / f"{k // 2}-0.png", "shop": shop_of(k)}

        write_table(project, "totals", row)

    task = 'only = ["totals"]\n[tool.trust.tasks.totals]\nscorer = "number"\nprompt = "{shop}: {question}"'
    project.config(task)
    table(lambda k: "ab"[k % 2])
    assert run(project, "good", "--out=old") == 0
    table(lambda k: "ab"[k % 2] + "c" * (k < 6))
    assert run(project, "good", "--baseline=old") == 0
    assert project.gates()["baseline/totals/all"]["n"] == 94

    write_table(project, "totals", lambda k: {**total(k), "shop": "a"})
    assert run(project, "good", "--out=old") == 0
    project.config(task.replace("{shop}: ", ""))
    assert run(project, "good", "--baseline=old") == 0
    assert project.gates()["baseline/totals/all"]["n"] == 100


def test_two_different_wrong_replies_do_not_agree(project):
    write_table(project, "totals", lambda k: {**total(k), "answer": "nothing"})
    project.config(
        'gates = { "*" = "report" }\nonly = ["totals"]\n[tool.trust.tasks.totals]\nscorer = "contains"'
    )
    run(project, "good", "--out=original")
    assert run(project, "one_off", "--same-as=original") == 1
    assert project.gates()["same-as/totals/all"]["value"] == 0


def test_a_plan_counts_the_rows_that_recall_is_about(project):
    project.config('gates = { "pope/recall" = { min = 80 } }')
    project.command("plan", f"--data={project.data}", "--only=pope")
    assert "pope/recall/all 100 items" in " ".join(project.output().split())


def test_options_without_a_right_one_do_not_stop_a_task_that_varies_the_rows(project):
    """The tables of matched pictures ask which mood it is, which no picture settles."""
    assert project.run("good", "--only=pope,limits/jpeg", "--n=10", "--report-only") == 0
    assert project.gates()["limits/jpeg"]["n"] > 0
