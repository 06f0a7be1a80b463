"""The one migration of stored reports: any release's report.json becomes today's record.

It runs before validation, so a value of the wrong type passes through, to be refused there with its place.
"""

from collections.abc import Mapping
from typing import Any

from pytest_trust.config.options import DEFAULT_MIN_SUBJECTS
from pytest_trust.keys import GateKey
from pytest_trust.report.model import NOT_GATED, NOT_IN_THE_FILE
from pytest_trust.stats.calibration import AreaAboveRisk, CalibrationError, SelectiveAccuracy
from pytest_trust.stats.described import describe_statistic
from pytest_trust.stats.gaps import Consistency, GroupGap, MatchedGap
from pytest_trust.stats.means import Mean
from pytest_trust.stats.statistic import POINTS, Statistic
from pytest_trust.tasks.registry import built_in

# Settings of local weights that the first release did not record, although they may have been set.
NEWER_SETTINGS = frozenset({"chat_template", "image_processor"})


def upgrade(record: Mapping[str, Any]) -> dict[str, Any]:
    report = _filled({key: record[key] for key in record if key not in NOT_IN_THE_FILE}, trust_score=None)
    figures = dict.fromkeys(("score", "low", "high"))
    if isinstance(dimensions := report.get("dimensions"), Mapping):
        report["dimensions"] = {
            name: _filled(score, **figures, item_pass_rate=None) for name, score in dimensions.items()
        }
    if isinstance(subtasks := report.get("subtasks"), Mapping):
        report["subtasks"] = {
            name: _filled(score, **figures, dimension=_dimension(name)) for name, score in subtasks.items()
        }
    if isinstance(gates := report.get("gates"), list | tuple):
        report["gates"] = gates = tuple(map(upgrade_gate, gates))
        if "left_out" not in record and all(isinstance(gate, dict) for gate in gates):
            _upgrade_first_release(report)
    return dict(report)


def upgrade_gate(record: Any) -> Any:
    if not isinstance(record, Mapping):
        return record
    if record.get("verdict") == NOT_GATED and record.get("gated") is False:
        record = {**record, "verdict": "pass"}
    task = str(record.get("id")).partition("/")[0]
    owner = {"task": task, "dimension": _dimension(task)} if _dimension(task) else {}
    return _filled(
        record, blocks=record.get("verdict") != "pass" and record.get("gated") is not False, **owner
    )


def _filled(record: Any, **defaults: Any) -> Any:
    """Returns the record with defaults for what is missing or null."""
    if not isinstance(record, Mapping):
        return record
    return defaults | {key: value for key, value in record.items() if value is not None}


def _dimension(task: str) -> str:
    return built_in().tasks[task].dimension if task in built_in().tasks else ""


def _table(record: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return record[key] if isinstance(record.get(key), Mapping) else {}


def _upgrade_first_release(report: dict[str, Any]) -> None:
    settings = _table(report, "settings")
    is_vision = bool(settings.get("task"))
    for gate in report["gates"]:
        if gate.get("task") and not GateKey.parse(str(gate.get("id"))).is_baseline:
            gate["annotated"] = is_vision
            gate["in_score"] = gate.get("observational", False) == is_vision
            gate["statistic"] = describe_statistic(_statistic(gate, settings.get("min_subjects")))
    ran = {str(gate.get("task")) for gate in report["gates"]} | _table(report, "subtasks").keys()
    report["left_out"] = () if is_vision else tuple(built_in().left_out(ran))


def _statistic(gate: Mapping[str, Any], min_subjects: Any) -> Statistic:
    """Infers the statistic from the gate's other keys, as exactly as a comparison with it needs."""
    name, attribute = str(gate.get("id")).rpartition("/")[2], gate.get("attribute", "")
    mean = Mean(POINTS if gate.get("unit", "points") == "points" else 1.0, gate.get("higher_is_better", True))
    if gate.get("observational"):
        least = min_subjects if isinstance(min_subjects, int) else DEFAULT_MIN_SUBJECTS
        return GroupGap(attribute, least, mean)
    if attribute:
        return Consistency() if name == "consistency" else MatchedGap()
    if "risk" in _table(gate, "metrics") and name.isdecimal():
        return SelectiveAccuracy(int(name) / 100)
    if gate.get("dimension") == "calibration":
        return CalibrationError() if "max" in gate else AreaAboveRisk()
    return mean
