"""A custom vision-language model: a function of an image and a prompt, or an object with such a method."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from PIL import Image

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import DataError, ModelError, UsageError
from pytest_trust.models import chat, predicting
from pytest_trust.models.custom.base import CustomModel, parameters_of
from pytest_trust.models.custom.code import UserCodeError
from pytest_trust.models.failures import failed
from pytest_trust.models.protocol import Reply, Request

BATCH_METHOD = "answer_batch"
SYSTEM_PROMPT, MESSAGES, SAMPLING, TOOLS = "system_prompt", "messages", "sampling", "tools"
_SETTINGS = (SYSTEM_PROMPT, SAMPLING, TOOLS)  # a function gets those that it names


class Question:
    """One question for `answer_batch`, which must return a reply to each.

    `images` and `prompt` hold any earlier turns as a transcript, and `messages` holds them as they are.
    """

    def __init__(self, request: Request, images: Mapping[Picture, Image.Image]) -> None:
        self._request = request
        # Copies, because `thumbnail` and drawing change an image in place.
        self._images = {picture: images[picture].copy() for picture in request.all_pictures}
        transcript = chat.as_transcript(request)
        self.id, self.prompt = str(request.id), transcript.prompt
        self.images = [self._images[picture] for picture in transcript.pictures]
        self.options, self.max_tokens = request.options, request.max_tokens
        self.system_prompt, self.sampling = request.system_prompt, request.sampling_settings
        self.tools = request.offered.get(TOOLS, [])

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        return chat.conversation(
            self._request, lambda picture: {"type": "image", "image": self._images[picture]}
        )

    @property
    def was_a_transcript(self) -> bool:
        """Whether there were earlier turns and the model has not read `messages`."""
        return bool(self._request.history) and MESSAGES not in vars(self)

    def arguments(self, parameters: Mapping[str, inspect.Parameter]) -> dict[str, Any]:
        """Returns the arguments, by name, for a function that has these parameters."""
        images, prompt = self.images, self.prompt
        extra = {
            name: getattr(self, name)
            for name in _SETTINGS
            if name in parameters
            and (getattr(self, name) or parameters[name].default is inspect.Parameter.empty)
        }
        if MESSAGES in parameters:
            images = [self._images[picture] for picture in self._request.pictures]
            prompt = self._request.prompt
            extra[MESSAGES] = self.messages
        return {"image": images[0] if len(images) == 1 else images or None, "prompt": prompt, **extra}


class FunctionModel(CustomModel):
    kind, usual_batch_size = "function", 16
    takes_conversations = _takes_system_prompt = _takes_tools = True

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        if requests:
            self._call = self._call or self._load()
            if not self._takes_system_prompt and any(request.system_prompt for request in requests):
                raise UsageError(
                    f"a system prompt is set, and {self._code.name} has no parameter for it. "
                    f'Give it one: {SYSTEM_PROMPT}="".'
                )
            if not self._takes_tools and any(request.tools for request in requests):
                raise UsageError(
                    f"the rows offer tools, and {self._code.name} has no parameter for them. "
                    f"Give it one: {TOOLS}=()."
                )
            yield from self._fail_fast.watch(self._answer(requests, self._call))

    def _load(self) -> Callable[[list[Question]], Any]:
        model = self._code.load()
        if inspect.isclass(model):
            model = self._code.create(self._keywords(model))
        elif target := getattr(model, BATCH_METHOD, None):
            target = partial(target, **self._keywords(target, "questions"))
            self._refuse_unused(batches=True)
            return target
        elif callable(model):
            positional, named = _call_form(model)
            stand_ins = partial(model, **dict.fromkeys(named))
            model = partial(model, **self._keywords(stand_ins, *positional))
        if target := getattr(model, BATCH_METHOD, None):
            self._refuse_unused(batches=True)
            return target  # type: ignore[no-any-return]
        if not callable(model):
            raise UsageError(f"{self._code.name} is neither a function nor an object with {BATCH_METHOD}().")
        self._refuse_unused(batches=False)
        self._batch_size = 1
        parameters, (positional, _) = parameters_of(model), _call_form(model)
        self._takes_system_prompt = SYSTEM_PROMPT in parameters or MESSAGES in parameters
        self._takes_tools = TOOLS in parameters

        def ask(question: Question) -> Any:
            values = question.arguments(parameters)
            leading = [values.pop(name) for name in positional]
            keywords = {name: value for name, value in values.items() if name in parameters}
            return self._awaited(model(*leading, **keywords))

        return lambda questions: [ask(questions[0])]

    def _answer(
        self, requests: Sequence[Request], ask: Callable[[list[Question]], Any]
    ) -> Iterator[tuple[Request, Reply]]:
        batch: list[tuple[Request, Mapping[Picture, Image.Image]]] = []
        for group, loading in predicting.by_picture(requests, predicting.load_images):
            try:
                images = loading.result()
            except DataError as error:
                yield from failed(group, error)
                continue
            for request in group:
                batch.append((request, images))
                if len(batch) == self._batch_size:
                    yield from self._answer_batch(batch, ask)
                    batch = []
        if batch:
            yield from self._answer_batch(batch, ask)

    def _answer_batch(
        self, batch: list[tuple[Request, Mapping[Picture, Image.Image]]], ask: Callable[[list[Question]], Any]
    ) -> Iterator[tuple[Request, Reply]]:
        requests = [request for request, _ in batch]
        questions = [Question(request, images) for request, images in batch]
        try:
            with self._code.running():
                results = self._awaited(ask(questions))
                if isinstance(results, Iterable) and not isinstance(results, str | bytes | Mapping):
                    results = list(results)
        except UserCodeError as error:
            if len(batch) == 1:
                yield from failed(requests, error)
            else:  # only the requests that raise on their own have no answer
                for single in batch:
                    yield from self._answer_batch([single], ask)
            return
        if not isinstance(results, list) or len(results) != len(batch):
            returned = (
                f"{len(results)} replies" if isinstance(results, list) else f"a {type(results).__name__}"
            )
            raise ModelError(
                f"{self._code.name}: {BATCH_METHOD}() must return one reply for each question, "
                f"and returned {returned} for {len(batch)}."
            )
        for request, question, result in zip(requests, questions, results, strict=True):
            reply = self._reply(result, request)
            yield request, replace(reply, from_transcript=True) if question.was_a_transcript else reply

    def _reply(self, result: Any, request: Request) -> Reply:
        text, stated = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        if not isinstance(text, str):
            return Reply(
                error=f"{self._code.name} must return a string or (text, confidence), "
                f"and its text was of type {type(text).__name__}"
            )
        if stated is None:
            return Reply(str(text))
        confidence = _number(stated)
        # Probabilities added up in float32 can pass 1 by a rounding error.
        if not 0 <= confidence <= 1 + 1e-6:
            return Reply(
                error=f"{self._code.name} returned the confidence {stated!r:.40}, not a number from 0 to 1"
            )
        return Reply(str(text), min(confidence, 1.0))


def _call_form(function: Any) -> tuple[list[str], list[str]]:
    """Returns the positional and the keyword arguments. With `messages`, image and prompt are optional."""
    names, usual = list(parameters_of(function)), ["image", "prompt"]
    named = [name for name in (MESSAGES, *_SETTINGS) if name in names]
    if MESSAGES not in names or (names.index(MESSAGES) >= len(usual) and not set(usual) <= set(names)):
        return usual, named
    return [], [*(name for name in usual if name in names), *named]


def _number(value: Any) -> float:
    """Converts a Python, numpy or torch number to a float; NaN for anything else."""
    if isinstance(value, bool | str | bytes):
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, RuntimeError):
        return math.nan
