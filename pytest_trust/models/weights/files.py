"""The names that transformers, PEFT and the trainers built on them give to a checkpoint's files."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

CONFIG, ADAPTER_CONFIG, GENERATION = "config.json", "adapter_config.json", "generation_config.json"
PROCESSOR, IMAGE_PROCESSOR, VIDEO_PROCESSOR = (
    f"{kind}processor_config.json" for kind in ("", "pre", "video_pre")
)
TOKENIZER_CONFIG = "tokenizer_config.json"
TEMPLATES = ("chat_template.jinja", "chat_template.json")
VOCABULARIES = (
    *("tokenizer.json", "tokenizer.model", "tekken.json", "vocab.json", "vocab.txt"),
    *("spiece.model", "spm.model", "sentencepiece.model", "sentencepiece.bpe.model", "tiktoken.model"),
)
TOKENIZER = (TOKENIZER_CONFIG, "special_tokens_map.json", "added_tokens.json", "merges.txt", *VOCABULARIES)
PARTS = (CONFIG, GENERATION, PROCESSOR, IMAGE_PROCESSOR, VIDEO_PROCESSOR, *TEMPLATES, *TOKENIZER)

# In the order in which transformers and PEFT look for them.
WEIGHTS = tuple(
    f"{name}{end}" for name in ("model.safetensors", "pytorch_model.bin") for end in ("", ".index.json")
)
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
# Layers trained in full beside an adapter: by LLaVA's scripts, by those derived from them, and by ms-swift.
TRAINED_LAYERS = ("non_lora_trainables.bin", "non_lora_state_dict.bin", "vit.safetensors")
SWIFT_ARGUMENTS = "args.json"

TRAINING_STEP = re.compile(r"(tmp-)?checkpoint[-_]\w+")
# A run's other steps, the state of DeepSpeed and FSDP, TRL's reference adapter, and other runtimes' formats.
OTHER_FOLDERS = re.compile(
    rf"\..*|{TRAINING_STEP.pattern}|global_step\d+|(optimizer|pytorch_model_fsdp)_\d+|ref|reference|original"
    r"|wandb|onnx|openvino|coreml|.*\.mlpackage"
)
_TENSORS = re.compile(r".*\.(safetensors|bin|pt|pth|ckpt)")
_NOT_FOR_INFERENCE = re.compile(
    r"""\..* | .*(\.bak|\.orig|~)
    # For going on with training, and the value head of reinforcement learning.
    | (optimizer|scheduler|scaler|sampler|rng_state|random_states|trainer_state|training_args|value_head).*
    | custom_checkpoint_\d+\.pkl | dl_state_dict.* | pytorch_model_fsdp.* | events\.out\.tfevents\..*
    # The same model for another runtime.
    | .*\.(onnx|onnx_data|gguf|h5|msgpack|ot|tflite|mlmodel) | (consolidated|open_clip|openvino).*
    | .*\.index\.json | tokenizer\.model\.v\w+""",
    re.VERBOSE,
)
# Documents, logs, pictures, tables and scripts. Also names with no ending, such as LICENSE or Modelfile.
_RECORDS = re.compile(
    r"""[^.]* | .*\.(md|rst|txt|log|out|err|html|pdf|docx|xml|cff|bib|sig|jsonl?|ya?ml|toml|ini|cfg
    |lock|[ct]sv|xlsx|parquet|png|jpe?g|gif|webp|svg|mp4|py|ipynb|sh|tiktoken)""",
    re.VERBOSE | re.IGNORECASE,
)
# Such a record was meant for a loader, and none reads it under that name.
_LIKE_A_PART = re.compile(r".*(chat_template|(tokenizer|processor|adapter|generation)_config).*\.(json|txt)")


def unaccounted(names: Collection[str], used: Collection[str]) -> Iterator[str]:
    """Yields the files that no loader reads, and that are not known to be irrelevant to the answers."""
    other_models = {
        path.parent for path in map(PurePosixPath, names) if path.name == CONFIG and path.parent.name
    }
    for name in sorted(set(names) - set(used)):
        path = PurePosixPath(name)
        if _NOT_FOR_INFERENCE.fullmatch(path.name):
            continue
        if not path.parent.name:
            if _LIKE_A_PART.fullmatch(name) or not _RECORDS.fullmatch(name):
                yield name
        elif _TENSORS.fullmatch(name) and not (
            other_models & {*path.parents} or any(map(OTHER_FOLDERS.fullmatch, path.parent.parts))
        ):
            yield name
