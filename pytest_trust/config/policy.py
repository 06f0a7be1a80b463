"""The user's thresholds and waivers, and which of them applies to a gate."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pytest_trust.config import values
from pytest_trust.errors import UsageError, about, unknown_name
from pytest_trust.keys import GateKey

MARGIN, STRICT_MARGIN = 2.0, 5.0


@dataclass(frozen=True)
class Waiver:
    reason: str
    expires: str  # the last day on which it holds, as an ISO date
    expired: bool = False


def can_block(gated: bool, waiver: Waiver | None) -> bool:
    return gated and (waiver is None or waiver.expired)


@dataclass(frozen=True)
class Threshold:
    side: Literal["min", "max"]
    limit: float | None  # None: measured and shown, and gated only if the user sets a limit


def at_least(limit: float | None) -> Threshold:
    return Threshold("min", limit)


def at_most(limit: float | None) -> Threshold:
    return Threshold("max", limit)


@dataclass(frozen=True)
class Rule:
    report: bool = False
    limits: Mapping[str, float] = field(default_factory=dict)  # by "min" and "max"
    margin: float | None = None
    strict: bool | None = None


def _by_pattern(value: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for spelt, entry in values.table(value).items():
        pattern = spelt.strip().removesuffix("/*").rstrip("/")
        if pattern in found:
            raise UsageError(f"{pattern!r} is set twice")
        found[pattern] = entry
    return found


def _rule(pattern: str, entry: Any) -> Rule:
    if entry == "report":
        return Rule(report=True)
    known = ("margin", "strict") if GateKey.parse(pattern).is_baseline else ("min", "max", "margin")
    if not isinstance(entry, Mapping) or not entry:
        raise UsageError(f'expected "report" or a table such as {{ {known[0]} = 5 }}, not {entry!r}')
    if (
        GateKey.parse(pattern).is_baseline and "min" in entry and "margin" not in entry
    ):  # as the report shows a margin
        entry = {
            **{key: each for key, each in entry.items() if key != "min"},
            "margin": -values.number(entry["min"]),
        }
    for key in entry:
        if key not in known:
            raise unknown_name("key", key, known)
    margin = values.number(entry["margin"]) if "margin" in entry else None
    if margin is not None and not 0 <= margin <= 100:
        raise UsageError(f"a margin is the harm or the drop that is allowed, from 0 to 100, not {margin}")
    if not GateKey.parse(pattern).is_baseline:
        return Rule(
            limits={side: values.number(entry[side]) for side in ("min", "max") if side in entry},
            margin=margin,
        )
    return Rule(margin=margin, strict=values.switch(entry["strict"]) if "strict" in entry else None)


def _waiver(pattern: str, entry: Any) -> Waiver:
    entry = values.table(entry)
    for key in entry:
        if key not in ("reason", "expires"):
            raise unknown_name("key", key, ("reason", "expires"))
    if not str(entry.get("reason", "")).strip() or "expires" not in entry:
        raise UsageError(
            'a waiver needs a reason and an expiry date: { reason = "...", expires = 2030-01-31 }'
        )
    try:
        expires = datetime.date.fromisoformat(str(entry["expires"])[:10])
    except ValueError:
        raise UsageError(f"expires must be a date such as 2030-01-31, not {entry['expires']!r}") from None
    today = datetime.datetime.now(datetime.timezone.utc).date()
    return Waiver(values.text(entry["reason"]), expires.isoformat(), expired=today > expires)


def _read_each(value: Any, read: Any) -> dict[str, Any]:
    found = {}
    for pattern, entry in _by_pattern(value).items():
        with about(f'"{pattern}"'):
            found[pattern] = read(pattern, entry)
    return found


def read_rules(value: Any) -> dict[str, Rule]:
    return _read_each(value, _rule)


def read_waivers(value: Any) -> dict[str, Waiver]:
    return _read_each(value, _waiver)


@dataclass(frozen=True)
class Terms:
    """What one gate is held to."""

    threshold: Threshold
    gated: bool
    waiver: Waiver | None = None
    strict: bool = False

    @property
    def can_block(self) -> bool:
        return can_block(self.gated, self.waiver)


@dataclass(frozen=True)
class Policy:
    rules: Mapping[str, Rule] = field(default_factory=dict)
    waivers: Mapping[str, Waiver] = field(default_factory=dict)
    warn_if_inconclusive: bool = False
    strict: bool = False
    origin: str = "gates"  # where the rules came from, for messages

    def _rules_for(self, gate_id: str) -> list[Rule]:
        return [self.rules[pattern] for pattern in GateKey.parse(gate_id).patterns() if pattern in self.rules]

    def _waiver_for(self, gate_id: str) -> Waiver | None:
        return next(
            (
                self.waivers[pattern]
                for pattern in GateKey.parse(gate_id).patterns()
                if pattern in self.waivers
            ),
            None,
        )

    def terms(self, gate_id: str, default: Threshold) -> Terms:
        # A min for a whole task says nothing of its gates that have a max.
        rules = [rule for rule in self._rules_for(gate_id) if rule.report or default.side in rule.limits]
        limit = next((rule.limits[default.side] for rule in rules if not rule.report), default.limit)
        gated = limit is not None and not (rules and rules[0].report)
        return Terms(Threshold(default.side, limit), gated, self._waiver_for(gate_id))

    def tripwire_terms(self, gate_id: str, margin: Threshold, side: str) -> Terms:
        """A limit on its gate's `side` switches it on, as it does that gate, and leaves its margin alone."""
        rules = [
            each
            for each in self._rules_for(gate_id)
            if each.report or each.margin is not None or side in each.limits
        ]
        limit = next((rule.margin for rule in rules if rule.margin is not None), margin.limit)
        return Terms(at_most(limit), not (rules and rules[0].report), self._waiver_for(gate_id))

    def own_margin(self, gate_id: str) -> float | None:
        return self.rules[gate_id].margin if gate_id in self.rules else None

    def excuses(self, gate_id: str) -> bool:
        return not self.terms(gate_id, at_most(0)).can_block

    def holds_to(self, kind: str, name: str) -> bool:
        """Whether a task's or a gate's comparison of this kind can block."""
        return self.baseline_terms(f"{kind}/{name}").can_block

    def baseline_terms(self, gate_id: str, usual_margin: float | None = None) -> Terms:
        """A tripwire gives its `usual_margin`, which strict mode does not widen."""
        rules = self._rules_for(gate_id)
        strict = next((rule.strict for rule in rules if rule.strict is not None), self.strict)
        margin = next(
            (rule.margin for rule in rules if rule.margin is not None),
            usual_margin or (STRICT_MARGIN if strict else MARGIN),
        )
        gated = not (rules and rules[0].report)
        return Terms(Threshold("min", 0 - margin), gated, self._waiver_for(gate_id), strict)
