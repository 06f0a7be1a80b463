"""The matcher for a box in a reply, in the coordinates of any model family."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pytest_trust.data.language import Language
from pytest_trust.errors import DataError, unknown_name
from pytest_trust.scoring.replies.final_answer import final_text
from pytest_trust.scoring.replies.parsed import NO_ANSWER, SEVERAL, Match
from pytest_trust.scoring.vision.detection import box_iou

Box = tuple[float, ...]
Size = tuple[float, float]  # width and height
_NUMBER = r"(-?\d{1,6}(?:\.\d{1,20})?)"
_BETWEEN = r"\s{0,9}[\])]?\s{0,9},\s{0,40}[\[(]?\s{0,9}"
# [1, 2, 3, 4] and (1,2),(3,4), which no fifth number may join; and tokens, as in <loc0001> or <loc_1>.
_BOX = re.compile(
    rf"(?<![\d.,-])(?<!\d, ){_BETWEEN.join([_NUMBER] * 4)}(?!\.?\d|\s{{0,9}},\s{{0,40}}-?\d)|"
    + r"<loc_?(\d{1,4})>" * 4
)
_QWEN_STEP, _QWEN_PIXELS = 28, (3136, 12_845_056)  # its patches, and its processor's usual limits


def _as_qwen_resizes(size: Size) -> Size:
    width, height = (max(round(side / _QWEN_STEP), 1) * _QWEN_STEP for side in size)
    if (limit := min(max(width * height, _QWEN_PIXELS[0]), _QWEN_PIXELS[1])) != width * height:
        factor = math.sqrt(limit / math.prod(size))
        rounded = math.floor if limit < width * height else math.ceil
        width, height = (max(rounded(side * factor / _QWEN_STEP), 1) * _QWEN_STEP for side in size)
    return width, height


class Coordinates(NamedTuple):
    frame: Callable[[Size], Size]  # the size that the model takes a picture to have
    y_first: bool = False
    padded: bool = False  # the frame is a square with the picture in its middle
    shift: float = 0  # a number stands for the middle of its bin


def _fixed(side: float) -> Callable[[Size], Size]:
    return lambda size: (side, side)


COORDINATES = {
    "pixels": Coordinates(lambda size: size),
    "0-1": Coordinates(_fixed(1)),
    **dict.fromkeys(("0-1000", "qwen2-vl", "qwen3-vl", "internvl"), Coordinates(_fixed(1000))),
    "qwen2.5-vl": Coordinates(_as_qwen_resizes),
    "gemini": Coordinates(_fixed(1000), y_first=True),
    "paligemma": Coordinates(_fixed(1024), y_first=True),
    "florence-2": Coordinates(_fixed(1000), shift=0.5),
    "llava-1.5": Coordinates(_fixed(1), padded=True),
}


def boxes_in(text: str) -> list[Box]:
    found = (tuple(float(number) for number in box.groups() if number) for box in _BOX.finditer(text))
    return list(dict.fromkeys(found))


def _in_pixels(box: Box, kind: Coordinates, size: Size) -> Box:
    whole = (max(size), max(size)) if kind.padded else size
    frame, ordered = kind.frame(size), (box[1], box[0], box[3], box[2]) if kind.y_first else box
    return tuple(
        (number + kind.shift) * whole[axis] / frame[axis] - (whole[axis] - size[axis]) / 2
        for axis, number in zip((0, 1, 0, 1), ordered, strict=True)
    )


def match_box(
    reply: str,
    accepted: Sequence[str],
    language: Language,
    size: Callable[[], Size] | None = None,
    *,
    coordinates: str = "",
    threshold: float | None = None,
) -> Match:
    """Scores the overlap (IoU). With `coordinates` the answer is in pixels, and otherwise in the reply's."""
    if coordinates and coordinates not in COORDINATES:
        raise unknown_name("kind of coordinates", coordinates, COORDINATES)
    wanted = [_accepted_box(answer) for answer in accepted]
    found = boxes_in(final_text(reply, language))
    if len(found) != 1:
        return Match(0.0, None, SEVERAL if found else NO_ANSWER)
    box = _in_pixels(found[0], COORDINATES[coordinates], size()) if coordinates and size else found[0]
    overlap = max((box_iou(truth, box) for truth in wanted), default=0.0)
    score = overlap if threshold is None else float(overlap >= threshold and overlap > 0)
    return Match(score, str([round(number, 3) for number in box]), f"an overlap of {overlap:.3f}")


def _accepted_box(answer: str) -> Box:
    found = boxes_in(answer)
    if len(found) != 1 or not (found[0][0] < found[0][2] and found[0][1] < found[0][3]):
        raise DataError(f"the answer {answer[:60]!r} is not one box, as [left, top, right, bottom]")
    return found[0]
