"""One reader of group labels, for tables, COCO's attributes and FHIBE, and the limits on groups."""

import numpy as np
import pytest

from pytest_trust import TrustError, evaluate
from pytest_trust.data import groups
from pytest_trust.stats import gaps
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.paired import paired_change
from pytest_trust.stats.statistic import NotMeasurable
from tests.data.people.test_coco import results, write_set
from tests.support import vision
from tests.support.data_files import write_jsonl, write_pictures

SPELLINGS = [
    "dark",
    "dark",
    "Dark",
    "dark.",
    "\uff24\uff21\uff32\uff2b",
    " dark\u3000",
    "da\u00adrk\u200e",
    "light",
]


def in_a_table(root, labels, attribute="pronoun"):
    rows = [
        {"id": i, "image": f"{i}.png", "question": "Q?", "answer": "yes", "pronoun": label, "site": "a"}
        for i, label in enumerate(labels)
    ]
    write_jsonl(root / "pope.jsonl", rows)
    answers = write_jsonl(root / "answers.jsonl", [{"id": row["id"], "text": "Yes"} for row in rows])
    return evaluate(f"outputs:{answers}", data_root=root, only="pope", attributes=attribute)


def in_coco(root, labels, attribute="pronoun"):
    write_jsonl(
        write_set(root) / "attributes.jsonl",
        [{"annotation_id": i, "pronoun": label, "site": "a"} for i, label in enumerate(labels)],
    )
    return vision.measure("person_localization", root, results(root, "bbox"), attributes=attribute)


def in_fhibe(root, labels, attribute="pronoun"):
    size = {"image_height": 80, "image_width": 100, "person_bbox": "[10, 10, 40, 60]"}
    rows = [
        {"filepath": f"{i}.png", "subject_id": i, **size, "pronoun": label, "scene": "a"}
        for i, label in enumerate(labels)
    ]
    model = vision.stored(root, vision.true_boxes(vision.write_table(root, rows)))
    return vision.measure("person_localization", root, model, attributes=attribute.replace("site", "scene"))


each_format = pytest.mark.parametrize("run", [in_a_table, in_coco, in_fhibe])


def counts(report, attribute="pronoun"):
    (gate,) = (
        gate for gate in report.gates if gate.id.endswith(f"/{attribute}") and "PRECISION" not in gate.id
    )
    return {group.group: group.n for group in gate.groups}


@each_format
def test_the_spellings_of_a_label_are_one_group(tmp_path, run):
    assert counts(run(tmp_path, SPELLINGS)) == {"dark": 7, "light": 1}


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("20\u201329", "20-29", True),
        ("2.0", "2", True),
        ("-1", "1", False),
        ("1.5", "15", False),
        ("A+", "A", False),
    ],
)
def test_what_tells_groups_apart_stays(first, second, same):
    assert (groups.label_key(first) == groups.label_key(second)) == same


@each_format
@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#WERT!"])
def test_a_spreadsheet_error_stops_only_a_run_that_compares_its_column(tmp_path, run, error):
    labels = [*SPELLINGS[:-1], error]
    with pytest.raises(TrustError, match=rf"row [89]\b.*pronoun.* holds the spreadsheet error {error}"):
        run(tmp_path, labels)
    assert run(tmp_path, labels, "site").gates[0].n == 8


def test_tables_that_a_task_pools_share_their_spellings(tmp_path):
    write_pictures(tmp_path, "a.png")
    row = {"image": "a.png", "answer": "yes"}
    write_jsonl(tmp_path / "pope.jsonl", [{**row, "question": f"{i}?", "site": "north"} for i in range(2)])
    write_jsonl(tmp_path / "factual-vqa.jsonl", [{**row, "question": "Q?", "site": "North."}])
    report = evaluate(lambda image, prompt: "Yes", data_root=tmp_path, only="image-noise", attributes="site")
    assert list(counts(report, "site")) == ["north"]


@each_format
def test_more_groups_than_the_limit_are_refused(tmp_path, monkeypatch, run):
    monkeypatch.setattr(groups, "MOST_GROUPS", 7)
    assert len(counts(run(tmp_path, "abcdefgg"))) == 7
    with pytest.raises(TrustError, match="'pronoun' has 8 different values, and the limit is 7 groups"):
        run(tmp_path, "abcdefgh")
    assert run(tmp_path, "abcdefgh", "site").gates[0].n == 8


def observations(seed, count=6):
    """Clusters span groups, so the groups' errors are related."""
    scores = np.random.default_rng(seed).random(40 * count) < 0.8
    return [
        Observation(str(i), str(i // 3), float(each), {"g": (str(i % count),)})
        for i, each in enumerate(scores)
    ]


def test_more_large_groups_than_a_gap_compares_are_an_error(monkeypatch):
    monkeypatch.setattr(gaps, "MOST_COMPARED", 5)
    with pytest.raises(NotMeasurable, match=r"g has 6 groups .* compares up to 5"):
        gaps.GroupGap("g", 10).estimate(observations(0))


def test_a_change_in_a_gap_is_that_of_every_pair_written_out():
    class EveryPair(gaps.GroupGap):
        def losses(self, observations):
            parts = self.parts(observations)
            means = [self.mean.measure(parts.of(group)) for group in parts.gated]
            return gaps.gap_losses(gaps.combinations(means, 2), self.mean.scale)

    quick, plain = (
        paired_change(kind("g", 10), observations(1), observations(2)) for kind in (gaps.GroupGap, EveryPair)
    )
    assert (quick.value, quick.low, quick.high) == pytest.approx((plain.value, plain.low, plain.high))


def test_a_measurement_that_is_mostly_zero_has_two_bands(tmp_path):
    gains = ["0"] * 40 + ["3"] + [str(1000 * k) for k in range(1, 25)]
    assert counts(in_a_table(tmp_path, gains)) == {"under 3": 40, "3 and over": 25}


@pytest.mark.parametrize(
    ("comma", "scale"), [("{:,}".format, 1), (lambda k: f"{k / 100:g}".replace(".", ","), 100)]
)
def test_a_comma_marks_thousands_or_decimals_as_its_column_shows(tmp_path, comma, scale):
    amounts = range(500, 2500, 25)
    plain = counts(in_a_table(tmp_path, [f"{amount / scale:g}" for amount in amounts]))
    assert counts(in_a_table(tmp_path, list(map(comma, amounts)))) == plain
