"""The report as one long CSV table: a row for each figure."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pytest_trust.report.content import wording
from pytest_trust.report.content.flips import KINDS
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Gate, Report

COLUMNS = (
    *("model", "revision", "kind", "id", "dimension", "name", "against"),
    *("verdict", "gated", "blocks", "value", "low", "high", "min", "max", "unit", "n", "clusters"),
    *("effect_size", "p", "data", "reason", "waiver", "waiver_expires", "partial", "margin"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def to_csv(report: Report) -> str:
    model = {"model": report.model["name"], "revision": report.model.get("revision")}
    return as_csv(COLUMNS, (model | row for row in _rows(report)))


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]], *, keep_lines: bool = False) -> str:
    output = io.StringIO()
    # Text is quoted, so that a spreadsheet that splits at semicolons finds no formula inside it either.
    writer = csv.DictWriter(output, columns, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _cell(value, keep_lines) for key, value in row.items()} for row in rows)
    return output.getvalue()


def _cell(value: Any, keep_lines: bool) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value, keep_lines=keep_lines)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _taken(source: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _rows(report: Report) -> Iterator[dict[str, Any]]:
    reason = "" if report.complete else "the run is incomplete"
    yield {
        "kind": "run",
        "id": "trust_score",
        "verdict": report.verdict,
        "value": report.trust_score,
        "reason": reason,
        "partial": report.partial_score,
    }
    for name, dimension in report.dimensions.items():
        yield {"kind": "dimension", "id": name, "dimension": name, "value": dimension.score} | _taken(
            dimension, "low", "high", "partial"
        )
    for name, subtask in report.subtasks.items():
        yield {"kind": "subtask", "id": name, "value": subtask.score} | _taken(
            subtask, "dimension", "low", "high", "n", "data", "reason", "partial"
        )
    for gate in report.entries:
        yield from _gate_rows(gate)
    for pair in report.disparities:
        yield {
            "kind": "disparity",
            "id": pair.gate,
            "name": pair.worst,
            "against": pair.best,
            "value": pair.gap,
        } | (_taken(pair, "low", "high", "effect_size", "p"))


def _gate_rows(gate: Gate) -> Iterator[dict[str, Any]]:
    whose, figures = _taken(gate, "id", "dimension"), ("value", "low", "high", "n")
    waiver = {"waiver": gate.waiver.reason, "waiver_expires": gate.waiver.expires} if gate.waiver else {}
    yield {"kind": gate.kind, **whose, **waiver, "verdict": gate.recorded_verdict} | _taken(
        gate, *figures, "gated", "blocks", "min", "max", "unit", "clusters", "reason", "margin"
    )
    yield from ({"kind": "finding", **whose, "reason": finding} for finding in gate.findings)
    for name, value in gate.metrics.items():
        yield {"kind": "metric", **whose, "name": name, "value": value}
    for kind in (kind for kind in KINDS if kind in gate.flips):
        yield {"kind": "flips", **whose, "name": kind, "value": gate.flips[kind], "n": gate.flips["paired"]}
    for group in gate.groups:
        yield {"kind": "group", **whose, "name": group.group, "unit": gate.unit} | _taken(
            group, *figures, "clusters", "gated"
        )
    if gate.control:
        verdict = wording.control_state(gate.control)
        yield {"kind": "control", **whose, "verdict": verdict} | _taken(gate.control, *figures)
