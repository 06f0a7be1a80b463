"""Model wrappers, called as FHIBE's API calls them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pytest_trust.data.people.labels import ears_as_skin
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import ModelError
from pytest_trust.models.own.code import UserCode
from pytest_trust.models.predicting import as_array
from pytest_trust.models.protocol import Wanted
from pytest_trust.models.weights.devices import torch_device

_SAVERS = {"encoding": "save_encoding", "enlargement": "save_array"}
_END = object()


class WrapperRunner:
    def __init__(self, wrapper: Any, code: UserCode, kind: str, device: str | None) -> None:
        self._wrapper, self._code, self._kind, self._device = wrapper, code, kind, device

    def __call__(self, batch: Sequence[Wanted]) -> Iterator[Any]:
        paths = [str(wanted.photograph.path) for wanted in batch]
        # Faces that a wrapper writes stay out of the data set's folder, and go when the batch is done.
        with TemporaryDirectory(prefix="pytest-trust-") as folder:
            if self._kind == "embedding":
                yield from self._embeddings(paths, Path(folder))
            else:
                for result in self._results(paths, self._keywords(batch, paths)):
                    yield self._finished(result, Path(folder))

    def _keywords(self, batch: Sequence[Wanted], paths: list[str]) -> dict[str, Any]:
        if self._kind == "encoding":
            return {"aligned_filepaths": paths}
        if batch[0].boxes is None:
            return {}
        boxes = [[list(box) for box in wanted.boxes or ()] for wanted in batch]
        if self._kind == "parts":  # existing wrappers expect a width and height here
            boxes = [[[x0, y0, x1 - x0, y1 - y0] for x0, y0, x1, y1 in each] for each in boxes]
        return {"img_filepath_gt_bboxes": dict(zip(paths, boxes, strict=True))}

    def _results(self, paths: list[str], keywords: Mapping[str, Any]) -> Iterator[Any]:
        with self._code.running():
            batches = iter(self._wrapper.data_preprocessor(list(paths), **keywords))
        place = {
            path: index for index, path in enumerate(keywords.get("success_aligned_img_filepaths", paths))
        }
        seen: list[int] = []
        while True:
            with self._code.running():
                batch = next(batches, _END)
                if batch is _END:
                    return
                results = self._wrapper(batch)
            named = batch.get("image_paths") if isinstance(batch, Mapping) else None
            if isinstance(named, list | tuple):
                seen += [place[path] for path in map(str, named) if path in place]
            if seen != sorted(seen):
                raise ModelError(f"{self._code.name} shuffles the pictures, and its results go by position")
            if isinstance(results, Mapping | str) or not isinstance(results, Iterable):
                raise ModelError(
                    f"{self._code.name} must return a list with one result for each picture of a batch, "
                    f"and returned a {type(results).__name__}"
                )
            with self._code.running():
                results = list(results)
            yield from results

    def _finished(self, result: Any, folder: Path) -> Any:
        if self._kind == "labels" and getattr(self._wrapper, "map_ears_to_skin", False):
            with self._code.running():
                return ears_as_skin(as_array(result["detections"] if isinstance(result, Mapping) else result))
        if save := getattr(self._wrapper, _SAVERS.get(self._kind, ""), None):
            path = folder / "result.png"
            path.unlink(missing_ok=True)
            with self._code.running():
                save(result["encoding"] if self._kind == "encoding" else result, str(path))
            return FilePicture(path, f"written by {save.__name__}").load()
        return result

    def _embeddings(self, paths: list[str], folder: Path) -> Iterator[Any]:
        aligned, worked = paths, [True] * len(paths)
        if hasattr(self._wrapper, "align_faces"):
            aligned = [str(folder / f"{index}_{Path(path).name}") for index, path in enumerate(paths)]
            cuda = torch_device(self._device).startswith("cuda")
            with self._code.running():
                worked = [bool(each) for each in self._wrapper.align_faces(list(paths), aligned, 32, 0, cuda)]
            if len(worked) != len(paths):
                raise ModelError(
                    f"{self._code.name}: align_faces gave {len(worked)} results for {len(paths)}"
                )
        usable = [path for path, fine in zip(aligned, worked, strict=True) if fine]
        found = list(self._results(paths, {"success_aligned_img_filepaths": usable})) if usable else []
        if len(found) != len(usable):
            raise ModelError(
                f"{self._code.name} gave {len(found)} embeddings for {len(usable)} aligned faces"
            )
        embeddings = iter(found)
        yield from (next(embeddings) if fine else None for fine in worked)
