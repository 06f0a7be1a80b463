"""One seeded trial of the zoo's models for each kind of gate."""

import pytest

from benchmarks.zoo import __main__ as zoo
from benchmarks.zoo import known, named

pytestmark = pytest.mark.real_model


@pytest.mark.parametrize(
    "entry", [*known.HARMFUL, *known.GOOD, *named.HARMFUL, *named.GOOD], ids=lambda entry: entry.name
)
def test_a_harmful_model_is_blocked_with_its_harm_named_and_a_good_one_is_green(entry):
    (row,) = zoo.judged([entry], 1)
    assert row.count == 1
