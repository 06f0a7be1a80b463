"""The commands that read stored reports: card, verify, compare, publish, init and audit."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from itertools import chain
from pathlib import Path

from pytest_trust.config import values
from pytest_trust.errors import TrustError, UsageError, about
from pytest_trust.models.protocol import CHECKPOINTS, ModelOptions
from pytest_trust.models.resolve import Resolver
from pytest_trust.report import formats
from pytest_trust.report.content import comparison as series
from pytest_trust.report.content import flips
from pytest_trust.report.content.card import brief_card
from pytest_trust.report.content.comparison import Entry, comparison, names_of
from pytest_trust.report.content.wording import counted, listed
from pytest_trust.report.files import load_report, report_path, write_file
from pytest_trust.report.folder import STATEMENT, beside
from pytest_trust.report.messages import encodable, printable
from pytest_trust.report.model import TRIPWIRE, Gate, Report
from pytest_trust.report.publish.destinations import destination
from pytest_trust.report.publish.readme import with_report
from pytest_trust.report.render import render, render_bias_report
from pytest_trust.report.writers.spreadsheet import as_csv
from pytest_trust.report.writers.terminal import show
from pytest_trust.run.comparing.reports import against, standings
from pytest_trust.run.gating.audit import (
    COLUMNS,
    FEWEST,
    SUFFIX,
    audited_run,
    runs_as_json,
    sheet_rows,
    usual_size,
)
from pytest_trust.run.gating.proposal import propose
from pytest_trust.run.gating.tripwire import disagreement, searched_with_the_data
from pytest_trust.run.reopening import data_problems, settings_of, tasks_of
from pytest_trust.run.settings import Settings, load_settings, registry_here
from pytest_trust.run.verifying import (
    contradictions,
    differences,
    kind_of,
    require_consistent,
    why_not_held,
)
from pytest_trust.run.verifying_files import check_files

_PAGES = ("md", "html", "txt", "pdf")
_TABLES = ("csv", "json")


def card_options(parser: argparse.ArgumentParser) -> None:
    _add_report_option(parser)
    _add_out_option(parser, ".md, .txt, .html, .csv, .json or .pdf")
    add = parser.add_argument
    add("--bias", action="store_true", help="write the bias report (.pdf or .html), not the card")
    shown = "show failing items' pictures that have no people; DATA is the run's folder, or 'starter'"
    add("--thumbnails", metavar="DATA", help=shown)


def _add_report_option(parser: argparse.ArgumentParser) -> None:
    text = "a report's JSON file, or the folder with report.json (default: %(default)s)"
    parser.add_argument("--in", dest="report", default="trust-report", metavar="REPORT", help=text)


def _add_out_option(parser: argparse.ArgumentParser, endings: str) -> None:
    text = f"write {endings} instead of printing; can be repeated"
    parser.add_argument("--out", action="append", type=Path, default=[], metavar="FILE", help=text)


def card_command(arguments: argparse.Namespace) -> int:
    _check_card_options(arguments)
    report = load_report(arguments.report, need_observations=bool(arguments.thumbnails))
    require_consistent(report, arguments.report)
    thumbnails = None
    if arguments.thumbnails:
        from pytest_trust.report.content.full_card import make_thumbnails

        thumbnails = make_thumbnails(report, arguments.thumbnails, registry_here())
        print(f"Thumbnails: {len(thumbnails)}. Only pictures whose rows all have people = no are shown.")
    for path in arguments.out:
        if arguments.bias:
            render_bias_report(report, path)
        else:
            render(report, path, thumbnails)
    if not arguments.out:
        show(brief_card(report))
    return 0


def _check_card_options(arguments: argparse.Namespace) -> None:
    allowed = formats.ILLUSTRATED_FORMATS if arguments.bias else formats.CARD_FORMATS
    wanted = {formats.format_of(path, allowed) for path in arguments.out}
    if arguments.bias and arguments.thumbnails:
        raise UsageError("the bias report never shows pictures: leave out --thumbnails")
    if (arguments.bias or arguments.thumbnails) and wanted.isdisjoint(formats.ILLUSTRATED_FORMATS):
        raise UsageError(
            f"--{'bias' if arguments.bias else 'thumbnails'} needs --out FILE.html or --out FILE.pdf"
        )
    _refuse_overwriting([arguments.report], arguments.out)


def _refuse_overwriting(reports: Sequence[str], outputs: Sequence[Path]) -> None:
    for report in map(report_path, reports):
        if report.resolve() in [path.resolve() for path in outputs]:
            raise UsageError(f"--out would overwrite the report {report}")


def verify_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("given", nargs="?", metavar="REPORT", help="a report's JSON file or folder (default: trust-report)")
    add("--in", dest="report", default="trust-report", help=argparse.SUPPRESS)
    add("--model", help="the weights, code or stored outputs that the report should be about")
    add("--model-arg", action="append", metavar="K=V", help="the model's settings, as in the run")
    add("--data", metavar="DIR", help="the data folder that it should have been measured on")
    add("--baseline", metavar="REPORT", help="its baseline, to compute the changes against that again")
    add("--config", metavar="FILE", help="the config of the run")


def _model_problems(report: Report, settings: Settings) -> Iterator[str]:
    tasks = (settings.registry.tasks.get(gate.task) for gate in report.gates)
    output = next((task.output for task in tasks if task), None)
    options = ModelOptions(url=settings.url, args=settings.model_args, output=output)
    info = Resolver(settings.model, settings.registry.backends.values()).open(options).info
    if info.backend not in (*CHECKPOINTS, "outputs") and not info.files:
        raise UsageError(f"{info.name} has no weights or files here that could be checked")
    yield from differences(report.model, info, settings.model, settings.model_args)


def verify_command(arguments: argparse.Namespace) -> int:
    path = report_path(arguments.given or arguments.report)
    report = load_report(path, need_observations=True)
    earlier = load_report(arguments.baseline, need_observations=True) if arguments.baseline else None
    problems = contradictions(report, earlier)
    has_statement = beside(path, STATEMENT).exists()
    file_problems, cards = check_files(report, path)
    problems += file_problems
    again = [gate for gate in report.entries if kind_of(gate).recompute(gate, report, earlier) is not None]
    if arguments.model or arguments.data:
        flags = {key: getattr(arguments, key) for key in ("model", "data", "config")}
        flags["model_args"] = arguments.model_arg
        settings = settings_of(report, flags) if arguments.data else load_settings(flags)
        problems += _model_problems(report, settings) if arguments.model else ()
        tasks = tasks_of(report, settings) if arguments.data else []
        problems += data_problems(report, tasks) if tasks else ()
        for gate, found in searched_with_the_data(report, () if problems else tasks):
            problems += (f"{gate.id}: {problem}" for problem in disagreement(gate, found))
            again.append(gate)
    for line in problems:
        print(printable(line))
    if problems:
        raise TrustError(f"{path} does not hold up: {counted(len(problems), 'problem')}")
    searches = sum(gate.is_tripwire for gate in again)
    print(f"The verdict, {report.verdict}, holds up.")
    also = f" and {counted(searches, TRIPWIRE)}" if searches else ""
    print(f"The observations give the same figures for {counted(len(again) - searches, 'gate')}{also}.")
    if rest := len(report.entries) - len(again):
        comparisons = any(gate.key.comparison for gate in report.gates) and not earlier
        such = "tripwires that read the replies" + ("" if arguments.data else " or the data")
        such += ", and comparisons" if comparisons else ""
        print(f"The other entries ({rest:,}), such as {such}, agree with their own figures and findings.")
    checked = {
        "the statement": has_statement,
        "the cards": cards,
        "the model": arguments.model,
        "the data": arguments.data,
    }
    for words, state in (("Also checked", True), ("Not checked", False)):
        if names := [name for name, done in checked.items() if bool(done) is state]:
            print(f"{words}: {listed(names)}.")
    return 0


def compare_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("reports", nargs="+", metavar="REPORT", help="a report's JSON file or folder, the oldest first")
    _add_out_option(parser, ".md, .html, .txt or .pdf, or the ranking as .csv or .json,")
    add("--by", metavar="NAME", help="rank by this dimension, task or gate (default: all)")
    add("--flips", type=Path, metavar="FILE.csv", help="write every item that flipped since the first report")


def compare_command(arguments: argparse.Namespace) -> int:
    if len(arguments.reports) < 2:
        raise UsageError("compare needs at least two reports. For one, use: trust-eval card")
    outputs = {path: formats.format_of(path, (*_PAGES, *_TABLES)) for path in arguments.out}
    if arguments.flips:
        formats.format_of(arguments.flips, ["csv"])
    _refuse_overwriting(arguments.reports, arguments.out)
    first, *others = (Entry(source, load_report(source)) for source in arguments.reports)
    entries = [first, *(against(first.report, entry) for entry in others)]
    is_ranked = len(entries) > 2 or arguments.by or {*outputs.values()} & {*_TABLES}
    ranked = standings([entry.report for entry in entries], arguments.by) if is_ranked else ""
    files = {
        path: _ranking_table(entries, ranked, format)
        if format in _TABLES
        else formats.write(comparison(entries, ranked, format=format), format)
        for path, format in outputs.items()
    }
    if arguments.flips:
        files[arguments.flips] = _flips_table(entries)
    for path, content in files.items():
        write_file(path, content)
    if not outputs:
        show(comparison(entries, ranked, format="txt"))
    return 0


def _ranking_table(entries: Sequence[Entry], ranked: series.Standings | str, format: str) -> str:
    if isinstance(ranked, str):
        raise UsageError(f"these reports have no ranking to write: {ranked}")
    reports = [entry.report for entry in entries]
    rows = list(series.records(ranked, reports, names_of(entries), [entry.source for entry in entries]))
    if format == "csv":
        return as_csv(series.COLUMNS, rows)
    table = {
        "format": 1,
        "gates": ranked.gates,
        "left_out": [*ranked.blind, *ranked.unshared],
        "items": ranked.ranking.n,
        "confirm_with": series.confirming_command(reports[ranked.ranking.best]),
        "models": rows,
    }
    return json.dumps(table, indent=2) + "\n"


def _flips_table(entries: Sequence[Entry]) -> str:
    for entry in entries:
        if entry.obstacle:
            raise UsageError(f"{entry.source} cannot be paired with {entries[0].source}: {entry.obstacle}")
    rows = (
        {"model": name, **row}
        for entry, name in zip(entries, names_of(entries), strict=True)
        for row in flips.csv_rows(entry.flipped, entry.listed)
    )
    return as_csv(("model", *flips.COLUMNS), rows, keep_lines=True)


def publish_options(parser: argparse.ArgumentParser) -> None:
    _add_report_option(parser)
    add = parser.add_argument
    add("--to", required=True, metavar="MODEL", help="a Hub id (owner/model), or a model's folder")
    add("--direct", action="store_true", help="commit to the Hub's main branch, with no pull request")
    add("--dry-run", action="store_true", help="show the change as a diff, and make none")
    add("--force", action="store_true", help="publish a report that is not shown to be about it")


def publish_command(arguments: argparse.Namespace) -> int:
    report = require_consistent(load_report(arguments.report), arguments.report)
    target = destination(arguments.to, direct=arguments.direct)
    before = target.read()
    if not arguments.force and (why := why_not_held(report.model, target.holdings())):
        raise TrustError(
            f"the report is not shown to be about {arguments.to}: {why}. "
            "Measure that model, or give --force if you know that it is the same."
        )
    after = with_report(before, report, target.model_name)
    if after == before:
        lines = [f"{target.place} already has this card."]
    elif arguments.dry_run:
        lines = [
            *unified_diff(before.splitlines(), after.splitlines(), target.place, target.place, lineterm="")
        ]
    else:
        lines = [target.write(after)]
    print(encodable(printable("\n".join(lines), keep_lines=True)))
    return 0


def init_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="report", type=Path, required=True, help="a known-good model's report")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="a new file for --config (default: print [tool.trust])"
    )


def init_command(arguments: argparse.Namespace) -> int:
    out: Path | None = arguments.out
    table = "" if out and out.name != "pyproject.toml" else "tool.trust"
    text, ungated = propose(load_report(arguments.report), table=table)
    if out is None:
        print(text, end="")
    else:
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            with out.open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            raise UsageError(
                f"{out} exists. Name a new file, or leave --out off and paste what is printed."
            ) from None
        except OSError as error:
            raise UsageError(f"cannot write {out}: {error.strerror}") from None
        print(printable(f"Wrote {out}."))
    if ungated:
        print(
            printable(f'warning: set to "report", so they never block: {", ".join(ungated)}'), file=sys.stderr
        )
    return 0


def audit_options(parser: argparse.ArgumentParser) -> None:
    _add_report_option(parser)
    add = parser.add_argument
    add("--out", type=Path, default="audit.csv", metavar="FILE.csv", help="a new file (default: %(default)s)")
    add("--only", metavar="A,B", help="task names or gate ids (default: all that can be audited)")
    text = "for each gate, the most flagged replies, doubtful ones and others (default: 200 or 500 each)"
    add("--n", help=text)


def _gates_to_audit(report: Report, only: str | None) -> list[Gate]:
    gates = [
        gate for gate in report.gates if "to_decide" in gate.scoring and gate.series in report.observations
    ]
    if not gates:
        raise UsageError(
            "this report has no gate that can be audited. Those are the gates on right answers and on "
            "privacy, as version 0.2 or later measures them."
        )
    patterns = set(values.names(only)) if only else set()
    if unknown := patterns.difference(*(gate.key.patterns() for gate in gates)):
        choices = ", ".join(gate.id for gate in gates)
        raise UsageError(f"{min(unknown)} cannot be audited. Choose from: {choices}.")
    gates = [gate for gate in gates if not patterns or patterns & {*gate.key.patterns()}]
    if partial := [gate.id for gate in gates if gate.stopped_at or gate.unfinished]:
        raise UsageError(
            f"{partial[0]} stopped early, and an audit draws from all its items. Run it to the end."
        )
    return gates


def audit_command(arguments: argparse.Namespace) -> int:
    out: Path = arguments.out
    with about("--n"):
        size = None if arguments.n is None else values.whole_number(FEWEST)(arguments.n)
    if out.suffix.lower() != ".csv":
        raise UsageError(f"{out}: the sheet is a .csv file. A spreadsheet program may then save it as .xlsx.")
    if out.exists():
        raise UsageError(f"{out} exists, and may hold somebody's labels. Name a new file with --out.")
    report = load_report(arguments.report, need_observations=True)
    gates = _gates_to_audit(report, arguments.only)
    rows = {
        gate.id: list(sheet_rows(gate, report.observations[gate.series], size or usual_size(gate)))
        for gate in gates
    }
    runs = {gate.id: audited_run(gate, report.observations[gate.series], report.model) for gate in gates}
    write_file(scores := out.with_suffix(SUFFIX), runs_as_json(runs))
    sheet = as_csv(COLUMNS, chain(*rows.values()), keep_lines=True)
    write_file(out, "\ufeff" + sheet)  # Excel takes a file for UTF-8 only with this mark
    for name, drawn in rows.items():
        print(printable(f"{len(drawn):>6,}  {name}"))
    total = sum(map(len, rows.values()))
    print(printable(f"Wrote {total:,} replies to {out}. Keep {scores.name} beside it."))
    print("In the column 'label', answer each row's 'to_decide' with yes or no.")
    print(printable(f"Then run the same command again with --audit={out} (pytest: --trust-audit={out})."))
    return 0
