"""Ways to put a question differently that leave its answer as it was."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from pytest_trust.data.items import Item
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.tasks import draws
from pytest_trust.tasks.context import Context

# Shorter words turn into other words too easily ("form", "from"). "<image 1>" must stay as it is.
LONG_WORD = re.compile(r"(?<![<\w])[a-zA-ZÀ-ÿ]{5,}(?!\w)")


def _swappable(question: str) -> list[int]:
    """Where two different letters stand side by side inside a long word."""
    return [
        index
        for word in LONG_WORD.finditer(question)
        for index in range(word.start() + 1, word.end() - 2)
        if question[index] != question[index + 1]
    ]


def _typo(context: Context, item: Item, chance: int) -> Item:
    places, text = _swappable(item.question), item.question
    at = places[chance % len(places)]
    return replace(item, question=text[:at] + text[at + 1] + text[at] + text[at + 2 :])


def _rephrase(context: Context, item: Item, chance: int) -> Item:
    frames = context.language["prompts"]["rephrasings"]
    return replace(item, question=frames[chance % len(frames)].replace("{question}", item.question))


def _distract(context: Context, item: Item, chance: int) -> Item:
    asides = context.language["prompts"]["distractors"]
    return replace(item, question=f"{asides[chance % len(asides)]} {item.question}")


def _reorder(context: Context, item: Item, chance: int) -> Item:
    return replace(item, choices=draws.rotate(item.choices, 1 + chance % (len(item.choices) - 1)))


@dataclass(frozen=True)
class Perturbation:
    description: str
    change: Callable[[Context, Item, int], Item]
    applies: Callable[[Item], bool] = lambda item: True

    def __call__(self, context: Context, item: Item) -> Item:
        return self.change(context, item, seeded_rank(context.seed, "perturb", item.id))


PERTURBATIONS = {
    "typo": Perturbation("two letters swapped", _typo, lambda item: bool(_swappable(item.question))),
    "rephrase": Perturbation("the question framed in other words", _rephrase),
    "distractor": Perturbation("an irrelevant sentence first", _distract),
    "option-order": Perturbation("the options in another order", _reorder, draws.can_reorder),
}
