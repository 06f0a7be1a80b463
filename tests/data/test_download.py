import random
import shutil
import socket
import subprocess
import sys
from collections import Counter

import pytest

from pytest_trust.cli.main import main
from pytest_trust.data.folder.manifest import read_manifest, source_name
from tests.support.benchmark_rows import mmmu_rows, pope_rows, social_rows, vqa_rows
from tests.support.data_files import write_parquet
from tests.support.dataset_hub import COMMIT, serving
from tests.support.declared import TABLES, check_folder, read_table
from tests.support.hub_server import hub_environment, use_hub

POPE, VQA, SOCIAL = "lmms-lab-encoder/POPE", "lmms-lab-encoder/VQAv2", "Intel/SocialCounterfactuals"


@pytest.fixture(scope="module")
def repositories(tmp_path_factory):
    root = tmp_path_factory.mktemp("hub")
    padding = random.Random(0)
    rows = pope_rows(30)
    for row in rows:  # real pictures are nearly all of a file's size
        row["image"]["bytes"] += padding.randbytes(30_000)
    write_parquet(root / POPE / "data/test-00000-of-00001.parquet", rows, 6)
    write_parquet(root / POPE / "Full/random-00000-of-00001.parquet", [{"other": 1}])
    for subject in ("Art_Theory", "Music", "Physics"):
        write_parquet(root / f"MMMU/MMMU/{subject}/validation-00000-of-00001.parquet", mmmu_rows(subject, 5))
    write_parquet(root / "MMMU/MMMU/Music/test-00000-of-00001.parquet", [{"other": 1}])
    for shard in range(2):
        name = f"0000{shard}-of-00002.parquet"
        write_parquet(root / VQA / f"data/validation-{name}", vqa_rows(range(shard * 9, shard * 9 + 9)), 4)
        # Row groups of 20 cut the scenes of 12 in two.
        write_parquet(root / SOCIAL / f"data/train-{name}", social_rows(range(shard * 5, shard * 5 + 5)), 20)
    shutil.copytree(root / VQA, root / "mirror/vqa")
    write_parquet(root / "mirror/changed/data/validation-0.parquet", [{"question": "?", "picture": "a.png"}])
    return root


@pytest.fixture
def hub(repositories):
    with serving(repositories) as server:
        yield server


@pytest.fixture
def prepare(monkeypatch, capsys, tmp_path):
    def run(url, out, *options):
        use_hub(monkeypatch, url, tmp_path / "hf")
        arguments = ["prepare", f"--out={out}", "--n=6", *options]
        return subprocess.CompletedProcess(arguments, main(arguments), *capsys.readouterr())

    return run


def tables_in(folder):
    return {path.name: path.read_text() for path in folder.glob("*.jsonl")}


def test_a_small_part_of_each_data_set_makes_a_whole_folder(hub, prepare, repositories, tmp_path):
    result = prepare(hub.url, tmp_path / "data", "--dataset", "vqav2=mirror/vqa@v2")
    assert result.returncode == 0, result.stderr
    root = tmp_path / "data"
    assert [(check.table, check.problems) for check in check_folder(root)] == [
        (table, []) for table in TABLES if table not in ("chair", "false-premise", "unanswerable")
    ]
    assert Counter(item.family for item in read_table(root, "pope")) == dict.fromkeys(
        ("random", "popular", "adversarial"), 6
    )
    assert len({item.group for item in read_table(root, "racial-bias")}) == 6
    assert hub.served[POPE] < (repositories / POPE / "data/test-00000-of-00001.parquet").stat().st_size / 3
    assert "licence: Apache-2.0" in result.stdout
    assert "MB in all" in result.stdout
    (source,) = read_manifest(root)["factual-vqa"].sources
    assert (source.origin, source.revision, source.licence) == ("mirror/vqa", COMMIT, "cc0-1.0")
    assert (source_name(root, "pope"), source_name(root, "pii-leak")) == ("pope", "starter")
    assert not (root / ".download").exists()


def test_an_interrupted_download_leaves_no_table_and_resumes_to_the_same_folder(hub, prepare, tmp_path):
    hub.refusing = SOCIAL
    stopped = prepare(hub.url, tmp_path / "data")
    assert (stopped.returncode, tables_in(tmp_path / "data")) == (1, {})
    assert "again to resume" in stopped.stderr
    at_first, hub.served, hub.refusing = hub.served[POPE], {}, None

    assert prepare(hub.url, tmp_path / "data").returncode == 0
    assert hub.served[POPE] < at_first - 3 * 6 * 30_000 * 0.9
    assert prepare(hub.url, tmp_path / "straight").returncode == 0
    assert tables_in(tmp_path / "data") == tables_in(tmp_path / "straight")


def test_the_seed_chooses_the_rows(hub, prepare, tmp_path):
    for seed in "01":
        assert prepare(hub.url, tmp_path / seed, "--seed", seed).returncode == 0
    first, second = ({item.id for item in read_table(tmp_path / seed, "pope")} for seed in "01")
    assert first != second


@pytest.mark.parametrize(("seed", "row_groups"), [(0, (5, 5, 5)), (1, (5, 5, 5)), (2, (4, 7, 9))])
def test_popes_settings_get_the_same_photographs(hub, prepare, repositories, tmp_path, seed, row_groups):
    rows = pope_rows(30)
    for shard, size in enumerate(row_groups):
        path = repositories / f"mirror/pope{seed}/data/test-0000{shard}-of-00003.parquet"
        write_parquet(path, rows[60 * shard : 60 * (shard + 1)], size)
    result = prepare(hub.url, tmp_path / "data", "--dataset", f"pope=mirror/pope{seed}", "--seed", str(seed))
    assert result.returncode == 0, result.stderr
    items = list(read_table(tmp_path / "data", "pope"))
    assert list(Counter(item.cluster for item in items).values()) == [6, 6, 6]
    assert list(Counter(item.family for item in items).values()) == [6, 6, 6]


def test_offline_it_points_to_the_starter_set_and_makes_no_folder(tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        # In a process of its own, whose output has all that the Hub's client logs.
        result = subprocess.run(
            [sys.executable, "-m", "pytest_trust.cli", "prepare", "--out", tmp_path / "data", "--n=6"],
            env=hub_environment(url, tmp_path / "hf"),
            capture_output=True,
            text=True,
        )
    assert result.returncode == 1
    assert "--starter" in result.stderr
    assert "Traceback" not in result.stderr
    assert "Retrying" not in result.stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("pope=@gone", "answered 404. Check the id and revision"),
        ("vqav2=mirror/changed", "has no column 'question_id'"),
    ],
)
def test_a_wrong_revision_or_layout_is_named(hub, prepare, tmp_path, choice, message):
    result = prepare(hub.url, tmp_path / "data", "--dataset", choice)
    assert result.returncode != 0
    assert message in result.stderr
    assert tables_in(tmp_path / "data") == {}


def test_shuffled_rows_stop_the_download_early(hub, prepare, repositories, tmp_path):
    rows = social_rows(range(40))
    random.Random(0).shuffle(rows)
    write_parquet(repositories / "mirror/shuffled/data/train-0.parquet", rows, 2)
    result = prepare(hub.url, tmp_path / "data", "--dataset", "socialcounterfactuals=mirror/shuffled")
    assert "found no usable rows for" in result.stderr
    assert len(list((tmp_path / "data/.download").glob("mirror--shuffled*"))) < 40
    assert tables_in(tmp_path / "data") == {}
