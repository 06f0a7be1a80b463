"""Chooses the device and the precision, importing torch only on a machine that may have a GPU."""

import os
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


def why_no_gpu() -> str:
    """Says why torch leaves an NVIDIA GPU of this machine unused, or returns ""."""
    if not Path(_GPU_DRIVERS[0]).exists() or gpu_memories() or os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return ""
    import torch

    if not torch.version.cuda:
        return "This machine has a GPU, and this build of torch is for the CPU alone."
    return f"This machine has a GPU that torch cannot use. CUDA {torch.version.cuda} may need a newer driver."


def check_usable(device: str) -> None:
    if device in ("cpu", SPREAD):
        return
    import torch

    wanted = torch.device(device)
    backend = getattr(torch, wanted.type)
    count = backend.device_count() if backend.is_available() else 0
    if (wanted.index or 0) >= count:
        cause = f"the device {device!r} is not available: torch sees {count} of its kind here."
        raise UsageError(f"{cause} {why_no_gpu()}".strip())
    built = (
        re.findall(r"(?:sm|compute)_(\d+)", " ".join(backend.get_arch_list()))
        if wanted.type == "cuda"
        else []
    )
    if built and (own := backend.get_device_capability(wanted)) < divmod(min(map(int, built)), 10):
        raise UsageError(
            f"this build of torch has no kernels for {backend.get_device_name(wanted)}, whose compute "
            f"capability is {own[0]}.{own[1]}. Install a build for an older CUDA, or give --device cpu."
        )


def memory_of(device: str) -> int:
    """Returns the bytes that weights could take there. What does not fit on all GPUs goes to the CPU."""
    import psutil

    kind, _, index = device.partition(":")
    gpus, own = gpu_memories(), psutil.virtual_memory().total + psutil.swap_memory().total
    if kind == "cuda" and int(index or 0) < len(gpus):
        return gpus[int(index or 0)]
    return int(own + sum(gpus) * (device == SPREAD))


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
        return "mixed" if cpu_has_bfloat16() else "float32"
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


def cpu_has_bfloat16() -> bool:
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
