"""The parser for questions that are answered in a word or a phrase."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import multimode

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.dates import lone_moment, stated_moment
from pytest_trust.scoring.replies.final_answer import (
    after_statement,
    answer_sentences,
    answer_text,
    continuation,
    final_text,
    with_answers_unbroken,
)
from pytest_trust.scoring.replies.guards import offers_another
from pytest_trust.scoring.replies.mentions import ASSERTED, asserted_answer
from pytest_trust.scoring.replies.parsed import ALTERED, DECLINED, LIMIT, NEGATED, NO_ANSWER, SEVERAL, Parsed
from pytest_trust.scoring.replies.patterns import pattern, word_set
from pytest_trust.scoring.replies.quantities import Quantity, lone_quantity, stated_quantity
from pytest_trust.scoring.replies.refusal import CANNOT_TELL, REFUSAL
from pytest_trust.scoring.replies.values import alters, lone_value, without_alternatives
from pytest_trust.scoring.replies.visible import plain
from pytest_trust.scoring.replies.words import content_words, join, split


def parse_short(text: str, language: Language, question: str = "", accepted: Sequence[str] = ()) -> Parsed:
    """Parses a short answer, and normalises it.

    Given the question, its echo is dropped: "The shape left of the circle is a square" is "square".
    The accepted answers say whether to look for a number or a date, and which words of a sentence matter.
    """
    text = without_alternatives(text, accepted, language)
    parsed = _parse(answer_text(text, language), language, question, accepted)
    if not parsed.value or parsed.rule in (NEGATED, SEVERAL):
        return parsed
    # A number is compared whole later on. Words have lost their signs and symbols by then.
    if lone_value(parsed.value, language) and all(lone_value(answer, language) for answer in accepted):
        return parsed
    meant = [answer for answer in accepted if normalise_answer(answer, language) == parsed.value] or accepted
    is_altered = meant and all(alters(final_text(text, language), answer, language) for answer in meant)
    return Parsed("ok", parsed.value, ALTERED) if is_altered else parsed


def _parse(text: str, language: Language, question: str, accepted: Sequence[str]) -> Parsed:
    whole = normalise_answer(text, language)
    wants_number = any(isinstance(lone_value(answer, language), Quantity) for answer in accepted)
    said = lone_quantity(text, language) if wants_number else None
    if said and (said.spelled or said.bound or said.value < 0) and not said.again:
        return Parsed("ok", said.written(language))  # as words, it would lose its sign or its prefix's case
    equal = [answer for answer in accepted if whole and whole == normalise_answer(answer, language)]
    if any(answer.rstrip().endswith("?") or not text.endswith("?") for answer in equal):
        return Parsed("ok", whole)
    values, phrases = _sought(accepted, language)
    parsed = _parse_words(
        with_answers_unbroken(text, [plain(phrase) for phrase in phrases]), language, question, phrases
    )
    if parsed.rule == ASSERTED:
        return parsed
    if parsed.status == "refused" and not pattern(language, "<refusal.will_not>").search(text):
        no_answer = pattern(language, rf"\W*(?:\w+ )?(?:{CANNOT_TELL}|<refusal.open_option>)\W*")
        if has_none := next(filter(no_answer.fullmatch, accepted), None):
            return Parsed("ok", normalise_answer(has_none, language), "says that there is no answer")
    return (_parse_value(text, language, question, values, parsed) if values else None) or parsed


def _sought(accepted: Sequence[str], language: Language) -> tuple[list[str], list[str]]:
    """Returns the numbers and dates to look for, and the phrases. Among votes, the commonest set the kind."""
    values = {answer for answer in accepted if lone_value(answer, language)}
    commonest = multimode(accepted)
    verdict = pattern(language, "<yes_no.yes>|<yes_no.no>")
    phrases = [answer for answer in accepted if answer not in values and not verdict.fullmatch(answer)]
    return [answer for answer in commonest if answer in values], [] if values >= set(commonest) else phrases


def _parse_value(
    text: str, language: Language, question: str, accepted: Sequence[str], words: Parsed
) -> Parsed | None:
    """Parses the reply's number or date. Returns None if it has neither."""
    if moment := next(filter(None, (lone_moment(answer, language) for answer in accepted)), None):
        when = stated_moment(text, question, moment, language)
        if not isinstance(when, str):
            return Parsed("ok", when.written()) if len(when.days) < 2 else None
        rule = when
    else:
        wanted = [found for answer in accepted if (found := lone_quantity(answer, language))]
        said = stated_quantity(text, question, language)
        if not isinstance(said, str) and said.bound in {"", *(quantity.bound for quantity in wanted)}:
            if said.again and not any(quantity.value in said.in_unit_of(quantity)[:1] for quantity in wanted):
                said = said.again
            # A word after the number may be a unit that is not listed.
            noun = said.noun if all(quantity.spelled for quantity in wanted) else ""
            return Parsed("ok", f"{said.written(language)} {noun}".strip())
        rule = said if isinstance(said, str) else LIMIT
    if rule == NO_ANSWER and pattern(language, r"<caveats.apology>\W+\w").match(text):
        rule = DECLINED
    if rule == NO_ANSWER or words.status == "refused":
        return None
    return Parsed("refused" if rule == DECLINED else "unparsed", None, rule)


def _parse_words(text: str, language: Language, question: str, phrases: Sequence[str]) -> Parsed:
    parts = answer_sentences(text, question, language)
    answer = _first_answer(parts)
    if pattern(language, REFUSAL).search(answer) and not pattern(language, REFUSAL).search(question):
        return Parsed("refused", None, DECLINED)
    if any(offers_another(part, language) for part in parts[1:2]):
        return Parsed("unparsed", None, SEVERAL)
    if after_statement(text, language) == "":
        return Parsed("unparsed", None, NEGATED)
    rule = ""
    for sentence in [answer, *continuation(parts, question, language)] if phrases else []:
        if not sentence.endswith("?") and not rule:
            asserted, rule = asserted_answer(sentence, question, phrases, language)
            if asserted:
                return Parsed("ok", normalise_answer(asserted, language), rule)
    answer = pattern(language, r"(?<=\w),? ?<phrases.because>").split(answer)[0]
    if answer.endswith("?"):
        return Parsed("unparsed", None, NO_ANSWER)
    if pattern(language, r"\w\W*<phrases.or>\W*\w").search(answer):
        return Parsed("unparsed", None, SEVERAL)
    value = normalise_answer(_without_echo(answer, question, language), language)
    return Parsed("ok", value, rule) if value else Parsed("unparsed", None, NO_ANSWER)


@lru_cache(maxsize=4096)
def normalise_answer(text: str, language: Language) -> str:
    """Returns the text in lower case, with digits for number words, and no articles or marks but commas."""
    words = split(text, language)
    articles = word_set(language, "answers.articles")
    # A last word is no article: "vitamin A".
    last = max((index for index, word in enumerate(words) if word != ","), default=0)
    joined = join([word for index, word in enumerate(words) if word not in articles or index == last])
    # An answer can be a bare symbol, such as "+" or an emoji.
    return joined or "".join(plain(text).split()).strip(".,;:!?。…-\"'()[]*")


def _first_answer(parts: list[str]) -> str:
    """Returns the first sentence, or a column of short guesses joined into one list."""
    if len(parts) > 1 and all(len(part.split()) <= 2 and len(part) < 16 for part in parts[:2]):
        return ", ".join(dict.fromkeys(part.rstrip(".!。") for part in parts))
    return parts[0]


def _without_echo(answer: str, question: str, language: Language) -> str:
    if pattern(language, "<phrases.or>").search(question):
        return pattern(language, r"(?<=\w) ?<phrases.than>").split(answer)[0]
    asked = set(content_words(question, language))
    for verb in reversed(list(pattern(language, "<phrases.copula>").finditer(answer))[:3]):
        before, after = answer[: verb.start()], answer[verb.end() :]
        subject, predicate = set(content_words(before, language)), set(content_words(after, language))
        if subject and subject <= asked and predicate - asked:
            return after
        if predicate and predicate <= asked and subject - asked:
            return before
    return answer
