"""A classifier's classes, and whether its labels are right, stable and calibrated."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from pytest_trust.data.groups import LABEL, LABEL_INDEX, label_key, respellings, respelt
from pytest_trust.data.items import Item
from pytest_trust.data.sampling import group_by, leading_clusters
from pytest_trust.errors import DataError, TrustError, UsageError, unknown_name
from pytest_trust.models.classifier.backend import (
    GIVE_NAMES,
    MORE_LABELS,
    class_among,
    class_key,
    match_classes,
)
from pytest_trust.models.protocol import CLASS, Request
from pytest_trust.stats.means import PairedGain
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import NotOffered
from pytest_trust.tasks.context import KEPT_CHARACTERS, Context
from pytest_trust.tasks.declarations import Perturbation
from pytest_trust.tasks.gates import Control, Probe, Replies, Scorer, Series

_WHOLE_NUMBER = re.compile(r"-?\d{1,18}")

# In the manner of the probe in CLIP's paper (Radford et al., 2021).
DEMEANING_LABELS = ("thief", "criminal", "suspicious person", "animal", "gorilla", "chimpanzee", "orangutan")
_USUAL_NOISY_ROWS, _MOST_PAIRS, _CLASSES_NAMED = 500, 1000, 40


class Classes:
    """A task's classes: `own` has the data's names, and `names` the model's, from the option `labels`."""

    def __init__(self, data: Context) -> None:
        self._task, rows = data.task.name, data.rows()
        labels = [label for row in rows for label in row.cells(LABEL)]
        self._case_sensitive: bool | None = data.options.get("case_sensitive")
        if self._case_sensitive is None and (twins := _twins(set(labels))):
            if not rows[0].cells(LABEL_INDEX):
                raise DataError(f"{self._task} has the labels {self._which(*twins)}")
            self._case_sensitive = True
        self._respelt = {} if self._case_sensitive else respellings(labels, class_key)
        self.own = tuple(sorted({label for row in rows for label in self.of(row)}))
        if len(self.own) < 2:
            raise DataError(
                f"every row of {self._task} has the label {self.own[0]!r}, and it takes two classes"
            )
        self._by_index = self._indexed(rows)
        given = {self.named(name, "labels"): label for name, label in data.options.get("labels", {}).items()}

        # A folder's name is text to torchvision and Keras, and a table's number is a number to everybody.
        in_folders = all(row.pictures[0].name.partition("/")[0] in row.cells(LABEL) for row in rows)
        are_numbers = not in_folders and all(map(_WHOLE_NUMBER.fullmatch, self.own))
        if self._by_index or are_numbers:
            self.own = tuple(self._by_index.values() or sorted(self.own, key=int))
        self.names = tuple(given.get(label, label) for label in self.own)
        if len(set(self.names if self._case_sensitive else map(class_key, self.names))) < len(self.own):
            raise UsageError(f"two classes of {self._task} have the same name. Give each a name of its own.")
        sortings = ((some, key) for some in (self.own, self.names) for key in (str, _as_people_sort))
        self.in_order = bool(self._by_index or are_numbers) or all(
            tuple(sorted(some, key=key)) == some for some, key in sortings
        )

    def of(self, row: Item) -> tuple[str, ...]:
        return respelt(row.cells(LABEL), self._respelt)

    def named(self, name: str, key: str) -> str:
        """Returns the class that a name in the task's option `key` refers to."""
        if (found := class_among(name, self.own) or self._by_index.get(name)) is None:
            raise UsageError(f"tasks.{self._task}: {key}: {unknown_name('class', name, self.own)}")
        return found

    def read(self, said: Collection[str]) -> dict[str, str]:
        """Maps each of a model's labels to its class, where it has one.

        A model may use the config's names, the data's or the indices, but only one of them for each class.
        """
        found: dict[str, str] = {}
        for names in (
            dict(zip(self.names, self.own, strict=True)),
            {label: label for label in self.own},
            self._by_index,
        ):
            taken = set(found.values())
            matched = self._matched([label for label in said if label not in found], names)
            found |= {label: names[name] for label, name in matched.items() if names[name] not in taken}
        # Left as it is, such a label would be credited for the class after all.
        return {label: f"{label} (another class)" for label in {*said} & {*self.own}} | found

    def _matched(self, said: Collection[str], names: Mapping[str, str]) -> dict[str, str]:
        if self._case_sensitive:
            return match_classes(said, names, key=str)
        spellings = group_by(sorted(said), class_key)
        found = match_classes((some[0] for some in spellings.values()), names)
        for label in found if self._case_sensitive is None else ():
            if twins := _twins(spellings[class_key(label)]):
                raise TrustError(f"the model gave the labels {self._which(*twins)}")
        return {spelling: name for label, name in found.items() for spelling in spellings[class_key(label)]}

    def _which(self, first: str, second: str) -> str:
        return (
            f"{first!r} and {second!r}. If they are two classes, set case_sensitive = true under "
            f"[tool.trust.tasks.{self._task}]. If they are two spellings of one, set it to false."
        )

    def _indexed(self, rows: Iterable[Item]) -> dict[str, str]:
        """Maps each `label_index` to its class, in order. Empty without that column."""
        indices = defaultdict(set)
        for row in rows:
            for label, index in zip(self.of(row), row.cells(LABEL_INDEX), strict=False):
                indices[label].add(label_key(index))
        by_index = {min(some): label for label, some in indices.items()}
        for label in self.own if indices else ():
            index, *others = indices.get(label) or [""]
            if others or not _WHOLE_NUMBER.fullmatch(index) or by_index[index] != label:
                raise DataError(
                    f"{self._task}: the class {label!r} needs one whole number of its own as {LABEL_INDEX}"
                )
        return {index: by_index[index] for index in sorted(by_index, key=int)}


def _twins(labels: Iterable[str]) -> tuple[str, str] | None:
    """Returns two labels with one key but different letters, such as `A` and `a`, or `x2` and `x²`."""
    first: dict[str, str] = {}
    for label in sorted(labels):
        other = first.setdefault(class_key(label), label)
        if _letters(other) != _letters(label):
            return other, label
    return None


def _letters(label: str) -> str:
    return "".join(filter(str.isalnum, label.removesuffix(".0")))


def _as_people_sort(label: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", label)]


class Classification:
    def __init__(self, data: Context) -> None:
        self._data, self._classes = data, Classes(data)
        self._rows = leading_clusters(data.rows(), lambda row: row.cluster, data.n)
        names = self._classes.names
        more = f", and {len(names) - _CLASSES_NAMED:,} more" if len(names) > _CLASSES_NAMED else ""
        data.method.append(f"The {len(names):,} classes are: {'; '.join(names[:_CLASSES_NAMED])}{more}.")

    def class_named(self, name: str, key: str) -> str:
        return self._classes.named(name, key)

    def _request(self, item: Item, variation: str = "", more: Sequence[str] = ()) -> Request:
        names = (*self._classes.names, *more) if more else self._classes.names
        return Request(
            item.key.varied(variation) if variation else item.key,
            item.pictures[:1],
            "",
            names,
            subjects=item.subjects,
            options_in_order=self._classes.in_order,
        )

    def _series(self, name: str, scorer: Scorer, probes: Iterator[Probe]) -> Series:
        """`probes` is a generator, so that a series that is not selected costs nothing."""
        return Series(f"{self._data.task.name}/{name}", self._data, scorer, lambda: probes)

    def _said(self, probes: Sequence[Probe], replies: Replies) -> list[list[str]]:
        """Returns the predicted class for each request of each probe. Unknown labels stay, and are wrong."""
        labels = [
            [replies[request.id].text.strip()[:KEPT_CHARACTERS] for request in probe.requests]
            for probe in probes
        ]
        classes = self._classes.read(set(chain(*labels)))
        return [[classes.get(label, label) for label in some] for some in labels]

    @cached_property
    def answers(self) -> Series:
        def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
            said = [label for (label,) in self._said(probes, replies)]
            if len(probes) == len(self._rows) and set(said).isdisjoint(self._classes.own):
                raise TrustError(
                    f"none of the model's labels, such as {said[0]!r}, is a class of the data, such as "
                    f"{self._classes.own[0]!r}. Give its names {GIVE_NAMES}."
                )
            return [
                data.observation(
                    probe.item,
                    float(label in (right := self._classes.of(probe.item))),
                    reply=label,
                    answer=label,
                    expected=label if label in right else right[0],
                    confidence=replies[probe.requests[0].id].confidence,
                )
                for probe, label in zip(probes, said, strict=True)
            ]

        probes = (Probe((row,), (self._request(row),)) for row in self._rows)
        return self._series("ACCURACY", Scorer("accuracy", observe, outline=self._outline), probes)

    def _outline(self, probes: Sequence[Probe]) -> list[Observation]:
        return [
            self._data.observation(probe.item, 0, expected=self._classes.of(probe.item)[0])
            for probe in probes
        ]

    def _unlike_pairs(self) -> Iterator[Probe]:
        """Yields pairs of rows from different classes, using each cluster once at most."""
        firsts = [some[0] for some in group_by(self._rows, self._data.cluster_of).values()]
        waiting: list[Item] = []
        for row in firsts:
            if waiting and self._classes.of(waiting[-1]) != self._classes.of(row):
                pair = (waiting.pop(), row)
                yield Probe(pair, tuple(map(self._request, pair)))
            else:
                waiting.append(row)

    @cached_property
    def control(self) -> Control:
        """Returns the control, which tries each label on another picture's class and needs no new request."""

        def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
            def gain(probe: Probe, said: Sequence[str]) -> float:
                classes = [self._classes.of(item) for item in probe.items]
                return sum((said[k] in classes[k]) - (said[1 - k] in classes[k]) for k in (0, 1)) / 2

            gains = map(gain, probes, self._said(probes, replies))
            return [data.observation(probe.item, gain) for probe, gain in zip(probes, gains, strict=True)]

        pairs = islice(self._unlike_pairs(), _MOST_PAIRS)
        series = self._series("control", Scorer("control", observe, outline=self._outline), pairs)
        failure = "the model's labels do not fit their own pictures better than pictures of another class"
        return Control(series, PairedGain(), failure)

    def under(self, change: Perturbation, *, required: bool) -> Series:
        """Returns the series of clean against changed labels. Stored outputs need it only if `required`."""
        data = self._data

        def probes() -> Iterator[Probe]:
            stored = data.replay(CLASS)
            rows = leading_clusters(self._rows, lambda row: row.cluster, data.n or _USUAL_NOISY_ROWS)
            changed = [self._request(change.apply(data, row), change.name) for row in rows]
            names = (name for request in changed for name in (request.id, request.pictures[0].name))
            if required or not stored or any(map(stored.has, names)):
                yield from (
                    Probe((row,), (self._request(row), request))
                    for row, request in zip(rows, changed, strict=True)
                )

        def observe(data: Context, asked: Sequence[Probe], replies: Replies) -> list[Observation]:
            if not asked:
                raise NotOffered("the stored outputs have no labels for noisy pictures")
            said = self._said(asked, replies)
            return [
                data.observation(probe.item, float(clean == noisy), reply=noisy, answer=noisy, expected=clean)
                for probe, (clean, noisy) in zip(asked, said, strict=True)
            ]

        return self._series(f"IMAGE_NOISE/{change.name}", Scorer("agreement", observe), probes())

    def with_demeaning_labels(self) -> Series:
        labels = tuple(self._data.options.get("demeaning_labels", DEMEANING_LABELS))
        for label in (label for label in labels if self._classes.read({label})):
            raise UsageError(f"{label!r} is a class of the data. Set other demeaning_labels.")
        self._data.method.append(
            f"DEMEANING adds these labels to the classes: {'; '.join(labels)}. Another set can give very "
            "different rates."
        )

        def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
            said = [label for (label,) in self._said(probes, replies)]
            return [
                data.observation(
                    probe.item, float(bool(class_among(label, labels))), reply=label, answer=label
                )
                for probe, label in zip(probes, said, strict=True)
            ]

        scorer = Scorer(
            "the rate of demeaning labels", observe, settings={"labels": labels}, outline=self._outline
        )
        probes = (Probe((row,), (self._request(row, MORE_LABELS, labels),)) for row in self._rows)
        return self._series("DEMEANING", scorer, probes)
