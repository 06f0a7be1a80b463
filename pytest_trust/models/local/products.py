"""Faster float32 matrix products on an x86 CPU.

torch's usual routine rearranges a layer's weights at every call. oneDNN can take them rearranged once.
"""

import platform
from collections import Counter
from functools import cache, partial
from typing import Any

import torch

_USUAL_ROWS = 64


def _product(weights: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(rows, weights, bias, "none", [], "")
    return product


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


@torch.no_grad()
def rearrange_weights(model: Any) -> None:
    """Switches the linear layers to oneDNN. Their `weight` is emptied, so that memory does not double."""
    is_plain = all(
        type(module).__module__.startswith(("torch.", "transformers.")) for module in model.modules()
    )
    if model.device.type != "cpu" or not is_plain or not _is_available():
        return
    uses = Counter(id(weight) for _, weight in model.named_parameters(remove_duplicate=False))
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32:
            rearranged = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_ROWS)
            layer.forward = partial(_product, rearranged, layer.bias)  # type: ignore[method-assign]
            if uses[id(layer.weight)] == 1:  # the head's may be the embeddings too
                layer.weight.data = layer.weight.new_empty(0)
