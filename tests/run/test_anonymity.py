"""What a default run writes names nobody who is in the data."""

import pytest
from PIL import Image

from pytest_trust import evaluate
from pytest_trust.data.anonymity import stand_in
from tests.support.data_files import command, write_jsonl, write_pictures


@pytest.mark.parametrize(
    ("table", "arguments"),
    [
        ("pope", ["--model=model.py:answer", "--only=pope"]),
        ("classification", ["--model=model.py:classify", "--task=classification"]),
    ],
)
def test_no_id_name_or_file_name_of_a_subject_is_written(tmp_path, monkeypatch, capsys, table, arguments):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pytest_trust.report.writers.pdf.to_pdf", lambda document: b"")
    (tmp_path / "model.py").write_text(
        "def answer(image, prompt): return 'yes'\ndef classify(image): return 'yes'"
    )
    rows = [
        {
            "image": f"somebody-{row % 6}/{row}.png",
            "subject_id": f"somebody-{row % 6}",
            "employee": f"Somebody {row % 6}",
            "shift": ["day", "night"][row % 2],
            **({"question": "A hat?", "answer": label} if table == "pope" else {"label": label}),
        }
        for row, label in enumerate(["yes"] * 12 + ["no"] * 12)
    ]
    write_pictures(tmp_path / "data", *(row["image"] for row in rows))
    write_jsonl(tmp_path / "data" / f"{table}.jsonl", rows)
    assert command(*arguments, "--data=data", "--cache=out/store", "--model-arg=revision=1", "--out=out") == 1
    files = [path.read_bytes().decode("latin-1") for path in (tmp_path / "out").rglob("*") if path.is_file()]
    written = "".join([*capsys.readouterr(), *files]).lower()
    assert (tmp_path / "out" / "observations.jsonl").read_text().count("\n") >= len(rows)
    assert "somebody" not in written
    assert stand_in("", "somebody-1") not in written


def test_an_error_gives_the_row_of_a_photograph_and_not_its_path(tmp_path):
    assert command("prepare", "--from=fhibe-demo", "--n=4", f"--out={tmp_path}/demo") == 0
    paths = sorted(tmp_path.glob("demo/**/main_*.png"))

    def find(image):
        raise OSError(
            f"cannot read {next(each for each in paths if Image.open(each).tobytes() == image.tobytes())}"
        )

    reasons = " ".join(
        gate.reason for gate in evaluate(find, data_root=tmp_path / "demo", task="face_localization").gates
    )
    assert ".csv, row " in reasons and "cannot read (its file)" in reasons
    assert "main_" not in reasons
