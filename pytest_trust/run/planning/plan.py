"""Which requests some gates need, each once, in the order of their pictures."""

import math
from collections.abc import Iterable, Iterator, Sequence

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import DataError
from pytest_trust.models.protocol import Request
from pytest_trust.tasks.gates import GateSpec, Probe, Series


def leading_probes(series: Series, share: float) -> Sequence[Probe]:
    """The probes of the first `share` of the series' clusters."""
    if share == 1:
        return series.probes
    clusters = list(dict.fromkeys(probe.cluster for probe in series.probes))
    leading = set(clusters[: math.ceil(share * len(clusters))])
    return [probe for probe in series.probes if probe.cluster in leading]


def requests_of(probes: Iterable[Probe]) -> Iterator[Request]:
    return (request for probe in probes for request in probe.requests)


def needed_requests(specs: Iterable[GateSpec], share: float = 1) -> list[Request]:
    """One for each id. Controls are always whole."""
    shares: dict[Series, float] = {}
    for spec in specs:
        shares[spec.series] = share
        if spec.control:
            shares[spec.control.series] = 1
    by_id: dict[str, Request] = {}
    for series, part in shares.items():
        for request in requests_of(leading_probes(series, part)):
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
        groups.setdefault(request.pictures, {}).setdefault(request.content, request)
    return [list(group.values()) for group in groups.values()]
