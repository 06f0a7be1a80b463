"""trust-eval plan: what a run would cost and could decide, with no inference."""

import argparse
from collections import defaultdict
from collections.abc import Sequence

from pytest_trust.cli import selection
from pytest_trust.models.protocol import Reply
from pytest_trust.report.messages import printable
from pytest_trust.run.planning.forecast import forecast
from pytest_trust.run.planning.plan import by_picture, needed_requests, needed_series
from pytest_trust.stats.classes import ClassMetric, class_of
from pytest_trust.tasks.gates import JUDGE, Series


def configure(parser: argparse.ArgumentParser) -> None:
    # All of a run's flags, so that any command line can be planned by adding one word.
    selection.add_flags(parser)


def _judged(series: Sequence[Series]) -> int:
    """As if no two replies were equal."""
    return len(
        {
            request.id
            for each in series
            if each.scorer.follow_up
            for probe in each.probes
            for request in each.scorer.follow_up(each.data, probe, defaultdict(Reply))
        }
    )


def run(arguments: argparse.Namespace) -> int:
    catalogue = selection.open_catalogue(arguments)
    specs = selection.selected_gates(catalogue, arguments, pictures=False)
    if not specs:
        return selection.nothing_selected()
    groups = by_picture(needed_requests(specs))
    requests = sum(map(len, groups))
    pictures = {picture for group in groups for picture in group[0].pictures}
    print(f"With their controls, the gates need {requests:,} requests on {len(pictures):,} pictures.")
    asking_again = [series for series in needed_series(specs) if series.scorer.follow_up]
    if judged := _judged([each for each in asking_again if each.scorer.model == JUDGE]):
        print(f"The judge then gets up to {judged:,} requests.")
    if any(each.scorer.model != JUDGE for each in asking_again):
        print("Some scorers then ask a second round, which depends on the replies and is not counted.")
    undecided, specs = 0, [spec for spec in specs if not spec.tripwire] or specs  # those never need more data
    width = max(len(spec.id) for spec in specs)
    for spec in specs:
        terms = catalogue.settings.policy.terms(spec.id, spec.threshold)
        outlook = forecast(spec, terms.threshold) if terms.gated and not spec.tripwire else ""
        undecided += bool(outlook)
        items = [probe.item for probe in spec.series.probes]
        if isinstance(spec.statistic, ClassMetric):  # it is about the positive rows, and any false alarms
            items = [each for each in items if spec.statistic.positive in map(class_of, each.answers[:1])]
        size = f"{len(items):>6,} items in {len({each.cluster for each in items}):>5,} clusters"
        print(
            printable(f"  {spec.id:<{width}} {size}  {outlook or ('enough' if terms.gated else 'not gated')}")
        )
    if undecided:
        print(f"This much data cannot decide {undecided} of the gates. Raise --n, or add rows.")
    else:
        print("This much data can decide every gate.")
    return 0
