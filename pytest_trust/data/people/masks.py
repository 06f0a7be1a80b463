"""Masks in COCO's run-length encoding, and the true shapes of people."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

Rle = dict[str, Any]  # {"size": [height, width], "counts": text}
_MARGIN = 64
_WORD = 8  # pixels


class Shape(Protocol):
    @property
    def rle(self) -> Rle: ...

    @property
    def area(self) -> float: ...


def _as_json(rle: Mapping[str, Any]) -> Rle:
    return {"size": [int(side) for side in rle["size"]], "counts": rle["counts"].decode("ascii")}


def encode(mask: NDArray[Any]) -> Rle:
    return _as_json(coco_mask.encode(np.asfortranarray(mask, dtype=np.uint8)))


def decode(rle: Rle) -> NDArray[np.bool_]:
    runs = run_lengths(rle["counts"])
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(rle["size"], order="F")


def from_runs(runs: Sequence[int], height: int, width: int) -> Rle:
    return _as_json(coco_mask.frPyObjects({"size": [height, width], "counts": runs}, height, width))


def overlaps(truth: Rle, predictions: Sequence[Rle], *, crowd: bool = False) -> list[float]:
    """Returns each prediction's IoU with `truth`, or with `crowd` the share of it that lies in `truth`."""
    return np.ravel(coco_mask.iou(list(predictions), [truth], [int(crowd)])).tolist()


def resized(rle: Rle, height: int, width: int) -> Rle:
    import cv2

    if rle["size"] == [height, width]:
        return rle
    # Turned on its side, a column-major mask needs no copy.
    columns = cv2.resize(decode(rle).T.view(np.uint8), (height, width), interpolation=cv2.INTER_NEAREST)
    return encode(columns.T)


def run_lengths(counts: str) -> NDArray[np.int64]:
    """Decodes the run lengths from COCO's compressed text. Raises ValueError."""
    codes = np.frombuffer(counts.encode(), dtype=np.uint8).astype(np.int64) - 48
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("its counts are not COCO's compressed run-length text")
    # Five bits a character, least first; bit 32 says that more follow, and bit 16 of the last is the sign.
    last = np.flatnonzero(codes & 32 == 0)
    first = np.concatenate([[0], last[:-1] + 1])
    lengths = last - first + 1
    if lengths.max() > 6:
        raise ValueError("its counts hold a run longer than any picture")
    shifts = 5 * (np.arange(len(codes)) - np.repeat(first, lengths))
    runs = np.add.reduceat((codes & 31) << shifts, first) - ((codes[last] & 16 > 0) << (5 * lengths))
    # From the fourth on, a run is written as its difference from the last but one.
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def _whole(values: Any) -> Any:
    """Returns a list's numbers as integers, where a tool wrote 48.0 or "48"."""
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(values, list) and all(float(value).is_integer() for value in values):
            return [int(float(value)) for value in values]
    return values


def checked_rle(mask: Mapping[str, Any], height: int, width: int) -> Rle:
    """Returns the mask, or raises ValueError: runs that do not fill the picture can hang pycocotools."""
    size, counts = mask.get("size"), mask.get("counts")
    if isinstance(counts, bytes):
        counts = counts.decode("latin-1")
    size, counts = _whole(size), _whole(counts)
    listed = isinstance(counts, list) and all(type(run) is int for run in counts)
    if not isinstance(size, list | tuple) or not (listed or isinstance(counts, str)):
        raise ValueError('a run-length mask must be {"size": [height, width], "counts": "..."}')
    check_size(tuple(size), height, width)
    runs = run_lengths(counts) if isinstance(counts, str) else np.array(counts)
    if runs.sum() != height * width or runs.min() < 0:
        raise ValueError(f"a mask's runs cover {runs.sum()} pixels, and the picture has {height * width}")
    return from_runs(runs.tolist(), height, width) if listed else {"size": [height, width], "counts": counts}


def check_size(size: tuple[Any, ...], height: int, width: int) -> None:
    if size != (height, width):
        hint = "Give height first" if size == (width, height) else "Resize it to the picture"
        raise ValueError(f"a mask has the shape {size}, and the picture ({height}, {width}). {hint}")


def _edge_pixels(vertices: NDArray[np.int32], lengths: Sequence[int]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns x and y of the pixel nearest to each edge on each row, in OpenCV's fixed-point arithmetic.

    fillPoly set these up to OpenCV 4.10, by which FHIBE's API made its numbers, and since then leaves
    some out. Setting them gives one mask under every version.
    """
    counts = np.array([length for length in lengths if length])
    last = counts.cumsum() - 1
    following = np.arange(1, len(vertices) + 1)
    following[last] = last - counts + 1
    (x0, y0), (x1, y1) = vertices.T.astype(np.int64), vertices[following].T.astype(np.int64)
    rows = np.abs(y1 - y0)
    slopes = (((x1 - x0) << 16) / np.where(rows, y1 - y0, 1)).astype(np.int64)
    starts = (np.where(y0 < y1, x0, x1) << 16) + (1 << 15)
    down = np.arange(rows.sum()) - (rows.cumsum() - rows).repeat(rows)
    return (starts.repeat(rows) + slopes.repeat(rows) * down) >> 16, np.minimum(y0, y1).repeat(rows) + down


@dataclass
class FilledPolygons:
    """FHIBE's person mask: each polygon filled by OpenCV, outline included, and all of them joined."""

    vertices: NDArray[np.int32]  # N x 2, one polygon after another
    lengths: Sequence[int]
    height: int
    width: int

    def _fill(self) -> tuple[NDArray[np.uint8], int, int]:
        """Draws the polygons. Returns their patch, between two empty rows, with its left and top."""
        import cv2

        # Versions also differ in how they clip, so what just leaves the picture is drawn, and then cut off.
        frame = np.array([self.width, self.height], dtype=np.int32)
        start = np.minimum(np.maximum(self.vertices.min(axis=0), -_MARGIN), frame - 1)
        end = np.minimum(np.maximum(self.vertices.max(axis=0) + 1, 1), frame + _MARGIN)
        (left, top), (width, height) = start.tolist(), (end - start).tolist()
        width += -width % _WORD
        patch, moved = np.zeros((height + 2, width), dtype=np.uint8), self.vertices - start
        for first, stop in pairwise(accumulate(self.lengths, initial=0)):
            if stop > first:
                cv2.fillPoly(patch[1:-1], [moved[first:stop]], 1)
        x, y = _edge_pixels(moved, self.lengths)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        patch.ravel()[(y * width + x)[inside] + width] = 1
        patch[: max(1 - top, 0)] = patch[self.height - top + 1 :] = 0
        patch[:, : max(-left, 0)] = patch[:, self.width - left :] = 0
        return patch, left, top

    @cached_property
    def area(self) -> float:
        import cv2

        return float(cv2.countNonZero(self._fill()[0]))

    @cached_property
    def rle(self) -> Rle:
        patch, left, top = self._fill()
        # Runs end where a row differs from the next. Few pixels do, so they are compared a word at a time.
        words, step = patch.ravel().view(np.uint64), patch.shape[1] // _WORD
        changed = np.flatnonzero(words[step:] != words[:-step])
        within = np.flatnonzero((words[changed] ^ words[changed + step]).view(np.bool_))
        y, x = np.divmod(changed[within // _WORD] * _WORD + within % _WORD, patch.shape[1])
        edges = (x + left) * self.height + y + top
        # A run that reaches the bottom of one column and goes on at the top of the next is one run.
        edges, times = np.unique(edges, return_counts=True)
        pixels = self.height * self.width
        edges = edges[(times == 1) & (edges < pixels)]
        return from_runs(np.diff(edges, prepend=0, append=pixels).tolist(), self.height, self.width)


@dataclass(frozen=True)
class CocoShape:
    rle: Rle
    area: float


def coco_shape(segmentation: Any, area: float | None, height: int, width: int) -> CocoShape:
    """Returns an annotation's mask as pycocotools draws it, with its area. Raises ValueError."""
    if isinstance(segmentation, Mapping):
        rle = checked_rle(segmentation, height, width)
    else:
        polygons = [np.asarray(polygon, dtype=float) for polygon in segmentation or ()]
        if any(
            polygon.ndim != 1 or len(polygon) % 2 or not (np.abs(polygon) < 1e6).all() for polygon in polygons
        ):
            raise ValueError("a polygon of its segmentation is not a list of x and y in turn")
        drawable = [polygon.tolist() for polygon in polygons if len(polygon) >= 6]
        if not drawable:
            raise ValueError("it has no segmentation")
        rle = _as_json(coco_mask.merge(coco_mask.frPyObjects(drawable, height, width)))
    return CocoShape(rle, float(area or coco_mask.area(rle)))
