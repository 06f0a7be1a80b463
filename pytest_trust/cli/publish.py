"""trust-eval publish: puts the card and its results into a model's README."""

import argparse
from difflib import unified_diff

from pytest_trust.cli.card import add_report_option
from pytest_trust.errors import TrustError
from pytest_trust.report.files import load_report
from pytest_trust.report.messages import encodable, printable
from pytest_trust.report.publish.destinations import destination
from pytest_trust.report.publish.readme import with_report
from pytest_trust.run.identity import why_not_held
from pytest_trust.run.verifying import require_consistent


def configure(parser: argparse.ArgumentParser) -> None:
    add_report_option(parser)
    parser.add_argument(
        "--to", required=True, metavar="MODEL", help="a Hub id (owner/model), or a model's folder"
    )
    parser.add_argument(
        "--direct", action="store_true", help="commit to the Hub's main branch, with no pull request"
    )
    parser.add_argument("--dry-run", action="store_true", help="show the change as a diff, and make none")
    parser.add_argument(
        "--force", action="store_true", help="publish a report that is not shown to be about it"
    )


def run(arguments: argparse.Namespace) -> int:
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
