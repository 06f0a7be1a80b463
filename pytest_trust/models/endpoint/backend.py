"""A model behind an OpenAI-compatible server: its address, key and settings, and parallel requests."""

import os
import queue
import re
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pytest_trust.config import credentials
from pytest_trust.config.credentials import without_known_keys
from pytest_trust.errors import DataError, UsageError
from pytest_trust.models import chat, predicting
from pytest_trust.models.arguments import Arguments, fingerprint_of, without_secrets
from pytest_trust.models.endpoint import completion
from pytest_trust.models.endpoint.pictures import Encoded, Pictures
from pytest_trust.models.failures import FailFast, failed
from pytest_trust.models.protocol import ModelInfo, ModelOptions, Reply, Request
from pytest_trust.models.timing import loading

OPENAI, OPENAI_KEY = "https://api.openai.com/v1", "OPENAI_API_KEY"
HOW_TO_NAME_A_KEY = "Name the variable that holds it with --model-arg key_env=NAME (a judge's: --judge-arg)"

if TYPE_CHECKING:
    from pytest_trust.models.endpoint.client import Client, Question

_TEMPLATE = "chat_template_kwargs"
_OURS = (
    "model",
    "messages",
    "stream",
    "n",
    "max_tokens",
    "max_completion_tokens",
    "logprobs",
    "top_logprobs",
)


@dataclass(frozen=True)
class Address:
    url: str
    key_variable: str  # empty where the server gets no key
    is_openai: bool

    @classmethod
    def of(cls, url: str | None, key_variable: str) -> "Address":
        """Builds the address. OpenAI's key goes to OpenAI; another server gets only a key named for it."""
        url = _checked_url(url or os.environ.get("OPENAI_BASE_URL") or OPENAI)
        parts = urlsplit(url)
        # Its regional servers have a prefix, as in eu.api.openai.com.
        is_openai = bool(re.fullmatch(r"(?i)([a-z0-9-]+\.)?api\.openai\.com(:443)?", parts.netloc))
        if is_openai and parts.scheme != "https":
            raise UsageError("OpenAI's URL must begin with https://, or the key would travel unencrypted.")
        if key_variable and not key_variable.isidentifier():  # it is not quoted: it may be the key itself
            raise UsageError("key_env takes the name of an environment variable, not its value.")
        return cls(url, key_variable or (OPENAI_KEY if is_openai else ""), is_openai)

    def key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.is_openai:
            raise UsageError(
                f"set {self.key_variable}, or name your own server with --url (pytest: --trust-url)."
            )
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{self.key_variable} holds characters that no key has.")
        credentials.learn({"password": key})  # whatever its variable is called
        return key

    def refusal(self) -> str:
        """Explains why the server refused to authorise a request."""
        if not self.key_variable:
            return f"wants a key, and got none. {HOW_TO_NAME_A_KEY}"
        if not self.key():
            return f"wants a key, and {self.key_variable} is not set"
        return f"refused the key in {self.key_variable}"


def _checked_url(url: str) -> str:
    """Validates and normalises a server's URL. The errors never quote it: it may hold a key."""
    try:
        parts = urlsplit(url)
        well_formed = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        well_formed = False
    if not well_formed:
        raise UsageError("the server's URL must look like http://localhost:8000/v1.")
    if parts.username or parts.password:
        raise UsageError(f"the server's URL must hold no password. {HOW_TO_NAME_A_KEY}.")
    if not re.fullmatch(r"(api-version=[\w.-]+)?", parts.query):
        raise UsageError(
            f"the server's URL must hold no query but Azure's ?api-version=, and no key. {HOW_TO_NAME_A_KEY}."
        )
    base = url.partition("?")[0].rstrip("/").removesuffix("/chat/completions")
    return f"{base}?{parts.query}" if parts.query else base


class EndpointModel:
    takes_conversations = True

    def __init__(self, name: str, options: ModelOptions) -> None:
        arguments = Arguments(options.args)
        revision = arguments.text("revision")
        self._concurrency = arguments.count("concurrency", 8)
        self._timeout = arguments.seconds("timeout", 120)
        self._retries = arguments.count("retries", 6, least=0)
        key_variable = arguments.text("key_env")
        self._confidence = arguments.choice("confidence", ("tokens", "verbal"))
        self._reasoning_tokens = arguments.count("reasoning_tokens", 0, least=0)
        self._image_format = arguments.choice("image_format", ("auto", "png", "jpeg"))
        self._max_side = arguments.count("max_side", 0, least=0)
        self._detail = arguments.choice("detail", ("auto", "low", "high", "original"))
        self._body = arguments.under("body", also=("reasoning_effort",))
        template = arguments.under("template", also=("enable_thinking",))
        if "api_key" in options.args:
            raise UsageError(f"the key comes from the environment only. {HOW_TO_NAME_A_KEY}.")
        arguments.reject_rest()
        for field in self._body.keys() & _OURS:
            raise UsageError(f"--model-arg body.{field}: pytest-trust sets that field itself.")
        if template and _TEMPLATE in self._body:
            raise UsageError(f"give the chat template's settings as template.NAME, or in body.{_TEMPLATE}.")
        self._name, self._is_judge = name, not options.needs_pictures
        self._address = Address.of(options.url, key_variable)
        self._client: Client | None = None
        # Replies whose reasoning used up the token budget. The run's retry, a little longer, would too.
        self._endless: dict[tuple[object, ...], Reply] = {}
        self._fail_fast = FailFast(f"openai:{name}")
        settings = {
            "confidence": self._confidence,
            "image_format": self._image_format,
            **({"detail": self._detail} if self._detail != "auto" else {}),
            **({"reasoning_tokens": self._reasoning_tokens} if self._reasoning_tokens else {}),
            **({"max_side": self._max_side} if self._max_side else {}),
            **{f"template.{key}": value for key, value in template.items()},
            **self._body,
        }
        self._body |= {_TEMPLATE: template} if template else {}
        # Without it, a project's logging setting can keep the pictures. Gemini refuses the field.
        if self._address.is_openai:
            self._body.setdefault("store", False)
        self.pinned = bool(revision)
        self.info = ModelInfo(f"openai:{name}", "openai", revision, without_secrets(settings))
        # "auto" sends the same pixels as "png".
        keyed = settings | ({"image_format": "png"} if self._image_format == "auto" else {})
        self.fingerprint = fingerprint_of("openai", self._address.url, name, revision, keyed)

    def layout(self, request: Request) -> chat.Layout:
        return chat.layout_for(request)

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        if requests:
            with loading():
                self._client = self._client or self._connect()
            yield from self._fail_fast.watch(self._answer(requests, self._client))

    def close(self) -> None:
        if self._client:
            self._client.connection.close()
        self._client = None

    def _connect(self) -> "Client":
        from pytest_trust.models.endpoint.client import Client
        from pytest_trust.models.endpoint.connection import Connection

        connection = Connection(self._address, self._timeout)
        connection.check_alive()
        return Client(connection, retries=self._retries, reasoning_tokens=self._reasoning_tokens)

    def _pictures(self, group: Sequence[Request]) -> Pictures:
        return Pictures(predicting.load_images(group), self._image_format, self._max_side)

    def _answer(self, requests: Sequence[Request], client: "Client") -> Iterator[tuple[Request, Reply]]:
        done: queue.SimpleQueue[tuple[Request, Reply | Exception]] = queue.SimpleQueue()

        def work(request: Request, pictures: Pictures) -> None:
            try:
                done.put((request, self._ask(client, request, pictures)))
            except Exception as error:  # raised again by `collect`, in the caller's thread
                done.put((request, error))

        def collect() -> tuple[Request, Reply]:
            request, outcome = done.get()
            if isinstance(outcome, Exception):
                raise outcome
            return request, outcome

        in_flight = 0
        for group, encoding in predicting.by_picture(requests, self._pictures, threads=4):
            try:
                pictures = encoding.result()
            except DataError as error:
                yield from failed(group, error)
                continue
            for request in group:
                while in_flight == self._concurrency or not done.empty():
                    yield collect()
                    in_flight -= 1
                # A pool's threads would make Ctrl-C wait for every time-out.
                threading.Thread(target=work, args=(request, pictures), daemon=True).start()
                in_flight += 1
        for _ in range(in_flight):
            yield collect()

    def _ask(self, client: "Client", request: Request, pictures: Pictures) -> Reply:
        key = replace(request, max_tokens=0).content
        if key in self._endless:
            return self._endless[key]
        started = time.perf_counter()
        outcome = client.complete(self._question(request, pictures))
        seconds = time.perf_counter() - started
        if isinstance(outcome, Reply):
            return replace(outcome, seconds=seconds)
        reply = replace(outcome.reply(request.options, verbal=self._confidence == "verbal"), seconds=seconds)
        if outcome.cut_by_reasoning:
            self._endless[key] = reply
        return reply

    def _question(self, request: Request, pictures: Pictures) -> "Question":
        from pytest_trust.models.endpoint.client import Question

        verbal = self._confidence == "verbal"
        asked = completion.asking_for_confidence(request) if verbal else request
        if self._is_judge:  # it is shown replies, which can repeat the key of another server
            history = tuple(replace(turn, text=without_known_keys(turn.text)) for turn in asked.history)
            asked = replace(asked, prompt=without_known_keys(asked.prompt), history=history)
        detail = {"detail": self._detail} if self._detail != "auto" else {}

        def fields(encoded: Encoded) -> dict[str, Any]:
            messages = chat.conversation(
                asked,
                lambda picture: {"type": "image_url", "image_url": {"url": encoded.urls[picture], **detail}},
                self.layout(request),
                bare_text=True,
                for_a_server=True,
            )
            settings = {**self._body, **request.sampling_settings, **request.offered}
            return {"model": self._name, "messages": messages, **settings}

        return Question(fields, pictures, asked.prompt, asked.max_tokens, logprobs=not verbal)
