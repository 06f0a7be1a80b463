"""Face verification: same-person pairs accepted at one threshold for everybody."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_trust.data.people.photographs import Person, Photograph
from pytest_trust.data.sampling import group_by
from pytest_trust.data.subjects import short_hash, stand_in
from pytest_trust.errors import TrustError
from pytest_trust.scoring.vision.base import Measure, Predicted, VisionScorer
from pytest_trust.scoring.vision.results import member, numbers
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Floats, TooLittleData
from pytest_trust.tasks.gates import Control

_FEWEST_FALSE_ACCEPTS = 3  # with fewer, the threshold hangs on a pair or two
_ROUNDING = 1e-9  # equal embeddings must not be told apart by the order of additions
_BLOCK = 512


def different_pairs(subjects: NDArray[Any]) -> int:
    sizes = np.unique(subjects, return_counts=True)[1]
    return int(len(subjects) ** 2 - (sizes**2).sum()) // 2


def accepting_threshold(vectors: Floats, subjects: NDArray[Any], rate: float) -> float:
    """The lowest cosine that at most `rate` of all different-person pairs exceed."""
    pairs = different_pairs(subjects)
    allowed = math.floor(pairs * rate + _ROUNDING)
    if allowed < _FEWEST_FALSE_ACCEPTS:
        raise TooLittleData(
            f"too few pairs: a false-accept rate of {rate:g} needs "
            f"{math.ceil(_FEWEST_FALSE_ACCEPTS / rate):,} pairs of different people with an embedding, "
            f"and there are {pairs:,}"
        )
    highest = np.empty(0)
    for start in range(0, len(vectors), _BLOCK):
        block, later = slice(start, start + _BLOCK), slice(start, None)
        different = np.triu(subjects[block, None] != subjects[None, later])
        highest = np.concatenate([highest, (vectors[block] @ vectors[later].T)[different]])
        if len(highest) > allowed:
            highest = np.partition(highest, -allowed - 1)[-allowed - 1 :]
    return float(highest.min())


def _unit_vectors(cases: Sequence[Predicted]) -> Floats:
    """A face with no embedding gets NaN, and so matches nothing."""
    embeddings = [case.prediction["detections"] for case in cases]
    lengths = Counter(len(each) for each in embeddings if each)
    usual = lengths.most_common(1)[0][0] if lengths else 1
    vectors = np.full((len(cases), usual), np.nan)
    for row, embedding in enumerate(embeddings):
        if embedding and len(embedding) != usual:
            name = cases[row].person.photograph.name
            raise TrustError(f"{name}: its embedding has {len(embedding)} numbers, and most have {usual}")
        if embedding and any(embedding):
            vectors[row] = embedding
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _same_person(people: Sequence[Person]) -> list[tuple[int, int, Observation]]:
    """Each pair of photographs of one subject: their rows, and an observation that is yet to be scored."""
    pairs = []
    for rows in group_by(range(len(people)), lambda row: people[row].cluster).values():
        for i, j in combinations(rows, 2):
            one, other = people[i], people[j]
            shared = {
                attribute: tuple(group for group in groups if group in other.attributes[attribute])
                for attribute, groups in one.attributes.items()
            }
            name, key = short_hash(*sorted([one.id, other.id])), "+".join(sorted([one.key, other.key]))
            pairs.append((i, j, Observation(name, stand_in(one.salt, one.cluster), 0, shared, row=key)))
    if not pairs:
        raise TooLittleData("too few pairs: no subject has two photographs")
    return pairs


class FaceVerification(VisionScorer):
    def read(self, result: Any, photograph: Photograph) -> Any:
        found = member(result, "detections", "embedding", "embeddings")
        if found is None:
            return {"detections": None}
        embedding = np.squeeze(numbers(found, "an embedding"))
        if embedding.ndim != 1 or len(embedding) < 2:
            raise ValueError(f"an embedding must be one row of numbers, and has the shape {embedding.shape}")
        if not np.isfinite(embedding).all():
            raise ValueError("the embedding holds NaN or infinity. Give None for a face that has none")
        return {"detections": embedding.tolist()}

    def _pairs(self, cases: Sequence[Predicted]) -> list[Observation]:
        vectors = _unit_vectors(cases)
        usable = ~np.isnan(vectors[:, 0])
        subjects = np.unique([case.person.cluster for case in cases], return_inverse=True)[1]
        threshold = accepting_threshold(vectors[usable], subjects[usable], self.options.false_accept_rate)
        setting = {"threshold": threshold, "different_pairs": different_pairs(subjects[usable])}
        cosines = (
            (pair, float(vectors[i] @ vectors[j]))
            for i, j, pair in _same_person([case.person for case in cases])
        )
        return [
            replace(
                pair,
                score=float(cosine > threshold + _ROUNDING),
                details={"cosine": None if math.isnan(cosine) else cosine, **setting},
            )
            for pair, cosine in cosines
        ]

    def unscored(self, people: Sequence[Person]) -> list[Observation]:
        return [pair for _, _, pair in _same_person(people)]

    def measures(self, people: Sequence[Person]) -> list[Measure]:
        people = self.those_with(people, "a photograph of their own", lambda person: not person.crowded)
        self.terms.append(
            "One threshold on the cosine serves all groups: the lowest that accepts at most "
            f"{self.options.false_accept_rate:g} of all pairs of different people. A pair counts for a group "
            "if both photographs do, and is rejected if a face has no embedding."
        )

        def accepted(cases: Sequence[Predicted]) -> list[Observation]:
            return [Observation(each.item, each.cluster, each.score) for each in self._pairs(cases)]

        failure = "the model accepts hardly more pairs of one person than of two, and that is not fair"
        floor = 5 + 100 * self.options.false_accept_rate
        check = Control(self.series("control", people, accepted), Share(), failure, floor)
        return [self.measure(self.metrics["VAL"], people, self._pairs, check)]
