"""A model that gives a number for a picture, such as an age: how far off it is, and to which side."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean, median, quantiles

from pytest_trust.data.columns import may_mark_thousands
from pytest_trust.data.groups import LABEL
from pytest_trust.data.items import Item
from pytest_trust.data.sampling import leading_clusters
from pytest_trust.errors import DataError, TrustError
from pytest_trust.models.protocol import Request
from pytest_trust.scoring.classification import swapped_labels
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.gates import Probe, Replies, Scorer, Series
from pytest_trust.tasks.slices import TRUE_VALUE


def _number(text: str) -> float:
    """Reads a number with a decimal point or comma. NaN for anything else."""
    try:
        return number if math.isfinite(number := float(text.replace(",", "."))) else math.nan
    except ValueError:
        return math.nan


def _truth(row: Item) -> float:
    return _number("|".join(row.cells(LABEL)))


def is_a_number(row: Item) -> Iterator[str]:
    if row.cells(LABEL) and math.isnan(_truth(row)):
        yield f"its {LABEL!r} must be one number, not {row.text(LABEL)[:40]!r}"


class Regression:
    def __init__(self, data: Context) -> None:
        self._data, self._rows = data, leading_clusters(data.rows(), lambda row: row.cluster, data.n)
        if may_mark_thousands(row.text(LABEL) for row in data.rows()):
            row = next(row for row in data.rows() if "," in row.text(LABEL))
            raise DataError(
                f"{data.task.name}, row {row.id}: the comma in the {LABEL} {row.text(LABEL)} may mark "
                "thousands or decimals. Write the labels with no comma, and with a point before any decimals"
            )
        labels = list(map(_truth, data.rows()))
        middle = median(labels)
        # The error of the best constant answer. The default limits are parts of it.
        self.spread = fmean(abs(label - middle) for label in labels)
        if not self.spread:
            raise DataError(f"every row of {data.task.name} has the label {middle:g}")
        cuts = [float(f"{cut:.3g}") for cut in quantiles(labels, n=20)]
        self._lows, self._highs = sorted({cuts[0], cuts[2]}), sorted({cuts[-3], cuts[-1]})  # 5% and 15%
        self.unit = str(data.options.get("unit", ""))
        data.facts["Task"] = (
            f"The model estimates a number for each picture. Always answering {middle:g} would be off by "
            f"{self.spread:.3g} {self.unit}".rstrip()
            + " on average."
        )
        self.absolute = self._series("MAE", "mean absolute error", abs)
        self.signed = self._series("BIAS", "mean signed error", float)
        self.control = swapped_labels(data, self._rows, self._request, self._gains)

    def part_of_the_spread(self, share: float) -> float:
        return float(f"{share * self.spread:.2g}")

    def _request(self, row: Item) -> Request:
        return Request(
            row.key, row.pictures[:1], "", subjects=row.subjects, has_answer=True, label_kind="number"
        )

    def _said(self, request: Request, replies: Replies) -> float:
        text = replies[request.id].text
        if math.isnan(number := _number(text)):
            raise TrustError(f"the model's answer to {request.id} is {text[:40]!r}, and not a number")
        return number

    def _gains(self, probes: Sequence[Probe], replies: Replies) -> list[float]:
        """Returns 1 for each pair of pictures that the model puts in the right order, or else -1."""
        products = (
            (_truth(probe.items[0]) - _truth(probe.items[1]))
            * (self._said(probe.requests[0], replies) - self._said(probe.requests[1], replies))
            for probe in probes
        )
        return [float((product > 0) - (product < 0)) for product in products]

    def _observation(self, row: Item, number: float, score: float) -> Observation:
        said, truth = f"{number:g}", _truth(row)
        observation = self._data.observation(row, score, reply=said, answer=said, expected=f"{truth:g}")
        ends = [f"under {edge:g}" for edge in self._lows if truth < edge]
        ends += [f"over {edge:g}" for edge in self._highs if truth > edge]
        return replace(observation, groups={**observation.groups, TRUE_VALUE: tuple(ends or ["not extreme"])})

    def _series(self, name: str, noun: str, score: Callable[[float], float]) -> Series:
        def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
            said = ((probe.item, self._said(probe.requests[0], replies)) for probe in probes)
            return [self._observation(row, number, score(number - _truth(row))) for row, number in said]

        def outline(probes: Sequence[Probe]) -> list[Observation]:
            return [self._data.observation(probe.item, 0) for probe in probes]

        def probes() -> Iterator[Probe]:
            return (Probe((row,), (self._request(row),)) for row in self._rows)

        scorer = Scorer(noun, observe, graded=False, outline=outline)
        return Series(f"{self._data.task.name}/{name}", self._data, scorer, probes)
