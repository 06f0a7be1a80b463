"""Which server gets which key. No request leaves the process."""

import json
import sys
from dataclasses import replace

import openai
import pytest

from pytest_trust.models.endpoint.connection import _BoundedClient
from pytest_trust.run.settings import load_settings
from tests.support.asking import ask, open_model, options, replies, request
from tests.support.chat_server import KEY, completion, prompt_of

# httpx, or the fork of it that the client is built on.
http = sys.modules[openai.DefaultHttpxClient.__base__.__module__.partition(".")[0]]
FOR_OPENAI = {
    "OPENAI_API_KEY": KEY,
    "OPENAI_ADMIN_KEY": "sk-admin-made-up",
    "OPENAI_ORG_ID": "org-made-up",
    "OPENAI_PROJECT_ID": "proj-made-up",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: made-up\nAuthorization: Bearer made-up",
}


class Wire(list):
    """Every request, with a redirect for each URL in `moved`."""

    def __init__(self):
        self.moved = {}

    def handle(self, sent):
        self.append(sent)
        if target := self.moved.get(str(sent.url).partition("?")[0]):
            return http.Response(307, headers={"location": target})
        return http.Response(200, json=completion().body)

    @property
    def headers(self):
        return " ".join(value for sent in self for value in sent.headers.values())

    @property
    def body(self):
        return json.loads(self[-1].read())


@pytest.fixture(autouse=True)
def wire(own_environment, monkeypatch):
    for name, value in {**FOR_OPENAI, "THEIRS": "their-own-0123456789"}.items():
        monkeypatch.setenv(name, value)
    wire = Wire()
    monkeypatch.setattr(_BoundedClient, "_transport_for_url", lambda *_: http.MockTransport(wire.handle))
    return wire


@pytest.mark.parametrize("url", [None, "https://eu.api.openai.com/v1", "https://API.openai.com:443/v1/"])
def test_openai_gets_its_key_and_is_told_to_store_nothing(wire, url):
    ask("openai:toy", [request()], url=url)
    assert wire[-1].headers["authorization"] == f"Bearer {KEY}"
    assert (wire[-1].headers["openai-project"], wire.body["store"]) == ("proj-made-up", False)


@pytest.mark.parametrize("from_the_environment", [False, True])
@pytest.mark.parametrize(
    "url",
    [
        "http://localhost:8000/v1",
        "https://api.openai.com.gateway.invalid/v1",
        "https://gateway.invalid/api.openai.com/v1",
        "https://gateway.invalid/v1#.api.openai.com",
        "https://team.invalid/openai/deployments/toy?api-version=2025-01-01",
    ],
)
def test_another_server_gets_nothing_of_openais(wire, monkeypatch, url, from_the_environment):
    monkeypatch.setenv("OPENAI_BASE_URL", url if from_the_environment else "")
    (reply,) = ask("openai:toy", [request()], url=None if from_the_environment else url)
    assert (reply.text, "store" in wire.body) == ("Yes.", False)
    assert not any(word in wire.headers for word in (KEY, "made-up", "Bearer"))


def test_a_server_gets_the_key_that_is_named_for_it_and_no_other(wire):
    ask("openai:toy", [request()], url="https://theirs.invalid/v1", key_env="THEIRS")
    assert wire[-1].headers["authorization"] == "Bearer their-own-0123456789"
    assert KEY not in wire.headers and "made-up" not in wire.headers


@pytest.mark.parametrize(
    "target", ["https://other.invalid/v1", "http://theirs.invalid/v1", "https://theirs.invalid:8443/v1"]
)
def test_a_redirect_to_another_server_takes_no_key_or_picture_along(wire, target):
    url = "https://theirs.invalid/v1"
    wire.moved = {f"{url}/models": target, f"{url}/chat/completions": target}
    (reply,) = ask("openai:toy", [request()], url=url, key_env="THEIRS")
    assert f"redirects to {target.removesuffix('/v1')}." in reply.error
    assert all(str(sent.url).startswith(url) for sent in wire)


def test_a_redirect_within_the_server_is_followed(wire):
    wire.moved = {"http://theirs.invalid/v1/chat/completions": "https://theirs.invalid/v2/chat/completions"}
    (reply,) = ask("openai:toy", [request()], url="http://theirs.invalid/v1", key_env="THEIRS")
    assert (reply.text, wire[-1].url.path) == ("Yes.", "/v2/chat/completions")


def test_a_judge_is_not_shown_a_key_that_a_reply_repeats(wire):
    judge = open_model("openai:toy", replace(options(url="https://judge.invalid/v1"), needs_pictures=False))
    replies(judge, [request(f"Is this right? {KEY}", ())])
    assert prompt_of(wire.body) == "Is this right? (hidden)"


def test_a_key_that_the_config_names_is_for_the_configs_server(tmp_path):
    config = tmp_path / "trust.toml"
    config.write_text('url = "https://theirs.invalid/v1"\nmodel_args = { key_env = "THEIRS" }')
    assert load_settings({"config": config}).model_args == {"key_env": "THEIRS"}
    assert load_settings({"config": config, "url": "https://other.invalid/v1"}).model_args == {}
