"""Decodes the next pictures while the model works on this one."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from typing import TypeVar

from PIL import Image

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.models.protocol import Request

T = TypeVar("T")


def by_picture(
    requests: Sequence[Request], prepare: Callable[[list[Request]], T], *, threads: int = 1
) -> Iterator[tuple[list[Request], "Future[T]"]]:
    """Each run of requests about the same pictures, with `prepare(run)` already under way.

    Only `threads` runs are prepared ahead, so memory does not grow with the data set.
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
