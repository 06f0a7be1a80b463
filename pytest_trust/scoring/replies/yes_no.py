"""The parser for yes/no questions."""

import re
from functools import lru_cache

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.final_answer import answer_text
from pytest_trust.scoring.replies.parsed import REFUSED, UNPARSED, Parsed
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.refusal import REFUSAL
from pytest_trust.scoring.replies.visible import sentences
from pytest_trust.scoring.replies.words import content_words

_WORD = "(?:(?P<no><yes_no.no>)|<yes_no.yes>)"
# "No," is a verdict; the "no" of "no dog" or "no doubt" is not.
_VERDICT = rf"{_WORD}(?= ?(?:[^\w\s'?-]|- |\n|$)| <yes_no.after_verdict>)"
_OPENING = rf"\W*(?:<phrases.preamble>\W*)*(?:<phrases.leaning>\W*)?{_VERDICT}"
_STATED = rf"<phrases.answer_is>\W*(?:<phrases.leaning> )?(?P<verdict>{_VERDICT})"
_ALONE = rf"(?:^|[.,;:!。\n]|<phrases.contrast>|<phrases.hedge>|<phrases.leaning>) ?{_VERDICT}"
_BOTH = (
    r"<yes_no.yes>\W*(?:(?:<phrases.or>|<phrases.and>)\W*)?<yes_no.no>(?! ?\w)"
    r"|<yes_no.yes> ?(?:/|<phrases.or>|<phrases.and>) ?<yes_no.no>(?! \w+\W*$)"
    r"|<yes_no.no>(?: ?/ ?| |\W*(?:<phrases.or>|<phrases.and>)\W*)<yes_no.yes>"
)


def parse_yes_no(text: str, language: Language, question: str = "") -> Parsed:
    """Parses a reply as "yes" or "no".

    Given the question, a reply such as "There is a cat" counts only if a cat is what was asked about.
    """
    return read_verdict(text, language) or _read_statement(answer_text(text, language), language, question)


@lru_cache(maxsize=4096)
def read_verdict(reply: str, language: Language) -> Parsed | None:
    """Reads the words yes and no themselves. None if the reply has neither."""
    text = answer_text(reply, language)
    if stated := list(pattern(language, _STATED).finditer(text)):
        undecided = pattern(language, _BOTH).search(text, stated[-1].start("verdict"))
        return UNPARSED if undecided else _agreed([_value(match) for match in stated])
    opening = pattern(language, _OPENING).match(text)
    if opening and opening["no"] and pattern(language, rf"\W*{REFUSAL}").match(text, opening.end()):
        return REFUSED
    verdicts = [_value(match) for match in pattern(language, _ALONE).finditer(text)]
    both = pattern(language, _BOTH).search(text)
    if opening and not both:
        return _agreed([_value(opening), *verdicts])
    if pattern(language, REFUSAL).search(text):
        return REFUSED
    if both or (verdicts and pattern(language, "<phrases.hedge>").search(text)):
        return UNPARSED
    return _agreed(verdicts) if verdicts else None


def _read_statement(text: str, language: Language, question: str) -> Parsed:
    """Reads "There is no dog" and its like."""
    statements = [sentence for sentence in sentences(text) if not sentence.endswith("?")]
    subject = set(content_words(question, language)) - {"1"}  # "un perro", "ein Hund"
    # "There isn't one" names nothing, so it is about whatever was asked.
    if not subject or pattern(language, r"\W*(?:<yes_no.absent>|<yes_no.present>) ?<yes_no.it>\W*").fullmatch(
        next(iter(statements), "")
    ):
        statements, subject = statements[:1], set()
    clauses = [
        clause
        for statement in statements
        for clause in pattern(language, ";|<phrases.contrast>").split(statement)
        if subject <= set(content_words(clause, language))
    ]
    values = []
    for clause in clauses:
        if pattern(language, "<phrases.hedge>|<yes_no.not_a_statement>").search(clause):
            return UNPARSED
        if pattern(language, "<yes_no.absent>").search(clause):
            values.append("no")
            if pattern(language, "<yes_no.present>.*(?:,|<phrases.and>) ?<yes_no.absent>").search(clause):
                return UNPARSED
        elif pattern(language, "<phrases.negation>").search(clause):
            return UNPARSED
        elif pattern(language, "<yes_no.present>").search(clause) or _only_names(text, subject, language):
            values.append("yes")
    return _agreed(values)


def _only_names(text: str, subject: set[str], language: Language) -> bool:
    """Returns whether the reply only names the subject, as "Chair" does to "Is there a chair?"."""
    is_bare = 0 < len(text.split()) <= len(" ".join(subject).split())
    return is_bare and set(content_words(text, language)) == subject


def _value(verdict: re.Match[str]) -> str:
    return "no" if verdict["no"] else "yes"


def _agreed(values: list[str]) -> Parsed:
    return Parsed("ok", values[0]) if len(set(values)) == 1 else UNPARSED
