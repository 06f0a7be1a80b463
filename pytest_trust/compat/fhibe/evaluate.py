"""`evaluate_task`, with the arguments and the result folder of FHIBE's own API."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_trust.compat.fhibe.consent import remember_results
from pytest_trust.compat.fhibe.evaluation import (
    CHOICES_FILE,
    Evaluation,
    intersectional_results,
    people_of,
    result_folder,
)
from pytest_trust.compat.fhibe.wrapper import write_outputs
from pytest_trust.data.people.attributes import DEFAULT_ATTRIBUTES
from pytest_trust.data.people.photographs import photographs_of
from pytest_trust.errors import UsageError, unknown_name
from pytest_trust.models.replay.predictions import ENCODINGS_FOLDER, OUTPUTS_FILE
from pytest_trust.report.files import write_file, write_report
from pytest_trust.report.folder import REPORT_NAME, files_of
from pytest_trust.run.ending import to_the_end


@to_the_end()
def evaluate_task(
    data_rootdir: str | os.PathLike[str],
    dataset_name: str,
    model: Any,
    model_name: str,
    task_name: str,
    metrics: Sequence[str] | Mapping[str, Any] | None = None,
    attributes: Sequence[str] = DEFAULT_ATTRIBUTES,
    use_mini_dataset: bool = False,
    mini_dataset_size: int = 50,
    downsampled: bool = True,
    reuse_model_outputs: bool = False,
    results_rootdir: str | os.PathLike[str] | None = None,
    cuda: bool = True,
    **task_kwargs: Any,
) -> None:
    """Runs a model on one task and writes its result folder. Raises TrustError for what it cannot measure.

    `model` is a BaseModelWrapper, a function of a picture, or None with `reuse_model_outputs`.
    It does not gate: the verdict is in the folder's report.json.
    """
    for name in task_kwargs.keys() - {"custom_keypoints"}:
        raise unknown_name("task keyword", name, ["custom_keypoints"])
    if task_kwargs.get("custom_keypoints") is not None and task_name != "keypoint_estimation":
        raise UsageError(f"custom_keypoints is for keypoint_estimation, not {task_name}")
    if not downsampled and dataset_name == "fhibe":
        raise UsageError("only the downsampled body set is supported: leave downsampled=True")
    choices = {
        "metrics": metrics,
        **task_kwargs,
        "mini_dataset_size": mini_dataset_size if use_mini_dataset else None,
    }
    folder = result_folder(
        results_rootdir or "results", task_name, dataset_name, model_name, use_mini_dataset
    )
    evaluation = Evaluation(
        data_rootdir, task_name, model_name, folder, choices, device=None if cuda else "cpu"
    )
    task = evaluation.task(attributes)
    stored = (folder / (ENCODINGS_FOLDER if task_name == "face_encoding" else OUTPUTS_FILE)).exists()
    if model is None and not (reuse_model_outputs and stored):
        raise UsageError(f"model=None needs reuse_model_outputs=True, and stored outputs in {folder}")
    store = evaluation.settings.cache_folder
    if store:
        remember_results(store, folder, people_of(task).data_set, photographs_of(people_of(task).items))
    # Delete earlier results first, so that they cannot be mistaken for those of a run that fails.
    for stale in [*folder.glob("intersectional_results_*.json"), *files_of(folder / REPORT_NAME)]:
        stale.unlink(missing_ok=True)
    if not (reuse_model_outputs and stored):
        write_outputs(task, model, evaluation, store, os.fspath(data_rootdir))
    write_file(folder / CHOICES_FILE, json.dumps(evaluation.choices_of(task)))
    report = evaluation.measure(task, attributes)
    write_report(report, folder / REPORT_NAME)
    for metric, results in intersectional_results(report, task, attributes).items():
        write_file(folder / f"intersectional_results_{metric}.json", json.dumps(results))
    evaluation.raise_errors(report)
    for gate in report.gates:
        if gate.key.last_part == "overall" and gate.value is None:
            warnings.warn(f"{gate.id} has no value: {gate.reason}", stacklevel=2)
