"""Models with no chat template, judges of text alone, and system prompts."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from pytest_trust import evaluate
from pytest_trust.errors import ModelError, UsageError
from tests.support import tiny_models
from tests.support.asking import ask, open_model, options, replies, request

SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "is", "there", "a", "cat", "yes", "no", "?"]


def saved(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model.eval(), processor


@pytest.fixture
def transformers():
    import torch
    import transformers

    torch.manual_seed(0)
    return transformers


def word_pieces(transformers):
    return transformers.BertTokenizer({word: number for number, word in enumerate(WORDS)})


def test_blip_answers_as_its_own_generate_does(transformers, tmp_path):
    text = {**SIZES, "vocab_size": len(WORDS), "bos_token_id": 2, "sep_token_id": 3, "initializer_range": 0.5}
    config = transformers.BlipConfig(text_config=text, vision_config={**SIZES, "image_size": 32})
    images = transformers.BlipImageProcessor(size={"height": 32, "width": 32})
    model, processor = saved(
        tmp_path,
        transformers.BlipForQuestionAnswering(config),
        transformers.BlipProcessor(images, word_pieces(transformers)),
    )
    asked = request("<image> Is there a cat?", max_tokens=4)
    inputs = processor(images=asked.pictures[0].load(), text="Is there a cat?", return_tensors="pt")
    expected = processor.decode(model.generate(**inputs, max_new_tokens=4)[0], skip_special_tokens=True)
    one, two = ask(tmp_path, [asked, request(seeds=(0, 1))])
    assert one.text == expected != ""
    assert "takes one picture" in two.error
    with pytest.raises(UsageError, match="no chat template that takes a system prompt"):
        ask(tmp_path, [request(system_prompt="Be brief.")])


def test_vilt_picks_from_its_list_and_gets_no_instructions(transformers, tmp_path, project):
    tmp_path /= "vilt"
    config = transformers.ViltConfig(
        **SIZES,
        vocab_size=len(WORDS),
        image_size=32,
        max_position_embeddings=200,
        id2label={0: "no", 1: "yes"},
    )
    images = transformers.ViltImageProcessor(size={"shortest_edge": 64})
    processor = transformers.ViltProcessor(images, word_pieces(transformers))
    saved(tmp_path, transformers.ViltForQuestionAnswering(config), processor)
    (reply,) = ask(tmp_path, [request()])
    assert reply.text in ("yes", "no"), reply
    assert reply.confidence >= 0.5
    report = evaluate(tmp_path, data_root=project.data, only=["pope", "mmlu-mm"], n=2)
    prompts = [each.prompt for series in report.observations.values() for each in series]
    assert {"\nB. " in each for each in prompts} == {True, False}
    assert not any("Answer " in each for each in prompts)


def test_a_model_of_text_alone_can_only_judge(transformers, tmp_path):
    tokenizer = tiny_models._tokenizer(transformers)
    tokenizer.chat_template = "{% for each in messages %}{{ each.role + each.content }}{% endfor %}"
    config = transformers.LlamaConfig(**SIZES, vocab_size=len(tokenizer))
    saved(tmp_path, transformers.LlamaForCausalLM(config), tokenizer)
    with pytest.raises(ModelError, match="not a vision-language model"):
        ask(tmp_path, [request()])
    with closing(open_model(str(tmp_path), replace(options(), needs_pictures=False))) as judge:
        assert not replies(judge, [request(seeds=(), max_tokens=3)])[0].error
        with pytest.raises(ModelError, match="reads text alone"):
            replies(judge, [request()])


def test_both_paths_agree_on_a_system_prompt_and_on_no_picture(tiny):
    asked = [request(), replace(request(system_prompt="Be brief."), id="system"), request(seeds=())]
    packed, plain = (ask(tiny("llava"), asked, dtype="float32", share_prefix=each) for each in (True, False))
    assert [each.text for each in packed] == [each.text for each in plain]
    assert packed[0] != packed[1]
    assert not any(each.error for each in packed)


def test_a_template_that_drops_the_system_prompt_is_refused(tiny, tmp_path):
    folder = shutil.copytree(tiny("llava"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text("<image>{{ messages[-1].content[-1].text }}")
    with pytest.raises(UsageError, match="takes a system prompt"):
        ask(folder, [request(system_prompt="Be brief.")])


def test_special_tokens_that_mark_reasoning_stay_in_the_reply(transformers):
    from pytest_trust.models.weights.vocabulary import Step, Vocabulary

    tokenizer = tiny_models._tokenizer(transformers, opens_token="<|channel>", closes_token="<channel|>")
    tokens = tokenizer.encode("<|channel>No<channel|>Yes</s>")
    reply = Vocabulary(tokenizer).reply(request(), [Step(each, -0.1, []) for each in tokens], truncated=False)
    assert reply.text == "<|channel>No<channel|>Yes"
