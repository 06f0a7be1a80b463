"""Finds the rows of the data that a report's model failed on, and those whose label may be wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from pytest_trust.report.content.worst import mildest_failures, worst_cases
from pytest_trust.report.model import Gate, Report
from pytest_trust.run.planning.catalogue import Catalogue
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.rates import class_of
from pytest_trust.tasks.asking import is_yes_no
from pytest_trust.tasks.gates import GateSpec, Probe, observed_name

_POOR = 0.5  # the score under which a person's box, mask or pose counts as a failure


@dataclass(frozen=True)
class Failure:
    gate: Gate
    observation: Observation
    probe: Probe
    agreed_by: Sequence[str] = ()  # the unlike models that all give this answer, if there are enough of them
    is_teachable: bool = (
        False  # its answer is not in doubt, and it is the user's row and not the starter set's
    )


def failures(reports: Sequence[Report], catalogue: Catalogue, most: int) -> tuple[list[Failure], int]:
    """Returns the first report's failures, the worst of each gate first, and how many there are in all."""
    report, seen, by_gate = reports[0], set[object](), []
    specs = {
        check.id: check.spec
        for task in dict.fromkeys(gate.task for gate in report.gates if gate.task in catalogue.tasks)
        for check in catalogue.checks_of(task)
    }
    for gate in sorted(report.gates, key=lambda gate: (not gate.blocks, gate.dimension == "calibration")):
        if (spec := specs.get(gate.id)) and not gate.key.comparison and gate.series not in seen:
            seen.add(gate.series)
            by_gate.append(list(_of_a_gate(reports, gate, spec, seen)))
    in_turn = (failure for failure in chain(*zip_longest(*by_gate)) if failure)
    kept = set(map(id, islice(in_turn, most)))
    return [failure for failure in chain(*by_gate) if id(failure) in kept], sum(map(len, by_gate))


def _of_a_gate(reports: Sequence[Report], gate: Gate, spec: GateSpec, seen: set[object]) -> Iterator[Failure]:
    observations = reports[0].observations.get(gate.series, ())
    probes = {observed_name(probe): probe for probe in (spec.series.probes if observations else ())}
    if spec.series.more:
        wrong = [failed for _, failed in mildest_failures(gate, observations)]
    elif spec.series.data.task.annotated:
        sign = 1 if gate.higher_is_better else -1
        poor = (one for one in observations if gate.unit != "points" or sign * (one.score - _POOR) < 0)
        wrong = sorted(poor, key=lambda one: sign * one.score)
    else:
        wrong = list(chain(*worst_cases(gate, observations)))
    others = [
        (str(report.model["name"]), {one.item: one for one in report.observations.get(gate.series, ())})
        for report in _unlike(reports)
    ]
    for one in wrong:
        # Several gates read one reply.
        if (probe := probes.get(one.item)) and (asked := (probe.item.id, probe.requests[-1].id)) not in seen:
            seen.add(asked)
            is_labelled = spec.series.scorer.right_by or spec.series.scorer.constant
            agreed_by, row = _agreeing(one, probe, others) if is_labelled else (), probe.item
            is_sound = bool(row.answers) and not (agreed_by or row.secrets or spec.series.more)
            yield Failure(gate, one, probe, agreed_by, is_sound and not spec.series.data.is_the_starter_set)


def _unlike(reports: Sequence[Report]) -> list[Report]:
    """Keeps one report of each family of models, since a model and its fine-tunes make the same mistakes."""
    families: dict[str, Report] = {}
    for report in reports:
        model, settings = report.model, report.model.get("settings") or {}
        name = model["revision"] if model.get("backend") == "outputs" else model["name"]
        template = settings.get("chat_template", "none")
        families.setdefault(str(name if template == "none" else template), report)
    return list(families.values())


def _agreeing(
    own: Observation, probe: Probe, models: Sequence[tuple[str, dict[str, Observation]]]
) -> list[str]:
    answers = {name: rows[own.item] for name, rows in models if own.item in rows}
    # With two answers to choose from, any two wrong models agree.
    fewest = (
        3 if is_yes_no(probe.item) or 2 in (len(probe.item.choices), len(probe.requests[0].options)) else 2
    )
    said = {None if one.score or not one.answer else class_of(one.answer) for one in answers.values()}
    return list(answers) if len(answers) >= fewest and len(said) == 1 and None not in said else []
