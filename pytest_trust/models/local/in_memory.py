"""A transformers model that is already loaded, perhaps in the middle of its training."""

import copy
import gc
import random
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

from pytest_trust.errors import UsageError
from pytest_trust.models.arguments import Arguments
from pytest_trust.models.local.engine import Engine, release_memory
from pytest_trust.models.local.loading import quiet, ready
from pytest_trust.models.protocol import ModelInfo
from pytest_trust.models.store.features import Encodings
from pytest_trust.models.templated import Answer, TemplatedModel
from pytest_trust.models.weights.checkpoint import Checkpoint
from pytest_trust.models.weights.processor import described
from pytest_trust.models.weights.template import Template


def unwrapped(model: Any) -> Any:
    """Returns the transformers model inside the wrappers of torch and PEFT, with its adapters in place."""
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    if hasattr(model, "_orig_mod"):  # torch.compile
        return unwrapped(model._orig_mod)
    if hasattr(model, "get_base_model"):
        if model.active_peft_config.is_prompt_learning:
            raise UsageError("an adapter that learns a prompt cannot be run here. Wrap it in a function.")
        return model.get_base_model()
    if not (hasattr(model, "generate") and hasattr(model, "config")):
        raise UsageError(
            f"{type(model).__name__} is no transformers model that writes text. Wrap it in a function."
        )
    return model


def name_of(model: Any) -> str:
    return f"{PurePath(unwrapped(model).config.name_or_path).name or type(model).__name__} in memory"


def _view_of(model: Any) -> Any:
    """Returns a copy that shares the weights' memory, and has its own layers, modes and config to change."""
    shared: dict[int, Any] = {}
    for module in model.modules():
        for tensor in (*module._buffers.values(), *vars(module).values()):
            if isinstance(tensor, torch.Tensor):
                shared[id(tensor)] = tensor.detach()
    for weights in model.parameters():
        if hasattr(weights, "ds_id") or hasattr(weights, "_is_flat_param") or hasattr(weights, "to_local"):
            raise UsageError("its weights are sharded over several processes. Gate a saved checkpoint.")
        is_plain = type(weights) is torch.nn.Parameter  # a quantized one has more to it than its data
        shared[id(weights)] = torch.nn.Parameter(weights.detach(), False) if is_plain else weights
    view = copy.deepcopy(model, shared)
    if vars(view).pop("_original_forward", None):  # accelerate's mixed precision calls the original
        del view.forward
    return view


@contextmanager
def undisturbed() -> Iterator[None]:
    """Puts back the random generators, so that training goes on as it would have."""
    states = random.getstate(), np.random.get_state()
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(list(gpus)):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


class InMemoryModel(TemplatedModel):
    """Its weights may change at any time, so no other run gets its answers."""

    pinned = False

    def __init__(
        self, model: Any, processor: Any, args: Mapping[str, str], features: Encodings | None
    ) -> None:
        """`features` are the encoded pictures, which outlive this model if its vision encoder stays."""
        arguments, self._model, self._features = Arguments(args), unwrapped(model), features
        if not hasattr(processor, "apply_chat_template"):
            raise UsageError(f"{type(processor).__name__} is no processor. Give (model, processor).")
        self._batch_size = arguments.count("batch_size", 0, least=0)
        self._reasoning_tokens = arguments.count("reasoning_tokens", 0, least=0)
        self._share_prefix = arguments.flag("share_prefix", True)
        self._processor = copy.deepcopy(processor)  # a tokenizer keeps the padding of its last call
        self._folder = tempfile.TemporaryDirectory(suffix="-model-in-memory")
        with quiet():  # the template is read from files, as any checkpoint's is
            copy.deepcopy(self._model.config).save_pretrained(self._folder.name)
            self._processor.save_pretrained(self._folder.name)
        checkpoint = Checkpoint(self._folder.name)
        super().__init__(name_of(model), Template(checkpoint, arguments))
        arguments.reject_rest()
        settings = {
            "device": self._model.device.type,
            "dtype": str(self._model.dtype).removeprefix("torch."),
            "confidence": "tokens",
            **self._template.recorded,
            **described(checkpoint, self._template, {}),
        }
        self.info, self.fingerprint = ModelInfo(name_of(model), "memory", "", settings), uuid.uuid4().hex
        self._engine: Engine | None = None

    def _started(self) -> Answer:
        self._engine = self._engine or self._start()
        return self._engine.answer

    def _start(self) -> Engine:
        self._processor.chat_template = self._template.text or None
        loaded = ready(_view_of(self._model), self._processor, self._template, {})
        if self._features:
            self._features.model = self.fingerprint
        return Engine(
            loaded,
            self._batch_size,
            self._reasoning_tokens,
            share_prefix=self._share_prefix,
            features=self._features if self._model.device.type == "cpu" else None,
        )

    def close(self) -> None:
        self._engine = None
        self._folder.cleanup()
        gc.collect()
        release_memory()
