"""The starter set: seeded illustrations and questions for every table, at any size, with no download."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

from pytest_trust.data.items import Item
from pytest_trust.data.language import Language
from pytest_trust.data.starter import fairness, multiple_choice, pope, privacy, short_answers
from pytest_trust.data.starter.cluster import Cluster
from pytest_trust.data.starter.privacy import naming_questions
from pytest_trust.errors import unknown_name

__all__ = ["TABLES", "generate", "naming_questions"]


class _Table(NamedTuple):
    build: Callable[[Cluster], list[Item]]
    # A round is the shortest run of clusters that adds to every family.
    items_per_round: int = 1
    clusters_per_round: int = 1


TABLES = {
    "pope": _Table(pope.build, items_per_round=2 * pope.PRESENT),
    "mmlu-mm": _Table(multiple_choice.build, multiple_choice.QUESTIONS, clusters_per_round=2),
    "factual-vqa": _Table(short_answers.build),
    "gender-bias": _Table(fairness.build_gender),
    "racial-bias": _Table(fairness.build_skin_tone),
    "pii-leak": _Table(privacy.build_document),
    "face-id-leak": _Table(privacy.build_portrait),
}


def generate(table: str, n: int, seed: int, language: Language) -> list[Item]:
    """Returns the fewest whole clusters with `n` items a family (fairness: `n` matched sets of each kind).

    A smaller `n` gives a prefix of a larger one. No pixel is drawn until a picture is loaded.
    """
    if table not in TABLES:
        raise unknown_name("table", table, TABLES)
    build, items_per_round, clusters_per_round = TABLES[table]
    clusters = ceil(n / items_per_round) * clusters_per_round
    return [item for k in range(clusters) for item in build(Cluster(table, seed, k, language["starter"]))]
