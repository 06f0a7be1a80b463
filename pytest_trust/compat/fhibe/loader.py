"""The torch loader that wrappers written for FHIBE's API use."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import UsageError


@dataclass(frozen=True)
class _Pictures:
    transform: Callable[[Image.Image], Any] | None
    paths: Sequence[str]
    second_paths: Sequence[str] | None
    upright: bool
    grayscale: bool

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = {"images": self._load(self.paths[index]), "image_paths": self.paths[index]}
        if self.second_paths is not None:
            sample |= {
                "images_2": self._load(self.second_paths[index]),
                "image_paths_2": self.second_paths[index],
            }
        return sample

    def _load(self, path: str) -> Any:
        if self.upright:
            picture = FilePicture(Path(path), Path(path).name).load()
        else:
            with Image.open(path) as stored:
                picture = stored.convert("RGB")
        picture = picture.convert("L") if self.grayscale else picture
        return self.transform(picture) if self.transform else picture


def _collate(samples: list[dict[str, Any]]) -> dict[str, Any]:
    """Stacks what can be stacked. Pillow images, and tensors of several sizes, stay lists."""
    batch = {}
    for key in samples[0]:
        values = [sample[key] for sample in samples]
        ragged = len({getattr(value, "shape", None) for value in values}) > 1
        listed = ragged or isinstance(values[0], Image.Image)
        batch[key] = values if listed else torch.utils.data.default_collate(values)
    return batch


def image_data_loader_from_paths(
    transform: Callable[[Image.Image], Any] | None,
    image_paths_1: Sequence[str],
    image_paths_2: Sequence[str] | None = None,
    exif_transpose: bool = True,
    batch_size: int = 32,
    shuffle: bool = False,
    num_workers: int = 8,
    grayscale: bool = False,
    collate_fn: Callable[[list[dict[str, Any]]], Any] | None = None,
) -> Any:
    """Batches of {"images", "image_paths"}, and with `image_paths_2` also "images_2" and "image_paths_2"."""
    if image_paths_2 is not None and len(image_paths_2) != len(image_paths_1):
        raise UsageError(
            f"image_paths_1 has {len(image_paths_1)} paths, and image_paths_2 {len(image_paths_2)}"
        )
    first = [os.fspath(path) for path in image_paths_1]
    second = None if image_paths_2 is None else [os.fspath(path) for path in image_paths_2]
    return torch.utils.data.DataLoader(
        _Pictures(transform, first, second, exif_transpose, grayscale),
        batch_size=batch_size,
        shuffle=shuffle,
        # A worker makes whole batches, so one batch needs none.
        num_workers=min(num_workers, os.cpu_count() or 1, max(len(first) - 1, 0) // batch_size),
        collate_fn=collate_fn or _collate,
    )
