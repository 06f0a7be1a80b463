"""Finds the items that flipped between two runs, and the slices where the broken ones concentrate."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_trust.data.columns import FEWEST_IN_A_SLICE, SUBJECT_COLUMN
from pytest_trust.report.content import wording
from pytest_trust.report.content.flips import BEFORE, BROKE, CHANGED, FLIP, MENDED
from pytest_trust.report.model import Gate
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.searches import RandomSlices
from pytest_trust.tasks.gates import FINDINGS_SHOWN, GateSpec, observed_name

Columns = Mapping[str, Mapping[str, Sequence[str]]]  # by item: its row's other columns
Agrees = Callable[[Observation, Observation], bool]
_BY_CHANCE = 0.05  # the chance of naming a slice although the broken items are spread evenly
_LONGEST_LABEL = 80
MOST_VALUES = 200  # a column with more is an id or free text


def has_flips(gate: Gate) -> bool:
    """Whether the gate's value is made of items that are right or wrong."""
    is_graded = gate.scoring.get("graded", gate.key.last_part != "sentiment")
    return is_graded and gate.unit == "points" and not wording.is_on_confidence(gate)


def columns_of(spec: GateSpec | None) -> Columns:
    if not spec:
        return {}
    data = spec.series.data
    private = {name for table in data.tables for name in data.contents(table).private}
    return {
        observed_name(probe): {name: cell for name, cell in probe.item.columns.items() if name not in private}
        for probe in spec.series.probes
    }


def _kind(gate: Gate, old: Observation, new: Observation, agrees: Agrees | None) -> str:
    if agrees and agrees(old, new):
        return ""
    rise = (new.score - old.score) * (1 if gate.higher_is_better else -1)
    # An overlap of boxes moves a little with any change of weights.
    if has_flips(gate) and abs(rise) >= (0.5 if gate.annotated else 1e-9):
        return MENDED if rise > 0 else BROKE
    return CHANGED if agrees else ""


def flips_of(
    gate: Gate,
    before: Sequence[Observation],
    after: Sequence[Observation],
    series: str,
    columns: Columns | None = None,
    agrees: Agrees | None = None,
) -> tuple[dict[str, Any], list[Observation]]:
    """Returns a gate's `flips`, and the flipped items to store as `series`. People are never listed."""
    kinds = [_kind(gate, old, new, agrees) for old, new in zip(before, after, strict=True)]
    listed = [
        replace(
            new,
            details={
                **new.details,
                FLIP: kind,
                BEFORE: {name: getattr(old, name) for name in ("reply", "answer", "score", "confidence")},
            },
        )
        for kind, old, new in zip(kinds, before, after, strict=True)
        if kind and not gate.annotated
    ]
    flips = {
        "paired": len(after),
        **{kind: kinds.count(kind) for kind in (BROKE, MENDED, CHANGED)},
        "slices": _gathering(gate, after, [kind == BROKE for kind in kinds], columns or {}),
        "series": series,
    }
    return flips, listed


def _gathering(
    gate: Gate, observations: Sequence[Observation], broke: Sequence[bool], columns: Columns
) -> list[str]:
    """Describes the slices where items broke. Each is removed once found, so a weakness is named once."""
    if sum(broke) < FEWEST_IN_A_SLICE:
        return []
    rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, observation in enumerate(observations):
        implicit = {
            "expected answer": [observation.expected or ""],
            "question": [observation.prompt.partition("\n")[0]],
        }
        for column, labels in {**implicit, **columns.get(observation.item, {}), **observation.groups}.items():
            for label in filter(None, labels):
                rows[column][label].append(row)
    slices = [
        (column, label, np.array(members))
        for column, labels in rows.items()
        if column != SUBJECT_COLUMN and len(labels) <= MOST_VALUES
        for label, members in labels.items()
        if FEWEST_IN_A_SLICE <= len(members) < len(observations)
    ]
    losses = Sample.of(observations).scored(np.array(broke, dtype=float))
    left, named = np.ones(len(losses), dtype=bool), list[str]()
    while slices and len(named) < FINDINGS_SHOWN and losses.scores[left].any():
        chance, ranked = RandomSlices(losses.part(np.flatnonzero(left))), []
        for column, label, members in slices:
            part = losses.part(members[left[members]])
            if part.scores.sum() >= FEWEST_IN_A_SLICE <= part.clusters:
                ranked.append(
                    (chance.log_p(float(part.cluster_means.mean()), part.clusters), column, label, members)
                )
        if not ranked or (best := min(ranked, key=lambda entry: entry[0]))[0] > math.log(
            _BY_CHANCE / len(slices)
        ):
            break
        _, column, label, members = best
        inside, name = losses.scores[members], wording.group_name(gate, label)
        name = wording.shortened(name, _LONGEST_LABEL)
        named.append(
            f'{column.replace("_", " ")} "{name}" ({inside.sum():,.0f} of {len(inside):,} broke, '
            f"against {losses.scores.sum() - inside.sum():,.0f} of the other {len(losses) - len(inside):,})"
        )
        left[members] = False
    return named
