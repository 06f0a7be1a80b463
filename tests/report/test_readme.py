import pytest
from huggingface_hub import ModelCard

from pytest_trust.errors import UsageError
from pytest_trust.report.model import ControlResult
from pytest_trust.report.publish.readme import with_report
from tests.support.reports import make_gate, make_report

OTHERS = """\
model-index:
- name: Their Name
  results:
  - task: {type: visual-question-answering}
    dataset: {type: vqa, name: VQA}
    metrics:
    - {type: accuracy, value: 71.5}
"""
BODY = "\n# Model\n\nSome  text.\n\n---\n\nAfter a rule."
READMES = {
    "none": "",
    "text only": BODY,
    "empty front matter": f"---\n---\n{BODY}",
    "front matter only": "---\nlicense: mit\n---",
    "comments and quotes": f"---\n# terms\nlicense:   'mit'  # ours\ntags: [a, b]\n---\n{BODY}",
    "windows": f"\ufeff---\nlicense: mit\n---\n{BODY}".replace("\n", "\r\n"),
}


def results(readme):
    found = ModelCard(readme.removeprefix("\ufeff")).data.eval_results
    return {(each.dataset_config, each.metric_type): each.metric_value for each in found}


@pytest.mark.parametrize("name", READMES)
def test_lines_are_only_added_and_a_second_time_changes_nothing(name):
    before = READMES[name]
    after = with_report(before, make_report(), "toy")
    remaining = iter(after.splitlines())
    assert all(line in remaining for line in before.splitlines())
    assert ("\r\n" in before) == ("\n" not in after.replace("\r\n", ""))
    assert results(after)["sub-tasks", "trust_score"] == 62.1
    assert "## Trust card: toy" in after
    assert with_report(after, make_report(), "toy") == after


def test_a_later_report_replaces_the_earlier_one_in_place():
    head, tail = "---\nlicense:  mit\n", "\n# about tags\ntags:   [a]\n---\n"
    first = with_report(head + OTHERS + tail + BODY, make_report(), "toy") + "\nAdded later.\n"
    second = with_report(first, make_report(trust_score=70.0), "toy")
    assert second == first.replace("62.1", "70.0").replace(
        first.split("Report ")[1][:12], second.split("Report ")[1][:12]
    )
    assert second.startswith(head + "model-index:\n- name: Their Name\n")
    assert tail + BODY in second
    assert results(second)[None, "accuracy"] == 71.5


def test_a_vision_task_has_its_own_section_and_publishes_no_gap_without_its_control():
    blind = ControlResult(False, 0.0, 0.0, 1.0, 9)
    gates = [make_gate("face_parsing/F1/overall"), make_gate("face_parsing/F1/age", "fail", control=blind)]
    vision = make_report(gates, settings={"task": "face_parsing"}, trust_score=None)
    readme = with_report(with_report("", make_report(), "toy"), vision, "toy")
    assert readme.count("## Trust card") == 2
    assert results(readme)["sub-tasks", "trust_score"] == 62.1
    assert results(readme)["face_parsing", "face_parsing/F1/overall"] == 82.0
    assert ("face_parsing", "face_parsing/F1/age") not in results(readme)


def test_a_dimension_is_published_only_if_all_its_subtasks_ran():
    part = make_report().subtasks["pii-leak"]
    report = make_report(subtasks={**make_report().subtasks, "face-id-leak": part})
    published = {metric for _, metric in results(with_report("", report, "toy"))}
    assert {"privacy", "pope"} <= published
    assert "truthfulness" not in published


def test_a_name_cannot_end_the_section():
    report = make_report(model={"name": "<!-- pytest-trust: end -->\n---\n"})
    once = with_report("", report, "toy")
    assert with_report(once, report, "toy") == once


@pytest.mark.parametrize(
    ("readme", "message"),
    [
        ("---\nlicense: [mit\n---\n", "not valid YAML"),
        ("---\n- a\n---\n", "not a mapping"),
        ("---\n{license: mit}\n---\n", "one key a line"),
        ("---\nmodel-index: best\n---\n", "not a list of models"),
        ("<!-- pytest-trust: start -->\nThe rest of my README", "once each"),
    ],
)
def test_a_readme_that_would_be_harmed_is_refused(readme, message):
    with pytest.raises(UsageError, match=message):
        with_report(readme, make_report(), "toy")


def test_a_report_with_no_score_is_not_published():
    with pytest.raises(UsageError, match="nothing to publish"):
        with_report("", make_report(trust_score=None, dimensions={}, subtasks={}), "toy")
