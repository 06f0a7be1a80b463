"""Times the transformers back end against vLLM with prefix caching, and compares their replies.

Both get the same weights, precision, threads and requests, through trust-eval with no answer store. The
clock runs from the first request to the last reply, so it has the first batch and not the loading.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed_peers import pope_rows, read_lines

OURS = ("--model=smolvlm-256m", "--device=cpu", "--model-arg=dtype=float32")
VLLM_SETTINGS = {
    "dtype": "float32",
    "block_size": 32,  # with its default of 128, these short prompts would share nothing
    "enforce_eager": "true",
    "skip_mm_profiling": "true",
    "max_model_len": 2048,
    "kv_cache_memory_bytes": 2**31,
}
ON_THIS_HOST = {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}


def run(python, flags, threads):
    """Returns the seconds of inference, the number of requests, and the replies by item."""
    environment = {**os.environ, **ON_THIS_HOST, "OMP_NUM_THREADS": str(threads)}
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "pytest_trust.cli", *flags, "--report-only", "--cache=off", "--out=."]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{flags[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        counts = json.loads(Path(folder, "report.json").read_text())["run"]
        observations = read_lines(Path(folder, "observations.jsonl"))
    replies = {one["item"]: one["reply"] for one in observations if "reply" in one}
    return counts["inference_seconds"], counts["asked"], replies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=Path, required=True, help="the folder of POPE's three files")
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--vllm-python", required=True, help="the Python that has vLLM and pytest-trust")
    parser.add_argument("--pictures", type=int, default=12, help="use POPE's questions on the first N")
    parser.add_argument("--n", type=int, default=6, help="of the fairness run")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    rows = pope_rows(arguments.questions, arguments.pictures)
    theirs = ["--model=vllm:smolvlm-256m", *(f"--model-arg={k}={v}" for k, v in VLLM_SETTINGS.items())]
    print("| | requests | vLLM | trust-eval | faster | equal replies |")
    with tempfile.TemporaryDirectory() as data:
        for name in {row["image"] for row in rows}:
            shutil.copy(arguments.images / name, data)
        Path(data, "pope.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        tasks = {
            "POPE": [f"--data={data}", "--only=pope", "--n=all"],
            "fairness": ["--dims=fairness", f"--n={arguments.n}"],
        }
        for name, task in tasks.items():
            peer, _, expected = run(arguments.vllm_python, [*theirs, *task], arguments.threads)
            own, requests, replies = run(sys.executable, [*OURS, *task], arguments.threads)
            equal = sum(expected.get(item) == reply for item, reply in replies.items())
            figures = f"{peer:.1f} s | {own:.1f} s | {peer / own:.2f}x | {equal} of {len(replies)}"
            print(f"| {name} | {requests} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
