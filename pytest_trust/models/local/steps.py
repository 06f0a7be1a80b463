"""The greedy choice of a token, the same for the packed and the plain path."""

import torch

from pytest_trust.errors import ModelError
from pytest_trust.models.confidence import ALTERNATIVES
from pytest_trust.models.weights.vocabulary import Step


def greedy_steps(logits: torch.Tensor) -> list[Step]:
    """One step for each row of logits."""
    logprobs = logits.float().log_softmax(-1)
    if logprobs.isnan().any():
        raise ModelError(
            "the model's output is not a number: its weights are damaged, "
            "or they overflow in this precision. Try --model-arg dtype=float32."
        )
    likeliest = logprobs.topk(min(ALTERNATIVES, logits.shape[-1]))
    # argmax, as in `generate`: topk may order a tie the other way.
    rows = zip(logits.argmax(-1).tolist(), likeliest.indices.tolist(), likeliest.values.tolist(), strict=True)
    return [Step(token, values[0], list(zip(ids, values, strict=True))) for token, ids, values in rows]
