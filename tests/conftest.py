import gc
import os
import sys
import tempfile
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from tests.support import swatches

if "PYTEST_XDIST_WORKER" in os.environ:
    # torch's threads wait for each other by spinning, which is many times slower on shared cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

gc.set_threshold(100_000)  # as the command does

# Every pytest that a test starts would import these, and rewrite their assertions.
WITHOUT_UNUSED_PLUGINS = "-p no:hypothesispytest -p no:anyio"
SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def samples():
    """The folder of third-party sample data, which is not part of the repository."""
    if not SAMPLES.is_dir():
        pytest.skip("needs third-party sample data, which is not part of the repository")
    return SAMPLES


@pytest.fixture(scope="session")
def answer_stores(tmp_path_factory):
    """Apart from pytest's numbered folders, each of which costs a listing of all the earlier ones."""
    return tmp_path_factory.mktemp("answers")


@pytest.fixture(autouse=True)
def private_environment(answer_stores, monkeypatch):
    """No test reads the developer's answer store or writes to a CI job's summary."""
    monkeypatch.setenv("TRUST_CACHE_DIR", tempfile.mkdtemp(dir=answer_stores))
    monkeypatch.setenv("PYTEST_ADDOPTS", WITHOUT_UNUSED_PLUGINS)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture(scope="session")
def swatch_data(tmp_path_factory):
    return swatches.write_data(tmp_path_factory.mktemp("swatches") / "swatches")


@pytest.fixture
def project(pytester, swatch_data, capsys, monkeypatch):
    # pytester forgets the modules that a run imports, and compiled ones cannot be imported twice.
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda self: _forget(pytester.path))
    monkeypatch.setenv("PYTEST_ADDOPTS", WITHOUT_UNUSED_PLUGINS)  # pytester has cleared it
    # In pytester's empty home folder, each process would download the embedding model again.
    monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
    return swatches.Project(pytester, swatch_data, capsys)


def _forget(folder):
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(folder)):
            del sys.modules[name]
