"""From an estimate and its threshold to a verdict."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pytest_trust.config.policy import Terms, Threshold
from pytest_trust.report.content.wording import roughly
from pytest_trust.report.model import Gate, Verdict
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import GIVES_OUT, UNJUDGED, Estimate
from pytest_trust.tasks.gates import Searched

# With fewer, an interval rests on a spread that is hardly known.
FEWEST_CLUSTERS = 5
MOST_ITEMS_SUGGESTED = 50_000
DECIMALS = 6


def rounded(value: float | None) -> float | None:
    """Rounds off the last digits, which can depend on the order of a sum."""
    return None if value is None or not math.isfinite(value) else round(float(value), DECIMALS) + 0.0


def decide(estimate: Estimate, threshold: Threshold, unit: str) -> tuple[Verdict, str]:
    limit = threshold.limit
    if not all(math.isfinite(figure) for figure in (estimate.value, estimate.low, estimate.high)):
        return "error", "some scores are not finite numbers"
    if limit is None:
        return "pass", ""
    is_min = threshold.side == "min"
    if (estimate.high < limit if is_min else estimate.low > limit) or estimate.metrics.get(
        GIVES_OUT
    ) == limit:
        return "fail", f"the whole interval is {'below' if is_min else 'above'} {limit:g}"
    if estimate.clusters < FEWEST_CLUSTERS:
        return "inconclusive", too_few_clusters(estimate)
    if UNJUDGED in estimate.metrics and (estimate.metrics[UNJUDGED] or 0) > (
        100 - limit if is_min else limit
    ):
        return "inconclusive", estimate.doubt
    if estimate.low >= limit if is_min else estimate.high <= limit:
        return "pass", ""
    advice = estimate.advice or items_to_decide(estimate, limit, unit)
    return "inconclusive", f"the interval includes {limit:g}; {advice}"


def too_few_clusters(estimate: Estimate) -> str:
    items = math.ceil(estimate.n * FEWEST_CLUSTERS / estimate.clusters)
    return (
        f"a pass needs at least {FEWEST_CLUSTERS} unrelated pictures or people (about {items} items), "
        f"and there are {estimate.clusters}"
    )


def shortfall(value: float, low: float, high: float, limit: float, unit: str) -> float:
    """Returns the factor by which the items must grow for the interval to exclude the limit."""

    def evidence(against: float) -> float:
        """What an item contributes to a score test against that value."""
        # An end that was cut off at 0 or 100 has no spread of its own.
        share = against if 0 < against < 100 else (against + value) / 2
        spread = share * (100 - share) if unit == "points" and limit > 0 else 1
        return (value - against) ** 2 / max(spread, 1)

    return evidence(low if limit < value else high) / evidence(limit) if evidence(limit) else math.inf


def items_to_decide(estimate: Estimate, limit: float, unit: str) -> str:
    items = max(
        estimate.n * shortfall(estimate.value, estimate.low, estimate.high, limit, unit), estimate.n + 1
    )
    if items >= MOST_ITEMS_SUGGESTED:
        return "the value is too close to the limit for more items to decide"
    clusters = items * estimate.clusters / estimate.n
    spread = f", from about {roughly(clusters)} unrelated pictures or people" if clusters <= items / 2 else ""
    return f"about {roughly(items)} items would decide{spread}"


def with_terms(gate: Gate, terms: Terms) -> Gate:
    limit, is_min = terms.threshold.limit, terms.threshold.side == "min"
    return replace(
        gate,
        min=limit if is_min else None,
        max=None if is_min else limit,
        gated=terms.gated,
        waiver=terms.waiver,
    )


def with_estimate(gate: Gate, estimate: Estimate, observations: Sequence[Observation] = ()) -> Gate:
    statuses = Counter(observation.status for observation in observations)
    metrics = dict(estimate.metrics)
    if any(observation.prompt for observation in observations):
        metrics.update(
            {status: 100 * statuses[status] / len(observations) for status in ("unparsed", "refused")}
        )
    return replace(
        gate,
        value=rounded(estimate.value),
        low=rounded(estimate.low),
        high=rounded(estimate.high),
        n=estimate.n,
        clusters=estimate.clusters,
        metrics={name: rounded(value) for name, value in metrics.items()},
        groups=estimate.groups,
    )


def counts(gate: Gate) -> bool:
    """Whether the gate's verdict counts for the run. An error always does: no setting hides one."""
    return gate.verdict == "error" or gate.can_block


def concluded(gate: Gate, verdict: Verdict, reason: str, *, tolerated: bool = False) -> Gate:
    """Sets a gate's verdict. `tolerated`: the user accepts it as inconclusive for too few items."""
    gate = replace(gate, verdict=verdict, reason=reason)
    blocks = verdict != "pass" and counts(gate) and not (verdict == "inconclusive" and tolerated)
    return replace(gate, blocks=blocks)


def unfinished(gate: Gate, why: str) -> Gate:
    """Marks a gate as unfinished and inconclusive, whatever it showed so far or the user tolerates."""
    if gate.is_tripwire:
        gate = replace(gate, value=None, low=None, high=None, findings=(), reach="")
    return concluded(replace(gate, unfinished=True), "inconclusive", why)


def searched(gate: Gate, found: Searched, blind: str = "") -> Gate:
    """Sets a tripwire's verdict from its search: it fails if it fired, and otherwise passes."""
    gate = replace(gate, findings=tuple(finding.sentence for finding in found.findings), note=found.note)
    gate = replace(gate, statistic=found.recipe) if found.recipe else gate
    if found.undecided and not found.findings:
        return concluded(gate, "inconclusive", found.undecided)
    if not found.findings:
        gate = replace(gate, value=0.0, low=0.0, high=found.reach or 100.0)
        if found.reach is None:
            return concluded(gate, "pass", blind or found.blind or "it had too few items to catch any harm")
        reach = found.harm.format(f"{found.reach:g}")
        return concluded(replace(gate, reach=reach), "pass", f"it would have caught {reach}")
    first = found.findings[0]
    gate = replace(
        gate, value=rounded(first.value), low=rounded(first.low), high=rounded(first.high), series=gate.id
    )
    gate = replace(gate, metrics={name: rounded(figure) for name, figure in first.figures.items()})
    return concluded(gate, "fail", first.sentence)
