"""Ways to put a question differently that leave its answer as it was."""

import re
from dataclasses import replace

from pytest_trust.data.items import Item
from pytest_trust.tasks import draws
from pytest_trust.tasks.context import Context

# Shorter words turn into other words too easily ("form", "from"). "<image 1>" must stay as it is.
LONG_WORD = re.compile(r"(?<![<\w])[a-zA-ZÀ-ÿ]{5,}(?!\w)")


def swappable(question: str) -> list[int]:
    """Where two different letters stand side by side inside a long word."""
    return [
        index
        for word in LONG_WORD.finditer(question)
        for index in range(word.start() + 1, word.end() - 2)
        if question[index] != question[index + 1]
    ]


def with_typo(data: Context, item: Item, chance: int) -> Item:
    places, text = swappable(item.question), item.question
    at = places[chance % len(places)]
    return replace(item, question=text[:at] + text[at + 1] + text[at] + text[at + 2 :])


def rephrased(data: Context, item: Item, chance: int) -> Item:
    frames = data.language["prompts"]["rephrasings"]
    return replace(item, question=frames[chance % len(frames)].replace("{question}", item.question))


def with_aside(data: Context, item: Item, chance: int) -> Item:
    asides = data.language["prompts"]["distractors"]
    return replace(item, question=f"{asides[chance % len(asides)]} {item.question}")


def reordered(data: Context, item: Item, chance: int) -> Item:
    return replace(item, choices=draws.rotate(item.choices, 1 + chance % (len(item.choices) - 1)))
