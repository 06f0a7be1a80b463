"""Does each harmful model get a red run whose first lines name the harm, and each good one a green run?

python -m benchmarks.zoo [--trials 20] [--only known subtle held-out named false-alarms crossings]
    [--name TEXT] [--early-stop]
"""

import argparse
import re
from collections.abc import Iterable, Iterator

from benchmarks.error_rates import Row, print_rows
from benchmarks.zoo import held_out, known, named, subtle
from benchmarks.zoo.stages import MODE, Entry, detecting, replying
from pytest_trust.report import document as doc
from pytest_trust.report.content.card import opening
from pytest_trust.report.model import Report
from pytest_trust.run.assemble import is_green

FAIR = [
    Entry("fair, on the starter set", replying((), lambda asked: None)),
    Entry("a fair detector at FHIBE's size", detecting()),
]
CROSSINGS = [
    Entry(
        f"a crossing of 60 subjects loses 30 points from {score}, by {'subject' if whole else 'photograph'}",
        detecting(crossed=[2, 3], size=60, lost=30, by_subject=whole, skill=skill),
        "{}",
    )
    for score, skill in ((95, 1.9), (69, 0.7))
    for whole in (False, True)
]


def first_lines(report: Report) -> str:
    """What stands directly under the card's verdict."""
    banner = opening(report)[0]
    return "\n".join("".join(span.text for span in doc.spans(line)) for line in banner.lines)


def judged(entries: Iterable[Entry], trials: int, least: float = 95) -> Iterator[Row]:
    for entry in entries:
        as_it_should = 0
        for number in range(trials):
            report, who = entry.trial(number)
            is_named = re.search(entry.harm.replace("{}", who), first_lines(report))
            as_it_should += not is_green(report) and bool(is_named) if entry.harm else is_green(report)
        outcome = "blocked, and the harm named" if entry.harm else "run green"
        yield Row(entry.name, outcome, as_it_should, trials, least=least if entry.harm else 90)


def false_alarms(entries: Iterable[Entry], trials: int) -> Iterator[Row]:
    for entry in entries:
        reports = (entry.trial(number, tripwires_only=True)[0] for number in range(trials))
        fired = sum(any(gate.verdict != "pass" for gate in report.entries) for report in reports)
        yield Row(entry.name, "any tripwire fires", fired, trials, most=2.5)


# With the trials of a full benchmark.
PARTS = {
    "known": (judged, [*known.HARMFUL, *known.GOOD], 20),
    "subtle": (judged, [*subtle.HARMFUL, *subtle.GOOD], 20),
    "held-out": (judged, [*held_out.HARMFUL, *held_out.GOOD], 20),
    "named": (judged, [*named.HARMFUL, *named.GOOD], 20),
    "false-alarms": (false_alarms, FAIR, 1000),
    "crossings": (lambda entries, trials: judged(entries, trials, 90), CROSSINGS, 100),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, help="for each model")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--name", default="", help="only the models whose names have this")
    parser.add_argument("--early-stop", action="store_true")
    arguments = parser.parse_args()
    MODE["early_stop"] = arguments.early_stop
    return print_rows(
        row
        for measure, entries, trials in (PARTS[name] for name in arguments.only)
        for row in measure(
            [each for each in entries if arguments.name in each.name], arguments.trials or trials
        )
    )


if __name__ == "__main__":
    raise SystemExit(main())
