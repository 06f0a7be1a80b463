"""The CPU time and memory of three vision tasks on stored outputs, against reading their table with pandas.

    python benchmarks/vision_speed.py [--rows 10000]
    python benchmarks/vision_speed.py --data FHIBE_ROOT --results RESULTS_ROOT

A task's time is that of the whole trust-eval command: start-up, scoring, statistics, cards and the PDF.
The first ratio is to a script that imports pandas and reads the table, the second to the call alone.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from pytest_trust.data.people.fhibe import BODY_TABLE, table_path
from pytest_trust.data.people.labels import SIGMAS, SKIN_LABELS
from pytest_trust.data.people.masks import FilledPolygons

TASKS = ("person_localization", "keypoint_estimation", "person_parsing")
WIDTH, HEIGHT, POLYGONS, VERTICES, KEYPOINTS = 1536, 2048, 12, 40, 29
READ = """
import sys, time, pandas
start = time.process_time()
pandas.read_csv(sys.argv[1])
print(time.process_time() - start)
"""


def person(rng):
    """Cells as large as FHIBE's, and a prediction for each task."""
    size = np.array([0.43, 1]) * rng.uniform(1200, 1800)
    corner = rng.uniform(0, [WIDTH, HEIGHT] - size)
    turns = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    circle = np.stack([np.cos(turns), np.sin(turns)], axis=1)
    ovals = corner + size * (rng.uniform(0.2, 0.8, (POLYGONS, 1, 2)) + 0.2 * circle)
    points = corner + size * rng.random((KEYPOINTS, 2))
    names = [*SIGMAS, *(f"Other {index}" for index in range(KEYPOINTS - len(SIGMAS)))]
    cells = {
        "person_bbox": [*corner.tolist(), *size.tolist()],
        "face_bbox": [*corner.tolist(), *(size / 5).tolist()],
        "keypoints": {f"{i}. {name}": [*points[i].tolist(), 1] for i, name in enumerate(names)},
        "segments": [
            {"class_name": "0. Face skin", "num": number, "polygon": [{"x": x, "y": y} for x, y in oval]}
            for number, oval in enumerate(ovals.tolist(), 1)
        ],
    }
    slip = rng.normal(0, 25, 2)
    mask = FilledPolygons(
        (ovals + slip).astype(np.int32).reshape(-1, 2), [VERTICES] * POLYGONS, HEIGHT, WIDTH
    )
    box = np.concatenate([corner + slip, corner + size + slip]).tolist()
    return cells, (box, (points[: len(SIGMAS)] + slip).tolist(), mask.rle)


def generate(data, results, rows):
    rng, outputs = np.random.default_rng(0), {task: {} for task in TASKS}
    table_path(data, BODY_TABLE).parent.mkdir(parents=True)
    with table_path(data, BODY_TABLE).open("w", newline="") as file:
        writer = csv.writer(file)
        for row in range(rows):
            subject, key = int(rng.integers(rows // 5)), f"data/raw/main_{row}.png"
            cells, predictions = person(rng)
            cells |= {"filepath": key, "subject_id": subject, "image_width": WIDTH, "image_height": HEIGHT}
            cells |= {
                "pronoun": [("0. She/her/hers", "1. He/him/his")[subject % 2]],
                "age": 18 + subject % 53,
            }
            cells |= {"ancestry": [("0. Africa", "6. Americas", "11. Asia", "17. Europe")[subject // 7 % 4]]}
            cells |= {"apparent_skin_color": list(SKIN_LABELS)[subject // 11 % 6]}
            writer.writerows([cells, cells.values()] if row == 0 else [cells.values()])
            for task, prediction in zip(TASKS, predictions, strict=True):
                outputs[task][key] = {"detections": [prediction]}
    for task, entries in outputs.items():
        folder = results / task / BODY_TABLE / "simulated"
        folder.mkdir(parents=True)
        (folder / "model_outputs.json").write_text(json.dumps(entries))


def cost(*arguments):
    """CPU seconds, peak megabytes and the output of one Python process."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(output.decode())
    return (
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
        output,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--data", type=Path, help="a data set's root, in place of a generated one")
    parser.add_argument("--results", type=Path, help="with --data: holds <task>/fhibe_downsampled/<model>/")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    arguments = parser.parse_args()
    if bool(arguments.data) != bool(arguments.results):
        parser.error("--data and --results go together")
    with tempfile.TemporaryDirectory() as scratch:
        data, results = arguments.data or Path(scratch, "data"), arguments.results or Path(scratch, "results")
        if not arguments.data:
            generate(data, results, arguments.rows)
        table = table_path(data, BODY_TABLE)
        readings = [cost("-c", READ, table) for _ in range(arguments.repeats)]
        script, call = min(readings)[0], min(float(output) for _, _, output in readings)
        print(f"read_csv of {table.stat().st_size / 1e6:.0f} MB: script {script:.2f} s, call {call:.2f} s")
        for task in TASKS:
            outputs = next(results.glob(f"{task}/{BODY_TABLE}/*/model_outputs.json"))
            command = [
                "-m",
                "pytest_trust.cli",
                f"--model=outputs:{outputs}",
                f"--task={task}",
                f"--data={data}",
            ]
            command += ["--report-only", f"--out={scratch}/report.json"]
            seconds, megabytes, _ = min(cost(*command) for _ in range(arguments.repeats))
            ratios = f"{seconds / script:4.1f} x the script, {seconds / call:4.1f} x the call"
            print(f"{task:20} {seconds:5.1f} s, {ratios}, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
