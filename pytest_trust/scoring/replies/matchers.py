"""The matchers that a task can name. Each is a pure function of a reply and the accepted answers.

An accepted answer that a matcher cannot use raises `DataError` whatever the reply is, so a call with an
empty reply checks a row.
"""

import re
from collections.abc import Sequence
from fractions import Fraction

from pytest_trust.data.language import Language
from pytest_trust.errors import DataError, UsageError
from pytest_trust.scoring.replies.dates import lone_date, stated_date
from pytest_trust.scoring.replies.guards import offers_another
from pytest_trust.scoring.replies.mentions import ASSERTED, literal_spans, read_sentence, verdict
from pytest_trust.scoring.replies.parsed import DECLINED, DIFFERENT, NEGATED, NO_ANSWER, SEVERAL, Match
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.quantities import Quantity, quantities, stated_quantity
from pytest_trust.scoring.replies.refusal import REFUSAL
from pytest_trust.scoring.replies.statement import (
    after_statement,
    answer_text,
    bare_last_line,
    final_text,
    is_bare,
    without_numbering,
)
from pytest_trust.scoring.replies.visible import plain, sentences
from pytest_trust.scoring.replies.words import with_plurals

ANLS_THRESHOLD = 0.5


def match_exact(
    reply: str, accepted: Sequence[str], language: Language, *, case_sensitive: bool = False
) -> Match:
    """The answer is an accepted one, but for spacing, quotes around it and a closing full stop."""
    wanted = {_trimmed(plain(each), case_sensitive) for each in accepted}
    given = [_trimmed(each, case_sensitive) for each in _answers(reply, language)]
    if same := next((each for each in given if each and each in wanted), None):
        return Match(1.0, same, "exact")
    return Match(0.0, given[-1] or None, DIFFERENT if given[-1] else NO_ANSWER)


def match_anls(
    reply: str, accepted: Sequence[str], language: Language, *, threshold: float = ANLS_THRESHOLD
) -> Match:
    """1 minus the edit distance over the longer length, or 0 once that share reaches the threshold."""
    given = [_trimmed(each) for each in _answers(reply, language)]
    if not given[-1]:
        return Match(0.0, None, NO_ANSWER)
    wanted = [_trimmed(plain(each)) for each in accepted]
    distances = [(_edit_share(said, each, threshold), said) for said in given for each in wanted]
    distance, said = min(distances, default=(1.0, ""))
    if not distance:
        return Match(1.0, said, "exact")
    return (
        Match(1 - distance, said, "close spelling")
        if distance < threshold
        else Match(0.0, given[-1], DIFFERENT)
    )


def match_contains(reply: str, accepted: Sequence[str], language: Language, question: str = "") -> Match:
    """An accepted answer stands in the reply as whole words, and is neither denied nor one of several."""
    forms = {form: each for each in accepted if language.code == "en" for form in _forms_of(each)}
    forms |= {each: each for each in accepted}
    found = _find_among(reply, list(forms), language, question)
    # "Apples" and "an apple" must count as one answer where two replies are compared.
    return Match(found.score, found.read and forms.get(found.read, found.read), found.rule)


def _find_among(reply: str, accepted: Sequence[str], language: Language, question: str) -> Match:
    if (exact := match_exact(reply, accepted, language)).score:
        return exact
    text = answer_text(reply, language)
    stated = after_statement(text, language)
    if stated == "":
        return Match(0.0, None, NEGATED)
    parts = _with_columns_joined(sentences(without_numbering(stated or text)), language)
    rule = DIFFERENT if parts else NO_ANSWER
    for index, part in enumerate(parts[:1] if stated else parts):
        sentence = read_sentence(part, question, accepted, language)
        for answer, span in ((each, span) for each in accepted for span in literal_spans(sentence, each)):
            rule = verdict(sentence, span)
            if part.endswith("?") or pattern(language, REFUSAL).search(sentence.text(0, span[0])):
                rule = NO_ANSWER if part.endswith("?") else DECLINED
            elif rule == ASSERTED and _guesses_again(parts, index, sentence.text(0, span[0]), language):
                rule = SEVERAL
            if rule == ASSERTED:
                return Match(1.0, answer, "contains")
    return Match(0.0, None, rule)


def match_number(
    reply: str,
    accepted: Sequence[str],
    language: Language,
    question: str = "",
    *,
    tolerance: float = 0.0,
    relative_tolerance: float = 0.0,
    require_unit: bool = False,
) -> Match:
    """The one number that the reply gives lies within either tolerance of an accepted one.

    `tolerance` is in the accepted answer's unit, and `relative_tolerance` is a share of its size.
    """
    if not (0 <= tolerance < float("inf") and 0 <= relative_tolerance < float("inf")):
        raise UsageError("a tolerance must be a number from 0 upwards")
    wanted = [_accepted_quantity(each, language) for each in accepted]
    said = stated_quantity(answer_text(reply, language), question, language)
    if isinstance(said, str):
        return Match(0.0, None, said)
    read, rule = said.written(language), DIFFERENT
    for each in wanted:
        value = said.in_unit_of(each)
        # As written, since 0.1 has no exact float.
        margin = max(Fraction(str(tolerance)), Fraction(str(relative_tolerance)) * abs(each.value))
        if value is None:
            rule = "different unit"
        elif require_unit and each.unit and not said.unit:
            rule = "no unit"
        elif abs(value - each.value) <= margin:
            return Match(1.0, read, "same number" if value == each.value else "within tolerance")
    return Match(0.0, read, rule)


def match_date(
    reply: str,
    accepted: Sequence[str],
    language: Language,
    question: str = "",
    *,
    day_first: bool | None = None,
) -> Match:
    """The one date that the reply gives is an accepted one. Only `day_first` settles 02/09/2025."""
    wanted = [lone_date(each, language, day_first) for each in accepted]
    for answer, readings in zip(accepted, wanted, strict=True):
        if len(readings) != 1:
            fault = "can be read in more than one way" if readings else "is not a date"
            raise DataError(f"the answer {answer!r} {fault}. Write it as YYYY-MM-DD.")
    said = stated_date(answer_text(reply, language), question, language, day_first)
    if isinstance(said, str):
        return Match(0.0, None, said)
    if len(said) > 1:
        return Match(0.0, None, "ambiguous date")
    return Match(float(said in wanted), min(said).isoformat(), "same date" if said in wanted else DIFFERENT)


def match_regex(reply: str, accepted: Sequence[str], language: Language, *, extract: str = "") -> Match:
    """Each accepted answer is a regular expression to search for.

    With `extract`, they are plain text instead, which that expression's first group has to equal.
    """
    expressions = [_compiled(each) for each in ([extract] if extract else accepted)]
    text = final_text(reply, language)
    if not extract:
        found = next(filter(None, (each.search(text) for each in expressions)), None) if text else None
        return (
            Match(1.0, found[0], "pattern") if found else Match(0.0, None, DIFFERENT if text else NO_ANSWER)
        )
    taken = {_trimmed(each[min(1, each.re.groups)] or "") for each in expressions[0].finditer(text)} - {""}
    if len(taken) != 1:
        return Match(0.0, None, SEVERAL if taken else NO_ANSWER)
    is_right = bool(taken & {_trimmed(each) for each in accepted})
    return Match(float(is_right), taken.pop(), "pattern" if is_right else DIFFERENT)


def _forms_of(answer: str) -> tuple[str, ...]:
    """Only plain lower-case words have plurals here, since "Williams" is not "William"."""
    return with_plurals(answer) if re.fullmatch("[a-z -]*[a-z]{3}", answer) else (answer,)


def _answers(reply: str, language: Language) -> list[str]:
    """The whole reply, and then the part of it that it gives as its answer, if there is one."""
    text = answer_text(reply, language)
    stated = after_statement(text, language)
    part = stated.split("\n")[0] if stated else bare_last_line(text, language)
    return [plain(final_text(reply, language)), *filter(None, [part])]


def _trimmed(text: str, case_sensitive: bool = False) -> str:
    text = " ".join(text.split()).removesuffix(".").removesuffix("。")
    if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1].removesuffix(".")
    return text if case_sensitive else text.casefold()


def _edit_share(said: str, wanted: str, threshold: float) -> float:
    longer = max(len(said), len(wanted), 1)
    if said != wanted and abs(len(said) - len(wanted)) >= threshold * longer:
        return 1.0
    row = list(range(len(wanted) + 1))
    for index, character in enumerate(said, start=1):
        above, row = row, [index]
        for place, other in enumerate(wanted):
            row.append(min(above[place] + (character != other), above[place + 1] + 1, row[-1] + 1))
    return row[-1] / longer


def _with_columns_joined(parts: list[str], language: Language) -> list[str]:
    """Bare guesses, one to a line or to a sentence, as the list that they are."""
    joined: list[str] = []
    was_bare = False
    for part in parts:
        bare = is_bare(part, language) and not pattern(language, ":|<phrases.politeness>").search(part)
        if bare and was_bare:
            joined[-1] = f"{joined[-1].rstrip('.!。')}, {part}"
        else:
            joined.append(part)
        was_bare = bare
    return joined


def _guesses_again(parts: list[str], index: int, lead: str, language: Language) -> bool:
    """This sentence or the next offers a further guess, or a neighbour is the same but for its last words."""
    if any(offers_another(part, language) for part in parts[max(index, 1) : index + 2]):
        return True
    own = read_sentence(parts[index], "", (), language)
    length = len(lead.split())
    for part in [*parts[max(0, index - 1) : index], *parts[index + 1 : index + 2]]:
        other = read_sentence(part, "", (), language)
        if (
            length
            and other.text(0, length) == lead
            and other.words != own.words
            and len(other.words) <= len(own.words) + 1
        ):
            return True
    return False


def _accepted_quantity(answer: str, language: Language) -> Quantity:
    found = quantities(plain(answer), language)
    if len(found) != 1:
        raise DataError(f"the answer {answer!r} is not one number")
    return found[0].value


def _compiled(expression: str) -> re.Pattern[str]:
    try:
        return re.compile(expression)
    except (re.error, OverflowError, RecursionError) as error:
        raise DataError(f"{expression!r} is not a regular expression: {error}") from None
