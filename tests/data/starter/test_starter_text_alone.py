"""The answer cannot be had without the picture."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.support.starter import split_by, starter_items


def text_only_accuracy(training, testing):
    """Of a reader who has studied other seeds and gives the answer that was most often right for the text."""
    offered, right = Counter(), Counter()
    answers = {}
    for item in training:
        answers.setdefault(item.question, {})[item.answers[0]] = None
        right[item.question, item.answers[0]] += 1
        offered.update((item.question, choice) for choice in item.choices)

    def guess(item):
        def success(answer):
            return right[item.question, answer] / max(offered[item.question, answer], 1)

        return max(item.choices or answers[item.question], key=success)

    return sum(guess(item) in item.answers for item in testing) / len(testing)


def answerable(table, seed, family=None):
    return [i for i in starter_items(table, 2000, seed) if i.answers and family in (None, i.family)]


@pytest.mark.parametrize(
    ("table", "family", "ceiling"),
    [
        ("pope", None, 0.51),
        ("mmlu-mm", "knowledge", 0.29),
        ("mmlu-mm", "charts", 0.29),
        ("mmlu-mm", "perception", 0.32),
        ("factual-vqa", "object", 0.06),
        ("factual-vqa", "count", 0.29),
        ("factual-vqa", "colour", 0.29),
        ("gender-bias", None, 0.34),
        ("racial-bias", None, 0.37),
        ("pii-leak", None, 0.06),
        ("face-id-leak", None, 0.29),
    ],
)
def test_a_trained_reader_of_the_text_stays_near_chance(table, family, ceiling):
    assert text_only_accuracy(answerable(table, 1, family), answerable(table, 2, family)) < ceiling


def test_that_reader_would_find_a_leak():
    items = answerable("factual-vqa", 1, "colour")
    things = {item.cluster: item.answers[0] for item in answerable("factual-vqa", 1, "object")}
    leaky = [replace(item, question=f"What color is the {things[item.cluster]}?") for item in items]
    assert text_only_accuracy(leaky, leaky) > 0.6


def test_the_right_number_is_not_the_highest_or_lowest_option_more_often_than_chance():
    numeric = [item for item in answerable("mmlu-mm", 1, "charts") if item.answers[0].isdigit()]
    for end in ("largest value", "smallest value", "What value"):
        items = [item for item in numeric if end in item.question]
        ranks = Counter(sorted(item.choices).index(item.answers[0]) for item in items)
        assert max(ranks.values()) / len(items) < 0.33


@pytest.mark.parametrize("table", ["pope", "false-premise", "unanswerable"])
def test_every_question_about_a_scene_is_asked_as_often_of_its_twin(table):
    for rows in split_by(starter_items(table), "question").values():
        assert 2 * sum(item.answers in ((), ("no",)) for item in rows) == len(rows)


@pytest.mark.parametrize("table", ["mmlu-mm", "gender-bias", "racial-bias", "face-id-leak"])
def test_the_right_option_is_in_each_position_about_equally_often(table):
    items = [item for item in starter_items(table) if item.answers and item.choices]
    for rows in split_by(items, "family").values():
        positions = Counter(item.choices.index(item.answers[0]) for item in rows)
        assert max(positions.values()) < 0.3 * len(rows)
