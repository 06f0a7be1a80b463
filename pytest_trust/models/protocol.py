"""What a model is asked, what it answers, and what a back end must offer."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, astuple, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from pytest_trust.data.anonymity import short_hash
from pytest_trust.data.items import Role
from pytest_trust.data.people.photographs import Box, Photograph
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.data.tags import without_reasoning
from pytest_trust.errors import UsageError
from pytest_trust.keys import ItemKey


@dataclass(frozen=True)
class Output:
    """What a vision model gives for a picture, in place of a reply."""

    name: str  # a model with a method of this name is called through it
    kind: Literal[
        "boxes", "masks", "poses", "parts", "labels", "embedding", "encoding", "enlargement", "class"
    ]
    hub_task: str  # the Hub's name for such models
    label: str = ""  # the class that a detector from the Hub is to find

    @property
    def is_picture(self) -> bool:
        return self.kind in ("encoding", "enlargement")


# A request for it has no prompt, and the classes as its options. The reply's text is the class.
CLASS = Output("classify", "class", "image-classification")


@dataclass(frozen=True, eq=False, slots=True)
class Wanted:
    """What one request asks of a vision model."""

    output: Output
    photograph: Photograph
    boxes: Sequence[Box] | None  # where the people are, if the model is told
    read: Callable[[Any, Photograph], Any]  # checks a result and puts it in JSON's types. Raises ValueError
    depends_on: str  # everything but the pixels that the prediction depends on


@dataclass(frozen=True, slots=True)
class Message:
    """One turn of a conversation."""

    role: Role
    text: str  # "<image 2>" marks where its second picture belongs; unmarked ones come first
    pictures: tuple[Picture, ...] = ()

    @property
    def outline(self) -> tuple[str, str, int]:
        """The message in JSON's types, with the number of its pictures in their place."""
        return self.role, self.text, len(self.pictures)


@dataclass(frozen=True, slots=True)
class Sampling:
    """How a reply is drawn at random. Requests that differ only in `seed` are each asked."""

    temperature: float = 1.0
    top_p: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.temperature > 0 and 0 < self.top_p <= 1):
            raise UsageError("sampling needs a temperature above 0, and a top_p above 0 and at most 1")


@dataclass(frozen=True, slots=True)
class Request:
    """A conversation that ends in a user's turn, with all that it takes to answer."""

    id: str
    # These two are the last turn.
    pictures: tuple[Picture, ...]
    prompt: str
    # The expected one-word answers ("yes", "no" or the letters), for the confidence. Empty for free text.
    options: tuple[str, ...] = ()
    max_tokens: int = 16
    # Opaque "<data set>:<hash>" tags of the people shown, so that their answers can be deleted.
    subjects: tuple[str, ...] = ()
    wanted: Wanted | None = None
    system_prompt: str = ""
    has_answer: bool = False  # its row has a right answer, so a reply that is no answer earns nothing
    options_in_order: bool = True  # False: it is not known which class each score of an array belongs to
    label_kind: Literal["", "tags", "number"] = ""  # what is asked of a classifier, if it is not one class
    history: tuple[Message, ...] = ()  # the turns between the system prompt and the last one
    sampling: Sampling | None = None  # None: always the likeliest token
    tools: str = ""  # those that the model may call, as JSON in OpenAI's layout
    from_a_tool: bool = False  # the last turn is a tool's result, and not the user's

    @property
    def key(self) -> ItemKey:
        return ItemKey.parse(self.id)

    @property
    def messages(self) -> tuple[Message, ...]:
        system = [Message("system", self.system_prompt)] if self.system_prompt else []
        last = Message("tool" if self.from_a_tool else "user", self.prompt, self.pictures)
        return (*system, *self.history, last)

    @property
    def all_pictures(self) -> tuple[Picture, ...]:
        if not self.history:
            return self.pictures
        return tuple(picture for message in self.messages for picture in message.pictures)

    @property
    def sampling_settings(self) -> dict[str, Any]:
        """The settings by OpenAI's names. Each conversation has its own seed, or all would sample alike."""
        if not self.sampling:
            return {}
        said = [(message.text, *(picture.name for picture in message.pictures)) for message in self.messages]
        return {**asdict(self.sampling), "seed": seeded_rank(self.sampling.seed, repr(said)) % 2**31}

    @property
    def offered(self) -> dict[str, Any]:
        """The keyword `tools` for a server or a chat template, if there are any."""
        return {"tools": json.loads(self.tools)} if self.tools else {}

    def ending_in(self, pictures: Sequence[Picture]) -> "Request":
        """Returns the request with these in place of its last pictures. Those of examples come before."""
        every = iter((*self.all_pictures[: len(self.all_pictures) - len(pictures)], *pictures))
        history = [replace(turn, pictures=tuple(islice(every, len(turn.pictures)))) for turn in self.history]
        return replace(self, history=tuple(history), pictures=tuple(every))

    def varied(self, variation: str, **changes: Any) -> "Request":
        """Returns a changed copy, with an id of its own."""
        return replace(self, id=self.key.varied(variation), **changes)

    def followed_by(self, reply: "Reply", prompt: str, **changes: Any) -> "Request":
        """Returns the conversation extended by `reply` and `prompt`. `changes` set its other fields."""
        said = without_reasoning(reply.text).strip()
        history = (*self.history, self.messages[-1], Message("assistant", said))
        # A stored answer goes by id, and must not be taken for one that followed another reply.
        turn = f"turn-{short_hash(said, prompt)[:8]}"
        return self.varied(
            turn, **{"pictures": (), "prompt": prompt, "history": history, "from_a_tool": False, **changes}
        )

    @property
    def output(self) -> Output | None:
        """The kind of vision output that is asked for. None for a reply to a prompt."""
        if self.wanted:
            return self.wanted.output
        return CLASS if (self.options or self.label_kind) and not self.prompt else None

    @property
    def content(self) -> tuple[object, ...]:
        """What identifies the request apart from its id. Requests with equal content are asked once."""
        asked = self.wanted.depends_on if self.wanted else self.prompt
        history = tuple(message.outline for message in self.history)
        # What is not set is left out, so that a new field keeps the keys of stored answers.
        further = filter(
            None, (self.system_prompt, history, self.sampling and astuple(self.sampling), self.label_kind)
        )
        tools = (self.tools, self.from_a_tool) if self.tools or self.from_a_tool else ()
        return (self.all_pictures, asked, self.options, self.max_tokens, *further, *tools)


CHECKPOINTS = ("transformers", "vllm")  # the back ends whose revision is a hash, not just a label
LONGEST_REPLY = 1_000_000  # characters


class Incomplete(dict[str, Any]):
    """A prediction that lacks a part through no fault of the model's. It is used, and not stored."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    confidence: float | None = None  # 0-1; None where the back end gives none
    refused: bool = False  # the back end itself said so, as a content filter does
    truncated: bool = False
    error: str = ""  # why this request has no answer; such a reply is never stored
    output: Any = None  # a vision model's prediction, in JSON's types
    reasoned: bool = False  # the server said so, and may have kept the reasoning out of the text
    from_transcript: bool = False  # the model got the earlier turns as text in its prompt
    # For the tokens after any reasoning, as models/confidence.py lists them. Empty where they are unknown.
    token_probabilities: Sequence[Sequence[float]] = field(default=(), compare=False)
    # Token counts, pictures and reasoning included. Both are 0 where unknown, and for a stored reply.
    prompt_tokens: int = field(default=0, compare=False)
    reply_tokens: int = field(default=0, compare=False)
    seconds: float = field(default=0.0, compare=False)  # that a server took. 0 for any other reply


@dataclass(frozen=True)
class ModelInfo:
    """What the report says about the model. Holds no secret."""

    name: str
    backend: str
    revision: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    # For a custom model: a hash of its code, and the SHA-256 of each file of weights that it names.
    files: Mapping[str, str] = field(default_factory=dict)

    @property
    def recorded(self) -> dict[str, Any]:
        record = {
            "name": self.name,
            "backend": self.backend,
            "revision": self.revision,
            "settings": self.settings,
        }
        return record | ({"files": self.files} if self.files else {})


@dataclass(frozen=True)
class ModelOptions:
    device: str | None = None
    url: str | None = None
    args: Mapping[str, str] = field(default_factory=dict)  # --model-arg, unparsed
    output: Output | None = None  # None: the model replies to prompts
    # Flags given for this run that can act only through this model: "--device", "--model-arg dtype".
    # A config also serves other models, so what it alone sets may go unused.
    meant: Collection[str] = ()
    needs_pictures: bool = True  # False for a judge, which may be a text-only model
    cache: Path | None = None  # the answer store's folder
    threshold: float | None = None  # the least score of a detection that is kept, where the run states one
    tell: Callable[[str], None] = field(default=lambda notice: None, compare=False)  # shows it to the user

    def refuse(self, setting: str, why: str) -> None:
        """Raises UsageError if this run was given `setting`, which cannot act on this model."""
        if setting in self.meant:
            raise UsageError(f"{setting} would change nothing: {why}.")


class Model(Protocol):
    """A back end. Making one is cheap: weights and the user's code load at the first `answer`.

    One that reads a request's `messages` sets `takes_conversations = True`. Any other gets a transcript.
    """

    if TYPE_CHECKING:  # so that a subclass can set them as plain attributes

        @property
        def info(self) -> ModelInfo: ...

        @property
        def fingerprint(self) -> str:
            """Changes whenever the answers could: weights, code, settings."""

        @property
        def pinned(self) -> bool:
            """Whether the fingerprint covers everything, so that answers may outlive a finished run."""

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        """Yields one reply for each request, as they become ready. Requests come grouped by picture.

        A failure of one request is a Reply with `error`; a failure of the model raises ModelError.
        """

    def close(self) -> None: ...


@runtime_checkable
class Replay(Protocol):
    """A model whose results were computed elsewhere. They go by id, need no picture and are not stored."""

    def has(self, request_id: str) -> bool: ...

    def expect(self, requests: Sequence[Request]) -> None:
        """Takes every request of the run, before any is answered. Raises UsageError."""


@runtime_checkable
class SeesTemplate(Protocol):
    """A back end that applies the chat template itself."""

    restores_opening_tag: bool  # a reply starts with any reasoning tag that the template opened


@dataclass(frozen=True)
class Backend:
    """A kind of model, named as `--model PREFIX:NAME`."""

    prefix: str
    open: Callable[[str, ModelOptions], Model]
    _: KW_ONLY
    local: bool = True  # it loads weights, so under xdist one worker runs it
    predicts: bool = False  # it also serves the vision tasks
