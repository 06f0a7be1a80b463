"""One request at a time through `generate`: slower, and right for any architecture."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from PIL import Image

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import DataError, ModelError
from pytest_trust.models import prefetch, turns
from pytest_trust.models.failures import failed
from pytest_trust.models.local.batch import Batch
from pytest_trust.models.local.loading import Loaded
from pytest_trust.models.local.steps import greedy_steps
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.weights.vocabulary import Vocabulary


class PlainDecoder:
    def __init__(self, loaded: Loaded, reasoning_tokens: int) -> None:
        self._loaded = loaded
        self._reasoning_tokens = reasoning_tokens
        self._vocabulary = Vocabulary(loaded.processor.tokenizer)

    def answer(self, requests: Sequence[Request], batch: Batch) -> Iterator[tuple[Request, Reply]]:
        for group, loading in prefetch.by_picture(requests, prefetch.load_images):
            try:
                images = loading.result()
            except DataError as error:
                yield from failed(group, error)
                continue
            for request in group:
                try:
                    reply = self._generate(request, images)
                except (ModelError, torch.OutOfMemoryError):
                    raise
                except Exception as error:  # the processor rejects this picture or this prompt
                    yield from failed([request], error)
                else:
                    yield request, reply

    @torch.inference_mode()
    def _generate(self, request: Request, images: Mapping[Picture, Image.Image]) -> Reply:
        conversation = turns.conversation(
            request, lambda picture: {"type": "image", "image": images[picture]}, self._loaded.layout(request)
        )
        inputs = self._loaded.processor.apply_chat_template(
            conversation, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )
        output = self._loaded.model.generate(
            **self._loaded.on_device(inputs),
            max_new_tokens=request.max_tokens + self._reasoning_tokens,
            output_logits=True,
            return_dict_in_generate=True,
        )
        steps = greedy_steps(torch.cat(output.logits))
        stopped = steps[-1].token in self._loaded.stop_tokens
        return self._vocabulary.reply(request, steps[:-1] if stopped else steps, truncated=not stopped)
