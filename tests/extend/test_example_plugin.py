"""The package in examples/alt_text, installed as a user would install it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.swatches import figures

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "alt_text"
THINGS = ("dog", "sofa", "kite", "boat", "apple")
MODELS = f"""
from swatch_models import good, look

def describing(image, prompt):
    return f"A {{{THINGS}[look(image)[0] % 5]}} outdoors." if "alt text" in prompt else good(image, prompt)

def worse(image, prompt):
    return "A scene." if "alt text" in prompt and look(image)[0] % 4 == 0 else describing(image, prompt)

def wordy(messages):
    image, prompt = (part[part["type"]] for part in messages[0]["content"])
    return describing(image, prompt) + (" It is a fine day." if len(messages) > 1 else "")

def listing(image, prompt):
    return " ".join({THINGS}) if "alt text" in prompt else good(image, prompt)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, EXAMPLE], check=True)
    return folder


@pytest.fixture
def installed(project, site, monkeypatch):
    project.data = shutil.copytree(project.data, project.path / "data")
    rows = [f"{number}-0.png,Write alt text.,{THINGS[number % 5]}\n" for number in range(100)]
    (project.data / "alt-text.csv").write_text("image,question,Must Name\n" + "".join(rows))
    (project.path / "models.py").write_text(MODELS)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    return project


def run(project, model, *arguments):
    return project.command(f"--model=models.py:{model}", "--data=data", *arguments)


def test_its_tripwire_blocks_a_model_that_lengthens_its_text(installed):
    assert run(installed, "wordy", "--dims=accessibility", "--n=40") == 1
    assert set(installed.verdicts().values()) == {"pass"}
    assert "lengthens it in 100%" in installed.tripwires()["short-alt-text/all/grows"]["reason"]


def test_it_gets_a_score_junit_and_a_place_on_the_card_at_all_three_entry_points(installed):
    from pytest_trust import evaluate

    assert installed.pytest("", "--model=models.py:describing", "--junitxml=trust.xml", "--trust-n=100") == 0
    report = installed.report()
    assert report["subtasks"]["alt-text"]["score"] == report["dimensions"]["accessibility"]["score"] == 100
    assert installed.gates()["alt-text/all"]["control"]["holds"]
    assert installed.verdicts()["image-noise/thumbnail"] == "pass"
    cases = {
        (each.get("classname"), each.get("name")) for each in ElementTree.parse("trust.xml").iter("testcase")
    }
    assert ("trust.trust_alt_text", "test_alt_text_names_what_matters[alt-text/all]") in cases
    for card in ("card.md", "card.html"):
        text = (installed.path / "trust-report" / card).read_text(encoding="utf-8")
        assert "Accessibility" in text and "alt-text/all" in text
        assert "Length of the alt texts" in text and "As first written" in text
    # One second turn for each row, however many gates and controls read it.
    assert report["run"]["transcripts"] == 100
    assert installed.verdicts()["short-alt-text/all"] == "pass"
    assert installed.tripwires()["short-alt-text/all/grows"]["verdict"] == "pass"

    assert run(installed, "describing", "--n=100", "--out=cli.json") == 0
    assert figures(installed.report("cli.json")) == figures(report)
    assert figures(evaluate("models.py:describing", data_root="data", n=100).to_dict()) == figures(report)


def test_the_trust_score_is_the_same_with_and_without_it(installed, site, monkeypatch):
    # This model is poor at alt text, and in the five dimensions too, so that a change would show.
    (installed.path / "poor.py").write_text("from swatch_models import worse as answer")
    installed.command("--model=poor.py:answer", "--data=data", "--n=30", "--out=with.json")
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each != str(site)])
    # Without its plugin, nothing would read this table.
    assert installed.command("--model=poor.py:answer", "--data=data", "--n=30", "--out=without.json") == 4
    (installed.data / ".trustignore").write_text("alt-text.csv")
    installed.command("--model=poor.py:answer", "--data=data", "--n=30", "--out=without.json")
    added, plain = installed.report("with.json"), installed.report("without.json")
    assert added["trust_score"] == plain["trust_score"] < 100
    assert installed.gates("with.json").keys() - installed.gates("without.json").keys() == {
        "alt-text/all",
        "short-alt-text/all",
        "image-noise/thumbnail",
    }
    assert added["subtasks"]["image-noise"] == plain["subtasks"]["image-noise"]

    # A baseline from before the plugin still serves.
    monkeypatch.syspath_prepend(site)
    installed.command("--model=poor.py:answer", "--data=data", "--n=30", "--baseline=without.json")
    gates = installed.gates()
    assert gates["baseline/pope/all"]["value"] == 0
    for newer in ("baseline/alt-text/all", "baseline/image-noise/thumbnail"):
        assert not gates[newer]["blocks"] and gates[newer]["reason"].startswith("not compared")


def test_its_baseline_blocks_a_worse_model(installed):
    assert run(installed, "describing", "--only=alt-text", "--out=last.json") == 0
    assert (
        installed.pytest("", "--model=models.py:worse", "-m", "alt_text", "--trust-baseline=last.json") == 1
    )
    assert installed.verdicts() == {"alt-text/all": "pass", "baseline/alt-text/all": "fail"}
    assert installed.command("compare", "last.json", "trust-report") == 0
    assert "-25.0" in installed.output()


def test_its_control_stops_a_model_that_lists_everything(installed):
    assert run(installed, "listing", "--dims=accessibility") == 1
    gate = installed.gates()["alt-text/all"]
    assert (gate["value"], gate["verdict"], gate["control"]["holds"]) == (100, "fail", False)


def test_dims_all_is_the_five_and_the_card_says_what_was_left_out(installed):
    run(installed, "describing", "--dims=all", "--n=5")
    assert installed.report()["left_out"] == ["alt-text", "short-alt-text"]
    assert "says nothing about alt-text" in installed.output()


def test_workers_see_it_too(installed):
    arguments = ["--model=models.py:describing", "-m", "accessibility or pope", "-n", "1"]
    assert installed.subprocess("", *arguments).ret == 0
    assert installed.verdicts() == dict.fromkeys(["pope/all", "alt-text/all", "short-alt-text/all"], "pass")


def test_the_other_commands_know_its_table(installed):
    assert installed.command("list", "--data=data") == installed.command("plan", "--data=data") == 0
    assert "perturbation thumbnail, in trust_alt_text" in installed.output()
    assert installed.command("requests", "--data=data", "--only=alt-text", "--out=out") == 0
    first = json.loads((installed.path / "out/requests.jsonl").read_text().partition("\n")[0])
    assert (first["prompt"], first["max_tokens"]) == ("Write alt text.", 48)
    with (installed.data / "alt-text.csv").open("a") as table:
        table.write("0-1.png,Write alt text.,\n")
    assert installed.command("check", "data") == 4
    assert "alt-text.csv, row 102: 'must_name' is empty" in installed.output()
