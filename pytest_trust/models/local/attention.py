"""Attention for a row that packs the tokens of several pictures, each with a key-value cache of its own.

Every other layer of a language model treats tokens one by one, so only attention needs padding.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers

NAME = "pytest_trust_packed"
# Spare slots for generated tokens, so that the cache is not copied at every step.
_SPARE_SLOTS = 64
# A GPU's kernel copies the mask at every layer unless its rows start at such multiples.
_MASK_ALIGNMENT = 16


class KeyValues:
    """The keys and values of a batch of pictures, by layer."""

    def __init__(self) -> None:
        self._layers: dict[int, torch.Tensor] = {}

    def extend(self, layer: int, new: torch.Tensor, end: int) -> torch.Tensor:
        """Writes `new` (key or value, picture, head, token, feature) up to `end`; returns all so far."""
        start = end - new.shape[3]
        held = self._layers.get(layer)
        if held is None or held.shape[3] < end:
            larger = new.new_empty((*new.shape[:3], end + _SPARE_SLOTS, new.shape[4]))
            if held is not None:
                larger[..., :start, :] = held[..., :start, :]
            held = self._layers[layer] = larger
        held.narrow(3, start, end - start).copy_(new)
        return held.narrow(3, 0, end)

    def keep(self, pictures: list[int]) -> None:
        for layer, held in self._layers.items():
            self._layers[layer] = torch.stack([held[:, picture] for picture in pictures], dim=1)


@dataclass(frozen=True)
class Segment:
    """The part of the packed row that one call of attention takes."""

    cache: KeyValues
    visible: "np.ndarray[Any, Any]"  # picture, new token, any token: may the first attend to the second?
    lengths: list[int]  # of each picture's new tokens, without padding

    def mask(self, like: torch.Tensor, repeats: int) -> torch.Tensor:
        pictures, new, cached = self.visible.shape
        hidden = torch.from_numpy(~self.visible).to(like.device)
        mask = like.new_zeros((pictures, repeats, new, cached + -cached % _MASK_ALIGNMENT))[..., :cached]
        return mask.masked_fill_(hidden[:, None], -torch.inf).flatten(1, 2)[:, None]


class Packing:
    """Where the tokens of one pass lie in the row, and where in the segments' padded batches."""

    def __init__(self, segments: list[Segment], row_length: int) -> None:
        self.segments = segments
        self.sizes = [len(segment.lengths) * segment.visible.shape[1] for segment in segments]
        is_token = np.concatenate(
            [
                (np.arange(segment.visible.shape[1]) < np.array(segment.lengths)[:, None]).ravel()
                for segment in segments
            ]
        )
        # Padding, on either side, is a copy of some token that nothing attends to.
        self._in_row = np.cumsum(is_token).clip(min=1) - 1
        self._in_batches = np.resize(np.flatnonzero(is_token), row_length)
        self._on_device: dict[torch.device, tuple[torch.Tensor, torch.Tensor, list[torch.Tensor]]] = {}

    def tensors(
        self, like: torch.Tensor, repeats: int
    ) -> tuple[torch.Tensor, torch.Tensor, list[torch.Tensor]]:
        """Returns the indices into the row and into the batches, and the masks. Cached for each device."""
        if like.device not in self._on_device:
            self._on_device[like.device] = (
                torch.from_numpy(self._in_row).to(like.device),
                torch.from_numpy(self._in_batches).to(like.device),
                [segment.mask(like, repeats) for segment in self.segments],
            )
        return self._on_device[like.device]


def packed_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    packing: Packing,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    heads, shared_heads, features = query.shape[1], key.shape[1], query.shape[3]
    in_row, in_batches, masks = packing.tensors(query, heads // shared_heads)
    queries = query[0].transpose(0, 1).index_select(0, in_row)
    keys_and_values = torch.cat([key.transpose(1, 2), value.transpose(1, 2)]).index_select(1, in_row)
    parts = queries.split_with_sizes(packing.sizes), keys_and_values.split_with_sizes(packing.sizes, 1)
    outputs = []
    # A GPU waits for this loop, so it has views in place of indexing, which takes twice as long.
    for segment, mask, asking, added in zip(packing.segments, masks, *parts, strict=True):
        pictures, new, cached = segment.visible.shape
        added = added.view(2, pictures, new, shared_heads, features).transpose(2, 3)
        keys, values = segment.cache.extend(module.layer_idx, added, cached).unbind()
        asking = asking.view(pictures, new, heads, features).transpose(1, 2)
        # Heads that share a key become further queries of one head, which saves copying the cache for each.
        if heads > shared_heads:
            asking = asking.reshape(pictures, shared_heads, -1, features)
        mixed = torch.nn.functional.scaled_dot_product_attention(asking, keys, values, mask, scale=scaling)
        if heads > shared_heads:
            mixed = mixed.reshape(pictures, heads, new, features)
        outputs.append(mixed.transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs).index_select(0, in_batches)[None], None


def install(model: Any) -> None:
    """Makes the language model, and not the vision encoder, use packed attention."""
    transformers.AttentionInterface.register(NAME, packed_attention)
    model.get_decoder().config._attn_implementation = NAME
