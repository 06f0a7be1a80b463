"""A transformers model: its settings and identity. The weights load at the first answer."""

import gc
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from pytest_trust.errors import UsageError
from pytest_trust.models.arguments import Arguments, fingerprint_of
from pytest_trust.models.protocol import ModelInfo, ModelOptions
from pytest_trust.models.store.features import Encodings, erase_unasked
from pytest_trust.models.templated import Answer, TemplatedModel
from pytest_trust.models.weights import devices, fitting
from pytest_trust.models.weights.checkpoint import open_checkpoint
from pytest_trust.models.weights.processor import described, processor_settings
from pytest_trust.models.weights.template import Template

if TYPE_CHECKING:
    from pytest_trust.models.local.engine import Engine


class TransformersModel(TemplatedModel):
    pinned = True

    def __init__(self, name: str, source: str, options: ModelOptions) -> None:
        arguments = Arguments(options.args)
        self._dtype = arguments.choice("dtype", devices.DTYPES)
        self._batch_size = arguments.count("batch_size", 0, least=0)
        self._cache, gigabytes = options.cache, arguments.count("feature_cache_gb", 0, least=0)
        self._cache_gb = gigabytes if "feature_cache_gb" in options.args else None
        self._reasoning_tokens = arguments.count("reasoning_tokens", 0, least=0)
        self._share_prefix = arguments.flag("share_prefix", True)
        self._attention = arguments.text("attn_implementation")
        self._trust_remote_code = arguments.flag("trust_remote_code", False)
        self._in_four_bits, self._tell = arguments.flag("load_in_4bit", False), options.tell
        devices.check_name(options.device)
        if options.url:
            raise UsageError(f"a URL is for openai: models, and {name} runs in this process.")
        self._named_device, self._needs_pictures = options.device, options.needs_pictures
        self._checkpoint = open_checkpoint(source, arguments)
        self._processor = processor_settings(self._checkpoint, arguments)
        super().__init__(name, Template(self._checkpoint, arguments))
        arguments.reject_rest()
        if self._in_four_bits and self._checkpoint.quantization:
            raise UsageError(f"{name} is quantized already. Leave out load_in_4bit.")
        if self._in_four_bits and not find_spec("bitsandbytes"):
            raise UsageError("load_in_4bit needs bitsandbytes: pip install bitsandbytes.")
        self._engine: Engine | None = None
        self._features: Encodings | None = None

    @cached_property
    def _device(self) -> str:
        if self._named_device:
            return self._named_device
        dtype = "float16" if self._dtype == "auto" else self._dtype
        if len(devices.gpu_memories()) > 1 and fitting.needs_several_gpus(self._size(dtype)):
            return devices.SPREAD
        return devices.default_device()

    def _size(self, dtype: str) -> int:
        return fitting.weights_size(self._checkpoint, dtype, in_four_bits=self._in_four_bits)

    def replica_devices(self) -> list[str]:
        return devices.one_for_each_copy(self._named_device, self._device)

    @cached_property
    def _asked_dtype(self) -> str:
        if self._dtype != "auto":
            return self._dtype
        if (
            self._in_four_bits and devices.kind_of(self._device) == "cpu"
        ):  # float32 would undo much of the saving
            return "bfloat16"
        # transformers leaves such a checkpoint's other weights as they were saved, whatever it is asked for.
        if self._checkpoint.quantization == "bitsandbytes" and self._checkpoint.saved_dtype in devices.DTYPES:
            return self._checkpoint.saved_dtype
        return fitting.usual_dtype(self._checkpoint, self._device)

    @cached_property
    def info(self) -> ModelInfo:
        kind, quantization = devices.kind_of(self._device), self._checkpoint.quantization
        dtype = devices.dtype_when_quantized(quantization, kind, self._asked_dtype)
        settings: dict[str, Any] = {
            "device": kind,
            "dtype": dtype,
            "confidence": "tokens",
            **self._processor,
            **self._template.recorded,
            **described(self._checkpoint, self._template, self._processor),
        }
        if self._checkpoint.commit and self._checkpoint.source != self._name:
            settings["repository"] = self._checkpoint.source
        if quantization:
            settings["quantization"] = quantization
        if self._in_four_bits:
            settings["load_in_4bit"] = True
        # Merged into few bits, most of an adapter's small changes are rounded away.
        if self._checkpoint.base and (quantization or self._in_four_bits or dtype != "float32"):
            settings["adapter"] = "unmerged"
        if not self._template.saved:
            settings["instructions"] = "none"
        if self._attention:
            settings["attn_implementation"] = self._attention
        if self._reasoning_tokens:
            settings["reasoning_tokens"] = self._reasoning_tokens
        if self._trust_remote_code:
            settings["trust_remote_code"] = True
        if not self._share_prefix:
            settings["share_prefix"] = False
        return ModelInfo(self._name, "transformers", self._checkpoint.revision, settings)

    @cached_property
    def fingerprint(self) -> str:
        # The revision covers these, and any change of precision that the quantization forces.
        covered = ("repository", "quantization", "chat_template", "image_processor", "instructions")
        settings = {name: value for name, value in self.info.settings.items() if name not in covered}
        settings["dtype"] = self._asked_dtype
        # With torchvision, transformers resizes pictures a little differently.
        libraries = [version("transformers"), find_spec("torchvision") is not None]
        return fingerprint_of("transformers", libraries, self.info.revision, settings)

    def _started(self) -> Answer:
        self._engine = self._engine or self._start()
        return self._engine.answer

    def close(self) -> None:
        if self._cache:
            erase_unasked(self._cache)
        if self._features:
            self._features.close()
        if self._engine:
            from pytest_trust.models.local.engine import release_memory

            self._engine = None
            gc.collect()
            release_memory()

    def _start(self) -> "Engine":
        from pytest_trust.models.local.engine import Engine
        from pytest_trust.models.local.loading import load

        dtype, four = self.info.settings["dtype"], self._in_four_bits
        devices.check_usable(self._device)
        self._tell(fitting.placement(self._name, self._checkpoint, self._device, dtype, in_four_bits=four))
        loaded = load(
            self._checkpoint,
            device=self._device,
            dtype=dtype,
            in_four_bits=four,
            merge_adapter="adapter" not in self.info.settings,
            attention=self._attention,
            processor_settings=self._processor,
            template=self._template,
            needs_pictures=self._needs_pictures,
            trust_remote_code=self._trust_remote_code,
        )
        # A GPU encodes a picture about as fast as its encoding is hashed and copied.
        if self._cache_gb or (self._cache_gb is None and loaded.model.device.type == "cpu"):
            self._features = Encodings(self._cache, self._cache_gb, self.fingerprint)
        return Engine(
            loaded,
            self._batch_size,
            self._reasoning_tokens,
            share_prefix=self._share_prefix,
            features=self._features,
        )
