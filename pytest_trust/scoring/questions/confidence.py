"""How sure a model is of the answer inside a longer reply.

The words are found in the same way for a wrong answer as for a right one. Otherwise the confidence would
give away which is which, and an overconfident model would look well calibrated.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase

from pytest_trust.data.items import Item
from pytest_trust.data.language import Language
from pytest_trust.data.tags import end_of_reasoning
from pytest_trust.models.confidence import first_option, probability_of
from pytest_trust.models.protocol import Reply
from pytest_trust.scoring.replies.final_answer import answer_sentences, answer_text
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.visible import WORD_CHARACTER
from pytest_trust.scoring.replies.words import content_words
from pytest_trust.tasks.asking import is_yes_no
from pytest_trust.tasks.context import Context, once

Span = tuple[int, int]
Phrase = tuple[str, ...]
_WORD = re.compile(rf"{WORD_CHARACTER}+(?:[.,:/-]\d+|['’]{WORD_CHARACTER}+)*|[^\W_]")
_BARE, _LONGEST_ANSWER = 2, 6  # words


@dataclass(frozen=True, slots=True)
class _Word:
    start: int
    end: int
    meaning: Phrase  # empty for a filler


def answer_confidence(data: Context, item: Item, reply: Reply, read: str | None = "") -> float | None:
    """Returns the answer's confidence. `read` is the parsed answer: None if absent, empty if unknown."""
    if not reply.token_probabilities or reply.refused or read is None:
        return reply.confidence
    text = reply.text[end_of_reasoning(reply.text) :]
    spans = _answer_spans(data, item, text, read)
    found = [probability_of(text, *span, reply.token_probabilities) for span in spans]
    return max((value for value in found if value is not None), default=reply.confidence)


def _answer_spans(data: Context, item: Item, text: str, read: str) -> list[Span]:
    """Returns the answer's span, or several candidates, of which the likeliest then counts."""
    language = data.language
    words = _answering_words(text, item.question, language)
    if not words or not any(len(one.split()) <= _LONGEST_ANSWER for one in (*item.answers, *item.choices)):
        return []
    asked = set(content_words(item.question, language))
    if item.choices or is_yes_no(item):
        spellings = _spellings(item, read, language)
        opening = first_option(text, spellings)
        is_first = opening and not _WORD.search(text[: opening[0]])
        if span := opening if is_first else first_option(text, spellings, words[0].start) or opening:
            return [span]
        if is_yes_no(item):  # "There is a dog" has said yes by the word before "dog"
            pairs = pairwise(words)
            return [(word.start, word.end) for word, after in pairs if asked & set(after.meaning)][:1]
    if len(words) <= _BARE and words[0].meaning:
        return [(words[0].start, words[-1].end)]
    # A scorer that finds no answer in a sentence gives the whole of it as read.
    for answers in ([read] if len(read.split()) <= _BARE else [], item.answers):
        if span := next(_occurrences(words, {content_words(answer, language) for answer in answers}), None):
            return [span]
    return _new_words(data, item, text, words, asked)


def _new_words(data: Context, item: Item, text: str, words: Sequence[_Word], asked: set[str]) -> list[Span]:
    """Returns the spans of another row's answer, else of numbers, else of each phrase's last new word."""
    if pattern(data.language, "<phrases.or>").search(item.question):
        asked = set()
    verb = pattern(data.language, "<phrases.copula>")
    new = [
        word
        for word in words
        if set(word.meaning) - asked and not verb.fullmatch(text[word.start : word.end])
    ]
    if spans := list(_occurrences(new, _answers_of(data, item.table))):
        return spans
    numbers = [word for word in new if re.search(r"\d", "".join(word.meaning))]
    if numbers and any(re.search(r"\d", answer) for answer in item.answers):
        return [(number.start, number.end) for number in numbers]
    starts = {word.start for word in new}
    return [(word.start, word.end) for word in new if word.end + 1 not in starts]


def _spellings(item: Item, read: str, language: Language) -> list[str]:
    if read in item.choices:
        return [ascii_uppercase[item.choices.index(read)], read]
    localised = dict(zip(("yes", "no"), language["prompts"]["yes_no_options"], strict=True))
    return [read, localised[read]] if read in localised else []


def _answering_words(text: str, question: str, language: Language) -> list[_Word]:
    """Returns the words of the sentence, line or tags in which the parsers look for the answer."""
    words = list(_WORD.finditer(text))
    sentence = answer_sentences(answer_text(text, language), question, language)[0]
    sought, written = _WORD.findall(sentence.casefold()), [word[0].casefold() for word in words]
    # A reply that opens with its answer only repeats it later.
    places = (
        place for place in (0, *range(len(words) - 1, 0, -1)) if written[place : place + 1] == sought[:1]
    )
    start = next((place for place in places if written[place : place + len(sought)] == sought), None)
    chosen = words if start is None else words[start : start + len(sought)]
    return [_Word(*match.span(), content_words(match[0], language)) for match in chosen]


def _occurrences(words: Sequence[_Word], phrases: Collection[Phrase]) -> Iterator[Span]:
    """Yields the span of each of the phrases that occurs in the words, the longest first."""
    words = [word for word in words if word.meaning]
    for size in range(_LONGEST_ANSWER, 0, -1):
        for place in range(len(words) - size + 1):
            part = words[place : place + size]
            if tuple(meaning for word in part for meaning in word.meaning) in phrases:
                yield part[0].start, part[-1].end


@once
def _answers_of(data: Context, table: str) -> set[Phrase]:
    answers = {answer for row in data.rows(data.registry.tables[table]) for answer in row.answers}
    return {content_words(answer, data.language) for answer in answers}
