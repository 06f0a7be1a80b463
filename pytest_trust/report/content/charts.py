"""The charts, each described once as shapes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_trust.report.content import wording
from pytest_trust.report.document import Dot, Graphic, Label, Point, Rectangle, Shape, Stroke
from pytest_trust.report.model import Gate
from pytest_trust.stats.statistic import Estimate

_STRIP_HEIGHT = 18
BLANK = Graphic(_STRIP_HEIGHT, [])
_PLOT_TOP, _PLOT_BOTTOM, _PLOT_HEIGHT = 22, 172, 208


@dataclass(frozen=True)
class Scale:
    """Maps values from `low` to `high` onto positions from `start` to `end`."""

    low: float
    high: float
    step: float
    start: float = 0.05
    end: float = 0.95

    def __call__(self, value: float) -> float:
        share = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return self.start + share * (self.end - self.start)

    @property
    def ticks(self) -> list[float]:
        count = round((self.high - self.low) / self.step)
        return [round(self.low + index * self.step, 10) + 0.0 for index in range(count + 1)]


def scale_over(values: Iterable[float | None], start: float = 0.05, end: float = 0.95) -> Scale:
    """Returns a scale with round ends and about five ticks that holds all the values."""
    known = [value for value in values if value is not None and math.isfinite(value)] or [0]
    low, high = min(known), max(known)
    if math.isclose(low, high, abs_tol=1e-6):
        low, high = (low - 1, high) if low >= 1 else (low, high + 1)
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= (high - low) / 5)
    return Scale(math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step, step, start, end)


def score_bar(score: float | None, low: float | None, high: float | None) -> Graphic:
    """Draws a score out of 100, with its interval as a line below it."""
    shapes: list[Shape] = [Rectangle(0, 1, 0, 10, "track")]
    if score is not None:
        shapes.append(Rectangle(0, score / 100, 0, 10, "accent"))
    if score is not None and low is not None and high is not None:
        shapes.append(
            Stroke([(low / 100, 12), (low / 100, 16), (high / 100, 16), (high / 100, 12)], "muted", 1.2)
        )
    return Graphic(_STRIP_HEIGHT, shapes)


def gate_strip(gate: Gate) -> Graphic:
    """Draws a gate's value and interval, against the side of the threshold that passes."""
    limit = wording.limit_of(gate)
    if gate.value is None:
        return BLANK
    figures = [figure for figure in (gate.value, gate.low, gate.high, limit) if figure is not None]
    margin = (max(figures) - min(figures)) / 4
    lowest, highest = min(figures) - margin, max(figures) + margin
    if limit is None and gate.unit == "points":
        lowest, highest = 0, 100
    elif min(figures) >= 0:
        lowest, highest = max(lowest, 0), min(highest, 100) if gate.unit == "points" else highest
    scale = scale_over([lowest, highest, *figures], 0.02, 0.98)
    shapes: list[Shape] = [Rectangle(scale.start, scale.end, 3, 15, "track")]
    if limit is not None:
        good = (scale(limit), scale.end) if gate.min is not None else (scale.start, scale(limit))
        shapes += [
            Rectangle(*good, 3, 15, "zone"),
            Stroke([(scale(limit), 0), (scale(limit), 18)], "ink", 1.2),
        ]
    paint = gate.verdict if gate.gated else "muted"
    return Graphic(_STRIP_HEIGHT, [*shapes, *_estimate(scale, gate.value, gate.low, gate.high, paint)])


def axis(scale: Scale) -> Graphic:
    """Draws the axis that heads a column of `estimate_strip`s."""
    return Graphic(14, [Label(scale(tick), 11, f"{tick:g}") for tick in scale.ticks])


def estimate_strip(scale: Scale, value: float, low: float, high: float, paint: str) -> Graphic:
    grid = [Stroke([(scale(tick), 0), (scale(tick), _STRIP_HEIGHT)], "rule") for tick in scale.ticks]
    return Graphic(_STRIP_HEIGHT, [*grid, *_estimate(scale, value, low, high, paint)])


def bar(scale: Scale, value: float, low: float, high: float, paint: str) -> Graphic:
    """Draws a bar from 0, with its interval as a thin line."""
    middle = _STRIP_HEIGHT / 2
    line = Stroke([(scale(low), middle), (scale(high), middle)], "ink")
    return Graphic(_STRIP_HEIGHT, [Rectangle(scale(0), scale(value), 2, _STRIP_HEIGHT - 2, paint), line])


def change_strip(scale: Scale, change: Estimate, paint: str) -> Graphic:
    zero = Stroke([(scale(0), 0), (scale(0), _STRIP_HEIGHT)], "ink")
    return Graphic(_STRIP_HEIGHT, [zero, *_estimate(scale, change.value, change.low, change.high, paint)])


def _estimate(scale: Scale, value: float, low: float | None, high: float | None, paint: str) -> list[Shape]:
    middle = _STRIP_HEIGHT / 2
    dot = Dot(scale(value), middle, paint, hollow=paint == "muted")
    if low is None or high is None:
        return [dot]
    shapes: list[Shape] = [Stroke([(scale(low), middle), (scale(high), middle)], paint, 2), dot]
    # An arrowhead, where the interval runs off the scale.
    for cut, tip, back in (
        (low < scale.low - 1e-6, scale.start, 0.02),
        (high > scale.high + 1e-6, scale.end, -0.02),
    ):
        if cut:
            shapes.append(
                Stroke([(tip + back, middle - 4), (tip, middle), (tip + back, middle + 4)], paint, 1.5)
            )
    return shapes


class Plot:
    """A pair of axes to draw on, in the data's own units."""

    def __init__(
        self,
        x_title: str,
        xs: Iterable[float],
        y_title: str,
        ys: Iterable[float],
        *,
        count: int = 0,
        names: Sequence[str] = (),
    ) -> None:
        """With a `count`, the x axis numbers that many things from 1. With `names`, it names them."""
        count, most = (len(names), 11) if names else (count, 20)
        self._x = Scale(0.5, count + 0.5, 1, 0.09, 0.96) if count else scale_over(xs, 0.09, 0.96)
        x_ticks = range(1, count + 1, math.ceil(count / most)) if count else self._x.ticks
        self._y = scale_over(ys, _PLOT_BOTTOM, _PLOT_TOP)
        self._description = f"{y_title} against {x_title}"
        self._shapes: list[Shape] = [Label(0, 10, y_title, "start"), Label(0.525, _PLOT_HEIGHT - 4, x_title)]
        for tick in self._y.ticks:
            self.line([(self._x.low, tick), (self._x.high, tick)], "rule", width=1)
            self._shapes.append(Label(self._x.start - 0.02, self._y(tick) + 4, f"{tick:g}", "end"))
        self._shapes += [
            Label(self._x(tick), _PLOT_BOTTOM + 16, names[int(tick) - 1] if names else f"{tick:g}")
            for tick in x_ticks
        ]

    def band(self, left: float, right: float) -> None:
        self._shapes.insert(0, Rectangle(self._x(left), self._x(right), _PLOT_TOP, _PLOT_BOTTOM, "track"))

    def line(self, points: Sequence[Point], paint: str, *, width: float = 2, dashed: bool = False) -> None:
        self._shapes.append(Stroke([(self._x(x), self._y(y)) for x, y in points], paint, width, dashed))

    def dot(self, x: float, y: float, paint: str, radius: float = 3.5) -> None:
        self._shapes.append(Dot(self._x(x), self._y(y), paint, radius))

    def drawing(self) -> Graphic:
        return Graphic(_PLOT_HEIGHT, self._shapes, self._description)
