"""Records what the installed release stores and prints: python -m tests.released.freeze NAME

Run it once for each release, with that release installed. An archive is never made again.
"""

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
            arguments = runs.pytest_arguments(run, f"released/{run}")
            printed[run] = runs.python(folder, "-m", "pytest", *arguments).returncode
            (folder / f"released/{run}/junit.json").write_text(
                json.dumps(runs.junit_names(folder / f"released/{run}/junit.xml"))
            )
        for export in runs.EXPORTS:
            command(folder, *runs.export_arguments(export, f"released/requests-{export}"))
            shutil.rmtree(folder / f"released/requests-{export}/images")
        for script in runs.SCRIPTS:
            ran = runs.python(folder, script)
            ran.check_returncode()
            printed[script] = ran.stdout
        (folder / "released/printed.json").write_text(json.dumps(printed))

        def kept(member):
            member.uname = member.gname = ""
            return None if member.name.endswith((".html", ".pdf", ".md", ".xml", ".lock")) else member

        with tarfile.open(runs.HERE / f"{name}.tar.xz", "w:xz") as archive:
            for part in ("tables", "people", "store", "released"):
                archive.add(folder / part, part, filter=kept)
            for model in ("swatch_models.py", "noisy.py", "toy_models.py"):
                archive.add(folder / model, model, filter=kept)


if __name__ == "__main__":
    freeze(sys.argv[1])
