"""COCO's result files as detectors write them: which picture each result is for, and which are people."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_trust.data.groups import label_key
from pytest_trust.data.people.coco_files import coco_id, coco_numbers, number_in
from pytest_trust.data.people.photographs import CocoIds, Photograph
from pytest_trust.data.pictures.paths import path_parts, shared_ending
from pytest_trust.data.tables.problems import quoted
from pytest_trust.errors import DataError

Result = Mapping[str, Any]
_FIELDS = {"masks": "segmentation", "poses": "keypoints"}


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
            self._files = {coco_id(each["id"]): str(each["file_name"]) for each in whole.get("images") or ()}
            self._names = {coco_id(each["id"]): str(each["name"]) for each in whole.get("categories") or ()}
        except (KeyError, TypeError) as error:
            raise DataError(f"{path}: its images or categories are not in COCO's format: {error!r}") from None
        if not self._results:
            raise DataError(f"{path}: it has no results")
        for number, result in enumerate(self._results, 1):
            if not isinstance(result, dict) or not (coco_id(result.get("image_id")) or self._file_of(result)):
                raise DataError(f"{path}, result {number}: it needs image_id or file_name")

    def entries(self, photographs: Sequence[Photograph], kind: str, label: str) -> dict[str, Any]:
        """By the photographs' ids. A picture with no result is one in which nothing was found."""
        field, pictures, wanted = _FIELDS.get(kind, "bbox"), self._pictures(), self._wanted(label)
        by_id = {photograph.image_id: photograph for photograph in photographs}
        entries: dict[str, Any] = {name: {"detections": [], "scores": []} for name in by_id}
        for number, (result, ids, is_wanted) in enumerate(
            zip(self._results, pictures, wanted, strict=True), 1
        ):
            for name in (each for each in ids if is_wanted and each in by_id):
                try:
                    entries[name]["detections"].append(_detection(result[field], field, by_id[name]))
                    entries[name]["scores"].append(number_in(result.get("score", result.get("confidence"))))
                except (KeyError, IndexError, TypeError, ValueError):
                    raise DataError(f"{self._path}, result {number}: it needs COCO's {field}") from None
        return {
            name: {**each, "scores": [] if None in each["scores"] else each["scores"]}
            for name, each in entries.items()
        }

    def has_label(self, label: str) -> bool:
        return any(label_key(label) in self._labels_of(result) for result in self._results)

    def _file_of(self, result: Result) -> str:
        return str(result.get("file_name") or self._files.get(coco_id(result.get("image_id")), ""))

    def _pictures(self) -> list[Sequence[str]]:
        """For each result, the ids that its picture has in the annotations.

        One way of naming serves the whole file, since a file called 7.jpg need not have the id 7.
        """
        known, finder = self._known, _FileFinder(self._known)
        ids = [coco_id(result.get("image_id")) for result in self._results]
        numbers = {_unpadded(each): each for each in known.names}

        def by_id(name: str) -> Sequence[str]:
            found = name if name in known.names else numbers.get(_unpadded(name))
            return [] if found is None else [found]

        files = list(map(self._file_of, self._results))
        ways = [_each(finder.by_name, files), _each(by_id, ids), _each(finder.by_name_or_stem, ids)]
        # A result that names its file leaves no doubt. Ultralytics gives a file's stem as the id.
        named = all(files) and ways[0]
        found = named or max(ways[1:], key=len)
        names = files if named else ids
        foreign = [name for name in dict.fromkeys(names) if name not in found]
        reached = {each for matches in found.values() for each in matches}
        # Results for more pictures than the data has are usual. Then most of the data's are among them.
        if foreign and len(reached) < len(known.with_people & known.names.keys()) / 2:
            first = next(iter(known.names))
            share = f"only {len(found):,} of the" if found else "none of the"
            raise DataError(
                f"{self._path}: {share} {len(found) + len(foreign):,} pictures that its results name are "
                f"among the data's {len(known.names):,}. It has {quoted(foreign[0])}, and needs an image_id "
                f"such as {quoted(first)} or a file_name such as {quoted(known.names[first])}."
            )
        return [found.get(name, ()) for name in names]

    def _labels_of(self, result: Result) -> list[str]:
        """Its category's name if it has one, and its id."""
        number = coco_id(result.get("category_id"))
        name = result.get("category_name") or self._names.get(number)
        return [label_key(str(each)) for each in (name, number) if each]

    def _wanted(self, label: str) -> list[bool]:
        """A name says more than an id, which may be of the detector's own numbering."""
        own = {label_key(each) for each in (self._known.category_name, *self._known.categories)}
        labels = list(map(self._labels_of, self._results))
        if label:
            wanted = [label_key(label) in each for each in labels]
        else:
            by_name = any(len(each) > 1 and each[0] in own for each in labels)
            wanted = [not each or each[0 if by_name else -1] in own for each in labels]
            # The data's id for people may then be the detector's for bicycles, and nobody would be found.
            if any(wanted) and not by_name and not self._known.has_category_zero and ["0"] in labels:
                raise DataError(
                    f"{self._path}: its results have category_id 0 and the data's annotations do not, so "
                    f"the two may number their classes differently. Name the detector's own id for "
                    f"{self._known.category_name!r} with --model-arg label=ID."
                )
        if not any(wanted):
            counts = Counter(" ".join(reversed(each)) or "none" for each in labels)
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
        shared = {each: shared_ending(parts, path_parts(self._known.keys[each])) for each in ids}
        return self._if_one_file([each for each in ids if shared[each] == max(shared.values())])

    def by_name_or_stem(self, name: str) -> Sequence[str]:
        return self.by_name(name) or self._if_one_file(self._by_stem.get(_unpadded(name), []))

    def _if_one_file(self, ids: list[str]) -> list[str]:
        """Label Studio lists a picture once for each person who annotated it."""
        return ids if len({self._known.keys[each] for each in ids}) == 1 else []


def _each(find: Callable[[str], Sequence[str]], names: Iterable[str]) -> dict[str, Sequence[str]]:
    return {name: found for name in dict.fromkeys(names) if (found := find(name))}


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
