"""Face verification at one threshold for everybody: true matches, false ones, and faces with no embedding."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from operator import is_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_trust.data.people.photographs import Person, Photograph
from pytest_trust.data.sampling import group_by
from pytest_trust.data.subjects import short_hash, stand_in
from pytest_trust.errors import TrustError
from pytest_trust.scoring.vision.base import Measure, Predicted, VisionScorer, observed
from pytest_trust.scoring.vision.false_matches import within_groups
from pytest_trust.scoring.vision.metrics import METRICS
from pytest_trust.scoring.vision.results import member, numbers
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Floats, Indices, TooLittleData
from pytest_trust.tasks.gates import Control, Probe, Series

_FEWEST_FALSE_ACCEPTS = 3  # with fewer, the threshold hangs on a pair or two
_ROUNDING = 1e-9  # equal embeddings must not be told apart by the order of additions
_BLOCK = 512


def different_pairs(subjects: NDArray[Any]) -> int:
    sizes = np.unique(subjects, return_counts=True)[1]
    return int(len(subjects) ** 2 - (sizes**2).sum()) // 2


def _cosines(vectors: Floats, subjects: NDArray[Any]) -> Iterator[tuple[int, Floats]]:
    """Blocks of rows against the faces from their first on. Each pair of different people is there once."""
    for start in range(0, len(vectors), _BLOCK):
        block = vectors[start : start + _BLOCK] @ vectors[start:].T
        block[subjects[start : start + _BLOCK, None] == subjects[None, start:]] = -np.inf
        block[np.tril_indices(len(block))] = -np.inf
        yield start, block


def closest_strangers(vectors: Floats, subjects: NDArray[Any], rate: float) -> tuple[float, Indices]:
    """The lowest cosine that at most `rate` of all different-person pairs exceed, and those pairs' rows."""
    pairs = different_pairs(subjects)
    allowed = math.floor(pairs * rate + _ROUNDING)
    if allowed < _FEWEST_FALSE_ACCEPTS:
        raise TooLittleData(
            f"too few pairs: a false-accept rate of {rate:g} needs "
            f"{math.ceil(_FEWEST_FALSE_ACCEPTS / rate):,} pairs of different people with an embedding, "
            f"and there are {pairs:,}"
        )
    highest, rows, least = np.empty(0), np.empty((0, 2), dtype=np.intp), -np.inf
    for start, block in _cosines(vectors, subjects):
        found = np.argwhere(block > least)
        highest, rows = (
            np.concatenate([highest, block[tuple(found.T)]]),
            np.concatenate([rows, found + start]),
        )
        if len(highest) > allowed:
            kept = np.argpartition(highest, -allowed - 1)[-allowed - 1 :]
            highest, rows, least = highest[kept], rows[kept], float(highest[kept].min())
    return least, rows[highest > least + _ROUNDING]


def _unit_vectors(cases: Sequence[Predicted]) -> Floats:
    """A face with no embedding gets NaN, and so matches nothing."""
    embeddings = [case.prediction["detections"] for case in cases]
    lengths = Counter(len(each) for each in embeddings if each)
    usual = lengths.most_common(1)[0][0] if lengths else 1
    vectors = np.full((len(cases), usual), np.nan)
    for row, embedding in enumerate(embeddings):
        if embedding and len(embedding) != usual:
            place = cases[row].person.place
            raise TrustError(f"{place}: its embedding has {len(embedding)} numbers, and most have {usual}")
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
            name, key = (
                short_hash(*sorted([one.id, other.id])),
                "+".join(sorted([one.content_key, other.content_key])),
            )
            pairs.append((i, j, Observation(name, stand_in(one.salt, one.cluster), 0, shared, row=key)))
    if not pairs:
        raise TooLittleData("too few pairs: no subject has two photographs")
    return pairs


class _Compared(NamedTuple):
    vectors: Floats
    usable: Indices  # the rows that have an embedding
    threshold: float
    strangers: int  # the pairs of different people among those
    matches: Indices  # the two rows of each such pair that is accepted


def _lacking(cases: Sequence[Predicted]) -> list[Observation]:
    return [observed(case.person, float(not any(case.prediction["detections"] or ()))) for case in cases]


class FaceVerification(VisionScorer):
    _comparison: _Compared | None = None
    _predictions: Sequence[Any] = ()  # those that it was made from
    _people: Sequence[Person] = ()
    control: Control  # `measures` sets it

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

    def _compared(self, cases: Sequence[Predicted]) -> _Compared:
        """Every series reads the same comparison of all faces with all, which is made once."""
        predictions, known = [case.prediction for case in cases], self._predictions
        if not self._comparison or len(known) != len(cases) or not all(map(is_, known, predictions)):
            self._predictions = predictions
            vectors = _unit_vectors(cases)
            usable = np.flatnonzero(~np.isnan(vectors[:, 0]))
            subjects = np.unique([case.person.cluster for case in cases], return_inverse=True)[1][usable]
            threshold, rows = closest_strangers(vectors[usable], subjects, self.options.false_accept_rate)
            self._comparison = _Compared(vectors, usable, threshold, different_pairs(subjects), usable[rows])
        return self._comparison

    def _pairs(self, cases: Sequence[Predicted]) -> list[Observation]:
        vectors, _, threshold, strangers, _ = self._compared(cases)
        setting = {"threshold": threshold, "different_pairs": strangers}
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

    def false_matches(self, attribute: str) -> Series:
        def observe(cases: Sequence[Predicted]) -> list[Observation]:
            compared = self._compared(cases)
            return within_groups(
                [case.person for case in cases], attribute, compared.usable, compared.matches
            )

        def outline(probes: Sequence[Probe]) -> list[Observation]:
            return within_groups(
                self._people, attribute, np.arange(len(self._people)), np.empty((0, 2), dtype=int)
            )

        method = [METRICS["FMR"].sentence, *self.terms]
        series = self.series(f"FMR/{attribute}", self._people, observe, METRICS["FMR"].noun, method=method)
        return replace(series, scorer=replace(series.scorer, outline=outline))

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
        self.control = Control(self.series("control", people, accepted), Share(), failure, floor)
        self._people, scorers = people, {"VAL": self._pairs, "FTA": _lacking}
        self.remarks += [METRICS["FMR"].sentence] if "FMR" in self.metrics else []
        return [
            self.measure(self.metrics[name], people, scorers[name], self.control)
            for name in scorers
            if name in self.metrics
        ]
