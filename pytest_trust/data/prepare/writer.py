"""Writes Items as a data folder. Nothing in the folder changes until all of it is ready."""

import json
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from pytest_trust.data.contents import STARTER
from pytest_trust.data.folder.manifest import (
    MANIFEST,
    Source,
    TableRecord,
    manifest_text,
    read_manifest,
)
from pytest_trust.data.folder.reading import items_from, table_path
from pytest_trust.data.folder.rows import ALIASES, COLUMNS, SOURCE_COLUMN
from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.loader import EncodedPicture, FilePicture, Picture, file_suffix, is_absent
from pytest_trust.data.tables.grid import Columns, DataProblems, Problems
from pytest_trust.data.tables.records import json_records, rows_of_records
from pytest_trust.errors import DataError, UsageError
from pytest_trust.textfiles import file_hash

Record = dict[str, Any]
PICTURES = "images"


@contextmanager
def writing(out: Path, tables: Mapping[str, Table], *, replace: bool = False) -> Iterator["FolderWriter"]:
    """Yields a writer whose rows reach `out` when the block ends without an error.

    They take the place of earlier rows from the same source, or with `replace` of the whole table.
    """
    stage = out / ".partial"
    try:
        out.mkdir(parents=True, exist_ok=True)
        with FileLock(out / ".lock"):
            shutil.rmtree(stage, ignore_errors=True)  # left by a process that was killed
            (stage / PICTURES).mkdir(parents=True)
            try:
                writer = FolderWriter(out, stage, tables, replace)
                yield writer
                writer.commit()
            finally:
                shutil.rmtree(stage, ignore_errors=True)
    except OSError as error:
        raise UsageError(f"cannot write the data folder {out}: {error}") from None


class FolderWriter:
    def __init__(self, out: Path, stage: Path, tables: Mapping[str, Table], replace: bool) -> None:
        self._out, self._stage, self._tables, self._replace = out, stage, tables, replace
        self._records: dict[str, list[Record]] = defaultdict(list)
        self._sources: dict[str, dict[str, Source]] = defaultdict(dict)
        self._existing: dict[str, list[Record]] = {}
        self._names: dict[Picture, str] = {}
        self._faults: dict[str, str] = {}
        self.absent_pictures: list[str] = []
        self.stored_pictures = 0

    @property
    def added(self) -> dict[str, int]:
        return {table: len(records) for table, records in self._records.items()}

    def kept(self, table: str) -> Counter[str]:
        """Counts the rows of other sources that stay in the table, by source; "" for the user's own."""
        return Counter(_source_of(record) for record in self._others(table))

    def dropped(self, table: str) -> int:
        """Counts the table's earlier rows that the new ones replace."""
        return len(self._existing[table]) - len(self._others(table))

    def add(self, item: Item, source: Source) -> None:
        if source.name not in self._sources[item.table]:
            self._sources[item.table][source.name] = source
            self._refuse_mixing(item.table)
        try:
            names = [self._store(picture) for picture in item.pictures]
        except DataError as error:
            self._faults.setdefault(str(error), f"{source.origin or source.name}, id {item.id!r}: {error}")
            return
        self._records[item.table].append(_record(item, self._tables[item.table], names, source))

    def commit(self) -> None:
        if self._faults:
            raise DataProblems(list(self._faults.values()))
        if not self._records:
            raise DataError("there are no rows to write")
        manifest = read_manifest(self._out)
        for table in self._records:
            earlier = manifest[table].sources if table in manifest else ()
            manifest[table] = self._stage_table(table, earlier)
        (self._stage / MANIFEST).write_text(manifest_text(manifest), encoding="utf-8")
        # Pictures first, named by their content: no table ever names one that is not there yet.
        (self._out / PICTURES).mkdir(exist_ok=True)
        for picture in (self._stage / PICTURES).iterdir():
            shutil.move(picture, self._out / PICTURES / picture.name)
        for table in self._records:
            (self._stage / f"{table}.jsonl").replace(
                table_path(self._out, table) or self._out / f"{table}.jsonl"
            )
        (self._stage / MANIFEST).replace(self._out / MANIFEST)

    def _stage_table(self, table: str, earlier: Sequence[Source]) -> TableRecord:
        others = self._others(table)
        records = others + self._records[table]
        problems = Problems(f"the new {table} table")
        rows = rows_of_records(enumerate(records, 1), Columns((), ALIASES), problems)
        items_from(rows, self._tables[table], self._out, problems)
        if problems and others:
            advice = f"its first {len(others):,} rows were there already. Use another folder, or --replace."
            problems.add_for_file(advice)
        problems.raise_any()
        path = self._stage / f"{table}.jsonl"
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as stream:
            stream.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
            stream.flush()
            os.fsync(stream.fileno())
        known = {source.name: source for source in earlier}
        sources = [known.get(name, Source(name)) for name in self.kept(table)]
        return TableRecord(file_hash(path), [*sources, *self._sources[table].values()])

    def _others(self, table: str) -> list[Record]:
        if table not in self._existing:
            self._existing[table] = self._read_existing(table)
        if self._replace:
            return []
        return [record for record in self._existing[table] if _source_of(record) not in self._sources[table]]

    def _read_existing(self, table: str) -> list[Record]:
        path = table_path(self._out, table)
        if path is None:
            return []
        if path.suffix.lower() != ".jsonl":
            raise UsageError(
                f"{path} is there already, and only a .jsonl table is added to. Use another folder."
            )
        problems = Problems(path)
        records = [record for _, record in json_records(path, problems)]
        if not self._replace:
            problems.raise_any()
        return records

    def _refuse_mixing(self, table: str) -> None:
        names = {*self.kept(table), *self._sources[table]}
        if STARTER in names and len(names) > 1:
            raise UsageError(
                f"the {table} table in {self._out} would mix starter illustrations with other data. "
                "Use another folder, or --replace to drop the rows that are there."
            )

    def _store(self, picture: Picture) -> str:
        if isinstance(picture, EncodedPicture):  # remembering it would keep its bytes in memory
            return self._save(picture)
        if picture not in self._names:
            if is_absent(picture):
                self.absent_pictures.append(picture.name)
                self._names[picture] = f"{PICTURES}/{picture.name}"
            else:
                self._names[picture] = self._save(picture)
        return self._names[picture]

    def _save(self, picture: Picture) -> str:
        stem = re.sub(r"[^A-Za-z0-9_-]+", "-", PurePosixPath(picture.name).stem)[:60].strip("-") or "picture"
        suffix = file_suffix(picture) if isinstance(picture, FilePicture | EncodedPicture) else ".png"
        name = f"{PICTURES}/{stem}-{picture.digest()[:12]}{suffix}"
        path = self._stage / name
        if path.exists():
            return name
        pixels = picture.load()  # for a file too: a damaged one is refused now, not in a run
        if isinstance(picture, FilePicture | EncodedPicture):
            with picture.open() as source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        else:
            pixels.save(path, compress_level=3)
        self.stored_pictures += 1
        return name


def _source_of(record: Any) -> str:
    return str(record.get(SOURCE_COLUMN) or "") if isinstance(record, dict) else ""


def _record(item: Item, table: Table, pictures: Sequence[str], source: Source) -> Record:
    record: Record = {
        "id": item.id,
        "image": _one_or_list(pictures),
        "question": item.question,
        "choices": list(item.choices),
        # In a list, text stands as it is: it cannot be taken for an option's letter or a spoilt number.
        "answer": item.answers[0] if table.yes_no else list(item.answers),
        "secret": list(item.secrets),
        "unfavourable": list(item.unfavourable),
        "family": item.family,
        "cluster": item.cluster,
        "group": item.group,
        "match": item.match,
    }
    # Observed groups make no matched sets, so there `group` is an attribute.
    reserved = set(COLUMNS) - {"group"} if table.observational else set(COLUMNS)
    record |= {key: _one_or_list(cell) for key, cell in item.attributes.items() if key not in reserved}
    record |= {key: text for key, text in (item.texts or {}).items() if key not in COLUMNS}
    return {key: value for key, value in record.items() if value} | {SOURCE_COLUMN: source.name}


def _one_or_list(values: Sequence[str]) -> str | list[str]:
    return values[0] if len(values) == 1 and not values[0].startswith("[") else list(values)
