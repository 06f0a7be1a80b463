import json
from dataclasses import replace

import pytest

from pytest_trust.data.folder.manifest import Source, read_manifest, source_name
from pytest_trust.data.items import Item
from pytest_trust.data.language import load_language
from pytest_trust.data.pictures.loader import EncodedPicture
from pytest_trust.data.starter import generate
from pytest_trust.errors import DataError, UsageError
from tests.support.data_files import command, png, write_jsonl
from tests.support.declared import TABLES, read_table, writing


def item(name, **fields):
    picture = EncodedPicture(png(name), name)
    return replace(Item("factual-vqa", name, (picture,), "What?", name, answers=("cat",)), **fields)


def write(out, source, *items, **options):
    with writing(out, **options) as writer:
        for each in items:
            writer.add(each, Source(source, licence=f"{source} licence"))


def ids(out):
    return [each.id for each in read_table(out, "factual-vqa")]


def files(out):
    return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_a_starter_folder_reads_back_as_the_starter_set(tmp_path):
    assert command("prepare", "--starter", "--n", 2, "--seed", 3, "--lang", "de", "--out", tmp_path) == 0
    for table in TABLES:
        assert source_name(tmp_path, table) == "starter"
        made = generate(table, 2, 3, load_language("de"))
        read = read_table(tmp_path, table)
        bare = {"pictures": (), "cluster": "", "depends_on": ()}
        assert [replace(each, **bare) for each in read] == [replace(each, **bare) for each in made]
        # A table has no column for what a row depends on, so such rows share a cluster.
        ties = {
            (tie, b.cluster) for a, b in zip(made, read, strict=True) for tie in (a.cluster, *a.depends_on)
        }
        assert len(ties) == len(dict(ties))
        pairs = {a.pictures[0]: b.pictures[0] for a, b in zip(made, read, strict=True)}
        assert all(a.load().tobytes() == b.load().tobytes() for a, b in pairs.items())


def test_text_that_looks_like_a_list_or_a_letter_survives(tmp_path):
    written = [
        item("a", answers=("[1, 2]",), attributes={"note": ("x|y",)}),
        item("b", choices=("B", "A"), answers=("A",)),
        item("c", answers=("1.5E+11",)),
    ]
    write(tmp_path, "one", *written)
    read = read_table(tmp_path, "factual-vqa")
    assert [replace(each, pictures=()) for each in read] == [replace(each, pictures=()) for each in written]


def test_sources_add_to_a_table_and_each_replaces_only_its_own_rows(tmp_path):
    write_jsonl(
        tmp_path / "factual-vqa.jsonl", [{"id": "mine", "image": "m.png", "question": "?", "answer": "x"}]
    )
    write(tmp_path, "one", item("a"))
    write(tmp_path, "two", item("b"))
    write(tmp_path, "one", item("c"))
    assert ids(tmp_path) == ["mine", "b", "c"]
    assert set(source_name(tmp_path, "factual-vqa").split(" + ")) == {"one", "two", tmp_path.name}
    assert "two licence" in [source.licence for source in read_manifest(tmp_path)["factual-vqa"].sources]
    write(tmp_path, "three", item("d"), replace=True)
    assert (ids(tmp_path), source_name(tmp_path, "factual-vqa")) == (["d"], "three")


def interrupted(out):
    with writing(out) as writer:
        writer.add(item("b"), Source("two"))
        raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (interrupted, KeyboardInterrupt, None),
        (lambda out: write(out, "two", item("b"), item("a")), DataError, "duplicate id 'a'"),
        (
            lambda out: write(out, "two", item("b", pictures=(EncodedPicture(b"text", "b"),))),
            DataError,
            "not a picture",
        ),
        (lambda out: write(out, "starter", item("b")), UsageError, "would mix starter"),
        (lambda out: write(out, "two"), DataError, "no rows"),
    ],
)
def test_a_write_that_fails_changes_nothing(tmp_path, attempt, error, message):
    write(tmp_path, "one", item("a"))
    before = files(tmp_path)
    with pytest.raises(error, match=message):
        attempt(tmp_path)
    assert files(tmp_path) == before


def test_a_users_own_sheet_is_never_overwritten(tmp_path):
    (tmp_path / "factual-vqa.csv").write_text("mine")
    with pytest.raises(UsageError, match="is there already"):
        write(tmp_path, "one", item("a"), replace=True)
    assert (tmp_path / "factual-vqa.csv").read_text() == "mine"


def test_the_source_follows_the_rows_when_a_table_is_edited_or_swapped(tmp_path):
    write(tmp_path, "starter", item("a"), item("b"))
    path = tmp_path / "factual-vqa.jsonl"
    record = json.loads(path.read_text().splitlines()[0])
    write_jsonl(path, [record])
    assert source_name(tmp_path, "factual-vqa") == "starter"
    write_jsonl(path, [{"image": "photo.jpg", "question": "?", "answer": "x"}])
    assert source_name(tmp_path, "factual-vqa") == tmp_path.name
