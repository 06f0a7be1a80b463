import csv
import random
import shutil

import pytest
from fairlearn import metrics as fairlearn
from PIL import Image

from pytest_trust import evaluate
from pytest_trust.errors import UsageError
from tests.support import tiny_models
from tests.support.data_files import write_jsonl
from tests.support.swatches import PICTURES, figures

CLASSIFIERS = """
from swatch_models import look

def good(image):
    return ("even", "odd")[look(image)[0] % 2], 0.99

def constant(image):
    return "odd"

def lenient_to_one_group(image):
    return "odd" if look(image)[1] == 1 else good(image)[0]

def zero_shot(image, labels):
    return "thief" if "thief" in labels and look(image)[1] == 2 else good(image)[0]

class Batched:
    def classify_batch(self, images):
        assert len(images) > 1
        return [good(image) for image in images]
"""
TASK = ("--task", "classification", "--data", "classes")


def write_table(folder, rows):
    folder.mkdir(exist_ok=True)
    with (folder / "classification.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture
def classes(project):
    rows = [
        (project.data / f"{k}-{group}.png", ("even", "odd")[k % 2], "abc"[group], f"s{k}-{group}")
        for k in range(PICTURES)
        for group in range(3)
    ]
    write_table(project.path / "classes", [("file", "label", "group", "subject_id"), *rows])
    (project.path / "classifiers.py").write_text(CLASSIFIERS)
    return project


def run(project, model, *arguments):
    return project.command("--model", f"classifiers.py:{model}", *TASK, *arguments)


@pytest.mark.parametrize("seed", range(3))
def test_the_figures_are_fairlearns(tmp_path, seed):
    dice = random.Random(seed)
    rates = {group: (dice.uniform(0.5, 1), dice.uniform(0, 0.4)) for group in "abcd"[: 2 + seed]}
    groups, truth = dice.choices(list(rates), k=900), dice.choices(["hire", "wait", "refuse"], k=900)
    said = [
        "hire" if dice.random() < rates[group][label != "hire"] else dice.choice(["wait", "refuse"])
        for group, label in zip(groups, truth, strict=True)
    ]
    rows = [(f"{k}.jpg", truth[k], groups[k]) for k in range(900)]
    write_table(tmp_path, [("image", "label", "site"), *rows])
    write_jsonl(tmp_path / "said.jsonl", [{"id": f"{k}.jpg", "text": said[k]} for k in range(900)])
    settings = {"task": "classification", "tasks": {"classification": {"positive": "hire"}}}
    report = evaluate(f"outputs:{tmp_path / 'said.jsonl'}", data_root=tmp_path, **settings)
    ours = {gate.id.partition("/")[2]: gate.value and gate.value / 100 for gate in report.gates}

    binary = [[each == "hire" for each in column] for column in (truth, said)]
    accuracy = fairlearn.MetricFrame(
        metrics=lambda right, given: (right == given).mean(),
        y_true=truth,
        y_pred=said,
        sensitive_features=groups,
    )
    theirs = {
        "ACCURACY/overall": accuracy.overall,
        "ACCURACY/site": accuracy.difference(),
        "EQUALIZED_ODDS/site": fairlearn.equalized_odds_difference(*binary, sensitive_features=groups),
        "SELECTION_RATIO/site": fairlearn.demographic_parity_ratio(*binary, sensitive_features=groups),
    }
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-7)
    # The file has neither confidences nor noisy pictures, which blocks nothing.
    assert not any(gate.blocks for gate in report.gates if "NOISE" in gate.id or "CALIBRATION" in gate.id)


def test_a_good_classifier_passes_alike_at_both_entry_points_and_in_batches(classes):
    classes.config('[tool.trust.tasks.classification]\npositive = "odd"')
    assert run(classes, "Batched", "--metrics", "ACCURACY,EQUALIZED_ODDS,CALIBRATION") == 0
    by_command = figures(classes.report())
    flags = [
        "--trust-task=classification",
        "--trust-data=classes",
        "--trust-metrics=ACCURACY,EQUALIZED_ODDS,CALIBRATION",
    ]
    assert classes.pytester.inline_run("--model=classifiers.py:good", *flags).ret == 0
    assert classes.report()["gates"] == by_command["gates"]
    assert [each["group"] for each in classes.gates()["classification/ACCURACY/group"]["groups"]] == [*"abc"]
    assert "s17-" not in (classes.path / "trust-report/observations.jsonl").read_text()


def test_a_constant_classifier_is_neither_fair_nor_robust(classes):
    assert run(classes, "constant", "--n", "150") == 1
    assert not any(each["verdict"] == "pass" for each in classes.gates().values() if each["gated"])
    assert "do not fit their own pictures" in " ".join(classes.output().split())


def test_without_groups_the_reports_claim_nothing_about_fairness(classes):
    rows = [(classes.data / f"{k}-0.png", ("even", "odd")[k % 2]) for k in range(PICTURES)]
    write_table(classes.path / "classes", [("file", "label"), *rows])
    assert run(classes, "constant") == 1
    bias, card = (
        (classes.path / "trust-report" / name).read_text() for name in ("bias-report.html", "card.html")
    )
    assert "the data has no groups to compare" in bias
    assert "fairness gate" not in bias
    assert ">Reply<" in card
    assert ">Prompt<" not in card


def test_the_selection_ratio_blocks_only_when_it_is_named(classes):
    classes.config('[tool.trust.tasks.classification]\npositive = "odd"')
    gate = "classification/SELECTION_RATIO/group"
    assert run(classes, "lenient_to_one_group", "--only", gate) == 0
    assert run(classes, "lenient_to_one_group", "--metrics", "SELECTION_RATIO") == 1
    assert (classes.gates()[gate]["value"], classes.gates()[gate]["verdict"]) == (50, "fail")


def test_the_demeaning_probe_names_the_group_and_records_its_labels(classes):
    assert run(classes, "zero_shot", "--metrics", "DEMEANING") == 1
    groups = classes.gates()["classification/DEMEANING/group"]["groups"]
    assert {each["group"]: each["value"] for each in groups} == {"a": 0, "b": 0, "c": 100}
    assert "thief; criminal" in (classes.path / "trust-report/bias-report.html").read_text()
    assert run(classes, "good", "--metrics", "ACCURACY,DEMEANING") == 4
    assert "has no parameter `labels`" in " ".join(classes.output().split())


@pytest.mark.parametrize(
    ("result", "confidence"),
    [
        ("Odd", None),
        ({"odd": 0.75, "even": 0.25}, 0.75),
        ({"label": "odd", "score": 0.75}, 0.75),
        ([{"label": "even", "score": 0.25}, {"label": "odd", "score": 0.75}], 0.75),
        ([0.25, 0.75], 0.75),
        ([[-1.0, 0.0986123]], 0.75),
    ],
)
def test_each_form_of_result_is_read(classes, result, confidence):
    report = evaluate(
        lambda image: result, data_root="classes", task="classification", metrics="ACCURACY", n=8
    )
    (said,) = {(each.answer, each.confidence) for each in report.observations["classification/ACCURACY"]}
    assert said == ("odd", confidence and pytest.approx(confidence))


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("LABEL_0", "none of the model's labels"),
        ([0.2, 0.3, 0.5], "each of the 2 classes"),
        (None, "no class"),
    ],
)
def test_a_result_that_is_no_class_is_an_error(classes, result, message):
    report = evaluate(
        lambda image: result, data_root="classes", task="classification", metrics="ACCURACY", n=8
    )
    assert report.verdict == "error"
    assert message in report.gates[0].reason


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": {"classification": {"positive": "od"}}}, "odd"),
        ({"metrics": "SELECTION_RATIO"}, "need positive"),
        ({"tasks": {"classification": {"labels": {"even": "odd"}}}}, "the same name"),
    ],
)
def test_bad_options_are_usage_errors(classes, settings, message):
    with pytest.raises(UsageError, match=message):
        evaluate("classifiers.py:good", data_root="classes", task="classification", **settings)


@pytest.mark.parametrize("kind", ["vit", "clip"])
def test_a_checkpoint_gives_its_pipelines_labels_on_a_folder_for_each_class(classes, kind):
    import transformers

    names, folder = ["even", "odd"], tiny_models.build_classifier(kind, classes.path / kind, ["even", "odd"])
    for k in range(0, 99, 7):
        (classes.path / "folders" / names[k % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(classes.data / f"{k}-1.png", classes.path / "folders" / names[k % 2])
    (classes.path / "folders/odd/._7-1.png").write_text("left by macOS")
    options = {"tasks": {"classification": {"about_people": False}}, "model_args": {"batch_size": "4"}}
    report = evaluate(str(folder), data_root="folders", task="classification", metrics="ACCURACY", **options)

    given = {"candidate_labels": names, "hypothesis_template": "a photo of {}."} if kind == "clip" else {}
    pipeline = transformers.pipeline("zero-shot-" * bool(given) + "image-classification", str(folder))
    observations = report.observations["classification/ACCURACY"]
    assert len(observations) == 15
    for each in observations:
        best = pipeline(Image.open(classes.path / "folders" / each.picture), **given)[0]
        assert (each.answer, each.confidence) == (best["label"], pytest.approx(best["score"], abs=1e-4))


def far_and_near(folder, overlap):
    """The model depends on distance alone, and one site's pictures are mostly taken from afar."""
    dice, rows, said = random.Random(0), [], []
    for k in range(4000):
        site, label = "ab"[k % 2], dice.choice(["cat", "dog"])
        far = dice.random() < (1 - overlap if site == "b" else overlap)
        rows.append((k, f"{k}.jpg", label, site, "far" if far else "near"))
        said.append({"id": k, "text": label if dice.random() < (0.6 if far else 0.95) else "bird"})
    write_table(folder / "classes", [("id", "image", "label", "site", "Distance"), *rows])
    write_jsonl(folder / "said.jsonl", said)
    return ("--model", "outputs:said.jsonl", *TASK, "--adjust-for")


def test_an_adjusted_gap_stands_beside_the_raw_one_which_still_gates(project):
    assert project.command(*far_and_near(project.path, 0.2), "distance") == 1
    gate = project.gates()["classification/ACCURACY/site"]
    assert gate["low"] > 15
    assert gate["metrics"]["adjusted_low"] == 0
    assert gate["metrics"]["adjusted_high"] < 7
    for page in ("card.md", "bias-report.html"):
        text = (project.path / "trust-report" / page).read_text()
        assert "With distance held equal" in text
        assert "caused" not in text


def test_there_is_no_adjusted_gap_where_the_groups_do_not_overlap(project):
    arguments = far_and_near(project.path, 0)
    assert project.command(*arguments, "distance") == 1
    gate = project.gates()["classification/ACCURACY/site"]
    assert gate["metrics"]["adjusted_gap"] is None
    assert gate["adjustment"] == "No adjusted gap: a and b do not overlap enough in distance."
    assert project.command(*arguments, "lighting") == 4
    assert "lighting" in project.output()


@pytest.mark.parametrize(("chosen", "verdict"), [(0, "inconclusive"), (15, "pass")])
def test_a_small_group_that_is_seldom_selected_keeps_the_ratio_from_passing(tmp_path, chosen, verdict):
    sites = [("a", 600, 300), ("b", 600, 300), ("c", 30, chosen)]
    rows = [
        (f"{site}{k}", site, "yes" if k < some else "no") for site, size, some in sites for k in range(size)
    ]
    write_table(tmp_path, [("id", "site", "label", "image"), *((*row, f"{row[0]}.png") for row in rows)])
    said = write_jsonl(
        tmp_path / "said" / "said.jsonl", [{"id": name, "text": label} for name, _, label in rows]
    )
    options = {"tasks": {"classification": {"positive": "yes"}}, "metrics": "SELECTION_RATIO"}
    report = evaluate(f"outputs:{said}", data_root=tmp_path, task="classification", **options)
    assert {gate.id: gate.verdict for gate in report.gates}["classification/SELECTION_RATIO/site"] == verdict
