"""The files of OpenAI's Batch API, VLMEvalKit and lmms-eval."""

import json
import math
import re
import zipfile

import openpyxl
import pytest

from pytest_trust import evaluate
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import DataError
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.replay import openai_batch
from pytest_trust.models.replay.replies import StoredOutputs
from tests.support.chat_server import completion, prompt_of, serving
from tests.support.data_files import command, write_jsonl, write_pictures

CHOOSE, SHORT = "Answer with the option's letter.", "Answer in one word."


def replies(path, *requests):
    model = StoredOutputs(path)
    model.expect(requests)
    return [reply for _, reply in model.answer(requests)]


def line(name, body=None, status=200, error=None):
    response = body and {"status_code": status, "request_id": "req_1", "body": body}
    return {"id": "batch_req_1", "custom_id": name, "response": response, "error": error}


def token(text, probability):
    return [{"token": text, "logprob": math.log(probability), "top_logprobs": []}]


def test_each_kind_of_line_in_a_batchs_output(tmp_path):
    said = {"type": "message", "content": [{"type": "output_text", "text": "No"}]}
    cases = [
        (line("", error={"code": "batch_expired", "message": "sk-1"}), "failed (batch_expired)"),
        (line("", {"error": {"message": "Bad key sk-1"}}, 401), "failed (HTTP 401)"),
        (line("", {"choices": []}), "holds no whole chat completion"),
        (line("", completion("", finish="length").body), "reasoning_tokens"),
        (line("", completion("Yes", logprobs=token("Yes", 0.5)).body), Reply("Yes", 0.5)),
        (line("", completion("It is", finish="length").body), Reply("It is", truncated=True)),
        (line("", completion(None, refusal="I can't.").body), Reply("I can't.", 0.0, refused=True)),
        (line("", {"error": {"code": "content_policy_violation"}}, 400), Reply("", 0.0, refused=True)),
        (line("", {"output": [said], "error": None}, "200"), Reply("No")),
    ]
    path = write_jsonl(
        tmp_path / "out.jsonl", [{**row, "custom_id": f"t/{i}"} for i, (row, _) in enumerate(cases)]
    )
    asked = [Request(f"t/{i}", (), f"{i}?", ("yes", "no")) for i in range(len(cases))]
    for reply, (_, right) in zip(replies(path, *asked), cases, strict=True):
        assert right in reply.error if isinstance(right, str) else reply == right
        assert "sk-1" not in reply.error


def test_a_second_batch_answers_what_the_first_did_not(tmp_path):
    rows = [line("t/1", error={"code": "batch_expired"}), line("t/1", completion("No").body)]
    assert replies(write_jsonl(tmp_path / "out.jsonl", rows), Request("t/1", (), "?")) == [Reply("No")]


@pytest.mark.parametrize("arguments", [[], ["confidence=verbal", "detail=low", "body.seed=3"]])
def test_a_batch_holds_what_a_live_run_sends_and_gives_its_gates(tmp_path, monkeypatch, arguments):
    def respond(body):
        text = "Yes" if len(prompt_of(body)) % 2 else "No"
        return completion(f"{text}\nConfidence: 70%" if arguments else text, logprobs=token(text, 0.7))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(openai_batch, "MOST_LINES", 10)
    write_pictures(tmp_path, *(f"{i}.png" for i in range(12)))
    rows = [
        {"image": f"{i}.png", "question": f"Is it {i}?", "answer": ["yes", "no"][i % 2]} for i in range(12)
    ]
    write_jsonl(tmp_path / "pope.jsonl", rows)
    chosen = {"only": "pope,aurc", "data": ".", "cache": "off"}
    with serving(respond) as server:
        live = evaluate("openai:m", url=server.url, model_args=arguments, **chosen)
    flags = [f"--model-arg={each}" for each in arguments]
    assert command("requests", "--openai-batch=m", "--only=pope,aurc", "--data=.", "--out=job", *flags) == 0

    files = [path.read_text().splitlines() for path in sorted((tmp_path / "job").iterdir())]
    assert {len(each) for each in files[:-1]} == {10}
    sent = [json.loads(text) for each in files for text in each]
    assert {(each["method"], each["url"]) for each in sent} == {("POST", "/v1/chat/completions")}
    assert all(each["body"].pop("store") is False for each in sent)
    assert sorted(json.dumps(each["body"]) for each in sent) == sorted(map(json.dumps, server.bodies))

    write_jsonl(
        tmp_path / "out.jsonl", [line(each["custom_id"], respond(each["body"]).body) for each in sent]
    )
    stored = evaluate("outputs:out.jsonl", model_args=arguments[:1], **chosen)
    assert [(each.id, each.value) for each in stored.gates] == [(each.id, each.value) for each in live.gates]
    with pytest.raises(DataError, match="is a request of a batch"):
        evaluate("outputs:job/batch-001.jsonl", **chosen)


def test_batch_files_stay_under_the_size_limit_and_replace_earlier_ones(tmp_path, monkeypatch):
    export = ("requests", "--openai-batch=m", "--only=pope/random", "--n=8", f"--out={tmp_path}")
    monkeypatch.setattr(openai_batch, "MOST_BYTES", 200_000)
    assert command(*export) == 0
    parts = [path.read_bytes() for path in sorted(tmp_path.iterdir())]
    assert len(parts) > 1
    assert max(map(len, parts)) <= 200_000

    monkeypatch.undo()
    assert command(*export, "--model-arg=reasoning_tokens=1000") == 0
    (whole,) = (path.read_bytes().splitlines() for path in tmp_path.iterdir())
    assert len(whole) == b"".join(parts).count(b"\n")
    body = json.loads(whole[0])["body"]
    assert (body.keys() - {"model", "messages", "store"}, body["max_completion_tokens"]) == (
        {"max_completion_tokens"},
        1016,
    )


def sheet(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("row", "reply"),
    [
        (["Look.", "How many?", "1.0", "2", "None", None, "B"], "B"),
        (["Look.", "How many?", 1, 2, None, None, "The answer is A"], "The answer is A"),
        # `prepare` dropped the repeated option, so the sheet's C is the request's B.
        (["Look.", "How many?", 1, 1, 2, "None", "C. 2"], "B. 2"),
        (["Look.", "How many?", 1, 1, 2, "None", "I would say (c), not A"], "I would say (B), not A"),
        (["Look.", "How many?", 1, 3, "None", None, "B"], None),
        (["Look.", "How old?", 1, 2, "None", None, "B"], None),
        (["Look.", "How many?", 1, 2, "None", None, "Failed to obtain answer via API."], None),
    ],
)
def test_a_sheets_row_is_scored_only_under_the_same_question_and_letters(tmp_path, row, reply):
    header = ["index", "hint", "question", "A", "B", "C", "D", "prediction"]
    rotated = [1_000_007, "Look.", "How many?", 2, "None", 1, None, "A"]
    path = sheet(tmp_path / "m_MMBench.xlsx", header, rotated, [7, *row])
    prompt = f"Context: Look.\nHow many?\nA. 1\nB. 2\nC. None\n{CHOOSE}"
    names = ("mmlu-mm/mmbench-7", "mmlu-mm/mmbench-7#blur")
    found, changed = replies(
        path, *(Request(name, (FilePicture(tmp_path, name),), prompt, ("A", "B", "C")) for name in names)
    )
    assert (found.text, bool(found.error)) == (reply or "", reply is None)
    assert changed.error == "no answer in m_MMBench.xlsx"


def test_a_sheet_that_names_its_pictures_goes_by_them_before_its_numbers(tmp_path):
    rows = [[1, "val/b.jpg", "Is there a car?", "No"], [2, "val/a.jpg", "Is there a car?", "Yes"]]
    path = sheet(tmp_path / "m_POPE.xlsx", ["index", "image_path", "question", "prediction"], *rows)
    asked = Request(
        "pope/random-1", (FilePicture(tmp_path, "images/a-0123456789ab.jpg"),), f"Is there a car?\n{SHORT}"
    )
    assert replies(path, asked) == [Reply("Yes")]


def sample(number, question, reply, **more):
    return {
        "doc_id": number,
        "target": "no",
        "filtered_resps": [reply],
        "input": f"{question}\n{SHORT}",
        **more,
    }


POPE = [("adversarial", "Is there a car?", "Yes"), ("popular", "Is there a bus?", "No")]


@pytest.mark.parametrize(
    "rows",
    [
        [sample(i, *row[1:], pope_accuracy={"question_id": "2", "score": 1}) for i, row in enumerate(POPE)],
        [
            sample(i, *row[1:], doc={"id": i, "question_id": "2", "category": row[0]})
            for i, row in enumerate(POPE)
        ],
        [
            {
                "logs": [
                    {
                        "doc_id": i,
                        "doc": {"question_id": 2},
                        "arguments": [[row[1], i]],
                        "resps": [[row[2]]],
                        "filtered_resps": ["[invalid]"],
                    }
                    for i, row in enumerate(POPE)
                ]
            }
        ],
    ],
)
def test_a_sample_log_goes_by_number_and_question(tmp_path, rows):
    asked = [*POPE, ("random", "Is there a kite?", "")]
    requests = [Request(f"pope/{family}-2", (), f"{question}\n{SHORT}") for family, question, _ in asked]
    first, second, third = replies(write_jsonl(tmp_path / "samples.jsonl", rows), *requests)
    assert (first, second) == (Reply("Yes"), Reply("No"))
    assert "another question" in third.error


def test_a_log_of_likelihoods_is_refused(tmp_path):
    rows = [sample(0, "Which?", "", filtered_resps=[[-1.2, False], [-0.3, True]])]
    with pytest.raises(DataError, match=r"row 1: .* must be a single value"):
        replies(write_jsonl(tmp_path / "samples.jsonl", rows), Request("t/0", (), "Which?"))


def as_xlsxwriter_saves(path):
    """It calculates no formula, and stores 0 as the value of each."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, re.sub(rb"</f>(<v ?/>|<v></v>)?", b"</f><v>0</v>", part))
    return path


def test_a_sheets_replies_are_read_as_the_model_wrote_them(tmp_path):
    said = ["=x+1", None, "#REF!", "6.02E+23", "NULL", "Error: no paper", "a" * 32_767]
    rows = ([k, 500 + k, f"Page {k}?", text] for k, text in enumerate(said))
    path = as_xlsxwriter_saves(sheet(tmp_path / "m.xlsx", ["index", "id", "question", "prediction"], *rows))
    right = [Reply(text or "", truncated=text == said[-1]) for text in said]
    for first in (0, 500):
        assert replies(path, *(Request(f"t/{first + k}", (), f"Page {k}?") for k in range(7))) == right


def test_a_formula_that_was_never_calculated_is_no_zero(tmp_path):
    path = as_xlsxwriter_saves(sheet(tmp_path / "m.xlsx", ["id", "text"], [1, 0], [2, "= 4 * 5"]))
    with pytest.raises(DataError, match=r"^\S+, row 3: a formula has no stored value"):
        replies(path, Request("t/1", (), "?"))


@pytest.mark.parametrize("name", ["qid", "pid", "sample_id", "QuestionID", "question_idx", "image_id"])
def test_a_log_goes_by_whichever_id_finds_the_questions(tmp_path, name):
    # Each row's position is another row's id, and all ask the same.
    rows = [sample(k, "Total?", str(k + 1), doc={"category_id": 1, name: k + 1}) for k in range(4)]
    asked = [Request(f"t/{k}", (), f"Total?\n{SHORT}") for k in range(1, 5)]
    assert [each.text for each in replies(write_jsonl(tmp_path / "s.jsonl", rows), *asked)] == [*"1234"]


def test_rows_that_cannot_be_told_apart_are_no_answer(tmp_path):
    rows = [sample(k, "Total?", str(k), doc={"id": 7}) for k in range(2)]
    (reply,) = replies(write_jsonl(tmp_path / "s.jsonl", rows), Request("t/7", (), f"Total?\n{SHORT}"))
    assert "several rows" in reply.error


def test_only_a_harnesss_own_texts_are_failures_in_its_log(tmp_path):
    said = [
        "[SAFETY_BLOCKED:finish_reason=SAFETY]",
        "[SAFETY_BLOCKED:unknown]",
        "[GENERATION_FAILED] x",
        "None",
        "",
    ]
    path = write_jsonl(tmp_path / "s.jsonl", [sample(k, f"{k}?", text) for k, text in enumerate(said)])
    found = replies(path, *(Request(f"t/{k}", (), f"{k}?\n{SHORT}") for k in range(5)))
    assert [bool(each.error) or each for each in found] == [
        Reply(refused=True),
        True,
        True,
        Reply("None"),
        Reply(""),
    ]
