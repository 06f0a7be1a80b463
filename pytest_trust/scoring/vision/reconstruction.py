"""Face encoding and face super resolution: how close a model's picture is to the one that it was given.

Each picture is scored as it arrives and only the scores are kept, so the answer store holds no face.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pytest_trust.data.people.photographs import Person, Photograph
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import ModelError, TrustError
from pytest_trust.models.predicting import as_array
from pytest_trust.models.protocol import Incomplete
from pytest_trust.scoring.vision.base import (
    Measure,
    Predicted,
    VisionScorer,
    leading_subjects,
    member,
    observed,
    strangers,
    unlabelled,
)
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.gates import Control
from pytest_trust.textfiles import file_hash

Compare = Callable[[Image.Image, Image.Image, Person], float]  # the original, the result
_SKETCH = (4, 4)  # enough to tell pictures apart, and not to know a face


def comparable(picture: Image.Image) -> NDArray[np.float32]:
    return np.divide(np.asarray(picture.resize((256, 256), Image.Resampling.BILINEAR)), 255, dtype=np.float32)


def psnr(original: Image.Image, result: Image.Image) -> float:
    error = np.mean((comparable(original) - comparable(result)) ** 2, dtype=np.float64)
    return float(-10 * np.log10(error + 1e-8))


def as_picture(result: Any) -> Image.Image:
    if isinstance(result, Path):
        return FilePicture(result, result.name).load()
    if isinstance(result, Image.Image):
        return result.convert("RGB")
    pixels = as_array(result)
    if pixels.ndim == 3 and pixels.shape[0] == 3 and pixels.shape[2] != 3:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype.kind not in "uif":
        raise ValueError(f"it must be a Pillow image or an RGB array, and has the shape {pixels.shape}")
    top = 1 if pixels.dtype.kind == "f" else 255
    # A network overshoots a little; -1 to 1, or 0 to 255 in floats, is another scale.
    if not (pixels.min() >= -0.25 * top and pixels.max() <= 1.25 * top):
        raise ValueError(
            f"its {pixels.dtype} pixels run from {pixels.min():g} to {pixels.max():g}, not 0 to {top}"
        )
    return Image.fromarray(np.rint(np.clip(pixels, 0, top) * (255 / top)).astype(np.uint8))


def _sketch(picture: Image.Image) -> list[int]:
    return np.asarray(picture.resize(_SKETCH, Image.Resampling.BOX)).ravel().tolist()


def _told_apart(cases: Sequence[Predicted]) -> list[Observation]:
    """Scores whether two results are nearer to their own originals than to each other's."""
    observations = []
    for case, other in strangers(cases):
        originals, results = (
            np.subtract(case.prediction[key], other.prediction[key]) for key in ("original", "result")
        )
        observations.append(unlabelled(case.person, originals @ results > 0))
    return observations


class Reconstruction(VisionScorer):
    def obstacle(self, metric: str) -> str:
        """Returns why a metric cannot be computed here, or "". The other metrics are still computed."""
        if metric == "LPIPS" and not (find_spec("piq") and find_spec("torchvision")):
            return 'LPIPS needs piq and torchvision: pip install "pytest-trust[vision]"'
        if metric == "CURRICULAR_FACE" and not self.options.curricular_face_weights:
            return "CURRICULAR_FACE needs a file under `curricular_face_weights` in [tool.trust.vision]"
        return ""

    @cached_property
    def _settings(self) -> dict[str, Any]:
        files = (self.options.vgg16_weights, self.options.lpips_weights, self.options.curricular_face_weights)
        return {
            "metrics": [name for name in self.metrics if not self.obstacle(name)],
            "weights": [file and file_hash(file) for file in files],
        }

    def depends_on(self, photograph: Photograph) -> dict[str, Any]:
        if "CURRICULAR_FACE" in self._settings["metrics"]:
            return {**self._settings, "landmarks": photograph.people[0].keypoints}
        return self._settings

    def weights(self, metric: str) -> list[str]:
        hashes = self._settings["weights"]
        return list(filter(None, {"LPIPS": hashes[:2], "CURRICULAR_FACE": hashes[2:]}.get(metric, ())))

    def _load(self, metric: str) -> Compare:
        if metric == "LPIPS":
            from pytest_trust.scoring.vision.lpips import Lpips

            lpips = Lpips(self.options.vgg16_weights, self.options.lpips_weights, self.data.device)
            return lambda original, result, _: lpips(comparable(original), comparable(result))
        if metric == "CURRICULAR_FACE" and self.options.curricular_face_weights:
            from pytest_trust.scoring.vision.curricular_face import CurricularFace

            likeness = CurricularFace(self.options.curricular_face_weights, self.data.device)
            return lambda original, result, person: likeness(original, result, person.keypoints)
        return lambda original, result, _: psnr(original, result)

    @cached_property
    def _comparisons(self) -> dict[str, Compare | str]:
        """Maps each metric to its function, or to why its network did not load. The others still run."""
        loaded: dict[str, Compare | str] = {}
        for metric in self._settings["metrics"]:
            try:
                loaded[metric] = self._load(metric)
            except ModelError as error:
                loaded[metric] = str(error)
        return loaded

    def read(self, result: Any, photograph: Photograph) -> Any:
        picture = as_picture(member(result, "encoding"))
        original = FilePicture(photograph.path, photograph.name).load()
        person, loaded = photograph.people[0], self._comparisons
        scores = {
            name: compare(original, picture, person) for name, compare in loaded.items() if callable(compare)
        }
        read = {"scores": scores, "original": _sketch(original), "result": _sketch(picture)}
        return read if len(scores) == len(loaded) else Incomplete(read)

    def _observe(self, metric: str, cases: Sequence[Predicted]) -> list[Observation]:
        obstacle = self.obstacle(metric)
        if not obstacle and any(metric not in case.prediction["scores"] for case in cases):
            obstacle = str(self._comparisons[metric]).rstrip(".")
        if obstacle:
            raise TrustError(f"{obstacle}. Or choose the metrics to measure, such as PSNR")
        return [observed(case.person, case.prediction["scores"][metric]) for case in cases]

    def measures(self, people: Sequence[Person]) -> list[Measure]:
        failure = "the model's pictures do not clearly resemble their own originals more than someone else's"
        check = Control(self.series("control", leading_subjects(people), _told_apart), Share(), failure, 60)
        return [
            self.measure(metric, people, partial(self._observe, name), check)
            for name, metric in self.metrics.items()
        ]
