"""A search of a gate's replies, which blocks only when it proves a harm."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from pytest_trust.errors import TrustError, UsageError
from pytest_trust.report.model import Gate, Report
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import DeclaredCheck, Result, is_near
from pytest_trust.run.gating.evaluator import Evaluator
from pytest_trust.scoring.tripwires.classes import class_errors, lost_classes
from pytest_trust.scoring.tripwires.limits import sooner
from pytest_trust.scoring.tripwires.matches import more_false_matches
from pytest_trust.stats.observation import Observations
from pytest_trust.stats.statistic import Estimate, NotMeasurable
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import Evidence, Finding, GateSpec, Searched, blaming, observed_name, require
from pytest_trust.tasks.group_gates import WITH_THE_DATA
from pytest_trust.tasks.slice_searches import error_ratios, false_alarms, mostly_missed, weak_slices
from pytest_trust.tasks.slices import Search, repeat

_REPEATABLE: dict[str, Search] = {
    search.__name__: search
    for search in (
        weak_slices,
        error_ratios,
        mostly_missed,
        false_alarms,
        class_errors,
        lost_classes,
        more_false_matches,
        sooner,
    )
}


@dataclass(frozen=True, eq=False)
class TripwireCheck(DeclaredCheck):
    @property
    def is_tripwire(self) -> bool:
        return True

    @classmethod
    def verify(cls, gate: Gate, report: Report, earlier: Report | None, *, exact: bool) -> Iterator[str]:
        if (gate.verdict == "fail") != bool(gate.findings):
            yield f"its verdict is {gate.verdict}, which does not follow from its findings"
        elif exact and (again := searched_again(gate, report)):
            yield from disagreement(gate, again)

    @classmethod
    def recompute(cls, gate: Gate, report: Report, earlier: Report | None) -> Estimate | None:
        if not (again := searched_again(gate, report)):
            return None
        first = again.findings[0] if again.findings else Finding("", 0, 0, again.reach or 100)
        return Estimate(first.value, first.low, first.high, gate.n, gate.clusters)


def disagreement(gate: Gate, again: Searched) -> Iterator[str]:
    if bool(again.findings) != bool(gate.findings):
        found = again.findings[0].sentence if again.findings else "nothing is found"
        yield f"its verdict is {gate.verdict}, and in its observations: {found}"
    elif again.findings and not is_near(gate.value, again.findings[0].value):
        yield f"it reads {gate.value}, and its observations give {again.findings[0].value:g}"


def searched_with_the_data(report: Report, tasks: Iterable[Context]) -> Iterator[tuple[Gate, Searched]]:
    """Repeats the searches of columns that the observations do not hold, since they may be sensitive."""
    gates = {gate.id: gate for gate in report.entries if gate.statistic.get("name") == WITH_THE_DATA}
    for data in (data for data in tasks if any(gate.task == data.task.name for gate in gates.values())):
        for spec in data.task.gates(data):
            if not (gate := gates.get(f"{data.task.name}/{spec.name}")) or not spec.tripwire:
                continue
            recipe, series = gate.statistic, spec.series
            observe = partial(Observations, report.observations.get(recipe["series"], ()))
            terms = recipe["alpha"], gate.margin or 0, recipe["limit"], recipe["excused"].__contains__
            with suppress(NotMeasurable):
                if len(observe()) == recipe["n"]:
                    yield gate, spec.tripwire.search(Evidence(series, series.probes, {}, observe, *terms))


def searched_again(gate: Gate, report: Report) -> Searched | None:
    """Repeats a search that needs only the stored observations. Returns None for any other."""
    recipe = gate.statistic
    observations = report.observations.get(recipe.get("series", ""), ())
    if recipe.get("name") not in _REPEATABLE or len(observations) != recipe.get("n") or gate.unfinished:
        return None
    try:
        return repeat(_REPEATABLE[recipe["name"]], {**recipe, "margin": gate.margin}, observations)
    except (NotMeasurable, KeyError, TypeError):
        return None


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
        gate,
        n=len(probes),
        clusters=len(
            {observation.cluster for observation in evidence.observe()}
            if searched.recipe
            else {series.data.cluster_of(probe.item) for probe in probes}
        ),
    )
    shown = {name for finding in searched.findings[:1] for name in finding.examples}
    examples = [
        series.data.observation(
            probe.item, 0, prompt=probe.requests[0].prompt, reply=evidence.replies[probe.requests[0].id].text
        )
        for probe in (probes if shown else ())
        if observed_name(probe) in shown
    ]
    kept = {gate.id: examples} if examples else {series.id: evidence.observe()} if searched.recipe else {}
    return Result(verdicts.searched(gate, searched), kept), searched
