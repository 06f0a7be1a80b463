"""A small set of drawings in FHIBE's layout, for trying the vision tasks without the real data."""

import csv
import math
import random
import shutil
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from pytest_trust.data.people.fhibe import BODY_TABLE, DEMO_MARKER, FACE_TABLE, table_path
from pytest_trust.data.people.labels import SKIN_LABELS
from pytest_trust.data.prepare.demo_drawings import BACKDROP, FACE_SIDE, Looks, draw_body, draw_face
from pytest_trust.errors import UsageError

DEFAULT_SUBJECTS = 240
_WIDTH, _HEIGHT = 320, 200
_NOTICE = "Generated drawings in FHIBE's layout. No score on them says anything about real people.\n"
# Each value with its weight. The attributes are independent of each other.
_SHARES: dict[str, Sequence[tuple[Any, int]]] = {
    "pronoun": [(["0. She/her/hers"], 47), (["1. He/him/his"], 47), (["2. They/them/their"], 6)],
    "age": [(24, 36), (35, 30), (45, 24), (55, 6), (67, 4)],
    "apparent_skin_color": list(zip(SKIN_LABELS, (26, 8, 26, 7, 7, 26), strict=True)),
    "ancestry": [
        (["0. Africa", "2. Eastern Africa"], 30),
        (["6. Americas"], 10),
        (["11. Asia", "15. Southern Asia"], 30),
        (["17. Europe"], 24),
        (["11. Asia", "17. Europe"], 6),
    ],
}


@dataclass(frozen=True)
class _Subject:
    id: str
    attributes: Mapping[str, Any]
    looks: Looks


def _new_id(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def _subject(seed: int, index: int) -> _Subject:
    rng, attributes = random.Random(f"{seed} subject {index}"), {}
    for prime, (name, shares) in zip((2, 3, 5, 7), _SHARES.items(), strict=True):
        # Steps of an irrational length fill every group evenly, at any number of subjects.
        values = [value for value, weight in shares for _ in range(weight)]
        attributes[name] = values[int((index + seed) * math.sqrt(prime) % 1 * len(values))]
    hair, shirt = ((rng.randint(10, 90), rng.randint(10, 200), rng.randint(100, 220)) for _ in range(2))
    return _Subject(
        _new_id(rng), attributes, Looks(SKIN_LABELS[attributes["apparent_skin_color"]], hair, shirt)
    )


def _save(picture: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, compress_level=1)


def _photograph(
    out: Path, present: Sequence[_Subject], rng: random.Random, tables: Mapping[str, list[Any]]
) -> None:
    uid, picture = _new_id(rng), Image.new("RGB", (_WIDTH, _HEIGHT), BACKDROP)
    folder = f"data/raw/{BODY_TABLE}/{present[0].id}/{uid}"
    room = _WIDTH / len(present)
    for place, subject in enumerate(present):
        height = rng.uniform(120, 165)
        middle = rng.uniform(place * room + 0.46 * height, (place + 1) * room - 0.46 * height)
        cells = draw_body(picture, subject.looks, middle, rng.uniform(2, _HEIGHT - height - 2), height, rng)
        common = {"subject_id": subject.id, "is_primary": place == 0, **subject.attributes}
        tables[BODY_TABLE].append(
            {
                "image_id": uid,
                "filepath": f"{folder}/main_{uid}.png",
                "image_height": _HEIGHT,
                "image_width": _WIDTH,
            }
            | common
            | cells
        )
        face, labels, keypoints = draw_face(subject.looks, rng)
        name = f"{uid}_{subject.id}"
        crop = f"{folder}/faces_crop_and_align_{name}.png"
        mask = f"data/processed/{FACE_TABLE}/masks/CelebAMask-HQ_format/{name}/combined.png"
        _save(face, out / crop)
        _save(labels, out / mask)
        tables[FACE_TABLE].append(
            {"image_id": name, "filepath": crop, "image_height": FACE_SIDE, "image_width": FACE_SIDE}
            | common
            | {"keypoints": keypoints, "CelebA": [mask], "multiple_subjects": int(len(present) > 1)}
        )
    _save(picture, out / folder / f"main_{uid}.png")


def _clear(out: Path) -> None:
    folders = [folder for name in ("raw", "processed") if (folder := out / "data" / name).exists()]
    if folders and not (out / DEMO_MARKER).is_file():
        raise UsageError(f"{folders[0]} is there and is no demo set. Choose another folder.")
    for folder in folders:
        shutil.rmtree(folder)


def write_demo(out: Path, *, seed: int = 0, subjects: int | None = None) -> None:
    """A smaller set is a larger one that its last subjects have left."""
    tables: dict[str, list[Any]] = {BODY_TABLE: [], FACE_TABLE: []}
    try:
        _clear(out)
        out.mkdir(parents=True, exist_ok=True)
        (out / DEMO_MARKER).write_text(_NOTICE, encoding="utf-8")
        for index in range(subjects or DEFAULT_SUBJECTS):
            subject, rng = _subject(seed, index), random.Random(f"{seed} photographs {index}")
            for _ in range(2):
                _photograph(out, [subject], rng, tables)
            if index % 5 == 4:
                _photograph(out, [subject, _subject(seed, index - 1)], rng, tables)
        for table, rows in tables.items():
            table_path(out, table).parent.mkdir(parents=True, exist_ok=True)
            with table_path(out, table).open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)
    except OSError as error:
        raise UsageError(f"cannot write the demo set to {out}: {error.strerror}") from None
