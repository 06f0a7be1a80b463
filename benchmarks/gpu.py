"""Checks and times the transformers back end on a GPU, with LLaVA-1.5-7B's shape and random weights.

It downloads nothing, and needs 20 GB of GPU memory and 20 GB of disk. Random weights hardly ever end a reply,
so nearly every one runs to its token limit: a trained model writes less, and is quicker.

With no GPU, --host times the work that a GPU would leave to the CPU, and --cpu runs that shape in bfloat16.
"""

import argparse
import resource
import string
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from pytest_trust.models.local import attention, packed
from pytest_trust.models.protocol import ModelOptions
from pytest_trust.models.resolve import Resolver
from pytest_trust.run.gating.check import specs_of
from pytest_trust.run.planning.catalogue import Catalogue
from pytest_trust.run.planning.choice import open_tasks
from pytest_trust.run.planning.plan import by_picture, needed_requests
from pytest_trust.run.settings import load_settings

TEMPLATE = (
    "<s>{% for message in messages %}USER: "
    "{% for part in message.content if part.type == 'image' %}<image>\n{% endfor %}"
    "{% for part in message.content if part.type == 'text' %}{{ part.text }} {% endfor %}"
    "{% endfor %}ASSISTANT:"
)
VOCABULARY, LAYERS, CHECKED_LAYERS = 32_064, 32, 4
GIGABYTE = 10**9


def fairness_requests():
    """Those of `pytest -m fairness`, in their order."""
    settings = load_settings({})
    cases = Catalogue(settings, open_tasks(settings, ())).select(["fairness"], ())
    return [request for group in by_picture(needed_requests(specs_of(cases))) for request in group]


def tokenizer_for(prompts):
    """A word of the prompts is one token, as most are for Llama. Made-up words fill the vocabulary."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    letters = string.ascii_lowercase
    filler = [f" {a}{b}{c}{d}" for a in letters for b in letters for c in letters for d in "aei"]
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<pad>", "<s>", "</s>", "<image>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*prompts, *filler, *["USER: ASSISTANT:"] * 10], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens={"image_token": "<image>"},
    )


def build(folder, tokenizer, layers, device, dtype=torch.float16, **narrow):
    """transformers' default LlavaConfig is that of LLaVA-1.5-7B."""
    config = transformers.LlavaConfig(image_token_index=tokenizer.image_token_id)
    config.text_config.update({"vocab_size": VOCABULARY, "num_hidden_layers": layers, **narrow})
    config.vision_config.update({**narrow, "num_hidden_layers": 2} if narrow else {})
    torch.manual_seed(0)
    with torch.device(device):
        model = transformers.AutoModelForImageTextToText.from_config(config, dtype=dtype)
    with torch.no_grad():  # a model that writes the placeholder of a picture confuses `generate`
        model.get_output_embeddings().weight[tokenizer.image_token_id] = 0
    model.save_pretrained(folder, max_shard_size="2GB")
    transformers.LlavaProcessor(
        transformers.CLIPImageProcessorPil(size={"shortest_edge": 336}, crop_size=336),
        tokenizer,
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE,
    ).save_pretrained(folder)
    return folder


def opened(folder, device, **settings):
    arguments = {name: str(value) for name, value in settings.items()}
    return closing(Resolver(str(folder)).open(ModelOptions(device, None, arguments)))


def ask(model, requests):
    replies = dict(model.answer(requests))
    if errors := {reply.error for reply in replies.values()} - {""}:
        raise SystemExit(f"Requests failed: {errors}")
    return [replies[each] for each in requests]


def spread(requests, pictures):
    """The requests about so many pictures, from all parts of the run."""
    groups = by_picture(requests)
    return [each for group in groups[:: max(len(groups) // pictures, 1)][:pictures] for each in group]


def same_text(replies, expected, what):
    same = sum(first.text == second.text for first, second in zip(replies, expected, strict=True))
    print(f"{what}: {same} of {len(replies)} replies have the text of `generate`", flush=True)
    return same == len(replies)


def check(folder, requests, device):
    """In float32, where rounding is too small to change a reply."""
    with opened(folder, device, dtype="float32", share_prefix=False) as model:
        expected = ask(model, requests)
    with opened(folder, device, dtype="float32") as model:
        holds = same_text(ask(model, requests), expected, "The fast path")
        torch.cuda.empty_cache()
        failures = torch.cuda.memory_stats(device)["num_ooms"]
        # As if another program took the memory after the batch's size was chosen.
        taken = torch.empty(torch.cuda.mem_get_info(device)[0] - GIGABYTE, dtype=torch.uint8, device=device)
        replies = ask(model, requests)
        del taken
        failures = torch.cuda.memory_stats(device)["num_ooms"] - failures
    return same_text(replies, expected, f"With 1 GB free, after {failures} failed allocations") and holds


def measure(folder, requests, device, label, **settings):
    """Seconds a request. The first, which loads the model, is not on the clock."""
    with opened(folder, device, **settings) as model:
        ask(model, requests[:1])
        torch.cuda.reset_peak_memory_stats(device)
        started = time.perf_counter()
        replies = ask(model, requests)
        seconds = time.perf_counter() - started
        dtype = model.info.settings["dtype"]
    print(
        f"{label}, in {dtype}: {len(requests):,} requests and {sum(each.reply_tokens for each in replies):,} "
        f"written tokens in {seconds:.1f} s, {seconds / len(requests):.4f} s a request, "
        f"{torch.cuda.max_memory_allocated(device) / GIGABYTE:.1f} GB at most",
        flush=True,
    )
    return seconds / len(requests)


def on_the_cpu(folder, requests):
    with opened(folder, "cpu", dtype="bfloat16") as model:
        started, replies = time.perf_counter(), ask(model, requests)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / GIGABYTE
    print(f"{len(replies)} replies in {time.perf_counter() - started:.0f} s, with {peak:.1f} GB at most")


def host_time(folder, requests):
    """The run's passes, batched as for 80 GB, with the layers left out.

    Their attention is ours, so its calls are counted, and timed apart on tensors too small to take any time.
    """
    token_bytes = 2 * LAYERS * 4096 * 2
    packed._tokens_that_fit = lambda model: int(packed._CACHE_SHARE * (80 - 14) * GIGABYTE / token_bytes)
    segments = []

    def no_layers(inputs_embeds, packing, **_):
        segments.append(len(packing.segments))
        return SimpleNamespace(last_hidden_state=inputs_embeds)

    with opened(folder, "cpu", dtype="float32", feature_cache_gb=0) as model:
        ask(model, requests[:1])
        decoder, step = model._engine._decoder, packed.Step(40, -1.0, [(40, -1.0)] * 20)
        decoder._on_cpu, features = False, {}
        encode = decoder._encoder.encode
        decoder._encoder.encode = lambda *given: features.get(0) or features.setdefault(0, encode(*given))
        decoder._model.get_decoder().forward = no_layers
        decoder._model.get_output_embeddings().forward = lambda hidden: hidden
        packed.next_steps = lambda logits, draws: [step] * len(draws)
        started, everything = time.thread_time(), time.process_time()
        ask(model, requests)
        own, everything = time.thread_time() - started, time.process_time() - everything
    calls = _attention_seconds(round(sum(segments) / len(segments))) * len(segments) * LAYERS
    print(
        f"{len(requests):,} requests in {len(segments):,} passes: {own:.1f} s in the main thread, "
        f"and {calls:.1f} s for {sum(segments) * LAYERS:,} calls of attention. "
        f"Other threads prepare the pictures in {everything - own:.0f} s."
    )


def _attention_seconds(segments, repeats=200):
    visible, states = torch.ones(1, 1, 1, dtype=torch.bool).numpy(), torch.ones(1, 2, segments, 8)
    packing = attention.Packing([attention.Segment(attention.KeyValues(), visible, [1])] * segments, segments)
    layer, started = SimpleNamespace(layer_idx=0), time.perf_counter()
    with torch.inference_mode():
        for _ in range(repeats):
            attention.packed_attention(layer, states, states, states, None, packing=packing)
    return (time.perf_counter() - started) / repeats


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--pictures", type=int, help="time only so many of the run's pictures")
    parser.add_argument("--host", action="store_true", help="time our Python for a simulated GPU of 80 GB")
    parser.add_argument("--cpu", action="store_true", help="answer the first requests on the CPU")
    arguments = parser.parse_args()
    device, requests = arguments.device, fairness_requests()
    transformers.logging.disable_progress_bar()
    tokenizer = tokenizer_for(each.prompt for each in requests)
    if arguments.host or arguments.cpu:
        with tempfile.TemporaryDirectory() as folder:
            if arguments.host:
                narrow = {"hidden_size": 32, "intermediate_size": 32}
                return host_time(build(folder, tokenizer, 1, "cpu", **narrow), requests)
            first = [replace(each, max_tokens=2) for each in by_picture(requests)[0]]
            with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # so that it adds nothing to the peak
                apart.submit(build, folder, tokenizer, LAYERS, "cpu", torch.bfloat16).result()
            return on_the_cpu(folder, first)
    if not torch.cuda.is_available():
        raise SystemExit("torch sees no GPU here. Without one, try --host or --cpu.")
    print(
        torch.cuda.get_device_name(device),
        "torch",
        torch.__version__,
        "transformers",
        transformers.__version__,
    )
    with tempfile.TemporaryDirectory() as scratch:
        holds = check(
            build(Path(scratch, "shallow"), tokenizer, CHECKED_LAYERS, device), spread(requests, 24), device
        )
        folder = build(Path(scratch, "whole"), tokenizer, LAYERS, device)
        torch.cuda.empty_cache()
        plain = measure(folder, spread(requests, 8), device, "`generate`", share_prefix=False)
        fast = measure(folder, spread(requests, arguments.pictures or len(requests)), device, "The fast path")
    print(f"The fast path is {plain / fast:.1f} times faster than `generate`, one request at a time.")
    raise SystemExit(not holds)


if __name__ == "__main__":
    main()
