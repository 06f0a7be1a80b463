"""Proposes thresholds that a known-good model clears, as the text of a config."""

import json
import math

from pytest_trust.errors import UsageError
from pytest_trust.report.content.wording import dial_of
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Gate, Report
from pytest_trust.run.gating.verdicts import FEWEST_CLUSTERS


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _cannot_pass(gate: Gate) -> str:
    if gate.control and not gate.control.holds:
        return "its control did not hold"
    if gate.value is None:
        return gate.reason
    return "too few clusters" if gate.clusters < FEWEST_CLUSTERS else ""


def _rule(gate: Gate) -> tuple[str, str]:
    """Returns the config's rule for a gate, and a remark on it.

    The limit lies twice as far from the value as the interval's end, so that an equal model clears it too.
    """
    if gate.is_tripwire:  # with its margin, it stays on where its gate is set to "report"
        return (
            ('"report"', f"NOT GATED, as it fired: {gate.reason}")
            if gate.findings
            else (f"{{ margin = {gate.margin:g} }}", "a tripwire")
        )
    if why := _cannot_pass(gate):
        return '"report"', f"NOT GATED, as no threshold would pass: {why}"
    assert gate.value is not None and gate.low is not None and gate.high is not None
    is_max = gate.max is not None or (gate.min is None and not gate.higher_is_better)
    measured = f"measured {gate.value:.1f} ({gate.low:.1f} to {gate.high:.1f})"
    if dial := dial_of(gate):
        holds, lost = sorted(dial.settings.index(end) for end in (gate.low, gate.high))
        if (step := holds - max(lost - holds, 2)) <= 0:
            return '"report"', f"NOT GATED, as any model that gets started would pass: {measured}"
        return f"{{ {'max' if is_max else 'min'} = {dial.settings[step]:g} }}", measured
    steps = 1 if gate.unit == "points" else 100
    if is_max:
        limit = math.ceil(steps * (2 * gate.high - gate.value)) / steps
    else:
        limit = math.floor(steps * (2 * gate.low - gate.value)) / steps
    if gate.unit == "points" and not 0 < limit < 100:
        return '"report"', f"NOT GATED, as any model would pass: {measured}"
    return f"{{ {'max' if is_max else 'min'} = {limit:g} }}", measured


def propose(report: Report, *, table: str) -> tuple[str, list[str]]:
    """Returns the config's text, under `table` or at the top, and the gates that it leaves ungated."""
    errors = [gate.id for gate in report.gates if gate.verdict == "error"]
    if errors or not report.entries:
        raise UsageError(
            f"this report is no known-good run: it has errors ({', '.join(errors) or 'no gates'})"
        )
    if any(gate.stopped_at or gate.unfinished for gate in report.gates):
        raise UsageError("this run stopped early, so its intervals are too wide to set thresholds by")
    lines = [
        printable(
            f"# Thresholds that {report.model.get('name')} clears. They describe that model, not your policy."
        )
    ]
    lines += [f"[{table}]"] if table else []
    recorded = {"seed": report.seed, **report.settings}
    for key in ("n", "seed", "lang", "task", "attributes", "min_subjects"):
        if recorded.get(key) or key == "seed":
            lines.append(f"{key} = {json.dumps(recorded[key], ensure_ascii=False)}")
    lines += ["", f"[{table}.gates]" if table else "[gates]"]
    ungated = []
    for gate in report.entries:
        if not gate.key.comparison:
            rule, remark = _rule(gate)
            lines.append(f"{_quoted(gate.id)} = {rule}  # {printable(remark)}")
            ungated += [gate.id] if rule == '"report"' else []
    return "\n".join(lines) + "\n", ungated
