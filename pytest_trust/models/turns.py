"""Lays a request out as the user's turn of a chat, so that the model can tell which picture is which."""

import re
from collections.abc import Callable
from typing import Any, Literal, Protocol, runtime_checkable

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.models.protocol import Request

# LLaVA-style data marks its one picture with a bare "<image>".
_MARKER = re.compile(r"<image(?: (\d{1,9}))?>")

# in_place: a picture replaces its "<image 2>".
# first: the pictures lead, by number, and the references stay. For a template that moves them there anyway.
# labelled: a picture follows its reference, which stays. For a template that is not known.
Layout = Literal["in_place", "first", "labelled"]


@runtime_checkable
class Chat(Protocol):
    """A back end whose layout can differ from `in_place`. The answer store keeps such answers apart."""

    def layout(self, request: Request) -> Layout: ...


def layout_for(request: Request, keeps_places: Callable[[], bool | None] = lambda: None) -> Layout:
    """`keeps_places` tells whether the chat template leaves pictures where they are; None if unknown."""
    numbers = (int(number) for number in _MARKER.findall(request.prompt) if number)
    if not any(1 <= number <= len(request.pictures) for number in numbers):
        return "in_place"
    if (known := keeps_places()) is not None:
        return "in_place" if known else "first"
    if len(request.pictures) == 1:  # there is no other that could be meant
        return "in_place"
    # Should the template move them, only their order tells which is which.
    return "labelled" if pictures_in_order(request) == list(request.pictures) else "first"


def parts(request: Request, layout: Layout = "in_place") -> list[str | Picture]:
    """Each picture stands once, at its first marker. Pictures with no marker come first."""
    unplaced = dict(enumerate(request.pictures, start=1))
    laid_out: list[str | Picture] = []
    text, end = "", 0
    for marker in _MARKER.finditer(request.prompt):
        text += request.prompt[end : marker.start()]
        end = marker.end()
        number = int(marker[1]) if marker[1] else min(unplaced, default=0)
        if number in unplaced:
            laid_out += [
                text + (marker[0] if marker[1] and layout != "in_place" else ""),
                unplaced.pop(number),
            ]
            text = ""
        else:
            # Left bare, it would be taken for the model's own placeholder token.
            text += marker[0] if marker[1] else "image"
    laid_out.append(text + request.prompt[end:])
    if layout == "first":
        return [*request.pictures, "".join(part for part in laid_out if isinstance(part, str))]
    return [*unplaced.values(), *(part for part in laid_out if part != "")]


def pictures_in_order(request: Request, layout: Layout = "in_place") -> list[Picture]:
    return [part for part in parts(request, layout) if not isinstance(part, str)]


def conversation(
    request: Request,
    picture_part: Callable[[Picture], dict[str, Any]],
    layout: Layout = "in_place",
    *,
    bare_text: bool = False,
) -> list[Any]:
    """With `bare_text`, a turn that has no picture is a string. Models of text alone take nothing else."""

    def turn(role: str, pieces: list[str | Picture]) -> dict[str, Any]:
        if bare_text and all(isinstance(each, str) for each in pieces):
            return {"role": role, "content": "".join(map(str, pieces))}
        content = [
            {"type": "text", "text": each} if isinstance(each, str) else picture_part(each) for each in pieces
        ]
        return {"role": role, "content": content}

    opening = [turn("system", [request.system_prompt])] if request.system_prompt else []
    return [*opening, turn("user", parts(request, layout))]
