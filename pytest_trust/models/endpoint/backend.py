"""A model behind an OpenAI-compatible server: its settings, and many requests in flight at once."""

import base64
import io
import os
import queue
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import DataError, UsageError
from pytest_trust.models import prefetch, turns
from pytest_trust.models.arguments import Arguments, fingerprint_of, without_secrets
from pytest_trust.models.endpoint import completion
from pytest_trust.models.failures import FailFast, failed
from pytest_trust.models.protocol import ModelInfo, ModelOptions, Reply, Request

if TYPE_CHECKING:
    from pytest_trust.models.endpoint.client import Client

OPENAI = "https://api.openai.com/v1"
# The room given to a model that turns out to reason, where the user has named none.
REASONING_TOKENS = 4096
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


class EndpointModel:
    def __init__(self, name: str, options: ModelOptions) -> None:
        arguments = Arguments(options.args)
        revision = arguments.text("revision")
        self._concurrency = arguments.count("concurrency", 8)
        self._timeout = arguments.seconds("timeout", 120)
        self._retries = arguments.count("retries", 6, least=0)
        self._key_variable = arguments.text("key_env", "OPENAI_API_KEY")
        self._confidence = arguments.choice("confidence", ("tokens", "verbal"))
        self._reasoning_tokens = arguments.count("reasoning_tokens", 0, least=0)
        self._image_format = arguments.choice("image_format", ("png", "jpeg"))
        self._detail = arguments.choice("detail", ("auto", "low", "high"))
        self._body = arguments.under("body", also=("reasoning_effort",))
        if "api_key" in options.args:
            raise UsageError("the key comes from the environment only: set OPENAI_API_KEY.")
        arguments.reject_rest()
        for field in self._body.keys() & _OURS:
            raise UsageError(f"--model-arg body.{field}: pytest-trust sets that field itself.")
        self._name = name
        self._url = _checked_url(options.url or os.environ.get("OPENAI_BASE_URL") or OPENAI)
        self._client: Client | None = None
        self._fail_fast = FailFast(f"openai:{name}")
        settings = {
            "confidence": self._confidence,
            "image_format": self._image_format,
            **({"detail": self._detail} if self._detail != "auto" else {}),
            **({"reasoning_tokens": self._reasoning_tokens} if self._reasoning_tokens else {}),
            **self._body,
        }
        self.pinned = bool(revision)
        self.info = ModelInfo(f"openai:{name}", "openai", revision, without_secrets(settings))
        self.fingerprint = fingerprint_of("openai", self._url, name, revision, settings)

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        if requests:
            self._client = self._client or self._connect()
            yield from self._fail_fast.watch(self._answer(requests, self._client))

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def _connect(self) -> "Client":
        from pytest_trust.models.endpoint.client import Client

        key = os.environ.get(self._key_variable, "").strip()
        if not key and self._url == OPENAI:
            raise UsageError(
                f"set {self._key_variable}, or name your own server with --url (pytest: --trust-url)."
            )
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{self._key_variable} holds characters that no key has.")
        client = Client(self._url, key, self._key_variable, timeout=self._timeout, retries=self._retries)
        client.check_alive()
        return client

    def _answer(self, requests: Sequence[Request], client: "Client") -> Iterator[tuple[Request, Reply]]:
        done: queue.SimpleQueue[tuple[Request, Reply | Exception]] = queue.SimpleQueue()

        def work(request: Request, pictures: Mapping[Picture, dict[str, Any]]) -> None:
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
        for group, encoding in prefetch.by_picture(requests, self._encode, threads=4):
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

    def _encode(self, group: list[Request]) -> dict[Picture, dict[str, Any]]:
        parts = {}
        for picture, image in prefetch.load_images(group).items():
            file = io.BytesIO()
            image.save(file, self._image_format, compress_level=1, quality=95, subsampling=0)
            url = f"data:image/{self._image_format};base64,{base64.b64encode(file.getvalue()).decode()}"
            detail = {"detail": self._detail} if self._detail != "auto" else {}
            parts[picture] = {"type": "image_url", "image_url": {"url": url, **detail}}
        return parts

    def _ask(self, client: "Client", request: Request, pictures: Mapping[Picture, dict[str, Any]]) -> Reply:
        verbal = self._confidence == "verbal"
        asked = completion.asking_for_confidence(request) if verbal else request
        body = {
            "model": self._name,
            "messages": turns.conversation(asked, pictures.__getitem__),
            **self._body,
        }
        outcome = client.complete(body, asked.max_tokens + self._reasoning_tokens, logprobs=not verbal)
        if (
            isinstance(outcome, completion.Completion)
            and outcome.cut_by_reasoning
            and not self._reasoning_tokens
        ):
            outcome = client.complete(body, asked.max_tokens + REASONING_TOKENS, logprobs=not verbal)
        return outcome if isinstance(outcome, Reply) else outcome.reply(request.options, verbal=verbal)


def _checked_url(url: str) -> str:
    """The URL is never quoted in these errors: it may hold a key."""
    try:
        parts = urlsplit(url)
        well_formed = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        well_formed = False
    if not well_formed:
        raise UsageError("the server's URL must look like http://localhost:8000/v1.")
    if parts.username or parts.password or parts.query:
        raise UsageError(
            "the server's URL must hold no password and no query. Put the key in OPENAI_API_KEY."
        )
    return url.rstrip("/").removesuffix("/chat/completions")
