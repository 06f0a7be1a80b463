"""What `evaluate_task` and `BiasReport` share: a result folder with FHIBE's files, and a run on them."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations, product
from pathlib import Path
from typing import Any, cast

import numpy as np

from pytest_trust.config.values import one_of
from pytest_trust.data.columns import BLANK
from pytest_trust.data.items import Item
from pytest_trust.data.people.attributes import DERIVED, FHIBE_ATTRIBUTES, Groups
from pytest_trust.data.people.fhibe import BODY_TABLE, FACE_TABLE
from pytest_trust.data.people.labels import label_order
from pytest_trust.data.people.photographs import Person
from pytest_trust.data.people.table import People
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.protocol import Model, Output
from pytest_trust.models.replay.predictions import StoredPredictions
from pytest_trust.report.model import Report
from pytest_trust.run.planning.catalogue import Catalogue
from pytest_trust.run.planning.choice import open_tasks
from pytest_trust.run.session import Run
from pytest_trust.run.settings import load_settings
from pytest_trust.scoring.vision.measures import measures_of, scorer_of
from pytest_trust.stats.intervals import Sample
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.registry import built_in

CHOICES_FILE = "evaluation.json"  # how `evaluate_task` was called, for `BiasReport`
_DATASET_NAMES = {BODY_TABLE: "fhibe", FACE_TABLE: FACE_TABLE}
_MINI_SEED = 42
# The last parts of the ids of the gates that are not about one attribute.
_OF_ALL_GROUPS = ("overall", "misses", "hidden-groups", "error-ratio", "other-columns", "weak-slices")


def result_folder(
    root: str | os.PathLike[str], task: str, dataset_name: str, model_name: str, mini: bool
) -> Path:
    tasks = {name: declared for name, declared in built_in().tasks.items() if declared.annotated}
    table = tasks[one_of("vision task", *tasks)(task)].tables[0].name
    if dataset_name not in (table, _DATASET_NAMES[table]):
        raise UsageError(f"{task} needs dataset_name={_DATASET_NAMES[table]!r}, not {dataset_name!r}")
    return Path(root, "mini" if mini and Path(root).name != "mini" else "", task, table, model_name)


def levels(attribute: str) -> list[str]:
    """Returns the attribute and its derived levels: Sony's `ancestry` and `nationality` each hold two."""
    return [attribute, *(name for name, column in DERIVED.items() if column == attribute)]


def compared(crossing: str, largest_regions: bool) -> list[str]:
    """Returns our attributes that stand for one of Sony's, or for a crossing of Sony's."""
    names = crossing.split("*")
    regions = "*".join("nationality_region" if name == "nationality" else name for name in names)
    parts = "*".join("ancestry_subregion" if name == "ancestry" else name for name in names)
    return [regions] if largest_regions else list(dict.fromkeys([regions, parts]))


def people_of(task: Context) -> People:
    return cast(People, task.contents(task.tables[0]))


class Evaluation:
    def __init__(
        self,
        data: str | os.PathLike[str],
        task: str,
        model_name: str,
        folder: Path,
        choices: Mapping[str, Any],
        *,
        device: str | None = None,
    ) -> None:
        self.model_name, self.folder, self._data = model_name, folder, Path(data).expanduser()
        given = {key: value for key, value in choices.items() if value is not None}
        self._mini_size = given.pop("mini_dataset_size", None)
        if self._mini_size is not None and (type(self._mini_size) is not int or self._mini_size < 1):
            raise UsageError(f"mini_dataset_size must be a number of rows, not {self._mini_size!r}")
        settings = load_settings({"task": task, "data": os.fspath(data), "n": "all", "device": device})
        metrics = () if "metrics" in given else settings.metrics
        # Sony's figures count every detection, whatever its score.
        usual = {} if task == "face_verification" else {"threshold": 0}
        self.settings = replace(
            settings, vision={**usual, **settings.vision, **given}, metrics=metrics, baseline=None
        )

    def task(self, attributes: Sequence[str], min_subjects: int | None = None) -> Context:
        """Opens the task with every level and crossing of these attributes that a report could ask for."""
        if isinstance(attributes, str) or not attributes:
            raise UsageError(f"attributes must be a list of one or more names, not {attributes!r}")
        every = tuple(name for crossing in attributes for name in compared(crossing, largest_regions=False))
        settings = replace(
            self.settings, attributes=every, min_subjects=min_subjects or self.settings.min_subjects
        )
        (task,) = open_tasks(
            settings, replay=cache(lambda output: StoredPredictions(self.folder, cast(Output, output)))
        )
        if self._mini_size:
            people = people_of(task)
            order = np.random.RandomState(_MINI_SEED).permutation(len(people.rows))
            people.draw([people.rows[index] for index in order[: self._mini_size]])
        return task

    def choices_of(self, task: Context) -> dict[str, Any]:
        metrics = scorer_of(task).metrics.values()
        return {
            "metrics": {metric.name: {"thresholds": metric.thresholds or None} for metric in metrics},
            "custom_keypoints": task.query.vision.custom_keypoints or None,
            "mini_dataset_size": self._mini_size,
        }

    def measure(self, task: Context, attributes: Sequence[str], largest_regions: bool = True) -> Report:
        shown = [name for crossing in attributes for name in compared(crossing, largest_regions)]
        # The config may set limits for attributes that this call leaves out.
        ids = {part for check in Catalogue(self.settings, [task]).checks for part in check.key.patterns()}
        settings = replace(
            self.settings,
            attributes=tuple(shown),
            min_subjects=task.min_subjects,
            gates={key: rule for key, rule in self.settings.gates.items() if key in ids},
            waivers={key: rule for key, rule in self.settings.waivers.items() if key in ids},
        )
        run = Run(settings, tasks=[task], model=cast(Model, task.replay(task.task.output)))
        report = run.complete(
            [
                check
                for check in run.catalogue.checks
                if check.problem
                or check.key.last_part in (*shown, *_OF_ALL_GROUPS)
                or (check.key.last_part == "more-matches" and check.key.parent.last_part in shown)
            ]
        )
        # The other gates are levels of the same attributes, which this call did not ask for.
        return replace(
            report,
            left_out=(),
            subtasks={name: replace(score, partial=False) for name, score in report.subtasks.items()},
            model={**report.model, "name": self.model_name},
        )

    @staticmethod
    def raise_errors(report: Report) -> None:
        if reasons := dict.fromkeys(gate.reason for gate in report.gates if gate.verdict == "error"):
            raise TrustError("\n".join(reasons))


def crossings(attributes: Iterable[str], size: int = 0) -> Iterator[tuple[str, ...]]:
    """Yields every subset of the attributes, or those of one size, in the order of Sony's keys."""
    place = {name: index for index, name in enumerate(FHIBE_ATTRIBUTES)}
    singles = {name for crossing in attributes for name in crossing.split("*")}
    ordered = sorted(singles, key=lambda name: (place.get(name, len(place)), name))
    for count in [size] if size else range(1, len(ordered) + 1):
        yield from combinations(ordered, count)


def _by_group(rows: Iterable[Any], crossing: Sequence[str]) -> dict[str, list[Any]]:
    def labels(groups: Mapping[str, Groups], attribute: str) -> list[str]:
        return [label for level in levels(attribute) for label in groups.get(level, ()) if label != BLANK]

    members = defaultdict(list)
    for row in rows:
        groups = row.attributes if isinstance(row, Item) else row.groups
        for group in product(*(labels(groups, attribute) for attribute in crossing)):
            members[group].append(row)
    return {
        str(list(group)): members[group] for group in sorted(members, key=lambda g: list(map(label_order, g)))
    }


def _summary(metric: str, observations: Sequence[Observation]) -> dict[str, Any]:
    scores = [observation.score for observation in observations]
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
    """Returns Sony's result files, keyed by metric, then `str` of the attributes, then of the groups."""
    row_of = {person.id: row for row, person in enumerate(people_of(task).rows)}
    files: dict[str, Any] = {}
    for measure in measures_of(task):
        metric, observations = measure.metric.name, report.observations.get(measure.series.id)
        is_added = metric == "FTA" or (metric == "PRECISION" and not task.named_metrics)
        if not observations or is_added:  # Sony's API has no such file
            continue
        in_order = sorted(observations, key=lambda observation: row_of.get(observation.item, 0))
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
