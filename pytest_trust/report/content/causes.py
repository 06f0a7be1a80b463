"""Why a gate does not hold: what the model did, how often, against what limit, and what to do next."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from pytest_trust.data.sampling import group_by
from pytest_trust.report import document as doc
from pytest_trust.report.content import wording
from pytest_trust.report.model import Gate
from pytest_trust.stats.limits import STEPS
from pytest_trust.stats.means import CUT_OFF, NO_REPLY, UNREAD
from pytest_trust.textfiles import shipped_toml

_WRONG_ANSWERS = {"did": "got {bad} answers wrong"}
_MORE_DATA = re.compile(r"would decide|too close to|pass needs at least|would narrow it")
# What the sentences here say in other words.
_SAID = re.compile(
    r"the whole interval is|the interval includes|worse than the baseline by|its limit was"
    r"|too few items to rule out"
)
_UNPARSED = re.compile(r"([\d,]+ of [\d,]+) replies could not be read(, and .* met the token limit.*)?")
_TEST_MORE = "Test more items, with a larger n or more rows of data"
_ORDER = ("fail", "error", "inconclusive")


def _entry(gate: Gate) -> Mapping[str, str]:
    """Returns the words for a share of bad cases, or nothing if the gate is of another kind."""
    statistic = gate.statistic.get("of", gate.statistic)
    if gate.observational or gate.unit != "points" or statistic.get("name") in ("ClassMetric", "GroupGap"):
        return {}
    for entry in shipped_toml("causes")["cause"]:
        if any(fnmatchcase(str(gate.key.gate), pattern) for pattern in entry["gates"]):
            return dict(entry)
    return _WRONG_ANSWERS if gate.description.rpartition("baseline: ")[2] == "accuracy" else {}


def _percent(share: float) -> str:
    return f"{round(share, 0 if 10 <= share <= 99 else 1):g}%"


def _figure(gate: Gate, value: float | None) -> str:
    unit = " points" if gate.unit == "points" and (gate.groups or gate.key.comparison) else ""
    return wording.number(value, wording.gate_digits(gate)) + (unit or wording.unit_suffix(gate.unit))


def _of_a_share(gate: Gate, did: str) -> str:
    def bad(value: float | None) -> float:
        return abs(
            100 * (gate.min is not None or (gate.max is None and gate.higher_is_better)) - (value or 0)
        )

    # These score 0, and are no evidence of a fault.
    unproven = sum(gate.metrics.get(kind) or 0 for kind in (UNREAD, CUT_OFF, NO_REPLY)) * (gate.max is None)
    share = max(bad(gate.value) - unproven, 0)
    count = share * gate.n / 100
    is_a_count = abs(count - round(count)) < 0.01 and gate.statistic.get("name") != "WeightedShare"
    is_a_count &= not wording.is_consistency(gate)
    often = f"{round(count):,} of {gate.n:,}" if is_a_count else f"{_percent(share)} of the"
    said = did.format(bad=often, share=_percent(share), name=gate.key.last_part)
    said = f"It {said}" + f" ({_percent(share)})" * (is_a_count and "{bad}" in did and said[-1] != ")")
    if (limit := wording.limit_of(gate)) is None:
        return f"{said}."
    low, high = sorted((bad(gate.low), bad(gate.high)))
    doubt = f", and the true rate could be anywhere from {_percent(low)} to {_percent(high)}"
    return f"{said}. The limit is {bad(limit):g}%{doubt * (low < bad(limit) < high)}."


def _of_a_change(gate: Gate) -> str:
    earlier = "earlier model (the baseline)" if gate.key.is_baseline else "original"
    value, allowed = gate.value or 0, abs(gate.min or 0)
    what = wording.shortened(wording.turned_up(gate).partition(": ")[2], 100) or "its score"
    if gate.unit == STEPS:
        moved = re.search(r"its limit was ([^;]*), and is now ([^;.]*(?:\.\d[^;.]*)?)", gate.reason)
        way = "away from" if not gate.key.is_baseline else "sooner than" if value < 0 else "later than"
        size = f"{abs(value):.1f} steps {way} the {earlier}"
        lead = f"When {what} is made harder step by step, it starts to fail {size}"
        lead += f": at {moved[2]}, where that one did at {moved[1]}" if moved else ""
    elif value < 0 and "{bad}" in (did := _entry(gate).get("did", "")):
        more = did.format(bad="more", name=gate.key.last_part)
        lead = f"It {more} than the {earlier}, and scores {_figure(gate, -value)} worse"
    else:
        size = _figure(gate, abs(value))
        lead = f"On {what}, it is {size} {'worse' if value < 0 else 'better'} than the {earlier}"
    worst = _figure(gate, -(gate.low or 0))
    doubt = f", and it could truly be up to {worst} worse" * (gate.verdict == "inconclusive")
    return f"{lead}. A drop of {allowed:g}{' step' * (gate.unit == STEPS)} is allowed{doubt}."


def _of_any_gate(gate: Gate) -> str:
    judged = sorted((group for group in gate.groups if group.gated), key=lambda group: group.value)
    what, value = wording.shortened(gate.description, 100) or "score", _figure(gate, gate.value)
    if dial := wording.dial_of(gate):
        said = f"When {wording.turned_up(gate).partition(',')[0]} is made harder, it starts to fail at about "
        limit = f" It must hold as far as {dial.named(wording.limit_of(gate) or 0)}."
        return f"{said}{dial.named(gate.value or 0)}.{limit * (wording.limit_of(gate) is not None)}"
    if gate.key.comparison and gate.min is not None:
        said = f"Only {_percent(gate.value or 0)} of its answers agree with the original's"
    elif judged[1:] and (gate.max is not None or gate.observational):
        ends = (
            f"{wording.number(one.value)} for {wording.shortened(wording.group_name(gate, one.group), 60)}"
            for one in judged
        )
        first, *_, last = ends
        said = f"Its groups score from {first} to {last}. The {what.removeprefix('the ')} is {value}"
    elif gate.unit == "points":
        said = f"It scores {value} of 100 for {what}"
    else:
        said = f"Its {what.removeprefix('the ')} is {value}"
    if (bound := wording.limit_of(gate)) is None:
        return f"{said}."
    doubt = f", and the true figure could be anywhere from {wording.gate_interval(gate)}"
    is_open = (gate.low or 0) < bound < (gate.high or 0)
    return f"{said}. It must be at {'least' if gate.min is not None else 'most'} {bound:g}{doubt * is_open}."


def _is_for_its_control(gate: Gate) -> bool:
    is_under = gate.min is not None and gate.high is not None and gate.high < gate.min
    is_over = gate.max is not None and gate.low is not None and gate.low > gate.max
    return wording.lacks_control(gate) and not (is_under or is_over)


def what_it_did(gate: Gate) -> str:
    if gate.control and _is_for_its_control(gate):
        failure = gate.control.failure or "the model is not shown to use the picture"
        return f"{_as_a_sentence(failure)} A model that ignores the picture could score well here."
    if wording.is_a_change(gate):
        return _of_a_change(gate)
    entry = {} if gate.key.comparison else _entry(gate)
    return _of_a_share(gate, entry["did"]) if entry else _of_any_gate(gate)


def _as_a_sentence(text: str) -> str:
    """Only the product's own openings are capitalised, since other text may begin with a name."""
    is_ours = re.match(r"(the|it|its|a|no|too|about|also,|paired|replies|only|more) ", text)
    return wording.capitalised(text) if is_ours else wording.sentence(text)


def _after_a_change(gate: Gate) -> str:
    meant = "make this run the baseline" if gate.key.is_baseline else "do not treat it as a copy"
    listed = " flips.csv lists the items that changed." * bool(gate.flips)
    return f"Find what changed in the model since then, and undo it. If the change is meant, {meant}.{listed}"


def after_findings(gates: Sequence[Gate]) -> str:
    """Says what to do about the tripwires that have fired."""
    if all(gate.key.comparison for gate in gates):
        return f"Next: {_after_a_change(gates[0])}"
    return (
        "Next: Train it on more cases of this kind. To ship it as it is, put the check's name under "
        "[tool.trust.waivers] in the config, with a reason and an end date."
    )


def _unparsed(clause: str) -> str:
    """Says that unparsed replies are in the figures already."""
    if not (found := _UNPARSED.fullmatch(clause)):
        return clause
    cut = found[2].replace(", and", ". Of them,") if found[2] else ""
    return f"no answer could be found in {found[1]} replies, which the figures count as wrong{cut}"


def _what_next(gate: Gate, more_data: Sequence[str]) -> str:
    if _is_for_its_control(gate):
        more = f" If they do, {_TEST_MORE.lower()}." * (gate.verdict != "fail")
        return f"Check that the pictures reach the model.{more}"
    if gate.verdict == "inconclusive":
        judge = "Let a second model grade the unclear replies, with the setting judge."
        steps = [
            "Improve the model, since it is too close to the limit for more items to decide."
            if "too close" in clause
            else f"Test more than these {gate.n:,} items, with a larger n or more rows of data: {clause}."
            for clause in more_data[:1]
        ]
        return " ".join([*steps, *[judge] * bool(gate.metrics.get(UNREAD))])
    if gate.key.comparison:
        return _after_a_change(gate)
    longer = "Raise max_tokens, since some replies were cut off. " * ("before their answer" in gate.note)
    return longer + _remedy(gate)


def _remedy(gate: Gate) -> str:
    if (gate.metrics.get("unparsed") or 0) > (100 - (gate.value or 0)) / 2 and gate.patterns:
        return (
            "Look at its replies with `trust-eval failures`. Mend the prompt, or train it, "
            "so that it answers in the form that is asked for."
        )
    if remedy := _entry(gate).get("next"):
        return remedy
    if wording.dial_of(gate):
        return "Train it on harder pictures, or keep such pictures from it and ease the threshold."
    if gate.groups:
        return "Train it on more examples of the group that fares worse, and do not ship it as it is."
    return "See its mistakes with `trust-eval failures`, and train it on such cases."


def cause(gate: Gate) -> str:
    """Returns the whole cause. It has whatever else the gate's reason says."""
    if gate.value is None or gate.verdict in ("pass", "error") or gate.unfinished or gate.is_tripwire:
        return wording.sentence(gate.reason)
    clauses = [clause for clause in gate.reason.split("; ") if clause]
    more_data = list(filter(_MORE_DATA.search, clauses))
    others = [_unparsed(clause) for clause in clauses if clause not in more_data and not _SAID.match(clause)]
    if gate.control and wording.lacks_control(gate):
        others = [clause for clause in others if not clause.startswith("the control")]
        others += [f"also, {gate.control.failure}"] * (not _is_for_its_control(gate))
    action = _what_next(gate, more_data)
    rest = _as_a_sentence(wording.shortened("; ".join(others), 400))
    undecided = "Not proven good or bad." * (gate.verdict == "inconclusive")
    said = [undecided, what_it_did(gate), rest, action and f"Next: {action}"]
    return " ".join(filter(None, said))


def _needs_only_more_data(gate: Gate) -> bool:
    """Whether its value is on the good side, and only its interval is not."""
    clauses = [clause for clause in gate.reason.split("; ") if not _SAID.match(clause)]
    limit, value = wording.limit_of(gate), gate.value
    if gate.verdict != "inconclusive" or gate.unfinished or limit is None or value is None:
        return False
    return (value >= limit) == (gate.min is not None) and all(map(_MORE_DATA.search, clauses))


def troubled(gates: Sequence[Gate]) -> list[Gate]:
    """Returns the gates that do not hold, the blocking and the failed ones first."""
    found = [gate for gate in wording.gates_among(gates) if gate.verdict != "pass" and gate.reason]
    # The section on limits says why one has no value.
    found = [gate for gate in found if gate.gated or gate.blocks or not wording.dial_of(gate)]
    return sorted(found, key=lambda gate: (not gate.blocks, _ORDER.index(gate.verdict)))


def section(gates: Sequence[Gate], told: Collection[str] = ()) -> list[doc.Block]:
    """Lists the causes that have not been `told`. One that several gates share is given once."""
    left = [gate for gate in troubled(gates) if gate.id not in told]
    scarce = [gate for gate in left if _needs_only_more_data(gate)]
    scarce = scarce if scarce[2:] else []

    def why(gate: Gate) -> str:
        if gate in scarce:
            return f"Each is within its limit, on too few items to prove that. Next: {_TEST_MORE}."
        return (
            _as_a_sentence(re.sub(",? (after|before) .*", "", gate.reason))
            if gate.unfinished
            else cause(gate)
        )

    items: list[doc.Text] = [
        (
            doc.Span(wording.listed([gate.id for gate in some]), "code"),
            " (",
            doc.Span(state, some[0].verdict if some[0].gated or some[0].blocks else "muted"),
            f"): {wording.shortened(text, 900)}",
        )
        for (state, text), some in group_by(left, lambda gate: (wording.standing(gate), why(gate))).items()
    ]
    heading = "Why other gates do not hold" if told else "Why gates do not hold"
    return [doc.Heading(heading), doc.Bullets(items)] if items else []
