"""The user's own classifier: a function of an image, or an object that classifies batches."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from pytest_trust.data.groups import LABEL_INDEX
from pytest_trust.errors import UsageError
from pytest_trust.models.classifier.labels import without_namesakes
from pytest_trust.models.own.base import parameters_of
from pytest_trust.models.own.function import BATCH_METHOD, FunctionModel, Question
from pytest_trust.models.predicting import UNUSABLE, as_array
from pytest_trust.models.protocol import Reply, Request

CLASSIFY_BATCH, LABELS = "classify_batch", "labels"


class OwnClassifier(FunctionModel):
    kind, usual_batch_size = "classifier", 32
    _classes: tuple[str, ...] = ()  # the first that it was asked with
    _takes_labels = True

    def _load(self) -> Callable[[list[Question]], Any]:
        model = self._code.load()
        if made := inspect.isclass(model):
            model = self._code.create(self._keywords(model))
        if hasattr(model, BATCH_METHOD):
            return super()._load()
        batches = hasattr(model, CLASSIFY_BATCH)
        target = getattr(model, CLASSIFY_BATCH, model)
        if not callable(target):
            raise UsageError(
                f"{self._code.name} is neither a function nor an object with {CLASSIFY_BATCH}()."
            )
        takes_labels = LABELS in parameters_of(target)
        if not made:
            bound = partial(target, labels=()) if takes_labels else target
            target = partial(target, **self._keywords(bound, "images" if batches else "image"))
        self._refuse_unused(batches=batches)
        self._batch_size = self._batch_size if batches else 1

        def ask(questions: list[Question]) -> list[Any]:
            results: dict[int, Any] = {}
            for classes in dict.fromkeys(each.options for each in questions):
                places = [place for place, each in enumerate(questions) if each.options == classes]
                images, labels = [questions[each].images[0] for each in places], {LABELS: list(classes)}
                given = self._awaited(
                    target(images if batches else images[0], **labels if takes_labels else {})
                )
                results.update(zip(places, given if batches else [given], strict=True))
            return [results[place] for place in range(len(questions))]

        self._takes_labels = takes_labels
        return ask

    def _reply(self, result: Any, request: Request) -> Reply:
        self._classes = self._classes or request.options
        if request.options != self._classes and not self._takes_labels:
            raise UsageError(
                f"{self._code.name} is to choose among other labels, and has no parameter `{LABELS}`."
            )
        try:
            return super()._reply(self._chosen(result, request), request)
        except (*UNUSABLE, KeyError) as error:
            return Reply(error=f"{self._code.name} returned no class: {error}")

    def _chosen(self, result: Any, request: Request) -> tuple[str, Any]:
        """The label and its confidence, from any of the forms that classifiers return."""
        classes = request.options
        if isinstance(result, list) and result and isinstance(result[0], Mapping):  # from a pipeline
            result = {each["label"]: each["score"] for each in result}
        if isinstance(result, Mapping) and "label" in result:
            result = (result["label"], result.get("confidence", result.get("score")))
        elif isinstance(result, Mapping):
            result = _best(result, classes)
        label, confidence = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        if isinstance(label, str):
            return label, confidence
        found = np.squeeze(as_array(label))
        if found.ndim == 0 and found.dtype.kind in "biu":
            return str(found.item()), confidence
        if found.shape != (len(classes),) or found.dtype.kind != "f" or not np.isfinite(found).all():
            raise ValueError(f"expected a label, or a score for each of the {len(classes)} classes")
        if not (request.options_in_order or self._takes_labels):
            raise UsageError(
                f"{self._code.name} returns an array, and these classes can be put in order in more than one "
                f"way. Return scores by label, or give the table a column {LABEL_INDEX}."
            )
        is_a_share = found.min() >= 0 and abs(found.sum() - 1) < 1e-2
        chances = found if is_a_share else np.exp(found - found.max())
        return classes[int(found.argmax())], float(chances.max() / chances.sum())


def _best(scores: Mapping[Any, Any], classes: tuple[str, ...]) -> tuple[Any, Any]:
    label, score = max(scores.items(), key=lambda each: float(each[1]))
    if not isinstance(label, str):
        return label, score
    own = tuple(sorted(map(str, scores)))
    return without_namesakes(own, classes)[own.index(label)], score
