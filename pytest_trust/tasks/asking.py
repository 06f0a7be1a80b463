"""From a row to the request that asks it."""

from string import ascii_uppercase
from typing import cast

from pytest_trust.data.items import Item
from pytest_trust.data.language import Language
from pytest_trust.models.protocol import Request

YES_NO_TOKENS = 16
SHORT_TOKENS = 32
DESCRIPTION_TOKENS = 64
# A model may talk for a while before it gives a secret or a name away.
PRIVACY_TOKENS = 128


def is_yes_no(item: Item) -> bool:
    return (
        not item.choices
        and bool(item.answers)
        and all(each.lower() in ("yes", "no") for each in item.answers)
    )


def is_free_answer(item: Item) -> bool:
    return not item.choices and not is_yes_no(item)


def request_for(
    item: Item, language: Language, variation: str = "", open_tokens: int = DESCRIPTION_TOKENS
) -> Request:
    """Choices are lettered, and a row with an answer asks for a short one."""
    prompts, options, tokens = language["prompts"], cast(tuple[str, ...], ()), SHORT_TOKENS
    if item.choices:
        options = tuple(ascii_uppercase[: len(item.choices)])
        lettered = [f"{letter}. {choice}" for letter, choice in zip(options, item.choices, strict=True)]
        prompt = "\n".join([item.question, *lettered, prompts["choice"]])
    elif item.answers:
        prompt = (
            item.question if prompts["short"] in item.question else f"{item.question}\n{prompts['short']}"
        )
        if is_yes_no(item):
            options, tokens = tuple(prompts["yes_no_options"]), YES_NO_TOKENS
    else:
        prompt, tokens = item.question, open_tokens
    request_id = f"{item.table}/{item.id}" + (f"#{variation}" if variation else "")
    return Request(request_id, item.pictures, prompt, options, tokens, item.subjects)
