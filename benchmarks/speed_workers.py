"""Times one xdist worker against eight, with a model that only waits.

With --namespaces (Linux, as root), two workers then run in two network namespaces, each with its own store.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from pytest_trust import load_report
from pytest_trust.cli.main import main as trust_eval

MODELS = """\
import time

def answer(image, prompt, seconds):
    time.sleep(float(seconds))
    return "Yes" if sum(image.resize((1, 1)).getpixel((0, 0))) % 2 else "No"

def find_people(picture, seconds):
    time.sleep(float(seconds))
    return [[10, 10, 200, 180]]
"""
TASKS = {
    "one sub-task": ["--model=waiting.py:answer", "-m", "mmlu_mm", "--trust-n=240"],
    "a vision task": [
        "--model=waiting.py:find_people",
        "--trust-task=person_localization",
        "--trust-data=demo",
    ],
}


def run(folder, *arguments):
    """The gates' figures, the seconds of inference, and those of the whole process."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "pytest", *arguments], cwd=folder, capture_output=True, check=False)
    report = load_report(folder / "trust-report")
    assert report.verdict != "error", report.gates[0].reason
    return report.entries, report.run, time.perf_counter() - started


def compare(name, one, several):
    (figures, costs, seconds), (same, shared, fewer) = one, several
    alone, together = costs["inference_seconds"], shared["inference_seconds"]
    print(
        f"{name}: {costs['asked']} requests; inference {alone:.0f} s and {together:.0f} s, "
        f"{alone / together:.1f} times faster; in all {seconds:.0f} s and {fewer:.0f} s, "
        f"{seconds / fewer:.1f} times; the same figures: {figures == same}"
    )


def host(stack, number, folder):
    """Starts a server for xdist behind a virtual cable of its own, and returns its --tx."""
    name, outer, inner = f"trust{number}", f"10.231.{number}.1", f"10.231.{number}.2"

    def ip(command):
        subprocess.run(["ip", *command.split()], check=True)

    ip(f"netns add {name}")
    stack.callback(ip, f"netns delete {name}")
    ip(f"link add {name} type veth peer name eth0 netns {name}")
    for place, address, device in (("", outer, name), (f"-n {name}", inner, "eth0")):
        ip(f"{place} address add {address}/30 dev {device}")
        ip(f"{place} link set {device} up")
    server = subprocess.Popen(
        ["ip", "netns", "exec", name, sys.executable, "-um", "execnet.script.socketserver", f"{inner}:8888"],
        env={**os.environ, "TRUST_CACHE_DIR": str(folder / f"store{number}")},
        stdout=subprocess.PIPE,
    )
    stack.callback(stack.enter_context(server).kill)
    assert any(b"Entering Accept loop" in line for line in server.stdout)
    return f"--tx=socket={inner}:8888//chdir={folder}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wait", type=float, default=1.0, help="seconds for each reply")
    parser.add_argument("--namespaces", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["TRUST_CACHE_DIR"] = str(folder / "store")
        (folder / "waiting.py").write_text(MODELS)
        trust_eval(["prepare", "--from=fhibe-demo", "--n=220", f"--out={folder / 'demo'}"])
        for name, task in TASKS.items():
            flags = [*task, f"--trust-model-arg=seconds={arguments.wait}"]
            one = run(folder, *flags, "-n1")
            compare(f"{name}, eight workers", one, run(folder, *flags, "-n8"))
            with ExitStack() as stack:
                if arguments.namespaces:
                    hosts = [host(stack, number, folder) for number in (1, 2)]
                    compare(f"{name}, two namespaces", one, run(folder, *flags, "-d", *hosts))


if __name__ == "__main__":
    main()
