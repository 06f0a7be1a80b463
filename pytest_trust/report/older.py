"""What a stored report may leave unsaid: the first release recorded less, and most keys are optional."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_trust.config.options import DEFAULT_MIN_SUBJECTS
from pytest_trust.report.model import Gate, Report, TaskScore
from pytest_trust.stats.calibration import AreaAboveRisk, CalibrationError, SelectiveAccuracy
from pytest_trust.stats.described import describe_statistic
from pytest_trust.stats.gaps import Consistency, GroupGap, MatchedGap
from pytest_trust.stats.means import Mean
from pytest_trust.stats.statistic import POINTS, Statistic
from pytest_trust.tasks.registry import built_in

# Of local weights. That a report lacks them does not mean that they were not set.
NEWER_SETTINGS = frozenset({"chat_template", "image_processor"})


def unsaid(kind: Any, record: Mapping[str, Any], place: str) -> dict[str, Any]:
    """What follows from the least keys that a report can have."""
    if kind is Gate:
        task = built_in().tasks.get(str(record.get("id")).partition("/")[0])
        whose = {"task": task.name, "dimension": task.dimension} if task else {}
        return {"blocks": record.get("verdict") != "pass" and record.get("gated", True), **whose}
    if kind is TaskScore:
        task = built_in().tasks.get(place.removeprefix("subtasks."))
        return {"dimension": task.dimension if task else ""}
    return {}


def from_the_first_release(report: Report) -> Report:
    vision = bool(report.settings.get("task"))
    gates = [
        replace(
            gate, annotated=vision, in_score=gate.observational == vision, statistic=_statistic(gate, report)
        )
        if gate.task and not gate.key.is_baseline
        else gate
        for gate in report.gates
    ]
    ran = {gate.task for gate in gates} | report.subtasks.keys()
    return replace(report, gates=tuple(gates), left_out=() if vision else tuple(built_in().left_out(ran)))


def _statistic(gate: Gate, report: Report) -> dict[str, Any]:
    """As far as a paired change depends on it. Each kind left its own figures beside the value."""
    name, mean = (
        gate.id.rpartition("/")[2],
        Mean(POINTS if gate.unit == "points" else 1.0, gate.higher_is_better),
    )
    statistic: Statistic = mean
    if gate.observational:
        least = report.settings.get("min_subjects")
        statistic = GroupGap(gate.attribute, least if isinstance(least, int) else DEFAULT_MIN_SUBJECTS, mean)
    elif gate.attribute:
        statistic = Consistency() if name == "consistency" else MatchedGap()
    elif "risk" in gate.metrics and name.isdecimal():
        statistic = SelectiveAccuracy(int(name) / 100)
    elif gate.dimension == "calibration":
        statistic = CalibrationError() if gate.max is not None else AreaAboveRisk()
    return describe_statistic(statistic)
