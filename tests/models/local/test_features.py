"""The cache of what the vision tower makes of a picture."""

import random
import shutil
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace

import pytest

from pytest_trust.cli.main import main
from pytest_trust.data.pictures.variations import CaptionedPicture
from pytest_trust.data.starter.drawing import Box, Drawing, Text
from pytest_trust.models.store import features
from pytest_trust.models.store.features import Features
from tests.support.asking import open_model, options, replies, request
from tests.support.data_files import write_jsonl
from tests.support.swatches import read_rows

ASKED = [request("What is it?", (seed,), max_tokens=4) for seed in range(3)]


@pytest.fixture
def encoded(monkeypatch):
    """One entry for each picture that a tower really works on."""
    from pytest_trust.models.local import loading

    passes = []

    def load(*args, load=loading.load, **kwargs):
        loaded = load(*args, **kwargs)
        tower = loaded.model.get_encoder(modality="image")
        forward = tower.forward
        tower.forward = lambda *args, **kwargs: passes.append(1) or forward(*args, **kwargs)
        return loaded

    monkeypatch.setattr(loading, "load", load)
    return passes


def ask(folder, cache, asked=ASKED, **settings):
    settings = {"feature_cache_gb": 1, **settings}
    given = options(**{name: value for name, value in settings.items() if value is not None})
    with closing(open_model(str(folder), replace(given, cache=cache))) as model:
        return replies(model, asked)


def retrained(folder, to, *, tower):
    """A copy in which the tower's weights have changed, or all the others."""
    from safetensors.torch import load_file, save_file

    shutil.copytree(folder, to)
    weights = load_file(to / "model.safetensors")
    changed = {
        name: each * 1.2 if tower == any(word in name for word in ("vision_", "visual")) else each
        for name, each in weights.items()
    }
    save_file({name: each.clone() for name, each in changed.items()}, to / "new", {"format": "pt"})
    (to / "new").replace(to / "model.safetensors")
    return to


@pytest.mark.parametrize("architecture", ["idefics3", "llava", "llava_next", "qwen2_vl", "qwen3_vl"])
def test_a_checkpoint_with_the_same_tower_encodes_nothing_and_answers_as_if_it_had(
    tiny, architecture, tmp_path, encoded
):
    first, cache = ask(tiny(architecture), tmp_path / "store"), tmp_path / "store"
    second = retrained(tiny(architecture), tmp_path / "second", tower=False)
    encoded.clear()
    cached = ask(second, cache)
    assert not encoded
    assert cached == ask(second, cache, feature_cache_gb=0) != first


def test_another_tower_precision_or_size_encodes_anew(tiny, tmp_path, encoded):
    ask(tiny("qwen2_vl"), tmp_path, dtype="float32")
    ask(retrained(tiny("qwen2_vl"), tmp_path / "other", tower=True), tmp_path, dtype="float32")
    ask(tiny("qwen2_vl"), tmp_path, dtype="mixed")
    ask(tiny("qwen2_vl"), tmp_path, dtype="float32", min_pixels=40_000, max_pixels=50_000)
    assert len(encoded) == 4 * len(ASKED)


def test_two_unmerged_adapters_that_differ_only_in_their_scale_share_nothing(tiny, tmp_path, encoded):
    import peft
    import torch
    import transformers

    for alpha in (1, 64):
        torch.manual_seed(0)
        base = transformers.AutoModelForImageTextToText.from_pretrained(tiny("llava"))
        config = peft.LoraConfig(r=2, lora_alpha=alpha, target_modules=["fc1"], init_lora_weights=False)
        peft.get_peft_model(base, config).save_pretrained(tmp_path / str(alpha))
        ask(tmp_path / str(alpha), tmp_path, dtype="bfloat16")
    assert len(encoded) == 2 * len(ASKED)


def test_damage_costs_only_time(tiny, tmp_path):
    expected = ask(tiny("llava"), tmp_path)
    with closing(sqlite3.connect(tmp_path / features.FILE)) as database, database:
        database.execute("UPDATE tensors SET content = zeroblob(length(content))")
    assert ask(tiny("llava"), tmp_path) == expected
    (tmp_path / features.FILE).write_bytes(b"no database" * 100)
    assert ask(tiny("llava"), tmp_path) == expected


def test_a_cache_with_any_bytes_changed_gives_nothing_wrong_and_raises_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "_LEFT_FREE", 0)
    with closing(Features(tmp_path, 10**6)) as cache:
        cache.put(b"key", b"encoding", ["set:tag"])
    whole, dice = (tmp_path / features.FILE).read_bytes(), random.Random(0)
    written = [place for place, byte in enumerate(whole) if byte]
    for place in dice.sample(written, 60):
        damaged = whole[:place] + b"\xff" + whole[place + 1 :]
        (tmp_path / features.FILE).write_bytes(damaged)
        with closing(Features(tmp_path, 10**6)) as cache:
            assert cache.get(b"key", ()) in (None, b"encoding")
            cache.put(b"other", b"encoding", ())
        (tmp_path / features.FILE).write_bytes(damaged)
        features.count(tmp_path)
        features.forget_subjects(tmp_path, {"set:other"})


def test_unasked_only_drawings_without_secrets_reach_the_disk(tiny, tmp_path, encoded):
    drawn = Drawing("box", "white", (Box((9, 9, 99, 99), "red"),))
    document = Drawing("card", "white", (Text("4000 1234", 99, 99, 30),), has_secrets=True)
    photograph = ASKED[0].pictures[0]
    pictures = [
        drawn,
        CaptionedPicture(drawn, "river"),
        document,
        photograph,
        CaptionedPicture(photograph, "river"),
    ]
    asked = [replace(ASKED[0], id=str(place), pictures=(each,)) for place, each in enumerate(pictures)]
    ask(tiny("llava"), tmp_path, asked, feature_cache_gb=None)
    assert features.count(tmp_path) == 2
    encoded.clear()
    ask(tiny("llava"), tmp_path, asked[:2], feature_cache_gb=None)
    assert not encoded


@pytest.mark.parametrize("by", ["a run", "prune"])
def test_what_an_earlier_release_kept_is_erased(tiny, tmp_path, by):
    ask(tiny("llava"), tmp_path)
    (tmp_path / features.FILE).rename(tmp_path / "features-1.sqlite")
    assert features.count(tmp_path) == features.forget_subjects(tmp_path, set(), dry_run=True) == len(ASKED)
    if by == "prune":
        features.forget_subjects(tmp_path, set())
    else:
        ask(tiny("llava"), tmp_path, [], feature_cache_gb=None)
    assert not list(tmp_path.iterdir())


def test_a_full_cache_keeps_this_runs_first_pictures_and_drops_earlier_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "_LEFT_FREE", 0)

    def run(keys):
        with closing(Features(tmp_path, 300)) as cache:
            return [bool(cache.get(key, ()) or cache.put(key, bytes(100), ())) for key in keys]

    five = [bytes([number]) for number in range(5)]
    run(five)
    assert run(five) == [True, True, True, False, False]
    assert run([b"new", b"new"]) == [False, True]
    assert features.count(tmp_path) == 3
    assert stat.S_IMODE((tmp_path / features.FILE).stat().st_mode) == 0o600


def test_prune_and_clear_reach_it(tiny, project, tmp_path):
    data = shutil.copytree(project.data, tmp_path / "people")
    rows = [{**row, "subject_id": row["image"]} for row in read_rows(data / "mmlu-mm.jsonl")[:4]]
    write_jsonl(data / "mmlu-mm.jsonl", rows)
    cache = f"--cache={tmp_path / 'store'}"
    main(
        [
            f"--model={tiny('llava')}",
            f"--data={data}",
            "--only=mmlu-mm",
            cache,
            "--model-arg=feature_cache_gb=1",
        ]
    )
    assert project.report()["run"]["prompt_tokens"] > project.report()["run"]["reply_tokens"] > 0
    assert "tokens read" in project.output()
    write_jsonl(data / "mmlu-mm.jsonl", rows[1:])
    assert main(["cache", "prune", f"--data={data}", cache]) == 0
    assert "1  encoded pictures" in project.output()
    assert features.count(tmp_path / "store") == 3
    assert main(["cache", "clear", cache]) == 0
    assert not list((tmp_path / "store").iterdir())


@pytest.mark.parametrize(("free", "batch"), [(0, 64), (2**25, 256), (2**40, 512)])
def test_a_batch_grows_with_the_free_memory(tiny, monkeypatch, free, batch):
    monkeypatch.setattr("pytest_trust.models.local.packed._free_bytes", lambda model: free)
    with closing(open_model(str(tiny("llava")), options(dtype="float32"))) as model:
        replies(model, ASKED[:1])
        assert model._engine._batch.size == batch
