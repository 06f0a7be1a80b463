"""The path that a GPU takes, on a stand-in, and what is said before weights are loaded."""

import json
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec

import pytest
import torch

from pytest_trust.errors import ModelError, UsageError
from pytest_trust.models.local import attention, loading
from pytest_trust.models.local.engine import Engine
from pytest_trust.models.weights import devices
from tests.models.local.test_packed import ASKED, assert_same
from tests.support.asking import ask, open_model, options, replies, request
from tests.support.tiny_models import build
from tests.support.two_devices import TwoDevices

GB = 10**9


@pytest.fixture
def on_a_gpu(tiny, monkeypatch):
    """Returns the replies of a model that is on the stand-in, and how many operations ran there."""

    def answer(architecture, asked):
        with monkeypatch.context() as patch:
            loaded = []
            patch.setattr(
                "pytest_trust.models.local.engine.Engine", lambda model, *_, **__: loaded.append(model)
            )
            open_model(str(tiny(architecture)), options(dtype="float32", device="cpu"))._start()
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (GB, GB))
        with TwoDevices(loaded[0].model) as gpu:
            answers = dict(Engine(loaded[0], 0, 0, share_prefix=True).answer(asked))
        return [answers[each] for each in asked], gpu.operations

    return answer


@pytest.mark.parametrize(
    "architecture", ["idefics3", "llava", "llava_next", "qwen2_5_vl", "qwen3_vl", "internvl"]
)
def test_no_operation_mixes_the_devices_and_the_replies_are_the_cpus(tiny, on_a_gpu, architecture):
    asked = [replace(each, max_tokens=3) for each in ASKED[::2]]
    answers, operations = on_a_gpu(architecture, asked)
    assert_same(answers, ask(tiny(architecture), asked, dtype="float32"))
    assert operations > 100


def test_the_stand_in_notices_a_mask_that_is_left_on_the_host(on_a_gpu, monkeypatch):
    mask = attention.Segment.mask
    monkeypatch.setattr(attention.Segment, "mask", lambda *given: mask(*given).cpu())
    with pytest.raises(ModelError, match="two devices"):
        on_a_gpu("llava", [request()])


@pytest.fixture
def large(tmp_path, monkeypatch):
    """A checkpoint that says that it has LLaVA-1.5's size. Loading it would fail the test."""
    folder = build("llava", tmp_path / "model")
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {"total_size": 14 * GB}}))
    monkeypatch.setattr(loading, "load", lambda *_, **__: pytest.fail("it began to load"))
    monkeypatch.setattr(devices, "check_usable", lambda device: None)

    def opened(gpus, saved_as="float16", has_bfloat16=True, **settings):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps({**config, "dtype": saved_as}))
        memory_of = devices.memory_of
        monkeypatch.setattr(devices, "gpu_memories", lambda: [size * GB for size in gpus])
        monkeypatch.setattr(devices, "memory_of", lambda at: 16 * GB if at == "cpu" else memory_of(at))
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bfloat16)
        return open_model(str(folder), options(**settings))

    return opened


@pytest.mark.parametrize(
    ("gpus", "settings", "message"),
    [
        (
            [8],
            {},
            r"not fit on cuda in bfloat16. Its weights take 14.0 GB of 8.0 GB .* load_in_4bit=true \(4.5",
        ),
        (
            [],
            {},
            r"not fit on the CPU .* 28.0 GB of 16.0 GB .* fit with --model-arg dtype=bfloat16 \(14.0 GB\)",
        ),
        ([12, 12], {"device": "cuda:1"}, "or --device auto"),
    ],
)
def test_a_model_that_cannot_fit_stops_before_its_download_with_a_way_out(large, gpus, settings, message):
    with pytest.raises(UsageError, match=message):
        replies(large(gpus, **settings), [request()])


@pytest.mark.parametrize(
    ("gigabytes", "saved_as", "dtype"),
    [(16, "float16", "float16"), (16, "bfloat16", "bfloat16"), (48, "bfloat16", "float32")],
)
def test_float16_is_only_for_a_model_that_was_saved_in_it(large, gigabytes, saved_as, dtype):
    assert large([gigabytes], saved_as, has_bfloat16=False).info.settings["dtype"] == dtype


def test_a_gpu_that_torch_has_no_kernels_for_is_refused(monkeypatch):
    facts = {"is_available": True, "device_count": 1, "get_device_name": "Tesla V100"}
    facts |= {"get_arch_list": ["sm_75", "sm_120"], "get_device_capability": (7, 0)}
    for name, value in facts.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    with pytest.raises(UsageError, match="no kernels for Tesla V100"):
        devices.check_usable("cuda")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 6))
    devices.check_usable("cuda")


def test_a_run_says_where_the_model_goes_and_that_a_gpu_stays_unused(tiny, project, monkeypatch):
    monkeypatch.setattr(devices, "_GPU_DRIVERS", (str(project.path),))
    monkeypatch.setattr(devices, "gpu_memories", list)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    project.run("", f"--model={tiny('llava')}", "--only=pope", "--n=2", "--model-arg=dtype=float32")
    said = project.output()
    assert "runs on the CPU in float32. Its weights take 0.0 GB of" in said
    assert "This machine has a GPU" in said


@pytest.mark.skipif(not find_spec("bitsandbytes"), reason="needs bitsandbytes")
def test_four_bits_quantize_the_language_model_alone_and_are_recorded(tiny):
    folder = str(tiny("llava_to_quantize"))
    with closing(open_model(folder, options(load_in_4bit=True, device="cpu"))) as model:
        assert not any(reply.error for reply in replies(model, ASKED[:4]))
        layers = model._engine._decoder._model.named_modules()
        quantized = [name for name, layer in layers if type(layer).__name__ == "Linear4bit"]
        assert quantized and all(".language_model." in name for name in quantized)
        assert model.info.settings["load_in_4bit"]
        assert model.fingerprint != open_model(folder, options(dtype="bfloat16", device="cpu")).fingerprint
