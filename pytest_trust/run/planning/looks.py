"""Where a gate may be looked at before all its items are in. The replies have no say in that."""

from collections.abc import Sequence

from pytest_trust.data.sampling import large_clusters
from pytest_trust.run.planning.plan import clusters_in
from pytest_trust.stats.anytime import FLAWLESS_CLUSTERS, Looks, is_exact
from pytest_trust.stats.intervals import FEW_EVENTS
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import Statistic
from pytest_trust.tasks.gates import Series

# Shares of the clusters, each about an eighth more than the last. All series have the same ones, so that
# those which share their pictures reach them together.
SHARES = [float(f"{10 ** (-step / 20):.2g}") for step in range(100, 0, -1)]
TRIPWIRE_SHARES = (0.13, 0.2, 0.25, 0.32, 0.4, 0.5, 0.63, 0.79)
# The fewest clusters for an early verdict. An interval that is not exact can miss rare, severe cases.
FEWEST_IF_EXACT, FEWEST_TO_FAIL, FEWEST_TO_PASS = 5, 20, 100


def _fewest(statistic: Statistic) -> int:
    return FEWEST_IF_EXACT if is_exact(statistic) else FEWEST_TO_FAIL


def shares_for(series: Series, statistic: Statistic | None) -> list[float]:
    """Rising to 1, with more clusters at each. A tripwire has no statistic."""
    fewest = _fewest(statistic) if statistic else FEWEST_IF_EXACT
    if statistic and not is_exact(statistic):  # its interval knows nothing of a large cluster yet to come
        fewest = max([fewest, *(place + 1 for place in large_clusters(dict(enumerate(series.clusters))))])
    by_size = {clusters_in(series, share): share for share in (SHARES if statistic else TRIPWIRE_SHARES)}
    return [*(share for size, share in by_size.items() if fewest <= size < len(series.clusters)), 1]


def may_pass(statistic: Statistic, clusters: int, observations: Sequence[Observation] = ()) -> bool:
    """With few mistakes seen, nothing says how severe the unseen ones are."""
    has_mistakes = sum(each.score < 0.5 for each in observations) >= FEW_EVENTS
    return is_exact(statistic) or clusters >= (FEWEST_TO_PASS if has_mistakes else FLAWLESS_CLUSTERS)


def looks_at(series: Series, statistic: Statistic, share: float) -> Looks:
    sizes, count = [len(each) for each in series.clusters], clusters_in(series, share)
    firsts = (each[0].item for each in series.clusters[:count])
    order = {series.data.cluster_of(item): place for place, item in enumerate(firsts)}
    return Looks(min(_fewest(statistic) / len(sizes), share), order, max(sizes) / max(sizes[:count]))
