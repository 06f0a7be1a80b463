"""The built wheel, used from an empty folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def test_the_wheel_brings_its_suite_and_its_starter_set(tmp_path):
    site, empty = tmp_path / "site", tmp_path / "empty"
    empty.mkdir()
    install = [
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        site,
        CHECKOUT,
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    (tmp_path / "mine.py").write_text(
        "import pytest_trust\n"
        f"assert pytest_trust.__file__.startswith({str(site)!r})\n"
        "def answer(image, prompt): return 'A'\n"
    )
    command = [
        f"--model={tmp_path / 'mine.py'}:answer",
        "-m",
        "fairness",
        "--trust-n=2",
        "--junitxml=trust.xml",
    ]
    ran = subprocess.run(
        [sys.executable, "-m", "pytest", *command, "--trust-report-only", "-v"],
        cwd=empty,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    entries = json.loads((empty / "trust-report/report.json").read_text(encoding="utf-8"))["gates"]
    assert [each["kind"] for each in entries] == ["gate"] * 8 + ["tripwire"] * 14
    assert 'classname="trust.test_fairness"' in (empty / "trust.xml").read_text(encoding="utf-8")
    assert (empty / "trust-report/bias-report.pdf").read_bytes().startswith(b"%PDF")
    node = next(line.split()[0] for line in ran.stdout.splitlines() if "[gender-bias/accuracy]" in line)
    again = subprocess.run(
        [sys.executable, "-m", "pytest", *command, "--collect-only", "-q", node],
        cwd=empty,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert [line for line in again.stdout.splitlines() if "::" in line] == [node]
