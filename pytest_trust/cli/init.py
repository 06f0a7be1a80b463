"""trust-eval init: a config from the report of a known-good model."""

import argparse
import sys
from pathlib import Path

from pytest_trust.errors import UsageError
from pytest_trust.report.files import load_report
from pytest_trust.report.messages import printable
from pytest_trust.run.gating.proposal import propose


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="report", type=Path, required=True, help="a known-good model's report")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="a new file for --config (default: print [tool.trust])"
    )


def run(arguments: argparse.Namespace) -> int:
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
