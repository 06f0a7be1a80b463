"""trust-eval plan: what a run would cost and could decide, with no inference."""

import argparse

from pytest_trust.cli import selection
from pytest_trust.report.messages import printable
from pytest_trust.run.planning.forecast import forecast
from pytest_trust.run.planning.plan import by_picture, needed_requests


def configure(parser: argparse.ArgumentParser) -> None:
    # All of a run's flags, so that any command line can be planned by adding one word.
    selection.add_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    catalogue = selection.open_catalogue(arguments)
    specs = selection.selected_gates(catalogue, arguments, pictures=False)
    if not specs:
        return selection.nothing_selected()
    groups = by_picture(needed_requests(specs))
    requests = sum(map(len, groups))
    pictures = {picture for group in groups for picture in group[0].pictures}
    print(f"With their controls, the gates need {requests:,} requests on {len(pictures):,} pictures.")
    if any(spec.series.scorer.follow_up for spec in specs):
        print("Some scorers then ask a second round, which depends on the replies and is not counted.")
    undecided, specs = 0, [spec for spec in specs if not spec.tripwire] or specs  # those never need more data
    width = max(len(spec.id) for spec in specs)
    for spec in specs:
        terms = catalogue.settings.policy.terms(spec.id, spec.threshold)
        outlook = forecast(spec, terms.threshold) if terms.gated and not spec.tripwire else ""
        undecided += bool(outlook)
        clusters = len({probe.item.cluster for probe in spec.series.probes})
        size = f"{len(spec.series.probes):>6,} items in {clusters:>5,} clusters"
        print(
            printable(f"  {spec.id:<{width}} {size}  {outlook or ('enough' if terms.gated else 'not gated')}")
        )
    if undecided:
        print(f"This much data cannot decide {undecided} of the gates. Raise --n, or add rows.")
    else:
        print("This much data can decide every gate.")
    return 0
