"""Turns requests into what the language model reads: token ids, and each picture's embeddings."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.models import chat, prefetch
from pytest_trust.models.local.loading import Loaded
from pytest_trust.models.local.tower import RememberingTower
from pytest_trust.models.protocol import Request
from pytest_trust.models.store.features import Encodings

_TEXT_INPUTS = ("input_ids", "attention_mask", "mm_token_type_ids", "token_type_ids")

# A prompt in the model's template: token ids, and pictures in their places.
Prompt = list[int | Picture]


@dataclass(frozen=True)
class Prepared:
    """The work on a group of requests that needs no weights, and so can run beside the model."""

    pictures: dict[Picture, Mapping[str, Any]]
    prompts: dict[Request, Prompt | ValueError]


@dataclass(frozen=True)
class PictureFeatures:
    embeddings: torch.Tensor  # token by feature
    positions: torch.Tensor  # axis by token, from 0. Qwen2-VL has three axes, the others one
    is_feature: torch.Tensor  # by token: false for the markers between a picture's tiles
    deep_features: list[torch.Tensor]  # what Qwen3-VL adds to the features in its first layers


class Encoder:
    def __init__(self, loaded: Loaded, features: Encodings | None = None) -> None:
        self._loaded = loaded
        self._tower = RememberingTower(loaded, features) if features else None
        self._placeholder = str(loaded.processor.image_token)
        self._placeholder_id = loaded.processor.tokenizer.convert_tokens_to_ids(self._placeholder)
        self._grid_positions = getattr(loaded.model.base_model, "get_rope_index", None)
        self.axes = 3 if self._grid_positions else 1

    def prepare(self, group: list[Request]) -> Prepared:
        pictures = {
            picture: self._loaded.processor(
                text=[self._placeholder], images=[[image]], add_special_tokens=False, return_tensors="pt"
            )
            for picture, image in prefetch.load_images(group).items()
        }
        return Prepared(pictures, {request: self._prompt(request) for request in group})

    @torch.inference_mode()
    def encode(
        self, picture: Picture, inputs: Mapping[str, Any], subjects: Collection[str]
    ) -> PictureFeatures:
        """At most one pass of the vision encoder. `subjects` are the tags of the people in the picture."""
        model = self._loaded.model
        if self._tower:
            self._tower.expect(picture, subjects)
        inputs = self._loaded.on_device(inputs)
        pixels = {name: value for name, value in inputs.items() if name not in _TEXT_INPUTS}
        seen = model.get_image_features(**pixels, return_dict=True)
        ids = inputs["input_ids"][0]
        embeddings = model.get_input_embeddings()(ids)
        is_feature = (ids == self._placeholder_id).to(embeddings.device)
        embeddings[is_feature] = torch.cat(list(seen.pooler_output)).to(embeddings)
        positions = (
            self._grid_positions(**inputs)[0][:, 0] if self._grid_positions else torch.arange(len(ids))[None]
        )
        deep_features = [torch.cat(list(layer)) for layer in getattr(seen, "deepstack_features", None) or ()]
        return PictureFeatures(embeddings, positions.cpu(), is_feature, deep_features)

    def _prompt(self, request: Request) -> Prompt | ValueError:
        processor = self._loaded.processor
        layout = self._loaded.template.layout(request)
        conversation = chat.conversation(request, lambda _: {"type": "image"}, layout)
        text = processor.apply_chat_template(
            conversation, add_generation_prompt=True, tokenize=False, **self._loaded.template.settings
        )
        # Some templates write the opening token, and others leave it to the tokenizer.
        opening = processor.tokenizer.bos_token
        ids = processor.tokenizer.encode(text, add_special_tokens=not (opening and text.startswith(opening)))
        if (places := ids.count(self._placeholder_id)) != len(request.all_pictures):
            return ValueError(
                f"the prompt has {places} of the model's {self._placeholder} tokens "
                f"for {len(request.all_pictures)} picture(s)"
            )
        pictures = iter(chat.pictures_in_order(request, layout))
        return [next(pictures) if token == self._placeholder_id else token for token in ids]
