"""A search of a gate's replies, which blocks only when it proves a harm."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from pytest_trust.errors import TrustError, UsageError
from pytest_trust.report.model import Gate, Report
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import DeclaredCheck, Result
from pytest_trust.run.gating.evaluator import Evaluator
from pytest_trust.stats.statistic import NotMeasurable
from pytest_trust.tasks.gates import Evidence, GateSpec, Searched, blaming, require
from pytest_trust.tasks.group_gates import observed_name


@dataclass(frozen=True, eq=False)
class TripwireCheck(DeclaredCheck):
    @property
    def is_tripwire(self) -> bool:
        return True

    @classmethod
    def verify(cls, gate: Gate, report: Report, earlier: Report | None, *, exact: bool) -> Iterator[str]:
        if (gate.verdict == "fail") != bool(gate.findings):
            yield f"its verdict is {gate.verdict}, which does not follow from its findings"


def search(evaluator: Evaluator, spec: GateSpec, alpha: float, share: float = 1) -> tuple[Result, Searched]:
    assert spec.tripwire is not None
    tripwire, series, terms = spec.tripwire, spec.series, spec.terms(evaluator.policy)
    gate, nothing = evaluator.unmeasured(spec), Searched([])
    try:
        probes = evaluator.answered(series, share)
        evidence = Evidence(
            series,
            probes,
            evaluator.answers.replies,
            partial(evaluator.observations, series, share),
            alpha,
            terms.threshold.limit or 0,
            evaluator.policy.terms(
                f"{spec.task}/{tripwire.under.name}", tripwire.under.threshold
            ).threshold.limit,
            lambda name: evaluator.policy.excuses(f"{spec.task}/{name}"),
            share,
            list(gate.accepted),
        )
        with blaming(f"the tripwire {spec.id}", TrustError):
            searched = tripwire.search(evidence)
        require(f"what the tripwire {spec.id} returns", searched, Searched, "a Searched")
    except NotMeasurable as why:
        return Result(verdicts.searched(gate, nothing, f"it had nothing to search: {why}")), nothing
    except UsageError:
        raise
    except TrustError as error:
        return Result(verdicts.concluded(gate, "error", str(error))), nothing
    gate = replace(
        gate, n=len(probes), clusters=len({series.data.cluster_of(probe.item) for probe in probes})
    )
    shown = {name for finding in searched.findings[:1] for name in finding.examples}
    examples = [
        series.data.observation(
            probe.item, 0, prompt=probe.requests[0].prompt, reply=evidence.replies[probe.requests[0].id].text
        )
        for probe in probes
        if observed_name(probe) in shown
    ]
    return Result(verdicts.searched(gate, searched), {gate.id: examples} if examples else {}), searched
