"""The one rule that turns token probabilities into a reply's confidence.

The confidence is the probability of the tokens that spell the answer, with the other spellings of each
(" Yes", "yes") added in. Nothing is rescaled to the options, so probability spent on a refusal stays lost.
A back end takes the first option for the answer, or else the whole reply. It also passes on each token's
probability, for a scorer that finds the answer elsewhere.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from pytest_trust.data.tags import end_of_reasoning, ends_in_reasoning

# The most that OpenAI-compatible servers return; every back end uses the same number.
ALTERNATIVES = 20

# Scripts from here on (Chinese, Japanese, Korean) need no space around a word.
_UNSPACED = 0x2E80


@dataclass(frozen=True, slots=True)
class Token:
    text: str  # with its leading space; empty while a character is incomplete
    logprob: float
    alternatives: Sequence[tuple[str, float]] = ()  # the likeliest tokens here, this one included


def confidence(
    tokens: Sequence[Token], options: Sequence[str], listed: Sequence[Sequence[float]] = ()
) -> float:
    """`listed` are the tokens' probabilities, if the caller has them already."""
    text = "".join(token.text for token in tokens)
    if ends_in_reasoning(text):
        return 0.0
    answer = text[end_of_reasoning(text) :]
    start, end = first_option(answer, options) or _words(answer)
    return probability_of(answer, start, end, listed or token_probabilities(tokens)) or 0.0


def token_probabilities(tokens: Sequence[Token]) -> list[tuple[int, float]]:
    """Returns the length without spaces and the probability of each token after the reasoning.

    With no text in it, the list can be stored whatever the reply holds.
    """
    position = -end_of_reasoning("".join(token.text for token in tokens))
    listed, probability = [], 1.0
    for token in tokens:
        if position + max(len(token.text), 1) > 0:
            probability *= _with_other_spellings(token)
            if token.text:
                listed.append((_length(token.text[max(-position, 0) :]), min(probability, 1.0)))
                probability = 1.0
        position += len(token.text)
    return listed


def probability_of(text: str, start: int, end: int, tokens: Sequence[Sequence[float]]) -> float | None:
    """Returns the probability of `text[start:end]`. None if it is empty or the tokens are another text's."""
    if start == end or sum(length for length, _ in tokens) != _length(text):
        return None
    first, last, position, product = _length(text[:start]), _length(text[:end]), 0.0, 1.0
    for length, probability in tokens:
        product *= probability if position < last and position + length > first else 1
        position += length
    return product


def _length(text: str) -> int:
    return len("".join(text.split()))


def first_option(text: str, options: Sequence[str], offset: int = 0) -> tuple[int, int] | None:
    spans = [
        match.span()
        for option in filter(None, options)
        for match in re.compile(re.escape(option), 0 if _is_letter(option) else re.I).finditer(text, offset)
        if not _joined(text, match.start()) and not _joined(text, match.end())
    ]
    # In "A dog, so B" the first A is an article; in "A is right" it is the only candidate.
    return min(spans, key=lambda span: (_opens_a_phrase(text, *span), span[0], -span[1]), default=None)


def _is_letter(text: str) -> bool:
    return len(text) == 1 and text.isascii()


def _opens_a_phrase(text: str, start: int, end: int) -> bool:
    return text[start:end] in ("A", "I") and bool(re.match(r" (?!is\b|because\b)[a-z]", text[end:]))


def _joined(text: str, position: int) -> bool:
    """Whether the characters on both sides of a position belong to one word."""
    pair = text[max(position - 1, 0) : position + 1]
    return len(pair) == 2 and all(_in_word(char) and ord(char) < _UNSPACED for char in pair)


def _in_word(char: str) -> bool:
    return unicodedata.category(char)[0] in "LMN"


def _words(text: str) -> tuple[int, int]:
    """Returns the span from the first word to the last: a closing full stop is no part of an answer."""
    places = range(len(text))
    first, last = (next((at for at in way if _in_word(text[at])), -1) for way in (places, reversed(places)))
    return max(first, 0), last + 1


@lru_cache(maxsize=2**17)  # about a vocabulary. Each token that is written has twenty of these
def _spelling(text: str) -> str:
    word = text[slice(*_words(text))]
    return word if _is_letter(word) else word.casefold()


def _with_other_spellings(token: Token) -> float:
    word = _spelling(token.text)
    same = sum(math.exp(logprob) for text, logprob in token.alternatives if word and _spelling(text) == word)
    return max(same, math.exp(token.logprob))
