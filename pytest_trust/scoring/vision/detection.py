"""Scorers of boxes and masks, by the best overlap with each true one."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from pytest_trust.data.people import masks
from pytest_trust.data.people.photographs import Person, Photograph, photographs_of
from pytest_trust.data.people.table import People
from pytest_trust.models.predicting import as_array
from pytest_trust.models.replay.predictions import StoredPredictions
from pytest_trust.scoring.vision.base import (
    Measure,
    Predicted,
    VisionScorer,
    best_pairs,
    curve,
    entries,
    floats,
    member,
    observed,
    recall,
    share_reached,
    stretch,
    unlabelled,
    with_label,
)
from pytest_trust.scoring.vision.metrics import METRICS, Metric
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.gates import Series

_USUAL_EMPTY = 500  # photographs of nobody that are asked about
_FOUND = 0.5  # the overlap
Corners = Sequence[float]


def box_iou(first: Corners, second: Corners, *, crowd: bool = False) -> float:
    """Returns two boxes' IoU. If the first is a crowd, returns the share of the second that lies in it."""
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    if width <= 0 or height <= 0:
        return 0.0
    second_area = (second[2] - second[0]) * (second[3] - second[1])
    areas = (first[2] - first[0]) * (first[3] - first[1]) + second_area
    return width * height / (second_area if crowd else areas - width * height)


def checked_boxes(found: Sequence[Any], photograph: Photograph) -> list[list[float]]:
    if not found:
        return []
    boxes = [floats(box, "each box")[:4] for box in found]
    width, height = photograph.width, photograph.height
    for box in boxes:
        if len(box) < 4 or not math.isfinite(sum(box)):
            raise ValueError(f"the box {box} is not four numbers, [x0, y0, x1, y1]")
        x0, y0, x1, y1 = box
        if x1 < x0 or y1 < y0:
            raise ValueError(
                f"the box {box} ends before it starts. Give [x0, y0, x1, y1], not a width and height"
            )
    if 0 < max(map(max, boxes)) <= 1.5:
        raise ValueError(
            f"the box {boxes[0]} seems scaled to 0-1. Give pixels of the {width} x {height} picture"
        )
    return boxes


def checked_mask(mask: Any, photograph: Photograph) -> masks.Rle:
    if isinstance(mask, Mapping):
        return masks.checked_rle(mask, photograph.height, photograph.width)
    pixels = as_array(mask)
    pixels = pixels[0] if pixels.ndim == 3 and len(pixels) == 1 else pixels
    masks.check_size(pixels.shape, photograph.height, photograph.width)
    if pixels.dtype != bool and not np.isin(pixels, (0, 1, 255)).all():
        raise ValueError("a mask holds other values than 0 and 1. Apply a threshold to probabilities first")
    return masks.encode(pixels != 0)


def _matched(near: Sequence[Sequence[bool]]) -> set[int]:
    """Returns the detections that match a person, one each. `near` has a row for each person."""
    return {found for person, found in best_pairs(np.array(near, dtype=float)) if near[person][found]}


class Detection(VisionScorer):
    scores_key = "scores"

    @cached_property
    def _annotation(self) -> str:
        return (self.data.task.tables[0].annotations or ("box",))[0]

    def depends_on(self, photograph: Photograph) -> dict[str, Any]:
        return {"label": self.options.label}

    def _truth(self, person: Person) -> Any:
        return getattr(person, self._annotation)

    @abstractmethod
    def overlaps(self, person: Person, case: Predicted, *, crowd: bool = False) -> list[float]:
        """Returns the person's overlap with each of the case's detections, stretched to their photograph."""

    def _best(self, person: Person, case: Predicted) -> float:
        return max(self.overlaps(person, case), default=0.0)

    def _precision(self, case: Predicted, thresholds: tuple[float, ...]) -> Observation:
        """Returns the precision of the whole photograph, so two people in it get the same score."""
        photograph, count = case.person.photograph, len(case.prediction["detections"])
        table = [self.overlaps(person, case) for person in photograph.people if self._truth(person)]
        crowds = [self.overlaps(crowd, case, crowd=True) for crowd in photograph.crowds if self._truth(crowd)]
        shares = []
        for threshold in thresholds:
            right = _matched([[overlap >= threshold for overlap in row] for row in table])
            # As in COCO's own scoring, a detection in a crowd is neither right nor a false alarm.
            neither = {found for row in crowds for found in range(count) if row[found] >= threshold} - right
            shares.append(len(right) / (count - len(neither)) if count > len(neither) else 1.0)
        more = {"curve": curve(thresholds, tuple(shares))} if len(thresholds) > 1 else {}
        return observed(case.person, sum(shares) / len(shares), detections=count, **more)

    def _recall(self, case: Predicted, thresholds: tuple[float, ...]) -> Observation:
        overlaps = self.overlaps(case.person, case._replace(prediction=case.uncut))
        if not (scores := case.uncut.get("scores")):
            return recall(case.person, "iou", max(overlaps, default=0.0), thresholds)
        found = list(zip(overlaps, scores, strict=True))
        best = max((overlap for overlap, score in found if score >= self.threshold), default=0.0)
        surest = max((score for overlap, score in found if overlap >= thresholds[0]), default=None)
        return recall(case.person, "iou", best, thresholds, found_at=surest)

    def _observe(self, metric: Metric, cases: Sequence[Predicted]) -> list[Observation]:
        if metric.name == "PRECISION":
            return [self._precision(case, metric.thresholds) for case in cases]
        return [self._recall(case, metric.thresholds) for case in cases]

    def measures(self, people: Sequence[Person]) -> list[Measure]:
        what = self._annotation.replace("shape", "mask").replace("_", " ")
        people = self.those_with(people, f"a true {what}", self._truth)
        # Not the thresholds chosen: a detector can see people well and still seldom reach 0.95.
        thresholds = METRICS[self.data.task.metrics[0]].thresholds
        check = self.swap_control(
            people, lambda *pair: share_reached(self._best(*pair), thresholds), "detections"
        )
        return [
            self.measure(metric, people, partial(self._observe, metric), check)
            for metric in self.metrics.values()
        ]

    def row_by_row(self) -> Series:
        """Returns whether each person is found, times the share of right detections in the photograph.

        The overlap that counts is low, since a box that is turned with its picture fits only roughly.
        """

        def observe(cases: Sequence[Predicted]) -> list[Observation]:
            return [
                observed(
                    case.person,
                    (self._best(case.person, case) >= _FOUND) * self._precision(case, (_FOUND,)).score,
                )
                for case in cases
            ]

        people = filter(self._truth, cast(Sequence[Person], self.data.rows()))
        return self.series("rows", people, observe, "people found", threshold=self.threshold)

    def without_people(self) -> Series | None:
        """Returns whether anybody is detected in each photograph of nobody, if the data has any."""

        def observe(cases: Sequence[Predicted]) -> list[Observation]:
            return [unlabelled(case.person, bool(case.prediction["detections"])) for case in cases]

        data = self.data
        if not (nobodies := cast(People, data.contents(data.tables[0])).nobodies):
            return None

        def at_hand() -> Iterator[Person]:
            """Stored outputs may hold only the photographs of people, and so may a folder."""
            photographs = photographs_of(nobodies)
            if isinstance(stored := data.replay(self.output), StoredPredictions):
                photographs = stored.held(photographs)
            else:
                photographs = [photograph for photograph in photographs if photograph.path.is_file()]
            yield from (photograph.people[0] for photograph in photographs[: data.n or _USUAL_EMPTY])

        return self.series("empty", at_hand(), observe, "false alarms")


class Boxes(Detection):
    def read(self, result: Any, photograph: Photograph) -> Any:
        found = entries(member(result, "detections", "bboxes", "boxes"), "boxes")
        boxes, scores = with_label(result, found, self.options.label)
        return {"detections": checked_boxes(boxes, photograph), "scores": scores}

    def overlaps(self, person: Person, case: Predicted, *, crowd: bool = False) -> list[float]:
        truth, (x, y) = self._truth(person), stretch(case.person.photograph, person.photograph)
        return [
            box_iou(truth, (x * x0, y * y0, x * x1, y * y1), crowd=crowd)
            for x0, y0, x1, y1 in case.prediction["detections"]
        ]


class Masks(Detection):
    def read(self, result: Any, photograph: Photograph) -> Any:
        found = entries(member(result, "detections", "masks"), "masks")
        kept, scores = with_label(result, found, self.options.label)
        return {"detections": [checked_mask(mask, photograph) for mask in kept], "scores": scores}

    def overlaps(self, person: Person, case: Predicted, *, crowd: bool = False) -> list[float]:
        frame = person.photograph
        found = [masks.resized(mask, frame.height, frame.width) for mask in case.prediction["detections"]]
        return masks.overlaps(self._truth(person).rle, found, crowd=crowd)
