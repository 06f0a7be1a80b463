"""Predictions made elsewhere: FHIBE's model_outputs.json and result folders, or COCO's result files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_trust.data.people.photographs import Photograph
from pytest_trust.data.tables.records import read_json
from pytest_trust.errors import DataError, ModelError, UsageError
from pytest_trust.models.failures import FailFast, failed
from pytest_trust.models.predicting import NoPrediction, Predictor, wanted_by
from pytest_trust.models.protocol import ModelInfo, Output, Reply, Request, Wanted
from pytest_trust.textfiles import file_hash

OUTPUTS_FILE, ENCODINGS_FOLDER = "model_outputs.json", "face_encodings"


def path_parts(path: str) -> list[str]:
    """Of a path from any machine."""
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


def _shared_ending(first: list[str], second: list[str]) -> int:
    pairs = zip(reversed(first), reversed(second), strict=False)
    return next((index for index, (a, b) in enumerate(pairs) if a != b), min(len(first), len(second)))


class StoredPredictions(Predictor):
    pinned = True

    def __init__(self, path: Path, output: Output) -> None:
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
        self.info = ModelInfo(
            name, "outputs", f"sha256:{file_hash(self.path)[:16]}" if self.path.is_file() else ""
        )

    @property
    def fingerprint(self) -> str:
        return self.info.revision

    def has(self, request_id: str) -> bool:
        return True

    def expect(self, requests: Sequence[Request]) -> None:
        """What is stored about anyone who is not in the data is never read."""
        photographs = [
            each.photograph for each in wanted_by(requests) if each.photograph not in self._expected
        ]
        if not photographs:
            return
        stored = (
            {file.name: file for file in self.path.iterdir()} if self.path.is_dir() else read_json(self.path)
        )
        if isinstance(stored, list) and photographs[0].image_id:
            self._entries |= self._from_coco_results(stored, photographs)
        elif isinstance(stored, dict):
            self._entries |= self._matched(stored, photographs)
        else:
            raise DataError(f"{self.path}: it must be one JSON object, with the pictures' paths as its keys")
        if not self._entries:
            raise DataError(
                f"{self.path}: none of its {len(stored)} entries is for a picture of this task's data, "
                f"such as {photographs[0].name}"
            )
        self._expected.update(photographs)

    def unchecked(self, requests: Sequence[Request]) -> Iterable[Any]:
        self.expect(requests)
        return self._entries.values()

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
                shared = {key: _shared_ending(path_parts(key), parts) for key in keys}
                least = max([*shared.values(), min(2, len(parts))])
                keys = [key for key in keys if shared[key] == least]
            if any(stored[key] != stored[keys[0]] for key in keys[1:]):
                raise DataError(f"{self.path}: it has {len(keys)} different entries for {photograph.name}")
            if keys:
                entries[photograph.key] = stored[keys[0]]
        return entries

    def _from_coco_results(self, results: list[Any], photographs: Sequence[Photograph]) -> dict[str, Any]:
        """A picture with no result is one in which nothing was found."""
        field = {"masks": "segmentation", "poses": "keypoints"}.get(self._kind, "bbox")
        category = photographs[0].category_id
        found: dict[str, list[Any]] = {photograph.image_id: [] for photograph in photographs}
        for number, result in enumerate(results, 1):
            try:
                value = result[field]
                if field == "bbox":
                    value = [value[0], value[1], value[0] + value[2], value[1] + value[3]]
                elif field == "keypoints":
                    value = [value[start : start + 3] for start in range(0, len(value), 3)]
                if str(result.get("category_id", category)) == category:
                    found.get(str(result["image_id"]), []).append(value)
            except (KeyError, IndexError, TypeError):
                raise DataError(
                    f"{self.path}, result {number}: it needs image_id and COCO's {field}"
                ) from None
        return {photograph.key: {"detections": found[photograph.image_id]} for photograph in photographs}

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
