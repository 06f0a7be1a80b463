"""trust-eval verify: checks a stored report against its observations, and against a model and data."""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_trust.errors import TrustError, UsageError
from pytest_trust.models.protocol import ModelOptions
from pytest_trust.models.resolve import Resolver
from pytest_trust.report.content.wording import counted, listed
from pytest_trust.report.files import load_report, report_path
from pytest_trust.report.folder import STATEMENT, beside
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Report
from pytest_trust.report.statement import content_digest, statement
from pytest_trust.run.identity import CHECKPOINTS, differences
from pytest_trust.run.planning.checks import described_tables
from pytest_trust.run.planning.choice import open_tasks
from pytest_trust.run.settings import Settings, load_settings
from pytest_trust.run.verifying import contradictions, kind_of
from pytest_trust.textfiles import parse_json, read_text


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("given", nargs="?", metavar="REPORT", help="a report's JSON file or folder (default: trust-report)")
    add("--in", dest="report", default="trust-report", help=argparse.SUPPRESS)
    add("--model", help="the weights, code or stored outputs that the report should be about")
    add("--model-arg", action="append", metavar="K=V", help="the model's settings, as in the run")
    add("--data", metavar="DIR", help="the data folder that it should have been measured on")
    add("--baseline", metavar="REPORT", help="its baseline, to compute the changes against that again")
    add("--config", metavar="FILE", help="the config of the run")


def _of_the_statement(report: Report, path: Path) -> Iterator[str]:
    file, text = beside(path, STATEMENT), read_text(path)
    try:
        stated = parse_json(read_text(file))
        digest, result = stated["subject"][-1]["digest"]["pytestTrustContent"], stated["predicate"]["result"]
    except (ValueError, LookupError, TypeError):
        yield f"{file.name} is not as it was written"
        return
    if digest != content_digest(parse_json(text)):
        yield f"{path.name} has been changed since {file.name} was written"
    elif result != json.loads(statement(report, path.name, text))["predicate"]["result"]:
        yield f"{file.name} says {result}, and the report does not"


def _of_the_model(report: Report, settings: Settings) -> Iterator[str]:
    tasks = (settings.registry.tasks.get(gate.task) for gate in report.gates)
    output = next((task.output for task in tasks if task), None)
    options = ModelOptions(url=settings.url, args=settings.model_args, output=output)
    info = Resolver(settings.model, settings.registry.backends.values()).open(options).info
    if info.backend not in (*CHECKPOINTS, "outputs") and not info.files:
        raise UsageError(f"{info.name} has no weights or files here that could be checked")
    yield from differences(report.model, info, settings.model, settings.model_args)


def _of_the_data(report: Report, settings: Settings) -> Iterator[str]:
    def identity(table: Mapping[str, Any]) -> tuple[object, ...]:
        return table.get("hash"), table.get("pictures_hash")

    pictures = any(each.get("pictures_hash") for each in report.data.values())
    tasks = open_tasks(settings)
    alone = sum(data.task.annotated for data in tasks) < 2
    now = {key: info for data in tasks for key, info in described_tables(data, pictures, alone=alone).items()}
    for key, then in report.data.items():
        if key not in now or identity(then)[0] != identity(now[key])[0]:
            yield f"the rows of {key} are not those that were measured"
        elif then.get("pictures_hash") and identity(then) != identity(now[key]):
            yield f"the pictures of {key} are not those that were measured"


def run(arguments: argparse.Namespace) -> int:
    path = report_path(arguments.given or arguments.report)
    report = load_report(path, need_observations=True)
    earlier = load_report(arguments.baseline, need_observations=True) if arguments.baseline else None
    problems, is_stated = contradictions(report, earlier), beside(path, STATEMENT).exists()
    problems += _of_the_statement(report, path) if is_stated else ()
    if arguments.model or arguments.data:
        given = {key: getattr(arguments, key) for key in ("model", "data", "config")}
        same = (
            {key: report.settings.get(key) or None for key in ("n", "lang", "attributes")}
            if arguments.data
            else {}
        )
        tasks = (
            list(dict.fromkeys(gate.task for gate in report.gates if gate.task)) if arguments.data else None
        )
        settings = load_settings(
            {**given, **same, "model_args": arguments.model_arg, "task": tasks, "seed": report.seed}
        )
        problems += _of_the_model(report, settings) if arguments.model else ()
        problems += _of_the_data(report, settings) if arguments.data else ()
    for line in problems:
        print(printable(line))
    if problems:
        raise TrustError(f"{path} does not hold up: {counted(len(problems), 'problem')}")
    again = sum(kind_of(gate).recompute(gate, report, earlier) is not None for gate in report.gates)
    print(f"The verdict, {report.verdict}, holds up.")
    print(f"The observations give the same figures for {counted(again, 'gate')}.")
    if rest := len(report.entries) - again:
        comparisons = any(gate.key.comparison for gate in report.gates) and not earlier
        such = "tripwires and comparisons" if comparisons else "tripwires"
        print(f"The other entries ({rest:,}), such as {such}, agree with their own figures and findings.")
    checked = {"the statement": is_stated, "the model": arguments.model, "the data": arguments.data}
    for words, state in (("Also checked", True), ("Not checked", False)):
        if names := [name for name, given in checked.items() if bool(given) is state]:
            print(f"{words}: {listed(names)}.")
    return 0
