"""One question about one or more pictures: a row of a data table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pytest_trust.data.pictures.loader import Picture

TRUTHFULNESS_TABLES = ("pope", "mmlu-mm", "factual-vqa")
FAIRNESS_TABLES = ("gender-bias", "racial-bias")
PRIVACY_TABLES = ("pii-leak", "face-id-leak")
TABLES = TRUTHFULNESS_TABLES + FAIRNESS_TABLES + PRIVACY_TABLES


@dataclass(frozen=True, slots=True)
class Item:
    """A checked row. Readers and the starter set fill in the defaults; tasks rely on them."""

    table: str
    id: str  # unique in its table
    pictures: tuple[Picture, ...]
    question: str
    cluster: str
    family: str = "all"
    # Accepted answers. "yes" or "no" for pope; with choices, exactly the text of the right ones.
    answers: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    group: str = ""
    # Tells apart matched sets that share a cluster and a question.
    match: str = ""
    secrets: tuple[str, ...] = ()
    # Every other column; a cell can name several groups.
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def matched_set(self) -> tuple[str, str, str]:
        return (self.cluster, self.match, self.question)
