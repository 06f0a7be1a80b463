"""Turns what the user typed after --model into a model, without loading it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from pytest_trust.errors import UsageError, unknown_name
from pytest_trust.models.arguments import Arguments
from pytest_trust.models.custom.code import LiveCode, UserCode, entry_point_names, find_user_code
from pytest_trust.models.local.backend import TransformersModel
from pytest_trust.models.protocol import CLASS, Backend, Model, ModelOptions
from pytest_trust.models.weights import devices, template
from pytest_trust.models.weights.checkpoint import HUB_ID, open_checkpoint
from pytest_trust.models.weights.processor import ONE_TILE

ALIASES = {
    "llava-1.5": "llava-hf/llava-1.5-7b-hf",
    "llava-1.5-13b": "llava-hf/llava-1.5-13b-hf",
    "llava-1.6": "llava-hf/llava-v1.6-mistral-7b-hf",
    "qwen2-vl-2b": "Qwen/Qwen2-VL-2B-Instruct",
    "qwen2-vl-7b": "Qwen/Qwen2-VL-7B-Instruct",
    "qwen2.5-vl-3b": "Qwen/Qwen2.5-VL-3B-Instruct",
    "qwen2.5-vl-7b": "Qwen/Qwen2.5-VL-7B-Instruct",
    "qwen3-vl-2b": "Qwen/Qwen3-VL-2B-Instruct",
    "qwen3-vl-8b": "Qwen/Qwen3-VL-8B-Instruct",
    "smolvlm-256m": "HuggingFaceTB/SmolVLM-256M-Instruct",
    "smolvlm-500m": "HuggingFaceTB/SmolVLM-500M-Instruct",
}


def _endpoint(name: str, options: ModelOptions) -> Model:
    from pytest_trust.models.endpoint.backend import EndpointModel

    options.refuse("--device", "the model runs on its server")
    return EndpointModel(name, options)


def _vllm(name: str, options: ModelOptions) -> Model:
    from pytest_trust.models.vllm_engine import VllmModel

    return VllmModel(*_weights(name, options))


def _stored(name: str, options: ModelOptions) -> Model:
    from pytest_trust.models.replay import predictions, replies

    path = Path(name).expanduser()
    for setting in ("--device", "--url", "--system-prompt"):
        options.refuse(setting, f"the outputs in {path.name} were computed elsewhere")
    if options.output and options.output is not CLASS:
        return predictions.StoredPredictions(path, options.output, options)
    return replies.StoredOutputs(path, options)


BACKENDS = (
    Backend("openai", _endpoint, local=False),
    Backend("vllm", _vllm),
    Backend("outputs", _stored, local=False, predicts=True),
)


class Resolver:
    """One model as the user named it. Code is loaded once, however many kinds of output it is opened for."""

    def __init__(self, spec: str | UserCode, backends: Iterable[Backend] = BACKENDS) -> None:
        self._backend, self._code, self._name = None, None, ""
        if isinstance(spec, UserCode):
            self._code = spec
            return
        prefix, colon, rest = spec.partition(":")
        self._backend = next((backend for backend in backends if colon and backend.prefix == prefix), None)
        self._name = rest if self._backend else spec
        if self._backend and not rest:
            raise UsageError(f"--model {spec} needs a name or a path after the colon.")
        if not self._backend and spec not in ALIASES and not Path(spec).is_dir():
            self._code = find_user_code(spec)

    def open(self, options: ModelOptions) -> Model:
        if output := options.output:
            devices.check_name(options.device)
            if not self._backend.predicts if self._backend else options.url:
                raise UsageError(
                    "a vision task takes a Hub id, file.py:name or outputs:PATH, not a chat model."
                )
        if self._backend:
            return self._backend.open(self._name, options)
        if self._code:
            from pytest_trust.models.custom import function, vision

            if output is CLASS:
                return vision.CustomClassifier(self._code, options)
            return (vision.CustomPredictor if output else function.FunctionModel)(self._code, options)
        if output is CLASS:
            from pytest_trust.models.classifier.backend import HubClassifier

            return HubClassifier(*_weights(self._name, options))
        if output:
            from pytest_trust.models.detector.backend import HubDetector

            return HubDetector(self._name, output, options)
        return TransformersModel(*_weights(self._name, options))

    def replica_devices(self, options: ModelOptions) -> list[str] | None:
        """Returns a device for each copy of local weights that this host can run; None if any worker may."""
        if isinstance(self._code, LiveCode):  # it lives in the process whose test made it
            return []
        if self._backend:
            return [options.device or devices.SPREAD] if self._backend.local else None
        if self._code:
            return None
        if options.output:
            return devices.one_for_each_copy(options.device, devices.torch_device(options.device))
        return TransformersModel(*_weights(self._name, options)).replica_devices()


def is_bare(spec: str, args: Mapping[str, str]) -> bool:
    """Whether these are weights with no chat template. Such a model was not taught to follow instructions."""
    if spec in ALIASES or not (spec and (Path(spec).expanduser().is_dir() or HUB_ID.fullmatch(spec))):
        return False
    try:
        return not template.source(open_checkpoint(spec, Arguments(args)))
    except UsageError:  # opening the model will say so
        return False


def _weights(spec: str, options: ModelOptions) -> tuple[str, str, ModelOptions]:
    """Returns the name for the report, the folder or Hub id, and the options with an alias's defaults."""
    folder = Path(spec).expanduser()
    if repository := ALIASES.get(spec):
        if (folder / "config.json").exists() or (folder / "adapter_config.json").exists():
            raise UsageError(f"{spec} is an alias and also a folder here. Write ./{spec} or {repository}.")
        usual = {name: str(value) for name, value in ONE_TILE.items() if spec.startswith("smolvlm")}
        return spec, repository, replace(options, args={**usual, **options.args})
    if not spec.strip() or (folder.name == spec and not folder.exists()):
        unknown = unknown_name("model", spec, [*ALIASES, *entry_point_names()])
        raise UsageError(f"{unknown} A Hub id, a folder or file.py:name will do too.")
    # A report is shared, and an absolute path says more about the machine than about the model.
    return folder.resolve().name if folder.is_absolute() or not folder.name else spec, spec, options
