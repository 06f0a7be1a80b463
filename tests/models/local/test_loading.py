import json
import shutil
import socket
import subprocess
import sys
import time

import pytest

from pytest_trust.errors import ModelError, UsageError
from pytest_trust.models.weights import devices
from tests.support.asking import ask, open_model, options, replica_devices, replies, request, requests
from tests.support.tiny_models import build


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
    texts = [[reply.text for reply in ask(each, asked)] for each in (adapter, merged, folder)]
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
    index = {"metadata": {"total_size": gigabytes * 10**9}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert replica_devices(str(folder), options(device=device)) == expected
