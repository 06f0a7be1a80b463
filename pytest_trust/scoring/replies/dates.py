"""The dates in a text. One whose day and month could be either way round is not guessed."""

import re
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.patterns import any_phrase, any_word, split_words, with_english
from pytest_trust.scoring.replies.stated import Found, stated_value
from pytest_trust.scoring.replies.visible import EDGE, lower, plain

Readings = frozenset[date]  # more than one where the date is ambiguous


def dates(text: str, language: Language, day_first: bool | None = None) -> list[Found[Readings]]:
    """The text must be plain. `day_first` settles dates such as 02/09/2025."""
    found: list[Found[Readings]] = []
    text, months = lower(text), _months(language)
    matches = (each for form in _forms(language) for each in form.finditer(text))
    for match in sorted(matches, key=lambda each: each.start()):
        parts = match.groupdict()
        if "first" in parts:
            orders = [(parts["first"], parts["second"]), (parts["second"], parts["first"])]
        else:
            orders = [(parts["day"], parts["month"])]
        readings = []
        for day, month in orders:
            with suppress(ValueError):
                readings.append(date(_year(parts["year"]), months.get(month) or int(month), int(day)))
        if len(readings) == 2 and day_first is not None:
            readings = readings[:1] if day_first else readings[1:]
        elif "first" in parts and len(parts["year"]) == len(parts["first"]) == 2 and day_first is None:
            with suppress(ValueError):  # 25-02-09 may start with its year
                readings.append(date(_year(parts["first"]), int(parts["second"]), int(parts["year"])))
        if readings and (not found or match.start() >= found[-1].end):
            found.append(Found(match.start(), match.end(), frozenset(readings)))
    return found


def stated_date(
    text: str, question: str, language: Language, day_first: bool | None = None
) -> Readings | str:
    """The date that answers the question, or the rule by which there is none."""
    question = plain(question)
    found, given = (dates(each, language, day_first) for each in (text, question))
    answer = stated_value(text, found, question, given, language)
    return answer if isinstance(answer, str) else answer.value


@lru_cache(maxsize=4096)
def lone_date(text: str, language: Language, day_first: bool | None = None) -> Readings:
    """The readings of a text that is a date and nothing else. Empty for any other text."""
    text = plain(text).rstrip(".。")
    found = dates(text, language, day_first)
    return found[0].value if found and (found[0].start, found[0].end) == (0, len(text)) else frozenset()


def days_of_months(text: str, language: Language) -> list[tuple[int, int]]:
    """Where a day stands with its month's name, as in "5 December" and "December 5"."""
    day, month, _, gap = _parts(language)
    forms = (rf"(?<!\d){day}{gap}{month}", rf"{month}\.? {day}")
    return [each.span() for form in forms for each in re.finditer(form, lower(text))]


def ordinal_ending(language: Language) -> str:
    return any_word(each for listed in with_english(language, "dates.after_day") for each in listed)


def _year(digits: str) -> int:
    """Two digits are read as POSIX reads them: 69 is 1969, and 68 is 2068."""
    return int(digits) if len(digits) == 4 else int(digits) + (1900 if int(digits) >= 69 else 2000)


@cache
def _months(language: Language) -> dict[str, int]:
    lists = [*with_english(language, "dates.short_months"), *with_english(language, "kinds.month")]
    return {
        name: number
        for listed in lists
        for number, names in enumerate(split_words(listed), start=1)
        for name in names.split("/")
    }


@cache
def _parts(language: Language) -> tuple[str, str, str, str]:
    day = rf"(?P<day>\d\d?)(?![\d:]){ordinal_ending(language)}?"
    month = rf"(?<![a-z])(?P<month>{any_word(_months(language))})(?![a-z])"
    gap = rf"[.,]? ?(?:[-/]|{any_phrase(language, 'dates.joints')} ?)?"
    return day, month, r"(?P<year>\d{4})", gap


@cache
def _forms(language: Language) -> list[re.Pattern[str]]:
    day, month, year, gap = _parts(language)
    forms = [
        rf"{year} ?(?P<mark>[-/.]) ?(?P<month>\d\d?) ?(?P=mark) ?(?P<day>\d\d?)(?:t[\d:.]+z?)?",
        rf"{year} ?年 ?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?) ?[日号]?",
        r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?(?P<year>\d{4})",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d\d)",
        rf"{day}{gap}{month}{gap}{year}",
        rf"{day}-{month}-(?P<year>\d\d)",
        rf"{month}{gap}(?:the )?{day}{gap}{year}",
        rf"{year}[- ]{month}[- ]{day}",
    ]
    return [re.compile(rf"{EDGE}(?<!\d[/.]){form}{EDGE}(?![/.]\d)") for form in forms]
