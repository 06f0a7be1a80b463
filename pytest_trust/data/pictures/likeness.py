"""Whether two pictures are one picture, resized or saved again.

Resampling and compression leave small errors all over a picture, most of all along its edges. Another
digit, object or colour leaves a large one in one place. `benchmarks/copies.py` measures the limits below.
"""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]
Size = tuple[int, int]

_LONGEST_SIDE = 1600  # small print on a page can still be read at half of this
# Each limit is on an error as a share of the contrast around it. The usual error is the 99th percentile.
_MOST_USUAL = 0.3
_MOST_FINE, _TIMES_USUAL = 0.06, 6
_MOST_COARSE = 0.4
_STEPS = 200  # in which a share of 1 is counted
_PALETTE = 256


class Likeness:
    """A picture prepared for comparison, which caches what all its comparisons need."""

    def __init__(self, image: Image.Image) -> None:
        colour = np.asarray(image)
        while max(colour.shape) > _LONGEST_SIDE:
            colour = _shrunk(colour, _halved(_size(colour)))
        self._colour, self._grey = colour, np.asarray(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY))

    def is_copy_of(self, other: "Likeness") -> bool:
        # A GIF loses the rare colours, and so would the other picture with the same palette.
        return self._matches(other) or any(
            one._palette and not two._palette and one._matches(two._painted_with(one._palette))
            for one, two in ((self, other), (other, self))
        )

    def _matches(self, other: "Likeness") -> bool:
        """Compares the two in grey at the size of the smaller, and then in colour at a quarter of that."""
        width, height = map(min, _size(self._grey), _size(other._grey))
        size, both = (width, height), (self, other)
        one, two = (np.asarray(cv2.pyrDown(_shrunk(likeness._grey, size))) for likeness in both)
        if not (floor := int(np.ptp(one)) // 8):  # a flat picture has nothing but its colour to go by
            return np.array_equal(_shrunk(self._colour, size), _shrunk(other._colour, size))
        errors = _errors(one, two, 2 * floor)
        counts = cv2.calcHist([errors], [0], None, [256], [0, 256]).ravel().cumsum()
        usual = np.searchsorted(counts, 0.99 * errors.size) / _STEPS
        if usual > _MOST_USUAL or errors.max() / _STEPS > _MOST_FINE + _TIMES_USUAL * usual:
            return False
        one, two = self._coarse(one), other._coarse(two)
        if any((image[..., 1:] == 128).all() for image in (one, two)):  # it was saved without its colours
            one, two = (np.ascontiguousarray(image[..., 0]) for image in (one, two))
        return bool(_errors(one, two, floor).max() / _STEPS <= _MOST_COARSE)

    def _coarse(self, grey: Pixels) -> Pixels:
        """Returns YCrCb at half the size of `grey`, with its brightness: shrunk colours have moiré."""
        coarse = np.asarray(cv2.cvtColor(_shrunk(self._half, _halved(_size(grey))), cv2.COLOR_RGB2YCrCb))
        coarse[..., 0] = cv2.pyrDown(grey)
        return np.asarray(cv2.GaussianBlur(coarse, (5, 5), 0))

    @cached_property
    def _half(self) -> Pixels:
        return _shrunk(self._colour, _halved(_size(self._colour)))

    @cached_property
    def _palette(self) -> list[int]:
        """The picture's colours if they look like a full palette, or else []."""
        colours = [np.array(colour) for _, colour in Image.fromarray(self._colour).getcolors(_PALETTE) or ()]
        is_full = len(colours) > 0.9 * _PALETTE and np.ptp(colours, axis=1).any()
        return np.ravel(colours).tolist() if is_full else []

    def _painted_with(self, palette: list[int]) -> "Likeness":
        holder = Image.new("P", (1, 1))
        holder.putpalette(palette)
        painted = Image.fromarray(self._colour).quantize(palette=holder, dither=Image.Dither.NONE)
        return Likeness(painted.convert("RGB"))


def _size(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def _halved(size: Size) -> Size:
    return (size[0] + 1) // 2, (size[1] + 1) // 2


def _shrunk(pixels: Pixels, size: Size) -> Pixels:
    """Shrinks by at most half at a time, which skips no pixel and is much faster than averaging areas."""
    while _size(pixels) != size:
        width, height = map(max, size, _halved(_size(pixels)))
        pixels = np.asarray(cv2.resize(pixels, (width, height)))
    return pixels


def _errors(one: Pixels, two: Pixels, floor: int) -> Pixels:
    """Returns each pixel's difference, divided by `floor` plus the contrast that both have near it."""
    near = np.ones((5, 5), np.uint8)
    contrast = cv2.min(*(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, near) for image in (one, two)))
    return np.asarray(
        cv2.divide(cv2.absdiff(one, two), cv2.convertScaleAbs(contrast, beta=floor), scale=_STEPS)
    )
