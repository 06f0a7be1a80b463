"""Replies in each provider's own shape, replayed on loopback."""

import base64
import gzip
import io
import json
import random
import threading
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest
from PIL import Image

from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import ModelError
from pytest_trust.models.arguments import fingerprint_of
from pytest_trust.models.endpoint.completion import Completion, Malformed
from pytest_trust.models.endpoint.providers import Complaint
from pytest_trust.models.protocol import Request
from pytest_trust.models.store.answers import StoredModel
from tests.support.asking import ask, open_model, options, replies, request, requests
from tests.support.chat_server import KEY, Handler, Response, answers, completion, failure, prompt_of, serving

AT_ONCE = {"retry-after-ms": "1"}


def gemini(status, message):
    return Response(
        [{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}], status, AT_ONCE
    )


def gemini_limit(period):
    details = [
        {"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "45.8s"},
    ]
    return Response([{"error": {"code": 429, "message": "Over your quota.", "details": details}}], 429)


def anthropic(status, message):
    return Response({"type": "error", "error": {"type": "invalid_request_error", "message": message}}, status)


def tgi(message):
    return Response({"error": f"Input validation error: {message}", "error_type": "validation"}, 422)


def openrouter(status, message, **metadata):
    return Response({"error": {"code": status, "message": message, "metadata": metadata}}, status, AT_ONCE)


def wrapped(response):
    return openrouter(response.status, "Provider returned error", raw=json.dumps(response.body))


def behind_200(response):
    return replace(wrapped(response), status=200)


def fastapi(message, field="messages", quoted=""):
    return Response(
        {"detail": [{"type": "value_error", "loc": ["body", field], "msg": message, "input": quoted}]}, 422
    )


SHAPES = {
    "openai": lambda said: failure(400, said),
    "gemini": lambda said: gemini(400, said),
    "anthropic": lambda said: anthropic(400, said),
    "tgi": tgi,
    "openrouter": lambda said: wrapped(gemini(400, said)),
    "openrouter, begun": lambda said: behind_200(failure(400, said)),
    "fastapi": fastapi,
    "plain text": lambda said: Response(said.encode(), 400),
    "unknown": lambda said: Response({"why": said}, 400),
    "unknown, with a code": lambda said: Response({"type": "about:blank", "title": said}, 400),
    "unknown, begun": lambda said: Response({"error": {"code": 400, "why": said}}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_user_sees_the_servers_words_and_no_key_or_picture(shape):
    said = f"Cannot decode data:image/png;base64,iVBORw0KGgo= for {KEY}, sorry"
    (reply,), server = answers(lambda _: SHAPES[shape](said))
    assert "Cannot decode data:image/png;base64,… for (hidden), sorry" in reply.error
    assert len(server.bodies) == 1


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("said", ['Unknown name "logprobs": Cannot find field.', "Logprobs is not enabled"])
def test_a_refused_field_is_dropped_whatever_the_errors_shape(shape, said):
    answered, server = answers(
        lambda body: SHAPES[shape](said) if "logprobs" in body else completion(), requests(3)
    )
    assert [reply.text for reply in answered] == ["Yes."] * 3
    assert server.bodies[-1]["temperature"] == 0


def test_tgi_gets_five_alternatives():
    def respond(body):
        return (
            tgi("`top_n_tokens` must be >= 0 and <= 5. Given: 20")
            if body["top_logprobs"] > 5
            else completion()
        )

    answered, server = answers(respond, requests(4), concurrency=1)
    assert [reply.text for reply in answered] == ["Yes."] * 4
    assert [body["top_logprobs"] for body in server.bodies] == [20, 5, 5, 5, 5]


@pytest.mark.parametrize(
    "response",
    [
        anthropic(400, "Output blocked by content filtering policy"),
        wrapped(anthropic(400, "Output blocked by content filtering policy")),
        Response({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]}),
        completion(None, finish="PROHIBITED_CONTENT"),
        completion("", finish="SAFETY"),
        Response({"choices": [{"finish_reason": "error", "native_finish_reason": "PROHIBITED_CONTENT"}]}),
        Response({"choices": [{"error": {"code": 502, "message": "PROHIBITED_CONTENT"}}]}),
        failure(400, "We've limited access to this content for safety reasons.", code="invalid_prompt"),
        gemini(400, "The request was blocked: PROHIBITED_CONTENT"),
        openrouter(403, 'toy requires moderation on OpenAI. Your input was flagged for "violence".'),
        Response({"code": "permission-denied", "error": "Content violates usage guidelines."}, 403),
        failure(400, "Input data may contain inappropriate content.", code="data_inspection_failed"),
        Response({"error": {"message": "No.", "innererror": {"code": "ResponsibleAIPolicyViolation"}}}, 400),
        replace(completion("", finish="content_filter"), status=400),
        completion("Sorry, this is blocked.", finish="guardrail_intervened"),
        completion("", finish="sensitive"),
        Response({"promptFeedback": {"blockReason": "SAFETY"}}),
        Response({"detail": "Content Exists Risk"}, 400),
        Response({"error": {"code": 400, "message": "Too risky.", "type": "content_filter"}}, 400),
        failure(400, "敏感内容", code="1301"),
        failure(400, "The image may be sensitive.", code="InputImageSensitiveContentDetected"),
    ],
)
def test_a_filter_is_a_refusal(response):
    (reply,), server = answers(lambda _: response)
    assert (reply.refused, reply.error, len(server.bodies)) == (True, "", 1)


@pytest.mark.parametrize(
    ("response", "prompt"),
    [
        (failure(400, "Bad part: 'A content management policy?'"), "A content management policy?"),
        (failure(400, "Unrecognized request argument: content_filter"), "What?"),
        (fastapi("Field required", quoted="content management policy"), "What?"),
        (Response(b"<html>Stopped by the office content management policy</html>", 400), "What?"),
        (failure(400, "The prompt cannot be empty.", code="invalid_prompt"), "What?"),
        (failure(503, "The filter is down.", code="content_filter"), "What?"),
        (failure(400, "The contents are not filtered", code="content_filter_error"), "What?"),
        (replace(completion("Yes."), status=400), "What?"),
        (replace(completion("", finish="content_filter"), status=503), "What?"),
    ],
)
def test_what_only_sounds_like_a_filter_is_an_error(response, prompt):
    (reply,), _ = answers(lambda _: response, [request(prompt)], retries=0)
    assert (reply.refused, bool(reply.error)) == (False, True)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (openrouter(402, "Insufficient credits."), "no quota or credit left.*Insufficient credits"),
        (behind_200(failure(402, "Top up.")), "no quota or credit left.*Top up"),
        (anthropic(400, "Your credit balance is too low to access the API."), "no quota.*balance is too low"),
        (failure(429, "Check your plan.", code="insufficient_quota"), "no quota.*Check your plan"),
        (gemini(400, "API key not valid. Please pass a valid API key."), "refused the key.*key not valid"),
        (
            failure(401, f"Incorrect key: {KEY[:7]}****{KEY[-4:]}."),
            r"refused the key.*Incorrect key: \(hidden\)\.$",
        ),
        (failure(401, f"Key ****{KEY[-4:]} or {KEY[5:20]}"), r"Key \(hidden\) or \(hidden\)$"),
        (failure(403, "Region not supported"), "Region not supported"),
        (gemini_limit("Day"), "no quota.*PerDay"),
        (failure(404, "This model is only supported in v1/responses."), "only through the Responses API"),
    ],
)
def test_no_credit_or_a_bad_key_stops_the_run_at_once(response, message):
    with serving(lambda _: response) as server, pytest.raises(ModelError, match=message):
        ask("openai:toy", requests(50), url=server.url, concurrency=1, key_env="OPENAI_API_KEY")
    assert len(server.bodies) == 1


@pytest.mark.parametrize(
    "response", [gemini(429, "You exceeded your current quota."), behind_200(failure(502, "Overloaded"))]
)
def test_a_rate_limit_or_a_providers_hiccup_is_retried(response):
    responses = iter([response, completion()])
    (reply,), _ = answers(lambda _: next(responses))
    assert reply.text == "Yes."


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (gemini_limit("Minute"), 45.8),
        (replace(wrapped(gemini_limit("Minute")), headers={}), 45.8),
        (Response({"error": "Slow down."}, 429), 45),
    ],
)
def test_a_rate_limit_is_waited_out(monkeypatch, limit, seconds):
    waits = []
    monkeypatch.setattr("pytest_trust.models.endpoint.client.time", SimpleNamespace(sleep=waits.append))
    (reply,), _ = answers(lambda _: completion() if sum(waits) >= seconds else limit)
    assert (reply.text, sum(waits) < 70) == ("Yes.", True)


def usage(shown, hidden=0):
    return {"prompt_tokens": 300, "completion_tokens": shown, "total_tokens": 300 + shown + hidden}


OUT_OF_ROOM = {
    "gemini": lambda limit: completion("Based on the", finish="length", usage=usage(3, limit - 3)),
    "gemini, no text": lambda limit: Response(
        {"choices": [{"finish_reason": "length"}], "usage": usage(0, limit)}
    ),
    "gpt-5": lambda _: failure(
        400, "Could not finish the message because max_tokens or model output limit was reached."
    ),
    "split off": lambda limit: completion(None, finish="length", reasoning_content="Hm", usage=usage(limit)),
    "in the text": lambda limit: completion("<think>Yes or", finish="length", usage=usage(limit)),
}


def thinker(kind, thinks, context=10**6):
    def respond(body):
        if body["max_tokens"] > context:
            return failure(400, f"This model's maximum context length is {context} tokens.")
        return completion() if body["max_tokens"] > thinks else OUT_OF_ROOM[kind](body["max_tokens"])

    return respond


@pytest.mark.parametrize("kind", OUT_OF_ROOM)
def test_a_model_that_reasons_is_asked_again_once_and_then_starts_with_room(kind):
    answered, server = answers(thinker(kind, 500), requests(5), concurrency=1)
    assert [(reply.text, reply.truncated) for reply in answered] == [("Yes.", False)] * 5
    assert [body["max_tokens"] for body in server.bodies] == [16] + [4112] * 5


@pytest.mark.parametrize(
    ("thinks", "context", "settings", "asked"),
    [
        (5000, 10**6, {}, [16, 4112, 16400]),
        (500, 10**6, {"reasoning_tokens": 100}, [116, 4112]),
        (500, 2000, {}, [16, 4112, 2064, 1040]),
    ],
)
def test_the_room_grows_to_the_thought_and_shrinks_to_the_context(thinks, context, settings, asked):
    (reply,), server = answers(thinker("gemini", thinks, context), **settings)
    assert (reply.text, [body["max_tokens"] for body in server.bodies]) == ("Yes.", asked)


def test_a_thought_that_the_server_cuts_short_is_an_error_and_an_endless_one_is_scored():
    (cut,), _ = answers(thinker("gemini", 5000, context=2000))
    (endless,), _ = answers(thinker("split off", 10**6))
    assert "before the answer" in cut.error
    assert (endless.text, endless.truncated, endless.error) == ("", True, "")


def test_a_plain_reply_that_is_cut_gets_no_room():
    (reply,), server = answers(lambda _: completion("It is a", finish="length", usage=usage(16)))
    assert (reply.text, len(server.bodies)) == ("It is a", 1)


def test_one_request_learns_for_all_that_are_in_flight():
    def respond(body):
        for field in ("max_tokens", "temperature", "logprobs"):
            if field in body:
                return failure(400, f"Unsupported parameter: '{field}' is not supported with this model.")
        return completion() if body["max_completion_tokens"] > 500 else OUT_OF_ROOM["gpt-5"](0)

    answered, server = answers(respond, requests(30))
    assert [reply.text for reply in answered] == ["Yes."] * 30
    assert len(server.bodies) <= 30 + 8 + 4


@pytest.mark.parametrize(("part", "status"), [("head", 200), ("body", 200), ("body", 500)])
def test_a_server_that_drips_does_not_outlast_the_timeout(part, status):
    outcome = []
    asking = threading.Thread(
        target=lambda: outcome.extend(
            answers(lambda _: Response({}, status, drip=part), timeout=1, retries=0)[0]
        ),
        daemon=True,
    )
    asking.start()
    asking.join(60)
    assert "timed out after 1 s" in outcome[0].error


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Response(b"[" * 100_000 + b"]" * 100_000), "nested too deeply"),
        (lambda: Response(b'{"error":' * 100_000 + b"1" + b"}" * 100_000, 400), "HTTP 400"),
        (lambda: completion("x" * 17_000_000), "over the limit of 16 MB"),
        (lambda: failure(500, "x" * 17_000_000), "over the limit of 16 MB"),
        (
            lambda: Response(gzip.compress(b" " * 17_000_000), 200, {"Content-Encoding": "gzip"}),
            "over the limit",
        ),
    ],
)
def test_a_huge_or_deeply_nested_reply_is_an_error_of_its_own(make, message):
    asked = [request("bad"), request("good")]
    (bad, good), server = answers(lambda body: make() if prompt_of(body) == "bad" else completion(), asked)
    assert message in bad.error
    assert (good.text, len(server.bodies)) == ("Yes.", 2)


def test_a_compressed_reply_is_read():
    body = gzip.compress(json.dumps(completion().body).encode())
    (reply,), _ = answers(lambda _: Response(body, 200, {"Content-Encoding": "gzip"}))
    assert reply.text == "Yes."


def test_any_json_is_a_completion_a_complaint_or_malformed():
    draw = random.Random(0)
    keys = (
        "error",
        "choices",
        "message",
        "content",
        "code",
        "usage",
        "total_tokens",
        "finish_reason",
        "logprobs",
    )

    def value(depth):
        kind = draw.randrange(4 if depth else 1)
        if kind == 0:
            return draw.choice([None, True, 0, 402, 1e999, "", "length", "{", '{"error": "no"}'])
        if kind == 1:
            return [value(depth - 1) for _ in range(draw.randrange(3))]
        return {key: value(depth - 1) for key in draw.sample(keys, 4)}

    for _ in range(2000):
        body = json.dumps(value(4)).encode()
        assert Complaint.read(400, body).verdict("").is_final
        with suppress(Malformed):
            assert isinstance(Completion.parse(body), Completion | Complaint)


@dataclass(frozen=True)
class Photograph:
    size: tuple[int, int]
    name: str = "photograph.jpg"

    def load(self):
        coarse = (self.size[0] // 4, self.size[1] // 4)
        grain = Image.frombytes("RGB", coarse, random.Random(0).randbytes(3 * coarse[0] * coarse[1]))
        return grain.resize(self.size).point(lambda level: 96 + level // 4)


def about(*sizes):
    return [Request(str(index), (Photograph(size),), f"{index}?") for index, size in enumerate(sizes)]


def picture_in(body):
    url = body["messages"][0]["content"][0]["image_url"]["url"]
    image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    return image.format, image.size


def limited(limit, refusal):
    return lambda body: refusal if len(json.dumps(body)) > limit else completion(str(picture_in(body)))


TGI_TOO_LARGE = Response(b"Failed to buffer the request body: length limit exceeded", 413)


@pytest.mark.parametrize(
    "refusal",
    [
        TGI_TOO_LARGE,
        anthropic(400, "image exceeds 5 MB maximum: 7340032 bytes"),
        anthropic(400, "At least one of the image dimensions exceed max allowed size: 8000 pixels"),
    ],
)
def test_a_picture_that_is_too_large_is_an_error_and_never_degraded(refusal):
    (large, small), server = answers(limited(600_000, refusal), about((900, 700), (64, 48)), concurrency=1)
    assert "image_format=jpeg, or max_side" in large.error
    assert small.text == str(("PNG", (64, 48)))
    assert {picture_in(body) for body in server.bodies[:-1]} == {("PNG", (900, 700))}


def test_a_picture_is_lossy_or_smaller_as_the_settings_on_the_card_say():
    settings = {"image_format": "jpeg", "max_side": 600}
    answered, _ = answers(limited(10**8, None), about((900, 700), (64, 48)), **settings)
    assert [reply.text for reply in answered] == [str(("JPEG", (600, 467))), str(("JPEG", (64, 48)))]
    assert open_model("openai:toy", options(**settings)).info.settings.items() >= settings.items()


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("unread", [False, True])
def test_a_jpeg_that_is_too_large_as_png_goes_as_it_is_without_its_metadata(
    tmp_path, monkeypatch, progressive, unread
):
    def post(self, post=Handler.do_POST):
        self.send(TGI_TOO_LARGE) if unread and int(self.headers["Content-Length"]) > 600_000 else post(self)

    monkeypatch.setattr(Handler, "do_POST", post)
    path, exif = tmp_path / "a.jpg", Image.Exif()
    exif[315] = "the owner"
    Photograph((900, 700)).load().save(path, exif=exif, comment="the owner", progressive=progressive)
    path.write_bytes(path.read_bytes() + b"the owner")
    picture = FilePicture(path, path.name)
    (reply,), server = answers(limited(600_000, TGI_TOO_LARGE), [Request("0", (picture,), "What?")])
    sent = base64.b64decode(
        server.bodies[-1]["messages"][0]["content"][0]["image_url"]["url"].partition(",")[2]
    )
    assert reply.text == str(("JPEG", (900, 700)))
    assert Image.open(io.BytesIO(sent)).tobytes() == picture.load().tobytes()
    assert b"owner" not in sent


def test_stored_answers_still_serve_except_where_a_reference_was_dropped(tmp_path):
    asked = [
        request("A. <image 1> B. <image 2>", (0, 1)),
        request("See <image 1>."),
        request("What?", (0, 1)),
    ]
    with serving(lambda _: completion()) as server:
        released, current = (open_model("openai:toy", options(url=server.url, revision=1)) for _ in range(2))
        settings = {"confidence": "tokens", "image_format": "png"}
        released.fingerprint = fingerprint_of("openai", server.url, "toy", "1", settings)
        released.layout = lambda request: "in_place"
        for model in (released, current):
            with closing(StoredModel(model, tmp_path, run_token="1")) as store:
                replies(store, asked)
    assert (store.asked, prompt_of(server.bodies[-1])) == (1, asked[0].prompt)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_azures_url_and_key(ending):
    with serving(lambda _: completion()) as server:
        url = f"{server.url}/deployments/toy{ending}?api-version=2025-01-01-preview"
        (reply,) = ask("openai:toy", [request()], url=url, detail="original", key_env="OPENAI_API_KEY")
    ((path, headers),) = server.posts
    assert path == "/v1/deployments/toy/chat/completions?api-version=2025-01-01-preview"
    assert (reply.text, headers["api-key"]) == ("Yes.", KEY)
    assert server.bodies[0]["messages"][0]["content"][0]["image_url"]["detail"] == "original"
