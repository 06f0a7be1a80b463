"""Random-weight models of the real transformers classes, small enough to build in a second.

`build("llava", folder)` writes a folder that `--model` takes. Its replies are nonsense, but they depend on
the picture, on every token and on its position, and some end early.
"""

import string
from pathlib import Path

TEMPLATE = (
    "{% for message in messages %}USER: {% for part in message['content'] %}"
    "{% if part['type'] == 'image' %}PLACEHOLDER{% else %}{{ part['text'] }}{% endif %}"
    "{% endfor %}{% endfor %}{% if add_generation_prompt %} ASSISTANT:{% endif %}"
)
# As LLaVA's does, this one puts all pictures before all text.
PICTURES_FIRST = (
    "{% for message in messages %}USER: "
    "{% for part in message.content if part.type == 'image' %}<image>\n{% endfor %}"
    "{% for part in message.content if part.type == 'text' %}"
    "{% generation %}{{ part.text }} {% endgeneration %}{% endfor %}{% endfor %}ASSISTANT:"
)
CORPUS = ["USER: Is there a cat in the image? ASSISTANT: Yes. No. yes no Answer: A B C D the question word"]
WEIGHT_SCALE = 0.25  # at the usual 0.02 every reply is one token repeated


def build(architecture: str, folder: Path, *, seed: int = 0) -> Path:
    import torch
    import transformers

    processor, config = BUILDERS[architecture](transformers)
    torch.manual_seed(seed)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    with torch.no_grad():
        for weights in model.parameters():
            if weights.ndim > 1:
                weights.normal_(std=WEIGHT_SCALE)
        head = model.get_output_embeddings().weight
        head[processor.tokenizer.eos_token_id] *= 2.5
        head[processor.tokenizer.convert_tokens_to_ids(list(string.ascii_letters))] *= 1.5
        # A model that writes a placeholder token confuses `generate` itself.
        head[[token for token in processor.tokenizer.all_special_ids if token > 2]] = 0
    bars = transformers.logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs, disable=True))
    model.save_pretrained(folder)
    transformers.logging.set_tqdm_hook(bars)
    processor.save_pretrained(folder)
    return folder


def build_classifier(kind: str, folder: Path, labels) -> Path:
    """ "vit" has these labels as its classes, and "clip" takes any."""
    import torch
    import transformers

    torch.manual_seed(0)
    small = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 4}
    vision = {**small, "image_size": 16, "patch_size": 8}
    processor = transformers.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16)
    if kind == "vit":
        config = transformers.ViTConfig(**vision, id2label=dict(enumerate(labels)), initializer_range=0.3)
        model = transformers.ViTForImageClassification(config)
    else:
        letters = [each + end for each in string.ascii_lowercase + "." for end in ("", "</w>")]
        tokens = [*letters, "<|startoftext|>", "<|endoftext|>"]
        tokenizer = transformers.CLIPTokenizer({each: place for place, each in enumerate(tokens)}, [])
        text = {**small, "vocab_size": len(tokens), "eos_token_id": tokenizer.eos_token_id, "bos_token_id": 0}
        model = transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=vision))
        processor = transformers.CLIPProcessor(processor, tokenizer)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def _tokenizer(transformers, **special):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=330,
        special_tokens=["<pad>", "<s>", "</s>", *special.values()],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens=special,
    )


def _text(tokenizer, **more):
    return {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "max_position_embeddings": 2048,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
        **more,
    }


def _vision(**more):
    return {
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "image_size": 32,
        "patch_size": 8,
        **more,
    }


def _llava_family(transformers, name, images, text, **config):
    tokenizer = _tokenizer(transformers, image_token="<image>")
    processor = getattr(transformers, f"{name}Processor")(
        image_processor=images(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32}, **config),
        tokenizer=tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE.replace("PLACEHOLDER", "<image>\n"),
    )
    return processor, getattr(transformers, f"{name}Config")(
        vision_config=_vision(model_type="clip_vision_model"),
        text_config=_text(tokenizer, **text),
        image_token_index=tokenizer.image_token_id,
        **config,
    )


def _llava(transformers):
    return _llava_family(transformers, "Llava", transformers.CLIPImageProcessorPil, {"model_type": "llama"})


def _llava_to_quantize(transformers):
    """Its language model is as wide as a block of 4-bit weights."""
    text = {"model_type": "llama", "hidden_size": 64, "head_dim": 16}
    return _llava_family(transformers, "Llava", transformers.CLIPImageProcessorPil, text)


def _llava_with_a_window(transformers):
    """Sliding-window attention, which the packed path has to leave to `generate`."""
    text = {"model_type": "mistral", "sliding_window": 24}
    return _llava_family(transformers, "Llava", transformers.CLIPImageProcessorPil, text)


def _llava_next(transformers):
    return _llava_family(
        transformers,
        "LlavaNext",
        transformers.LlavaNextImageProcessorPil,
        {"model_type": "mistral", "sliding_window": None},
        image_grid_pinpoints=[[32, 64], [64, 32]],
    )


def _idefics3(transformers, name="Idefics3", *more):
    tokenizer = _tokenizer(
        transformers,
        image_token="<image>",
        fake_image_token="<fake_token_around_image>",
        global_image_token="<global-img>",
        end_of_utterance_token="<end_of_utterance>",
    )
    processor = getattr(transformers, f"{name}Processor")(
        getattr(transformers, f"{name}ImageProcessorPil")(
            size={"longest_edge": 64}, max_image_size={"longest_edge": 32}
        ),
        tokenizer,
        *more,
        image_seq_len=4,
        chat_template="<s>" + TEMPLATE.replace("PLACEHOLDER", "<image>"),
    )
    return processor, getattr(transformers, f"{name}Config")(
        vision_config=_vision(),
        text_config=_text(tokenizer, model_type="llama"),
        image_token_id=tokenizer.image_token_id,
        pad_token_id=0,
    )


def _smolvlm(transformers):
    """SmolVLM2, whose processor needs torchvision and num2words."""
    return _idefics3(transformers, "SmolVLM", transformers.SmolVLMVideoProcessor())


def _qwen_family(transformers, name, vision, config=None, **text):
    from pytest_trust.models.local.loading import without_video

    tokenizer = _tokenizer(
        transformers,
        image_token="<|image_pad|>",
        video_token="<|video_pad|>",
        vision_start_token="<|vision_start|>",
        vision_end_token="<|vision_end|>",
    )
    processor = without_video(getattr(transformers, f"{name}Processor"))(
        image_processor=transformers.Qwen2VLImageProcessorPil(
            min_pixels=28 * 28 * 4, max_pixels=28 * 28 * 12
        ),
        tokenizer=tokenizer,
        chat_template=TEMPLATE.replace("PLACEHOLDER", "<|vision_start|><|image_pad|><|vision_end|>"),
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    return processor, getattr(transformers, f"{config or name}Config")(
        vision_config={"depth": 2, "num_heads": 2, **vision},
        text_config=_text(tokenizer, rope_parameters=rope, **text),
        image_token_id=tokenizer.image_token_id,
        video_token_id=tokenizer.video_token_id,
        vision_start_token_id=tokenizer.vision_start_token_id,
        vision_end_token_id=tokenizer.vision_end_token_id,
    )


def _qwen2_vl(transformers):
    return _qwen_family(transformers, "Qwen2VL", {"embed_dim": 16, "hidden_size": 32})


def _qwen2_5_vl(transformers):
    vision = {"hidden_size": 16, "intermediate_size": 32, "out_hidden_size": 32, "fullatt_block_indexes": [1]}
    return _qwen_family(transformers, "Qwen2_5_VL", vision)


def _qwen3_vl(transformers):
    vision = {"hidden_size": 16, "intermediate_size": 32, "out_hidden_size": 32, "patch_size": 14}
    return _qwen_family(transformers, "Qwen3VL", {**vision, "deepstack_visual_indexes": [0, 1]})


def _gemma3(transformers):
    """Its picture tokens see each other in both directions, so it is not for the packed path."""
    tokenizer = _tokenizer(
        transformers,
        image_token="<image_soft_token>",
        boi_token="<start_of_image>",
        eoi_token="<end_of_image>",
    )
    processor = transformers.Gemma3Processor(
        transformers.Gemma3ImageProcessorPil(size={"height": 32, "width": 32}),
        tokenizer,
        image_seq_length=4,
        chat_template="<s>" + TEMPLATE.replace("PLACEHOLDER", "<start_of_image>"),
    )
    return processor, transformers.Gemma3Config(
        vision_config=_vision(vision_use_head=False),
        text_config=_text(
            tokenizer,
            tie_word_embeddings=False,
            sliding_window=24,
            layer_types=["sliding_attention", "full_attention"],
        ),
        mm_tokens_per_image=4,
        tie_word_embeddings=False,
        image_token_index=tokenizer.image_token_id,
        boi_token_index=tokenizer.boi_token_id,
        eoi_token_index=tokenizer.eoi_token_id,
    )


def _qwen3_5(transformers):
    """One of its two layers has linear attention, whose state runs through any padding."""
    vision = {"hidden_size": 16, "intermediate_size": 32, "out_hidden_size": 32, "patch_size": 14}
    linear = {f"linear_{name}": 8 for name in ("key_head_dim", "value_head_dim")}
    linear |= {f"linear_num_{name}_heads": 2 for name in ("key", "value")}
    layers = ["linear_attention", "full_attention"]
    return _qwen_family(transformers, "Qwen3VL", vision, "Qwen3_5", layer_types=layers, head_dim=32, **linear)


def _internvl(transformers):
    from pytest_trust.models.local.loading import without_video

    tokenizer = _tokenizer(
        transformers,
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<IMG_CONTEXT>",
        video_token="<video>",
    )
    processor = without_video(transformers.InternVLProcessor)(
        image_processor=transformers.GotOcr2ImageProcessorPil(
            size={"height": 32, "width": 32}, max_patches=2
        ),
        tokenizer=tokenizer,
        image_seq_length=4,
        chat_template=TEMPLATE.replace("PLACEHOLDER", "<IMG_CONTEXT>\n"),
    )
    return processor, transformers.InternVLConfig(
        vision_config=_vision(),
        text_config=_text(tokenizer, model_type="qwen2"),
        image_token_id=tokenizer.context_image_token_id,
        image_seq_length=4,
        tie_word_embeddings=False,
    )


def _llava_onevision(transformers):
    from pytest_trust.models.local.loading import without_video

    tokenizer, grids = (
        _tokenizer(transformers, image_token="<image>", video_token="<video>"),
        [[32, 64], [64, 32]],
    )
    processor = without_video(transformers.LlavaOnevisionProcessor)(
        image_processor=transformers.LlavaOnevisionImageProcessorPil(
            size={"height": 32, "width": 32}, image_grid_pinpoints=grids
        ),
        tokenizer=tokenizer,
        num_image_tokens=16,
        vision_feature_select_strategy="full",
        chat_template=TEMPLATE.replace("PLACEHOLDER", "<image>\n"),
    )
    return processor, transformers.LlavaOnevisionConfig(
        vision_config=_vision(model_type="siglip_vision_model", vision_use_head=False),
        text_config=_text(tokenizer, model_type="qwen2"),
        image_token_index=tokenizer.image_token_id,
        video_token_index=tokenizer.video_token_id,
        image_grid_pinpoints=grids,
    )


BUILDERS = {
    "internvl": _internvl,
    "llava_onevision": _llava_onevision,
    "qwen3_5": _qwen3_5,
    "gemma3": _gemma3,
    "idefics3": _idefics3,
    "llava": _llava,
    "llava_next": _llava_next,
    "llava_to_quantize": _llava_to_quantize,
    "llava_with_a_window": _llava_with_a_window,
    "qwen2_5_vl": _qwen2_5_vl,
    "qwen2_vl": _qwen2_vl,
    "qwen3_vl": _qwen3_vl,
    "smolvlm": _smolvlm,
}
