"""Lays a request out as the user's turn of a chat: the same order of text and pictures for every back end."""

import re
from collections.abc import Callable
from typing import Any

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.models.protocol import Request

# LLaVA-style data marks its one picture with a bare "<image>".
_MARKER = re.compile(r"<image(?: (\d+))?>")


def parts(request: Request) -> list[str | Picture]:
    """Each picture stands once, at its first marker. Pictures with no marker come first."""
    unplaced = dict(enumerate(request.pictures, start=1))
    laid_out: list[str | Picture] = []
    text, end = "", 0
    for marker in _MARKER.finditer(request.prompt):
        text += request.prompt[end : marker.start()]
        end = marker.end()
        number = int(marker[1]) if marker[1] else min(unplaced, default=0)
        if number in unplaced:
            laid_out += [text, unplaced.pop(number)]
            text = ""
        else:
            # Left bare, it would be taken for the model's own placeholder token.
            text += marker[0] if marker[1] else "image"
    laid_out.append(text + request.prompt[end:])
    return [*unplaced.values(), *(part for part in laid_out if part != "")]


def pictures_in_order(request: Request) -> list[Picture]:
    return [part for part in parts(request) if not isinstance(part, str)]


def conversation(request: Request, picture_part: Callable[[Picture], dict[str, Any]]) -> list[Any]:
    content = [
        {"type": "text", "text": part} if isinstance(part, str) else picture_part(part)
        for part in parts(request)
    ]
    return [{"role": "user", "content": content}]
