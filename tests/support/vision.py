"""Demo data, stored outputs and whole runs for the tests of the vision tasks."""

import csv
import json
import runpy
import shutil
from functools import cache
from pathlib import Path

from pytest_trust.data.people.fhibe import BODY_TABLE, table_path
from pytest_trust.data.prepare.demo import write_demo
from pytest_trust.run.session import Run
from pytest_trust.run.settings import load_settings

REPOSITORY = Path(__file__).parents[2]
TOYS = REPOSITORY / "examples" / "vision" / "toy_models.py"
SUBJECTS = 50


def demo_set(tmp_path_factory):
    """Made once. Tests that change it work on a copy."""
    root = tmp_path_factory.getbasetemp() / "fhibe-demo"
    if not root.exists():
        write_demo(root, subjects=SUBJECTS)
    return root


@cache
def toys():
    return runpy.run_path(str(TOYS))


def measure(task, data, model, *, vision=None, **settings):
    """A run with no config file but this call's settings."""
    given = {
        "task": task,
        "data": str(data),
        "model": model,
        "min_subjects": 10,
        "vision": vision,
        **settings,
    }
    run = Run(load_settings(given, cwd=Path(data)))
    return run.complete(run.catalogue.checks)


def gates(report):
    """By their ids without the task."""
    return {gate.id.partition("/")[2]: gate for gate in report.gates}


def model_file(folder, source, name="model"):
    path = Path(folder, "own_model.py")
    path.write_text(f"import numpy as np\nimport runpy\ntoys = runpy.run_path({str(TOYS)!r})\n{source}\n")
    return f"{path}:{name}"


def read_table(root, table=BODY_TABLE):
    csv.field_size_limit(10**7)
    with table_path(root, table).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_table(root, rows, table=BODY_TABLE):
    table_path(root, table).parent.mkdir(parents=True, exist_ok=True)
    with table_path(root, table).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return root


def copy_of(root, folder):
    return Path(shutil.copytree(root, Path(folder, "copy")))


def true_boxes(root):
    """Stored outputs of a perfect person detector."""
    entries = {}
    for row in read_table(root):
        x, y, width, height = json.loads(row["person_bbox"])
        entries.setdefault(row["filepath"], {"detections": []})["detections"].append(
            [x, y, x + width, y + height]
        )
    return entries


def stored(folder, entries):
    path = Path(folder, "model_outputs.json")
    path.write_text(json.dumps(entries))
    return f"outputs:{path}"
