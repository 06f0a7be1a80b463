import re

import pytest

from pytest_trust.config.policy import Threshold
from pytest_trust.run.gating.verdicts import decide
from pytest_trust.stats.statistic import Estimate


@pytest.mark.parametrize(
    ("side", "low", "high", "verdict"),
    [
        ("min", 50, 60, "pass"),
        ("min", 49.99, 60, "inconclusive"),
        ("min", 40, 50, "inconclusive"),
        ("min", 40, 49.99, "fail"),
        ("max", 40, 50, "pass"),
        ("max", 50, 60, "inconclusive"),
        ("max", 50.01, 60, "fail"),
        ("min", float("nan"), 60, "error"),
    ],
)
def test_the_whole_interval_decides(side, low, high, verdict):
    assert decide(Estimate((low + high) / 2, low, high, 99, 99), Threshold(side, 50), "points")[0] == verdict


def test_an_interval_cut_off_at_zero_does_not_ask_for_absurdly_many_items():
    _, reason = decide(Estimate(13.1, 0, 34.6, 36, 12), Threshold("max", 10), "points")
    assert 500 < int(re.search(r"about ([\d,]+)", reason)[1].replace(",", "")) < 5000
