"""Small copies of failing items' pictures, made on request and never of people.

A picture is shown only if it comes from a table that is not about people, and every row that
uses it says `people` = no.
"""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_trust.data.contents import Contents, Query
from pytest_trust.data.language import load_language
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.errors import UsageError
from pytest_trust.report.content.full_card import CASES_ON_SCREEN
from pytest_trust.report.content.worst import worst_cases
from pytest_trust.report.model import Report
from pytest_trust.tasks.registry import Registry

_COLUMN = "people"
_NOBODY = {"no", "false", "0", "none"}
_LONGEST_SIDE = 160


def make_thumbnails(report: Report, data: str, registry: Registry) -> dict[str, bytes]:
    """JPEGs by the picture's name. `data` is the run's data folder, or "starter"."""
    wanted = {
        case[0].picture
        for gate in report.gates
        for case in worst_cases(gate, report.observations.get(gate.series, ()))[:CASES_ON_SCREEN]
    }
    pictures = _without_people(_tables(report, data, registry))
    return {name: _jpeg(picture) for name, picture in pictures.items() if name in wanted}


def _tables(report: Report, data: str, registry: Registry) -> Iterator[Contents]:
    root = Path(data).expanduser()
    if not root.is_dir() and data != "starter":
        raise UsageError(f"--thumbnails needs the run's data folder or 'starter', and {data} is no folder")
    # No family had more rows than the longest series has.
    rows = max(map(len, report.observations.values()), default=1)
    query = Query(
        root if root.is_dir() else None, load_language(report.settings.get("lang") or "en"), report.seed, rows
    )
    for name, table in registry.tables.items():
        if name in report.data and not table.about_people:
            recorded, dataset = report.data[name], registry.dataset_for(query, table)
            contents = dataset.open(query, table) if dataset else None
            now = contents and contents.describe(pictures=bool(recorded.get("pictures_hash")))
            if not (contents and now) or (now.hash, now.pictures_hash) != (
                recorded.get("hash"),
                recorded.get("pictures_hash"),
            ):
                raise UsageError(
                    f"{data} is not the data of this run: its {name} table or its pictures differ"
                )
            yield contents


def _without_people(tables: Iterable[Contents]) -> dict[str, Picture]:
    cleared: dict[str, Picture] = {}
    doubtful: set[str] = set()
    for contents in tables:
        for item in contents.items:
            marks = {mark.lower() for mark in item.attributes.get(_COLUMN, ())}
            for picture in item.pictures:
                # Two tables can mean different files by one name.
                same = cleared.setdefault(picture.name, picture) == picture
                if not (same and marks and marks <= _NOBODY):
                    doubtful.add(picture.name)
    return {name: picture for name, picture in cleared.items() if name not in doubtful}


def _jpeg(picture: Picture) -> bytes:
    image = picture.load().copy()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.info.clear()  # a camera's comment could name a person or a place
    output = io.BytesIO()
    image.save(output, "JPEG", quality=80)
    return output.getvalue()
