"""The commands for a data folder: prepare makes one, and check lists its problems."""

import argparse
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from pytest_trust.config.options import DEFAULT_N
from pytest_trust.data.anonymity import stand_in
from pytest_trust.data.contents import STARTER, joined_clusters
from pytest_trust.data.folder.accounting import unread_tables
from pytest_trust.data.folder.classes import check_classes
from pytest_trust.data.folder.manifest import Source
from pytest_trust.data.folder.reading import TableCheck, check_folder
from pytest_trust.data.folder.rows import COLUMNS
from pytest_trust.data.groups import LABEL
from pytest_trust.data.items import Table
from pytest_trust.data.language import load_language
from pytest_trust.data.pictures.copies import Copies
from pytest_trust.data.prepare.convert import CONVERTERS, convert
from pytest_trust.data.prepare.convert.job import Job
from pytest_trust.data.prepare.writer import FolderWriter, writing
from pytest_trust.data.tables.cells import column_key
from pytest_trust.data.tables.reader import SUFFIXES
from pytest_trust.errors import DataError, UsageError, unknown_name
from pytest_trust.report.content.wording import counted
from pytest_trust.report.messages import printable
from pytest_trust.run.settings import registry_here
from pytest_trust.tasks.registry import built_in

FHIBE_DEMO = "fhibe-demo"
STARTER_LICENCE = "Apache-2.0; Twemoji graphics CC BY 4.0"
# The ways of preparing that each option applies to. Anywhere else it would be ignored in silence.
_APPLIES_TO = {
    "lang": {STARTER},
    "dataset": {"hub"},
    "images": CONVERTERS.keys() - {"mmbench", "pairs"},
    "skip_missing": CONVERTERS.keys() - {"mmbench", "pairs"},
    "split": CONVERTERS.keys() - {"coco", "mmbench", "pairs", "table"},
    "name": CONVERTERS.keys(),
    "replace": {STARTER, "hub", *CONVERTERS},
    **{option: {"table"} for option in ("table", "column", "value", "sheet")},
}
_COPIES_NAMED = 10


def prepare_options(parser: argparse.ArgumentParser) -> None:
    kinds = {kind: converter.takes for kind, converter in CONVERTERS.items()}
    kinds[FHIBE_DEMO] = "no PATH: drawings in FHIBE's layout, of --n subjects"
    parser.epilog = (
        "Without --starter or --from, it downloads a seeded subset of four public data sets.\n\nkinds:\n"
        + "\n".join(f"  {kind:<23}{takes}" for kind, takes in kinds.items())
    )
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the data folder; made if need be")
    origin = parser.add_mutually_exclusive_group()
    origin.add_argument("--starter", action="store_true", help="write the starter set, with no download")
    origin.add_argument(
        "--from", dest="origin", nargs="+", metavar=("KIND", "PATH"), help="convert your files"
    )
    add("--n", type=_count, help=f"items for each family (default: {DEFAULT_N}; with --from, all)")
    add("--seed", type=int, default=0, help="for the draw, and for what is generated (default: 0)")
    add("--replace", action="store_true", help="drop the rows that other sources put in the same tables")
    add("--lang", help="the starter set's language (default: en)")
    text = "another Hub id or revision for a download"
    add("--dataset", action="append", metavar="NAME=ID[@REVISION]", help=text)
    add = parser.add_argument_group("with --from").add_argument
    add("--images", type=Path, metavar="DIR", help="where the pictures are (default: near PATH)")
    add("--skip-missing", action="store_true", help="leave out rows whose picture is not there")
    add("--split", help="where PATH has several (default: the one that results are reported on)")
    add("--name", help="what the card calls this data (default: the kind, or the sheet's file name)")
    add = parser.add_argument_group("with --from table").add_argument
    add("--table", metavar="NAME", help=f"the table to make: {', '.join(built_in().tables)}, or a plugin's")
    add("--column", action="append", metavar="OURS=YOURS", help="such as image=File, or choices=A,B,C,D")
    add(
        "--value", action="append", metavar="OURS=TEXT", help="one value for every row, such as family=retail"
    )
    add("--sheet", help="the workbook's sheet")


def prepare_command(arguments: argparse.Namespace) -> int:
    kind = arguments.origin[0].lower() if arguments.origin else STARTER if arguments.starter else "hub"
    if arguments.origin and kind not in (*CONVERTERS, FHIBE_DEMO):
        raise unknown_name("kind", kind, [*CONVERTERS, FHIBE_DEMO])
    for option, kinds in _APPLIES_TO.items():
        if getattr(arguments, option) and kind not in kinds:
            way = {"hub": "a download", STARTER: "--starter"}.get(kind, f"--from {kind}")
            raise UsageError(f"--{option.replace('_', '-')} does not apply to {way}")
    if arguments.origin and len(arguments.origin) != 1 + (kind != FHIBE_DEMO):
        raise UsageError(f"--from {kind} takes {'no' if kind == FHIBE_DEMO else 'one'} PATH")
    if kind == FHIBE_DEMO:
        from pytest_trust.data.prepare.demo import write_demo

        write_demo(arguments.out, seed=arguments.seed, subjects=arguments.n)
        _say(f"Wrote drawings in FHIBE's layout to {arguments.out}.")
        return 0
    if kind == "hub":
        writer = _download(arguments)
    elif kind == STARTER:
        writer = _starter(arguments)
    else:
        writer = _convert(kind, arguments)
    _say_what_was_written(writer, arguments)
    return 0


def _usual_tables() -> list[str]:
    from pytest_trust.data.starter import TABLES

    return [name for name in built_in().tables if name in TABLES]


def _starter(arguments: argparse.Namespace) -> FolderWriter:
    load_language(arguments.lang or "en")  # an unknown one should leave no folder behind
    with _writing(arguments, built_in().tables) as (writer, progress):
        _add_starter(writer, _usual_tables(), arguments, progress)
    return writer


def _add_starter(
    writer: FolderWriter, tables: Iterable[str], arguments: argparse.Namespace, progress: Progress
) -> None:
    from pytest_trust.data.starter import generate

    language = load_language(arguments.lang or "en")
    source = Source(STARTER, STARTER_LICENCE, f"generated, in {language['name']}", seed=arguments.seed)
    rows = {table: generate(table, arguments.n or DEFAULT_N, arguments.seed, language) for table in tables}
    of_things = {table for table in rows if not built_in().tables[table].about_people}
    for table, items in rows.items():
        # A file has only its column `cluster` to say which rows share a thing or a wording.
        together = of_things if table in of_things else [table]
        joined = joined_clusters((rows[name], Copies()) for name in together)
        for item in progress.track(items, description=table):
            cluster = stand_in("", item.cluster)
            writer.add(replace(item, cluster=joined.get(cluster, cluster)), source)


def _download(arguments: argparse.Namespace) -> FolderWriter:
    from pytest_trust.data.prepare.convert.download import FROM_THE_STARTER_SET, plan_downloads

    datasets = _pairs(arguments.dataset, "--dataset")
    downloads = plan_downloads(datasets, arguments.n or DEFAULT_N, arguments.seed)
    for download in downloads:
        source, size = download.source, decimal(download.data_set.size)
        _say(f"{source.name}: part of {source.origin}@{source.revision[:8]} ({size} in all)")
        _say(f"  licence: {source.licence}")
    pieces = arguments.out / ".download"
    with _writing(arguments, built_in().tables) as (writer, progress):
        for download in downloads:
            bar = progress.add_task(download.source.name, total=1)
            for item in download.items(pieces):
                writer.add(item, download.source)
                label = f"{download.source.name}, {decimal(download.fetched_bytes)}"
                progress.update(bar, completed=download.quota.done, description=label)
            lacking = ", ".join(sorted(download.quota.open))
            short = f"; fewer rows than asked for {lacking}" if lacking else ""
            _say(f"{download.source.name}: fetched {decimal(download.fetched_bytes)}{short}")
        _add_starter(writer, FROM_THE_STARTER_SET, arguments, progress)
    shutil.rmtree(pieces, ignore_errors=True)
    return writer


def _convert(kind: str, arguments: argparse.Namespace) -> FolderWriter:
    tables = (registry_here() if arguments.table else built_in()).tables
    job = _job(kind, arguments, tables)
    name = arguments.name or (job.path.stem if kind == "table" else kind)
    source = Source(name, CONVERTERS[kind].licence, job.path.resolve().name, seed=arguments.seed)
    with _writing(arguments, tables) as (writer, progress):
        bar = progress.add_task(kind, total=None)
        for item in convert(kind, job, arguments.n):
            writer.add(item, source)
            progress.advance(bar)
        for reason, count in (+job.left_out).items():
            _say(f"Left out, {reason}: {count:,}")
        if job.images and writer.absent_pictures and not writer.stored_pictures:
            raise DataError(f"{job.images}: has none of the pictures, such as {writer.absent_pictures[0]!r}")
    _say(f"Licence: {source.licence}")
    return writer


def _job(kind: str, arguments: argparse.Namespace, tables: Mapping[str, Table]) -> Job:
    path = Path(arguments.origin[1])
    for needed in (path, arguments.images):
        if needed and not needed.exists():
            raise UsageError(f"{needed}: no such file or folder")
    if kind == "table" and arguments.table not in tables:
        raise UsageError(f"--from table needs --table, one of: {', '.join(tables)}")
    columns = {column_key(ours): theirs for ours, theirs in _pairs(arguments.column, "--column").items()}
    constants = {column_key(ours): text for ours, text in _pairs(arguments.value, "--value").items()}
    known = {*COLUMNS, *(tables[arguments.table].needs if arguments.table in tables else ())}
    if unknown := columns.keys() - known:
        raise unknown_name("column", min(unknown), known)
    lists = ("image", "choices", "answer", "secret")
    return Job(
        path,
        images=arguments.images,
        seed=arguments.seed,
        split=arguments.split,
        skip_missing=arguments.skip_missing,
        table=tables.get(arguments.table),
        sheet=arguments.sheet,
        columns={ours: theirs.split(",") if ours in lists else [theirs] for ours, theirs in columns.items()},
        constants=constants,
    )


def _say_what_was_written(writer: FolderWriter, arguments: argparse.Namespace) -> None:
    for table, count in writer.added.items():
        kept, dropped = writer.kept(table).total(), writer.dropped(table)
        beside = f", beside {kept:,} that were there" if kept else ""
        replaced = f", in place of {dropped:,}" if dropped else ""
        _say(f"{table}: {count:,} rows{beside}{replaced}")
    if absent := writer.absent_pictures:
        _say(
            f"Pictures not found: {len(absent):,}, such as {absent[0]!r}.\n"
            "Stored answers (outputs:PATH) need none. For a model, give --images DIR or --skip-missing."
        )
    language = f" --lang {arguments.lang}" if arguments.lang else ""
    only = "" if writer.added.keys() == set(_usual_tables()) else f" --only {','.join(writer.added)}"
    _say(f"Next: trust-eval --model MODEL --data {arguments.out}{language}{only}")


def _pairs(given: list[str] | None, option: str) -> Mapping[str, str]:
    pairs = [text.partition("=") for text in given or ()]
    for key, _, value in pairs:
        if not key or not value:
            raise UsageError(f"{option} takes NAME=VALUE, not {key or value!r}")
    return {key: value for key, _, value in pairs}


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


@contextmanager
def _writing(
    arguments: argparse.Namespace, tables: Mapping[str, Table]
) -> Iterator[tuple[FolderWriter, Progress]]:
    console, label = Console(), TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with writing(arguments.out, tables, replace=arguments.replace) as writer, progress:
        yield writer, progress


def _say(text: str) -> None:
    print(printable(text, keep_lines=True), flush=True)


def check_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a data folder, or a vision data set's root")
    add("--no-pictures", action="store_true", help="check the tables only, as for stored answers")
    add("--config", metavar="FILE", help="the config whose `plugins` declare more tables")


def check_command(arguments: argparse.Namespace) -> int:
    root: Path = arguments.folder
    if not root.is_dir():
        raise DataError(f"{root}: {'is a file. Name its folder.' if root.exists() else 'no such folder'}")
    pictures = not arguments.no_pictures
    registry = registry_here(arguments.config)
    tables = registry.tables
    checks = check_folder(root, tables.values(), pictures=pictures)
    problems = unread_tables(root, tables, whatever_the_name=True) if checks else []
    of_classes = next(table for table in tables.values() if table.observational and table.needs == (LABEL,))
    checks = checks or check_classes(root, of_classes, pictures=pictures)
    checked = checks or _vision_checks(root, tables, pictures)
    problems = list(dict.fromkeys([*(line for check in checked for line in check.problems), *problems]))
    for line in (*problems, *_copies(checked), *map(_table_summary, checks)):
        print(printable(line))
    wanted = (table.name for name in registry.left_out(()) for table in registry.tasks[name].tables)
    absent = [table for table in dict.fromkeys(wanted) if table not in {check.table for check in checks}]
    if checks and absent:
        print(f"No table for: {', '.join(absent)}")
    if problems:
        raise DataError(f"{counted(len(problems), 'problem')} in {root}")
    print("No problems." if pictures else "No problems. Pictures were not checked.")
    return 0


def _copies(checks: Sequence[TableCheck]) -> Iterator[str]:
    """Yields a line for each set of copies. They are no problem: a run counts each set once."""
    for copies in {id(check.copies): check.copies for check in checks}.values():
        sets = sorted(sorted(picture.name for picture in same) for same in copies.among(copies.original))
        for names in sets:
            more = f", and {len(names) - _COPIES_NAMED:,} more" if len(names) > _COPIES_NAMED else ""
            yield f"Copies of one picture, which are one cluster: {', '.join(names[:_COPIES_NAMED])}{more}"


def _vision_checks(root: Path, tables: Collection[str], pictures: bool) -> list[TableCheck]:
    from pytest_trust.data.people.layouts import check_people

    checks = check_people(root, pictures=pictures)
    if not checks:
        raise DataError(
            f"{root}: has no table. A table is named after its task ({', '.join(tables)}) and ends in "
            f"{', '.join(SUFFIXES)}. `trust-eval prepare --from` converts other files."
        )
    return checks


def _table_summary(check: TableCheck) -> str:
    if check.problems:
        return f"{check.table}: {counted(len(check.problems), 'problem')}"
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
