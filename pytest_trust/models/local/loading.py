"""Loads weights and processor, quietly, and refuses a model that would only seem to work."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from logging import ERROR, getLogger
from typing import Any

import torch
import transformers

from pytest_trust.errors import ModelError, TrustError, UsageError, unknown_name
from pytest_trust.models.failures import describe
from pytest_trust.models.protocol import Request
from pytest_trust.models.turns import Layout
from pytest_trust.models.weights import devices
from pytest_trust.models.weights.checkpoint import Checkpoint

# These were tuned to chat. Without its template, such a model would be measured on prompts that it never saw.
_CHAT_MODELS = ("idefics", "smolvlm", "llava", "qwen", "gemma3", "internvl", "mllama", "mistral3")
_TOKEN_IDS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")


@dataclass(frozen=True)
class Loaded:
    model: Any
    processor: Any  # for a model of text alone, its tokenizer
    stop_tokens: frozenset[int]
    layout: Callable[[Request], Layout]

    @property
    def tokenizer(self) -> Any:
        return _tokenizer_of(self.processor)

    def on_device(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return dict(transformers.BatchFeature(dict(inputs)).to(self.model.device, dtype=self.model.dtype))


@contextmanager
def quiet() -> Iterator[None]:
    """Silences advice meant for the libraries' own callers. Download bars are the Hub client's, and stay."""
    logging = transformers.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
    kernels = getLogger("bitsandbytes")  # it warns at every layer of every pass
    level = kernels.level
    kernels.setLevel(ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
        kernels.setLevel(level)


def load(
    checkpoint: Checkpoint,
    *,
    device: str,
    dtype: str,
    merge_adapter: bool,
    attention: str,
    processor_settings: Mapping[str, Any],
    layout: Callable[[Request], Layout],
    needs_pictures: bool,
    trust_remote_code: bool,
) -> Loaded:
    _check_present(device)
    try:
        with quiet():
            processor = _load_processor(checkpoint.with_processor, processor_settings, trust_remote_code)
            loader = _loader(checkpoint, processor, needs_pictures)
            options = {
                "device_map": None if device == "cpu" else device,
                "dtype": torch.float32 if dtype == "mixed" else getattr(torch, dtype),
                "trust_remote_code": trust_remote_code,
                **({"attn_implementation": attention} if attention else {}),
            }
            model = _load_weights(loader, checkpoint, options, merge=merge_adapter)
    except TrustError:
        raise
    except Exception as error:  # the libraries raise every kind of error for a bad file
        hint = ""
        if "trust_remote_code" in str(error):
            hint = " If you trust its code, add --model-arg trust_remote_code=true."
        elif "video_processor" in str(error):
            hint = " Its processor needs torchvision: pip install torchvision."
        elif isinstance(error, torch.OutOfMemoryError):
            hint = f" The device {devices.SPREAD!r} spreads a model over all GPUs."
        raise ModelError(f"cannot load {checkpoint.source}: {describe(error)}{hint}") from error
    checkpoint.check_unchanged()
    if dtype == "mixed":
        _halve_vision(model)
    return Loaded(model.eval(), processor, _make_greedy(model, _tokenizer_of(processor)), layout)


def without_video(processor_class: Any) -> Any:
    """The same processor without its video part, which needs torchvision and is never used here."""
    parts = [name for name in processor_class.get_attributes() if name != "video_processor"]
    return type(processor_class.__name__, (processor_class,), {"get_attributes": staticmethod(lambda: parts)})


def _check_present(device: str) -> None:
    if device in ("cpu", devices.SPREAD):
        return
    wanted = torch.device(device)
    backend = getattr(torch, wanted.type)
    count = backend.device_count() if backend.is_available() else 0
    if (wanted.index or 0) >= count:
        raise UsageError(f"the device {device!r} is not available: torch sees {count} of its kind here.")


def _load_processor(checkpoint: Checkpoint, settings: Mapping[str, Any], trust_remote_code: bool) -> Any:
    where = {"revision": checkpoint.commit, "trust_remote_code": trust_remote_code}
    try:
        processor = transformers.AutoProcessor.from_pretrained(checkpoint.location, **where, **settings)
    except (ImportError, OSError, ValueError) as error:
        if not re.search(r"(?i)video ?processor", str(error)):
            raise
        base = checkpoint.base or checkpoint
        config = transformers.AutoConfig.from_pretrained(base.location, **{**where, "revision": base.commit})
        stills_only = without_video(transformers.PROCESSOR_MAPPING[type(config)])
        processor = stills_only.from_pretrained(checkpoint.location, **where, **settings)
    if not _takes_pictures(processor):
        for name in settings:
            raise unknown_name("processor setting", name, ())
        return processor
    processor.chat_template = getattr(processor, "chat_template", None) or processor.tokenizer.chat_template
    # transformers drops a setting that it does not know, and the report would still name it.
    images = processor.image_processor
    known = {*images.to_dict(), *images.valid_kwargs.__annotations__, *vars(processor)}
    for name in settings.keys() - known:
        raise unknown_name("processor setting", name, known)
    return processor


def _takes_pictures(processor: Any) -> bool:
    return hasattr(processor, "image_processor") and hasattr(processor, "tokenizer")


def _tokenizer_of(processor: Any) -> Any:
    return processor.tokenizer if _takes_pictures(processor) else processor


def _loader(checkpoint: Checkpoint, processor: Any, needs_pictures: bool) -> Any:
    """The class that loads the weights."""
    config = checkpoint.config
    if not _takes_pictures(processor):
        if needs_pictures or not isinstance(processor, transformers.PreTrainedTokenizerBase):
            raise ModelError(
                f"{checkpoint.source} is not a vision-language model: it does not take pictures and text. "
                "For a classifier, give --task classification."
            )
        two_parts = config.get("is_encoder_decoder")
        return transformers.AutoModelForSeq2SeqLM if two_parts else transformers.AutoModelForCausalLM
    if not processor.chat_template and str(config.get("model_type")).startswith(_CHAT_MODELS):
        raise ModelError(
            f"{checkpoint.source} is a chat model and has no chat template, so there is no telling how to "
            "ask it. Add a chat_template.jinja to its folder, or wrap it in a function: --model file.py:name."
        )
    # BLIP has one class for captions and another for questions, with other weights.
    if any(str(each).endswith("ForQuestionAnswering") for each in config.get("architectures") or ()):
        return transformers.AutoModelForVisualQuestionAnswering
    return transformers.AutoModelForImageTextToText


def _load_weights(loader: Any, checkpoint: Checkpoint, options: Mapping[str, Any], *, merge: bool) -> Any:
    if checkpoint.base:
        if checkpoint.base.base and checkpoint.quantization:
            raise ModelError(
                f"{checkpoint.source} is an adapter on an adapter on quantized weights. "
                "Merge the first into the unquantized model."
            )
        return _with_adapter(
            _load_weights(loader, checkpoint.base, options, merge=True), checkpoint, merge=merge
        )
    model, report = loader.from_pretrained(
        checkpoint.location, revision=checkpoint.commit, output_loading_info=True, **options
    )
    keeps_saved = checkpoint.quantization == "bitsandbytes"
    runs_in = model.get_input_embeddings().weight.dtype if keeps_saved else model.config.dtype
    if checkpoint.quantization and runs_in != options["dtype"]:
        used = str(runs_in).removeprefix("torch.")
        raise UsageError(
            f"{checkpoint.quantization} runs {checkpoint.source} in {used}. Add --model-arg dtype={used}."
        )
    if missing := sorted(report["missing_keys"]):
        raise ModelError(
            f"{checkpoint.source} lacks {len(missing)} of the model's weights, such as {missing[0]}. "
            "They would be random."
        )
    return model


def _with_adapter(model: Any, adapter: Checkpoint, *, merge: bool) -> Any:
    import peft

    with warnings.catch_warnings():
        # Otherwise an adapter that fits no layer is skipped, and the base model is measured in its name.
        warnings.filterwarnings("error", message=".*missing adapter keys")
        adapted = peft.PeftModel.from_pretrained(model, adapter.location, revision=adapter.commit)
    config = adapted.active_peft_config
    # These work in PeftModel's own `generate`, and would be lost without it.
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise ModelError(
            f"{adapter.source} is an adapter that changes the prompt or depends on it. "
            "Wrap it in a function: --model file.py:name."
        )
    # Unmerged, the adapter's layers stay inside the model.
    return adapted.merge_and_unload() if merge else adapted.get_base_model()


def _halve_vision(model: Any) -> None:
    """Runs the vision encoder's matrix products in bfloat16, and hands float32 on."""
    encoder = model.get_encoder(modality="image")
    if encoder is model or encoder is model.base_model:
        return
    for layer in encoder.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.to(torch.bfloat16)
    forward = torch.autocast(model.device.type, torch.bfloat16)(encoder.forward)
    encoder.forward = lambda *args, **kwargs: torch.utils._pytree.tree_map_only(
        torch.Tensor, lambda out: out.float() if out.is_floating_point() else out, forward(*args, **kwargs)
    )


def _make_greedy(model: Any, tokenizer: Any) -> frozenset[int]:
    """Drops the checkpoint's sampling settings and penalties, and returns the tokens that end a reply."""
    ids = {name: getattr(getattr(model, "generation_config", None), name, None) for name in _TOKEN_IDS}
    stops = ids["eos_token_id"] if isinstance(ids["eos_token_id"], list) else [ids["eos_token_id"]]
    ending = tokenizer.sep_token_id if tokenizer.eos_token_id is None else tokenizer.eos_token_id
    stop_tokens = frozenset(token for token in [*stops, ending] if token is not None)
    ids["eos_token_id"] = sorted(stop_tokens) or None
    model.generation_config = transformers.GenerationConfig(do_sample=False, **ids)
    return stop_tokens
