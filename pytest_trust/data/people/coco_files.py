"""Where annotation tools put COCO-format files and their pictures, and how they write ids and numbers."""

import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pytest_trust.data.pictures.paths import path_parts
from pytest_trust.data.tables.cells import as_text
from pytest_trust.errors import DataError

_WHOLE_NUMBER = re.compile(r"(\d+)\.0*")
# Label Studio names a picture by its own address for it: /data/local-files/?d=photos%5Ca.jpg
_LOCAL_STORAGE, _QUERY = re.compile(r".*\?d="), re.compile(r"\?.*")


def annotation_files(root: Path) -> list[Path]:
    files = sorted([*root.glob("annotations/*.json"), *root.glob("*.json")])
    return [file for file in files if not file.name.startswith(("caption", "._")) and _is_coco(file)]


def _is_coco(file: Path) -> bool:
    """By how it starts: an annotation file can take a minute to parse."""
    with file.open("rb") as stream:
        start = stream.read(8192).replace(b"\0", b"")  # UTF-16 too
    return any(key in start for key in (b'"images"', b'"annotations"', b'"categories"', b'"licenses"'))


def annotation_file(root: Path, keypoints: bool) -> Path:
    files = annotation_files(root)
    fitting = [file for file in files if ("keypoints" in file.name) == keypoints] or files
    if len(fitting) != 1:
        names = ", ".join(file.name for file in fitting) or "none"
        raise DataError(f"{root}: say which file to use under `annotations` in [tool.trust.vision]: {names}")
    return fitting[0]


def picture_folders(root: Path, file: Path) -> list[Path]:
    """COCO has val2017/ for instances_val2017.json, CVAT images/default/, and FiftyOne data/."""
    words = file.stem.split("_")
    splits = ["_".join(words[start:]) for start in reversed(range(len(words)))]
    named = [folder / split for split in splits for folder in (root, root / "images")]
    beside = [file.parent / name for name in ("", "images", "data")]
    return [root / "images", *named, root, root / "data", *beside]


def find_pictures(names: Sequence[str], folders: Sequence[Path]) -> dict[str, Path]:
    """A name can be a path on the annotator's machine, or an address. Then its longest ending counts."""
    there = [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
    files_in, first = cache(_files_in), os.path.split(names[0])
    there.sort(key=lambda folder: first[1] not in files_in(folder, first[0]))
    parts = {name: _parts_of(name) for name in names}
    # An ending that two pictures share could be either.
    uses = Counter(each[start:] for each in set(parts.values()) for start in range(len(each)))

    def find(name: str) -> Path:
        endings = (parts[name][start:] for start in range(len(parts[name])))
        for ending in (name, *("/".join(each) for each in endings if uses[each] == 1)):
            inside, last = os.path.split(ending)
            for folder in there:
                if last in files_in(folder, inside):
                    return folder / ending
        return (there or folders)[0] / (name if parts[name] == tuple(path_parts(name)) else parts[name][-1])

    return {name: find(name) for name in parts}


def _parts_of(name: str) -> tuple[str, ...]:
    if "://" in name or "?d=" in name:
        name = unquote(_QUERY.sub("", _LOCAL_STORAGE.sub("", name)))
    return tuple(path_parts(name)) or ("",)


def _files_in(folder: Path, inside: str) -> frozenset[str]:
    try:
        return frozenset(path.name for path in (folder / inside).iterdir())
    except (OSError, ValueError):
        return frozenset()


def coco_id(value: Any) -> str:
    """`7`, `7.0` and `"7"` are one id."""
    text = as_text(value)
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def number_in(value: Any) -> float | None:
    """None for whatever tools write where they have no number."""
    try:
        return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def coco_numbers(values: Any) -> Any:
    """Some tools write the numbers of a list as strings. Raises ValueError."""
    return (
        [float(each) if isinstance(each, str) else each for each in values]
        if type(values) is list
        else values
    )
