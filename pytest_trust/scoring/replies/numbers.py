"""Number words as digits: "twenty-one", "treinta y dos", "einundzwanzig", "二十一"."""

import re
from collections.abc import Iterator
from functools import cache

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import any_phrase, any_word, with_english, word_set
from pytest_trust.scoring.replies.visible import EDGE

_MULTIPLIERS = (10, 100, 1000, 10_000, 1_000_000)
_MOST_PARTS = 12


def spelled_numbers(text: str, language: Language) -> Iterator[tuple[int, int, str]]:
    """The start, end and digits of each number that is spelled out in a lower-case text."""
    values, word, run = _grammar(language)
    for found in run.finditer(text):
        if found["idiom"]:
            continue
        parts: list[int] = []
        start = end = found.start()
        for match in word.finditer(text, found.start(), found.end()):
            longer = _extended(parts, values[match[0]], joint=text[end : match.start()])
            if longer is None:
                yield start, end, str(sum(parts))
                start, longer = match.start(), [values[match[0]]]
            parts, end = longer, match.end()
        yield start, end, str(sum(parts))


def with_digits(text: str, language: Language) -> str:
    parts, position = [], 0
    for start, end, digits in spelled_numbers(text, language):
        parts += [text[position:start], digits]
        position = end
    return " ".join([*parts, text[position:]])


def _extended(parts: list[int], value: int, joint: str) -> list[int] | None:
    """The summands of the number with one more word, or None if that word starts another number."""
    if not parts:
        return [value]
    if len(parts) > _MOST_PARTS:
        return None
    last = parts[-1]
    if value in _MULTIPLIERS and 0 < last < value and (not joint or (value > 10 and joint in " -")):
        smaller = sum(part for part in parts if part < value)
        return [*(part for part in parts if part >= value), smaller * value]
    if value == 0 and last >= 100 and not joint:  # 一百-零-五
        return parts
    if value and last and last % 10 ** len(str(value)) == 0 and (last > 10 or not joint):
        return [*parts, value]
    if joint.isalpha() and 0 < last < 10 and value in range(20, 100, 10):  # ein-und-zwanzig
        return [*parts[:-1], last + value]
    return None


@cache
def numbers_by_word(language: Language, key: str) -> dict[str, int]:
    return {
        word: int(value)
        for listed in reversed(with_english(language, key))
        for words, value in re.findall(r"([^\s,]+) (\d+)", listed)
        for word in words.split("/")
    }


@cache
def _grammar(language: Language) -> tuple[dict[str, int], re.Pattern[str], re.Pattern[str]]:
    values = numbers_by_word(language, "numbers.words")
    word = any_word(values)
    joint = rf"[ -]?(?:{any_word(word_set(language, 'numbers.joints'))} ?)?"
    idiom = any_phrase(language, "numbers.idioms")
    return values, re.compile(word), re.compile(rf"(?P<idiom>{idiom})|{EDGE}{word}(?:{joint}{word})*{EDGE}")
