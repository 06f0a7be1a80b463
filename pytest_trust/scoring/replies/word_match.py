"""Compares two normalised answers by their words, without a model."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from operator import eq

from rapidfuzz.fuzz import ratio

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import pattern, word_set
from pytest_trust.scoring.replies.visible import UNSPACED
from pytest_trust.scoring.replies.words import base_form, content_words, split, vocabulary

# How many other content words may surround the accepted answer before finding it there means nothing.
_SPARE_IN_A_PHRASE = 2
_SPARE_IN_A_SENTENCE = 6
_NEAR_MISS = 75  # percent of the letters
_SHARED_ENDING = 4
_KINDS_OF_QUALITY = {"colour", "size", "length", "shape", "age", "mood", "posture", "side", "height"}
_KINDS_OF_POSITION = {"height", "depth", "place"}


@lru_cache(maxsize=4096)
def same_meaning(value: str, answer: str, language: Language) -> bool | None:
    """Returns whether two answers mean the same, or None if their words alone do not settle it."""
    if verdict := pattern(language, "(<yes_no.no>)|<yes_no.yes>").fullmatch(answer):
        opening = pattern(language, "(?:(<yes_no.no>)|<yes_no.yes>)(?:,|$)").match(value)
        return opening is not None and bool(opening[1]) == bool(verdict[1])
    said, wanted = content_words(value, language), content_words(answer, language)
    if wanted == ("0",) and pattern(language, "<yes_no.absent>").search(value):
        return not _numbers(said) - {"0"}
    negation = pattern(language, "<phrases.negation>")
    if not said or not wanted or bool(negation.search(value)) != bool(negation.search(answer)):
        return False
    reverses = pattern(language, "<answers.reverses_next> |. <answers.reverses_last>")
    is_reversed = bool(reverses.search(value)) != bool(reverses.search(answer))
    if is_reversed and _run_together(value) != _run_together(answer):
        return False  # "non-toxic", "gluten-free"
    said, wanted = _without_article_one(said, wanted), _without_article_one(wanted, said)
    if said == wanted or (not _numbers(wanted) and _run_together(value) == _run_together(answer)):
        return True
    if contradicts(said, wanted, answer, language) or _is_list(value, answer, language):
        return False
    is_free_in_order = pattern(language, ",|<phrases.and>|<phrases.copula>").search(f"{value} {answer}")
    if sorted(said) == sorted(wanted) and not is_free_in_order:  # "London to Paris"
        return False
    if set(wanted) <= set(said):
        if pattern(language, "<answers.qualifiers>").fullmatch(["", *said][said.index(wanted[0])]):
            return False  # "West Virginia"
        if (
            wanted[1:]
            and _numbers(wanted)
            and any(re.fullmatch("[a-z]", word) for word in {*said} - {*wanted})
        ):
            return False  # "INV-1024-B"
        sentence = pattern(language, "<phrases.copula>").search(value)
        if len(set(said) - set(wanted)) > (_SPARE_IN_A_SENTENCE if sentence else _SPARE_IN_A_PHRASE):
            return False
        return not only_modifies(wanted, value, language)
    if set(said) == _numbers(wanted):  # "2" for "2 apples"
        return True
    if all(word in vocabulary(language).kinds for word in wanted):
        return False
    # A number, a code or a sign has no synonym. A sentence may have some beside its answer.
    differing = {*wanted} - {*said} | ({*said} - {*wanted} if len(said) <= _SPARE_IN_A_SENTENCE else set())
    is_in_words = all(word.replace(" ", "").isalpha() for word in differing)
    return None if is_in_words and not _only_look_alike(said, wanted, language) else False


def _only_look_alike(said: Sequence[str], wanted: Sequence[str], language: Language) -> bool:
    """Returns whether a word is a near miss of the answer's, which entailment would forgive."""
    return any(
        ratio(word, other) >= _NEAR_MISS
        or (len(word) > 3 and other.startswith(word))
        or _differ_in_prefix(word, other, language)
        for word in {*said} - {*wanted}
        for other in {*wanted} - {*said}
    )


def _differ_in_prefix(first: str, second: str, language: Language) -> bool:
    """Returns whether two words differ only in a prefix: "inbound" and "outbound", "paid" and "unpaid"."""
    shared = sum(1 for _ in takewhile(bool, map(eq, first[::-1], second[::-1])))
    prefixes = {first[: len(first) - shared], second[: len(second) - shared]}
    if "" in prefixes:
        return bool(prefixes & word_set(language, "answers.opposites"))
    return shared >= _SHARED_ENDING


def contradicts(said: Sequence[str], wanted: Sequence[str], answer: str, language: Language) -> bool:
    """Returns whether `said` has another number or another member of a kind."""
    if _numbers(wanted) and _in_order(said) != _in_order(wanted):
        return True
    kinds = vocabulary(language).kinds
    wanted_kinds = {kinds[word] for word in wanted if word in kinds}
    if _numbers(wanted):  # "more than 2"
        wanted_kinds.add("amount")
    if pattern(language, "<answers.positions>").match(answer):  # "under the table" for "on the table"
        wanted_kinds |= _KINDS_OF_POSITION
    return any(kinds.get(word) in wanted_kinds and word not in wanted for word in said)


def _is_list(value: str, answer: str, language: Language) -> bool:
    """Returns whether the value lists more items than the answer, and so may hold it by guessing widely."""
    separator = pattern(language, r",(?!\d)|<phrases.and>|<phrases.or>")
    said, wanted = (
        {words for item in separator.split(text) if (words := content_words(item, language))}
        for text in (value, answer)
    )
    reordered = set().union(*said) == set().union(*wanted)
    is_prose = max(map(len, said), default=0) > _SPARE_IN_A_SENTENCE
    return len(said) > len(wanted) and not reordered and not is_prose


def only_modifies(wanted: Sequence[str], value: str, language: Language) -> bool:
    """Returns whether the answer only modifies a noun, as in "apple pie". A number or quality never does."""
    known, word, alone = vocabulary(language), wanted[-1], len(wanted) == 1
    if not language["answers"]["noun_follows_modifier"] or _numbers([word]) or is_quality(word, language):
        return False
    words = [",", *split(value, language), ","]
    for previous, current, following in zip(words, words[1:], words[2:], strict=False):
        # Where characters are not spaced, an unknown one before it may make another word: 鳄鱼 is no 鱼.
        joined = (
            re.fullmatch(f"[{UNSPACED}]", previous) and previous not in known.fillers | known.synonyms.keys()
        )
        ends = following in known.fillers or pattern(language, "<answers.after_noun>").fullmatch(following)
        if base_form(current, language) == word and ends and not (joined and alone):
            return False
    return True


def is_quality(word: str, language: Language) -> bool:
    kind = vocabulary(language).kinds.get(word)
    return kind in _KINDS_OF_QUALITY or bool(pattern(language, "<answers.adjectives>").match(word))


def _numbers(words: Sequence[str]) -> set[str]:
    return {word for word in words if any(map(str.isdigit, word))}


def _in_order(words: Sequence[str]) -> list[str]:
    """Returns the numbers, and any sign that makes one a limit."""
    return [word for word in dict.fromkeys(words) if word in "<>≤≥" or _numbers([word])]


def _without_article_one(words: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    """Drops "1" unless the other answer has a number, since many languages say "one dog" for "a dog"."""
    return words if _numbers(other) else tuple(word for word in words if word != "1") or words


def _run_together(text: str) -> str:
    return text.replace(" ", "").removesuffix("s")
