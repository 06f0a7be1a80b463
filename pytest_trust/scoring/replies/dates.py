"""The dates and times in a text. Their shapes are found here, and dateparser reads them.

A date whose day and month could be either way round is not guessed.
"""

import re
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cache, lru_cache
from itertools import product
from typing import Any

from pytest_trust.data.language import Language
from pytest_trust.scoring.replies.final_value import Found, bound_around, stated_value
from pytest_trust.scoring.replies.parsed import LIMIT
from pytest_trust.scoring.replies.patterns import any_phrase, any_word, pattern
from pytest_trust.scoring.replies.visible import EDGE, LETTER, plain

_ZONE = (
    r" ?(?:Z|(?:UTC|GMT) ?(?:[-+]\d\d?(?::?\d\d)?)?|[A-Z]{2,4}T)\b"
    # After "9:30" alone, "-11:00" ends a range.
    r"|(?:(?<=[T:]\d\d:\d\d)|(?<=\.\d{3})|(?<=\.\d{6})|(?= ?\+)) ?[-+]\d\d:?\d\d(?![\d:])"
)
_AM, _PM = (rf"(?:(?i:{letter}\.? ?m)\b\.?|<dates.{letter}m>)" for letter in "ap")
_IS_HOUR = rf" ?(?:{_AM}|{_PM}|<dates.oclock>)"
_CLOCK = (
    r"(?:(?P<am_first><dates.am>)|(?P<pm_first><dates.pm>))?(?<![\d.])(?<!\d:)(?P<hour>[012]?\d)"
    rf"(?:(?:[:点时]|\.(?=\d\d{_IS_HOUR}))(?P<minute>[0-5]\d)分?(?::(?P<second>[0-5]\d(?:\.\d{{1,6}})?))?"
    rf"|(?={_IS_HOUR}))(?!:?\d)(?: ?<dates.oclock>)?(?: ?(?:(?P<am>{_AM})|(?P<pm>{_PM})))?(?P<zone>{_ZONE})?"
)
_BETWEEN = r"T|,? ?(?:(?:<dates.at>|-) ?)?"


@dataclass(frozen=True, slots=True)
class Moment:
    days: frozenset[date] = frozenset()  # several where the date is ambiguous
    clock: time | None = None

    def written(self) -> str:
        parts = [min(self.days).isoformat()] if self.days else []
        if self.clock:
            parts.append(
                self.clock.isoformat("auto" if self.clock.second or self.clock.tzinfo else "minutes")
            )
        return "T".join(parts)

    def gives(self, wanted: "Moment") -> bool:
        """Returns whether this moment agrees in every part that `wanted` has: day, time and zone."""
        if wanted.days and not len(self.days) == len(wanted.days) == 1:
            return False
        if not wanted.clock or not self.clock:
            return not wanted.clock and self.days == wanted.days
        day = min(self.days) if wanted.days else date(2000, 1, 2)
        said = datetime.combine(day, self.clock, wanted.clock.tzinfo and self.clock.tzinfo)
        return said == datetime.combine(min(wanted.days, default=day), wanted.clock)


@lru_cache(maxsize=256)
def moments(text: str, language: Language, day_first: bool | None = None) -> tuple[Found[Moment], ...]:
    """Returns the dates and times in a plain text. `day_first` settles dates such as 02/09/2025."""
    days = [
        Found(*match.span(), Moment(readings))
        for match in (_shapes(language)[0].finditer(text) if re.search(r"\d", text) else ())
        if (readings := _days(match["date"], language, day_first))
    ]
    clocks = [
        Found(*match.span(), Moment(clock=clock))
        for match in pattern(language, _CLOCK).finditer(text)
        if (clock := _clock(match))
    ]
    found: list[Found[Moment]] = []
    for moment in sorted(days + clocks, key=lambda moment: moment.start):
        last = found[-1] if found else None
        if last and moment.start < last.end:
            continue
        if last and _belong_together(text[last.end : moment.start], last.value, moment.value, language):
            both = Moment(last.value.days or moment.value.days, last.value.clock or moment.value.clock)
            moment = Found(found.pop().start, moment.end, both)
        found.append(moment)
    return tuple(found)


def stated_moment(
    text: str, question: str, wanted: Moment, language: Language, day_first: bool | None = None
) -> Moment | str:
    """Returns the moment that answers the question (with a day if `wanted` has one), or why none does."""
    question = plain(question)
    found, asked = (
        [
            moment
            for moment in moments(part, language, day_first)
            if (moment.value.days if wanted.days else moment.value.clock)
        ]
        for part in (text, question)
    )
    answer = stated_value(text, found, question, asked, language)
    if isinstance(answer, str):
        return answer
    return LIMIT if bound_around(text, answer, language).value else answer.value


@lru_cache(maxsize=4096)
def lone_moment(text: str, language: Language, day_first: bool | None = None) -> Moment | None:
    """Returns the date or time that is all of the text."""
    text = plain(text).rstrip(".。")
    found = moments(text, language, day_first) if len(text) < 80 else ()
    return found[0].value if found and (found[0].start, found[0].end) == (0, len(text)) else None


def parts_of_moments(text: str, language: Language) -> list[tuple[int, int]]:
    """Returns the spans in which a number is a day, as in "5 December", or an hour."""
    forms = (_shapes(language)[1], pattern(language, _CLOCK))
    return [match.span() for form in forms for match in form.finditer(text)]


def _belong_together(between: str, first: Moment, second: Moment, language: Language) -> bool:
    is_rest = not (first.days and second.days) and not (first.clock and second.clock)
    return is_rest and bool(pattern(language, _BETWEEN).fullmatch(between))


@lru_cache(maxsize=4096)
def _days(written: str, language: Language, day_first: bool | None) -> frozenset[date]:
    numbers = [int(digits) for digits in re.findall(r"\d+", written)]
    orders = {None: ["DMY", "MDY", "YMD"], True: ["DMY", "MDY"], False: ["MDY", "DMY"]}[day_first]
    if re.match(r"\d{4}", written):
        orders = ["YMD"]
    elif len(numbers) == 2:
        orders = ["DMY" if written[0].isdigit() else "MDY"]
    readings = []
    for order in orders:
        found = _parser(language.code, order).get_date_data(written).date_obj
        # Where the order that it was given does not fit, dateparser tries another.
        parts = {"D": found.day, "M": found.month, "Y": found.year % 100} if found else {}
        expected = [parts.get(part) for part in order if part != "M" or len(numbers) == 3]
        if expected == [number % 100 for number in numbers] and (order != "YMD" or numbers[-1] < 100):
            readings.append(found.date())
    return frozenset(readings if day_first is None else readings[:1])


def _clock(found: re.Match[str]) -> time | None:
    half = next((name for name in ("am", "pm") if found[name] or found[f"{name}_first"]), "")
    written = f"{found['hour']}:{found['minute'] or '00'}:{found['second'] or '00'} {half}"
    # Capitals after a time, as in "9:30 EXIT", need not be a zone.
    return _time(f"{written} {found['zone'] or ''}".strip()) or _time(written)


@lru_cache(maxsize=4096)
def _time(written: str) -> time | None:
    found = _parser("en", "YMD").get_date_data(f"2000-01-02 {written}").date_obj
    return found and found.timetz()


@cache
def _parser(code: str, order: str) -> Any:
    from dateparser import DateDataParser

    settings = {"DATE_ORDER": order, "STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    return DateDataParser(languages=list(dict.fromkeys([code, "en"])), settings=settings)


@cache
def _shapes(language: Language) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Returns the patterns for a whole date, and for a day with its month."""
    month, weekday = _names(language, "months"), _names(language, "days")
    day = r"\d\d?(?![\d:])(?i:st|nd|rd|th|o\b|[日号])?"
    gap = rf"[.,]? ?(?:[-/]|{any_phrase(language, 'dates.joints')} ?)?"
    forms = [
        r"\d{4} ?(?P<mark>[-/.]) ?\d\d? ?(?P=mark) ?\d\d?|\d{4} ?年 ?\d\d? ?月 ?\d\d? ?[日号]?",
        r"\d\d?(?P<gap>[-/.])(?: ?\d\d?(?P=gap) ?\d{4}|\d\d?(?P=gap)\d\d)",
        rf"(?:{day}{gap}{month}|{month}{gap}(?:the )?{day}){gap}\d{{4}}",
        rf"{day}(?P<dash>[-/ ]){month}(?P=dash)\d\d(?![:,]\d)|\d{{4}}[- ]{month}[- ]{day}",
    ]
    opening, closing = rf"{EDGE}(?:{weekday},? (?:the |den )?)?(?<!\d[/.])", rf"(?:{EDGE}|(?=T\d))(?![/.]\d)"
    return (
        re.compile(rf"{opening}(?P<date>{'|'.join(forms)}){closing}"),
        re.compile(rf"(?<!\d){day}{gap}{month}|(?<!{LETTER}){month} {day}"),
    )


def _names(language: Language, kind: str) -> str:
    """Returns a pattern for the name of any month, or of any day of the week."""
    from babel import Locale

    ways = product((language.code, "en", "en_GB"), ("format", "stand-alone"), ("wide", "abbreviated"))
    lists = (getattr(Locale.parse(code), kind)[form][width].values() for code, form, width in ways)
    return rf"(?i:{any_word({name.rstrip('.') for names in lists for name in names})})(?!{LETTER})\.?"
