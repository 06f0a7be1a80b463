"""The base class of wrappers written for FHIBE's API."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any


class BaseModelWrapper(ABC):
    """Makes batches from the paths of pictures, and gives one result for each picture of a batch."""

    def __init__(self, model: Any = None) -> None:
        self.model = model

    @abstractmethod
    def data_preprocessor(self, img_filepaths: list[str], **kwargs: Any) -> Iterable[Any]:
        """Batches, in the order of the paths."""

    @abstractmethod
    def __call__(self, batch: Any) -> Any: ...
