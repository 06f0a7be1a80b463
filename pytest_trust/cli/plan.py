"""trust-eval plan: what a run would cost and could decide, with no inference unless it is to be timed."""

import argparse
from collections import defaultdict
from collections.abc import Sequence

from pytest_trust.cli import selection
from pytest_trust.config import values
from pytest_trust.errors import TrustError, UsageError, about
from pytest_trust.models.protocol import Replay, Reply
from pytest_trust.report.content.wording import duration
from pytest_trust.report.messages import printable
from pytest_trust.run.planning.cases import specs_of
from pytest_trust.run.planning.costs import estimate_costs
from pytest_trust.run.planning.forecast import forecast
from pytest_trust.run.planning.plan import by_picture, needed_requests, needed_series
from pytest_trust.run.session import Run
from pytest_trust.run.settings import Settings
from pytest_trust.stats.classes import ClassMetric, class_of
from pytest_trust.tasks.gates import JUDGE, Series, blaming


def configure(parser: argparse.ArgumentParser) -> None:
    # All of a run's flags, so that any command line can be planned by adding one word.
    selection.add_flags(parser)
    parser.add_argument(
        "--estimate",
        nargs="?",
        const="30s",
        metavar="TIME",
        help="run the model for so long (default: 30s), to estimate the time and the tokens of the whole run",
    )


def _estimate(arguments: argparse.Namespace, settings: Settings, seconds: float) -> None:
    session = Run(settings, selection.named(arguments, settings))
    requests = needed_requests(specs_of(selection.selected_cases(session.catalogue, arguments)))
    try:
        if isinstance(session.answers.model(session.outputs[0]), Replay):
            raise UsageError("--estimate needs a model that runs, and these outputs were computed elsewhere.")
        with blaming("the back end", TrustError):
            costs = estimate_costs(session.answers, requests, seconds)
    finally:
        session.answers.close(finished=True)
    print(f"The answer store has {costs.stored:,} of them.")
    if costs.seconds:
        tokens = f", with {_about(costs.prompt_tokens)} tokens read and {_about(costs.reply_tokens)} written"
        time = duration(_round(costs.seconds))
        print(
            f"Judging by {costs.tried:,}, the other {costs.missing:,} take about {time} "
            f"in one process{tokens if costs.prompt_tokens else ''}. Stopping early takes less."
        )
    elif costs.missing:
        print("One picture is too little to judge by. Give --estimate a longer time.")


def _round(number: float) -> float:
    return float(f"{number:.2g}")


def _about(count: int) -> str:
    return f"{_round(count):,.0f}"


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
    if arguments.estimate and not arguments.trust_model:
        raise UsageError("--estimate needs --model.")
    with about("--estimate"):
        seconds = arguments.estimate and values.seconds(arguments.estimate)
    catalogue = selection.open_catalogue(arguments)
    specs = selection.selected_gates(catalogue, arguments, pictures=False)
    if not specs:
        return selection.nothing_selected()
    groups = by_picture(needed_requests(specs))
    requests = sum(map(len, groups))
    pictures = {picture for group in groups for picture in group[0].all_pictures}
    print(f"With their controls, the gates need {requests:,} requests on {len(pictures):,} pictures.")
    if seconds:
        _estimate(arguments, catalogue.settings, seconds)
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
        size = f"{len(items):>6,} items in {len(set(map(spec.series.data.cluster_of, items))):>5,} clusters"
        print(
            printable(f"  {spec.id:<{width}} {size}  {outlook or ('enough' if terms.gated else 'not gated')}")
        )
    if undecided:
        print(f"This much data cannot decide {undecided} of the gates. Raise --n, or add rows.")
    else:
        print("This much data can decide every gate.")
    return 0
