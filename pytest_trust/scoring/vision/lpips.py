"""LPIPS, by piq: with the weights that it downloads, or with weights from files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pytest_trust.errors import ModelError
from pytest_trust.models.weights.devices import torch_device
from pytest_trust.scoring.vision.weights import load_weights

_CONVOLUTIONS_IN_STAGE = (2, 2, 3, 3, 3)  # VGG16's; LPIPS reads the end of each stage


def vgg16_features(state: Mapping[str, Any]) -> tuple[Any, list[str]]:
    """Returns the layers in a state dict of torchvision's VGG16, and the names of those that LPIPS reads."""
    state = {name.removeprefix("features."): tensor for name, tensor in state.items()}
    layers: list[Any] = []
    taps = []
    for convolutions in _CONVOLUTIONS_IN_STAGE:
        for _ in range(convolutions):
            outputs, inputs = state[f"{len(layers)}.weight"].shape[:2]
            layers += [torch.nn.Conv2d(inputs, outputs, 3, padding=1), torch.nn.ReLU()]
        taps.append(str(len(layers) - 1))
        layers.append(torch.nn.MaxPool2d(2))
    features = torch.nn.Sequential(*layers[:-1])
    features.load_state_dict({name: state[name] for name in features.state_dict()})
    return features, taps


def _from_files(piq: Any, vgg16: Path, channel_weights: Path) -> Any:
    try:
        features, taps = vgg16_features(load_weights(vgg16))
    except (KeyError, AttributeError, RuntimeError) as error:
        raise ModelError(f"{vgg16} does not hold torchvision's VGG16: {error!r}") from None
    # piq keeps them as a list, and the authors of LPIPS as a dict from lin0 to lin4.
    stored = load_weights(channel_weights)
    weights = [stored[name] for name in sorted(stored)] if isinstance(stored, Mapping) else list(stored)
    widths = [features[int(tap) - 1].out_channels for tap in taps]
    if [torch.as_tensor(weight).numel() for weight in weights] != widths:
        raise ModelError(f"{channel_weights} does not hold LPIPS's weights for layers of {widths} channels")
    weights = [weight.reshape(1, -1, 1, 1) for weight in weights]
    return piq.ContentLoss(features, layers=taps, weights=weights, normalize_features=True)


class Lpips:
    def __init__(self, vgg16: Path | None, channel_weights: Path | None, device: str | None) -> None:
        try:
            import piq
        except (ImportError, RuntimeError) as error:
            raise ModelError(f"LPIPS needs piq and a torchvision that fits torch: {error}") from None

        self._device = torch_device(device)
        if vgg16 and channel_weights:
            self._distance = _from_files(piq, vgg16, channel_weights)
        elif vgg16 or channel_weights:
            raise ModelError("LPIPS needs both `vgg16_weights` and `lpips_weights`, or neither")
        else:
            try:
                self._distance = piq.LPIPS()
            except OSError as error:
                raise ModelError(
                    f"LPIPS's weights could not be downloaded ({error}). Name files under `vgg16_weights` "
                    "and `lpips_weights` in [tool.trust.vision]"
                ) from None

    def __call__(self, first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
        """Returns the distance between two height x width x 3 pictures with values from 0 to 1."""
        pair = [torch.from_numpy(image).permute(2, 0, 1)[None].to(self._device) for image in (first, second)]
        with torch.no_grad():
            return float(self._distance(*pair))
