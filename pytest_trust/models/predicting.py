"""The one loop from requests to checked predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from PIL import Image

from pytest_trust.data.people.photographs import Photograph
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import DataError, ModelError
from pytest_trust.models.failures import FailFast
from pytest_trust.models.own.code import UserCodeError
from pytest_trust.models.protocol import ModelInfo, Reply, Request
from pytest_trust.models.weights import devices
from pytest_trust.scoring.vision.base import Scorer

Find = Callable[[Request], Photograph]
UNUSABLE = (ValueError, TypeError, OverflowError)  # what reading a result of the wrong kind raises


class NoPrediction(Exception):
    """The model has no result for these pictures, and may have for others."""


def torch_device(name: str | None) -> str:
    return devices.default_device() if name in (None, devices.SPREAD) else str(name)


def load_picture(photograph: Photograph) -> Image.Image:
    picture = FilePicture(photograph.path, photograph.name).load()
    if picture.size != (photograph.width, photograph.height):
        raise DataError(size_mismatch(photograph, picture.size))
    return picture


def size_mismatch(photograph: Photograph, size: tuple[int, int]) -> str:
    return (
        f"picture {photograph.name!r} is {size[0]} x {size[1]} pixels, "
        f"and was annotated at {photograph.width} x {photograph.height}"
    )


class VisionModel(ABC):
    info: ModelInfo
    pinned = False
    batch_size = 1

    def __init__(self, name: str, scorer: Scorer, find: Find) -> None:
        self.scorer, self._find = scorer, find
        self._fail_fast = FailFast(name)

    @property
    @abstractmethod
    def fingerprint(self) -> str: ...

    @abstractmethod
    def predict(self, photographs: Sequence[Photograph]) -> Iterable[Any]:
        """One unchecked result for each photograph, in order."""

    def load(self) -> None:  # noqa: B027
        """Called before each `answer`."""

    def close(self) -> None:  # noqa: B027
        pass

    def batches(self, requests: Sequence[Request]) -> Iterator[Sequence[Request]]:
        for start in range(0, len(requests), self.batch_size):
            yield requests[start : start + self.batch_size]

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        if requests:
            self.load()
            yield from self._fail_fast.watch(
                answer for batch in self.batches(requests) for answer in self._answer(batch)
            )

    def _answer(self, batch: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        photographs = [self._find(request) for request in batch]
        try:
            results = iter(self.predict(photographs))
            # Each result shrinks as it is read: a batch of masks would not fit in memory.
            replies = [self._reply(result, each) for each, result in zip(photographs, results, strict=False)]
            count = len(replies) + sum(1 for _ in results)
        except (UserCodeError, DataError, NoPrediction) as error:
            if len(batch) == 1:
                yield batch[0], _failure(photographs[0], error)
            else:  # only the pictures that fail on their own have no answer
                for request in batch:
                    yield from self._answer([request])
            return
        # Results are paired with pictures by position, so none is trusted unless the count is right.
        if count != len(batch):
            raise ModelError(f"{self.info.name} gave {count} results for {len(batch)} pictures")
        yield from zip(batch, replies, strict=True)

    def _reply(self, result: Any, photograph: Photograph) -> Reply:
        try:
            return Reply(output=self.scorer.read(result, photograph))
        except UNUSABLE as error:
            return _failure(photograph, f"the model's result is not usable: {error}")
        except DataError as error:
            return _failure(photograph, error)


def _failure(photograph: Photograph, cause: object) -> Reply:
    return Reply(error=photograph.without_ids(f"{photograph.name} ({photograph.people[0].place}): {cause}"))
