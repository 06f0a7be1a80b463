"""How figures and gates are put into words, the same in every rendering."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import cast

from pytest_trust.data.columns import BLANK
from pytest_trust.data.people.labels import label_order, plain_label
from pytest_trust.report.document import Span
from pytest_trust.report.model import ControlResult, Gate
from pytest_trust.stats.calibration import AreaAboveRisk, CalibrationError, SelectiveAccuracy
from pytest_trust.stats.described import statistic_from
from pytest_trust.stats.gaps import Consistency
from pytest_trust.stats.groups import CROSSED, MATCHED
from pytest_trust.stats.limits import STEPS, Limit
from pytest_trust.stats.observation import Observation

ABSENT = "n/a"
BASELINE_RULE = (
    "Paired item by item; positive is better. Unless it is strict, a baseline gate fails only on a drop that"
    " is both beyond its margin and significant, allowing for the number of gates."
)
FEWEST_SHOWN = 5  # the mean of fewer subjects would come close to giving one person's score
_BAND = re.compile(r"(under )?(-?\d+(?:\.\d+)?)(?: to .*| and over)?")
_ON_RATIOS = ("error_ratios", "more_false_matches")  # the searches whose margin is a factor
_MOST_DIGITS, _MOST_LINES = 5, 10


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def roughly(count: float) -> str:
    step = 10 ** max(int(math.log10(count)) - 1, 0)
    return f"{math.ceil(count / step) * step:,}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def listed(names: Sequence[str], limit: int = 6) -> str:
    """Joins names as `a, b and c`, or gives the first few and how many more."""
    shown = list(names) if len(names) <= limit else [*names[: limit - 1], f"{len(names) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def shortened(text: str, limit: int = 300) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... [{len(text) - limit:,} more characters]"


def lines(text: str) -> tuple[str | Span, ...]:
    first, *rest = text.split("\n", _MOST_LINES - 1)
    return (first, *(Span(line, "line") for line in rest))


def sentence(text: str) -> str:
    """Ends the text as a sentence. Its first letter stays, since it may begin a name."""
    text = text.strip()
    return text if not text or text[-1] in ".?!" else f"{text}."


def capitalised(text: str) -> str:
    return sentence(text[:1].upper() + text[1:])


def usual_digits(unit: str) -> int:
    return {"points": 1, "dB": 1, "per 1,000": 2, STEPS: 1}.get(unit, 3)


def number(value: float | None, digits: int = 1, *, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return ABSENT
    if digits == 3 and 0 < abs(value) < 0.001:  # the data's own unit can be that large
        digits = 6
    rounded = round(value, digits) + 0.0  # adding zero turns -0.0 into 0.0
    return f"{rounded:{'+' if signed and rounded else ''}.{digits}f}"


def interval(low: float | None, high: float | None, digits: int = 1, *, signed: bool = False) -> str:
    if low is None or high is None:
        return ABSENT
    return f"{number(low, digits, signed=signed)} to {number(high, digits, signed=signed)}"


def with_interval(
    value: float | None, low: float | None, high: float | None, unit: str = "points", *, signed: bool = False
) -> str:
    digits = usual_digits(unit)
    shown = number(value, digits, signed=signed)
    return shown if None in (value, low, high) else f"{shown} ({interval(low, high, digits, signed=signed)})"


def unit_suffix(unit: str) -> str:
    return "" if unit in ("points", "") else f" {unit}"


def is_consistency(gate: Gate) -> bool:
    return gate.statistic.get("name") == Consistency.__name__


def is_on_matched_sets(gate: Gate) -> bool:
    return gate.attribute == MATCHED and not gate.observational


def is_on_confidence(gate: Gate) -> bool:
    kinds = (SelectiveAccuracy, AreaAboveRisk, CalibrationError)
    return gate.statistic.get("name") in [kind.__name__ for kind in kinds]


def dial_of(gate: Gate) -> Limit | None:
    """Returns the gate's statistic, if it is a limit on a dial."""
    is_a_limit = gate.statistic.get("name") == Limit.__name__ and not gate.is_tripwire
    return cast(Limit, statistic_from(gate.statistic)) if is_a_limit else None


def turned_up(gate: Gate) -> str:
    """Returns what a limit's dial sets."""
    return gate.description.partition(", where")[0]


def limit_found(gate: Gate) -> str:
    dial = dial_of(gate)
    if dial is None or gate.value is None:
        return "not started"
    return f"{'beyond ' * (gate.value == dial.settings[-1])}{dial.named(gate.value)}"


def gates_among(entries: Iterable[Gate]) -> list[Gate]:
    return [entry for entry in entries if not entry.is_tripwire]


def tripwires_among(entries: Iterable[Gate]) -> list[Gate]:
    return [entry for entry in entries if entry.is_tripwire]


def marked(figure: str, partial: bool) -> str:
    return f"{figure} (partial)" if partial and figure != ABSENT else figure


def lacks_control(gate: Gate) -> bool:
    return gate.control is not None and not gate.control.holds and not gate.control.unfinished


def control_state(control: ControlResult) -> str:
    return "holds" if control.holds else "not asked to the end" if control.unfinished else "does not hold"


def limit_of(gate: Gate) -> float | None:
    return gate.min if gate.min is not None else gate.max


def gate_digits(gate: Gate) -> int:
    """Returns enough digits that no figure seems to be on the threshold, or past it, when it is not."""
    digits, limit = usual_digits(gate.unit), limit_of(gate)
    if dial := dial_of(gate):
        digits = max(len(f"{setting:g}".partition(".")[2]) for setting in (*dial.settings, 0.1))
    if limit is None:
        return digits
    figures = [figure for figure in (gate.value, gate.low, gate.high) if figure not in (None, limit)]
    while digits < _MOST_DIGITS and any(
        (round(figure, digits) - limit) * (figure - limit) <= 0 for figure in figures if figure is not None
    ):
        digits += 1
    return digits


def is_a_change(gate: Gate) -> bool:
    return gate.key.is_baseline or gate.unit == STEPS


def gate_value(gate: Gate) -> str:
    if gate.value is None:
        return ABSENT
    return number(gate.value, gate_digits(gate), signed=is_a_change(gate)) + unit_suffix(gate.unit)


def gate_interval(gate: Gate) -> str:
    return interval(gate.low, gate.high, gate_digits(gate), signed=is_a_change(gate))


def threshold(gate: Gate) -> str:
    limits = [
        f"{side} {limit:g}" for side, limit in (("min", gate.min), ("max", gate.max)) if limit is not None
    ]
    return ", ".join(limits) or ("none" if gate.margin is None else f"margin {gate.margin:g}")


def margin_of(gate: Gate) -> str:
    """Returns a sentence on how much a tripwire allows, unless that is nothing."""
    unit = "times" if gate.statistic.get("name") in _ON_RATIOS else gate.unit
    amount = "1 point" if (gate.margin, unit) == (1, "points") else f"{gate.margin or 0:g} {unit}".strip()
    return f"The limit is {amount}." if gate.margin else ""


def is_waived(gate: Gate) -> bool:
    return gate.waiver is not None and not gate.waiver.expired and gate.verdict != "pass" and not gate.blocks


def standing(gate: Gate) -> str:
    """Returns the gate's verdict in words, with why it does not block where that needs saying."""
    if gate.is_tripwire and gate.verdict in ("pass", "fail"):
        state = "fired" if gate.verdict == "fail" else "clear" if gate.reach else "blind"
        return state + (
            "" if gate.verdict == "pass" or gate.blocks else ", waived" if is_waived(gate) else ", not gated"
        )
    if not gate.gated and not gate.blocks:
        unjudged = gate.verdict == "pass" and limit_of(gate) is None
        return "not gated" if unjudged else f"{gate.verdict}, not gated"
    if is_waived(gate):
        return f"{gate.verdict}, waived"
    if gate.verdict != "pass" and not gate.blocks:
        return f"{gate.verdict}, warning"
    return gate.verdict


def metrics(gate: Gate) -> str:
    digits = usual_digits(gate.unit)
    return ", ".join(
        f"{name} {f'{value:,}' if isinstance(value, int) else number(value, digits)}"
        for name, value in gate.metrics.items()
    )


def audit_of(gate: Gate) -> str:
    audit = gate.audit
    unknown = (
        f" Another {audit['unknown']:,} have no label, and count against each end."
        if audit.get("unknown")
        else ""
    )
    return (
        f"Audited: labels for {counted(audit.get('labelled', 0), 'item')} "
        f"changed {counted(audit.get('changed', 0), 'score')}, "
        f"and the value from {number(audit.get('before'))} to {number(gate.value)}.{unknown}"
    )


def reading_of(gate: Gate) -> str:
    """Returns a few words on how well a gate's replies are parsed, for right answers or privacy."""
    if gate.audit:
        return "corrected by an audit"
    return (
        "; ".join(reader.get("brief", "") for reader in gate.readers) if "to_decide" in gate.scoring else ""
    )


def remarks(gate: Gate) -> list[str]:
    """Returns the sentences that a reader needs about one gate beyond its figures."""
    note = "" if gate.note in gate.reason else gate.note[:1].upper() + gate.note[1:]
    said = [sentence(text) for text in (*(gate.findings or [gate.reason]), note) if text]
    if lacks_control(gate) and "control" not in gate.reason:
        said.append("Its control does not hold.")
    said += [audit_of(gate)] if gate.audit else []
    said += filter(None, [gate.adjustment, gate.linked])
    if gate.stopped_at is not None and not gate.unfinished:
        said.append(f"Stopped early, after {100 * gate.stopped_at:.3g}% of its sample.")
    if gate.waiver and gate.waiver.reason not in gate.reason:
        state = "The waiver expired on" if gate.waiver.expired else "Waived until"
        said.append(f"{state} {gate.waiver.expires}: {sentence(gate.waiver.reason)}")
    return said


def group_name(gate: Gate | None, label: str) -> str:
    """Decodes FHIBE's labels, such as "0. [102, 78, 65]" for Fitzpatrick VI. Others stay as they are."""
    if gate is None or not gate.annotated:
        return label
    return CROSSED.join(map(plain_label, label.split(CROSSED)))


def group_order(label: str) -> list[tuple[int, float, str]]:
    """Sorts FHIBE's labels by their index, bands and numbers by size, and the rest as text."""

    def order(part: str) -> tuple[int, float, str]:
        if not (band := _BAND.fullmatch(part)):
            return label_order(part) if part != BLANK else (2, 0, "")
        return 0, -math.inf if band[1] else float(band[2]), ""

    return list(map(order, label.split(CROSSED)))


def matched_group(observation: Observation) -> str:
    return ", ".join(observation.groups.get(MATCHED, ())) or observation.item


def marking(observation: Observation) -> str:
    """Says how a reply was parsed and scored."""
    parts = [] if observation.status == "ok" else [observation.status]
    if observation.answer not in (None, observation.reply) and not (observation.matched_set and parts):
        parts.append(f"read as {shortened(str(observation.answer), 60)}")
    if (rule := observation.details.get("rule")) not in (None, "exact", observation.answer):
        parts.append(shortened(str(rule), 120))
    if observation.confidence is not None:
        parts.append(f"confidence {observation.confidence:.2f}")
    return ", ".join([*parts, f"score {observation.score:.3g}"])
