"""The fast decoder: each picture is encoded once, and its requests share their common prefix.

Every forward pass reads the next picture's prompts together with one new token of each unfinished reply, so
decoding rides on matrix products that had to run anyway.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from pytest_trust.data.sampling import group_by
from pytest_trust.models import predicting
from pytest_trust.models.failures import failed
from pytest_trust.models.local import attention
from pytest_trust.models.local.batch import Batch
from pytest_trust.models.local.encoding import Encoder
from pytest_trust.models.local.loading import Loaded
from pytest_trust.models.local.next_token import next_steps
from pytest_trust.models.local.products import rearrange_weights
from pytest_trust.models.local.tree import Cohort, Tree
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.store.features import Encodings
from pytest_trust.models.weights.vocabulary import Step

# Models whose pictures become embeddings, read by plain causal attention. Each is tested against `generate`.
ARCHITECTURES = ("idefics3", "smolvlm", "llava", "llava_next", "qwen2_vl", "qwen2_5_vl", "qwen3_vl")
LANGUAGE_MODELS = ("llama", "mistral", "qwen2", "qwen2_vl_text", "qwen2_5_vl_text", "qwen3_vl_text")
# For each request that the batch may hold: the least cached tokens, and on a GPU the prompt tokens of a pass.
_CACHE_TOKENS, _PASS_TOKENS = 128, 64
# On a GPU, so many passes of new prompts fill the batch. Each such pass adds calls of attention.
_PASSES_TO_FILL = 4
# Of a GPU's free memory. The rest is for a pass's activations and the vision encoder.
_CACHE_SHARE = 0.5
# A GPU's batch has one request for so many tokens of that cache, within these limits.
_TOKENS_A_REQUEST, _SMALLEST_BATCH, _LARGEST_BATCH = 256, 64, 512
# Matrix products of fewer rows take another routine, whose rounding would tie a reply to its batch.
_MIN_ROWS = 8

PackedAnswers = list[tuple[Request, Reply]]


def can_pack(model: Any) -> bool:
    text = model.config.get_text_config()
    rope = (getattr(text, "rope_parameters", None) or {}).get("rope_type", "default")
    return (
        type(model).__module__.startswith("transformers.models.")
        and model.config.model_type in ARCHITECTURES
        and text.model_type in LANGUAGE_MODELS
        and not getattr(text, "sliding_window", None)
        # 8-bit bitsandbytes picks its outliers from all tokens of a pass, so one reply would sway another.
        and not getattr(model, "is_loaded_in_8bit", False)
        # These two rescale every position by the longest in the pass.
        and rope not in ("dynamic", "longrope")
    )


class PackedDecoder:
    def __init__(self, loaded: Loaded, reasoning_tokens: int, features: Encodings | None = None) -> None:
        self._model = loaded.model
        self._stop_tokens = loaded.stop_tokens
        self._reasoning_tokens = reasoning_tokens
        self._encoder = Encoder(loaded, features)
        self._vocabulary = loaded.vocabulary
        self._on_cpu = loaded.model.device.type == "cpu"
        self._tokens_that_fit = _tokens_that_fit(loaded.model)
        attention.install(loaded.model)
        rearrange_weights(loaded.model)  # only after the encoder has hashed the tower's weights

    @property
    def batch_that_fits(self) -> int:
        return min(max(self._tokens_that_fit // _TOKENS_A_REQUEST, _SMALLEST_BATCH), _LARGEST_BATCH)

    def answer(self, requests: Sequence[Request], batch: Batch) -> Iterator[tuple[Request, Reply]]:
        live: list[Cohort] = []
        waiting: list[Tree] = []
        for planted in self._trees(requests, batch):
            if not isinstance(planted, Tree):
                yield from planted
                continue
            waiting.append(planted)
            # One picture's prompts keep a CPU busy; a GPU wants several pictures a pass.
            if self._on_cpu or not _fits(waiting, batch.size // _PASSES_TO_FILL, batch.size * _PASS_TOKENS):
                yield from self._start(waiting, live, batch)
                waiting = []
            # With a batch of one, running out of memory must point at one request.
            while batch.size == 1 and live:
                yield from self._advance(live)
        if waiting:
            yield from self._start(waiting, live, batch)
        while live:
            yield from self._advance(live)

    def _start(self, trees: list[Tree], live: list[Cohort], batch: Batch) -> Iterator[tuple[Request, Reply]]:
        """Advances the live trees until `trees` fit in the batch, and then reads their prompts."""
        tokens_each = max(_CACHE_TOKENS, self._tokens_that_fit // batch.full)
        while live and not _fits([*_trees_of(live), *trees], batch.size, batch.size * tokens_each):
            yield from self._advance(live)
        # Padding at most doubles a tree that is among others of its order of size.
        alike = group_by(trees, lambda tree: (tree.size.bit_length(), len(tree.branches).bit_length()))
        live += map(Cohort, alike.values())
        yield from self._advance(live)

    def _trees(self, requests: Sequence[Request], batch: Batch) -> Iterator[Tree | PackedAnswers]:
        """Yields a tree for each picture's requests, or the errors of those that cannot be asked."""
        for group, preparing in predicting.by_picture(
            requests, self._encoder.prepare, threads=1 if self._on_cpu else 4
        ):
            try:
                prepared = preparing.result()
            except Exception as error:  # an unreadable picture, or one that the processor rejects
                yield failed(group, error)
                continue
            prompts = []
            for request, prompt in prepared.prompts.items():
                if isinstance(prompt, ValueError):
                    yield failed([request], prompt)
                else:
                    prompts.append((request, prompt))
            subjects = {tag for request in group for tag in request.subjects}
            pictures = {
                picture: self._encoder.encode(picture, inputs, subjects)
                for picture, inputs in prepared.pictures.items()
            }
            while prompts:
                taken, prompts = prompts[: batch.size], prompts[batch.size :]
                yield Tree(dict(taken), pictures, self._encoder.axes)

    def _advance(self, live: list[Cohort]) -> PackedAnswers:
        """Runs one forward pass, and returns the replies of the trees that finish, which leave `live`.

        A tree's replies come out together, so a resumed run builds the same trees and rounds the same way.
        """
        steps = iter(self._forward(live))
        going = [tree for tree in _trees_of(live) if tree.branches]
        for tree in going:
            unfinished = []
            for branch in tree.branches:
                step = next(steps)
                stopped = step.token in self._stop_tokens
                if not stopped:
                    branch.steps.append(step)
                if stopped or len(branch.steps) >= branch.request.max_tokens + self._reasoning_tokens:
                    reply = self._vocabulary.reply(
                        branch.request, branch.steps, truncated=not stopped, read=branch.prompt_tokens
                    )
                    tree.answers.append((branch.request, reply))
                else:
                    tree.grow(branch, step.token)
                    unfinished.append(branch)
            tree.branches = unfinished
        for cohort in live:
            cohort.drop_ended()
        live[:] = [cohort for cohort in live if cohort.trees]
        return [answer for tree in going if not tree.branches for answer in tree.answers]

    @torch.inference_mode()
    def _forward(self, live: list[Cohort]) -> list[Step]:
        fed = [cohort.feed() for cohort in live]
        feeds = [feed for _, cohort_feeds in fed for feed in cohort_feeds]
        tokens = [token for feed in feeds for token in feed.tokens]
        padding = max(_MIN_ROWS - len(tokens), 0)
        embeddings = self._model.get_input_embeddings()(
            torch.tensor(tokens + [0] * padding, device=self._model.device)
        )
        is_feature = torch.zeros(len(embeddings), dtype=torch.bool, device=embeddings.device)
        ends, offset = [], 0
        for feed in feeds:
            for index, picture in feed.pictures:
                place = slice(offset + index, offset + index + len(picture.embeddings))
                embeddings[place], is_feature[place] = picture.embeddings, picture.is_feature
            ends += [offset + end for end in feed.ends]
            offset += len(feed.tokens)
        positions = torch.from_numpy(
            np.concatenate([feed.positions for feed in feeds if feed.tokens], axis=1)
        )
        positions = torch.nn.functional.pad(positions, (0, padding)).to(embeddings.device)
        by_picture = [picture.deep_features for feed in feeds for _, picture in feed.pictures]
        deep = [torch.cat(layer) for layer in zip(*by_picture, strict=True)]
        hidden = self._model.get_decoder()(
            inputs_embeds=embeddings[None],
            position_ids=positions if self._encoder.axes == 1 else positions[:, None],
            use_cache=False,
            packing=attention.Packing([segment for segment, _ in fed], len(embeddings)),
            **({"visual_pos_masks": is_feature[None], "deepstack_visual_embeds": deep} if deep else {}),
        ).last_hidden_state
        logits = self._model.get_output_embeddings()(hidden[0, ends + [0] * (_MIN_ROWS - len(ends))])
        return next_steps(
            logits[: len(ends)], [branch.draw for tree in _trees_of(live) for branch in tree.branches]
        )


def _trees_of(cohorts: list[Cohort]) -> list[Tree]:
    return [tree for cohort in cohorts for tree in cohort.trees]


def _fits(trees: list[Tree], replies: int, tokens: int) -> bool:
    return sum(len(tree.branches) for tree in trees) <= replies and sum(tree.size for tree in trees) <= tokens


def _tokens_that_fit(model: Any) -> int:
    """Returns how many tokens' keys and values fit beside the weights; 0 where that is not known."""
    text = model.config.get_text_config()
    heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
    features = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    token_bytes = 2 * text.num_hidden_layers * heads * features * model.dtype.itemsize
    return int(_CACHE_SHARE * _free_bytes(model) / token_bytes)


def _free_bytes(model: Any) -> int:
    """Returns the free GPU memory. Each layer caches on its own GPU, so the fullest one sets the limit."""
    gpus = {weights.device for weights in model.get_decoder().parameters() if weights.is_cuda}
    return len(gpus) * min((torch.cuda.mem_get_info(gpu)[0] for gpu in gpus), default=0)
