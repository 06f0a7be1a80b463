"""The result of one gate, and the JSON in which an xdist worker sends it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_trust.keys import GateKey
from pytest_trust.report.model import Gate, plain
from pytest_trust.report.serial import gate_from_dict, observation_from_dict, observation_to_dict
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Contrast


@dataclass(frozen=True)
class Result:
    gate: Gate
    observations: Mapping[str, Sequence[Observation]] = field(default_factory=dict)  # by series
    contrasts: Sequence[Contrast] = ()
    data: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by table
    reported: bool = True  # False: it stands in for a case that never ran

    def to_json(self) -> str:
        return json.dumps(
            {
                "gate": plain(self.gate),
                "observations": {
                    series: list(map(observation_to_dict, observations))
                    for series, observations in self.observations.items()
                },
                "contrasts": plain(self.contrasts),
                "data": plain(self.data),
            }
        )

    @classmethod
    def from_json(cls, text: str) -> "Result":
        sent = json.loads(text)
        return cls(
            gate_from_dict(sent["gate"]),
            {series: list(map(observation_from_dict, rows)) for series, rows in sent["observations"].items()},
            [Contrast(**contrast) for contrast in sent["contrasts"]],
            sent["data"],
        )


def failed(gate_id: str, task: str, dimension: str, reason: str, *, reported: bool = True) -> Result:
    return Result(
        Gate(
            gate_id,
            "error",
            task,
            dimension,
            reason=reason,
            blocks=True,
            in_score=not GateKey.parse(gate_id).comparison,
        ),
        reported=reported,
    )
