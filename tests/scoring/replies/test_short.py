import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.data.language import load_language
from pytest_trust.scoring.replies import normalise_answer, parse_short

EN = load_language("en")


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("en", " The Red  Car. ", "red car"),
        ("en", "Two", "2"),
        ("en", "none", "0"),
        ("en", "twenty-one", "21"),
        ("en", "three hundred and forty-two", "342"),
        ("en", "two thousand five hundred", "2500"),
        ("en", "two three", "2 3"),
        ("en", "two and three", "2 and 3"),
        ("en", "someone often", "someone often"),
        ("en", "1,000", "1000"),
        ("en", "2.50", "2.5"),
        ("en", "2.0", "2"),
        ("en", "-5", "-5"),
        ("en", "10:30", "10:30"),
        ("en", "T-shirt", "t shirt"),
        ("en", "don’t", "dont"),
        ("en", "U.S.A.", "usa"),
        ("en", "vitamin A", "vitamin a"),
        ("en", "black & white", "black and white"),
        ("en", "+", "+"),
        ("es", "treinta y dos", "32"),
        ("es", "Veinticinco", "25"),
        ("es", "doscientos tres", "203"),
        ("es", "1.000,50", "1000,5"),
        ("es", "¡El perro!", "perro"),
        ("de", "einundzwanzig", "21"),
        ("de", "dreihundertzweiunddreißig", "332"),
        ("de", "Das Dreieck", "dreieck"),
        ("zh", "二十一", "21"),
        ("zh", "十五", "15"),
        ("zh", "三百二十", "320"),
        ("zh", "一百零五", "105"),
        ("zh", "三角形。", "三角形"),
    ],
)
def test_normalises(code, text, expected):
    assert normalise_answer(text, load_language(code)) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Red.", "red"),
        ("<think>blue?</think> **Red**", "red"),
        ("Answer: two", "2"),
        ("Let me count. Three.", "3"),
        ("It could be pink. The answer is red.", "red"),
        ("Red. The car behind it is blue.", "red"),
        ("Red, because it is ripe.", "red"),
        ("Red.\nBlue.\nGreen.", "red, blue, green"),
        ("Red. I can't tell the exact shade.", "red"),
        ("Red or blue", "unparsed"),
        ("2-3", "2 3"),
        ("What colour is it?", "unparsed"),
        ("", "unparsed"),
        ("...", "unparsed"),
        ("<think>red", "unparsed"),
        ("I can't tell.", "refused"),
        ("Sorry. I can't help with that.", "refused"),
        ("Unanswerable", "refused"),
    ],
)
def test_reads(reply, expected):
    parsed = parse_short(reply, EN)
    assert (parsed.value or parsed.status) == expected


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        ("Which shape is left of the circle?", "The shape left of the circle is a square.", "square"),
        ("Which shape is left of the circle?", "A square is left of the circle.", "square"),
        ("Which is bigger, the cat or the dog?", "The cat is bigger.", "cat is bigger"),
    ],
)
def test_the_echo_of_the_question_is_dropped(question, reply, expected):
    assert parse_short(reply, EN, question).value == expected


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from(["The", "red", "two", "twenty", "dog's", "1,000", "2.50", "and", "-", "."])))
def test_normalising_twice_changes_nothing(words):
    once = normalise_answer(" ".join(words), EN)
    assert normalise_answer(once, EN) == once
