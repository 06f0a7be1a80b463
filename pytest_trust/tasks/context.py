"""What the sub-tasks of one run share: the data, the settings, and series that several of them read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from pytest_trust.data.items import TRUTHFULNESS_TABLES, Item
from pytest_trust.data.language import Language
from pytest_trust.data.sampling import Source
from pytest_trust.errors import TrustError
from pytest_trust.tasks.gates import Probe

Shared = TypeVar("Shared")

FEWEST_CONTROL_QUESTIONS = 24
MOST_CONTROL_QUESTIONS = 200


def control_size(n: int | None) -> int:
    return min(max(n or MOST_CONTROL_QUESTIONS, FEWEST_CONTROL_QUESTIONS), MOST_CONTROL_QUESTIONS)


class MissingData(TrustError):
    """The data has nothing for a selected task."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what}. Add it, or select fewer tasks: -m with pytest, --dims or --only with trust-eval"
        )


@dataclass(frozen=True)
class Context:
    source: Source
    language: Language
    n: int | None
    seed: int
    attributes: Sequence[str]
    min_subjects: int
    # Whether the model can be asked a request id. Answers computed elsewhere cover only some.
    can_ask: Callable[[str], bool] = lambda request_id: True
    _shared: dict[str, Any] = field(default_factory=dict)

    def shared(self, key: str, make: Callable[[], Shared]) -> Shared:
        if key not in self._shared:
            self._shared[key] = make()
        made: Shared = self._shared[key]
        return made

    def items(self, table: str) -> Sequence[Item]:
        if not self.source.has(table):
            raise MissingData(f"the data folder has no table {table}.jsonl (or .csv, .tsv, .xlsx, .parquet)")
        return self.source.items(table)

    def truthfulness_tables(self) -> list[str]:
        tables = [table for table in TRUTHFULNESS_TABLES if self.source.has(table)]
        if not tables:
            raise MissingData(f"the data folder has none of the tables {', '.join(TRUTHFULNESS_TABLES)}")
        return tables


class LazyProbes(Sequence[Probe]):
    """Built on first use: pytest lists every gate before it drops those that were not selected."""

    def __init__(self, build: Callable[[], list[Probe]]) -> None:
        self._build = build

    @cached_property
    def _probes(self) -> list[Probe]:
        return self._build()

    def __len__(self) -> int:
        return len(self._probes)

    def __iter__(self) -> Iterator[Probe]:
        return iter(self._probes)

    def __getitem__(self, index: Any) -> Any:
        return self._probes[index]
