"""Chooses the device and the precision, importing torch only on a machine that may have a GPU."""

import re
import sys
from pathlib import Path

from pytest_trust.errors import UsageError

SPREAD = "auto"  # one model over every visible GPU
DTYPES = ("auto", "float32", "bfloat16", "float16", "mixed")

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD, WSL


def check_name(device: str | None) -> None:
    if device and not re.fullmatch(rf"{SPREAD}|cpu|mps|(cuda|xpu)(:\d+)?", device):
        raise UsageError(f"unknown device {device!r}. Choose from: cpu, cuda, cuda:N, mps, xpu, {SPREAD}.")


def _may_have_gpu() -> bool:
    return sys.platform != "linux" or any(Path(driver).exists() for driver in _GPU_DRIVERS)


def gpu_memories() -> list[int]:
    """Returns the memory of each visible GPU, in bytes."""
    if not _may_have_gpu():
        return []
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [torch.cuda.get_device_properties(index).total_memory for index in range(count)]


def default_device() -> str:
    if gpu_memories():
        return "cuda"
    if sys.platform == "darwin":
        import torch

        if torch.backends.mps.is_available():
            return "mps"
    return "cpu"


def kind_of(device: str) -> str:
    """Returns the device without its index: replicas on different GPUs are one model."""
    return default_device() if device == SPREAD else device.partition(":")[0]


def default_dtype(kind: str) -> str:
    if kind == "cpu":
        # In bfloat16 a language model's answers move with the batch; the vision encoder has no batch.
        return "mixed" if _cpu_has_bfloat16() else "float32"
    if kind == "cuda" and gpu_memories():
        import torch

        if torch.cuda.is_bf16_supported(including_emulation=False):
            return "bfloat16"
    return "float16"


def dtype_when_quantized(method: str, kind: str, dtype: str) -> str:
    """Returns the dtype that will run: transformers silently changes to the one that some kernels need."""
    if method == "awq" and kind in ("cuda", "xpu") and dtype == "bfloat16":
        return "float16"
    return "bfloat16" if method in ("fbgemm_fp8", "fp_quant") else dtype


def _cpu_has_bfloat16() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and bool(re.search(r"\b(avx512_bf16|amx_bf16)\b", info.read_text(errors="replace")))


def torch_device(name: str | None) -> str:
    return default_device() if name in (None, SPREAD) else str(name)


def one_for_each_copy(named: str | None, chosen: str) -> list[str]:
    """Returns a device for each copy of the model: every GPU, unless the user has named a device."""
    return (
        [f"cuda:{index}" for index in range(len(gpu_memories()))]
        if chosen == "cuda" and not named
        else [chosen]
    )
