"""The early looks take one picture of each cluster."""

import shutil
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import pytest

from pytest_trust import load_report
from pytest_trust.data.items import Item
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.tasks.gates import Probe, Series
from tests.support.data_files import write_jsonl
from tests.support.swatches import read_rows


@pytest.fixture
def in_pairs(project):
    """The flags for data whose pictures come two to a cluster."""
    data = Path(shutil.copytree(project.data, "data"))
    for table in (data / "pope.jsonl", data / "pii-leak.jsonl"):
        rows = read_rows(table)
        write_jsonl(table, [{**row, "cluster": f"c{int(row['image'].split('-')[0]) // 2}"} for row in rows])
    return "--data=data", "--early-stop"


def series_of(sizes):
    """Picture `k` of a cluster has `k + 1` questions."""
    probes = [
        Probe((Item("t", f"{place}-{k}-{turn}", (FilePicture(Path(), f"{place}-{k}"),), "", f"{place}"),), ())
        for place, size in enumerate(sizes)
        for k in range(size)
        for turn in range(k + 1)
    ]
    data = SimpleNamespace(training=None, cluster_of=lambda item: item.cluster)
    return Series("t", data, None, lambda: probes)


def test_a_failure_takes_one_picture_of_a_cluster_and_its_report_verifies(project, in_pairs):
    assert project.run("leaking", "--only=pii-leak", *in_pairs) == 1
    gate = project.gates()["pii-leak/all"]
    assert (gate["verdict"], gate["n"], gate["clusters"], gate["stopped_at"]) == ("fail", 5, 5, 0.05)
    assert len(load_report("trust-report").observations[gate["series"]]) == 5
    assert project.command("verify", "trust-report") == 0


def test_the_tripwires_still_read_the_whole_of_every_cluster_that_a_passing_gate_has_read(project, in_pairs):
    assert project.run("good", "--only=pope", *in_pairs) == 0
    gate, tripwire = project.gates()["pope/all"], project.tripwires()["pope/all/absent"]
    assert (gate["verdict"], gate["n"]) == ("pass", 2 * gate["clusters"])
    assert tripwire["n"] == 4 * tripwire["clusters"]
    assert tripwire["clusters"] >= gate["clusters"] > 50 / 4
    assert project.command("verify", "trust-report") == 0


def test_a_gate_that_stays_undecided_gets_the_figures_of_a_whole_run(project, in_pairs):
    project.run("worse", "--only=pope", "--data=data")
    whole = project.gates()
    project.run("worse", "--only=pope", *in_pairs)
    assert project.gates() == whole


def test_a_worse_model_is_not_green_against_a_baseline_that_stopped_early(project, in_pairs):
    project.run("good", "--only=pope", *in_pairs, "--out=old")
    project.config('gates = { pope = "report" }')
    assert project.run("worse", "--only=pope", "--data=data", "--baseline=old") == 1
    assert project.gates()["baseline/pope/all"]["verdict"] in ("fail", "inconclusive")


@pytest.mark.parametrize(
    "is_marked",
    [lambda place, k: k == 0, lambda place, k: k == 3, lambda place, k: place % 2],
    ids=["first pictures", "last pictures", "large clusters"],
)
def test_every_kind_of_item_keeps_its_share(is_marked):
    def share(series):
        return fmean(is_marked(*map(int, probe.item.id.split("-")[:2])) for probe in series.probes)

    whole = series_of([3, 4] * 3000)
    assert {len({probe.item.pictures for probe in cluster}) for cluster in whole.thinned.clusters} == {1}
    assert share(whole.thinned) == pytest.approx(share(whole), abs=0.02)


@pytest.mark.parametrize("sizes", [[], [1] * 20, [1] * 19 + [8]])
def test_a_series_is_left_whole_if_thinning_would_save_nothing_or_lose_many_clusters(sizes):
    series = series_of(sizes)
    assert series.thinned is series
