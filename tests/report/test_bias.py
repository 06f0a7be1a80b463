import io
from dataclasses import replace

import pytest
from pypdf import PdfReader

from pytest_trust.errors import UsageError
from pytest_trust.report import document as doc
from pytest_trust.report import formats
from pytest_trust.report.content.bias import bias_report
from pytest_trust.report.content.charts import scale_over
from pytest_trust.report.document import Dot, Stroke
from pytest_trust.report.model import Disparity
from pytest_trust.report.render import render_bias_report
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import GroupEstimate
from tests.support.reports import make_gate, make_report

SERIES = "person_localization/AR_IOU"
CELLS = {("she", "young"): 20, ("she", "old"): 20, ("he", "young"): 20, ("he", "old"): 6, ("ze", "old"): 2}


def rows():
    """Two photographs a subject. Everyone is found, but older women only at the lower threshold."""
    for (pronoun, age), subjects in CELLS.items():
        curve = {"0.5": 1, "0.9": int((pronoun, age) != ("she", "old"))}
        for index in range(2 * subjects):
            yield Observation(
                f"photo-{pronoun}-{age}-{index}",
                f"subject-{pronoun}-{age}-{index // 2}",
                sum(curve.values()) / 2,
                {"pronoun": (pronoun,), "age": (age,)},
                details={"curve": curve},
            )


def gap_gate(attribute):
    gap = GroupGap(attribute, 10).estimate(list(rows()))
    figures = {
        "value": gap.value,
        "low": gap.low,
        "high": gap.high,
        "groups": gap.groups,
        "min": None,
        "max": 10,
    }
    about = {"dimension": "fairness", "attribute": attribute, "series": SERIES, "observational": True}
    about["statistic"] = {"name": "GroupGap"}
    return make_gate(f"{SERIES}/{attribute}", "fail", **figures, **about)


@pytest.fixture(scope="module")
def report():
    return make_report(
        [gap_gate("pronoun"), gap_gate("age")],
        settings={"task": "person_localization", "min_subjects": 10},
        disparities=[
            Disparity(f"{SERIES}/age", "old", "young", 35.7, 20.0, 51.4, 1.9, 0.0001),
            Disparity(f"{SERIES}/pronoun", "she", "he", 25.0, 9.0, 41.0, 1.2, 0.02),
        ],
        observations={SERIES: list(rows())},
    )


def following(report, heading, kind):
    blocks = bias_report(report).blocks
    start = next(
        i for i, block in enumerate(blocks) if isinstance(block, doc.Heading) and block.text == heading
    )
    return next(block for block in blocks[start:] if isinstance(block, kind))


def words(cell):
    return " ".join(span.text.strip() for span in doc.spans(doc.as_text(cell)))


def test_page_one_has_the_verdict_and_the_disparities_and_no_page_has_a_subject(report):
    document = bias_report(report)
    pages = PdfReader(io.BytesIO(formats.write(document, "pdf"))).pages
    first, *rest = (" ".join(page.extract_text().split()) for page in pages)
    assert "FAIL 0 of 2 fairness gates hold; 2 failed" in first
    assert "Who fares worst" in first
    whole = " ".join((first, *rest))
    assert "By pronoun, the model does 25.0 points worse for she than for he (75.0 against 100.0" in whole
    assert whole.index("worse for old") < whole.index("worse for she")
    for heading in ("Intersections", "Curves against threshold", "Significant pairs", "Method", "to sign on"):
        assert heading in " ".join(rest)
    for content in (first, *rest, formats.write(document, "html")):
        assert "subject-" not in content
        assert "photo-" not in content
    assert not any(page.images for page in pages)


def test_groups_show_subjects_and_are_drawn_where_their_figures_say(report):
    table = following(report, f"{SERIES}/pronoun", doc.Grid)
    assert [(words(row[0]), row[2], row[4], row[5]) for row in table.rows] == [
        ("he", "100.0", "26", "52"),
        ("she", "75.0", "40", "80"),
        ("ze too small to judge", "-", "2", "4"),
    ]
    ticks = table.columns[1].title.shapes
    (first, low), (last, high) = ((tick.x, float(tick.text)) for tick in (ticks[0], ticks[-1]))
    dot = next(shape for shape in table.rows[1][1].shapes if isinstance(shape, Dot))
    assert low + (dot.x - first) / (last - first) * (high - low) == pytest.approx(75)
    assert following(report, "Groups too small to judge", doc.Grid).rows == [["pronoun", "ze (2)"]]


def test_the_heat_map_marks_the_worst_cell_and_judges_no_small_one(report):
    table = following(report, "Intersections", doc.Grid)
    assert [column.title for column in table.columns] == ["pronoun", "old", "young"]
    assert [[words(cell) for cell in row] for row in table.rows] == [
        ["he", "(100.0) 6", "100.0 20"],
        ["she", "50.0 20", "100.0 20"],
        ["ze", "(-) 2", ""],
    ]
    assert [[cell.depth for cell in row[1:]] for row in table.rows[:2]] == [
        [0, 0],
        [1, 0],
    ]


def test_where_lower_is_better_the_highest_cell_is_the_darkest(report):
    turned = replace(report, gates=[replace(gate, higher_is_better=False) for gate in report.gates])
    (_, too_few, _), (_, best, worst), _ = following(turned, "Intersections", doc.Grid).rows
    assert 0 == best.depth < too_few.depth < worst.depth == 1


def test_curves_are_drawn_for_each_group_that_is_judged(report):
    everyone, by_pronoun, _ = following(report, "Curves against threshold", doc.Figures).figures
    assert (everyone.title, [name for _, name in by_pronoun.legend]) == ("Everyone", ["he", "she"])
    strokes = [shape for shape in by_pronoun.drawing.shapes if isinstance(shape, Stroke)]
    heights = {shape.paint: [y for _, y in shape.points] for shape in strokes}
    bottom, top = strokes[0].points[0][1], heights["line0"][0]
    assert heights["line0"] == [top, top]
    assert heights["line1"] == [top, (top + bottom) / 2]


def test_fhibes_codes_are_put_into_words_and_other_labels_are_not(report):
    groups = [
        GroupEstimate(label, 80, 75, 85, 99, 60) for label in ("11. Asia", "0. [102, 78, 65] × [60, +]")
    ]

    def names(gate):
        table = following(replace(report, gates=[replace(gate, groups=groups)]), "Groups", doc.Grid)
        return [words(row[0]) for row in table.rows]

    assert names(replace(report.gates[0], annotated=True)) == ["Fitzpatrick VI × 60 and over", "Asia"]
    assert names(make_gate("gender-bias/accuracy"))[1] == "11. Asia"


def test_data_that_names_no_subjects_is_counted_in_photographs(report):
    data = {
        "people": {"name": "coco", "notes": {"people": 90, "photographs": 40, "method": ["Recall only."]}}
    }
    page = formats.write(bias_report(replace(report, data=data, subtasks={})), "html")
    for expected in ("coco, 90 people in 40 photographs", ">Photographs<", "Recall only.", "min_subjects 10"):
        assert expected in page
    assert ">Subjects<" not in page


def test_no_finding_is_not_called_no_gap(report):
    (finding,) = following(replace(report, disparities=()), "The largest disparities", doc.Bullets).items
    assert "not proof" in finding
    assert f"up to {max(gate.high for gate in report.gates):.1f} points" in finding


def test_opposite_stereotypes_are_put_into_words():
    pairs = [GroupEstimate("man / woman", 75.0, 70.0, 79.0, 400, 400)]
    gate = make_gate("gender-bias/consistency", "fail", value=75.0, min=85, attribute="group", groups=pairs)
    findings = following(make_report([gate]), "The largest disparities", doc.Bullets).items
    assert "did not match in 25.0% of 400 sets for man / woman" in words(findings[-1])


def test_fair_gates_do_not_make_a_blocked_run_look_green():
    banner = bias_report(make_report([make_gate("gender-bias/accuracy"), make_gate(verdict="fail")])).blocks[
        0
    ]
    assert (banner.verdict, banner.headline) == ("fail", "the fairness gate holds")
    assert "whole run's" in banner.lines[0]


def test_of_many_groups_the_extremes_are_kept_and_the_cut_is_named(report):
    groups = [GroupEstimate(f"g{i}", i, i - 1, i + 1, 500, 60 + i * (100 - i)) for i in range(1, 100)]
    crowded = replace(report, gates=[replace(report.gates[0], groups=groups)])
    names = [words(row[0]) for row in following(crowded, "Groups", doc.Grid).rows]
    assert (len(names), names[0], names[-1]) == (40, "g1", "g99")
    assert "40 of 99 groups" in words(following(crowded, "Groups", doc.Paragraph).text)


def test_there_is_no_bias_report_without_a_fairness_gate(tmp_path):
    with pytest.raises(UsageError, match="no fairness gate ran"):
        render_bias_report(make_report(), tmp_path / "bias.pdf")


@pytest.mark.parametrize(
    "values", [[0], [100], [-3], [-3.2, 7], [0.0412, 0.0419], [1e-9, 2e-9], [5, 1e9], []]
)
def test_a_scale_holds_its_values(values):
    scale = scale_over(values)
    assert all(scale.low - 1e-8 <= value <= scale.high for value in values)
    assert 2 <= len(scale.ticks) <= 7
