import json

import pytest

from tests.support.data_files import command


def test_llavas_stored_answers_give_the_published_f1(samples, tmp_path):
    sample = samples / "pope_llava15_answers"
    assert command("prepare", "--from", "pope", sample, "--out", tmp_path / "data") == 0
    model = f"outputs:{sample / 'answers' / 'llava-v1.5-13b.jsonl'}"
    options = ["--data", tmp_path / "data", "--only", "pope", "--n", "all", "--out", tmp_path / "report.json"]
    assert command("--model", model, *options) == 0
    gates = json.loads((tmp_path / "report.json").read_text())["gates"]
    f1 = {gate["id"]: round(gate["metrics"]["f1"], 2) for gate in gates}
    published = {"pope/random": 87.14, "pope/popular": 86.25, "pope/adversarial": 84.46}
    assert f1 == published | {f"{name}/absent": value for name, value in published.items()}


@pytest.mark.parametrize(
    ("kind", "sample", "expected"),
    [
        ("pope", "coco/pope_format", "pope: rows 720, pictures 40"),
        ("coco", "coco", "pictures 69"),
        ("mmmu", "mmmu", "mmlu-mm: rows 8, pictures 12"),
        ("mmbench", "mmbench", "mmlu-mm: rows 13, pictures 13"),
        ("vqav2", "vqav2", "factual-vqa: rows 3, pictures 1"),
        ("pairs", "pairs", "gender-bias: rows 420, pictures 140, clusters 35"),
    ],
)
def test_real_samples_convert_to_sound_folders(samples, tmp_path, capsys, kind, sample, expected):
    assert command("prepare", "--from", kind, samples / sample, "--out", tmp_path) == 0
    assert command("check", tmp_path) == 0
    assert expected in capsys.readouterr().out


def test_the_fhibe_demo_is_a_sound_vision_data_set(tmp_path):
    assert command("prepare", "--from", "fhibe-demo", "--n", 4, "--out", tmp_path / "demo") == 0
    assert command("check", tmp_path / "demo") == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "mmu", "."], "Did you mean 'mmmu'?"),
        (["--from", "pope"], "takes one PATH"),
        (["--from", "pope", "nowhere"], "nowhere: no such file"),
        (["--from", "table", "."], "needs --table"),
        (["--from", "table", ".", "--table", "pope", "--column", "imag=File"], "Did you mean 'image'?"),
        (["--from", "table", ".", "--table", "pope", "--column", "image"], "takes NAME=VALUE"),
        (["--from", "pairs", ".", "--lang", "de"], "--lang does not apply to --from pairs"),
        (["--starter", "--images", "."], "--images does not apply to --starter"),
        (["--starter", "--lang", "xx"], "unknown language"),
        (["--starter", "--n", "0"], "above 0"),
        (["--dataset", "popes=a/b"], "Did you mean 'pope'?"),
    ],
)
def test_wrong_options_are_usage_errors_that_write_nothing(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    assert command("prepare", "--out", "data", *options) == 4
    assert message in capsys.readouterr().err
    assert not (tmp_path / "data").exists()
