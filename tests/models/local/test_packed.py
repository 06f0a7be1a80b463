"""The packed path against transformers' own `generate`."""

import random
from contextlib import closing
from importlib.util import find_spec

import pytest

from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import ModelError
from pytest_trust.models.local.batch import Batch
from pytest_trust.models.local.plain import PADDED
from pytest_trust.models.protocol import Request
from tests.support.asking import ask, open_model, options, replies, request, requests

NEEDS_TORCHVISION = pytest.mark.skipif(
    not (find_spec("torchvision") and find_spec("num2words")), reason="needs torchvision and num2words"
)
PACKED = [
    *("idefics3", "llava", "llava_next", "qwen2_vl", "qwen2_5_vl", "qwen3_vl"),
    pytest.param("smolvlm", marks=NEEDS_TORCHVISION),
]
PROMPTS = (
    "Is there a cat?",
    "Is there a cat in the image?",
    "Is there a dog?",
    "Look at <image 1>. What is it?",
)
ASKED = [
    *(request(prompt, (seed,), max_tokens=3 + 2 * seed) for seed in range(3) for prompt in PROMPTS),
    request("Is <image 2> like <image 1>?", (3, 4), max_tokens=6),
    request("Is <image 1> like <image 2>?", (3, 4), max_tokens=6),
    request("A long one", (5,), max_tokens=80),
    request("No picture", (), max_tokens=4),
]


def assert_same(replies, expected):
    assert [(each.text, each.truncated, each.error) for each in replies] == [
        (each.text, each.truncated, "") for each in expected
    ]
    # Relative, since a random model's confidences are all far below 1e-4.
    assert [each.confidence for each in replies] == pytest.approx(
        [each.confidence for each in expected], rel=1e-4, abs=0
    )


@pytest.fixture
def vision_passes(monkeypatch):
    """The inputs of each pass through the vision encoder of any model that gets loaded."""
    from pytest_trust.models.local import loading

    passes = []

    def load(*args, load=loading.load, **kwargs):
        loaded = load(*args, **kwargs)
        loaded.model.get_encoder(modality="image").register_forward_hook(lambda *call: passes.append(call))
        return loaded

    monkeypatch.setattr(loading, "load", load)
    return passes


@pytest.mark.parametrize("architecture", PACKED)
def test_it_answers_as_generate_does_at_any_batch_size_and_order(tiny, architecture, vision_passes):
    expected = ask(tiny(architecture), ASKED, share_prefix=False, dtype="float32")
    assert len({reply.text for reply in expected}) > 6
    for batch_size in (1, 3, 64):
        vision_passes.clear()
        assert_same(ask(tiny(architecture), ASKED, batch_size=batch_size, dtype="float32"), expected)
        assert len(vision_passes) == len({picture for each in ASKED for picture in each.pictures})
    order = random.Random(0).sample(range(len(ASKED)), len(ASKED))
    shuffled = ask(tiny(architecture), [ASKED[index] for index in order], dtype="float32")
    assert_same(shuffled, [expected[index] for index in order])


@pytest.mark.parametrize("architecture", PADDED)
def test_a_padded_batch_answers_as_one_request_at_a_time_does(tiny, architecture, monkeypatch):
    from pytest_trust.models.local.plain import PlainDecoder

    expected = ask(tiny(architecture), ASKED, share_prefix=False, dtype="float32")
    assert len({reply.text for reply in expected}) > 6
    sizes, generate = [], PlainDecoder._generate
    monkeypatch.setattr(
        PlainDecoder,
        "_generate",
        lambda self, some, images: sizes.append(len(some)) or generate(self, some, images),
    )
    batched = ask(tiny(architecture), ASKED, dtype="float32")
    assert_same(batched, expected)
    assert [reply.prompt_tokens for reply in batched] == [reply.prompt_tokens for reply in expected]
    assert sizes == [8, 4, 2, 1, 1]


@pytest.mark.parametrize("architecture", ["llava", "qwen3_vl"])
def test_several_pictures_in_one_call_of_attention_as_on_a_gpu(tiny, monkeypatch, architecture):
    from pytest_trust.models.local.attention import KeyValues

    draw, kept, keep = random.Random(0), [], KeyValues.keep
    monkeypatch.setattr(KeyValues, "keep", lambda self, rows: kept.append(len(rows)) or keep(self, rows))
    asked = ASKED + [
        request(prompt, (seed,), max_tokens=draw.randint(1, 40))
        for seed in range(6, 36)
        for prompt in draw.sample(PROMPTS, draw.randint(1, 4))
    ]
    with closing(open_model(str(tiny(architecture)), options(dtype="float32", device="cpu"))) as model:
        expected = replies(model, asked)
        assert not kept
        model._engine._decoder._on_cpu = False
        assert_same(replies(model, asked), expected)
    assert max(kept) > 1


@pytest.mark.parametrize("architecture", ["llava", "llava_with_a_window", "gemma3"])
def test_any_architecture_gives_the_text_and_probabilities_of_a_loop_written_here(tiny, architecture):
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(tiny(architecture))
    model = transformers.AutoModelForImageTextToText.from_pretrained(tiny(architecture))
    asked = [request(f"{index} cats?", (index,), max_tokens=1 if index > 3 else 12) for index in range(24)]
    letters = 0
    for each, reply in zip(asked, ask(tiny(architecture), asked, dtype="float32"), strict=True):
        content = [{"type": "image", "image": each.pictures[0].load()}, {"type": "text", "text": each.prompt}]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        output = model.generate(**inputs, max_new_tokens=each.max_tokens, do_sample=False)
        tokens = output[0, inputs["input_ids"].shape[1] :]
        assert reply.text == processor.decode(tokens, skip_special_tokens=True).strip()
        assert reply.truncated == (tokens[-1] != processor.tokenizer.eos_token_id)
        if each.max_tokens == 1 and len(reply.text) == 1 and reply.text.isalnum():
            likeliest = model(**inputs).logits[0, -1].softmax(-1).topk(20)
            same = [processor.decode([token]).strip() == reply.text for token in likeliest.indices]
            assert reply.confidence == pytest.approx(likeliest.values[same].sum().item(), rel=1e-4)
            letters += 1
    assert letters


@pytest.mark.parametrize("share_prefix", [True, False])
def test_a_bad_request_costs_only_itself(tiny, share_prefix):
    asked = [request("Fine?", (-1,)), request("What is <|image_pad|>?"), request("Fine?")]
    unreadable, placeholder, fine = ask(tiny("qwen2_vl"), asked, share_prefix=share_prefix)
    assert ("damaged" in unreadable.error, bool(placeholder.error), fine.error) == (True, True, "")


@pytest.mark.parametrize("dtype", ["mixed", "bfloat16", "float16"])
@pytest.mark.parametrize("architecture", ["idefics3", "llava", "qwen3_vl"])
def test_lower_precisions_run_and_stay_close(tiny, architecture, dtype):
    asked = [request(f"Question {index}?", (index,), max_tokens=1) for index in range(12)]
    exact, lower = (ask(tiny(architecture), asked, dtype=each) for each in ("float32", dtype))
    assert lower != exact
    assert (
        sum(
            first.text == second.text and not second.error for first, second in zip(exact, lower, strict=True)
        )
        >= 9
    )


def with_memory_for(monkeypatch, tokens, error=None):
    """Makes the language model run out of memory once its caches hold more than this."""
    import torch

    from pytest_trust.models.local.packed import PackedDecoder

    failures = []

    def forward(self, live, forward=PackedDecoder._forward):
        if sum(tree.size for cohort in live for tree in cohort.trees) > tokens:
            failures.append(len(live))
            raise error or torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, live)

    monkeypatch.setattr(PackedDecoder, "_forward", forward)
    return failures


@pytest.mark.parametrize(
    "error",
    [None, RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")],
)
def test_running_out_of_memory_shrinks_the_batch_and_loses_nothing(tiny, monkeypatch, error):
    asked = requests(20)
    expected = ask(tiny("llava"), asked)
    failures = with_memory_for(monkeypatch, 150, error)
    assert_same(ask(tiny("llava"), asked), expected)
    assert failures


@pytest.fixture
def pictures_in_a_pass(monkeypatch):
    from pytest_trust.models.local.packed import PackedDecoder

    counts = []

    def forward(self, live, forward=PackedDecoder._forward):
        counts.append(sum(len(cohort.trees) for cohort in live))
        return forward(self, live)

    monkeypatch.setattr(PackedDecoder, "_forward", forward)
    return counts


def test_the_batch_grows_again_after_a_picture_that_needed_all_the_memory(tiny, monkeypatch):
    import torch

    from pytest_trust.models.local.packed import PackedDecoder

    sizes = []

    def forward(self, live, forward=PackedDecoder._forward):
        if len(live) > 1 and any(tree.size > 300 for cohort in live for tree in cohort.trees):
            sizes.clear()
            raise torch.OutOfMemoryError("CUDA out of memory")
        sizes.append(len(live))
        return forward(self, live)

    monkeypatch.setattr(PackedDecoder, "_forward", forward)
    monkeypatch.setattr("pytest_trust.models.local.packed._CACHE_TOKENS", 1000)
    answered = ask(tiny("llava"), [request("Long " * 100, (99,)), *requests(70, 1)], batch_size=8)
    assert not any(reply.error for reply in answered)
    assert (sizes[0], max(sizes)) == (1, 8)


def test_a_size_that_keeps_failing_is_tried_ever_more_rarely():
    batch, failures = Batch(64), 0
    for _ in range(10_000):
        while batch.size > 8:
            batch.halve()
            failures += 1
        batch.note_reply()
    assert 3 < failures < 20


@pytest.mark.parametrize(("free_bytes", "pictures"), [(0, 2), (10**9, 8)])
def test_a_gpu_with_room_holds_more_pictures(tiny, monkeypatch, pictures_in_a_pass, free_bytes, pictures):
    monkeypatch.setattr("pytest_trust.models.local.packed._free_bytes", lambda model: free_bytes)
    ask(tiny("llava"), [request("Long " * 80, (seed,), max_tokens=24) for seed in range(24)], batch_size=8)
    assert max(pictures_in_a_pass) == pictures


def test_a_request_that_never_fits_is_the_only_error(tiny, monkeypatch):
    with_memory_for(monkeypatch, 150)
    answered = ask(tiny("llava"), [request("Short?"), request("Long " * 100), request("Short?", (1,))])
    assert ["out of memory" in reply.error for reply in answered] == [False, True, False]


def test_a_model_that_never_fits_is_given_up(tiny, monkeypatch):
    with_memory_for(monkeypatch, 0)
    with pytest.raises(ModelError, match="out of memory"):
        ask(tiny("llava"), requests(100))


@pytest.mark.real_model
def test_smolvlm_answers_as_generate_does(tmp_path, vision_passes):
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (320, 240), "white")
    ImageDraw.Draw(image).ellipse((80, 40, 240, 200), "red")
    image.save(tmp_path / "circle.png")
    prompts = {
        "Is there a red circle in the image?\nAnswer the question using a single word or phrase.": (
            "yes",
            "no",
        ),
        "What colour is the circle?\nA. blue\nB. red\nAnswer with the option's letter.": ("A", "B"),
        "Describe the image.": (),
    }
    pictures = (FilePicture(tmp_path / "circle.png", "circle.png"),)
    asked = [Request(prompt, pictures, prompt, expected, 10) for prompt, expected in prompts.items()]
    answered = ask("smolvlm-256m", asked, dtype="float32")
    assert len(vision_passes) == 1
    # A choice and a free text, since `generate` takes a vision pass for each.
    assert_same(answered[1:], ask("smolvlm-256m", asked[1:], dtype="float32", share_prefix=False))
    assert (answered[0].text, answered[1].text[-1]) == ("Yes.", "B")
