"""Reads a row's conversation, in the layouts of OpenAI, ShareGPT, ms-swift and inspect_ai."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_trust.data.items import Role, Turn
from pytest_trust.data.tables.cells import CellError, as_text
from pytest_trust.data.tables.grid import quoted
from pytest_trust.data.tags import CALL_TAGS
from pytest_trust.textfiles import parse_json, parse_literal

CHAT_COLUMNS = ("messages", "conversations", "conversation", "input")
SLOT = re.compile(r"<(image|video|audio)(?:[ _](\d{1,4}))?>")
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "function_call", "tool_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "tool_response"), "tool"),
}
_HERE = "\0"  # stands in a turn's text for its next source

Source = Any  # a path, a data: URL, or a picture as `datasets` stores it


@dataclass
class Said:
    """A turn whose text has a mark for each of its sources."""

    role: Role
    text: str
    sources: list[Source] = field(default_factory=list)

    def turn(self, sizes: Sequence[int]) -> Turn:
        """Returns the turn, given how many pictures each source has. Leading ones need no mark."""
        first, *rest = self.text.split(_HERE)
        if not "".join([first, *rest[:-1]]).strip() and rest and rest[-1].strip():
            return Turn(self.role, rest[-1].strip(), sum(sizes))
        numbers = iter(range(1, sum(sizes) + 1))
        marks = ("".join(f"<image {next(numbers)}>" for _ in range(size)) for size in sizes)
        text = first + "".join(mark + after for mark, after in zip(marks, rest, strict=True))
        return Turn(self.role, text.strip(), sum(sizes))


def structure(cell: Any) -> Any:
    """Returns a cell's list or object, also where a sheet holds it as JSON or as Python prints it."""
    if not isinstance(cell, str) or not re.match(r"\s*(\[\s*[\[{\]]|\{)", cell):
        return cell
    try:
        return parse_json(cell)
    except ValueError as error:
        try:
            return parse_literal(cell.strip())
        except ValueError:
            raise CellError(f"starts like JSON, and is not valid: {error}") from None


def earlier_turns(history: Any) -> list[Any]:
    """Returns the messages of a column `history`, which has them as such, or as pairs of texts."""
    messages = []
    for entry in history:
        if isinstance(entry, list | tuple) and len(entry) == 2:
            messages += [{"role": "user", "content": entry[0]}, {"role": "assistant", "content": entry[1]}]
        else:
            messages.append(entry)
    return messages


def read_chat(messages: Any, media: Mapping[str, Sequence[Source]]) -> list[Said]:
    """Returns the turns. `media` has the row's sources for the slots <image> and <video>."""
    if not isinstance(messages, list) or not messages:
        raise CellError("must be a list of turns, each with a role and its content")
    slots = _Slots(media)
    turns: list[Said] = []
    for number, message in enumerate(messages, 1):
        try:
            said = _said(message, slots)
        except CellError as error:
            raise CellError(f"has a turn {number} that {error}") from None
        if said.role == "system" and turns:
            raise CellError(f"has a system prompt as turn {number}, and it must be the first")
        if said.sources and said.role in ("system", "assistant"):
            raise CellError(f"has a picture in turn {number}, which is not the user's")
        if turns and said.role == turns[-1].role == "assistant":  # ms-swift gives each call a turn
            turns[-1].text += f"\n{said.text}"
        else:
            turns.append(said)
    asking = [said for said in turns if said.role == "user"]
    if not asking:
        raise CellError("has no turn of the user's")
    if unused := slots.unused():
        if slots.taken:
            raise CellError(
                f"has no slot for {len(unused)} of the row's {len(unused) + len(slots.taken)} files"
            )
        asking[0].text, asking[0].sources = _HERE * len(unused) + asking[0].text, unused + asking[0].sources
    return turns


class _Slots:
    def __init__(self, media: Mapping[str, Sequence[Source]]) -> None:
        self._media = media
        self.taken: set[tuple[str, int]] = set()

    def take(self, kind: str, number: str | None = None) -> Source:
        sources = self._media.get(kind, ())
        free = (place for place in range(len(sources) + 1) if (kind, place) not in self.taken)
        place = int(number) - 1 if number else next(free)
        if kind == "audio":
            raise CellError("has sound, which is not read")
        if not 0 <= place < len(sources) or sources[place] is None:
            raise CellError(f"has a slot for {kind} {place + 1}, and the row lacks it")
        self.taken.add((kind, place))
        return sources[place]

    def unused(self) -> list[Source]:
        return [
            source
            for kind, sources in self._media.items()
            for place, source in enumerate(sources)
            if source is not None and (kind, place) not in self.taken
        ]


def _said(message: Any, slots: _Slots) -> Said:
    if not isinstance(message, dict):
        raise CellError('is not an object like {"role": "user", "content": "..."}')
    # Parquet gives every turn every key.
    given = {key.lower(): value for key, value in message.items() if value is not None}
    name = as_text(given.get("role", given.get("from"))).lower()
    content = given.get("content", given.get("value"))
    if name not in _ROLES:
        raise CellError(f"has the role {quoted(name)}, and not system, user, assistant or tool")
    said = Said(_ROLES[name], "")
    calls = given.get("tool_calls") or given.get("function_call") or []
    if name in ("function_call", "tool_call"):
        content, calls = "", content
    texts = [_text(part, said, slots) for part in (content if isinstance(content, list) else [content])]
    for text in texts:  # two parts are two paragraphs, unless a picture stands between them
        apart = said.text and text and _HERE not in (said.text[-1], text[0])
        said.text += "\n" * bool(apart) + text
    said.text = "\n".join(filter(None, [said.text, *_calls(structure(calls))]))
    if not said.text.strip() and said.role != "system":
        raise CellError("is empty")
    return said


def _text(part: Any, said: Said, slots: _Slots) -> str:
    """Returns the text for a part of a turn, and adds its sources to the turn."""

    def place(source: Source) -> str:
        said.sources.append(source)
        return _HERE

    if isinstance(part, dict) and said.role != "tool":
        given = {key: value for key, value in part.items() if value is not None}
        kind = str(given.get("type") or next(iter(given), "")).removeprefix("input_").removeprefix("output_")
        if (medium := kind.removesuffix("_url")) in ("image", "video"):
            keys = (medium, f"{medium}_url", "url", "path")
            source = next((given[key] for key in keys if given.get(key)), None)
            source = source.get("url", source) if isinstance(source, dict) else source
            if isinstance(source, list):  # a video as its frames
                return "".join(map(place, source))
            return place(source or slots.take(medium))
        if kind != "text" or "text" not in given:
            raise CellError(f"has a part of the type {quoted(kind)}, which is not read")
        part = given["text"]
    elif isinstance(part, dict) and part.get("type") == "text":
        part = part.get("text")
    text = part if isinstance(part, str) else as_text(part)
    # The bars keep `as_text` from trimming it: space at the ends counts where a picture stands beside it.
    text = as_text(f"|{text.replace(_HERE, '')}|")[1:-1]
    if said.role in ("system", "assistant"):
        return text
    return SLOT.sub(lambda slot: place(slots.take(slot[1], slot[2])), text)


def _calls(calls: Any) -> Iterator[str]:
    for call in calls if isinstance(calls, list) else [calls]:
        function = call.get("function") or call if isinstance(call, dict) else None
        if isinstance(function, str):  # inspect_ai has the name there
            function = {**call, "name": function}
        if not isinstance(function, dict) or not function.get("name"):
            raise CellError("calls a tool, and does not name it")
        arguments = structure(function.get("arguments") or {})
        written = json.dumps(
            {"name": function["name"], "arguments": arguments}, ensure_ascii=False, default=str
        )
        yield written.join(CALL_TAGS)


def read_tools(cell: Any) -> str:
    """Returns the tools that a model is offered, as JSON in OpenAI's layout."""
    tools = structure(cell)
    tools = [structure(tool) for tool in tools] if isinstance(tools, list) else [tools]
    functions = [tool.get("function") or tool if isinstance(tool, dict) else {} for tool in tools]
    if not all(isinstance(function, dict) and function.get("name") for function in functions):
        raise CellError("must be a list of functions, each with a name")
    described = [{key: value for key, value in function.items() if key != "type"} for function in functions]
    offered = [{"type": "function", "function": function} for function in described]
    return json.dumps(offered, ensure_ascii=False, default=str) if offered else ""
