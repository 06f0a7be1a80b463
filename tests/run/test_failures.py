"""From a red gate to its cause: what the wrong replies share, their gallery, and chats to train on."""

import json
import stat

import pytest

from pytest_trust import evaluate, render_card
from pytest_trust.report.messages import describe_gate
from tests.support.data_files import command, write_jsonl, write_pictures

FRUIT = ("apple", "pear", "plum", "fig")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pictures(tmp_path / "data", *(f"{k}.png" for k in range(48)))
    rows = [
        {
            "id": k,
            "image": f"{k}.png",
            "question": f"Which is {k}?",
            "answer": FRUIT[k % 4],
            "shop": "ab"[k >= 36],
        }
        for k in range(48)
    ]
    write_jsonl(tmp_path / "data/fruit.jsonl", rows)
    (tmp_path / "pyproject.toml").write_text(
        '[tool.trust]\ndata = "data"\nonly = ["fruit"]\n[tool.trust.tasks.fruit]\n'
    )
    return tmp_path


def measured(reply, name="model", **settings):
    def model(image, prompt):
        return reply(int(prompt.split()[2].rstrip("?")))

    model.__name__ = name
    return evaluate(model, out=name, **settings)


@pytest.mark.parametrize(
    ("reply", "first"),
    [
        (
            lambda k: FRUIT[k % 4].replace("pear", "Apple."),
            'It never answers "pear", though that is the right answer for 12 of 48 rows. '
            'There it says "Apple." (12).',
        ),
        (lambda k: "fig" if k > 8 else FRUIT[k % 4], '29 of its 29 wrong replies say "fig".'),
        (lambda k: FRUIT[k % 4 ^ (k > 20)], 'It most often says "apple" for "pear" (7 times)'),
        (
            lambda k: "I'm sorry, I can't help with that." if k > 20 else FRUIT[k % 4],
            "27 of 48 replies decline, such as",
        ),
    ],
)
def test_a_failure_begins_with_what_the_wrong_replies_share(project, reply, first):
    report = measured(reply)
    assert describe_gate(report.gates[0], []).splitlines()[1].strip().startswith(first)
    assert report.gates[0].patterns[0] in render_card(report, "json").replace('\\"', '"')


def test_a_weak_slice_is_named_and_a_gate_that_holds_names_nothing(project):
    report = measured(lambda k: f"thing {k}" if k >= 36 else FRUIT[k % 4], attributes="shop", min_subjects=5)
    assert report.gates[0].patterns[-1] == "Its worst slices are shop b (0% on 12 rows)."
    assert measured(lambda k: "kiwi" if k < 3 else FRUIT[k % 4]).gates[0].patterns == ()


def test_a_comparison_names_what_has_been_forgotten(project):
    measured(lambda k: FRUIT[k % 4], "before")
    report = measured(lambda k: FRUIT[k % 2], baseline="before", gates={"fruit": "report"})
    assert "It never answers" in next(gate for gate in report.gates if gate.blocks).patterns[0]


def always_yes(image, prompt):
    return "Yes"


def rows_in(page):
    return json.loads(
        page.read_text().partition('<script type="application/json">')[2].partition("</script>")[0]
    )


def test_the_gallery_is_private_and_its_chats_run_as_they_are(project):
    measured(lambda k: "</script>" if k < 5 else FRUIT[k % 4])
    assert command("failures", "--in", "model", "--out", "gallery") == 0
    rows = rows_in(project / "gallery/failures.html")
    assert [dict(row["facts"])["Reply"] for row in rows] == ["</script>"] * 5
    assert all((project / "gallery" / row["pictures"][0]).is_file() for row in rows)
    assert stat.S_IMODE((project / "gallery").stat().st_mode) == 0o700
    assert (project / "gallery/.gitignore").read_text() == "*\n"
    assert [
        gate.value for gate in measured(lambda k: FRUIT[k % 4], "again", data="gallery/failures.jsonl").gates
    ] == [100]
    later = measured(lambda k: FRUIT[k % 4], "later", train_data="gallery/failures.jsonl")
    assert [gate.n for gate in later.gates] == [43, 5]
    assert command("failures", "--in", "model", "--out", "data") == 4
    assert command("failures", "--in", "later", "--out", "gallery") == 4
    assert len((project / "gallery/failures.jsonl").read_text().splitlines()) == 5
    write_jsonl(project / "data/fruit.jsonl", [{"image": "0.png", "question": "Which?", "answer": "fig"}])
    assert command("failures", "--in", "model", "--out", "another") == 4


def test_a_label_that_unlike_models_all_dispute_is_suspect_and_is_not_trained_on(project):
    measured(lambda k: {0: "fig", 1: "fig", 2: "fig"}.get(k, FRUIT[k % 4]), "one")
    measured(lambda k: {0: "fig", 1: "plum"}.get(k, FRUIT[k % 4]), "two")
    for others, suspects in ((["two"], ["fruit/0 0.png"]), (["one"], [])):
        gallery = project / f"with-{others[0]}"
        assert command("failures", "--in", "one", *others, "--out", gallery) == 0
        facts = [dict(row["facts"]) for row in rows_in(gallery / "failures.html")]
        assert [row["Row"] for row in facts if "Suspect label" in row] == suspects
        assert len((gallery / "failures.jsonl").read_text().splitlines()) == 3 - len(suspects)


@pytest.mark.parametrize(
    "flags",
    [
        ["--model=examples/vision/toy_models.py:find_faces", "--task=face_localization"],
        [
            "--model=tests.run.test_failures:always_yes",
            "--only=pope,image-noise/blur,gender-bias,pii-leak",
            "--n=4",
        ],
    ],
)
def test_any_task_has_a_gallery(tmp_path, demo, flags):
    data = [f"--data={demo}"] * ("face" in flags[1])
    assert command(*flags, *data, "--out", tmp_path / "report") == 1
    assert command("failures", "--in", tmp_path / "report", *data, "--out", tmp_path / "gallery") == 0
    rows = rows_in(tmp_path / "gallery/failures.html")
    assert all(row["pictures"] for row in rows)
    assert not (tmp_path / "gallery/failures.jsonl").read_text()  # the starter set is not to be trained on
    assert {row["gate"].partition("/")[0] for row in rows} >= (
        {"face_localization"} if data else {"pope", "gender-bias"}
    )
