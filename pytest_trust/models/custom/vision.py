"""Custom vision models: classifiers, functions of a picture, and wrappers written for FHIBE's API."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from pytest_trust.data.groups import LABEL_INDEX
from pytest_trust.data.people.labels import ears_as_skin
from pytest_trust.data.people.photographs import Photograph
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import ModelError, UsageError
from pytest_trust.models.classifier.backend import MORE_LABELS, without_namesakes
from pytest_trust.models.custom.base import CustomModel, parameters_of
from pytest_trust.models.custom.code import UserCode
from pytest_trust.models.custom.function import BATCH_METHOD, FunctionModel, Question
from pytest_trust.models.predicting import UNUSABLE, Predictor, as_array
from pytest_trust.models.protocol import Reply, Request, Wanted
from pytest_trust.models.weights.devices import torch_device

CLASSIFY_BATCH, LABELS = "classify_batch", "labels"

_SAVERS = {"encoding": "save_encoding", "enlargement": "save_array"}
_END = object()


class CustomClassifier(FunctionModel):
    kind, usual_batch_size = "classifier", 32
    _classes: tuple[str, ...] = ()  # the options of its first request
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
        self._takes_labels = LABELS in parameters_of(target)
        if not made:
            bound = partial(target, labels=()) if self._takes_labels else target
            target = partial(target, **self._keywords(bound, "images" if batches else "image"))
        self._refuse_unused(batches=batches)
        self._batch_size = self._batch_size if batches else 1

        def ask(questions: list[Question]) -> list[Any]:
            results: dict[int, Any] = {}
            for classes in dict.fromkeys(question.options for question in questions):
                places = [place for place, question in enumerate(questions) if question.options == classes]
                images = [questions[place].images[0] for place in places]
                keywords = {LABELS: list(classes)} if self._takes_labels else {}
                output = self._awaited(target(images if batches else images[0], **keywords))
                results.update(zip(places, output if batches else [output], strict=True))
            return [results[place] for place in range(len(questions))]

        return ask

    def _reply(self, result: Any, request: Request) -> Reply:
        self._classes = self._classes or request.options
        # The answer store may hold every reply about the data's own classes, so the first is no guide.
        has_other_labels = request.options != self._classes or MORE_LABELS in request.key.variations
        if has_other_labels and not self._takes_labels:
            raise UsageError(
                f"{self._code.name} is to choose among other labels, and has no parameter `{LABELS}`."
            )
        try:
            if request.label_kind == "number":
                return Reply(str(float(as_array(result).item())))
            if isinstance(result, list) and result and isinstance(result[0], Mapping):  # from a pipeline
                result = {entry["label"]: entry["score"] for entry in result}
            if request.label_kind == "tags":
                return Reply(json.dumps(self._tags(result, request)))
            return super()._reply(self._chosen(result, request), request)
        except (*UNUSABLE, KeyError) as error:
            return Reply(error=f"{self._code.name} returned no {request.label_kind or 'class'}: {error}")

    def _tags(self, result: Any, request: Request) -> list[str]:
        """Returns the tags in a list, or those whose probability is at least one half."""
        if isinstance(result, str):
            return [result]
        if isinstance(result, list | tuple | set | frozenset) and all(isinstance(tag, str) for tag in result):
            return sorted(result)
        is_by_label = isinstance(result, Mapping)
        names = list(map(str, result)) if is_by_label else request.options
        scores = as_array(list(result.values()) if is_by_label else result).astype(float).ravel()
        if len(scores) != len(names) or np.isnan(scores).any():
            raise ValueError(f"expected a list of tags, or a score for each of the {len(names)} classes")
        if not is_by_label:
            self._require_an_order(request)
        if scores.min() < 0 or scores.max() > 1:  # one row of logits can pass for probabilities
            raise UsageError(
                f"{self._code.name} returns scores outside 0 to 1. Return each tag's probability: "
                "for logits, that is their sigmoid."
            )
        return [name for name, score in zip(names, scores, strict=True) if score >= 0.5]

    def _require_an_order(self, request: Request) -> None:
        if not (request.options_in_order or self._takes_labels):
            raise UsageError(
                f"{self._code.name} returns an array, and these classes can be put in order in more than one "
                f"way. Return scores by label, or give the table a column {LABEL_INDEX}."
            )

    def _chosen(self, result: Any, request: Request) -> tuple[str, Any]:
        """Returns the label and its confidence, from any of the forms that classifiers return."""
        classes = request.options
        if isinstance(result, Mapping) and "label" in result:
            result = (result["label"], result.get("confidence", result.get("score")))
        elif isinstance(result, Mapping):
            result = _best(result, classes)
        label, confidence = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        if isinstance(label, str):
            return label, confidence
        array = np.squeeze(as_array(label))
        if array.ndim == 0 and array.dtype.kind in "biu":
            return str(array.item()), confidence
        if array.shape != (len(classes),) or array.dtype.kind != "f" or not np.isfinite(array).all():
            raise ValueError(f"expected a label, or a score for each of the {len(classes)} classes")
        self._require_an_order(request)
        is_a_share = array.min() >= 0 and abs(array.sum() - 1) < 1e-2
        chances = array if is_a_share else np.exp(array - array.max())
        return classes[int(array.argmax())], float(chances.max() / chances.sum())


def _best(scores: Mapping[Any, Any], classes: tuple[str, ...]) -> tuple[Any, Any]:
    label, score = max(scores.items(), key=lambda pair: float(pair[1]))
    if not isinstance(label, str):
        return label, score
    labels = tuple(sorted(map(str, scores)))
    return without_namesakes(labels, classes)[labels.index(label)], score


def _file_of(photograph: Photograph, folder: Path) -> str:
    """Returns the photograph's file. A changed one is written to `folder`, with the same stem."""
    if not photograph.changed:
        return str(photograph.path)
    folder.mkdir()
    photograph.load().save(path := folder / f"{photograph.path.stem}.png", compress_level=1)
    return str(path)


class WrapperRunner:
    def __init__(self, wrapper: Any, code: UserCode, kind: str, device: str | None) -> None:
        self._wrapper, self._code, self._kind, self._device = wrapper, code, kind, device

    def __call__(self, batch: Sequence[Wanted]) -> Iterator[Any]:
        # Faces that a wrapper writes stay out of the data set's folder, and go when the batch is done.
        with TemporaryDirectory(prefix="pytest-trust-") as folder:
            paths = [_file_of(wanted.photograph, Path(folder, str(k))) for k, wanted in enumerate(batch)]
            if self._kind == "embedding":
                yield from self._embeddings(paths, Path(folder))
            else:
                for result in self._results(paths, self._keywords(batch, paths)):
                    yield self._finished(result, Path(folder))

    def _keywords(self, batch: Sequence[Wanted], paths: list[str]) -> dict[str, Any]:
        if self._kind == "encoding":
            return {"aligned_filepaths": paths}
        if batch[0].boxes is None:
            return {}
        boxes = [[list(box) for box in wanted.boxes or ()] for wanted in batch]
        if self._kind == "parts":  # existing wrappers expect a width and height here
            boxes = [[[x0, y0, x1 - x0, y1 - y0] for x0, y0, x1, y1 in box] for box in boxes]
        return {"img_filepath_gt_bboxes": dict(zip(paths, boxes, strict=True))}

    def _results(self, paths: list[str], keywords: Mapping[str, Any]) -> Iterator[Any]:
        with self._code.running():
            batches = iter(self._wrapper.data_preprocessor(list(paths), **keywords))
        ordered = keywords.get("success_aligned_img_filepaths", paths)
        place = {path: index for index, path in enumerate(ordered)}
        seen: list[int] = []
        while True:
            with self._code.running():
                batch = next(batches, _END)
                if batch is _END:
                    return
                results = self._wrapper(batch)
            named = batch.get("image_paths") if isinstance(batch, Mapping) else None
            if isinstance(named, list | tuple):
                seen += [place[path] for path in map(str, named) if path in place]
            if seen != sorted(seen):
                raise ModelError(f"{self._code.name} shuffles the pictures, and its results go by position")
            if isinstance(results, Mapping | str) or not isinstance(results, Iterable):
                raise ModelError(
                    f"{self._code.name} must return a list with one result for each picture of a batch, "
                    f"and returned a {type(results).__name__}"
                )
            with self._code.running():
                results = list(results)
            yield from results

    def _finished(self, result: Any, folder: Path) -> Any:
        if self._kind == "labels" and getattr(self._wrapper, "map_ears_to_skin", False):
            with self._code.running():
                return ears_as_skin(as_array(result["detections"] if isinstance(result, Mapping) else result))
        if save := getattr(self._wrapper, _SAVERS.get(self._kind, ""), None):
            path = folder / "result.png"
            path.unlink(missing_ok=True)
            with self._code.running():
                save(result["encoding"] if self._kind == "encoding" else result, str(path))
            return FilePicture(path, f"written by {save.__name__}").load()
        return result

    def _embeddings(self, paths: list[str], folder: Path) -> Iterator[Any]:
        aligned, worked = paths, [True] * len(paths)
        if hasattr(self._wrapper, "align_faces"):
            aligned = [str(folder / f"{index}_{Path(path).name}") for index, path in enumerate(paths)]
            cuda = torch_device(self._device).startswith("cuda")
            with self._code.running():
                worked = [bool(face) for face in self._wrapper.align_faces(list(paths), aligned, 1, 0, cuda)]
            if len(worked) != len(paths):
                raise ModelError(
                    f"{self._code.name}: align_faces gave {len(worked)} results for {len(paths)}"
                )
        usable = [path for path, fine in zip(aligned, worked, strict=True) if fine]
        vectors = list(self._results(paths, {"success_aligned_img_filepaths": usable})) if usable else []
        if len(vectors) != len(usable):
            raise ModelError(
                f"{self._code.name} gave {len(vectors)} embeddings for {len(usable)} aligned faces"
            )
        embeddings = iter(vectors)
        yield from (next(embeddings) if fine else None for fine in worked)


class CustomPredictor(CustomModel, Predictor):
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
        """Whether the function requires a picture. One that does not is a factory that makes the model."""
        return any(
            name not in (*self._arguments, "device")
            and parameter.default is parameter.empty
            and parameter.kind != parameter.VAR_KEYWORD
            for name, parameter in parameters_of(function).items()
        )


def _serves_one_task(model: Any) -> bool:
    """Whether the model is a wrapper, or is itself called with a picture alone."""
    needed = [
        name
        for name, parameter in parameters_of(model).items()
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD and parameter.default is parameter.empty
    ]
    return hasattr(model, "data_preprocessor") or len({*needed} - {"boxes", "device"}) == 1
