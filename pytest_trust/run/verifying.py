"""Whether a stored report follows from its own figures and observations."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pytest_trust.config.policy import Threshold, is_baseline, is_comparison
from pytest_trust.errors import TrustError
from pytest_trust.report.content import wording
from pytest_trust.report.content.flips import KINDS
from pytest_trust.report.model import TEST, Gate, Report
from pytest_trust.resources import installed
from pytest_trust.run.assemble import run_verdict
from pytest_trust.run.comparing import baseline
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.audit import recorded_estimate
from pytest_trust.stats.anytime import Looks, anytime_estimate
from pytest_trust.stats.described import statistic_from
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.paired import paired_change
from pytest_trust.stats.statistic import Estimate, NotMeasurable

_ROUNDING = 1e-3


def _near(one: float | None, other: float) -> bool:
    return one is not None and math.isclose(one, other, abs_tol=_ROUNDING)


def _as_stored(gate: Gate) -> Estimate | None:
    if gate.value is None or gate.low is None or gate.high is None:
        return None
    return Estimate(gate.value, gate.low, gate.high, gate.n, gate.clusters or verdicts.FEWEST_CLUSTERS)


def recomputed(report: Report, gate: Gate, earlier: Report | None = None) -> Estimate | None:
    """The gate's figures from the observations. None where they do not tell."""
    observations = report.observations.get(gate.series)
    if not observations or gate.is_tripwire or not gate.statistic or gate.value is None:
        return None
    with suppress(NotMeasurable):
        if is_baseline(gate.id):
            return _change(gate, observations, earlier)
        statistic = statistic_from(gate.statistic)
        if gate.audit:
            return recorded_estimate(gate, statistic, observations) if "labels" in gate.audit else None
        if not gate.stopped_at:
            return statistic.estimate(observations)
        if gate.looks:
            looks = Looks.from_record(gate.looks, observations)
            return anytime_estimate(
                statistic, [each for each in observations if each.cluster in looks.order], looks
            )
    return None


def _change(gate: Gate, after: Sequence[Observation], earlier: Report | None) -> Estimate | None:
    """Replies that were read again for the comparison are not in the baseline's file."""
    old = next(
        (each for each in (earlier.gates if earlier else ()) if f"baseline/{each.id}" == gate.id), None
    )
    if not earlier or not old or old.scoring_version != gate.statistic["scoring"]:
        return None
    before = earlier.observations.get(old.series, ())
    return paired_change(statistic_from(gate.statistic["of"]), before, after, scale=baseline.scale_of(gate))


def _possible_verdicts(gate: Gate) -> set[str]:
    """Those that its own figures allow."""
    if gate.is_tripwire:
        return {"fail"} if gate.findings else {"pass", "inconclusive", "error"}
    estimate, limit = _as_stored(gate), wording.limit_of(gate)
    others = {"fail", "inconclusive", "error"}
    if gate.kind == TEST and gate.value == gate.min:
        return {"pass"}
    if estimate is None or gate.unfinished:
        return others
    if limit is None:
        return {"pass", *(others if gate.control else ())}
    threshold = Threshold("min" if gate.min is not None else "max", limit)
    if is_baseline(gate.id) and not gate.statistic.get("strict"):
        if "corrected_high" not in gate.statistic:
            return {"pass", *others}
        own = baseline.judged(estimate, gate.statistic["corrected_high"], threshold)[0]
    else:
        own = verdicts.decide(estimate, threshold, gate.unit)[0]
    if gate.control and not gate.control.holds:
        return {"fail"} if own == "fail" else {"fail", "inconclusive"}
    return {own, *(["inconclusive"] if is_comparison(gate.id) and not gate.gated else [])}


def _of_gate(report: Report, gate: Gate, earlier: Report | None, *, exact: bool) -> Iterator[str]:
    stored, warn = _as_stored(gate), report.settings.get("inconclusive") == "warn"
    if gate.verdict not in _possible_verdicts(gate):
        figures = f"{wording.gate_interval(gate)} against {wording.threshold(gate)}"
        grounds = "its findings" if gate.is_tripwire else figures
        yield f"its verdict is {gate.verdict}, which does not follow from {grounds}"
    must_block = gate.verdict != "pass" and verdicts.counts(gate)
    if gate.blocks != must_block and not (must_block and warn and gate.verdict == "inconclusive"):
        yield f"it is marked as {'' if gate.blocks else 'not '}blocking, with the verdict {gate.verdict}"
    if stored and (again := recomputed(report, gate, earlier)):
        ends = _near(gate.low, again.low) and _near(gate.high, again.high)
        if not _near(gate.value, again.value) or (exact and not ends):
            shown = (
                wording.with_interval(each.value, each.low, each.high, gate.unit) for each in (stored, again)
            )
            yield "it reads {}, and its observations give {}".format(*shown)
    if stored and gate.flips and is_comparison(gate.id) and not is_baseline(gate.id):
        agreeing = 100 - 100 * sum(gate.flips[kind] for kind in KINDS) / gate.flips["paired"]
        yield from () if _near(gate.value, agreeing) else [f"its flipped items give {agreeing:.1f}"]
    if (control := gate.control) and control.floor is not None and control.low is not None:
        rows = report.observations.get(control.series, ())
        is_wrong = control.holds and control.low <= control.floor - _ROUNDING
        if control.holds and len(rows) == control.n:
            is_wrong |= not _near(control.value, abs(100 * sum(each.score for each in rows) / len(rows)))
        yield from ["its control is marked as holding, and its figures do not show that"] if is_wrong else ()


def contradictions(report: Report, earlier: Report | None = None) -> list[str]:
    """Another version may have other formulas for its intervals, so only its values are held to today's."""
    exact = report.versions.get("pytest-trust") == installed("pytest-trust").get("pytest-trust")
    found = [
        f"{gate.id}: {problem}"
        for gate in report.entries
        for problem in _of_gate(report, gate, earlier, exact=exact)
    ]
    if report.verdict != (verdict := run_verdict(report.entries)):
        found.append(f"the run's verdict is {report.verdict}, and its gates give {verdict}")
    if report.complete and (lost := set(report.selection) - {gate.id for gate in report.entries}):
        found.append(f"{min(lost)} was selected, and is not among its gates")
    return found


def require_consistent(report: Report, source: object) -> Report:
    if found := contradictions(report):
        more = f" (and {len(found) - 1:,} more)" * (len(found) > 1)
        raise TrustError(f"{source} contradicts itself: {found[0]}{more}. See: trust-eval verify")
    return report
