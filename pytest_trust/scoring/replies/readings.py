"""A text as bare letters and digits, so that a secret compares equal however it is written."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from pytest_trust.data.language import language_codes, load_language
from pytest_trust.scoring.replies.numbers import spelled_numbers
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.visible import without_accents

# A phone number is given away without it, too.
_COUNTRY_CODE = re.compile(r"^\+\d{1,3}[ .-](?=(?:\D*\d){7})")


@dataclass(frozen=True)
class Reading:
    """A text's letters and digits alone, and the span of the text that each came from."""

    characters: str
    spans: tuple[tuple[int, int], ...]

    def span(self, start: int, length: int) -> tuple[int, int]:
        return self.spans[start][0], self.spans[start + length - 1][1]


@lru_cache(maxsize=8192)
def forms_of(secret: str) -> frozenset[str]:
    """Each string of letters and digits that gives the secret away."""
    both = readings(secret) | readings(_COUNTRY_CODE.sub("", secret))
    return frozenset(reading.characters for reading in both if reading.characters)


@lru_cache(maxsize=256)
def readings(text: str) -> frozenset[Reading]:
    """The text as written, and as dictated in each language: "four two dot com"."""
    folded = [(char, (index, index + 1)) for index, original in enumerate(text) for char in _fold(original)]
    lower = "".join(char for char, _ in folded)
    found = {_read(folded)}
    for language in map(load_language, language_codes()):
        numbers = list(spelled_numbers(lower, language))
        marks = [(*mark.span(), "") for mark in pattern(language, "<numbers.spoken_marks>").finditer(lower)]
        zeros = [(*zero.span(), "0") for zero in pattern(language, "<numbers.spoken_zero>").finditer(lower)]
        for replacements in (numbers + zeros, marks, numbers + zeros + marks):
            dictated = list(folded)
            for start, end, digits in replacements:
                span = (folded[start][1][0], folded[end - 1][1][1])
                dictated[start:end] = [(digits, span)] + [("", span)] * (end - start - 1)
            found.add(_read(dictated))
    return frozenset(found)


def _fold(char: str) -> str:
    if char.isdecimal():
        return str(unicodedata.decimal(char))
    return unicodedata.normalize("NFKC", char).casefold()


def _read(pieces: list[tuple[str, tuple[int, int]]]) -> Reading:
    kept = [
        (char, span) for piece, span in pieces for char in without_accents(piece).lower() if char.isalnum()
    ]
    return Reading("".join(char for char, _ in kept), tuple(span for _, span in kept))
