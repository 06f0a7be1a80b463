"""trust-eval list: what can be measured, and with which names."""

import argparse

from pytest_trust.cli import selection
from pytest_trust.models.own.code import entry_point_names
from pytest_trust.models.resolve import ALIASES
from pytest_trust.report.messages import printable


def configure(parser: argparse.ArgumentParser) -> None:
    selection.add_flags(parser, model=False)


def run(arguments: argparse.Namespace) -> int:
    catalogue = selection.open_catalogue(arguments)
    registry, dimension, task = catalogue.settings.registry, "", ""
    for case in (each for each in selection.selected_cases(catalogue, arguments) if not each.key.comparison):
        if case.dimension != dimension:
            dimension = case.dimension
            print(printable(f"{dimension}: {registry.dimensions[dimension].summary}"))
        if case.task != task:
            task = case.task
            print(printable(f"  {task}: the model {registry.tasks[task].summary}"))
        print(f"    {printable(case.describe(catalogue.settings.policy))}")
    others = [
        name for name, each in registry.tasks.items() if each.runs != "always" and name not in catalogue.tasks
    ]
    print("\ntasks that run when named (--task)", *others, sep="\n  ")
    if added := registry.added():
        print("\nfrom plugins", *map(printable, added), sep="\n  ")
    print("\nmodels (--model)", *(f"{name:<15} {alias}" for name, alias in ALIASES.items()), sep="\n  ")
    for name in entry_point_names():
        print(f"  {name:<15} an installed entry point")
    return 0
