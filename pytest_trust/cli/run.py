"""trust-eval --model ...: a run without pytest."""

import argparse
import gc
import os
import re
import shutil
import sys
from importlib.metadata import entry_points
from pathlib import Path

from pytest_trust.cli import selection
from pytest_trust.config.pytest_ini import pytest_settings
from pytest_trust.errors import UsageError
from pytest_trust.report.messages import ErrorsToldOnce, describe_gate
from pytest_trust.report.writers.terminal import terminal_card
from pytest_trust.run.assemble import is_green
from pytest_trust.run.gating.results import failed
from pytest_trust.run.output import claimed, closing_lines, publish_files
from pytest_trust.run.search import Search
from pytest_trust.run.session import Run
from pytest_trust.run.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    selection.add_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if not arguments.trust_model:
        raise UsageError("name a model, as in: trust-eval --model smolvlm-256m\nSee: trust-eval --help")
    # Rows and observations live to the end of the run, so frequent collections find nothing.
    gc.set_threshold(100_000)
    with claimed(selection.flags_in(arguments)) as settings:
        return _run(arguments, settings)


def _refuse_own_tests(settings: Settings) -> None:
    """A project's own gates are pytest tests, so a whole run would be green without them."""
    root, ini = pytest_settings(Path.cwd())
    plugins = [each.module for each in entry_points(group="pytest11")]
    plugins += re.findall(r"(?<!\S)-p ?([\w.]+)", " ".join(ini["addopts"]))
    if files := Search(root, ini.__getitem__, dict.fromkeys(plugins), settings.data).in_the_project():
        raise UsageError(
            f"{files[0]} tests the model, and only pytest runs tests. Run: pytest --trust-model=MODEL. "
            "To run without it, select what you want with --only, --dims or --task."
        )


def _run(arguments: argparse.Namespace, settings: Settings) -> int:
    if is_whole := not (arguments.dims or arguments.only or "task" in settings.flagged):
        _refuse_own_tests(settings)
    session = Run(settings, selection.named(arguments, settings), progress=sys.stderr)
    session.check_own_gates([], is_lost=lambda gate: is_whole)
    cases = selection.selected_cases(session.catalogue, arguments)
    if not cases:
        return selection.nothing_selected()
    written: list[Path] = []
    try:
        report = session.complete(cases, lambda report: written.extend(publish_files(report, settings)))
    except KeyboardInterrupt:
        stopped = [
            failed(each.id, each.task, each.dimension, "interrupted", reported=False) for each in cases
        ]
        publish_files(session.report(stopped), settings)
        raise
    errors = ErrorsToldOnce()
    for gate in sorted(report.gates, key=lambda each: not each.flips):  # what changed comes first
        if gate.verdict == "error" or (gate.blocks and not settings.report_only and not gate.unfinished):
            print(
                describe_gate(errors.shortened(gate), report.observations.get(gate.listed_series, ())),
                end="\n\n",
            )
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(terminal_card(report, width=shutil.get_terminal_size((100, 24)).columns, colour=colour))
    print(*closing_lines(report, written), sep="\n")
    return 0 if is_green(report) else 1
