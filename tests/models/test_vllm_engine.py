"""Our side of the vLLM back end, against a stand-in for the library."""

import math
import shutil
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest

from pytest_trust.errors import ModelError, UsageError
from pytest_trust.models.protocol import Reply, Sampling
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
            module.files = {path.name for path in Path(model).iterdir() if path.exists()}

        def get_tokenizer(self):
            return module.tokenizer

        def chat(self, conversations, *, sampling_params, use_tqdm, chat_template, chat_template_kwargs):
            module.template = chat_template, chat_template_kwargs
            lasts = [conversation[-1]["content"] for conversation in conversations]
            prompts = [last if isinstance(last, str) else last[-1]["text"] for last in lasts]
            if "too long" in prompts:
                raise ValueError("the prompt is longer than the maximum model length")
            if "crash" in prompts:
                raise RuntimeError("the engine died")
            module.prompts, module.conversations = prompts, conversations
            module.batches.append(sampling_params)
            return [SimpleNamespace(outputs=[output]) for _ in conversations]

    module = ModuleType("vllm")
    vars(module).update(
        __spec__=ModuleSpec("vllm", None), LLM=LLM, SamplingParams=dict, batches=[], tokenizer=tokenizer
    )
    monkeypatch.setitem(sys.modules, "vllm", module)
    for name in ("VLLM_LOGGING_LEVEL", "VLLM_NO_USAGE_STATS"):
        monkeypatch.setenv(name, "1")
    return module


def test_it_asks_greedily_in_batches_and_passes_settings_through(vllm, tiny):
    settings = {"tensor_parallel_size": 2, "dtype": "half", "do_image_splitting": "false", "batch_size": 4}
    replies = ask(f"vllm:{tiny('llava')}", requests(10), **settings)
    assert [(reply.text, reply.confidence) for reply in replies] == [("Yes", pytest.approx(0.7))] * 10
    assert [len(batch) for batch in vllm.batches] == [4, 4, 2]
    assert vllm.batches[0][0] == {"temperature": 0, "max_tokens": 16, "logprobs": 20, "stop_token_ids": []}
    assert vllm.settings["mm_processor_kwargs"] == {"do_image_splitting": False}
    passed = ("tensor_parallel_size", "dtype", "enable_prefix_caching")
    assert [vllm.settings[name] for name in passed] == [2, "half", True]


def test_it_passes_on_earlier_turns_and_sampling_settings(vllm, tiny):
    asked = request().followed_by(Reply("No."), "Sure?", sampling=Sampling(0.5, 0.9))
    ask(f"vllm:{tiny('llava')}", [asked])
    assert [turn["content"] for turn in vllm.conversations[0][1:]] == ["No.", "Sure?"]
    assert vllm.batches[0][0].items() >= asked.sampling_settings.items() >= {"temperature": 0.5}.items()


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


def test_a_step_of_training_gets_its_runs_processor_and_the_template_its_settings(vllm, tiny, tmp_path):
    run = shutil.copytree(tiny("llava"), tmp_path / "run")
    (step := run / "checkpoint-5").mkdir()
    for name in ("config.json", "model.safetensors"):
        (run / name).rename(step / name)
    (run / "chat_template.jinja").write_text(
        "{% for each in messages %}{% if each.role == 'system' %}{{ each.content }}"
        "{% else %}{% for part in each.content %}{{ part.text }}{% endfor %}{% endif %}<pad>{% endfor %}"
        "{{ '<think>' if enable_thinking }}"
    )
    (reply,) = ask(f"vllm:{step}", [request(system_prompt="Be brief.")], enable_thinking=True)
    assert reply.text == "<think>\nYes"
    assert {"model.safetensors", "tokenizer.json", "preprocessor_config.json"} <= vllm.files
    assert "is not string" in vllm.template[0]
    assert vllm.template[1] == {"enable_thinking": True}
    assert vllm.batches[0][0]["stop_token_ids"] == [vllm.tokenizer.pad_token_id]


def test_a_tokenizer_with_only_what_mistrals_offers(vllm, tiny):
    offered = ("all_special_ids", "all_special_tokens", "encode", "decode", "get_vocab")
    vllm.tokenizer = SimpleNamespace(**{name: getattr(vllm.tokenizer, name) for name in offered})
    assert ask(f"vllm:{tiny('llava')}", [request()])[0].text == "Yes"
    assert vllm.template == (None, None)


def test_without_vllm_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(UsageError, match=r"pytest-trust\[vllm\]"):
        open_model("vllm:llava-1.5", options())
