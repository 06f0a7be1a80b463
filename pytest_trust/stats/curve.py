"""A model's scores along a dial, what they prove at each setting, and where to ask next.

The settings are numbered in steps, from 0 for the easy level. A loss is always paired: it is a cluster's
score at the easy level less its score at the step.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from pytest_trust.stats.intervals import critical_value
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Floats

SETTING = "setting"  # a key of `details`. None where the row was shown another row's picture
SWAPPED = -1  # the step of those rows
LOSS = 0.1  # at which a model has given out
# The chance that one look at one step proves what is untrue. A step near the limit gets several looks.
LOOK_ALPHA = 0.006

SCAN = 3  # clusters that every step gets
FEWEST_TO_HOLD = 48  # clusters, none of them lost
_SIZES = (9, 15, 26, FEWEST_TO_HOLD, 70, 100)  # then they grow by three quarters
_BETS = np.linspace(0, 1, 200, endpoint=False)[:, None]
_OUT_OF_LINE = 0.3  # a loss this far from the fitted one may be a dip or a recovery
# These only choose where to ask, and no interval depends on them.
_ENOUGH, _HOPE = 2.55, 0.5  # standard errors: what a proof needs, and the benefit of the doubt
_LEAST_VARIANCE = 0.08  # a loss near LOSS has about this, even if the clusters so far have none
_FLAWLESS = 0.33  # standard deviations from LOSS. A step with no loss is always worth asking


def excess(losses: Floats) -> float:
    """Returns a z score for whether the mean loss is over LOSS. It is negative if the mean is under that.

    This is the empirical likelihood ratio, with half a cluster added that goes wholly the other way. So a few
    clusters that happen to agree prove nothing.
    """
    if not len(losses):
        return 0.0
    side = 1 if losses.mean() > LOSS else -1
    gains, counts = np.unique(side * (losses - LOSS) / (1 + side * LOSS), return_counts=True)
    wealth = np.log1p(_BETS * gains) @ counts + 0.5 * np.log1p(-_BETS[:, 0])
    return side * math.sqrt(2 * wealth.max())


def steadily(losses: Floats, counts: Floats) -> Floats:
    """Returns the closest losses that never fall from one step to the next. Unasked steps are filled in."""
    from scipy.optimize import isotonic_regression

    asked = np.flatnonzero(counts)
    fitted = isotonic_regression(losses[asked], weights=counts[asked]).x
    return np.asarray(np.interp(np.arange(len(counts)), asked, fitted))


class Curve:
    def __init__(self, scores: Floats, alpha: float = LOOK_ALPHA) -> None:
        """`scores` has a row for each cluster, and a column for each step and SWAPPED. NaN is not asked."""
        self.scores, self.steps = scores, range(scores.shape[1] - 1)
        self._proof = critical_value(alpha, math.inf)

    @classmethod
    def of(
        cls, observations: Sequence[Observation], settings: Sequence[float], alpha: float = LOOK_ALPHA
    ) -> "Curve":
        """Each cluster counts once, with the mean of its rows. The clusters are in sorted order."""
        steps = {setting: step for step, setting in enumerate((*settings, None))}
        clusters = {name: row for row, name in enumerate(sorted({one.cluster for one in observations}))}
        sums, counts = np.zeros((2, len(clusters), len(steps)))
        for one in observations:
            place = clusters[one.cluster], steps[one.details[SETTING]]
            sums[place] += one.score
            counts[place] += 1
        return cls(np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0), alpha)

    @cached_property
    def losses(self) -> list[Floats]:
        """By step, and last for SWAPPED."""
        return [lost[~np.isnan(lost)] for lost in (self.scores[:, :1] - self.scores).T]

    @cached_property
    def counts(self) -> Floats:
        return np.array([len(lost) for lost in self.losses], dtype=float)

    @cached_property
    def means(self) -> Floats:
        return np.array([lost.mean() if len(lost) else 0.0 for lost in self.losses])

    @cached_property
    def fitted(self) -> Floats:
        return np.maximum(steadily(self.means[:SWAPPED], self.counts[:SWAPPED]), 0)

    @property
    def easy_level(self) -> float:
        return float(np.nanmean(self.scores[:, 0]))

    @cached_property
    def proven(self) -> list[int]:
        """By step, and last for SWAPPED: 1 if it is shown to have given out, -1 if to hold, or else 0."""
        scores = (excess(lost) for lost in self.losses[1:])
        return [-1, *((score > self._proof) - (score < -self._proof) for score in scores)]

    @property
    def has_started(self) -> bool:
        """Whether it has LOSS to lose. A model that guesses would otherwise never give out."""
        return self.proven[SWAPPED] == 1

    @cached_property
    def gives_out(self) -> int:
        """The first step at which it is shown to have given out, or the one past the last."""
        return next((step for step in self.steps if self.proven[step] == 1), len(self.steps))

    @cached_property
    def holds(self) -> int:
        """The last step before that at which it is shown to hold."""
        return max(step for step in range(self.gives_out) if self.proven[step] == -1)

    @property
    def recovers(self) -> int | None:
        """The first step after `gives_out` at which it is shown to hold again."""
        return next((step for step in self.steps[self.gives_out :] if self.proven[step] == -1), None)

    @property
    def limit(self) -> float:
        """The best guess, in steps, at where it first gives out."""
        steps = slice(self.gives_out + 1 if self.gives_out in self.steps else SWAPPED)
        fitted = steadily(self.means[steps], self.counts[steps])
        guess = float(np.interp(LOSS, fitted, range(len(fitted))))
        return min(max(guess, self.holds), self.gives_out)


def next_asks(curve: Curve, most: int) -> dict[int, int]:
    """Returns the number of clusters that some steps should have next, of `most`. Empty ends the search."""
    if not curve.has_started:
        steps = [] if curve.proven[SWAPPED] else [SWAPPED]
    elif unasked := [step for step in curve.steps if not curve.counts[step]]:
        return dict.fromkeys(unasked, min(SCAN, most))
    else:
        steps = [*_out_of_line(curve), *_at_the_ends(curve, most)] or _hardly_asked(curve, most)
    return {step: grown(int(curve.counts[step]), most) for step in steps if curve.counts[step] < most}


def where_they_part(curves: Iterable[Curve]) -> set[int]:
    """Returns the first step that is past one curve's limit, and the last that is short of another's."""
    if len(limits := [curve.limit for curve in curves if curve.has_started]) < 2:
        return set()
    first, last = math.ceil(min(limits)), math.floor(max(limits))
    return {first, last} if first <= last else {first}


def grown(count: int, most: int) -> int:
    size = next((size for size in _SIZES if size > count), count * 7 // 4)
    return size if 1.2 * size < most else most


def _out_of_line(curve: Curve) -> Iterator[int]:
    """Yields the steps outside the interval that look like a dip, and the best sign of a recovery."""
    is_open = [not proven for proven in curve.proven]
    yield from (step for step in range(curve.holds) if is_open[step] and curve.means[step] > _OUT_OF_LINE)
    beyond = curve.steps[curve.gives_out :]
    if curve.recovers is None:
        fine = [step for step in beyond if is_open[step] and curve.means[step] < LOSS / 2]
        yield from sorted(fine, key=lambda step: -curve.counts[step])[:1]


def _at_the_ends(curve: Curve, most: int) -> Iterator[int]:
    """Yields the hardest step that may yet be shown to hold, and the mildest that may be shown to be lost."""
    between = range(curve.holds + 1, curve.gives_out)
    may_hold = reversed(between if most >= FEWEST_TO_HOLD else ())
    for side, steps in ((-1, may_hold), (1, between)):
        for step in steps:
            if _may_be_shown(curve, step, curve.fitted[step], side, most):
                yield step
                break


def _hardly_asked(curve: Curve, most: int) -> list[int]:
    """Returns a step inside a wide interval, which may only be wide since its first clusters were unlucky."""
    step = (2 * curve.holds + curve.gives_out) // 3
    return [step] if step > curve.holds and curve.counts[step] < FEWEST_TO_HOLD <= most else []


def _may_be_shown(curve: Curve, step: int, loss: float, side: int, most: int) -> bool:
    """Guesses whether `most` clusters would prove the side, if the step's true loss is about `loss`."""
    if (count := curve.counts[step]) >= most:
        return False
    lost = curve.losses[step]
    spread = math.sqrt(max(float(lost.var()) if count else 0, _LEAST_VARIANCE))
    doubt = _HOPE * math.sqrt(1 / max(count, 1) - 1 / most)
    return bool(side * (loss - LOSS) / spread + doubt > min(_ENOUGH / math.sqrt(most), _FLAWLESS))
