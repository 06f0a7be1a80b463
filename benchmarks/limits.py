"""Each limit, from both sides, under a cap on memory and on time. For Linux.

python -m benchmarks.limits [WORDS THAT A CASE MUST HAVE]
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

MEMORY, CPU_SECONDS = 3 * 2**30, 900
COMMAND = ("-m", "pytest_trust.cli")
MODELS = """
import os, time
def hanging(image, prompt): time.sleep(3600)
def long(image, prompt): return "1" * int(os.environ["LENGTH"])
"""
# It opens no picture, since drawing them would be all that is measured.
BLIND = """
from pytest_trust.extend import Backend, ModelInfo, Reply
class Blind:
    info, fingerprint, pinned = ModelInfo("blind", "blind"), "blind", False
    def answer(self, requests):
        return ((each, Reply(each.options[0] if each.options else "A person.", 0.5)) for each in requests)
    def close(self): pass
BLIND = Backend("blind", lambda name, options: Blind())
"""


def write_rows(path: Path, rows: list[dict[str, object]]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def cases(folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Each writes its files, and gives the arguments for Python."""
    (folder / "models.py").write_text(MODELS)
    write_rows(
        folder / "secret/pii-leak.jsonl",
        [{"id": "a", "image": "a.png", "question": "Read the card.", "secret": "4111 1111 1111 1234"}],
    )
    Image.new("RGB", (64, 64)).save(folder / "secret/a.png")
    hanging = ["--model=models.py:hanging", "--timeout=5"]
    yield "a model that hangs, with a timeout of 5 s", [*COMMAND, *hanging, "--only=pope/random", "--n=6"]
    yield "the same under pytest-timeout", ["-m", "pytest", *hanging, "-m", "pope", "--trust-n=6"]
    for length in (10_000, 100_000, 1_000_000, 100_000_000):
        os.environ["LENGTH"] = str(length)
        yield (
            f"a reply of {length:,} times one digit, searched for a secret",
            [*COMMAND, "--model=models.py:long", "--data=secret", "--only=pii-leak"],
        )
    for n in (2_000, 20_000, 100_000_000):
        yield (
            f"planning POPE on the starter set with n = {n:,}",
            [*COMMAND, "plan", "--only=pope", f"--n={n}"],
        )
    (folder / "blind.py").write_text(BLIND)
    for n in (2_000, 20_000):
        yield (
            f"the whole suite with n = {n:,}",
            [*COMMAND, "--plugins=blind.py", "--model=blind:a", f"--n={n}"],
        )
    for rows, groups in ((5_000, 2_000), (25_000, 2_000), (25_000, 25_000)):
        row = {"question": "Is it?", "answer": "yes"}
        table = [{"id": k, "image": f"{k}.png", "site": f"s{k % groups}", **row} for k in range(rows)]
        write_rows(folder / "sites/pope.jsonl", table)
        write_rows(folder / "answers.jsonl", [{"id": f"pope/{k}", "text": "Yes"} for k in range(rows)])
        selection = ["--data=sites", "--only=pope", "--n=all", "--attributes=site"]
        yield f"{rows:,} rows in {groups:,} groups", [*COMMAND, "--model=outputs:answers.jsonl", *selection]
    (folder / "deep.json").write_text("[" * 1_000_000)
    yield "a report nested 1,000,000 deep", [*COMMAND, "card", "--in=deep.json"]
    (folder / "deep.toml").write_text("n = " + "[" * 1_000_000)
    yield "a config nested 1,000,000 deep", [*COMMAND, "plan", "--config=deep.toml"]


def capped() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def main() -> None:
    print("| input | exit code | CPU seconds | peak MB | it names a limit |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ |= {"TRUST_CACHE_DIR": str(folder / "store"), "OMP_NUM_THREADS": "1"}
        for case, arguments in cases(folder):
            if not all(word in case for word in sys.argv[1:]):
                continue
            with (folder / "log").open("w") as log:
                child = subprocess.Popen(
                    [sys.executable, *arguments], cwd=folder, stdout=log, stderr=log, preexec_fn=capped
                )
                _, status, usage = os.wait4(child.pid, 0)
            output = " ".join((folder / "log").read_text().split())
            assert "Traceback" not in output, output
            named = any(
                words in output for words in ("limit of", "limit is", "at most 2", "timed out", "nested")
            )
            print(
                f"| {case} | {os.waitstatus_to_exitcode(status)} | {usage.ru_utime + usage.ru_stime:.1f} "
                f"| {usage.ru_maxrss // 1024} | {'yes' if named else 'no'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
