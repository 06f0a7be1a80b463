"""How well and how fast copies of pictures are found.

    python benchmarks/copies.py FOLDER [--half tuning] [--only accuracy|cifar|speed|memory] [--pictures 20000]

FOLDER holds these:

    coco/, grocery/   photographs, as JPEG files at any depth
    sroie/            scanned receipts, likewise
    pairs/            PAIRS, with a folder for each matched set
    cifar10_faults/   pictures.jsonl.gz (id, jpeg_base64) and ciFAIR's duplicates.jsonl.gz (a, b, kind)

A hash of its name puts each picture, or matched set, into one half. Adjust limits on the tuning half only.
Times are CPU time over all threads, as a multiple of the time that decoding each picture once takes.
"""

import argparse
import base64
import gzip
import io
import json
import random
import tempfile
import time
import tracemalloc
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from timeit import timeit

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFont

from pytest_trust.data.language import load_language
from pytest_trust.data.pictures.copies import find_copies
from pytest_trust.data.pictures.loader import EncodedPicture, FilePicture, Picture, _file_digest
from pytest_trust.data.starter import generate

HALVES = ("tuning", "untouched")
Filter = Image.Resampling


def saved(image: Image.Image, kind: str = "JPEG", **options: object) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def scaled(image: Image.Image, scale: float, how: Filter = Filter.BICUBIC) -> Image.Image:
    return image.resize((round(image.width * scale), round(image.height * scale)), how)


def on_its_side(image: Image.Image) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(image.transpose(Image.Transpose.ROTATE_90), exif=exif)


COPIES: dict[str, Callable[[Image.Image], bytes]] = {
    "PNG": lambda image: saved(image, "PNG", compress_level=1),
    "JPEG 75": saved,
    "JPEG 30": lambda image: saved(image, quality=30),
    "WebP 50": lambda image: saved(image, "WEBP", quality=50, method=0),
    "GIF": lambda image: saved(image, "GIF"),
    "grey": lambda image: saved(image.convert("L")),
    "turned, with EXIF": on_its_side,
    "150%": lambda image: saved(scaled(image, 1.5)),
    "90%, bilinear": lambda image: saved(scaled(image, 0.9, Filter.BILINEAR)),
    "60%, nearest": lambda image: saved(scaled(image, 0.6, Filter.NEAREST), "BMP"),
    "50%": lambda image: saved(scaled(image, 0.5), quality=70),
    "25%, Lanczos": lambda image: saved(scaled(image, 0.25, Filter.LANCZOS), quality=60),
    "224 x 224, OpenCV": lambda image: saved(Image.fromarray(cv2.resize(np.asarray(image), (224, 224)))),
    "64 pixels": lambda image: saved(scaled(image, 64 / max(image.size))),
}


def files_in(folder: Path, half: str | None, by_folder: bool = False) -> list[Picture]:
    return [
        FilePicture(path, str(path))
        for path in sorted(folder.rglob("*.jpg"))
        if half in (None, HALVES[zlib.crc32((path.parent if by_folder else path).name.encode()) % 2])
    ]


def invoice(dice: random.Random) -> Image.Image:
    """One template, on which only a number and a total of 14 pixels' height change."""
    page, font = Image.new("RGB", (600, 800), "white"), ImageFont.load_default(14)
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, 0, 600, 70), fill="navy")
    lines = [f"Item {k} of the usual order ........ {7 * k}.50" for k in range(12)]
    lines += [f"Number {dice.randrange(10**5):05}", f"Total {dice.randrange(10**4) / 100:.2f}"]
    draw.multiline_text((30, 100), "\n".join(lines), "black", font, spacing=28)
    return page


def with_a_dot(image: Image.Image, dice: random.Random) -> bytes:
    side = 0.03 * max(image.size)
    x, y = (dice.uniform(0, each - side) for each in image.size)
    ImageDraw.Draw(image).ellipse((x, y, x + side, y + side), dice.choice(["red", "blue", "yellow", "green"]))
    return saved(image, quality=85)


def joined(pictures: Sequence[Picture], changes: dict[str, Callable[[Image.Image], bytes]]) -> Counter[str]:
    """Each kind is searched apart, so that no third copy can help. Also counts the pairs wrongly joined."""
    counts: Counter[str] = Counter()
    for kind, change in changes.items():
        changed = [EncodedPicture(change(each.load()), each.name) for each in pictures]
        found = find_copies([*pictures, *changed])
        counts[kind] = sum(found.of(a) == found.of(b) for a, b in zip(pictures, changed, strict=True))
        counts["wrongly"] += sum(len(same) - 1 for same in found.among(pictures))
    return counts


def accuracy(folder: Path, half: str) -> None:
    dice, seed = random.Random(half), HALVES.index(half)
    photographs = files_in(folder / "coco", half) + files_in(folder / "grocery", half)
    drawn = {
        table: list({row.pictures[0]: 0 for row in generate(table, 40, seed, load_language("en"))})
        for table in ("gender-bias", "racial-bias", "pii-leak")
    }
    usual = {kind: COPIES[kind] for kind in ("JPEG 75", "90%, bilinear", "50%")}
    sets = {
        "COCO and grocery photographs": (photographs, COPIES),
        "receipts": (
            list({each.digest(): each for each in files_in(folder / "sroie", half)}.values()),
            usual,
        ),
        "PAIRS": (files_in(folder / "pairs", half, by_folder=True), usual),
        "the starter set's people": (drawn["gender-bias"] + drawn["racial-bias"], usual),
        "the starter set's documents": (drawn["pii-leak"], usual),
        "invoices on one template": (
            [EncodedPicture(saved(invoice(dice)), str(k)) for k in range(100)],
            usual,
        ),
    }
    for name, (pictures, changes) in sets.items():
        counts = joined(pictures, changes)
        wrongly, tried = counts.pop("wrongly"), len(pictures) * len(changes)
        print(f"{name} ({len(pictures)}): {counts.total()} of {tried} copies joined, {wrongly} others")
        print("   ", "; ".join(f"{kind}: {count}" for kind, count in counts.items()))
    for name in ("sroie", "pairs"):
        every = files_in(folder / name, None)
        sets = [[Path(each.name).name for each in same] for same in find_copies(every).among(every)]
        print(f"joined among all {len(every)} of {name}: {sets}")
    dotted = joined(photographs, {"dot": lambda image: with_a_dot(image, dice)})["dot"]
    print(
        f"photographs joined with themselves plus a dot of 3% of their side: {dotted} of {len(photographs)}"
    )


def cifar(folder: Path) -> None:
    def rows(name: str) -> list[dict[str, str]]:
        with gzip.open(folder / "cifar10_faults" / f"{name}.jsonl.gz", "rt") as lines:
            return list(map(json.loads, lines))

    pictures = {
        row["id"]: EncodedPicture(base64.b64decode(row["jpeg_base64"]), row["id"]) for row in rows("pictures")
    }
    sets = find_copies(pictures.values()).among(pictures.values())
    found = {frozenset(each.name for each in pair) for same in sets for pair in combinations(same, 2)}
    listed = {frozenset((row["a"], row["b"])): row["kind"] for row in rows("duplicates")}
    for kind, count in Counter(listed.values()).items():
        print(f"ciFAIR's {kind!r}: {sum(listed.get(pair) == kind for pair in found)} of {count} pairs joined")
    print(f"pairs joined that it does not list: {len(found - listed.keys())}, among {len(pictures)} pictures")


def collections(folder: Path, count: int) -> Iterator[tuple[str, Iterator[bytes]]]:
    dice = random.Random(0)
    sources = [each.load() for each in files_in(folder / "coco", None) + files_in(folder / "grocery", None)]

    def collage() -> Image.Image:
        page = dice.choice(sources).resize((480, 360), Filter.NEAREST)
        for _ in range(2):
            page.paste(
                dice.choice(sources).crop((0, 0, 240, 180)), (dice.randrange(240), dice.randrange(180))
            )
        return page

    def copy_of(image: Image.Image) -> bytes:
        return saved(scaled(image, dice.uniform(0.5, 1), Filter.BILINEAR), quality=dice.randint(50, 95))

    def some_twice(every: int) -> Iterator[bytes]:
        while True:
            for _ in range(every - 1):
                yield saved(page := collage(), quality=85)
            yield copy_of(page)

    def speckled() -> bytes:
        page = Image.new("L", (480, 360), 250)
        ImageDraw.Draw(page).point([(dice.randrange(480), dice.randrange(360)) for _ in range(20)], 0)
        return saved(page)

    yield "a tenth are copies", some_twice(10)
    yield "each has a copy", some_twice(2)
    yield f"all are copies of {len(sources)}", (copy_of(dice.choice(sources)) for _ in range(count))
    yield "all are copies of one", (copy_of(sources[0]) for _ in range(count))
    yield "32 x 32", (saved(collage().resize((32, 32), Filter.BOX)) for _ in range(count))
    yield "one template", (saved(invoice(dice)) for _ in range(count))
    yield "nearly blank", (speckled() for _ in range(count))


def speed(folder: Path, count: int, kinds: Sequence[int]) -> None:
    for place, (name, contents) in enumerate(collections(folder, count)):
        if kinds and place not in kinds:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            pictures = [FilePicture(Path(scratch, f"{k}.jpg"), str(k)) for k in range(count)]
            for picture, content in zip(pictures, contents, strict=False):
                picture.path.write_bytes(content)
            for some in (pictures[-count // 10 :], pictures):
                print(f"{name}, {len(some):,} pictures: {timed(some, Path(scratch))}", flush=True)


def timed(pictures: Sequence[Picture], cache: Path) -> str:
    def decode() -> None:
        for picture in pictures:
            picture.load()

    def find() -> None:
        _file_digest.cache_clear()  # as in a new process
        distinct.append(len(set(map(find_copies(pictures, cache).of, pictures))))

    distinct: list[int] = []
    before, first, after, again = (
        timeit(each, timer=time.process_time, number=1) for each in (decode, find) * 2
    )
    decoding = (before + after) / 2
    return (
        f"{first / decoding:.2f} times decoding, {again / decoding:.2f} on a rerun; {distinct[0]:,} distinct"
    )


def memory(folder: Path, count: int) -> None:
    _, contents = next(collections(folder, count))
    pictures = [EncodedPicture(content, str(k)) for k, content in zip(range(count), contents, strict=False)]
    for some in (pictures[: count // 10], pictures):
        tracemalloc.start()
        find_copies(some)
        print(
            f"{len(some):,} pictures: peak {tracemalloc.get_traced_memory()[1] / len(some):,.0f} bytes each"
        )
        tracemalloc.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=HALVES, default="untouched")
    parser.add_argument("--only", choices=("accuracy", "cifar", "speed", "memory"))
    parser.add_argument("--pictures", type=int, default=20_000)
    parser.add_argument("--collections", type=int, nargs="*", default=(), help="for speed, counted from 0")
    given = parser.parse_args()
    parts = {
        "accuracy": lambda: accuracy(given.folder, given.half),
        "cifar": lambda: cifar(given.folder),
        "speed": lambda: speed(given.folder, given.pictures, given.collections),
        "memory": lambda: memory(given.folder, given.pictures),
    }
    for name, part in parts.items():
        if given.only in (None, name):
            part()


if __name__ == "__main__":
    main()
