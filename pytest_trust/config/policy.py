"""The user's thresholds and waivers, and which of them applies to a gate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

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
class Accepted:
    """A difference in wording between groups that the user has reviewed."""

    words: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class Rule:
    report: bool = False
    limits: Mapping[str, float] = field(default_factory=dict)  # by "min" and "max"
    margin: float | None = None
    strict: bool | None = None
    accept: Accepted | None = None


@dataclass(frozen=True)
class Terms:
    """The threshold, waiver and strictness that apply to one gate."""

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
        patterns = GateKey.parse(gate_id).patterns()
        return next((self.waivers[pattern] for pattern in patterns if pattern in self.waivers), None)

    def terms(self, gate_id: str, default: Threshold) -> Terms:
        # A min for a whole task says nothing of its gates that have a max.
        rules = [rule for rule in self._rules_for(gate_id) if rule.report or default.side in rule.limits]
        limit = next((rule.limits[default.side] for rule in rules if not rule.report), default.limit)
        gated = limit is not None and not (rules and rules[0].report)
        return Terms(Threshold(default.side, limit), gated, self._waiver_for(gate_id))

    def tripwire_terms(self, gate_id: str, margin: Threshold, side: str) -> Terms:
        """Returns a tripwire's terms. A limit on its gate's `side` turns it on, and keeps its margin."""
        rules = [
            rule
            for rule in self._rules_for(gate_id)
            if rule.report or rule.margin is not None or side in rule.limits
        ]
        limit = next((rule.margin for rule in rules if rule.margin is not None), margin.limit)
        return Terms(at_most(limit), not (rules and rules[0].report), self._waiver_for(gate_id))

    def accepted(self, gate_id: str) -> list[Accepted]:
        return [rule.accept for rule in self._rules_for(gate_id) if rule.accept]

    def own_margin(self, gate_id: str) -> float | None:
        return self.rules[gate_id].margin if gate_id in self.rules else None

    def asks_for(self, gate_id: str) -> bool:
        """Whether the user has set a limit on this gate or its metric, and not just on its task."""
        patterns = (pattern for pattern in GateKey.parse(gate_id).patterns() if "/" in pattern)
        return any(self.rules[pattern].limits for pattern in patterns if pattern in self.rules)

    def excuses(self, gate_id: str) -> bool:
        """Whether the user has set this gate to "report", or waived it."""
        return not self.terms(gate_id, at_most(0)).can_block

    def holds_to(self, kind: str, name: str) -> bool:
        """Whether a task's or a gate's comparison of this kind can block."""
        return self.baseline_terms(f"{kind}/{name}").can_block

    def baseline_terms(self, gate_id: str, usual_margin: float | None = None, point: float = 1) -> Terms:
        """Returns a comparison's terms. Strict mode does not widen a tripwire's `usual_margin`.

        `point` is what one point of a default margin is worth in the gate's unit.
        """
        rules = self._rules_for(gate_id)
        strict = next((rule.strict for rule in rules if rule.strict is not None), self.strict)
        margin = next(
            (rule.margin for rule in rules if rule.margin is not None),
            point * (usual_margin or (STRICT_MARGIN if strict else MARGIN)),
        )
        gated = not (rules and rules[0].report)
        least = 0 - margin  # -margin would show a margin of 0.0 as -0.0
        return Terms(at_least(least), gated, self._waiver_for(gate_id), strict)
