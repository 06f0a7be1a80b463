"""Whether a stored report follows from its own figures and observations."""

from collections.abc import Iterator

from pytest_trust.errors import TrustError
from pytest_trust.report.model import Gate, Report
from pytest_trust.resources import installed
from pytest_trust.run.assemble import run_verdict
from pytest_trust.run.comparing.baseline import BaselineCheck
from pytest_trust.run.comparing.same_as import SameAsCheck
from pytest_trust.run.comparing.tripwires import BaselineTripwire
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import Case
from pytest_trust.run.gating.custom import CustomCheck
from pytest_trust.run.gating.threshold import ThresholdCheck
from pytest_trust.run.gating.tripwire import TripwireCheck


def kind_of(gate: Gate) -> type[Case]:
    if gate.is_tripwire:
        return BaselineTripwire if gate.key.comparison else TripwireCheck
    if gate.key.comparison:
        return BaselineCheck if gate.key.is_baseline else SameAsCheck
    return ThresholdCheck if gate.task else CustomCheck


def _of_gate(report: Report, gate: Gate, earlier: Report | None, *, exact: bool) -> Iterator[str]:
    yield from kind_of(gate).verify(gate, report, earlier, exact=exact)
    must_block = gate.verdict != "pass" and verdicts.counts(gate)
    is_tolerated = (
        must_block and gate.verdict == "inconclusive" and report.settings.get("inconclusive") == "warn"
    )
    if gate.blocks != must_block and not is_tolerated:
        yield f"it is marked as {'' if gate.blocks else 'not '}blocking, with the verdict {gate.verdict}"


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
