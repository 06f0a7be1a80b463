"""Our side of the vLLM back end, against a stand-in for the library."""

import math
import shutil
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import pytest

from pytest_trust.errors import ModelError, UsageError
from tests.support.asking import ask, open_model, options, request, requests
from tests.support.tiny_models import PICTURES_FIRST


@pytest.fixture
def vllm(monkeypatch, tiny):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny("llava"))
    yes, lower_yes, no = (
        tokenizer.encode(word, add_special_tokens=False)[0] for word in (" Yes", " yes", " No")
    )
    likeliest = {
        token: SimpleNamespace(logprob=math.log(p)) for token, p in ((yes, 0.6), (lower_yes, 0.1), (no, 0.2))
    }
    end = {tokenizer.eos_token_id: SimpleNamespace(logprob=-1.0)}
    output = SimpleNamespace(token_ids=[yes, *end], logprobs=[likeliest, end], finish_reason="stop")

    class LLM:
        def __init__(self, model, **settings):
            module.settings = settings

        def get_tokenizer(self):
            return tokenizer

        def chat(self, conversations, *, sampling_params, use_tqdm):
            prompts = [conversation[0]["content"][-1]["text"] for conversation in conversations]
            if "too long" in prompts:
                raise ValueError("the prompt is longer than the maximum model length")
            if "crash" in prompts:
                raise RuntimeError("the engine died")
            module.prompts = prompts
            module.batches.append(sampling_params)
            return [SimpleNamespace(outputs=[output]) for _ in conversations]

    module = ModuleType("vllm")
    vars(module).update(__spec__=ModuleSpec("vllm", None), LLM=LLM, SamplingParams=dict, batches=[])
    monkeypatch.setitem(sys.modules, "vllm", module)
    for name in ("VLLM_LOGGING_LEVEL", "VLLM_NO_USAGE_STATS"):
        monkeypatch.setenv(name, "1")
    return module


def test_it_asks_greedily_in_batches_and_passes_settings_through(vllm, tiny):
    settings = {"tensor_parallel_size": 2, "dtype": "half", "do_image_splitting": "false", "batch_size": 4}
    replies = ask(f"vllm:{tiny('llava')}", requests(10), **settings)
    assert [(reply.text, reply.confidence) for reply in replies] == [("Yes", pytest.approx(0.7))] * 10
    assert [len(batch) for batch in vllm.batches] == [4, 4, 2]
    assert vllm.batches[0][0] == {"temperature": 0, "max_tokens": 16, "logprobs": 20}
    assert vllm.settings["mm_processor_kwargs"] == {"do_image_splitting": False}
    passed = ("tensor_parallel_size", "dtype", "enable_prefix_caching")
    assert [vllm.settings[name] for name in passed] == [2, "half", True]


def test_a_rejected_request_costs_only_itself_and_a_dead_engine_the_run(vllm, tiny):
    replies = ask(f"vllm:{tiny('llava')}", [request("too long"), request("unreadable", (-1,)), *requests(4)])
    assert [bool(reply.error) for reply in replies] == [True, True, False, False, False, False]
    with pytest.raises(ModelError, match="the engine died"):
        ask(f"vllm:{tiny('llava')}", [request("crash")])


def test_the_context_is_what_fits_unless_it_is_named(vllm, tiny):
    for settings, length in (({}, -1), ({"max_model_len": 4096}, 4096)):
        ask(f"vllm:{tiny('llava')}", [request()], **settings)
        assert vllm.settings["max_model_len"] == length


def test_references_stay_where_the_template_moves_the_pictures(vllm, tiny, tmp_path):
    folder = shutil.copytree(tiny("llava"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(PICTURES_FIRST)
    ask(f"vllm:{folder}", [request("A. <image 1> B. <image 2>", (0, 1))])
    assert vllm.prompts == ["A. <image 1> B. <image 2>"]


def test_without_vllm_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(UsageError, match=r"pytest-trust\[vllm\]"):
        open_model("vllm:llava-1.5", options())
