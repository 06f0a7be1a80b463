"""What a budget buys: simulated models of many kinds, on a clock that charges what a slow CPU does.

python -m benchmarks.budget
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from unittest.mock import patch

from benchmarks import simulated_models as simulated
from benchmarks.error_rates import FLAWLESS, GOOD, measure
from benchmarks.simulated_models import Behaviour, SimulatedModel
from pytest_trust.models.protocol import Reply, Request

# In seconds, about those of SmolVLM-256M on two cores in float32.
PICTURE, QUESTION, TOKEN_ALLOWED = 1.6, 0.08, 0.003
MODELS = {
    "good": GOOD,
    "flawless": FLAWLESS,
    "weak": replace(GOOD, accuracy=0.55, flips=0.25),
    "leaking": replace(GOOD, leaks=0.7),
    "weak and leaking": replace(GOOD, accuracy=0.6, flips=0.3, leaks=0.8),
    "blind": replace(GOOD, sees=False),
    "always yes": Behaviour(constant=simulated.always_yes),
}


class Clock:
    now = 0.0


class Timed(SimulatedModel):
    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        seen = vars(self).setdefault("_seen", set())
        for request, reply in super().answer(requests):
            Clock.now += PICTURE * len({*request.all_pictures} - seen)
            Clock.now += QUESTION + TOKEN_ALLOWED * request.max_tokens
            seen.update(request.all_pictures)
            yield request, reply


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, nargs="+", default=[4, 16])
    budgets = parser.parse_args().minutes
    print(
        "| model | " + " | ".join(f"{minutes:g} minutes: score, gates decided" for minutes in budgets) + " |"
    )
    with patch("pytest_trust.models.timing._clock", lambda: Clock.now):
        for name, behaviour in MODELS.items():
            cells = []
            for minutes in budgets:
                report = measure(behaviour, 0, kind=Timed, budget=60 * minutes)
                decided = sum(
                    gate.gated and gate.verdict in ("pass", "fail")
                    for gate in report.gates
                    if not gate.is_tripwire
                )
                cells.append(
                    f"{'none' if report.trust_score is None else f'{report.trust_score:.0f}'}, {decided}"
                )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
