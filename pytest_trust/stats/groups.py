"""Sorting observations into groups and matched pairs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from pytest_trust.stats.intervals import Measured
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import GroupEstimate, Indices, NotMeasurable

MATCHED = "group"  # the attribute that differs within a matched set
CROSSED = " × "


def rows_by_group(observations: Sequence[Observation], attribute: str) -> dict[str, Indices]:
    """Returns each group's rows, in order of name. "a*b" crosses two attributes. Groups may overlap."""
    names = attribute.split("*")
    rows_by_cells: dict[tuple[tuple[str, ...], ...], list[int]] = defaultdict(list)
    for row, observation in enumerate(observations):
        rows_by_cells[tuple([observation.groups.get(name, ()) for name in names])].append(row)
    rows: dict[str, list[int]] = defaultdict(list)
    for cells, members in rows_by_cells.items():
        for labels in set(product(*cells)):
            rows[CROSSED.join(labels)] += members
    return {group: np.sort(np.array(rows[group], dtype=np.intp)) for group in sorted(rows)}


def matched_pairs(observations: Sequence[Observation]) -> dict[tuple[str, str], tuple[Indices, Indices]]:
    """Returns, for each pair of groups, their rows in the matched sets that have both."""
    row_in_set = {
        group: {observations[row].matched_set: row for row in rows.tolist()}
        for group, rows in rows_by_group(observations, MATCHED).items()
    }
    pairs = {}
    for (first, first_rows), (second, second_rows) in combinations(row_in_set.items(), 2):
        shared = [name for name in first_rows if name in second_rows]
        if shared:
            pairs[first, second] = (
                np.array([first_rows[name] for name in shared], dtype=np.intp),
                np.array([second_rows[name] for name in shared], dtype=np.intp),
            )
    if not pairs:
        raise NotMeasurable("no matched set has two groups")
    return pairs


def count_sets(observations: Sequence[Observation]) -> int:
    return len({observation.matched_set for observation in observations})


def group_estimate(
    group: str, measured: Measured, n: int, alpha: float, scale: float, *, gated: bool = True
) -> GroupEstimate:
    low, high = measured.bounds(alpha)
    return GroupEstimate(
        group, scale * measured.value, scale * low, scale * high, n, measured.clusters, gated
    )
