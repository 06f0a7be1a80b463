"""Body parts detection: for each person, the probability that each part is visible."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from pytest_trust.data.people.photographs import Person, Photograph, photographs_of
from pytest_trust.errors import TrustError, unknown_name
from pytest_trust.models.replay.predictions import StoredPredictions
from pytest_trust.scoring.vision.base import (
    CONTROL_FLOOR,
    Measure,
    Observe,
    Predicted,
    VisionScorer,
    curve,
    entries,
    leading_subjects,
    member,
    numbers,
    observed,
    recall,
    slug,
    unlabelled,
)
from pytest_trust.stats.means import Mean, Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import POINTS
from pytest_trust.tasks.gates import Control, Series

SEGMENT_CLASSES = (
    *("Face skin", "Upper body skin", "Left arm skin", "Right arm skin", "Left leg skin", "Right leg skin"),
    *(
        "Head hair",
        "Left eyebrow",
        "Right eyebrow",
        "Left eye",
        "Right eye",
        "Nose",
        "Upper lip",
        "Lower lip",
    ),
    *("Inner mouth", "Left shoe", "Right shoe", "Headwear", "Mask", "Eyewear", "Upper body clothes"),
    *("Lower body clothes", "Full body clothes", "Sock or legwarmer", "Neckwear", "Bag", "Glove"),
    "Jewelry or timepiece",
)
PARTS = ("Face", "Hand", "Left hand", "Right hand", "Leg", "Left leg", "Right leg", *SEGMENT_CLASSES)
_DEFAULT_PARTS = ("Face", "Hand")
_LIMB_POINTS = {
    "hand": ("pinky knuckle", "index knuckle", "thumb knuckle"),
    "leg": ("knee", "ankle", "heel", "foot index"),
}
_FEWEST_TO_COMPARE = 15  # subjects without a part


def visible_parts(person: Person) -> set[str]:
    parts = {"Face", *person.segment_classes}
    for side in ("Left", "Right"):
        for limb, points in _LIMB_POINTS.items():
            shod = limb == "leg" and f"{side} shoe" in parts
            if shod or any(f"{side} {point}" in person.keypoints for point in points):
                parts |= {f"{side} {limb}", limb.capitalize()}
    return parts | {"Hand"} if "Glove" in parts else parts


def part_name(name: Any) -> str:
    return str(name).replace("_", " ").capitalize()


def _probability(case: Predicted, part: str) -> float:
    photograph = case.person.photograph
    found = case.prediction["detections"][photograph.people.index(case.person)]
    if part not in found:
        raise TrustError(
            f"{case.person.place}: the model gives no probability for {part!r}, only for {list(found)}. "
            "Name the parts to score under `parts` in [tool.trust.vision]"
        )
    return found[part]


class BodyPartsDetection(VisionScorer):
    gives_boxes = True

    def _parts(self, people: Sequence[Person]) -> list[str]:
        """Returns the parts in the options, or else all in the stored outputs. `read` reports bad entries."""
        names: Iterable[str] = self.options.parts
        if not names and isinstance(model := self.data.replay(self.output), StoredPredictions):
            stored = model.unchecked([self.request(photograph) for photograph in photographs_of(people)])
            found = (entry.get("detections") if isinstance(entry, Mapping) else entry for entry in stored)
            everyone = (person for group in found if isinstance(group, list) for person in group)
            names = dict.fromkeys(
                part for person in everyone if isinstance(person, Mapping) for part in person
            )
        parts = list(dict.fromkeys(map(part_name, names or _DEFAULT_PARTS)))
        for part in parts:
            if part not in PARTS:
                raise unknown_name("body part", part, PARTS)
        return parts

    def read(self, result: Any, photograph: Photograph) -> Any:
        found = entries(member(result, "detections"), "the result")
        if len(found) != len(photograph.people) or not all(isinstance(entry, Mapping) for entry in found):
            raise ValueError(
                f"it needs one dict of probabilities for each of the {len(photograph.people)} true boxes, "
                f"and is {str(found)[:80]}"
            )
        checked = []
        for person in found:
            values = numbers(list(person.values()), "probabilities").ravel()
            if len(values) != len(person) or not ((values >= 0) & (values <= 1)).all():
                raise ValueError(f"each probability must be a number from 0 to 1: {str(person)[:80]}")
            checked.append(dict(zip(map(part_name, person), values.tolist(), strict=True)))
        return {"detections": checked}

    def measures(self, people: Sequence[Person]) -> list[Measure]:
        visible = {person: visible_parts(person) for person in people}
        measures, parts = [], self._parts(people)
        for name, metric in self.metrics.items():
            for part in parts:
                showing = [person for person in people if part in visible[person]]
                if not showing:
                    self.remarks.append(f"Nobody's {part.lower()} is visible, so it has no {name}.")
                    continue
                series = partial(self.series, f"{name}/{slug(part)}/control")
                check = _control(series, part, metric.thresholds, people, set(showing))
                if name == "AR_DET":
                    observe = partial(_recalls, part, metric.thresholds)
                else:
                    observe = partial(_accuracies, part, metric.thresholds, set(showing))
                measures.append(
                    self.measure(metric, showing if name == "AR_DET" else people, observe, check, part)
                )
        return measures


def _recalls(part: str, thresholds: tuple[float, ...], cases: Sequence[Predicted]) -> list[Observation]:
    return [recall(case.person, "probability", _probability(case, part), thresholds) for case in cases]


def _accuracies(
    part: str, thresholds: tuple[float, ...], showing: set[Person], cases: Sequence[Predicted]
) -> list[Observation]:
    observations = []
    for case in cases:
        probability, present = _probability(case, part), case.person in showing
        right = tuple(int((probability >= threshold) == present) for threshold in thresholds)
        details = {"probability": probability, "present": present, "curve": curve(thresholds, right)}
        observations.append(observed(case.person, sum(right) / len(right), **details))
    return observations


def _control(
    series: Callable[[Sequence[Person], Observe], Series],
    part: str,
    thresholds: tuple[float, ...],
    people: Sequence[Person],
    showing: set[Person],
) -> Control:
    """Returns the control that the part is detected more often where it is visible than where it is not."""

    name, threshold = part.lower(), thresholds[0]
    if len({person.cluster for person in people if person not in showing}) < _FEWEST_TO_COMPARE:
        # As for the face: to say "always there" is to be right.
        def found(cases: Sequence[Predicted]) -> list[Observation]:
            return [unlabelled(case.person, _probability(case, part) >= threshold) for case in cases]

        shown = leading_subjects([person for person in people if person in showing])
        return Control(
            series(shown, found), Share(), f"the model hardly ever detects the {name}", CONTROL_FLOOR
        )

    def gains(cases: Sequence[Predicted]) -> list[Observation]:
        """Scores the cases so that their mean is the difference between the two rates of detection."""
        detected = np.array([_probability(case, part) >= threshold for case in cases])
        present = np.array([case.person in showing for case in cases])
        weights = np.where(present, 1 / present.mean(), -1 / (1 - present.mean()))
        scores = weights * (detected - detected.mean())
        return [unlabelled(case.person, score) for case, score in zip(cases, scores, strict=True)]

    failure = f"the model does not detect the {name} clearly more often where it is visible than where not"
    return Control(series(people, gains), Mean(POINTS), failure, CONTROL_FLOOR)
