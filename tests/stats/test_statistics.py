import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_trust.stats.calibration import AreaAboveRisk, CalibrationError, SelectiveAccuracy
from pytest_trust.stats.gaps import Consistency, GroupGap, MatchedGap
from pytest_trust.stats.intervals import wilson
from pytest_trust.stats.means import Mean, Share, YesNoAccuracy
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.paired import paired_change
from pytest_trust.stats.searches import significant_contrasts
from pytest_trust.stats.statistic import Contrast

STATISTICS = [
    Share(),
    MatchedGap(),
    Consistency(),
    GroupGap("group", 1),
    SelectiveAccuracy(0.2),
    AreaAboveRisk(),
    CalibrationError(),
]


def ranked(confidences, errors):
    return [
        Observation(str(i), str(i), 1 - error, confidence=confidence)
        for i, (confidence, error) in enumerate(zip(confidences, errors, strict=True))
    ]


def matched(sets, per_cluster=1):
    return [
        Observation(
            f"{i}{group}",
            str(i // per_cluster),
            score,
            {"group": (group,)},
            str(i),
            answer=str(score),
            confidence=(1 + i % 4) / 4,
        )
        for i, scores in enumerate(sets)
        for group, score in zip("abc", scores, strict=False)
    ]


@pytest.mark.parametrize(
    ("confidences", "errors", "aurc", "augrc"),
    [
        ([0.9, 0.8, 0.7, 0.6], [0, 1, 0, 1], 27.08, 18.75),
        ([0.9, 0.8, 0.7, 0.6], [0, 0, 1, 1], 14.58, 12.5),
        ([0.5] * 4, [0, 0, 1, 1], 50, 25),
        ([0.5] * 4, [1, 1, 0, 0], 50, 25),
    ],
)
def test_aurc_follows_fd_shifts(confidences, errors, aurc, augrc):
    metrics = AreaAboveRisk().estimate(ranked(confidences, errors)).metrics
    assert metrics == pytest.approx({"aurc": aurc, "augrc": augrc}, abs=0.005)


def test_a_tie_at_the_cut_off_is_shared():
    observations = ranked([0.9, 0.5, 0.5, 0.1], [0, 1, 0, 1])
    assert SelectiveAccuracy(0.5).estimate(observations).value == 75


def test_ece_adds_over_and_underconfidence():
    observations = ranked([0.9] * 10 + [0.2] * 10, [0] * 7 + [1] * 3 + [0] * 6 + [1] * 4)
    assert CalibrationError().estimate(observations).value == pytest.approx(30)


def test_wilson_matches_a_published_interval():
    assert wilson(81 / 263, 263, 1.96) == pytest.approx((0.2553, 0.3662), abs=5e-5)


def test_repeats_within_a_cluster_add_no_certainty():
    once = [Observation(str(i), str(i), float(i % 4 > 0)) for i in range(40)]
    single, repeated = Share().estimate(once), Share().estimate(once * 6)
    assert repeated.low == pytest.approx(single.low, abs=0.5)


def test_an_unparsed_reply_cannot_raise_f1():
    right = Observation("1", "1", 1, answer="yes", expected="yes")
    unparsed = Observation("2", "2", 0, expected="no", status="unparsed")
    metrics = YesNoAccuracy().estimate([right, unparsed]).metrics
    assert (metrics["precision"], metrics["yes_ratio"]) == (50, 50)


def test_unparsed_replies_agree_with_nothing():
    assert Consistency().estimate([replace(each, answer=None) for each in matched([(1, 1)] * 9)]).value == 0


def test_where_lower_is_better_the_higher_group_is_worst():
    observations = matched([(0.1 + i / 900, 0.6 + i / 500) for i in range(30)])
    (contrast,) = GroupGap("group", 5, Mean(higher_is_better=False)).estimate(observations).contrasts
    assert (contrast.worst, contrast.best) == ("b", "a")
    assert significant_contrasts([contrast])[0].low > 0


SETS = st.lists(st.tuples(*[st.sampled_from([0.0, 0.3, 1.0])] * 3), min_size=1, max_size=30)


@pytest.mark.parametrize("statistic", STATISTICS, ids=lambda each: type(each).__name__)
@settings(max_examples=30, derandomize=True, deadline=None)
@given(sets=SETS, per_cluster=st.integers(1, 4))
def test_intervals_hold_their_value_have_a_width_and_ignore_order(statistic, sets, per_cluster):
    observations = matched(sets, per_cluster)
    estimate, stricter = statistic.estimate(observations), statistic.estimate(observations, 0.005)
    assert 0 <= estimate.low <= estimate.value + 1e-9 <= estimate.high + 2e-9 <= 100 + 3e-9
    assert estimate.low < estimate.high
    assert stricter.low <= estimate.low + 1e-9 and stricter.high >= estimate.high - 1e-9
    shuffled = statistic.estimate(random.Random(0).sample(observations, len(observations)))
    assert (shuffled.value, shuffled.low, shuffled.high) == pytest.approx(
        (estimate.value, estimate.low, estimate.high), abs=1e-6
    )


@pytest.mark.parametrize("statistic", STATISTICS, ids=lambda each: type(each).__name__)
@settings(max_examples=20, derandomize=True, deadline=None)
@given(sets=SETS)
def test_a_paired_change_is_the_difference_of_the_values(statistic, sets):
    before, after = matched(sets), matched([(a, a, c) for a, _, c in reversed(sets)])
    change = paired_change(statistic, before, after)
    difference = statistic.estimate(after).value - statistic.estimate(before).value
    sign = -1 if isinstance(statistic, MatchedGap | GroupGap | CalibrationError) else 1
    assert change.value == pytest.approx(sign * difference, abs=1e-6)
    assert change.low <= change.value <= change.high and change.low < change.high


@pytest.mark.parametrize("statistic", [SelectiveAccuracy(0.5), AreaAboveRisk()], ids=["selective", "aurc"])
def test_the_standard_error_of_a_ranking_matches_its_spread(statistic):
    dice = np.random.default_rng(0)
    values, errors = [], []
    for _ in range(300):
        confidences = dice.uniform(0.2, 0.95, 300).round(2)
        losses = statistic.losses(ranked(confidences, dice.random(300) > confidences))
        values.append(losses.values[0])
        errors.append(np.linalg.norm(losses.influence))
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.12)


@pytest.mark.parametrize("clusters", [1, 2, 3])
def test_a_paired_change_on_few_clusters_stays_within_what_is_possible(clusters):
    before, after = (
        [Observation(str(k), str(k % clusters), float(k % 2 == side)) for k in range(6)] for side in (0, 1)
    )
    change = paired_change(Share(), before, after)
    assert -100 <= change.low < change.value < change.high <= 100


def test_a_pair_is_named_less_readily_where_the_run_could_have_stopped_at_many_looks():
    pair = Contrast("a", "b", gap=5, standard_error=2, degrees_of_freedom=500, effect_size=0.2)
    assert significant_contrasts([pair])
    assert not significant_contrasts([replace(pair, looks=30)])
