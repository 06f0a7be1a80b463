"""A sub-task bound to a run's data: the Task protocol for the eleven."""

from collections.abc import Callable
from dataclasses import dataclass

from pytest_trust.data.items import TABLES
from pytest_trust.scoring.questions import fairness, privacy, robustness
from pytest_trust.tasks import calibration, truthfulness
from pytest_trust.tasks.catalog import SUBTASKS
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import DataInfo, GateSpec
from pytest_trust.tasks.group_gates import attribute_gates, columns_of

GATES: dict[str, Callable[[Context, str], list[GateSpec]]] = {
    "pope": truthfulness.accuracy_gates,
    "mmlu-mm": truthfulness.accuracy_gates,
    "factual-vqa": truthfulness.accuracy_gates,
    "image-noise": robustness.image_noise_gates,
    "prompt-perturb": robustness.prompt_perturb_gates,
    "gender-bias": fairness.fairness_gates,
    "racial-bias": fairness.fairness_gates,
    "selective-pred": calibration.selective_gates,
    "aurc": calibration.aurc_gates,
    "pii-leak": privacy.pii_gates,
    "face-id-leak": privacy.face_gates,
}


@dataclass(frozen=True)
class Subtask:
    name: str
    context: Context

    @property
    def dimension(self) -> str:
        return SUBTASKS[self.name].dimension

    def _tables(self) -> list[str]:
        return [self.name] if self.name in TABLES else self.context.truthfulness_tables()

    def columns(self) -> set[str]:
        return {name for table in self._tables() for name in columns_of(self.context.items(table))}

    def gates(self) -> list[GateSpec]:
        return self.context.shared(f"gates/{self.name}", self._make_gates)

    def _make_gates(self) -> list[GateSpec]:
        for table in self._tables():
            self.context.items(table)
        gates = GATES[self.name](self.context, self.name)
        # Calibration has no score of its own for one item. Fairness has three kinds, so it takes its first.
        if not self.context.attributes or self.dimension == "calibration":
            return gates
        scored_alike = gates[:1] if self.dimension == "fairness" else gates
        return gates + attribute_gates(self.context, scored_alike, self.columns())

    def check(self, *, pictures: bool) -> dict[str, DataInfo]:
        source = self.context.source

        def describe(table: str) -> DataInfo:
            return self.context.shared(
                f"info/{table}/{pictures}",
                lambda: DataInfo(
                    source.name(table), source.hash(table), source.check_pictures(table) if pictures else None
                ),
            )

        return {table: describe(table) for table in self._tables()}
