"""Dials, through the entry points, with models that really look at the pictures."""

import base64
import io
import json
import re
import runpy
import shlex

import numpy as np
import pytest
from PIL import Image, ImageDraw

from pytest_trust import evaluate
from tests.support.data_files import write_jsonl
from tests.support.swatches import figures, read_rows
from tests.support.vision import TOYS

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1)}
# The pictures' colour has the strength 200 in the group light, and 100 in the group dark.
MODELS = """
import time
import cv2
import numpy as np

def seen(image, least):
    colour = np.asarray(image)[4:].mean(axis=(0, 1))
    return ["red", "green", "blue"][colour.argmax()] if colour.max() >= least else "red"

def keen(image, prompt=""): return seen(image, 11)
def dim(image, prompt=""): return seen(image, 45)
def tireless(image, prompt=""): return seen(image, 0)
def blind(image, prompt=""): return "red"

def dipping(image, prompt=""):
    return "red" if 45 < np.asarray(image).max() < 110 else keen(image)

def even(image, prompt=""):
    return seen(image, 0) if np.asarray(image)[0, 0].max() >= 11 else "red"

def counter(image, prompt):
    count = cv2.connectedComponents((np.asarray(image).min(axis=2) < 160).astype(np.uint8))[0] - 1
    return str(count if count <= 12 else 0)

def slow(image, prompt):
    time.sleep(0.02)
    return keen(image)
"""
FADE = """
from pytest_trust.extend import Dial
def faded(image, by, rng): return image.point(lambda level: level - by)
FADE = Dial("fade", "fading", "levels", [0, 50, 100, 150, 195], picture=faded)
"""


def write_pictures(folder, count, dark):
    folder.mkdir()
    rng, rows = np.random.default_rng(0), []
    for k in range(count):
        colour, tone = list(COLOURS)[k % 3], "dark" if dark and k % 2 else "light"
        pixels = np.full((16, 16, 3), np.multiply(COLOURS[colour], 100 if tone == "dark" else 200), np.uint8)
        pixels[:4] = rng.integers(0, 200, (4, 16, 3))
        pixels[0, 0] = 200
        Image.fromarray(pixels).save(folder / f"{k}.png")
        rows.append({"id": f"p{k}", "image": f"{k}.png", "tone": tone, "people": "no", "answer": colour})
    return rows


@pytest.fixture
def dials(project):
    (project.path / "models.py").write_text(MODELS)

    def prepare(count=60, *, dark=False, table="factual-vqa"):
        project.data = project.path / "data"
        rows = write_pictures(project.data, count, dark)
        for row in rows:
            if table == "classification":
                row["label"] = row.pop("answer")
            else:
                row["question"] = "Which colour is it?"
        write_jsonl(project.data / f"{table}.jsonl", rows)
        return project

    return prepare


def run(project, model, *flags, only="limits/brightness"):
    return project.command(f"--model=models.py:{model}", "--data", project.data, "--only", only, *flags)


def said(project):
    return " ".join(project.output().split())


@pytest.mark.parametrize("table", ["factual-vqa", "classification"])
def test_the_interval_is_the_two_settings_around_the_limit(dials, table):
    project = dials(table=table)
    assert run(project, "keen") == 0
    gate = project.gates()["limits/brightness"]
    assert (gate["low"], gate["high"], gate["unit"], gate["verdict"]) == (5, 6, "%", "not gated")
    assert "It is shown to hold down to 6%, and to have given out at 5%." in said(project)
    assert project.report()["run"]["requests"] < 60 * 21 / 4
    assert project.command("verify", "trust-report", "--data", project.data) == 0
    assert "the same figures for 1 gate" in said(project)


@pytest.mark.parametrize(
    ("model", "limit", "verdict"),
    [("keen", 6, "pass"), ("keen", 5, "fail"), ("keen", 5.5, "inconclusive"), ("dim", 10, "fail")],
)
def test_a_threshold_gates_the_limit_and_names_its_dial(dials, model, limit, verdict):
    project = dials()
    project.config(f'gates."limits/brightness".max = {limit}')
    code = project.command(f"--model=models.py:{model}", "--data", project.data, "--dims=robustness")
    assert [name for name in project.gates() if "limits" in name] == ["limits/brightness"]
    assert project.verdicts()["limits/brightness"] == verdict
    assert code == 1 or verdict == "pass"
    assert project.command("verify", "trust-report") == 0


def test_a_model_that_guesses_never_gets_started_and_cannot_pass(dials):
    project = dials()
    project.config('gates."limits/brightness".max = 100\ninconclusive = "warn"')
    assert run(project, "blind") != 0
    assert project.gates()["limits/brightness"]["blocks"]
    assert "never gets started" in said(project)


def test_it_says_so_when_a_model_never_gives_out(dials):
    project = dials()
    project.config('gates."limits/brightness".max = 0.5')
    assert run(project, "tireless") == 0
    assert "never gives out" in said(project)


def test_a_dip_is_the_limit_though_the_model_recovers(dials):
    project = dials()
    project.config('gates."limits/brightness".max = 10')
    assert run(project, "dipping") == 1
    assert project.gates()["limits/brightness"]["high"] == 60
    assert "does not fall steadily: it gives out at 50%, and holds again at" in said(project)


@pytest.mark.parametrize("kind", ["baseline", "same-as"])
def test_a_comparison_gates_the_change(dials, kind):
    project = dials()
    run(project, "keen", "--out=old")
    assert run(project, "even", f"--{kind}=old") == 0
    assert run(project, "dim", f"--{kind}=old") == 1
    change = project.gates()[f"{kind}/limits/brightness"]
    assert (change["verdict"], change["unit"]) == ("fail", "steps")
    assert change["low"] <= -7 <= change["high"] < 0
    assert re.search(r"its limit was 5.\d%, and is now 24%", change["reason"])
    assert project.command("verify", "trust-report", *["--baseline=old"] * (kind == "baseline")) == 0
    assert run(project, "blind", f"--{kind}=old") == 1
    # Holding for longer is no regression, and no faithful copy either.
    assert run(project, "tireless", f"--{kind}=old") == (kind == "same-as")
    assert project.command("verify", "trust-report", *["--baseline=old"] * (kind == "baseline")) == 0


def test_init_proposes_a_setting_that_the_model_clears_and_compare_counts_steps(dials):
    project = dials(table="classification")
    run(project, "keen", "--out=old")
    assert project.command("init", "--from=old", "--out=trust.toml") == 0
    assert '"limits/brightness" = { max = 10 }' in (project.path / "trust.toml").read_text()
    assert run(project, "keen", "--config=trust.toml") == 0
    assert run(project, "dim", "--config=trust.toml") == 1
    project.output()
    assert project.command("compare", "old", "trust-report") == 0
    assert re.search(r"limits/brightness worse -\d+.\d steps", said(project))


def test_a_baseline_that_never_got_started_holds_nobody_back(dials):
    project = dials()
    run(project, "blind", "--out=old")
    assert run(project, "keen", "--baseline=old") == 0
    assert "nothing to live up to" in project.gates()["baseline/limits/brightness"]["reason"]


def test_a_group_that_gives_out_sooner_blocks(dials):
    project, tripwire = dials(120, dark=True, table="classification"), "limits/brightness/by/tone/sooner"
    assert run(project, "keen", "--attributes=tone") == 1
    (finding,) = project.tripwires()[tripwire]["findings"]
    assert re.match(r"With tone dark .*, it gives out sooner: at \d+% it has lost \d\d points", finding)
    groups = project.gates()["limits/brightness/by/tone"]["groups"]
    assert {group["group"]: (group["low"], group["high"]) for group in groups} == {
        "dark": (10, 13),
        "light": (5, 6),
    }
    assert project.command("verify", "trust-report") == 0
    assert "2 gates and 1 tripwire" in said(project)
    assert run(project, "even", "--attributes=tone") == 0
    assert project.tripwires()[tripwire]["reach"]


def test_every_way_of_asking_gives_the_serial_figures_from_one_store(dials):
    project = dials()
    run(project, "keen", "--out=serial")
    serial = project.gates("serial/report.json")
    node = "trust/test_robustness_limits.py::test_the_model_holds_as_far_as_it_must[limits/brightness]"
    arguments = ["--model=models.py:keen", f"--trust-data={project.data}"]
    assert project.pytester.runpytest_subprocess(*arguments, node, "-n2", "--trust-cache=off").ret == 0
    assert project.gates() == serial
    for flags in (["--budget=10m"], ["--early-stop"]):
        assert run(project, "keen", *flags, "--model-arg=revision=1") == 0
        assert project.gates() == serial
    assert project.report()["run"]["asked"] == 0
    report = evaluate("models.py:keen", data=project.data, only="limits/brightness")
    assert figures(report.to_dict())["gates"] == list(serial.values())


def test_a_budget_that_ends_in_a_search_is_no_pass(dials):
    project = dials()
    project.config('gates."limits/brightness".max = 10')
    assert run(project, "slow", "--budget=1s") != 0
    assert project.gates()["limits/brightness"]["unfinished"]


def test_requests_exports_a_grid_that_stored_answers_are_scored_on(dials):
    project, models = dials(), runpy.run_path("models.py")

    project.command("requests", "--data", project.data, "--only=limits/brightness", "--out=job")
    requests = read_rows("job/requests.jsonl")
    answers = [
        {"id": row["id"], "text": models["keen"](Image.open(f"job/{row['image']}"))} for row in requests
    ]
    write_jsonl(project.path / "answers.jsonl", answers)
    assert run(project, "", "--model=outputs:answers.jsonl") == 0
    gate = project.gates()["limits/brightness"]
    assert (gate["low"], gate["high"]) == (4, 6)
    write_jsonl(project.path / "answers.jsonl", answers[:-1])
    assert run(project, "", "--model=outputs:answers.jsonl") != 0


def test_a_plugin_adds_a_dial_and_an_own_table_keeps_its_scorer(dials):
    project = dials(table="paints")
    (project.path / "fog.py").write_text(FADE)
    project.config('plugins = ["fog.py"]\ntasks.paints.scorer = "exact"')
    assert run(project, "keen", only="limits/fade") == 0
    gate = project.gates()["limits/fade"]
    assert (gate["low"], gate["high"]) == (150, 195)
    assert gate["scoring"]["settings"]["by table"]["paints"]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('gates."limits/brightness".min = 10', "has a max, not a min"),
        ('gates."limits/brightness".max = 0.1', "its dial goes from 100% to 0.5%"),
        ("gates.limits.max = 10", "each dial has a unit of its own"),
        ('gates."limits/brighness".max = 10', "limits/brightness"),
    ],
)
def test_a_threshold_that_cannot_be_meant_is_refused(dials, config, message):
    project = dials(6)
    project.config(config)
    assert run(project, "keen") == 4
    assert message in said(project)


def test_own_pictures_are_turned_up_only_when_named(dials):
    project = dials(6)
    project.config('gates."limits/blur" = "report"')
    project.command("--model=models.py:keen", "--data", project.data, "--dims=robustness")
    assert not any("limits" in name for name in project.gates())
    run(project, "keen", only="limits")
    assert len(project.gates()) == 9
    project.command("--model=models.py:keen", "--dims=robustness", "--n=6")
    assert [name for name in project.gates() if "limits" in name] == [
        f"limits/{name}" for name in ("small-text", "counting", "tracing")
    ]


def test_the_card_shows_a_puzzle_on_both_sides_of_the_limit_and_its_command_repeats_it(dials):
    project = dials(3)
    assert project.command("--model=models.py:counter", "--only=limits/counting", "--n=240", "--seed=4") == 0
    first, card = project.gates(), (project.path / "trust-report/card.html").read_text(encoding="utf-8")
    assert (first["limits/counting"]["low"], first["limits/counting"]["high"]) == (10, 13)
    assert "Right at 10 dots" in card and "Wrong at 13 dots" in card
    models = runpy.run_path("models.py")

    shown = [Image.open(io.BytesIO(base64.b64decode(jpeg))) for jpeg in re.findall(r'base64,([^"]+)', card)]
    assert [models["counter"](picture, "") != "0" for picture in shown] == [True, False]
    command = re.search(r"trust-eval (--model[^<]+)", card)[1]
    assert project.command(*shlex.split(command)) == 0
    assert project.gates() == first


def test_the_command_on_the_card_has_the_flags_that_shape_the_replies(dials):
    project = dials()
    (project.path / "other.toml").write_text("[tool.trust]\nseed = 3")
    (project.path / "fog.py").write_text(FADE)
    run(project, "keen", "--config=other.toml", "--model-arg=revision=seven", "--plugins=fog.py")
    card = (project.path / "trust-report/card.html").read_text(encoding="utf-8")
    command = re.search(r"trust-eval (--model[^<]+)", card)[1]
    for part in ("--seed=3", "--config=CONFIG", "--model-arg=revision=", "--plugins=PLUGINS"):
        assert part in command


@pytest.mark.parametrize("flags", [[], ["--only=limits/counting"]])
def test_a_puzzles_threshold_is_never_passed_by_a_classifier(dials, flags):
    project = dials(table="classification")
    project.config('gates."limits/counting".min = 8')
    assert project.command("--model=models.py:keen", "--data", project.data, *flags) == 4
    assert "the dial counting asks questions" in said(project)


def test_groups_too_small_to_compare_leave_the_tripwire_blind_and_a_threshold_unmet(dials):
    project = dials(12, dark=True, table="classification")
    project.config('gates."limits/brightness/by/tone".max = 20')
    assert run(project, "keen", "--attributes=tone") == 1
    assert not project.tripwires()["limits/brightness/by/tone/sooner"]["reach"]
    assert "Blind tripwires" in said(project)


def test_own_pictures_reach_only_a_card_that_asks_for_them_and_the_private_gallery(dials):
    project = dials()
    run(project, "keen")
    assert "base64," not in (project.path / "trust-report/card.html").read_text(encoding="utf-8")
    assert project.command("card", "--thumbnails", project.data, "--out=card.html") == 0
    assert (project.path / "card.html").read_text(encoding="utf-8").count('class="large"') == 2
    assert project.command("failures", "--data", project.data, "--out=gallery") == 0
    pictures = [np.asarray(Image.open(path)).max() for path in (project.path / "gallery/pictures").iterdir()]
    assert pictures and max(pictures) < 30
    assert not (project.path / "gallery/failures.jsonl").read_text()


DETECTORS = f"""
import runpy
import numpy as np
from PIL import Image
toys = runpy.run_path({str(TOYS)!r})

def find(picture):
    pixels = np.asarray(picture).astype(int)
    return [box for _, box in toys["patches"](pixels[..., 0] - pixels[..., 2] > 40)]

class Wrapper:
    def data_preprocessor(self, img_filepaths, **more): return [{{"images": img_filepaths}}]
    def __call__(self, batch): return [{{"bboxes": find(Image.open(path))}} for path in batch["images"]]
"""


@pytest.fixture
def detecting(project):
    project.data, rng = project.path / "coco", np.random.default_rng(0)
    for name in ("annotations", "images"):
        (project.data / name).mkdir(parents=True)
    images, people = [], []
    for k in range(50):
        x, y = rng.integers(0, 90), rng.integers(0, 40)
        picture = Image.new("RGB", (120, 80))
        ImageDraw.Draw(picture).ellipse((x, y, x + 20, y + 36), (200, k, 0))
        picture.save(project.data / f"images/{k}.png")
        images.append({"id": k, "file_name": f"{k}.png", "width": 120, "height": 80})
        people.append({"id": k, "image_id": k, "category_id": 1, "bbox": [int(x), int(y), 21, 37]})
    coco = {"images": images, "annotations": people, "categories": [{"id": 1, "name": "person"}]}
    (project.data / "annotations/instances.json").write_text(json.dumps(coco))
    (project.path / "models.py").write_text(DETECTORS)
    return project


def test_a_detector_is_scored_on_boxes_that_turn_with_the_picture(detecting):
    flags = ["--task=person_localization"]
    assert run(detecting, "find", *flags, "--out=old", only="limits/brightness,limits/rotation") == 0
    gates = detecting.gates("old/report.json")
    assert (gates["limits/brightness"]["low"], gates["limits/brightness"]["high"]) == (20, 25)
    assert "never gives out" in gates["limits/rotation"]["note"]
    assert detecting.command("verify", "old", "--data", detecting.data) == 0
    assert run(detecting, "find", *flags, "--baseline=old") == 0
    assert detecting.verdicts()["baseline/limits/brightness"] == "pass"


def test_a_wrapper_that_reads_files_gets_the_changed_pictures(detecting):
    assert run(detecting, "Wrapper", "--task=person_localization") == 0
    assert detecting.gates()["limits/brightness"]["high"] == 25


def test_stored_labels_cannot_stand_for_changed_pictures(dials):
    project = dials(table="classification")
    write_jsonl(project.path / "labels.jsonl", [{"id": f"p{k}", "text": "red"} for k in range(60)])
    assert run(project, "", "--model=outputs:labels.jsonl") == 4
    assert "a classifier or a detector that runs here" in said(project)
