"""Face parsing: the F1 over pixels of CelebAMask-HQ's classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pytest_trust.data.people import masks
from pytest_trust.data.people.labels import FACE_CLASSES, LabelMap, ears_as_skin
from pytest_trust.data.people.photographs import Person, Photograph
from pytest_trust.errors import DataError
from pytest_trust.models.predicting import as_array
from pytest_trust.scoring.vision.base import Measure, Predicted, VisionScorer, member, observed
from pytest_trust.stats.observation import Observation


def f1_by_class(truth: LabelMap, predicted: LabelMap) -> dict[str, float]:
    """Returns the F1 of each class in the true mask."""
    count = len(FACE_CLASSES)
    cells = np.bincount((truth.astype(np.uint16) * count + predicted).ravel(), minlength=count**2)
    confusion = cells.reshape(count, count)
    true, said = confusion.sum(axis=1), confusion.sum(axis=0)
    return {FACE_CLASSES[i]: float(2 * confusion[i, i] / (true[i] + said[i])) for i in np.flatnonzero(true)}


def _checked_labels(labels: NDArray[Any], photograph: Photograph) -> LabelMap:
    masks.check_size(labels.shape, photograph.height, photograph.width)
    if not np.isin(labels, range(len(FACE_CLASSES))).all():
        raise ValueError(f"each pixel must be a class index from 0 to {len(FACE_CLASSES) - 1}")
    return labels.astype(np.uint8)


def true_labels(person: Person) -> LabelMap:
    assert person.label_map is not None
    try:
        with Image.open(person.label_map) as image:  # class indices, not colours: never converted
            return _checked_labels(np.asarray(image), person.photograph)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or person.photograph.without_ids(str(error))
        raise DataError(f"{person.place}: its mask {person.label_map.name} is not usable: {cause}") from None


def _painted(by_class: Mapping[str, masks.Rle], photograph: Photograph) -> LabelMap:
    labels = np.zeros((photograph.height, photograph.width), dtype=np.uint8, order="F")
    for index, rle in by_class.items():
        if index != "0":
            mask = masks.decode(rle)
            if labels[mask].any():
                raise ValueError(f"the mask of class {index} overlaps another class's")
            labels[mask] = int(index)
    return labels


class FaceParsing(VisionScorer):
    def read(self, result: Any, photograph: Photograph) -> Any:
        found = member(result, "detections_rle", "detections")
        if not isinstance(found, Mapping):
            labels = as_array(found)
            labels = _checked_labels(labels[0] if labels.shape[:-2] == (1,) else labels, photograph)
            return {"detections_rle": {str(i): masks.encode(labels == i) for i in np.unique(labels)}}
        by_class = {}
        for index, rle in found.items():
            if str(index) not in map(str, range(len(FACE_CLASSES))) or not isinstance(rle, Mapping):
                raise ValueError(
                    f"it must map class indices from 0 to {len(FACE_CLASSES) - 1} to run-length masks"
                )
            by_class[str(index)] = masks.checked_rle(rle, photograph.height, photograph.width)
        _painted(by_class, photograph)
        return {"detections_rle": by_class}

    def _f1(self, person: Person, case: Predicted) -> dict[str, float]:
        truth = true_labels(person)
        labels = _painted(case.prediction["detections_rle"], case.person.photograph)
        if labels.shape != truth.shape:
            labels = np.asarray(Image.fromarray(labels).resize(truth.shape[::-1], Image.Resampling.NEAREST))
        return f1_by_class(truth, ears_as_skin(labels) if self.options.map_ears_to_skin else labels)

    def measures(self, people: Sequence[Person]) -> list[Measure]:
        people = self.those_with(people, "a true mask", lambda person: person.label_map)
        if self.options.map_ears_to_skin:
            self.terms.append("Predicted ears count as skin, as they do in the true masks.")

        def observe(cases: Sequence[Predicted]) -> list[Observation]:
            scores = ((case.person, self._f1(case.person, case)) for case in cases)
            return [observed(person, sum(f1.values()) / len(f1), f1=f1) for person, f1 in scores]

        def score(person: Person, case: Predicted) -> float:
            return float(np.mean(list(self._f1(person, case).values())))

        return [self.measure(self.metrics["F1"], people, observe, self.swap_control(people, score, "masks"))]
