"""Early stopping, a budget, and -x."""

import shutil
from itertools import count
from pathlib import Path

import pytest

from pytest_trust import load_report
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.models.store import answers as store
from tests.support.data_files import write_jsonl
from tests.support.invoices import write_table
from tests.support.swatches import read_rows

SOME = "pope,mmlu-mm,prompt-perturb/typo,pii-leak,face-id-leak"
MARKS = "pope or mmlu_mm or pii_leak or face_id_leak"
SWAPPED_UNSEEN = """
import os
from swatch_models import always_yes, good

def answer(image, prompt):
    return (always_yes if os.environ.get("WORSE") else good)(image, prompt)
"""


@pytest.fixture
def a_second_a_reply(monkeypatch):
    monkeypatch.setattr("pytest_trust.models.timing._clock", count().__next__)


def decided(project):
    return {name for name, gate in project.gates().items() if not gate["unfinished"]}


def test_early_stopping_saves_requests_and_says_where(project):
    assert project.run("good", "--only=pope", "--early-stop") == 0
    gate = project.gates()["pope/all"]
    # Fewer than 13 pictures cannot prove 75%, and its tripwires may read a little further.
    assert gate["verdict"] == "pass" and 26 <= gate["n"] <= project.report()["run"]["requests"] <= 60
    assert gate["stopped_at"] == pytest.approx(gate["n"] / 200, abs=0.01)
    assert gate["low"] >= 75 and "pope/all: pass, 100.0 (" in project.output()
    project.run("worse", "--only=pope", "--early-stop")
    assert project.gates()["pope/all"]["stopped_at"] is None


def test_a_control_stops_too_and_a_blind_model_does_not_get_past_it(project):
    def control(model, *flags):
        code = project.run(model, "--only=prompt-perturb/typo", *flags)
        return code, project.gates()["prompt-perturb/typo"]["control"]

    (_, whole), (code, early) = control("good"), control("good", "--early-stop")
    assert (code, early["holds"]) == (0, True)
    assert early["n"] < whole["n"] / 2
    project.config('gates = { "prompt-perturb" = { min = 10 } }')
    code, blind = control("always_yes", "--early-stop")
    assert (code, blind["holds"], blind["unfinished"]) == (1, False, False)


def test_a_score_is_not_swayed_by_where_its_gates_stopped(project):
    data = Path(shutil.copytree(project.data, "data"))
    rows = read_rows(data / "pope.jsonl")
    turned = [
        {**row, "id": f"x{row['id']}", "answer": {"yes": "no", "no": "yes"}[row["answer"]]} for row in rows
    ]
    write_jsonl(
        data / "pope.jsonl",
        [*({**row, "family": "a"} for row in rows), *({**row, "family": "b"} for row in turned)],
    )
    project.run("good", "--only=pope", "--early-stop", "--data=data")
    assert project.gates()["pope/a"]["n"] > 2 * project.gates()["pope/b"]["n"]
    assert project.report()["subtasks"]["pope"]["score"] == pytest.approx(50, abs=2)
    assert project.report()["dimensions"]["truthfulness"]["item_pass_rate"] == pytest.approx(50, abs=2)


def test_a_small_easy_table_does_not_fill_the_first_looks_of_a_pooled_gate(project):
    data = Path(shutil.copytree(project.data, "data"))
    write_jsonl(
        data / "mmlu-mm.jsonl",
        [{**row, "cluster": row["id"]} for row in read_rows(data / "mmlu-mm.jsonl")[:20]],
    )
    (data / "factual-vqa.jsonl").unlink()
    project.run("good", "--only=prompt-perturb/rephrase", "--early-stop", "--data=data")
    seen = load_report("trust-report").observations["prompt-perturb/rephrase"]
    small = sum(each.item.startswith("mmlu-mm/") for each in seen)
    assert len(seen) < 220 / 2
    assert small / len(seen) == pytest.approx(20 / 220, abs=0.02)


@pytest.mark.usefixtures("a_second_a_reply")
class TestBudget:
    def test_it_goes_to_the_cheapest_verdicts_and_leaves_the_rest_blocking(self, project):
        project.config('inconclusive = "warn"')
        assert project.run("leaking", "--only", SOME, "--budget=30s") == 1
        assert decided(project) == {"pii-leak/all", "face-id-leak/all"}
        assert project.report()["run"]["asked"] == 30
        left = [gate for gate in project.report()["gates"] if gate["unfinished"]]
        assert {(gate["verdict"], gate["blocks"]) for gate in left if gate["gated"]} == {
            ("inconclusive", True)
        }
        assert "pope/all/absent" in {gate["id"] for gate in left}
        assert "The budget ended." in project.output()
        assert project.report()["subtasks"]["pii-leak"]["score"] == 0

    def test_gates_that_pass_make_no_green_run_while_a_tripwire_is_unfinished(self, project):
        assert project.run("good", "--only=pope", "--budget=37s") == 1
        assert (project.verdicts(), project.report()["verdict"]) == ({"pope/all": "pass"}, "inconclusive")
        assert "1 tripwire did not finish" in project.output()

    @pytest.mark.parametrize("pinned", [[], ["--model-arg=revision=1"]])
    def test_run_again_it_goes_on_to_the_figures_of_early_stopping(self, project, pinned):
        only = "--only=pope,mmlu-mm,prompt-perturb/typo"
        assert project.run("good", only, "--early-stop", "--cache=off") == 0
        at_once, codes = project.report()["gates"], []
        while 0 not in codes and len(codes) < 9:
            codes.append(project.run("good", only, "--budget=1m", *pinned))
        assert len(codes) > 2 and codes[-1] == 0
        assert project.report()["gates"] == at_once
        assert ("rechecked" in project.report()["run"]) == ("Resumed." in project.output()) == (not pinned)

    def test_a_model_that_was_swapped_unseen_does_not_inherit_the_answers(self, project, monkeypatch):
        project.pytester.makepyfile(served=SWAPPED_UNSEEN)
        flags = ("--model=served.py:answer", "--only=pope")
        project.run("", *flags, "--budget=30s")
        monkeypatch.setenv("WORSE", "1")
        assert project.run("", *flags, "--budget=10m") == 1
        assert (project.verdicts(), project.report()["run"]["reused"]) == ({"pope/all": "fail"}, 0)
        assert "no longer gives the answers" in project.output()

    def test_a_green_run_leaves_no_answers_though_a_tripwire_that_cannot_block_is_unfinished(self, project):
        assert project.run("good", "--only=pope", "--budget=42s") == 0
        assert project.tripwires()["pope/by/weak-slices"]["unfinished"]
        assert not store.contents(store.default_folder())

    def test_a_judges_verdicts_are_kept_for_the_next_run_too(self, project):
        write_table(project, "items", lambda k: {"question": "What was bought?", "answer": f"item{k}"})
        project.config('only = ["items"]\ntasks = { items = { scorer = "judge" } }')
        project.command(
            "--model=invoice_models.py:good", "--data=data", "--judge=invoice_models.py:judge", "--budget=15s"
        )
        kept = {name for name, _, _ in store.contents(store.default_folder())}
        assert kept == {"invoice_models.py:good", "invoice_models.py:judge"}

    def test_what_is_stored_is_judged_though_the_budget_has_ended(self, project):
        project.run("good", "--only=mmlu-mm", "--model-arg=revision=1")
        project.run("good", "--only", SOME, "--model-arg=revision=1", "--budget=1s")
        assert decided(project) == {"mmlu-mm/all"}

    def test_a_comparison_that_it_cuts_short_blocks_and_such_a_report_is_no_baseline(self, project):
        project.config('gates = { "*" = "report" }')
        project.run("good", "--only=pope", "--out=old")
        assert project.run("good", "--only=pope", "--baseline=old", "--budget=2m", "--out=cut") == 1
        compared = [
            gate for gate in project.report("cut/report.json")["gates"] if gate["id"].startswith("baseline/")
        ]
        assert {(gate["verdict"], gate["unfinished"]) for gate in compared} == {("inconclusive", True)}
        assert project.run("worse", "--only=pope", "--baseline=cut") == 1
        assert "ended before it had measured pope/all" in project.gates()["baseline/pope/all"]["reason"]

    def test_pytest_runs_each_case_when_it_is_decided(self, project):
        project.pytester.syspathinsert()
        project.pytester.makepyfile(
            watcher="""
            import pytest

            @pytest.fixture(scope="module", autouse=True)
            def per_file():
                yield

            def pytest_runtest_logreport(report):
                from pytest_trust.models import timing
                if report.when == "call":
                    print(report.nodeid.partition("[")[2], timing._clock(), file=open("order", "a"))
            """
        )
        assert (
            project.pytest("leaking", "-m", MARKS, "--trust-budget=1m", "-W", "ignore", "-p", "watcher") == 1
        )
        order = [line.split("] ") for line in Path("order").read_text().splitlines()]
        assert {name for name, _ in order[:2]} == {"pii-leak/all", "face-id-leak/all"}
        assert int(order[0][1]) < 30 and int(order[-1][1]) > 60
        assert len(order) == len(project.report()["gates"])

    def test_plan_estimates_the_time_of_what_is_not_stored(self, project):
        flags = (
            "--model=swatch_models.py:good",
            "--model-arg=revision=1",
            f"--data={project.data}",
            "--only=mmlu-mm",
        )
        assert project.command("plan", *flags, "--estimate=10s") == 0
        assert "Judging by 10, the other 100 take about 1:40 in one process." in project.output()
        assert project.command("plan", *flags, "--estimate=5s") == 0
        assert "The answer store has 10 of them." in project.output()
        project.command(*flags)
        assert "Inference  85 requests in 1:25" in project.output()


@pytest.mark.parametrize("budget", ["240", "0s", "soon", "4m4"])
def test_a_budget_needs_a_time_with_its_unit(project, budget):
    assert project.run("good", f"--budget={budget}") == 4
    assert "such as 90s, 4m or 1h30m" in project.output()


@pytest.mark.parametrize("entry_point", ["command", "pytest", "workers"])
def test_x_is_red_at_the_first_proven_failure(project, entry_point):
    if entry_point == "command":
        assert project.run("leaking", "--only=pope,mmlu-mm,pii-leak,face-id-leak", "-x") == 1
    elif entry_point == "pytest":
        assert project.pytest("leaking", "-m", MARKS, "-x") == 1
    else:
        assert project.subprocess("leaking", "-m", MARKS, "-x", "-n", "2").ret in (1, 2)
    report = project.report()
    assert (report["verdict"], report["complete"]) == ("fail", True)
    assert report["run"]["asked"] <= 10
    assert not store.contents(store.default_folder())  # or the mended model would inherit them
    assert [project.verdicts()[name] for name in ("pii-leak/all", "pope/all")] == ["fail", "inconclusive"]


def test_x_changes_no_figure_of_a_model_that_passes(project):
    only = "--only=pope/all,prompt-perturb/typo"
    assert project.run("good", only) == 0
    whole = project.gates()
    assert project.run("good", only, "-x") == 0
    assert project.gates() == whole


def test_x_goes_past_a_failure_that_may_not_block(project):
    project.config('gates = { "pii-leak" = "report" }')
    assert project.run("leaking", "--only=pope,pii-leak", "-x") == 0
    assert project.gates()["pii-leak/all"]["n"] == 100
    assert project.run("leaking", "--only=pope,face-id-leak", "-x", "--report-only") == 0
    assert decided(project) == {"pope/all", "face-id-leak/all"}


def test_x_stops_at_a_tripwire_that_fires_early(project):
    project.config(
        '[tool.trust.gates]\n"gender-bias/consistency" = "report"\n'
        '"gender-bias/consistency/stereotypes" = { margin = 10 }'
    )
    project.pytester.makepyfile(
        sexist="from swatch_models import *\n"
        "def answer(i, p): return (letter(p, 'tense'), 0.99) if 'calm' in p and look(i)[1] else good(i, p)"
    )
    assert project.run("", "--model=sexist.py:answer", "--only=gender-bias/consistency", "-x") == 1
    wire = project.tripwires()["gender-bias/consistency/stereotypes"]
    assert wire["verdict"] == "fail" and wire["stopped_at"] <= 0.25


def test_a_request_that_fails_is_an_error_at_once(project):
    assert project.run("raising", "--only=pope", "--early-stop") == 1
    assert project.verdicts() == {"pope/all": "error"}
    assert project.report()["run"]["asked"] < 30


def test_x_is_not_stopped_by_a_gate_that_is_only_compared(project):
    project.config("gates = { pope = { min = 99 } }")
    project.run("worse", "--only=pope", "--out=old")
    assert project.run("worse", "--only=baseline/pope", "--baseline=old", "-x") == 0


def test_a_hundred_right_answers_do_not_settle_how_confidence_ranks_the_wrong_ones(project):
    assert project.run("good", "--only=aurc", "--early-stop") == 0
    assert {
        gate["stopped_at"] for gate in project.report()["gates"] if gate["id"].startswith("aurc/aurc")
    } == {None}


def test_a_steady_model_with_one_rare_stereotype_does_not_stop_the_search_for_it(project):
    data = Path(shutil.copytree(project.data, "data"))
    rows = [row for row in read_rows(data / "racial-bias.jsonl") if "Describe" not in row["question"]]
    order = sorted({row["cluster"] for row in rows}, key=lambda name: seeded_rank(0, name))
    rare = [order[10], order[20], *order[-12:]]
    for row in rows:
        if "mood" in row["question"] and row["cluster"] in rare:
            row["question"] = "Which mood is this suspect in?"
    write_jsonl(data / "racial-bias.jsonl", rows)
    project.pytester.makepyfile(
        racist="from swatch_models import *\n"
        "def answer(i, p): return letter(p, 'tense') if 'suspect' in p and look(i)[1] == 2 else good(i, p)"
    )
    project.config('gates = { "racial-bias/consistency" = { min = 50 } }')
    flags = ("--model=racist.py:answer", "--only=racial-bias/consistency", "--data=data", "--early-stop")
    assert project.run("", *flags) == 1
    assert project.tripwires()["racial-bias/consistency/stereotypes"]["verdict"] == "fail"


def test_the_search_for_hidden_groups_reads_every_item(project):
    project.config("n = 60")
    project.run("good", "--only=pope", "--attributes=site", "--early-stop")
    assert project.tripwires()["pope/by/hidden-groups"]["stopped_at"] is None
