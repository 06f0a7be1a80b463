"""VLMEvalKit's sheets and lmms-eval's sample logs, whose rows go by the benchmark's own numbers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from string import ascii_uppercase
from typing import Any

from pytest_trust.data.tables.cells import CellError, as_id, as_text, column_key
from pytest_trust.data.tables.grid import Row
from pytest_trust.models.protocol import Request

SHEET, SAMPLES, OLD_LOG = ("index", "question", "prediction"), ("doc_id", "filtered_resps"), ("logs",)
_IDS = ("question_id", "id", "index")  # POPE has the first two, and `prepare` keeps the first


@dataclass(frozen=True, slots=True)
class Logged:
    name: str  # tells the row from the others in its file
    keys: tuple[str, ...]  # what a request can find it by
    family: str
    prompt: str
    reply: Row  # with the one cell `text`


def keys_of(request_id: str) -> list[str]:
    """`prepare` puts the benchmark or its setting before a row's number: mmbench-241, popular-7."""
    name = request_id.partition("/")[2]
    return [request_id, name, *([] if "#" in name else name.split("-", 1)[1:])]


def picture_keys(request: Request) -> list[str]:
    return [] if "#" in request.id else [_picture_key(picture.name) for picture in request.pictures[:1]]


def _picture_key(path: str) -> str:
    """Without the hash that `prepare` adds to the name of a copy."""
    return "picture " + re.sub(r"-[0-9a-f]{12}$", "", PurePosixPath(path.replace("\\", "/")).stem)


def from_sheet(row: Row) -> Iterator[Logged]:
    """A sheet is the benchmark's own table, without its pictures and with a column `prediction`."""
    cells, index = row.cells, as_id(row.cells.get("index"))
    if not index:
        raise CellError("'index' is empty")
    keys = [index, *([_picture_key(path)] if (path := as_text(cells.get("image_path"))) else [])]
    reply = Row(row.number, {"text": cells.get("prediction")}, row.typed)
    yield Logged(index, tuple(keys), as_text(cells.get("category")), _prompt_in(cells), reply)


def from_samples(row: Row) -> Iterator[Logged]:
    """An early log is one object, with the samples under `logs`."""
    samples = row.cells.get("logs", [row.cells])
    if not isinstance(samples, list) or not all(isinstance(each, dict) for each in samples):
        raise CellError("'logs' must be a list of samples")
    return (_sample(each, row.number) for each in samples)


def _sample(sample: Mapping[str, Any], number: int) -> Logged:
    # Newer logs leave the benchmark's row out, and its id shows only in what a metric noted.
    noted = [each for each in (sample.get("doc"), *sample.values()) if isinstance(each, dict)]
    cells = {column_key(key): value for each in reversed(noted) for key, value in each.items()}
    position = as_id(sample.get("doc_id"))
    key = next((name for column in _IDS if (name := as_id(cells.get(column)))), position)
    prompt = _first(sample.get("input") or sample.get("arguments")) or _prompt_in(cells)
    if not (key and as_text(prompt)):
        raise CellError("it needs doc_id, and the question under 'input', 'arguments' or 'doc'")
    # `resps` is there where a filter changed the reply, and is what the model said.
    text = sample.get("resps") or sample.get("filtered_resps")
    while isinstance(text, list) and len(text) == 1:
        text = text[0]
    reply = Row(number, {"text": text}, typed=True)
    return Logged(f"{position} {key}", (key,), as_text(cells.get("category")), as_text(prompt), reply)


def _first(value: Any) -> Any:
    while isinstance(value, list) and value:
        value = value[0]
    return value


def _prompt_in(cells: Mapping[str, Any]) -> str:
    options = [f"{each}. {as_text(cells[each.lower()])}" for each in ascii_uppercase if each.lower() in cells]
    return "\n".join([as_text(cells.get("hint")), as_text(cells.get("question")), *options]).strip()
