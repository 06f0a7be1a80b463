"""Small copies of failing items' pictures, made on request and never of people.

A picture is shown only if it comes from a truthfulness table and every row that uses it says `people` = no.
"""

import io
from pathlib import Path

from pytest_trust.data.items import TRUTHFULNESS_TABLES
from pytest_trust.data.language import load_language
from pytest_trust.data.pictures.loader import Picture
from pytest_trust.data.sampling import FolderSource, Source, StarterSource
from pytest_trust.errors import UsageError
from pytest_trust.report.content import wording
from pytest_trust.report.content.full_card import CASES_ON_SCREEN
from pytest_trust.report.content.worst import worst_cases
from pytest_trust.report.model import Report

_COLUMN = "people"
_NOBODY = {"no", "false", "0", "none"}
_LONGEST_SIDE = 160


def make_thumbnails(report: Report, data: str) -> dict[str, bytes]:
    """JPEGs by the picture's name. `data` is the run's data folder, or "starter"."""
    wanted = {
        case[0].picture
        for gate in report.gates
        if wording.may_show_pictures(gate)
        for case in worst_cases(gate, report.observations.get(gate.series, ()))[:CASES_ON_SCREEN]
    }
    pictures = _without_people(report, _source(report, data), data)
    return {name: _jpeg(picture) for name, picture in pictures.items() if name in wanted}


def _source(report: Report, data: str) -> Source:
    if Path(data).expanduser().is_dir():
        return FolderSource(Path(data).expanduser(), report.seed)
    if data != "starter":
        raise UsageError(f"--thumbnails needs the run's data folder or 'starter', and {data} is no folder")
    # No family had more rows than the longest series has.
    rows = max(map(len, report.observations.values()), default=1)
    return StarterSource(rows, report.seed, load_language(report.settings.get("lang") or "en"))


def _without_people(report: Report, source: Source, data: str) -> dict[str, Picture]:
    cleared: dict[str, Picture] = {}
    doubtful: set[str] = set()
    for table in (name for name in TRUTHFULNESS_TABLES if name in report.data):
        _check_same_data(report, source, table, data)
        for item in source.items(table):
            marks = {mark.lower() for mark in item.attributes.get(_COLUMN, ())}
            for picture in item.pictures:
                # Two tables can mean different files by one name.
                same = cleared.setdefault(picture.name, picture) == picture
                if not (same and marks and marks <= _NOBODY):
                    doubtful.add(picture.name)
    return {name: picture for name, picture in cleared.items() if name not in doubtful}


def _check_same_data(report: Report, source: Source, table: str, data: str) -> None:
    recorded = report.data[table]
    same = source.has(table) and source.hash(table) == recorded.get("hash")
    if same and recorded.get("pictures_hash"):
        same = source.check_pictures(table) == recorded["pictures_hash"]
    if not same:
        raise UsageError(f"{data} is not the data of this run: its {table} table or its pictures differ")


def _jpeg(picture: Picture) -> bytes:
    image = picture.load().copy()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.info.clear()  # a camera's comment could name a person or a place
    output = io.BytesIO()
    image.save(output, "JPEG", quality=80)
    return output.getvalue()
