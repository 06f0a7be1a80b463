"""What is read from a chat template: its settings, the system's turn, a turn's end and open reasoning."""

import shutil
from dataclasses import replace

import pytest

from pytest_trust.errors import UsageError
from pytest_trust.models.arguments import Arguments
from pytest_trust.models.weights.checkpoint import find_checkpoint
from pytest_trust.models.weights.template import Template
from pytest_trust.models.weights.vocabulary import Step, Vocabulary
from tests.models.local.test_loading import edit_json, fingerprint
from tests.support.asking import ask, open_model, options, request

PARTS = "{% for part in each.content %}{{ part.text or '<image>' }}{% endfor %}"
ASKED = [request(max_tokens=6)]
both_paths = pytest.mark.parametrize("share_prefix", [True, False])


@pytest.fixture
def saved_with(tiny, tmp_path):
    def save(system=PARTS, end="", tail="", name="model"):
        folder = shutil.copytree(tiny("llava"), tmp_path / name, dirs_exist_ok=True)
        turn = f"{{% if each.role == 'system' %}}{system}{{% else %}}{PARTS}{{% endif %}}"
        turn += f"{{% if each.role == 'assistant' %}}{end}{{% endif %}}"
        (folder / "chat_template.jinja").write_text(f"{{% for each in messages %}}{turn}{{% endfor %}}{tail}")
        return folder

    return save


@both_paths
def test_a_setting_reaches_the_template_and_an_open_block_shows_in_the_reply(saved_with, share_prefix):
    folder = saved_with(tail="<think>{{ '</think>' if enable_thinking is false }}{{ tone }}")
    closed = saved_with(tail="<think></think>kind", name="closed")
    settings = {"enable_thinking": False, "template.tone": "kind"}
    (thought,), (direct,) = (ask(folder, ASKED, share_prefix=share_prefix, **each) for each in ({}, settings))
    assert thought.text.startswith("<think>\n")
    assert [direct] == ask(closed, ASKED, share_prefix=share_prefix)
    assert "<think>" not in direct.text
    assert (
        fingerprint(folder, **settings) != fingerprint(folder, enable_thinking=False) != fingerprint(folder)
    )
    assert open_model(str(folder), options(**settings)).info.settings["template.enable_thinking"] is False


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"template.thinking": False}, "does not read thinking. It reads: enable_thinking"),
        ({"template.messages": "[]"}, "does not read messages"),
        ({"enable_thinking": "off"}, "true or false"),
    ],
)
def test_a_setting_that_would_change_nothing_is_an_error(saved_with, settings, message):
    with pytest.raises(UsageError, match=message):
        fingerprint(saved_with(tail="{{ enable_thinking }}"), **settings)


@pytest.mark.parametrize(
    ("tail", "system_prompt", "expected"),
    [
        ("", "Reason in <think> tags.", ""),
        ("[THINK]", "", "[THINK]"),
        ("<think>\n\n</think>\n\n", "", ""),
        ("{{ '<think>' if '/no_think' not in messages[0].content[0].text }}", "/no_think", ""),
        ("{{ '<think>' if '/no_think' not in messages[0].content[0].text }}", "Be brief.", "<think>"),
    ],
)
def test_only_the_template_opens_a_block(saved_with, tail, system_prompt, expected):
    template = Template(find_checkpoint(str(saved_with(tail=tail))), Arguments({}))
    assert template.opening(request("What does <think> mean?", system_prompt=system_prompt)) == expected


@pytest.mark.parametrize(
    ("system", "share_prefix"),
    [("{{ each.content }}", True), ("{{ '' + each.content }}", False), ("{{ each.content.strip() }}", True)],
)
def test_a_template_that_needs_a_string_for_the_system_gets_one(saved_with, system, share_prefix):
    asked = [replace(ASKED[0], system_prompt="Don't guess.")]
    found, expected = (
        ask(each, asked, share_prefix=share_prefix) for each in (saved_with(system), saved_with(name="parts"))
    )
    assert found == expected
    assert not found[0].error


def test_a_template_that_refuses_the_system_is_an_error_before_the_model_loads(saved_with):
    folder = saved_with("{{ raise_exception('System role not supported') }}")
    (folder / "model.safetensors").unlink()
    with pytest.raises(UsageError, match="takes a system prompt"):
        ask(folder, [request(system_prompt="Be brief.")])


@both_paths
def test_the_end_of_a_turn_stops_the_reply(saved_with, share_prefix):
    import transformers
    from safetensors.torch import load_file, save

    folder = saved_with(end="\n<pad>\n")
    assert open_model(str(folder), options()).info.settings["stop"] == "<pad>"
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    asked = [request(f"Question {number}?", max_tokens=40) for number in range(4)]
    expected = ask(saved_with(name="usual"), asked, share_prefix=share_prefix, dtype="float32")
    assert not all(each.truncated for each in expected)
    # The same model, which now writes <pad> where it wrote </s>.
    weights, swapped = (
        load_file(folder / "model.safetensors"),
        [tokenizer.pad_token_id, tokenizer.eos_token_id],
    )
    (head,) = (each for name, each in weights.items() if "lm_head" in name)
    head[swapped] = head[swapped[::-1]]
    (folder / "model.safetensors").write_bytes(save(weights, {"format": "pt"}))
    found = ask(folder, asked, share_prefix=share_prefix, dtype="float32")
    assert [(each.text, each.truncated) for each in found] == [
        (each.text, each.truncated) for each in expected
    ]
    edit_json(folder / "generation_config.json", eos_token_id=swapped)
    assert "stop" not in open_model(str(folder), options()).info.settings


def test_a_tag_that_also_ends_a_thought_is_no_end_of_the_turn(saved_with):
    folder = saved_with()
    (folder / "chat_template.jinja").write_text(
        "{% for each in messages %}{{ each.thinking + '<|end|>' if each.thinking }}"
        "{{ each.content }}<|end|>{% endfor %}{{ '<|done|>' if not add_generation_prompt }}"
    )
    assert Template(find_checkpoint(str(folder)), Arguments({})).turn_end == "<|done|>"


def test_an_end_of_several_tokens_is_cut_off_with_all_that_follows(saved_with):
    import transformers

    folder = saved_with(end="</answer><|im_end|>")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    vocabulary = Vocabulary(tokenizer, Template(find_checkpoint(str(folder)), Arguments({})))
    steps = [Step(each, -0.1, []) for each in tokenizer.encode(" Yes<|im_end|> No", add_special_tokens=False)]
    reply = vocabulary.reply(request(), steps, truncated=True)
    assert reply == vocabulary.reply(request(), steps[:1], truncated=False)
    assert reply.text == "Yes"
