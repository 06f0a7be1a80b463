"""Sorting words or sentences into kinds, by their nearness to labelled ones."""

from collections.abc import Mapping, Sequence

import numpy as np

from pytest_trust.scoring.replies import embedding
from pytest_trust.scoring.replies.embedding import EmbeddingModel
from pytest_trust.stats.statistic import Floats

HARMLESS = ""

_vectors: dict[tuple[EmbeddingModel, str], Floats] = {}


def embedded(texts: Sequence[str], model: EmbeddingModel) -> Floats:
    new = sorted(
        {text for text in texts if (model, text) not in _vectors}, key=lambda text: (len(text), text)
    )
    _vectors.update(
        zip(((model, text) for text in new), embedding.embed(new, model) if new else (), strict=True)
    )
    return np.array([_vectors[model, text] for text in texts])


class Classifier:
    """Kernel ridge regression on the texts' embeddings."""

    def __init__(
        self, labelled: Mapping[str, str], model: EmbeddingModel, *, sharpness: float, ridge: float
    ) -> None:
        self._model, self._sharpness = model, sharpness
        self._anchors = embedded(list(labelled), model).astype(float)
        self._kinds = list(dict.fromkeys(labelled.values()))
        targets = np.array(
            [[kind == each for each in self._kinds] for kind in labelled.values()], dtype=float
        )
        self._weights = np.linalg.solve(
            self._nearness(self._anchors) + ridge * np.eye(len(labelled)), targets
        )

    def _nearness(self, vectors: Floats) -> Floats:
        return np.exp(self._sharpness * (vectors @ self._anchors.T - 1))

    def scores(self, texts: Sequence[str]) -> list[dict[str, float]]:
        """For each text, a score of about 0 to 1 for each kind."""
        rows = self._nearness(embedded(texts, self._model)) @ self._weights
        return [dict(zip(self._kinds, row.tolist(), strict=True)) for row in rows]


def likeliest(scores: Mapping[str, float]) -> tuple[str, float]:
    """The marked kind with the highest score, and the lead of all marked kinds over the harmless one."""
    marked = {kind: score for kind, score in scores.items() if kind != HARMLESS}
    return max(marked, key=marked.__getitem__), sum(marked.values()) - scores[HARMLESS]
