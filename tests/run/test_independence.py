"""The unit of evidence is the subject, or the picture with its copies; and a draw stands for its table."""

import json
import random
from collections import Counter
from types import SimpleNamespace

import pytest

from pytest_trust import TrustError, evaluate
from pytest_trust.data.sampling import draw_clusters, group_by, leading_clusters
from pytest_trust.extend import AreaAboveRisk, Share
from pytest_trust.run.planning.catalogue import Catalogue
from pytest_trust.run.planning.choice import open_tasks
from pytest_trust.run.planning.plan import leading_probes, shares_for
from pytest_trust.run.settings import Settings
from tests.support.data_files import command, write_jsonl
from tests.support.scenes import scene

SMALL = (64, 48)


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def picture(folder, number, copy=0):
    path = folder / f"{number}-{copy}.{('png', 'jpg', 'webp')[copy % 3]}"
    path.parent.mkdir(exist_ok=True)
    scene(number, SMALL).resize((SMALL[0] - copy, SMALL[1] - copy)).save(path)
    return path.name


def asked(number, image, **more):
    return {"id": f"r{number}", "image": image, "question": "Is there a dog?", "answer": "yes", **more}


def yes(image, prompt):
    return "yes", 0.9


def gate_of(report, name):
    return next(each for each in report.gates if each.id == name)


def stored(data, table, replies):
    rows = [{"id": f"{table}/{name}", "text": text} for name, text in replies.items()]
    return f"outputs:{write_jsonl(data.parent / 'said.jsonl', rows)}"


def test_resized_copies_are_one_cluster_also_for_stored_answers(data):
    write_jsonl(data / "pope.jsonl", [asked(k, picture(data, k % 3, k // 3)) for k in range(30)])
    for model in (yes, stored(data, "pope", {f"r{k}": "yes" for k in range(30)})):
        report = evaluate(model, data_root=data, only="pope/all")
        gate = gate_of(report, "pope/all")
        assert (gate.n, gate.clusters, gate.verdict) == (30, 3, "inconclusive")
        assert report.data["pope"]["notes"] == {"copies": 27}


def test_copies_change_neither_the_rows_that_are_drawn_nor_the_datas_hash(data):
    write_jsonl(data / "pope.jsonl", [asked(k, picture(data, k % 20, k // 20)) for k in range(40)])
    model = stored(data, "pope", {f"r{k}": "yes" for k in range(40)})
    seen = evaluate(model, data_root=data, only="pope/all", n=25)
    for path in data.glob("*-*"):
        path.unlink()
    unseen = evaluate(model, data_root=data, only="pope/all", n=25)

    assert (
        len({tuple(each.item for each in report.observations["pope/all"]) for report in (seen, unseen)}) == 1
    )
    assert seen.data["pope"]["hash"] == unseen.data["pope"]["hash"]
    assert gate_of(seen, "pope/all").clusters < gate_of(unseen, "pope/all").clusters == 25
    assert unseen.data["pope"]["notes"] == {"unseen_pictures": 40}


@pytest.mark.parametrize(
    ("cells", "clusters"),
    [
        (lambda k: {"subject_id": f"person-{k % 4}"}, 4),
        (lambda k: {"subject_id": "NA" if k > 1 else "person-0"}, 11),
        (lambda k: {"subject_id": [f"person-{k // 4}", f"person-{k // 4 + (k == 0)}"]}, 2),
        (lambda k: {"subject_id": f"person-{k // 2}", "cluster": f"day {(k + 1) // 2 if k < 6 else k}"}, 4),
        (lambda k: {"image": f"{k % 6}-0.png", "cluster": f"row {k}"}, 6),
        (lambda k: {"image": [f"{k}-0.png", f"{k % 2}-0.png"]}, 2),
        (lambda k: {"image": [f"{k}-0.png", "12-0.png"]}, 12),
    ],
    ids=["subject", "no subject", "two subjects", "a chain", "picture", "second picture", "legend"],
)
def test_rows_that_anything_ties_are_one_cluster(data, cells, clusters):
    picture(data, 12)
    write_jsonl(data / "pope.jsonl", [asked(k, picture(data, k)) | cells(k) for k in range(12)])
    report = evaluate(
        stored(data, "pope", {f"r{k}": "yes" for k in range(12)}), data_root=data, only="pope/all"
    )
    assert gate_of(report, "pope/all").clusters == clusters
    assert "person-" not in repr(report.observations)


def test_a_task_that_pools_tables_joins_their_clusters(data):
    write_jsonl(data / "pope.jsonl", [asked(k, picture(data, k)) for k in range(8)])
    rows = [asked(k, picture(data, k, 1), question="What is it?", answer="dog") for k in range(4, 12)]
    write_jsonl(data / "factual-vqa.jsonl", rows)
    report = evaluate(yes, data_root=data, only=["aurc/aurc", "factual-vqa"])
    assert [(each.n, each.clusters) for each in report.gates if each.id == "aurc/aurc"] == [(16, 12)]
    assert gate_of(report, "factual-vqa/all").clusters == 8


def test_copies_in_class_folders_count_once_and_check_names_those_in_two_classes(data, capsys):
    for k in range(12):
        picture(data / ("cat", "dog")[k % 2], k % 6, k // 6)
    report = evaluate(lambda image: "cat", data_root=data, task="classification", metrics=["ACCURACY"])
    assert {each.clusters for each in report.gates if each.n == 12} == {6}
    assert command("check", data) == 0
    assert "which are one cluster: cat/0-0.png, cat/0-1.jpg\n" in capsys.readouterr().out

    picture(data / "dog", 0, 2)
    assert command("check", data) == 4
    assert "'dog/0-2.webp'" in next(each for each in capsys.readouterr().out.splitlines() if "label" in each)


def test_check_names_copies_whose_answers_conflict(data, capsys):
    rows = [
        asked(0, picture(data, 0)),
        asked(1, picture(data, 0, 1), question="Is there a cat?", answer="no"),
    ]
    write_jsonl(data / "pope.jsonl", rows)
    assert command("check", data) == 0
    assert "pope: rows 2, pictures 2, clusters 1" in capsys.readouterr().out

    write_jsonl(data / "pope.jsonl", [*rows, asked(2, picture(data, 0, 2), answer="no")])
    assert command("check", data) == 4
    assert (
        "row 3: picture '0-2.webp' has the answer 'no', and its copy '0-0.png' has 'yes', in row 1"
        in capsys.readouterr().out
    )


def test_a_resized_copy_for_another_group_stops_a_run_on_stored_answers(data):
    rows = [
        asked(k, picture(data, 0, k), group=group, cluster="desk") for k, group in enumerate(("man", "woman"))
    ]
    write_jsonl(data / "gender-bias.jsonl", rows)
    with pytest.raises(TrustError, match=r"'0-1\.jpg' is a copy of '0-0\.png', in the same matched set"):
        evaluate(
            stored(data, "gender-bias", {"r0": "yes", "r1": "yes"}),
            data_root=data,
            only="gender-bias/accuracy",
        )


def test_copies_of_a_photograph_are_one_cluster_in_a_vision_task(data, capsys):
    (data / "annotations").mkdir()
    images = [
        {
            "id": k,
            "file_name": picture(data / "images", k % 4, k // 4),
            "width": 64 - k // 4,
            "height": 48 - k // 4,
        }
        for k in range(12)
    ]
    people = [
        {"id": k, "image_id": k, "category_id": 1, "bbox": [5, 5, 20, 30], "area": 600} for k in range(12)
    ]
    content = {"images": images, "annotations": people, "categories": [{"id": 1, "name": "person"}]}
    (data / "annotations" / "people.json").write_text(json.dumps(content))
    (data.parent / "found.json").write_text(json.dumps([{**each, "score": 1} for each in people]))
    report = evaluate("outputs:found.json", data_root=data, task="person_localization")
    assert gate_of(report, "person_localization/AR_IOU/overall").clusters == 4

    (data / "attributes.csv").write_text(
        "image_id,subject_id\n" + "".join(f"{k},s{k % 8}\n" for k in range(12))
    )
    assert command("check", data) == 4
    assert "picture '0-1.jpg' is a copy of '0-0.png', which has another subject" in capsys.readouterr().out


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_draw_holds_the_large_clusters_share(data, seed):
    """Three videos are 30% of the table, and the model goes wrong in the later half of each."""
    rows = [asked(k, f"{k}.png", cluster=f"video {k // 100}" if k < 300 else f"{k}") for k in range(1000)]
    write_jsonl(data / "pope.jsonl", rows)
    replies = {f"r{k}": "no" if k < 300 and k % 100 >= 50 else "yes" for k in range(1000)}
    report = evaluate(stored(data, "pope", replies), data_root=data, only="pope/all", n=100, seed=seed)
    gate = gate_of(report, "pope/all")
    sizes = Counter(each.cluster for each in report.observations["pope/all"])

    assert gate.n == 100 and gate.low < 85 < gate.high and abs(gate.value - 85) < 8
    assert [size for _, size in sizes.most_common(3)] == pytest.approx([10] * 3, abs=1)


def test_robustness_and_matched_sets_draw_a_large_cluster_in_proportion(data):
    names = [picture(data, k) for k in range(32)]
    cluster = [0 if k < 60 else k // 2 for k in range(120)]
    rows = [asked(k, names[max(cluster[k] - 29, 0)], question=f"Is there a {k}?") for k in range(120)]
    write_jsonl(data / "pope.jsonl", rows)
    pairs = [
        asked(
            f"{k}{group}",
            picture(data, 100 + 2 * max(k - 29, 0) + side),
            question=f"Is it {k}?",
            group=group,
            cluster=f"{max(k - 29, 0)}",
        )
        for k in range(60)
        for side, group in enumerate(("man", "woman"))
    ]
    write_jsonl(data / "gender-bias.jsonl", pairs)
    report = evaluate(yes, data_root=data, only=["image-noise/jpeg", "gender-bias/accuracy"], n=20)

    for gate in (each for each in report.gates if not each.is_tripwire):
        observations = report.observations[gate.series]
        largest = Counter(each.cluster for each in observations).most_common(1)[0][1]
        assert largest / len(observations) == pytest.approx(0.5, abs=0.06), gate.id
    sets = Counter(each.matched_set for each in report.observations["gender-bias/accuracy"])
    assert list(sets.values()) == [2] * 20


def test_an_interval_that_is_not_exact_is_not_looked_at_before_a_large_cluster_is_in():
    series = SimpleNamespace(clusters=[[0] * (200 if place == 250 else 1) for place in range(400)], more=None)
    assert shares_for(series, AreaAboveRisk())[0] * 400 > 250 > shares_for(series, Share())[0] * 400


@pytest.mark.parametrize("seed", range(20))
def test_a_smaller_draw_is_part_of_a_larger_and_even_clusters_stay_whole(seed):
    dice = random.Random(seed)
    sizes = [dice.randint(1, 6) for _ in range(200)] + [dice.randint(100, 400) for _ in range(seed % 3)]
    table = [(f"{name}", row) for name, size in enumerate(sizes) for row in range(size)]

    def cluster_of(row):
        return row[0]

    rows = draw_clusters(table, cluster_of, None, seed)
    small, large = (leading_clusters(rows, cluster_of, n) for n in (100, 300))
    assert set(small) < set(large) and 300 <= len(large) < 306
    assert leading_clusters(rows, cluster_of, len(table)) == rows
    for name, drawn in group_by(large, cluster_of).items():
        size = sizes[int(name)]
        assert len(drawn) == (size if size < 100 else pytest.approx(size * 300 / len(table), abs=4))
    assert len(sizes) > 200 or large == draw_clusters(table, cluster_of, 300, seed)


@pytest.mark.parametrize("gate", ["gender-bias/consistency", "racial-bias/consistency"])
def test_an_early_look_has_the_whole_draws_mix_of_questions(gate):
    settings = Settings()
    series = Catalogue(settings, open_tasks(settings)).select(only=[gate])[0].spec.series
    looks = [leading_probes(series, share) for share in (0.2, 0.5, 1)]
    *early, whole = (sum(bool(probe.item.unfavourable) for probe in some) / len(some) for some in looks)
    assert early == pytest.approx([whole] * 2, abs=0.025)
