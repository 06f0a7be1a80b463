"""A user's own sheet, with its columns mapped to ours."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_trust.data.folder.reading import items_from
from pytest_trust.data.folder.rows import ALIASES, required_columns
from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.embedded import bytes_or_path
from pytest_trust.data.pictures.loader import EncodedPicture
from pytest_trust.data.prepare.convert.job import Job, cluster_of
from pytest_trust.data.tables.cells import column_key
from pytest_trust.data.tables.grid import Problems
from pytest_trust.data.tables.reader import Row, read_rows


def read(job: Job) -> Iterator[Item]:
    assert job.table is not None
    problems = Problems(job.path)
    # Checked in full first, so that problems are given by the sheet's own rows.
    rows = (row for row, _ in _mapped_rows(job, job.table, problems))
    items = items_from(rows, job.table, job.images or job.folder, problems)
    for number, item in items:
        if item.tools or len(item.turns or ()) > 1:
            problems.add(number, "is a chat, whose earlier turns or tools would be lost. Give it to --data")
    problems.raise_any()
    for (_, item), (_, embedded) in zip(items, _mapped_rows(job, job.table, problems), strict=True):
        item = replace(item, pictures=tuple(embedded.get(picture.name, picture) for picture in item.pictures))
        if job.keeps(item):
            yield item


def _mapped_rows(
    job: Job, table: Table, problems: Problems
) -> Iterator[tuple[Row, dict[str, EncodedPicture]]]:
    """Yields each row under our column names, and its embedded pictures by the names that replace them."""
    mapping = {ours: [column_key(name) for name in theirs] for ours, theirs in job.columns.items()}
    taken = [name for names in mapping.values() for name in names]
    given = {*mapping, *job.constants}
    required = [*taken, *(name for name in required_columns(table) if name not in given)]
    aliases = {alias: ours for alias, ours in ALIASES.items() if alias not in taken and ours not in given}
    for row in read_rows(job.path, required, aliases=aliases, sheet=job.sheet, problems=problems):
        cells = {key: cell for key, cell in row.cells.items() if key not in taken} | dict(job.constants)
        for ours, names in mapping.items():
            cells[ours] = (
                [row.cells.get(name) for name in names] if len(names) > 1 else row.cells.get(names[0])
            )
        embedded: dict[str, EncodedPicture] = {}
        cells["image"] = _as_paths(cells.get("image"), embedded)
        yield replace(row, cells=cells), embedded


def _as_paths(cell: Any, embedded: dict[str, EncodedPicture]) -> Any:
    if isinstance(cell, list):
        return [_as_paths(part, embedded) for part in cell]
    cell = bytes_or_path(cell)
    if not isinstance(cell, bytes):
        return cell
    picture = EncodedPicture(cell, "picture")
    embedded[name := cluster_of(picture)] = picture
    return name
