"""Runs a model that is already in memory, and writes its outputs as FHIBE's API does."""

import hashlib
import inspect
import json
import os
import sys
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pytest_trust.compat.fhibe.evaluation import Evaluation
from pytest_trust.config.vision import VisionOptions
from pytest_trust.data.people.layouts import check_pictures
from pytest_trust.data.people.photographs import Photograph
from pytest_trust.errors import TrustError
from pytest_trust.models.own.code import UserCode
from pytest_trust.models.protocol import ModelOptions
from pytest_trust.models.replay.predictions import ENCODINGS_FOLDER, OUTPUTS_FILE
from pytest_trust.models.store.answers import StoredModel
from pytest_trust.report.files import write_file
from pytest_trust.run.answers import Answers
from pytest_trust.scoring.vision.reconstruction import Reconstruction, as_picture
from pytest_trust.scoring.vision.results import as_array, member
from pytest_trust.vision.task import VisionTask


@dataclass(frozen=True)
class _ReadyModel(UserCode):
    model: Any = None

    def load(self) -> Any:
        return self.model

    def fingerprint(self, arguments: Iterable[str] = ()) -> str:
        """Code with no file, as in a notebook, can change unseen, so its interrupted run is not resumed."""
        code = super().fingerprint(arguments) if self.path.is_file() else uuid.uuid4().hex
        return f"{self.name} {code} {_weights_hash(getattr(self.model, 'model', self.model))}"


def _weights_hash(network: Any) -> str:
    """One script may well evaluate one checkpoint after another under one name."""
    digest = hashlib.sha256()
    for weights in network.state_dict().values() if hasattr(network, "named_parameters") else ():
        if hasattr(weights, "is_floating_point") and weights.is_floating_point():
            digest.update(as_array(weights).tobytes())
    return digest.hexdigest()


def _as_code(model: Any, name: str) -> UserCode:
    definition = model if inspect.isroutine(model) or inspect.isclass(model) else type(model)
    file = getattr(sys.modules.get(definition.__module__), "__file__", None)
    return _ReadyModel(name, Path(file or "<input>").resolve(), "", definition.__qualname__, model)


class _PictureKeeper(Reconstruction):
    """Writes each picture into the result folder, where it is scored later."""

    metric_names = ()

    def __init__(self, task: str, folder: Path) -> None:
        super().__init__(task, VisionOptions())
        self.folder = folder

    def context(self, photograph: Photograph) -> dict[str, Any]:
        return {"file": str(self.file(photograph))}

    def file(self, photograph: Photograph) -> Path:
        name = photograph.path.name
        return self.folder / (
            f"{ENCODINGS_FOLDER}/{name}" if self.task == "face_encoding" else f"super_{name}"
        )

    def read(self, result: Any, photograph: Photograph) -> Any:
        file = self.file(photograph)
        file.parent.mkdir(parents=True, exist_ok=True)
        as_picture(member(result, "encoding")).save(file, "PNG")
        return {}


def _entry(task: VisionTask, root: str, photograph: Photograph, output: Any) -> tuple[str, Any]:
    path = os.path.join(root, photograph.key)  # noqa: PTH118 (the key is the root as it was given)
    if task.name == "face_verification":
        return os.path.join(root, "data/processed", photograph.key), {**output, "img_filepath": path}  # noqa: PTH118
    if isinstance(task.scorer, _PictureKeeper):
        return path, {"super_res_filename": str(task.scorer.file(photograph))}
    if task.name in ("person_localization", "person_parsing") and not output["detections"]:
        return path, {"detections": None, "scores": None}
    return path, {key: [] if value is None else value for key, value in output.items()}


def write_outputs(
    task: VisionTask, model: Any, evaluation: Evaluation, store: Path | None, root: str
) -> None:
    check_pictures(task.drawn)
    folder = evaluation.folder
    if isinstance(task.scorer, Reconstruction):
        task = task.scored_by(_PictureKeeper(task.name, folder.resolve()))
    code = model if isinstance(model, str) else _as_code(model, evaluation.model_name)
    backend = task.open_model(code, ModelOptions(evaluation.settings.model_options.device))
    answers = Answers(partial(StoredModel, backend, store, run_token=uuid.uuid4().hex), sys.stderr)
    finished = False
    try:
        answers.fetch(list(task.requests.values()))
        if errors := [reply.error for reply in answers.replies.values() if reply.error]:
            raise TrustError(answers.failure or f"{len(errors)} pictures have no result, such as {errors[0]}")
        if task.name != "face_encoding":
            outputs = ((each, answers.replies[request.id].output) for each, request in task.requests.items())
            write_file(folder / OUTPUTS_FILE, json.dumps(dict(_entry(task, root, *each) for each in outputs)))
        finished = True
    finally:
        answers.close(finished=finished)
