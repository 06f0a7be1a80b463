"""Loads and runs an image classifier, or a model that compares pictures with texts."""

import json
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from PIL import Image

from pytest_trust.errors import ModelError
from pytest_trust.models.classifier.backend import replies_for
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.weights.checkpoint import Checkpoint
from pytest_trust.models.weights.networks import inference_on, load_with_processor

_TEXTS_AT_ONCE = 128


class _Network:
    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor

    def encode(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        inputs = self._processor(images=list(pictures), return_tensors="pt")
        with inference_on(len(pictures)):
            return self._encoded(inputs.to(self._model.device, dtype=self._model.dtype)).float().cpu()

    def _encoded(self, inputs: Any) -> Any:
        return self._model(**inputs).logits


class ClosedSet(_Network):
    """A classifier that chooses among all its classes, as it would in use, not only among the data's."""

    def __init__(self, model: Any, processor: Any, name: str) -> None:
        super().__init__(model, processor)
        self._name = name

    def reply(self, logits: torch.Tensor, request: Request) -> Reply:
        config = self._model.config
        if request.label_kind == "number":
            if len(logits) != 1:
                raise ModelError(f"{self._name} does not give one number. Wrap it in a function that does.")
            return Reply(str(float(logits[0])))
        has_tags = config.problem_type == "multi_label_classification"
        if len(logits) < 2 or config.problem_type == "regression" or (has_tags and not request.label_kind):
            raise ModelError(f"{self._name} does not choose one class. Wrap it in a function that does.")
        labels = tuple(str(config.id2label[index]) for index in range(len(logits)))
        replies = replies_for(labels, request.options, self._name)
        if has_tags:
            return Reply(
                json.dumps([tag for tag, logit in zip(replies, logits.tolist(), strict=True) if logit >= 0])
            )
        chance, index = logits.softmax(0).max(0)
        return Reply(replies[int(index)], float(chance))


def _unit_vectors(output: Any) -> torch.Tensor:
    vectors = output if isinstance(output, torch.Tensor) else output.pooler_output
    return torch.nn.functional.normalize(vectors.float(), dim=-1)


class ZeroShot(_Network):
    """A model that matches pictures with texts. Its confidence is the best label's softmax probability."""

    def __init__(self, model: Any, processor: Any, template: str) -> None:
        super().__init__(model, processor)
        self._template, self._texts = template, dict[tuple[str, ...], torch.Tensor]()

    def _encoded(self, inputs: Any) -> Any:
        return _unit_vectors(self._model.get_image_features(**inputs))

    def _encoded_texts(self, classes: Sequence[str]) -> torch.Tensor:
        texts = [self._template.replace("{}", name.replace("_", " ")) for name in classes]
        padding: dict[str, Any] = {"padding": True}
        if self._model.config.model_type.startswith("siglip"):  # it was trained on lower case, at this length
            texts, padding = [text.lower() for text in texts], {"padding": "max_length", "max_length": 64}
        inputs = self._processor(text=texts, truncation=True, return_tensors="pt", **padding)
        return _unit_vectors(self._model.get_text_features(**inputs.to(self._model.device))).cpu()

    @torch.inference_mode()
    def reply(self, picture: torch.Tensor, request: Request) -> Reply:
        if request.label_kind == "number":
            raise ModelError("a zero-shot model chooses among labels, and gives no number")
        classes = request.options
        if classes not in self._texts:
            starts = range(0, len(classes), _TEXTS_AT_ONCE)
            texts = torch.cat(
                [self._encoded_texts(classes[start : start + _TEXTS_AT_ONCE]) for start in starts]
            )
            model = self._model  # ALIGN divides by a temperature
            scale = model.logit_scale.exp() if hasattr(model, "logit_scale") else 1 / model.temperature
            self._texts[classes] = texts * float(scale)
        chance, index = (self._texts[classes] @ picture).softmax(0).max(0)
        return Reply(classes[int(index)], float(chance))


def load_network(
    checkpoint: Checkpoint, device: str, *, trust_remote_code: bool, template: str = "", dtype: str = "auto"
) -> ClosedSet | ZeroShot:
    loaders = (
        (transformers.AutoModelForZeroShotImageClassification, transformers.AutoProcessor)
        if template
        else (transformers.AutoModelForImageClassification, transformers.AutoImageProcessor)
    )
    model, processor = load_with_processor(
        checkpoint, loaders, "a classifier", device, trust_remote_code=trust_remote_code, dtype=dtype
    )
    return (
        ZeroShot(model, processor, template) if template else ClosedSet(model, processor, checkpoint.source)
    )
