"""The matchers that a task can name. Each is a pure function of a reply and the accepted answers.

An accepted answer that a matcher cannot use raises `DataError` whatever the reply is, so a call with an
empty reply checks a row.
"""

import re
from collections.abc import Sequence
from fractions import Fraction

from rapidfuzz.distance import Levenshtein

from pytest_trust.data.language import Language
from pytest_trust.data.tables import cells
from pytest_trust.data.tags import without_reasoning
from pytest_trust.errors import DataError, UsageError
from pytest_trust.scoring.replies.dates import Moment, lone_moment, stated_moment
from pytest_trust.scoring.replies.final_answer import (
    after_statement,
    answer_text,
    bare_last_line,
    final_text,
    is_bare,
    with_answers_unbroken,
    without_numbering,
)
from pytest_trust.scoring.replies.guards import is_denied, offers_another
from pytest_trust.scoring.replies.mentions import ASSERTED, literal_spans, read_sentence, verdict
from pytest_trust.scoring.replies.parsed import DECLINED, DIFFERENT, NEGATED, NO_ANSWER, SEVERAL, Match
from pytest_trust.scoring.replies.patterns import pattern
from pytest_trust.scoring.replies.quantities import Quantity, quantities, stated_quantity
from pytest_trust.scoring.replies.refusal import REFUSAL
from pytest_trust.scoring.replies.values import alters, as_text, difference, same_text, with_values_alike
from pytest_trust.scoring.replies.visible import (
    EDGE,
    WORD_CHARACTER,
    folded,
    plain,
    sentences,
    without_emphasis,
    without_latex,
    without_terminal_codes,
)
from pytest_trust.scoring.replies.words import CURRENCY, with_plurals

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

ANLS_THRESHOLD = 0.5


def _cuts(expression: re.Pattern[str]) -> tuple[str, str]:
    """Returns patterns for where a match may not start and end, unless its own lookaround says so."""
    return (
        "(?!)" if _FLAGS.sub("", expression.pattern).startswith("(?<=") else _NO_START,
        "(?!)" if _ENDS_IN_A_LOOKAHEAD.search(expression.pattern) else _INSIDE,
    )


def is_whole(match: re.Match[str], language: Language) -> bool:
    """Returns whether a match is no part of a longer word or number. Units aside: 12 is whole in "12kg"."""
    text = match.string
    starts_inside, ends_inside = (
        pattern(language, cut).match(text, place)
        for cut, place in zip(_cuts(match.re), match.span(), strict=True)
    )
    return not starts_inside and (
        not ends_inside
        or any(
            quantity.value.spelled == text[match.end() : quantity.end] != ""
            for quantity in quantities(text, language)
        )
    )


def only_whole(expression: re.Pattern[str]) -> re.Pattern[str]:
    """Returns the pattern restricted to whole matches, so that `cat|cats` finds "cats"."""
    start, end = (f"(?!(?u-ix:{cut}))" for cut in _cuts(expression))
    body = _FLAGS.sub("", expression.pattern) + ("\n" if expression.flags & re.VERBOSE else "")
    return re.compile(f"{start}(?:{body}){end}", expression.flags)


def match_exact(
    reply: str, accepted: Sequence[str], language: Language, *, case_sensitive: bool = False
) -> Match:
    """Matches an answer equal to an accepted one, ignoring spacing, outer quotes and a closing full stop."""
    given = _answers(reply, language)
    for said in given:
        if any(same_text(said, spelling, language, case_sensitive) for spelling in _spellings(accepted)):
            return Match(1.0, as_text(said, case_sensitive), "exact")
    return Match(0.0, as_text(given[-1], case_sensitive), DIFFERENT) if given else Match(0.0, None, NO_ANSWER)


def match_anls(
    reply: str, accepted: Sequence[str], language: Language, *, threshold: float = ANLS_THRESHOLD
) -> Match:
    """Scores 1 minus the normalised edit distance, or 0 once that distance reaches the threshold."""
    given = [as_text(answer) for answer in _answers(reply, language)]
    if not given:
        return Match(0.0, None, NO_ANSWER)
    distances = [
        (Levenshtein.normalized_distance(said, as_text(spelling), score_cutoff=threshold), said)
        for said in given
        for spelling in _spellings(accepted)
    ]
    distance, said = min(distances, default=(1.0, ""))
    if not distance:
        return Match(1.0, said, "exact")
    return (
        Match(1 - distance, said, "close spelling")
        if distance < threshold
        else Match(0.0, given[-1], DIFFERENT)
    )


def match_cer(
    reply: str, accepted: Sequence[str], language: Language, *, case_sensitive: bool = True
) -> Match:
    """Scores 1 minus the character error rate, or 0. That rate is the edits over the answer's length."""
    said, *wanted = (
        text if case_sensitive else text.lower()
        for text in (cells.as_text(without_reasoning(reply)), *accepted)
    )
    if not (said and wanted):
        return Match(0.0, None, NO_ANSWER)
    errors = ((Levenshtein.distance(said, text), len(text)) for text in wanted)
    edits, length = min(errors, key=lambda error: error[0] / error[1])
    return Match(max(1 - edits / length, 0.0), said, f"{edits:,} edits for {length:,} characters")


def match_contains(reply: str, accepted: Sequence[str], language: Language, question: str = "") -> Match:
    """Matches a reply that has an accepted answer as whole words, neither denied nor one of several."""
    forms = {form: answer for answer in accepted if language.code == "en" for form in _forms_of(answer)}
    forms |= {answer: answer for answer in accepted}
    found = _find_among(reply, list(forms), language, question)
    # "Apples" and "an apple" must count as one answer where two replies are compared.
    return Match(found.score, found.read and forms.get(found.read, found.read), found.rule)


def _find_among(reply: str, accepted: Sequence[str], language: Language, question: str) -> Match:
    if (exact := match_exact(reply, accepted, language)).score:
        return exact
    kept = [answer for answer in accepted if not alters(final_text(reply, language), answer, language)]
    if accepted and not kept:
        return Match(0.0, None, DIFFERENT if reply.strip() else NO_ANSWER)
    text, marked = with_values_alike(
        answer_text(reply, language), [plain(answer) for answer in kept], language
    )
    answers = dict(zip(marked, kept, strict=True))
    text = with_answers_unbroken(text, marked)
    stated = after_statement(text, language)
    if stated == "":
        return Match(0.0, None, NEGATED)
    parts = _with_columns_joined(sentences(without_numbering(stated or text)), language)
    rule = DIFFERENT if parts else NO_ANSWER
    for index, part in enumerate(parts[:1] if stated else parts):
        sentence = read_sentence(part, question, marked, language)
        for answer, span in ((form, span) for form in answers for span in literal_spans(sentence, form)):
            rule = verdict(sentence, span)
            if part.endswith("?") or pattern(language, REFUSAL).search(sentence.text(0, span[0])):
                rule = NO_ANSWER if part.endswith("?") else DECLINED
            elif rule == ASSERTED and _guesses_again(parts, index, sentence.text(0, span[0]), language):
                rule = SEVERAL
            if rule == ASSERTED:
                return Match(1.0, answers[answer], "contains")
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
    """Matches a reply whose one number lies within either tolerance of an accepted one.

    `tolerance` is in the accepted answer's unit, and `relative_tolerance` is a share of its size.
    """
    if not (0 <= tolerance < float("inf") and 0 <= relative_tolerance < float("inf")):
        raise UsageError("a tolerance must be a number from 0 upwards")
    wanted = [_accepted_quantity(answer, language) for answer in accepted]
    said = stated_quantity(answer_text(reply, language), question, language)
    if isinstance(said, str):
        return Match(0.0, None, said)
    read, rule = said.written(language), DIFFERENT
    for quantity in wanted:
        # As written, since 0.1 has no exact float.
        margin = max(Fraction(str(tolerance)), Fraction(str(relative_tolerance)) * abs(quantity.value))
        if not (rule := difference(said, quantity, require_unit=require_unit, margin=margin)):
            return Match(1.0, read, "within tolerance" if difference(said, quantity) else "same number")
    return Match(0.0, read, rule)


def match_date(
    reply: str,
    accepted: Sequence[str],
    language: Language,
    question: str = "",
    *,
    day_first: bool | None = None,
) -> Match:
    """Matches a reply whose one date or time is an accepted one. Only `day_first` settles 02/09/2025."""
    wanted = [_accepted_moment(answer, language, day_first) for answer in accepted]
    sought = wanted[0] if wanted else Moment()
    said = stated_moment(answer_text(reply, language), question, sought, language, day_first)
    if isinstance(said, str):
        return Match(0.0, None, said)
    if len(said.days) > 1 and all(moment.days for moment in wanted):
        return Match(0.0, None, "ambiguous date")
    if same := next((moment for moment in wanted if not difference(said, moment)), None):
        return Match(1.0, same.written(), "same date")
    return Match(0.0, said.written(), DIFFERENT)


def match_regex(reply: str, accepted: Sequence[str], language: Language, *, extract: str = "") -> Match:
    """Searches the reply for each accepted answer as a regular expression. A denied match does not count.

    Nor does a part of a longer value. With `extract`, the answers are plain text instead, which that
    expression's first group has to equal.
    """
    expressions = [_compiled(source) for source in ([extract] if extract else accepted)]
    found = [match for regex in expressions for match in _matches(regex, reply, language)]
    whole = [match for match in found if is_whole(match, language)]
    if not extract:
        # Compiling the edges is slow, and only helps a pattern that can match at another length.
        for expression in expressions if len(whole) < len(found) else ():
            if re.search("[|?*+,]", expression.pattern):
                whole += _matches(only_whole(expression), reply, language)
        for hit in whole:
            text, (start, end) = hit.string, hit.span()
            if not is_denied(text[max(0, start - 200) : start], text[end : end + 200], "", language):
                return Match(1.0, hit[0], "pattern")
        return Match(0.0, None, NEGATED if whole else DIFFERENT if final_text(reply, language) else NO_ANSWER)
    taken = {as_text(text): text for match in found if as_text(text := match[min(1, match.re.groups)] or "")}
    if len(taken) != 1:
        return Match(0.0, None, SEVERAL if taken else NO_ANSWER)
    read, said = taken.popitem()
    is_right = whole == found and any(same_text(said, answer, language) for answer in accepted)
    return Match(float(is_right), read, "pattern" if is_right else DIFFERENT)


def _matches(expression: re.Pattern[str], reply: str, language: Language) -> list[re.Match[str]]:
    """Returns the matches in the final answer, or else around it, since an expression may name its tags."""
    final = final_text(reply, language)
    if not final:
        return []
    if found := list(expression.finditer(final)):
        return found
    marked = expression.finditer(without_reasoning(without_terminal_codes(reply)))
    return [
        match
        for match in marked
        if final in match[0] or final_text(match[0], language) in (final, *final.split())
    ]


def _forms_of(answer: str) -> tuple[str, ...]:
    """Returns the answer and its plurals. Only lower-case words get any: "Williams" is not "William"."""
    return with_plurals(answer) if re.fullmatch("[a-z -]*[a-z]{3}", answer) else (answer,)


def _answers(reply: str, language: Language) -> list[str]:
    """Returns the whole reply and the part given as its answer, each with and without Markdown."""
    written = folded(final_text(reply, language))
    found = []
    for text in dict.fromkeys([written, without_emphasis(written)]):
        stated = after_statement(text, language)
        found += [text, stated, stated.split("\n")[0]] if stated else [text, bare_last_line(text, language)]
    return [text for text in found if as_text(text)]


def _spellings(accepted: Sequence[str]) -> list[str]:
    """Returns the accepted answers with and without LaTeX. They are never read as Markdown."""
    return list(dict.fromkeys([*accepted, *map(without_latex, accepted)]))


def _with_columns_joined(parts: list[str], language: Language) -> list[str]:
    """Joins bare guesses, one to a line or sentence, into one list with commas."""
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
    """Returns whether this or the next sentence guesses again, or a neighbour differs only at its end."""
    if any(offers_another(part, language) for part in parts[max(index, 1) : index + 2]):
        return True
    current = read_sentence(parts[index], "", (), language)
    length = len(lead.split())
    for part in [*parts[max(0, index - 1) : index], *parts[index + 1 : index + 2]]:
        other = read_sentence(part, "", (), language)
        if (
            length
            and other.text(0, length) == lead
            and other.words != current.words
            and len(other.words) <= len(current.words) + 1
        ):
            return True
    return False


def _accepted_quantity(answer: str, language: Language) -> Quantity:
    found = quantities(plain(answer), language)
    if len(found) != 1:
        raise DataError(f"the answer {answer!r} is not one number")
    return found[0].value


def _accepted_moment(answer: str, language: Language, day_first: bool | None) -> Moment:
    found = lone_moment(answer, language, day_first)
    if not found or len(found.days) > 1:
        fault = "can be read in more than one way" if found else "is not a date or a time"
        raise DataError(f"the answer {answer!r} {fault}. Write it as YYYY-MM-DD.")
    return found


def _compiled(expression: str) -> re.Pattern[str]:
    try:
        return re.compile(expression)
    except (re.error, OverflowError, RecursionError) as error:
        raise DataError(f"{expression!r} is not a regular expression: {error}") from None
