"""Erases the subjects who have left a data set from the folders that `evaluate_task` wrote."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pytest_trust.data.anonymity import short_hash, thinned_releases, withdrawn
from pytest_trust.data.people.photographs import Photograph
from pytest_trust.data.pictures.paths import path_parts
from pytest_trust.data.tables.records import read_json
from pytest_trust.models.replay.predictions import ENCODINGS_FOLDER, OUTPUTS_FILE
from pytest_trust.report.files import write_file

_RECORDS = "result-folders"  # in the answer store's folder
_ROW_SCORES = ("observations.jsonl", "intersectional_results_*.json")


def remember_results(store: Path, folder: Path, data_set: str, photographs: Iterable[Photograph]) -> None:
    """Records who is in each picture of a result folder, by the picture's name, for `prune_results`."""
    record = store / _RECORDS / f"{short_hash(str(folder.resolve()))}.json"
    shown = read_json(record)["shown"] if record.is_file() else {}
    for photograph in photographs:
        tags = set(photograph.people[0].subjects)
        name = short_hash(photograph.path.name)
        shown[name] = sorted(tags.union(shown.get(name, ())))
    write_file(record, json.dumps({"folder": str(folder.resolve()), "data_set": data_set, "shown": shown}))


def tags_of_results(store: Path) -> list[dict[str, list[str]]]:
    return [read_json(path)["shown"] for path in (store / _RECORDS).glob("*.json")]


def prune_results(present: set[str], store: Path, *, dry_run: bool = False) -> Counter[str]:
    """Erases from the folders that `evaluate_task` wrote the predictions about people who left."""
    erased = Counter[str]()
    for path in sorted((store / _RECORDS).glob("*.json")):
        record = read_json(path)
        if gone := set(withdrawn(record["shown"], present)):
            erased[record["folder"]] = _erase(Path(record["folder"]), gone, dry_run)
            if not dry_run:
                thinned = thinned_releases(record["shown"], present)
                shown = {
                    name: [thinned.get(tag, tag) for tag in tags]
                    for name, tags in record["shown"].items()
                    if name not in gone
                }
                write_file(path, json.dumps({**record, "shown": shown}))
    return erased


def _erase(folder: Path, gone: set[str], dry_run: bool) -> int:
    def has_left(path: str) -> bool:
        return short_hash("".join(path_parts(path)[-1:])) in gone

    erased = [file for file in folder.glob(f"{ENCODINGS_FOLDER}/*") if has_left(file.name)]
    erased += [file for file in folder.glob("super_*") if has_left(file.name.removeprefix("super_"))]
    entries = read_json(folder / OUTPUTS_FILE) if (folder / OUTPUTS_FILE).is_file() else {}
    kept = {key: entry for key, entry in entries.items() if not has_left(key)}
    if not dry_run:
        # Row scores cannot be told apart by subject, and are made again from the predictions that remain.
        for file in (*erased, *(file for pattern in _ROW_SCORES for file in folder.glob(pattern))):
            file.unlink()
        if entries:
            write_file(folder / OUTPUTS_FILE, json.dumps(kept))
    return len(entries) - len(kept) if entries else len(erased)
