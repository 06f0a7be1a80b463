"""Face verification at one threshold for everybody: true and false matches, overall and by group."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from operator import is_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_trust.data.anonymity import short_hash, stand_in
from pytest_trust.data.people.labels import plain_label
from pytest_trust.data.people.photographs import Person, Photograph
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import TrustError
from pytest_trust.scoring.vision.base import Measure, Predicted, VisionScorer, member, numbers, observed
from pytest_trust.scoring.vision.metrics import METRICS
from pytest_trust.stats import intervals
from pytest_trust.stats.groups import CROSSED, rows_by_group
from pytest_trust.stats.intervals import Measured, Sample
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import WEIGHT, Observation
from pytest_trust.stats.rates import PER, pair_counts, pair_rate
from pytest_trust.stats.statistic import ALPHA, Floats, Indices, NotMeasurable, TooLittleData
from pytest_trust.tasks.gates import (
    FEWEST_IN_A_SLICE,
    FINDINGS_SHOWN,
    Control,
    Evidence,
    Finding,
    Probe,
    Searched,
    Series,
)

_FEWEST_FALSE_ACCEPTS = 3  # with fewer, the threshold hangs on a pair or two
_ROUNDING = 1e-9  # equal embeddings must not be told apart by the order of additions
_BLOCK = 512


def within_groups(
    people: Sequence[Person], attribute: str, usable: Indices, matches: Indices
) -> list[Observation]:
    """Returns an observation for each subject in each group. `matches` has each false match's two rows."""
    names, members = attribute.split("*"), defaultdict(list)
    for row in usable.tolist():
        for labels in product(*(people[row].attributes[name] for name in names)):
            members[labels].append(row)
    observations = []
    for labels, rows in members.items():
        counts = Counter(matches[np.isin(matches, rows).all(axis=1)].ravel().tolist())
        for subject_rows in group_by(rows, lambda row: people[row].cluster).values():
            if pairs := len(subject_rows) * (len(rows) - len(subject_rows)):
                subject = stand_in(people[subject_rows[0]].salt, people[subject_rows[0]].cluster)
                observations.append(
                    Observation(
                        f"{subject} in {CROSSED.join(labels)}",
                        subject,
                        sum(counts[row] for row in subject_rows) / pairs,
                        {name: (label,) for name, label in zip(names, labels, strict=True)},
                        details={WEIGHT: pairs},
                        row="+".join(sorted(people[row].content_key for row in subject_rows)),
                    )
                )
    return observations


def more_false_matches(attribute: str, evidence: Evidence) -> Searched:
    """Searches for a group whose false-match rate is provably over `margin` times that within the others."""
    observations = evidence.observe()
    sample, pairs = Sample.of(observations), pair_counts(observations)
    groups = {
        name: rows
        for name, rows in rows_by_group(observations, attribute).items()
        if len(rows) >= FEWEST_IN_A_SLICE
    }
    if len(groups) < 2:
        raise NotMeasurable(f"fewer than two groups have {FEWEST_IN_A_SLICE} subjects")
    level, findings, caught = evidence.alpha / len(groups), [], []
    for name, rows in groups.items():
        own = pair_rate(sample, pairs, rows)
        rest = pair_rate(sample, pairs, np.setdiff1d(np.arange(len(sample)), rows))
        if intervals.ratio_bounds(own, rest, level)[0] > evidence.margin:
            who = " and ".join(map(plain_label, name.split(CROSSED)))
            sentence = (
                f"With {attribute.replace('_', ' ').replace('*', ' and ')} {who} ({own.clusters} subjects), "
                f"{PER * own.value:.2f} of 1,000 pairs of different people are taken for one person, "
                f"and within the other groups {PER * rest.value:.2f}"
            )
            low, high = intervals.difference_bounds(own, rest, ALPHA)
            findings.append(Finding(sentence, PER * (own.value - rest.value), PER * low, PER * high))
        caught.append((own.clusters, _least_caught(own, rest, level, evidence.margin)))
    findings.sort(key=lambda finding: -finding.value)
    typical = sorted(caught, key=lambda pair: pair[0])[len(caught) // 2][1]
    return Searched(
        findings[:FINDINGS_SHOWN], "about {} false matches in 1,000 pairs of a typical group", typical
    )


def _least_caught(own: Measured, rest: Measured, level: float, margin: float) -> float | None:
    for rate in np.geomspace(1e-5, 0.5, 80).tolist():
        raised = Measured(rate, np.zeros_like(own.influence), own.clusters, own.effective_size)
        if intervals.ratio_bounds(raised, rest, level)[0] > margin:
            return float(f"{PER * rate:.2g}")
    return None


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


def closest_strangers(vectors: Floats, subjects: NDArray[Any], rate: float) -> tuple[float, Indices]:
    """Returns the lowest cosine that at most `rate` of different-person pairs exceed, and their rows."""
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
            return [Observation(pair.item, pair.cluster, pair.score) for pair in self._pairs(cases)]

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
