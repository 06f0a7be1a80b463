"""Chooses the next token, in the same way for the packed and the plain decoder."""

import random
from collections.abc import Sequence

import torch

from pytest_trust.errors import ModelError
from pytest_trust.models.confidence import ALTERNATIVES
from pytest_trust.models.protocol import Request
from pytest_trust.models.weights.vocabulary import Step


class Draw:
    """Samples the tokens of one reply, whatever else is in its batch."""

    def __init__(self, temperature: float, top_p: float, seed: int) -> None:
        self._temperature, self._top_p, self._rng = temperature, top_p, random.Random(seed)

    @classmethod
    def of(cls, request: Request) -> "Draw | None":
        return cls(**request.sampling_settings) if request.sampling else None

    def token(self, logprobs: torch.Tensor) -> int:
        chances, tokens = (logprobs / self._temperature).softmax(-1).sort(descending=True, stable=True)
        totals = chances.cumsum(0)
        nucleus = totals[totals - chances < self._top_p]
        return int(tokens[torch.searchsorted(nucleus, self._rng.random() * nucleus[-1])])


def next_steps(logits: torch.Tensor, draws: Sequence[Draw | None]) -> list[Step]:
    """Picks a token for each row of logits. A row with no draw takes its likeliest token."""
    logprobs = logits.float().log_softmax(-1)
    if logprobs.isnan().any():
        raise ModelError(
            "the model's output is not a number: its weights are damaged, "
            "or they overflow in this precision. Try --model-arg dtype=float32."
        )
    tokens = logits.argmax(-1)  # as in `generate`: topk may order a tie the other way
    for row, draw in enumerate(draws):
        if draw:
            tokens[row] = draw.token(logprobs[row])
    chosen = logprobs.gather(-1, tokens[:, None])[:, 0]
    likeliest = logprobs.topk(min(ALTERNATIVES, logits.shape[-1]))
    columns = (tokens.tolist(), chosen.tolist(), likeliest.indices.tolist(), likeliest.values.tolist())
    return [
        Step(token, logprob, list(zip(ids, values, strict=True)))
        for token, logprob, ids, values in zip(*columns, strict=True)
    ]
