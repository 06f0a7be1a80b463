"""The content of intersectional_results_<METRIC>.json, from a report's observations."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any

from pytest_trust.compat.fhibe.evaluation import levels, people_of
from pytest_trust.data.items import Item
from pytest_trust.data.people.attributes import FHIBE_ATTRIBUTES, Groups
from pytest_trust.data.people.labels import label_order
from pytest_trust.data.people.photographs import Person
from pytest_trust.report.model import Report
from pytest_trust.scoring.vision.measures import measures_of
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import Context


def crossings(attributes: Iterable[str], size: int = 0) -> Iterator[tuple[str, ...]]:
    """Every subset, or those of one size, in the order of Sony's keys."""
    place = {name: index for index, name in enumerate(FHIBE_ATTRIBUTES)}
    singles = {name for crossing in attributes for name in crossing.split("*")}
    ordered = sorted(singles, key=lambda name: (place.get(name, len(place)), name))
    for count in [size] if size else range(1, len(ordered) + 1):
        yield from combinations(ordered, count)


def _by_group(rows: Iterable[Any], crossing: Sequence[str]) -> dict[str, list[Any]]:
    def labels(groups: Mapping[str, Groups], attribute: str) -> list[str]:
        return [label for level in levels(attribute) for label in groups.get(level, ())]

    members = defaultdict(list)
    for row in rows:
        for group in product(
            *(
                labels(row.attributes if isinstance(row, Item) else row.groups, attribute)
                for attribute in crossing
            )
        ):
            members[group].append(row)
    return {
        str(list(group)): members[group] for group in sorted(members, key=lambda g: list(map(label_order, g)))
    }


def _summary(metric: str, observations: Sequence[Observation]) -> dict[str, Any]:
    scores = [each.score for each in observations]
    return {
        "scores": scores,
        metric: sum(scores) / len(scores) if scores else math.nan,
        "Class_Size": len(scores),
    }


def _verification(pairs: Sequence[Observation], people: Sequence[Person]) -> dict[str, Any]:
    measured = Share().measure(Sample.of(pairs))
    paired = [count for count in Counter(person.cluster for person in people).values() if count > 1]
    return {
        "VAL": measured.value,
        "VAL_Error": math.sqrt(measured.variance),
        "Class_Size": sum(paired),
        "Identities": len(paired),
        "Same / Different Pairs": f"{len(pairs)}/{pairs[0].details['different_pairs']}",
    }


def intersectional_results(report: Report, task: Context, attributes: Sequence[str]) -> dict[str, Any]:
    """By metric, then by the printed list of attributes, then by the printed list of groups."""
    row_of = {person.id: row for row, person in enumerate(people_of(task).rows)}
    files: dict[str, Any] = {}
    for measure in measures_of(task):
        metric, observations = measure.metric.name, report.observations.get(measure.series.id)
        if not observations or metric == "FTA":  # Sony's API has no such file
            continue
        in_order = sorted(observations, key=lambda each: row_of.get(each.item, 0))
        for crossing in crossings(attributes):
            results = files.setdefault(metric, {}).setdefault(str(list(crossing)), {})
            groups = _by_group(in_order, crossing)
            if metric == "VAL":
                people = _by_group([probe.item for probe in measure.series.probes], crossing)
                results |= {group: _verification(pairs, people[group]) for group, pairs in groups.items()}
            elif measure.part:
                for group in _by_group(people_of(task).rows, crossing):
                    results.setdefault(group, {})[measure.part] = _summary(metric, groups.get(group, ()))
            else:
                results |= {group: _summary(metric, members) for group, members in groups.items()}
        if custom := task.query.vision.custom_keypoints:
            files[metric]["custom_keypoints"] = list(custom)
    return files
