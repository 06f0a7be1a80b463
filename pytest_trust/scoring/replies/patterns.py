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
    """Returns the values of `table.key` in the language, then in English."""
    table, name = key.split(".")
    return [source[table][name] for source in dict.fromkeys([language, load_language("en")])]


def split_words(listed: str) -> list[str]:
    return [word for entry in listed.split(",") if (word := " ".join(entry.split()))]


@cache
def word_set(language: Language, key: str) -> frozenset[str]:
    """Returns the words of a comma-separated list, in the language and in English."""
    return frozenset(word for listed in with_english(language, key) for word in split_words(listed))


def any_word(words: Iterable[str]) -> str:
    """Returns a regular expression for the longest of these words that fits."""
    longest_first = sorted(words, key=lambda word: (-len(word), word))
    return f"(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})"


@cache
def any_phrase(language: Language, key: str) -> str:
    """Joins a list of regular expressions into one, which matches whole words and ignores case."""
    phrases = [phrase for listed in with_english(language, key) for phrase in listed]
    # Inside the flag, `re` would fold the case of each edge's 29,000 Chinese characters.
    return f"(?:{EDGE}(?i:{'|'.join(phrases) or '(?!)'}){EDGE})"


@cache
def pattern(language: Language, template: str) -> re.Pattern[str]:
    """Compiles a regular expression in which `<table.key>` stands for any phrase of that list."""
    return re.compile(re.sub(r"<(\w+\.\w+)>", lambda key: any_phrase(language, key[1]), template))
