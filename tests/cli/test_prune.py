"""`cache prune` finds those who left, however the next release is laid out."""

import json

import pytest
from PIL import Image

from pytest_trust import evaluate
from pytest_trust.models.store import answers as store
from tests.support.chat_server import completion, failure, serving
from tests.support.data_files import command, png, write_jsonl

PEOPLE, LEFT = range(8), {2, 5}
STAYING = [each for each in PEOPLE if each not in LEFT]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(
        "def answer(image, prompt): return 'yes'\ndef find(image): return [[1, 1, 5, 5]]"
    )


def release(root, people, name="{person}.png", subject="{person}", pixels="{person}"):
    rows = []
    root.mkdir()
    for place, person in enumerate(people):
        image, who, label = (each.format(person=person, place=place) for each in (name, subject, pixels))
        (root / image).parent.mkdir(exist_ok=True)
        (root / image).write_bytes(png(label))
        rows.append(
            {"image": image, "question": "A hat?", "answer": ["yes", "no"][person % 2], "subject_id": who}
        )
    write_jsonl(root / "pope.jsonl", rows)
    return root


def asked(root):
    return evaluate("model.py:answer", data_root=root, only="pope", model_args={"revision": "1"}).run["asked"]


def stored():
    return sum(count for _, _, count in store.contents(store.default_folder()))


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize("name", ["second/photo-{person}.png", "{place}.png"])
def test_only_those_who_left_are_erased_from_a_release_with_other_file_names(tmp_path, name, has_run):
    old, new = release(tmp_path / "old", PEOPLE), release(tmp_path / "new", STAYING, name)
    assert asked(old) == len(PEOPLE)
    assert not has_run or asked(new) == 0
    assert command("cache", "prune", "--data", new) == 0
    assert (stored(), asked(new)) == (len(STAYING), 0)


@pytest.mark.parametrize(
    "changes",
    [{"name": "{place}.png", "subject": "{place}"}, {"name": "a{place}.png", "subject": "b{place}"}],
    ids=["numbered anew", "new ids"],
)
def test_subjects_may_have_other_ids(tmp_path, changes):
    asked(release(tmp_path / "old", PEOPLE))
    assert command("cache", "prune", "--data", release(tmp_path / "new", STAYING, **changes)) == 0
    assert asked(release(tmp_path / "left", LEFT)) == len(LEFT)


def test_it_does_not_succeed_where_only_the_ids_are_shared(tmp_path, capsys):
    asked(release(tmp_path / "old", PEOPLE))
    prune = (
        "cache",
        "prune",
        "--data",
        release(tmp_path / "new", STAYING, "a{person}.png", pixels="a{person}"),
    )
    assert (command(*prune), stored()) == (1, len(PEOPLE))
    assert "--unmatched erase" in capsys.readouterr().err
    assert (command(*prune, "--unmatched=keep"), stored()) == (0, len(PEOPLE))
    assert (command(*prune, "--unmatched=erase"), stored()) == (0, 0)


def test_other_data_stays(tmp_path):
    asked(release(tmp_path / "other", PEOPLE, "a{person}.png", "a{person}", "a{person}"))
    assert (command("cache", "prune", "--data", release(tmp_path / "new", STAYING)), stored()) == (
        0,
        len(PEOPLE),
    )


def test_coco_data_whose_only_ids_are_its_file_names(tmp_path):
    def coco(root, people, prefix):
        (root / "images").mkdir(parents=True)
        (root / "annotations").mkdir()
        for each in people:
            Image.new("RGB", (8, 6), each).save(root / "images" / f"{prefix}{each}.png")
        content = {
            "images": [{"id": i, "file_name": f"{prefix}{i}.png", "width": 8, "height": 6} for i in people],
            "annotations": [{"id": i, "image_id": i, "category_id": 1, "bbox": [1, 1, 4, 4]} for i in people],
            "categories": [{"id": 1, "name": "person"}],
        }
        (root / "annotations" / "people.json").write_text(json.dumps(content))
        return root

    def found(root):
        settings = {"task": "person_localization", "model_args": {"revision": "1"}}
        return evaluate("model.py:find", data_root=root, **settings).run["asked"]

    assert found(coco(tmp_path / "old", PEOPLE, "a")) == len(PEOPLE)
    assert command("cache", "prune", "--data", coco(tmp_path / "new", STAYING, "b")) == 0
    assert found(coco(tmp_path / "left", LEFT, "a")) == len(LEFT)


def test_a_servers_answers_that_wait_for_the_next_run_are_erased_too(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    old = release(tmp_path / "old", PEOPLE)
    with serving(lambda _: completion() if len(server.bodies) > 1 else failure(400)) as server:
        evaluate("openai:toy", data_root=old, only="pope", url=server.url, model_args={"concurrency": "1"})
    assert stored() == len(PEOPLE) - 1
    assert command("cache", "prune", "--data", release(tmp_path / "new", [0], "a.png")) == 0
    assert stored() <= 1
