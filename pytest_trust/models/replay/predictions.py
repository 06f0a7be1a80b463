"""Predictions made elsewhere: FHIBE's model_outputs.json and result folders, or COCO's result files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_trust.data.people.photographs import Photograph
from pytest_trust.data.pictures.paths import path_parts, shared_ending
from pytest_trust.data.tables.problems import quoted
from pytest_trust.data.tables.records import read_json
from pytest_trust.errors import DataError, ModelError, UsageError
from pytest_trust.models.failures import FailFast, failed
from pytest_trust.models.predicting import UNUSABLE, NoPrediction, Predictor, wanted_by
from pytest_trust.models.protocol import ModelInfo, ModelOptions, Output, Reply, Request, Wanted
from pytest_trust.models.replay.coco_results import CocoResults, is_coco_results
from pytest_trust.models.replay.settings import own_arguments
from pytest_trust.textfiles import file_hash

OUTPUTS_FILE, ENCODINGS_FOLDER = "model_outputs.json", "face_encodings"
_DETECTED = ("boxes", "masks", "poses")  # the kinds of output that have a class and a score
_ONE_EACH = ("detections", "bboxes", "boxes", "masks", "keypoints", "labels", "scores")


class StoredPredictions(Predictor):
    pinned = True

    def __init__(self, path: Path, output: Output, options: ModelOptions | None = None) -> None:
        self._options = options or ModelOptions()
        arguments = own_arguments(
            self._options, ["revision", *(["threshold", "label"] if output.kind in _DETECTED else [])]
        )
        self._threshold, self._label = arguments.confidence("threshold", 0), arguments.text("label")
        if not path.exists() and not (output.kind == "encoding" and path.name == OUTPUTS_FILE):
            raise UsageError(f"the outputs {path} do not exist.")
        folder = path if path.is_dir() else path.parent
        if output.kind == "encoding":
            self.path = folder / ENCODINGS_FOLDER if (folder / ENCODINGS_FOLDER).is_dir() else folder
        else:
            self.path = folder / OUTPUTS_FILE if path.is_dir() else path
        if not self.path.exists():
            raise UsageError(f"the outputs {self.path} do not exist.")
        # In FHIBE's layout the folder has the model's name, and the file has the same name for every model.
        generic = self.path.name in (OUTPUTS_FILE, ENCODINGS_FOLDER)
        name = self.path.resolve().parent.name if generic else self.path.name
        self._fail_fast, self._kind = FailFast(name), output.kind
        self._entries: dict[str, Any] = {}  # by the photographs' keys
        self._expected: set[Photograph] = set()
        self.fingerprint = f"sha256:{file_hash(self.path)[:16]}" if self.path.is_file() else ""
        self._name, self._revision = name, arguments.text("revision") or self.fingerprint

    @property
    def info(self) -> ModelInfo:  # type: ignore[override]
        settings = {"threshold": self._threshold, "label": self._label}
        return ModelInfo(
            self._name, "outputs", self._revision, {name: each for name, each in settings.items() if each}
        )

    def has(self, request_id: str) -> bool:
        return True

    def expect(self, requests: Sequence[Request]) -> None:
        """What is stored about anyone who is not in the data is never read."""
        wanted = [each for each in wanted_by(requests) if each.photograph not in self._expected]
        photographs = [each.photograph for each in wanted]
        if not photographs:
            return
        stored = (
            {file.name: file for file in self.path.iterdir()} if self.path.is_dir() else read_json(self.path)
        )
        if is_coco_results(stored) and (known := photographs[0].coco):
            results = CocoResults(self.path, stored, known)
            if "--model-arg label" not in self._options.meant and not results.has_label(self._label):
                self._label = ""
            found = results.entries(photographs, self._kind, self._label)
            entries = {photograph.key: found[photograph.image_id] for photograph in photographs}
        elif isinstance(stored, dict):
            self._options.refuse(
                "--model-arg label", "it is for COCO's result files. Set label in [tool.trust.vision]"
            )
            self._label, entries = "", self._matched(stored, photographs)
            self._check_labels(entries, wanted)
        else:
            raise DataError(f"{self.path}: it must be one JSON object, with the pictures' paths as its keys")
        self._entries |= self._confident(entries) if self._threshold else entries
        if not self._entries:
            raise DataError(
                f"{self.path}: none of its {len(stored)} entries is for a picture of this task's data, "
                f"such as {photographs[0].name}"
            )
        self._expected.update(photographs)

    def unchecked(self, requests: Sequence[Request]) -> Iterable[Any]:
        self.expect(requests)
        return self._entries.values()

    def _check_labels(self, entries: Mapping[str, Any], wanted: Sequence[Wanted]) -> None:
        """Detections that are all of other classes would score as a model that finds nobody."""
        labels: set[str] = set()
        for each in wanted if self._kind in ("boxes", "masks") else ():
            entry = entries.get(each.photograph.key)
            try:
                if each.read(entry, each.photograph)["detections"]:
                    return
            except UNUSABLE:
                return  # its gates will say so
            labels.update(map(str, entry.get("labels") or ()) if isinstance(entry, dict) else ())
        if labels:
            raise DataError(
                f"{self.path}: none of its detections has the label that is scored. They have "
                f"{quoted(', '.join(sorted(labels)))}. Name the right one as `label` in [tool.trust.vision]."
            )

    def _confident(self, entries: dict[str, Any]) -> dict[str, Any]:
        """Only the detections whose score reaches the threshold."""
        try:
            return {key: _reaching(entry, self._threshold) for key, entry in entries.items()}
        except UNUSABLE:
            self._options.refuse(
                "--model-arg threshold", f"not every detection in {self.path.name} has one score"
            )
            self._threshold = 0
            return entries

    def _matched(self, stored: Mapping[str, Any], photographs: Sequence[Photograph]) -> dict[str, Any]:
        """Keys may be absolute paths from another machine, so only their endings count."""
        by_name = defaultdict(list)
        for key in stored:
            by_name["".join(path_parts(key)[-1:])].append(key)
        entries = {}
        for photograph in photographs:
            keys = by_name.get(photograph.path.name, [])
            if len(keys) > 1 or photograph.has_namesake:
                parts = path_parts(photograph.key)
                shared = {key: shared_ending(path_parts(key), parts) for key in keys}
                least = max([*shared.values(), min(2, len(parts))])
                keys = [key for key in keys if shared[key] == least]
            if any(stored[key] != stored[keys[0]] for key in keys[1:]):
                raise DataError(f"{self.path}: it has {len(keys)} different entries for {photograph.name}")
            if keys:
                entries[photograph.key] = stored[keys[0]]
        return entries

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        """Outputs that are wrong throughout make gates that could not be measured, and a report."""
        self.expect(requests)
        answered = 0
        try:
            for answer in super().answer(requests):
                answered += 1
                yield answer
        except ModelError as error:
            yield from failed(requests[answered:], error)

    def predict(self, batch: Sequence[Wanted]) -> Iterator[Any]:
        for photograph in (wanted.photograph for wanted in batch):
            if photograph.key not in self._entries:
                raise NoPrediction(f"{self.path.name} has no entry for it")
            entry = self._entries[photograph.key]
            yield self._enlarged(entry) if self._kind == "enlargement" else entry

    def _enlarged(self, entry: Any) -> Path:
        named = entry.get("super_res_filename") if isinstance(entry, Mapping) else None
        if not isinstance(named, str) or not path_parts(named):
            raise NoPrediction('its entry must be {"super_res_filename": path}')
        # A folder that was copied has its own pictures, whatever is at the path that they came from.
        beside = self.path.parent / path_parts(named)[-1]
        elsewhere = self.path.parent / named
        return elsewhere if not beside.is_file() and elsewhere.is_file() else beside


def _reaching(entry: Any, threshold: float) -> Any:
    """Raises ValueError or TypeError where the entry does not give each detection a score."""
    if not entry:
        return entry
    if not isinstance(entry, dict):
        raise TypeError
    kept = [float(score) >= threshold for score in entry.get("scores") or ()]
    return {
        name: [each for each, keep in zip(value, kept, strict=True) if keep]
        if name in _ONE_EACH and value
        else value
        for name, value in entry.items()
    }
