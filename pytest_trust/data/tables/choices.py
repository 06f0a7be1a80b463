"""The cells of a closed question: its options, and the answer among them."""

import re
from string import ascii_uppercase
from typing import Any

from pytest_trust.data.tables.cells import SEPARATORS, CellError, as_list, as_text, elements_of, written_list
from pytest_trust.data.tables.grid import quoted

_YES_NO = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0"), "yes"),
    **dict.fromkeys(("no", "n", "false", "0", "0.0"), "no"),
}
_LETTER_AND_TEXT = re.compile(r"\(?([A-Za-z])(?:[.):] +(.+)|[.)]?)", re.DOTALL)


def yes_or_no(cell: Any) -> tuple[str, ...]:
    text = " | ".join(as_list(cell))
    answer = _YES_NO.get(text.lower().rstrip("."))
    if text and answer is None:
        raise CellError(f"must be yes or no, not {quoted(text)}")
    return (answer,) if answer else ()


def read_choices(cell: Any) -> tuple[str, ...]:
    choices = elements_of(cell, SEPARATORS)
    is_plain_text = written_list(cell) is None
    if is_plain_text and len(choices) == 1:
        if re.search(r"\d,\d|^\[", choices[0]):
            raise CellError('cannot be split safely: write ["first", "second"] or first | second')
        choices = elements_of(cell, ",")
    while choices and not choices[-1]:
        choices.pop()
    if "" in choices:
        raise CellError("has an empty option before its last, which would shift the letters")
    if len(choices) == 1 or len(choices) > len(ascii_uppercase):
        raise CellError(f"must list 2 to {len(ascii_uppercase)} options, not {len(choices)}")
    if is_plain_text:
        choices = _without_letters(choices)
    if len(set(choices)) < len(choices):
        raise CellError("lists one option twice")
    return tuple(choices)


def _without_letters(choices: list[str]) -> list[str]:
    """Strips the letters from `A) red | B) blue`: options are lettered again, perhaps in another order."""
    texts = []
    for letter, choice in zip(ascii_uppercase, choices, strict=False):
        found = _LETTER_AND_TEXT.fullmatch(choice)
        if not found or found[1].upper() != letter or not found[2]:
            return choices
        texts.append(found[2])
    return texts


def right_choices(cell: Any, choices: tuple[str, ...], separators: str = "") -> tuple[str, ...]:
    """Returns the options that an answer names, by text or by letter. In a list, the text wins."""
    is_whole_option = isinstance(cell, str) and as_text(cell) in choices
    answers = (as_text(cell),) if is_whole_option else as_list(cell, separators)
    right = []
    for answer in answers:
        by_text, by_letter = _by_text(answer, choices), _by_letter(answer, choices)
        if by_text and by_letter and by_text != by_letter and written_list(cell) is None:
            raise CellError(
                f"{quoted(answer)} is one option's text and another's letter. "
                f'Write ["{answer}"] for the text or ({answer}) for the letter'
            )
        if not (found := by_text or by_letter):
            hint = ": give the option's text or letter, not its number" if answer.isdecimal() else ""
            raise CellError(f"is not among the {len(choices)} choices{hint}")
        right.append(found)
    return tuple(dict.fromkeys(right))


def _by_text(answer: str, choices: tuple[str, ...]) -> str | None:
    alike = [choice for choice in choices if choice.casefold() == answer.casefold()]
    return answer if answer in choices else alike[0] if len(alike) == 1 else None


def _by_letter(answer: str, choices: tuple[str, ...]) -> str | None:
    """Returns the option named by `B`, `(b)`, or `B. blue` where that is B's text."""
    found = _LETTER_AND_TEXT.fullmatch(answer)
    choice = found and dict(zip(ascii_uppercase, choices, strict=False)).get(found[1].upper())
    return choice if found and choice and (found[2] or choice).casefold() == choice.casefold() else None
