"""Turns requests into a vision model's validated predictions, and loads pictures ahead of a model."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pytest_trust.data.people.photographs import Photograph
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import DataError, ModelError
from pytest_trust.models.custom.code import UserCodeError
from pytest_trust.models.failures import FailFast, unnamed
from pytest_trust.models.protocol import ModelInfo, Reply, Request, Wanted
from pytest_trust.models.timing import loading

UNUSABLE = (ValueError, TypeError, OverflowError)  # what reading a result of the wrong kind raises

T = TypeVar("T")


def wanted_by(requests: Iterable[Request]) -> list[Wanted]:
    return [request.wanted for request in requests if request.wanted]


class NoPrediction(Exception):
    """The model has no result for these pictures, and may have for others."""


class Predictor(ABC):
    info: ModelInfo
    batch_size = 1

    _fail_fast: FailFast

    @abstractmethod
    def predict(self, batch: Sequence[Wanted]) -> Iterable[Any]:
        """Returns one unvalidated result for each photograph, in order."""

    def load(self) -> None:  # noqa: B027
        """Called before each `answer`."""

    def close(self) -> None:  # noqa: B027
        pass

    def batches(self, requests: Sequence[Request]) -> Iterator[Sequence[Request]]:
        for start in range(0, len(requests), self.batch_size):
            yield requests[start : start + self.batch_size]

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        if requests:
            with loading():
                self.load()
            yield from self._fail_fast.watch(
                answer for batch in self.batches(requests) for answer in self._answer(batch)
            )

    def _answer(self, batch: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        wanted = wanted_by(batch)
        try:
            results = iter(self.predict(wanted))
            # Each result shrinks as it is read: a batch of masks would not fit in memory.
            replies = [self._reply(result, want) for want, result in zip(wanted, results, strict=False)]
            count = len(replies) + sum(1 for _ in results)
        except (UserCodeError, DataError, NoPrediction) as error:
            if len(batch) == 1:
                yield batch[0], _failure(wanted[0].photograph, error)
            else:  # only the pictures that fail on their own have no answer
                for request in batch:
                    yield from self._answer([request])
            return
        # Results are paired with pictures by position, so none is trusted unless the count is right.
        if count != len(batch):
            raise ModelError(f"{self.info.name} gave {count} results for {len(batch)} pictures")
        yield from zip(batch, replies, strict=True)

    def _reply(self, result: Any, wanted: Wanted) -> Reply:
        photograph = wanted.photograph
        try:
            return Reply(output=wanted.read(result, photograph))
        except UNUSABLE as error:
            return _failure(photograph, f"the model's result is not usable: {error}")
        except DataError as error:
            return _failure(photograph, error)


def _failure(photograph: Photograph, cause: object) -> Reply:
    said = unnamed(str(cause), [str(photograph.path), photograph.path.name, photograph.name])
    return Reply(error=photograph.without_ids(f"{photograph.people[0].place}: {said}"))


def as_array(value: Any) -> NDArray[Any]:
    """Makes a numpy array of a list, an array, a Pillow image, a tensor on any device, or a list of these."""
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        return (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    try:
        return np.asarray(value)
    except (TypeError, RuntimeError):  # tensors in a list that are on a GPU, or have gradients
        return np.array([as_array(part) for part in value])


def by_picture(
    requests: Sequence[Request], prepare: Callable[[list[Request]], T], *, threads: int = 1
) -> Iterator[tuple[list[Request], "Future[T]"]]:
    """Yields each group of adjacent requests about the same pictures, with `prepare(group)` under way.

    Only `threads` groups are prepared ahead, so memory does not grow with the data set.
    """
    pool = ThreadPoolExecutor(threads, thread_name_prefix="trust-pictures")
    ahead: deque[tuple[list[Request], Future[T]]] = deque()
    try:
        for _, run in groupby(requests, key=lambda request: request.all_pictures):
            group = list(run)
            ahead.append((group, pool.submit(prepare, group)))
            if len(ahead) > threads:
                yield ahead.popleft()
        while ahead:
            yield ahead.popleft()
    finally:
        pool.shutdown(cancel_futures=True)


def load_images(group: Sequence[Request]) -> dict[Picture, Image.Image]:
    return {picture: picture.load() for picture in group[0].all_pictures}
