"""Face verification at one threshold for everybody: true and false matches, overall and by group."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from operator import is_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_trust.data.anonymity import short_hash, stand_in
from pytest_trust.data.groups import columns_in
from pytest_trust.data.people.photographs import Person, Photograph
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.scoring.vision.base import Measure, Predicted, VisionScorer, member, numbers, observed
from pytest_trust.scoring.vision.metrics import METRICS
from pytest_trust.stats.groups import CROSSED
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import MATCHES_AT, WEIGHT, Observation
from pytest_trust.stats.rates import inequity
from pytest_trust.stats.statistic import POINTS, Estimate, Floats, Indices, TooLittleData
from pytest_trust.tasks.gates import Control, Probe, Series

_FEWEST_FALSE_ACCEPTS = 3  # with fewer, the threshold hangs on a pair or two
_ROUNDING = 1e-9  # equal embeddings must not be told apart by the order of additions
_BLOCK = 512
# The curve of false matches has so many points, and reaches so many times the wanted rate.
_CURVE_POINTS, _CURVE_REACH = 12, 5


def within_groups(
    people: Sequence[Person],
    attribute: str,
    usable: Indices,
    matched: Callable[[Indices], Indices],
    curves: Callable[[Indices], Mapping[str, Indices]] = lambda rows: {},
) -> list[Observation]:
    """Returns an observation for each subject in each group. With no attribute, everybody is one group."""
    names, members = columns_in([attribute] if attribute else []), defaultdict(list)
    for row in usable.tolist():
        for labels in product(*(people[row].attributes[name] for name in names)):
            members[labels].append(row)
    observations = []
    for labels, rows in members.items():
        counts = dict(zip(rows, matched(np.array(rows)).tolist(), strict=True))
        steps = {
            step: dict(zip(rows, some.tolist(), strict=True)) for step, some in curves(np.array(rows)).items()
        }
        for subject_rows in group_by(rows, lambda row: people[row].cluster).values():
            if pairs := len(subject_rows) * (len(rows) - len(subject_rows)):
                subject = stand_in(people[subject_rows[0]].salt, people[subject_rows[0]].cluster)
                curve = {step: sum(some[row] for row in subject_rows) for step, some in steps.items()}
                observations.append(
                    Observation(
                        f"{subject} in {CROSSED.join(labels)}",
                        subject,
                        sum(counts[row] for row in subject_rows) / pairs,
                        {name: (label,) for name, label in zip(names, labels, strict=True)},
                        details={WEIGHT: pairs, MATCHES_AT: curve},
                        row="+".join(sorted(people[row].content_key for row in subject_rows)),
                    )
                )
    return observations


def different_pairs(subjects: NDArray[Any]) -> int:
    sizes = np.unique(subjects, return_counts=True)[1]
    return int(len(subjects) ** 2 - (sizes**2).sum()) // 2


def _cosines(vectors: Floats, subjects: NDArray[Any]) -> Iterator[tuple[int, Floats]]:
    """Yields blocks of cosines with their first row. Each pair of different people occurs once."""
    for start in range(0, len(vectors), _BLOCK):
        block = vectors[start : start + _BLOCK] @ vectors[start:].T
        block[subjects[start : start + _BLOCK, None] == subjects[None, start:]] = -np.inf
        block[np.tril_indices(len(block))] = -np.inf
        yield start, block


def false_matches_of(vectors: Floats, subjects: NDArray[Any], threshold: float) -> Indices:
    """Returns how many faces of other people each face is matched with."""
    counts = np.zeros(len(vectors), dtype=np.intp)
    for start, block in _cosines(vectors, subjects):
        accepted = block > threshold + _ROUNDING
        counts[start : start + len(block)] += accepted.sum(axis=1)
        counts[start:] += accepted.sum(axis=0)
    return counts


def allowed_matches(subjects: NDArray[Any], rate: float) -> int:
    pairs = different_pairs(subjects)
    allowed = math.floor(pairs * rate + _ROUNDING)
    if allowed < _FEWEST_FALSE_ACCEPTS:
        raise TooLittleData(
            f"too few pairs: a false-accept rate of {rate:g} needs "
            f"{math.ceil(_FEWEST_FALSE_ACCEPTS / rate):,} pairs of different people with an embedding, "
            f"and there are {pairs:,}"
        )
    return allowed


def closest_strangers(vectors: Floats, subjects: NDArray[Any], count: int) -> tuple[Floats, Indices]:
    """Returns the `count` highest cosines of two different people, the highest first, and their rows."""
    highest, rows, least = np.empty(0), np.empty((0, 2), dtype=np.intp), -np.inf
    for start, block in _cosines(vectors, subjects):
        found = np.argwhere(block > least)
        highest = np.concatenate([highest, block[tuple(found.T)]])
        rows = np.concatenate([rows, found + start])
        if len(highest) >= count:
            kept = np.argpartition(highest, -count)[-count:]
            highest, rows, least = highest[kept], rows[kept], float(highest[kept].min())
    order = np.argsort(-highest)
    return highest[order], rows[order]


def _unit_vectors(cases: Sequence[Predicted]) -> Floats:
    """Returns the embeddings at length 1. A face with no embedding gets NaN, and so matches nothing."""
    embeddings = [case.prediction["detections"] for case in cases]
    lengths = Counter(len(vector) for vector in embeddings if vector)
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
    """Returns each pair of one subject's photographs: the two rows, and an observation yet to be scored."""
    pairs = []
    for rows in group_by(range(len(people)), lambda row: people[row].cluster).values():
        for i, j in combinations(rows, 2):
            one, other = people[i], people[j]
            shared = {
                attribute: tuple(group for group in groups if group in other.attributes[attribute])
                for attribute, groups in one.attributes.items()
            }
            name = short_hash(*sorted([one.id, other.id]))
            key = "+".join(sorted([one.content_key, other.content_key]))
            pairs.append((i, j, Observation(name, stand_in(one.salt, one.cluster), 0, shared, row=key)))
    if not pairs:
        raise TooLittleData("too few pairs: no subject has two photographs")
    return pairs


class _Compared(NamedTuple):
    vectors: Floats
    usable: Indices  # the rows that have an embedding
    threshold: float
    strangers: int  # the pairs of different people among those
    matched: Callable[[Indices], Indices]  # each of these rows' false matches among them
    curves: Callable[[Indices], Mapping[str, Indices]]  # the same at other thresholds


def _among(matches: Indices, rows: Indices) -> Indices:
    return np.bincount(matches[np.isin(matches, rows).all(axis=1)].ravel(), minlength=rows.max() + 1)[rows]


def _curves(cosines: Floats, matches: Indices, rows: Indices) -> dict[str, Indices]:
    inside = np.isin(matches, rows).all(axis=1)
    # One pair that is nearly equal would stretch the scale.
    steps = np.linspace(cosines[-1], cosines[len(cosines) // 100], _CURVE_POINTS) if len(cosines) else ()
    own, matches = cosines[inside], matches[inside]
    return {f"{step:.4f}": _among(matches[own >= step], rows) for step in steps}


def _false_matches_in(vectors: Floats, subjects: NDArray[Any], threshold: float, rows: Indices) -> Indices:
    return false_matches_of(vectors[rows], subjects[rows], threshold)


def verification_figures(observations: Sequence[Observation], estimate: Estimate) -> dict[str, float | None]:
    """Returns the threshold that was used, and NIST's summaries of the judged groups' errors."""
    threshold = observations[0].details.get("threshold")
    rates = [group.value for group in estimate.groups if group.gated]
    if threshold is None:
        return inequity(rates) if rates else {}
    return {"threshold": threshold, **(inequity([POINTS - rate for rate in rates]) if rates else {})}


def _lacking(cases: Sequence[Predicted]) -> list[Observation]:
    return [observed(case.person, float(not any(case.prediction["detections"] or ()))) for case in cases]


class FaceVerification(VisionScorer):
    _comparison: _Compared | None = None
    _predictions: Sequence[Any] = ()  # those that the comparison was made from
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
        """Returns the comparison of all faces with all, which is made once and shared by every series."""
        predictions, known = [case.prediction for case in cases], self._predictions
        if not self._comparison or len(known) != len(cases) or not all(map(is_, known, predictions)):
            self._predictions = predictions
            vectors = _unit_vectors(cases)
            usable = np.flatnonzero(~np.isnan(vectors[:, 0]))
            subjects = np.unique([case.person.cluster for case in cases], return_inverse=True)[1]
            rate, strangers = self.options.false_accept_rate, different_pairs(subjects[usable])
            count = math.ceil(_CURVE_REACH * rate * strangers) + 1
            cosines, rows = closest_strangers(vectors[usable], subjects[usable], count)
            if (threshold := self.options.threshold) is None:
                threshold = float(cosines[allowed_matches(subjects[usable], rate)])
                matched = partial(_among, usable[rows[cosines > threshold + _ROUNDING]])
            else:  # a loose threshold may accept too many pairs to list
                matched = partial(_false_matches_in, vectors, subjects, threshold)
            curves = partial(_curves, cosines, usable[rows])
            self._comparison = _Compared(vectors, usable, threshold, strangers, matched, curves)
        return self._comparison

    def _pairs(self, cases: Sequence[Predicted]) -> list[Observation]:
        vectors, _, threshold, strangers, *_ = self._compared(cases)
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
                [case.person for case in cases], attribute, compared.usable, compared.matched, compared.curves
            )

        def outline(probes: Sequence[Probe]) -> list[Observation]:
            return within_groups(self._people, attribute, np.arange(len(self._people)), np.zeros_like)

        method = [METRICS["FMR"].sentence, *self.terms]
        series = self.series(
            f"FMR/{attribute or 'overall'}", self._people, observe, METRICS["FMR"].noun, method=method
        )
        return replace(series, scorer=replace(series.scorer, outline=outline))

    def unscored(self, people: Sequence[Person]) -> list[Observation]:
        return [pair for _, _, pair in _same_person(people)]

    def measures(self, people: Sequence[Person]) -> list[Measure]:
        people = self.those_with(people, "a photograph of their own", lambda person: not person.crowded)
        rate, given = self.options.false_accept_rate, self.options.threshold
        if given is not None and not -1 < given < 1:
            raise UsageError(f"a face matcher's threshold is a cosine between -1 and 1, not {given:g}")
        chosen = f"the lowest that accepts at most {rate:g} of all pairs of different people"
        self.terms.append(
            f"One threshold on the cosine serves all groups: {chosen if given is None else 'the stated one'}."
            " A pair counts for a group if both photographs do, and is rejected if a face has no embedding."
        )
        self.data.facts["Threshold"] = (
            f"None was stated, so it is {chosen}. The model may behave otherwise where it is deployed."
            if given is None
            else "As stated for the model."
        )

        def accepted(cases: Sequence[Predicted]) -> list[Observation]:
            return [Observation(pair.item, pair.cluster, pair.score) for pair in self._pairs(cases)]

        failure = "the model accepts hardly more pairs of one person than of two, and that is not fair"
        floor = 5 + 100 * self.options.false_accept_rate
        self.control = Control(self.series("control", people, accepted), Share(), failure, floor)
        self._people, scorers = people, {"VAL": self._pairs, "FTA": _lacking}
        if "FMR" in self.metrics:
            self.remarks.append(METRICS["FMR"].sentence)
        return [
            self.measure(self.metrics[name], people, scorers[name], self.control)
            for name in scorers
            if name in self.metrics
        ]
