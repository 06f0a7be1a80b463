"""Loads a checkpoint's weights so that every saved tensor is used, and none of the model's is left random."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightRenaming, rename_source_key

from pytest_trust.errors import ModelError, UsageError
from pytest_trust.models.weights.checkpoint import Checkpoint, listed

# Saved and never run: counters, masks of older releases, a value head, and a pooler under a classifier.
_NOT_FOR_INFERENCE = re.compile(
    r"(.*\.)?(num_batches_tracked|attn\.(masked_)?bias|v_head\..*|pooler\.dense\..*)"
)
_PEFT_PREFIX = "base_model.model."
_PEFT_WRAPPERS = re.compile(r"\.(base_layer|token_adapter|modules_to_save\.default)(?=\.)")
_LFS_POINTER_BYTES = 200


def load_model(loader: Any, checkpoint: Checkpoint, *, merge: bool, **options: Any) -> Any:
    """Loads the model, with `options` for `from_pretrained`. Unmerged, an adapter's layers stay inside it."""
    root = checkpoint.root
    if checkpoint.base and checkpoint.base.base and checkpoint.quantization:
        raise ModelError(
            f"{checkpoint.source} is an adapter on an adapter on quantized weights. "
            "Merge the first into the unquantized model."
        )
    if checkpoint.config_place is not root and "config" not in options:
        options["config"] = _config(checkpoint.config_place, root, options["trust_remote_code"])
    model, report = loader.from_pretrained(
        root.location, revision=root.commit, output_loading_info=True, ignore_mismatched_sizes=True, **options
    )
    _check_copies(root)
    lacking = sorted({*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])})
    # An adapter may put its own head on a base that was saved for another task.
    if not checkpoint.base or type(model).__name__ in (root.config.get("architectures") or ()):
        _refuse_unused(root, "", report["unexpected_keys"])
    if not checkpoint.base:
        _refuse_lacking(checkpoint, lacking)
        return model
    # Whatever is still not a number once the adapters are in place was saved nowhere.
    state = model.state_dict()
    for name in lacking:
        if state[name].is_floating_point():
            state[name].fill_(torch.nan)
    del state
    return _with_adapters(model, checkpoint, merge=merge)


def _config(place: Checkpoint, root: Checkpoint, trust_remote_code: bool) -> Any:
    config, of_the_weights = (
        transformers.AutoConfig.from_pretrained(
            checkpoint.location, revision=checkpoint.commit, trust_remote_code=trust_remote_code
        )
        for checkpoint in (place, root)
    )
    # QLoRA writes down how it quantized the base for training, which is not how the base is saved.
    vars(config).pop("quantization_config", None)
    if quantization := getattr(of_the_weights, "quantization_config", None):
        config.quantization_config = quantization
    config.dtype = of_the_weights.dtype
    return config


def _with_adapters(model: Any, adapter: Checkpoint, *, merge: bool, is_last: bool = True) -> Any:
    import peft

    if adapter.base is None:
        return model
    model = _with_adapters(model, adapter.base, merge=True, is_last=False)
    _check_copies(adapter)
    saved = dict(_read(adapter, adapter.weights[0] if adapter.weights else ()))
    beside = {name: dict(_read(adapter, [name])) for name in adapter.trained_layers}
    current = _current_names(model, [*saved, *(name for part in beside.values() for name in part)])
    for tensors in (saved, *beside.values()):
        _fit_shapes(
            model, adapter, {_PEFT_WRAPPERS.sub("", current[name]): value for name, value in tensors.items()}
        )
    # PEFT brings the names of a LoRA's own tensors up to date, and not those of whole layers.
    renamed = {
        f"^{re.escape(old)}$": current[name]
        for name in saved
        if ".lora_" not in name and (old := name.removeprefix(_PEFT_PREFIX)) != current[name]
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*(missing|unexpected) adapter keys")
        adapted = peft.PeftModel.from_pretrained(
            model, adapter.location, revision=adapter.commit, key_mapping=renamed or None
        )
    config = adapted.active_peft_config
    # These work in PeftModel's own `generate`, and would be lost without it.
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise ModelError(
            f"{adapter.source} is an adapter that changes the prompt or depends on it. "
            "Wrap it in a function: --model file.py:name."
        )
    state = {
        _PEFT_WRAPPERS.sub("", name): value for name, value in adapted.get_base_model().state_dict().items()
    }
    for file, tensors in beside.items():
        unused = []
        for name, tensor in tensors.items():
            target = state.get(_PEFT_WRAPPERS.sub("", current[name]))
            if target is None or (target.shape, target.is_floating_point()) != (
                tensor.shape,
                tensor.is_floating_point(),
            ):
                unused.append(name)
            else:
                target.copy_(tensor)
        _refuse_unused(adapter, file, unused)
    if is_last:
        in_use = {
            name: value
            for name, value in state.items()
            if ".original_module." not in name and not value.is_meta
        }
        _refuse_lacking(adapter, [name for name, value in in_use.items() if value.isnan().any()])
    return adapted.merge_and_unload() if merge else adapted.get_base_model()


def _current_names(model: Any, names: Iterable[str]) -> dict[str, str]:
    """Maps saved tensor names to the current ones: transformers renames layers between releases."""
    state = model.state_dict()
    renamings = [rule for rule in get_model_conversion_mapping(model) if isinstance(rule, WeightRenaming)]
    current = {}
    for name in names:
        bare = name.removeprefix(_PEFT_PREFIX)
        new = rename_source_key(bare, renamings, [])[0]
        current[name] = bare if _PEFT_WRAPPERS.sub("", bare).replace(".original_module", "") in state else new
    return current


def _fit_shapes(model: Any, adapter: Checkpoint, saved: Mapping[str, torch.Tensor]) -> None:
    """Resizes the embeddings for an adapter that was trained with added tokens."""
    state = model.state_dict()
    for name, tensor in saved.items():
        base = state.get(name) if tensor.ndim == 2 else None
        if base is None or base.shape[1:] != tensor.shape[1:] or len(base) == len(tensor):
            continue
        layer = model.get_submodule(name.rpartition(".")[0])
        if not (
            model.can_generate() and layer in (model.get_input_embeddings(), model.get_output_embeddings())
        ):
            raise ModelError(
                f"{adapter.source} has {len(tensor)} rows in {name}, and its base {len(base)}. "
                "Save the config of a new head beside the adapter: model.config.save_pretrained(folder)."
            )
        model.resize_token_embeddings(len(tensor), mean_resizing=False)
        for embedding in filter(None, (model.get_input_embeddings(), model.get_output_embeddings())):
            embedding.weight.data[len(base) :] = torch.nan
        state = model.state_dict()


def _read(checkpoint: Checkpoint, names: Iterable[str]) -> Iterator[tuple[str, torch.Tensor]]:
    for path in filter(None, map(checkpoint.file, names)):
        if path.suffix == ".safetensors":
            with safe_open(path, "pt") as opened:
                yield from ((name, opened.get_tensor(name)) for name in opened.keys())  # noqa: SIM118
            continue
        try:
            tensors = dict(torch.load(path, map_location="cpu", weights_only=True))
        except Exception as error:  # torch's own message advises running the file's code
            raise ModelError(f"{path} is damaged, or holds more than tensors, so it is not read.") from error
        yield from tensors.items()


def _check_copies(checkpoint: Checkpoint) -> None:
    """Raises if two formats hold different weights, as they can in a folder that was saved to twice."""
    if checkpoint.commit or len(checkpoint.weights) < 2:
        return
    loaded, others = checkpoint.weights
    for file in others:
        path = Path(checkpoint.source, file)
        if checkpoint.ignores(file) or not path.is_file() or path.stat().st_size < _LFS_POINTER_BYTES:
            continue
        copy = dict(_read(checkpoint, [file]))
        for name, tensor in _read(checkpoint, loaded):
            if name in copy and not torch.equal(copy[name].to(tensor.dtype), tensor):
                raise UsageError(
                    f"{checkpoint.source} holds other weights in {file} than in {loaded[0]}. "
                    f"Remove the older file, or measure {loaded[0]} with --model-arg ignore={file}"
                )


def _refuse_unused(checkpoint: Checkpoint, file: str, names: Iterable[str]) -> None:
    if unused := sorted(
        name for name in names if not (_NOT_FOR_INFERENCE.fullmatch(name) or checkpoint.ignores(name))
    ):
        raise ModelError(
            f"the model has no place for {listed(unused)} of {checkpoint.source}{file and f'/{file}'}. "
            "Tensors that play no part in its answers can be set aside: --model-arg ignore=PATTERN"
        )


def _refuse_lacking(checkpoint: Checkpoint, names: list[str]) -> None:
    if names:
        raise ModelError(
            f"{checkpoint.source} lacks {len(names)} of the model's weights, such as {names[0]}. "
            "They are missing, of another shape, or not numbers."
        )
