"""A flag that could change nothing is an error. The same setting in a config may serve another run."""

import pytest

from tests.support.data_files import command, write_jsonl, write_pictures
from tests.support.vision import demo_set, stored, true_boxes

MODELS = """
def answer(image, prompt):
    return "Yes", 0.5

def placed(image, prompt, device="cpu"):
    return "Yes"

class Batched:
    def answer_batch(self, questions):
        return ["Yes"] * len(questions)

def find(image):
    return []
"""
POPE, PEOPLE = "--data=data --only=pope", "--data=demo --task=person_localization --n=4"
ANSWERS, BOXES = f"--model=outputs:answers.jsonl {POPE}", f"--model=outputs:model_outputs.json {PEOPLE}"


@pytest.fixture
def run(tmp_path, tmp_path_factory, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # The renderings take most of a run's time.
    monkeypatch.setattr("pytest_trust.report.formats.run_renderings", lambda report: ())
    write_pictures(tmp_path / "data", "a.png")
    row = {"id": 1, "image": "a.png", "question": "Is it?", "answer": "yes", "site": "north"}
    write_jsonl(tmp_path / "data" / "pope.jsonl", [row])
    write_jsonl(tmp_path / "answers.jsonl", [{"id": 1, "text": "Yes"}])
    (tmp_path / "own.py").write_text(MODELS)
    (tmp_path / "demo").symlink_to(demo_set(tmp_path_factory))
    stored(tmp_path, true_boxes(tmp_path / "demo"))

    def run(flags, config="seed = 0"):
        (tmp_path / "trust.toml").write_text(config)
        code = command(*flags.split(), "--config=trust.toml")
        return code, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("flags", "flag", "key"),
    [
        (ANSWERS, "--model-arg=dtype=float16", 'model_args.dtype = "float16"'),
        (ANSWERS, "--model-arg=threshold=0.5", "model_args.threshold = 0.5"),
        (ANSWERS, "--model-arg=confidence=verbal", 'model_args.confidence = "verbal"'),
        (ANSWERS, "--url=http://localhost/v1", 'url = "http://localhost/v1"'),
        (ANSWERS, "--device=cuda", 'device = "cuda"'),
        (BOXES, "--model-arg=batch_size=2", "model_args.batch_size = 2"),
        (BOXES, "--model-arg=threshold=0.5", "model_args.threshold = 0.5"),
        (BOXES, "--model-arg=label=person", 'model_args.label = "person"'),
        (BOXES, "--lang=de", 'lang = "de"'),
        (BOXES, "--weights=fairness=2", "weights.fairness = 2"),
        (f"--model=own.py:answer {POPE}", "--device=cuda", 'device = "cuda"'),
        (f"--model=own.py:answer {POPE}", "--model-arg=batch_size=4", "model_args.batch_size = 4"),
        (f"--model=own.py:Batched {POPE}", "--device=cuda", 'device = "cuda"'),
        (f"--model=own.py:find {PEOPLE}", "--device=cuda", 'device = "cuda"'),
        (f"--model=own.py:find {PEOPLE}", "--model-arg=batch_size=4", "model_args.batch_size = 4"),
        ("--model=own.py:answer --data=data --only=aurc", "--attributes=site", 'attributes = "site"'),
        (f"{ANSWERS} --task=pope,person_localization", "--metrics=AR_IOU", 'metrics = "AR_IOU"'),
    ],
)
def test_refused_as_a_flag_and_passed_over_in_a_config(run, flags, flag, key):
    code, said = run(f"{flags} {flag}")
    assert code == 4
    assert f"{key.split()[0].rpartition('model_args.')[2].partition('.')[0]} would change nothing" in said
    assert run(flags, key)[0] in (0, 1)


def test_a_device_is_refused_for_a_server_and_an_argument_for_an_export(run):
    assert (
        "--device would change nothing"
        in run(f"--model=openai:m --url=http://localhost/v1 {POPE} --device=cuda")[1]
    )
    assert "would change nothing" in run(f"requests --out=job {POPE} --model-arg=detail=low")[1]
    assert (
        "would change nothing" in run(f"requests --out=job {POPE} --openai-batch=m --model-arg=retries=1")[1]
    )


@pytest.mark.parametrize(
    "flags",
    [
        f"{ANSWERS} --device=cpu --cache=off --model-arg=revision=v2",
        f"--model=own.py:placed {POPE} --device=cuda",
        f"--model=own.py:Batched {POPE} --model-arg=batch_size=4",
    ],
)
def test_a_setting_that_acts_is_taken(run, flags):
    assert run(flags)[0] in (0, 1)
