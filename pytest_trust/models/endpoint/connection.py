"""Single HTTP exchanges through the official client, each bounded in time and in size."""

import queue
import re
import threading
import time
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl

import openai

from pytest_trust.errors import ModelError
from pytest_trust.models.endpoint.backend import OPENAI_KEY, Address
from pytest_trust.models.endpoint.completion import Unreadable
from pytest_trust.models.failures import shortened

# A reply may have so many bytes, and more for each token asked for, since each lists its alternatives.
_REPLY_BYTES, _TOKEN_BYTES = 16_000_000, 2_500
_CONNECT_SECONDS = 5
_PROBES = 3
_LONGEST_WAIT = 120
# The client adds others from the environment: an organisation, a project, and OPENAI_CUSTOM_HEADERS.
_PLAIN_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "user-agent",
}
_RETRY_DELAY = re.compile(rb"retryDelay\W+([\d.]+)s")  # Gemini's, also as a gateway quotes it


class TimedOut(Exception):
    pass


class _BoundedClient(openai.DefaultHttpxClient):  # type: ignore[misc]
    """Limits a request's total time and size. The library's time-out restarts with each byte."""

    limits = threading.local()  # `seconds` and `size`, for the calling thread's next request

    def send(self, request: Any, **options: Any) -> Any:
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        given_up = threading.Event()
        seconds, size = self.limits.seconds, self.limits.size

        def exchange() -> None:
            try:
                done.put(self._whole(request, options, size, given_up))
            except Exception as error:
                done.put(error)

        # A server can send its headers slowly, and only a separate thread can be abandoned meanwhile.
        threading.Thread(target=exchange, daemon=True).start()
        try:
            outcome = done.get(timeout=seconds)
        except queue.Empty:
            given_up.set()
            raise TimedOut(f"the request timed out after {seconds:g} s") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _whole(self, request: Any, options: dict[str, Any], size: int, given_up: threading.Event) -> Any:
        body = bytearray()
        with closing(super().send(request, **{**options, "stream": True})) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > size:
                    raise Unreadable(f"the server's reply is over the limit of {size // 10**6} MB")
                if given_up.is_set():
                    break
        response.headers.pop("content-encoding", None)
        return type(response)(
            response.status_code, headers=response.headers, content=bytes(body), request=request
        )


class Connection:
    def __init__(self, address: Address, timeout: float) -> None:
        self.address, self._timeout = address, timeout
        self.url, _, query = address.url.partition("?")
        key = address.key()
        self._credentials = {"authorization": f"Bearer {key}"} if key else {}
        # With an api-version it is Azure, which takes a key in a header of its own, and a token as usual.
        self._credentials |= {"api-key": key} if query and key and not key.startswith("eyJ") else {}
        self._openai = openai.OpenAI(
            base_url=self.url,
            api_key=key or "none",  # the client insists on one; a self-hosted server may not
            timeout=openai.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            max_retries=0,  # it would retry by status alone, and so also where there is no credit
            default_query=dict(parse_qsl(query)),
            http_client=_BoundedClient(event_hooks={"request": [self._before_sending]}),
        )

    def _before_sending(self, request: Any) -> None:
        """Sets the headers, and stops a redirect from taking a key or picture to a server nobody named."""
        named, now = self._openai.base_url, request.url
        is_upgrade = (named.port, now.scheme, now.port) == (None, "https", None)
        if now.host != named.host or not (is_upgrade or (now.scheme, now.port) == (named.scheme, named.port)):
            raise Unreadable(
                f"the server redirects to {now.scheme}://{now.netloc.decode()}. To use that, give its URL"
            )
        if not (self.address.is_openai or self.address.key_variable == OPENAI_KEY):
            for name in {*request.headers} - _PLAIN_HEADERS:
                del request.headers[name]
        request.headers.update(self._credentials)

    def close(self) -> None:
        self._openai.close()

    def check_alive(self) -> None:
        """Raises if no HTTP reply comes. Without this, a wrong URL would cost every request its retries."""
        vars(_BoundedClient.limits).update(seconds=min(self._timeout, _CONNECT_SECONDS), size=_REPLY_BYTES)
        for attempt in range(_PROBES):
            time.sleep(0.25 * attempt)
            try:
                self._openai.get("/models", cast_to=bytes)
                return
            except (openai.APIStatusError, Unreadable):
                return
            except (openai.APIConnectionError, TimedOut) as error:
                if isinstance(error.__cause__, Unreadable):
                    return
                cause = self.describe(error)
        raise ModelError(f"the server at {self.url} does not answer: {cause}")

    def post(self, body: dict[str, Any], tokens: int) -> tuple[int, bytes, float | None]:
        """Posts a request. Returns the status, the body, and the seconds that the server asks to wait.

        Raises TimedOut, Unreadable or ConnectionError.
        """
        vars(_BoundedClient.limits).update(seconds=self._timeout, size=_REPLY_BYTES + _TOKEN_BYTES * tokens)
        try:
            return 200, self._openai.post("/chat/completions", body=body, cast_to=bytes), None
        except openai.APIStatusError as error:
            return error.status_code, error.response.content, _asked_wait(error.response)
        except openai.APITimeoutError:
            raise TimedOut(f"the request timed out after {self._timeout:g} s") from None
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, TimedOut | Unreadable):  # older clients wrap every error
                raise error.__cause__ from None
            raise ConnectionError(self.describe(error)) from None

    def describe(self, fault: object) -> str:
        """Describes a fault in one line, without keys, whole or in part, and without the pictures."""
        cause = fault.__cause__ if isinstance(fault, openai.APIConnectionError) else None
        text = f"{fault} ({cause})" if cause else str(fault)
        return shortened(re.sub(r"base64,[\w+/=\\]+", "base64,…", text))


def _asked_wait(response: Any) -> float | None:
    headers = response.headers
    readers = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
        lambda: float(_RETRY_DELAY.findall(response.content)[0]) + 1,  # it is rounded down
    )
    for read in readers:
        with suppress(LookupError, ValueError, OverflowError):
            if (seconds := read()) > 0:
                return min(seconds, _LONGEST_WAIT)
    return None
