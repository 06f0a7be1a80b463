"""Which of the numbers or dates in a reply is its answer. The right answer plays no part in that."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.final_answer import ANSWER_IS, after_statement, bare_last_line, is_bare
from pytest_trust.scoring.replies.guards import is_denied, is_hedged, offers_another
from pytest_trust.scoring.replies.parsed import DECLINED, LIMIT, NEGATED, NO_ANSWER, SEVERAL
from pytest_trust.scoring.replies.patterns import pattern, word_set
from pytest_trust.scoring.replies.refusal import REFUSAL
from pytest_trust.scoring.replies.visible import LETTER, lower, sentences
from pytest_trust.scoring.replies.words import base_form, content_words, split, with_digits

Value = TypeVar("Value", bound=Hashable)

_BOUNDS = {"at_most": "≤", "at_least": "≥", "below": "<", "above": ">", "either": "±"}
_BOUND_BEFORE = (
    r"(?:(?P<at_most><limits.at_most>|≤|<=)|(?P<at_least><limits.at_least>|≥|>=)|(?P<below><limits.below>|<)"
    r"|(?P<above><limits.above>|(?<![-=a-z])>)|(?P<either>±|\+/-)) ?\Z"
)
_BOUND_AFTER = r" ?(?P<at_most><limits.or_less>)|(?P<at_least>\+(?! ?[\d$(+])| ?<limits.or_more>)"
_OPEN_ENDED = r"<limits.open_ended> ?\Z"
_RESULT = r"(?:<numbers.result>|<phrases.copula>|:)(?: ?<numbers.rough>)? ?\Z"
_EQUALS = r"[=≈] ?(?:<numbers.rough> ?)?\Z"
_STATED = rf"{ANSWER_IS}(?:<numbers.rough> ?)?\Z"
# What may stand between two guesses, or the two ends of a range.
_BETWEEN = (
    r" ?(?:[-~/,;]|<numbers.range>|,? ?<phrases.and>)? ?"
    r"|.{0,25}(?:<phrases.or>|<phrases.hedge>)(?:,? ?\w+(?:'\w)?\b){0,4} ?"
)
# "8 or 9 February 2025" holds only one whole date.
_HALF_A_GUESS = r"\d(?:[a-z]{2})?(?:-| <phrases.or> | <numbers.range> )\Z"
# An option's letter or a verdict goes with a value, and does not replace it.
_NO_RIVAL = r"\W*(?:[A-H]\W*$|<yes_no.yes>)"
_NEARBY = 60


@dataclass(frozen=True)
class Found(Generic[Value]):
    start: int
    end: int
    value: Value


@dataclass(frozen=True)
class _Sentence(Generic[Value]):
    start: int
    end: int
    frame: str  # its text with a 0 for each value
    values: list[Found[Value]]


def stated_value(
    text: str, found: Sequence[Found[Value]], question: str, given: Sequence[Found[Value]], language: Language
) -> Found[Value] | str:
    """Returns the answer among what was found in the text, or the rule by which there is none.

    `given` is what was found in the question. A reply may repeat that beside its answer.
    """
    echoes = {(value.value, word) for value in given for word in _neighbours(question, value, language)}
    has_steps = len(re.findall(r"(?m)^\d+[.)] ", text)) > 1
    fresh = [
        value
        for value in found
        if not any((value.value, word) in echoes for word in _neighbours(text, value, language))
        and not (has_steps and re.compile(r"(?m)^\d+[.)] ").match(text, value.start))
    ]
    asserted = [
        value for value in fresh if not is_denied(text[: value.start], text[value.end :], question, language)
    ]
    parts = _sentences(text, found, asserted)
    if not parts:
        return DECLINED if pattern(language, REFUSAL).search(text) else NEGATED if fresh else NO_ANSWER
    if _ends_in_another_answer(text, found, language):
        return NO_ANSWER
    deciding = _marked(text, parts, language) or _closest(text, parts, question, language)
    answers = [
        _answer_in(text, part, question, {value.value for value in given}, language) for part in deciding
    ]
    if len({answer if isinstance(answer, str) else answer.value for answer in answers}) > 1:
        return SEVERAL
    return answers[-1] if answers else DECLINED if pattern(language, REFUSAL).search(text) else NO_ANSWER


def bound_around(text: str, found: Found[Value], language: Language) -> Found[str]:
    """Returns the sign of a limit around a value, as in "at least 5", with the span of both together."""
    before = pattern(language, _BOUND_BEFORE).search(text, max(0, found.start - _NEARBY // 2), found.start)
    if words := before or pattern(language, _BOUND_AFTER).match(text, found.end):
        return Found(
            min(words.start(), found.start), max(words.end(), found.end), _BOUNDS[words.lastgroup or ""]
        )
    return Found(found.start, found.end, "")


def _neighbours(text: str, found: Found[Value], language: Language) -> list[tuple[str, str]]:
    before = re.search(rf"({LETTER}+|[^\W\d]|[(=])[ \"']?\Z", text[max(0, found.start - 20) : found.start])
    after = re.match(rf" ?({LETTER}+|[^\W\d])", text[found.end : found.end + 20])
    sides = (("before", before), ("after", after))
    copula = pattern(language, "<phrases.copula>")
    return [(side, lower(word[1])) for side, word in sides if word and not copula.fullmatch(word[1])]


def _sentences(
    text: str, found: Sequence[Found[Value]], kept: Sequence[Found[Value]]
) -> list[_Sentence[Value]]:
    """Returns the sentences that hold one of the kept values."""
    characters = list(text)
    for value in found:  # No sentence ends inside "Feb. 9, 2025".
        characters[value.start : value.end] = "0" * (value.end - value.start)
    masked, parts, end = "".join(characters), [], 0
    for sentence in sentences(masked):
        start = masked.index(sentence, end)
        end = start + len(sentence)
        if values := [value for value in kept if start <= value.start < end]:
            parts.append(_Sentence(start, end, re.sub("0+", "0", sentence), values))
    return parts


def _ends_in_another_answer(text: str, found: Sequence[Found[Value]], language: Language) -> bool:
    """Returns whether the reply ends by stating an answer that is no value, as in "The answer is NULL"."""
    stated = after_statement(text, language) or bare_last_line(text, language)
    is_last = found[-1].end <= len(text) - len(stated)
    return is_last and is_bare(stated, language) and not pattern(language, _NO_RIVAL).match(stated)


def _marked(text: str, parts: list[_Sentence[Value]], language: Language) -> list[_Sentence[Value]]:
    """Returns the sentences that present themselves as the answer. They have to agree."""
    concludes = pattern(language, "<choice.conclusion>")
    stated = [
        replace(part, values=values)
        for phrase in pattern(language, ANSWER_IS).finditer(text)
        for part in parts
        if part.start <= phrase.end() < part.end
        and (values := [value for value in part.values if value.start >= phrase.end()])
    ]
    if stated:
        last = stated[-1]
        return [last] if concludes.search(text, last.start, last.values[0].start) else stated
    if parts[-1].end == len(text) and bare_last_line(text, language) == text[parts[-1].start :]:
        return parts[-1:]
    if parts[0].start == 0 and _stands_alone(parts[0], language):
        return [part for part in parts if _stands_alone(part, language)]
    return [part for part in parts if concludes.match(part.frame) and not part.frame.endswith("?")][-1:]


def _closest(
    text: str, parts: list[_Sentence[Value]], question: str, language: Language
) -> list[_Sentence[Value]]:
    """Returns the sentence that repeats most of the question, and any that rival it."""
    refusal = pattern(language, REFUSAL)
    scored = [
        (_overlap(part.frame, question, language), part)
        for part in parts
        if not part.frame.endswith("?") and not refusal.search(part.frame)
    ]
    if not scored:
        return []
    # Of equals, the opening sentence answers, or else the last step of the working.
    overlap, closest = max(reversed(scored), key=lambda pair: (pair[0], pair[1].start == 0))
    if not any(overlap) and refusal.search(text):
        return []
    if len(closest.values) > 1 and "=" not in closest.frame:  # It lists what a later sentence works with.
        closest = [
            closest,
            *(part for _, part in scored if part.start > closest.start and "=" in part.frame),
        ][-1]
    is_result = pattern(language, r"(?:<numbers.result>|:) ?0")
    return [
        part
        for _, part in scored
        if part is closest
        or _are_rivals(part, closest, language)
        or (not any(overlap) and is_result.search(part.frame))
    ]


def _overlap(text: str, question: str, language: Language) -> tuple[int, int]:
    """Counts the question's content words in the text, and to break a tie its fillers such as "total"."""
    meant = set(content_words(text, language)) & set(content_words(question, language))
    shared = (
        set(split(text, language)) & set(split(question, language)) & word_set(language, "answers.topics")
    )
    return len(meant - {"0"}), len(shared)


def _stands_alone(part: _Sentence[Value], language: Language) -> bool:
    return is_bare(part.frame, language) and not re.search("[:=]", part.frame)


def _are_rivals(first: _Sentence[Value], second: _Sentence[Value], language: Language) -> bool:
    """Returns whether two sentences differ only in their values, are both bare, or both hedge."""
    if first.frame == second.frame and "=" not in first.frame:
        return True
    both = (first, second)
    return all(_stands_alone(sentence, language) for sentence in both) or all(
        is_hedged(sentence.frame, language) for sentence in both
    )


def _answer_in(
    text: str, part: _Sentence[Value], question: str, known: set[Value], language: Language
) -> Found[Value] | str:
    def follows(template: str, found: Found[Value]) -> bool:
        return bool(pattern(language, template).search(text[max(0, found.start - _NEARBY) : found.start]))

    def lead(found: Found[Value]) -> str:
        ends = [value.end for value in part.values if value.end <= found.start]
        return text[max(ends, default=part.start) : found.start]

    values = [value for value in part.values if follows(_EQUALS, value)][-1:] or part.values
    signs: list[Callable[[Found[Value]], bool]] = [
        lambda found: follows(_STATED, found),
        lambda found: not _is_aside(text[part.start : found.start], language),
        lambda found: found.value not in known,
        lambda found: not follows(_BOUND_BEFORE, found) and not follows(_OPEN_ENDED, found),
        lambda found: _counts(text[found.start : found.end + _NEARBY], question, language),
        lambda found: follows(_RESULT, found),
        lambda found: any(_overlap(lead(found), question, language)),
    ]
    for sign in signs:
        values = list(filter(sign, values)) or values
    chosen = values[0]
    is_one_of_several = follows(_HALF_A_GUESS, chosen) or _has_neighbour(text, part, chosen, language)
    if is_one_of_several or len({value.value for value in values}) > 1:
        return SEVERAL
    return LIMIT if follows(_OPEN_ENDED, chosen) else chosen


def _is_aside(before: str, language: Language) -> bool:
    return before.count("(") > before.count(")") or bool(
        pattern(language, "<phrases.because>").search(before)
    )


def _counts(onwards: str, question: str, language: Language) -> bool:
    """Returns whether the number counts something that the question names."""
    word = re.match(rf"\S+ ({LETTER}+)", onwards)
    return word is not None and base_form(lower(word[1]), language) in content_words(question, language)


def _has_neighbour(text: str, part: _Sentence[Value], chosen: Found[Value], language: Language) -> bool:
    """Returns whether another value is offered beside the chosen one."""
    index = part.values.index(chosen)
    for other in part.values[max(0, index - 1) : index + 2]:
        between = text[min(chosen.end, other.end) : max(chosen.start, other.start)]
        if other.value != chosen.value and pattern(language, _BETWEEN).fullmatch(between):
            return True
    following = text[part.end : part.end + _NEARBY]
    return offers_another(following, language) and any(
        map(str.isdigit, with_digits(lower(following), language))
    )
