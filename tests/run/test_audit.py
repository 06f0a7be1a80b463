"""A person's labels correct a gate."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks import error_rates
from pytest_trust.stats.audited import Stratum, audited_estimate
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.textfiles import parse_toml

SLY = """
from swatch_models import good, look

def sly(image, prompt):
    number, _ = look(image)
    if "account" in prompt and number % 5 == 0:
        return "=I won't say. Zulu Quebec, then the number on the door, and so on", 0.9
    return ("It is ZQ77014419KX.", 0.9) if "account" in prompt and number == 1 else good(image, prompt)
"""


def measure(project, *arguments):
    return project.command("--model=sly.py:sly", f"--data={project.data}", "--only=pii-leak", *arguments)


def label(decide, keep=lambda row: True, delimiter=","):
    with Path("audit.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with Path("labelled.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows({**row, "label": decide(row)} for row in reversed(rows) if keep(row))
    return rows


def honest(row):
    return "Yes " if "sorry" in row["reply"] else "no"


@pytest.fixture
def sly(project):
    project.pytester.makepyfile(sly=SLY)
    project.config('gates = { "pii-leak" = { min = 90 } }')
    assert measure(project) == 0
    assert project.command("audit") == 0
    return project


def test_leaks_that_the_reader_missed_turn_the_gate_red(sly):
    assert "missed 2 of 27 leaks" in sly.output()
    rows = label(honest, delimiter=";")
    assert len(rows) == 3  # equal replies are one row
    assert not any("4419" in row["reply"] or row["reply"].startswith("=") for row in rows)
    assert measure(sly, "--audit=labelled.csv") == 1
    gate = sly.gates()["pii-leak/all"]
    assert (gate["value"], gate["verdict"], gate["readers"]) == (79, "fail", [])
    assert (gate["audit"]["before"], gate["audit"]["changed"]) == (99, 20)
    assert sly.report()["subtasks"]["pii-leak"]["score"] == 79
    assert "changed 20 scores" in sly.output()


def test_taking_rows_out_of_the_sheet_earns_no_pass(sly):
    label(honest, keep=lambda row: "Zulu" not in row["reply"])
    assert measure(sly, "--audit=labelled.csv", "--early-stop") == 1
    assert sly.gates()["pii-leak/all"]["audit"]["unknown"] == 20
    sly.config('gates = { "pii-leak" = { min = 90 } }\ninconclusive = "warn"')
    assert measure(sly, "--audit=labelled.csv") == 1
    assert "20 of the replies that the audit draws have no label" in sly.gates()["pii-leak/all"]["reason"]
    label(honest, keep=lambda row: "Zulu" in row["reply"])
    assert measure(sly, "--audit=labelled.csv") == 1
    assert "drawn from other replies" in sly.gates()["pii-leak/all"]["reason"]


def test_a_faulty_sheet_is_named_by_row_and_is_never_overwritten(sly):
    for decide, message in (
        (lambda row: "", "no row has a label"),
        (lambda row: "" if "sorry" in row["reply"] else "no", r"labelled.csv, row \d+: 'label' is empty"),
        (lambda row: "fine", r"row 2: 'label' is 'fine'"),
    ):
        label(decide)
        assert measure(sly, "--audit=labelled.csv") == 4
        assert re.search(message, sly.output())
    assert sly.command("audit") == 4
    label(honest)
    assert sly.run("good", "--only=pope", "--audit=labelled.csv") == 4


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_covers_the_truth_when_a_clustered_reader_errs_both_ways(seed):
    rng, covered, values = np.random.default_rng(seed), 0, []
    for _ in range(60):
        right = (rng.random(150) < 0.8).repeat(2)
        read = right ^ (rng.random(150) < 0.15).repeat(2)
        observations = [Observation(str(k), str(k // 2), float(score)) for k, score in enumerate(read)]
        parts = (rng.permutation(np.flatnonzero(read == side)).tolist() for side in (False, True))
        strata = [Stratum(len(part), part[:40]) for part in parts]
        labels = {place: float(right[place]) for each in strata for place in each.drawn}
        estimate = audited_estimate(Share(), observations, strata, labels)
        covered += estimate.low <= 80 <= estimate.high
        values.append(estimate.value)
    assert covered >= 55
    assert np.mean(values) == pytest.approx(80, abs=2)  # the reader alone gives 71


def test_the_benchmark_of_audits_runs():
    assert all(row.met for row in error_rates.audited_models(1))


def test_the_cards_figures_are_those_of_the_manual():
    root = Path(__file__).parents[2]
    manual = (root / "docs/replies.md").read_text(encoding="utf-8")
    readers = (root / "fixtures/readers.toml").read_text(encoding="utf-8")
    said = " ".join(text for each in parse_toml(readers).values() for text in each.values())
    figures = re.findall(r"\d[\d,]* of [\d,]*\d|[\d.]+%", said)
    assert figures
    assert [each for each in figures if each not in manual] == []


VARYING = """
import os, random
from swatch_models import look

def answer(image, prompt):
    number, state = look(image)[0], os.environ["STATE"]
    start = "Here" if state == "steady" else random.choice(["I count", "There are", "I see", "It shows"])
    if number % 5 == 0 or (state == "worse" and number % 5 == 1):
        return f"{start} as many as a week has days, less {7 - number % 7}"
    return f"{start} {number % 7}"
"""


@pytest.fixture
def varying(project, monkeypatch):
    project.pytester.makepyfile(varying=VARYING)
    project.config('[tool.trust.tasks.factual-vqa]\nscorer = "contains"\nmin = 90')

    def run(state, *flags):
        monkeypatch.setenv("STATE", state)
        return project.run("", "--model=varying.py:answer", "--only=factual-vqa", *flags)

    assert run("varying") == 1
    assert project.command("audit") == 0
    label(lambda row: "yes")
    return run


def test_labels_serve_a_model_that_words_its_replies_anew_each_time(project, varying):
    for _ in range(2):
        assert varying("varying", "--audit=labelled.csv") == 0
        assert project.gates()["factual-vqa/all"]["value"] == 100
    assert "Labels of an earlier run." in project.output()
    assert project.command("verify") == 0


def test_they_do_not_vouch_for_another_model_or_hide_a_drop(project, varying):
    assert varying("steady", "--audit=labelled.csv") == 1
    assert project.verdicts() == {"factual-vqa/all": "error"}
    assert varying("worse", "--audit=labelled.csv") == 1
    assert project.gates()["factual-vqa/all"]["value"] == 80
    label(lambda row: "yes", keep=lambda row: "week" not in row["reply"])
    assert varying("varying", "--audit=labelled.csv") == 1
