"""How soon SmolVLM-256M gets a verdict on the starter set. Each run is a process with an empty answer store.

python -m benchmarks.speed_verdict [budget exitfirst checkpoints busy]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed_peers import model_with_one_tile, retrained
from pytest_trust import load_report

MODEL = "--model=smolvlm-256m"
SOME = ("--trust-n=24", "-m", "pope or mmlu_mm or factual_vqa")


def run(folder, *arguments, store="store", **environment):
    """The report, and the seconds of the whole process."""
    command = [sys.executable, "-m", "pytest", f"--trust-cache={store}", *arguments]
    usual = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, env=usual | environment, capture_output=True, check=False)
    return load_report(folder / "trust-report"), time.perf_counter() - started


def told(name, report, seconds):
    inference = report.run.get("inference_seconds", 0)
    print(f"{name}: {report.run['asked']:,} requests, {inference:.0f} s of inference, {seconds:.0f} s in all")
    return inference


def budget(folder):
    for name in ("a budget of 4m", "the same again"):
        report, seconds = run(folder, MODEL, "--trust-budget=4m", "--trust-report-only")
        told(name, report, seconds)
        for verdict in ("pass", "fail"):
            gates = [each.id for each in report.gates if each.verdict == verdict and not each.is_tripwire]
            print(f"  {len(gates)} {verdict}: {' '.join(gates)}")


def exitfirst(folder):
    report, seconds = run(folder, MODEL, "-x")
    told(f"-x, {next(each.id for each in report.gates if each.verdict == 'fail')} fails", report, seconds)


def checkpoints(folder):
    first = model_with_one_tile(folder / "first")
    second = retrained(first, folder / "second")
    times, replies = [], []
    for name, model, store in (
        ("the first checkpoint", first, "store"),
        ("the second", second, "store"),
        ("the second, from an empty store", second, "empty"),
    ):
        report, seconds = run(folder, f"--model={model}", *SOME, store=store)
        times.append((told(name, report, seconds), seconds))
        replies.append(
            [(each.reply, each.confidence) for some in report.observations.values() for each in some]
        )
    print(
        f"  {times[0][0] / times[1][0]:.1f} times faster in inference, {times[0][1] / times[1][1]:.1f} in all"
    )
    print(f"  the same replies and confidences as from an empty store: {replies[1] == replies[2]}")


def busy(folder):
    some = (MODEL, "--trust-n=12", "-m", "pope or factual_vqa")
    quiet = told("quiet", *run(folder, *some, store="off"))
    with ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill
            )
        beside = told("beside busy processes", *run(folder, *some, store="off"))
        # What libgomp does unless it is told otherwise.
        spinning = told("with spinning threads", *run(folder, *some, store="off", GOMP_SPINCOUNT="300000"))
    print(f"  {beside / quiet:.1f} times the quiet time, and {spinning / quiet:.1f} with spinning threads")


PARTS = {each.__name__: each for each in (budget, exitfirst, checkpoints, busy)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    for name in parser.parse_args().parts:
        folder = Path(tempfile.mkdtemp())
        try:
            PARTS[name](folder)
        finally:
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
