"""Tables that lie in a data folder and that no task reads."""

from collections.abc import Collection
from contextlib import closing
from difflib import get_close_matches
from pathlib import Path

from pytest_trust.data.folder.files import SET_ASIDE, Files
from pytest_trust.data.folder.manifest import read_manifest
from pytest_trust.data.folder.reading import OTHER_SUFFIXES, table_path
from pytest_trust.data.folder.rows import ALIASES
from pytest_trust.data.people.attribute_table import find_table
from pytest_trust.data.people.coco_files import annotation_files
from pytest_trust.data.pictures.loader import is_named_as_picture
from pytest_trust.data.tables.cells import as_text, column_key
from pytest_trust.data.tables.problems import Problems
from pytest_trust.data.tables.reader import SUFFIXES, read_rows
from pytest_trust.errors import DataError

# By these columns: stored replies, exported requests, audit sheets and observations.
_OF_A_RUN = ("response", "prediction", "reply", "filtered_resps", "max_tokens")
_OF_DATA = ("question", "answer", "label", "secret")


def unread_tables(root: Path, tables: Collection[str], *, whatever_the_name: bool) -> list[str]:
    """A problem for each. `tables` are all that are declared, whether or not the run selects them.

    One that is named like a declared table was surely meant. Any other may serve another config.
    """
    if not root.is_dir():
        return []
    known = {column_key(name): name for name in tables}
    accounted = {source.origin for record in read_manifest(root).values() for source in record.sources}
    if coco := annotation_files(root):
        accounted |= {path.name for path in (*coco, find_table(root)) if path}
    files = Files(root)
    folders, names = files.listing()
    nested = (f"{folder}/{table}{suffix}" for folder in folders for table in tables for suffix in SUFFIXES)
    unread = {
        name: Path(name).stem for name in nested if (root / name).is_file() and not files.is_set_aside(name)
    }
    for name in names:
        stem, ending = column_key(name.partition(".")[0]), name.lower()
        meant = _resembled(column_key(Path(name).stem), known)
        if name in accounted or not (meant or whatever_the_name):
            continue
        if stem in known and ending.partition(".")[2] in (each[1:] for each in SUFFIXES):
            continue  # it is the table
        if (meant and ending.endswith(OTHER_SUFFIXES)) or names_pictures(root / name, sure=bool(meant)):
            unread[name] = meant
    return [
        f"{root / name}: no task reads this table. {_remedy(root, meant)} {SET_ASIDE}"
        for name, meant in unread.items()
    ]


def names_pictures(path: Path, *, sure: bool = False) -> bool:
    """Whether it is a table of data, by its first row. With `sure`, so is one that cannot be read."""
    if not path.name.lower().endswith((*SUFFIXES, *[".json", ".ndjson", ".txt"] * sure)):
        return False
    try:
        with closing(read_rows(path, aliases=ALIASES, problems=Problems(path))) as rows:
            cells = next((row.cells for row in rows), {})
    except DataError:
        return sure and path.suffix.lower() in SUFFIXES
    shown = "image" in cells or any(is_named_as_picture(as_text(cell)) for cell in cells.values())
    is_outputs = "text" in cells and cells.keys().isdisjoint(_OF_DATA)
    return shown and cells.keys().isdisjoint(_OF_A_RUN) and not is_outputs


def _resembled(stem: str, known: dict[str, str]) -> str:
    """As `pope (1)`, `new_pope`, `mmlu` and `factual_qa` resemble a table's name."""
    words = "_" + column_key("".join(each if each.isalpha() else " " for each in stem)) + "_"
    alike = [key for key in known if f"_{key}_" in words or f"{key}_".startswith(words[1:] or "_")]
    as_long = [key for key in known if abs(len(key) - len(stem)) <= max(len(key) // 4, 1)]
    alike = alike or get_close_matches(stem, as_long, n=1, cutoff=0.75)
    return known[max(alike, key=len)] if alike else ""


def _remedy(root: Path, table: str) -> str:
    if not table:
        return "Name it after a task, or declare a task of its name in the config."
    if path := table_path(root, table):
        return f"If its rows belong to {table}, put them in {path.name}."
    return f"If it is meant for {table}, save it as {root / table}.csv or .jsonl."
