"""A vision task on the Task protocol: people become probes, and metrics become gates."""

import json
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from pytest_trust.data.people import layouts as datasets
from pytest_trust.data.people.photographs import People, Person, Photograph, photographs_of, subject_tag
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.data.sampling import draw_clusters
from pytest_trust.errors import DataError, UsageError
from pytest_trust.models.own.code import UserCode, find_user_code
from pytest_trust.models.protocol import Model, ModelOptions, Request
from pytest_trust.models.replay.predictions import StoredPredictions
from pytest_trust.models.weights.devices import check_name
from pytest_trust.scoring.vision.base import Case, Check, Measure, Observe, Scorer
from pytest_trust.scoring.vision.body_parts import BodyPartsDetection
from pytest_trust.scoring.vision.reconstruction import Reconstruction
from pytest_trust.stats.gaps import GroupGap
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.gates import Control, DataInfo, GateSpec, Probe, Replies, Series, Threshold


def _observe(observe: Observe, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
    return observe([Case(probe.subject, replies[probe.requests[0].id].output) for probe in probes])


class VisionTask:
    dimension = "fairness"

    def __init__(
        self,
        scorer: Scorer,
        data: Path,
        n: int | None,
        seed: int,
        attributes: Sequence[str],
        min_subjects: int,
    ) -> None:
        self.name, self.scorer = scorer.task, scorer
        self._data, self._n, self._seed = data, n, seed
        self._attributes, self.min_subjects = list(dict.fromkeys(attributes)), min_subjects
        self._stored: StoredPredictions | None = None

    @cached_property
    def people(self) -> People:
        scorer = self.scorer
        return datasets.read_people(
            self._data, self.name, scorer.table, scorer.annotations, self._attributes, scorer.options
        )

    def scored_by(self, scorer: Scorer) -> "VisionTask":
        """The same people, with predictions read in another way."""
        task = VisionTask(scorer, self._data, self._n, self._seed, self._attributes, self.min_subjects)
        task.people = self.people
        return task

    @cached_property
    def drawn(self) -> list[Person]:
        """Whole subjects, in an order that does not change when others leave the data."""
        rows = sorted(self.people.rows, key=lambda person: (person.photograph.key, person.item))
        return draw_clusters(rows, lambda person: person.subject, self._n, self._seed)

    @cached_property
    def requests(self) -> dict[Photograph, Request]:
        return {
            photograph: Request(
                id=f"{self.name}/{photograph.people[0].item}",
                pictures=(FilePicture(photograph.path, photograph.name),),
                prompt=json.dumps([self.name, self.scorer.context(photograph)]),
                subjects=tuple(
                    {subject_tag(self.people.data_set, each.subject) for each in photograph.people}
                ),
            )
            for photograph in photographs_of(self.drawn)
        }

    @cached_property
    def _photographs(self) -> dict[str, Photograph]:
        return {request.id: photograph for photograph, request in self.requests.items()}

    def _find(self, request: Request) -> Photograph:
        return self._photographs[request.id]

    def open_model(self, spec: str | UserCode, options: ModelOptions) -> Model:
        """Call it before `gates`: stored outputs say which body parts there are."""
        from pytest_trust.models.detector.backend import HubDetector
        from pytest_trust.models.own.predictor import OwnModel

        check_name(options.device)
        if isinstance(self.scorer, Reconstruction):
            self.scorer.device = options.device
        if options.url or (isinstance(spec, str) and spec.startswith(("openai:", "vllm:"))):
            raise UsageError(
                f"{self.name} takes a Hub detector, file.py:name or outputs:PATH, not a chat model."
            )
        if isinstance(spec, UserCode):
            return OwnModel(spec, options, self.scorer, self._find)
        if spec.startswith("outputs:"):
            path = Path(spec.removeprefix("outputs:")).expanduser()
            self._stored = StoredPredictions(path, self.scorer, self._find, lambda: self.people)
            return self._stored
        if not Path(spec).is_dir() and (code := find_user_code(spec)):
            return OwnModel(code, options, self.scorer, self._find)
        return HubDetector(spec, options, self.scorer, self._find)

    @cached_property
    def measures(self) -> list[Measure]:
        if self._stored and isinstance(self.scorer, BodyPartsDetection) and not self.scorer.options.parts:
            self.scorer.choose_parts_in(self._stored.entries.values())
        measures = self.scorer.measures(self.drawn)
        if not measures:
            raise DataError(f"{self.name} has nothing to measure. {' '.join(self.scorer.remarks)}")
        return measures

    def _series(self, key: str, people: Sequence[Person], observe: Observe) -> Series:
        probes = [Probe(person, person.cluster, (self.requests[person.photograph],)) for person in people]
        return Series(f"{self.name}/{key}", probes, partial(_observe, observe))

    def _control(self, check: Check) -> Control:
        return Control(
            self._series(check.key, check.people, check.observe), check.statistic, check.failure, check.floor
        )

    @cached_property
    def _gates(self) -> list[GateSpec]:
        controls = {check: self._control(check) for check in {measure.check for measure in self.measures}}
        gates = []
        for measure in self.measures:
            metric, series = measure.metric, self._series(measure.key, measure.people, measure.observe)
            noun = f"{metric.noun} for the {measure.part.lower()}" if measure.part else metric.noun
            gate = partial(
                GateSpec, task=self.name, dimension=self.dimension, series=series, unit=metric.unit
            )
            gates.append(
                gate(
                    id=f"{series.id}/overall",
                    description=noun,
                    statistic=metric.mean,
                    threshold=Threshold("min" if metric.mean.higher_is_better else "max", None),
                )
            )
            gates += [
                gate(
                    id=f"{series.id}/{attribute}",
                    description=f"largest gap between groups in the {noun}",
                    statistic=GroupGap(attribute, self.min_subjects, metric.mean),
                    threshold=Threshold("max", metric.largest_gap),
                    control=controls[measure.check],
                    observational=True,
                )
                for attribute in self.people.attributes
            ]
        return gates

    def gates(self) -> list[GateSpec]:
        return list(self._gates)

    def ideal_observations(self, series: Series) -> list[Observation]:
        return self.scorer.unscored([probe.subject for probe in series.probes])

    def check(self, *, pictures: bool) -> dict[str, DataInfo]:
        people = self.people
        if self._stored:
            self._stored.load()
        datasets.check_masks(self.drawn)
        # A reconstruction is compared with its original, even where it was made elsewhere.
        needed = pictures or isinstance(self.scorer, Reconstruction)
        notes = {
            "people": len(self.drawn),
            "photographs": len(self.requests),
            "synthetic": people.synthetic,
            "method": self._method(),
        }
        if people.names_subjects:
            notes["subjects"] = len({person.cluster for person in self.drawn})
        pictures_hash = datasets.check_pictures(self.drawn) if needed else None
        release = self.scorer.options.release or people.release
        return {people.table: DataInfo(people.name, people.hash, pictures_hash, release, notes)}

    def _method(self) -> list[str]:
        sentences = []
        for metric in dict.fromkeys(measure.metric for measure in self.measures):
            listed = ", ".join(f"{threshold:g}" for threshold in metric.thresholds)
            sentences.append(
                f"{metric.name} is {metric.definition}." + (f" Thresholds: {listed}." if listed else "")
            )
        for attribute in self.drawn[0].groups:
            if missing := sum(not person.groups[attribute] for person in self.drawn):
                sentences.append(
                    f"{missing} of {len(self.drawn)} rows have no {attribute}, and are in none of its groups."
                )
        return list(dict.fromkeys([*sentences, *self.scorer.remarks]))
