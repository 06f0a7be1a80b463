"""The decoder for any model: transformers' own `generate`, in batches where padding is known to be safe."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from PIL import Image
from torch.utils._pytree import tree_map_only

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import DataError, ModelError
from pytest_trust.models import chat, predicting
from pytest_trust.models.failures import failed, is_out_of_memory
from pytest_trust.models.local.batch import Batch
from pytest_trust.models.local.loading import Loaded
from pytest_trust.models.local.next_token import Draw, next_steps
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.weights.vocabulary import Step

# Each is tested against one request at a time. Padding silently changes the replies of some other models.
PADDED = ("gemma3", "internvl", "llava_onevision", "qwen3_5")
_BATCH_ON_A_CPU, _BATCH_ON_A_GPU = 8, 32
Images = Mapping[Picture, Image.Image]


def can_pad(model: Any) -> bool:
    is_built_in = type(model).__module__.startswith("transformers.models.")
    return (
        is_built_in and model.config.model_type in PADDED and not getattr(model, "is_loaded_in_8bit", False)
    )


class _Writing:
    """Steers `generate`: it picks each row's tokens as the packed decoder does, and ends the row in time."""

    def __init__(self, requests: Sequence[Request], more_tokens: int, stop_tokens: frozenset[int]) -> None:
        self.limits = [request.max_tokens + more_tokens for request in requests]
        self.steps: list[list[Step]] = [[] for _ in requests]
        self.stopped = [False] * len(requests)
        self._draws, self._stop_tokens = list(map(Draw.of, requests)), stop_tokens

    def _has_ended(self, row: int) -> bool:
        return self.stopped[row] or len(self.steps[row]) >= self.limits[row]

    def choose(self, _: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        steps = next_steps(logits, self._draws)
        for row, step in enumerate(steps):
            if not self._has_ended(row):
                self.stopped[row] = step.token in self._stop_tokens
                self.steps[row] += [] if self.stopped[row] else [step]
        tokens = torch.tensor([[step.token] for step in steps], device=logits.device)
        return torch.full_like(logits, -torch.inf).scatter_(-1, tokens, 0)

    def ended(self, tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return torch.tensor([self._has_ended(row) for row in range(len(tokens))], device=tokens.device)


def _encode_each_tile_once(tower: Any) -> None:
    """A batch has its picture once for each question about it."""
    forward = tower.forward

    def once(pixel_values: torch.Tensor, *more: Any, **named: Any) -> Any:
        if pixel_values.ndim != 4:  # patches of all the pictures in one row
            return forward(pixel_values, *more, **named)
        tiles = pixel_values.cpu().contiguous().flatten(1).view(torch.uint8).numpy()
        keys = [hashlib.sha256(tile).digest() for tile in tiles]
        places = {key: place for place, key in enumerate(keys)}
        output = forward(pixel_values[list(places.values())], *more, **named)
        rows = {key: row for row, key in enumerate(places)}
        return tree_map_only(torch.Tensor, lambda tensor: tensor[[rows[key] for key in keys]], output)

    tower.forward = once


class PlainDecoder:
    def __init__(self, loaded: Loaded, reasoning_tokens: int, *, in_batches: bool) -> None:
        self._loaded, self._reasoning_tokens = loaded, reasoning_tokens
        on_cpu = loaded.model.device.type == "cpu"
        self.batch_that_fits = 1 if not in_batches else _BATCH_ON_A_CPU if on_cpu else _BATCH_ON_A_GPU
        if in_batches:
            loaded.tokenizer.padding_side = "left"
            _encode_each_tile_once(loaded.model.get_encoder(modality="image"))

    def answer(self, requests: Sequence[Request], batch: Batch) -> Iterator[tuple[Request, Reply]]:
        waiting: list[Request] = []
        images: dict[Picture, Image.Image] = {}
        for group, loading in predicting.by_picture(requests, predicting.load_images):
            try:
                own = loading.result()
            except DataError as error:
                yield from failed(group, error)
                continue
            for request in group:
                # A processor may treat a picture otherwise when it has company.
                if waiting and len(waiting[0].all_pictures) != len(request.all_pictures):
                    yield from self._answer(waiting, images)
                    waiting, images = [], {}
                waiting, images = [*waiting, request], {**images, **own}
                if len(waiting) >= batch.size:
                    yield from self._answer(waiting, images)
                    waiting, images = [], {}
        yield from self._answer(waiting, images) if waiting else ()

    def _answer(self, requests: Sequence[Request], images: Images) -> list[tuple[Request, Reply]]:
        try:
            return list(zip(requests, self._generate(requests, images), strict=True))
        except Exception as error:
            if isinstance(error, ModelError) or is_out_of_memory(error):
                raise
            if len(requests) == 1:
                return failed(requests, error)  # the processor rejects this picture or this prompt
        return [answer for request in requests for answer in self._answer([request], images)]

    @torch.inference_mode()
    def _generate(self, requests: Sequence[Request], images: Images) -> list[Reply]:
        model, inputs = self._loaded.model, self._loaded.on_device(self._inputs(requests, images))
        if not hasattr(model, "generate"):  # ViLT picks its answer from a list
            (best,) = next_steps(model(**inputs).logits, [Draw.of(requests[0])])
            return [Reply(model.config.id2label[best.token], math.exp(best.logprob))]
        writing = _Writing(requests, self._reasoning_tokens, self._loaded.stop_tokens)
        model.generate(
            **inputs,
            logits_processor=[writing.choose],
            stopping_criteria=[writing.ended],
            max_new_tokens=max(writing.limits),
        )
        read = inputs["attention_mask"].sum(-1).tolist() if requests[1:] else inputs["input_ids"].shape[-1:]
        return [
            self._loaded.vocabulary.reply(request, steps, truncated=not stopped, read=tokens)
            for request, steps, stopped, tokens in zip(
                requests, writing.steps, writing.stopped, read, strict=True
            )
        ]

    def _inputs(self, requests: Sequence[Request], images: Images) -> Any:
        processor, template, request = self._loaded.processor, self._loaded.template, requests[0]
        text_only = processor is self._loaded.tokenizer
        if text_only and request.all_pictures:
            raise ModelError("the model reads text alone, and was to be shown a picture")
        if processor.chat_template:
            if any(other.tools != request.tools for other in requests):
                raise ValueError("one batch has one set of tools")
            conversations = [
                chat.conversation(
                    each,
                    lambda picture: {"type": "image", "image": images[picture]},
                    template.layout(each),
                    bare_text=text_only,
                )
                for each in requests
            ]
            return processor.apply_chat_template(
                conversations if requests[1:] else conversations[0],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                **({"processor_kwargs": {"padding": True}} if requests[1:] else {}),
                **request.offered,
                **template.settings,
            )
        text = "".join(part for part in chat.parts(request.messages[-1]) if isinstance(part, str)).strip()
        if text_only:
            return processor(text, return_tensors="pt")
        if len(request.pictures) != 1:
            raise ValueError(f"a model with no chat template takes one picture, not {len(request.pictures)}")
        return processor(images=images[request.pictures[0]], text=text, return_tensors="pt")
