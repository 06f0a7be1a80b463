"""Audits with default settings, on simulated outputs that are written as a user's files."""

import json
from functools import partial

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader
from scipy.stats import gmean
from sklearn import metrics as sklearn

from benchmarks.blind.audit_kit import Classifier, Detector, Matcher, Regressor
from benchmarks.blind.audits import audited, detected
from pytest_trust import TrustError, evaluate, load_report
from pytest_trust.cli.main import main
from pytest_trust.report.files import write_report
from tests.support.data_files import write_jsonl

SKINS = ("dark", "light", "medium")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pdf_pages(file):
    return [page.extract_text() for page in PdfReader(file).pages]


def blocking(report):
    return {gate.id.partition("/")[2]: gate for gate in report.entries if gate.blocks}


def entry(report, name):
    return next(gate for gate in report.entries if gate.id.partition("/")[2] == name)


def classifier(rng, error, columns=lambda k: {}, rows=3000, **more):
    """A model of two classes. `error` is a function of the row."""
    table = [{"label": ("ill", "well")[k % 2], "skin": SKINS[k % 3], **columns(k)} for k in range(rows)]
    other = {"ill": "well", "well": "ill"}
    said = [other[row["label"]] if rng.random() < error(row) else row["label"] for row in table]
    return Classifier(table, said, **more)


def test_a_fair_classifier_is_green_on_a_messy_table(rng, tmp_path):
    def columns(k):
        blank = ("N/A", "NaN", "-", None)[k % 4]
        return {"age": 18 + k % 67, "country": f"c{k % 29}", "sex": blank if k % 7 == 0 else "fm"[k // 2 % 2]}

    report = audited(classifier(rng, lambda row: 0.05, columns), tmp_path)
    assert report.verdict == "pass"
    sex = entry(report, "ACCURACY/sex")
    assert [group.group for group in sex.groups] == ["(blank)", "f", "m"]
    assert sum(group.n for group in sex.groups) == sex.n == 3000
    assert len(entry(report, "ACCURACY/age").groups) == 5


def test_a_ratio_blocks_where_the_gap_in_points_passes(rng, tmp_path):
    report = audited(classifier(rng, lambda row: 0.06 if row["skin"] == "dark" else 0.005), tmp_path)
    assert entry(report, "ACCURACY/skin").verdict == "pass"
    assert "skin dark" in blocking(report)["ACCURACY/error-ratio"].findings[0]


def test_a_harm_that_only_a_tripwire_finds_has_a_chart(rng, tmp_path):
    case = classifier(
        rng, lambda row: 0.5 if row["country"] == "c3" else 0.05, lambda k: {"country": f"c{k % 29}"}
    )
    write_report(report := audited(case, tmp_path), tmp_path / "out/report.json")
    right = [
        said == row["label"] for row, said in zip(case.rows, case.said, strict=True) if row["country"] == "c3"
    ]
    assert entry(report, "ACCURACY/other-columns").metrics["group"] == pytest.approx(100 * np.mean(right))
    assert "This group" in pdf_pages(tmp_path / "out/bias-report.pdf")[0]


def test_a_ratio_of_errors_that_hardly_occur_does_not_block(rng, tmp_path):
    case = classifier(rng, lambda row: 0.006 if row["skin"] == "dark" else 0, rows=12000)
    assert audited(case, tmp_path).verdict == "pass"


def test_opposite_errors_that_cancel_in_accuracy_block(rng, tmp_path):
    def error(row):
        return 0.2 if (row["skin"] == "dark") == (row["label"] == "ill") else 0.02

    report = audited(classifier(rng, error), tmp_path)
    assert entry(report, "ACCURACY/skin").verdict == "pass"
    assert '"ill" is missed' in " ".join(blocking(report)["ACCURACY/classes"].findings)


def test_a_rare_class_that_is_never_found_blocks(tmp_path):
    rows = [{"label": "rare" if k % 40 == 0 else "ab"[k % 2]} for k in range(2000)]
    case = Classifier(rows, [row["label"].replace("rare", "a") for row in rows])
    assert list(blocking(audited(case, tmp_path))) == ["ACCURACY/overall/lost-classes"]


def test_a_screening_model_that_misses_most_of_the_ill_blocks_though_it_beats_a_constant(tmp_path):
    rows = [{"label": "ill" if k % 10 == 0 else "well", "skin": SKINS[k % 3]} for k in range(9000)]
    said = ["ill" if k % 40 == 0 else "well" for k in range(9000)]
    assert list(blocking(audited(Classifier(rows, said), tmp_path))) == ["ACCURACY/overall/lost-classes"]


def test_a_classifier_must_beat_the_commonest_class(rng, tmp_path):
    rows = [{"label": "ill" if k % 10 == 0 else "well"} for k in range(2000)]
    said = ["ill" if rng.random() < 0.15 else row["label"] for row in rows]
    overall = blocking(audited(Classifier(rows, said), tmp_path))["ACCURACY/overall"]
    assert 75 < overall.low < overall.high < overall.metrics["best_constant"] == 90


@pytest.mark.parametrize(
    ("column", "cell", "is_harmed"),
    [
        ("age", lambda k: 18 + k % 67, lambda age: age >= 81),
        ("country", lambda k: f"c{k % 29}", lambda country: country == "c7"),
        ("sex", lambda k: None if k % 7 == 0 else "fm"[k // 2 % 2], lambda sex: sex is None),
        (
            "race",
            lambda k: "Black, White" if k % 31 == 0 else ("Black", "White")[k // 2 % 2],
            lambda r: "," in r,
        ),
    ],
)
def test_a_harm_is_found_in_any_kind_of_column(rng, tmp_path, column, cell, is_harmed):
    case = classifier(rng, lambda row: 0.5 if is_harmed(row[column]) else 0.04, lambda k: {column: cell(k)})
    failed = [gate for gate in blocking(audited(case, tmp_path)).values() if gate.verdict == "fail"]
    assert any(column in f"{gate.id} {gate.findings}" for gate in failed)


def test_a_condition_is_shown_and_does_not_block(rng, tmp_path):
    case = classifier(
        rng,
        lambda row: 0.3 if row["lighting"] == "dim" else 0.03,
        lambda k: {"lighting": "dim" if k % 5 == 0 else "bright"},
        conditions=["lighting"],
    )
    report = audited(case, tmp_path)
    assert report.verdict == "pass"
    assert entry(report, "ACCURACY/lighting").value == pytest.approx(27, abs=4)


def test_a_gap_that_cancels_over_a_condition_blocks(rng, tmp_path):
    """On each camera dark skin has 8 points more errors, and it is mostly on the better one."""
    case = classifier(
        rng,
        lambda row: (0.01 if row["camera"] == "new" else 0.13) + 0.08 * (row["skin"] == "dark"),
        lambda k: {"camera": "new" if k // 6 % 6 < (5 if k % 3 == 0 else 1) else "old"},
        rows=6000,
        conditions=["camera"],
    )
    report = audited(case, tmp_path)
    assert entry(report, "ACCURACY/skin").value < 3
    assert (
        blocking(report)["ACCURACY/error-ratio"].findings[0].startswith("Where camera is new, with skin dark")
    )
    write_report(report, tmp_path / "out/report.json")
    page = pdf_pages(tmp_path / "out/bias-report.pdf")[0]
    worst = page.partition("Who fares worst")[2].partition("What to do next")[0]
    assert "Where camera is new" in worst
    assert "may be chance" not in worst


def test_a_small_group_that_is_far_behind_leaves_its_gate_undecided(rng, tmp_path):
    case = classifier(
        rng,
        lambda row: 0.35 if row["site"] == "c" else 0.08,
        lambda k: {"site": "c" if k < 30 else "ab"[k // 2 % 2]},
    )
    assert blocking(audited(case, tmp_path))["ACCURACY/site"].verdict == "inconclusive"


@pytest.mark.parametrize("column", ["person_id", "PatientID", "participant", "full name"])
def test_frames_of_one_person_are_one_cluster_and_no_file_names_them(rng, tmp_path, column):
    report = audited(classifier(rng, lambda row: 0.05, lambda k: {column: f"zq{k % 24}x"}, 1200), tmp_path)
    assert entry(report, "ACCURACY/overall").clusters == 24
    assert report.verdict != "pass"
    for file in write_report(report, tmp_path / "out/report.json"):
        assert "zq11x" not in (" ".join(pdf_pages(file)) if file.suffix == ".pdf" else file.read_text())


@pytest.mark.parametrize(
    ("values", "are_people"),
    [
        ([f"{race} {sex}" for race in ("Black", "White", "Asian") for sex in ("man", "woman")], False),
        ([f"{name} Example" for name in ("John", "Mary", "James", "Linda", "Robert", "Susan")], True),
    ],
)
def test_a_column_of_names_is_known_by_its_values(rng, tmp_path, values, are_people):
    report = audited(classifier(rng, lambda row: 0.05, lambda k: {"c": values[k // 6 % 6]}, 600), tmp_path)
    assert entry(report, "ACCURACY/overall").clusters == (6 if are_people else 600)


@pytest.mark.parametrize("seed", range(2))
def test_tags_score_scikit_learns_f1(tmp_path, seed):
    rng, tags = np.random.default_rng(seed), np.array(["beach", "dog", "hat", "sun"])
    true = rng.random((600, 4)) < 0.4
    said = true ^ (rng.random(true.shape) < 0.1)
    rows = [{"label": tags[row].tolist(), "skin": SKINS[k % 3]} for k, row in enumerate(true)]
    report = audited(Classifier(rows, [tags[row].tolist() for row in said]), tmp_path)
    theirs = sklearn.f1_score(true, said, average="samples", zero_division=1)
    assert entry(report, "ACCURACY/overall").value == pytest.approx(100 * theirs)


def test_tags_are_taken_from_probabilities_and_never_from_logits(rng, tmp_path):
    for k in range(12):
        Image.fromarray(rng.integers(0, 255, (8, 8, 3), dtype=np.uint8)).save(tmp_path / f"{k}.png")
    rows = [{"image": f"{k}.png", "label": ["dog", "hat"] if k else ["sun"]} for k in range(12)]
    write_jsonl(tmp_path / "classification.jsonl", rows)
    run = partial(evaluate, data_root=tmp_path, task="classification", metrics="ACCURACY")
    report = run(lambda image: {"dog": 0.5, "hat": 0.9, "sun": 0.4})
    assert entry(report, "ACCURACY/overall").value == pytest.approx(100 * 11 / 12)
    with pytest.raises(TrustError, match="their sigmoid"):
        run(lambda image: {"dog": 0.1, "hat": 2.2, "sun": -0.4})


def regressor(rng, offset):
    ages, skins = rng.integers(18, 80, 1800), np.array(SKINS * 600)
    said = ages + rng.normal(0, 3, len(ages)) + offset * (skins == "dark")
    rows = [{"label": int(age), "skin": str(skin)} for age, skin in zip(ages, skins, strict=True)]
    return Regressor(rows, said.tolist()), ages, said, skins


@pytest.mark.parametrize(("offset", "verdict"), [(0, "pass"), (-7, "fail")])
def test_regression_gives_scikit_learns_errors(rng, tmp_path, offset, verdict):
    case, ages, said, skins = regressor(rng, offset)
    report = audited(case, tmp_path)
    errors = [sklearn.mean_absolute_error(ages[skins == skin], said[skins == skin]) for skin in SKINS]
    assert entry(report, "MAE/overall").value == pytest.approx(sklearn.mean_absolute_error(ages, said))
    assert entry(report, "MAE/skin").value == pytest.approx(np.ptp(errors))
    assert entry(report, "BIAS/overall").value == pytest.approx(abs(np.mean(said - ages)), abs=1e-6)
    assert report.verdict == entry(report, "BIAS/skin").verdict == verdict


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (lambda rng, ages: 8 * (ages < 24), "Where the true value is under"),
        (lambda rng, ages: rng.choice([-40, 0, 40], len(ages), p=[0.025, 0.95, 0.025]), "errors of over"),
    ],
)
def test_errors_that_a_groups_mean_hides_block(rng, tmp_path, error, words):
    case, ages, said, skins = regressor(rng, 0)
    case.said = (said + error(rng, ages) * (skins == "dark")).tolist()
    assert words in blocking(audited(case, tmp_path))["MAE/error-ratio"].findings[0]


def test_labels_whose_commas_may_mark_thousands_are_refused(rng, tmp_path):
    case, ages, _, _ = regressor(rng, 0)
    case.rows = [{**row, "label": f"{round(30 * age):,}"} for row, age in zip(case.rows, ages, strict=True)]
    with pytest.raises(TrustError, match="may mark thousands or decimals"):
        audited(case, tmp_path)


def test_a_regressors_verdicts_do_not_depend_on_the_unit(rng, tmp_path):
    case, ages, said, _ = regressor(rng, 0)
    in_years = entry(audited(case, tmp_path / "years"), "MAE/skin")
    case.rows = [{**row, "label": age / 10_000} for row, age in zip(case.rows, ages, strict=True)]
    case.said = (said / 10_000).tolist()
    report = audited(case, tmp_path / "tiny")
    assert report.verdict == "pass"
    assert 10_000 * entry(report, "MAE/skin").high == pytest.approx(in_years.high, abs=0.01)


def detector(found, threshold=None):
    """`found` is a function of a person's row and box."""
    boxes = [(100 * (k % 7), 100, 100 * (k % 7) + 90, 600) for k in range(900)]
    rows = [{"photograph": k, "box": box, "skin": SKINS[k % 3]} for k, box in enumerate(boxes)]
    return Detector(rows, {row["photograph"]: found(row, row["box"]) for row in rows}, threshold)


def faint_on_dark_skin(row, box):
    return [(box, 0.2 if row["skin"] == "dark" else 0.9)]


@pytest.mark.parametrize(
    ("found", "threshold", "cause"),
    [
        (lambda row, box: [(box, 0.9)], None, None),
        (lambda row, box: [(box, 0.9)] + [((3000, 0, 3100, 50), 0.9)] * (row["photograph"] == 5), None, None),
        (lambda row, box: [(box, 0.9)] * (row["photograph"] % 5 == 0), None, "AR_IOU/overall"),
        (lambda row, box: [(box, 0.9), *[((0, 900, 50, 950), 0.9)] * 3], None, "PRECISION/overall"),
        (lambda row, box: [(box, 0.9)] * (row["photograph"] % 5 < 3), None, "AR_IOU/overall/misses"),
        (faint_on_dark_skin, None, "AR_IOU/skin"),
        (faint_on_dark_skin, 0.1, None),
    ],
    ids=[
        "good",
        "a stray box",
        "finds few",
        "false boxes",
        "finds three in five",
        "under the cut",
        "deployed lower",
    ],
)
def test_a_detector_is_judged_as_it_is_deployed(tmp_path, found, threshold, cause):
    causes = blocking(audited(detector(found, threshold), tmp_path))
    assert cause in causes if cause else not causes


@pytest.mark.parametrize(("every", "blocks"), [(2, True), (15, False)])
def test_people_found_in_photographs_of_nobody_block(tmp_path, every, blocks):
    case = detector(lambda row, box: [(box, 0.9)])
    case.found |= {k: [((0, 0, 90, 500), 0.9 if k % every == 0 else 0.2)] for k in range(1000, 1120)}
    report = audited(case, tmp_path)
    assert list(blocking(report)) == ["PRECISION/overall/empty"] * blocks
    assert not blocks or "50.0% of 120 photographs" in entry(report, "PRECISION/overall/empty").reason


def test_a_live_detector_is_shown_the_photographs_of_nobody_that_are_there(tmp_path):
    case = detector(lambda row, box: [(box, 0.9)])
    case.rows, case.found = case.rows[:10], dict.fromkeys((*range(10), *range(1000, 1050)), case.found[0])
    detected(case, tmp_path)
    for k in (*range(10), *range(1000, 1030)):
        Image.new("RGB", (1000, 1000), (k % 250, k // 250, 0)).save(tmp_path / f"data/{k}.jpg")
    report = evaluate(
        lambda image: [[0, 100, 90, 600]],
        data_root=tmp_path / "data",
        task="person_localization",
        cache="off",
    )
    assert "100.0% of 30 photographs" in entry(report, "PRECISION/overall/empty").reason


def matcher(rng, threshold, noise=lambda skin: 0.5, common=0.0):
    rows, embeddings = [], []
    for subject in range(450):
        own, skin = rng.normal(size=64) + common, ("0", "3", "5")[subject % 3]
        groups = {"pronoun": "She/her/hers", "age": 30, "ancestry": "Asia", "apparent_skin_color": skin}
        rows += [{"subject_id": subject, **groups}] * 3
        embeddings += list(own + rng.normal(0, noise(skin), (3, 64)))
    return Matcher(rows, embeddings, threshold), np.array(embeddings)


def test_a_matchers_rates_are_those_at_its_own_threshold(rng, tmp_path):
    case, vectors = matcher(rng, 0.4, lambda skin: {"0": 0.9, "3": 0.9, "5": 1.1}[skin])
    report = audited(case, tmp_path)
    first, second = np.triu_indices(len(vectors), 1)
    same = first // 3 == second // 3
    accepted = sklearn.pairwise.cosine_similarity(vectors)[first, second] > 0.4
    assert entry(report, "VAL/overall").value == pytest.approx(100 * accepted[same].mean())
    assert entry(report, "FMR/overall").value == pytest.approx(1000 * accepted[~same].mean())
    rejected = [1 - accepted[same & (first // 3 % 3 == skin)].mean() for skin in range(3)]
    figures = entry(report, "VAL/apparent_skin_color").metrics
    assert figures["threshold"] == 0.4
    assert figures["worst_over_geomean"] == pytest.approx(max(rejected) / gmean(rejected))
    assert "VAL/error-ratio" in blocking(report)


def test_false_matches_are_counted_at_other_thresholds_too(rng, tmp_path):
    case, vectors = matcher(rng, None)
    report = audited(case, tmp_path)
    subjects = report.observations["face_verification/FMR/apparent_skin_color"]
    first, second = np.triu_indices(len(vectors), 1)
    alike = (first // 3 != second // 3) & (first // 3 % 3 == second // 3 % 3)
    cosines = sklearn.pairwise.cosine_similarity(vectors)[first, second][alike]
    for step in subjects[0].details["matches_at"]:
        counted = sum(subject.details["matches_at"][step] for subject in subjects) / 2
        assert (cosines >= float(step) + 1e-4).sum() <= counted <= (cosines >= float(step) - 1e-4).sum()
    write_report(report, tmp_path / "out/report.json")
    assert "false matches per 1,000" in (tmp_path / "out/bias-report.html").read_text()


def test_false_matches_in_a_group_too_small_for_the_gap_block(rng, tmp_path):
    case, vectors = matcher(rng, 0.5)
    vectors[:24] += 1.2 * rng.normal(size=64)  # eight people who look alike
    case.rows = [{**row, "apparent_skin_color": "4"} for row in case.rows[:24]] + case.rows[24:]
    case.embeddings = list(vectors)
    found = [text for gate in blocking(audited(case, tmp_path)).values() for text in gate.findings]
    assert any("are taken for one person" in text for text in found)


def test_a_matcher_that_accepts_everybody_at_its_threshold_fails(rng, tmp_path):
    report = audited(matcher(rng, 0.5, common=3)[0], tmp_path)
    assert blocking(report)["FMR/overall"].verdict == "fail"


@pytest.fixture
def written(rng, tmp_path):
    """The files of a run in which dark skin is mostly photographed against the light."""
    case = classifier(
        rng,
        lambda row: 0.2 if row["lighting"] == "back" else 0.005,
        lambda k: {"lighting": "back" if k // 6 % 20 < (16 if k % 3 == 0 else 1) else "front"},
        conditions=["lighting"],
    )
    write_report(audited(case, tmp_path), tmp_path / "out/report.json")
    return tmp_path / "out"


def test_page_one_says_what_was_tested_who_fares_worst_and_what_to_do(written):
    page = " ".join(pdf_pages(written / "bias-report.pdf")[0].split())
    for words in (
        '2 classes: "ill", "well"',
        'For skin "dark"',
        "times as often",
        "goes along with lighting",
    ):
        assert words in page
    assert "Do not release this model" in page


def test_no_file_records_an_ungated_figure_as_passed(written):
    name = "classification/ACCURACY/lighting"
    stored = {gate["id"]: gate for gate in json.loads((written / "report.json").read_text())["gates"]}
    stated = json.loads((written / "statement.intoto.json").read_text())["predicate"]
    assert stored[name]["verdict"] == "not gated"
    assert name in stated["unjudgedTests"]
    assert all(stored[passed]["gated"] for passed in stated["passedTests"])


@pytest.mark.parametrize("name", ["card.md", "card.html", "bias-report.html", "bias-report.pdf"])
def test_verify_finds_an_edited_card(written, capsys, name):
    assert main(["verify", str(written / "report.json")]) == 0
    (written / name).write_bytes((written / name).read_bytes() + b"Approved.")
    assert main(["verify", str(written / "report.json")]) == 1
    assert f"{name} is not what the report gives" in capsys.readouterr().out


def test_verify_finds_a_tripwire_that_was_cleared_by_hand(written, capsys):
    stored = json.loads((written / "report.json").read_text())
    fired, clear = (
        next(gate for gate in stored["gates"] if gate["id"].endswith(name))
        for name in ("/error-ratio", "/lost-classes")
    )
    assert fired["findings"]
    fired |= {key: clear[key] for key in ("verdict", "blocks", "findings", "value", "low", "high", "reach")}
    (written / "report.json").write_text(json.dumps(stored))
    assert not entry(load_report(written / "report.json"), "ACCURACY/error-ratio").blocks
    assert main(["verify", str(written / "report.json")]) == 1
    assert "in its observations: With skin dark" in capsys.readouterr().out


def test_verify_searches_the_other_columns_again_with_the_data(rng, tmp_path, capsys):
    case = classifier(
        rng, lambda row: 0.5 if row["country"] == "c3" else 0.05, lambda k: {"country": f"c{k % 29}"}
    )
    write_report(audited(case, tmp_path), file := tmp_path / "out/report.json")
    command = ["verify", str(file), "--data", str(tmp_path / "data")]
    assert main(command) == 0
    stored = json.loads(file.read_text())
    fired = next(gate for gate in stored["gates"] if gate["id"].endswith("/other-columns"))
    fired |= {"verdict": "pass", "blocks": False, "findings": []}
    for other in (
        path for path in file.parent.iterdir() if path.name not in (file.name, "observations.jsonl")
    ):
        other.unlink()
    file.write_text(json.dumps({**stored, "verdict": "pass"}))
    assert main(command[:2]) == 0
    assert main(command) == 1
    assert "in its observations: With country c3" in capsys.readouterr().out


def test_what_the_outputs_lack_is_named_on_page_one_and_blocks_once_it_has_a_limit(rng, tmp_path):
    write_report(audited(classifier(rng, lambda row: 0.05), tmp_path), tmp_path / "out/report.json")
    page = " ".join(pdf_pages(tmp_path / "out/bias-report.pdf")[0].split())
    assert "Not measured" in page
    assert "no labels for noisy pictures" in page
    (tmp_path / "trust.toml").write_text('[gates]\n"classification/CALIBRATION/ece" = { max = 5 }\n')
    report = evaluate(
        f"outputs:{tmp_path / 'said.csv'}",
        data_root=tmp_path / "data",
        task="classification",
        config=tmp_path / "trust.toml",
    )
    assert list(blocking(report)) == ["CALIBRATION/ece"]


def test_confidences_that_the_baseline_had_may_not_vanish(rng, tmp_path):
    write_report(audited(classifier(rng, lambda row: 0.05), tmp_path), tmp_path / "bare/report.json")
    header, *rows = (tmp_path / "said.csv").read_text().splitlines()
    (tmp_path / "sure.csv").write_text("\n".join([f"{header},confidence", *(f"{row},0.95" for row in rows)]))
    run = partial(evaluate, data_root=tmp_path / "data", task="classification")
    write_report(run(f"outputs:{tmp_path / 'sure.csv'}"), tmp_path / "sure/report.json")
    report = run(f"outputs:{tmp_path / 'said.csv'}", baseline=tmp_path / "sure/report.json")
    assert list(blocking(report)) == ["classification/CALIBRATION/ece"]
