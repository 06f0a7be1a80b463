"""How often the bias report names a disparity that is not there, on data of FHIBE's size and make-up.

    python benchmarks/vision_false_alarms.py [--trials 400] [--correlation 0.3] [--handicap 0]

Each trial is a run of person_localization on FHIBE's four attributes. For comparison the same scores go
through the test of FHIBE's own API: Mann-Whitney U on rows, corrected within each attribute.
"""

import argparse
import csv
import math
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import special, stats

from pytest_trust.data.people.fhibe import BODY_TABLE, table_path
from pytest_trust.data.people.labels import SKIN_LABELS
from pytest_trust.models.protocol import ModelInfo, Reply
from pytest_trust.run.planning.choice import open_tasks
from pytest_trust.run.session import Run
from pytest_trust.run.settings import load_settings
from pytest_trust.stats.groups import rows_by_group

SUBJECTS, SIDE, PLACES = 1981, 100, 7
SHE = "0. She/her/hers"
# Rows in each group, as in the example reports of FHIBE's API.
ROWS = {
    "pronoun": {SHE: 5037, "1. He/him/his": 5826, "2. They/them/their": 30, "3. Ze/zir/zirs": 7}
    | {"4. None of the above": 24, "5. Prefer not to say": 38},
    "age": {"24": 6058, "35": 2468, "45": 1031, "55": 901, "65": 484},
    "ancestry": {
        "0. Africa": 5249,
        "6. Americas": 713,
        "11. Asia": 4363,
        "17. Europe": 929,
        "22. Oceania": 96,
    },
    "apparent_skin_color": dict(zip(SKIN_LABELS, (3151, 1949, 1950, 1961, 1398, 533), strict=True)),
}
TRIALS_ON_ONE_TABLE = 20


def write_table(root, rng):
    path = table_path(root, BODY_TABLE)
    path.parent.mkdir(parents=True, exist_ok=True)
    drawn = [
        rng.choice(list(sizes), SUBJECTS, p=np.array(list(sizes.values())) / sum(sizes.values()))
        for sizes in ROWS.values()
    ]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["filepath", "subject_id", "image_height", "image_width", "person_bbox", *ROWS])
        for subject, groups in enumerate(zip(*drawn, strict=True)):
            for picture in range(rng.integers(1, 11)):
                # People stand in different places, or no detector could pass the control.
                box = [SIDE * ((subject + picture) % PLACES), 0, SIDE, SIDE]
                writer.writerow([f"{subject}_{picture}.png", subject, SIDE, SIDE * PLACES, box, *groups])


class NoisyDetector:
    """Its overlap with each true box has a part that is the subject's and a part that is the picture's."""

    info, pinned = ModelInfo("simulated", "outputs"), True

    def __init__(self, task, rng, correlation, handicap, usual_skill=0.7):
        people = task.rows()
        own = rng.normal(size=SUBJECTS)[[int(person.cluster) for person in people]]
        skill = math.sqrt(correlation) * own + math.sqrt(1 - correlation) * rng.normal(size=len(people))
        overlaps = 0.4 + 0.6 * special.ndtr(usual_skill + 0.7 * skill)
        overlaps -= handicap / 200 * np.array([SHE in person.attributes["pronoun"] for person in people])
        self.score = 100 * float(np.mean(overlaps[:, None] >= np.arange(0.5, 1, 0.05)))  # its average recall
        self._boxes = {
            person.photograph: [person.box[0], 0, person.box[0] + SIDE * overlap, SIDE]
            for person, overlap in zip(people, overlaps.tolist(), strict=True)
        }

    def has(self, request_id):
        return True

    def expect(self, requests):
        """With this and `has` it counts as stored results, which need no pictures."""

    def answer(self, requests):
        return ((request, self.reply(request)) for request in requests)

    def reply(self, request):
        return Reply(output={"detections": [self._boxes[request.wanted.photograph]]})

    def close(self):
        pass


def rows_test_finds_one(observations):
    scores = np.array([each.score for each in observations])
    for attribute in ROWS:
        groups = [scores[rows] for rows in rows_by_group(observations, attribute).values() if len(rows) >= 20]
        pairs = list(combinations(groups, 2))
        if any(stats.mannwhitneyu(*pair).pvalue < 0.05 / len(pairs) for pair in pairs):
            return True
    return False


def simulate(trials, correlation=0.3, handicap=0.0, seed=0):
    """How often the report names a disparity, the test on rows names one, and all gates pass."""
    rng, outcomes = np.random.default_rng(seed), []
    with tempfile.TemporaryDirectory() as folder:
        settings = load_settings(
            {"task": "person_localization", "data": folder, "cache": "off"}, cwd=Path(folder)
        )
        for trial in range(trials):
            if trial % TRIALS_ON_ONE_TABLE == 0:
                write_table(Path(folder), rng)
                (task,) = open_tasks(settings)
            run = Run(settings, tasks=[task], model=NoisyDetector(task, rng, correlation, handicap))
            report = run.complete(run.catalogue.checks)
            on_rows = rows_test_finds_one(report.observations["person_localization/AR_IOU"])
            outcomes.append((bool(report.disparities), on_rows, report.verdict == "pass"))
    return np.mean(outcomes, axis=0).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--correlation", type=float, default=0.3, help="between one subject's photographs")
    parser.add_argument("--handicap", type=float, default=0, help="a true gap for one pronoun, in points")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    names = ("the bias report names a disparity", "the test on rows names one", "all gates pass")
    for name, share in zip(names, simulate(**vars(arguments)), strict=True):
        print(f"{name}: {share:.1%} (standard error {math.sqrt(share * (1 - share) / arguments.trials):.1%})")


if __name__ == "__main__":
    main()
