"""The flags that the commands which describe a run have in common."""

import argparse
import sys
from collections.abc import Collection
from typing import Any

from pytest_trust.config import values
from pytest_trust.config.options import FLAGS
from pytest_trust.errors import TrustError
from pytest_trust.run.gating.check import Check, specs_of
from pytest_trust.run.planning.catalogue import Catalogue, named_in
from pytest_trust.run.planning.choice import open_tasks
from pytest_trust.run.planning.validation import check_data
from pytest_trust.run.settings import Settings, load_settings
from pytest_trust.tasks.gates import GateSpec

NOTHING_SELECTED = 5


def add_flags(parser: argparse.ArgumentParser, *, model: bool = True, without: Collection[str] = ()) -> None:
    parser.add_argument("--dims", metavar="A,B", nargs="+", action="extend", help="dimensions (default: all)")
    parser.add_argument("--only", metavar="A,B", nargs="+", action="extend", help="task names or gate ids")
    for flag in FLAGS:
        if flag.key not in without and (model or not flag.about_the_model):
            short = ["-x"] if flag.key == "exitfirst" else []
            parser.add_argument(*short, f"--{flag.name}", **flag.keywords)


def flags_in(arguments: argparse.Namespace) -> dict[str, Any]:
    return {flag.key: getattr(arguments, f"trust_{flag.key}", None) for flag in FLAGS}


def _selection(arguments: argparse.Namespace, settings: Settings) -> list[tuple[str, ...]]:
    if arguments.dims is None and arguments.only is None:
        return [(), settings.selection]
    return [
        () if words is None else values.names(",".join(words)) for words in (arguments.dims, arguments.only)
    ]


def named(arguments: argparse.Namespace, settings: Settings) -> set[str]:
    dimensions, only = _selection(arguments, settings)
    return named_in(only or dimensions, settings.registry)


def selected_checks(catalogue: Catalogue, arguments: argparse.Namespace) -> list[Check]:
    return catalogue.select(*_selection(arguments, catalogue.settings))


def open_catalogue(arguments: argparse.Namespace, *, is_exported: bool = False) -> Catalogue:
    """Opens a run's tasks, with no model."""
    settings = load_settings(flags_in(arguments))
    catalogue = Catalogue(settings, open_tasks(settings, named(arguments, settings), is_exported=is_exported))
    catalogue.check_policy()
    return catalogue


def selected_gates(catalogue: Catalogue, arguments: argparse.Namespace, *, pictures: bool) -> list[GateSpec]:
    """Returns the selected gates' specs, after validating the data as a run would."""
    checks = selected_checks(catalogue, arguments)
    check_data(catalogue, checks, pictures=pictures)
    if problems := dict.fromkeys(str(check.problem) for check in checks if check.problem):
        raise TrustError("\n".join(problems))
    return specs_of(checks)


def nothing_selected() -> int:
    print("trust-eval: no gate is selected", file=sys.stderr)
    return NOTHING_SELECTED
