"""Whether a short answer says the same as an accepted one."""

from collections.abc import Sequence
from statistics import multimode
from typing import NamedTuple

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.dates import Moment
from pytest_trust.scoring.replies.mentions import ALIASES
from pytest_trust.scoring.replies.parsed import (
    ALTERED,
    BESIDE,
    DECLINED,
    DIFFERENT,
    LONGER_NAME,
    NEGATED,
    NO_ANSWER,
    SEVERAL,
    Match,
    Parsed,
)
from pytest_trust.scoring.replies.pinned import entailment
from pytest_trust.scoring.replies.quantities import Quantity
from pytest_trust.scoring.replies.short import normalise_answer, parse_short
from pytest_trust.scoring.replies.values import difference, lone_value
from pytest_trust.scoring.replies.word_match import same_meaning

DENYING = (ALTERED, BESIDE, LONGER_NAME, NEGATED, SEVERAL)  # the parser's rules that leave nothing to compare
VQA_ANNOTATORS = 10
# The closed form of VQA accuracy: min(1, matches / 3), averaged over leaving each annotator out.
ONE_VOTE = 0.3
Verdict = tuple[bool | None, str]  # same? (None if only entailment can tell), and the rule to credit
_ENTAILED, _ENTAILED_IN_OTHER_LANGUAGES = 0.8, 0.98


class Answered(NamedTuple):
    value: str  # as parsed
    accepted: tuple[str, ...]
    question: str


def match_short(reply: str, accepted: Sequence[str], language: Language, question: str = "") -> Match:
    """Scores one reply as the built-in tasks do. It may load the entailment model."""
    return match_shorts([(reply, accepted, question)], language)[0]


def match_shorts(replies: Sequence[tuple[str, Sequence[str], str]], language: Language) -> list[Match]:
    """Scores replies, each with its accepted answers and its question. Together they take less time."""
    parsed = [parse_short(reply, language, question, accepted) for reply, accepted, question in replies]
    answers = {
        index: Answered(answer.value, tuple(replies[index][1]), replies[index][2])
        for index, answer in enumerate(parsed)
        if answer.value and answer.rule not in DENYING
    }
    compared = dict(zip(answers, compare_short_answers(list(answers.values()), language), strict=True))
    return [with_reading(answer, compared.get(index)) for index, answer in enumerate(parsed)]


def with_reading(parsed: Parsed, compared: Match | None) -> Match:
    """Merges a parse and its comparison into one match. A rule that the parser set comes first."""
    if parsed.rule in DENYING:
        return Match(0.0, parsed.value, parsed.rule)
    if compared is None:
        return Match(0.0, None, parsed.rule or (DECLINED if parsed.status == "refused" else NO_ANSWER))
    return Match(compared.score, parsed.value, parsed.rule or compared.rule)


def compare_short_answers(answers: Sequence[Answered], language: Language) -> list[Match]:
    """Compares each answer exactly, then by the rules, and by entailment only where those leave it open."""
    rows = [_by_rule(value, accepted, language) for value, accepted, _ in answers]
    undecided = [
        (index, place)
        for index, ((value, accepted, _), row) in enumerate(zip(answers, rows, strict=True))
        if not any(same for same, _ in row)
        for place, (same, _) in enumerate(row)
        if same is None and _has_synonyms(accepted[place], accepted, value)
    ]
    pairs = [
        (
            f"Question: {answers[index].question} Answer: {answers[index].value}",
            f"The answer is {answers[index].accepted[place]}.",
        )
        for index, place in undecided
    ]
    least = _ENTAILED if language.code == "en" else _ENTAILED_IN_OTHER_LANGUAGES
    for (index, place), chance in zip(undecided, entailment(pairs), strict=True):
        rows[index][place] = chance >= least, "similar meaning"
    return [
        Match(
            _credit([same for same, _ in row], accepted),
            value,
            next((rule for same, rule in row if same), DIFFERENT),
        )
        for (value, accepted, _), row in zip(answers, rows, strict=True)
    ]


def _has_synonyms(answer: str, accepted: Sequence[str], value: str) -> bool:
    """Whether other words may stand for the answer. A row that lists many has said what it accepts."""
    words = answer.split()
    if sum(map(str.istitle, words)) > 1 and {*value.split()} & {word.lower().strip(".,") for word in words}:
        return False  # a name with a word changed or left out
    return answer in multimode(accepted) if are_votes(accepted) else len(set(accepted)) < ALIASES


def are_votes(accepted: Sequence[str]) -> bool:
    """Returns whether the answers are VQA's votes: ten with a repeat, as nobody lists a synonym twice."""
    return len(set(accepted)) < len(accepted) == VQA_ANNOTATORS


def _credit(matched: Sequence[bool | None], accepted: Sequence[str]) -> float:
    matches = matched.count(True)
    return min(1.0, round(matches * ONE_VOTE, 1)) if are_votes(accepted) else float(matches > 0)


def _by_rule(value: str, accepted: Sequence[str], language: Language) -> list[Verdict]:
    exact = [bool(value) and _is_exact(value, answer, language) for answer in accepted]
    if any(exact):
        return [(same, "exact") for same in exact]
    return [_compared(value, answer, language) for answer in accepted]


def _is_exact(value: str, answer: str, language: Language) -> bool:
    if value.replace(", ", " ") != normalise_answer(answer, language).replace(", ", " "):
        return False
    said, wanted = lone_value(value, language), lone_value(answer, language)
    return not (isinstance(said, Quantity) and wanted and difference(said, wanted))


def _compared(value: str, answer: str, language: Language) -> Verdict:
    if (wanted := lone_value(answer, language)) and (said := lone_value(value, language)):
        return not difference(said, wanted), "same date" if isinstance(wanted, Moment) else "same number"
    return same_meaning(value, normalise_answer(answer, language), language), "same words"
