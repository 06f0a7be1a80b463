"""The settings that decide what a model sees of a picture."""

from collections.abc import Mapping
from typing import Any

from pytest_trust.models.arguments import Arguments
from pytest_trust.models.weights.checkpoint import Checkpoint
from pytest_trust.models.weights.template import Template

_WITHOUT_PREFIX = ("do_image_splitting", "size", "min_pixels", "max_pixels")
# SmolVLM's default enlarges even a small picture to 17 tiles, each a vision pass.
ONE_TILE = {"do_image_splitting": False}
# The models of the `smolvlm` aliases, by their type and the width and depth of their language model.
_SMOLVLM: dict[tuple[Any, ...], str] = {
    ("idefics3", 576, 30): "huggingfacetb/smolvlm-256m-instruct",
    ("idefics3", 960, 32): "huggingfacetb/smolvlm-500m-instruct",
}


def processor_settings(checkpoint: Checkpoint, arguments: Arguments) -> dict[str, Any]:
    """Returns the processor's settings: the user's, over the defaults of its base model's alias."""
    config = checkpoint.config
    text = config.get("text_config") or {}
    # A fine-tune does not name its base, so that is told by its shape.
    base = _SMOLVLM.get((config.get("model_type"), text.get("hidden_size"), text.get("num_hidden_layers")))
    chose_its_tiles = checkpoint.image_settings.get("size") != {"longest_edge": 2048}
    inherits = base and base != checkpoint.source.lower() and not chose_its_tiles
    return (ONE_TILE if inherits else {}) | arguments.under("processor", also=_WITHOUT_PREFIX)


def described(checkpoint: Checkpoint, template: Template, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what the checkpoint's own files set, so that a report can say where it differs from another."""
    saved = {
        name: value
        for name, value in checkpoint.image_settings.items()
        if name in (*_WITHOUT_PREFIX, "crop_size") and name not in given and value is not None
    }
    return {"chat_template": template.name, "image_processor": saved, **checkpoint.settings}
