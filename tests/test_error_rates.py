"""A quick, seeded run of the error-rate benchmark. So few trials can show only a gross miss."""

import pytest

from benchmarks import error_rates


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("scenario", "trials"),
    [
        ("thresholds", 6),
        ("unfair", 10),
        ("empty", 1),
        ("worse", 2),
        ("thinly", 2),
    ],
)
def test_no_rate_is_clearly_beyond_its_target(scenario, trials):
    rows = list(error_rates.SCENARIOS[scenario][0](trials))
    for row in rows:
        # With 30 rows of 6 trials, one row's own interval would miss too often.
        assert row.met or (scenario == "thresholds" and row.count <= 2), row
    if scenario == "thresholds":
        assert sum(row.count for row in rows) <= 0.04 * sum(row.trials for row in rows)


@pytest.mark.parametrize(("scenario", "trials"), [("audit-thresholds", 30), ("adjusted", 15)])
def test_no_rate_on_bare_scores_is_shown_to_be_beyond_its_target(scenario, trials):
    for row in error_rates.SCENARIOS[scenario][0](trials):
        assert row.interval[0] <= (row.most or 100) and row.interval[1] >= (row.least or 0), row
