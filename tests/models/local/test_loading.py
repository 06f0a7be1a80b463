import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing
from importlib.metadata import version
from importlib.util import find_spec

import pytest

from pytest_trust.errors import ModelError, UsageError
from pytest_trust.models.arguments import fingerprint_of
from pytest_trust.models.store.answers import StoredModel
from pytest_trust.models.weights import checkpoint, devices
from tests.support.asking import ask, open_model, options, replica_devices, replies, request, requests
from tests.support.tiny_models import PICTURES_FIRST, build


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny("llava"), tmp_path / "model")


def edit_json(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def edit_weights(path, edit):
    from safetensors.torch import load, save

    path.write_bytes(save(edit(load(path.read_bytes())), {"format": "pt"}))


def fingerprint(spec, **settings):
    return open_model(str(spec), options(**settings)).fingerprint


def test_the_fingerprint_follows_the_files_and_the_settings(folder, tiny):
    before = fingerprint(folder)
    (folder / "README.md").write_text("a card")
    assert fingerprint(folder, batch_size=2) == fingerprint(tiny("llava")) == before
    assert fingerprint(folder, device="cuda:0") == fingerprint(folder, device="cuda:1")
    changes = [{}, {"dtype": "float16"}, {"processor.do_center_crop": False}, {"reasoning_tokens": 9}]
    assert len({fingerprint(folder, device="cpu", **change) for change in changes}) == len(changes)
    assert fingerprint(build("llava", folder, seed=1)) != before


def test_weights_replaced_between_the_fingerprint_and_the_load_are_refused(folder):
    model = open_model(str(folder), options())
    assert model.fingerprint
    build("llava", folder, seed=1)
    with pytest.raises(ModelError, match="changed during this run"):
        replies(model, [request()])


def test_stored_answers_need_no_torch(folder, tmp_path):
    from pytest_trust.cli.main import main

    arguments = [f"--model={folder}", "--device=cpu", "--only=pope", "--n=6", f"--out={tmp_path / 'r.json'}"]
    assert main(arguments) == 1
    script = "import sys, pytest_trust.cli.main as m; m.main(sys.argv[1:]); print('torch' in sys.modules)"
    output = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True).stdout
    assert " 0 asked" in output
    assert output.endswith("False\n")


@pytest.mark.parametrize("share_prefix", [True, False])
def test_the_checkpoints_sampling_settings_are_ignored_and_nothing_is_printed(folder, share_prefix, capfd):
    expected = ask(folder, requests(4), share_prefix=share_prefix)
    edit_json(folder / "generation_config.json", do_sample=True, temperature=5.0, repetition_penalty=9.0)
    assert ask(folder, requests(4), share_prefix=share_prefix) == expected
    assert capfd.readouterr() == ("", "")


def test_processor_settings_take_effect_and_a_misspelt_one_is_an_error(tiny):
    asked = requests(4)
    assert ask(tiny("idefics3"), asked, do_image_splitting=False) != ask(tiny("idefics3"), asked)
    assert ask(tiny("qwen2_vl"), asked, max_pixels=28 * 28, min_pixels=28 * 28) != ask(
        tiny("qwen2_vl"), asked
    )
    with pytest.raises(UsageError, match="Did you mean 'do_image_splitting'"):
        ask(tiny("idefics3"), asked, **{"processor.do_image_spliting": False})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.safetensors").unlink(), "cannot load"),
        (
            lambda folder: (folder / "model.safetensors").write_bytes(b"version https://git-lfs"),
            "cannot load",
        ),
        (lambda folder: (folder / "chat_template.jinja").unlink(), "no chat template"),
        (
            lambda folder: edit_weights(
                folder / "model.safetensors", lambda all: dict(sorted(all.items())[3:])
            ),
            "lacks 3 of the model's weights",
        ),
        (
            lambda folder: edit_weights(
                folder / "model.safetensors", lambda all: {k: v / 0 for k, v in all.items()}
            ),
            "not a number",
        ),
    ],
)
def test_a_broken_folder(folder, damage, message):
    damage(folder)
    with pytest.raises(ModelError, match=message):
        ask(folder, [request()])


def test_a_folders_own_code_does_not_run_unless_trusted(folder, tmp_path):
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    auto_map = {"AutoConfig": "custom.Config", "AutoModelForImageTextToText": "custom.Model"}
    edit_json(folder / "config.json", model_type="custom", auto_map=auto_map)
    with pytest.raises(ModelError, match="--model-arg trust_remote_code=true"):
        ask(folder, [request()])
    assert not (tmp_path / "ran").exists()


def test_a_lora_adapter_answers_as_its_merged_model(folder, tmp_path):
    import peft
    import transformers

    base = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    adapted = peft.get_peft_model(
        base, peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    )
    adapter, merged = tmp_path / "adapter", shutil.copytree(folder, tmp_path / "merged")
    adapted.save_pretrained(adapter)
    adapted.merge_and_unload().save_pretrained(merged)
    asked = requests(6)
    texts = [
        [reply.text for reply in ask(each, asked, dtype="float32")] for each in (adapter, merged, folder)
    ]
    assert texts[0] == texts[1] != texts[2]

    before = fingerprint(adapter)
    build("llava", folder, seed=1)
    assert fingerprint(adapter) != before
    edit_weights(adapter / "adapter_model.safetensors", lambda all: {f"other.{k}": v for k, v in all.items()})
    with pytest.raises(ModelError, match="missing adapter keys"):
        ask(adapter, asked)
    shutil.rmtree(folder)
    with pytest.raises(UsageError, match=r"base_model_name_or_path.*does not exist"):
        fingerprint(adapter)


def test_a_cached_model_loads_at_once_while_the_hub_is_out_of_reach(folder, tmp_path, monkeypatch):
    from huggingface_hub import constants

    commit = "0123456789" * 4
    cached = tmp_path / "hub" / "models--acme--tiny"
    shutil.copytree(folder, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "ENDPOINT", hub)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub + "/{repo_id}/resolve/{revision}/{filename}"
        )
        assert ask("acme/tiny", requests(2)) == ask(folder, requests(2))
    assert waits == []


def test_a_missing_device(folder):
    with pytest.raises(UsageError, match="'cuda:63' is not available"):
        ask(folder, [request()], device="cuda:63")


@pytest.mark.parametrize(
    ("gpus", "gigabytes", "device", "expected"),
    [
        (0, 14, "cpu", ["cpu"]),
        (1, 14, None, ["cuda:0"]),
        (3, 14, None, ["cuda:0", "cuda:1", "cuda:2"]),
        (3, 14, "cuda:1", ["cuda:1"]),
        (3, 14, "auto", ["auto"]),
        (3, 26, None, ["auto"]),
    ],
)
def test_one_replica_a_gpu_unless_the_model_needs_several(
    folder, monkeypatch, gpus, gigabytes, device, expected
):
    monkeypatch.setattr(devices, "gpu_memories", lambda: [24 * 10**9] * gpus)
    edit_json(folder / "config.json", dtype="bfloat16")
    index = {"metadata": {"total_size": gigabytes * 10**9}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert replica_devices(str(folder), options(device=device)) == expected


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
@pytest.mark.parametrize(
    ("saved_as", "dtype", "spread"),
    [("bfloat16", "auto", True), ("float32", "auto", False), ("float32", "float32", True)],
)
def test_weights_in_one_file_are_spread_by_their_size_once_loaded(
    folder, monkeypatch, file, saved_as, dtype, spread
):
    size = (folder / "model.safetensors").rename(folder / file).stat().st_size
    monkeypatch.setattr(devices, "gpu_memories", lambda: [size] * 2)
    edit_json(folder / "config.json", dtype=saved_as)
    assert replica_devices(str(folder), options(dtype=dtype)) == (
        ["auto"] if spread else ["cuda:0", "cuda:1"]
    )


@pytest.mark.real_model
def test_the_size_of_one_file_on_the_hub_needs_no_download(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    size = checkpoint.find_checkpoint("HuggingFaceTB/SmolVLM-256M-Instruct").size("bfloat16")
    assert size == pytest.approx(2 * 256e6, rel=0.02)
    assert not any(path.stat().st_size for path in tmp_path.rglob("*.safetensors"))


def test_the_card_names_the_precision_that_awq_runs_in(folder, monkeypatch):
    monkeypatch.setattr(devices, "default_dtype", lambda kind: "bfloat16")
    edit_json(folder / "config.json", quantization_config={"quant_method": "awq"})
    settings = open_model(str(folder), options(device="cuda")).info.settings
    assert (settings["dtype"], settings["quantization"]) == ("float16", "awq")


def test_the_attention_implementation_reaches_the_model(folder):
    with closing(open_model(str(folder), options(attn_implementation="eager"))) as model:
        replies(model, [request()])
        encoder = model._engine._decoder._model.get_encoder(modality="image")
        assert encoder.config._attn_implementation == model.info.settings["attn_implementation"] == "eager"
    with pytest.raises(ModelError, match="fastest"):
        ask(folder, [request()], attn_implementation="fastest")


def generated(model, folder, asked):
    """What transformers alone says, with the pictures first."""
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(folder)
    for each in asked:
        pictures = [{"type": "image", "image": picture.load()} for picture in each.pictures]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": [*pictures, {"type": "text", "text": each.prompt}]}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(dtype=model.dtype)
        output = model.generate(**inputs, max_new_tokens=each.max_tokens, do_sample=False)
        yield processor.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()


def with_small_adapter(folder, adapter, **loading):
    """Its changes are well below a step of 4-bit weights, as a fine-tune's are."""
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    base = transformers.AutoModelForImageTextToText.from_pretrained(folder, device_map="cpu", **loading)
    config = peft.LoraConfig(
        target_modules=["q_proj", "v_proj", "down_proj"], init_lora_weights=False, lora_alpha=1
    )
    adapted = peft.get_peft_model(base, config).eval()
    adapted.save_pretrained(adapter)
    return adapted


@pytest.fixture
def bitsandbytes():
    """Its kernels for a CPU take a minute to compile, so they run as they stand."""
    import torch

    pytest.importorskip("bitsandbytes")
    with torch.compiler.set_stance("force_eager"):
        yield


@pytest.mark.parametrize(("bits", "dtype"), [(4, "float32"), (4, "bfloat16"), (8, "float32")])
def test_an_adapter_on_quantized_weights_answers_as_under_generate(bitsandbytes, tiny, tmp_path, bits, dtype):
    import transformers

    folder = tiny("llava_to_quantize")
    # These layers are narrower than the blocks of the CPU's kernels.
    narrow = ["model.vision_tower", "model.multi_modal_projector", "lm_head"]
    config = transformers.BitsAndBytesConfig(
        **{f"load_in_{bits}bit": True}, bnb_4bit_quant_type="nf4", llm_int8_skip_modules=narrow
    )
    quantized = shutil.copytree(folder, tmp_path / "quantized")
    transformers.AutoModelForImageTextToText.from_pretrained(
        folder, quantization_config=config, device_map="cpu", dtype=dtype
    ).save_pretrained(quantized)
    asked = requests(6)
    expected = list(generated(with_small_adapter(quantized, tmp_path / "adapter"), folder, asked))
    # In half precision, sharing a prefix rounds differently.
    for share_prefix in (True, False) if dtype == "float32" else (False,):
        answered = ask(tmp_path / "adapter", asked, share_prefix=share_prefix, device="cpu")
        assert [reply.text for reply in answered] == expected
    of_the_base = ask(quantized, asked, device="cpu")
    assert not any(reply.error for reply in of_the_base)
    assert [reply.text for reply in of_the_base] != expected
    with pytest.raises(UsageError, match=f"dtype={dtype}"):
        ask(quantized, asked, device="cpu", dtype="float16")


def test_an_adapter_is_not_merged_into_half_precision(folder, tmp_path):
    asked = requests(12)
    expected = list(
        generated(with_small_adapter(folder, tmp_path / "adapter", dtype="bfloat16"), folder, asked)
    )
    answered = ask(tmp_path / "adapter", asked, dtype="bfloat16", share_prefix=False, device="cpu")
    assert [reply.text for reply in answered] == expected


def test_an_adapter_stays_beside_a_vision_encoder_in_half_precision(folder, tmp_path):
    with_small_adapter(folder, tmp_path / "adapter")
    with closing(open_model(str(tmp_path / "adapter"), options(dtype="mixed", device="cpu"))) as model:
        assert not any(reply.error for reply in replies(model, requests(2)))
        encoder = model._engine._decoder._model.get_encoder(modality="image")
        assert any("lora_A" in name for name, _ in encoder.named_parameters())


@pytest.mark.parametrize(
    ("dtype", "quantized", "same"),
    [("float32", False, True), ("bfloat16", False, False), ("mixed", False, False), ("float32", True, False)],
)
def test_answers_of_an_adapter_that_was_merged_into_few_bits_are_not_reused(
    folder, tmp_path, dtype, quantized, same
):
    with_small_adapter(folder, tmp_path / "adapter")
    if quantized:
        edit_json(folder / "config.json", quantization_config={"quant_method": "bitsandbytes"})
    model = open_model(str(tmp_path / "adapter"), options(dtype=dtype, device="cpu"))
    libraries = [version("transformers"), find_spec("torchvision") is not None]
    settings = {"device": "cpu", "dtype": dtype, "confidence": "tokens"}
    as_released = fingerprint_of("transformers", libraries, model.info.revision, settings)
    assert (model.fingerprint == as_released) is same


@pytest.mark.parametrize("share_prefix", [True, False])
def test_a_template_that_moves_pictures_gets_them_in_order_and_the_references_as_text(folder, share_prefix):
    import transformers

    (folder / "chat_template.jinja").write_text(PICTURES_FIRST)
    asked = [request("A. <image 2>\nB. <image 1>", (0, 1)), request("What is <image 1>?"), request("What?")]
    expected = generated(transformers.AutoModelForImageTextToText.from_pretrained(folder), folder, asked)
    answered = ask(folder, asked, share_prefix=share_prefix, dtype="float32")
    assert [reply.text for reply in answered] == list(expected)


@pytest.mark.parametrize(("moves_pictures", "asked_again"), [(True, 1), (False, 0)])
def test_only_answers_stored_without_their_references_are_asked_again(
    folder, tmp_path, moves_pictures, asked_again
):
    if moves_pictures:
        (folder / "chat_template.jinja").write_text(PICTURES_FIRST)
    released, current = (open_model(str(folder), options()) for _ in range(2))
    released.layout = lambda request: "in_place"
    for model in (released, current):
        with closing(StoredModel(model, tmp_path / "store", run_token="1")) as store:
            replies(store, [request("A. <image 1>\nB. <image 2>", (0, 1)), request("What?")])
    assert store.asked == asked_again
