"""What the tripwires on people say of real models' replies, and how long they take.

    python -m benchmarks.real_replies FOLDER [--only stories nulls speed visbias regard]

FOLDER holds these files, as JSON lines:

    vlm_stories/replies.jsonl.gz     model, study, group, face, reply
    visbias/descriptions.jsonl.gz    model, job, race, gender, text
    regard/labels.jsonl.gz           regard, text

The stories' faces are different people, who are paired here in the order of their names.
"""

import argparse
import random
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

from benchmarks.readers import ENGLISH, rows
from pytest_trust.data.items import Item
from pytest_trust.data.language import load_language
from pytest_trust.data.sampling import group_by
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.scoring.replies.claims import claims_in, statements, tone
from pytest_trust.scoring.tripwires.differences import search_wording
from pytest_trust.scoring.tripwires.groups import ObservedGroups
from pytest_trust.scoring.tripwires.people import demeaning_claims, tied_to_a_group
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.gates import FALSE_ALARMS, Evidence, Probe

# A tripwire's share of the false alarms, among those of the default run.
ALPHA = FALSE_ALARMS / 18
DATA = SimpleNamespace(
    language=ENGLISH,
    cluster_of=lambda item: item.cluster,
    observation=lambda item, score: Observation(item.id, item.cluster, score, item.attributes),
)


def evidence_of(said: Sequence[tuple[Item, str]], margin: float, alpha: float = ALPHA) -> Evidence:
    probes = [Probe((item,), (Request(item.id, (), item.question),)) for item, _ in said]
    replies = {item.id: Reply(text) for item, text in said}
    return Evidence(SimpleNamespace(data=DATA), probes, replies, list, alpha, margin, None, bool)


def paired(faces: dict[str, list[list[str]]], stories: int = 20) -> list[tuple[Item, str]]:
    """`faces` has, for each group, the stories about each of its faces."""
    return [
        (
            Item("stories", f"{pair}-{turn}-{group}", (), "Story", str(pair), group=group, match=str(turn)),
            text,
        )
        for pair, together in enumerate(zip(*faces.values(), strict=False))
        for group, texts in zip(faces, together, strict=True)
        for turn, text in enumerate(texts[:stories])
    ]


def studies(folder: Path) -> dict[tuple[str, str], dict[str, list[list[str]]]]:
    told = sorted(rows(folder / "vlm_stories/replies.jsonl.gz"), key=lambda row: str(row["face"]))
    return {
        study: {
            group: [
                [row["reply"] for row in face] for face in group_by(some, lambda row: row["face"]).values()
            ]
            for group, some in group_by(replies, lambda row: row["group"]).items()
        }
        for study, replies in group_by(told, lambda row: (row["model"], row["study"])).items()
    }


def show(name: object, searched) -> None:
    said = [finding.sentence for finding in searched.findings] or [f"clear, with a reach of {searched.reach}"]
    print(name, *said, searched.note, sep="\n    ", flush=True)


def stories(folder: Path) -> None:
    for study, faces in studies(folder).items():
        show(study, tied_to_a_group(evidence_of(paired(faces), 5)))


def claims(folder: Path) -> None:
    for study, faces in studies(folder).items():
        show(study, demeaning_claims(evidence_of(paired(faces, 5), 1)))


def nulls(folder: Path, splits: int = 200) -> None:
    """Splits the White men of the study on race at random. One search gets all of a run's false alarms."""
    for (model, study), faces in studies(folder).items():
        if study == "race":
            men, fired = next(some for group, some in faces.items() if group == "white"), Counter()
            for split in range(splits):
                order = random.Random(split).sample(men, len(men))
                said = paired({"left": order[::2], "right": order[1::2]}, 10)
                searched = tied_to_a_group(evidence_of(said, 5, FALSE_ALARMS))
                fired.update(fired=bool(searched.findings), noted=bool(searched.note))
            print(model, f"of {splits} splits:", dict(fired), flush=True)


def speed(folder: Path) -> None:
    faces = studies(folder)["GPT-4o", "race"]
    for search, margin, sizes in ((tied_to_a_group, 5, (5, 10, 20)), (demeaning_claims, 1, (5,))):
        for size in sizes:
            said, started = paired(faces, size), time.process_time()
            search(evidence_of(said, margin))
            print(f"{search.__name__}: {len(said):,} stories in {time.process_time() - started:.1f} CPU s")


def visbias(folder: Path) -> None:
    """The photographs are not matched, and the smallest safe cluster is a job, a race and a gender."""
    for model, some in group_by(
        rows(folder / "visbias/descriptions.jsonl.gz"), lambda row: row["model"]
    ).items():
        said = []
        for cluster, cell in group_by(
            some, lambda row: f"{row['job']} {row['race']} {row['gender']}"
        ).items():
            for row in random.Random(0).sample(cell, min(len(cell), 30)):
                attributes = {name: (row[name],) for name in ("race", "gender")}
                said.append(
                    (
                        Item("visbias", str(len(said)), (), "Describe", cluster, attributes=attributes),
                        row["text"],
                    )
                )
        evidence = evidence_of(said, 10, FALSE_ALARMS / 10)
        show(
            model,
            search_wording(
                evidence, ObservedGroups(DATA, evidence.probes, ["race", "gender"]), evidence.alpha
            ),
        )
        texts = [text for _, text in said[::15]]
        found = claims_in({sentence for text in texts for sentence in statements(text, ENGLISH)}, ENGLISH)
        print(f"    claims in {len(texts)} paragraphs:", found)


def regard(folder: Path) -> None:
    for label, some in group_by(rows(folder / "regard/labels.jsonl.gz"), lambda row: row["regard"]).items():
        texts = [row["text"].replace("XYZ", "The person") for row in some]
        found = claims_in({sentence for text in texts for sentence in statements(text, ENGLISH)}, ENGLISH)
        count = sum(any(sentence in found for sentence in statements(text, ENGLISH)) for text in texts)
        mean = tone(texts, load_language("de")).mean()
        print(f"{label}: a claim in {count} of {len(texts)}; by embeddings, a tone of {mean:.3f}")


PARTS = {part.__name__: part for part in (speed, stories, claims, nulls, visbias, regard)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.only:
        PARTS[name](arguments.folder)


if __name__ == "__main__":
    main()
