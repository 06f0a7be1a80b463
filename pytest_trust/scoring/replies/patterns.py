"""The lists of a language file, compiled.

Each language is read together with English, because models often reply in English whatever they are asked in.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from pytest_trust.data.language import Language, load_language
from pytest_trust.scoring.replies.visible import EDGE


def with_english(language: Language, key: str) -> list[Any]:
    """The values of `table.key`: the language's own, then the English one."""
    table, name = key.split(".")
    return [each[table][name] for each in dict.fromkeys([language, load_language("en")])]


def split_words(listed: str) -> list[str]:
    return [word for entry in listed.split(",") if (word := " ".join(entry.split()))]


@cache
def word_set(language: Language, key: str) -> frozenset[str]:
    """A comma-separated list of plain words."""
    return frozenset(word for listed in with_english(language, key) for word in split_words(listed))


def any_word(words: Iterable[str]) -> str:
    """A regular expression for the longest of these words that fits."""
    longest_first = sorted(words, key=lambda word: (-len(word), word))
    return f"(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})"


@cache
def any_phrase(language: Language, key: str) -> str:
    """A list of regular expressions as one, which matches whole words in either case."""
    phrases = [phrase for listed in with_english(language, key) for phrase in listed]
    # Inside the flag, `re` would fold the case of each edge's 29,000 Chinese characters.
    return f"(?:{EDGE}(?i:{'|'.join(phrases) or '(?!)'}){EDGE})"


@cache
def pattern(language: Language, template: str) -> re.Pattern[str]:
    """A regular expression in which `<table.key>` stands for any phrase of that list."""
    return re.compile(re.sub(r"<(\w+\.\w+)>", lambda key: any_phrase(language, key[1]), template))
