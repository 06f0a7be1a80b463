"""The user's own model: a function of an image and a prompt, or an object that answers batches."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PIL import Image

from pytest_trust.errors import DataError, ModelError, UsageError
from pytest_trust.models import prefetch
from pytest_trust.models.failures import failed
from pytest_trust.models.own.base import OwnModel, parameters_of
from pytest_trust.models.own.code import UserCodeError
from pytest_trust.models.protocol import Reply, Request

BATCH_METHOD, SYSTEM_PROMPT = "answer_batch", "system_prompt"


@dataclass(frozen=True, slots=True)
class Question:
    """What `answer_batch` gets, one for each reply that it owes."""

    id: str
    images: list[Image.Image]
    prompt: str
    options: tuple[str, ...]
    max_tokens: int
    system_prompt: str = ""


class FunctionModel(OwnModel):
    kind, usual_batch_size = "function", 16
    _takes_system_prompt = True

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        if requests:
            self._call = self._call or self._load()
            if not self._takes_system_prompt and any(each.system_prompt for each in requests):
                raise UsageError(
                    f"a system prompt is set, and {self._code.name} has no parameter for it. "
                    f'Give it one: {SYSTEM_PROMPT}="".'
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
            model = partial(model, **self._keywords(model, "image", "prompt"))
        if target := getattr(model, BATCH_METHOD, None):
            self._refuse_unused(batches=True)
            return target  # type: ignore[no-any-return]
        if not callable(model):
            raise UsageError(f"{self._code.name} is neither a function nor an object with {BATCH_METHOD}().")
        self._refuse_unused(batches=False)
        self._batch_size = 1
        self._takes_system_prompt = SYSTEM_PROMPT in parameters_of(model)

        def ask(question: Question) -> Any:
            system = {SYSTEM_PROMPT: question.system_prompt} if question.system_prompt else {}
            return self._awaited(model(_images(question), question.prompt, **system))

        return lambda questions: [ask(questions[0])]

    def _answer(
        self, requests: Sequence[Request], ask: Callable[[list[Question]], Any]
    ) -> Iterator[tuple[Request, Reply]]:
        batch: list[tuple[Request, list[Image.Image]]] = []
        for group, loading in prefetch.by_picture(requests, prefetch.load_images):
            try:
                images = loading.result()
            except DataError as error:
                yield from failed(group, error)
                continue
            for request in group:
                batch.append((request, [images[picture] for picture in request.pictures]))
                if len(batch) == self._batch_size:
                    yield from self._answer_batch(batch, ask)
                    batch = []
        if batch:
            yield from self._answer_batch(batch, ask)

    def _answer_batch(
        self, batch: list[tuple[Request, list[Image.Image]]], ask: Callable[[list[Question]], Any]
    ) -> Iterator[tuple[Request, Reply]]:
        requests = [request for request, _ in batch]
        # Copies, because `thumbnail` and drawing change an image in place.
        questions = [
            Question(
                each.id,
                [image.copy() for image in images],
                each.prompt,
                each.options,
                each.max_tokens,
                each.system_prompt,
            )
            for each, images in batch
        ]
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
        yield from zip(requests, map(self._reply, results, requests), strict=True)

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


def _images(question: Question) -> Image.Image | list[Image.Image] | None:
    return question.images[0] if len(question.images) == 1 else question.images or None


def _number(value: Any) -> float:
    """Python's, numpy's and torch's numbers as a float; NaN for anything else."""
    if isinstance(value, bool | str | bytes):
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, RuntimeError):
        return math.nan
