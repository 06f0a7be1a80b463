"""The torch loader that wrappers written for FHIBE's API use."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import DataError, UsageError


def _opened(path: str, upright: bool, grayscale: bool) -> Image.Image:
    if upright:
        picture = FilePicture(Path(path), Path(path).name).load()
    else:
        with Image.open(path) as stored:
            picture = stored.convert("RGB")
    return picture.convert("L") if grayscale else picture


def open_image_with_pil(
    image_path: str, exif_transpose: bool = True, grayscale: bool = False
) -> Image.Image | None:
    """Opens the image. Returns None if it cannot be opened, which scripts test for."""
    try:
        return _opened(image_path, exif_transpose, grayscale)
    except (OSError, DataError):
        return None


def _unchanged(picture: Image.Image) -> Image.Image:
    return picture


@dataclass
class ImageDataset:
    """Samples hold "images" and "image_paths", and with `image_paths_2` the same keys ending in "_2"."""

    image_paths: Sequence[str]
    exif_transpose: bool
    transform: Callable[[Image.Image], Any] | None = None
    grayscale: bool = False
    image_paths_2: Sequence[str] | None = None

    def __post_init__(self) -> None:
        self.transform = self.transform or _unchanged  # subclasses call it

    def __len__(self) -> int:
        return len(self.image_paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = {}
        for ending, paths in (("", self.image_paths), ("_2", self.image_paths_2)):
            if paths is not None:
                picture = _opened(paths[index], self.exif_transpose, self.grayscale)
                sample[f"images{ending}"] = self.transform(picture) if self.transform else picture
                sample[f"image_paths{ending}"] = paths[index]
        return sample


def pil_image_collate_function(batch: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    return {key: [sample[key] for sample in batch] for key in batch[0]}


def _collate(samples: list[dict[str, Any]]) -> dict[str, Any]:
    """Stacks what can be stacked. Pillow images, and tensors of several sizes, stay lists."""
    batch = {}
    for key, values in pil_image_collate_function(samples).items():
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
    """Returns a torch DataLoader over an ImageDataset of these paths."""
    if image_paths_2 is not None and len(image_paths_2) != len(image_paths_1):
        raise UsageError(
            f"image_paths_1 has {len(image_paths_1)} paths, and image_paths_2 {len(image_paths_2)}"
        )
    first = [os.fspath(path) for path in image_paths_1]
    second = None if image_paths_2 is None else [os.fspath(path) for path in image_paths_2]
    return torch.utils.data.DataLoader(
        ImageDataset(first, exif_transpose, transform, grayscale, second),
        batch_size=batch_size,
        shuffle=shuffle,
        # A worker makes whole batches, so one batch needs none.
        num_workers=min(num_workers, os.cpu_count() or 1, max(len(first) - 1, 0) // batch_size),
        collate_fn=collate_fn or _collate,
    )
