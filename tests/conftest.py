import gc
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from pytest_trust.config import credentials
from tests.support import read_once, swatches
from tests.support.vision import demo_set

gc.set_threshold(100_000)  # as the command does
# The tests' secrets and options would push out the parsers' patterns, which are slow to compile.
re._MAXCACHE = 100_000

# Every pytest that a test starts would import these, and rewrite their assertions.
WITHOUT_UNUSED_PLUGINS = "-p no:hypothesispytest -p no:anyio"
SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    # The threads of torch and numpy wait for each other by spinning, which is many times slower on shared
    # cores. numpy reads this on import, so it is set before the workers start.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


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


@pytest.fixture(autouse=True)
def no_known_credentials(monkeypatch):
    """A process remembers the keys that it has seen, and would hide their pieces in a later test."""
    for name in ("_keys", "_pieces", "_plain_passwords"):
        monkeypatch.setattr(credentials, name, set())
    credentials._without_pieces.cache_clear()
    monkeypatch.setattr(credentials, "_variables_seen", -1)


@pytest.fixture(autouse=True)
def quick_collections():
    """A collection during a test does not go through all that the earlier ones have imported and kept."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def installed_packages():
    with pytest.MonkeyPatch.context() as monkeypatch:
        read_once.installed_entry_points(monkeypatch)
        yield


@pytest.fixture(scope="session")
def swatch_data(tmp_path_factory):
    """Shared: copy it before changing it."""
    folder = swatches.write_data(tmp_path_factory.mktemp("swatches") / "swatches")
    with pytest.MonkeyPatch.context() as monkeypatch:
        read_once.data_folder(monkeypatch, folder)
        yield folder


@pytest.fixture
def demo(tmp_path_factory):
    return demo_set(tmp_path_factory)


@pytest.fixture
def project(pytester, swatch_data, capsys, monkeypatch):
    # pytester forgets the modules that a run imports, and compiled ones cannot be imported twice.
    earlier = set(sys.modules)
    monkeypatch.setattr(
        "_pytest.pytester.SysModulesSnapshot.restore", lambda self: _forget(pytester.path, earlier)
    )
    monkeypatch.setenv("PYTEST_ADDOPTS", WITHOUT_UNUSED_PLUGINS)  # pytester has cleared it
    # In pytester's empty home folder, each process would download the embedding model again.
    monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
    return swatches.Project(pytester, swatch_data, capsys)


def _forget(folder, earlier):
    # A name from an earlier test can stand for a module of this one by now.
    for name in [name for name in sys.modules if "." not in name or name not in earlier]:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(str(folder)):
            del sys.modules[name]
