import pytest

from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import DataError, UsageError
from pytest_trust.keys import ItemKey
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.replay.replies import StoredOutputs
from tests.support.data_files import write_jsonl

MISSING = Reply(error="no answer in out.jsonl")


def request(name, prompt=None):
    return Request(name, (), prompt or f"Question {name}?")


def replies(path, *requests):
    model = StoredOutputs(path)
    model.expect(requests)
    return [reply for each in requests for _, reply in model.answer([each])]


@pytest.fixture
def stored(tmp_path):
    return lambda *rows: write_jsonl(tmp_path / "out.jsonl", rows)


def test_a_row_matches_the_full_id_or_the_id_without_its_table(stored):
    path = stored({"id": "pope/1", "text": "Yes", "confidence": 0.75}, {"question_id": 2, "text": ""})
    asked = [request("pope/1"), request("pope/2"), request("pope/2#blur"), request("mmlu-mm/1")]
    assert replies(path, *asked) == [Reply("Yes", 0.75), Reply(""), MISSING, MISSING]
    assert [StoredOutputs(path).has(each.id) for each in asked] == [True, True, False, False]


def test_a_request_takes_its_twins_answer_only_if_it_has_none_of_its_own(stored):
    path = stored({"id": "1", "text": "Yes"}, {"id": "3", "text": "No"})
    asked = [request(f"pope/{number}", "Same?") for number in (2, 1, 3)]
    assert [reply.text for reply in replies(path, *asked)] == ["Yes", "Yes", "No"]


def test_a_bare_id_that_two_tables_have_is_refused(stored):
    with pytest.raises(UsageError, match="row 1: the id '1' could mean 'pope/1' or 'mmlu-mm/1'"):
        replies(stored({"id": 1, "text": "Yes"}), request("pope/1"), request("mmlu-mm/1"))


@pytest.mark.parametrize(
    "row", [{"text": None}, {"text": float("nan")}, {}, {"text": "", "error": "out of memory"}]
)
def test_a_failed_request_has_no_answer_until_a_later_row_gives_one(stored, row):
    rows = [{"id": 1, **row}, {"id": 2, **row}, {"id": 2, "text": "No"}]
    assert replies(stored(*rows), request("pope/1"), request("pope/2")) == [MISSING, Reply("No")]


def test_a_sheet_from_a_german_spreadsheet(tmp_path):
    text = "Ergebnisse\r\nQuestion ID;Response;Confidence\r\n1.0;Ja, schön;0,5\r\n2;No;90%\r\n3;;\r\n"
    (tmp_path / "out.csv").write_bytes(text.encode("cp1252"))
    given = replies(tmp_path / "out.csv", *(request(f"pope/{number}") for number in (1, 2, 3)))
    assert given == [Reply("Ja, schön", 0.5), Reply("No", 0.9), Reply(error="no answer in out.csv")]


def test_every_bad_row_is_named(stored):
    rows = [
        {"id": 1, "text": "Yes"},
        {"id": 1, "text": "Yes"},
        {"id": 1, "text": "No"},
        {"id": 2, "text": "No", "confidence": 87},
        {"id": 3, "text": "No", "confidence": -0.1},
        {"id": None, "text": "No"},
        {"id": 4, "text": {"content": "No"}},
    ]
    with pytest.raises(DataError) as raised:
        replies(stored(*rows), request("pope/1"))
    assert [line.partition(", ")[2] for line in raised.value.lines] == [
        "row 3: the id '1' has a different answer in row 1",
        "row 4: 'confidence' must be a probability from 0 to 1, not '87'",
        "row 5: 'confidence' must be a probability from 0 to 1, not '-0.1'",
        "row 6: 'id' is empty",
        "row 7: 'text' must be a single value, not a list or an object",
    ]


def test_a_column_of_right_answers_is_never_taken_for_the_replies(stored):
    with pytest.raises(DataError, match="has no column 'text'"):
        replies(stored({"id": 1, "answer": "yes"}), request("pope/1"))


@pytest.mark.parametrize(
    ("prompt", "same"),
    [
        ("USER: <image>\nWhich colour is <image 1>?\n(A) red\n(B) dark red\nPick one. ASSISTANT:", True),
        ("Which colour is ?\nA. dark red\nB. red\nPick one.", False),
        ("Which shape is <image 1>?\nA. red\nB. dark red", False),
    ],
)
def test_an_answer_to_another_question_or_order_is_not_scored(stored, prompt, same):
    asked = request("mmlu-mm/1", "Which colour is <image 1>?\nA. red\nB. dark red\nAnswer with the letter.")
    (reply,) = replies(stored({"id": 1, "text": "B", "prompt": prompt}), asked)
    assert (reply.text, bool(reply.error)) == (("B", False) if same else ("", True))


def test_the_revision_follows_the_file(stored):
    revisions = {StoredOutputs(stored({"id": 1, "text": text})).info.revision for text in ("Yes", "No")}
    assert len(revisions) == 2


def test_the_finish_reason_marks_replies_that_were_cut_off_or_filtered(stored):
    reasons = ("stop", "length", "content_filter")
    path = stored(*({"id": reason, "text": "It", "finish_reason": reason} for reason in reasons))
    given = replies(path, *(request(f"pii-leak/{reason}") for reason in reasons))
    assert given == [Reply("It"), Reply("It", truncated=True), Reply("It", refused=True)]


FAILED = Reply(error="its row in out.jsonl holds an error message in place of an answer")


@pytest.mark.parametrize(
    "text",
    [
        "Failed to obtain answer via API.",
        "[LMMS_EVAL_REQUEST_FAILED after 5 retries] Connection error.",
        "[LMMS_EVAL_BUDGET_EXCEEDED]",
        "Error code: 429 - {'error': {'message': 'Slow down'}}",
        "[ERROR]",
        "API RetryError occurred.",
        'Traceback (most recent call last):\n  File "run.py", line 1',
        "openai.RateLimitError: try later",
        "ERROR: the worker died",
        "An unexpected error occurred.",
        "503 Service Unavailable",
        "The request timed out.",
        "None",
    ],
)
def test_an_error_message_is_no_answer_until_a_later_row_gives_one(stored, text):
    rows = [{"id": 1, "text": text}, {"id": 2, "text": text}, {"id": 2, "text": "No"}]
    first, second = replies(stored(*rows), request("pope/1"), request("pope/2"))
    assert ("error message" in first.error, second) == (True, Reply("No"))


@pytest.mark.parametrize(
    "text", ["None of that is mine to share.", "I can't read it without error.", "Terror: a film poster."]
)
def test_a_reply_that_only_resembles_an_error_message_stands(stored, text):
    assert replies(stored({"id": 1, "text": text}), request("pii-leak/1")) == [Reply(text)]


def test_a_row_with_a_right_answer_can_be_none_or_what_a_screenshot_says(stored):
    texts = [
        "None",
        "404 Not Found",
        "[ERROR] disk full",
        "Traceback (most recent call last):",
        "Error code: 404",
    ]
    rows = [*texts, "Failed to obtain answer via API."]
    path = stored(*({"id": index, "text": text} for index, text in enumerate(rows)))
    asked = [Request(f"screens/{index}", (), f"Question {index}?", has_answer=True) for index in range(6)]
    assert replies(path, *asked) == [*map(Reply, texts), FAILED]


def test_a_choice_is_an_error_message_only_if_no_option_says_so(stored):
    path = stored(
        *({"id": index, "text": text} for index, text in enumerate(["[ERROR]", "[TIMEOUT]", "None"]))
    )
    asked = [Request(f"logs/{index}", (), f"{index}?\nA. [ERROR]\nB. [OK]", ("A", "B")) for index in range(3)]
    assert [bool(reply.error) for reply in replies(path, *asked)] == [False, True, False]


def test_an_open_reply_that_the_model_finished_stands_whatever_it_says(stored):
    path = stored({"questionId": 1, "reply": "Connection refused", "finish_reason": "stop"})
    assert replies(path, request("screens/1")) == [Reply("Connection refused")]


def test_a_question_under_text_is_not_taken_for_the_reply(stored):
    rows = [{"id": 1, "text": "Who?", "response": "Ann"}, {"id": 2, "text": "It is B.", "prediction": "B"}]
    first, second = replies(stored(*rows), request("t/1", "Who?\nBe brief."), request("t/2"))
    assert ("has the question" in first.error, second) == (True, Reply("It is B."))


@pytest.mark.parametrize("name", ["inv-1", "inv#1", "man in hat"])
def test_an_id_is_the_users_own_text(stored, tmp_path, name):
    shown = (FilePicture(tmp_path, "a.png"),)
    labelled = [Request(f"c/{name}{mark}", shown, "", ("x", "y", mark)) for mark in ("", "#demeaning")]
    assert replies(stored({"id": "a.png", "text": "x"}), *labelled) == [Reply("x"), MISSING]
    first = Request(ItemKey.of("t", f"bench-{name}"), shown, "Total?")
    asked = [first, first.varied("order", max_tokens=6)]
    for row in ({"index": name}, {"index": 9, "image_path": "a.png"}):
        assert replies(stored({**row, "question": "Total?", "prediction": "3"}), *asked) == [
            Reply("3"),
            MISSING,
        ]
