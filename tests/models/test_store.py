import itertools
import os
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.models.protocol import ModelInfo, Reply
from pytest_trust.models.store import answers as store
from pytest_trust.models.store.answers import StoredModel
from pytest_trust.models.store.database import FILE, StoreError
from tests.support.asking import Noise, replies, request, requests

TOKENS = map(str, itertools.count())


class Echo:
    info = ModelInfo("echo", "function")

    def __init__(self, fingerprint="one", pinned=True):
        self.fingerprint, self.pinned, self.seen = fingerprint, pinned, []

    def answer(self, asked):
        for each in asked:
            self.seen.append(each)
            reply = Reply(f"said {each.prompt} \ud83d", 0.1 + 0.2, True, True, output={"boxes": [[1, 2.5]]})
            yield each, Reply(error="broke") if each.prompt == "break" else reply

    def close(self):
        pass


def run(folder, asked, *, finish=True, **model):
    """How many requests reached the model."""
    echo = Echo(**model)
    with closing(StoredModel(echo, folder, run_token=next(TOKENS))) as stored:
        assert replies(stored, asked) == replies(Echo(), asked)
        assert stored.asked + stored.reused == len(asked)
        if finish:
            stored.finish()
    return len(echo.seen)


def test_only_what_is_missing_is_asked_and_errors_are_not_stored(tmp_path):
    assert run(tmp_path, [*requests(4), request("break")]) == 5
    assert run(tmp_path, [*requests(6), request("break")]) == 3
    assert run(None, requests(6)) == 6


def test_the_key_is_the_content(tmp_path):
    first = request()
    run(tmp_path, [first])
    assert run(tmp_path, [replace(first, id="other", pictures=(Noise(0, "moved.png"),))]) == 0
    assert run(tmp_path, [first], fingerprint="two") == 1
    for change in ({"prompt": "Is there a dog?"}, {"options": ("yes",)}, {"max_tokens": 3}, {"pictures": ()}):
        assert run(tmp_path, [replace(first, **change)]) == 1


def test_changed_pixels_at_the_same_path_are_asked_again_and_a_copy_is_not(tmp_path):
    def about(name, seed):
        Noise(seed).load().save(tmp_path / name)
        return replace(request(), id=name, pictures=(FilePicture(tmp_path / name, name),))

    assert run(tmp_path, [about("a.bmp", 0), about("copy.bmp", 0)]) == 1
    assert run(tmp_path, [about("a.bmp", 6)]) == 1


def test_an_unreadable_picture_is_its_requests_error(tmp_path):
    with closing(StoredModel(Echo(), tmp_path, run_token="t")) as stored:
        bad, good = replies(stored, [request(seeds=(-1,)), request()])
    assert ("damaged" in bad.error, good.error) == (True, "")


def test_an_unpinned_models_answers_serve_only_to_resume_and_after_a_recheck(tmp_path):
    assert run(tmp_path, requests(200), pinned=False, finish=False) == 200
    assert run(tmp_path, requests(200), pinned=False, fingerprint="another") == 200
    assert run(tmp_path, requests(200), pinned=False) == 50
    assert run(tmp_path, requests(200), pinned=False) == 200
    assert store.contents(tmp_path) == []


def test_a_few_answers_at_a_time_are_asked_again_until_enough_were_the_same(tmp_path):
    run(tmp_path, asked := requests(100), pinned=False, finish=False)
    with closing(StoredModel(echo := Echo(pinned=False), tmp_path, run_token="t")) as stored:
        for start in range(0, 100, 10):
            replies(stored, asked[start : start + 10])
    assert (len(echo.seen), stored.reused) == (30, 70)


def test_the_recheck_of_one_unfinished_run_does_not_vouch_for_another(tmp_path):
    first, second = requests(200)[:100], requests(200)[100:]
    run(tmp_path, first, pinned=False, finish=False)
    run(tmp_path, second, pinned=False, finish=False)
    with closing(StoredModel(echo := Echo(pinned=False), tmp_path, run_token="t")) as stored:
        replies(stored, second)
        replies(stored, first)
    assert len(echo.seen) == 2 * store.FEWEST_RECHECKED


def test_an_old_interrupted_run_is_not_resumed(tmp_path, monkeypatch):
    run(tmp_path, requests(100), pinned=False, finish=False)
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + store.RESUME_SECONDS + 1)  # noqa: B008
    assert run(tmp_path, requests(100), pinned=False) == 100


def test_workers_of_one_run_share_answers_and_a_run_beside_it_does_not(tmp_path):
    first, second, controller = (StoredModel(Echo(pinned=False), tmp_path, run_token="t") for _ in range(3))
    with closing(first), closing(second):
        replies(first, requests(4))
        assert run(tmp_path, requests(4), pinned=False) == 4
        replies(second, requests(4))
        assert second.reused == 4
    controller.finish()
    assert store.contents(tmp_path) == []


def test_several_writers_at_once(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda count: run(tmp_path / "new", requests(count)), range(100, 160, 10)))
    assert store.contents(tmp_path / "new") == [("echo", True, 150)]


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_it_is_private(tmp_path):
    with closing(StoredModel(Echo(pinned=False), tmp_path / "store", run_token="t")) as stored:
        replies(stored, requests(2))
        paths = [tmp_path / "store", *(tmp_path / "store").iterdir()]
        assert len(paths) == 5
        assert [path.name for path in paths if path.stat().st_mode & 0o077] == []


def zeroed(content, word):
    page = content.index(word) // 4096 * 4096
    return content[:page] + bytes(4096) + content[page + 4096 :]


@pytest.mark.parametrize(
    ("damage", "most_lost"),
    [
        (lambda content: b"not a database" * 100, 200),
        (lambda content: content[: len(content) // 2], 200),
        (lambda content: content[:-4096], 100),
        (lambda content: content.replace(b"said", b"lied", 3), 3),
        (lambda content: content.replace(b"echo", b"\xff\xfe\xff\xfe", 1), 1),
        (lambda content: zeroed(content, b"said"), 60),
    ],
)
def test_what_is_damaged_is_asked_again_and_the_rest_is_kept(tmp_path, damage, most_lost):
    asked = [replace(each, subjects=("set:1", "set:2")) for each in requests(200)]
    run(tmp_path, asked)
    (tmp_path / FILE).write_bytes(damage((tmp_path / FILE).read_bytes()))
    assert run(tmp_path, asked) <= most_lost
    assert run(tmp_path, asked) == 0
    assert store.forget_subjects(tmp_path, {"set:2"})[0].total() == 200


def test_a_full_disk_says_so_and_keeps_what_was_saved(tmp_path, monkeypatch):
    def connect_to_a_small_disk(*args, connect=sqlite3.connect, **kwargs):
        connection = connect(*args, **kwargs)
        connection.execute("PRAGMA max_page_count = 12")
        return connection

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="disk is full"):
        patch.setattr(sqlite3, "connect", connect_to_a_small_disk)
        run(tmp_path, requests(500))
    assert 0 < run(tmp_path, requests(500)) < 500


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="choose another folder"):
        run(tmp_path / "file" / "store", requests(1))


def test_forgetting_a_subject_leaves_no_trace_in_any_file(tmp_path):
    people = {"leaver": ("set:1",), "pair": ("set:1", "set:2"), "stayer": ("set:2",), "other": ("else:1",)}
    asked = [request(name, subjects=tags) for name, tags in people.items()]
    run(tmp_path, [request("leaver")])  # first stored with no tag
    with closing(StoredModel(Echo(), tmp_path, run_token="t")) as still_open:
        replies(still_open, asked)
        assert store.forget_subjects(tmp_path, {"set:2"})[0].total() == 2
        files = subprocess.run(  # in this process, closing the files would drop SQLite's locks
            [
                sys.executable,
                "-c",
                "import sys; [print(open(f, 'rb').read()) for f in sys.argv[1:]]",
                *tmp_path.iterdir(),
            ],
            capture_output=True,
            text=True,
        ).stdout
    assert [word in files for word in ("leaver", "pair", "set:1", "stayer", "other")] == [False] * 3 + [
        True
    ] * 2
    assert run(tmp_path, asked) == 2


KILLED_AT_THE_SIXTIETH_CALL = """
import os, sys, zlib
def answer(image, prompt):
    with open("calls", "a") as calls:
        calls.write(".")
    if os.path.getsize("calls") == 60 and "--out=killed.json" in sys.argv:
        os.kill(os.getpid(), 9)
    luck = zlib.crc32(image.tobytes() + prompt.encode())
    return ("yes", "no")[luck % 2], luck % 97 / 97
"""


def test_a_killed_run_resumes_and_gives_the_same_report(project):
    def trust_eval(out):
        arguments = ["--model=model.py:answer", "--only=pope", "--n=48", "--report-only", f"--out={out}.json"]
        if out == "killed":
            code = subprocess.run([sys.executable, "-m", "pytest_trust.cli", *arguments]).returncode
        else:
            code = project.command(*arguments)
        return code, len((project.path / "calls").read_text())

    (project.path / "model.py").write_text(KILLED_AT_THE_SIXTIETH_CALL)
    (killed, _), (resumed, after_resuming), (whole, after_whole) = map(
        trust_eval, ("killed", "resumed", "whole")
    )
    assert (killed != 0, resumed, whole) == (True, 0, 0)
    # The finished run left nothing to reuse, and the one before it asked a part of the killed one's again.
    assert after_resuming - 60 == (after_whole - after_resuming) - (59 - store.FEWEST_RECHECKED)
    first, second = (project.report(f"{name}.json") for name in ("resumed", "whole"))
    assert (first["gates"], first["observations"]) == (second["gates"], second["observations"])
