import os
from pathlib import Path

import pytest

from pytest_trust.cli.main import main
from pytest_trust.models.store import answers as store
from tests.support.vision import TOYS


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_info_and_clear(tmp_path, capsys):
    (tmp_path / "model.py").write_text("def answer(image, prompt): return 'yes'")
    main(["--model=model.py:answer", "--model-arg=revision=1", "--only=pope/random", "--n=6"])
    users_own = Path(os.environ["TRUST_CACHE_DIR"], "notes.txt")
    users_own.touch()
    capsys.readouterr()
    assert main(["cache", "info"]) == 0
    assert "6  model.py:answer" in capsys.readouterr().out
    assert main(["cache", "clear"]) == main(["cache", "info"]) == 0
    assert ": 0 answers" in capsys.readouterr().out
    assert users_own.exists()


def test_it_finds_the_store_that_the_config_names(tmp_path, capsys):
    (tmp_path / "model.py").write_text("def answer(image, prompt): return 'yes'")
    (tmp_path / "pyproject.toml").write_text('[tool.trust]\ncache = "ours"')
    (tmp_path / "other.toml").write_text('cache = "theirs"')
    main(["--model=model.py:answer", "--model-arg=revision=1", "--only=pope/random", "--n=6"])
    for arguments, expected in (([], "ours: 6 answers"), (["--config=other.toml"], "theirs: 0 answers")):
        assert main(["cache", "info", *arguments]) == 0
        assert expected in capsys.readouterr().out


def test_prune_erases_the_people_who_left_a_release(tmp_path, capsys):
    def stored():
        return sum(count for _, _, count in store.contents(store.default_folder()))

    assert main(["prepare", "--from", "fhibe-demo", "--n=12", "--out=demo"]) == 0
    model = [f"--model={TOYS}:find_people", "--model-arg=revision=1", "--task=person_localization"]
    main([*model, "--data=demo", "--report-only"])
    before = stored()
    assert main(["cache", "prune", "--data=demo"]) == 0
    assert stored() == before > 0
    assert main(["prepare", "--from", "fhibe-demo", "--n=8", "--out=later"]) == 0
    assert main(["cache", "prune", "--data=later"]) == 0
    assert 0 < stored() < before
    assert f"Erased {before - stored()} stored answers" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prune"], "needs --data"),
        (["clear", "--data=demo"], "no other action"),
        (["prune", "--data=.", "--cache=typo"], "typo does not exist"),
        (["info", "--cache=off"], "names no store"),
    ],
)
def test_usage_errors(arguments, message, capsys):
    assert main(["cache", *arguments]) == 4
    assert message in capsys.readouterr().err
