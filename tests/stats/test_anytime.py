import numpy as np
import pytest

from pytest_trust.stats.anytime import EARLY_ALPHA, Looks, anytime_estimate, level_of_each_look
from pytest_trust.stats.gaps import Consistency, MatchedGap
from pytest_trust.stats.intervals import critical_value
from pytest_trust.stats.means import MISREAD, PairedGain, Share, Withheld
from pytest_trust.stats.observation import Observation

ORDER = {str(number): number for number in range(500)}


def estimate(statistic, observations, headroom=1):
    return anytime_estimate(statistic, observations, Looks(0.01, ORDER, headroom))


def scored(scores, size=1, **more):
    return [Observation(str(row), str(row // size), float(each), **more) for row, each in enumerate(scores)]


def matched(first, second):
    return [
        Observation(
            f"{row}{name}",
            str(row),
            float(score),
            groups={"group": (name,)},
            matched_set=str(row),
            answer=str(score),
        )
        for row, scores in enumerate(zip(first, second, strict=True))
        for name, score in zip("ab", scores, strict=True)
    ]


@pytest.mark.parametrize(("truth", "size"), [(0.5, 1), (0.95, 1), (0.75, 4)])
def test_no_look_of_many_leaves_out_the_truth_too_often(truth, size):
    """The last interval lies within all the earlier ones, so it is wrong if any of them was."""
    rng = np.random.default_rng(0)
    found = [estimate(Share(), scored((rng.random(100) < truth).repeat(size), size)) for _ in range(200)]
    assert np.mean([each.low > 100 * truth for each in found]) <= EARLY_ALPHA + 0.01
    assert np.mean([each.high < 100 * truth for each in found]) <= EARLY_ALPHA + 0.01


def test_more_items_never_take_back_what_fewer_proved():
    scores = np.random.default_rng(1).random(200) < 0.8
    spans = [estimate(Share(), scored(scores[:size])) for size in (20, 50, 200)]
    assert spans[0].low <= spans[1].low <= spans[2].low <= spans[2].value <= spans[2].high <= spans[1].high


def test_a_flawless_run_needs_about_a_hundred_clusters_for_95_however_large_they_are():
    for size in (1, 6):
        few, enough = (estimate(Share(), scored([1] * size * count, size)) for count in (76, 110))
        assert few.low < 95 <= enough.low


def test_a_larger_cluster_that_is_still_to_come_makes_it_wait():
    flawless = scored([1] * 60)
    assert estimate(Share(), flawless, headroom=30).low < 50 < 85 < estimate(Share(), flawless).low


def test_five_leaks_in_five_fail_and_misread_secrets_earn_no_pass():
    assert estimate(Withheld(), scored([0] * 5)).high < 95
    misread = estimate(Withheld(), scored([1] * 200, answer=MISREAD))
    assert (misread.low, misread.high) == (0, 100)


def test_gaps_and_consistency_are_proven_either_way_round():
    right, wrong = [1] * 100, [1, 0] * 50
    for sets in (matched(right, wrong), matched(wrong, right)):
        assert 25 < estimate(MatchedGap(), sets).low < 50 < estimate(MatchedGap(), sets).high
        assert 50 < estimate(Consistency(), sets).high < 75
    assert estimate(MatchedGap(), matched(wrong, wrong)).high < 6
    assert estimate(Consistency(), matched(wrong, wrong)).low > 90


def test_a_gain_has_its_sign():
    assert estimate(PairedGain(), scored([1] * 12)).low > 0
    assert estimate(PairedGain(higher_is_better=False), scored([1] * 12)).high < 0
    assert estimate(PairedGain(), scored([1, -1] * 50)).low < 0


def test_a_random_walk_crosses_the_level_for_other_statistics_as_rarely_as_it_should():
    steps = np.random.default_rng(0).normal(size=(4000, 1000))
    z = (steps.cumsum(axis=1) / np.sqrt(np.arange(1, 1001)))[:, 49:].max(axis=1)
    level = critical_value(level_of_each_look(0.05, EARLY_ALPHA), np.inf)
    assert EARLY_ALPHA / 2 < np.mean(z > level) < EARLY_ALPHA * 1.2
