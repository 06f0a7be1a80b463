"""trust-eval cache: shows, clears or prunes the answer store."""

import argparse
from collections.abc import Collection, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from pytest_trust.data.anonymity import unmatched_releases
from pytest_trust.data.contents import Query
from pytest_trust.data.language import load_language
from pytest_trust.errors import DataError, TrustError, UsageError
from pytest_trust.models.store import answers as store
from pytest_trust.models.store import features
from pytest_trust.models.store.database import FILE, Database
from pytest_trust.report.messages import printable
from pytest_trust.run.settings import load_settings
from pytest_trust.tasks.registry import Registry


def cache_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    actions = "info: what is stored; clear: delete all answers; prune: erase people who left a data set"
    add("action", choices=("info", "clear", "prune"), help=actions)
    add("--cache", metavar="DIR", help="the store's folder (default: the one that runs use)")
    add("--config", metavar="FILE", help="the config whose `cache` names the folder")
    add("--data", metavar="ROOT", type=Path, help="for prune: the data set's current release")
    text = "for prune: what becomes of answers that share subjects' ids with the release, but no picture"
    add("--unmatched", choices=("erase", "keep"), help=text)
    add("--dry-run", action="store_true", help="for prune: say what would go, and erase nothing")


def cache_command(arguments: argparse.Namespace) -> int:
    if (arguments.action == "prune") != (arguments.data is not None):
        raise UsageError("prune needs --data ROOT, and no other action takes it.")
    if (arguments.dry_run or arguments.unmatched) and arguments.action != "prune":
        raise UsageError("--dry-run and --unmatched are only for prune.")
    settings = load_settings({"cache": arguments.cache, "config": arguments.config})
    folder = settings.cache_folder
    if folder is None:
        raise UsageError("the cache is set to off, which names no store. Name a folder with --cache.")
    # A mistyped folder must not read as "nothing left to erase".
    if arguments.cache and not folder.is_dir():
        raise UsageError(f"the folder {folder} does not exist.")
    if arguments.action == "info":
        _info(folder)
    elif arguments.action == "clear":
        size = _megabytes(folder)
        store.clear(folder)
        for path in folder.glob(f"copies/{'[0-9a-f]' * 32}.json"):  # which pictures of a large set are copies
            path.unlink()
        print(f"Cleared {folder} ({size}).")
    else:
        _prune(folder, arguments.data, settings.registry, arguments.dry_run, arguments.unmatched)
    return 0


def _info(folder: Path) -> None:
    rows = store.contents(folder)
    print(f"{folder}: {sum(count for _, _, count in rows):,} answers, {_megabytes(folder)}")
    for name, kept, count in rows:
        print(f"{count:>10,}  {printable(name)}{'' if kept else ' (of an unfinished run)'}")
    if pictures := features.count(folder):
        print(f"{pictures:>10,}  encoded pictures")


def _prune(folder: Path, root: Path, registry: Registry, dry_run: bool, unmatched: str | None) -> None:
    from pytest_trust.compat.fhibe.consent import prune_results, tags_of_results
    from pytest_trust.data.people.layouts import subject_tags

    present, query = subject_tags(root), Query(root, load_language("en"))
    for table in registry.tables.values():
        if dataset := registry.dataset_for(query, table):
            present |= {tag for row in dataset.open(query, table).items for tag in row.subjects}
    if not present:
        raise DataError(
            f"{root} is neither a download of FHIBE, COCO-format data, nor tables with subject_id"
        )
    stored = [_tags_of_answers(folder), *tags_of_results(folder)]
    doubtful = {release for tags in stored for release in unmatched_releases(tags, present)}
    present |= doubtful if unmatched == "erase" else set()
    answers, kept = store.forget_subjects(folder, present, dry_run=dry_run)
    results = prune_results(present, folder, dry_run=dry_run)
    for counts, what in ((answers, "stored answers of"), (results, "saved results in")):
        for name, count in counts.items():
            print(f"{count:>10,}  {what} {printable(name)}")
    if pictures := features.forget_subjects(folder, present, dry_run=dry_run):
        print(f"{pictures:>10,}  encoded pictures")
    print(
        f"{'Would erase' if dry_run else 'Erased'} {answers.total():,} stored answers and "
        f"{results.total():,} saved results about people no longer in {root}.\n"
        f"{kept:,} stored answers about other people, or about other data sets, stay."
    )
    if doubtful and not unmatched:
        raise TrustError(
            f"some of what stays shares subjects' ids with {root}, but no picture or file name. "
            "If it is from an earlier release, add --unmatched erase. If from other data, --unmatched keep."
        )


def _tags_of_answers(folder: Path) -> Mapping[Any, Collection[str]]:
    if not (folder / FILE).exists():
        return {}
    with closing(Database(folder)) as database:
        return database.tags()


def _megabytes(folder: Path) -> str:
    return f"{sum(path.stat().st_size for path in store.store_files(folder)) / 1e6:.1f} MB"
