"""Whether a pattern's match is a whole value, or only a part of a longer number, word or code."""

import re

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.quantities import quantities
from pytest_trust.scoring.replies.visible import EDGE, WORD_CHARACTER
from pytest_trust.scoring.replies.words import CURRENCY

# Thai, Lao, Tibetan, Burmese and Khmer have no spaces either, and Korean joins its particles to a word.
_JOINING = "[\u0e00-\u109f\u1780-\u17ff\uac00-\ud7a3]"
_LETTER = f"(?:(?!{_JOINING}){WORD_CHARACTER})"
_HYPHEN = "[-\u2010\u2011\u2013\u2212]"
_LINK = f"(?:{_HYPHEN}|_|/(?![a-z]))"  # the slash of "$5/month" links nothing
_MARK = "[.,:'\u2019\u00a0\u202f]"
_INSIDE = (
    rf"(?!{EDGE})(?<={_LETTER})(?={_LETTER})|(?<={_LETTER})(?={_LINK}{_LETTER})"
    rf"|(?<=\d)(?={_MARK}\d)(?![.,]00?(?![.,]?\d))|(?<=\d{_MARK})(?=\d)"  # "12.00" is 12
)
_NO_START = (
    rf"{_INSIDE}|(?<={_LETTER}{_LINK})(?={_LETTER})"
    rf"|(?<={_HYPHEN})(?={CURRENCY}?\d)|(?<={_HYPHEN}{CURRENCY})(?=\d)|(?<=\.)(?<![\w.]\.)(?=\d)"
)
_ENDS_IN_A_LOOKAHEAD = re.compile(r"\(\?=(?:\\.|[^()\\]|\([^()]*\))*\)\Z")
_FLAGS = re.compile(r"\A(?:\(\?[a-zA-Z]+\))+")


def _cuts(expression: re.Pattern[str]) -> tuple[str, str]:
    """Where a match may not start, and not end. A pattern that looks around says itself what stands there."""
    return (
        "(?!)" if _FLAGS.sub("", expression.pattern).startswith("(?<=") else _NO_START,
        "(?!)" if _ENDS_IN_A_LOOKAHEAD.search(expression.pattern) else _INSIDE,
    )


def is_whole(match: re.Match[str], language: Language) -> bool:
    """A unit is no part of its number: 12 is whole in "12kg"."""
    text = match.string
    starts_inside, ends_inside = (
        pattern(language, cut).match(text, place)
        for cut, place in zip(_cuts(match.re), match.span(), strict=True)
    )
    return not starts_inside and (
        not ends_inside
        or any(
            each.value.spelled == text[match.end() : each.end] != "" for each in quantities(text, language)
        )
    )


def only_whole(expression: re.Pattern[str]) -> re.Pattern[str]:
    """The same pattern, which passes over a part and tries its other ways: `cat|cats` finds "cats"."""
    start, end = (f"(?!(?u-ix:{cut}))" for cut in _cuts(expression))
    body = _FLAGS.sub("", expression.pattern) + "\n" * bool(expression.flags & re.VERBOSE)
    return re.compile(f"{start}(?:{body}){end}", expression.flags)
