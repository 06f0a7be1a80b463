"""Stored reports against each other: paired changes, flipped items, and the ranking of a series."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pytest_trust.data.anonymity import PictureKey
from pytest_trust.errors import unknown_name
from pytest_trust.report.content import wording
from pytest_trust.report.content.comparison import Entry, Standings
from pytest_trust.report.model import Gate, Report
from pytest_trust.run.comparing.baseline import scale_of
from pytest_trust.run.comparing.flips import flips_of, has_flips
from pytest_trust.run.comparing.moved import LEAST_OVERLAP, own_gates, table_differences
from pytest_trust.run.comparing.reference import other_scoring, requests_version, setting_differences
from pytest_trust.stats.described import statistic_from
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.paired import Ranking, pair_up, paired_change
from pytest_trust.stats.statistic import POINTS, NotMeasurable


def mismatch(first: Report, second: Report) -> str:
    """Why two reports cannot be paired, or "" where they can."""
    settings = setting_differences(
        first, suite_version=second.suite_version, seed=second.seed, lang=second.settings.get("lang", "en")
    )
    differences = sorted(table_differences(first, second.data, second.settings.get("task")).values())
    if settings or (differences and not _overlap_enough(first, second)):
        return "; ".join(settings or differences)
    has_both = first.observations and second.observations
    return "" if has_both else "pairing needs the observations of both runs, beside their reports"


def _overlap_enough(first: Report, second: Report) -> bool:
    # Without the data, hashes of pictures under two keys cannot be compared. Their locks can.
    for name in first.data.keys() & second.data.keys():
        old, new = first.data[name], second.data[name]
        has_other_pictures = len({old.get("pictures_hash"), new.get("pictures_hash")} - {None}) > 1
        if (
            has_other_pictures
            and old.get("hash") == new.get("hash")
            and PictureKey.are_unrelated(old.get("locks", ""), new.get("locks", ""))
        ):
            return False
    paired = possible = 0
    for one, other in _shared_gates(first, second):
        before, after = _of(first, one), _of(second, other)
        if not all(observation.row for observation in (*before, *after)):
            return False
        possible += min(len(before), len(after))
        with suppress(NotMeasurable):
            paired += len(pair_up(before, after)[1])
    return paired >= LEAST_OVERLAP * possible > 0


def _of(report: Report, gate: Gate) -> Sequence[Observation]:
    return report.observations.get(gate.series, ())


def _scored_differently(first: Report, one: Gate, second: Report, other: Gate) -> bool:
    """Whether the gates' scoring differs. A newer parser does not count: the comparison notes it."""
    if len({requests_version(gate.scoring_version) for gate in (one, other)}) > 1:
        return True
    if one.scoring and other.scoring:
        return bool(other_scoring(first, one, other, second.data))
    return bool(other_scoring(first, None, other, ()) or other_scoring(second, None, one, ()))


def _shared_gates(first: Report, second: Report) -> list[tuple[Gate, Gate]]:
    measured = {gate.id: gate for gate in own_gates(first) if gate.value is not None}
    return [
        (measured[gate.id], gate)
        for gate in own_gates(second)
        if gate.id in measured and gate.value is not None and gate.task and gate.statistic
        if not _scored_differently(first, measured[gate.id], second, gate)
    ]


def against(first: Report, entry: Entry) -> Entry:
    """Returns `entry` with its gain over `first`, for each gate that both measured on the same items."""
    second = entry.report
    if obstacle := mismatch(first, second):
        return replace(entry, obstacle=obstacle)
    differences, flipped, listed = {}, [], {}
    for old, gate in _shared_gates(first, second):
        if dial := wording.dial_of(gate):
            if not dial.attribute:
                differences[gate.id] = dial.distance(_of(first, old), _of(second, gate))
            continue
        with suppress(NotMeasurable):
            before, after = pair_up(_of(first, old), _of(second, gate))
            differences[gate.id] = paired_change(
                statistic_from(gate.statistic), before, after, scale=scale_of(gate)
            )
            if has_flips(gate):
                flips, listed[gate.series] = flips_of(gate, before, after, gate.series)
                flipped.append(replace(gate, flips=flips))
    moved = bool(table_differences(first, second.data, second.settings.get("task")))
    return replace(entry, differences=differences, flipped=flipped, listed=listed, data_moved=moved)


def standings(reports: Sequence[Report], by: str | None) -> Standings | str:
    """Returns the reports' ranking, or the reason why there is none."""
    last = reports[-1]
    if obstacle := next(filter(None, (mismatch(report, last) for report in reports[:-1])), ""):
        return obstacle
    shared = [{gate.id: old for old, gate in _shared_gates(report, last)} for report in reports]
    offered = [gate for gate in own_gates(last) if all(gate.id in gates for gates in shared)]
    chosen = _chosen(offered, by)
    # A model that ignores the picture is perfectly stable and fair, and must not rank first for it.
    blind = [gate.id for gate in chosen if any(wording.lacks_control(gates[gate.id]) for gates in shared)]
    columns = {}
    for gate in (gate for gate in chosen if gate.id not in blind):
        with suppress(NotMeasurable):
            paired = [
                pair_up(_of(report, gates[gate.id]), _of(last, gate))[0]
                for report, gates in zip(reports, shared, strict=True)
            ]
            common = set.intersection(*({observation.item for observation in some} for some in paired))
            columns[gate.id] = _column(
                gate, [[observation for observation in some if observation.item in common] for some in paired]
            )
    if not (gates := [gate for gate in chosen if gate.id in columns]):
        remark = ", with a control that holds in each" if blind else ""
        return f"no gate could be paired across all the reports{remark}"
    used = [gate.id for gate in gates]
    anywhere = (
        gate for report in reports for gate in own_gates(report) if gate.in_score and _is_named(gate, by)
    )
    unshared = list(dict.fromkeys(gate.id for gate in anywhere if gate.id not in (*used, *blind)))
    return Standings(_weighted(gates, columns), used, blind, unshared, by or "", gates[0].unit)


def _is_named(gate: Gate, by: str | None) -> bool:
    return not by or by in (gate.dimension, *gate.key.patterns())


def _chosen(offered: Sequence[Gate], by: str | None) -> list[Gate]:
    named = [gate for gate in offered if _is_named(gate, by)]
    if by and offered and not named:
        raise unknown_name(
            "gate, task or dimension to rank by",
            by,
            {name for gate in offered for name in (gate.id, gate.task, gate.dimension)},
        )
    scored = [gate for gate in named if gate.in_score] or named
    return [gate for gate in scored if gate.unit == "points"] or [
        gate for gate in scored if gate.unit == scored[0].unit
    ]


# The value and each cluster's influence, both by model, and then n.
Column = tuple[list[float], list[dict[str, float]], int]


def _column(gate: Gate, paired: Sequence[Sequence[Observation]]) -> Column:
    """Returns a gate's column of the ranking, oriented so that higher is better."""
    statistic, values, influences = statistic_from(gate.statistic), [], []
    lower_is_better = gate.max is not None or not gate.higher_is_better
    for observations in paired:
        losses = statistic.losses(observations)
        worst = int(losses.values.argmax())
        values.append(
            (POINTS if lower_is_better and gate.unit == "points" else 0) - float(losses.values[worst])
        )
        influence = -losses.influence_of(np.eye(1, len(losses.values), worst)[0])
        influences.append(
            dict(
                zip(
                    sorted({observation.cluster for observation in observations}),
                    influence.tolist(),
                    strict=True,
                )
            )
        )
    return values, influences, len(paired[0])


def _weighted(gates: Sequence[Gate], columns: dict[str, Column]) -> Ranking:
    """Ranks by a mean in which dimensions weigh the same, as do a dimension's tasks and a task's gates."""
    in_task = Counter(gate.task for gate in gates)
    in_dimension = Counter({gate.task: gate.dimension for gate in gates}.values())
    clusters = {
        name: place
        for place, name in enumerate({name: 0 for _, by_model, _ in columns.values() for name in by_model[0]})
    }
    models = len(columns[gates[0].id][0])
    values, influence, step = np.zeros(models), np.zeros((models, len(clusters))), 0.0
    for gate in gates:
        weight = 1 / (len(in_dimension) * in_dimension[gate.dimension] * in_task[gate.task])
        scores, influences, n = columns[gate.id]
        values += weight * np.array(scores)
        for model, pull in enumerate(influences):
            influence[model, [clusters[name] for name in pull]] += weight * np.array(list(pull.values()))
        step = max(step, weight * scale_of(gate) / n)
    return Ranking(values, influence, sum(column[2] for column in columns.values()), step)
