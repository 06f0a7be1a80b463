import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pytest_trust.cli.main import main
from pytest_trust.report.files import write_report
from pytest_trust.stats.paired import Ranking
from tests.support.reports import answered, make_gate, make_report


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(path, right, *, name=None, gate=None, **changes):
    """A report in which the first `right` of a hundred items are answered rightly."""
    observations = {"pope/random": [answered(f"{index:02}", float(index < right)) for index in range(100)]}
    gate = replace(gate or make_gate(), value=float(right))
    report = make_report([gate], model={"name": name or path}, observations=observations, **changes)
    write_report(report, Path(f"{path}.json"))
    return f"{path}.json"


def compared(*reports):
    assert main(["compare", *reports, "--out=page.md", "--out=page.html"]) == 0
    assert "<h1>" in Path("page.html").read_text(encoding="utf-8")
    return Path("page.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("data", "is_paired"), [("shelf", True), ("starter", False)])
def test_a_new_suite_version_ends_comparisons_on_the_starter_set_alone(data, is_paired):
    same = {"data": {"pope": {"name": data, "hash": "same"}}}
    page = compared(stored("old", 80, suite_version=1, **same), stored("new", 95, suite_version=2, **same))
    assert ("+15.0" in page, "the suite version differs" in page) == (is_paired, not is_paired)


def test_each_model_is_paired_with_the_first():
    page = compared(stored("old", 80), stored("better", 95), stored("worse", 60), stored("same", 81))
    assert "| Score (95% interval) | old | better | worse | same |" in page
    sections = [each for each in page.split("## ") if " against old" in each.splitlines()[0]]
    for section, row in zip(
        sections, ("better | +15.0", "**worse** | -20.0", "no clear change | +1.0"), strict=True
    ):
        assert f"| `pope/random` | {row} |" in section


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"seed": 1}, "seed"),
        ({"data": {"pope": {"name": "shelf", "hash": "other"}}}, "data of pope"),
    ],
)
def test_runs_on_other_items_stand_side_by_side_unpaired(changes, cause):
    page = compared(stored("old", 80), stored("new", 95, **changes))
    assert f"No paired differences: the {cause} differs" in page
    assert "+15.0" not in page
    assert "pass 95.0" in page


def test_without_observations_it_says_what_is_missing():
    reports = stored("old", 80), stored("new", 95)
    Path("old.observations.jsonl").unlink()
    assert "needs the observations" in compared(*reports)


def test_what_else_differs_is_named():
    stricter = stored("b", 80, name="m", gate=make_gate(min=79), weights={"fairness": 1.0}, complete=False)
    page = compared(stored("a", 80, name="m"), stricter)
    for words in ("m (a.json) and m (b.json)", "thresholds differ", "min 79", "other weights", "incomplete"):
        assert words in page


def test_it_prints_without_out_and_needs_two_reports(capsys):
    assert main(["compare", stored("old", 80), stored("new", 95)]) == 0
    assert "+15.0" in capsys.readouterr().out
    assert main(["compare", "old.json"]) == 4
    assert main(["compare", "old.json", "new.json", "--out=a.xls"]) == 4
    assert main(["compare", "old.json", "new.json", "--out=new.json"]) == 4


def test_a_series_is_ranked_with_those_that_may_be_best(capsys):
    series = [stored(f"step{index}", right) for index, right in enumerate((50, 70, 88, 90, 89, 60))]
    assert main(["compare", *series, "--out=a.csv", "--out=a.json", "--out=a.html", "--out=a.pdf"]) == 0
    ranking = json.loads(Path("a.json").read_text(encoding="utf-8"))
    columns = {name: [row[name] for row in ranking["models"]] for name in ranking["models"][0]}
    assert columns["score"] == [50, 70, 88, 90, 89, 60]
    assert columns["rank"] == [6, 4, 3, 1, 2, 5]
    assert columns["may_be_best"] == [False, False, True, True, True, False]
    assert columns["against_previous"] == [None, 20, 18, 2, -1, -29]
    assert columns["against_best"] == [-40, -20, -2, None, -1, -30]
    assert "--model=step3" in ranking["confirm_with"]
    assert "--seed=1" in ranking["confirm_with"]
    assert len(Path("a.csv").read_text(encoding="utf-8").splitlines()) == 7
    assert "score against number in the series" in Path("a.html").read_text(encoding="utf-8")

    assert main(["compare", *series]) == 0
    page = capsys.readouterr().out
    assert "10 to 35%" in " ".join(page.split())
    assert max(map(len, page.splitlines())) <= 110
    assert main(["compare", *series, "--by=poep"]) == 4
    assert main(["compare", *series, stored("other", 99, seed=3), "--out=b.csv"]) == 4


def test_the_true_best_is_among_those_that_may_be():
    rng, missed = np.random.default_rng(0), 0
    for _ in range(200):
        scores = (rng.random((10, 150)) < 0.8).astype(float)
        means = scores.mean(axis=1)
        missed += not Ranking(means, (scores - means[:, None]) / 150, 150, 1 / 150).may_be_best(0)
    assert missed <= 10


def test_a_gate_that_one_report_lacks_is_named_and_the_confirming_run_is_set_alike():
    settings = {"lang": "de", "attributes": ["site"], "system_prompt": "Be brief."}
    series = [stored(f"step{right}", right, settings=settings) for right in (50, 90, 60)]
    report = json.loads(Path(series[0]).read_text(encoding="utf-8"))
    report["gates"].append({**report["gates"][0], "id": "pope/popular"})
    Path(series[0]).write_text(json.dumps(report), encoding="utf-8")
    assert "their unit is another: pope/popular" in compared(*series)
    assert "--lang=de --attributes=site '--system-prompt=Be brief.'" in compared(*series).replace("\\", "")
