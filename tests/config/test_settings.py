import datetime
from dataclasses import fields

import pytest

from pytest_trust import TrustError, evaluate
from pytest_trust.config.options import FLAGS
from pytest_trust.config.schema import Options
from pytest_trust.run.settings import load_settings


def limits(project):
    return {
        name: gate["min"] or gate["max"] if gate["gated"] else None for name, gate in project.gates().items()
    }


def test_the_longest_match_in_whole_segments_wins(project):
    project.config(
        """
        [tool.trust.gates]
        "*" = "report"
        "aurc" = { min = 60 }
        "gender-bias" = { max = 9, min = 70 }
        "gender-bias/sentiment" = { max = 20 }
        """
    )
    assert project.run("good", "--only", "pope,aurc,gender-bias") == 0
    assert limits(project) == {
        "pope/all": None,
        "gender-bias/accuracy": 9,
        "gender-bias/sentiment": 20,
        "gender-bias/consistency": 70,
        "aurc/aurc": 60,
        "aurc/ece": None,
    }


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("sead = 1", "Did you mean 'seed'"),
        ('model = "x"', "only be given as a flag"),
        ("n = 1.5", "whole number"),
        ("n = true", "whole number"),
        ('inconclusive = "pass"', "unknown value"),
        ('report_only = "false"', "true or false"),
        ('gates = { "poep" = { min = 80 } }', "Did you mean 'pope'"),
        ('gates = { "aurc/ec" = { max = 8 } }', "Did you mean 'aurc/ece'"),
        ('gates = { "baseline/pope/al" = { margin = 8 } }', "Did you mean 'pope/all'"),
        ('gates = { "pope" = { max = 80 } }', "has a min, not a max"),
        ('gates = { "pope" = { minimum = 80 } }', "Did you mean 'min'"),
        ('gates = { "pope" = { min = "high" } }', "expected a number"),
        ('gates = { "pope" = { min = nan } }', "expected a number"),
        ('gates = { "pope" = { min = 0.8 } }', "write 80"),
        ('gates = { "*" = { min = 0.8 } }', "write 80"),
        ('gates = { "pope" = { min = 800 } }', "0 to 100"),
        ('gates = { "pope" = 80 }', "a table such as"),
        ('waivers = { "pope" = { reason = "soon" } }', "expiry date"),
        ('waivers = { "pope" = { reason = "soon", expires = "01/02/2031" } }', "expires: expected a date"),
        ("weights = { fairnes = 2 }", "Did you mean 'fairness'"),
        ("weights = { fairness = -1 }", "from 0 up"),
        ('weights = "custom"', "[tool.trust.weights]"),
        ("n = = 3", "line 2"),
        ("[tool.pytest-trust]", "rename the table"),
        ("[tools.trust.gates]", "rename the table [tools.trust]"),
        ("[tool.trust.task.shape]", "to [tool.trust.tasks.NAME]"),
    ],
)
def test_a_bad_config_is_a_usage_error(project, config, message):
    project.config(config)
    assert project.run("good", "--only", "pope") == 4
    output = project.output()
    assert message in output
    assert "pyproject.toml" in output or "weights" in output


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("seed = -1", "seed: expected a whole number from 0 up, not -1"),
        ("n = 0", "n: expected a whole number from 1 up, or 'all', not 0"),
        ("tasks = 3", "tasks: expected a table, not 3"),
        ("data = 3", "data: expected a path"),
        ("weights = { fairness = true }", "weights: fairness: expected a number from 0 up, not True"),
        ("about = { attributes = { age = 3 } }", "about: attributes.age: expected some text, not 3"),
        ("about = { ownr = 'a' }", "about: unknown key 'ownr'. Did you mean 'owner'?"),
        ("gates = { pope = { min = true } }", 'gates: "pope": min: expected a number, not True'),
        ("tasks.a.max_tokens = 0", "tasks.a: max_tokens: expected a whole number from 1 to 100,000, not 0"),
        ("url = { password = 'hunter2' }", "url: expected some text, not this table"),
        ("seed = 'sk-0123456789abcdefghijABCD'", "seed: expected a whole number from 0 up, not '(hidden)'"),
    ],
)
def test_an_error_is_the_file_the_key_and_the_cause_and_holds_no_secret(tmp_path, config, message):
    (tmp_path / "trust.toml").write_text(config)
    with pytest.raises(TrustError) as raised:
        load_settings({"config": tmp_path / "trust.toml"})
    assert str(raised.value) == f"{tmp_path / 'trust.toml'}: {message}"


def test_every_flag_sets_a_key():
    assert {flag.key for flag in FLAGS} <= {key.name for key in fields(Options)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "sub" / "data").mkdir(parents=True)
    (tmp_path / "trust.toml").write_bytes("# é\r\nn = 7\r\ndata = 'sub\\data'\r\n".encode(encoding))
    settings = load_settings({"config": tmp_path / "trust.toml"})
    assert (settings.n, settings.data) == (7, tmp_path / "sub" / "data")


def test_an_empty_config_file_is_not_the_defaults(tmp_path):
    (tmp_path / "trust.toml").write_text("\n")
    with pytest.raises(TrustError, match="empty"):
        load_settings({"config": tmp_path / "trust.toml"})


def test_flags_beat_the_config_which_is_found_from_a_subfolder(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.trust]\nn = 7\nseed = 3\nout = "reports"')
    (tmp_path / "sub").mkdir()
    settings = load_settings({"n": "9", "seed": None}, cwd=tmp_path / "sub")
    assert (settings.n, settings.seed, settings.report_path) == (9, 3, tmp_path / "reports" / "report.json")


def test_weights_make_the_trust_score(project):
    report = evaluate("swatch_models.py:leaking", data_root=project.data, n=10, weights="privacy=4")
    assert report.weights["privacy"] == 0.5
    assert report.trust_score == 50


def test_inconclusive_can_warn_and_a_fail_still_blocks(project):
    project.config('inconclusive = "warn"')
    assert project.pytest("worse", "-m", "pope") == 0
    assert project.verdicts() == {"pope/all": "inconclusive"}
    assert project.pytest("always_yes", "-m", "pope") == 1


@pytest.mark.parametrize(
    ("days", "model", "code"), [(1, "always_yes", 0), (-1, "always_yes", 1), (1, "raising", 1)]
)
def test_a_waiver_holds_until_it_expires_and_never_for_an_error(project, days, model, code):
    expires = datetime.datetime.now(datetime.timezone.utc).date() + datetime.timedelta(days)
    project.config(f'[tool.trust.waivers]\n"pope" = {{ reason = "retraining", expires = {expires} }}')
    assert project.pytest(model, "-m", "pope") == code
    assert project.verdicts()["pope/all"] != "pass"
    assert "retraining" in (project.path / "trust-report/card.md").read_text(encoding="utf-8")


def test_evaluate_raises_for_a_mistake_and_writes_only_when_asked(project):
    with pytest.raises(TrustError, match="Did you mean 'calibration'"):
        evaluate("swatch_models.py:good", ["calibraton"])
    with pytest.raises(TrustError, match="Did you mean 'seed'"):
        evaluate("swatch_models.py:good", sed=1)
    evaluate("swatch_models.py:good", data_root=project.data, only="pope")
    assert not (project.path / "trust-report").exists()
    evaluate("swatch_models.py:good", data_root=project.data, only="pope", out="kept.json")
    assert project.report("kept.json")["verdict"] == "pass"
