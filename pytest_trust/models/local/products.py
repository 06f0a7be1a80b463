"""Faster matrix products on an x86 CPU.

In float32, torch's usual routine rearranges a layer's weights at every call, and oneDNN can take them
rearranged once. Where a CPU lacks bfloat16, torch emulates it seven times slower than it converts it.
"""

import platform
from collections import Counter
from functools import cache, partial
from typing import Any

import torch

from pytest_trust.models.weights.devices import cpu_has_bfloat16

_USUAL_ROWS = 64


def _product(weights: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(rows, weights, bias, "none", [], "")
    return product


def _widened(weights: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    product = torch.nn.functional.linear(
        rows.float(), weights.float(), None if bias is None else bias.float()
    )
    return product.to(weights.dtype)


@cache
def _is_available() -> bool:
    """Whether the oneDNN operators work here. They are private to torch's compiler, so they are tried out."""
    if platform.machine().lower() not in ("x86_64", "amd64") or not torch.backends.mkldnn.is_available():
        return False
    weights, rows = torch.arange(12.0).reshape(3, 4), torch.arange(8.0).reshape(1, 2, 4)
    try:
        rearranged = torch.ops.mkldnn._reorder_linear_weight(weights, _USUAL_ROWS)
        return torch.equal(_product(rearranged, torch.ones(3), rows), rows @ weights.T + 1)
    except (AttributeError, RuntimeError, TypeError):
        return False


def _contiguous(_: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return (*(hidden.contiguous() for hidden in arguments[:1]), *arguments[1:])


@torch.no_grad()
def rearrange_weights(model: Any) -> None:
    """Switches the linear layers to oneDNN. Their `weight` is emptied, so that memory does not double."""
    is_plain = all(
        type(module).__module__.startswith(("torch.", "transformers.")) for module in model.modules()
    )
    if model.device.type != "cpu" or not is_plain or not _is_available():
        return
    tower = model.get_encoder(modality="image")
    # Patches come transposed, and every layer would otherwise copy them and pass that layout on.
    for layers in (part for part in tower.modules() if isinstance(part, torch.nn.ModuleList) and len(part)):
        layers[0].register_forward_pre_hook(_contiguous)
    # For a picture's many rows the usual routine is the faster one, unless it leaves AVX-512 unused.
    as_they_are = set(tower.modules() if torch.backends.cpu.get_cpu_capability() == "AVX2" else ())
    uses = Counter(id(weight) for _, weight in model.named_parameters(remove_duplicate=False))
    lacks_bfloat16 = not cpu_has_bfloat16()
    for layer in (layer for layer in model.modules() if type(layer) is torch.nn.Linear):
        if layer.weight.dtype == torch.bfloat16 and lacks_bfloat16:
            layer.forward = partial(_widened, layer.weight, layer.bias)  # type: ignore[method-assign]
        elif layer.weight.dtype == torch.float32 and layer not in as_they_are:
            rearranged = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_ROWS)
            layer.forward = partial(_product, rearranged, layer.bias)  # type: ignore[method-assign]
            if uses[id(layer.weight)] == 1:  # the head's may be the embeddings too
                layer.weight.data = layer.weight.new_empty(0)
