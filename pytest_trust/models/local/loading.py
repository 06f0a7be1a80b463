"""Loads weights and processor, quietly, and refuses a model that would only seem to work."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from logging import ERROR, getLogger
from typing import Any

import torch
import transformers

from pytest_trust.errors import ModelError, TrustError, UsageError, unknown_name
from pytest_trust.models.failures import describe, is_out_of_memory
from pytest_trust.models.weights import devices, files
from pytest_trust.models.weights.checkpoint import Checkpoint
from pytest_trust.models.weights.gathering import gathered
from pytest_trust.models.weights.template import Template
from pytest_trust.models.weights.tensors import load_model
from pytest_trust.models.weights.vocabulary import Vocabulary

# These were tuned to chat. Without its template, such a model would be measured on prompts that it never saw.
_CHAT_MODELS = ("idefics", "smolvlm", "llava", "qwen", "gemma3", "internvl", "mllama", "mistral3")
_VISION_PARTS = ("vision_tower", "vision_model", "visual", "multi_modal_projector", "connector")
_TOKEN_IDS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")


@dataclass(frozen=True)
class Loaded:
    model: Any
    processor: Any  # for a text-only model, its tokenizer
    stop_tokens: frozenset[int]
    template: Template
    vocabulary: Vocabulary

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
    in_four_bits: bool,
    merge_adapter: bool,
    attention: str,
    processor_settings: Mapping[str, Any],
    template: Template,
    needs_pictures: bool,
    trust_remote_code: bool,
) -> Loaded:
    try:
        with quiet():
            sees = "vision_config" in checkpoint.config
            require_processor(checkpoint, images=sees, text=sees or not needs_pictures)
            processor = _load_processor(checkpoint, processor_settings, trust_remote_code)
            processor.chat_template = template.text or getattr(processor, "chat_template", None)
            loader = _loader(checkpoint, processor, needs_pictures)
            options: dict[str, Any] = {
                "device_map": None if device == "cpu" else device,
                "dtype": torch.float32 if dtype == "mixed" else getattr(torch, dtype),
                "trust_remote_code": trust_remote_code,
                **({"attn_implementation": attention} if attention else {}),
            }
            if in_four_bits:
                options |= {"device_map": device, "quantization_config": _four_bits(options["dtype"])}
            model = load_model(loader, checkpoint, merge=merge_adapter, **options)
            _check_precision(model, checkpoint, options["dtype"])
    except TrustError:
        raise
    except Exception as error:  # the libraries raise every kind of error for a bad file
        hint = ""
        if "trust_remote_code" in str(error):
            hint = " If you trust its code, add --model-arg trust_remote_code=true."
        elif re.search("(?i)video_processor|torchvision", str(error)):
            hint = " Its processor needs torchvision: pip install torchvision."
        elif is_out_of_memory(error):
            hint = f" The device {devices.SPREAD!r} spreads a model over all GPUs."
        raise ModelError(f"cannot load {checkpoint.source}: {describe(error)}{hint}") from error
    checkpoint.check_unchanged()
    if dtype == "mixed":
        _halve_vision(model)
    return ready(model, processor, template, checkpoint.part(files.GENERATION))


def ready(model: Any, processor: Any, template: Template, generation: Mapping[str, Any]) -> Loaded:
    """Sets the model up to answer. `generation` is its saved generation config."""
    tokenizer = _tokenizer_of(processor)
    vocabulary = Vocabulary(tokenizer, template)
    stop_tokens = _make_greedy(model, tokenizer, generation, vocabulary.end_tokens)
    return Loaded(model.eval(), processor, stop_tokens, template, vocabulary)


def require_processor(checkpoint: Checkpoint, *, images: bool, text: bool) -> None:
    """Raises if the processor's files are missing: transformers may make up an empty tokenizer."""
    # timm keeps the settings for pictures in the model's config.
    has_images = checkpoint.image_place or "pretrained_cfg" in checkpoint.config
    if (images and not has_images) or (text and not checkpoint.tokenizer_places):
        raise ModelError(
            f"{checkpoint.source} was saved without its processor. Copy the processor's files into it, "
            "or write them there with processor.save_pretrained(folder)."
        )


def without_video(processor_class: Any) -> Any:
    """Returns the processor class without its video part, which needs torchvision and is never used here."""
    parts = [name for name in processor_class.get_attributes() if name != "video_processor"]
    return type(processor_class.__name__, (processor_class,), {"get_attributes": staticmethod(lambda: parts)})


def _four_bits(dtype: torch.dtype) -> Any:
    """QLoRA's format. The vision encoder, the projector and the head stay as they are, as they are small."""
    whole = ["lm_head", *(f"model.{name}" for name in _VISION_PARTS)]
    return transformers.BitsAndBytesConfig(  # type: ignore[no-untyped-call]
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype,
        llm_int8_skip_modules=whole,
    )


def _load_processor(checkpoint: Checkpoint, settings: Mapping[str, Any], trust_remote_code: bool) -> Any:
    with gathered(checkpoint) as (location, commit):
        where = {"revision": commit, "trust_remote_code": trust_remote_code}
        try:
            processor = transformers.AutoProcessor.from_pretrained(location, **where, **settings)
        except (ImportError, OSError, ValueError) as error:
            if not re.search(r"(?i)video ?processor", str(error)):
                raise
            config = transformers.AutoConfig.from_pretrained(location, **where)
            stills_only = without_video(transformers.PROCESSOR_MAPPING[type(config)])
            processor = stills_only.from_pretrained(location, **where, **settings)
    if not _takes_pictures(processor):
        for name in settings:
            raise unknown_name("processor setting", name, ())
        return processor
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
    """Returns the transformers class that loads the weights."""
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
    if any(str(kind).endswith("ForQuestionAnswering") for kind in config.get("architectures") or ()):
        return transformers.AutoModelForVisualQuestionAnswering
    return transformers.AutoModelForImageTextToText


def _check_precision(model: Any, checkpoint: Checkpoint, asked: torch.dtype) -> None:
    if not checkpoint.quantization:
        return
    keeps_saved = checkpoint.quantization == "bitsandbytes"
    runs_in = model.get_input_embeddings().weight.dtype if keeps_saved else model.config.dtype
    if runs_in != asked:
        used = str(runs_in).removeprefix("torch.")
        raise UsageError(
            f"{checkpoint.quantization} runs {checkpoint.source} in {used}. Add --model-arg dtype={used}."
        )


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


def _make_greedy(
    model: Any, tokenizer: Any, saved: Mapping[str, Any], turn_ends: list[int]
) -> frozenset[int]:
    """Drops the checkpoint's sampling settings and penalties, and returns the tokens that end a reply."""
    ids = {name: getattr(getattr(model, "generation_config", None), name, None) for name in _TOKEN_IDS}
    ids |= {name: saved[name] for name in _TOKEN_IDS if saved.get(name) is not None}
    stops = ids["eos_token_id"] if isinstance(ids["eos_token_id"], list) else [ids["eos_token_id"]]
    ending = tokenizer.sep_token_id if tokenizer.eos_token_id is None else tokenizer.eos_token_id
    stop_tokens = frozenset(token for token in [*stops, ending, *turn_ends] if token is not None)
    ids["eos_token_id"] = sorted(stop_tokens) or None
    model.generation_config = transformers.GenerationConfig(do_sample=False, **ids)
    return stop_tokens
