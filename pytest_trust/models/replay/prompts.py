"""Whether a stored reply answers the question that a request asks."""

import re
from dataclasses import replace

from pytest_trust.data.groups import label_key
from pytest_trust.data.tables.cells import as_text
from pytest_trust.models.protocol import Reply

_MARKUP = re.compile(r"<image[^>]*>|^[A-Z]\. |^Context: ")
_OPTION = re.compile(r"^\(?([A-Z])[.)](?: (.*))?$", re.MULTILINE)
_LETTER = re.compile(r"\b[A-Z]\b|(?:^|(?<=\())[a-z](?=[.)]|$)")
# pandas reads an option with one of these texts as an empty cell.
_READ_AS_EMPTY = ("", "none", "na", "n/a", "nan", "null")


def asks_the_same(stored: str, prompt: str) -> bool:
    """Whether a row's own prompt holds the question and the options, in order.

    Ids that join by accident, or letters that stood for other options, would otherwise be scored.
    The last line is the instruction, which other harnesses word differently.
    """
    if not stored or prompt in stored:
        return True
    lines = prompt.split("\n")
    return _holds(stored, lines[:-1] or lines)


def as_reply_to(prompt: str, stored: str, reply: Reply) -> Reply | None:
    """Another harness's reply under this prompt's letters, or None where it answers another question.

    `prepare` drops blank and repeated options, which moves the letters after them.
    """
    ours, theirs = dict(_OPTION.findall(prompt)), dict(_OPTION.findall(stored))
    if prompt in stored or not (ours and theirs):
        return reply if asks_the_same(stored, prompt) else None
    if not _holds(stored, prompt[: prompt.rfind("\nA. ")].split("\n")):
        return None
    letters = {}
    for letter, text in theirs.items():
        alike = [own for own in ours if _option_key(ours[own]) == _option_key(text)]
        if alike:
            letters[letter] = letter if letter in alike else alike[0]
        elif _option_key(text):
            return None
    if set(letters.values()) != ours.keys():
        return None
    moved = {letter: letters.get(letter, "?") for letter in theirs if letter in {*letters, *ours}}
    moved = {old: new for old, new in moved.items() if old != new}
    named = moved.keys() & {letter.upper() for letter in _LETTER.findall(reply.text)}
    # In "Vitamin C" the letter may be the option's text.
    if named & set(_LETTER.findall("; ".join(ours.values()))):
        return None
    return replace(reply, text=_LETTER.sub(lambda found: moved.get(found[0].upper(), found[0]), reply.text))


def _option_key(text: str) -> str | float:
    plain = label_key(text)
    if plain in _READ_AS_EMPTY:
        return ""
    try:
        return float(plain)  # a sheet has 0.5 for "0.50"
    except ValueError:
        return re.sub(r"<image[^>]*>", "<image>", plain)


def _holds(stored: str, lines: list[str]) -> bool:
    rest = _words(stored)
    for line in lines:
        wanted = _words(line).rstrip()
        position = rest.find(wanted + " ")
        if position < 0:
            return False
        rest = rest[position + len(wanted) :]
    return True


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", label_key(_MARKUP.sub(" ", as_text(text)))), ""])
