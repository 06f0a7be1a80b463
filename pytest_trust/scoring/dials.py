"""The series that ask rows along a dial: each round where the last ones point, or else on a fixed grid."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import ceil

from pytest_trust.config.options import DEFAULT_N
from pytest_trust.data.items import Item
from pytest_trust.data.people.photographs import Person, Photograph
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.pictures.variations import Box, StretchedPicture
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.data.starter.puzzles import number_of
from pytest_trust.errors import UsageError
from pytest_trust.models.protocol import Request
from pytest_trust.scoring.questions.accuracy import ACCURACY
from pytest_trust.scoring.questions.by_table import by_table
from pytest_trust.stats.curve import FEWEST_TO_HOLD, SETTING, SWAPPED, grown, next_asks, where_they_part
from pytest_trust.stats.groups import rows_by_group
from pytest_trust.stats.limits import Limit
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks import draws
from pytest_trust.tasks.context import Context, once
from pytest_trust.tasks.declarations import Dial
from pytest_trust.tasks.gates import Probe, Replies, Series, observed_name

_PUZZLES = 0.2  # of n, since each needs a picture for every setting
_ROWS_A_CLUSTER = 3  # more questions about one picture add little evidence
_COMPARED = 200  # clusters of each group, at the settings where groups are compared
Clusters = Sequence[Sequence[Probe]]
Place = tuple[Probe, int]  # a row's probe at the easiest setting, and a step


@once
def _own_rows(data: Context) -> Series:
    """Returns every row that has a picture and can be scored, with the picture as it is."""
    lender = data.lender
    if lender and lender.task.lends and not data.replay(data.task.output):
        return lender.task.lends(lender)

    def probes() -> Iterator[Probe]:
        if lender:
            raise UsageError("a dial needs a language model, or a classifier or a detector that runs here")
        rows = [
            row
            for table in draws.balanced_tables(data)
            for row in draws.distinct(table)
            if row.pictures and (row.answers or row.table in data.registry.table_scorers)
        ]
        if not rows:
            raise UsageError("a dial needs rows that have both a picture and an answer, and there are none")
        return data.probes(rows)

    return Series(data.task.name, data, by_table(data, ACCURACY), probes)


class Search:
    """Asks the leading clusters of each group at each setting. Without an attribute, all are one group."""

    def __init__(self, data: Context, dial: Dial, attribute: str = "") -> None:
        self._data, self._dial, self.statistic = data, dial, Limit(dial.settings, dial.unit, attribute)
        self._rows = Series(dial.name, data, ACCURACY, self._puzzles) if dial.puzzle else _own_rows(data)
        self._n = data.n or DEFAULT_N
        self._steps = [*range(len(dial.settings)), SWAPPED]
        self._variations = [*(f"{dial.name}-{at:g}" for at in dial.settings), f"{dial.name}-swapped"]
        self._parts = [f"{data.task.name}/{name}" for name in self._variations]

    def series(self, name: str) -> Series:
        scorer = self._rows.scorer
        settings = dict(zip(self._parts, (*self._dial.settings, None), strict=True))

        def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
            return [
                replace(
                    one, item=observed_name(probe), details={**one.details, SETTING: settings[probe.part]}
                )
                for probe, one in zip(probes, scorer.observe(self._rows.data, probes, replies), strict=True)
            ]

        along = replace(scorer, observe=observe, settings={**scorer.settings, "dial": self._dial.settings})
        along = replace(along, to_decide="", right_by="", constant=None, outline=None)
        return Series(f"{self._data.task.name}/{name}", self._data, along, self._first, more=self._more)

    def _puzzles(self) -> Iterator[Probe]:
        data, count = self._data, max(ceil(_PUZZLES * self._n), 2)
        return data.probes(self._dial.drawn(number, 0, data.seed, data.language) for number in range(count))

    @property
    def _is_fixed(self) -> bool:
        return self._data.query.is_exported or bool(self._data.replay(self._data.task.output))

    @cached_property
    def _groups(self) -> Mapping[str, Clusters]:
        data, probes = self._data, self._rows.probes
        if not self.statistic.attribute:
            return {"": self._leading(self._rows)}
        labelled = [
            Observation("", "", 0, row.attributes if isinstance(row, Person) else data.groups_of(row))
            for row in (probe.item for probe in probes)
        ]
        return {
            group: self._leading(replace(self._rows, build=[probes[row] for row in rows].copy))
            for group, rows in rows_by_group(labelled, self.statistic.attribute).items()
        }

    def _leading(self, rows: Series) -> Clusters:
        def rank(probe: Probe) -> int:
            return seeded_rank(self._data.seed, probe.item.id)

        return [sorted(cluster, key=rank)[:_ROWS_A_CLUSTER] for cluster in rows.clusters[: self._n]]

    def _first(self) -> list[Probe]:
        """Returns the first round, with all that a baseline was asked, so that the two can be paired."""
        data, most = self._data, max(map(len, self._groups.values()), default=0)
        if self._is_fixed:
            every_other = [*self._steps[-2:0:-2], SWAPPED]
            places = self._places(dict.fromkeys(every_other, max(most // 2, FEWEST_TO_HOLD)))
        else:
            places = self._places({SWAPPED: grown(0, most)})
            if earlier := data.earlier and data.earlier.items.get(data.task.name):
                every = self._places(dict.fromkeys(self._steps, most))
                places |= {name: place for name, place in every.items() if name in earlier}
        return list(map(self._probe, places.values()))

    def _more(self, observations: Sequence[Observation]) -> list[Probe]:
        """Each group has a search of its own. Then all are asked where one may give out before another."""
        if self._is_fixed:
            return []
        curves, asked = self.statistic.curves(observations), {one.item for one in observations}
        places: dict[str, Place] = {}
        for group, curve in curves.items():
            places |= self._places(next_asks(curve, len(self._groups[group])), group)
        if not places.keys() - asked:
            places = self._places(dict.fromkeys(where_they_part(curves.values()), _COMPARED))
        return [self._probe(place) for name, place in places.items() if name not in asked]

    def _places(self, sizes: Mapping[int, int], group: str | None = None) -> dict[str, Place]:
        """Returns by name the rows of so many clusters at each step, and of as many at the easiest."""
        sizes = {**sizes, 0: max(sizes.values(), default=0)}
        groups = self._groups.values() if group is None else [self._groups[group]]
        return {
            observed_name(Probe(probe.items, (), self._parts[step])): (probe, step)
            for clusters, step in product(groups, self._steps)
            for cluster in clusters[: sizes.get(step, 0)]
            for probe in cluster
        }

    @cached_property
    def _strangers(self) -> dict[str, Item]:
        """By cluster, a row of the next. It may have the same answer, as a model's guess may be right."""
        rows = [cluster[0].item for cluster in self._rows.clusters]
        return {self._data.cluster_of(row): rows[(place + 1) % len(rows)] for place, row in enumerate(rows)}

    def _probe(self, place: Place) -> Probe:
        (probe, step), data, dial = place, self._data, self._dial
        row, request = probe.item, probe.requests[0].varied(self._variations[step])
        if step == SWAPPED:
            other = self._strangers[data.cluster_of(row)]
            request = replace(request, subjects=(*request.subjects, *other.subjects))
            probe = _showing(row, request, [_in_the_frame(row, other.pictures[0])] * len(row.pictures))
        elif step and dial.puzzle:
            row = dial.drawn(number_of(row.id), step, data.seed, data.language)
            probe = _showing(row, request, row.pictures)
        elif step:
            setting = dial.settings[step]
            pictures = [dial.changed(picture, setting, data.seed) for picture in row.pictures]
            probe = _showing(_moved(row, dial, setting), request, pictures)
        return replace(probe, part=self._parts[step])


def _in_the_frame(row: Item, picture: Picture) -> Picture:
    if not isinstance(row, Person):
        return picture
    return StretchedPicture(picture, (row.photograph.width, row.photograph.height))


def _showing(row: Item, request: Request, pictures: Sequence[Picture]) -> Probe:
    request = request.ending_in(pictures)
    if wanted := request.wanted:
        photograph = replace(wanted.photograph, changed=pictures[0])
        request = replace(request, wanted=replace(wanted, photograph=photograph))
    return Probe((replace(row, pictures=tuple(pictures)),), (request,))


def _moved(row: Item, dial: Dial, setting: float) -> Item:
    """Returns the person with everybody's boxes where the dial has put them."""
    if not (dial.box and isinstance(row, Person)):
        return row
    frame, move = row.photograph, dial.box

    def box(old: Box | None) -> Box | None:
        return old and move(old, (frame.width, frame.height), setting)

    def moved(person: Person, photograph: Photograph) -> Person:
        return replace(person, photograph=photograph, box=box(person.box), face_box=box(person.face_box))

    photograph = replace(frame)
    photograph.people = [moved(person, photograph) for person in frame.people]
    photograph.crowds = [moved(crowd, photograph) for crowd in frame.crowds]
    return moved(row, photograph)
