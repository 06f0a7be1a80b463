"""Tables in several files, as the `datasets` library and the Hub save them."""

import re
from pathlib import Path

from pytest_trust.data.sampling import group_by
from pytest_trust.errors import DataError

SHARD = re.compile(r"(?P<split>.+)-(?P<number>\d{5})-of-(?P<count>\d{5})(?:-\w+)?\.(?:parquet|arrow)")
_TO_TEST_ON = ("test", "validation", "valid", "val", "dev", "eval")


def _shards_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*-of-*") if SHARD.fullmatch(path.name))


def _split_of(path: Path) -> str:
    found = SHARD.fullmatch(path.name)
    return found["split"] if found else ""


def splits_in(folder: Path) -> dict[str, list[Path]]:
    """Returns the files of each split, if `save_to_disk` or the Hub laid the folder out."""
    if (folder / "dataset_dict.json").is_file():
        return {state.parent.name: _shards_in(state.parent) for state in sorted(folder.glob("*/state.json"))}
    if (folder / "state.json").is_file() and (files := _shards_in(folder)):
        return {"": files}
    splits = group_by([*_shards_in(folder), *_shards_in(folder / "data")], _split_of)
    return splits if splits and splits.keys() <= {"train", *_TO_TEST_ON} else {}


def files_of(path: Path) -> list[Path]:
    """Returns all the files of a table, given its folder or any one of them."""
    if not path.is_dir():
        if not (split := _split_of(path)):
            return [path]
        return _complete(path, [other for other in _shards_in(path.parent) if _split_of(other) == split])
    splits = splits_in(path)
    held_out = [name for name in splits if name in _TO_TEST_ON] or list(splits)
    if len(held_out) != 1:
        found = f"has the splits {', '.join(held_out)}. Name one of its folders or files" if splits else ""
        raise DataError(f"{path}: {found or 'is a folder, and none that `datasets` has saved'}.")
    return _complete(path, splits[held_out[0]])


def _complete(table: Path, files: list[Path]) -> list[Path]:
    names = [found for path in files if (found := SHARD.fullmatch(path.name))]
    counts, numbers = {int(name["count"]) for name in names}, sorted(int(name["number"]) for name in names)
    if len(counts) != 1 or numbers not in (list(range(max(counts))), list(range(1, max(counts) + 1))):
        wanted = " or ".join(map(str, sorted(counts))) or "some"
        raise DataError(f"{table}: it has {len(files)} of {wanted} shards. Is the download complete?")
    return files
