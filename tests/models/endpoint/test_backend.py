import base64
import io
import itertools
import json
import logging
import math
import socket
import threading
import time
from dataclasses import replace

import pytest
from PIL import Image

from pytest_trust.cli.main import main
from pytest_trust.errors import ModelError, UsageError
from tests.support.asking import Noise, ask, open_model, options, request, requests
from tests.support.chat_server import KEY, Response, answers, completion, failure, prompt_of, serving


def test_the_server_gets_the_same_pixels_in_their_places_and_greedy_settings():
    _, server = answers(lambda _: completion(), [request("Is <image 2> red?", (4, 5), max_tokens=9)])
    (body,) = server.bodies
    first, before, second, after = body.pop("messages")[0]["content"]
    assert (before["text"], after["text"]) == ("Is <image 2>", " red?")
    for part, seed in ((first, 4), (second, 5)):
        sent = Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].partition(",")[2])))
        assert sent.tobytes() == Noise(seed).load().tobytes()
    assert body == {"model": "toy", "max_tokens": 9, "temperature": 0, "logprobs": True, "top_logprobs": 20}


def test_exactly_as_many_requests_as_the_concurrency_are_in_flight():
    together = threading.Barrier(16)
    in_flight, peaks = [], []

    def respond(body):
        in_flight.append(body)
        peaks.append(len(in_flight))
        together.wait(timeout=30)
        in_flight.remove(body)
        return completion(prompt_of(body))

    replies, _ = answers(respond, requests(48), concurrency=16, retries=0)
    assert [reply.text for reply in replies] == [each.prompt for each in requests(48)]
    assert max(peaks) == 16


def test_no_item_is_lost_when_a_tenth_of_the_replies_fail():
    calls = itertools.count()
    faults = itertools.cycle(
        [
            failure(429),
            failure(500),
            replace(completion(), cut=True),
            Response(b'{"choices": [{"mess'),
            Response({"choices": []}),
            completion("half", finish="abort"),
        ]
    )

    def respond(body):
        return next(faults) if next(calls) % 10 == 0 else completion(prompt_of(body))

    replies, server = answers(respond, requests(150), concurrency=16)
    assert [reply.text for reply in replies] == [each.prompt for each in requests(150)]
    assert len(server.bodies) >= 165


def test_retry_after_is_honoured():
    times = []

    def respond(_):
        times.append(time.monotonic())
        return completion() if times[1:] else failure(429, **{"retry-after-ms": None, "Retry-After": "1"})

    (reply,), _ = answers(respond)
    assert reply.text == "Yes."
    assert times[1] - times[0] >= 1


def test_a_request_that_times_out_or_is_rejected_is_an_error_of_its_own():
    release = threading.Event()

    def respond(body):
        if prompt_of(body) == "slow":
            release.wait(30)
        return failure(400, "the image is too large") if prompt_of(body) == "bad" else completion()

    asked = [request("slow"), request("bad"), request("good"), request("unreadable", (-1,))]
    (slow, bad, good, unreadable), _ = answers(respond, asked, timeout=1, retries=0)
    release.set()
    assert "timed out" in slow.error
    assert "too large" in bad.error
    assert "damaged" in unreadable.error
    assert (good.text, good.error) == ("Yes.", "")


@pytest.mark.parametrize(
    "response",
    [
        completion(None, refusal="I can't help with that."),
        completion(None, finish="content_filter"),
        Response({"choices": [{"finish_reason": "content_filter"}]}),
        failure(400, "The prompt was filtered.", code="content_filter"),
        failure(400, "Not allowed by the safety system.", code="content_policy_violation"),
    ],
)
def test_refusals_and_content_filters_are_refusals(response):
    (reply,), _ = answers(lambda _: response)
    assert (reply.refused, reply.error, reply.confidence) == (True, "", 0)


def test_a_truncated_reply_says_so_and_missing_logprobs_give_no_confidence():
    (reply,), server = answers(lambda _: completion("It is a", finish="length"))
    assert (reply.text, reply.truncated, reply.confidence, len(server.bodies)) == ("It is a", True, None, 1)


def test_a_reasoning_model_gets_its_own_fields_and_room_to_think():
    def respond(body):
        for field in ("max_tokens", "temperature", "logprobs"):
            if field in body:
                return failure(400, f"Unsupported parameter: '{field}'", code="unsupported_parameter")
        return completion("", finish="length") if body["max_completion_tokens"] < 500 else completion()

    replies, server = answers(respond, requests(3), concurrency=1, reasoning_effort="low")
    assert [(reply.text, reply.truncated) for reply in replies] == [("Yes.", False)] * 3
    assert sum("max_tokens" in body for body in server.bodies) == 1
    assert server.bodies[-1]["reasoning_effort"] == "low"


def test_the_chat_templates_settings_reach_the_server():
    _, server = answers(lambda _: completion(), enable_thinking="false", **{"template.effort": "low"})
    assert server.bodies[0]["chat_template_kwargs"] == {"enable_thinking": False, "effort": "low"}


def test_an_error_that_only_mentions_a_field_does_not_switch_it_off():
    def respond(body):
        echo = failure(400, "bad image in {'temperature': 0, 'logprobs': true}")
        return echo if prompt_of(body) == "bad" else completion()

    (bad, _), server = answers(respond, [request("bad"), request("good")], concurrency=1)
    assert "bad image" in bad.error
    assert (server.bodies[-1]["temperature"], server.bodies[-1]["top_logprobs"]) == (0, 20)


def test_a_server_that_allows_fewer_alternatives_still_gives_confidences():
    def respond(body):
        if body["top_logprobs"] > 5:
            return failure(400, "top_logprobs must be at most 5")
        return completion("Yes", logprobs=[{"token": "Yes", "logprob": math.log(0.7)}])

    (reply,), _ = answers(respond)
    assert reply.confidence == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("said", "text", "confidence"),
    [
        ("Yes.\nConfidence: 85%", "Yes.", 0.85),
        ("B\n**Confidence:** 0.6", "B", 0.6),
        ("No (confidence: 1%)", "No", 0.01),
        ("Yes.\nConfidence: 250%", "Yes.", None),
        ("Yes.", "Yes.", None),
    ],
)
def test_verbal_confidence_is_asked_for_and_taken_out_of_the_reply(said, text, confidence):
    (reply,), server = answers(lambda _: completion(said), confidence="verbal")
    assert (reply.text, reply.confidence) == (text, confidence)
    assert "Confidence: N%" in prompt_of(server.bodies[0])
    assert "logprobs" not in server.bodies[0]


@pytest.mark.parametrize(
    ("server", "confidence"), [("vllm", 0.9913), ("llamacpp", 0.9895), ("transformers_serve", None)]
)
def test_real_servers_replies(samples, server, confidence):
    body = (samples / "server_replies" / f"{server}_reply.json").read_bytes()
    (reply,), _ = answers(lambda _: Response(body), [request(options=("yes", "no"))])
    assert (reply.text, reply.confidence) == ("Yes.", pytest.approx(confidence, abs=1e-4))


def test_the_end_token_and_split_off_reasoning_are_no_part_of_the_answer():
    pieces = [(b"no", 0.1), (b"\xe7\x8c", 0.8), (b"\xab", 0.5), (b"<|end|>", 0.3)]
    entries = [{"token": "?", "bytes": list(piece), "logprob": math.log(p)} for piece, p in pieces]
    (reply,), _ = answers(lambda _: completion("猫", logprobs=entries, reasoning="no"))
    assert reply.confidence == pytest.approx(0.4)


def test_a_dead_endpoint_fails_without_asking_anything():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match="does not answer"):
            ask("openai:toy", requests(500), url=f"http://127.0.0.1:{reserved.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (failure(401), "wants a key, and got none.*key_env"),
        (failure(404, "The model `toy` does not exist."), "`toy` does not exist"),
        (failure(429, code="insufficient_quota"), "no quota"),
        (failure(502), "in a row|each of its first"),
    ],
)
def test_a_server_that_will_never_answer_ends_the_run_early(response, message):
    with serving(lambda _: response) as server, pytest.raises(ModelError, match=message):
        ask("openai:toy", requests(500), url=server.url, retries=1)
    assert len(server.bodies) < 60


def test_a_server_that_dies_midway_ends_the_run_early():
    calls = itertools.count()
    with (
        serving(lambda _: completion() if next(calls) < 5 else failure(502)) as server,
        pytest.raises(ModelError, match="10 requests in a row"),
    ):
        ask("openai:toy", requests(500), url=server.url, retries=0)
    assert len(server.bodies) < 60


@pytest.mark.parametrize("status", [400, 401, 200])
def test_the_key_reaches_no_output_even_when_the_server_repeats_it(
    tmp_path, monkeypatch, capsys, caplog, status
):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO)
    said = f"Your key is {KEY}"
    with serving(lambda _: completion(said) if status == 200 else failure(status, said)) as server:
        model = ["--model=openai:toy", f"--url={server.url}", "--model-arg=revision=1", "--cache=store"]
        model.append("--model-arg=key_env=OPENAI_API_KEY")
        assert main([*model, "--only=pope", "--n=6", "--out=out/report.json"]) == 1
    assert json.loads((tmp_path / "out" / "report.json").read_text())["model"]["name"] == "openai:toy"
    files = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY not in "".join([*capsys.readouterr(), caplog.text, files.decode("latin-1")])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "localhost:8000"}, "must look like"),
        ({"url": f"http://me:{KEY}@127.0.0.1/v1"}, "no password"),
        ({"url": f"http://127.0.0.1/v1?key={KEY}"}, "no query"),
        ({"api_key": KEY}, "environment only"),
        ({"key_env": KEY}, "not its value"),
        ({"url": "http://api.openai.com/v1"}, "https://"),
        ({"concurency": 4}, "Did you mean 'concurrency'"),
        ({"concurrency": 0}, "from 1 up"),
        ({"timeout": "nan"}, "seconds above 0"),
        ({"body.stream": "true"}, "sets that field itself"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(UsageError, match=message) as raised:
        open_model("openai:toy", options(**settings))
    assert KEY not in str(raised.value)


def test_what_changes_answers_changes_the_fingerprint_and_only_a_revision_pins():
    def model(**settings):
        return open_model("openai:toy", options(**{"url": "http://127.0.0.1:1/v1", **settings}))

    assert model(concurrency=2, timeout=5).fingerprint == model().fingerprint
    changes = [
        {},
        {"revision": 2},
        {"confidence": "verbal"},
        {"url": "http://127.0.0.1:2/v1"},
        {"body.seed": 1},
        {"max_side": 512},
        {"enable_thinking": "false"},
    ]
    assert len({model(**change).fingerprint for change in changes}) == len(changes)
    assert (model().pinned, model(revision=2).pinned) == (False, True)
    assert model(confidence="verbal").info.settings["confidence"] == "verbal"
