import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.data.language import language_codes, load_language
from pytest_trust.scoring import replies


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<think>no</think>Yes", "Yes"),
        ("<THINKING>\nno\n</THINKING>\n\nYes", "Yes"),
        ("[THINK]no[/THINK]Yes", "Yes"),
        ("the template opened this</think>Yes", "Yes"),
        ("Yes<think>or perhaps", "Yes"),
        ("<think>never closed", ""),
        ("<think>a</think>Yes<think>b</think>", "Yes"),
        ("Yes<end_of_utterance>", "Yes"),
        ("I think 1 < 2", "I think 1 < 2"),
    ],
)
def test_visible_text(reply, expected):
    assert replies.visible_text(reply) == expected


PIECES = [
    "Answer:",
    "(A)",
    "B.",
    "yes",
    "No",
    "or",
    "\n",
    " ",
    "<think>",
    "</think>",
    "二十",
    "one",
    "İ",
    "ß",
    ".",
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    text=st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=10).map("".join),
    choices=st.lists(st.text(max_size=6), min_size=2, max_size=4),
    code=st.sampled_from(language_codes()),
)
def test_any_text_is_read_without_error(text, choices, code):
    language = load_language(code)
    for parsed in (
        replies.parse_yes_no(text, language, choices[0]),
        replies.parse_choice(text, choices, language),
        replies.parse_short(text, language, choices[0]),
    ):
        assert bool(parsed.value) == (parsed.status == "ok")
    assert replies.names_a_person(text, language) in (True, False)
    assert replies.redact(text, ["0123456789"]) == text
