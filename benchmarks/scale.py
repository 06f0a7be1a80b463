"""How a whole run's CPU time and memory grow with its rows and its pictures. Linux and macOS.

python benchmarks/scale.py [--rows 9000] [--pictures 40]
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from PIL import Image

FAMILIES = ("random", "popular", "adversarial")
ROWS_PER_PICTURE = 18  # as in POPE
PICTURE_SIZE = (2000, 1500)
MAX_TIME_RATIO, MAX_MEGABYTES = 12, 1000


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def write_data(folder: Path, rows: int) -> None:
    """A POPE table, and answers of which 85% are right."""
    dice = random.Random(0)
    folder.mkdir()
    with (folder / "pope.jsonl").open("w") as table, (folder / "answers.jsonl").open("w") as answers:
        for number in range(rows):
            truth = number % 2 == 0
            row = {
                "id": number,
                "image": f"{number // ROWS_PER_PICTURE}.jpg",
                "question": f"Is there an object number {number} in the image?",
                "answer": "yes" if truth else "no",
                "family": FAMILIES[number % len(FAMILIES)],
            }
            said = truth if dice.random() < 0.85 else not truth
            print(json.dumps(row), file=table)
            print(json.dumps({"id": number, "text": "Yes" if said else "No"}), file=answers)


def write_pictures(folder: Path, count: int) -> None:
    original = folder / "original.jpg"
    Image.linear_gradient("L").resize(PICTURE_SIZE).convert("RGB").save(original)
    for number in range(count):
        with shutil.copy(original, folder / f"{number}.jpg").open("ab") as copy:
            copy.write(str(number).encode())  # so that no two count as one picture


def measure(folder: Path, model: str, rows: int) -> Cost:
    options = ["--model", model, "--data", ".", "--only", "pope", "--n", "all", "--cache", "off"]
    process = subprocess.Popen(
        [sys.executable, "-m", "pytest_trust.cli", *options, "--report-only", "--out", "out/report.json"],
        cwd=folder,
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = usage.ru_utime + usage.ru_stime  # unlike the clock, these hold on a busy machine
    if status:
        sys.exit("the run failed")
    entries = json.loads((folder / "out/report.json").read_text())["gates"]
    scored = sum(each["n"] for each in entries if each["kind"] == "gate")  # a tripwire reads its gate's rows
    if scored != rows:
        sys.exit(f"the run scored {scored} of {rows} rows")
    return Cost(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def stored_answers(scratch: Path, rows: int, repeats: int) -> Cost:
    folder = scratch / f"rows-{rows}"
    write_data(folder, rows)
    cost = min(measure(folder, "outputs:answers.jsonl", rows) for _ in range(repeats))
    print(f"{rows:>7,} rows from stored answers: {cost.seconds:6.1f} s {cost.megabytes:5.0f} MB")
    return cost


def with_pictures(scratch: Path, count: int) -> None:
    folder = scratch / f"pictures-{count}"
    write_data(folder, count * ROWS_PER_PICTURE)
    write_pictures(folder, count)
    (folder / "model.py").write_text("def answer(image, prompt):\n    return 'Yes'\n")
    cost = measure(folder, "model.py:answer", count * ROWS_PER_PICTURE)
    pixels = count * PICTURE_SIZE[0] * PICTURE_SIZE[1] * 3 / 1e6
    print(
        f"{count:>7,} pictures ({pixels:,.0f} MB of pixels): {cost.seconds:6.1f} s {cost.megabytes:5.0f} MB"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, default=9000, help="the smaller run; the larger has ten times as many"
    )
    parser.add_argument("--pictures", type=int, default=40, help="likewise")
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        start_up, small, large = (
            stored_answers(Path(name), rows, arguments.repeats)
            for rows in (5 * ROWS_PER_PICTURE, arguments.rows, 10 * arguments.rows)
        )
        ratio = large.seconds / small.seconds
        net = (large.seconds - start_up.seconds) / (small.seconds - start_up.seconds)
        print(f"ten times the rows: {ratio:.1f} times the time, or {net:.1f} less start-up")
        for count in (arguments.pictures, 10 * arguments.pictures):
            with_pictures(Path(name), count)
    return int(ratio > MAX_TIME_RATIO or large.megabytes > MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
