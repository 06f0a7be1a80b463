"""Loads and runs a transformers network that writes no text, such as a detector or a classifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from pytest_trust.errors import ModelError, TrustError
from pytest_trust.models.failures import describe, is_out_of_memory
from pytest_trust.models.local.loading import quiet, require_processor
from pytest_trust.models.weights.checkpoint import Checkpoint
from pytest_trust.models.weights.gathering import gathered
from pytest_trust.models.weights.tensors import load_model


def load_with_processor(
    checkpoint: Checkpoint,
    loaders: tuple[Any, Any],
    kind: str,
    device: str,
    *,
    trust_remote_code: bool,
    **keywords: Any,
) -> tuple[Any, Any]:
    """`loaders` are the classes for the network and for its processor. `keywords` go to the first."""
    try:
        with quiet():
            require_processor(checkpoint, images=True, text=loaders[1] is transformers.AutoProcessor)
            with gathered(checkpoint) as (location, commit):
                processor = loaders[1].from_pretrained(
                    location, revision=commit, trust_remote_code=trust_remote_code
                )
            model = load_model(
                loaders[0], checkpoint, merge=False, trust_remote_code=trust_remote_code, **keywords
            )
        model = model.to(device).eval()
    except TrustError:
        raise
    except Exception as error:  # the libraries raise every kind of error for a bad file
        hint = ' Try pip install "pytest-trust[vision]".' if isinstance(error, ImportError) else ""
        raise ModelError(f"cannot load {checkpoint.source} as {kind}: {describe(error)}{hint}") from error
    checkpoint.check_unchanged()
    return model, processor


@contextmanager
def inference_on(pictures: int) -> Iterator[None]:
    try:
        with torch.inference_mode():
            yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise ModelError(f"out of memory with {pictures} pictures: lower --model-arg batch_size") from error
