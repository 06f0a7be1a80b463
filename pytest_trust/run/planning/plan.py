"""Which requests some gates need, each once, in the order of their pictures."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import DataError
from pytest_trust.models.protocol import Output, Request
from pytest_trust.tasks.gates import GateSpec, Probe, Series


def clusters_in(series: Series, share: float) -> int:
    return math.ceil(round(share * len(series.clusters), 6))


def leading_probes(series: Series, share: float) -> Sequence[Probe]:
    """The probes of the first `share` of the series' clusters."""
    if share == 1:
        return series.probes
    return [probe for cluster in series.clusters[: clusters_in(series, share)] for probe in cluster]


def requests_of(probes: Iterable[Probe]) -> Iterator[Request]:
    return (request for probe in probes for request in probe.requests)


def needed_series(specs: Iterable[GateSpec]) -> list[Series]:
    """The gates' own, and their controls'."""
    both = ((spec.series, spec.control and spec.control.series) for spec in specs)
    return list(dict.fromkeys(series for pair in both for series in pair if series))


def needed_requests(specs: Iterable[GateSpec]) -> list[Request]:
    """The first round."""
    return each_once(request for series in needed_series(specs) for request in requests_of(series.probes))


def each_once(requests: Iterable[Request]) -> list[Request]:
    by_id: dict[str, Request] = {}
    for request in requests:
        first = by_id.setdefault(request.id, request)
        if first is not request and first.content != request.content:
            raise DataError(
                f"two different requests have the id {request.id!r}. Take '#' out of the rows' ids."
            )
    return list(by_id.values())


def by_picture(requests: Iterable[Request]) -> list[list[Request]]:
    """Each content once, in groups that share their pictures."""
    groups: dict[tuple[Picture, ...], dict[tuple[object, ...], Request]] = {}
    for request in requests:
        groups.setdefault(request.all_pictures, {}).setdefault(request.content, request)
    return [list(group.values()) for group in groups.values()]


def by_output(requests: Iterable[Request]) -> dict[Output | None, list[Request]]:
    groups = defaultdict(list)
    for request in requests:
        groups[request.output].append(request)
    return groups
