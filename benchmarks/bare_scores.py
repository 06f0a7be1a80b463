"""Samples of bare scores, each with its true value known. They allow many more trials than whole runs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from pytest_trust.config.policy import Threshold, at_least, at_most
from pytest_trust.stats.calibration import SelectiveAccuracy
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.means import Mean, Share, WeightedShare
from pytest_trust.stats.observation import WEIGHT, Observation
from pytest_trust.stats.rates import EqualizedOdds, FalseMatches, SelectionRatio
from pytest_trust.stats.statistic import Statistic

Case = tuple[str, Statistic, Threshold, Callable[[Any], list[Observation]]]
PHOTOGRAPHS = 3  # of each subject


def observed(
    scores: Iterable[float], clusters: Iterable[object] | None = None, **columns: Any
) -> list[Observation]:
    rows = zip(scores, count() if clusters is None else clusters, *columns.values(), strict=False)
    return [
        Observation(str(index), str(cluster), float(score), **dict(zip(columns, more, strict=True)))
        for index, (score, cluster, *more) in enumerate(rows)
    ]


def awkward_cases() -> Iterator[Case]:
    """Samples that strain an interval, each with its true value as the limit."""

    def rare_clusters(number: int, rng: Any) -> list[Observation]:
        large = rng.random(number) < 0.02
        cluster = np.arange(number).repeat(np.where(large, 60, 2))
        return observed(rng.random(len(cluster)) < np.where(large[cluster], 0.5, 0.9), cluster)

    def collapsing(number: int, rng: Any) -> list[Observation]:
        return observed(np.where(rng.random(number) < 0.03, 10, 35) + rng.normal(0, 2, number))

    def unequal(rng: Any) -> list[Observation]:
        small = np.arange(650) < 50
        groups = [{"site": (str(each),)} for each in small]
        return observed(rng.random(650) < np.where(small, 0.99, 0.89), groups=groups)

    def tied(rng: Any) -> list[Observation]:
        sure = rng.random(500) < 0.5
        return observed(rng.random(500) < np.where(sure, 0.95, 0.5), confidence=np.where(sure, 0.9, 0.6))

    for number in (50, 100, 300):
        limit = at_least(100 * (1.96 * 0.9 + 1.2 * 0.5) / 3.16)
        yield (
            f"2% of {number} clusters are 30 times larger and much harder",
            Share(),
            limit,
            partial(rare_clusters, number),
        )
    for number in (30, 100):
        yield (
            f"a PSNR of 35 is 10 for 3% of {number} subjects",
            Mean(),
            at_least(34.25),
            partial(collapsing, number),
        )
    yield "a group of 50 at 99% and one of 600 at 89%", GroupGap("site", 50), at_most(10), unequal
    yield "selective accuracy, with ties at the cut-off", SelectiveAccuracy(0.5), at_least(95), tied
    yield "a share of 99% in 50 items", Share(), at_least(99), lambda rng: observed(rng.random(50) < 0.99)


def _alike(rng: Any, subjects: Any) -> Any:
    """Uniform numbers. Each photograph takes its subject's with a chance of a half."""
    own = rng.random(subjects.max() + 1)[subjects]
    return np.where(rng.random(len(subjects)) < 0.5, own, rng.random(len(subjects)))


def _decisions(rates: list[tuple[float, float]], rng: Any) -> list[Observation]:
    """200 subjects for each group's rates of true and of false positives. Two in five are positive."""
    subjects = np.arange(200 * len(rates)).repeat(PHOTOGRAPHS)
    site, actual = subjects // 200, (rng.random(200 * len(rates)) < 0.4)[subjects]
    chosen = _alike(rng, subjects) < np.array(rates)[site, (~actual).astype(int)]
    return observed(
        chosen == actual,
        subjects,
        groups=[{"site": (str(each),)} for each in site],
        expected=np.where(actual, "yes", "no").tolist(),
        answer=np.where(chosen, "yes", "no").tolist(),
    )


def _false_matches(rates: list[float], rng: Any) -> list[Observation]:
    """300 subjects a group. Some resemble many others, and two who look alike match in half their pairs."""
    found, pairs = [], PHOTOGRAPHS**2
    for site, rate in enumerate(rates):
        likeness = rng.gamma(2, 1 / 2, 300)
        alike = np.triu(rng.random((300, 300)) < 2 * rate * np.outer(likeness, likeness), 1)
        matches = np.zeros((300, 300))
        matches[alike] = rng.binomial(pairs, 0.5, alike.sum())
        shares = (matches + matches.T).sum(axis=1) / (299 * pairs)
        found += [(share, {"site": (str(site),)}, {WEIGHT: 299 * pairs}) for share in shares]
    shares, groups, details = zip(*found, strict=True)
    return observed(shares, groups=groups, details=details)


def _mentions(rng: Any) -> list[Observation]:
    counts = rng.poisson(7, 300) + 1
    invented = rng.binomial(counts, rng.beta(0.5, 4.5, 300))
    return observed(invented / counts, details=[{WEIGHT: int(each)} for each in counts])


def audit_cases() -> Iterator[Case]:
    odds, ratio = EqualizedOdds("site", 50, positive="yes"), SelectionRatio("site", 50, positive="yes")
    yield "equalized odds", odds, at_most(10), partial(_decisions, [(0.9, 0.1), (0.8, 0.1)])
    both = [(0.9, 0.1), (0.85, 0.15), (0.8, 0.2)]
    yield "equalized odds, three groups and both rates", odds, at_most(10), partial(_decisions, both)
    yield "selection ratio", ratio, at_least(80), partial(_decisions, [(0.9, 0.2), (0.72, 0.16)])
    three = [(0.9, 0.2), (0.9, 0.2), (0.72, 0.16)]
    yield "selection ratio, three groups", ratio, at_least(80), partial(_decisions, three)
    yield "false matches", FalseMatches("site", 50), at_most(1), partial(_false_matches, [0.001, 0.002])
    yield "invented mentions", WeightedShare(), at_most(10), _mentions


def at_a_distance(rng: Any, banded: bool, own_gap: float) -> list[Observation]:
    """A detector that gets worse with distance, on 400 subjects a group. The second stands farther off."""
    subjects = np.arange(800).repeat(PHOTOGRAPHS)
    far = subjects >= 400
    distance = np.where(far, rng.beta(3, 1.5, len(far)), rng.beta(1.5, 3, len(far)))
    distance = np.floor(3 * distance) / 2 if banded else distance
    return observed(
        _alike(rng, subjects) < 0.98 - 0.6 * distance - own_gap * far,
        subjects,
        groups=[
            {"site": (str(site),), "distance": (f"{1 + 9 * each:.2f}",)}
            for site, each in zip(far, distance, strict=True)
        ],
    )
