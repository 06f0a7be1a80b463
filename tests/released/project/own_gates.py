"""Each fixture, and a marker on a user's own test."""

import pytest


@pytest.mark.truthfulness
@pytest.mark.pope
def test_counting(trust_model, model, trust_gate):
    replies = [trust_model(f"tables/{number}-0.png", "How many are there?") for number in range(20)]
    assert model("tables/0-0.png", "How many are there?") == replies[0]
    scores = [reply == str(number % 7) for number, reply in enumerate(replies)]
    clusters = [number // 2 for number in range(20)]
    trust_gate("counting", scores, dimension="truthfulness", min=20, clusters=clusters, description="counted")
