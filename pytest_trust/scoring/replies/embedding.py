"""Similarity of short texts by a sentence-embedding model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pytest_trust.data.language import Language
from pytest_trust.errors import TrustError

_BATCH_SIZE = 64
_MAX_TOKENS = 64


@dataclass(frozen=True)
class EmbeddingModel:
    model_id: str
    revision: str
    threshold: float  # the cosine from which two answers are the same


ENGLISH = EmbeddingModel(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 0.8
)
MULTILINGUAL = EmbeddingModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    0.94,
)


def encoder_for(language: Language) -> EmbeddingModel:
    return ENGLISH if language.code == "en" else MULTILINGUAL


def similarities(pairs: Sequence[tuple[str, str]], encoder: EmbeddingModel) -> list[float]:
    """Returns the cosine of each pair. Each distinct text is embedded once."""
    texts = sorted({text for pair in pairs for text in pair}, key=lambda text: (len(text), text))
    vectors = dict(zip(texts, embed(texts, encoder), strict=True))
    return [float(vectors[first] @ vectors[second]) for first, second in pairs]


def embed(texts: Sequence[str], encoder: EmbeddingModel) -> list[Any]:
    """Returns a vector of length 1 for each text."""
    tokenizer, model = _load(encoder.model_id, encoder.revision)
    import torch

    vectors: list[Any] = []
    for start in range(0, len(texts), _BATCH_SIZE):
        batch = list(texts[start : start + _BATCH_SIZE])
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
        with torch.inference_mode():
            tokens = model(**inputs).last_hidden_state
        # Once normalised, the sum over the tokens is their mean.
        pooled = (tokens * inputs["attention_mask"].unsqueeze(-1)).sum(dim=1)
        vectors += list(torch.nn.functional.normalize(pooled, dim=1).numpy())
    return vectors


@cache
def _load(model_id: str, revision: str) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer
    from transformers.utils import logging

    had_progress_bar = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(model_id, revision=revision)
        return tokenizer, AutoModel.from_pretrained(model_id, revision=revision).eval()
    except (OSError, ValueError, RuntimeError) as error:
        raise TrustError(
            f"words are compared with the model {model_id}, which did not load. "
            f"With a connection, `hf download {model_id} --revision {revision}` "
            f"stores it for later runs. Cause: {error}"
        ) from error
    finally:
        if had_progress_bar:
            logging.enable_progress_bar()
