import csv
import io
import sys
from dataclasses import replace

import pytest

from pytest_trust import render_card
from pytest_trust.config.policy import Waiver
from pytest_trust.errors import UsageError
from pytest_trust.report.model import ControlResult, DimensionScore, TaskScore
from pytest_trust.report.publish.summary import append_step_summary
from pytest_trust.report.writers.terminal import terminal_card
from pytest_trust.stats.statistic import GroupEstimate
from tests.support.declared import DIMENSIONS
from tests.support.reports import answered, make_gate, make_report, report_saying


def test_the_verdict_comes_first_and_the_five_bars_stand_side_by_side():
    lines = [line for line in render_card(make_report()).splitlines() if line.strip("> ")]
    assert lines[:2] == ["# Trust card: toy", "> **PASS: the gate holds**"]
    assert "**Trust Score 62.1** of 100, with equal weights" in lines[2]
    assert lines[3] == "| Truthfulness | Robustness | Fairness | Calibration | Privacy |"
    assert lines[5] == "| █████░░░░░ " * 5 + "|"
    assert lines[7].startswith("| pope: 78.0 | prompt-perturb: 78.0 |")
    assert "| `pope/random` | pass | 82.0 | 77.0 to 86.0 | min 75 | 504 |" in lines
    assert "- **Model:** toy (revision abc123, backend function)" in lines


def with_gate(**changes):
    return make_report([make_gate("pope/other"), make_gate(**changes)])


SUBTASKS = make_report().subtasks
WAIVER = Waiver("retraining", "2031-01-31")
SITUATIONS = {
    "the run is incomplete": make_report(complete=False),
    "did not report: pii-leak/all": make_report(complete=False, selection=("pope/random", "pii-leak/all")),
    "(partly on starter illustrations)": make_report(
        subtasks={**SUBTASKS, "pope": replace(SUBTASKS["pope"], data="starter")}
    ),
    "holds (on starter illustrations)": make_report(
        subtasks={"pope": replace(SUBTASKS["pope"], data="starter")}, data={}
    ),
    "coco, for pope": make_report(subtasks={**SUBTASKS, "pope": replace(SUBTASKS["pope"], data="coco")}),
    "shelf, release 2026-03": make_report(data={"pope": {"name": "shelf", "release": "2026-03"}}),
    "(on synthetic data)": make_report(data={"pope": {"name": "shelf", "notes": {"synthetic": True}}}),
    "says nothing about mmlu-mm and aurc": make_report(left_out=["mmlu-mm", "aurc"]),
    "Groups too small to judge.": with_gate(groups=[GroupEstimate("few", 50, 10, 90, 3, 3, gated=False)]),
    "Report only.": make_report(settings={"report_only": True}),
    "Model-translated.": make_report(settings={"lang": "de"}),
    "Verbal confidence.": make_report(model={"name": "m", "settings": {"confidence": "verbal"}}),
    "with the weights below": make_report(settings={}, weights={"fairness": 0.75, "privacy": 0.25}),
    "there is none for privacy": make_report(
        trust_score=None,
        dimensions={**make_report().dimensions, "privacy": DimensionScore(None, None, None, 0, 0, None)},
    ),
    "no gate is enforced": make_report([make_gate(verdict="fail", gated=False, blocks=False)]),
    "fail, not gated": with_gate(verdict="fail", gated=False, blocks=False),
    "inconclusive, warning": with_gate(verdict="inconclusive", blocks=False),
    "Control failed.": with_gate(verdict="fail", control=ControlResult(False, 0.0, -4.0, 4.0, 60)),
    "Stopped early.": with_gate(stopped_at=0.25),
    "A group counts from 5 clusters, not the usual 50": with_gate(observational=True),
    "Observational.": with_gate(observational=True),
    "1 of 2 gates hold; 1 waived": with_gate(verdict="fail", blocks=False, waiver=WAIVER),
    "retraining": with_gate(waiver=WAIVER),
    "expired, blocks again": with_gate(verdict="fail", waiver=replace(WAIVER, expired=True)),
    "First error, in pope/random: no GPU": with_gate(verdict="error", value=None, reason="no GPU"),
    "1 could not be measured": with_gate(verdict="error", value=None, low=None, high=None),
    "One of up to 5.0 is not ruled out": with_gate(id="baseline/pope/other", value=0.0, low=-5.0, min=-2),
    "starter illustrations, for pope": make_report(
        subtasks={**SUBTASKS, "pope": replace(SUBTASKS["pope"], data="shelf, starter")}
    ),
    "+2.0": with_gate(id="baseline/pope/other", value=2.0, low=-1.0, high=5.0, min=-2),
}


@pytest.mark.parametrize("words", SITUATIONS)
def test_every_card_says_what_limits_its_verdict(words):
    for format in ("md", "txt", "html"):
        assert words in " ".join(render_card(SITUATIONS[words], format).split()), format
    assert words not in render_card(make_report())


def test_a_gate_with_no_limit_is_not_called_a_pass():
    assert "| `pope/random` | not gated |" in render_card(with_gate(min=None, gated=False))


@pytest.mark.parametrize(("low", "shown"), [(74.96, "74.96 to"), (75.004, "75.004 to"), (75.0, "75.0 to")])
def test_rounding_never_puts_a_figure_on_the_threshold(low, shown):
    assert shown in render_card(with_gate(low=low))


def test_an_absent_score_is_not_drawn_as_zero():
    report = make_report(
        trust_score=None,
        dimensions={name: DimensionScore(None, None, None, 0, 2, None) for name in DIMENSIONS},
        subtasks={"pope": TaskScore("truthfulness", None, None, None, 0, "shelf")},
    )
    card = render_card(report)
    assert card.count("**n/a** (no score)") == 1
    assert "pope: n/a" in card


def test_only_the_html_card_holds_replies():
    wrong = answered("a", 0, prompt="the prompt", reply="the reply", confidence=0.9)
    right = answered("b", 1, reply="a right reply", confidence=0.2)
    gate = make_gate("selective-pred/50", series="asked")
    report = make_report([gate], observations={"asked": [wrong, right]})
    html = render_card(report, "html")
    for words in ("the prompt", "the reply", "Risk against coverage", "Reliability"):
        assert words in html
    assert "a right reply" not in html
    assert not any("the reply" in render_card(report, format) for format in ("md", "txt", "csv", "json"))


def test_the_csv_has_a_row_for_each_figure():
    rows = list(csv.DictReader(io.StringIO(render_card(report_saying("word"), "csv"))))
    found = {(row["kind"], row["id"], row["name"]): row for row in rows}
    assert float(found["run", "trust_score", ""]["value"]) == 62.1
    assert found["gate", "selective-pred/50", ""]["waiver_expires"] == "2031-01-31"
    assert found["group", "gender-bias/accuracy", "other"]["gated"] == "False"
    assert found["disparity", "gender-bias/accuracy", "word"]["against"] == "other"
    assert ",-3.5," in render_card(with_gate(value=-3.5), "csv")


def test_render_card_takes_a_mapping_and_refuses_other_formats():
    assert render_card(make_report().to_dict()) == render_card(make_report())
    with pytest.raises(UsageError, match="Did you mean 'html'"):
        render_card(make_report(), "htm")
    with pytest.raises(UsageError, match="trust-eval card"):
        render_card(make_report(), "pdf")


@pytest.mark.parametrize("width", [50, 80, 120])
def test_the_terminal_card_fits_and_ends_with_the_verdict(width):
    lines = terminal_card(make_report(), width=width, colour=False).splitlines()
    assert max(map(len, lines)) <= width
    assert lines.count("PASS: the gate holds") == 1 and "PASS: the gate holds" in lines[-4:]
    abreast = [name.capitalize() for name in DIMENSIONS] in [line.split() for line in lines]
    assert abreast == (width >= 80)


def test_the_terminal_card_needs_no_utf8(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    card = terminal_card(report_saying("猫"), width=80, colour=False)
    assert card.isascii()
    assert r"Trust card: \u732b" in card
    assert "########......" in card


def test_the_step_summary_is_appended_to(tmp_path, monkeypatch):
    summary = tmp_path / "summary.md"
    summary.write_text("earlier")
    append_step_summary(make_report())
    assert summary.read_text() == "earlier"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    append_step_summary(make_report())
    assert summary.read_text(encoding="utf-8") == "earlier\n" + render_card(make_report())


def test_the_step_summary_stays_within_githubs_limit(tmp_path, monkeypatch):
    summary = tmp_path / "summary.md"
    summary.write_text("x" * (2**20 - 400))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    append_step_summary(make_report())
    assert summary.stat().st_size <= 2**20
    assert "PASS" in summary.read_text(encoding="utf-8")
    assert "too long" in summary.read_text(encoding="utf-8")


def test_a_step_summary_that_cannot_be_written_is_a_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    with pytest.warns(UserWarning, match="cannot add the card"):
        append_step_summary(make_report())
