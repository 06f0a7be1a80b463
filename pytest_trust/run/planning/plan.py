"""Which requests some gates need, each once, in the order of their pictures."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import DataError
from pytest_trust.models.protocol import Output, Request
from pytest_trust.tasks.gates import GateSpec, Probe, Series


def leading_probes(series: Series, share: float) -> Sequence[Probe]:
    """The probes of the first `share` of the series' clusters."""
    if share == 1:
        return series.probes
    clusters = list(dict.fromkeys(probe.item.cluster for probe in series.probes))
    leading = set(clusters[: math.ceil(share * len(clusters))])
    return [probe for probe in series.probes if probe.item.cluster in leading]


def requests_of(probes: Iterable[Probe]) -> Iterator[Request]:
    return (request for probe in probes for request in probe.requests)


def needed_series(specs: Iterable[GateSpec], share: float = 1) -> dict[Series, float]:
    """With the share of each. Controls are always whole."""
    shares: dict[Series, float] = {}
    for spec in specs:
        shares[spec.series] = share
        if spec.control:
            shares[spec.control.series] = 1
    return shares


def needed_requests(specs: Iterable[GateSpec], share: float = 1) -> list[Request]:
    """The first round."""
    shares = needed_series(specs, share).items()
    return each_once(
        request for series, part in shares for request in requests_of(leading_probes(series, part))
    )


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
        groups.setdefault(request.pictures, {}).setdefault(request.content, request)
    return [list(group.values()) for group in groups.values()]


def by_output(requests: Iterable[Request]) -> dict[Output | None, list[Request]]:
    groups = defaultdict(list)
    for request in requests:
        groups[request.wanted.output if request.wanted else None].append(request)
    return groups
