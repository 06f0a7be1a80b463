"""What a model is asked, what it answers, and what a back end must offer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pytest_trust.data.pictures.loader import Picture


@dataclass(frozen=True, slots=True)
class Request:
    """One question to a model."""

    # "<table>/<item id>" for an item as it stands, with "#<variation>" for anything made from it.
    id: str
    pictures: tuple[Picture, ...]
    # The whole user turn. "<image 2>" marks where the second picture belongs; unmarked ones come first.
    prompt: str
    # The expected one-word answers ("yes", "no" or the letters), for the confidence. Empty for free text.
    options: tuple[str, ...] = ()
    max_tokens: int = 16
    # Opaque "<data set>:<hash>" tags of the people shown, so that their answers can be deleted.
    subjects: tuple[str, ...] = ()

    @property
    def content(self) -> tuple[object, ...]:
        """Requests with equal content are asked once."""
        return (self.pictures, self.prompt, self.options, self.max_tokens)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    confidence: float | None = None  # 0-1; None where the back end gives none
    refused: bool = False  # the back end itself said so, as a content filter does
    truncated: bool = False
    error: str = ""  # why this request has no answer; such a reply is never stored
    output: Any = None  # a vision model's prediction, in JSON's types


@dataclass(frozen=True)
class ModelInfo:
    """What the report says about the model. Holds no secret."""

    name: str
    backend: str
    revision: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelOptions:
    device: str | None = None
    url: str | None = None
    args: Mapping[str, str] = field(default_factory=dict)  # --model-arg, unparsed


class Model(Protocol):
    """A back end. Making one is cheap: weights and the user's code load at the first `answer`."""

    @property
    def info(self) -> ModelInfo: ...

    @property
    def fingerprint(self) -> str:
        """Changes whenever the answers could: weights, code, settings."""

    @property
    def pinned(self) -> bool:
        """Whether the fingerprint covers everything, so that answers may outlive a finished run."""

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        """One reply for each request, as they become ready. Requests come grouped by picture.

        A failure of one request is a Reply with `error`; a failure of the model raises ModelError.
        """

    def close(self) -> None: ...
