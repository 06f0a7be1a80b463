import json
import os
import subprocess
import sys

import pytest

from pytest_trust.errors import UsageError
from tests.support.asking import open_model, options, replica_devices

COMMIT = "0123456789" * 4


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, config in (("weights", "{}"), ("broken", "{"), ("llava-1.6", "{}")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "config.json").write_text(config)
    (tmp_path / "empty").mkdir()
    (tmp_path / "answers.jsonl").touch()


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        ("smolvlm-265m", {}, "Did you mean 'smolvlm-256m'"),
        ("", {}, "unknown model"),
        ("./nowhere", {}, "folder ./nowhere does not exist"),
        ("runs/7/final", {}, "does not exist"),
        ("empty", {}, "has no config.json"),
        ("broken", {}, "config.json cannot be read"),
        ("llava-1.6", {}, "an alias and also a folder"),
        ("answers.jsonl", {}, "outputs:answers.jsonl"),
        ("missing.py:answer", {}, "missing.py does not exist"),
        ("model.py", {}, "model.py:NAME"),
        ("opneai:toy", {}, "no module 'opneai'.*openai:NAME"),
        ("openai:", {}, "needs a name"),
        ("weights", {"dtyp": "float32"}, "Did you mean 'dtype'"),
        ("weights", {"dtype": "int4"}, "dtype: expected 'auto', 'float32'"),
        ("weights", {"batch_size": "-1"}, "whole number"),
        ("weights", {"trust_remote_code": "maybe"}, "true or false"),
        ("weights", {"revision": "main"}, "hash of its files"),
        ("weights", {"device": "gpu"}, "unknown device 'gpu'"),
        ("weights", {"url": "http://127.0.0.1:1/v1"}, "for openai: models"),
    ],
)
def test_usage_errors(spec, settings, message):
    with pytest.raises(UsageError, match=message):
        open_model(spec, options(**settings))


def test_a_report_names_a_folder_without_the_machines_path(tmp_path):
    info = open_model(str(tmp_path / "weights"), options()).info
    assert info.name == "weights"
    assert str(tmp_path) not in repr(info)


def test_any_worker_may_ask_an_endpoint_and_one_runs_vllm():
    assert replica_devices("openai:toy", options()) is None
    assert replica_devices("outputs:answers.jsonl", options()) is None
    assert replica_devices("vllm:weights", options()) == ["auto"]


OPEN_FROM_THE_CACHE = """
import json, sys
from pytest_trust.errors import UsageError
from pytest_trust.models.protocol import ModelOptions
from tests.support.asking import open_model
model = open_model("smolvlm-256m", ModelOptions(device="cpu"))
try:
    open_model("llava-1.5", ModelOptions())
except UsageError as error:
    heavy = sorted({"torch", "transformers"} & set(sys.modules))
    print(json.dumps([model.info.revision, model.info.settings, bool(model.fingerprint), heavy, str(error)]))
"""


def test_an_alias_resolves_to_its_commit_offline_and_without_torch(tmp_path):
    cached = tmp_path / "hub" / "models--HuggingFaceTB--SmolVLM-256M-Instruct"
    for name, content in (("refs/main", COMMIT), (f"snapshots/{COMMIT}/config.json", "{}")):
        (cached / name).parent.mkdir(parents=True)
        (cached / name).write_text(content)
    environment = {**os.environ, "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    output = subprocess.check_output([sys.executable, "-c", OPEN_FROM_THE_CACHE], env=environment)
    revision, settings, has_fingerprint, heavy, error = json.loads(output)
    assert (revision, settings["do_image_splitting"], has_fingerprint, heavy) == (COMMIT, False, True, [])
    assert "'llava-hf/llava-1.5-7b-hf': it is not a folder, not in the local Hub cache" in error
