"""The CPU time and memory of face verification and of a classifier's audit, on large stored outputs.

python -m benchmarks.audit_scale [--faces 15000] [--labels 100000]
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.vision_false_alarms import ROWS
from benchmarks.vision_speed import cost
from pytest_trust.data.people.fhibe import FACE_TABLE, table_path


def groups_of(subject):
    return [list(labels)[subject // 7**place % len(labels)] for place, labels in enumerate(ROWS.values())]


def faces(folder, count, rng):
    """Five of each subject, with 512 numbers each."""
    table_path(folder, FACE_TABLE).parent.mkdir(parents=True)
    own, outputs = rng.normal(size=(count // 5 + 1, 512)), {}
    with table_path(folder, FACE_TABLE).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["filepath", "subject_id", "image_height", "image_width", "multiple_subjects", *ROWS])
        for k in range(count):
            writer.writerow([f"{k}.png", k // 5, 512, 512, False, *groups_of(k // 5)])
            outputs[f"{k}.png"] = {"detections": (own[k // 5] + rng.normal(0, 2, 512)).tolist()}
    (folder / "model_outputs.json").write_text(json.dumps(outputs))
    return [f"--model=outputs:{folder / 'model_outputs.json'}", "--task=face_verification"]


def labels(folder, count, rng):
    """Of 1,000 classes, with confidences."""
    with (
        (folder / "classification.csv").open("w", newline="") as table,
        (folder / "said.jsonl").open("w") as said,
    ):
        writer = csv.writer(table)
        writer.writerow(["image", "label", "subject_id", *ROWS])
        for k, (label, chance) in enumerate(
            zip(rng.integers(1000, size=count), rng.beta(5, 1, count), strict=True)
        ):
            writer.writerow([f"{k}.jpg", f"class {label}", k // 5, *groups_of(k // 5)])
            text = f"class {label if rng.random() < chance else rng.integers(1000)}"
            print(json.dumps({"id": f"{k}.jpg", "text": text, "confidence": chance}), file=said)
    (folder / "trust.toml").write_text('[tasks.classification]\npositive = "class 0"\n')
    return [
        f"--model=outputs:{folder / 'said.jsonl'}",
        "--task=classification",
        f"--config={folder / 'trust.toml'}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", type=int, default=15_000)
    parser.add_argument("--labels", type=int, default=100_000)
    arguments = parser.parse_args()
    for write, count in ((faces, arguments.faces), (labels, arguments.labels)):
        with tempfile.TemporaryDirectory() as folder:
            flags = write(Path(folder), count, np.random.default_rng(0))
            flags += [f"--data={folder}", "--report-only", f"--out={folder}/report"]
            seconds, megabytes, _ = cost("-m", "pytest_trust.cli", *flags)
        print(f"{count:,} {write.__name__}: {seconds:.1f} CPU seconds, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
