"""Weights files of the networks that score pictures."""

import pickle
from pathlib import Path
from typing import Any

from pytest_trust.errors import ModelError


def load_weights(path: Path) -> Any:
    """Loads tensors and nothing else: a file that would run code is refused."""
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, KeyError, IndexError, pickle.UnpicklingError, SafetensorError):
        raise ModelError(f"{path} is not a PyTorch or safetensors file of plain weights") from None
