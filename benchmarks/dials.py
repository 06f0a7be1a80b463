"""How well the search finds a limit: simulated classifiers with known curves, through whole runs.

python -m benchmarks.dials [--trials 1.0] [--only NAME ...]
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.error_rates import Row, gate_in, run_scenarios
from pytest_trust.config.schema import read_rules
from pytest_trust.models.protocol import ModelInfo, Reply, Request
from pytest_trust.report.model import Report
from pytest_trust.run.assemble import is_green
from pytest_trust.run.planning.choice import open_tasks
from pytest_trust.run.session import Run
from pytest_trust.run.settings import Settings
from pytest_trust.stats.curve import LOSS, Curve
from pytest_trust.tasks.registry import built_in

GATE, ROWS, GROUPS, CLASSES = "limits/brightness", 500, "abcde", "wxyz"
SETTINGS = list(built_in().dials["brightness"].settings)
STEPS = np.arange(len(SETTINGS))
_FOLDER = TemporaryDirectory()


@dataclass(frozen=True)
class Shape:
    easy: float
    floor: float
    width: float  # in steps: it falls from 73% to 27% of its range within two of these
    luck: float  # the share of answers that have nothing to do with the same picture's at other settings
    middle: float = 12
    behind: float = 0  # steps, for the first group

    def score(self, step: Any) -> Any:
        return self.floor + (self.easy - self.floor) / (1 + np.exp((step - self.middle) / self.width))

    @property
    def limit(self) -> float:
        """In steps, from none of the product's code."""
        fine = np.linspace(0, STEPS[-1], 20_001)
        return float(fine[np.argmax(self.score(0) - self.score(fine) > LOSS)])

    def rights(self, weights: int, training: int = 0) -> Any:
        """Whether it is right, by row and step."""
        hardness = np.random.default_rng([weights, 0]).random((ROWS, 1))
        lucky, luck = np.random.default_rng([weights, 1, training]).random((2, ROWS, len(STEPS)))
        steps = STEPS + self.behind * (np.arange(ROWS) % len(GROUPS) == 0)[:, None]
        return np.where(lucky < self.luck, luck, hardness) < self.score(steps)


SHAPES = {
    f"{slope}, {kind}": Shape(easy, floor, width, luck)
    for (slope, width), (kind, easy, floor, luck) in product(
        (("steep", 0.3), ("shallow", 3)),
        (("sure", 1, 0, 0.1), ("usual", 0.9, 0.25, 0.2), ("erratic", 0.8, 0.25, 1)),
    )
}


class Classifier:
    pinned, fingerprint, info = False, "simulated", ModelInfo("simulated", "function")

    def __init__(self, rights: Any) -> None:
        self._rights = rights

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        for request in requests:
            name, _, setting = request.pictures[0].name.partition("#brightness-")
            row, step = int(name.removesuffix(".png")), SETTINGS.index(float(setting or 100))
            yield request, Reply(CLASSES[(row + (not self._rights[row, step])) % len(CLASSES)])

    def close(self) -> None:
        pass


@cache
def _data() -> Path:
    folder, rng, rows = Path(_FOLDER.name), np.random.default_rng(0), ["id,image,label,site"]
    for row in range(ROWS):
        Image.fromarray(rng.integers(0, 255, (8, 8, 3), dtype=np.uint8)).save(folder / f"{row}.png")
        rows.append(f"{row},{row}.png,{CLASSES[row % len(CLASSES)]},{GROUPS[row % len(GROUPS)]}")
    (folder / "classification.csv").write_text("\n".join(rows))
    return folder


@cache
def _tasks(n: int, attributes: tuple[str, ...]) -> Any:
    return open_tasks(Settings(data=_data(), n=n, attributes=attributes), ["limits", GATE])


def measure(rights: Any, n: int, baseline: Report | None = None, **changes: Any) -> Report:
    settings = Settings(cache="off", data=_data(), n=n, baseline=baseline and Path("simulated"), **changes)
    # Tasks remember their first round, which with a baseline has all that it was asked.
    tasks = (_tasks.__wrapped__ if baseline else _tasks)(n, settings.attributes)
    run = Run(settings, tasks=tasks, model=Classifier(rights), earlier=baseline)
    return run.complete(run.catalogue.select(only=[GATE]))


def _step(setting: float | None) -> float:
    return float(np.interp(-(setting or 0), -np.array(SETTINGS), STEPS))


def _placed(shape: Shape, trial: int) -> Shape:
    return replace(shape, middle=np.random.default_rng(trial).uniform(10, 14))


def coverage(trials: int) -> Iterator[Row]:
    """The grid has every setting, is read by the same rule, and has the rows that make it as precise."""
    for n, (name, shape) in product((ROWS, 100), SHAPES.items()):
        sizes = np.unique(np.geomspace(30, n, 8).round()).astype(int)
        covered, requests, widths, grids = 0, [], [], []
        for trial in range(trials):
            placed = _placed(shape, trial)
            report = measure(rights := placed.rights(trial), n)
            gate = gate_in(report, GATE)
            covered += gate.value is not None and _step(gate.high) <= placed.limit <= _step(gate.low)
            requests.append(report.run["requests"])
            widths.append(STEPS[-1] if gate.value is None else _step(gate.low) - _step(gate.high))
            curves = (Curve(np.column_stack([rights[:size], np.zeros(size)])) for size in sizes)
            grids.append([min(curve.gives_out, STEPS[-1]) - curve.holds for curve in curves])
        rows = np.interp(-np.mean(widths), -np.minimum.accumulate(np.mean(grids, axis=0)), sizes)
        model = f"{name}, {n} pictures"
        yield Row(model, f"the interval covers the limit ({np.mean(widths):.1f} steps)", covered, trials, 93)
        share = sum(requests) / (rows * len(STEPS))
        outcome = f"requests ({np.mean(requests):,.0f}), as a share of the grid's"
        yield Row(model, outcome, share, trials, most=25, exact=False)


def at_the_threshold(trials: int) -> Iterator[Row]:
    """The limit is a hair short of the setting that the gate asks for."""
    for name, given in SHAPES.items():
        shape = given
        for _ in range(8):
            shape = replace(shape, middle=shape.middle + 7.99 - shape.limit)
        gates = read_rules({GATE: {"max": SETTINGS[8]}})
        reports = (measure(shape.rights(trial), ROWS, gates=gates) for trial in range(trials))
        yield Row(f"{name}, at the threshold", "`pass`", sum(map(is_green, reports)), trials, most=5)


def baselines(trials: int) -> Iterator[Row]:
    for name, shape in SHAPES.items():
        green, covered = Counter[int](), 0
        for trial in range(trials):
            placed = _placed(shape, trial)
            earlier = measure(placed.rights(trial), 100)
            for sooner in (0, 3, 6):
                later = measure(replace(placed, middle=placed.middle - sooner).rights(trial, 1), 100, earlier)
                change = gate_in(later, f"baseline/{GATE}")
                green[sooner] += is_green(later)
                covered += change.value is not None and (change.low or 0) <= -sooner <= (change.high or 0)
        yield Row(f"{name}, retrained and equal", "green against its baseline", green[0], trials, least=95)
        for sooner in (3, 6):
            yield Row(f"{name}, {sooner} steps sooner", "blocked", trials - green[sooner], trials)
        yield Row(f"{name}, all three", "the change's interval covers the shift", covered, 3 * trials)


def groups(trials: int) -> Iterator[Row]:
    for (name, shape), behind in product(SHAPES.items(), (0, 3, 6)):
        models = (replace(_placed(shape, trial), behind=behind).rights(trial) for trial in range(trials))
        blocked = sum(not is_green(measure(rights, ROWS, attributes=("site",))) for rights in models)
        model = f"{name}, with one of five groups of 100 {behind} steps sooner"
        yield Row(model, "blocked", blocked, trials, most=None if behind else 2.5)


SCENARIOS = {
    "coverage": (coverage, 200),
    "threshold": (at_the_threshold, 200),
    "baselines": (baselines, 100),
    "groups": (groups, 50),
}


if __name__ == "__main__":
    raise SystemExit(run_scenarios(SCENARIOS, __doc__))
