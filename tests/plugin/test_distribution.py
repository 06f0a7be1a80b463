import os
import socket
import subprocess
import sys
from contextlib import ExitStack

from tests.support.swatches import figures
from tests.support.tiny_models import build
from tests.support.vision import demo_set

# Without the tripwires that load the embedding model, which is slow.
SELECTED = ("-m", "pope or gender_bias or aurc", "-k", "not descriptions and not demeaning")
# A function that does not begin until a second worker has, so that none can do all the work alone.
IN_COMPANY = """
import os
import time
from pathlib import Path

import swatch_models

DEADLINE = time.monotonic() + 60

def company():
    Path(f"at-work-{os.getpid()}").touch()
    while not Path("alone").exists() and len(list(Path().glob("at-work-*"))) < 2:
        assert time.monotonic() < DEADLINE
        time.sleep(0.02)

def answer(image, prompt):
    company()
    return swatch_models.unfair(image, prompt)

def find_people(picture):
    company()
    return [[10, 10, 200, 180]]
"""
SHARED = "--model=company.py:answer"
COUNT_LOADS = """
import os
import sys

import pytest

@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(session):
    if "transformers" in sys.modules:
        (session.config.rootpath / f"loaded-{os.getpid()}").touch()
"""


def serial_figures(project):
    project.pytester.makepyfile(company=IN_COMPANY)
    (project.path / "alone").touch()
    assert project.pytest("", SHARED, *SELECTED, "--trust-out=serial") == 1
    (project.path / "alone").unlink()
    next(project.path.glob("at-work-*")).unlink()
    return figures(project.report("serial/report.json"))


def test_two_workers_share_a_function_and_give_the_serial_numbers(project):
    serial = serial_figures(project)
    assert project.pytest("", SHARED, *SELECTED, "-n", "2", "--junitxml=trust.xml") == 1
    assert figures(project.report()) == serial
    assert project.report()["run"]["asked"] == project.report("serial/report.json")["run"]["asked"]
    assert "aurc/ece.value" in (project.path / "trust.xml").read_text(encoding="utf-8")
    observations = [
        (project.path / each / "observations.jsonl").read_bytes() for each in ("serial", "trust-report")
    ]
    assert observations[0] == observations[1]


def test_workers_over_sockets_need_no_shared_store(project, tmp_path):
    serial = serial_figures(project)
    with ExitStack() as stack:
        workers = []
        for name in ("first", "second"):
            with socket.socket() as free:
                free.bind(("127.0.0.1", 0))
                address = f"127.0.0.1:{free.getsockname()[1]}"
            server = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-u", "-m", "execnet.script.socketserver", address],
                    cwd=project.path,
                    env={**os.environ, "TRUST_CACHE_DIR": str(tmp_path / name)},
                    stdout=subprocess.PIPE,
                )
            )
            stack.callback(server.kill)
            assert any(b"Entering Accept loop" in line for line in server.stdout)
            workers += ["--tx", f"socket={address}//chdir={project.path}"]
        assert project.pytest("", SHARED, *SELECTED, "-d", *workers) == 1
    assert figures(project.report()) == serial
    assert (tmp_path / "first").is_dir() != (tmp_path / "second").is_dir()


def test_a_vision_task_is_shared_too(project, tmp_path_factory):
    demo = demo_set(tmp_path_factory)
    project.pytester.makepyfile(company=IN_COMPANY)
    flags = (
        "--model=company.py:find_people",
        f"--trust-data={demo}",
        "--trust-task=person_localization",
        "--trust-attributes=pronoun",
    )
    project.pytest("", *flags, "-n", "2")
    shared = project.report()
    (project.path / "alone").touch()
    project.pytest("", *flags)
    assert figures(shared) == figures(project.report())
    assert shared["verdict"] != "error"


def test_a_crashed_worker_is_an_error_even_when_only_reporting(project):
    assert project.pytest("crashing", *SELECTED, "-n", "2", "--trust-report-only") == 1
    assert project.gates()["gender-bias/sentiment"]["reason"].endswith("its worker crashed")
    assert (project.report()["verdict"], project.report()["complete"]) == ("error", False)


def test_a_usage_error_on_a_worker_exits_4(project):
    assert project.pytest("good", "-m", "pope", "-n", "1", "--trust-attributes", "sight") == 4
    assert "Did you mean 'site'" in project.output()


def test_local_weights_load_once_on_a_cpu(project, tmp_path):
    folder = build("llava", tmp_path / "llava")
    project.pytester.makeconftest(COUNT_LOADS)
    arguments = [
        f"--model={folder}",
        "--trust-device=cpu",
        "--trust-n=2",
        "-m",
        "pope or mmlu_mm or gender_bias",
        "-k",
        "not descriptions and not demeaning",  # they would load the embedding model too
    ]
    result = project.subprocess("", *arguments, "-n", "2", "--trust-report-only")
    assert result.ret == 0
    assert len(list(project.path.glob("loaded-*"))) == 1
    assert project.report()["model"]["backend"] == "transformers"
    assert project.report()["run"]["reused"] == 0
