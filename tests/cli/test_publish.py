import pytest

from pytest_trust.cli.main import main
from pytest_trust.report.files import write_report
from pytest_trust.report.publish.destinations import PULL_REQUEST_TITLE
from tests.support.hub_server import MODEL, TOKEN, running_hub, use_hub
from tests.support.reports import make_report

README = b"---\nlicense: mit\n---\n\n# Toy\n"


@pytest.fixture(autouse=True)
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_report(make_report(), tmp_path / "trust-report" / "report.json")


@pytest.fixture
def hub():
    with running_hub() as hub:
        hub.refs["main"]["README.md"] = README
        yield hub


@pytest.fixture
def publish(hub, tmp_path, monkeypatch, capsys):
    def run(*options, to=MODEL, token=TOKEN):
        use_hub(monkeypatch, hub.url, tmp_path / "hf", token)
        code = main(["publish", f"--to={to}", *options])
        output = "".join(capsys.readouterr())
        assert "Traceback" not in output
        return code, output

    return run


def test_a_folder_is_previewed_updated_and_then_left_alone(tmp_path, capsys):
    readme = tmp_path / "checkpoint" / "README.md"
    readme.parent.mkdir()
    readme.write_bytes(README)
    assert main(["publish", "--to=checkpoint", "--dry-run"]) == 0
    assert "\n+model-index:\n+- name: checkpoint\n" in capsys.readouterr().out
    assert readme.read_bytes() == README
    assert main(["publish", "--to=checkpoint"]) == 0
    published = readme.read_bytes()
    assert b"## Trust card: toy" in published
    assert main(["publish", "--to=checkpoint"]) == 0
    assert "already has this card" in capsys.readouterr().out
    assert readme.read_bytes() == published


@pytest.mark.parametrize("target", ["./missing", "missing", "a/b/c", "trust-report/report.json", ""])
def test_a_missing_folder_is_not_taken_for_a_hub_id(target, capsys):
    assert main(["publish", f"--to={target}"]) == 4
    assert "neither a folder nor a Hub id" in capsys.readouterr().err


def test_a_readme_in_another_encoding_is_left_alone(tmp_path, capsys):
    (tmp_path / "README.md").write_bytes("é".encode("latin-1"))
    assert main(["publish", "--to=."]) == 4
    assert "not UTF-8" in capsys.readouterr().err


def test_the_hub_gets_one_pull_request_however_often_it_is_run(hub, publish, tmp_path):
    hub.pull_requests.append(("another-account", PULL_REQUEST_TITLE))
    assert publish() == (0, f"Opened {hub.url}/{MODEL}/discussions/2\n")
    assert publish() == (0, f"{MODEL}/README.md in pull request 2 already has this card.\n")
    write_report(make_report(trust_score=70.0), tmp_path / "trust-report" / "report.json")
    assert publish()[0] == 0
    assert (len(hub.pull_requests), hub.commits) == (2, 2)
    assert hub.refs["main"]["README.md"] == README
    proposed = hub.refs["refs/pr/2"]["README.md"]
    assert b"Trust Score 70.0" in proposed
    assert b"\n# Toy\n" in proposed


def test_a_direct_commit_can_make_the_first_readme(hub, publish):
    hub.refs["main"].clear()
    assert publish("--direct")[0] == 0
    assert b"model-index:\n- name: toy" in hub.refs["main"]["README.md"]
    assert not hub.pull_requests


def test_a_dry_run_needs_no_account_and_a_real_one_says_how_to_log_in(hub, publish):
    code, output = publish("--dry-run", token="")
    assert (code, "+## Trust card: toy" in output) == (0, True)
    code, output = publish(token="")
    assert (code, "hf auth login" in output) == (1, True)
    assert hub.commits == 0


def test_an_edit_made_meanwhile_is_not_overwritten(hub, publish):
    hub.before_commit = lambda: hub.refs["main"].update({"README.md": b"edited"})
    code, output = publish("--direct")
    assert (code, "A commit has happened since" in output) == (1, True)
    assert hub.refs["main"]["README.md"] == b"edited"


def test_an_unknown_model_is_a_usage_error(publish):
    code, output = publish(to="acme/other")
    assert (code, "nor a Hub model" in output) == (4, True)
