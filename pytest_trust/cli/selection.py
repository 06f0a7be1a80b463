"""The flags that the commands which describe a run have in common."""

import argparse
import sys
from collections.abc import Collection

from pytest_trust.config import values
from pytest_trust.config.options import OPTIONS
from pytest_trust.errors import TrustError
from pytest_trust.run.planning.cases import Case, Catalogue, open_subtasks, open_vision_task, specs_of
from pytest_trust.run.planning.checks import check_data
from pytest_trust.run.settings import Settings, load_settings
from pytest_trust.tasks.gates import GateSpec

NOTHING_SELECTED = 5
ABOUT_THE_MODEL = (
    "model", "device", "weights", "out", "cache", "report_only", "baseline", "baseline_strict", "early_stop",
    "url", "model_args",
)  # fmt: skip


def add_flags(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    parser.add_argument("--dims", metavar="A,B", nargs="+", action="extend", help="dimensions (default: all)")
    parser.add_argument("--only", metavar="A,B", nargs="+", action="extend", help="task names or gate ids")
    for option in OPTIONS:
        if option.key not in without:
            parser.add_argument(f"--{option.name}", **option.argparse_keywords("trust_"))


def settings_from(arguments: argparse.Namespace) -> Settings:
    return load_settings({option.key: getattr(arguments, f"trust_{option.key}", None) for option in OPTIONS})


def selected_cases(catalogue: Catalogue, arguments: argparse.Namespace) -> list[Case]:
    given = (arguments.dims, arguments.only)
    return catalogue.select(*(() if words is None else values.names(",".join(words)) for words in given))


def open_catalogue(arguments: argparse.Namespace) -> Catalogue:
    """A run's tasks, with no model."""
    settings = settings_from(arguments)
    catalogue = Catalogue(
        settings, [open_vision_task(settings)] if settings.task else open_subtasks(settings)
    )
    catalogue.check_policy()
    return catalogue


def selected_gates(catalogue: Catalogue, arguments: argparse.Namespace, *, pictures: bool) -> list[GateSpec]:
    """After the checks that a run would make."""
    cases = selected_cases(catalogue, arguments)
    check_data(catalogue, cases, pictures=pictures)
    if problems := dict.fromkeys(str(case.problem) for case in cases if case.problem):
        raise TrustError("\n".join(problems))
    return specs_of(cases)


def nothing_selected() -> int:
    print("trust-eval: no gate is selected", file=sys.stderr)
    return NOTHING_SELECTED
