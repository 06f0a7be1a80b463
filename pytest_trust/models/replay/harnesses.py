"""VLMEvalKit's sheets and lmms-eval's sample logs, whose rows go by the benchmark's own numbers."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from string import ascii_uppercase
from typing import Any

from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.data.tables.cells import CellError, as_id, as_text, column_key
from pytest_trust.data.tables.grid import Row
from pytest_trust.keys import ItemKey
from pytest_trust.models.protocol import Request

SHEET, SAMPLES, OLD_LOG = ("index", "question", "prediction"), ("doc_id", "filtered_resps"), ("logs",)
PICTURE, _POSITION = "picture", "doc_id"
_USUAL_IDS = ("question_id", "questionid", "id", "index")  # POPE has two, and `prepare` keeps the first
_NAMES_AN_ID = re.compile(r"(?:id|idx|index)$")


@dataclass(frozen=True, slots=True)
class Logged:
    name: str  # tells the row from the others in its file
    ids: tuple[tuple[str, str], ...]  # what a request can find it by: each a column and its value
    family: str
    prompt: str
    reply: Row  # with the one cell `text`


def preference(column: str) -> tuple[int, str]:
    """Returns the sort key that decides among columns of ids that fit equally well."""
    order = (*_USUAL_IDS, _POSITION)
    return (order.index(column) if column in order else len(order), column)


def _ids_in(cells: Mapping[str, Any]) -> dict[str, str]:
    ids = {}
    for column in filter(_NAMES_AN_ID.search, cells):
        with suppress(CellError):
            ids[column] = as_id(cells[column])
    return {column: name for column, name in ids.items() if name}


def keys_of(request_id: str) -> list[str]:
    """Lists a request's possible ids in a log. `prepare` prefixes a row's number: mmbench-241, popular-7."""
    name = ItemKey.parse(request_id).name
    return [request_id, name, *name.split("-", 1)[1:]]


def picture_keys(request: Request) -> list[str]:
    return [
        _picture_key(picture.name) for picture in request.pictures[:1] if isinstance(picture, FilePicture)
    ]


def _picture_key(path: str) -> str:
    """Returns a picture's file stem, without the hash that `prepare` adds to the name of a copy."""
    return re.sub(r"-[0-9a-f]{12}$", "", PurePosixPath(path.replace("\\", "/")).stem)


def is_sheet(cells: Mapping[str, Any]) -> bool:
    """Whether a row with a sheet's columns is VLMEvalKit's, and no answer to our exported requests."""
    ours = ("confidence", "finish_reason", "prompt", "response", "error")
    return cells.keys().isdisjoint(ours) and "/" not in as_text(cells.get("id"))


def from_sheet(row: Row) -> Iterator[Logged]:
    """Reads a row of VLMEvalKit's sheet: the benchmark's table without pictures, plus `prediction`."""
    cells, index = row.cells, as_id(row.cells.get("index"))
    if not index:
        raise CellError("'index' is empty")
    ids = _ids_in(cells)
    if path := as_text(cells.get("image_path")):
        ids[PICTURE] = _picture_key(path)
    # The kit writes every reply as text, and a text of its own for a failure. So empty is an empty reply.
    said = cells.get("prediction")
    reply = Row(row.number, {"text": said if as_text(said) else ""}, typed=True)
    yield Logged(index, tuple(ids.items()), as_text(cells.get("category")), _prompt_in(cells), reply)


def from_samples(row: Row) -> Iterator[Logged]:
    """Reads the samples in a row of lmms-eval's log. An early log is one object, with them under `logs`."""
    samples = row.cells.get("logs", [row.cells])
    if not isinstance(samples, list) or not all(isinstance(sample, dict) for sample in samples):
        raise CellError("'logs' must be a list of samples")
    return (_sample(sample, row.number) for sample in samples)


def _sample(sample: Mapping[str, Any], number: int) -> Logged:
    # Newer logs leave the benchmark's row out, and its id shows only in what a metric noted.
    noted = [part for part in (sample.get("doc"), *sample.values()) if isinstance(part, dict)]
    cells = {column_key(key): value for part in reversed(noted) for key, value in part.items()}
    position, ids = as_id(sample.get(_POSITION)), _ids_in(cells)
    if position and ids.keys().isdisjoint(_USUAL_IDS):
        ids[_POSITION] = position
    prompt = _first(sample.get("input") or sample.get("arguments")) or _prompt_in(cells)
    if not (ids and as_text(prompt)):
        raise CellError("it needs doc_id, and the question under 'input', 'arguments' or 'doc'")
    # `resps` is there where a filter changed the reply, and is what the model said.
    text = sample.get("resps") or sample.get("filtered_resps")
    while isinstance(text, list) and len(text) == 1:
        text = text[0]
    reply = Row(number, {"text": text}, typed=True)
    return Logged(
        " ".join([position, *ids.values()]),
        tuple(ids.items()),
        as_text(cells.get("category")),
        as_text(prompt),
        reply,
    )


def _first(value: Any) -> Any:
    while isinstance(value, list) and value:
        value = value[0]
    return value


def _prompt_in(cells: Mapping[str, Any]) -> str:
    options = [f"{key}. {as_text(cells[key.lower()])}" for key in ascii_uppercase if key.lower() in cells]
    return "\n".join([as_text(cells.get("hint")), as_text(cells.get("question")), *options]).strip()
