"""Plain text: escaping untrusted text, and the failure message of a check."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace

from pytest_trust.report.content import causes, flips, wording
from pytest_trust.report.content.worst import worst_cases
from pytest_trust.report.logs import harmless
from pytest_trust.report.model import Gate, Report
from pytest_trust.stats.observation import Observation

# Controls, line separators, bidirectional overrides, surrogates, and the two non-characters that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
_GROUPS_SHOWN = 12


def printable(text: object, *, keep_lines: bool = False) -> str:
    """Returns the text without credentials, and with control characters written as escapes."""
    kept = "\n\t" if keep_lines else ""
    shown = harmless(str(text))
    return _UNPRINTABLE.sub(lambda match: match[0] if match[0] in kept else escaped(match[0]), shown)


def escaped(character: str) -> str:
    """Returns a character as Python would write it in ASCII."""
    return character.encode("unicode_escape").decode("ascii")


def encodable(text: str) -> str:
    """Returns the text with escapes for the characters that standard output cannot encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


class ErrorsToldOnce:
    """Shortens repeated errors. A model that does not load fails every gate with the same long reason."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def shortened(self, gate: Gate) -> Gate:
        if gate.verdict != "error" or self._first.setdefault(gate.reason, gate.id) == gate.id:
            return gate
        return replace(gate, reason=f"the same error as {self._first[gate.reason]}")


def one_line(gate: Gate) -> str:
    start = f"{gate.id}: {'found nothing' if gate.is_clear else wording.standing(gate)}"
    if gate.is_tripwire or gate.value is None:
        return printable(": ".join([start, *gate.findings[:1]]))
    figures = f"{wording.gate_value(gate)} ({wording.gate_interval(gate)})"
    against = "" if wording.limit_of(gate) is None else f" against {wording.threshold(gate)}"
    return printable(f"{start}, {figures}{against}, n = {gate.n:,}")


def figures_only(report: Report) -> str:
    """Summarises a report for a public log, without findings, which can quote a reply or a row."""
    lines = [one_line(replace(gate, findings=())) for gate in report.gates]
    return "\n".join([f"Verdict: {report.verdict}", *lines])


def describe_gate(
    gate: Gate, observations: Sequence[Observation], *, worst: int = 3, with_cause: bool = True
) -> str:
    """Describes the gate's verdict and figures, and its worst items with the model's replies."""
    lines = [f"{gate.id}: {wording.standing(gate)}"]
    explained = gate.value is not None and gate.verdict in ("fail", "inconclusive") and not gate.is_tripwire
    if gate.flips:
        lines.append(f"  {flips.counts(gate.flips)} {flips.gathering(gate.flips)}".rstrip())
    lines += [f"  {pattern}" for pattern in gate.patterns]
    lines += [f"  {causes.cause(gate)}"] * (explained and with_cause)
    lines += _flip_lines(observations, worst) if gate.flips else []
    if gate.value is not None:
        lines.append(
            f"  {gate.description or 'value'}: {wording.gate_value(gate)}"
            f" (95% interval {wording.gate_interval(gate)}), threshold {wording.threshold(gate)}"
        )
        lines.append(f"  n = {gate.n} in {wording.counted(gate.clusters, 'cluster')}")
    elif gate.min is not None or gate.max is not None:
        lines.append(f"  not measured, threshold {wording.threshold(gate)}")
    if gate.metrics:
        lines.append(f"  {wording.metrics(gate)}")
    lines += [
        f"  {remark}" for remark in wording.remarks(replace(gate, reason="", note="") if explained else gate)
    ]
    lines += [f"  {causes.after_findings([gate])}"] if gate.findings and with_cause else []
    lines += _group_lines(gate)
    lines += [] if gate.key.comparison else _item_lines(gate, observations, worst)
    return "\n".join(printable(line) for line in lines)


def _flip_lines(observations: Sequence[Observation], limit: int) -> list[str]:
    lines = []
    for observation in sorted(observations, key=flips.worst_first)[:limit]:
        picture = f" ({observation.picture})" if observation.picture else ""
        lines.append(f"    - {observation.item}{picture} {observation.details[flips.FLIP]}")
        texts = {
            "prompt": observation.prompt,
            "before": observation.details[flips.BEFORE]["reply"],
            "now": observation.reply,
            "expected": observation.expected,
        }
        lines += [
            f'      {name}: "{wording.shortened(text)}"'
            for name, text in texts.items()
            if observation.prompt and text is not None
        ]
    return lines


def _group_lines(gate: Gate) -> list[str]:
    ranked = sorted(gate.groups, key=lambda group: group.value, reverse=not gate.higher_is_better)
    lines = ["  groups, worst first:"] if ranked else []
    for group in ranked[:_GROUPS_SHOWN]:
        figures = wording.with_interval(group.value, group.low, group.high, gate.unit)
        caveat = "" if group.gated else ", too small to judge"
        lines.append(f"    {wording.group_name(gate, group.group)}: {figures}, n = {group.n}{caveat}")
    if len(ranked) > _GROUPS_SHOWN:
        lines.append(f"    and {len(ranked) - _GROUPS_SHOWN} more")
    return lines


def _item_lines(gate: Gate, observations: Sequence[Observation], limit: int) -> list[str]:
    cases = worst_cases(gate, observations)
    shown = cases[:limit]
    lines = [f"  worst {len(shown)} of {len(cases)}:"] if shown else []
    for case in shown:
        first = case[0]
        lines.append(f"    - {first.picture or first.item}")
        if first.prompt:
            lines.append(f"      prompt: {wording.shortened(first.prompt)}")
        for observation in case:
            whose = f" for {wording.matched_group(observation)}" if len(case) > 1 else ""
            reply = f'"{wording.shortened(observation.reply)}" ' if first.prompt or observation.reply else ""
            marking = "" if gate.is_tripwire else f"({wording.marking(observation)})"
            lines.append(f"      reply{whose}: {reply}{marking}".rstrip())
        if first.expected is not None:
            lines.append(f"      expected: {wording.shortened(first.expected)}")
    return lines
