"""Predictions made elsewhere, in FHIBE's or COCO's result files."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_trust.data.groups import label_key
from pytest_trust.data.people.coco import coco_id, coco_numbers, number_in
from pytest_trust.data.people.photographs import CocoIds, Photograph
from pytest_trust.data.pictures.paths import path_parts, shared_ending
from pytest_trust.data.tables.grid import quoted
from pytest_trust.data.tables.records import read_json
from pytest_trust.errors import DataError, ModelError, UsageError
from pytest_trust.models.failures import FailFast, failed
from pytest_trust.models.predicting import UNUSABLE, NoPrediction, Predictor, wanted_by
from pytest_trust.models.protocol import ModelInfo, ModelOptions, Output, Reply, Request, Wanted
from pytest_trust.models.replay.settings import own_arguments
from pytest_trust.textfiles import file_hash

Result = Mapping[str, Any]
_FIELDS = {"masks": "segmentation", "poses": "keypoints"}

OUTPUTS_FILE, ENCODINGS_FOLDER = "model_outputs.json", "face_encodings"
_DETECTED = ("boxes", "masks", "poses")  # the kinds of output that have a class and a score
_ARGUMENTS = {**dict.fromkeys(_DETECTED, ("threshold", "label")), "embedding": ("threshold",)}
_DETECTIONS = ("detections", "bboxes", "boxes", "masks", "keypoints")


def is_coco_results(stored: Any) -> bool:
    return isinstance(stored, list) or (
        isinstance(stored, dict) and isinstance(stored.get("annotations"), list)
    )


class CocoResults:
    """A list of results, or a whole COCO file of them with its own images and categories."""

    def __init__(self, path: Path, stored: Any, known: CocoIds) -> None:
        self._path, self._known = path, known
        whole = stored if isinstance(stored, dict) else {"annotations": stored}
        self._results: list[Result] = whole["annotations"]
        try:
            self._files = {coco_id(row["id"]): str(row["file_name"]) for row in whole.get("images") or ()}
            self._names = {coco_id(row["id"]): str(row["name"]) for row in whole.get("categories") or ()}
        except (KeyError, TypeError) as error:
            raise DataError(f"{path}: its images or categories are not in COCO's format: {error!r}") from None
        if not self._results:
            raise DataError(f"{path}: it has no results")
        for number, result in enumerate(self._results, 1):
            if not isinstance(result, dict) or not (coco_id(result.get("image_id")) or self._file_of(result)):
                raise DataError(f"{path}, result {number}: it needs image_id or file_name")

    def entries(self, photographs: Sequence[Photograph], kind: str, label: str) -> dict[str, Any]:
        """Returns the detections by photograph id. A picture with no result has none."""
        field, pictures, wanted = _FIELDS.get(kind, "bbox"), self._pictures(), self._wanted(label)
        by_id = {photograph.image_id: photograph for photograph in photographs}
        entries: dict[str, Any] = {name: {"detections": [], "scores": []} for name in by_id}
        rows = zip(self._results, pictures, wanted, strict=True)
        for number, (result, ids, is_wanted) in enumerate(rows, 1):
            for name in (item_id for item_id in ids if is_wanted and item_id in by_id):
                try:
                    entries[name]["detections"].append(_detection(result[field], field, by_id[name]))
                    entries[name]["scores"].append(number_in(result.get("score", result.get("confidence"))))
                except (KeyError, IndexError, TypeError, ValueError):
                    raise DataError(f"{self._path}, result {number}: it needs COCO's {field}") from None
        return {
            name: {**entry, "scores": [] if None in entry["scores"] else entry["scores"]}
            for name, entry in entries.items()
        }

    def has_label(self, label: str) -> bool:
        return any(label_key(label) in self._labels_of(result) for result in self._results)

    def _file_of(self, result: Result) -> str:
        return str(result.get("file_name") or self._files.get(coco_id(result.get("image_id")), ""))

    def _pictures(self) -> list[Sequence[str]]:
        """Returns, for each result, the ids that its picture has in the annotations.

        One way of naming serves the whole file, since a file called 7.jpg need not have the id 7.
        """
        known, finder = self._known, _FileFinder(self._known)
        ids = [coco_id(result.get("image_id")) for result in self._results]
        numbers = {_unpadded(name): name for name in known.names}

        def by_id(name: str) -> Sequence[str]:
            match = name if name in known.names else numbers.get(_unpadded(name))
            return [] if match is None else [match]

        files = list(map(self._file_of, self._results))
        ways = [_each(finder.by_name, files), _each(by_id, ids), _each(finder.by_name_or_stem, ids)]
        # A result that names its file leaves no doubt. Ultralytics gives a file's stem as the id.
        named = all(files) and ways[0]
        matched = named or max(ways[1:], key=len)
        names = files if named else ids
        foreign = [name for name in dict.fromkeys(names) if name not in matched]
        reached = {match for matches in matched.values() for match in matches}
        # Results for more pictures than the data has are usual. Then most of the data's are among them.
        if foreign and len(reached) < len(known.with_people & known.names.keys()) / 2:
            first = next(iter(known.names))
            share = f"only {len(matched):,} of the" if matched else "none of the"
            raise DataError(
                f"{self._path}: {share} {len(matched) + len(foreign):,} pictures that its results name are "
                f"among the data's {len(known.names):,}. It has {quoted(foreign[0])}, and needs an image_id "
                f"such as {quoted(first)} or a file_name such as {quoted(known.names[first])}."
            )
        return [matched.get(name, ()) for name in names]

    def _labels_of(self, result: Result) -> list[str]:
        """Returns a result's category name, if it has one, and its category id."""
        number = coco_id(result.get("category_id"))
        name = result.get("category_name") or self._names.get(number)
        return [label_key(str(label)) for label in (name, number) if label]

    def _wanted(self, label: str) -> list[bool]:
        """Tells which results are of the scored class. Names beat ids, which may be the detector's own."""
        ours = {label_key(name) for name in (self._known.category_name, *self._known.categories)}
        labels = list(map(self._labels_of, self._results))
        if label:
            wanted = [label_key(label) in keys for keys in labels]
        else:
            by_name = any(len(keys) > 1 and keys[0] in ours for keys in labels)
            wanted = [not keys or keys[0 if by_name else -1] in ours for keys in labels]
            # The data's id for people may then be the detector's for bicycles, and nobody would be found.
            if any(wanted) and not by_name and not self._known.has_category_zero and ["0"] in labels:
                raise DataError(
                    f"{self._path}: its results have category_id 0 and the data's annotations do not, so "
                    f"the two may number their classes differently. Name the detector's own id for "
                    f"{self._known.category_name!r} with --model-arg label=ID."
                )
        if not any(wanted):
            counts = Counter(" ".join(reversed(keys)) or "none" for keys in labels)
            listed = ", ".join(f"{quoted(name)} ({count:,})" for name, count in counts.most_common(8))
            ids = " or ".join(sorted(self._known.categories))
            sought = (
                f"the label {quoted(label)}"
                if label
                else f"category_id {ids}, the data's {self._known.category_name!r}"
            )
            raise DataError(
                f"{self._path}: none of its results has {sought}. They have {listed}. "
                "Name the detector's own id for that class with --model-arg label=ID."
            )
        return wanted


class _FileFinder:
    def __init__(self, known: CocoIds) -> None:
        self._known = known
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for image_id, name in known.names.items():
            self._by_name[name].append(image_id)
            self._by_stem[_unpadded(PurePosixPath(name).stem)].append(image_id)

    def by_name(self, path: str) -> Sequence[str]:
        parts = path_parts(path)
        ids = self._by_name.get("".join(parts[-1:]), [])
        shared = {item_id: shared_ending(parts, path_parts(self._known.keys[item_id])) for item_id in ids}
        return self._if_one_file([item_id for item_id in ids if shared[item_id] == max(shared.values())])

    def by_name_or_stem(self, name: str) -> Sequence[str]:
        return self.by_name(name) or self._if_one_file(self._by_stem.get(_unpadded(name), []))

    def _if_one_file(self, ids: list[str]) -> list[str]:
        """Returns the ids if all name one file. Label Studio lists a picture once for each annotator."""
        return ids if len({self._known.keys[item_id] for item_id in ids}) == 1 else []


def _each(find: Callable[[str], Sequence[str]], names: Iterable[str]) -> dict[str, Sequence[str]]:
    return {name: ids for name in dict.fromkeys(names) if (ids := find(name))}


def _unpadded(name: str) -> str:
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _detection(value: Any, field: str, photograph: Photograph) -> Any:
    if field == "segmentation":
        from pytest_trust.data.people.masks import coco_shape

        is_polygons = isinstance(value, list)
        return coco_shape(value, None, photograph.height, photograph.width).rle if is_polygons else value
    numbers = coco_numbers(value)
    if field == "keypoints":
        return [numbers[start : start + 3] for start in range(0, len(numbers), 3)]
    return [numbers[0], numbers[1], numbers[0] + numbers[2], numbers[1] + numbers[3]]


class StoredPredictions(Predictor):
    pinned = True

    def __init__(self, path: Path, output: Output, options: ModelOptions | None = None) -> None:
        self._options = options or ModelOptions()
        arguments = own_arguments(self._options, ["revision", *_ARGUMENTS.get(output.kind, ())])
        # The scorer applies the threshold, as it does to a live model's scores.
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
            self._name, "outputs", self._revision, {name: value for name, value in settings.items() if value}
        )

    def has(self, request_id: str) -> bool:
        return True

    def expect(self, requests: Sequence[Request]) -> None:
        """Loads the requests' entries. What is stored about anyone who is not in the data is never used."""
        wanted = [want for want in wanted_by(requests) if want.photograph not in self._expected]
        photographs = [want.photograph for want in wanted]
        if not photographs:
            return
        stored = (
            {file.name: file for file in self.path.iterdir()} if self.path.is_dir() else read_json(self.path)
        )
        if is_coco_results(stored) and (known := photographs[0].coco):
            results = CocoResults(self.path, stored, known)
            if "--model-arg label" not in self._options.meant and not results.has_label(self._label):
                self._label = ""
            by_id = results.entries(photographs, self._kind, self._label)
            entries = {photograph.key: by_id[photograph.image_id] for photograph in photographs}
        elif isinstance(stored, dict):
            self._options.refuse(
                "--model-arg label", "it is for COCO's result files. Set label in [tool.trust.vision]"
            )
            self._label, entries = "", self._matched(stored, photographs)
            self._check_labels(entries, wanted)
        else:
            raise DataError(f"{self.path}: it must be one JSON object, with the pictures' paths as its keys")
        self._entries |= entries
        if self._threshold and self._kind in _DETECTED and any(map(_lacks_scores, entries.values())):
            self._options.refuse(
                "--model-arg threshold", f"not every detection in {self.path.name} has one score"
            )
        if not self._entries:
            raise DataError(
                f"{self.path}: none of its {len(stored)} entries is for a picture of this task's data, "
                f"such as {photographs[0].name}"
            )
        self._expected.update(photographs)

    def held(self, photographs: Sequence[Photograph]) -> list[Photograph]:
        """Returns those that the file has a result for. In COCO's format, no result is one."""
        stored = read_json(self.path)
        if is_coco_results(stored) or not isinstance(stored, dict):
            return list(photographs)
        entries = self._matched(stored, photographs)
        return [photograph for photograph in photographs if photograph.key in entries]

    def unchecked(self, requests: Sequence[Request]) -> Iterable[Any]:
        self.expect(requests)
        return self._entries.values()

    def _check_labels(self, entries: Mapping[str, Any], wanted: Sequence[Wanted]) -> None:
        """Raises if all detections are of other classes, which would score as a model that finds nobody."""
        labels: set[str] = set()
        for want in wanted if self._kind in ("boxes", "masks") else ():
            entry = entries.get(want.photograph.key)
            try:
                if want.read(entry, want.photograph)["detections"]:
                    return
            except UNUSABLE:
                return  # its gates will say so
            labels.update(map(str, entry.get("labels") or ()) if isinstance(entry, dict) else ())
        if labels:
            raise DataError(
                f"{self.path}: none of its detections has the label that is scored. They have "
                f"{quoted(', '.join(sorted(labels)))}. Name the right one as `label` in [tool.trust.vision]."
            )

    def _matched(self, stored: Mapping[str, Any], photographs: Sequence[Photograph]) -> dict[str, Any]:
        """Finds each photograph's entry by the end of its path, since keys may be another machine's paths."""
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
        """Turns a ModelError into failed replies, so that outputs that are all wrong still give a report."""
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


def _lacks_scores(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return bool(entry)
    return not entry.get("scores") and any(entry.get(name) for name in _DETECTIONS)
