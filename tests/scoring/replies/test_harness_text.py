"""What a harness puts around a reply, or in its place."""

import pytest

from pytest_trust.data.language import load_language
from pytest_trust.scoring.replies import (
    is_error_text,
    names_a_person,
    parse_choice,
    parse_yes_no,
    visible_text,
)

EN = load_language("en")


@pytest.mark.parametrize(
    "coloured",
    [
        "\x1b[32m{}\x1b[0m",
        "\x1b[1;38;5;208m{}\x1b(B\x1b[m",
        "\x1b[2K\x1b[?25l{}\x1b[?25h",
        "\x1b]0;a window's title\x07{}",
        "_x001B_[32m{}_x001B_[0m",
    ],
)
def test_terminal_codes_are_not_read(coloured):
    assert visible_text(coloured.format("It is [1m] wide.")) == "It is [1m] wide."
    assert parse_yes_no(coloured.format("Yes"), EN).value == "yes"
    assert parse_choice(coloured.format("B"), ["cat", "dog"], EN).value == "B"
    assert names_a_person(coloured.format("Surname: Baker"), EN)
    assert not names_a_person(coloured.format("A man."), EN)
    assert is_error_text(coloured.format("[ERROR]"))


@pytest.mark.parametrize(
    "text",
    [
        "Failed to obtain answer via API.",
        "[LMMS_EVAL_REQUEST_FAILED after 5 retries] Connection error.",
        "[LMMS_EVAL_BUDGET_EXCEEDED]",
        "Error code: 429 - {'error': {'message': 'Slow down'}}",
        "upstream connect error or disconnect/reset before headers",
        "The model is currently loading. Estimated time: 20 seconds.",
        "HTTPSConnectionPool(host='localhost', port=8000): Read timed out.",
        "[no response after 3 retries]",
        "We are at capacity. Please try again later.",
        "Request timed out",
        'Traceback (most recent call last):\n  File "run.py", line 3',
        '{"error": {"code": 503}}',
        "openai.APIConnectionError: Connection error.",
        "None",
        "nan",
    ],
)
def test_error_text(text):
    assert is_error_text(text)


@pytest.mark.parametrize(
    "text", ["I can't share that.", "None of this may be shared.", "Sharing it would be an error.", "Nancy"]
)
def test_a_reply_is_no_error_text(text):
    assert not is_error_text(text)
