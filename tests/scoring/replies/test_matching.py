import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.data.language import load_language
from pytest_trust.errors import TrustError
from pytest_trust.scoring.replies import equivalence, match_short, pinned

EN = load_language("en")


def score(reply, accepted, code="en", question=""):
    return match_short(reply, accepted, load_language(code), question).score


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(equivalence, "entailment", lambda pairs: pairs and pytest.fail(f"it read {pairs}"))


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        ("Two.", "2", 1),
        ("There are two apples.", "2", 1),
        ("2", "two apples", 1),
        ("I can see a dog sitting on the grass.", "dog", 1),
        ("Apples", "apple", 1),
        ("There are three blue dresses.", "dress", 1),
        ("The image contains 5 chairs arranged in a grid.", "chair", 1),
        ("Grey", "gray", 1),
        ("A red apple", "red", 1),
        ("It's on the left side.", "left", 1),
        ("red, white and blue", "blue, white, red", 1),
        ("Yes, it is.", "yes", 1),
        ("There are no apples.", "0", 1),
        ("two", "three", 0),
        ("There are 12 apples.", "2", 0),
        ("2-3", "2", 0),
        ("More than two.", "2", 0),
        ("several", "3", 0),
        ("red", "blue", 0),
        ("cat", "dog", 0),
        ("left", "right", 0),
        ("under the table", "on the table", 0),
        ("It is not red.", "red", 0),
        ("It isn't a chair.", "chair", 0),
        ("No", "yes", 0),
        ("hot dog", "dog", 0),
        ("chair, table, lamp", "table", 0),
        ("Chair.\nTable.\nLamp.", "chair", 0),
        ("red green blue", "blue", 0),
        ("1 2 3 4", "3", 0),
    ],
)
def test_rules_decide_without_the_model(no_model, reply, answer, expected):
    assert score(reply, [answer]) == expected


@pytest.mark.parametrize("matches", range(11))
def test_ten_answers_give_vqa_accuracy(no_model, matches):
    answers = ["Red"] * matches + ["blue"] * (10 - matches)
    leaving_one_out = [min(1, (answers[:k] + answers[k + 1 :]).count("Red") / 3) for k in range(10)]
    assert score("red", answers) == pytest.approx(sum(leaving_one_out) / 10)


def test_any_of_a_few_accepted_answers_is_right(no_model):
    assert score("couch", ["sofa", "Couch"]) == 1


@settings(derandomize=True, deadline=None, max_examples=60)
@given(said=st.integers(0, 30), right=st.integers(0, 30), form=st.sampled_from(["{}", "There are {} cups."]))
def test_only_the_right_number_matches(said, right, form):
    assert score(form.format(said), [str(right)]) == (said == right)


def test_open_answers_go_to_the_model_at_once_unless_the_row_lists_many(monkeypatch):
    calls = []
    monkeypatch.setattr(equivalence, "entailment", lambda pairs: calls.append(pairs) or [0.99, 0.1])
    answers = [
        ("couch", ("sofa",)),
        ("2", ("2",)),
        ("stool", ("sofa",)),
        ("couch", ("sofa", "settee", "divan")),
    ]
    matches = equivalence.compare_short_answers(
        [equivalence.Answered(*answer, "What is it?") for answer in answers], EN
    )
    assert [match.score for match in matches] == [1, 1, 0, 0]
    assert calls == [
        [(f"Question: What is it? Answer: {said}", "The answer is sofa.") for said in ("couch", "stool")]
    ]


def test_a_model_that_does_not_load_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(pinned, "ENTAILER", pinned.Pinned(str(tmp_path), "main"))
    with pytest.raises(TrustError, match="did not load"):
        score("couch", ["sofa"])


@pytest.mark.real_model
def test_the_real_model_knows_synonyms():
    pairs = [("couch", "sofa"), ("fridge", "refrigerator"), ("chair", "sofa"), ("wine glass", "wine bottle")]
    assert [score(said, [answer], question="What is it?") for said, answer in pairs] == [1, 1, 0, 0]
