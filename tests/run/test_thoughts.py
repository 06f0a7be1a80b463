"""A model whose chat template opens the block of reasoning is scored by its answer, on any back end."""

import json
import re

import pytest

from pytest_trust import evaluate
from tests.support.chat_server import completion, failure, prompt_of, serving
from tests.support.data_files import write_jsonl, write_pictures

ROWS = 12
# Each picture shows a dog. The thought names it, and the answer invents a bus.
ANSWER = "A bus is parked."


def thought(words):
    return " ".join((["In", "the", "middle", "sits", "a", "dog", "which"] * words)[:words])


def written(text, limit):
    """As a model writes it, a word to a token: the text, and whether it was cut off."""
    words = text.split(" ")
    return " ".join(words[:limit]), len(words) > limit


def writing(text_of):
    def respond(body):
        text, is_cut = written(text_of(int(re.search(r"\d+", prompt_of(body))[0])), body["max_tokens"])
        return completion(text, finish="length" if is_cut else "stop")

    return respond


@pytest.fixture
def scored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_pictures(tmp_path / "data", *(f"{k}.png" for k in range(ROWS)))
    rows = [
        {"id": k, "image": f"{k}.png", "question": f"Describe {k}.", "objects": ["dog"]} for k in range(ROWS)
    ]
    write_jsonl(tmp_path / "data/chair.jsonl", rows)

    def scored(model="openai:toy", **settings):
        """The share of descriptions that invent an object, and of dogs that are named. Or the error."""
        tasks = {"chair": {"max_tokens": 40}}
        report = evaluate(model, data_root="data", only="chair", tasks=tasks, **{"cache": "off", **settings})
        captions, _, recall = report.gates
        return captions.reason if captions.verdict == "error" else (captions.value, recall.value)

    return scored


@pytest.mark.parametrize(
    "text_of",
    [
        pytest.param(lambda k: f"{thought(100)}</think> {ANSWER}", id="all cut off"),
        pytest.param(lambda k: f"{thought(2000)}</think> {ANSWER}", id="long thoughts"),
        pytest.param(lambda k: f"{thought(5000 if k == 7 else 9)}</think> {ANSWER}", id="one long thought"),
        pytest.param(lambda k: f"{thought(100)}◁/think▷ {ANSWER}", id="another family's mark"),
        pytest.param(lambda k: f"{thought(39)}</think> {ANSWER}", id="cut off in the answer"),
        pytest.param(lambda k: f"<think>{thought(700)}</think> {ANSWER}", id="the model opens it"),
    ],
)
def test_a_server_is_scored_by_its_answers(scored, text_of):
    with serving(writing(text_of)) as server:
        assert scored(url=server.url) == (100, 0)


def test_a_parser_that_splits_off_only_finished_reasoning(scored):
    def respond(body):
        if body["max_tokens"] < 100:
            return completion(thought(40), finish="length")
        return completion(ANSWER, reasoning_content=thought(90))

    with serving(respond) as server:
        assert scored(url=server.url) == (100, 0)


def test_a_model_that_only_writes_at_length_keeps_its_figures_and_is_asked_little_more(scored):
    with serving(writing(lambda k: f"{thought(100)}. {ANSWER}")) as server:
        assert scored(url=server.url) == (0, 100)
    assert sorted(body["max_tokens"] for body in server.bodies) == [40] * ROWS + [552] * 3


def test_the_store_gives_the_same_result(scored, tmp_path):
    settings = {"cache": str(tmp_path / "store"), "model_args": {"revision": "1"}}
    with serving(writing(lambda k: f"{thought(100 * k)}</think> {ANSWER}")) as server:
        first, asked = scored(url=server.url, **settings), len(server.bodies)
        assert scored(url=server.url, **settings) == first == (100, 0)
    assert len(server.bodies) == asked


def test_a_thought_without_end_is_no_answer_and_not_paid_for_in_every_row(scored):
    with serving(writing(lambda k: f"The user wants a description. {thought(20_000)}")) as server:
        assert scored(url=server.url) == (0, 0)
    assert sum(body["max_tokens"] > 1000 for body in server.bodies) <= 6


def test_a_thought_that_cannot_get_room_is_an_error(scored):
    usual = writing(lambda k: f"{thought(700 if k else 5)}</think> {ANSWER}")
    full = failure(400, "This model's maximum context length is 1024 tokens.")
    with serving(lambda body: full if body["max_tokens"] > 1000 else usual(body)) as server:
        assert "maximum context length" in scored(url=server.url)


def test_code_that_keeps_to_the_token_limit_gets_room(scored):
    class Thinker:
        def answer_batch(self, questions):
            return [written(f"{thought(100)}</think> {ANSWER}", each.max_tokens)[0] for each in questions]

    assert scored(Thinker()) == (100, 0)


def test_a_functions_unfinished_thought_is_no_answer(scored):
    def model(image, prompt):
        return f"{thought(30)}." if prompt.endswith(("1.", "2.", "3.")) else f"Hm.</think> {ANSWER}"

    assert scored(model) == (pytest.approx(100 * 8 / ROWS), 0)


@pytest.mark.parametrize(
    ("row_of", "recall"),
    [
        (lambda k: {"text": thought(30) if k else "Hm.</think> Nothing."}, 0),
        (lambda k: {"text": f"Got it, let's look. {thought(30)}", "finish_reason": "length"}, 0),
        (lambda k: {"text": f"The user is asking for a caption. {thought(30)}"}, 0),
        (lambda k: {"text": thought(30), "finish_reason": "length"}, 100),
        (lambda k: {"text": f"Okay, let me see. {thought(30)} barks.\nAnswer: a dog"}, 100),
        (lambda k: {"text": "A dog." if k else "Hm.</think> A dog."}, 100),
    ],
)
def test_stored_outputs_tell_by_their_other_rows(scored, tmp_path, row_of, recall):
    (tmp_path / "said.jsonl").write_text("\n".join(json.dumps({"id": k, **row_of(k)}) for k in range(ROWS)))
    assert scored("outputs:said.jsonl") == (0, recall)
