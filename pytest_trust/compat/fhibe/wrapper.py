"""The base class of FHIBE's model wrappers, and running one that is already in memory."""

import hashlib
import json
import os
import sys
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pytest_trust.compat.fhibe.evaluation import Evaluation, people_of
from pytest_trust.data.people.photographs import Photograph, photographs_of
from pytest_trust.data.people.table import check_pictures
from pytest_trust.errors import TrustError
from pytest_trust.models.custom.code import LiveCode, UserCode
from pytest_trust.models.predicting import as_array
from pytest_trust.models.protocol import ModelOptions
from pytest_trust.models.replay.predictions import ENCODINGS_FOLDER, OUTPUTS_FILE
from pytest_trust.models.resolve import Resolver
from pytest_trust.models.store.answers import StoredModel
from pytest_trust.report.files import write_file
from pytest_trust.run.answers import Answers
from pytest_trust.scoring.vision.base import VisionScorer, member
from pytest_trust.scoring.vision.measures import scorer_of
from pytest_trust.scoring.vision.reconstruction import Reconstruction, as_picture
from pytest_trust.tasks.context import Context


class BaseModelWrapper(ABC):
    """Makes batches from the paths of pictures, and gives one result for each picture of a batch."""

    def __init__(self, model: Any = None) -> None:
        self.model = model

    @abstractmethod
    def data_preprocessor(self, img_filepaths: list[str], **kwargs: Any) -> Iterable[Any]:
        """Returns batches of the pictures, in the order of the paths."""

    @abstractmethod
    def __call__(self, batch: Any) -> Any: ...


class _ReadyModel(LiveCode):
    def fingerprint(self, arguments: Iterable[str] = ()) -> str:
        """Hashes the code and weights. Code with no file (a notebook) can change unseen, so never resumes."""
        code = (UserCode if self.path.is_file() else LiveCode).fingerprint(self, arguments)
        return f"{self.name} {code} {_weights_hash(getattr(self.get(), 'model', self.get()))}"


def _weights_hash(network: Any) -> str:
    """Hashes the weights, since one script may evaluate several checkpoints under one name."""
    digest = hashlib.sha256()
    for weights in network.state_dict().values() if hasattr(network, "named_parameters") else ():
        if hasattr(weights, "is_floating_point") and weights.is_floating_point():
            digest.update(as_array(weights).tobytes())
    return digest.hexdigest()


class _PictureKeeper(Reconstruction):
    """Writes each picture into the result folder, where it is scored later."""

    def __init__(self, task: Context, folder: Path) -> None:
        super().__init__(task)
        self.folder = folder

    def depends_on(self, photograph: Photograph) -> dict[str, Any]:
        return {"file": str(self.file(photograph))}

    def file(self, photograph: Photograph) -> Path:
        name = photograph.path.name
        return self.folder / (
            f"{ENCODINGS_FOLDER}/{name}" if self.output.kind == "encoding" else f"super_{name}"
        )

    def read(self, result: Any, photograph: Photograph) -> Any:
        file = self.file(photograph)
        file.parent.mkdir(parents=True, exist_ok=True)
        as_picture(member(result, "encoding")).save(file, "PNG")
        return {}


def _entry(scorer: VisionScorer, root: str, photograph: Photograph, output: Any) -> tuple[str, Any]:
    path = os.path.join(root, photograph.key)  # noqa: PTH118 (the key is the root as it was given)
    if scorer.output.name == "face_verification":
        return os.path.join(root, "data/processed", photograph.key), {**output, "img_filepath": path}  # noqa: PTH118
    if isinstance(scorer, _PictureKeeper):
        return path, {"super_res_filename": str(scorer.file(photograph))}
    if scorer.output.name in ("person_localization", "person_parsing") and not output["detections"]:
        return path, {"detections": None, "scores": None}
    return path, {key: [] if value is None else value for key, value in output.items()}


def write_outputs(task: Context, model: Any, evaluation: Evaluation, store: Path | None, root: str) -> None:
    # Sony's order, that of the table or of the mini sample: a wrapper may replay its results by position.
    people, folder, scorer = people_of(task).rows, evaluation.folder, scorer_of(task)
    check_pictures(people)
    if scorer.output.is_picture:
        scorer = _PictureKeeper(task, folder.resolve())
    code = model if isinstance(model, str) else _ReadyModel.of(model, evaluation.model_name)
    backend = Resolver(code).open(ModelOptions(evaluation.settings.device, output=scorer.output))
    answers = Answers(lambda *_: StoredModel(backend, store, run_token=uuid.uuid4().hex), sys.stderr)
    requests = {photograph: scorer.request(photograph) for photograph in photographs_of(people)}
    finished = False
    try:
        answers.fetch(requests.values())
        if errors := [reply.error for reply in answers.replies.values() if reply.error]:
            raise TrustError(answers.failure or f"{len(errors)} pictures have no result, such as {errors[0]}")
        if scorer.output.kind != "encoding":
            entries = dict(
                _entry(scorer, root, photograph, answers.replies[request.id].output)
                for photograph, request in requests.items()
            )
            write_file(folder / OUTPUTS_FILE, json.dumps(entries))
        finished = True
    finally:
        answers.close(finished=finished)
