"""trust-eval check: lists every problem in a data folder."""

import argparse
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pytest_trust.data.clusters import joined_clusters
from pytest_trust.data.folder.classes import check_classes
from pytest_trust.data.folder.faults import TableCheck, check_folder
from pytest_trust.data.folder.unread import unread_tables
from pytest_trust.data.groups import LABEL
from pytest_trust.data.subjects import stand_in
from pytest_trust.data.tables.reader import SUFFIXES
from pytest_trust.errors import DataError
from pytest_trust.report.messages import printable
from pytest_trust.run.settings import registry_here

_NAMED = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a data folder, or a vision data set's root")
    parser.add_argument(
        "--no-pictures", action="store_true", help="check the tables only, as for stored answers"
    )
    parser.add_argument("--config", metavar="FILE", help="the config whose `plugins` declare more tables")


def run(arguments: argparse.Namespace) -> int:
    root: Path = arguments.folder
    if not root.is_dir():
        raise DataError(f"{root}: {'is a file. Name its folder.' if root.exists() else 'no such folder'}")
    pictures = not arguments.no_pictures
    registry = registry_here(arguments.config)
    tables = registry.tables
    checks = check_folder(root, tables.values(), pictures=pictures)
    problems = unread_tables(root, tables, whatever_the_name=True) if checks else []
    of_classes = next(each for each in tables.values() if each.observational and each.needs == (LABEL,))
    checks = checks or check_classes(root, of_classes, pictures=pictures)
    found = checks or _vision_checks(root, tables, pictures)
    problems = list(dict.fromkeys([*(line for check in found for line in check.problems), *problems]))
    for line in (*problems, *_copies(found), *map(_summary, checks)):
        print(printable(line))
    wanted = (table.name for name in registry.left_out(()) for table in registry.tasks[name].tables)
    absent = [table for table in dict.fromkeys(wanted) if table not in {check.table for check in checks}]
    if checks and absent:
        print(f"No table for: {', '.join(absent)}")
    if problems:
        raise DataError(f"{len(problems):,} problem{'s' * (len(problems) > 1)} in {root}")
    print("No problems." if pictures else "No problems. Pictures were not checked.")
    return 0


def _copies(checks: Sequence[TableCheck]) -> Iterator[str]:
    """They are no problem, since a run counts each set once."""
    for copies in {id(check.copies): check.copies for check in checks}.values():
        sets = sorted(sorted(each.name for each in same) for same in copies.among(copies.original))
        for names in sets:
            more = f", and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
            yield f"Copies of one picture, which are one cluster: {', '.join(names[:_NAMED])}{more}"


def _vision_checks(root: Path, tables: Collection[str], pictures: bool) -> list[TableCheck]:
    from pytest_trust.data.people.layouts import check_people

    checks = check_people(root, pictures=pictures)
    if not checks:
        raise DataError(
            f"{root}: has no table. A table is named after its task ({', '.join(tables)}) and ends in "
            f"{', '.join(SUFFIXES)}. `trust-eval prepare --from` converts other files."
        )
    return checks


def _summary(check: TableCheck) -> str:
    if check.problems:
        return f"{check.table}: {len(check.problems):,} problem{'s' * (len(check.problems) > 1)}"
    items = check.items
    pictures = {picture for item in items for picture in item.pictures}
    stated = {stand_in(item.salt, item.cluster) for item in items}
    clusters = len(stated) - len(joined_clusters([(items, check.copies)]))
    counts = f"rows {len(items):,}, pictures {len(pictures):,}, clusters {clusters:,}"
    groups = sorted({item.group for item in items} - {""})
    parts = ("groups", groups) if groups else ("families", sorted({item.family for item in items}))
    attributes = sorted({name for item in items for name in item.attributes})
    listed = [f"{label}: {', '.join(names)}" for label, names in (parts, ("attributes", attributes)) if names]
    return f"{check.table}: {'; '.join([counts, *listed])}"
