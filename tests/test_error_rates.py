"""A quick, seeded run of the error-rate benchmark. So few trials can show only a gross miss."""

import pytest

from benchmarks import error_rates
from pytest_trust.data.datasets import MOST_CONTROL_QUESTIONS


@pytest.mark.real_model
def test_a_model_at_the_threshold_seldom_passes_or_fails():
    rows = list(error_rates.at_thresholds(3))
    # With 30 rows of 3 trials, one row's own target would be missed too often.
    assert [row for row in rows if row.count > 1] == []
    assert sum(row.count for row in rows) <= 0.04 * sum(row.trials for row in rows)


@pytest.mark.real_model
def test_a_model_that_does_not_look_passes_no_gate_that_has_a_control():
    rows = error_rates.empty_models(1, n=MOST_CONTROL_QUESTIONS)
    assert [row.count for row in rows] == [0] * 4


@pytest.mark.real_model
@pytest.mark.parametrize(("scenario", "trials"), [("unfair", 5), ("worse", 1), ("thinly", 1)])
def test_no_rate_is_clearly_beyond_its_target(scenario, trials):
    for row in error_rates.SCENARIOS[scenario][0](trials):
        assert row.met, row


@pytest.mark.parametrize(("scenario", "trials"), [("audit-thresholds", 30), ("adjusted", 15)])
def test_no_rate_on_bare_scores_is_shown_to_be_beyond_its_target(scenario, trials):
    for row in error_rates.SCENARIOS[scenario][0](trials):
        assert row.interval[0] <= (row.most or 100) and row.interval[1] >= (row.least or 0), row
