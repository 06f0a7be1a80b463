"""Checkpoints as trainers write them: each answers as the model did in memory, or is refused by name."""

import json
import shutil
from dataclasses import replace

import pytest

from pytest_trust.errors import ModelError, UsageError
from pytest_trust.models.protocol import CLASS
from pytest_trust.models.weights.checkpoint import find_checkpoint
from tests.models.local.test_loading import edit_json, edit_weights, fingerprint, generated
from tests.support.asking import ask, open_model, options, replies, request, requests
from tests.support.tiny_models import build_classifier

ASKED = [replace(each, max_tokens=5) for each in requests(2)]


@pytest.fixture
def base(tiny, tmp_path):
    return shutil.copytree(tiny("llava"), tmp_path / "base")


def texts(folder, **settings):
    return [reply.text for reply in ask(folder, ASKED, dtype="float32", **settings)]


def loaded(base):
    import transformers

    return transformers.AutoModelForImageTextToText.from_pretrained(base)


def with_lora(model, **settings):
    import peft
    import torch

    torch.manual_seed(0)
    config = peft.LoraConfig(**{"target_modules": ["q_proj"], "init_lora_weights": False, "r": 2, **settings})
    return peft.get_peft_model(model, config).eval()


def train(model, *layers):
    """Returns the tensors that changed, under PEFT's names."""
    changed = {
        name: each.data for name, each in model.named_parameters() if any(word in name for word in layers)
    }
    for each in changed.values():
        each.normal_(std=0.4)
    return changed


def test_a_trainers_step_and_its_run_load_and_follow_the_files_that_they_use(base, tmp_path):
    import torch
    import transformers

    run, model = tmp_path / "run", loaded(base)
    arguments = transformers.TrainingArguments(
        run, max_steps=1, save_steps=1, learning_rate=0.1, use_cpu=True
    )
    rows = [{"input_ids": torch.arange(9, 19), "labels": torch.arange(9, 19)}]
    trainer = transformers.Trainer(model, arguments, train_dataset=rows)
    trainer.train()
    step = run / "checkpoint-1"
    with pytest.raises(ModelError, match="saved without its processor"):
        texts(step)
    trainer.save_model()
    trainer.save_state()
    trainer.save_metrics("train", {"loss": 1})
    transformers.AutoProcessor.from_pretrained(base).save_pretrained(run)
    assert texts(step) == texts(run) == list(generated(model.eval(), base, ASKED)) != texts(base)

    seen = {fingerprint(step)}
    (run / "model.safetensors").write_bytes(b"a later step")
    assert fingerprint(step) in seen
    for name in ("chat_template.jinja", "tokenizer.json", "processor_config.json"):
        (run / name).write_text((run / name).read_text() + " ")
        assert fingerprint(step) not in seen
        seen.add(fingerprint(step))


@pytest.mark.parametrize(
    ("file", "older_names"),
    [("non_lora_trainables.bin", False), ("vit.safetensors", False), ("vit.safetensors", True)],
)
def test_layers_that_were_trained_in_full_beside_an_adapter(base, tmp_path, file, older_names):
    import torch
    from safetensors.torch import save_file

    adapter, model = tmp_path / "adapter", with_lora(loaded(base))
    model.save_pretrained(adapter)
    alone, before = texts(adapter), open_model(str(adapter), options()).info.settings
    tensors = train(model, "projector", "q_proj.base_layer")
    if older_names:
        tensors = {
            name.replace("model.language_model", "language_model.model").replace("model.multi", "multi"): each
            for name, each in tensors.items()
        }
    save = torch.save if file.endswith(".bin") else save_file
    save(tensors, adapter / file)
    assert texts(adapter) == list(generated(model, base, ASKED)) != alone
    assert open_model(str(adapter), options()).info.settings == {**before, "adapter_files": file}
    assert texts(adapter, ignore=file) == alone
    save({**tensors, "base_model.model.resampler.weight": torch.ones(2)}, adapter / file)
    with pytest.raises(ModelError, match=rf"resampler\.weight of .*{file}"):
        texts(adapter)


def test_a_file_of_layers_is_never_unpickled(base, tmp_path):
    import torch

    class Opens:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with_lora(loaded(base)).save_pretrained(tmp_path / "adapter")
    torch.save({"weight": Opens()}, tmp_path / "adapter" / "non_lora_state_dict.bin")
    with pytest.raises(ModelError, match="holds more than tensors"):
        texts(tmp_path / "adapter")
    assert not (tmp_path / "ran").exists()


def test_a_step_without_the_layers_that_its_run_trained_is_refused(base, tmp_path):
    with_lora(loaded(base)).save_pretrained(tmp_path / "checkpoint-9")
    (tmp_path / "non_lora_trainables.bin").touch()
    with pytest.raises(UsageError, match=r"lacks non_lora_trainables\.bin"):
        fingerprint(tmp_path / "checkpoint-9")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("settings", "with_config"),
    [
        ({}, False),
        ({"target_modules": ["embed_tokens", "lm_head"]}, True),
        ({"trainable_token_indices": [7]}, False),
    ],
)
def test_an_adapter_with_added_tokens(base, tmp_path, settings, with_config):
    adapter, model = tmp_path / "adapter", loaded(base)
    model.resize_token_embeddings(model.config.text_config.vocab_size + 3, mean_resizing=False)
    model = with_lora(model, **settings)
    model.save_pretrained(adapter, save_embedding_layers=True)
    if with_config:  # as QLoRA leaves it
        model.config.save_pretrained(adapter)
        edit_json(adapter / "config.json", quantization_config={"quant_method": "bitsandbytes"})
    assert texts(adapter) == list(generated(model, base, ASKED))
    edit_weights(
        adapter / "adapter_model.safetensors",
        lambda all: {k: v for k, v in all.items() if "lm_head" not in k or "lora_" in k},
    )
    with pytest.raises(ModelError, match=r"lacks 1 of the model's weights, such as lm_head"):
        texts(adapter)


def test_each_part_of_an_adapter_comes_from_the_nearest_place(base, tmp_path):
    run, whole, model = tmp_path / "run", shutil.copytree(base, tmp_path / "whole"), with_lora(loaded(base))
    model.save_pretrained(step := run / "checkpoint-3")
    model.merge_and_unload().save_pretrained(whole)
    template = "Look. " + (base / "chat_template.jinja").read_text()
    images = {
        **json.loads((base / "processor_config.json").read_text())["image_processor"],
        "do_normalize": False,
    }
    (run / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    (run / "config.json").write_text('{"learning_rate": 0.1}')
    (step / "preprocessor_config.json").write_text(json.dumps(images))
    (whole / "chat_template.jinja").write_text(template)
    edit_json(whole / "processor_config.json", image_processor=images)
    found, expected = (ask(each, ASKED, dtype="float32") for each in (step, whole))
    assert [(each.text, each.confidence) for each in found] == [
        (each.text, pytest.approx(each.confidence, rel=1e-3, abs=0)) for each in expected
    ]


def test_the_text_template_that_a_tokenizer_saved_alone_brings_is_not_the_models(base, tmp_path):
    edit_json(base / "tokenizer_config.json", chat_template="{{ messages[0].content }}")
    with_lora(loaded(base)).save_pretrained(adapter := tmp_path / "adapter")
    expected = texts(adapter)
    (adapter / "chat_template.jinja").write_text("{{ messages[0].content }}")
    assert texts(adapter) == expected


def test_a_base_that_has_moved_can_be_named(base, tmp_path):
    with_lora(loaded(base)).save_pretrained(adapter := tmp_path / "adapter")
    expected = texts(adapter)
    moved = base.rename(tmp_path / "moved")
    with pytest.raises(UsageError, match="--model-arg base="):
        fingerprint(adapter)
    assert texts(adapter, base=moved) == expected


def add(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("{}")


def test_what_trainers_leave_beside_the_weights_is_no_error(base):
    expected = texts(base)
    add(base, "optimizer.pt", "scheduler.pt", "scaler.pt", "rng_state_3.pth", "training_args.bin", "latest")
    add(base, "global_step9/mp_rank_00_model_states.pt", "zero_to_fp32.py", "pytorch_model_fsdp.bin")
    add(base, "trainer_log.jsonl", "training_loss.png", "Modelfile", "value_head.safetensors")
    add(base, "args.json", "additional_config.json", "configuration.json", "ref/adapter_model.safetensors")
    add(base, "checkpoint-5/model.safetensors", "merged/config.json", "merged/model.safetensors")
    add(base, "runs/May01/events.out.tfevents.1", "onnx/model.onnx", "tf_model.h5", "LICENSE")
    assert texts(base) == expected


@pytest.mark.parametrize(
    "name",
    [
        *("mm_projector.bin", "model-00001-of-00002.safetensors", "adapter_model.safetensors", "head.npz"),
        *("ema.pt", "lora/adapter_model.safetensors", "chat_template_new.json", "trained.jinja"),
    ],
)
@pytest.mark.parametrize("in_the_base", [False, True])
def test_a_file_that_nothing_loads_is_named_before_any_stored_answer_is_used(
    base, tmp_path, name, in_the_base
):
    add(base, name)
    if in_the_base:
        add(tmp_path, "adapter_config.json")
        edit_json(tmp_path / "adapter_config.json", base_model_name_or_path=str(base))
    model = tmp_path if in_the_base else base
    with pytest.raises(UsageError, match=f"holds {name}, which would not be loaded"):
        fingerprint(model)
    assert open_model(str(model), options(ignore=name)).info.settings["ignore"] == name


def test_tensors_without_a_place_or_of_another_shape_are_named(base):
    import torch

    expected, file = texts(base), base / "model.safetensors"
    edit_weights(
        file, lambda all: {**all, "v_head.summary.weight": torch.ones(2), "gate.weight": torch.ones(2)}
    )
    with pytest.raises(ModelError, match=r"no place for gate\.weight of"):
        texts(base)
    assert texts(base, ignore="gate.*") == expected
    edit_weights(file, lambda all: {k: v[1:] if "lm_head" in k else v for k, v in all.items()})
    with pytest.raises(ModelError, match="such as lm_head"):
        texts(base, ignore="gate.*")


def test_a_tensor_of_an_adapter_that_its_config_does_not_cover_is_named(base, tmp_path):
    with_lora(loaded(base), target_modules=["q_proj", "v_proj"]).save_pretrained(tmp_path / "adapter")
    edit_json(tmp_path / "adapter" / "adapter_config.json", target_modules=["q_proj"])
    with pytest.raises(ModelError, match=r"unexpected adapter keys.*v_proj"):
        texts(tmp_path / "adapter")


def test_weights_in_two_formats_must_be_the_same(base):
    import torch
    from safetensors.torch import load_file

    expected, tensors = texts(base), load_file(base / "model.safetensors")
    torch.save(tensors, base / "pytorch_model.bin")
    assert texts(base) == expected
    torch.save({name: each + 1 for name, each in tensors.items()}, base / "pytorch_model.bin")
    with pytest.raises(UsageError, match=r"other weights in pytorch_model\.bin"):
        texts(base)


def test_the_layout_of_llavas_own_repository_is_refused_with_the_way_out(tmp_path):
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "llava", "mm_vision_tower": "openai/clip"})
    )
    with pytest.raises(UsageError, match="convert_llava_weights_to_hf"):
        fingerprint(tmp_path)


def test_the_system_prompt_that_swift_trained_with_is_not_dropped_in_silence(base):
    (base / "args.json").write_text(json.dumps({"system": "You read receipts."}))
    with pytest.raises(UsageError, match="--system-prompt"):
        texts(base)
    assert not ask(base, [request(system_prompt="You read receipts.", max_tokens=1)])[0].error


@pytest.mark.parametrize(
    ("edge", "given", "expected"),
    [(2048, {}, False), (2048, {"do_image_splitting": True}, True), (1024, {}, None)],
)
def test_a_fine_tune_of_smolvlm_gets_its_aliass_setting_unless_it_chose_its_tiles(
    tmp_path, edge, given, expected
):
    config = {"model_type": "idefics3", "text_config": {"hidden_size": 576, "num_hidden_layers": 30}}
    images = {"do_image_splitting": True, "size": {"longest_edge": edge}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(images))
    settings = open_model(str(tmp_path), options(**given)).info.settings
    assert settings.get("do_image_splitting") is expected
    assert settings["image_processor"] == (images if expected is None else {"size": images["size"]})


def classify(folder, classes):
    asked = [replace(request("", (seed,), options=classes), id=str(seed)) for seed in range(4)]
    return asked, replies(open_model(str(folder), replace(options(), output=CLASS)), asked)


def test_an_adapter_puts_a_head_on_a_backbone_that_has_none(tmp_path):
    import transformers

    base, adapter, classes = tmp_path / "base", tmp_path / "adapter", ("ant", "bee", "cow")
    build_classifier("vit", base, ["x", "y"])
    transformers.ViTModel.from_pretrained(base).save_pretrained(base)
    model = transformers.ViTForImageClassification.from_pretrained(base, id2label=dict(enumerate(classes)))
    model = with_lora(model, modules_to_save=["classifier"])
    train(model, "modules_to_save")
    model.save_pretrained(adapter)
    with pytest.raises(ModelError, match=r"config\.save_pretrained"):
        classify(adapter, classes)
    model.config.save_pretrained(adapter)
    asked, found = classify(adapter, classes)
    processor = transformers.CLIPImageProcessor.from_pretrained(base)
    logits = model(**processor([each.pictures[0].load() for each in asked], return_tensors="pt")).logits
    chances, best = logits.detach().softmax(1).max(1)
    assert [each.text for each in found] == [classes[each] for each in best]
    assert [each.confidence for each in found] == pytest.approx(chances.tolist(), abs=1e-5)
    with_lora(transformers.ViTForImageClassification.from_pretrained(base)).save_pretrained(
        tmp_path / "headless"
    )
    with pytest.raises(ModelError, match="such as classifier"):
        classify(tmp_path / "headless", classes)


def test_an_adapter_gives_a_detector_new_classes(tmp_path):
    import transformers

    from pytest_trust.models.detector.network import Detector

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.YolosConfig(**sizes, image_size=[32, 32], num_detection_tokens=2)
    transformers.YolosForObjectDetection(config).save_pretrained(base := tmp_path / "base")
    transformers.YolosImageProcessor(size={"height": 32, "width": 32}).save_pretrained(base)
    model = transformers.YolosForObjectDetection.from_pretrained(
        base, id2label=dict(enumerate(["cat", "dog", "forklift"])), ignore_mismatched_sizes=True
    )
    model.class_labels_classifier.layers[-1].bias.data[2] = 20
    model = with_lora(model, target_modules="all-linear", modules_to_save=["class_labels_classifier"])
    for part in (model, model.config):
        part.save_pretrained(tmp_path / "adapter")
    checkpoint = find_checkpoint(str(tmp_path / "adapter"))
    detector = Detector(checkpoint, "cpu", label="forklift", threshold=0.9, trust_remote_code=False)
    assert len(detector([ASKED[0].pictures[0].load()])[0]["detections"]) == 2


def test_clip_without_its_tokenizer_is_refused(tmp_path):
    for path in build_classifier("clip", tmp_path, ()).glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ModelError, match="saved without its processor"):
        classify(tmp_path, ("cat", "dog"))


def test_align_is_as_sure_as_its_own_logits(tmp_path):
    import torch
    import transformers

    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cat", "dog"]
    text = {
        "vocab_size": 7,
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    blocks = {
        "kernel_sizes": [3],
        "in_channels": [32],
        "out_channels": [8],
        "strides": [1],
        "expand_ratios": [1],
    }
    vision = {
        **blocks,
        "num_block_repeats": [1],
        "width_coefficient": 1.0,
        "depth_coefficient": 1.0,
        "hidden_dim": 8,
    }
    config = transformers.AlignConfig(
        text_config={**text, "initializer_range": 1.0},
        vision_config=vision,
        projection_dim=8,
        temperature_init_value=0.1,
        initializer_range=1.0,
    )
    model = transformers.AlignModel(config).eval()
    processor = transformers.AlignProcessor(
        transformers.EfficientNetImageProcessor(size={"height": 16, "width": 16}),
        transformers.BertTokenizer({word: number for number, word in enumerate(words)}),
    )
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    asked, found = classify(tmp_path, ("cat", "dog"))
    pictures = [each.pictures[0].load() for each in asked]
    inputs = processor(images=pictures, text=["a photo of cat.", "a photo of dog."], return_tensors="pt")
    expected = model(**inputs).logits_per_image.detach().softmax(1).max(1).values.tolist()
    assert [each.confidence for each in found] == pytest.approx(expected, abs=1e-4)
    assert min(expected) > 0.501
