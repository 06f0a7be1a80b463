"""Plans the requests that gates need, in the order of their pictures, and the looks of early stopping."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import large_clusters
from pytest_trust.errors import DataError
from pytest_trust.models.protocol import Output, Request
from pytest_trust.stats.anytime import FLAWLESS_CLUSTERS, Looks, is_exact
from pytest_trust.stats.intervals import FEW_EVENTS
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Statistic
from pytest_trust.tasks.gates import GateSpec, Probe, Series

# Shares of the clusters, each about an eighth more than the last. All series have the same ones, so that
# those which share their pictures reach them together.
SHARES = [float(f"{10 ** (-step / 20):.2g}") for step in range(100, 0, -1)]
TRIPWIRE_SHARES = (0.13, 0.2, 0.25, 0.32, 0.4, 0.5, 0.63, 0.79)
# The fewest clusters for an early verdict. An interval that is not exact can miss rare, severe cases.
FEWEST_IF_EXACT, FEWEST_TO_FAIL, FEWEST_TO_PASS = 5, 20, 100


def clusters_in(series: Series, share: float) -> int:
    return math.ceil(round(share * len(series.clusters), 6))


def leading_probes(series: Series, share: float) -> Sequence[Probe]:
    """Returns the probes of the first `share` of the series' clusters."""
    if share == 1:
        return series.probes
    return [probe for cluster in series.clusters[: clusters_in(series, share)] for probe in cluster]


def requests_of(probes: Iterable[Probe]) -> Iterator[Request]:
    return (request for probe in probes for request in probe.requests)


def needed_series(specs: Iterable[GateSpec]) -> list[Series]:
    """Returns the series of the gates and of their controls."""
    both = ((spec.series, spec.control and spec.control.series) for spec in specs)
    return list(dict.fromkeys(series for pair in both for series in pair if series))


def needed_requests(specs: Iterable[GateSpec]) -> list[Request]:
    """Returns the requests of the first round, without any further turns."""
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
    """Groups the requests by their pictures, without duplicates."""
    groups: dict[tuple[Picture, ...], dict[tuple[object, ...], Request]] = {}
    for request in requests:
        groups.setdefault(request.all_pictures, {}).setdefault(request.content, request)
    return [list(group.values()) for group in groups.values()]


def by_output(requests: Iterable[Request]) -> dict[Output | None, list[Request]]:
    groups = defaultdict(list)
    for request in requests:
        groups[request.output].append(request)
    return groups


def _fewest(statistic: Statistic) -> int:
    return FEWEST_IF_EXACT if is_exact(statistic) else FEWEST_TO_FAIL


def shares_for(series: Series, statistic: Statistic | None) -> list[float]:
    """Returns the shares to look at, rising to 1 with more clusters at each. A tripwire has no statistic."""
    if series.more:  # a search has looks of its own
        return [1]
    fewest = _fewest(statistic) if statistic else FEWEST_IF_EXACT
    if statistic and not is_exact(statistic):  # its interval knows nothing of a large cluster yet to come
        fewest = max([fewest, *(place + 1 for place in large_clusters(dict(enumerate(series.clusters))))])
    by_size = {clusters_in(series, share): share for share in (SHARES if statistic else TRIPWIRE_SHARES)}
    return [*(share for size, share in by_size.items() if fewest <= size < len(series.clusters)), 1]


def may_pass(statistic: Statistic, clusters: int, observations: Sequence[Observation] = ()) -> bool:
    """Whether a gate may pass early. With few mistakes seen, the unseen ones could be severe."""
    has_mistakes = sum(observation.score < 0.5 for observation in observations) >= FEW_EVENTS
    return is_exact(statistic) or clusters >= (FEWEST_TO_PASS if has_mistakes else FLAWLESS_CLUSTERS)


def looks_at(series: Series, statistic: Statistic, share: float) -> Looks:
    sizes, count = [len(cluster) for cluster in series.clusters], clusters_in(series, share)
    firsts = (cluster[0].item for cluster in series.clusters[:count])
    order = {series.data.cluster_of(item): place for place, item in enumerate(firsts)}
    return Looks(min(_fewest(statistic) / len(sizes), share), order, max(sizes) / max(sizes[:count]))
