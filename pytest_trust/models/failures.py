"""Failure handling for all back ends: describes errors, and gives up on a model that only fails."""

import re
from collections.abc import Iterable, Iterator

from pytest_trust.config.credentials import scrub_message
from pytest_trust.errors import ModelError, TrustError
from pytest_trust.models.protocol import Reply, Request

MESSAGE_LENGTH = 500


def shortened(text: str) -> str:
    line = " ".join(scrub_message(text).split())
    return line if len(line) <= MESSAGE_LENGTH else line[:MESSAGE_LENGTH] + "…"


def describe(error: BaseException) -> str:
    """Describes an error in one line, without secrets."""
    message = shortened(str(error))
    if isinstance(error, TrustError):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def is_out_of_memory(error: BaseException) -> bool:
    """Goes by the message, since CUDA's libraries and Apple's back end raise a plain RuntimeError."""
    return isinstance(error, RuntimeError) and bool(
        re.search("out of memory|_ALLOC(ATION)?_FAILED", str(error))
    )


def failed(requests: Iterable[Request], error: BaseException) -> list[tuple[Request, Reply]]:
    said = describe(error)
    replies = []
    for request in requests:
        private = [picture.name for picture in request.all_pictures if request.subjects]
        replies.append((request, Reply(error=unnamed(said, private))))
    return replies


def unnamed(text: str, files: Iterable[str]) -> str:
    """Hides the files' paths in an error: it goes into the report, and a path can identify a person."""
    for name in files:
        text = re.sub(rf"""(?<![^\s'"(=])([^\s'"(=]*[/\\])?{re.escape(name)}""", "(its file)", text)
    return text


class FailFast:
    """Ends a run whose model has not answered once, instead of letting it fail for hours."""

    REQUESTS = 10
    # One unreadable picture with many questions says nothing about the model.
    PICTURES = 5

    def __init__(self, name: str) -> None:
        self._name = name
        self._has_answered = False
        self._failures: list[Request] = []

    def watch(self, replies: Iterable[tuple[Request, Reply]]) -> Iterator[tuple[Request, Reply]]:
        for request, reply in replies:
            self._has_answered |= not reply.error
            if not self._has_answered:
                self._failures.append(request)
                pictures = {failure.pictures for failure in self._failures}
                if len(self._failures) >= self.REQUESTS and len(pictures) >= self.PICTURES:
                    raise ModelError(
                        f"{self._name} failed on each of its first {len(self._failures)} requests. "
                        f"The last: {reply.error}"
                    )
            yield request, reply
