"""`verify --model` and `publish` accept the model that was measured, and no other."""

import shutil

import pytest

from pytest_trust.models.weights.checkpoint import find_checkpoint
from pytest_trust.report.files import write_report
from tests.support.hub_server import MODEL, TOKEN, running_hub, use_hub
from tests.support.reports import make_report

CODE = """
import swatch_models

def answer(image, prompt, weights="", mode="", api_key=""):
    return swatch_models.good(image, prompt)

def other(image, prompt, weights="", mode=""):
    return "Yes"
"""
FILES = {"config.json": b'{"model_type": "llava"}', "model.safetensors": b"first"}


def folder(project, name, **changes):
    path = project.pytester.mkdir(name)
    for file, content in (FILES | {key.replace("_", "."): each for key, each in changes.items()}).items():
        (path / file).write_bytes(content)
    return path


def report_on(project, name, revision, backend="transformers", **settings):
    model = {"name": name, "revision": revision, "backend": backend, "settings": settings}
    write_report(make_report(model=model), project.path / "trust-report/report.json")


def test_code_is_its_function_its_arguments_and_its_weights(project):
    project.pytester.makepyfile(mine=CODE)
    folder(project, "measured", shared_bin=b"frozen")
    folder(project, "other", shared_bin=b"frozen", model_safetensors=b"second")
    shutil.copytree("measured", "copy")
    given = ["--model=mine.py:answer", "--model-arg=weights=measured", "--model-arg=mode=careful"]
    secret = "--model-arg=api_key=not-needed-to-verify"
    assert project.command(*given, secret, "--data", project.data, "--only=pope", "--n=40") == 0
    for change, problem in [
        ("--model=mine:answer", ""),
        ("--model-arg=weights=copy", ""),
        ("--model=mine.py:other", "not about mine.py:other"),
        ("--model-arg=mode=hasty", "mode was 'careful' in the run"),
        ("--model-arg=weights=other", "differs from the report's in: model.safetensors"),
    ]:
        rest = [each for each in given if each.rpartition("=")[0] != change.rpartition("=")[0]]
        project.output()
        assert project.command("verify", *rest, change) == bool(problem)
        assert problem in project.output()
    assert project.command("verify", *given[:2]) == 1
    project.pytester.mkdir("empty")
    assert [project.command("publish", "--to", each) for each in ("copy", "other", "empty")] == [0, 1, 1]
    assert [path.parent.name for path in project.path.glob("*/README.md")] == ["copy"]


def test_a_checkpoint_goes_by_its_files(project):
    measured = folder(project, "measured")
    report_on(project, "measured", find_checkpoint(str(measured)).revision)
    folder(project, "copy", README_md=b"# Toy", LICENSE=b"Terms", NOTICE_txt=b"Thanks", banner_png=b"")
    folder(project, "retrained", model_safetensors=b"second")
    folder(project, "templated", chat_jinja=b"{{ messages }}")
    assert [project.command("publish", "--to", each) for each in ("copy", "retrained", "templated")] == [
        0,
        1,
        1,
    ]
    assert [project.command("verify", f"--model=./{each}") for each in ("copy", "retrained")] == [0, 1]


def test_a_model_out_of_sight_is_published_beside_weights_only_on_the_users_word(project):
    folder(project, "served")
    report_on(project, "openai:served", "", "openai")
    assert project.command("publish", "--to=served", "--dry-run") == 1
    assert "records no weights of openai:served" in project.output()
    assert project.command("publish", "--to=served", "--force") == 0


@pytest.mark.parametrize("measured_on", ["a folder", "the Hub"])
def test_a_hub_repository_goes_by_its_files_and_not_by_its_commit(
    project, tmp_path, monkeypatch, measured_on
):
    publish = ("publish", f"--to={MODEL}", "--direct")
    with running_hub() as hub:
        use_hub(monkeypatch, hub.url, tmp_path, TOKEN)
        hub.refs["first"], hub.refs["main"] = FILES, FILES | {"README.md": b"# Toy\n"}
        if measured_on == "a folder":
            report_on(project, "measured", find_checkpoint(str(folder(project, "measured"))).revision)
        else:
            report_on(project, MODEL, hub.sha("first"))
        assert project.command(*publish) == 0
        hub.refs["main"]["model.safetensors"] = b"second"
        assert project.command(*publish) == 1
        assert "not those that were measured" in project.output()
        assert hub.commits == 1
