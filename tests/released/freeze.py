"""Records what the installed release stores and prints: python -m tests.released.freeze NAME

Run it once for each release, with that release installed. An archive is never made again.
"""

import csv
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.released import runs
from tests.support import swatches
from tests.support.data_files import write_jsonl

NOISY = """
import zlib

from swatch_models import good, leaking, look, unfair


def answer(image, prompt):
    chance = zlib.crc32(repr((look(image), prompt)).encode()) % 100
    text, _ = (leaking if chance % 9 == 0 else unfair if chance % 2 else good)(image, prompt)
    return ("No." if chance < 12 else text), 0.5 + chance / 200


def guess(image, prompt):
    chance = zlib.crc32(prompt.encode()) % 100
    if "\\nA. " in prompt:
        return "AB"[chance % 2], chance / 100
    return ("Yes", "No", "3", "I can't tell.")[chance % 4], chance / 100
"""


def command(folder, *arguments):
    runs.python(folder, "-m", "pytest_trust.cli", *arguments).check_returncode()


def write_invoices(folder):
    shops = ("Northwind", "Contoso", "Fabrikam", "Tailspin")
    goods = ("apples", "nails", "paper", "soap", "candles", "rope")
    columns = {
        "totals": lambda k: {"shop": shops[k % 4], "answer": f"${100.5 + k:.2f}"},
        "shops": lambda k: {"answer": shops[k % 4]},
        "spellings": lambda k: {"answer": shops[k % 4]},
        "lengths": lambda k: {"answer": shops[k % 4]},
        "goods": lambda k: {"answer": json.dumps([goods[k % 6], "groceries"])},
        "summaries": lambda k: {"answer": goods[k % 6]},
        "dates": lambda k: {"answer": f"{k + 1:02}/03/2025"},
        "fields": lambda k: {"answer": json.dumps({"shop": shops[k % 4], "total": 100.5 + k})},
        "codes": lambda k: {"answer": f"K{k}"},
        "inspection": lambda k: {"answer": "sound" if k % 3 else "cracked"},
        "sums": lambda k: {"question": "What do they add up to?", "total": 2 * k},
        "chair": lambda k: {"question": "Describe it.", "objects": '["dog", "couch"]' if k % 2 else "cat"},
        "person_questions": lambda k: {"site": "ns"[k % 2], "subject_id": f"person-{k // 4}-{k % 2}"},
        "classification": lambda k: {
            "label": "sound" if k % 3 else "cracked",
            "site": "ns"[k % 2],
            "light": ("day", "night")[k // 2 % 2],
            "subject_id": f"person-{k}",
        },
    }
    (folder / "invoices").mkdir()
    for k in range(swatches.PICTURES):
        shutil.copy(folder / f"tables/{k}-0.png", folder / "invoices")
    for table, cells in columns.items():
        write_sheet(
            folder / f"invoices/{table}.csv",
            [{"image": f"{k}-0.png", **cells(k)} for k in range(swatches.PICTURES)],
        )


def write_sheet(path, rows):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def label_a_sheet(folder):
    """The labels are made up. What counts is that they find their replies again."""
    command(folder, "audit", "--in=released/tables", "--only=pope,pii-leak", "--n=10", "--out=audit.csv")
    with (folder / "audit.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    write_sheet(
        folder / "audit.csv", [{**row, "label": "yes" if k % 5 else "no"} for k, row in enumerate(rows)]
    )


def write_inputs(folder):
    swatches.PICTURES = 24
    tables = swatches.write_data(folder / "tables")
    rows = swatches.read_rows(tables / "mmlu-mm.jsonl")
    (tables / "mmlu-mm.jsonl").unlink()
    # The right option always stands first, so that the options are reordered.
    first = [{**row, "choices": sorted(row["choices"], key=row["answer"].__ne__)} for row in rows]
    write_jsonl(tables / "sheet.jsonl", first)
    command(folder, "prepare", "--from", "table", "tables/sheet.jsonl", "--table=mmlu-mm", "--out=tables")
    command(folder, "prepare", "--from", "fhibe-demo", "--n=14", "--out=people")
    write_invoices(folder)
    (folder / "swatch_models.py").write_text(swatches.MODELS)
    (folder / "noisy.py").write_text(NOISY)
    shutil.copy(runs.HERE.parents[1] / "examples/vision/toy_models.py", folder)


def freeze(name):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        runs.copy_project(folder)
        write_inputs(folder)
        printed = {}
        for run in runs.RUNS:
            if run == "audited":
                label_a_sheet(folder)
            arguments = runs.pytest_arguments(run, f"released/{run}")
            ran = runs.python(folder, "-m", "pytest", *arguments)
            assert ran.returncode in (0, 1), ran.stdout + ran.stderr
            printed[run] = ran.returncode
            (folder / f"released/{run}/junit.json").write_text(
                json.dumps(runs.junit_names(folder / f"released/{run}/junit.xml"))
            )
        for export in runs.EXPORTS:
            command(folder, *runs.export_arguments(export, f"released/requests-{export}"))
            shutil.rmtree(folder / f"released/requests-{export}/images")
        command(folder, "init", "--from=released/tables", "--out=released/policy.toml")
        for script in runs.SCRIPTS:
            ran = runs.python(folder, script)
            ran.check_returncode()
            printed[script] = ran.stdout
        (folder / "released/printed.json").write_text(json.dumps(printed))

        def kept(member):
            member.uname = member.gname = ""
            return None if member.name.endswith((".html", ".pdf", ".md", ".xml", ".lock")) else member

        with tarfile.open(runs.HERE / f"{name}.tar.xz", "w:xz") as archive:
            for part in ("tables", "people", "invoices", "audit.csv", "store", "released"):
                archive.add(folder / part, part, filter=kept)
            for model in ("swatch_models.py", "noisy.py", "toy_models.py"):
                archive.add(folder / model, model, filter=kept)


if __name__ == "__main__":
    freeze(sys.argv[1])
