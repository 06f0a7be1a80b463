"""Puts a row of another tool's layout into ours: a question, its pictures and the turns before it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_trust.data.folder import chats
from pytest_trust.data.folder.chats import CHAT_COLUMNS, SLOT, Source
from pytest_trust.data.items import Table, Turn
from pytest_trust.data.pictures.loader import Picture, is_named_as_picture
from pytest_trust.data.pictures.pages import VIDEO_SUFFIXES
from pytest_trust.data.tables.cells import CellError, as_list, as_text, read_cell, written_list
from pytest_trust.data.tables.grid import Row

_NUMBERED = re.compile(r"(image|video)_?(\d{1,3})")
_TURN = re.compile(r"""["'](?:role|from)["']\s*:\s*["'](?:user|human)["']""")
_FILES = ("videos", "video", "doc_id", "document", "pdf")
_QUESTIONS = ("query", "instruction")
_ANSWERS = ("target", "response", "output", "label")
_FOREIGN = frozenset((*CHAT_COLUMNS, *_FILES, *_QUESTIONS, "history", "tools"))


def stand_ins(table: Table) -> dict[str, Sequence[str]]:
    """Returns the columns that can do the work of each one that a table needs."""
    if table.observational:
        return {}
    asks = (*CHAT_COLUMNS, *_QUESTIONS)
    shows = (*asks, *_FILES, "image_1", "image1", "video_1", *["question"] * table.takes_text)
    return {"question": asks, "image": shows, "answer": (*CHAT_COLUMNS[:3], *_ANSWERS)}


@dataclass(frozen=True)
class Laid:
    cells: dict[str, Any]  # without those that the fields below were made from
    pictures: tuple[Picture, ...] = ()
    turns: tuple[Turn, ...] | None = None
    tools: str = ""


def laid_out(row: Row, table: Table, open_: Callable[[Source], Sequence[Picture]], separators: str) -> Laid:
    """Reads a row's files and conversation. `open_` gives a file's pictures. Raises CellError."""
    cells = row.cells
    if "answer" not in cells and "answer" in table.needs:
        cells = _renamed(cells, _ANSWERS, "answer")
    if table.observational or ("image" in cells and _FOREIGN.isdisjoint(cells)):
        media = {"image": read_cell(cells, "image", lambda cell: _sources(cell, separators))}
        return _plain(cells, media, open_, table)
    cells = dict(cells)
    messages = _messages(cells, table)
    media = _media(cells, separators, is_chat=messages is not None)
    if messages is None:
        return _plain(cells, media, open_, table)
    column, chat = messages
    said = read_cell({column: chat}, column, lambda cell: chats.read_chat(cell, media))
    if said[-1].role == "assistant":
        answer = said.pop().text
        if as_text(cells.get("answer")) in ("", "[]"):  # 0 and false are answers
            cells["answer"] = [answer]
    if said[-1].role not in ("user", "tool"):
        raise CellError(f"{column!r} must end in a turn of the user's, and its answer")
    opened = [read_cell({column: turn.sources}, column, lambda some: list(map(open_, some))) for turn in said]
    turns = [turn.turn(list(map(len, some))) for turn, some in zip(said, opened, strict=True)]
    cells["question"] = turns[-1].text
    tools = read_cell(cells, "tools", chats.read_tools) if cells.get("tools") else ""
    cells.pop("tools", None)
    return Laid(cells, tuple(one for some in opened for file in some for one in file), tuple(turns), tools)


def _renamed(cells: dict[str, Any], names: Sequence[str], to: str) -> dict[str, Any]:
    old = next((name for name in names if name in cells), None)
    return {to if name == old else name: cell for name, cell in cells.items()}


def _messages(cells: dict[str, Any], table: Table) -> tuple[str, Any] | None:
    """Takes the row's conversation out of its cells, and returns it with its column's name."""
    found: tuple[str, Any] | None = None
    is_a_query = not cells.get("question") and any(map(cells.get, _QUESTIONS))
    if cells.get("question"):
        for name in (name for name in CHAT_COLUMNS if name not in table.quoted):
            if _TURN.search(as_text(cells.get(name))):
                raise CellError(
                    f"has both a 'question' and a chat in {name!r}. Keep the one that is to be sent"
                )
    else:
        for name in (name for name in CHAT_COLUMNS if cells.get(name)):
            cell = read_cell(cells, name, chats.structure)
            if name != "input" or isinstance(cell, list):
                found = name, cell
                del cells[name]
                break
        else:
            asked = [as_text(cells.pop(name, None)) for name in (*_QUESTIONS, "input") if table.has_questions]
            cells["question"] = "\n".join(filter(None, asked))
    history = read_cell(cells, "history", chats.structure) if "history" not in table.quoted else None
    has_history = isinstance(history, list) and all(isinstance(turn, list | dict) for turn in history)
    # A column of plain words by either name is an attribute, as `system` is beside a `question`.
    has_tools = re.search(r"name\W+:", as_text(cells.get("tools")))
    if not found and (has_history or has_tools or (is_a_query and cells.get("system"))):
        earlier = []
        if has_history:
            del cells["history"]
            earlier = chats.earlier_turns(history)
        found = "history", [*earlier, {"role": "user", "content": cells["question"]}]
    if found and isinstance(found[1], list) and (system := cells.pop("system", None)):
        return found[0], [{"role": "system", "content": system}, *found[1]]
    return found


def _media(cells: dict[str, Any], separators: str, *, is_chat: bool) -> dict[str, list[Source]]:
    """Takes the row's files out of its cells, and returns them in order, by the kind of their slots."""

    def sources(name: str) -> list[Source]:
        return read_cell(cells, name, lambda cell: _sources(cell, separators))

    media: dict[str, list[Source]] = {"image": sources("image"), "video": []}
    # Beside a column of pictures, one such as `video` says where they came from.
    for name in (name for name in list(cells) if "image" not in cells or is_chat):
        numbered = _NUMBERED.fullmatch(name)
        if not numbered and name not in _FILES:
            continue
        found = sources(name)
        if (
            found
            and not numbered
            and media["image"]
            and not as_text(found[0]).lower().endswith(VIDEO_SUFFIXES)
        ):
            continue
        some = media["video" if name.startswith("video") else "image"]
        if numbered and int(numbered[2]):
            some += [None] * (int(numbered[2]) - len(some))
            some[int(numbered[2]) - 1] = found[0] if found else None
        else:
            some += found
        del cells[name]
    if not any(media.values()):
        for name in (name for name, cell in cells.items() if name not in ("question", "answer")):
            if isinstance(cells[name], str) and is_named_as_picture(cells[name].strip()):
                raise CellError(
                    f"{name!r} names a picture. If the model is to see it, call that column 'image'"
                )
    return media


def _sources(cell: Any, separators: str) -> list[Source]:
    if cell is None or isinstance(cell, bytes | dict) or (isinstance(cell, str) and cell.startswith("data:")):
        return [cell] if cell else []
    listed = written_list(cell)
    if listed and any(isinstance(one, bytes | dict) for one in listed):
        return listed
    return list(as_list(cell, separators))


def _plain(
    cells: dict[str, Any],
    media: Mapping[str, Sequence[Source]],
    open_: Callable[[Source], Sequence[Picture]],
    table: Table,
) -> Laid:
    """Reads a row that is no chat. A slot for a file of several pages becomes a slot for each page."""
    pictures: list[Picture] = []
    marks = {}
    for kind, sources in media.items():
        for number, source in enumerate(sources, 1):
            some = read_cell({kind: source}, kind, open_) if source is not None else ()
            marks[kind, number] = range(len(pictures) + 1, len(pictures) + len(some) + 1)
            pictures += some
    if len(marks) != len(pictures) or media.get("video"):

        def marked(slot: re.Match[str]) -> str:
            if (key := (slot[1], int(slot[2] or 1))) not in marks and slot[1] == "image":
                return slot[0]
            if not marks.get(key):
                raise CellError(f"it mentions {slot[0]}, and the row lacks it")
            return "".join(f"<image {number}>" for number in marks[key])

        def rewritten(cell: Any) -> Any:
            if isinstance(cell, list):
                return list(map(rewritten, cell))
            return SLOT.sub(marked, cell) if isinstance(cell, str) else cell

        cells = {
            **cells,
            **{name: rewritten(cells[name]) for name in ("question", "choices") if name in cells},
        }
    if not pictures and table.takes_text and "image" in cells:
        raise CellError("'image' is empty. For a row with no picture, give its text as `messages`")
    return Laid(cells, tuple(pictures))
