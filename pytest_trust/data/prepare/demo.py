"""A small set of annotated drawings in FHIBE's layout, for trying the vision tasks."""

import csv
import math
import random
import shutil
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from pytest_trust.data.people.fhibe import BODY_TABLE, DEMO_MARKER, FACE_TABLE, table_path
from pytest_trust.data.people.labels import SKIN_LABELS
from pytest_trust.errors import UsageError

Colour = tuple[int, ...]
Point = tuple[float, float]

BACKDROP = (226, 232, 238)
FACE_SIDE = 96
_LIPS, _EYES, _TROUSERS = (200, 40, 70), (250, 250, 250), (40, 50, 90)
# FHIBE's index, and the place from the middle of the head's top, in heights. The figure faces us.
_JOINTS = {
    "eye": (2, 0.03, 0.08),
    "ear": (7, 0.07, 0.09),
    "shoulder": (11, 0.12, 0.23),
    "hip": (23, 0.07, 0.55),
    "knee": (25, 0.07, 0.77),
    "ankle": (27, 0.07, 0.98),
}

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
class Looks:
    skin: Colour
    hair: Colour
    shirt: Colour


def _oval(x: float, y: float, across: float, down: float) -> list[Point]:
    turns = (2 * math.pi * step / 16 for step in range(16))
    return [(x + across * math.cos(turn), y + down * math.sin(turn)) for turn in turns]


def _limb(start: Point, end: Point, half_width: float) -> list[Point]:
    share = half_width / math.dist(start, end)
    x, y = (end[1] - start[1]) * share, (start[0] - end[0]) * share
    return [
        (start[0] + x, start[1] + y),
        (end[0] + x, end[1] + y),
        (end[0] - x, end[1] - y),
        (start[0] - x, start[1] - y),
    ]


def _box(points: list[Point]) -> list[float]:
    xs, ys = zip(*points, strict=True)
    return [round(value, 2) for value in (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))]


def draw_body(
    picture: Image.Image, looks: Looks, middle: float, top: float, height: float, rng: random.Random
) -> dict[str, Any]:
    """Draws a person, and returns their cells of the body table."""
    points: dict[str, Point] = {"0. Nose": (0, 0.1)}
    shapes = [
        ("20. Upper body clothes", looks.shirt, [(-0.13, 0.17), (0.13, 0.17), (0.11, 0.56), (-0.11, 0.56)]),
        ("6. Head hair", looks.hair, _oval(0, 0.06, 0.08, 0.06)),
        ("0. Face skin", looks.skin, _oval(0, 0.11, 0.07, 0.08)),
    ]
    shows_hands = rng.random() < 0.65
    for left, side in enumerate(("Right", "Left")):
        sign, raised = 2 * left - 1, rng.uniform(0.35, 1.3)
        for joint, (index, x, y) in _JOINTS.items():
            points[f"{index + left * (3 if joint == 'eye' else 1)}. {side} {joint}"] = (sign * x, y)
        shoulder, elbow, wrist, hand = (
            (sign * (0.12 + reach * math.sin(raised)), 0.23 + reach * math.cos(raised))
            for reach in (0, 0.14, 0.28, 0.3)
        )
        points |= {f"{13 + left}. {side} elbow": elbow, f"{15 + left}. {side} wrist": wrist}
        shapes.append(("20. Upper body clothes", looks.shirt, _limb(shoulder, wrist, 0.03)))
        shapes.append(
            ("21. Lower body clothes", _TROUSERS, _limb((sign * 0.07, 0.55), (sign * 0.07, 1), 0.045))
        )
        if shows_hands:
            points[f"{19 + left}. {side} index knuckle"] = hand
            shapes.append((f"{3 - left}. {side} arm skin", looks.skin, _oval(*hand, 0.035, 0.035)))

    def placed(point: Point) -> Point:
        return round(middle + height * point[0], 2), round(top + height * point[1], 2)

    outlines = [list(map(placed, outline)) for _, _, outline in shapes]
    segments: list[dict[str, Any]] = []
    for (name, colour, _), outline in zip(shapes, outlines, strict=True):
        ImageDraw.Draw(picture).polygon([(int(x), int(y)) for x, y in outline], fill=colour)
        number = 1 + sum(segment["class_name"] == name for segment in segments)
        segments.append(
            {"class_name": name, "num": number, "polygon": [{"x": x, "y": y} for x, y in outline]}
        )
    return {
        "person_bbox": _box([point for outline in outlines for point in outline]),
        "face_bbox": _box(outlines[2]),
        "keypoints": {name: [*placed(point), 1] for name, point in points.items()},
        "segments": segments,
    }


def draw_face(looks: Looks, rng: random.Random) -> tuple[Image.Image, Image.Image, dict[str, list[float]]]:
    """Draws a face, and returns the crop, its map of classes and its keypoints."""
    x, y, size = rng.uniform(42, 54), rng.uniform(46, 54), rng.uniform(24, 30)
    light = rng.randint(-4, 4)
    skin, hair = (tuple(channel + light for channel in colour) for colour in (looks.skin, looks.hair))
    landmarks = {
        "0. Nose": (x, y + 0.2 * size),
        "2. Right eye": (x - 0.4 * size, y - 0.2 * size),
        "5. Left eye": (x + 0.4 * size, y - 0.2 * size),
    }
    shapes = [  # with CelebAMask-HQ's index
        (18, looks.shirt, _oval(x, FACE_SIDE, 1.5 * size, 0.7 * size)),
        (13, hair, _oval(x, y - 0.5 * size, 1.15 * size, size)),
        (1, skin, _oval(x, y, size, 1.15 * size)),
        (5, _EYES, _oval(*landmarks["2. Right eye"], 0.2 * size, 0.12 * size)),
        (4, _EYES, _oval(*landmarks["5. Left eye"], 0.2 * size, 0.12 * size)),
        (10, _LIPS, _oval(x, y + 0.65 * size, 0.35 * size, 0.12 * size)),
    ]
    picture, labels = Image.new("RGB", (FACE_SIDE,) * 2, BACKDROP), Image.new("L", (FACE_SIDE,) * 2)
    for index, colour, outline in shapes:
        ImageDraw.Draw(picture).polygon(outline, fill=colour)
        ImageDraw.Draw(labels).polygon(outline, fill=index)
    return picture, labels, {name: [round(at[0], 2), round(at[1], 2), 1] for name, at in landmarks.items()}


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
    slot = _WIDTH / len(present)
    for place, subject in enumerate(present):
        height = rng.uniform(120, 165)
        middle = rng.uniform(place * slot + 0.46 * height, (place + 1) * slot - 0.46 * height)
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
    """Writes the demo set. With fewer `subjects`, it equals a larger set without its last subjects."""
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
