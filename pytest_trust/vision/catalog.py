"""The nine vision tasks by name. Importing this is cheap."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_trust.errors import unknown_name

if TYPE_CHECKING:
    from pytest_trust.scoring.vision.base import Scorer
    from pytest_trust.vision.task import VisionTask

_SCORERS = {
    "person_localization": "detection.PersonLocalization",
    "person_parsing": "detection.PersonParsing",
    "face_localization": "detection.FaceLocalization",
    "keypoint_estimation": "keypoints.KeypointEstimation",
    "body_parts_detection": "body_parts.BodyPartsDetection",
    "face_parsing": "face_parsing.FaceParsing",
    "face_verification": "verification.FaceVerification",
    "face_encoding": "reconstruction.FaceEncoding",
    "face_super_resolution": "reconstruction.FaceSuperResolution",
}
TASK_NAMES = tuple(_SCORERS)


def scorer_class(task: str) -> type["Scorer"]:
    if task not in _SCORERS:
        raise unknown_name("vision task", task, TASK_NAMES)
    module, _, name = _SCORERS[task].partition(".")
    return getattr(import_module(f"pytest_trust.scoring.vision.{module}"), name)


def open_task(
    name: str,
    *,
    data: Path,
    n: int | None,
    seed: int,
    attributes: Sequence[str],
    min_subjects: int,
    options: Mapping[str, Any],
) -> "VisionTask":
    """Checks the options. The data is read when it is first needed."""
    from pytest_trust.config.vision import read_options
    from pytest_trust.vision.task import VisionTask

    return VisionTask(
        scorer_class(name)(name, read_options(options)), data, n, seed, attributes, min_subjects
    )
