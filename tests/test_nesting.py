"""Nesting past the limit is a message at every place where a file is read."""

import pytest

from pytest_trust import TrustError, load_report
from pytest_trust.data.people.fhibe import table_path
from pytest_trust.report.publish.readme import _parsed
from pytest_trust.textfiles import MAX_NESTING, TooDeep, parse_json, parse_literal, parse_toml
from tests.support.data_files import command, write_jsonl, write_pictures
from tests.support.vision import demo_set, read_table, write_table

MESSAGE = f"nested more deeply than the limit of {MAX_NESTING} levels"
ROW = {"id": 1, "image": "a.png", "question": "Is it red?", "answer": "yes"}
# The first depth parses, and would overflow the stack later.
depths = pytest.mark.parametrize("depth", [150, 20_000])


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize("parse", [parse_json, parse_literal, lambda text: parse_toml(f"a = {text[1:-1]}")])
def test_the_limit_is_exact(parse):
    assert parse(nested(MAX_NESTING))
    for depth in (MAX_NESTING + 1, 600, 100_000):
        with pytest.raises(TooDeep):
            parse(nested(depth))


@pytest.mark.parametrize("part", [".a", ' . "a b"', ".'a'"])
@pytest.mark.parametrize("line", ["a{} = 1", "[a{}]", "b = {{ a{} = 1 }}"])
def test_dotted_keys_count_as_nesting(line, part):
    assert parse_toml(line.format(part * 50))
    with pytest.raises(TooDeep):
        parse_toml(line.format(part * 200_000))


def test_brackets_in_text_are_no_nesting():
    assert parse_json(f'["{nested(500)}"]') == [nested(500)]


@depths
@pytest.mark.parametrize(
    ("name", "template", "flag"),
    [
        ("trust.toml", "gates = %s", "--config=trust.toml"),
        ("pyproject.toml", "[tool.other]\na = %s", ""),
        ("old.json", '{"format": 1, "model": %s}', "--baseline=old.json"),
        ("answers.jsonl", '{"id": 1, "text": "Yes", "more": %s}', ""),
        ("answers.jsonl", '[\n{"id": 1, "text": %s}]', ""),
        ("data/pope.jsonl", '{"image": "a.png", "question": "Q?", "answer": "no", "site": %s}', ""),
        ("data/pope.jsonl", '{"image": "%s", "question": "Q?", "answer": "no"}', ""),
        ("data/trust-data.json", '{"tables": %s}', ""),
    ],
)
def test_a_run_names_the_file(tmp_path, monkeypatch, capsys, name, template, flag, depth):
    monkeypatch.chdir(tmp_path)
    write_pictures(tmp_path / "data", "a.png")
    write_jsonl(tmp_path / "data" / "pope.jsonl", [ROW])
    write_jsonl(tmp_path / "answers.jsonl", [{"id": 1, "text": "Yes"}])
    (tmp_path / name).write_text(template % nested(depth))

    assert command("--model=outputs:answers.jsonl", "--data=data", "--only=pope", *flag.split()) == 4
    said = capsys.readouterr().err
    assert MESSAGE in said
    assert name.rpartition("/")[2] in said


@depths
def test_the_files_of_the_vision_tasks(tmp_path_factory, tmp_path, monkeypatch, capsys, depth):
    monkeypatch.chdir(tmp_path)
    demo = demo_set(tmp_path_factory)
    (tmp_path / "deep.json").write_text(f'{{"images": {nested(depth)}}}')
    write_table(tmp_path / "cells", [{**read_table(demo)[0], "person_bbox": f"({nested(depth)},)"}])
    for data, place in ((demo, "deep.json"), (tmp_path, "deep.json"), (tmp_path / "cells", "row 2")):
        assert command("--model=outputs:deep.json", f"--data={data}", "--task=person_localization") == 4
        said = capsys.readouterr().err
        assert MESSAGE in said
        assert place in said
    assert table_path(tmp_path / "cells", "fhibe_downsampled").name in said


@depths
def test_a_report_a_model_card_and_a_model_argument(tmp_path, monkeypatch, capsys, depth):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.json").write_text(nested(depth))
    with pytest.raises(TrustError, match=MESSAGE):
        load_report(tmp_path)
    with pytest.raises(TrustError, match=MESSAGE):
        _parsed(f"tags: {nested(min(depth, 600))}")
    assert (
        command("--model=openai:x", "--url=http://localhost/v1", f"--model-arg=body.a={nested(depth)}") == 4
    )
    assert MESSAGE in capsys.readouterr().err
