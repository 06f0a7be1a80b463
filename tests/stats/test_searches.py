"""The searches' p-values against exact ones, and their intervals against simulation."""

import math
from itertools import product

import numpy as np
import pytest
from scipy import stats

from pytest_trust.stats import intervals
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.searches import RandomSlices, by_cluster, exact_bounds, matched_log_p, misranked


def independent(scores):
    return Sample(np.asarray(scores, dtype=float), np.arange(len(scores)), len(scores))


@pytest.mark.parametrize("seed", range(20))
def test_a_matched_p_is_never_below_that_of_dealing_the_labels_in_every_way(seed):
    rng = np.random.default_rng(seed)
    groups = int(rng.integers(2, 4))
    has = rng.random((12, groups)) < [0.8, *[0.2] * (groups - 1)]
    sums = by_cluster(has.astype(float), np.arange(12) // 2)
    totals = np.array([sum(dealt) for dealt in product(*sums)])
    exact = [(totals >= total - 1e-9).mean() for total in sums.sum(axis=0)]
    assert (np.exp(matched_log_p(sums)) >= np.array(exact) - 1e-9).all()


def test_a_wholly_one_sided_question_has_the_p_of_a_sign_test_on_its_clusters():
    sums = by_cluster(np.tile([1.0, 0.0], (30, 1)), np.arange(30) // 3)
    assert np.exp(matched_log_p(sums)) == pytest.approx([2**-10, 1])


@pytest.mark.parametrize(("rate", "size"), [(0.02, 5), (0.05, 20), (0.3, 60), (0.5, 8)])
def test_a_slices_p_is_above_the_binomial_tail_and_not_far(rate, size):
    chance = RandomSlices(independent(np.arange(1000) < 1000 * rate))
    for bad in range(math.ceil(rate * size) + 1, size + 1):
        exact = stats.binom.logsf(bad - 1, size, rate)
        assert exact - 1e-6 <= chance.log_p(bad / size, size) <= min(exact + 5, 0)


@pytest.mark.parametrize(("hits", "n"), [(0, 40), (3, 40), (190, 200), (200, 200)])
def test_exact_bounds_contain_clopper_and_pearsons(hits, n):
    known = stats.binomtest(hits, n).proportion_ci(0.99, "exact")
    low, high = exact_bounds(independent(np.arange(n) < hits), 0.005)
    assert known.low - 0.03 <= low <= known.low + 1e-9 and known.high - 1e-9 <= high <= known.high + 0.03


@pytest.mark.parametrize("seed", range(5))
def test_misranked_pairs_are_one_minus_the_auroc_with_ties_as_halves(seed):
    rng = np.random.default_rng(seed)
    right = rng.random(200) < 0.8
    confidence = np.round(rng.random(200) + 0.3 * right, 1)
    pairs = stats.mannwhitneyu(confidence[~right], confidence[right]).statistic
    assert misranked(independent(right), confidence)[0] == pytest.approx(pairs / right.sum() / (~right).sum())


@pytest.mark.parametrize(("rate", "n"), [(0.99, 50), (0.98, 50), (0.99, 200), (0.995, 100), (0.95, 30)])
def test_a_share_with_rare_errors_is_seldom_failed_at_its_true_value(rate, n):
    failed = sum(
        stats.binom.pmf(right, n, rate)
        for right in range(n + 1)
        if intervals.share(independent(np.arange(n) < right)).bounds(0.025)[1] < rate
    )
    assert failed <= 0.03
