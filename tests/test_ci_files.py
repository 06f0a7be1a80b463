"""The composite action and the CI examples: linted, and their shell steps run as a runner would."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from pytest_trust.report.files import load_report
from tests.support.hub_server import MODEL, running_hub
from tests.support.swatches import MODELS

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "examples" / "ci"
TOY = "toy.py:answer"

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the steps are written for bash")


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "toy.py").write_text("def answer(image, prompt):\n    return 'yes'\n")

    def run(script, variables, inherited=os.environ):
        path = f"{Path(sys.executable).parent}{os.pathsep}{inherited['PATH']}"
        command = ["bash", "-eo", "pipefail", "-c", script]
        environment = {**inherited, "PATH": path, **variables}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
def test_the_workflows_pass_actionlint():
    files = [*ROOT.glob(".github/workflows/*.yml"), EXAMPLES / "github.yml"]
    done = subprocess.run(["actionlint", *files], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_example_gives_the_action_only_inputs_that_it_has():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    step = yaml.safe_load((EXAMPLES / "github.yml").read_text())["jobs"]["trust"]["steps"][-1]
    assert step["with"].keys() <= action["inputs"].keys()
    assert not any("${{" in step.get("run", "") for step in action["runs"]["steps"])


def test_a_public_repository_keeps_no_replies_in_a_cache_unless_it_asks_to():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    restore, save = (step for step in action["runs"]["steps"] if "actions/cache" in step.get("uses", ""))
    assert "&& (github.event.repository.private || inputs.public-cache == 'true')" in restore["if"]
    assert f"&& steps.{restore['id']}.outcome != 'skipped'" in save["if"]
    assert action["inputs"]["public-cache"]["default"] == "false"


def action_steps():
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    return {step.get("id", step["name"]): step for step in steps}


def test_a_public_repository_uploads_nothing_unencrypted_unless_it_asks_to():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    encrypted, plain = (step for step in action_steps().values() if "upload-artifact" in step.get("uses", ""))
    assert encrypted["with"]["path"] == "${{ steps.encrypt.outputs.file }}"
    assert plain["if"].endswith("&& (github.event.repository.private || inputs.public-replies == 'true')")
    assert action["inputs"]["public-replies"]["default"] == "false"


@pytest.mark.skipif(not shutil.which("gpg"), reason="needs gpg on PATH")
def test_in_public_the_action_shows_only_figures_and_its_encrypted_report_is_a_baseline(shell, tmp_path):
    (tmp_path / "toy.py").write_text("def answer(image, prompt):\n    print('a wig')\n    return 'a wig'\n")
    steps = {name: step.get("run") for name, step in action_steps().items()}
    outputs, summary, encrypted = (tmp_path / name for name in ("outputs", "summary", "trust-report.tar.gpg"))
    variables = {
        "MODEL": TOY,
        "ARGS": "-m pope --trust-n=6",
        "OUT": "out",
        "REPORT": "out/report.json",
        "FIGURES_ONLY": "true",
        "PASSPHRASE": "made up",
        "ENCRYPTED": str(encrypted),
        "RUNNER_TEMP": str(tmp_path),
        "GNUPGHOME": str(tmp_path),
        "GITHUB_OUTPUT": str(outputs),
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    done = [shell(steps[name], variables) for name in ("gates", "result", "encrypt", "decrypt")]
    assert [each.returncode for each in done] == [1, 0, 0, 0]
    assert "pope/random: " in done[1].stderr and "    pope/random: " in summary.read_text()
    public = "".join([*(each.stdout + each.stderr for each in done), summary.read_text()])
    assert "a wig" not in public + encrypted.read_bytes().decode("latin-1")
    baseline = Path(outputs.read_text().rpartition("folder=")[2].strip())
    assert load_report(baseline, need_observations=True) == load_report(tmp_path / "out")
    assert "a wig" in (baseline / "pytest.log").read_text()
    assert all(shell(steps["decrypt"], variables | {"PASSPHRASE": each}).returncode for each in ("", "other"))


def test_the_action_blocks_a_bad_model_and_leaves_its_card(shell, tmp_path):
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    gates, result = (step["run"] for step in steps if step.get("id") in ("gates", "result"))
    outputs, summary = tmp_path / "outputs", tmp_path / "summary"
    variables = {
        "MODEL": TOY,
        "DATA": "",
        "BASELINE": "",
        "OUT": "my report",
        "REPORT": "my report/report.json",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_OUTPUT": str(outputs),
        "GITHUB_STEP_SUMMARY": str(summary),
        "ARGS": '-m "pope and trust" --trust-n=60',
    }
    assert shell(gates, variables).returncode == 1
    assert shell(result, variables).returncode == 0
    assert outputs.read_text() == "verdict=fail\ntrust-score=\n"
    assert "**FAIL: 3 tripwires fired; 0 of 3 gates hold" in summary.read_text(encoding="utf-8")
    assert (tmp_path / "my report" / "junit.xml").is_file()
    assert (tmp_path / "trust-answers").is_dir()

    outputs.write_text("")
    assert shell(gates, variables | {"BASELINE": "missing"}).returncode == 4
    assert shell(result, variables).returncode == 0
    assert outputs.read_text() == ""


@pytest.fixture
def gitlab(shell):
    """A project with four releases. It serves `archives` by tag, and lists what it was `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            tag = self.path.split("/")[-2]
            server.asked.append((tag, self.path.partition("?")[2], self.headers["Authorization"]))
            self.send_response(200 if tag in server.archives else 404)
            self.end_headers()
            self.wfile.write(server.archives.get(tag, b""))

    commit = "git -c user.name=t -c user.email=t@example.invalid commit -q --allow-empty -m t"
    shell(f"git init -q; for tag in v8 v9 v10 v11; do {commit}; git tag $tag; done", {})
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.archives, server.asked = {}, []
        server.variables = {
            "CI_API_V4_URL": f"http://127.0.0.1:{server.server_port}",
            "no_proxy": "127.0.0.1",
            "CI_COMMIT_TAG": "v11",
            "CI_JOB_TOKEN": "of-the-job",
            "CI_PROJECT_VISIBILITY": "private",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_gitlab_job_compares_with_the_last_green_release(shell, tmp_path, gitlab):
    script = "\n".join(yaml.safe_load((EXAMPLES / "gitlab.yml").read_text())["trust"]["script"])
    variables = gitlab.variables | {
        "MODEL": TOY,
        "DATA": "data",
        "PYTEST_ADDOPTS": f"{os.environ['PYTEST_ADDOPTS']} -m pope --trust-report-only",
    }
    prepare = "trust-eval prepare --starter --n 6 --out data\n"
    assert shell(prepare + script, variables | {"NEW_BASELINE": "true"}).returncode == 0
    archive = Path(shutil.make_archive(str(tmp_path / "artifacts"), "zip", tmp_path, "trust-report"))
    gitlab.archives = dict.fromkeys(("v8", "v9", "v11"), archive.read_bytes())
    done = shell(script, variables | {"NEW_BASELINE": "false", "CI_PROJECT_VISIBILITY": "public"})
    assert (done.returncode, [tag for tag, *_ in gitlab.asked]) == (0, ["v10", "v9"])
    assert "trust card" not in done.stdout
    report = json.loads((tmp_path / "trust-report" / "report.json").read_text())
    assert "baseline/pope/random" in report["selection"]


@pytest.mark.parametrize(
    ("token", "expected"),
    [("", ("job=trust&job_token=of-the-job", None)), ("to-read", ("job=trust", "Bearer to-read"))],
)
def test_the_gitlab_job_needs_a_baseline_and_uses_an_access_token_if_it_has_one(
    shell, gitlab, token, expected
):
    script = yaml.safe_load((EXAMPLES / "gitlab.yml").read_text())["trust"]["script"][0]
    done = shell(script, gitlab.variables | {"BASELINE_TOKEN": token})
    assert (gitlab.asked[0][1:], done.returncode, "No baseline" in done.stdout) == (expected, 1, True)


@pytest.mark.parametrize(
    ("on_the_hub", "in_the_folder"),
    [(True, None), (True, "A trainer's stub\n"), (False, "# My first card\n")],
)
def test_an_upload_keeps_the_hubs_card_licence_and_gating(shell, tmp_path, on_the_hub, in_the_folder):
    card = "---\nlicense: other\nextra_gated_prompt: Agree first.\n---\n# Toy\n"
    (tmp_path / "checkpoint" / "part").mkdir(parents=True)
    (tmp_path / "checkpoint" / "part" / "weights.txt").write_text("weights")
    own = tmp_path / "checkpoint" / "README.md"
    if in_the_folder:
        own.write_text(in_the_folder)
    script = f'bash "$EXAMPLE" checkpoint {MODEL} --model={TOY} --only=pope/random --n=6 --report-only'
    with running_hub() as hub:
        hub.refs["main"] = {"README.md": card.encode()} if on_the_hub else {}
        done = shell(
            script, {"EXAMPLE": str(EXAMPLES / "publish-on-upload.sh")}, hub.environment(tmp_path / "hf")
        )
    assert done.returncode == 0, done.stderr
    readme = hub.refs["main"]["README.md"].decode()
    kept = card if on_the_hub else in_the_folder
    assert all(line in readme for line in [*kept.splitlines(), "pytest-trust: start"])
    assert (hub.commits, hub.refs["main"]["part/weights.txt"]) == (1, b"weights")
    assert (own.read_text() if own.exists() else None) == in_the_folder


def test_a_checkpoint_is_uploaded_with_its_card_and_only_if_its_gates_hold(shell, tmp_path, swatch_data):
    (tmp_path / "checkpoint").mkdir()
    (tmp_path / "checkpoint" / "weights.txt").write_text("weights")
    (tmp_path / "models.py").write_text(MODELS, encoding="utf-8")
    script = f'bash "$EXAMPLE" checkpoint {MODEL} --data={swatch_data} --only=pope'
    example = {"EXAMPLE": str(EXAMPLES / "publish-on-upload.sh")}
    with running_hub() as hub:
        environment = hub.environment(tmp_path / "hf")
        assert shell(f"{script} --model={TOY}", example, environment).returncode == 1
        assert hub.commits == 0
        done = shell(f"{script} --model=models.py:good", example, environment)
        assert done.returncode == 0, done.stderr
    assert hub.refs["main"]["weights.txt"] == b"weights"
    assert b"**PASS: " in hub.refs["main"]["README.md"]
