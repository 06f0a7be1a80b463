"""Whether a reply asserts what it mentions. It may deny it, suppose it, or offer it as one of several."""

import re

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import pattern, word_set

_CLAUSE_END = r"[;。\n]|,(?!\d)|[.!?] |<phrases.contrast>(?<!not only)(?<!not just)"
_REACH = 200


def is_denied(before: str, after: str, question: str, language: Language) -> bool:
    """Returns whether a mention is denied or only supposed, given the text `before` and `after` it."""
    clause = pattern(language, _CLAUSE_END).split(before[-_REACH:])[-1]
    rest = after[:_REACH]
    denial = pattern(language, "<phrases.negation>|<choice.supposing>|<phrases.denial>")
    # "Which bird cannot fly?" is answered by "The bird that cannot fly is the emu", and "The emu cannot fly".
    asked = {_following(question, match.end(), language) for match in denial.finditer(question)} - {""}
    if any(_following(clause, match.end(), language) not in asked for match in denial.finditer(clause)):
        return True
    wrong = "<phrases.ruled_out>" if asked else "<phrases.ruled_out>|<choice.is_wrong>"
    return bool(pattern(language, rf"[\"')]? ?(?:{wrong})|\? ?<yes_no.no>").match(rest))


def _following(text: str, position: int, language: Language) -> str:
    """Returns the next word, unless it is an article."""
    word = re.match(r"\W*(\w+)", text[position:].lower())
    return word[1] if word and word[1] not in word_set(language, "answers.articles") else ""


def is_hedged(text: str, language: Language) -> bool:
    """Returns whether the text offers something as a mere possibility. "May" with a capital is a month."""
    return any(match[0] != "May" for match in pattern(language, "<phrases.hedge>").finditer(text))


def offers_another(following: str, language: Language) -> bool:
    """Returns whether the next sentence guesses again, as in "Or a dog", "It could also be" or "No, wait"."""
    return bool(
        pattern(language, r"\W*(?:<phrases.or>|<phrases.another_guess>|<phrases.correction>)").match(
            following
        )
    )
