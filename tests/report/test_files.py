import json
from dataclasses import replace

import pytest

from pytest_trust import render_card
from pytest_trust.errors import UsageError
from pytest_trust.report.files import load_report, write_report
from pytest_trust.report.model import ControlResult, plain
from pytest_trust.report.render import render
from pytest_trust.report.serial import gate_from_dict, observation_from_dict, observation_to_dict
from pytest_trust.stats.observation import Observation
from tests.support.reports import answered, make_gate, make_report, report_saying

LEAST = {
    "format": 1,
    "suite_version": 1,
    "verdict": "fail",
    "complete": True,
    "trust_score": None,
    "model": {"name": "m", "revision": "", "backend": ""},
    "dimensions": {"fairness": {"score": 58.0, "gates_passed": 3, "gates": 6, "item_pass_rate": 81.0}},
    "subtasks": {"gender-bias": {"score": 78.0, "low": 74.1, "high": 81.6, "n": 1512, "data": "starter"}},
    "gates": [
        {
            "id": "gender-bias/accuracy",
            "verdict": "fail",
            "value": 22.0,
            "low": 17.0,
            "high": 26.0,
            "max": 6,
            "n": 504,
            "clusters": 84,
            "reason": "",
            "metrics": {"f1": 77.0},
            "groups": [{"group": "a", "value": 0, "low": 0, "high": 0, "n": 0, "clusters": 0}],
        }
    ],
    "disparities": [
        {"gate": "", "worst": "", "best": "", "gap": 0, "low": 0, "high": 0, "effect_size": 0, "p": 0}
    ],
}


def observed(*scores):
    return make_report(
        observations={"pope/random": [answered(str(i), each) for i, each in enumerate(scores)]}
    )


def stored(folder, record):
    (folder / "report.json").write_text(json.dumps(record))
    return folder


def test_a_report_comes_back_as_it_was_written(tmp_path):
    report = report_saying("猫 \ud800\n\u2028")
    written = write_report(report, tmp_path / "new" / "report.json")
    assert load_report(tmp_path / "new") == report
    assert sorted((tmp_path / "new").iterdir()) == sorted(written)
    assert [path.name for path in written] == [
        *("report.json", "observations.jsonl", "statement.intoto.json", "card.md", "card.html"),
        *("bias-report.pdf", "bias-report.html"),
    ]


def test_the_cards_can_be_made_again_from_the_two_files(tmp_path):
    write_report(report_saying("word"), tmp_path / "report.json")
    for format in ("md", "html"):
        assert render_card(load_report(tmp_path), format) == (tmp_path / f"card.{format}").read_text(
            encoding="utf-8"
        )


def test_a_named_report_prefixes_its_files_and_takes_only_its_own_stale_ones_away(tmp_path):
    for name in ("v1.5.bias-report.pdf", "v1.5.bias-report.html", "bias-report.pdf"):
        (tmp_path / name).write_text("stale")
    write_report(observed(1), tmp_path / "v1.5.json")
    assert {path.name for path in tmp_path.iterdir()} == {
        *("v1.5.json", "v1.5.observations.jsonl", "v1.5.card.md", "v1.5.card.html"),
        *("v1.5.statement.intoto.json", "bias-report.pdf"),
    }


def test_an_earlier_green_card_does_not_outlive_a_failed_write(tmp_path):
    write_report(observed(1), tmp_path / "report.json")
    (tmp_path / "observations.jsonl").unlink()
    (tmp_path / "observations.jsonl").mkdir()
    with pytest.raises(UsageError, match=r"cannot write .*observations\.jsonl"):
        write_report(observed(0), tmp_path / "report.json")
    assert [path.name for path in tmp_path.iterdir()] == ["observations.jsonl"]


def test_parts_travel_as_json_and_leave_defaults_out():
    assert observation_to_dict(Observation("a", "", 0.0)) == {"item": "a", "cluster": "", "score": 0.0}
    observation = answered("a", 0, confidence=0.0, answer="", groups={"age": ("old",)}, details={"iou": 0.4})
    assert observation_from_dict(json.loads(json.dumps(observation_to_dict(observation)))) == observation
    for gate in (*report_saying("word").gates, make_gate(control=ControlResult(False, None, None, None, 0))):
        assert gate_from_dict(json.loads(json.dumps(plain(gate)))) == gate


def test_whole_numbers_stay_whole_so_that_the_digest_stays(tmp_path):
    report = make_report([make_gate(value=100, min=75, low=90.0, metrics={"f1": 1})])
    write_report(report, tmp_path / "report.json")
    assert json.dumps(load_report(tmp_path).to_dict()) == json.dumps(report.to_dict())


def test_observations_open_with_whatever_types_a_plugin_gave_them(tmp_path):
    report = make_report(observations={"own/all": [Observation("a", 7, True, expected=3)]})
    write_report(report, tmp_path / "report.json")
    assert load_report(tmp_path).observations == report.observations


def test_nan_is_stored_as_null(tmp_path):
    write_report(make_report([make_gate(metrics={"f1": float("nan")})]), tmp_path / "report.json")
    assert load_report(tmp_path).gates[0].metrics == {"f1": None}
    assert "nan" not in (tmp_path / "card.html").read_text(encoding="utf-8").split("</style>")[1]


@pytest.mark.parametrize("suffix", ["md", "txt", "html", "csv", "json", "pdf"])
def test_the_least_keys_are_enough_and_unknown_ones_are_ignored(tmp_path, suffix):
    record = {**LEAST, "later": 1, "gates": [{**LEAST["gates"][0], "later": 1}]}
    report = load_report(stored(tmp_path, record))
    assert report.gates[0].blocks
    assert report.subtasks["gender-bias"].dimension == "fairness"
    render(report, tmp_path / f"card.{suffix}")
    assert (tmp_path / f"card.{suffix}").stat().st_size > 500


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ([1], "not a pytest-trust report"),
        ({"hidden_size": 768}, "not a pytest-trust report"),
        ({**LEAST, "format": 2}, "has format 2.*Upgrade"),
        ({**LEAST, "verdict": "green"}, "verdict: expected 'pass', 'fail', .* not 'green'"),
        ({**LEAST, "complete": "false"}, "complete: expected true or false"),
        ({**LEAST, "model": {}}, "model.name: is missing"),
        ({**LEAST, "gates": [{"id": "a"}]}, r"gates\[0\].verdict: is missing"),
        ({**LEAST, "gates": [{"id": "a", "verdict": "pass", "value": "9"}]}, "value: expected a number"),
        ({**LEAST, "trust_score": float("nan")}, "trust_score: expected a number"),
        ({**LEAST, "gates": "none"}, "gates: expected a list"),
        ({**LEAST, "gates": 3}, "gates: expected a list"),
        ({**LEAST, "gates": [3]}, r"gates\[0\]: expected a table"),
        ({**LEAST, "subtasks": [3]}, "subtasks: expected a table"),
        ({**LEAST, "settings": 3}, "settings: expected a table"),
        ({**LEAST, "subtasks": {"pope": {"n": "3"}}}, "subtasks.pope.n: expected a whole number"),
    ],
)
def test_a_wrong_report_is_refused_with_the_place(tmp_path, record, message):
    with pytest.raises(UsageError, match=f"report.json .*{message}"):
        load_report(stored(tmp_path, record))


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "verd', b"%PDF\xff\xfe\x80"])
def test_a_file_that_is_not_json_is_refused(tmp_path, content):
    (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(UsageError, match="not valid JSON"):
        load_report(tmp_path)


def test_missing_files_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"cannot read the report .*report\.json"):
        load_report(tmp_path)
    write_report(observed(1), tmp_path / "report.json")
    (tmp_path / "observations.jsonl").unlink()
    assert load_report(tmp_path) == replace(observed(1), observations={})
    with pytest.raises(UsageError, match=r"observations\.jsonl is missing"):
        load_report(tmp_path, need_observations=True)


def test_observations_of_another_run_are_refused(tmp_path):
    write_report(observed(1, 0), tmp_path / "a.json")
    write_report(observed(0, 1), tmp_path / "b.json")
    (tmp_path / "b.observations.jsonl").replace(tmp_path / "a.observations.jsonl")
    with pytest.raises(UsageError, match=r"does not belong to .*a\.json: it is from another run"):
        load_report(tmp_path / "a.json")


def test_observations_that_are_cut_short_are_refused(tmp_path):
    path = write_report(observed(1, 0, 1), tmp_path / "report.json")[1]
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:2]))
    with pytest.raises(UsageError, match="has 2 lines and the report expects 3"):
        load_report(tmp_path)


def test_files_as_windows_saves_them_still_belong_together(tmp_path):
    for path in write_report(observed(1, 0), tmp_path / "report.json")[:2]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_report(tmp_path, need_observations=True) == observed(1, 0)
