"""How alike two faces are to CurricularFace, whose published backbone is an IR-101."""

from collections.abc import Mapping
from itertools import count, pairwise, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from pytest_trust.errors import ModelError
from pytest_trust.models.weights.devices import torch_device
from pytest_trust.scoring.vision.weights import load_weights

SIDE = 112
Landmarks = Mapping[str, tuple[float, float]]
# Where ArcFace's alignment, which CurricularFace was trained on, puts the five landmarks.
TEMPLATE = {
    "Right eye": (38.2946, 51.6963),
    "Left eye": (73.5318, 51.5014),
    "Nose": (56.0252, 71.7366),
    "Mouth right": (41.5493, 92.3655),
    "Mouth left": (70.7299, 92.2041),
}


def aligned(picture: Image.Image, landmarks: Landmarks) -> Image.Image:
    """Turns, scales and moves the face to fit the template. With under two landmarks, only scales it."""
    names = [name for name in TEMPLATE if name in landmarks]
    if len({landmarks[name] for name in names}) < 2:
        return picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    # With points as complex numbers a similarity is z -> az + b, and its fit is a straight line's.
    source, target = ([complex(*points[name]) for name in names] for points in (TEMPLATE, landmarks))
    a, b = np.polyfit(source, target, 1)
    matrix = (a.real, -a.imag, b.real, a.imag, a.real, b.imag)
    return picture.transform((SIDE, SIDE), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


class Unit(nn.Module):
    """The names of the layers here and in Backbone are those in the published weights."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.shortcut_layer = (
            nn.MaxPool2d(1, stride)
            if inputs == outputs
            else nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
        )
        self.res_layer = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.Conv2d(inputs, outputs, 3, 1, 1, bias=False),
            nn.PReLU(outputs),
            nn.Conv2d(outputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
        )

    def forward(self, features: Any) -> Any:
        return self.res_layer(features) + self.shortcut_layer(features)


class Backbone(nn.Module):
    def __init__(self, widths: list[int], embedding: int) -> None:
        """`widths` has each unit's channels. A stage starts where they change, and halves the picture."""
        super().__init__()
        first = widths[0]
        self.input_layer = nn.Sequential(
            nn.Conv2d(3, first, 3, 1, 1, bias=False), nn.BatchNorm2d(first), nn.PReLU(first)
        )
        self.body = nn.Sequential(
            Unit(first, first, 2),
            *(Unit(inputs, outputs, 1 if inputs == outputs else 2) for inputs, outputs in pairwise(widths)),
        )
        self.output_layer = nn.Sequential(
            nn.BatchNorm2d(widths[-1]),
            nn.Dropout(),
            nn.Flatten(),
            nn.Linear(widths[-1] * (SIDE // 16) ** 2, embedding),
            nn.BatchNorm1d(embedding, affine=False),
        )

    def forward(self, pictures: Any) -> Any:
        return self.output_layer(self.body(self.input_layer(pictures)))


def _backbone(path: Path) -> Backbone:
    try:
        state = {name.removeprefix("module."): tensor for name, tensor in load_weights(path).items()}
        units = takewhile(state.__contains__, (f"body.{index}.res_layer.3.weight" for index in count()))
        network = Backbone([len(state[name]) for name in units], len(state["output_layer.3.weight"]))
        if "output_layer.4.weight" in state:  # other IR backbones learn this last scale
            network.output_layer[4] = nn.BatchNorm1d(len(state["output_layer.3.weight"]))
        network.load_state_dict(state)
    except (KeyError, IndexError, AttributeError, RuntimeError) as error:
        raise ModelError(f"{path} does not hold CurricularFace's backbone: {error!r:.300}") from None
    return network.eval()


class CurricularFace:
    def __init__(self, weights: Path, device: str | None) -> None:
        self._device = torch_device(device)
        self._network = _backbone(weights).to(self._device)

    def __call__(self, original: Image.Image, result: Image.Image, landmarks: Landmarks) -> float:
        """Returns the faces' cosine. Annotated landmarks align both, so a result with no face scores too."""
        pictures = (original, result.resize(original.size, Image.Resampling.BILINEAR))
        pixels = np.stack([np.asarray(aligned(picture, landmarks), dtype=np.float32) for picture in pictures])
        with torch.no_grad():
            first, second = self._network(
                torch.from_numpy(pixels / 127.5 - 1).permute(0, 3, 1, 2).to(self._device)
            )
        return float(nn.functional.cosine_similarity(first, second, dim=0))
