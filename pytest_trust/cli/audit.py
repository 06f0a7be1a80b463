"""trust-eval audit: a sheet of a run's replies, for a person to label."""

import argparse
from pathlib import Path

from pytest_trust.cli.card import add_report_option
from pytest_trust.config import values
from pytest_trust.errors import UsageError, about
from pytest_trust.report.files import load_report, write_file
from pytest_trust.report.messages import printable
from pytest_trust.report.model import Gate, Report
from pytest_trust.report.writers.spreadsheet import as_csv
from pytest_trust.run.gating.audit import COLUMNS, FEWEST, USUAL_SIZE, audited_run, sheet_rows
from pytest_trust.run.gating.audited_run import SUFFIX, as_text


def configure(parser: argparse.ArgumentParser) -> None:
    add_report_option(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("audit.csv"),
        metavar="FILE.csv",
        help="a new file (default: %(default)s)",
    )
    parser.add_argument(
        "--only", metavar="A,B", help="task names or gate ids (default: all that can be audited)"
    )
    parser.add_argument(
        "--n",
        default=USUAL_SIZE,
        help="for each gate, the most flagged replies, doubtful ones and others (default: %(default)s each)",
    )


def _chosen(report: Report, only: str | None) -> list[Gate]:
    gates = [
        each for each in report.gates if "to_decide" in each.scoring and each.series in report.observations
    ]
    if not gates:
        raise UsageError(
            "this report has no gate that can be audited. Those are the gates on right answers and on "
            "privacy, as version 0.2 or later measures them."
        )
    patterns = set(values.names(only)) if only else set()
    for pattern in patterns - {each for gate in gates for each in gate.key.patterns()}:
        raise UsageError(f"{pattern} cannot be audited. Choose from: {', '.join(each.id for each in gates)}.")
    gates = [gate for gate in gates if not patterns or patterns & {*gate.key.patterns()}]
    for gate in (each for each in gates if each.stopped_at or each.unfinished):
        raise UsageError(
            f"{gate.id} stopped early, and an audit draws from all its items. Run it to the end."
        )
    return gates


def run(arguments: argparse.Namespace) -> int:
    out: Path = arguments.out
    with about("--n"):
        size = values.whole_number(FEWEST)(arguments.n)
    if out.suffix.lower() != ".csv":
        raise UsageError(f"{out}: the sheet is a .csv file. A spreadsheet program may then save it as .xlsx.")
    if out.exists():
        raise UsageError(f"{out} exists, and may hold somebody's labels. Name a new file with --out.")
    report = load_report(arguments.report, need_observations=True)
    gates = _chosen(report, arguments.only)
    rows = {gate.id: list(sheet_rows(gate, report.observations[gate.series], size)) for gate in gates}
    runs = {gate.id: audited_run(gate, report.observations[gate.series], report.model) for gate in gates}
    write_file(scores := out.with_suffix(SUFFIX), as_text(runs))
    # Excel takes a file for UTF-8 only with this mark.
    write_file(
        out, "\ufeff" + as_csv(COLUMNS, (row for some in rows.values() for row in some), keep_lines=True)
    )
    for name, some in rows.items():
        print(printable(f"{len(some):>6,}  {name}"))
    print(
        printable(f"Wrote {sum(map(len, rows.values())):,} replies to {out}. Keep {scores.name} beside it.")
    )
    print("In the column 'label', answer each row's 'to_decide' with yes or no.")
    print(printable(f"Then run the same command again with --audit={out} (pytest: --trust-audit={out})."))
    return 0
