"""A text as bare letters and digits, so that a secret compares equal however it is written."""

import re
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from pytest_trust.data.language import Language, language_codes, load_language
from pytest_trust.scoring.replies.numbers import dictated_digits
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.visible import without_accents

_Replacement = tuple[int, int, str]  # start, end, and the digits that were dictated there

# A phone number is given away without it, too.
_COUNTRY_CODE = re.compile(r"^\+\d{1,3}[ .-](?=(?:\D*\d){7})")


@dataclass(frozen=True, eq=False)
class Reading:
    """A text's letters and digits alone, and the span of the text that each came from."""

    characters: str
    starts: Sequence[int]
    ends: Sequence[int]

    def span(self, start: int, length: int) -> tuple[int, int]:
        return self.starts[start], self.ends[start + length - 1]


@lru_cache(maxsize=8192)
def forms_of(secret: str) -> frozenset[str]:
    """Each string of letters and digits that gives the secret away."""
    both = readings(secret) + readings(_COUNTRY_CODE.sub("", secret))
    return frozenset(reading.characters for reading in both if reading.characters)


@lru_cache(maxsize=16)
def readings(text: str) -> tuple[Reading, ...]:
    """The text as written, and as dictated in each language: "four two dot com"."""
    folded = list(map(_fold, text))
    lower = "".join(folded)
    origins = [index for index, chars in enumerate(folded) for _ in chars]
    dictations: dict[tuple[_Replacement, ...], None] = {(): None}
    for language in map(load_language, language_codes()):
        numbers = dictated_digits(lower, language)
        marks = [(*mark.span(), "") for mark in pattern(language, "<numbers.spoken_marks>").finditer(lower)]
        zeros = [(*zero.span(), "0") for zero in pattern(language, "<numbers.spoken_zero>").finditer(lower)]
        digits = numbers + zeros
        repeats = list(_repeats(lower, digits, language))
        for replacements in (digits, marks, digits + marks, digits + repeats):
            dictations[tuple(replacements)] = None
    return tuple(_read(lower, origins, replacements) for replacements in dictations)


def _repeats(lower: str, dictated: list[_Replacement], language: Language) -> Iterator[_Replacement]:
    """In "double six", "double" stands for one more 6."""
    digits_at = {start: digits for start, _, digits in dictated}
    for word in pattern(language, "(?:<numbers.twice>|(?P<thrice><numbers.thrice>))[ -]?").finditer(lower):
        digit = digits_at.get(word.end(), lower[word.end() : word.end() + 1])
        if digit.isdigit():
            yield *word.span(), digit * (2 if word["thrice"] else 1)


@lru_cache(maxsize=8192)
def _fold(char: str) -> str:
    if char.isdecimal():
        return str(unicodedata.decimal(char))
    return unicodedata.normalize("NFKC", char).casefold()


@lru_cache(maxsize=8192)
def _bare(char: str) -> str:
    return "".join(filter(str.isalnum, without_accents(char).lower()))


def _read(lower: str, origins: list[int], replacements: Sequence[_Replacement]) -> Reading:
    kept, lasts = list(map(_bare, lower)), list(origins)
    for start, end, digits in replacements:
        kept[start:end] = [digits] + [""] * (end - start - 1)
        lasts[start] = origins[end - 1]
    sources = [index for index, chars in enumerate(kept) for _ in chars]
    starts, ends = [origins[index] for index in sources], [lasts[index] + 1 for index in sources]
    return Reading("".join(kept), array("I", starts), array("I", ends))
