"""No picture in a folder of training data is passed over."""

import os

import pytest

from pytest_trust import TrustError, evaluate
from tests.support.data_files import write_jsonl
from tests.support.scenes import scene


@pytest.fixture
def train(tmp_path):
    (tmp_path / "train/more").mkdir(parents=True)
    scene(0).save(tmp_path / "train/0.png")
    return tmp_path / "train"


def trained_on(train):
    data = train.parent / "data"
    rows = [{"image": f"{k}.png", "question": "Is it?", "answer": ("yes", "no")[k % 2]} for k in range(4)]
    write_jsonl(data / "pope.jsonl", rows)
    for k in range(4):
        scene(k).save(data / f"{k}.png")
    report = evaluate(lambda image, prompt: "Yes", data_root=data, only="pope", train_data=train)
    return sorted(report.data["pope"]["notes"]["trained-on"])


def test_pictures_are_found_by_their_content(train):
    scene(1).save(train / "IMG_1", "PNG")
    scene(2).save(train / "more/2.jpg_large", "JPEG", quality=90)
    (train / "labels.txt").write_text("0 cat\n")
    assert trained_on(train) == ["0.png", "1.png", "2.png"]


def test_a_heic_picture_is_refused(train):
    (train / "1.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(20))
    with pytest.raises(TrustError, match=r"the training data: picture 'train/1\.HEIC' is HEIC"):
        trained_on(train)


def test_a_folder_that_cannot_be_listed_is_refused(train, monkeypatch):
    def scandir(path=".", real=os.scandir):  # permissions do not stop a test that runs as root
        if str(path) == str(train / "more"):
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(TrustError, match="more cannot be read: Permission denied"):
        trained_on(train)


@pytest.mark.parametrize("name", ["more.tar.gz", "shard.parquet"])
def test_an_archive_among_the_pictures_is_refused(train, name):
    (train / name).write_bytes(b"packed")
    with pytest.raises(TrustError, match=f"{name} may hold pictures"):
        trained_on(train)
