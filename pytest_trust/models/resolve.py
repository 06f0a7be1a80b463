"""Turns what the user typed after --model into a model, without loading it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_trust.errors import UsageError, unknown_name
from pytest_trust.models.local.backend import TransformersModel
from pytest_trust.models.own.code import entry_point_names, find_user_code
from pytest_trust.models.protocol import Model, ModelOptions


@dataclass(frozen=True)
class Alias:
    repository: str
    args: Mapping[str, str] = field(default_factory=dict)  # --model-arg overrides them

    def __str__(self) -> str:
        return self.repository


# SmolVLM's default enlarges even a small picture to 17 tiles, each a vision pass.
_ONE_TILE = {"do_image_splitting": "false"}

ALIASES = {
    "llava-1.5": Alias("llava-hf/llava-1.5-7b-hf"),
    "llava-1.5-13b": Alias("llava-hf/llava-1.5-13b-hf"),
    "llava-1.6": Alias("llava-hf/llava-v1.6-mistral-7b-hf"),
    "qwen2-vl-2b": Alias("Qwen/Qwen2-VL-2B-Instruct"),
    "qwen2-vl-7b": Alias("Qwen/Qwen2-VL-7B-Instruct"),
    "qwen2.5-vl-3b": Alias("Qwen/Qwen2.5-VL-3B-Instruct"),
    "qwen2.5-vl-7b": Alias("Qwen/Qwen2.5-VL-7B-Instruct"),
    "qwen3-vl-2b": Alias("Qwen/Qwen3-VL-2B-Instruct"),
    "qwen3-vl-8b": Alias("Qwen/Qwen3-VL-8B-Instruct"),
    "smolvlm-256m": Alias("HuggingFaceTB/SmolVLM-256M-Instruct", _ONE_TILE),
    "smolvlm-500m": Alias("HuggingFaceTB/SmolVLM-500M-Instruct", _ONE_TILE),
}


def open_model(spec: str, options: ModelOptions) -> Model:
    scheme, colon, rest = spec.partition(":")
    if colon and scheme in ("openai", "outputs", "vllm") and not rest:
        raise UsageError(f"--model {spec} needs a name or a path after the colon.")
    if colon and scheme == "openai":
        from pytest_trust.models.endpoint.backend import EndpointModel

        return EndpointModel(rest, options)
    if colon and scheme == "outputs":
        from pytest_trust.models.replay.replies import StoredOutputs

        return StoredOutputs(Path(rest).expanduser())
    if colon and scheme == "vllm":
        from pytest_trust.models.vllm_engine import VllmModel

        return VllmModel(*_weights(rest, options))
    if spec not in ALIASES and not Path(spec).is_dir() and (code := find_user_code(spec)):
        from pytest_trust.models.own.function import FunctionModel

        return FunctionModel(code, options)
    return TransformersModel(*_weights(spec, options))


def replica_devices(spec: str, options: ModelOptions) -> list[str] | None:
    """One device for each copy of local weights; None where any worker may run the model."""
    if spec.startswith(("openai:", "outputs:")):
        return None
    if spec.startswith("vllm:"):
        return [options.device or "auto"]
    model = open_model(spec, options)
    return model.replica_devices() if isinstance(model, TransformersModel) else None


def _weights(spec: str, options: ModelOptions) -> tuple[str, str, ModelOptions]:
    """The name for the report, the folder or Hub id, and the options with an alias's own."""
    folder = Path(spec).expanduser()
    if alias := ALIASES.get(spec):
        if (folder / "config.json").exists() or (folder / "adapter_config.json").exists():
            raise UsageError(
                f"{spec} is an alias and also a folder here. Write ./{spec} or {alias.repository}."
            )
        return spec, alias.repository, replace(options, args={**alias.args, **options.args})
    if not spec.strip() or (folder.name == spec and not folder.exists()):
        unknown = unknown_name("model", spec, [*ALIASES, *entry_point_names()])
        raise UsageError(f"{unknown} A Hub id, a folder or file.py:name will do too.")
    # A report is shared, and an absolute path says more about the machine than about the model.
    return folder.resolve().name if folder.is_absolute() or not folder.name else spec, spec, options
