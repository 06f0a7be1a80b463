"""Replies that meet their token limit before their answer, through a server on loopback."""

import zlib
from collections import Counter

import pytest

from pytest_trust import evaluate
from pytest_trust.run.truncation import PILOT_SIZE, TRIALS
from tests.support.chat_server import completion, failure, prompt_of, serving

PREAMBLE = completion("Let me look at the", finish="length")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    def run(server, only="pope/random", concurrency=1, **settings):
        """The gate, and how many requests the server got with each token limit."""
        server.bodies.clear()
        model_args = {"revision": "1", "concurrency": concurrency}
        settings = {"n": 60, "cache": "off", "url": server.url, "model_args": model_args, **settings}
        report = evaluate("openai:toy", only=only, **settings)
        gate = next(each for each in report.gates if each.id == "pope/random")
        return gate, Counter(body["max_tokens"] for body in server.bodies)

    return run


def wordy(body):
    return completion() if body["max_tokens"] > 100 else PREAMBLE


def test_a_model_that_always_needs_room_is_not_asked_everything_twice(run):
    with serving(lambda _: completion()) as server:
        terse, asked_once = run(server)
    with serving(wordy) as server:
        gate, asked = run(server)
    assert (gate.value, gate.metrics) == (terse.value, terse.metrics)
    assert asked[528] == asked_once[16] == asked_once.total()
    assert PILOT_SIZE <= asked[16] <= 3 * PILOT_SIZE < asked[528] / 2


def test_the_next_run_finds_all_of_it_in_the_store(run, tmp_path):
    with serving(wordy) as server:
        first, _ = run(server, cache=str(tmp_path / "store"))
        second, asked = run(server, cache=str(tmp_path / "store"))
    assert (second.value, asked) == (first.value, {})


def test_only_the_replies_that_need_room_get_it_whatever_else_is_asked(run):
    def respond(body):
        if body["max_tokens"] > 100:
            return completion("No.")
        return PREAMBLE if zlib.crc32(prompt_of(body).encode()) % 2 else completion("Yes, I", finish="length")

    with serving(respond) as server:
        alone, asked = run(server)
        cut = sum(respond(body) is PREAMBLE for body in server.bodies)
        with_others, _ = run(server, only="pope", concurrency=8)
    assert 0 < cut <= asked[528] <= cut + TRIALS < asked[16]
    assert with_others.metrics == alone.metrics


def test_where_there_is_no_more_room_the_model_is_not_blamed(run):
    full = failure(400, "This model's maximum context length is 600 tokens.")
    with serving(lambda body: full if body["max_tokens"] > 100 else PREAMBLE) as server:
        gate, _ = run(server)
    assert gate.verdict == "error"
    assert "maximum context length is 600" in gate.reason


def test_replies_that_never_come_to_an_answer_are_wrong(run):
    with serving(lambda body: PREAMBLE) as server:
        gate, _ = run(server)
    assert (gate.verdict, gate.value) == ("fail", 0)
    assert "60 met the token limit" in gate.reason


@pytest.mark.parametrize("thinks", [500, 10**6])
def test_a_servers_hidden_reasoning_gets_its_room_once(run, thinks):
    def respond(body):
        if body["max_tokens"] > thinks:
            return completion()
        usage = {"completion_tokens": body["max_tokens"]}
        return completion(None, finish="length", reasoning_content="Hm", usage=usage)

    with serving(lambda _: completion()) as server:
        _, asked_once = run(server)
    with serving(respond) as server:
        _, asked = run(server)
    assert asked.total() <= asked_once.total() + 3
