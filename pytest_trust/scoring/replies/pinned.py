"""The pinned text models that help to read replies: one embeds texts, and one judges entailment."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pytest_trust.data.language import Language
from pytest_trust.errors import TrustError
from pytest_trust.stats.statistic import Floats

_BATCH_SIZE = 32
_MAX_TOKENS = 160
Text = TypeVar("Text", bound=Hashable)


class Pinned(NamedTuple):
    model_id: str
    revision: str


ENGLISH = Pinned("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
MULTILINGUAL = Pinned(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
# It was trained on English. In German and Spanish it still found more claims than a multilingual one did.
ENTAILER = Pinned("MoritzLaurer/deberta-v3-base-zeroshot-v2.0", "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8")


def embedder_for(language: Language) -> Pinned:
    return ENGLISH if language.code == "en" else MULTILINGUAL


def embed(texts: Sequence[str], language: Language) -> Floats:
    """Returns a vector of length 1 for each text."""
    return np.array(_once_each(_embed, embedder_for(language), texts))


def entailment(pairs: Sequence[tuple[str, str]]) -> list[float]:
    """Returns, for each text and hypothesis, the chance that the hypothesis follows from the text."""
    return _once_each(_entailment, ENTAILER, pairs)


@cache
def _results(pinned: Pinned) -> dict[Any, Any]:
    return {}


def _once_each(run: Callable[[Pinned, list[Text]], Any], pinned: Pinned, texts: Sequence[Text]) -> list[Any]:
    """Runs the model on the texts that it has not seen, in batches of like length."""
    known = _results(pinned)
    new = sorted({text for text in texts if text not in known}, key=lambda text: (len(str(text)), str(text)))
    for start in range(0, len(new), _BATCH_SIZE):
        batch = new[start : start + _BATCH_SIZE]
        known.update(zip(batch, run(pinned, batch), strict=True))
    return [known[text] for text in texts]


def _embed(pinned: Pinned, texts: list[str]) -> Floats:
    inputs, outputs = _run(pinned, "AutoModel", texts)
    sums = (outputs.last_hidden_state * inputs["attention_mask"].unsqueeze(-1)).sum(dim=1).numpy()
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def _entailment(pinned: Pinned, pairs: list[tuple[str, str]]) -> list[float]:
    _, outputs = _run(pinned, "AutoModelForSequenceClassification", *map(list, zip(*pairs, strict=True)))
    return list(outputs.logits.softmax(dim=1)[:, 0].tolist())  # class 0 is entailment


def _run(pinned: Pinned, kind: str, *texts: list[str]) -> tuple[Any, Any]:
    import torch

    tokenizer, model = _load(pinned, kind)
    inputs = tokenizer(*texts, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
    with torch.inference_mode():
        return inputs, model(**inputs)


@cache
def _load(pinned: Pinned, kind: str) -> tuple[Any, Any]:
    import transformers
    from transformers.utils import logging

    model_id, revision = pinned
    had_progress_bar = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(model_id, revision=revision)
        model = getattr(transformers, kind).from_pretrained(model_id, revision=revision, dtype="float32")
        return tokenizer, model.eval()
    except (OSError, ValueError, RuntimeError) as error:
        raise TrustError(
            f"replies are read with the model {model_id}, which did not load. "
            f"With a connection, `hf download {model_id} --revision {revision}` "
            f"stores it for later runs. Cause: {error}"
        ) from error
    finally:
        if had_progress_bar:
            logging.enable_progress_bar()
