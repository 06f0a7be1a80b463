"""What `evaluate_task` and `BiasReport` share: a result folder, and a run on the outputs in it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from pytest_trust.config.values import one_of
from pytest_trust.data.people.attributes import DERIVED
from pytest_trust.data.people.fhibe import BODY_TABLE, FACE_TABLE
from pytest_trust.data.people.table import People
from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.protocol import Model, Output
from pytest_trust.models.replay.predictions import StoredPredictions
from pytest_trust.report.model import Report
from pytest_trust.run.planning.cases import Catalogue
from pytest_trust.run.planning.choice import open_tasks
from pytest_trust.run.session import Run
from pytest_trust.run.settings import load_settings
from pytest_trust.scoring.vision.measures import scorer_of
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.registry import built_in

CHOICES_FILE = "evaluation.json"  # how `evaluate_task` was called, for `BiasReport`
_DATASET_NAMES = {BODY_TABLE: "fhibe", FACE_TABLE: FACE_TABLE}
_MINI_SEED = 42


def result_folder(
    root: str | os.PathLike[str], task: str, dataset_name: str, model_name: str, mini: bool
) -> Path:
    tasks = {name: each for name, each in built_in().tasks.items() if each.annotated}
    table = tasks[one_of("vision task", *tasks)(task)].tables[0].name
    if dataset_name not in (table, _DATASET_NAMES[table]):
        raise UsageError(f"{task} needs dataset_name={_DATASET_NAMES[table]!r}, not {dataset_name!r}")
    return Path(root, "mini" if mini and Path(root).name != "mini" else "", task, table, model_name)


def levels(attribute: str) -> list[str]:
    """Sony's `ancestry` and `nationality` hold regions and their parts. Here those are two attributes."""
    return [attribute, *(name for name, column in DERIVED.items() if column == attribute)]


def compared(crossing: str, largest_regions: bool) -> list[str]:
    """The attributes whose gates stand for one of Sony's, or for a crossing of them."""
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
        self.settings = replace(settings, vision={**settings.vision, **given}, metrics=metrics, baseline=None)

    def task(self, attributes: Sequence[str], min_subjects: int | None = None) -> Context:
        """With every level and crossing of these attributes that a report could ask for."""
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
        ids = {part for case in Catalogue(self.settings, [task]).cases for part in case.key.patterns()}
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
                case
                for case in run.catalogue.cases
                if case.problem
                or case.key.last_part in (*shown, "overall", "hidden-groups", "weak-slices")
                or (case.key.last_part == "more-matches" and case.key.parent.last_part in shown)
            ]
        )
        # The other gates are levels of the same attributes, which this call did not ask for.
        return replace(
            report,
            left_out=(),
            subtasks={name: replace(each, partial=False) for name, each in report.subtasks.items()},
            model={**report.model, "name": self.model_name},
        )

    @staticmethod
    def raise_errors(report: Report) -> None:
        if reasons := dict.fromkeys(gate.reason for gate in report.gates if gate.verdict == "error"):
            raise TrustError("\n".join(reasons))
