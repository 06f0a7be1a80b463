"""Every back end carries earlier turns and sampling settings."""

import json
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest

from pytest_trust.errors import UsageError
from pytest_trust.models.chat import answers_of, as_transcript
from pytest_trust.models.protocol import Message, Reply, Sampling
from pytest_trust.models.store.answers import StoredModel
from tests.support.asking import Noise, ask, open_model, options, replies, request
from tests.support.chat_server import completion, serving

FIRST = request("Is there a cat?", (0,), system_prompt="Be brief.")
SECOND = FIRST.followed_by(Reply("<think>Whiskers.</think> Yes."), "Are you sure?")
THIRD = SECOND.followed_by(Reply("Yes."), "And here?", pictures=(Noise(1),))
TRANSCRIPT = "User: Is there a cat?\nAssistant: Yes.\nUser: Are you sure?"


def test_a_reply_joins_the_conversation_without_its_reasoning():
    assert SECOND.messages == (
        Message("system", "Be brief."),
        Message("user", "Is there a cat?", (Noise(0),)),
        Message("assistant", "Yes."),
        Message("user", "Are you sure?"),
    )


def test_a_turn_after_another_reply_has_another_id_and_content():
    other = FIRST.followed_by(Reply("No."), "Are you sure?")
    assert len({FIRST.id, SECOND.id, other.id}) == len({FIRST.content, SECOND.content, other.content}) == 3


def test_a_transcript_numbers_the_pictures_of_all_turns():
    transcript = as_transcript(THIRD)
    assert transcript.pictures == (Noise(0), Noise(1))
    assert transcript.prompt.startswith("User: <image 1> Is there a cat?")
    assert transcript.prompt.endswith("User: <image 2> And here?")


@pytest.mark.parametrize("settings", [{"temperature": 0}, {"top_p": 0}, {"top_p": 1.5}])
def test_sampling_settings_are_checked(settings):
    with pytest.raises(UsageError, match="temperature above 0"):
        Sampling(**settings)


FUNCTIONS = """
import json

def shape(messages):
    part = lambda each: each.get("text") or list(each["image"].size)
    return [[message["role"], *map(part, message["content"])] for message in messages]

def alone(messages):
    return json.dumps([shape(messages)])

def last(picture, text, messages):
    return json.dumps([shape(messages), picture and picture.size, text])

def first(messages, prompt, image=None, suffix=""):
    return json.dumps([shape(messages), image and image.size, prompt + suffix])

def plain(image, prompt, system_prompt=""):
    return json.dumps([image.size, prompt])

def sampled(image, prompt, system_prompt="", sampling=None):
    return json.dumps(sampling)

class Batch:
    def __init__(self, reads="prompt"):
        self.reads = reads

    def answer_batch(self, questions):
        read = lambda each: shape(each.messages) if self.reads == "messages" else each.prompt
        return [json.dumps(read(each)) for each in questions]
"""
SHAPE = [
    ["system", "Be brief."],
    ["user", [48, 40], "Is there a cat?"],
    ["assistant", "Yes."],
    ["user", "Are you sure?"],
]


@pytest.fixture
def functions(tmp_path):
    (tmp_path / "chatting.py").write_text(FUNCTIONS)
    return tmp_path / "chatting.py"


@pytest.mark.parametrize(
    ("name", "settings", "given", "is_transcript"),
    [
        ("alone", {}, [SHAPE], False),
        ("last", {}, [SHAPE, None, "Are you sure?"], False),
        ("first", {"suffix": "!"}, [SHAPE, None, "Are you sure?!"], False),
        ("plain", {}, [[48, 40], TRANSCRIPT], True),
        ("Batch", {}, TRANSCRIPT, True),
        ("Batch", {"reads": "messages"}, SHAPE, False),
    ],
)
def test_custom_code_gets_the_messages_or_a_transcript(functions, name, settings, given, is_transcript):
    one_turn, reply = ask(f"{functions}:{name}", [FIRST, SECOND], **settings)
    assert (json.loads(reply.text), reply.from_transcript) == (given, is_transcript)
    assert not (one_turn.error or one_turn.from_transcript)


def test_each_conversation_is_sampled_with_a_seed_of_its_own(functions):
    asked = [replace(each, sampling=Sampling(0.7, seed=seed)) for each in (FIRST, SECOND) for seed in (0, 1)]
    greedy, *sampled = (json.loads(each.text) for each in ask(f"{functions}:sampled", [FIRST, *asked]))
    assert greedy is None
    assert len({each["seed"] for each in sampled}) == 4
    assert {(each["temperature"], each["top_p"]) for each in sampled} == {(0.7, 1)}


def test_a_back_end_that_knows_only_prompts_gets_a_transcript():
    class Older:
        def answer(self, requests):
            return ((each, Reply(f"{len(each.pictures)} {each.prompt}")) for each in requests)

    assert dict(answers_of(Older(), [FIRST, SECOND])) == {
        FIRST: Reply("1 Is there a cat?"),
        SECOND: Reply(f"1 {TRANSCRIPT}", from_transcript=True),
    }


def test_the_store_tells_conversations_and_seeds_apart_and_remembers_a_transcript(functions, tmp_path):
    other_picture = replace(
        SECOND, id="other", history=(replace(SECOND.history[0], pictures=(Noise(3),)), *SECOND.history[1:])
    )
    asked = [
        SECOND,
        other_picture,
        *(replace(SECOND, id=str(seed), sampling=Sampling(seed=seed)) for seed in (0, 1)),
    ]
    for counts in ((4, 0), (0, 4)):
        model = open_model(f"{functions}:plain", options(revision="1"))
        with closing(StoredModel(model, tmp_path / "store", run_token="a")) as store:
            assert all(reply.from_transcript for reply in replies(store, asked))
            assert (store.asked, store.reused) == counts


def test_a_server_gets_the_turns_and_the_sampling_settings():
    with serving(lambda body: completion()) as server:
        ask("openai:m", [FIRST, replace(THIRD, sampling=Sampling(0.5, 0.9))], url=server.url, concurrency=1)
    greedy, sampled = server.bodies
    assert (greedy["temperature"], "seed" in greedy) == (0, False)
    assert (sampled["temperature"], sampled["top_p"], type(sampled["seed"])) == (0.5, 0.9, int)
    shown = [
        (
            turn["role"],
            turn["content"]
            if isinstance(turn["content"], str)
            else [part["type"] for part in turn["content"]],
        )
        for turn in sampled["messages"]
    ]
    assert shown == [
        ("system", "Be brief."),
        ("user", ["image_url", "text"]),
        ("assistant", "Yes."),
        ("user", "Are you sure?"),
        ("assistant", "Yes."),
        ("user", ["image_url", "text"]),
    ]


def generated(folder, messages, tokens):
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype="float32")
    chat = [
        {
            "role": role,
            "content": [
                *({"type": "image", "image": each} for each in images),
                {"type": "text", "text": text},
            ],
        }
        for role, text, *images in messages
    ]
    inputs = processor.apply_chat_template(
        chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )
    output = model.generate(**inputs, max_new_tokens=tokens, do_sample=False)
    return processor.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()


@pytest.mark.parametrize("share_prefix", [True, False])
def test_local_weights_continue_a_conversation_as_generate_does(tiny, share_prefix):
    turns = [
        ("system", "Be brief."),
        ("user", "Is there a cat?", Noise(0).load()),
        ("assistant", "Yes."),
        ("user", "Are you sure?"),
        ("assistant", "Yes."),
        ("user", "And here?", Noise(1).load()),
    ]
    answered = ask(tiny("llava"), [SECOND, THIRD], dtype="float32", share_prefix=share_prefix)
    assert [each.text for each in answered] == [generated(tiny("llava"), turns[:end], 16) for end in (4, 6)]


def test_a_sampled_reply_is_the_same_on_both_paths_and_in_any_batch(tiny):
    asked = [request(f"{seed}", sampling=Sampling(0.8, 0.9, seed), max_tokens=6) for seed in range(6)]
    asked = [replace(each, prompt="Is there a cat?") for each in asked]
    settings = [{"share_prefix": False}, {}, {"batch_size": 2}]
    texts = [[each.text for each in ask(tiny("llava"), asked, dtype="float32", **some)] for some in settings]
    assert texts[0] == texts[1] == texts[2]
    assert len(set(texts[0])) == 6


@pytest.mark.parametrize(
    ("temperature", "top_p", "shares"),
    [(1, 1, [0.1, 0.6, 0.3]), (0.5, 1, [1 / 46, 36 / 46, 9 / 46]), (1, 0.7, [0, 2 / 3, 1 / 3])],
)
def test_tokens_are_drawn_in_proportion(temperature, top_p, shares):
    import torch

    from pytest_trust.models.local.next_token import Draw

    draw, logprobs = Draw(temperature, top_p, 0), torch.tensor([0.1, 0.6, 0.3]).log()
    counts = Counter(draw.token(logprobs) for _ in range(3000))
    assert [counts[token] / 3000 for token in range(3)] == pytest.approx(shares, abs=0.025)


@pytest.mark.real_model
def test_smolvlm_continues_a_conversation_as_generate_does(tmp_path):
    from PIL import Image, ImageDraw

    from pytest_trust.data.pictures.loader import FilePicture
    from pytest_trust.models.protocol import Request

    image = Image.new("RGB", (320, 240), "white")
    ImageDraw.Draw(image).ellipse((80, 40, 240, 200), "red")
    image.save(tmp_path / "circle.png")
    first = Request("a/1", (FilePicture(tmp_path / "circle.png", "circle.png"),), "What shape is this?")
    with closing(open_model("smolvlm-256m", options(dtype="float32"))) as model:
        (said,) = replies(model, [first])
        (reply,) = replies(model, [first.followed_by(said, "What colour is it?")])
    turns = [("user", first.prompt, image), ("assistant", said.text), ("user", "What colour is it?")]
    assert reply.text == generated("HuggingFaceTB/SmolVLM-256M-Instruct", turns, 16)
    assert "red" in reply.text.lower()
