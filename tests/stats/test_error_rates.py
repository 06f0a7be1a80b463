"""The quickest rows of the error-rate benchmark. So few trials can show only a gross miss."""

import pytest

from benchmarks import error_rates


@pytest.mark.parametrize(("scenario", "trials"), [("audit-thresholds", 30), ("adjusted", 15)])
def test_no_rate_on_bare_scores_is_shown_to_be_beyond_its_target(scenario, trials):
    for row in error_rates.SCENARIOS[scenario][0](trials):
        assert row.interval[0] <= (row.most or 100) and row.interval[1] >= (row.least or 0), row
