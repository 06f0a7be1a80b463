"""Makes a model's vision tower look its output up before it computes it.

The key is made of the tower alone, so checkpoints with another projector or language model share it.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

import torch
from safetensors.torch import load, save

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.models.local.loading import Loaded
from pytest_trust.models.store.features import Encodings

# The layers of other packages, such as an adapter's, have settings that their weights do not show.
_PLAIN_LAYERS = ("torch.", "transformers.", "bitsandbytes.")


def _feed(digest: Any, values: Mapping[str, Any]) -> None:
    for name, value in sorted(values.items()):
        if isinstance(value, torch.Tensor):
            digest.update(f"{name} {value.dtype} {value.shape}".encode())
            digest.update(value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy())
        else:
            digest.update(f"{name} {value!r}".encode())


class RememberingTower:
    def __init__(self, loaded: Loaded, features: Encodings) -> None:
        model = loaded.model
        tower = model.get_encoder(modality="image")
        self._subjects: Collection[str] = ()
        self._features = features.in_memory
        self._encodings, self._forward, self._kept = features, tower.forward, _kept_outputs(model.config)
        weights = {**dict(tower.named_buffers()), **tower.state_dict()}
        is_plain = all(type(each).__module__.startswith(_PLAIN_LAYERS) for each in tower.modules()) and all(
            type(each) is torch.Tensor and not each.is_meta for each in weights.values()
        )
        settings = {
            "tower": [type(tower).__name__, tower.config._attn_implementation, self._kept],
            "config": {
                name: each
                for name, each in tower.config.to_dict().items()
                if not name.startswith(("_", "transformers"))
            },
            "quantization": getattr(model.config, "quantization_config", None),
            "runs on": [model.device.type, version("torch"), version("transformers")],
            "whole model": "" if is_plain else features.model,
        }
        self._identity = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
        _feed(self._identity, weights if is_plain else {})
        tower.forward = self._look_up

    def expect(self, picture: Picture, subjects: Collection[str]) -> None:
        """Names the picture that comes next, and the people in it."""
        self._features, self._subjects = self._encodings.of(picture), subjects

    def _look_up(self, *arguments: Any, **keywords: Any) -> SimpleNamespace:
        given = {**{str(place): each for place, each in enumerate(arguments)}, **keywords}
        digest = self._identity.copy()
        _feed(digest, given)
        if stored := self._features.get(digest.digest(), self._subjects):
            device = next(each.device for each in given.values() if isinstance(each, torch.Tensor))
            tensors = {name: each.to(device) for name, each in load(stored).items()}
        else:
            output = self._forward(*arguments, **keywords)
            tensors = {
                f"{name} {index}": (output[name] if index is None else output[name][index]).contiguous()
                for name, index in self._kept
            }
            copies = {name: each.cpu().clone() for name, each in tensors.items()}
            self._features.put(digest.digest(), save(copies), self._subjects)
        return self._output(tensors)

    def _output(self, tensors: Mapping[str, torch.Tensor]) -> SimpleNamespace:
        """As much of the tower's output as the model reads."""
        output: dict[str, Any] = {}
        for name, index in self._kept:
            tensor = tensors[f"{name} {index}"]
            if index is None:
                output[name] = tensor
            elif name == "hidden_states":  # counted from either end
                output.setdefault(name, {})[index] = tensor
            else:
                output.setdefault(name, []).append(tensor)
        return SimpleNamespace(**output)


def _kept_outputs(config: Any) -> list[tuple[str, int | None]]:
    """Each with its index, if it is one of several."""
    if (layers := getattr(config, "vision_feature_layer", None)) is not None:  # LLaVA
        return [("hidden_states", each) for each in ([layers] if isinstance(layers, int) else layers)]
    if not config.model_type.startswith("qwen"):
        return [("last_hidden_state", None)]
    deep = range(len(getattr(config.vision_config, "deepstack_visual_indexes", ())))
    return [("pooler_output", None), *(("deepstack_features", each) for each in deep)]
