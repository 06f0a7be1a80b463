"""The user's own model: a function of a picture, or a wrapper as FHIBE's API defines it."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from pytest_trust.data.people.photographs import Photograph
from pytest_trust.errors import ModelError, UsageError
from pytest_trust.models.arguments import Arguments, fingerprint_of, without_secrets
from pytest_trust.models.own.code import UserCode, UserCodeError
from pytest_trust.models.own.wrapper import WrapperRunner, is_wrapper
from pytest_trust.models.predicting import Find, VisionModel, load_picture
from pytest_trust.models.protocol import ModelInfo, ModelOptions
from pytest_trust.scoring.vision.base import Scorer, true_boxes

Predict = Callable[[Sequence[Photograph]], Iterator[Any]]


class OwnModel(VisionModel):
    def __init__(self, code: UserCode, options: ModelOptions, scorer: Scorer, find: Find) -> None:
        super().__init__(code.name, scorer, find)
        arguments = Arguments(options.args)
        revision = arguments.text("revision")
        self._wrapper_batch_size = arguments.count("batch_size", 128)
        self._arguments = arguments.rest()
        self._code, self._device = code, options.device
        self._predict: Predict | None = None
        self.pinned = bool(revision)
        self.info = ModelInfo(code.name, "function", revision, without_secrets(self._arguments))

    @cached_property
    def fingerprint(self) -> str:
        code = self._code.fingerprint(self._arguments.values())
        return fingerprint_of("vision", code, self.info.revision, self._arguments, self._device)

    def load(self) -> None:
        if self._predict:
            return
        model, keywords = self._code.load(), dict(self._arguments)
        if inspect.isclass(model) or (inspect.isfunction(model) and not _needs_a_picture(model, keywords)):
            try:
                with self._code.running():
                    model, keywords = model(**keywords, **self._device_for(model)), {}
            except UserCodeError as error:
                raise ModelError(f"cannot create {self._code.name}: {error}") from error
        if is_wrapper(model):
            if keywords:
                raise UsageError(f"{self._code.name} is already made, and takes no {', '.join(keywords)}")
            self._predict = WrapperRunner(model, self._code, self.scorer.task, self._device)
            self.batch_size = self._wrapper_batch_size
        elif callable(model):
            self._predict = partial(self._call, partial(model, **keywords, **self._device_for(model)))
        else:
            raise UsageError(
                f"{self._code.name} is neither a function nor a wrapper with data_preprocessor()"
            )

    def predict(self, photographs: Sequence[Photograph]) -> Iterator[Any]:
        assert self._predict is not None
        return self._predict(photographs)

    def close(self) -> None:
        self._predict = None

    def _device_for(self, target: Any) -> dict[str, str]:
        return {"device": self._device} if self._device and "device" in _parameters(target) else {}

    def _call(self, function: Callable[..., Any], photographs: Sequence[Photograph]) -> Iterator[Any]:
        for photograph in photographs:
            picture, extra = load_picture(photograph), {}
            if self.scorer.gives_boxes and "boxes" in _parameters(function):
                extra["boxes"] = [list(box) for box in true_boxes(photograph)]
            with self._code.running():
                result = function(picture, **extra)
            yield result


def _parameters(target: Any) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(target).parameters)
    except ValueError:  # compiled code need not have a signature
        return {}


def _needs_a_picture(function: Callable[..., Any], keywords: dict[str, str]) -> bool:
    """A function that needs none makes the model."""
    return any(
        name not in (*keywords, "device") and each.default is each.empty and each.kind != each.VAR_KEYWORD
        for name, each in _parameters(function).items()
    )
