"""The names of keypoints and face regions, and FHIBE's group labels as a reader should see them."""

import re
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

_INDEXED = re.compile(r"(\d+)\. (.*)", re.DOTALL)
_AGE_BIN = re.compile(r"\[(\d+), (\d+|\+)[)\]]")
_FITZPATRICK = {
    (102, 78, 65): "VI",
    (136, 105, 81): "V",
    (164, 131, 103): "IV",
    (175, 148, 120): "III",
    (189, 163, 137): "II",
    (198, 180, 157): "I",
}
SKIN_LABELS = {f"{index}. {list(colour)}": colour for index, colour in enumerate(_FITZPATRICK)}


@lru_cache(maxsize=1024)
def without_index(label: str) -> str:
    indexed = _INDEXED.fullmatch(label)
    return indexed[2] if indexed else label


def label_order(label: str) -> tuple[int, int, str]:
    """Sorts by FHIBE's index, and labels without one as text after those."""
    indexed = _INDEXED.fullmatch(label)
    return (0, int(indexed[1]), indexed[2]) if indexed else (1, 0, label)


def plain_label(label: str) -> str:
    if colour := SKIN_LABELS.get(label):
        return f"Fitzpatrick {_FITZPATRICK[colour]}"
    if ages := _AGE_BIN.fullmatch(label):
        return f"{ages[1]} and over" if ages[2] == "+" else f"{ages[1]} to {int(ages[2]) - 1}"
    return without_index(label)


_PAIRED_SIGMAS = {
    "eye": 0.025,
    "ear": 0.035,
    "shoulder": 0.079,
    "elbow": 0.072,
    "wrist": 0.062,
    "hip": 0.107,
    "knee": 0.087,
    "ankle": 0.089,
}
# COCO's 17 keypoints in their order, and how far its annotators differ on each.
SIGMAS = {"Nose": 0.026} | {
    f"{side} {joint}": sigma for joint, sigma in _PAIRED_SIGMAS.items() for side in ("Left", "Right")
}


def keypoint_name(name: str) -> str:
    """Normalises a keypoint's name, so that "left_eye" and "Left eye" are equal."""
    return name.replace("_", " ").replace("-", " ").strip().capitalize()


FACE_CLASSES = (
    *("background", "skin", "nose", "eye_g", "l_eye", "r_eye", "l_brow", "r_brow", "l_ear", "r_ear"),
    *("mouth", "u_lip", "l_lip", "hair", "hat", "ear_r", "neck_l", "neck", "cloth"),
)


LabelMap = NDArray[np.uint8]


def ears_as_skin(labels: LabelMap) -> LabelMap:
    ears = (labels == FACE_CLASSES.index("l_ear")) | (labels == FACE_CLASSES.index("r_ear"))
    return np.where(ears, np.uint8(FACE_CLASSES.index("skin")), labels)
