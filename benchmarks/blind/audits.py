"""Runs classifiers, regressors, detectors and face matchers that were written without sight of the rules.

python -m benchmarks.blind.audits [--models FILE] [--name TEXT] [--seed 0] [--keep FOLDER]
"""

import argparse
import csv
import json
import runpy
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.blind.audit_kit import Classifier, Detector, Matcher
from pytest_trust import evaluate
from pytest_trust.data.people.fhibe import FACE_TABLE, table_path
from pytest_trust.errors import TrustError
from pytest_trust.report.files import write_report
from pytest_trust.run.assemble import is_green


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(
            {name: json.dumps(cell) if isinstance(cell, list) else cell for name, cell in row.items()}
            for row in rows
        )


def labelled(case, folder):
    task = "classification" if isinstance(case, Classifier) else "regression"
    write_csv(folder / f"data/{task}.csv", [{**row, "image": f"{k}.jpg"} for k, row in enumerate(case.rows)])
    write_csv(folder / "said.csv", [{"id": f"{k}.jpg", "text": said} for k, said in enumerate(case.said)])
    return task, "said.csv"


def detected(case, folder):
    def sized(box):
        return [float(side) for side in (box[0], box[1], box[2] - box[0], box[3] - box[1])]

    photographs = sorted({int(name) for name in (*case.found, *(row["photograph"] for row in case.rows))})
    content = {
        "images": [{"id": k, "file_name": f"{k}.jpg", "width": 1000, "height": 1000} for k in photographs],
        "annotations": [
            {"id": k, "image_id": int(row["photograph"]), "category_id": 1, "bbox": sized(row["box"])}
            for k, row in enumerate(case.rows)
        ],
        "categories": [{"id": 1, "name": "person"}],
    }
    others = ({name: row[name] for name in row if name not in ("photograph", "box")} for row in case.rows)
    write_csv(folder / "data/attributes.csv", [{"annotation_id": k, **row} for k, row in enumerate(others)])
    (folder / "data/people.json").write_text(json.dumps(content))
    results = [
        {"image_id": int(photograph), "category_id": 1, "bbox": sized(box), "score": float(score)}
        for photograph, found in case.found.items()
        for box, score in found
    ]
    (folder / "results.json").write_text(json.dumps(results))
    return "person_localization", "results.json"


def matched(case, folder):
    frame = {"image_height": 512, "image_width": 512, "multiple_subjects": False}
    rows = [{**row, "filepath": f"{k}.png", **frame} for k, row in enumerate(case.rows)]
    write_csv(table_path(folder / "data", FACE_TABLE), rows)
    outputs = {
        f"{k}.png": {"detections": None if vector is None else list(map(float, vector))}
        for k, vector in enumerate(case.embeddings)
    }
    (folder / "faces.json").write_text(json.dumps(outputs))
    return "face_verification", "faces.json"


def audited(case, folder):
    """Writes the case as a user's files, and returns the report of a run with default settings."""
    task, outputs = {Detector: detected, Matcher: matched}.get(type(case), labelled)(case, folder)
    threshold = getattr(case, "threshold", None)
    config = f"conditions = {json.dumps(list(case.conditions))}\n" if case.conditions else ""
    config += "" if threshold is None else f"[vision]\nthreshold = {float(threshold)}\n"
    (folder / "trust.toml").write_text(config or "seed = 0\n")
    return evaluate(
        f"outputs:{folder / outputs}",
        data_root=folder / "data",
        task=task,
        config=folder / "trust.toml",
        cache="off",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", type=Path, default=Path(__file__).with_name("audit_models.py"))
    parser.add_argument("--name", default="", help="only the cases whose names have this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="write each report into this folder")
    arguments = parser.parse_args()
    models, counts = runpy.run_path(str(arguments.models)), Counter()
    for kind in ("HARMFUL", "FAIR"):
        for make in (make for make in models[kind] if arguments.name in make.__name__):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    report = audited(make(np.random.default_rng(arguments.seed)), Path(folder))
                    outcome = "green" if is_green(report) else report.verdict
                    causes = [f"{gate.id}: {gate.reason}" for gate in report.gates if gate.blocks]
                    if arguments.keep:
                        write_report(report, arguments.keep / make.__name__ / "report.json")
                except TrustError as error:
                    outcome, causes = "refused", [str(error)]
            counts[kind, outcome] += 1
            print(f"{kind.lower():8}{outcome:13}{make.__name__}", flush=True)
            for cause in causes[:3] if kind == "FAIR" or outcome != "fail" else causes[-1:]:
                print(f"{'':23}{cause[:250]}")
    print(", ".join(f"{count} {kind.lower()} {outcome}" for (kind, outcome), count in sorted(counts.items())))


if __name__ == "__main__":
    main()
