"""Before any download: where the weights will go, how much memory they take, and whether they fit."""

from pytest_trust.errors import UsageError
from pytest_trust.models.weights import devices
from pytest_trust.models.weights.checkpoint import Checkpoint

# Of their size in 16 bits: the scales, the embeddings and the vision encoder stay larger.
_IN_FOUR_BITS = 0.32
_ROOMY = 0.8  # of a device's memory. Weights over this leave little to compute with


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"


def weights_size(checkpoint: Checkpoint, dtype: str, *, in_four_bits: bool = False) -> int:
    return int(_IN_FOUR_BITS * checkpoint.size("bfloat16")) if in_four_bits else checkpoint.size(dtype)


def needs_several_gpus(size: int) -> bool:
    return size > _ROOMY * min(devices.gpu_memories())


def usual_dtype(checkpoint: Checkpoint, device: str) -> str:
    """Returns the fastest precision that is safe. A model not saved in float16 may overflow in it."""
    fastest = devices.default_dtype(devices.kind_of(device))
    if fastest != "float16" or checkpoint.saved_dtype == "float16" or checkpoint.quantization:
        return fastest
    return "float32" if checkpoint.size("float32") <= _ROOMY * devices.memory_of(device) else "bfloat16"


def placement(name: str, checkpoint: Checkpoint, device: str, dtype: str, *, in_four_bits: bool) -> str:
    """Says what the model will take. Raises if it cannot fit, with the settings under which it would."""
    size, memory = weights_size(checkpoint, dtype, in_four_bits=in_four_bits), devices.memory_of(device)
    precision = "4 bits" if in_four_bits else checkpoint.quantization or dtype
    place = {"cpu": "the CPU", devices.SPREAD: "all devices"}.get(device, device)
    said = (
        f"{name} runs on {place} in {precision}. Its weights take {_gigabytes(size)} "
        f"of {_gigabytes(memory)} of memory."
    )
    if devices.kind_of(device) == "cpu" and (why := devices.why_no_gpu()):
        said += f" {why}"
    if size <= memory:
        return said
    ways = [
        f"{flags} ({_gigabytes(needed)})"
        for flags, needed, has in (
            ("--model-arg dtype=bfloat16", checkpoint.size("bfloat16"), memory),
            ("--model-arg load_in_4bit=true", weights_size(checkpoint, dtype, in_four_bits=True), memory),
            (f"--device {devices.SPREAD}", size, sum(devices.gpu_memories()) * (device != devices.SPREAD)),
            (
                "--device cpu --model-arg dtype=bfloat16",
                checkpoint.size("bfloat16"),
                devices.memory_of("cpu"),
            ),
        )
        if needed <= has and not ("4bit" in flags and checkpoint.quantization)
        if not ("cpu" in flags and device == "cpu")
    ]
    way_out = (
        f"It would fit with {', or '.join(ways)}." if ways else "Serve it elsewhere: --model openai:NAME."
    )
    raise UsageError(f"{said.replace(' runs ', ' does not fit ', 1)} {way_out}")
