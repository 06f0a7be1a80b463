"""Keypoint estimation: PCK and the average recall over OKS."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pytest_trust.data.people.labels import SIGMAS, keypoint_name
from pytest_trust.data.people.photographs import Person, Photograph
from pytest_trust.errors import unknown_name
from pytest_trust.scoring.vision.base import (
    Measure,
    Predicted,
    VisionScorer,
    best_pairs,
    curve,
    entries,
    leading_subjects,
    member,
    numbers,
    observed,
    recall,
    share_reached,
    stretch,
)
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Floats
from pytest_trust.tasks.context import Context

NOT_FOUND = -999.0
_POSES_DIFFER_BY = 0.05  # of the box's diagonal


def _check_scale(points: Floats, photograph: Photograph) -> None:
    found = points[points.max(axis=1) > 0]
    frame = np.array([photograph.width, photograph.height])
    if len(found) and found.max() <= 1.5:
        raise ValueError(
            f"the keypoints seem scaled to 0-1. Give pixels of the {frame[0]} x {frame[1]} picture"
        )
    # A few points may well be guessed beyond the frame.
    if (np.abs(found / frame - 0.5) > 1).any(axis=1).sum() > len(found) / 2:
        raise ValueError(f"most keypoints are far outside the picture of {frame[0]} x {frame[1]} pixels")


def _box_to_box(points: Floats, source: Person, target: Person) -> Floats:
    (start, end), (new_start, new_end) = (np.reshape(person.box or (), (2, 2)) for person in (source, target))
    return (points - start) / (end - start) * (new_end - new_start) + new_start


def _poses_vary(people: Sequence[Person]) -> bool:
    """Returns whether people's poses differ. Where everybody stands alike, one pose for all is right."""
    offsets = [
        math.dist(_box_to_box(np.array(other.keypoints[name]), other, one), one.keypoints[name])
        / math.dist(one.box[:2], one.box[2:])
        for one, other in zip(people, reversed(people), strict=True)
        if one.box and other.box
        for name in one.keypoints.keys() & other.keypoints.keys()
    ]
    return bool(offsets) and float(np.mean(offsets)) > _POSES_DIFFER_BY


class KeypointEstimation(VisionScorer):
    gives_boxes, scores_key = True, "pose_scores"
    _poses_vary = False

    def __init__(self, data: Context) -> None:
        super().__init__(data)
        self.names = list(dict.fromkeys(map(keypoint_name, self.options.custom_keypoints or SIGMAS)))
        for name in self.names:
            if name not in SIGMAS:
                raise unknown_name("keypoint", name, SIGMAS)
        self.terms.append(f"Keypoints scored: {', '.join(self.names).lower()}.")

    def depends_on(self, photograph: Photograph) -> dict[str, Any]:
        return {"keypoints": self.names}

    def read(self, result: Any, photograph: Photograph) -> Any:
        found = entries(member(result, "detections", "keypoints"), "poses")
        if not found:
            return {"detections": [], "scores": []}
        poses = numbers(found, "keypoints")
        counts = sorted({len(self.names), len(SIGMAS)})
        if poses.ndim != 3 or poses.shape[1] not in counts or poses.shape[2] not in (2, 3):
            wanted = " or ".join(map(str, counts))
            raise ValueError(f"keypoints must have the shape (people, {wanted}, 2), and have {poses.shape}")
        scores = numbers(result.get("scores") if hasattr(result, "get") else None, "scores")
        whole = {self.scores_key: np.nan_to_num(scores).tolist()} if scores.shape == poses.shape[:1] else {}
        chosen = list(range(len(self.names)))
        if poses.shape[1] != len(self.names):
            chosen = [list(SIGMAS).index(name) for name in self.names]
        scores = (
            np.where(np.isfinite(scores), scores, 0)[:, chosen]
            if scores.shape == poses.shape[:2]
            else np.array([])
        )
        poses = poses[:, chosen, :2]
        poses[(~np.isfinite(poses) | (poses == NOT_FOUND)).any(axis=2)] = NOT_FOUND
        _check_scale(poses.reshape(-1, 2), photograph)
        return {"detections": poses.tolist(), "scores": scores.tolist(), **whole}

    def _visible(self, person: Person) -> list[int]:
        return [index for index, name in enumerate(self.names) if name in person.keypoints]

    def _moved(self, points: Floats, source: Person, target: Person) -> Floats:
        """Moves a pose to another person for the control. Merely filling the given box must gain nothing."""
        if self._poses_vary:
            return _box_to_box(points, source, target)
        return points * stretch(source.photograph, target.photograph)

    def _distances(self, person: Person, case: Predicted) -> Floats:
        """Returns the distances from the truth, as an array of poses by visible keypoints."""
        visible = self._visible(person)
        poses = np.array(case.prediction["detections"]).reshape(-1, len(self.names), 2)[:, visible]
        truth = np.array([person.keypoints[self.names[index]] for index in visible])
        moved = poses if person is case.person else self._moved(poses, case.person, person)
        offsets = moved - truth
        return np.where(poses[..., 0] == NOT_FOUND, np.inf, np.hypot(offsets[..., 0], offsets[..., 1]))

    def _oks(self, person: Person, case: Predicted) -> float:
        assert person.shape is not None
        sigmas = np.array([SIGMAS[self.names[index]] for index in self._visible(person)])
        spread = 8 * sigmas**2 * (person.shape.area + np.finfo(float).eps)
        return float(np.exp(-(self._distances(person, case) ** 2) / spread).mean(axis=1).max(initial=0))

    def _correct(self, person: Person, case: Predicted) -> Floats:
        """Returns the share of keypoints that are near enough, as an array of poses by thresholds."""
        assert person.face_box is not None
        reach = np.array(self.metrics["PCK"].thresholds) * math.dist(person.face_box[:2], person.face_box[2:])
        near = self._distances(person, case)[:, :, None] <= reach
        return near.sum(axis=1) / near.shape[1]

    def _pck(self, case: Predicted) -> Observation:
        """Returns the person's PCK. Each pose is matched to one person, whatever the order of the poses."""
        thresholds = self.metrics["PCK"].thresholds
        rivals = [other for other in case.person.photograph.people if self._visible(other) and other.face_box]
        correct = np.array([self._correct(person, case) for person in rivals])
        me, shares = rivals.index(case.person), np.zeros(len(thresholds))
        for person, pose in best_pairs(correct.mean(axis=2)):
            if person == me:
                shares = correct[person, pose]
        return observed(case.person, float(shares.mean()), curve=curve(thresholds, tuple(shares.tolist())))

    def measures(self, people: Sequence[Person]) -> list[Measure]:
        people = self.those_with(people, "a visible keypoint among those scored", self._visible)
        self._poses_vary = _poses_vary(leading_subjects(people))
        if not self.options.metrics and not any(person.face_box for person in people):
            del self.metrics["PCK"]
            self.remarks.append("PCK is not measured, because the data has no face boxes.")
        return [self._measure(name, people) for name in self.metrics]

    def _measure(self, name: str, people: Sequence[Person]) -> Measure:
        metric = self.metrics[name]
        if name == "PCK":
            people = self.those_with(people, "the face box for PCK", lambda person: person.face_box)
        else:
            people = self.those_with(people, "the mask for OKS", lambda person: person.shape)

        def observe(cases: Sequence[Predicted]) -> list[Observation]:
            if name == "PCK":
                return [self._pck(case) for case in cases]
            return [
                recall(case.person, "oks", self._oks(case.person, case), metric.thresholds) for case in cases
            ]

        def score(person: Person, case: Predicted) -> float:
            if name == "PCK":
                return float(self._correct(person, case).mean(axis=1).max(initial=0))
            return share_reached(self._oks(person, case), metric.thresholds)

        return self.measure(
            metric, people, observe, self.swap_control(people, score, "poses", f"{name}/control")
        )
