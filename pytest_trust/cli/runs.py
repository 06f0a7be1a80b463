"""The commands that describe or make a run: run, list and plan."""

import argparse
import gc
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path

from pytest_trust.cli import selection
from pytest_trust.config import values
from pytest_trust.config.files import pytest_settings
from pytest_trust.errors import TrustError, UsageError, about
from pytest_trust.models.custom.code import entry_point_names
from pytest_trust.models.protocol import Replay, Reply
from pytest_trust.models.resolve import ALIASES
from pytest_trust.report.content.card import leading
from pytest_trust.report.content.wording import duration
from pytest_trust.report.messages import ErrorsToldOnce, describe_gate, printable
from pytest_trust.report.model import Report
from pytest_trust.report.writers.terminal import terminal_card
from pytest_trust.run.assemble import is_green
from pytest_trust.run.gating.check import failed, specs_of
from pytest_trust.run.output import call_report_hooks, claimed, closing_lines, publish_files, report_hooks
from pytest_trust.run.planning.forecast import estimate_costs, forecast
from pytest_trust.run.planning.plan import by_picture, needed_requests, needed_series
from pytest_trust.run.search import Search
from pytest_trust.run.session import Run
from pytest_trust.run.settings import Settings
from pytest_trust.stats.rates import ClassMetric, class_of
from pytest_trust.tasks.gates import JUDGE, Series, blaming


def run_options(parser: argparse.ArgumentParser) -> None:
    selection.add_flags(parser)


def run_command(arguments: argparse.Namespace) -> int:
    if not arguments.trust_model:
        raise UsageError("name a model, as in: trust-eval --model smolvlm-256m\nSee: trust-eval --help")
    # Rows and observations live to the end of the run, so frequent collections find nothing.
    gc.set_threshold(100_000, 100)
    with claimed(selection.flags_in(arguments)) as settings:
        return _run(arguments, settings)


def _refuse_custom_tests(settings: Settings) -> None:
    """Raises if the project has custom tests: only pytest runs them, and this run would pass without them."""
    root, ini = pytest_settings(Path.cwd())
    plugins = [entry.module for entry in entry_points(group="pytest11")]
    plugins += re.findall(r"(?<!\S)-p ?([\w.]+)", " ".join(ini["addopts"]))
    if files := Search(root, ini.__getitem__, dict.fromkeys(plugins), settings.data).in_the_project():
        raise UsageError(
            f"{files[0]} tests the model, and only pytest runs tests. Run: pytest --trust-model=MODEL. "
            "To run without it, select what you want with --only, --dims or --task."
        )


def _run(arguments: argparse.Namespace, settings: Settings) -> int:
    if is_whole := not (arguments.dims or arguments.only or "task" in settings.flagged):
        _refuse_custom_tests(settings)
    session = Run(settings, selection.named(arguments, settings), progress=sys.stderr)
    session.check_own_gates([], is_lost=lambda gate: is_whole)
    cases = selection.selected_checks(session.catalogue, arguments)
    if not cases:
        return selection.nothing_selected()
    written: list[Path] = []

    def publish(report: Report) -> None:
        written.extend(publish_files(report, settings))
        try:
            _show(report, settings, written)
        finally:  # the terminal may be a pipe that has closed
            call_report_hooks(report, report_hooks(settings))

    try:
        return 0 if is_green(session.complete(cases, publish)) else 1
    except KeyboardInterrupt:
        if not written:
            stopped = [
                failed(case.id, case.task, case.dimension, "interrupted", reported=False) for case in cases
            ]
            publish_files(report := session.report(stopped), settings)
            call_report_hooks(report, report_hooks(settings))
        raise


def _show(report: Report, settings: Settings, written: Sequence[Path]) -> None:
    errors = ErrorsToldOnce()
    for gate in sorted(report.gates, key=lambda gate: not gate.flips):  # what changed comes first
        if gate.verdict == "error" or (gate.blocks and not settings.report_only and not gate.unfinished):
            observations = report.observations.get(gate.listed_series, ())
            # The card below has the cause, which for a leading gate begins with its first pattern.
            shown = replace(gate, patterns=gate.patterns[gate in leading(report) :])
            print(describe_gate(errors.shortened(shown), observations, with_cause=False), end="\n\n")
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(terminal_card(report, width=shutil.get_terminal_size((100, 24)).columns, colour=colour))
    print(*closing_lines(report, written), sep="\n")


def list_options(parser: argparse.ArgumentParser) -> None:
    selection.add_flags(parser, model=False)


def list_command(arguments: argparse.Namespace) -> int:
    catalogue = selection.open_catalogue(arguments)
    registry, dimension, task = catalogue.settings.registry, "", ""
    for case in selection.selected_checks(catalogue, arguments):
        if case.key.comparison:
            continue
        if case.dimension != dimension:
            dimension = case.dimension
            print(printable(f"{dimension}: {registry.dimensions[dimension].summary}"))
        if case.task != task:
            task = case.task
            print(printable(f"  {task}: the model {registry.tasks[task].summary}"))
        print(f"    {printable(case.describe(catalogue.settings.policy))}")
    others = [
        name for name, task in registry.tasks.items() if task.runs != "always" and name not in catalogue.tasks
    ]
    print("\ntasks that run when named (--task)", *others, sep="\n  ")
    if added := registry.added():
        print("\nfrom plugins", *map(printable, added), sep="\n  ")
    print("\nmodels (--model)", *(f"{name:<15} {alias}" for name, alias in ALIASES.items()), sep="\n  ")
    for name in entry_point_names():
        print(f"  {name:<15} an installed entry point")
    return 0


def plan_options(parser: argparse.ArgumentParser) -> None:
    # All of a run's flags, so that any command line can be planned by adding one word.
    selection.add_flags(parser)
    text = "run the model for so long (default: 30s), to estimate the time and the tokens of the whole run"
    parser.add_argument("--estimate", nargs="?", const="30s", metavar="TIME", help=text)


def _estimate(arguments: argparse.Namespace, settings: Settings, seconds: float) -> None:
    session = Run(settings, selection.named(arguments, settings))
    requests = needed_requests(specs_of(selection.selected_checks(session.catalogue, arguments)))
    try:
        if isinstance(session.answers.model(session.outputs[0]), Replay):
            raise UsageError("--estimate needs a model that runs, and these outputs were computed elsewhere.")
        with blaming("the back end", TrustError):
            costs = estimate_costs(session.answers, requests, seconds)
    finally:
        session.answers.close(finished=True)
    print(f"The answer store has {costs.stored:,} of them.")
    if costs.seconds:
        read, written = _round(costs.prompt_tokens), _round(costs.reply_tokens)
        tokens = f", with {read:,.0f} tokens read and {written:,.0f} written"
        time = duration(_round(costs.seconds))
        print(
            f"Judging by {costs.tried:,}, the other {costs.missing:,} take about {time} "
            f"in one process{tokens if costs.prompt_tokens else ''}. Stopping early takes less."
        )
    elif costs.missing:
        print("One picture is too little to judge by. Give --estimate a longer time.")


def _round(number: float) -> float:
    return float(f"{number:.2g}")


def _judge_requests(series: Series) -> set[object]:
    """Returns the ids of all requests that the judge could get. Equal replies need fewer."""
    follow_up = series.scorer.follow_up
    if not follow_up or series.scorer.model != JUDGE:
        return set()
    return {
        request.id for probe in series.probes for request in follow_up(series.data, probe, defaultdict(Reply))
    }


def plan_command(arguments: argparse.Namespace) -> int:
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
    if judged := set().union(*map(_judge_requests, asking_again)):
        print(f"The judge then gets up to {len(judged):,} requests.")
    if any(series.scorer.model != JUDGE for series in asking_again):
        print("Some scorers then ask a second round, which depends on the replies and is not counted.")
    if any(series.more for series in needed_series(specs)):
        print("Each search for a limit then asks about three times its rows, which is not counted.")
    undecided = 0
    specs = [spec for spec in specs if not spec.tripwire] or specs  # a tripwire never needs more data
    width = max(len(spec.id) for spec in specs)
    for spec in specs:
        terms = spec.terms(catalogue.settings.policy)
        outlook = (
            forecast(spec, terms.threshold) if terms.gated and not (spec.tripwire or spec.series.more) else ""
        )
        undecided += bool(outlook)
        items = [probe.item for probe in spec.series.probes]
        if isinstance(spec.statistic, ClassMetric):  # it is about the positive rows, and any false alarms
            items = [item for item in items if spec.statistic.positive in map(class_of, item.answers[:1])]
        size = f"{len(items):>6,} items in {len(set(map(spec.series.data.cluster_of, items))):>5,} clusters"
        outlook = outlook or ("enough" if terms.gated else "not gated")
        print(printable(f"  {spec.id:<{width}} {size}  {outlook}"))
    if undecided:
        print(f"This much data cannot decide {undecided} of the gates. Raise --n, or add rows.")
    else:
        print("This much data can decide every gate.")
    return 0
