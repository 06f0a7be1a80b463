"""The user's own vision model: a function of a picture, or a wrapper as FHIBE's API defines it."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from pytest_trust.errors import UsageError
from pytest_trust.models.own.base import OwnModel, parameters_of
from pytest_trust.models.own.wrapper import WrapperRunner
from pytest_trust.models.predicting import Predictor
from pytest_trust.models.protocol import Wanted


class OwnPredictor(OwnModel, Predictor):
    kind, usual_batch_size = "vision", 128

    def load(self) -> None:
        if self._call:
            return
        assert self._options.output is not None
        model, output = self._code.load(), self._options.output
        made = inspect.isclass(model) or (inspect.isfunction(model) and not self._needs_a_picture(model))
        if made:
            model = self._code.create(self._keywords(model))
        named = getattr(model, output.name, None)
        # An attribute of that name can also be the network that a model for this one task wraps.
        if named is not None and (
            not callable(model) or (inspect.ismethod(named) and not _serves_one_task(model))
        ):
            model = named
        if callable(model) and hasattr(model, "data_preprocessor"):
            if self._arguments and not made:
                raise UsageError(
                    f"{self._code.name} is already made, and takes no {', '.join(self._arguments)}"
                )
            self._has_device |= hasattr(model, "align_faces")
            self._refuse_unused(batches=True)
            self._call = WrapperRunner(model, self._code, output.kind, self._options.device)
            self.batch_size = self._batch_size
        elif callable(model):
            device = self._options.device if "device" in parameters_of(model) else None
            keywords = ({} if made else self._arguments) | ({"device": device} if device else {})
            self._has_device |= bool(device)
            self._refuse_unused(batches=False)
            self._call = partial(self._each, partial(model, **keywords))
        else:
            raise UsageError(
                f"{self._code.name} is neither a function nor a wrapper with data_preprocessor()"
            )

    def predict(self, batch: Sequence[Wanted]) -> Iterable[Any]:
        assert self._call is not None
        return self._call(batch)

    def _each(self, function: Callable[..., Any], batch: Sequence[Wanted]) -> Iterator[Any]:
        for wanted in batch:
            picture, extra = wanted.photograph.load(), {}
            if wanted.boxes is not None and "boxes" in parameters_of(function):
                extra["boxes"] = [list(box) for box in wanted.boxes]
            with self._code.running():
                result = self._awaited(function(picture, **extra))
            yield result

    def _needs_a_picture(self, function: Callable[..., Any]) -> bool:
        """A function that needs none makes the model."""
        return any(
            name not in (*self._arguments, "device")
            and each.default is each.empty
            and each.kind != each.VAR_KEYWORD
            for name, each in parameters_of(function).items()
        )


def _serves_one_task(model: Any) -> bool:
    plain = [each for each in parameters_of(model).values() if each.kind == each.POSITIONAL_OR_KEYWORD]
    needed = [each for each in plain if each.default is each.empty and each.name not in ("boxes", "device")]
    return hasattr(model, "data_preprocessor") or len(needed) == 1
