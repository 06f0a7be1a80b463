"""The setting of a dial at which a model gives out, and how far that has moved since another model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_trust.stats.curve import LOOK_ALPHA, LOSS, SETTING, SWAPPED, Curve
from pytest_trust.stats.groups import rows_by_group
from pytest_trust.stats.means import Share
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.paired import paired_change
from pytest_trust.stats.statistic import (
    ALPHA,
    GIVES_OUT,
    POINTS,
    Estimate,
    GroupEstimate,
    Losses,
    NotMeasurable,
    TooLittleData,
)

STEPS = "steps"  # the unit of a change, since a dial's settings are not evenly spaced
EASY_LEVEL, HOLDS = "easy_level", "holds"  # keys of `metrics`
_LEAST_SLOPE = 2.0  # points a step. On a flatter curve, mere noise would be a change of many steps
_SLOPE = 1.7  # the factor by which a curve's measured slope may be off


@dataclass(frozen=True)
class Limit:
    """The setting at which the model has lost 10 points against the easiest one, which comes first.

    The interval runs from the last setting that is shown to hold to the first that is shown to be lost. It
    assumes no shape for the curve. With an `attribute`, it is that of the group that gives out first.
    """

    settings: Sequence[float]
    unit: str
    attribute: str = ""

    @property
    def higher_is_better(self) -> bool:
        return self.settings[-1] > self.settings[0]

    def curves(self, observations: Sequence[Observation], alpha: float = LOOK_ALPHA) -> dict[str, Curve]:
        """Returns each group's curve, or without an attribute the one curve under ""."""
        if not self.attribute:
            return {"": Curve.of(observations, self.settings, alpha)}
        return {
            group: Curve.of([observations[row] for row in rows], self.settings, alpha)
            for group, rows in rows_by_group(observations, self.attribute).items()
        }

    def setting(self, step: float) -> float:
        return float(np.interp(step, range(len(self.settings)), self.settings))

    def shown(self, step: int) -> str:
        return self.named(self.setting(step))

    def named(self, setting: float) -> str:
        """Returns the setting with its unit. One between the dial's own gets two digits."""
        figure = setting if setting in self.settings else float(f"{setting:.2g}")
        return f"{figure:g}{'' if self.unit == '%' else ' '}{self.unit}".strip()

    def estimate(self, observations: Sequence[Observation], alpha: float = ALPHA) -> Estimate:
        curves = self.curves(observations)
        started = {group: curve for group, curve in curves.items() if curve.has_started}
        if not started:
            raise _why_not_started(Curve.of(observations, self.settings))
        # Any one group that gives out makes a failure, so those proofs share their chance of error.
        strict = self.curves(observations, LOOK_ALPHA / len(curves)) if self.attribute else curves
        holds = min(curve.holds if curve.has_started else 0 for curve in curves.values())
        gives_out = min(strict[group].gives_out for group in started)
        first = min(started.values(), key=lambda curve: curve.limit)
        idle = [group for group in curves if group not in started]
        return Estimate(
            *self._figures(first.limit, holds, gives_out),
            n=len(observations),
            clusters=len({observation.cluster for observation in observations}),
            metrics={
                EASY_LEVEL: POINTS * first.easy_level,
                HOLDS: self.setting(holds),
                GIVES_OUT: self.setting(gives_out) if gives_out in first.steps else None,
                **{
                    f"{EASY_LEVEL} {name}": POINTS * curve.easy_level
                    for name, curve in curves.items()
                    if name
                },
            },
            groups=[self._of_a_group(group, curve) for group, curve in started.items() if group],
            note=f"it is not shown to get started for {', '.join(idle)}" if idle else self._shape(first),
            advice=(
                f"only the dial's own settings can be proven, and {self.shown(holds)} is the last that holds"
                if gives_out == holds + 1
                else "more independent pictures would narrow it"
            ),
        )

    def _figures(self, limit: float, holds: int, gives_out: int) -> tuple[float, float, float]:
        low, high = sorted((self.setting(holds), self.setting(gives_out)))
        return self.setting(limit), low, high

    def _of_a_group(self, group: str, curve: Curve) -> GroupEstimate:
        figures = self._figures(curve.limit, curve.holds, curve.gives_out)
        return GroupEstimate(group, *figures, int(curve.counts.sum()), len(curve.scores))

    def _shape(self, curve: Curve) -> str:
        last = curve.steps[-1]
        if curve.recovers is not None:
            return (
                f"it does not fall steadily: it gives out at {self.shown(curve.gives_out)}, "
                f"and holds again at {self.shown(curve.recovers)}"
            )
        if curve.holds == last:
            return f"it never gives out: it still holds at {self.shown(last)}, where the dial ends"
        return "" if curve.gives_out <= last else f"it is not shown to give out, even at {self.shown(last)}"

    def losses(self, observations: Sequence[Observation]) -> Losses:
        raise NotMeasurable("a limit is no mean of its items, so it cannot be pooled or ranked")

    def change(
        self, before: Sequence[Observation], after: Sequence[Observation], alpha: float = ALPHA
    ) -> Estimate:
        """Estimates how many steps later `after` gives out, from items that both were asked.

        Those lie mostly near the limit of `before`. The paired change in their scores is read off its curve:
        how much easier would they have to be, for it to do as well? A fall in the easy level counts too.
        """
        curve = Curve.of(before, self.settings)
        before, after = (
            [one for one in some if one.details[SETTING] is not None] for some in (before, after)
        )
        points, steps, last = (
            paired_change(Share(), before, after, min(alpha, ALPHA)),
            curve.steps,
            curve.steps[-1],
        )
        shifts = np.linspace(-last, last, 20 * last + 1)
        moved = np.array(steps) - shifts[:, None]
        # Past the dial's ends the curve goes on, until all that the picture gave is lost.
        lost = np.interp(moved, steps, curve.fitted) + LOSS * (moved - moved.clip(0, last))
        lost = np.minimum(lost, max(curve.fitted[-1], curve.means[SWAPPED], 2 * LOSS))
        items = np.array(
            [sum(one.details[SETTING] == setting for one in before) for setting in self.settings]
        )
        gains = POINTS * (lost[len(shifts) // 2] - lost) @ items / items.sum()
        gains = np.sign(shifts) * np.maximum(np.abs(gains), _LEAST_SLOPE * np.abs(shifts))
        value, low, high = np.interp([points.value, points.low, points.high], gains, shifts).tolist()
        # The curve is only measured too. Its slope decides a change's size, and not whether there is one.
        low, high = min(low, value * _SLOPE, value / _SLOPE), max(high, value * _SLOPE, value / _SLOPE)
        return replace(points, value=value, low=low, high=high)

    def distance(self, before: Sequence[Observation], after: Sequence[Observation]) -> Estimate:
        """Estimates the steps between the limits of two searches that each went their own way."""
        old, new = (Curve.of(observations, self.settings) for observations in (before, after))
        ends = new.holds - old.gives_out, new.gives_out - old.holds
        return Estimate(new.limit - old.limit, *ends, len(after), len(new.scores))


def _why_not_started(curve: Curve) -> NotMeasurable:
    easy, swapped = (POINTS * float(np.nanmean(curve.scores[:, step])) for step in (0, SWAPPED))
    scores = f"it scores {easy:.0f} at the easiest setting, and {swapped:.0f} with the wrong pictures"
    if curve.means[SWAPPED] <= LOSS:
        return NotMeasurable(f"it never gets started: {scores}")
    return TooLittleData(f"it is not shown to get started: {scores}, on only {len(curve.scores):,} of them")
